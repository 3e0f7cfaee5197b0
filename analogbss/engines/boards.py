"""What the engines share about boards: volts back to units, and the test of the loop."""

import numpy as np

from analogbss.circuit.board import Board, Schematic
from analogbss.circuit.diagram import Diagram
from analogbss.circuit.loop import Loop
from analogbss.circuit.parts import load_parts
from analogbss.engines.trace import Stop
from analogbss.signals.waves import Floats


def ideal_board(diagram: Diagram) -> Board:
    return Schematic(diagram, dict.fromkeys(diagram.by_name, 1.0), load_parts("ideal")).build()


def unit_scales(board: Board) -> tuple[Floats, Floats]:
    """Volts per unit of the sampled nodes, and of the grid of weights."""
    diagram = board.diagram
    weights = [[board[node].scale if node else 1.0 for node in row] for row in diagram.weights]
    return np.array([board[node].scale for node in diagram.sampled]), np.array(weights)


def in_units(board: Board, outputs: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """From volts as (time, node), in place, to y (time, output) and weights (time, row, column)."""
    output_scales, weight_scales = unit_scales(board)
    outputs /= output_scales
    weights /= weight_scales.ravel()
    return outputs, weights.reshape(len(weights), *weight_scales.shape)


def probes_in_units(board: Board, nodes: tuple[str, ...], volts: Floats) -> dict[str, Floats]:
    """From volts as (time, node)."""
    return {node: column / board[node].scale for node, column in zip(nodes, volts.T, strict=True)}


def loop_failure(board: Board, t: Floats, weights: Floats) -> Stop | None:
    """When the loop first has a pole in the right half-plane, if it ever does."""
    if not board.diagram.feedback or not len(t):
        return None
    first = Loop.of(board).first_unstable(weights[None])[0]
    return None if first < 0 else Stop("loop-unstable", float(t[first]))
