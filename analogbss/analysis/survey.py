"""One board at many points of its conditions, each in a lane of the blocks engine."""

import functools
import math
from collections.abc import Callable

import numpy as np

from analogbss.analysis import lasting, passing
from analogbss.analysis.passing import Conduct, Flags
from analogbss.analysis.workers import Task, WorkerPool
from analogbss.circuit.board import Schematic
from analogbss.design.design import Design
from analogbss.engines.blocks import OUTCOMES, pilot
from analogbss.engines.blocks.batch import Arrays, Batch, joined
from analogbss.hardware import electrical
from analogbss.signals.waves import Floats


class Survey:
    """Its steps are chosen on the first of the `pilots`, which should be typical of the points to come."""

    def __init__(
        self, design: Design, schematic: Schematic, trial: int | None, pool: WorkerPool, pilots: Floats
    ) -> None:
        self.design, self.trial, self.pool, self.runs = design, trial, pool, 0
        self.batch = Batch(design.driven_by(design.stimulus.frozen(trial or 0)), schematic, design.seed, pilots, trial)
        self.stepping = self.batch.stepping()
        self.lanes = pilot.lanes_for(schematic, self.stepping)
        _ = self.batch.scorers, self.batch.sampling

    def run(self, points: Floats) -> Arrays:
        return self._each(Batch.run, points)

    def failures(self, points: Floats, found: Arrays) -> dict[str, Flags]:
        """The findings at points that have been `run`. Those that pass so far are carried on towards `spec.lasts`."""
        now, breaking = lasting.observation(self.batch, found), self.excess(points, found) > 0
        outcomes, clipped, missed = (each.copy() for each in vars(now.conduct).values())
        pending = np.flatnonzero(passing.passed(passing.failures(now, None)))
        if len(pending) and self.design.lasts > self.design.stimulus.duration:
            later = self._each(_ahead, points[pending])
            outcomes[pending] = np.array(OUTCOMES, object)[later["outcome"]]
            clipped[pending], missed[pending] = later["clipped"].any(axis=1), later["missed"]
            found["clipped"][pending] = later["clipped"]
        return passing.failures(now, Conduct(outcomes, clipped, missed), breaking)

    def excess(self, points: Floats, found: Arrays) -> Floats:
        """The volts by which each point passes an electrical limit."""
        return electrical.excess(self.batch.at(points), found)

    def _each(self, run: Callable[..., Arrays], points: Floats) -> Arrays:
        self.runs += len(points)
        batch, size = self.batch.at(points), self.lanes * math.ceil(len(points) / self.lanes / self.pool.size)
        parts = (range(first, min(first + size, len(points))) for first in range(0, len(points), size))
        return joined(
            list(self.pool.results(Task(functools.partial(run, batch, part, self.stepping), str) for part in parts))
        )


def _ahead(batch: Batch, trials: range, stepping: pilot.Stepping) -> Arrays:
    """Without the scores, whose number of windows depends on how far the run had to go."""
    found = lasting.ahead(batch, trials, stepping)
    return {name: found[name] for name in ("outcome", "clipped", "missed")}
