"""Every cell of a board, with its amplifiers and switches put into packages, and each package given a reference."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from analogbss.circuit.blocks import KINDS, Stage
from analogbss.circuit.board import Board
from analogbss.circuit.diagram import ANNEAL
from analogbss.circuit.forms import circuit_for
from analogbss.pcb import blocks, shapers, support, trims
from analogbss.pcb.cell import GROUND, VCC, VEE, Cell, Goods, Swing, Unit
from analogbss.signals.stimulus import Stimulus

GROUPS = (support.GROUP, "Inputs", "Outputs", "Learning rule", "Weights", "Supplies")
POWER_NETS = {"vcc": VCC, "vee": VEE, "gnd": GROUND}
_DECOUPLING = 100e-9

# By a block's curve, or else its kind.
_CIRCUITS: dict[str, tuple[str, Callable[[Cell, Stage, Stimulus], None]]] = {
    "control": ("constant", support.constant),
    "input": ("input stage", blocks.input_stage),
    "summer": ("summer", blocks.summer),
    "integrator": ("integrator", blocks.integrator),
    "multiplier": ("multiplier", blocks.multiplier),
    "divider": ("divider", blocks.divider),
    "modulator": ("polarity switch", blocks.modulator),
    "detector": ("peak detector", shapers.detector),
    "tanh": ("tanh", shapers.tanh),
    "abs": ("rectifier", shapers.rectifier),
    "sign": ("sign", shapers.sign),
}


@dataclass(eq=False)
class Package:
    """`used` of its units belong to blocks, and the rest are spares. `supply` is its power pins, drawn as a unit."""

    reference: str
    goods: Goods
    units: list[Unit] = field(default_factory=list)
    nodes: list[str] = field(default_factory=list)
    used: int = 0
    supply: Unit | None = None

    @property
    def nets(self) -> dict[str, str]:
        """By the number of each pin that is wired."""
        device, found = self.goods.device, dict[str, str]()
        for numbers, unit in zip(device.units, self.units, strict=True):
            found |= {numbers[pin]: net for pin, net in unit.pins.items()}
        return found | {number: POWER_NETS[pin] for pin, number in device.power.items()}


class Slot(NamedTuple):
    """Units count from 0, and a package's power pins come after them."""

    package: Package
    number: int

    @property
    def name(self) -> str:
        several = len(self.package.goods.device.units) > 1
        return self.package.reference + chr(ord("A") + self.number) * several


@dataclass(frozen=True, eq=False)
class Circuit:
    board: Board
    cells: tuple[Cell, ...]
    packages: tuple[Package, ...]

    @cached_property
    def slots(self) -> Mapping[Unit, Slot]:
        every = ((package, [*package.units, *filter(None, [package.supply])]) for package in self.packages)
        return {unit: Slot(package, k) for package, units in every for k, unit in enumerate(units)}

    @cached_property
    def nets(self) -> Mapping[str, set[tuple[str, str]]]:
        """The reference and the number of each pin on each net."""
        found = defaultdict(set)
        for package in self.packages:
            for number, net in package.nets.items():
                found[net].add((package.reference, number))
        return found


def circuit_of(board: Board, stimulus: Stimulus) -> Circuit:
    """For one board whose summers and integrators invert."""
    cells = list(_block_cells(board, stimulus))
    used = {net for cell in cells for unit in cell.units for net in unit.pins.values()}
    cells = sorted([*support.support_cells(board, stimulus, used), *cells], key=lambda cell: GROUPS.index(cell.group))
    packer = _Packer()
    for cell in cells:
        packer.take(cell)
    for package in [package for package in packer.packages if package.goods.device.power]:
        cells.append(_supply_cell(board, package))
        packer.take(cells[-1])
    return Circuit(board, tuple(cells), tuple(packer.packages))


def _block_cells(board: Board, stimulus: Stimulus) -> Iterator[Cell]:
    diagram = board.diagram
    forward, nulls = diagram.upstream(diagram.outputs), itertools.count()
    for block in (*diagram.order, *diagram.states):
        if block.name == ANNEAL:  # It comes from a connector.
            continue
        group = "Weights" if block.learns else "Learning rule"
        if not block.learns and (block.name in forward or KINDS[block.kind].integrates):
            group = "Outputs" if block.inputs else "Inputs"
        title, build = circuit_for(block, _CIRCUITS, "opamp")
        cell = Cell(
            board,
            block.name,
            f"{block.name}: {title}",
            support.GROUP if block.kind == "control" else group,
            board[block.name],
            nulls=nulls,
        )
        cell.outputs.append(block.name)
        cell.swings[block.name] = Swing(block.name, 1.0)
        build(cell, board[block.name], stimulus)
        trims.fit(cell)
        yield cell


class _Packer:
    def __init__(self) -> None:
        self.packages: list[Package] = []
        self._open: dict[Goods, Package] = {}
        self._counts = Counter[str]()

    def take(self, cell: Cell) -> None:
        for unit in (unit for unit in cell.units if not unit.figures.get("packed")):
            goods, package = unit.goods, self._open.get(unit.goods)
            if package is None or len(package.units) == len(goods.device.units):
                self._counts[goods.device.prefix] += 1
                package = self._open[goods] = Package(
                    f"{goods.device.prefix}{self._counts[goods.device.prefix]}", goods
                )
                self.packages.append(package)
            package.units.append(unit)
            package.nodes += [cell.name] * bool(cell.stage)
            package.used += 1


def _supply_cell(board: Board, package: Package) -> Cell:
    """Its power pins and their capacitors, and its spare units, tied so that they cannot oscillate or float."""
    cell, device = (
        Cell(board, f"_{package.reference.lower()}", f"{package.reference}: supply", GROUPS[-1]),
        package.goods.device,
    )
    pins = {pin: POWER_NETS[pin] for pin in device.power}
    cell.add("power", package.goods, pins, (0, 0), packed=True, power=True)
    package.supply, places = cell.units[0], itertools.count(24, 9)
    for k, pin in enumerate(pin for pin in ("vcc", "vee") if pin in pins and device.symbol != "current"):
        cell.ceramic(pin, "decoupling capacitor", (VCC, GROUND)[k], (GROUND, VEE)[k], _DECOUPLING, (8 + 6 * k, 0))
    for k in range(len(package.units), len(device.units)):
        like, follower = package.units[-1], cell.net(f"spare{k}")
        tied = {pin: follower if pin in ("inn", "out") else GROUND for pin in like.pins}
        kept = {name: value for name, value in like.figures.items() if name in ("part", "lag", "threshold", "ohms")}
        cell.add(f"spare{k}", package.goods, tied, (next(places), 0), packed=True, **kept)
        package.units.append(cell.units[-1])
    return cell
