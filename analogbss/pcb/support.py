"""What a board needs besides its blocks: connectors, references, and a reset at power-on."""

import itertools
from collections.abc import Iterator

from analogbss.circuit.blocks import Stage
from analogbss.circuit.blocks.base import Resistor
from analogbss.circuit.board import Board
from analogbss.circuit.composites import RESISTOR
from analogbss.circuit.diagram import ANNEAL
from analogbss.circuit.passives import nearest_value
from analogbss.pcb import devices
from analogbss.pcb.blocks import connector_net, reset_resistor
from analogbss.pcb.cell import DOWN, GROUND, LEARN, REF_MINUS, REF_PLUS, RUN, UP, VCC, VEE, Cell, Swing, trim_rails
from analogbss.pcb.shapers import comparator
from analogbss.signals.stimulus import Stimulus

GROUP = "Connectors and references"
HOLD, RESET = "_logic__hold", "_logic__reset"
_REFERENCE_CURRENT = 0.8e-3
_SETTLING = 10  # Time constants of the slowest weight, for which the reset at power-on lasts.
_DELAY_CAPACITOR, _PULL_DOWN = 1e-6, 100e3


def constant(cell: Cell, stage: Stage, stimulus: Stimulus) -> None:
    source, gain = REF_MINUS if stage.scale > 0 else REF_PLUS, abs(stage.scale) / cell.drawn.reference
    _inverter(cell, source, cell.name, _precise(cell, gain))


def _precise(cell: Cell, gain: float) -> list[Resistor]:
    return [cell.drawn.resistor(role, RESISTOR * k, precise=True) for role, k in (("in", 1.0), ("feedback", gain))]


def _inverter(cell: Cell, source: str, out: str, resistors: list[Resistor], x: int = 0, y: int = 0) -> None:
    point = cell.net("sum")
    cell.resistor("in", source, point, resistors[0], (x, y))
    cell.resistor("feedback", point, out, resistors[1], (x + 8, y - 4))
    cell.opamp("amp", GROUND, point, out, (x + 8, y + 1))


def support_cells(board: Board, stimulus: Stimulus, used: set[str]) -> Iterator[Cell]:
    """`used` holds the nets that the blocks read."""
    diagram = board.diagram
    controls = [*[ANNEAL] * (ANNEAL in board.stages), *[HOLD] * bool(stimulus.hold), *[RESET] * bool(stimulus.reset)]
    cell = Cell(board, "_connectors", "Connectors", GROUP)
    for k, ends in enumerate(((VCC, GROUND), (GROUND, VEE))):
        cell.ceramic(f"bulk{k + 1}", "decoupling capacitor", *ends, 10e-6, (-18 + 8 * k, 0))
    groups = (
        [VCC, GROUND, VEE],
        [*(connector_net(block.name) for block in diagram.of_kind("input")), GROUND],
        [*dict.fromkeys(diagram.sampled), GROUND],
        controls and [*controls, GROUND],
    )
    for k, (role, nets) in enumerate(zip(("power", "inputs", "outputs", "controls"), groups, strict=True)):
        pins = {str(number): net for number, net in enumerate(nets, 1)}
        if nets:
            cell.add(role, cell.extra("connector", devices.header(len(pins)), f"header, {role}"), pins, (16 * k, 0))
    yield cell

    if logic := [net for net in controls if net != ANNEAL]:
        cell = Cell(board, "_idle", "Pull-downs, for an open connector", GROUP)
        for k, net in enumerate(logic):
            cell.resistor(f"pull_down{k + 1}", net, GROUND, Resistor(_PULL_DOWN, _PULL_DOWN, False), (16 * k, 0), DOWN)
        yield cell

    cell = Cell(board, "_reference", "References", GROUP, outputs=[REF_PLUS, REF_MINUS])
    volts, current = cell.drawn.reference, _REFERENCE_CURRENT if cell.parts.summer.supply_current else None
    cell.swings = dict.fromkeys(cell.outputs, Swing(None, volts))
    part = "REF50" + f"{volts * (10 if volts < 10 else 1):.0f}"
    cell.add(
        "ic",
        cell.extra("reference", devices.REFERENCE, part, volts, "V", current),
        {"out": REF_PLUS},
        (0, 0),
        volts=volts,
    )
    cell.ceramic("output", "decoupling capacitor", REF_PLUS, GROUND, 10e-6, (5, 6))
    if REF_MINUS in used:
        _inverter(cell, REF_PLUS, REF_MINUS, _precise(cell, 1.0), 20, 3)
    yield cell
    yield from _trim_references(board, used)
    yield _power_on(board, stimulus)


def _trim_references(board: Board, used: set[str]) -> Iterator[Cell]:
    """Each bank of trimmers has a pair of its own, made from the last, so no number of them overloads one."""
    source = REF_PLUS
    for rails in itertools.takewhile(lambda rails: rails[0] in used, map(trim_rails, itertools.count())):
        for net in rails[::-1]:
            cell = Cell(board, net.replace("__", "_"), "A reference for trimmers", GROUP, outputs=[net])
            cell.swings[net] = Swing(None, cell.drawn.reference)
            # The trimmers' settings take up any error of these resistors.
            _inverter(cell, source, net, [Resistor(RESISTOR, RESISTOR, False)] * 2)
            source = net
            yield cell


def power_on_delay(board: Board, stimulus: Stimulus) -> float:
    """The time constant of the reset at power-on, which ends after about one of them."""
    farads = [board.schematic.passives(block).feedback for block in board.diagram.states if block.learns]
    return max([0.01, *(_SETTLING * each * reset_resistor(stimulus, each) for each in farads)])


def _power_on(board: Board, stimulus: Stimulus) -> Cell:
    """The weights stay at their start until a capacitor has charged to two thirds of the supply."""
    cell = Cell(board, "_start", "Reset at power-on", GROUP, outputs=[RUN, LEARN])
    delay, level = cell.net("delay"), cell.net("level")
    cell.resistor(
        "delay", VCC, delay, nearest_value(power_on_delay(board, stimulus) / _DELAY_CAPACITOR, "e6"), (8, -3), DOWN
    )
    cell.diode("discharge", delay, VCC, (0, -3), UP)
    cell.ceramic("timer", "timing capacitor", delay, GROUND, _DELAY_CAPACITOR, (8, 5))
    charged = board.schematic.supply * (1 + board.ambient.supply)
    cell.parasitic("start", "start", delay, GROUND, charged)  # A design's time starts as this reset ends.
    cell.resistor("level_top", VCC, level, RESISTOR / 2, (16, -7), DOWN)
    cell.resistor("level_bottom", level, GROUND, RESISTOR, (16, 7), DOWN)
    lines = {RUN: [RESET] * bool(stimulus.reset)}
    if stimulus.hold:
        lines[LEARN] = [HOLD, *lines[RUN]]
    for k, (line, lowered_by) in enumerate(lines.items()):
        comparator(cell, f"comparator{k + 1}", delay, level, line, (28, 15 * k))
        for j, control in enumerate(lowered_by):
            cell.switch(f"switch{k + 1}_{j + 1}", line, GROUND, control, (45 + 14 * j, 15 * k + 4), turn=DOWN)
    return cell
