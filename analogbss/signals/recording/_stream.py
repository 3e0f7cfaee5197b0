"""One or more files as channels on one time axis, whole or a part at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from analogbss import quantities
from analogbss.arguments import checked, converted
from analogbss.display import Columns
from analogbss.errors import InputError
from analogbss.signals.recording import _arrays, _sound, _titles
from analogbss.signals.recording._axis import Axis, Given, find_axis
from analogbss.signals.recording._contents import MOST_BYTES, Column, Contents, check_size
from analogbss.signals.recording._roles import Role
from analogbss.signals.recording._table import read_table
from analogbss.signals.recording._workbook import is_workbook, read_workbook
from analogbss.signals.recording.raw import read_raw

_ARRAY_READERS = {
    ".npy": _arrays.read_npy,
    ".npz": _arrays.read_npz,
    ".mat": _arrays.read_mat,
    ".edf": _arrays.read_edf,
    ".bdf": _arrays.read_edf,
    ".tdms": _arrays.read_tdms,
}
_OVERRANGE = 9e37  # SCPI instruments write 9.9e37 for infinity and 9.91e37 for NaN.


@dataclass(frozen=True, eq=False)
class Recording:
    """Signals that were sampled together, as `read` gives them.

    Attributes:
        t: The time of each sample in seconds. The times always rise.
        values: The samples, with a row for each time and a column for each channel.
        names: The title of each channel, or ch1, ch2 and so on if the file has none.
        sample_rate: The sample rate in hertz. If the steps are uneven, it is one over the median step.
        uniform: Whether the steps between the samples are even.
        notes: A sentence for each thing that was assumed or left out in reading the file.
    """

    t: np.ndarray
    values: np.ndarray
    names: tuple[str, ...]
    sample_rate: float
    uniform: bool
    notes: tuple[str, ...]

    def columns(self) -> Columns:
        """The times and each channel, by title."""
        columns = {"time": self.t}
        for k, (name, values) in enumerate(zip(self.names, self.values.T, strict=True), 1):
            columns[f"{name} ({k})" if name in columns else name] = values
        return columns


@dataclass(frozen=True)
class _File:
    path: Path
    contents: Contents
    axis: Axis
    columns: list[int]  # those that are channels


@dataclass(frozen=True, eq=False)
class Stream:
    """A recording that is read a part at a time. It holds no file open."""

    names: tuple[str, ...]
    sample_rate: float
    uniform: bool
    length: int
    notes: tuple[str, ...]
    _files: Sequence[_File] = field(repr=False)
    _channels: Sequence[tuple[int, int]] = field(repr=False)  # the file and column of each

    def times(self, start: int, stop: int) -> np.ndarray:
        """The times of samples `start` to `stop`, which count as in a slice."""
        span = range(self.length)[start:stop]
        return self._files[0].axis.times(span.start, span.start + len(span))

    def read(self, start: int, stop: int) -> np.ndarray:
        """The values, (time, channel), of the same samples."""
        span = range(self.length)[start:stop]
        parts = {}
        for k in {k for k, _ in self._channels}:
            with _naming(self._files[k].path):
                rows = self._files[k].contents.rows
                check_size(len(span), rows.shape[1])
                parts[k] = rows[span.start : span.start + len(span)]
        if len(parts) == 1:
            values = parts.popitem()[1].take([column for _, column in self._channels], axis=1)
        else:
            values = np.column_stack([parts[k][:, column] for k, column in self._channels])
        if not (values.min(initial=0) > -_OVERRANGE and values.max(initial=0) < _OVERRANGE):
            row, channel = np.argwhere(~(np.abs(values) < _OVERRANGE))[0]
            file, value = self._files[self._channels[channel][0]], values[row, channel]
            found = "NaN" if np.isnan(value) else f"out of range ({value:g})"
            raise InputError(
                f"{file.path}: channel {self.names[channel]} is {found} at "
                f"{file.contents.place(span.start + row)}. Correct it, or choose other channels."
            )
        return values


@checked
def read(
    path: str | Path | Sequence[str | Path],
    *,
    channels: Sequence[int | str] | None = None,
    sample_rate: float | str | None = None,
    time: int | str | None = None,
    time_unit: str | None = None,
) -> Recording:
    """Read a sound file, table, workbook, SPICE raw file or file of arrays; or several, side by side.

    Args:
        path: One file, or several that are sampled at the same times.
        channels: Names, in any letter case, or numbers from 1. By default, all.
        sample_rate: In Hz, or as text such as "48kHz", for a file that gives no times.
        time: The column that holds the times, by its title or its number from 1; or "none", to use a sample rate.
        time_unit: The unit of that column: s, ms, us, ns, min, h or d.
    """
    whole = stream(path, channels=channels, sample_rate=sample_rate, time=time, time_unit=time_unit)
    values = whole.read(0, whole.length)
    t = whole.times(0, whole.length)
    return Recording(t, values, whole.names, whole.sample_rate, whole.uniform, whole.notes)


@checked
def stream(
    path: str | Path | Sequence[str | Path],
    *,
    channels: Sequence[int | str] | None = None,
    sample_rate: float | str | None = None,
    time: int | str | None = None,
    time_unit: str | None = None,
) -> Stream:
    """Like `read`, but sound stays on disk, so it may be of any length."""
    paths = [Path(converted("path", each, Path, str)) for each in _listed(path)]
    if not paths:
        raise InputError("No recording is named. Give the path of a file.")
    rate = None if sample_rate is None else quantities.parse(sample_rate, "Hz")
    if rate is not None and not 1e-30 < rate < 1e30:
        raise InputError(f"The sample rate is {rate:g} Hz. Give a positive one, such as 48kHz.")
    unit = "" if time_unit is None else _titles.unit_of(str(time_unit))
    if time_unit is not None and unit not in _titles.SECONDS:
        raise InputError(f"time_unit is {time_unit!r}. Give s, ms, us, ns, min, h or d.")
    channels = None if channels is None else list(_listed(channels))
    wanted = {channel.strip().casefold() for channel in channels or () if isinstance(channel, str)}
    given = Given(rate, None if time is None else str(time).strip().casefold(), unit)
    files = [_open(each, given, wanted) for each in paths]

    lengths = [file.contents.rows.shape[0] for file in files]
    length = min(lengths)
    for file in files[1:]:
        _check_same_times(files[0], file, length)
    notes = [f"{f.path.name}: {note}" if files[1:] else note for f in files for note in f.contents.notes]
    if length < max(lengths):
        notes.append(f"All files are cut to the {length} samples of {paths[lengths.index(length)].name}.")

    names = _names(files)
    sources = [(k, column) for k, file in enumerate(files) for column in file.columns]
    chosen = range(len(names)) if channels is None else _choose(channels, names)
    if channels is None:
        _refuse_decibels(files)
    axis = files[0].axis
    chosen_names = tuple(names[k] for k in chosen)
    return Stream(chosen_names, axis.rate, axis.uniform, length, tuple(notes), files, [sources[k] for k in chosen])


def _listed(given: Any) -> Iterable[Any]:
    return given if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]


def _open(path: Path, given: Given, wanted: set[str]) -> _File:
    with _naming(path), np.errstate(all="ignore"):
        contents, axis, roles = find_axis(_contents_of(path, wanted), given)
        columns = [k for k, role in enumerate(roles) if role in (Role.SIGNAL, Role.RISING)]
        # A signal that was taken for a count or a second time can still be had, by its name.
        columns += [k for k, column in enumerate(contents.columns) if k not in columns and _is_among(column, wanted)]
        if not columns:
            remedy = "Save the signals beside it, or name them in channels."
            raise InputError(" ".join(["there is a time axis, but no channel.", *contents.notes[-3:], remedy]))
        return _File(path, _in_base_units(contents, columns), axis, columns)


def _contents_of(path: Path, wanted: set[str]) -> Contents:
    suffix = path.suffix.lower()
    if not path.is_file():
        cause = "this is not a file" if path.exists() else "there is no such file"
        raise InputError(f"{cause}. Check the path.")
    if suffix in _sound.SUFFIXES.split():
        return _sound.read_sound(path)
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"it is over the limit of {MOST_BYTES / 1e9:g} GB. Save a shorter part, or WAV.")
    if suffix in _ARRAY_READERS:
        return _arrays.side_by_side(_ARRAY_READERS[suffix](path), wanted)
    return (read_raw if suffix in (".raw", ".qraw") else read_workbook if is_workbook(path) else read_table)(path)


def _is_among(column: Column, wanted: set[str]) -> bool:
    return column.name.casefold() in wanted and not _titles.is_time(column.name, column.unit)


def _in_base_units(contents: Contents, channels: list[int]) -> Contents:
    scaled: dict[float, list[str]] = {}
    for k in channels:
        if (factor := _titles.VOLTS_OR_AMPERES.get(contents.columns[k].unit or contents.stated.unit, 1)) != 1:
            contents.column(k)[:] *= factor
            scaled.setdefault(factor, []).append(str(contents.columns[k]))
    for factor, columns in scaled.items():
        which = f"{columns[0]} is" if len(columns) == 1 else f"{columns[0]} and {len(columns) - 1} more are"
        contents = contents.noting(f"For its unit's prefix, {which} multiplied by {factor:g}.")
    return contents


def _refuse_decibels(files: Sequence[_File]) -> None:
    for file in files:
        for column in (file.contents.columns[k] for k in file.columns):
            if column.unit in _titles.DECIBELS:
                raise InputError(
                    f"{file.path}: {column} is in dB, so its signs are lost. Export it on a linear scale, "
                    "or choose the channels (channels, or --channels): it may be among them if it is a level."
                )


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}. Check the path and its permissions.") from error


def _check_same_times(first: _File, other: _File, length: int) -> None:
    a, b = first.axis, other.axis
    if a.own is None and b.own is None:
        offsets = a.start - b.start + np.array([0, length / a.rate - length / b.rate])
    else:
        offsets = a.times(0, length) - b.times(0, length)
    apart = np.abs(offsets + (a.origin - b.origin)).max()
    if apart * a.rate > 0.01:
        first_axis, other_axis = (
            f"{quantities.show(x.rate, 'Hz', 6)} from {x.origin + x.start:.14g} s" for x in (a, b)
        )
        raise InputError(
            f"{first.path} ({first_axis}) and {other.path} ({other_axis}) are not sampled at the same times. "
            "Give files of one capture, or resample them."
        )


def _names(files: Sequence[_File]) -> list[str]:
    """The files' own names, ch1, ch2... where they have none, and numbered where they repeat."""
    own = [file.contents.columns[column].name for file in files for column in file.columns]
    names = [name or f"ch{k}" for k, name in enumerate(own, 1)]
    uses = Counter(name.casefold() for name in names)
    return [f"{name} #{k}" if uses[name.casefold()] > 1 else name for k, name in enumerate(names, 1)]


def _choose(channels: Sequence[int | str], names: list[str]) -> list[int]:
    numbered = {str(k + 1): k for k in range(len(names))}
    named = numbered | {name.casefold(): k for k, name in enumerate(names)}
    listing = ", ".join(names[:20]) + ", ..." * (len(names) > 20)
    remedy = f"Give numbers from 1 to {len(names)}, or names: {listing}."
    chosen = []
    for channel in channels:
        known = numbered if isinstance(channel, Integral) else named
        key = str(channel).strip().casefold()
        if key not in known and (key := _titles.split_title(str(channel))[0].casefold()) not in known:
            raise InputError(f"The recording has no channel {channel!r}. {remedy}")
        chosen.append(known[key])
    if not chosen:
        raise InputError(f"No channel is chosen. {remedy}")
    return chosen
