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
    "price",
)


def parts_table(parts: PartsList) -> tuple[tuple[str, ...], list[list[str]]]:
    """The header, a row for each item, and a last row with the supply, the whole current and the price."""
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
            _price(item.price),
        ]
        for item in parts.items
    ]
    supply = f"±{parts.supply:g} V" if parts.supply else ""
    total = ["total", "", "", supply, "", "", "", _milliamperes(parts.supply_current), "", "", _price(parts.price)]
    return HEADER, [*rows, total]


def write_parts_list(parts: PartsList, path: Path | str) -> None:
    files.write_csv(Path(path), *parts_table(parts))


def _price(price: float | None) -> str:
    return "" if price is None else f"{price:.2f}"


def _milliamperes(current: float | None) -> str:
    return "" if current is None else f"{1e3 * current:.4g}"
