"""Electrical rules: what the block laws take for granted, and the components may not give.

Each is a limit on one node's peak, or is broken whatever the signals do. So one circuit serves any number of runs.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from analogbss.circuit.passives import CAPACITORS, RESISTORS
from analogbss.pcb.cell import GROUND, Cell, Swing, Unit
from analogbss.pcb.circuit import Circuit
from analogbss.quantities import show

# Two Zener diodes back to back pass this at their marked voltage, and e times less for each such step below it.
# Both are from the maker's model of the BZX84C12.
CLAMP_CURRENT, CLAMP_SLOPE = 38e-6, 0.107
LOGIC_HIGH = 2.4  # Volts.
_MOST_LEAK = 0.01  # Of the slope that a weight has at an error of one.
_REFERENCE_CURRENT, _REFERENCE_DROPOUT = 10e-3, 0.2
_REFERENCES, _LEAST_ZENER = (2.5, 5.0, 10.0), 2.4  # In volts.
_ALWAYS = Swing(None, 1.0)

Rule = Literal["value", "load", "range", "clamp", "reference", "zener", "logic"]


@dataclass(frozen=True)
class Limit:
    """The `swing` of a net must stay within `most` volts, and `follows` more for each share that the supply is high.

    `problem` words a breach, from those volts and the most that is allowed. `subject` is the node that is to blame.
    """

    rule: Rule
    problem: Callable[[float, float], str]
    swing: Swing = _ALWAYS
    most: float = 0.0
    follows: float = 0.0
    subject: str = ""
    component: str = ""

    def volts(self, peaks: Mapping[str, Any]) -> Any:
        return self.swing.gain * (peaks[self.swing.node] if self.swing.node else 1.0)

    def allowed(self, supply: Any) -> Any:
        return self.most + self.follows * supply


def limits_of(circuit: Circuit) -> list[Limit]:
    """Judged on the marked values."""
    swings = {net: swing for cell in circuit.cells for net, swing in cell.swings.items()}
    load, supply, found = _loads(circuit), circuit.board.schematic.parts.supply or 0.0, []
    for cell in circuit.cells:
        for unit in (unit for unit in cell.units if not unit.figures.get("packed")):
            name = f"{circuit.slots[unit].name} of {cell.name}" if cell.stage else circuit.slots[unit].name
            for limit in (
                *_bounds(unit),
                *_unsold(unit, supply),
                *_logic(unit),
                *_current(unit, swings, load),
                *_ranges(unit, swings, supply),
                *_clamp(cell, unit),
            ):
                subject = limit.subject or limit.swing.scaled_by or limit.swing.node or cell.name
                found.append(replace(limit, component=name, subject=subject))
    return found


def _loads(circuit: Circuit) -> Mapping[str, float]:
    """The conductance on each net. The far end of a resistor is taken as ground, unless it is a divider's tap."""
    trimmers = [unit for unit in circuit.slots if unit.goods.kind == "trimmer"]
    # One that follows a resistor may be turned to nothing, and links are closed in use.
    joined = {unit.pins["a"]: unit.pins["b"] for unit in trimmers if unit.pins["wiper"] == unit.pins["b"]}
    joined |= {unit.pins["b"]: unit.pins["a"] for unit in circuit.slots if unit.goods.kind == "link"}

    def net_of(net: str) -> str:
        return net_of(joined[net]) if net in joined else net

    branches = [
        (net_of(unit.pins[near]), net_of(unit.pins[far]), 1 / (unit.goods.value or math.inf))
        for unit in circuit.slots
        if unit.goods.kind == "resistor"
        for near, far in (("a", "b"), ("b", "a"))
    ]
    total, load = defaultdict[str, float](float), defaultdict[str, float](float)
    for net, _, siemens in branches:
        total[net] += siemens
    taps = {net for net, far, _ in branches if far == GROUND} - {unit.pins.get("out") for unit in circuit.slots}
    taps -= {net for unit in circuit.slots if "switch" in unit.goods.kind for net in unit.pins.values()}
    for net, far, siemens in branches:
        load[net] += siemens * (1 - siemens / total[far] if far in taps and siemens else 1.0)
    for unit in (unit for unit in trimmers if unit.pins["wiper"] != unit.pins["b"]):  # Its ends are at ± as many volts.
        for end in "ab":
            load[net_of(unit.pins[end])] += 2 / unit.figures["ohms"]
    return load


def _broken(rule: Rule, words: str, subject: str = "") -> Limit:
    return Limit(rule, lambda *_: words, subject=subject)


def _bounds(unit: Unit) -> Iterator[Limit]:
    goods = unit.goods
    least, most = {"resistor": RESISTORS, "capacitor": CAPACITORS}.get(goods.kind, (0, math.inf))
    if not least <= (value := goods.value or 0) <= most:
        side, bound = ("over", most) if value > most else ("under", least)
        yield _broken("value", f"would be {show(value, goods.unit)}, which is {side} {show(bound, goods.unit)}")


def _unsold(unit: Unit, supply: float) -> Iterator[Limit]:
    kind, volts = unit.goods.kind, unit.goods.value or 0.0
    if kind == "Zener clamp" and volts < _LEAST_ZENER:
        yield _broken("zener", f"would be a Zener diode of under {_LEAST_ZENER} V, which is not made")
    if kind == "reference" and volts not in _REFERENCES:
        yield _broken("reference", f"would be a reference of {volts:.3g} V, which is not made")
    if kind == "reference":
        yield Limit(
            "reference",
            lambda _, most: f"cannot give {volts:.3g} V on ±{most + _REFERENCE_DROPOUT:.3g} V",
            Swing(None, volts),
            supply - _REFERENCE_DROPOUT,
            supply,
        )


def _logic(unit: Unit) -> Iterator[Limit]:
    if "duty" not in unit.figures and (volts := unit.figures.get("level", math.inf)) < LOGIC_HIGH:
        node = unit.figures["node"]
        yield _broken("logic", f"needs {LOGIC_HIGH} V to switch, and gets {volts:.3g} V from {node}", node)


def _current(unit: Unit, swings: Mapping[str, Swing], load: Mapping[str, float]) -> Iterator[Limit]:
    part, out = unit.figures.get("part"), unit.pins.get("out", "")
    most = _REFERENCE_CURRENT if unit.goods.kind == "reference" else part and part.output_current
    if most and out in swings and (siemens := load.get(out)):

        def problem(volts: float, _: float) -> str:
            taken = f"which takes {show(volts * siemens, 'A', 2)} where its swing holds to {show(most, 'A')}"
            return f"drives {show(1 / siemens, 'Ω', 2)}, {taken}"

        yield Limit("load", problem, swings[out], most / siemens)


def _ranges(unit: Unit, swings: Mapping[str, Swing], supply: float) -> Iterator[Limit]:
    part, what = unit.figures.get("part"), "input" if unit.goods.kind == "multiplier" else "common-mode"

    def problem(volts: float, most: float) -> str:
        return f"sees {volts:.3g} V, past its {what} range of ±{most:.3g} V"

    nets = (net for pin, net in unit.pins.items() if pin in ("inp", "x1", "x2", "y1", "y2") and net in swings)
    for swing in dict.fromkeys(swings[net] for net in nets) if part and part.input_range else ():
        yield Limit("range", problem, swing, unit.figures["part"].input_range, supply)


def _clamp(cell: Cell, unit: Unit) -> Iterator[Limit]:
    if cell.stage and unit.goods.kind == "Zener clamp" and unit.pins["b"] == cell.name:
        knee, most = unit.figures["knee"], _MOST_LEAK * cell.stage.block.rate * abs(cell.stage.scale)

        def problem(volts: float, _: float) -> str:
            amperes = CLAMP_CURRENT * math.exp((min(volts, knee) - knee) / CLAMP_SLOPE)
            return f"leaks {show(amperes, 'A', 2)} at {volts:.3g} V, which drags the weight"

        if (share := most * cell.stage.feedback / CLAMP_CURRENT) > 0:
            yield Limit("clamp", problem, Swing(cell.name, 1.0), max(knee + CLAMP_SLOPE * math.log(share), 0.0))
