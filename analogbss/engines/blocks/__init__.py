"""The `blocks` engine: a board's diagram, with its limits and errors, run by machine code that is generated for it."""

import numpy as np

from analogbss.circuit.board import Board
from analogbss.circuit.lag import Lag
from analogbss.design.design import Design
from analogbss.engines.blocks import layout as at
from analogbss.engines.blocks.machine import Machine
from analogbss.engines.boards import ideal_board, in_units, probes_in_units
from analogbss.engines.sampling import sample_times
from analogbss.engines.scoring import Scoring
from analogbss.engines.trace import NodeRange, Outcome, Stop, Trace, finish
from analogbss.signals.waves import Floats

OUTCOMES: tuple[Outcome, ...] = ("completed", "diverged", "loop-unstable")


def run(design: Design, board: Board, times: Floats, probes: tuple[str, ...] = ()) -> Trace:
    scoring = Scoring.of(design, Lag.of(board.schematic.nominal))
    t = scoring.with_times(times)
    bank = Machine(design, board, probes=probes).run(t, np.ones(len(t), bool))
    y, weights = in_units(board, bank.outputs[..., 0], bank.weights[..., 0])
    stop = Stop(OUTCOMES[int(bank.outcome[0])], float(bank.stop_time[0])) if bank.outcome[0] else None
    lowest, highest, first, dwell = (bank.watched(name, list(board.stages))[:, 0].tolist() for name in at.WATCH[:4])
    nodes = [
        NodeRange.of(stage, low, high, contact if contact >= 0 else None, lasting / (bank.reached or 1.0))
        for stage, low, high, contact, lasting in zip(board.stages.values(), lowest, highest, first, dwell, strict=True)
    ]
    probed = probes_in_units(board, probes, bank.probed[:, at.VALUE])
    return finish(scoring, "blocks", times, (t, y, weights), stop, nodes, board, {"steps": bank.steps}, probes=probed)


def scan(design: Design, board: Board, times: Floats, nodes: tuple[str, ...]) -> tuple[Floats, Floats, Floats]:
    """The same run, unscored. Each node's volts (time, node), and its lowest and highest since the time before."""
    probed = Machine(design, board, probes=nodes).run(times, np.zeros(len(times), bool)).probed
    volts = probed[:, at.VALUE]
    return volts, np.minimum(volts, probed[:, at.LOWEST]), np.maximum(volts, probed[:, at.HIGHEST])


def ideal_run(design: Design) -> Trace:
    """The diagram with no limit and no error, which shows the range that each node needs."""
    return run(design, ideal_board(design.diagram), sample_times(design))
