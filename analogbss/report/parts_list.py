"""A parts list as a table and as a CSV file."""

from pathlib import Path

from analogbss import files
from analogbss.hardware.parts_list import PartsList
from analogbss.quantities import show

HEADER = (
    "kind",
    "part",
    "package",
    "value",
    "tolerance",
    "count",
    "packages",
    "supply_current_mA",
    "nodes",
    "references",
)


def parts_table(parts: PartsList) -> tuple[tuple[str, ...], list[list[str]]]:
    """The header, a row for each item, and a last row with the supply and the whole current."""
    rows = [
        [
            item.kind,
            item.part,
            item.package,
            "" if item.value is None else show(item.value, item.unit, 4).replace("-", "−"),
            "" if item.tolerance is None else f"{100 * item.tolerance:g}%",
            str(item.count),
            str(item.packages),
            _milliamperes(item.supply_current),
            " ".join(item.nodes),
            " ".join(item.references),
        ]
        for item in parts.items
    ]
    supply = f"±{parts.supply:g} V" if parts.supply else ""
    return HEADER, [*rows, ["total", "", "", supply, "", "", "", _milliamperes(parts.supply_current), "", ""]]


def write_parts_list(parts: PartsList, path: Path | str) -> None:
    files.write_csv(Path(path), *parts_table(parts))


def _milliamperes(current: float | None) -> str:
    return "" if current is None else f"{1e3 * current:.4g}"
