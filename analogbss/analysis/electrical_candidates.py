"""Changes that might make a board keep its electrical rules, as ladders like those of `candidates`."""

import math
from collections.abc import Iterator, Sequence

from analogbss.analysis.candidates import Changes, Ladder
from analogbss.circuit.board import Board
from analogbss.circuit.composites import MOST_LEVEL
from analogbss.design.design import Design
from analogbss.hardware.electrical import Breach
from analogbss.pcb.rules import LOGIC_HIGH
from analogbss.quantities import round_down, show
from analogbss.signals.stimulus import RESET_TIME_CONSTANTS

_FILLS = (0.9, 0.6)  # The share of its limit that a rescaled node is given.


def ladders(design: Design, board: Board, breaches: Sequence[Breach]) -> Iterator[Ladder]:
    """Likeliest first."""
    rules, reset = {each.limit.rule for each in breaches}, design.network.reset
    if reset and rules & {"load", "value"}:
        width = RESET_TIME_CONSTANTS / design.stimulus.reset_rate
        yield [{"network.reset.width": show(k * width, "s", 2)} for k in (3, 10, 100, 1000)]
    yield [_scales(board, breaches, fill) for fill in _FILLS]
    if clamps := [board[each.limit.subject] for each in breaches if each.limit.rule == "zener"]:
        tables = (
            f"node.{each.block.name}" if each.block.name in design.hardware.node else "integrator" for each in clamps
        )
        yield [{f"hardware.{table}.limit": float(max(-clamps[0].low, clamps[0].high)) for table in tables}]
    if "value" in rules:
        slow, kinds = design.network.rate * design.stimulus.period < 1, {each.kind for each in board.diagram.blocks}
        if "detector" in kinds and design.frontend.agc:
            yield [{"frontend.agc.attack": show(k * design.stimulus.period, "s", 2)} for k in (0.5, 2)]
        needed = max(2.0, 1 / (design.network.rate * design.stimulus.duration)) if slow else 0.5
        yield [{"network.rate": float(f"{design.network.rate * needed * k ** (2 * slow - 1):.1g}")} for k in (1, 5, 25)]
    yield [{"hardware.scale": "auto"}]


def _scales(board: Board, breaches: Sequence[Breach], fill: float) -> Changes:
    """Each node that is too large comes down, and each that is too small to work a switch goes up."""
    scales, rules = dict[str, float](), {each.limit.rule for each in breaches}
    for limit, volts, allowed in breaches:
        if limit.swing.node and allowed > 0:
            node = _scaled_by(board, limit.subject)
            scales[node] = min(scales.get(node, math.inf), round_down(abs(board[node].scale) * fill * allowed / volts))
        elif limit.rule == "logic":
            scales[limit.subject] = 2 * LOGIC_HIGH
    highest = MOST_LEVEL * board.schematic.parts.reference
    for node, stage in board.stages.items() if "reference" in rules else ():
        if stage.block.curve == "sign" and abs(stage.scale) > highest:
            scales[node] = round_down(highest)
    return {f"hardware.scale.{node}": scale for node, scale in scales.items()}


def _scaled_by(board: Board, node: str) -> str:
    """A polarity switch, or a multiplier with a unit, has a scale that follows its input's."""
    block = board[node].block
    follows = block.kind == "modulator" or (block.kind == "multiplier" and vars(board.schematic.part(block))["unit"])
    return _scaled_by(board, block.inputs[0]) if follows else node
