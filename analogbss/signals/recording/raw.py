"""SPICE raw files as ngspice, LTspice, QSPICE and Xyce write them: one or more plots, each a header and its points."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from analogbss.errors import InputError
from analogbss.signals.recording._contents import MOST_COLUMNS, Contents, check_size, numbered

_LONGEST_LINE = 2**16
_MOST_HEADER_LINES = 10**5
_MOST_PLOTS = 10**4
_BLOCK = 2**20


class IncompleteHeaderError(InputError):
    """The file ends inside a header: it is cut off, or still being written."""


@dataclass(frozen=True)
class Header:
    """What stands above the points of one plot."""

    plot: str
    flags: frozenset[str]
    names: tuple[str, ...]
    points: int  # ngspice writes 0 here until the run ends
    dtype: np.dtype  # of one binary point, with a field for each name
    binary: bool
    encoding: str
    offset: float  # LTspice stores times from the start of saving, which is this many seconds


def read_header(file: BinaryIO) -> Header:
    """Parse the header at the file's position, and leave the file at the plot's first point."""
    position = file.tell()
    encoding = "utf-16-le" if file.read(2)[1:] == b"\0" else "utf-8"
    file.seek(position)
    fields: dict[str, str] = {}
    variables: list[str] = []
    for _ in range(_MOST_HEADER_LINES):
        line = _read_line(file, encoding)
        key, _, value = line.lower().partition(":")
        if key in ("binary", "values"):
            return _header(fields, variables, key == "binary", encoding)
        if "variables" in fields:
            variables += line.split()[1:2]
        else:
            fields[key] = line[len(line) - len(value) :].strip()
    raise _not_raw("its header does not end")


def _read_line(file: BinaryIO, encoding: str) -> str:
    newline = "\n".encode(encoding)
    line = b""
    while not line.endswith(newline) or len(line) % len(newline):
        more = file.read(1) if line.endswith(b"\n") else file.readline(_LONGEST_LINE)
        if not more:
            raise IncompleteHeaderError("the file ends inside a header. Run the simulation again.")
        line += more
        if len(line) > _LONGEST_LINE:
            raise _not_raw("it has no header")
    return line.decode(encoding, errors="replace").strip()


def _header(fields: dict[str, str], names: list[str], binary: bool, encoding: str) -> Header:
    try:
        count, points = int(fields["no. variables"]), int(fields["no. points"])
        offset = float(fields.get("offset", 0))
    except (KeyError, ValueError):
        raise _not_raw("its header does not count the variables and points") from None
    if not 0 < count == len(names) or points < 0:
        raise _not_raw(f"its header announces {count} variables and {points} points, and lists {len(names)}")
    flags = frozenset(fields.get("flags", "").lower().split())
    ltspice = encoding == "utf-16-le" or "ltspice" in fields.get("command", "").lower()
    if "complex" in flags:
        formats = ["<c16"] * count
    else:
        formats = ["<f8"] + ["<f4" if ltspice and "double" not in flags else "<f8"] * (count - 1)
    # ngspice lists a vector twice if it is asked for twice, but fields need names of their own.
    first = {name: k for k, name in reversed(list(enumerate(names)))}
    labels = [name if first[name] == k else f"{name} {k}" for k, name in enumerate(names)]
    dtype = np.dtype({"names": labels, "formats": formats})
    return Header(fields.get("plotname", ""), flags, tuple(names), points, dtype, binary, encoding, offset)


def read_raw(path: Path) -> Contents:
    """The last run of the last transient plot."""
    with path.open("rb") as file:
        plots = _plots(file)
        transients = [k for k, (header, _, _) in enumerate(plots) if header.names[0].lower() == "time"]
        if not transients:
            raise InputError(f"it holds {plots[0][0].plot!r:.60}, but no transient. Simulate with .tran.")
        header, start, stop = plots[transients[-1]]
        if "complex" in header.flags:
            raise _not_raw("its transient is complex")
        if len(header.names) > MOST_COLUMNS:
            raise InputError(f"it has more than {MOST_COLUMNS:,} variables. Choose some with .save.")
        check_size(header.points, len(header.names))
        file.seek(start)
        with np.errstate(all="ignore"):
            rows = (_binary_rows if header.binary else _text_rows)(file.read(stop - start), header)
            rows[:, 0] = np.abs(rows[:, 0]) + header.offset  # LTspice marks some points by their sign.

    notes = []
    if len(plots) > 1:
        notes.append(f"Plot {transients[-1] + 1} of {len(plots)} is read: the last transient.")
    restarts = np.flatnonzero(rows[1:, 0] < rows[:-1, 0]) + 1
    first = 0
    if "stepped" in header.flags and restarts.size:
        first = int(restarts[-1])
        notes.append(last_run_note(restarts.size + 1))
    columns = numbered(header.names, ["s"])
    return Contents(rows[first:], columns, notes=tuple(notes), place=lambda k: f"point {first + k}")


def last_run_note(runs: int) -> str:
    return f"The simulation is stepped: run {runs} of {runs}, the last, is read."


def _plots(file: BinaryIO) -> list[tuple[Header, int, int]]:
    """Each plot's header, and the bytes at which its points start and stop."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    plots = []
    for _ in range(_MOST_PLOTS):
        header = read_header(file)
        start = file.tell()
        title = "Title:".encode(header.encoding)
        stop = start + header.points * header.dtype.itemsize if header.binary else _find(file, title)
        if stop > size:
            raise _cut_off((size - start) // header.dtype.itemsize, header)
        plots.append((header, start, stop))
        file.seek(stop)
        following = file.read(64).lstrip()
        if not following:
            return plots
        if not following.startswith(title):
            raise InputError(
                f"more follows the {header.points} points that its header announces, as when a simulation "
                "is stopped or still running. Run it to its end."
            )
        file.seek(stop)
    raise InputError(f"it has more than {_MOST_PLOTS:,} plots. Write the one that is wanted on its own.")


def _find(file: BinaryIO, text: bytes) -> int:
    """The position of the next `text`, or of the file's end."""
    while len(block := file.read(4096)) >= len(text):
        if text in block:
            return file.tell() - len(block) + block.index(text)
        file.seek(1 - len(text), io.SEEK_CUR)
    return file.tell()


def _binary_rows(data: bytes, header: Header) -> np.ndarray:
    if "fastaccess" in header.flags:  # LTspice can store one whole variable after another.
        by_variable = np.dtype([(name, kind, (header.points,)) for name, kind, *_ in header.dtype.descr])
        points = np.ndarray((), by_variable, data)
    else:
        points = np.frombuffer(data, header.dtype)
    return np.stack([points[name] for name in header.dtype.names or ()], axis=1)


def _text_rows(data: bytes, header: Header) -> np.ndarray:
    width = 1 + len(header.names)  # Each point starts with its own number.
    text = io.TextIOWrapper(io.BytesIO(data), header.encoding, errors="replace")
    blocks = [np.empty(0)]
    ended = True
    while block := text.read(_BLOCK) + text.readline(_LONGEST_LINE):
        words, ended = block.split(), block[-1].isspace()
        try:
            blocks.append(np.array(words, dtype=float))
        except ValueError:
            bad = next(k for k, word in enumerate(words) if not _is_float(word))
            raise _damaged((sum(map(len, blocks)) + bad) // width) from None
    numbers = np.concatenate(blocks)
    counted = numbers[::width]
    astray = np.flatnonzero(counted != np.arange(len(counted)))
    if astray.size:
        raise _damaged(max(astray[0] - 1, 0))
    whole = (len(numbers) - (not ended)) // width
    if whole < header.points:
        raise _cut_off(max(whole, 0), header)
    if len(counted) > header.points:
        raise _damaged(header.points)
    return numbers.reshape(-1, width)[:, 1:]


def _is_float(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True


def _not_raw(cause: str) -> InputError:
    return InputError(f"this is no raw file of a SPICE simulator: {cause}. Export the waveforms as text.")


def _cut_off(point: int, header: Header) -> InputError:
    return InputError(f"the file is cut off at point {point} of {header.points}. Run the simulation again.")


def _damaged(point: int) -> InputError:
    return InputError(f"the values are damaged at point {point}. Run the simulation again.")
