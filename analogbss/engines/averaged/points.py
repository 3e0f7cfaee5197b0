"""The points over which slopes are averaged, and those along which their ripple is resolved."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analogbss.engines.averaged import tones
from analogbss.signals.stimulus import Stimulus
from analogbss.signals.waves import Floats, Form, Wave

FEWEST, MOST = 2048, 32768
_MOST_INSTANTS = 2**17
_PER_PERIOD = 16
_PER_QUANTILE = 8
_STRONGEST = 256  # Harmonics that are summed to give the ripple at a given time.
_JUMPING = (Form.SQUARE, Form.SAWTOOTH, Form.PULSE)


@dataclass(frozen=True, eq=False)
class Points:
    """Equally likely states of the waves. `values(delay)` is (point, wave), that long before each point.

    An FFT along the points has its bins at `frequencies`, and `at(spectrum, t)` sums it at given times.
    """

    values: Callable[[float], Floats]
    frequencies: Floats
    at: Callable[[np.ndarray, Floats], Floats]


class Ensemble:
    """The joint distribution of a stimulus's waves."""

    def __init__(self, stimulus: Stimulus, discontinuous: bool) -> None:
        """`discontinuous` says that the circuit has a jump in some transfer law, which takes more points."""
        self.stimulus = stimulus
        every = list(enumerate(stimulus.waves))
        periodic = [(j, wave) for j, wave in every if _periodic(wave, stimulus.duration)]
        self._carriers = [j for j, _ in periodic]
        self._modulated = [j for j, wave in periodic if wave.form == Form.AM]
        self._others = [j for j, wave in every if j not in self._carriers and wave.form != Form.CONSTANT]
        self.tones = [wave.frequency for _, wave in periodic] + [stimulus.waves[j].rate for j in self._modulated]
        self.multiples = tones.shared_phases(self.tones, stimulus.duration)

        dimensions = self.multiples.shape[1] + len(self._others)
        uneven = discontinuous or bool(self._others) or any(wave.form in _JUMPING for wave in stimulus.waves)
        wanted = FEWEST * 4 ** (dimensions - 2 + uneven) * np.abs(self.multiples).max(initial=1)
        recorded = self._others and not stimulus.sources
        self.size = MOST if recorded else int(np.clip(2 ** math.ceil(math.log2(wanted)), FEWEST, MOST))
        self._z = tones.generator(self.size, dimensions)

    @property
    def periodic(self) -> bool:
        return not self._others

    @cached_property
    def lattice(self) -> Points:
        """Tones at evenly spread phases, and other waves at their quantiles, independent of one another."""
        stimulus, size, phases = self.stimulus, self.size, self.multiples.shape[1]
        places = np.outer(np.arange(size), np.array(self._z, np.int64)) % size
        # When each tone reaches its phase: after a whole cycle, since a train of pulses starts late.
        reached = ((places[:, :phases] + 0.5) / size @ self.multiples.T % 1 + 1) / self.tones
        times = np.zeros((len(stimulus.waves), size))
        times[self._carriers] = reached.T[: len(self._carriers)]
        for j, place in zip(self._others, places.T[phases:], strict=True):
            times[j] = self._quantile_times(j)[place] if stimulus.sources else _scattered(stimulus, size)

        def values(delay: float) -> Floats:
            table = np.column_stack([stimulus.wave_values(t - delay)[:, j] for j, t in enumerate(times)])
            for j, t in zip(self._modulated, reached.T[len(self._carriers) :], strict=True):
                wave = stimulus.waves[j]
                envelope = 1 + wave.shape * np.sin(2 * np.pi * wave.rate * (t - delay))
                carrier = np.sin(2 * np.pi * (wave.frequency * (times[j] - delay) + wave.phase))
                table[:, j] = wave.offset + wave.amplitude * envelope * carrier
            return table

        orders = tones.harmonics(size, self._z[:phases]) if self.periodic else np.zeros((size, phases))
        frequencies = orders @ (np.linalg.pinv(self.multiples) @ self.tones)
        first_point = np.exp(-1j * np.pi * orders.sum(axis=1) / size)

        def at(spectrum: np.ndarray, t: Floats) -> Floats:
            kept = np.argsort(-np.abs(spectrum).sum(axis=1))[:_STRONGEST]
            turning = np.exp(2j * np.pi * np.outer(t, frequencies[kept]))
            return (turning @ (spectrum[kept] * first_point[kept, None])).real

        return Points(values, frequencies, at)

    @cached_property
    def course(self) -> Points:
        """Points that show how the waves move: the lattice if all are periodic, or else the run itself."""
        if self.periodic:
            return self.lattice
        stimulus = self.stimulus
        needed = _PER_PERIOD * stimulus.duration / stimulus.period
        count = int(np.clip(2 ** math.ceil(math.log2(needed)), FEWEST, _MOST_INSTANTS))
        even = (np.arange(count) + 0.5) * stimulus.duration / count
        # Where points are too few, scattering them turns aliases into noise, which overstates the ripple.
        times = even if 2 * count >= needed else _scattered(stimulus, count)

        def values(delay: float) -> Floats:
            return stimulus.wave_values(times - delay)[:, : len(stimulus.waves)]

        def at(spectrum: np.ndarray, t: Floats) -> Floats:
            series = np.fft.ifft(spectrum, axis=0, norm="forward").real
            return np.column_stack([np.interp(t, even, column) for column in series.T])

        return Points(values, np.fft.fftfreq(count, stimulus.duration / count), at)

    def _quantile_times(self, wave: int) -> Floats:
        """Times at which a wave climbs through its distribution and comes down again, as over one period."""
        times = _scattered(self.stimulus, _PER_QUANTILE * self.size)
        rising = times[np.argsort(self.stimulus.wave_values(times)[:, wave])][_PER_QUANTILE // 2 :: _PER_QUANTILE]
        return np.concatenate([rising[::2], rising[::-2]])


def _periodic(wave: Wave, duration: float) -> bool:
    repeats = wave.frequency * duration >= 1 and wave.phase > -1
    return repeats and wave.form != Form.CHIRP


def _scattered(stimulus: Stimulus, count: int) -> Floats:
    """One time in each of `count` equal parts of the run."""
    return (np.arange(count) + np.random.default_rng(0).random(count)) * stimulus.duration / count
