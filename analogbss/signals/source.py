"""What every kind of source has in common, and the span of time that its wave must cover."""

import math
from typing import NamedTuple

import numpy as np

from analogbss.errors import InputError
from analogbss.schema import Table, Volts
from analogbss.signals.waves import Floats, Wave

MOST_SAMPLES = 20_000_000
LASTING = 4  # By default a result must last for this many durations.


class Span(NamedTuple):
    """The design's own duration, and how far the waves must reach: further, where a result has to last."""

    duration: float
    end: float

    def sample_times(self, sample_rate: float) -> Floats:
        count = math.ceil(self.end * sample_rate) + 2
        self.refuse_many(count)
        return np.arange(count) / sample_rate

    def refuse_many(self, count: int, most: int = MOST_SAMPLES) -> None:
        if count > (most := round(most * min(self.end / self.duration, LASTING))):
            raise InputError(
                f"needs {count:,} samples, and the limit is {most:,}. Shorten the duration or lower the bandwidth."
            )


class Source(Table):
    kind: str
    """Which waveform this is. It decides which other keys the table takes."""
    offset: Volts = 0.0
    """A constant that is added to the source, in volts."""

    def length(self) -> float:
        """How long this source can play."""
        return math.inf

    @property
    def endless(self) -> bool:
        """Whether it goes on in the same manner after the run."""
        return self.length() == math.inf

    def wave(self, span: Span, random: np.random.Generator) -> Wave:
        raise NotImplementedError
