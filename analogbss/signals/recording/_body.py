"""The rows of a table, once its layout is known."""

import itertools
import re

import numpy as np

from analogbss.errors import InputError
from analogbss.signals.recording import _clock
from analogbss.signals.recording._contents import Column, check_size
from analogbss.signals.recording._layout import (
    EMPTY,
    NUMBER,
    STEP_MARK,
    TEXT,
    Layout,
    is_comment,
    kind_of,
    pick,
    split,
    units_beside,
)
from analogbss.signals.recording._log import Log, stamp_of


def _wording(line: str) -> str:
    return re.sub(r"[^a-z]", "", line.lower())


def _to_float(cell: str) -> float | None:
    try:
        return None if "_" in cell else float(cell.replace("−", "-").replace("∞", "inf"))
    except ValueError:
        return None


class Body:
    """The rows of numbers. NumPy parses each block; one that it refuses is gone through row by row."""

    def __init__(
        self, layout: Layout, log: Log, titles: list[Column], header: list[str], units: dict[int, str]
    ) -> None:
        self.layout, self.log, self.titles, self.columns = layout, log, titles, layout.columns
        self.units = units  # that follow the numbers of the first row
        self.header = {line.strip() for line in header if _wording(line)}
        self.wordings = set(map(_wording, header)) - {""}
        self.dtype = np.dtype([(str(k), "f8" if c == NUMBER else "U1") for k, c in enumerate(layout.kinds)])
        self.values: list[np.ndarray] = []
        self.numbers: list[np.ndarray] = []  # of the rows, as an editor counts them
        self.steps: list[int] = []  # rows that open a run of a stepped simulation
        self.footer: tuple[int, InputError] | None = None  # a row that is wrong only if samples follow it
        self.page_break: int | None = None  # the first row that repeats the header
        self.sparse: set[int] = set()  # titled columns that are mostly empty
        self.clocks: list[float] = []
        self.dates: list[str] = []
        self.recent: list[str] = []
        self.count = 0
        self.next_line = layout.first + 1

    def add(self, written: list[str]) -> None:
        lines = plain = self.log.plain(written)
        first, self.next_line = self.next_line, self.next_line + len(lines)
        self.recent = self.recent[-100:] + lines
        kept = [k for k, line in enumerate(lines) if line.strip(' ,;|\t\f\n"')]
        lines, numbers = [lines[k] for k in kept], first + np.array(kept, dtype=int)
        values = self._at_once(lines) if lines and not self.footer else None
        if values is None:
            rows = [self._row(line, number) for line, number in zip(lines, numbers, strict=True)]
            values = np.array([row for row in rows if row]).reshape(-1, len(self.columns))
            numbers = numbers[np.array([bool(row) for row in rows], dtype=bool)]
        if len(numbers) and not self.footer and self._ends_inside_a_number():
            raise InputError(
                f"the file is cut off in row {numbers[-1]}, whose last number is shorter than those above. "
                "Remove the row, or end it with a line break if it is whole."
            )
        if self.log.stamped or self.layout.clock is not None:
            self._add_clocks([written[k] for k in numbers - first])
        for number in numbers if self.units else ():
            self._check_units(plain[number - first], number)
        self.count += len(values)
        check_size(self.count, len(self.columns))
        self.values.append(values)
        self.numbers.append(numbers)

    def _check_units(self, line: str, number: int) -> None:
        """A meter that changes its range changes its unit."""
        for k, unit in units_beside(line, self.layout).items():
            if len(unit + self.units.get(k, "")) > 2 and unit != self.units.get(k, unit):
                raise InputError(f"the unit of {self.titles[k]} changes at row {number}. Save it in one unit.")

    def _add_clocks(self, lines: list[str]) -> None:
        column = [self.layout.clock or 0]
        for line in lines:
            cell = stamp_of(line) if self.log.stamped else pick(split(line, self.layout.delimiter), column)[0]
            self.clocks.append(_clock.time_of_day(cell))
            self.dates.append(_clock.date_in(line))

    def _at_once(self, lines: list[str]) -> np.ndarray | None:
        delimiter = self.layout.delimiter
        if self.layout.decimal_comma:
            text = "".join(lines)
            if "." in text or delimiter == ",":
                return None
            lines = text.replace(",", ".").split("\n")
        try:
            table = np.loadtxt(lines, self.dtype, comments=None, delimiter=delimiter, quotechar='"', ndmin=1)
        except ValueError:
            return None
        strays = (np.isin(table[str(k)], ["", " "], invert=True) for k in self._of_kind(EMPTY))
        if len(table) != len(lines) - (not lines[-1]) or any(map(np.any, strays)):
            return None
        return np.column_stack([table[str(k)] for k in self.columns])

    def _of_kind(self, kind: str) -> list[int]:
        return [k for k, own in enumerate(self.layout.kinds) if own == kind]

    def _row(self, line: str, number: int) -> list[float]:
        """The numbers in a row, or none if it is not a sample."""
        if line.startswith(STEP_MARK):
            self.steps.append(number)
        elif line.strip() in self.header:
            self.page_break = self.page_break or number
            return []
        if is_comment(line):
            if not line.startswith(STEP_MARK) and _wording(line) in self.wordings:  # `#CH2`, where `#CH1` stood above
                self.footer = self.footer or (number, self._second_block(line, number))
            return []
        cells = split(line, self.layout.delimiter)
        try:
            values = self._numbers(cells, number)
        except InputError as error:
            first, *others = pick(cells, self.columns)
            words = first[:1].isalpha() or not any(map(str.isdigit, line))
            time_alone = others and not any(others) and len(cells) > self.columns[-1] and line.endswith("\n")
            if not (words or time_alone) or (len(cells) == 1 and not line.endswith("\n") and first in "+-."):
                raise
            heading = not time_alone and NUMBER not in map(kind_of, [first, *others])
            self.footer = self.footer or (number, self._second_block(line, number) if heading else error)
            return []
        if self.footer:
            raise self.footer[1]
        return values

    def _second_block(self, line: str, number: int) -> InputError:
        return InputError(
            f"row {number}, {' '.join(line.split())!r:.60}, parts the samples into blocks, as when channels are saved "
            "one after the other. Save the channels side by side, or each block in a file of its own."
            + " If the row is only a remark, start it with #."
            * (len(self.columns) > 1)
        )

    def _numbers(self, cells: list[str], number: int) -> list[float]:
        kinds = self.layout.kinds.ljust(len(cells), EMPTY)
        # A number after a label is a setting, which some scopes write beside the samples.
        strays = {
            k
            for k, (before, cell) in enumerate(itertools.pairwise(["", *cells]))
            if kinds[k] == EMPTY and kind_of(cell) == NUMBER and kind_of(before) != TEXT
        }
        self.sparse |= {k for k in strays if k < len(self.titles) and self.titles[k].name}
        if strays - self.sparse or len(cells) <= self.columns[-1]:
            found = sum(kind_of(cell) == NUMBER for cell in cells)
            raise InputError(
                f"row {number} is ragged or cut off: the other rows have {len(self.columns)} numbers, "
                f"and it has {found}. Correct or remove it."
            )
        return [self._number(cells[k], k, number) for k in self.columns]

    def _number(self, cell: str, column: int, number: int) -> float:
        mark, other = (",", ".") if self.layout.decimal_comma else (".", ",")
        value = None if other in cell else _to_float(cell.replace(mark, "."))
        if value is None:
            found = f"holds {cell!r:.40}" if cell else "is empty"
            raise InputError(
                f"row {number}, {self.titles[column]}, {found}. "
                f"Write a plain number there, such as -1234{mark}5, or remove the row."
            )
        return value

    def _ends_inside_a_number(self) -> bool:
        """A cut in the last number shows only where the rows above all print theirs to the same length."""
        if not self.recent[-1][-1:].strip() or len(self.recent) < 20:
            return False
        mark = "," if self.layout.decimal_comma else "."
        rows = [split(line, self.layout.delimiter) for line in self.recent[-100:]]
        cells = [row[-1] for row in rows if len(row) > self.columns[-1] and kind_of(row[-1]) == NUMBER]
        *above, last = [len(cell.partition(mark)[2]) for cell in cells] or [0]
        return len(above) >= 19 and len(set(above)) == 1 and last < above[0] and above[0] > 1
