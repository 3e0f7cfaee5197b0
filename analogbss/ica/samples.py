"""Whatever is given to be separated, as something that can be read a part at a time."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from analogbss import quantities
from analogbss.design.design import MOST_CHANNELS
from analogbss.errors import InputError
from analogbss.signals.recording import Recording, Stream, stream
from analogbss.signals.waves import Floats

_BLOCK_VALUES = 1 << 16  # A block and what is made from it stay in the processor's cache.
_MOST_UPSAMPLING = 16
_FEWEST_PER_CHANNEL = 10


@dataclass(frozen=True, eq=False)
class Held:
    """An array in memory, with the manners of a Stream. `t` is None for even steps from zero."""

    values: Floats
    t: Floats | None
    names: tuple[str, ...]
    sample_rate: float
    uniform: bool = True
    notes: tuple[str, ...] = ()

    @property
    def length(self) -> int:
        return len(self.values)

    def times(self, start: int, stop: int) -> Floats:
        return np.arange(start, min(stop, self.length)) / self.sample_rate if self.t is None else self.t[start:stop]

    def read(self, start: int, stop: int) -> Floats:
        return self.values[start:stop]


Samples = Stream | Held


def paths_in(recording: Any) -> tuple[Path, ...]:
    given = recording if isinstance(recording, list | tuple) else [recording]
    return tuple(map(Path, given)) if all(isinstance(each, str | os.PathLike) for each in given) else ()


def opened(
    recording: Any,
    channels: Sequence[int | str] | None,
    sample_rate: float | str | None,
    time: int | str | None = None,
    time_unit: str | None = None,
) -> Samples:
    samples: Samples
    if paths := paths_in(recording):
        samples = stream(paths, channels=channels, sample_rate=sample_rate, time=time, time_unit=time_unit)
    elif time is not None or time_unit is not None:
        raise InputError("time and time_unit describe a file. For data in memory, pass the signals and a sample_rate.")
    elif channels is not None:
        raise InputError("channels picks from a file. For data in memory, pass only the columns that you want.")
    elif isinstance(recording, Recording):
        own = recording.names, recording.sample_rate, recording.uniform, recording.notes
        samples = Held(as_matrix(recording.values), recording.t, *own)
    else:
        values, rate = as_matrix(recording), quantities.parse(1 if sample_rate is None else sample_rate, "Hz")
        if not rate > 0:
            raise InputError(f"The sample rate is {rate:g} Hz. Give a positive one, such as 48kHz.")
        samples = Held(values, None, tuple(f"ch{k + 1}" for k in range(values.shape[1])), rate)
    count = len(samples.names)
    if not 2 <= count <= MOST_CHANNELS:
        remedy = "Give one for each source, in one file or several" if count < 2 else "Choose some with --channels"
        raise InputError(f"Separating needs 2 to {MOST_CHANNELS} channels, and the recording has {count}. {remedy}.")
    if samples.length < (fewest := _FEWEST_PER_CHANNEL * count):
        raise InputError(f"{samples.length} samples are too few for {count} channels. Record {fewest} or more.")
    return samples


def as_matrix(values: Any) -> Floats:
    """An array (time, channel) of finite real numbers."""
    try:
        array = np.asarray(values).astype(float, order="C", casting="same_kind", copy=False)
    except (TypeError, ValueError):
        raise InputError("The samples must be an array of real numbers, with a column for each channel.") from None
    if array.ndim != 2 or not 1 <= array.shape[1] <= MOST_CHANNELS:
        raise InputError(
            f"The samples have the shape {array.shape}. Give (time, channel), with up to {MOST_CHANNELS} channels."
        )
    if not np.isfinite(np.vdot(array, array)):
        row, channel = divmod(int(np.argmax(np.abs(array))), array.shape[1])
        raise InputError(f"Channel {channel + 1} is {array[row, channel]:g} at row {row + 1}. Correct or remove it.")
    return array


def spans(samples: Samples, start: int = 0, stop: int | None = None) -> Iterator[tuple[int, int]]:
    stop, size = samples.length if stop is None else stop, max(_BLOCK_VALUES // len(samples.names), 4096)
    return ((first, min(first + size, stop)) for first in range(start, stop, size))


def evenly(samples: Samples) -> Samples:
    """On even steps, with straight lines between the samples."""
    if samples.uniform:
        return samples
    t, values = samples.times(0, samples.length), samples.read(0, samples.length)
    rate = min(samples.sample_rate, _MOST_UPSAMPLING * len(t) / (t[-1] - t[0]))
    even = t[0] + np.arange(int((t[-1] - t[0]) * rate + 1e-6) + 1) / rate
    note = f"The uneven steps are interpolated to {quantities.show(rate, 'Hz', 6)}."
    columns = np.column_stack([np.interp(even, t, column) for column in values.T])
    return Held(columns, even, samples.names, rate, True, (*samples.notes, note))
