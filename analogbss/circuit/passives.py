"""The resistors and capacitors that set a summer's gains and an integrator's rate."""

import functools
import math
from dataclasses import dataclass

import numpy as np

SMALLEST_INPUT_RESISTOR = 20e3  # Loads an op-amp lightly, and keeps bias currents and stray capacitance small.
LARGEST_CAPACITOR = 1e-6  # Film capacitors, which leak little, grow bulky from here.
RESISTORS, CAPACITORS = (10.0, 10e6), (10e-12, 10e-6)  # What can be bought as metal film, and as film.
_LEAST_LOAD = 4e3  # Takes half of what an op-amp can give at full swing.
_MOVED_IN_E24 = {26: 27, 29: 30, 32: 33, 35: 36, 38: 39, 42: 43, 46: 47, 83: 82}
_MOVED_IN_E192 = {919: 920}


@dataclass(frozen=True)
class Passives:
    """`feedback` is a summer's resistor or an integrator's capacitor.

    Each input has one resistor, or two in series where no standard value comes close enough.
    An input of no gain has an infinite one.
    """

    feedback: float
    inputs: tuple[tuple[float, ...], ...]


@functools.lru_cache(maxsize=4096)
def for_summer(gains: tuple[float, ...], series: str | None, tolerance: float) -> Passives:
    """|gain| = feedback / input, with the feedback resistor that rounds the inputs best."""
    most, ratios = max(map(abs, gains)) or 1.0, _reciprocals(gains)
    feedback = SMALLEST_INPUT_RESISTOR * most
    if series:
        usual = _decade(max(feedback / 2, _LEAST_LOAD), series)
        feedback = _best_multiple(_buyable(usual, _decade(_LEAST_LOAD * max(most, 1), series), ratios), ratios, series)
    return Passives(feedback, tuple(series_pair(feedback * ratio, series, tolerance) for ratio in ratios))


@functools.lru_cache(maxsize=4096)
def for_integrator(
    rates: tuple[float, ...],
    series: str | None,
    tolerance: float,
    capacitor_series: str | None,
    reset_rate: float = 0.0,
) -> Passives:
    """|rate| = 1 / (input · feedback), with the capacitor that rounds the inputs best."""
    fastest, times = max(map(abs, rates)) or 1.0, _reciprocals(rates)
    capacitor = min(1 / (SMALLEST_INPUT_RESISTOR * fastest), LARGEST_CAPACITOR, 1 / (_LEAST_LOAD * reset_rate + 1e-30))
    if capacitor_series:
        utmost = min(1 / (_LEAST_LOAD * max(fastest, reset_rate)), CAPACITORS[1])
        usual, larger = (1 / _decade(each / 10, capacitor_series)[::-1] for each in (capacitor, utmost))
        capacitor = 1 / _best_multiple(_buyable(usual, larger, times), times, series)
    return Passives(capacitor, tuple(series_pair(time / capacitor, series, tolerance) for time in times))


@functools.lru_cache(maxsize=4096)
def nearest_value(value: float, series: str | None) -> float:
    return float(f"{_nearest(value, series):.4g}") if series else value


def _buyable(usual: np.ndarray, others: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    """The multiples of the ratios that leave no resistor too large: the usual ones if any do, or else the least."""
    most = RESISTORS[1] / ratios[ratios < math.inf].max(initial=1e-30)
    every = np.append(usual, others)
    return next((each for each in (usual[usual <= most], others[others <= most]) if len(each)), every[[every.argmin()]])


def _reciprocals(gains: tuple[float, ...]) -> np.ndarray:
    return np.array([1 / abs(gain) if gain else math.inf for gain in gains])


def _best_multiple(candidates: np.ndarray, ratios: np.ndarray, series: str | None) -> float:
    wanted = np.outer(candidates, ratios[ratios < math.inf])
    misses = np.abs(_nearest(wanted, series) / wanted - 1).max(axis=1, initial=0) if series else np.zeros(1)
    return float(candidates[np.argmin(misses.round(9))])


def series_pair(wanted: float, series: str | None, tolerance: float) -> tuple[float, ...]:
    """One resistor, or two where one would miss by over half its tolerance."""
    if not series or wanted == math.inf:
        return (float(wanted),)
    single = float(_nearest(wanted, series))
    if abs(single / wanted - 1) <= max(tolerance / 2, 1e-4):
        return (single,)
    below = float(_decade(wanted / 10, series)[-1])
    return below, float(_nearest(max(wanted - below, RESISTORS[0]), series))


@functools.cache
def _mantissas(series: str) -> np.ndarray:
    """The preferred numbers of IEC 60063: powers of a root of ten, rounded, and a few that custom has moved."""
    count = int(series.removeprefix("e"))
    steps, digits, moved = (24, 10, _MOVED_IN_E24) if count <= 24 else (192, 100, _MOVED_IN_E192)
    rounded = (round(digits * 10 ** (k / steps)) for k in range(0, steps, steps // count))
    return np.array([moved.get(value, value) for value in rounded]) / digits


def _decade(above: float, series: str) -> np.ndarray:
    """The standard values over `above`, up to ten times it."""
    power = math.floor(math.log10(above))
    values = np.array([float(f"{m}e{e}") for e in (power, power + 1) for m in _mantissas(series)])
    return values[(values > above * (1 + 1e-9)) & (values <= 10 * above * (1 + 1e-9))]


def _nearest(wanted: np.ndarray | float, series: str) -> np.ndarray:
    mantissas = np.append(_mantissas(series), 10.0)
    power = 10.0 ** np.floor(np.log10(wanted))
    return mantissas[np.searchsorted(np.sqrt(mantissas[1:] * mantissas[:-1]), wanted / power)] * power
