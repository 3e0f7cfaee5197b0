"""Sources that play samples, from a file or from an array."""

import functools
import math
from pathlib import Path
from typing import Any

import numpy as np

from analogbss.errors import InputError
from analogbss.quantities import show
from analogbss.schema import Hertz, Number, PositiveVolts, Seconds
from analogbss.signals.recording import Recording, read
from analogbss.signals.samples import Samples, recording_of
from analogbss.signals.source import Source, Span
from analogbss.signals.waves import Wave, sampled


class Played(Source):
    """One channel of samples, with straight lines between them."""

    rms: PositiveVolts | None = None
    """Rescales the whole signal to this rms value, in volts."""
    gain: Number = 1.0
    """A factor on the samples, which applies after `rms`."""
    start: Seconds = 0.0
    """How far into the signal the run begins, in seconds."""
    repeat: bool = False
    """Whether the signal plays over and over."""

    def recording(self) -> Recording:
        raise NotImplementedError

    def length(self) -> float:
        if self.start >= (length := length_of(self.recording())):
            raise InputError(f"start is past its end, at {show(length, 's')}. Start earlier.")
        return math.inf if self.repeat else length - self.start

    def wave(self, span: Span, random: np.random.Generator) -> Wave:
        recording, gain = self.recording(), self.gain
        if self.rms:
            if not recording.values.any():
                raise InputError("is silent, so it cannot be scaled to an rms. Remove rms.")
            gain *= self.rms / math.sqrt(np.mean(recording.values**2))
        return excerpt(recording, 0, span, self.start, self.repeat, gain, self.offset)


class File(Played):
    """Anything that `read` opens."""

    path: Path
    """The recording to play."""
    channel: int | str | None = None
    """Which channel of the file to play, by its name or by its number from 1."""
    sample_rate: Hertz | None = None
    """The sample rate of a file that has no time axis, in Hz."""
    time: int | str | None = None
    """Which column of the file is time, by its title or by its number from 1, or `none`. By default the reader works it
    out."""
    time_unit: str | None = None
    """The unit of that column: `s`, `ms`, `us`, `ns`, `min`, `h` or `d`."""

    def recording(self) -> Recording:
        channels = None if self.channel is None else (self.channel,)
        recording = read_once(
            (self.path,), channels, sample_rate=self.sample_rate, time=self.time, time_unit=self.time_unit
        )
        if len(recording.names) > 1:
            raise InputError(
                f"{self.path} has {len(recording.names)} channels. Pick one with channel = 1, "
                "or use [recording] if they are the mixtures."
            )
        return recording


class Array(Played):
    values: Samples
    """The samples, as a list or a NumPy array."""
    sample_rate: Hertz
    """Their rate, in Hz."""

    def recording(self) -> Recording:
        if (count := self.values.shape[1]) > 1:
            raise InputError(f"values has {count} columns. Give each source one, or use [recording] for mixtures.")
        return recording_of(self.values, self.sample_rate)


def length_of(recording: Recording) -> float:
    """The last sample lasts for one period, like the others."""
    return float(recording.t[-1] - recording.t[0]) + 1 / recording.sample_rate


def excerpt(
    recording: Recording, channel: int, span: Span, start: float, repeat: bool, gain: float, offset: float
) -> Wave:
    """The wave through those of a channel's samples that cover the run, from `start` on."""
    times, values = recording.t - recording.t[0] - start, recording.values[:, channel]
    if repeat:
        length = length_of(recording)
        laps = math.ceil((span.end + start) / length) + 1
        span.refuse_many(laps * len(times))
        times, values = (times + length * np.arange(laps)[:, None]).ravel(), np.tile(values, laps)
    if len(times) < 2:
        raise InputError("has a single sample. A signal needs two or more.")
    first = min(max(int(np.searchsorted(times, 0, "right")) - 1, 0), len(times) - 2)
    kept = slice(first, int(np.searchsorted(times, span.end)) + 2)
    return sampled(times[kept], values[kept], gain, offset)


def read_once(paths: tuple[Path, ...], channels: tuple[int | str, ...] | None, **timing: Any) -> Recording:
    """`read`, remembered while the files stay unchanged, since a sweep builds many designs from them."""
    versions = tuple((path.stat().st_mtime_ns, path.stat().st_size) for path in paths if path.is_file())
    return _read(paths, channels, versions, **timing)


@functools.lru_cache(maxsize=16)
def _read(
    paths: tuple[Path, ...], channels: tuple[int | str, ...] | None, _versions: object, **timing: Any
) -> Recording:
    return read(paths, channels=channels, **timing)
