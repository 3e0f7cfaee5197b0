"""The keys that steer learning in time: annealing, hold and reset."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field

from analogbss.schema import AnyCase, Duration, Hertz, KeyProblem, Number, Seconds, Table
from analogbss.signals.sources import Span
from analogbss.signals.waves import Form, Wave, pulse


class Anneal(Table):
    """From `start` on, the rate falls as exp(−(t − start)/tau) towards the share `floor` of itself."""

    start: Seconds = 0.0
    """When the rate starts to fall, in seconds."""
    tau: Duration
    """The time constant of the fall, in seconds."""
    floor: Annotated[Number, Field(ge=0, le=1)] = 0.0
    """The share of the rate that is left in the end."""
    by: Annotated[Literal["switch", "multiplier"], AnyCase] | None = None
    """What fades the rate: a chopped switch, which is the default on real parts, or a multiplier, as on ideal ones."""
    clock: Hertz | None = None
    """The frequency at which the switch is chopped, in Hz. By default it is 16 times that of the fastest tone, or the
    sample rate of a file."""

    def wave(self) -> Wave:
        return Wave(Form.DECAY, 1 - self.floor, self.floor, shape=self.start, rate=1 / self.tau)


class _Switch(Table):
    start: Seconds
    """When it begins, in seconds."""

    @classmethod
    def expand(cls, value: Any) -> Any:
        return value if isinstance(value, Mapping) else {"start": value}


class Hold(_Switch):
    """Learning stops at `start`, until `end` if there is one. Only leakage and bias current move the weights."""

    end: Duration | None = None
    """When learning resumes, in seconds. By default it never does."""

    def wave(self, duration: float) -> Wave:
        if self.end is not None and self.end <= self.start:
            raise KeyProblem("network.hold.end", "must come after the start.")
        width = self.end - self.start if self.end else 2 * duration
        return pulse(self.start, width, 2 * (duration + width))


class Reset(_Switch):
    """The weights return to their initial values over `width`, at `start` and then after `every`."""

    width: Duration | None = None
    """How long a reset takes, in seconds. By default it is 1% of `every`, or else of the duration."""
    every: Duration | None = None
    """The time from one reset to the next, in seconds. By default there is only one."""

    def wave(self, span: Span) -> Wave:
        width = self.width or (self.every or span.duration) / 100
        if self.every is not None and not span.duration / 1e5 <= self.every > width:
            raise KeyProblem("network.reset.every", "must be longer than the width, and than duration / 100,000.")
        return pulse(self.start, width, self.every or 2 * (span.end + width))
