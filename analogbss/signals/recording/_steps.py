"""How a column of numbers advances: evenly, with gaps, in bursts, or as a count."""

import math
from collections.abc import Callable

import numpy as np

from analogbss.quantities import show

FEWEST_TO_JUDGE = 16  # Fewer samples of a signal may lie on a line by chance.


def rises(column: np.ndarray) -> bool:
    """Like time, and unlike a logic signal that switches on."""
    steps = np.diff(column[np.isfinite(column)])
    return bool((steps >= 0).all() and (steps > 0).sum() > len(steps) / 2)


def is_steady(column: np.ndarray) -> bool:
    """It never falls, and stays within 5% of a straight line."""
    return bool((np.diff(column) >= 0).all() and off_line(column) < 0.05 * (column[-1] - column[0]))


def is_whole(column: np.ndarray) -> bool:
    return not any((part % 1 > 0).any() for part in (column[:FEWEST_TO_JUDGE], column))


def is_count(column: np.ndarray, titled: bool) -> bool:
    """Whole numbers that fall only to start again. Without a title to say so, nearly all must rise by one."""
    if not is_whole(column):
        return False
    steps = np.diff(column[np.isfinite(column)])
    falls = steps[steps < 0]
    if (falls > -np.ptp(column) / 2).any() or (steps > 0).sum() <= 2 * len(falls):
        return False
    return titled or bool((steps == 1).mean() > 0.85)


def in_bursts(t: np.ndarray) -> bool:
    """As when a computer stamps each sample on its arrival, and they arrive a buffer at a time."""
    steps = np.diff(t)
    waits = steps[steps > 5 * np.median(steps)]
    return bool((steps <= 0).any() or (len(waits) > 2 and waits.sum() > (t[-1] - t[0]) / 2))


def is_even(t: np.ndarray) -> bool:
    step = mean_step(t)
    # One lost sample puts the times half a step off the line, so rounding is never allowed that much.
    return bool(off_line(t) <= np.clip(rounding(t), 0.01 * step, 0.4 * step) and np.diff(t).max() < 1.9 * step)


def is_rounded_from(t: np.ndarray, rate: float) -> bool:
    """Whether even steps at this rate, printed to the digits of `t`, would give it."""
    return bool(np.ptp(t - np.arange(len(t)) / rate) < min(1.7 * rounding(t), 0.99 / rate))


def gaps_in(t: np.ndarray) -> np.ndarray:
    """The samples that a gap follows, if gaps are all that makes the steps uneven."""
    steps, step = np.diff(t), typical_step(t)
    gaps = np.flatnonzero(steps > 1.5 * step)
    return gaps if steps.min() > 0.6 * step and gaps.size <= max(1, len(steps) / 10) else gaps[:0]


def mean_step(t: np.ndarray) -> float:
    return float(t[-1] - t[0]) / (len(t) - 1)


def roundest(rate: float, doubt: float) -> float:
    """The rate with the fewest digits that the times allow: 48000, and not 47999.9992."""
    roundings = (float(f"{rate:.{digits}g}") for digits in range(1, 18))
    return next(rounded for rounded in roundings if abs(rounded / rate - 1) <= doubt + 1e-8)


def typical_step(t: np.ndarray) -> float:
    return float(np.median(np.diff(t)))


def off_line(t: np.ndarray) -> float:
    """Half the width of the band, about even steps, in which the times lie."""
    count = np.arange(len(t)) - (len(t) - 1) / 2
    elapsed = t - t[0]
    return float(np.ptp(elapsed - count * (count @ elapsed) / (count @ count))) / 2


def rounding(t: np.ndarray) -> float:
    """How far printing, or storing as float32, may have moved a time."""
    largest = max(abs(t[0]), abs(t[-1]), 1e-30)
    coarsest = (t[:200] if abs(t[0]) > abs(t[-1]) else t[-200:])[:, None]
    digits = 10.0 ** (math.floor(math.log10(largest)) - np.arange(9))
    whole = (np.abs(coarsest / digits - np.round(coarsest / digits)) < 1e-4).all(axis=0)
    return 0.6 * digits[whole].max(initial=0) + largest * 2.0**-23


def describe_uneven(t: np.ndarray, step: float, place: Callable[[int], str]) -> str:
    steps, gaps = np.diff(t), gaps_in(t)
    if gaps.size:
        k = int(gaps[0])
        more = f" It is the first of {gaps.size} gaps." if gaps.size > 1 else ""
        return (
            f"There is a gap after {t[k]:.9g} s ({place(k)}): the next sample comes {show(steps[k], 's')} "
            f"later, not {show(step, 's')}.{more}"
        )
    return f"The time steps are uneven, from {show(steps.min(), 's')} to {show(steps.max(), 's')}."
