"""A test bench: one chip on its supplies and its load, driven through levels and steps in ngspice."""

import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from analogbss.circuit.ambient import ROOM
from analogbss.circuit.vendor import VendorModel
from analogbss.errors import InputError, SpiceError
from analogbss.quantities import show
from analogbss.signals.waves import Floats
from analogbss.spice import models, ngspice
from analogbss.spice.deck import Deck, number

_DWELL = 10e-3  # Seconds at each level.
_STEP = 1e-4  # The largest.
_EDGE = 1e-9  # Of a step.
_MOST_POINTS = 300_000
_SETTLED = 1e-3  # The share of the supply by which the output may still move at the end of a level.
_REMEDY = "Check the order of the pins and the supply, and that the model is stable in a loop of gain 2."


@dataclass(frozen=True)
class Measurement:
    """`figures` are by the keys of a parts file, and `swing` is the lowest and the highest output."""

    figures: dict[str, float]
    swing: tuple[float, float]
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Bench:
    """`wire` puts the chip between the driven nodes, `a` and `b`, and the node `out`."""

    model: VendorModel
    supply: float
    load: float
    wire: Callable[[Deck], None]

    def levels(self, levels: Sequence[tuple[float, float]], nodes: Sequence[str] = ()) -> Floats:
        """The settled voltages of `out` and of `nodes`, with a row for each pair of levels of `a` and `b`."""
        ends = _DWELL * np.arange(1, len(levels) + 1)
        times = np.column_stack([ends - 0.8 * _DWELL, ends]).ravel()
        t, *volts = self._run(np.r_[0, times], np.vstack([(0, 0), np.repeat(levels, 2, axis=0)]), ["out", *nodes]).T
        settled = np.array([np.interp(ends, t, each) for each in volts]).T
        if np.abs(np.interp(ends - 0.2 * _DWELL, t, volts[0]) - settled[:, 0]).max() > _SETTLED * self.supply:
            raise InputError(f"The output of {self.model.subcircuit} does not settle in {show(_DWELL, 's')}. {_REMEDY}")
        return settled

    def steps(self, levels: Sequence[float], b: float = 0.0) -> list[tuple[Floats, Floats]]:
        """For each step of `a` to its next level: the time since the step, and the output."""
        # The speed is not yet known, so corners of the source make ngspice look closely on every scale of time.
        after = np.r_[0, np.geomspace(_EDGE, 0.9 * _DWELL, 140)]
        starts = _DWELL * np.arange(1, len(levels))
        times = np.r_[0, 0.2 * _DWELL, (starts[:, None] + after).ravel()]
        a = np.r_[0, levels[0], np.repeat(levels[1:], len(after))]
        a[2 :: len(after)] = levels[:-1]
        t, out = self._run(times, np.column_stack([a, b * (times > 0)]), ["out"]).T
        windows = [(t >= start - _EDGE / 1e3) & (t <= start + after[-1]) for start in starts]
        return [(t[inside] - start - _EDGE / 2, out[inside]) for start, inside in zip(starts, windows, strict=True)]

    def _run(self, times: Floats, drives: Floats, nodes: Sequence[str]) -> Floats:
        """Some models start only from power-on, and others only from an operating point."""
        for print_step in (_STEP, models.PRINT_STEPS[0]):
            with contextlib.suppress(SpiceError):
                return self._started(times, drives, nodes, print_step, " uic")
        return self._started(times, drives, nodes, _STEP, "")

    def _started(self, times: Floats, drives: Floats, nodes: Sequence[str], print_step: float, start: str) -> Floats:
        deck = Deck("A test bench")
        deck.V("cc", "vcc", deck.gnd, f"DC {number(self.supply)}")
        deck.V("ee", "vee", deck.gnd, f"DC {number(-self.supply)}")
        deck.B("drawn", "drawn", deck.gnd, v="{(i(Vee)-i(Vcc))/2}")
        deck.R("load", "out", deck.gnd, number(self.load))
        for node, volts in zip("ab", drives.T, strict=True):
            points = "".join(f"\n+ {t:.15g} {number(v)}" for t, v in zip(times, volts, strict=True))
            deck.V(node, node, deck.gnd, f"PWL({points})")
        self.wire(deck)
        options = {"method": "gear", "reltol": "1e-4", "abstol": "1e-8", "temp": number(ROOM)} | models.OPTIONS
        stop = float(times[-1])
        deck.commands += [*deck.dialect.options(options), f".tran {print_step} {number(stop)} 0 {_STEP}{start}"]
        return np.concatenate(list(ngspice.stream(deck, nodes, stop, _MOST_POINTS, _REMEDY)))


def lag_of(t: Floats, out: Floats) -> float:
    """The mean delay of a small step: the time constant of the one pole that lags a slow signal as much."""
    share = (out - out[0]) / (out[-1] - out[0])
    # A long tail would add up the solver's own errors.
    early = t <= 12 * max(t[np.argmax(share > 1 - 1 / math.e)], _EDGE)
    t, rest = t[early], 1 - share[early] / share[early][-1]
    lag = float(t[0] + np.diff(t) @ (rest[1:] + rest[:-1]) / 2)
    return lag if lag > _EDGE / 4 else 0.0


def slew_of(bench: Bench, size: float, b: float = 0.0) -> float | None:
    """The slower of a rise and a fall between ±`size` at `a`. None if a step of half the size is half as steep."""
    full, half = (min(_slope(*step) for step in bench.steps([-each, each, -each], b)) for each in (size, size / 2))
    return full if full < 1.8 * half else None


def _slope(t: Floats, out: Floats) -> float:
    """From 20% to 60% of the way: later, the amplifier may have left its limit."""
    share = np.maximum.accumulate((out - out[0]) / (out[-1] - out[0]))
    early, late = np.interp([0.2, 0.6], share, t)
    return float(0.4 * abs(out[-1] - out[0]) / (late - early))


def swing_of(lowest: float, highest: float, supply: float) -> tuple[float, float]:
    """No real part passes its supplies, even if its model does."""
    return max(float(lowest), -supply), min(float(highest), supply)
