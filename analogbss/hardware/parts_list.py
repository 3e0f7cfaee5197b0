"""What to buy for a design: its chips and components, counted, with their references, price and supply current."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from analogbss.arguments import checked
from analogbss.circuit.board import Schematic
from analogbss.design.design import Design
from analogbss.display import Columns, Displayed, columns_of
from analogbss.engines import accuracy
from analogbss.hardware.scaling import schematic_of
from analogbss.pcb.cell import Goods
from analogbss.pcb.circuit import Package, circuit_of

_CHIPS = ("multiplier", "op-amp")


@dataclass(frozen=True)
class Item:
    """`count` counts the op-amps, resistors and so on that are used, and `packages` what is bought.

    `supply_current` is that of all the packages, spare amplifiers too, in amperes, and `price` is theirs. Either is
    None where it is not known.
    """

    kind: str
    part: str
    package: str
    value: float | None
    unit: str
    tolerance: float | None
    count: int
    packages: int
    supply_current: float | None
    nodes: tuple[str, ...]
    price: float | None = None
    references: tuple[str, ...] = ()


@dataclass(frozen=True)
class PartsList(Displayed):
    items: tuple[Item, ...]
    supply: float | None  # In volts, on each side of ground.

    @property
    def supply_current(self) -> float | None:
        """The quiescent current from one supply to the other. None where a chip does not state its own."""
        return self._total("supply_current")

    @property
    def price(self) -> float | None:
        return self._total("price")

    def _total(self, figure: str) -> float | None:
        if any(getattr(item, figure) is None for item in self.items if item.kind in _CHIPS):
            return None
        return sum(getattr(item, figure) or 0.0 for item in self.items) or None

    def count(self, kind: str) -> int:
        return sum(item.count for item in self.items if item.kind == kind)

    def columns(self) -> Columns:
        """A row for each item."""
        return columns_of(
            vars(item) | {"nodes": " ".join(item.nodes), "references": " ".join(item.references)} for item in self.items
        )


@checked
def parts_list(design: Design) -> PartsList:
    """The parts of the `opamp` netlist, at their marked values; for a set of the `ota` style, the cells of the chip."""
    accuracy.refuse_oversized(design, "netlist")
    return listed(design, schematic_of(design, "behavioral" if design.parts.style == "ota" else "opamp"))


def listed(design: Design, schematic: Schematic) -> PartsList:
    items = [*(_cells if design.parts.style == "ota" else _components)(design, schematic), *_trims(schematic)]
    items.sort(key=lambda item: ((*_CHIPS, item.kind).index(item.kind), item.kind, item.part, item.value or 0))
    return PartsList(tuple(items), design.parts.supply)


def _components(design: Design, schematic: Schematic) -> Iterator[Item]:
    alike: dict[Goods, list[Package]] = defaultdict(list)
    for package in circuit_of(schematic.nominal, design.stimulus).packages:
        alike[package.goods].append(package)
    for goods, packages in alike.items():
        yield Item(
            goods.kind,
            goods.part,
            goods.package or goods.device.footprint,
            goods.value,
            goods.unit,
            goods.tolerance,
            sum(package.used for package in packages),
            len(packages),
            goods.supply_current and goods.supply_current * len(packages) * len(goods.device.units),
            tuple(dict.fromkeys(node for package in packages for node in package.nodes)),
            None if goods.price is None else goods.price * len(packages),
            tuple(package.reference for package in packages),
        )


def _cells(design: Design, schematic: Schematic) -> Iterator[Item]:
    """A capacitor's value depends on the bias current, so it is chosen with the transistors."""
    users, stimulus = defaultdict(list), design.stimulus
    for block in schematic.diagram.blocks:
        part = schematic.part(block)
        kind = "reference" if block.kind == "control" else f"{block.curve} shaper" if block.curve else block.kind
        users[kind, part.part or "", part.package or "", part.supply_current, part.price].append(block.name)
        switches = block.learns * (stimulus.switched + bool(stimulus.reset)) + len(block.switches)
        for kind in ["capacitor"] * (block.kind == "integrator") + ["switch"] * switches:
            users[kind, "", "", None, None].append(block.name)
    for (kind, name, package, current, price), nodes in users.items():
        count = len(nodes)
        yield Item(
            kind,
            name,
            package,
            None,
            "",
            None,
            count,
            count,
            current and current * count,
            tuple(dict.fromkeys(nodes)),
            price and price * count,
        )


def _trims(schematic: Schematic) -> Iterator[Item]:
    """The work of setting them. Their trimmers are among the components."""
    users = defaultdict(list)
    for node, _, error in (name.partition(".") for name in sorted(schematic.trimmed)):
        users[error.partition(".")[0].replace("_", " ")].append(node)
    for error, nodes in users.items():
        price = schematic.parts.prices.get("trim")
        yield Item(
            "trim",
            error,
            "",
            None,
            "",
            None,
            len(nodes),
            len(nodes),
            None,
            tuple(dict.fromkeys(nodes)),
            price and price * len(nodes),
        )
