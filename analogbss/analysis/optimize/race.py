"""Runs a candidate on boards, and stops as soon as they show that it cannot reach the target."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from analogbss.analysis import lasting, passing
from analogbss.analysis.montecarlo import wilson_interval
from analogbss.analysis.optimize.space import Changes
from analogbss.analysis.passing import Conduct
from analogbss.analysis.reference import with_reference
from analogbss.design.design import Design
from analogbss.design.settings import Solver
from analogbss.engines.blocks import pilot
from analogbss.engines.blocks.batch import FIGURE, Arrays, Batch, joined
from analogbss.errors import InputError, RunError
from analogbss.hardware import electrical
from analogbss.hardware.costs import cost_of
from analogbss.hardware.parts_list import parts_list
from analogbss.hardware.scaling import schematic_of
from analogbss.signals.waves import Floats

FIRST, MOST = 32, 128  # Boards: in the first heat, and in all.
_TOLERANCE = 1e-3  # Of the solver. It moves a score by under 0.1 dB on blocks.


@dataclass(frozen=True, eq=False)
class Candidate:
    """`changes` to the design, what they cost, and how many of its `trials` boards `passed`.

    `scores` holds each board's headline score, and `failures` the share of boards with each kind of finding.
    """

    changes: Changes
    cost: float
    multipliers: int
    passed: int
    trials: int
    scores: Floats = field(repr=False)
    failures: dict[str, float]

    @classmethod
    def of(cls, changes: Changes, found: Arrays) -> "Candidate":
        passed, shares = found["passed"], found["failures"].mean(axis=0).tolist()
        failures = {kind: share for kind, share in zip(found["kinds"].tolist(), shares, strict=True) if share}
        cost, multipliers = found["cost"].item(), found["multipliers"].item()
        return cls(changes, cost, multipliers, int(passed.sum()), len(passed), found["scores"], failures)

    @property
    def yield_(self) -> float:
        return self.passed / self.trials

    @property
    def yield_interval(self) -> tuple[float, float]:
        return wilson_interval(self.passed, self.trials)

    @property
    def median(self) -> float | None:
        known = self.scores[np.isfinite(self.scores)]
        return float(np.median(known)) if len(known) else None

    def to_json(self) -> dict[str, Any]:
        return {
            "changes": self.changes,
            "yield": self.yield_,
            "yield_interval": list(self.yield_interval),
            "cost": self.cost,
            "multipliers": self.multipliers,
            "trials": self.trials,
            "median": self.median,
            "failures": self.failures,
        }


def coarse(design: Design) -> Design:
    return design.model_copy(update={"solver": Solver(tolerance=max(design.solver.tolerance, _TOLERANCE))})


def priced(design: Design, measure: str) -> Arrays:
    parts = parts_list(design)
    return {"cost": np.array(cost_of(parts, measure)), "multipliers": np.array(parts.count("multiplier"))}


def judged(failures: dict[str, Any], scores: Floats) -> Arrays:
    flags = np.column_stack(list(failures.values()))
    return {"passed": passing.passed(failures), "scores": scores, "failures": flags, "kinds": np.array(list(failures))}


def race(design: Design, measure: str, target: float, most: int = MOST) -> Arrays:
    """Every candidate meets the same boards, so that differences between them are not luck. Empty if it cannot run."""
    try:
        batch = Batch(with_reference(coarse(design)), schematic_of(design), design.seed)
        stepping, done, later = pilot.coarse(batch.design, batch.schematic), list[Arrays](), list[Conduct]()
        for heat in filter(None, (range(FIRST), range(FIRST, most))):
            done.append(batch.run(heat, stepping))
            now = lasting.observation(batch, found := joined(done))
            failures = passing.failures(now, None)
            if not _hopeless(failures, target):  # Looking ahead takes four times as long.
                later.append(lasting.conduct(batch, heat, done[-1], stepping))
                failures = passing.failures(now, Conduct.joined(later), electrical.excess(batch, found) > 0)
            if _hopeless(failures, target):
                break
        scores = next(values[:, -1] for name, values in found.items() if name.startswith(FIGURE))
        return judged(failures, scores) | priced(design, measure)
    except (InputError, RunError):
        return {}


def _hopeless(failures: dict[str, Any], target: float) -> bool:
    passed = passing.passed(failures)
    return wilson_interval(int(passed.sum()), len(passed))[1] < target
