"""The averaged rule of one board: the mean slope of each integrator, as a function of them all."""

import copy
from typing import Any

import numpy as np

from analogbss.circuit.board import Board
from analogbss.circuit.diagram import ANNEAL
from analogbss.design.design import Design
from analogbss.engines.averaged.circuit import Circuit, Controls, packed
from analogbss.engines.averaged.points import MOST, Ensemble, Points
from analogbss.engines.boards import probes_in_units, unit_scales
from analogbss.signals.waves import Floats

LEARNING = Controls()
_GATE_DIGITS = 3  # Points share their controls, so those with nearly the same η(t)/η go together.


class Field:
    """States are in volts. With a `depth` above 1, each point is approached in that many steps, for the lags."""

    def __init__(self, design: Design, board: Board, depth: int) -> None:
        self.design, self.board, self.stimulus, self.depth = design, board, design.stimulus, depth
        self.discontinuous = any(block.curve == "sign" for block in board.diagram.blocks)
        self.ensemble = Ensemble(self.stimulus, self.discontinuous)
        self.circuit = Circuit(board, self.stimulus)
        self.nodes = [block.name for block in board.diagram.of_kind("integrator")]
        stages = [board[node] for node in self.nodes]
        self.scales = np.abs([stage.scale for stage in stages])
        self.initial, self.low, self.high = (
            np.array([getattr(stage, name) for stage in stages], float) for name in ("initial", "low", "high")
        )
        self.rate = max(stage.block.rate for stage in stages)
        self._delays = self.circuit.step * np.arange(depth)[::-1]
        self._waves: dict[Points, Floats] = {}
        self._inputs: dict[Points, tuple[float, Any]] = {}

    def nudged(self, start: Floats, insets: Floats) -> "Field":
        """With the initial state moved by `start`, and the rails moved inward."""
        other = copy.copy(self)
        other.low, other.high = self.low + insets, self.high - insets
        other.initial = np.clip(self.initial + start, other.low, other.high)
        return other

    def controls(self, t: float) -> Controls:
        gate, hold, reset = self.stimulus.wave_values(np.array([t]))[0, len(self.stimulus.waves) :].tolist()
        return Controls(gate, (1.0 - hold) * (1.0 - reset), float(reset))

    def inputs(self, points: Points, t: float) -> Any:
        """The points, mixed as at time t."""
        t = min(t, self.stimulus.span.duration) if self.stimulus.drift.any() else 0.0
        if points not in self._waves:
            self._waves[points] = np.stack([points.values(delay) for delay in self._delays], axis=1)
        if points not in self._inputs or self._inputs[points][0] != t:
            self._inputs[points] = t, packed(self._waves[points] @ (self.stimulus.matrix + t * self.stimulus.drift).T)
        return self._inputs[points][1]

    def slope(self, t: float, state: Floats, controls: Controls) -> Floats:
        return self.circuit.respond(state, self.inputs(self.ensemble.lattice, t), controls).slopes.mean(axis=0)

    def jacobian(self, t: float, state: Floats, controls: Controls) -> Floats:
        """By central differences, wide enough to span many points' jumps where a law has one."""
        self.slope(t, state, controls)
        share = (2e-2 if self.discontinuous else 1e-4) / self.circuit.loop_gain
        # Large weights mostly cancel one another, so steps grow with them only as rounding requires.
        steps = self.scales * max(share, 1e-9 * np.abs(state / self.scales).max())
        columns = [
            self.slope(t, state + step, controls) - self.slope(t, state - step, controls) for step in np.diag(steps)
        ]
        return np.nan_to_num(np.transpose(columns) / (2 * steps))

    def outputs(self, t: Floats, states: Floats) -> Floats:
        """y (time, output) in units, for the true inputs at those times and the blocks' noise."""
        return self._volts(self.circuit, t, states) / unit_scales(self.board)[0]

    def probed(self, t: Floats, states: Floats, nodes: tuple[str, ...]) -> dict[str, Floats]:
        """Any nodes, in the same way."""
        circuit = Circuit(self.board, self.stimulus, nodes)
        gates: Floats = np.ones(len(t))
        if ANNEAL in self.board.diagram.by_name:  # No output depends on it, but other nodes do.
            gates = self.stimulus.wave_values(t)[:, len(self.stimulus.waves)].round(_GATE_DIGITS)
        volts = np.empty((len(t), len(nodes)))
        for gate in np.unique(gates):
            then = gates == gate
            volts[then] = self._volts(circuit, t[then], states[then], Controls(float(gate)))[:, -len(nodes) :]
        return probes_in_units(self.board, nodes, volts)

    def _volts(self, circuit: Circuit, t: Floats, states: Floats, controls: Controls = LEARNING) -> Floats:
        volts = []
        for part in np.array_split(np.arange(len(t)), len(t) // MOST + 1):
            inputs = packed(np.stack([self.stimulus.inputs(t[part] - delay) for delay in self._delays], axis=1))
            volts.append(circuit.respond(states[part], inputs, controls, noise_sign=1).outputs[: len(part)])
        return np.concatenate(volts)

    def weights(self, states: Floats) -> Floats:
        """States (…, integrator) as the grid of weights (…, row, column), in units."""
        grid = [[self.nodes.index(node) if node else -1 for node in row] for row in self.board.diagram.weights]
        return np.where(np.less(grid, 0), 0.0, states[..., np.array(grid, int)]) / unit_scales(self.board)[1]
