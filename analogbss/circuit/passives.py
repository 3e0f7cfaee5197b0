"""The resistors and capacitors that set a summer's gains and an integrator's rate."""

import functools
import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

SMALLEST_INPUT_RESISTOR = 20e3  # Loads an op-amp lightly, and keeps bias currents and stray capacitance small.
LARGEST_CAPACITOR = 1e-6  # Film capacitors, which leak little, grow bulky from here.
RESISTORS, CAPACITORS = (10.0, 10e6), (10e-12, 10e-6)  # What can be bought as metal film, and as film.
_LEAST_LOAD = 4e3  # Takes half of what an op-amp can give at full swing.
_COMMON = (10e3, 20e3, 1e6)
_PAIR_COST, _CAPACITOR_COST = 1.7, 1.5  # In new values of resistor: two in series, and a new value of capacitor.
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


class Wanted(NamedTuple):
    """A summer's gains, or the rates in 1/s of an integrator, with that of its reset."""

    gains: tuple[float, ...]
    integrates: bool = False
    reset_rate: float = 0.0


@functools.lru_cache(maxsize=64)
def for_board(
    blocks: tuple[Wanted, ...], series: str | None, tolerance: float, capacitor_series: str | None
) -> tuple[Passives, ...]:
    """Greedy: each block in turn takes values that the board already has, wherever they are close enough."""
    stock = _Stock(series, tolerance, capacitor_series)
    chosen = {each: (stock.integrator if each.integrates else stock.summer)(each) for each in dict.fromkeys(blocks)}
    return tuple(chosen[each] for each in blocks)


@dataclass
class _Stock:
    """The values that a board has so far. It starts with those of the circuits that set no gain."""

    series: str | None
    tolerance: float
    capacitor_series: str | None
    resistors: set[float] = field(default_factory=set)
    capacitors: set[float] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.resistors |= {nearest_value(ohms, self.series) for ohms in _COMMON}

    def summer(self, wanted: Wanted) -> Passives:
        """|gain| = feedback / input."""
        most, ratios = max(map(abs, wanted.gains)) or 1.0, _reciprocals(wanted.gains)
        feedback = SMALLEST_INPUT_RESISTOR * most
        if series := self.series:
            usual = _decade(max(feedback / 2, _LEAST_LOAD), series)
            options = _buyable(usual, _decade(_LEAST_LOAD * max(most, 1), series), ratios)
            feedback = _marked(options[self._best(options, ratios, ~_among(options, self.resistors))])
            self.resistors.add(feedback)
        return Passives(feedback, tuple(self._input(feedback * ratio) for ratio in ratios))

    def integrator(self, wanted: Wanted) -> Passives:
        """|rate| = 1 / (input · feedback)."""
        fastest, times, reset_rate = max(map(abs, wanted.gains)) or 1.0, _reciprocals(wanted.gains), wanted.reset_rate
        farads = min(1 / (SMALLEST_INPUT_RESISTOR * fastest), LARGEST_CAPACITOR, 1 / (_LEAST_LOAD * reset_rate + 1e-30))
        if series := self.capacitor_series:
            utmost = min(1 / (_LEAST_LOAD * max(fastest, reset_rate)), CAPACITORS[1])
            usual, larger = (1 / _decade(each / 10, series)[::-1] for each in (farads, utmost))
            options = _buyable(usual, larger, times)
            new = _CAPACITOR_COST * ~_among(1 / options, self.capacitors)
            farads = _marked(1 / options[self._best(options, times, new)])
            self.capacitors.add(farads)
        return Passives(farads, tuple(self._input(time / farads) for time in times))

    def _best(self, options: np.ndarray, ratios: np.ndarray, costs: np.ndarray) -> int:
        """The multiple of the ratios that adds the fewest values and resistors, and of those the closest."""
        if not self.series:
            return 0
        wanted = np.outer(options, ratios[ratios < math.inf])
        nearest = _nearest(wanted, self.series)
        misses = np.abs(nearest / wanted - 1)
        added = np.where(misses <= self._close, ~_among(nearest, self.resistors), _PAIR_COST).sum(axis=1) + costs
        return int(np.lexsort((misses.max(axis=1, initial=0).round(9), added))[0])

    @property
    def _close(self) -> float:
        """A miss of a quarter of its tolerance adds under a tenth to a resistor's rms error."""
        return max(self.tolerance / 4, 1e-4)

    def _input(self, wanted: float) -> tuple[float, ...]:
        if not self.series or wanted == math.inf:
            return (float(wanted),)
        values = series_pair(wanted, self.series, self.tolerance)
        have = np.array(sorted(ohms for ohms in self.resistors if ohms < wanted - RESISTORS[0]))
        if len(values) > 1 and len(have) and wanted <= RESISTORS[1]:
            rest = _nearest(wanted - have, self.series)
            fits = np.abs((have + rest) / wanted - 1) <= self._close
            if fits[k := np.lexsort((~_among(rest, self.resistors), ~fits))[0]]:
                values = tuple(sorted((have[k], rest[k]), reverse=True))
        self.resistors.update(values := tuple(map(_marked, values)))
        return values


def _marked(value: float) -> float:
    return float(f"{value:.4g}")


def _among(values: np.ndarray, stock: set[float]) -> np.ndarray:
    """Marked values have at most three digits, so a part in ten thousand tells any two apart."""
    known = np.array([*sorted(stock), math.inf])
    return known[np.searchsorted(known, values * (1 - 1e-4))] <= values * (1 + 1e-4)


@functools.lru_cache(maxsize=4096)
def nearest_value(value: float, series: str | None) -> float:
    return _marked(float(_nearest(value, series))) if series else value


def lag_capacitor(hertz: float, ohms: float) -> float:
    """Across a feedback resistor, for that bandwidth. Capacitors this small are sold in E24."""
    return nearest_value(1 / (2 * math.pi * hertz * ohms), "e24")


def _buyable(usual: np.ndarray, others: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    """The multiples of the ratios that leave no resistor too large: the usual ones if any do, or else the least."""
    most = RESISTORS[1] / ratios[ratios < math.inf].max(initial=1e-30)
    every = np.append(usual, others)
    return next((each for each in (usual[usual <= most], others[others <= most]) if len(each)), every[[every.argmin()]])


def _reciprocals(gains: tuple[float, ...]) -> np.ndarray:
    return np.array([1 / abs(gain) if gain else math.inf for gain in gains])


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
