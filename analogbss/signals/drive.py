"""A stimulus as generated code evaluates it: its waves, their mixing, and where they jump or turn a corner."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from analogbss.jit.functions import clip, exp, floor, maximum, minimum, sine, triangle, where
from analogbss.jit.kernel import Kernel
from analogbss.jit.library import generated
from analogbss.jit.values import DOUBLE, INTEGER, Number, Pointer
from analogbss.signals.waves import Floats, Form, Wave

CONTROLS = 3  # The gate, the hold and the reset, which follow the waves that are mixed.
_NUMBERS = ("amplitude", "offset", "frequency", "phase", "shape", "rate", "first", "last")
_PACK = 8
_JUMPING = (Form.SQUARE, Form.SAWTOOTH, Form.PULSE)


class Outline(NamedTuple):
    """All that the code depends on. A control that is absent has no form."""

    forms: tuple[Form | None, ...]
    channels: int
    drifts: bool

    @property
    def mixed(self) -> int:
        return len(self.forms) - CONTROLS


class Drive(NamedTuple):
    """`numbers` holds each kind of number for every wave, then the mixing, its drift and when that ends."""

    outline: Outline
    numbers: Floats
    samples: Floats  # (sample, time and value), of all the sampled waves.

    @classmethod
    def of(cls, waves: Sequence[Wave | None], matrix: Floats, drift: Floats, drift_end: float) -> "Drive":
        table, first = np.zeros((len(_NUMBERS), len(waves))), 0
        for j, wave in ((j, wave) for j, wave in enumerate(waves) if wave):
            count = len(wave.times)
            rate = (count - 1) / (wave.times[-1] - wave.times[0]) if count else wave.rate
            table[:, j] = (
                wave.amplitude,
                wave.offset,
                wave.frequency,
                wave.phase,
                wave.shape,
                rate,
                first,
                first + count - 1,
            )
            first += count
        samples = [np.column_stack([wave.times, wave.values]) for wave in waves if wave and len(wave.times)]
        outline = Outline(tuple(wave.form if wave else None for wave in waves), len(matrix), bool(drift.any()))
        numbers = np.concatenate([table.ravel(), matrix.T.ravel(), drift.T.ravel(), [drift_end]])
        return cls(outline, numbers, np.concatenate([np.empty((0, 2)), *samples]))

    @property
    def arrays(self) -> tuple[Floats, Floats]:
        """The arguments that a Driver declares."""
        return self.numbers, self.samples

    def tabulate(self, t: Any) -> tuple[Floats, Floats]:
        """The waves and controls as (time, wave), and x as (time, channel)."""
        t = np.ascontiguousarray(t, float)
        waves, x = np.empty((len(t), len(self.outline.forms))), np.empty((len(t), self.outline.channels))
        _tabulate(self.outline)(*self.arrays, t, len(t), waves, x)
        return waves, x


def values_of(wave: Wave, t: Floats) -> Floats:
    return Drive.of((wave, *[None] * CONTROLS), np.ones((1, 1)), np.zeros((1, 1)), 0.0).tabulate(t)[1][:, 0]


class Inputs(NamedTuple):
    x: Number  # A vector of the channels.
    gate: Number  # η(t)/η
    connected: Number  # 1 while the weights are connected to their inputs.
    resetting: Number


class Driver:
    """A Drive, inside a kernel."""

    def __init__(self, kernel: Kernel, outline: Outline) -> None:
        self.kernel, self.outline = kernel, outline
        self.numbers, self.samples = kernel.array_argument(), kernel.array_argument()

    def number(self, name: str, wave: Number, width: int = 1) -> Number:
        return self.numbers.load(_NUMBERS.index(name) * len(self.outline.forms) + wave, width)

    def _runs(self) -> Iterator[tuple[Form | None, int, int]]:
        start = 0
        for form, run in itertools.groupby(self.outline.forms):
            yield form, start, (start := start + len(list(run)))

    def inputs(self, t: Number, waves: Pointer | None = None) -> Inputs:
        """Also leaves the value of each wave in `waves`."""
        kernel, outline = self.kernel, self.outline
        waves = waves or kernel.array(len(outline.forms))
        for form, start, stop in self._runs():
            if form == Form.SAMPLED:
                for j in kernel.each(start, stop):
                    k, along = self.position(j, t)
                    before, after = self.samples[2 * k + 1], self.samples[2 * k + 3]
                    waves[j] = self.number("offset", j) + self.number("amplitude", j) * (
                        before + along * (after - before)
                    )
                continue
            for j in range(start, stop, _PACK if form is not None else 1):
                width = min(stop - j, _PACK) if form is not None else 1
                waves.store(j, float(j == outline.mixed) if form is None else self._value(form, j, width, t), width)
        x = kernel.variable(0.0, DOUBLE, outline.channels)
        for j in kernel.each(0, outline.mixed, most_unrolled=_PACK):
            x.value += self.gains(j, t) * waves[j]
        gate, hold, reset = (waves[outline.mixed + k] for k in range(CONTROLS))
        return Inputs(x.value, gate, (1.0 - hold) * (1.0 - reset), reset)

    def gains(self, wave: Number, t: Number) -> Number:
        """From a wave to each channel."""
        channels, mixing = self.outline.channels, self.numbers + len(_NUMBERS) * len(self.outline.forms)
        gains, size = mixing.load(wave * channels, channels), channels * self.outline.mixed
        if not self.outline.drifts:
            return gains
        return gains + minimum(t, mixing[2 * size]) * mixing.load(size + wave * channels, channels)

    def _value(self, form: Form, wave: int, width: int, t: Number) -> Number:
        amplitude, offset, frequency, phase, shape, rate = (self.number(name, wave, width) for name in _NUMBERS[:6])
        p = frequency * t + phase
        swept = minimum(t, shape)
        unit = {
            Form.CONSTANT: lambda: 1.0,
            Form.SINE: lambda: sine(p),
            Form.SQUARE: lambda: where(p - floor(p) < 0.5, 1.0, -1.0),
            Form.TRIANGLE: lambda: triangle(p),
            Form.SAWTOOTH: lambda: 2.0 * (p - floor(p + 0.5)),
            Form.PULSE: lambda: where((p >= 0.0) & (p - floor(p) < shape), 1.0, 0.0),
            Form.AM: lambda: (1.0 + shape * sine(rate * t)) * sine(p),
            Form.CHIRP: lambda: sine(p + rate * swept * (t - 0.5 * swept)),
            Form.DECAY: lambda: exp(rate * (swept - t)),
        }[form]()
        return offset + amplitude * unit

    def _sample_before(self, wave: Number, t: Number) -> Number:
        """The index that starts the segment holding t. Evenly spaced samples are found at the first guess."""
        kernel, samples, first, last = self.kernel, self.samples, self.number("first", wave), self.number("last", wave)
        guess = first + (t - samples[2 * first.to(INTEGER)]) * self.number("rate", wave)
        low = kernel.variable(minimum(maximum(guess, first), last - 1.0).to(INTEGER))
        with kernel.when((t < samples[2 * low.value]) | (t > samples[2 * low.value + 2]), rarely=True):
            low.value, high = first, kernel.variable(last.to(INTEGER))
            with kernel.loop() as loop:
                loop.leave_if(high.value - low.value <= 1)
                middle = (low.value + high.value) // 2
                passed = samples[2 * middle] <= t
                low.value, high.value = where(passed, middle, low.value), where(passed, high.value, middle)
        return low.value

    def position(self, wave: Number, t: Number) -> tuple[Number, Number]:
        """The sample before t, and the share of the way from there to the next."""
        k = self._sample_before(wave, t)
        before, after = self.samples[2 * k], self.samples[2 * k + 2]
        return k, clip((t - before) / (after - before), 0.0, 1.0)

    def next_break(self, t: Number, instant: Number) -> tuple[Number, Number]:
        """The first jump or corner more than an instant after t, and whether any wave jumps there."""
        corner, jump = self.kernel.variable(math.inf), self.kernel.variable(math.inf)
        for form, start, stop in self._runs():
            if form in (*_JUMPING, Form.TRIANGLE, Form.SAMPLED, Form.DECAY):
                for j in self.kernel.each(start, stop):
                    first = jump if form in _JUMPING else corner
                    first.value = minimum(self._break(form, j, t + instant), first.value)
        jumps = jump.value <= corner.value + instant
        return where(jumps, jump.value, corner.value), jumps

    def _break(self, form: Form | None, wave: Number, t: Number) -> Number:
        frequency, phase, shape = (self.number(name, wave) for name in ("frequency", "phase", "shape"))
        if form in (Form.SAMPLED, Form.DECAY):
            corner = shape if form == Form.DECAY else self.samples[2 * self._sample_before(wave, t) + 2]
            return where(corner > t, corner, math.inf)
        p = frequency * t + phase
        if form == Form.PULSE:
            cycles = where(p >= 0.0, floor(p) + where(p - floor(p) < shape, shape, 1.0), 0.0)
        elif form == Form.SAWTOOTH:
            cycles = floor(p + 0.5) + 0.5
        else:
            cycles = 0.5 * floor(2.0 * p) + 0.5 if form == Form.SQUARE else 0.5 * floor(2.0 * p + 0.5) + 0.25
        return (cycles - phase) / frequency


@generated
def _tabulate(kernel: Kernel, outline: Outline) -> None:
    driver, t, count = Driver(kernel, outline), kernel.array_argument(), kernel.argument()
    waves, x = kernel.array_argument(), kernel.array_argument()
    for k in kernel.range(0, count):
        x.store(k * outline.channels, driver.inputs(t[k], waves + k * len(outline.forms)).x, outline.channels)


@generated
def next_break(kernel: Kernel, outline: Outline) -> Number:
    """Writes the time into its array, and returns whether it is a jump."""
    driver, found = Driver(kernel, outline), kernel.array_argument()
    instant, t = kernel.argument(DOUBLE), kernel.argument(DOUBLE)
    found[0], jumps = driver.next_break(t, instant)
    return jumps
