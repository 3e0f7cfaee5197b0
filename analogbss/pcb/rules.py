"""Electrical rules: what the block laws take for granted, and the components may not give."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping

from analogbss.circuit import composites
from analogbss.circuit.passives import CAPACITORS, RESISTORS
from analogbss.pcb.blocks import connector_net
from analogbss.pcb.cell import REF_MINUS, REF_PLUS, Cell, Unit
from analogbss.pcb.circuit import Circuit
from analogbss.quantities import show

# Two Zener diodes back to back pass this at their marked voltage, and e times less for each such step below it.
# Both are from the maker's model of the BZX84C12.
CLAMP_CURRENT, CLAMP_SLOPE = 38e-6, 0.107
_MOST_LEAK = 0.01  # Of the slope that a weight has at an error of one.
_REFERENCE_CURRENT, _REFERENCE_DROPOUT = 10e-3, 0.2
_REFERENCES, _LEAST_ZENER, _LOGIC_HIGH = (2.5, 5.0, 10.0), 2.4, 2.4  # In volts.


def violations(circuit: Circuit, peaks: Mapping[str, float], supply: float) -> list[str]:
    """`peaks` holds the most volts that each node reaches, and `supply` the share by which the supply may be high."""
    board = circuit.board
    own = board.schematic.parts.supply or 0.0
    volts = dict(peaks) | dict.fromkeys((REF_PLUS, REF_MINUS), board.schematic.reference)
    for block in board.diagram.of_kind("input"):
        volts[connector_net(block.name)] = peaks[block.name] / max(composites.input_gain(board[block.name].scale), 1)
    load = defaultdict[str, float](float)
    for unit in (unit for unit in circuit.slots if unit.goods.kind == "resistor"):
        for net in unit.pins.values():
            load[net] += 1 / (unit.goods.value or math.inf)
    for unit in (unit for unit in circuit.slots if unit.goods.kind == "trimmer" and unit.pins["a"] == REF_PLUS):
        for net in (REF_PLUS, REF_MINUS):
            load[net] += 2 / unit.figures["ohms"]
    found = []
    for cell, unit in [(each, unit) for each in circuit.cells for unit in each.units if not unit.figures.get("packed")]:
        where = f"{circuit.slots[unit].name} of {cell.name}" if cell.stage else circuit.slots[unit].name
        for problem in (
            *_bounds(unit),
            *_unsold(unit),
            *_logic(unit),
            *_ranges(unit, volts, load, own * supply),
            *_clamp(cell, unit, volts),
        ):
            found.append(f"{where} {problem}")
        if unit.goods.kind == "reference" and (unit.goods.value or 0) + _REFERENCE_DROPOUT > own * (1 + supply):
            found.append(
                f"{where} cannot give {unit.goods.value:.3g} V on ±{own * (1 + supply):.3g} V. Raise the supply."
            )
    return found


def _bounds(unit: Unit) -> Iterator[str]:
    goods = unit.goods
    least, most = {"resistor": RESISTORS, "capacitor": CAPACITORS}.get(goods.kind, (0, math.inf))
    if not least <= (value := goods.value or 0) <= most:
        side, bound = ("over", most) if value > most else ("under", least)
        remedy = "Bring the rates and gains of that block nearer to one another, or lengthen a short reset"
        yield f"would be {show(value, goods.unit)}, which is {side} {show(bound, goods.unit)}. {remedy}."


def _unsold(unit: Unit) -> Iterator[str]:
    kind, volts = unit.goods.kind, unit.goods.value or 0.0
    if kind == "reference" and volts not in _REFERENCES:
        yield f"would be a reference of {volts:.3g} V, which is not made. Lower the scale of each sign."
    if kind == "Zener clamp" and volts < _LEAST_ZENER:
        yield f"would be a Zener diode of under {_LEAST_ZENER} V, which is not made. Widen that block's limit."


def _logic(unit: Unit) -> Iterator[str]:
    if "duty" not in unit.figures and (volts := unit.figures.get("level", math.inf)) < _LOGIC_HIGH:
        yield f"needs {_LOGIC_HIGH} V to switch, and gets {volts:.3g} V. Raise the scale of {unit.pins['control']}."


def _ranges(unit: Unit, volts: Mapping[str, float], load: Mapping[str, float], change: float) -> Iterator[str]:
    part, out = unit.figures.get("part"), unit.pins.get("out", "")
    most = _REFERENCE_CURRENT if unit.goods.kind == "reference" else part and part.output_current
    remedy = (
        "Trim fewer offsets" if out in (REF_PLUS, REF_MINUS) else "Lower that node's scale, or lengthen a short reset"
    )
    if most and (amperes := volts.get(out, 0.0) * load.get(out, 0.0)) > most:
        yield (
            f"drives {show(1 / load[out], 'Ω', 2)}, which takes {show(amperes, 'A', 2)} where its swing holds to "
            f"{show(most, 'A')}. {remedy}."
        )
    if part and part.input_range:
        what = "input" if unit.goods.kind == "multiplier" else "common-mode"
        net = max(
            (net for pin, net in unit.pins.items() if pin in ("inp", "x1", "x2", "y1", "y2")),
            key=lambda net: volts.get(net, 0.0),
        )
        if volts.get(net, 0.0) > (allowed := part.input_range + change):
            limit = f"its {what} range of ±{allowed:.3g} V"
            yield f"sees {volts[net]:.3g} V on {net}, past {limit}. Lower that node's scale."


def _clamp(cell: Cell, unit: Unit, volts: Mapping[str, float]) -> Iterator[str]:
    if (
        cell.stage
        and unit.goods.kind == "Zener clamp"
        and unit.pins["b"] == cell.name
        and volts[cell.name] < unit.figures["knee"] * 0.999
    ):
        amperes = CLAMP_CURRENT * math.exp((volts[cell.name] - unit.figures["knee"]) / CLAMP_SLOPE)
        if amperes / cell.stage.feedback > _MOST_LEAK * cell.stage.block.rate * abs(cell.stage.scale):
            yield f"leaks {show(amperes, 'A', 2)} at {volts[cell.name]:.3g} V, which drags the weight. Lower its scale."
