"""Where the numbers stand in a table, found from its first lines. No maker's format is known by name."""

import csv
import itertools
import re
from dataclasses import dataclass

from analogbss.errors import InputError
from analogbss.signals.recording._clock import is_clock
from analogbss.signals.recording._contents import check_size
from analogbss.signals.recording._titles import (
    SECONDS,
    VOLTS_OR_AMPERES,
    hints_at_time,
    is_time,
    is_unit,
    split_title,
    split_titles,
    unit_of,
)

_DELIMITERS = (";", "\t", "|", ",", None)  # None is any run of spaces. The first wins a tie.
_DIGITS = r"(?:\d+(?:[.,]\d*)?|[.,]\d+|\d{1,3}(?:[.,' \xa0\u202f]\d{3})+(?:[.,]\d+)?)(?:[ed][+-]?\d+)?"
# Wider than what is read, so that a column of `1.5 mV` or `1,234.5` is refused and not passed over as text.
_NUMERIC = re.compile(rf"['(]?[+\-−]?(?:{_DIGITS}(?: ?[a-zµμ°%)]{{1,3}})?|nan|inf|infinity|∞)", re.IGNORECASE)
_GROUPED = re.compile(r"[+-]?(?:\d{1,3}|[1-9]\d{0,2},\d{3})")
_SPREADSHEET_ERROR = re.compile(r"#(?:N/A|NV\b|[A-Z/0]+[!?]|#+[,;\t])")
_PROSE = re.compile(r":$|: -?\d+[.,]\d| \w{4,}\.$")
_UNIT_CELL = re.compile(r"([kmuµμn]?[VAs]) ?(?:DC|AC)?")  # In this letter case only, since NA is no current.
_RULE = re.compile(r"[-=*_+|\s]*[-=*_]{3}[-=*_+|\s]*")
NUMBER, CLOCK, TEXT, EMPTY = "n", "c", "t", " "
STEP_MARK = "Step Information"


@dataclass(frozen=True)
class Layout:
    delimiter: str | None
    decimal_comma: bool
    kinds: str  # NUMBER, CLOCK, TEXT or EMPTY, for each cell of a usual row
    first: int  # the number of lines above the data
    clock: int | None  # Of the columns such as 10:11:12.5, the one that changes most often.

    @property
    def columns(self) -> list[int]:
        return [k for k, kind in enumerate(self.kinds) if kind == NUMBER]


def split(line: str, delimiter: str | None) -> list[str]:
    if delimiter is None:
        return line.split()
    quoted = '"' in line
    cells = (
        next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []) if quoted else line.split(delimiter)
    )
    return [cell.strip().strip("'") for cell in cells]


def kind_of(cell: str) -> str:
    if not cell:
        return EMPTY
    return NUMBER if len(cell) < 400 and _NUMERIC.fullmatch(cell) else CLOCK if is_clock(cell) else TEXT


def is_comment(line: str) -> bool:
    text = line.lstrip(' "')
    marked = text.startswith(("#", "%", "//", STEP_MARK)) and not _SPREADSHEET_ERROR.match(text)
    return marked or bool(len(text) < 400 and _RULE.fullmatch(text))


def find_layout(head: list[str]) -> Layout:
    """The delimiter is the one that gives the largest block of like rows of numbers."""
    head = ["" if is_comment(line) else line for line in head]
    delimiters = [d for d in _DELIMITERS if d is None or any(d in line for line in head)]
    tables = {delimiter: [split(line, delimiter) for line in head] for delimiter in delimiters}
    kinds = {d: ["".join(map(kind_of, row)) for row in table] for d, table in tables.items()}
    blocks = {delimiter: _largest_block(kinds[delimiter]) for delimiter in delimiters}
    delimiter = max(delimiters, key=lambda d: blocks[d][0])
    table, usual = tables[delimiter], blocks[delimiter][1]
    columns = [k for k, kind in enumerate(usual) if kind == NUMBER]
    if not columns:
        raise InputError(
            f"no numbers stand in columns up to row {len(head)}. "
            "Save a row for each time, with a column for each channel."
        )
    check_size(1, len(usual))

    first = _first_row(table, kinds[delimiter].index(usual), columns)
    cells = [cell for row in table[first:] for cell in pick(row, columns) if kind_of(cell) == NUMBER]
    commas = [cell for cell in cells if "," in cell]
    if commas and delimiter != ";" and all(map(_GROUPED.fullmatch, cells)) and len(commas) < len(cells):
        raise InputError(f"{commas[0]!r} is ambiguous. Save decimal points, and no thousands separators.")
    if delimiter == "," and usual == 2 * NUMBER and not any(len(row) == 2 for row in table[:first]):
        _refuse_split_decimals([row for row in table[first:] if len(row) == 2], first)
    clocks = [k for k, kind in enumerate(usual) if kind == CLOCK]
    clock = max(clocks, key=lambda k: len({cell for row in table[first:] for cell in pick(row, [k])}), default=None)
    return Layout(delimiter, len(commas) > sum("." in cell for cell in cells), usual, first, clock)


def _largest_block(kinds: list[str]) -> tuple[float, str]:
    rows = (row for row in kinds if row.strip())
    blocks = [(len(list(block)), row) for row, block in itertools.groupby(rows)]
    scored = [(count * row.count(NUMBER) / (1 + row.count(TEXT)) ** 2, row) for count, row in blocks]
    return max(scored, key=lambda block: block[0], default=(0, ""))


def _first_row(table: list[list[str]], usual: int, columns: list[int]) -> int:
    """Rows above the first usual one are data too, unless words stand between: then they are settings."""
    rows = [pick(row, columns) for row in table]
    kinds = [set(map(kind_of, row)) for row in rows[: usual + 1]]
    words = max((k for k, row in enumerate(kinds) if TEXT in row and NUMBER not in row), default=0)
    first = kinds.index({NUMBER}, words)
    numbered = len(columns) > 1 and rows[first] == [str(k) for k in range(len(columns))]
    below = [row for row in rows[first + 1 :] if any(row)]
    if numbered and not any(map(any, rows[:first])) and below and all("." in cell for cell in below[0]):
        return first + 1  # pandas titles its columns 0, 1, 2.
    while first and _is_damaged_data(rows[first - 1]):
        first -= 1
    return first


def _is_damaged_data(cells: list[str]) -> bool:
    """Such a row must be refused, not taken for titles. Channels may be titled 1 and 2, but not 1.5."""
    numbers = [cell for cell in cells if kind_of(cell) == NUMBER and not cell[-1].isalpha()]
    return cells[0] in numbers or (0 < len(numbers) >= len(cells) - 1 and not "".join(numbers).isdigit())


def _refuse_split_decimals(rows: list[list[str]], first: int) -> None:
    if all(re.fullmatch(r"[+-]?\d{1,18},\d+(?:[eE][+-]?\d+)?", ",".join(row)) for row in rows):
        counting = all(int(b[0]) - int(a[0]) == 1 for a, b in itertools.pairwise(rows))
        # Decimals of so many whole parts would include some such as 3,05.
        pairs = len({row[0] for row in rows}) >= 16 and all(re.fullmatch(r"0|[1-9]\d*", row[1]) for row in rows)
        if not counting and not (pairs and len(rows) >= 100):
            raise InputError(
                f"row {first + 1}, {','.join(rows[0])!r}, is ambiguous: one number or two? "
                "Title both columns, or save decimal points."
            )


def pick(cells: list[str], columns: list[int]) -> list[str]:
    return [cells[k] if k < len(cells) else "" for k in columns]


def find_titles(head: list[str], layout: Layout) -> tuple[list[str], list[str]]:
    """The name and unit of every cell of a row, from the last rows above the data that can be titles."""
    columns = layout.columns
    rows = [_title_cells(line, layout) for line in head[: layout.first] if not line.startswith(STEP_MARK)]
    prose = max((k for k, row in enumerate(rows) if any(map(_PROSE.search, pick(row, columns)))), default=-1)
    fitting = [
        k
        for k, row in enumerate(rows)
        if _fits(row, columns) and (k > prose or _names_time_or_units(row[: columns[-1] + 1]))
    ]
    if not fitting:
        _refuse_misfit_titles(rows, columns)
        return [], []

    at = fitting.pop()
    above = rows[fitting[-1]] if fitting and _are_units(pick(rows[fitting[-1]], columns)) else []
    timed = unit_of(pick(above, columns)[0]) in SECONDS and not _are_units(pick(rows[at], columns))
    if above and len(fitting) > 1 and (not rows[at][0] or (timed and not _titles_time(rows[at], columns))):
        at = fitting.pop()  # A row of remarks follows the titles and the units.
    if fitting and _are_units(pick(rows[at], columns)):
        at = fitting.pop()
    elif kind_of(pick(rows[at], columns)[-1]) == NUMBER:  # Settings, such as `Probe,10,10`, or channels 1, 2.
        at = next((k for k in [at, *fitting[::-1]] if _titles_time(rows[k], columns)), at)
    names, units = zip(*split_titles(rows[at]), strict=True)
    below = next((row for row in rows[at + 1 :] if _are_units(pick(row, columns))), above if timed else [])
    return list(names), [own or unit_of(cell) for own, cell in itertools.zip_longest(units, below, fillvalue="")]


def units_among_settings(head: list[str], layout: Layout) -> dict[int, str]:
    """From a row such as `Vertical Units,mV,V`, the unit that stands above each column."""
    rows = (split(line, layout.delimiter) for line in head[: layout.first] if line.strip())
    cells = ((k, unit_of(cell)) for row in rows if "unit" in row[0].lower() for k, cell in enumerate(row))
    return {k: unit for k, unit in cells if k in layout.columns and unit in VOLTS_OR_AMPERES}


def units_beside(line: str, layout: Layout) -> dict[int, str]:
    """From a row such as `0.5,12.3,mV`, the unit that follows each column, as meters log it."""
    cells = pick(split(line, layout.delimiter), [k + 1 for k in layout.columns])
    units = zip(layout.columns, map(_UNIT_CELL.fullmatch, cells), strict=True)
    return {k: unit_of(unit[1]) for k, unit in units if unit}


def header_lines(head: list[str], layout: Layout) -> list[str]:
    """Wherever a setting may stand: above the data, under a title of its own, or beside the data."""
    above = [line for line in head[: layout.first] if line.strip()]
    rows = [split(line, layout.delimiter) for line in above] if layout.delimiter else []
    under = [
        f"{title} = {cell}"
        for upper, lower in itertools.pairwise(rows)
        for title, cell in zip(upper, lower, strict=False)
        if kind_of(title) == TEXT and kind_of(cell) == NUMBER
    ]
    spare = [k for k, kind in enumerate(layout.kinds) if kind == EMPTY]
    beside = ["\t".join(pick(split(line, layout.delimiter), spare)) for line in head[layout.first :][:50]]
    return above + under + beside


def _fits(row: list[str], columns: list[int]) -> bool:
    """A heading fills only the first cell of its row. A table's index often has no title."""
    title, unit = split_title(pick(row, columns)[0])
    wide = len(row) > columns[-1]
    return all(pick(row, columns[1:] or columns)) or (wide and is_time(title, unit))


def _names_time_or_units(row: list[str]) -> bool:
    return any(unit or is_time(name, unit) for name, unit in map(split_title, row))


def _titles_time(row: list[str], columns: list[int]) -> bool:
    return hints_at_time(*split_title(pick(row, columns)[0]))


def _refuse_misfit_titles(rows: list[list[str]], columns: list[int]) -> None:
    """To pass over them would lose the unit of time."""
    for number, row in [(number, row) for number, row in enumerate(rows, 1) if any(row)][-2:]:
        if _titles_time(row, columns) and kind_of(pick(row, [1])[0]) == TEXT:
            raise InputError(
                f"the titles in row {number} do not match the {len(columns)} columns of numbers. "
                "Give each column one title."
            )


def _title_cells(line: str, layout: Layout) -> list[str]:
    line = line.lstrip("#%/ ") if is_comment(line) and line[1:2] != layout.delimiter else line
    line = line if layout.delimiter == ";" else line.removeprefix(";")
    if _RULE.fullmatch(line[:400]):
        return []
    # Some programs put tabs between the numbers, and line the titles up with spaces.
    spaced = layout.delimiter == "\t" and "\t" not in line and "  " in line.strip()
    if layout.delimiter and not spaced:
        return split(line, layout.delimiter)
    # Between spaces, titles count only if there is one for each column. `time (ms)` is one title.
    width = len(layout.kinds.rstrip())
    for pattern in (r'"[^"]*"|\S+', r"[^\s(\[]\S*(?: (?:[(\[]|/ )\S*)?", r"\S+(?: \S+)*", r"[^,]+"):
        if len(cells := re.findall(pattern, line)) == width:
            return [cell.strip("\"', \n") for cell in cells]
    return line.split()[: width - 1]


def _are_units(cells: list[str]) -> bool:
    cells = [cell for cell in cells if cell]
    known = [is_unit(unit_of(cell)) or cell == "-" or cell[0] + cell[-1] in ("()", "[]") for cell in cells]
    prefixed = any(len(cell) > 1 and unit_of(cell) in VOLTS_OR_AMPERES for cell in cells)  # Unlike A, mV is no name.
    return bool(cells) and (all(known) or prefixed or unit_of(cells[0]) in (*SECONDS, "sequence"))
