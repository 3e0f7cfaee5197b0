"""Waveforms as plain records. `drive` evaluates them for every engine."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]


class Form(IntEnum):
    """With p = frequency · t + phase, in cycles, a wave is offset + amplitude times one of these."""

    CONSTANT = 0  # 1
    SINE = 1  # sin 2πp
    SQUARE = 2  # the sign of that sine
    TRIANGLE = 3  # crosses zero with it
    SAWTOOTH = 4  # rises through zero with it
    PULSE = 5  # 1 for the first `shape` of each cycle from p = 0 on, else 0
    AM = 6  # (1 + shape · sin 2π·rate·t) sin 2πp
    CHIRP = 7  # sin 2π(p + rate · t² / 2), whose frequency stays as it is from t = shape on
    DECAY = 8  # 1 until t = shape, then exp(−rate (t − shape))
    SAMPLED = 9  # straight lines between samples


# A sampled wave counts as having this many samples to its period; engines size their steps from that.
SAMPLES_PER_PERIOD = 16


@dataclass(frozen=True, eq=False)
class Wave:
    """A `held` wave has two samples for each of its levels. A random one can `redraw` its values for any trial.

    One with more samples than its bandwidth needs has a `stated_period`.
    """

    form: Form
    amplitude: float = 1.0
    offset: float = 0.0
    frequency: float = 0.0
    phase: float = 0.0
    shape: float = 0.0
    rate: float = 0.0
    times: Floats = field(default_factory=lambda: np.empty(0))
    values: Floats = field(default_factory=lambda: np.empty(0))
    held: bool = False
    redraw: Callable[[int], Floats] | None = None
    stated_period: float = 0.0

    @property
    def period(self) -> float:
        """The time scale of this wave's fastest smooth change."""
        if self.form == Form.SAMPLED:
            spacing = float(self.times[-1] - self.times[0]) / (len(self.times) - 1)
            return self.stated_period or SAMPLES_PER_PERIOD * spacing
        fastest = self.frequency
        if self.form == Form.CHIRP:
            fastest = max(fastest, fastest + self.rate * self.shape)
        elif self.form == Form.AM:
            fastest += self.rate
        return 1 / fastest if fastest else math.inf

    @property
    def discontinuous(self) -> bool:
        return self.held or self.form in (Form.SQUARE, Form.SAWTOOTH, Form.PULSE)

    def repeats_within(self, duration: float) -> bool:
        """A single pulse is a train whose second one comes after the run."""
        return self.frequency > 0 and (self.form != Form.PULSE or 2 * self.frequency * duration > 1)

    def jumps(self, start: float, end: float) -> Floats:
        """The rising times between these at which it jumps."""
        times = self.times[2::2] if self.held else np.empty(0)
        if self.discontinuous and not self.held:
            phases = {Form.SQUARE: [0, 0.5], Form.SAWTOOTH: [0.5], Form.PULSE: [0, self.shape]}[self.form]
            first, last = (math.floor(self.frequency * t + self.phase) for t in (start, end))
            cycles = np.arange(max(first, 0), last + 1)
            times = (np.add.outer(cycles, phases).ravel() - self.phase) / self.frequency
        return times[(start < times) & (times < end)]

    def drawn(self, trial: int) -> "Wave":
        return replace(self, values=self.redraw(trial)) if self.redraw else self


def pulse(start: float, width: float, every: float, amplitude: float = 1.0, offset: float = 0.0) -> Wave:
    return Wave(Form.PULSE, amplitude, offset, 1 / every, -start / every, width / every)


def sampled(times: Floats, values: Floats, amplitude: float = 1.0, offset: float = 0.0) -> Wave:
    return Wave(Form.SAMPLED, amplitude, offset, times=times, values=values)
