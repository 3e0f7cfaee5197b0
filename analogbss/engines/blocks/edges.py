"""Comparators for even steps, which are far longer than an edge and so take its mean over each step."""

import math
from dataclasses import replace

import numpy as np

from analogbss.circuit.blocks import Stage
from analogbss.circuit.board import Board
from analogbss.circuit.draws import Value

_BRIEF = 1 / 200  # Of a period. The shape of a slower edge matters, and steps can follow it.


def delayed(board: Board, period: float) -> tuple[Board, dict[str, Value]]:
    """The board with instant edges in its learning path, and the delay that stands for each of them.

    A slew limit that acts only within a step would otherwise be lost. The polarity switches that those comparators
    work are made linear up to their full height, so that they hand the mean on.
    """
    diagram, stages, delays = board.diagram, dict(board.stages), dict[str, Value]()
    signal_path = diagram.upstream((*diagram.outputs, *diagram.feedback))
    for name, stage in board.stages.items():
        brief = stage.block.curve == "sign" and _mean_delay(board.schematic.nominal[name]) < _BRIEF * period
        if brief and stage.has_dynamics and name not in signal_path:
            stages[name], delays[name] = replace(stage, lag=0.0, slew=math.inf), _mean_delay(stage)
    for block in (block for block in diagram.of_kind("modulator") if block.inputs[1] in delays):
        switch, height = board[block.name], _height(board[block.inputs[1]])
        stages[block.name] = replace(
            switch, steepness=switch.steepness / np.maximum(np.abs(switch.steepness) * height, 1.0)
        )
    return replace(board, stages=stages), delays


def _height(stage: Stage) -> Value:
    """The lesser of its two levels, in size."""
    levels = (np.clip(stage.offset + side * stage.gains[0], stage.low, stage.high) for side in (-1, 1))
    return np.minimum(*map(np.abs, levels))


def _mean_delay(stage: Stage) -> Value:
    """The area between a jump and its response, over its size: a ramp at the slew limit, and then the pole's tail."""
    ramp = np.maximum(2 * _height(stage) / stage.slew, stage.lag)
    return (ramp + stage.lag**2 / (ramp + 1e-300)) / 2
