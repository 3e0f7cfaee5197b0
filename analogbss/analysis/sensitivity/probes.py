"""Two ways to see where learning ends on boards that differ a little from a base board."""

from typing import Protocol

import numpy as np

from analogbss.circuit.board import Board
from analogbss.design.design import Design
from analogbss.engines import averaged
from analogbss.engines.averaged.circuit import Circuit
from analogbss.engines.averaged.curve import Equilibrium, learn
from analogbss.engines.averaged.field import LEARNING
from analogbss.engines.blocks import pilot
from analogbss.engines.blocks.batch import Batch
from analogbss.engines.blocks.machine import Machine
from analogbss.engines.boards import unit_scales
from analogbss.engines.scoring import Scoring
from analogbss.signals.waves import Floats

BANK = 32  # Two lanes of each hold the base board, so a narrower one would waste more than it gained.
_NEWTON_STEPS = 12
_SETTLED = 1e-3
_LOOSENING, _LOOSEST = 10, 1e-3  # Of the solver's tolerance. That moves a sensitivity by about 0.2%.


class Probe(Protocol):
    scoring: Scoring
    reentrant: bool  # Whether several threads may ask for outputs at once.

    def __init__(self, design: Design, base: Board) -> None: ...

    def outputs(self, boards: Board, count: int) -> Floats:
        """y (time, output, board) at the scored times, for one board or a BANK. NaN for one that fails."""
        ...


class RunProbe:
    """Runs the boards on the blocks engine. Those of a bank share their steps, so step errors cancel in differences,
    and the steps can be coarse."""

    reentrant = True

    def __init__(self, design: Design, base: Board) -> None:
        self.scoring = Batch(design, base.schematic, design.seed).scoring
        tolerance = max(design.solver.tolerance, min(_LOOSENING * design.solver.tolerance, _LOOSEST))
        solver = design.solver.model_copy(update={"tolerance": tolerance})
        self.design, self.t = design.model_copy(update={"solver": solver}), self.scoring.times
        self.step = pilot.coarse(design, base.schematic).even

    def outputs(self, boards: Board, count: int) -> Floats:
        machine = Machine(self.design, boards, count, count, watching=False)
        bank = machine.run(self.t, np.zeros(len(self.t), bool), even_step=self.step * (count > 1))
        sampled = np.where(bank.outcome == 0, bank.outputs, np.nan) / unit_scales(boards)[0][:, None]
        outputs = self.scoring.expanded(sampled[:-1], self.scoring.windows[0])
        return np.concatenate([outputs, outputs[-1:]])  # The window's end is no node of it.


class EquilibriumProbe:
    """Finds each board's averaged equilibrium by Newton's method from the base's, and adds the base's ripple."""

    reentrant = False

    def __init__(self, design: Design, base: Board) -> None:
        self.scoring = averaged.scoring_of(design, base)
        self.base = averaged.solve(design, base, self.scoring.times)
        self.t, self.field, rest = self.base.t, self.base.field, self.base.equilibrium
        self.mean = self.base.curve.states(self.t)
        self.rest = None
        if rest and rest.decaying.all() and not design.stimulus.switched:
            gap = np.abs((self.mean - rest.state) / self.field.scales).max() * self.field.circuit.loop_gain
            self.rest = rest if gap < _SETTLED * max(np.abs(rest.state / self.field.scales).max(), 1.0) else None

    def outputs(self, boards: Board, count: int) -> Floats:
        field, columns = self.field, []
        field.circuit = Circuit(boards, field.stimulus)
        for trial in range(count):
            field.circuit.choose(trial)
            shift = self._shift(self.rest) if self.rest else None
            shift = self._relearnt() if shift is None else shift
            states = np.clip(self.base.states + np.nan_to_num(shift), field.low, field.high)
            columns.append(np.where(np.isnan(shift).any(), np.nan, field.outputs(self.t, states)))
        return np.stack(columns, axis=-1)

    def _shift(self, rest: Equilibrium) -> Floats | None:
        field, shift = self.field, np.zeros(len(rest.state))
        for _ in range(_NEWTON_STEPS):
            slope = field.slope(field.stimulus.duration, rest.state + shift, LEARNING)
            step = -np.linalg.solve(rest.jacobian, slope[rest.free])
            shift[rest.free] += step
            floor = 1e-4 if field.discontinuous else 1e-9  # A jump leaves the mean slope in small steps.
            if np.linalg.norm(step) <= 1e-3 * np.linalg.norm(shift) + floor * field.scales.max():
                return shift if np.all((field.low <= rest.state + shift) & (rest.state + shift <= field.high)) else None
        return None

    def _relearnt(self) -> Floats:
        """A run that ends away from the base's equilibrium has to be followed from its start."""
        curve = learn(self.field)
        return self.mean * np.nan if curve.stop else curve.states(self.t) - self.mean
