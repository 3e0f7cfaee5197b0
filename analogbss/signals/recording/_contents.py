"""What the reader of each format hands over, and the limits that they share."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from analogbss.errors import InputError

MOST_BYTES = 2 * 10**9  # of any file but sound, which stays on disk
MOST_VALUES = 250 * 10**6  # held in memory: 2 GB
MOST_COLUMNS = 4096


class Rows(Protocol):
    """A (time, column) array, or a file that can be sliced like one."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: slice, /) -> np.ndarray: ...


def sample_number(index: int) -> str:
    return f"sample {index + 1}"


@dataclass(frozen=True)
class Column:
    name: str  # "" where the file gives none
    unit: str = ""
    number: int = 0  # its place in the file, from 1; or 0 for a stamp that a terminal put before the row

    def __str__(self) -> str:
        if not self.number:
            return "the stamp before each row"
        return f"column {self.number}" + (f" ({self.name})" if self.name else "")


def numbered(names: Iterable[str], units: Iterable[str] = ()) -> tuple[Column, ...]:
    titles = itertools.zip_longest(names, units, fillvalue="")
    return tuple(Column(name, unit, number) for number, (name, unit) in enumerate(titles, 1))


@dataclass(frozen=True)
class Stated:
    """What a file says of its samples, apart from the titles of its columns."""

    rate: float | None = None
    start: float = 0.0
    time_unit: str = ""
    unit: str = ""  # of the channels that have none of their own


@dataclass(frozen=True)
class Contents:
    """The columns of one file. Time, if the file has it, is still among them."""

    rows: Rows
    columns: tuple[Column, ...]
    stated: Stated = Stated()
    notes: tuple[str, ...] = ()
    place: Callable[[int], str] = sample_number  # where a user finds a row in the file
    only_signals: bool = False  # The format has no room for a column of times or counts.

    def column(self, k: int) -> np.ndarray:
        return self.rows[:][:, k]

    def noting(self, *notes: str) -> "Contents":
        return replace(self, notes=self.notes + notes)

    def keeping(self, rows: np.ndarray) -> "Contents":
        return replace(self, rows=self.rows[:][rows], place=lambda row: self.place(rows[row]))


@contextmanager
def refusing_damage(remedy: str) -> Iterator[None]:
    """Around a call to a format's library. Each meets a damaged file with errors of a dozen kinds."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise InputError(f"the file cannot be read ({cause:.200}). {remedy}") from error


def check_size(rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            f"{columns:,} columns are over the limit of {MOST_COLUMNS:,}. Save one column for each channel."
        )
    if rows * columns > MOST_VALUES:
        raise InputError(
            f"{rows * columns:,} values are over the limit of {MOST_VALUES:,} in memory. "
            "Save a shorter part, or stream it from WAV or FLAC."
        )
