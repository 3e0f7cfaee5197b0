"""Remedies, with what the sensitivities predict of each and what a check measures."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from analogbss import progress
from analogbss.analysis.assessment import assess
from analogbss.analysis.montecarlo import refuse_oversized, run_trials
from analogbss.analysis.optimize.climb import least_remedy
from analogbss.analysis.reference import with_reference
from analogbss.analysis.sensitivity.ladders import Remedy
from analogbss.analysis.sensitivity.model import SensitivityModel
from analogbss.analysis.sensitivity.probes import BANK
from analogbss.analysis.sensitivity.runner import SensitivityRunner
from analogbss.analysis.simulate import run_engine
from analogbss.analysis.workers import WorkerPool
from analogbss.circuit.board import Schematic
from analogbss.design.design import Design
from analogbss.engines.blocks.batch import Batch
from analogbss.hardware.scaling import schematic_of
from analogbss.signals.waves import Floats

_FOLLOWED, _STORED = 8, 101  # Boards that are run whole where there is no Monte Carlo, and their samples.


@dataclass(frozen=True)
class Outlook:
    """The median board, and the share of boards that pass. A median is None if most boards fail."""

    crosstalk_db: float | None
    separation_db: float | None
    yield_: float

    @classmethod
    def of(cls, design: Design, crosstalk_db: Floats, separation_db: Floats, otherwise_sound: Any) -> "Outlook":
        """A board that failed has NaN, and counts as the worst."""
        medians = (np.median(np.where(np.isnan(each), -np.inf, each)) for each in (crosstalk_db, separation_db))
        crosstalk, separation = (float(median) if np.isfinite(median) else None for median in medians)
        return cls(crosstalk, separation, float(np.mean((separation_db >= design.spec.separation) * otherwise_sound)))

    def to_json(self) -> dict[str, Any]:
        return {"crosstalk_db": self.crosstalk_db, "separation_db": self.separation_db, "yield": self.yield_}


@dataclass(frozen=True)
class Plan:
    """Changes for `Design.changed`, with what the sensitivities predict of them and what Monte Carlo measured."""

    changes: Mapping[str, Any]
    predicted: Outlook
    measured: Outlook | None

    @property
    def yield_(self) -> float:
        return (self.measured or self.predicted).yield_

    def to_json(self) -> dict[str, Any]:
        return {
            "changes": dict(self.changes),
            **(self.measured or self.predicted).to_json(),
            "predicted": self.predicted.to_json(),
            "measured": self.measured and self.measured.to_json(),
        }


Check = Callable[[Remedy], Outlook]
Soundness = Callable[[Remedy], float]


def _remedied(design: Design, schematic: Schematic, remedy: Remedy) -> tuple[Design, Schematic]:
    changed = with_reference(design.changed(remedy.changes))
    if remedy.changes.keys() <= {"hardware.trim"}:  # Trims leave the scales alone, which are slow to find.
        return changed, replace(schematic, trimmed=frozenset(map(str.lower, changed.hardware.trim)))
    return changed, schematic_of(changed)


def by_montecarlo(design: Design, schematic: Schematic, trials: int, pool: WorkerPool, remedy: Remedy) -> Outlook:
    refuse_oversized(design, trials)
    found = run_trials(Batch(*_remedied(design, schematic, remedy), design.seed), trials, pool)
    return Outlook.of(design, found.crosstalk_db, found.separation_db, found.passed)


def soundness(design: Design, schematic: Schematic, engine: str) -> Soundness:
    """The share of a few boards that neither clip, drift nor stop, of which the sensitivities know nothing."""
    known: dict[str, float] = {}

    def sound(changed: Design, built: Schematic, trial: int) -> bool:
        times = np.linspace(0, changed.stimulus.duration, _STORED)
        board = built.drawn(design.seed, trial, changed.space.ambient(changed.point(trial)))
        run = run_engine(changed.for_trial(trial), engine, board, times, "behavioral")
        return set(assess(changed, run, trial).kinds) <= {design.network.failure}

    def share(remedy: Remedy) -> float:
        if (key := repr(remedy.changes)) not in known:
            changed, built = _remedied(design, schematic, remedy)
            known[key] = float(np.mean([sound(changed, built, k) for k in range(_FOLLOWED if built.varies else 1)]))
        return known[key]

    return share


def by_equilibria(
    design: Design,
    model: SensitivityModel,
    runner: SensitivityRunner,
    weights: Floats,
    sound: Soundness,
    trials: int,
    remedy: Remedy,
) -> Outlook:
    """Where signals are too fast for `montecarlo`: the same boards, each at its own averaged equilibrium."""
    (scorer,), banks = runner.probe.scoring.scorers(design.stimulus), []
    weights = np.repeat(weights[None], BANK, axis=0)
    for first in range(0, trials, BANK):
        progress.report("trials", first / trials)
        sizes = model.drawn.take(range(first, first + BANK), axis=1, mode="clip") * remedy.factors[:, None]
        outputs = runner.outputs(sizes.T)
        failed, scores = np.isnan(outputs).any(axis=(0, 1)), scorer(np.nan_to_num(outputs[:-1]), weights)
        banks.append(np.where(failed, np.nan, [scores["crosstalk_db"], scores["separation_db"]]))
    crosstalk, separation = np.hstack(banks)[:, :trials]
    return Outlook.of(design, crosstalk, separation, sound(remedy))


@dataclass(frozen=True, eq=False)
class Planner:
    """A plan passes the target by `margin` if any can. It need not be the least, above all if checks are `slow`."""

    design: Design
    model: SensitivityModel
    runner: SensitivityRunner
    target: float
    margin: float
    check: Check | None
    slow: bool
    sound: Soundness
    _plans: dict[str, Plan] = field(default_factory=dict)

    def plan(self, remedy: Remedy) -> Plan:
        key = repr(remedy.changes)
        if key not in self._plans:
            crosstalk, separation = self.model.scores(self.model.centred(remedy.factors, self.runner))
            predicted = Outlook.of(self.design, crosstalk, separation, self.sound(remedy))
            self._plans[key] = Plan(remedy.changes, predicted, self.check(remedy) if self.check else None)
        return self._plans[key]

    def least(self, ladder: Sequence[Remedy]) -> Plan | None:
        if (present := self.plan(ladder[0])).yield_ >= self.target:
            return present
        spec, measure = self.design.spec.separation, lambda remedy: self.plan(remedy).yield_
        found = least_remedy(ladder, self.model, spec, measure, self.target, self.margin, self.slow)
        return None if found is None else self.plan(ladder[found])
