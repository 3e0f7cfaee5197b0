"""The electrical rules of a design's board, judged on the voltages that its runs reach."""

from collections.abc import Sequence

from analogbss.design.design import Design
from analogbss.engines.trace import Trace
from analogbss.pcb.circuit import circuit_of
from analogbss.pcb.rules import violations

_MOST_NAMED = 3


def electrical_problems(design: Design, runs: Sequence[Trace]) -> list[str]:
    """None for parts that are no components. A node that clips has that finding already, and counts as small."""
    board = runs[0].board
    if board is None or not design.parts.components:
        return []
    spans = [[run.nodes[node] for run in runs] for node in board.stages]
    peaks = {
        each[0].node: max(
            max(-span.lowest, span.highest) * (span.first_time is None and run.completed)
            for span, run in zip(each, runs, strict=True)
        )
        for each in spans
    }
    lowest = min(float(run.board.ambient.supply) for run in runs if run.board)
    found = violations(circuit_of(board.schematic.nominal, design.stimulus), peaks, lowest)
    more = [f"In all, {len(found)} rules are broken."] * (len(found) > _MOST_NAMED)
    return [*found[:_MOST_NAMED], *more]
