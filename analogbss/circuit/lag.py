"""How far a circuit's own poles can delay its outputs, which is as much lag as a score may forgive."""

from dataclasses import dataclass

import numpy as np

from analogbss.circuit.board import Board
from analogbss.circuit.loop import Loop
from analogbss.signals.waves import Floats

_SLACK = 1.5  # For parts slower than their mean.


@dataclass(frozen=True, eq=False)
class Lag:
    """`path` is the sum of the time constants along the slowest way from an input to an output, in seconds.

    The share `looped` of it lies within feedback, which slows that part alone.
    """

    path: float = 0.0
    loop: Loop | None = None
    looped: float = 1.0

    @classmethod
    def of(cls, board: Board, unstated: float = 0.0) -> "Lag":
        """`board` is a single one. `unstated` is the lag of poles that its parts do not list."""
        diagram, reached = board.diagram, dict[str, float]()
        for block in diagram.order:
            before = max((reached.get(node, 0.0) for node in block.inputs), default=0.0)
            reached[block.name] = before + float(board[block.name].lag)
        path = _SLACK * max(reached.get(node, 0.0) for node in diagram.outputs) + unstated
        if not (path and diagram.feedback):
            return cls(path)
        ahead = max(
            (reached.get(node, 0.0) for node in diagram.upstream(diagram.outputs) - diagram.looped), default=0.0
        )
        return cls(path, Loop.of(board), 1 - _SLACK * ahead / path)

    def magnification(self, weights: Floats) -> Floats:
        """For weights (trial, row, column). Feedback slows a loop by the norm of (I + L)⁻¹."""
        if self.loop is None:
            return np.ones(len(weights))
        closed = np.eye(self.loop.size) + np.nan_to_num(self.loop.ratio(weights[None])[0], posinf=0, neginf=0)
        slowing = 1 / np.clip(np.linalg.svd(closed, compute_uv=False)[:, -1], 1e-9, 1.0)
        return 1 + self.looped * (slowing - 1)
