"""Files of named arrays: NumPy, MATLAB, EDF and TDMS. No reader runs code from the file."""

import io
import json
import math
import subprocess
import sys
import warnings
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from analogbss.errors import InputError
from analogbss.quantities import show
from analogbss.signals.recording._contents import Contents, Stated, check_size, numbered, refusing_damage
from analogbss.signals.recording._stated import stated_in
from analogbss.signals.recording._titles import CLOCK, split_title, unit_of

_SAVE_AGAIN = "Copy or export it again."


@dataclass(frozen=True, eq=False)
class Array:
    name: str
    values: np.ndarray
    unit: str = ""
    stated: Stated = field(default_factory=Stated)
    notes: tuple[str, ...] = ()

    @property
    def length(self) -> int:
        """Time runs along the longer side."""
        return max(self.values.shape, default=0)

    def is_sampled_with(self, other: "Array") -> bool:
        """A converter that takes its channels in turn starts them a fraction of a sample apart."""
        apart = abs(self.stated.start - other.stated.start) * (self.stated.rate or 0)
        return (self.length, self.stated.rate) == (other.length, other.stated.rate) and apart < 1


def read_npy(path: Path) -> list[Array]:
    with refusing_damage("Save an array of numbers with numpy.save."):
        array = np.lib.format.open_memmap(path, mode="r")  # Refuses pickles, and reads only the header.
    return [_titled(name, array[name]) for name in array.dtype.names] if array.dtype.names else [Array("", array)]


def read_npz(path: Path) -> list[Array]:
    with refusing_damage("Save arrays of numbers with numpy.savez."):
        with zipfile.ZipFile(path) as archive:
            check_size(sum(member.file_size for member in archive.infolist()) // 8, 1)
        with np.load(path) as variables:
            return _among_settings(dict(variables))


def read_mat(path: Path) -> list[Array]:
    """In a process of its own, since one corrupt byte can crash SciPy's compiled reader."""
    from pymatreader import whosmat

    with refusing_damage("Save it again from MATLAB."):
        check_size(sum(math.prod(shape) for _, shape, _ in whosmat(path)), 1)
        script = Path(__file__).with_name("_mat_to_npz.py")
        child = subprocess.run([sys.executable, "-P", script, path], capture_output=True)
        if child.returncode:
            raise ValueError("it is cut off or corrupt")
        with np.load(io.BytesIO(child.stdout)) as loaded:
            names, *values = loaded.values()
    return _among_settings(dict(zip(json.loads(names.item()), values, strict=True)))


def read_edf(path: Path) -> list[Array]:
    import edfio

    with refusing_damage(_SAVE_AGAIN), warnings.catch_warnings(), path.open("rb") as file:
        warnings.simplefilter("error", UserWarning)  # The library only warns of a cut-off file or a missing scale.
        warnings.filterwarnings("ignore", ".*indicates -1 data")  # The recorder never wrote the length.
        edf = (edfio.read_bdf if file.read(1) == b"\xff" else edfio.read_edf)(path, header_encoding="latin-1")
        if not edf.is_continuous:
            raise InputError("its records have pauses between them (EDF+D). Export one continuous part.")
        check_size(path.stat().st_size // edf.signals[0].digital.itemsize, 1)
        return [
            Array(signal.label, signal.data, unit_of(signal.physical_dimension), Stated(signal.sampling_frequency))
            for signal in edf.signals
        ]


def read_tdms(path: Path) -> list[Array]:
    from nptdms import TdmsFile

    with refusing_damage(_SAVE_AGAIN), TdmsFile.open(path) as file:
        if file.file_status.incomplete_final_segment:
            raise InputError(f"the file is cut off in its last segment. {_SAVE_AGAIN}")
        channels = [(group, channel) for group in file.groups() for channel in group.channels() if len(channel)]
        check_size(sum(len(channel) for _, channel in channels), 1)
        paths = [f"{group.name}.{channel.name}" for group, channel in channels]
        names, arrays = _shortest(paths, [channel.name for _, channel in channels]), []
        delays = _delays([channel.properties.get("wf_start_time") for _, channel in channels])
        for name, delay, (group, channel) in zip(names, delays, channels, strict=True):
            properties = file.properties | group.properties | channel.properties
            stated, notes = _stated_by(properties)
            stated = replace(stated, start=stated.start + delay)
            array = _titled(name, channel[:])
            unit = array.unit or unit_of(str(properties.get("unit_string", "")))
            arrays.append(replace(array, unit=unit, stated=replace(stated, unit=""), notes=tuple(notes)))
    return arrays


def _delays(dates: list[Any]) -> list[float]:
    """The seconds from the earliest date to each. LabVIEW writes 1904 where it has no date."""
    known = [date for date in dates if isinstance(date, np.datetime64) and date > np.datetime64("1970")]
    return [float((date - min(known)) / np.timedelta64(1, "s")) if date in known else 0.0 for date in dates]


def _titled(title: str, values: np.ndarray) -> Array:
    name, unit = split_title(title)
    if values.dtype.kind == "M" and values.size:
        return Array(name, (values - values.flat[0].astype("M8[D]")) / np.timedelta64(1, "s"), CLOCK)
    if values.dtype.kind == "m":
        return Array(name, values / np.timedelta64(1, "s"), "s")
    return Array(name, values, unit)


def _stated_by(settings: Mapping[str, Any]) -> tuple[Stated, list[str]]:
    return stated_in(f"{name.rpartition('.')[2]} = {value}" for name, value in settings.items())


def _among_settings(variables: dict[str, np.ndarray]) -> list[Array]:
    """A variable of one value is a setting, such as `fs`. A struct's own settings go before those outside it."""
    settings = {name: value.item() for name, value in variables.items() if value.size == 1}
    paths = [name for name, value in variables.items() if value.size > 1 and value.dtype.kind not in "SU"]
    arrays = []
    for path, name in zip(paths, _shortest(paths, [path.rpartition(".")[2] for path in paths]), strict=True):
        own = {key: value for key, value in settings.items() if key.rpartition(".")[0] == path.rpartition(".")[0]}
        stated, notes = _stated_by(own)
        if not stated.rate and len(own) < len(settings):
            outer, notes = _stated_by(settings)
            stated = replace(outer, unit=stated.unit)
        array = _titled(name, np.squeeze(variables[path]))
        array = replace(array, unit=array.unit or stated.unit, stated=replace(stated, unit=""), notes=tuple(notes))
        arrays += _by_column(array, variables.get(f"{path.removesuffix(path.rpartition('.')[2])}units"))
    return arrays


def _by_column(array: Array, units: np.ndarray | None) -> list[Array]:
    """A list of `units` beside a matrix gives that of each column."""
    names = list(_column_names(array))
    if units is None or units.dtype.kind != "U" or units.size != len(names) or array.values.ndim != 2:
        return [array]
    columns = array.values.T if len(array.values) == array.length else array.values
    return [
        replace(array, name=name, values=column, unit=unit_of(unit.strip()))
        for name, column, unit in zip(names, columns, units.ravel().tolist(), strict=True)
    ]


def _shortest(paths: list[str], names: list[str]) -> list[str]:
    uses = Counter(names)
    return [name if uses[name] == 1 else path for path, name in zip(paths, names, strict=True)]


def side_by_side(arrays: list[Array], wanted: Collection[str]) -> Contents:
    """Arrays of the same times, as columns: those that hold the wanted channels, or else the most values."""
    groups: dict[Array, list[Array]] = {}
    for array in arrays:
        groups.setdefault(next(filter(array.is_sampled_with, groups), array), []).append(array)
    if not groups:
        raise InputError("there is no array of numbers. Save the samples as one, or as one for each channel.")

    def merit(group: list[Array]) -> tuple[int, int]:
        named = sum(name.casefold() in wanted for array in group for name in _column_names(array))
        return named, sum(array.values.size for array in group)

    chosen = max(groups.values(), key=merit)
    notes = list(dict.fromkeys(note for array in chosen for note in array.notes))
    notes += [_left_out(group) for group in groups.values() if group is not chosen]
    names: list[str] = []
    blocks, units, length = [], [], chosen[0].length
    for array in chosen:
        values, label = array.values, array.name or "the array"
        if values.dtype.kind in "SUO" and len(chosen) > 1:
            notes.append(f"{label} holds text, and is left out.")
            continue
        if values.dtype.kind not in "fiub" or values.ndim not in (1, 2) or not values.size:
            raise InputError(
                f"{label} is {values.dtype} of shape {values.shape}. Save real numbers, as (time, channel)."
            )
        if len(values) < length:
            notes.append(f"{label} has the shape {values.shape}, so each of its rows is read as a column.")
        blocks.append((values if len(values) == length else values.T).reshape(length, -1))
        check_size(length, len(names) + blocks[-1].shape[1])
        names += _column_names(array)
        units += [array.unit] * blocks[-1].shape[1]
    if not blocks:
        raise InputError("its arrays hold only text. Save real numbers, as (time, channel).")
    rows = np.asarray(np.concatenate(blocks, axis=1, dtype=float))
    return Contents(rows, numbered(names, units), chosen[0].stated, tuple(notes))


def _column_names(array: Array) -> Iterable[str]:
    width = array.values.size // max(array.length, 1)
    return (f"{array.name}{k + 1}" if array.name and width > 1 else array.name for k in range(width))


def _left_out(group: list[Array]) -> str:
    names = ", ".join(array.name for array in group[:8]) + ", ..." * (len(group) > 8)
    rate = f" at {show(group[0].stated.rate, 'Hz', 6)}" if group[0].stated.rate else ""
    return f"Left out, since their length, rate or start differs: {names} ({group[0].length:,} samples{rate})."
