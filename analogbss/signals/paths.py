"""What a path from a source to a sensor does to a wave: a delay, a pole, an impulse response.

The result is waves again, so every engine plays the same ones. A tone stays a tone, and a delay alone is exact for
every form. Otherwise the path's output is sampled. Periodic sources have been playing since before time 0.
"""

import cmath
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from analogbss.signals.drive import values_of
from analogbss.signals.source import Span
from analogbss.signals.waves import SAMPLES_PER_PERIOD, Floats, Form, Wave, sampled

_KNOTS_PER_PERIOD = 64  # Lines between these keep a weight within 1e-5, once their areas are corrected.
_SETTLING = np.array([0.2, 0.45, 0.75, 1.1, 1.5, 2, 2.7, 3.6, 5, 7, 11])  # Time constants after a jump.


@dataclass(frozen=True, eq=False)
class SignalPath:
    """`lag` is the time constant of its pole. `response` holds its gain at each multiple of `step`."""

    delay: float = 0.0
    lag: float = 0.0
    response: Floats = field(default_factory=lambda: np.ones(1))
    step: float = 0.0

    @property
    def filters(self) -> bool:
        return bool(self.lag or self.step)

    def gain(self, hertz: float) -> complex:
        s = 2j * math.pi * hertz
        delays = self.delay + self.step * np.arange(len(self.response))
        return complex(self.response @ np.exp(-s * delays) / (1 + s * self.lag))

    def carry(self, wave: Wave, span: Span) -> list[Wave]:
        """The waves whose sum arrives."""
        if wave.form == Form.AM:
            return [each for tone in _tones(wave) for each in self.carry(tone, span)]
        if wave.form in (Form.SINE, Form.CONSTANT):
            gain, dc = self.gain(wave.frequency), self.gain(0).real
            phase = (wave.phase + cmath.phase(gain) / (2 * math.pi)) % 1
            size = abs(gain) if wave.frequency else dc
            return [replace(wave, amplitude=size * wave.amplitude, offset=dc * wave.offset, phase=phase)]
        return [_delayed(self._filtered(wave, span) if self.filters else wave, self.delay)]

    def _filtered(self, wave: Wave, span: Span) -> Wave:
        t = self._knots(wave, span)
        values = functools.partial(self._output, wave, t)
        found = sampled(t, values(wave.values), wave.amplitude, self.gain(0).real * wave.offset)
        redraw = wave.redraw and functools.partial(_composed, values, wave.redraw)
        return replace(found, redraw=redraw, stated_period=min(wave.period, span.duration))

    def _knots(self, wave: Wave, span: Span) -> Floats:
        step = min(wave.period, span.duration) / _KNOTS_PER_PERIOD
        start = -min(self.step * len(self.response) + _SETTLING[-1] * self.lag, span.duration)
        if self.step:  # A recording at the response's own rate needs no knots but its own.
            own = wave.period / SAMPLES_PER_PERIOD if len(wave.times) and not self.lag else step
            step = self.step / math.ceil(self.step / own - 1e-6)
        elif len(wave.times) and not wave.held:  # Its own samples, with more between them where a pole would bend it.
            spacing = (wave.times[-1] - wave.times[0]) / (len(wave.times) - 1)
            parts = _KNOTS_PER_PERIOD // SAMPLES_PER_PERIOD if self.lag < 16 * spacing else 1
            span.refuse_many(parts * len(wave.times))
            places = np.arange(parts * (len(wave.times) - 1) + 1) / parts
            return np.interp(places, np.arange(len(wave.times)), wave.times)
        span.refuse_many(round((span.end - start) / step))
        origin = 0.0 if len(wave.times) or not wave.frequency else -(wave.phase % 1) / wave.frequency
        t = origin + step * np.arange(math.floor((start - origin) / step), math.ceil((span.end - origin) / step) + 2)
        if self.step or not wave.discontinuous:
            return t
        nudge = 1e-6 * min(step, self.lag)
        edges = np.add.outer(wave.jumps(start, span.end), [-nudge, nudge, *self.lag * _SETTLING]).ravel()
        span.refuse_many(len(t) + len(edges))
        t = np.unique(np.concatenate([t, edges, wave.times]))
        return t[np.append(True, np.diff(t) > nudge / 2)]

    def _output(self, wave: Wave, t: Floats, samples: Floats) -> Floats:
        u = values_of(replace(wave, amplitude=1.0, offset=0.0, values=samples), t)
        if wave.form == Form.CHIRP:  # Lines between its samples cut the corners of a curve.
            u[1:-1] -= np.diff(u, 2) / 12
        if self.step:
            from scipy.signal import oaconvolve

            spread = round(self.step / (t[1] - t[0]))
            taps = np.kron(self.response, np.arange(spread) == 0)
            u = oaconvolve(np.pad(u, (len(taps) - 1, 0), "edge"), taps, "valid")
        return _through_pole(t, u, self.lag) if self.lag else u


def _composed(outer: Callable[[Floats], Floats], inner: Callable[[int], Floats], trial: int) -> Floats:
    return outer(inner(trial))


def _tones(wave: Wave) -> list[Wave]:
    """The carrier and the two sidebands."""
    carrier = Wave(Form.SINE, wave.amplitude, wave.offset, wave.frequency, wave.phase)
    tones = [carrier]
    for side in (1, -1):
        hertz, phase = wave.frequency + side * wave.rate, wave.phase - side / 4
        hertz, phase = (hertz, phase) if hertz >= 0 else (-hertz, 0.5 - phase)
        size = wave.amplitude * wave.shape / 2
        steady = Wave(Form.CONSTANT, size * math.sin(2 * math.pi * phase))
        tones.append(Wave(Form.SINE, size, 0.0, hertz, phase % 1) if hertz else steady)
    return tones


def _delayed(wave: Wave, delay: float) -> Wave:
    if wave.form == Form.SAMPLED:
        return replace(wave, times=wave.times + delay)
    phase = wave.phase - wave.frequency * delay
    if wave.form == Form.CHIRP:
        start = wave.frequency - wave.rate * delay
        return replace(wave, frequency=start, phase=phase + wave.rate * delay**2 / 2, shape=wave.shape + delay)
    return replace(wave, phase=phase if wave.form == Form.PULSE else phase % 1)


def _through_pole(t: Floats, u: Floats, lag: float) -> Floats:
    """The exact response to lines between samples, moved so that lines between its own samples have its area."""
    from scipy.linalg import solve_banded

    h = np.diff(t)
    gone = -np.expm1(-h / lag)
    drive = np.append(u[0], gone * u[:-1] + (1 - gone * lag / h) * np.diff(u))
    y = solve_banded((1, 0), np.array([np.ones(len(t)), np.append(gone - 1, 0)]), drive, check_finite=False)
    missing = h * (u[1:] + u[:-1] - y[1:] - y[:-1]) / 2 - lag * np.diff(y)
    return y + np.convolve(missing, [1, 1]) / np.convolve(h, [1, 1])
