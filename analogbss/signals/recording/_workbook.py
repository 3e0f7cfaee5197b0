"""Spreadsheets. The fullest sheet is read as a table, by the rules for text."""

import datetime
import io
from dataclasses import replace
from pathlib import Path

from analogbss.signals.recording._contents import Contents, check_size, refusing_damage
from analogbss.signals.recording._table import read_text

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SIGNATURES = (b"PK", b"\xd0\xcf")  # Loggers also give the name .xls to plain text.


def is_workbook(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix.lower() in SUFFIXES and file.read(2) in _SIGNATURES


def read_workbook(path: Path) -> Contents:
    from python_calamine import CalamineWorkbook

    with refusing_damage("Save it again, with no password, or as CSV."):
        workbook = CalamineWorkbook.from_path(str(path))
        sheets = [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in workbook.sheet_names]
        sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
        check_size(sheet.height, sheet.width)
        rows = sheet.to_python(skip_empty_area=False)
    contents = read_text(io.StringIO("".join("\t".join(map(_text, row)) + "\n" for row in rows)))
    others = ", ".join(other.name for other in sheets if other is not sheet and other.height)
    return replace(
        contents, notes=(f"The sheet {sheet.name} is read, and not {others}.",) * bool(others) + contents.notes
    )


def _text(cell: object) -> str:
    if type(cell) is datetime.date:  # The library gives midnight as a bare date.
        return f"{cell} 00:00:00"
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else " ".join(str(cell).split())
