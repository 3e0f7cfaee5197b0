"""What to buy for a design: its chips and components, counted, with the current that they draw."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from analogbss.circuit.blocks import Stage
from analogbss.circuit.board import Schematic
from analogbss.circuit.diagram import ONE
from analogbss.circuit.parts import Chip, Parts, PassivePart
from analogbss.circuit.passives import LARGEST_CAPACITOR, nearest_resistor
from analogbss.circuit.shapers import RESISTOR, trim_of
from analogbss.design.design import Design
from analogbss.display import Columns, Displayed, columns_of
from analogbss.engines import accuracy
from analogbss.hardware.scaling import schematic_of
from analogbss.signals.stimulus import Stimulus

_CHIPS = ("multiplier", "op-amp", "comparator")
_LEAST_ATTACK_OHMS = 1e3  # An op-amp can drive this as it charges a detector.


@dataclass(frozen=True)
class Item:
    """`count` counts op-amps, resistors and so on, and `packages` what is bought.

    `supply_current` is that of all the packages, spare amplifiers too, in amperes; None where it is not known.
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
    price: float | None = None  # Of all the packages.


@dataclass(frozen=True)
class PartsList(Displayed):
    items: tuple[Item, ...]
    supply: float | None  # In volts, on each side of ground.

    @property
    def supply_current(self) -> float | None:
        """The quiescent current from one supply to the other. None where a chip does not state its own."""
        if any(item.supply_current is None for item in self.items if item.kind in _CHIPS):
            return None
        return sum(item.supply_current or 0.0 for item in self.items) or None

    @property
    def price(self) -> float | None:
        """None where a chip has none."""
        if any(item.price is None for item in self.items if item.kind in _CHIPS):
            return None
        return sum(item.price or 0.0 for item in self.items) or None

    def count(self, kind: str) -> int:
        return sum(item.count for item in self.items if item.kind == kind)

    def columns(self) -> Columns:
        """A row for each item."""
        return columns_of(vars(item) | {"nodes": " ".join(item.nodes)} for item in self.items)


@dataclass(frozen=True, order=True)
class _Piece:
    kind: str
    part: str = ""
    value: float = 0.0
    unit: str = ""
    tolerance: float = 0.0
    package: str = ""
    per_package: int = 1
    current: float = 0.0
    price: float = math.inf


def parts_list(design: Design) -> PartsList:
    """The parts of the `opamp` netlist, at their marked values; for a set of the `ota` style, the cells of the chip."""
    accuracy.refuse_oversized(design, "netlist")
    return listed(design, schematic_of(design, "behavioral" if design.parts.style == "ota" else "opamp"))


def listed(design: Design, schematic: Schematic) -> PartsList:
    on_chip = design.parts.style == "ota"
    users: dict[_Piece, list[str]] = defaultdict(list)
    for node, stage in schematic.nominal.stages.items():
        for piece in (_cells if on_chip else _components)(schematic, stage, design.stimulus):
            users[piece].append(node)
    for node, _, error in (name.partition(".") for name in sorted(schematic.trimmed)):
        users[_Piece("trim", error.partition(".")[0].replace("_", " "))].append(node)
    ranked = sorted(users, key=lambda piece: ((*_CHIPS, piece.kind).index(piece.kind), piece))
    return PartsList(tuple(_item(piece, users[piece], design.parts) for piece in ranked), design.parts.supply)


def _item(piece: _Piece, nodes: list[str], parts: Parts) -> Item:
    prices: Mapping[Any, float] = parts.prices
    price = prices.get(piece.kind.lower().replace(" ", "-"), piece.price)
    packages = math.ceil(len(nodes) / piece.per_package)
    return Item(
        piece.kind,
        piece.part,
        piece.package,
        piece.value if piece.unit else None,
        piece.unit,
        piece.tolerance or None,
        len(nodes),
        packages,
        packages * piece.per_package * piece.current or None,
        tuple(dict.fromkeys(nodes)),
        packages * price if price < math.inf else None,
    )


def _chip(kind: str, part: Chip) -> _Piece:
    return _Piece(
        kind,
        part.part or "",
        package=part.package or "",
        per_package=part.per_package or 1,
        current=part.supply_current or 0.0,
        price=math.inf if part.price is None else part.price,
    )


def _valued(kind: str, value: float, unit: str, part: PassivePart | None = None) -> _Piece:
    part = part or PassivePart()
    price = math.inf if part.own_price is None else part.own_price
    return _Piece(
        kind, part.part or "", float(f"{value:.4g}"), unit, part.tolerance or 0.0, part.package or "", price=price
    )


def _switches(schematic: Schematic, stage: Stage, stimulus: Stimulus) -> list[_Piece]:
    count = stage.block.learns * (stimulus.switched + bool(stimulus.reset)) + len(stage.block.switches)
    return [_chip("switch", schematic.parts.switch)] * count


def _cells(schematic: Schematic, stage: Stage, stimulus: Stimulus) -> Iterator[_Piece]:
    block = stage.block
    if block.kind == "control":
        yield _valued("reference", stage.scale, "V")
        return
    yield _chip(f"{block.curve} shaper" if block.curve else block.kind, schematic.part(block))
    if block.kind == "integrator":
        # Its value depends on the bias current, so it is chosen with the transistors.
        yield _Piece("capacitor", schematic.parts.capacitor.part or "")
        yield from _switches(schematic, stage, stimulus)


def _components(schematic: Schematic, stage: Stage, stimulus: Stimulus) -> Iterator[_Piece]:
    block, part = stage.block, schematic.part(stage.block)
    opamp = _chip("op-amp", part)

    def resistors(*values: float) -> list[_Piece]:
        return [_valued("resistor", ohms, "Ω", schematic.parts.resistor) for ohms in values if ohms < math.inf]

    if block.kind == "control":
        yield _valued("reference" if block.name == ONE else "control voltage", stage.scale, "V")
    elif block.kind == "input":
        yield opamp
    elif block.kind == "multiplier":
        yield _chip("multiplier", part)
    elif block.kind == "divider":
        yield from [_chip("multiplier", part), _chip("op-amp", schematic.parts.summer), *resistors(RESISTOR, RESISTOR)]
    elif block.kind == "modulator":
        yield from [opamp, _chip("switch", schematic.parts.switch), *resistors(RESISTOR, RESISTOR)]
    elif block.kind == "detector":
        farads = min(1 / (block.rate * _LEAST_ATTACK_OHMS), LARGEST_CAPACITOR)
        attack = 1 / (block.rate * farads)
        for _ in block.inputs[1:]:  # A full-wave rectifier, whose second op-amp charges the capacitor through a diode.
            yield from [opamp, opamp, *[_Piece("diode")] * 3, *resistors(*[RESISTOR] * 4, RESISTOR / 2, attack)]
        yield from [
            opamp,
            _valued("capacitor", farads, "F", schematic.parts.capacitor),
            *resistors(attack / block.gains[0]),
        ]
    elif block.curve == "sign":
        yield from [_chip("comparator", part), *[_valued("Zener clamp", abs(stage.scale), "V")] * 2]
    elif block.curve:
        trim = trim_of(stage)
        yield from [opamp, opamp, _Piece("diode"), _Piece("diode"), _valued("trimmer", trim.resistor, "Ω")]
        yield from resistors(RESISTOR, RESISTOR, RESISTOR, RESISTOR / 2)
        if block.curve == "tanh":
            yield from [*resistors(RESISTOR / 2), _Piece("matched NPN pair")]
            yield _Piece("current source", value=float(f"{trim.tail:.3g}"), unit="A", current=float(f"{trim.tail:.3g}"))
    else:
        passives = schematic.passives(block)
        yield from [opamp, *resistors(*(ohms for values in passives.inputs for ohms in values))]
        if block.kind == "summer":
            yield from resistors(passives.feedback)
            return
        yield _valued("capacitor", passives.feedback, "F", schematic.parts.capacitor)
        if stage.limited:
            yield from (_valued("Zener clamp", abs(float(rail)), "V") for rail in (stage.low, stage.high))
        yield from _switches(schematic, stage, stimulus)
        if stimulus.reset and block.learns:
            ohms = nearest_resistor(1 / (stimulus.reset_rate * passives.feedback), schematic.parts.resistor.series)
            yield from resistors(ohms, ohms)
            if block.initial:
                yield _valued("reference", -float(stage.initial), "V")
