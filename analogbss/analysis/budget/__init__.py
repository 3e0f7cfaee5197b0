"""Which part's error costs the most separation, and what to trim or tighten to reach a yield."""

import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from analogbss.analysis import workers as parallel
from analogbss.analysis.assessment import assess
from analogbss.analysis.budget import plans
from analogbss.analysis.budget.plans import Plan
from analogbss.analysis.optimize.climb import sampling_margin
from analogbss.analysis.reference import with_reference
from analogbss.analysis.sensitivity import (
    MOST_CHANNELS,
    PROBES,
    SEPARATED,
    ladders,
    run_board,
    sensitivities_of,
    trial_work,
)
from analogbss.analysis.sensitivity.model import BOARDS, SensitivityModel, boards_of
from analogbss.analysis.sensitivity.sources import ErrorSource
from analogbss.arguments import checked
from analogbss.design.design import Design
from analogbss.display import Columns, Displayed
from analogbss.engines.boards import ideal_board
from analogbss.engines.scoring import Scoring
from analogbss.errors import InputError, RunError
from analogbss.hardware.scaling import schematic_of
from analogbss.schema import suggest

_CHECK_WORK, _MOST_CHECK_WORK = 2e7, 2e8  # In blocks · periods · trials: what is quick, and what is bearable.
_FEWEST_TRIALS, _AVERAGED_TRIALS = 128, 512
_AGREEMENT = 1.5  # dB


@dataclass(frozen=True)
class Contribution:
    node: str
    parameter: str
    kind: str
    figure: str
    share: float
    trimmable: bool


@dataclass(frozen=True, eq=False)
class Budget(Displayed):
    """Which errors of the parts cost a design most, and how to reach a yield.

    Attributes:
        design: The design that was analysed.
        engine: The engine on which the effect of each error was measured.
        target: The yield to reach, from 0 to 1.
        trials: The number of boards in each Monte Carlo check of a plan, or 0 if none was made.
        contributions: The share of each error of each part, largest first. The shares add up to 1, unless the parts
            have no errors.
        groups: The same shares summed for each kind of error, such as "multiplier.offset", largest first.
        present: The yield of the design as it stands, as a plan that changes nothing.
        trim: The plan with the fewest trims that was found to reach `target`, or None.
        tolerance: The plan that reaches `target` with tighter parts instead, or None.
        notes: Remarks that are worth knowing.
    """

    design: Design = field(repr=False)
    engine: str
    target: float
    trials: int
    contributions: tuple[Contribution, ...] = field(repr=False)
    groups: Mapping[str, float] = field(repr=False)
    present: Plan
    trim: Plan | None
    tolerance: Plan | None
    notes: tuple[str, ...]

    def columns(self) -> Columns:
        """A row for each contribution."""
        return {each.name: [getattr(row, each.name) for row in self.contributions] for each in fields(Contribution)}

    def to_json(self) -> dict[str, Any]:
        groups = ((*name.split("."), share) for name, share in self.groups.items())
        return {
            "contributions": [vars(each) for each in self.contributions],
            "groups": [{"kind": kind, "parameter": figure, "share": share} for kind, figure, share in groups],
            **{key: value for key, value in self.present.to_json().items() if key != "changes"},
            "target": self.target,
            "trim": self.trim and self.trim.to_json(),
            "tolerance": self.tolerance and self.tolerance.to_json(),
            "engine": self.engine,
            "trials": self.trials,
            "seed": self.design.seed,
            "notes": list(self.notes),
        }


@checked
def budget(
    design: Design,
    target: float = 0.95,
    *,
    trials: int | None = None,
    engine: str | None = None,
    workers: int | None = None,
) -> Budget:
    """Share out the crosstalk among the parts, and find the least change that brings the yield to a target.

    Args:
        target: The share of boards that must pass, from 0 to 1.
        trials: The boards on which each yield is checked: by default as many as is quick, and with 0, none.
        engine: Finds the sensitivities: by default "blocks", or "averaged" where signals are too fast for that.
        workers: How many threads, by default one for each core.
    """
    design = with_reference(design)
    _refuse_unfit(design, target, trials, engine)
    with parallel.pool(workers) as pool:
        return _budget(design, target, trials, engine, pool)


def _budget(design: Design, target: float, trials: int | None, engine: str | None, pool: parallel.WorkerPool) -> Budget:
    schematic, design = schematic_of(design), design.for_trial(0) if design.varied else design
    found, stimulus, work = (
        sensitivities_of(design, schematic, engine, pool),
        design.stimulus,
        trial_work(design, schematic),
    )
    engine, base, runner, model, error_sources = (
        found.engine,
        found.base,
        found.runner,
        found.model,
        found.model.error_sources,
    )
    lapses = [kind for kind in assess(design, base, 0).kinds if kind != design.network.failure]
    sound = plans.soundness(design, schematic, engine)

    most = model.drawn.shape[1]
    if engine == "averaged" and _FEWEST_TRIALS * work > _MOST_CHECK_WORK:
        # The probe gives lags the time that the base board's need, which is too little if those were eased.
        eased = not np.allclose(model.origin, [error_source.lasting for error_source in error_sources])
        trials = 0 if eased else min(_AVERAGED_TRIALS if trials is None else trials, most)
        check = functools.partial(plans.by_equilibria, design, model, runner, base.weights[-1], sound, trials)
        slow = False
    else:
        affordable = max(int(_CHECK_WORK / work) // _FEWEST_TRIALS, 1) * _FEWEST_TRIALS
        trials = min(affordable, most) if trials is None else trials
        check, slow = (
            functools.partial(plans.by_montecarlo, design, schematic, trials, pool),
            trials * work > _CHECK_WORK,
        )
        if trials:  # Monte Carlo judges all that itself.
            sound = lambda remedy: 1.0  # noqa: E731
    margin = sampling_margin(target, (trials or most) if schematic.varies else 1)
    planner = plans.Planner(design, model, runner, target, margin, check if trials else None, slow, sound)
    # Trims are chosen on other boards than those that check them, which would otherwise flatter the choice.
    others = replace(model, drawn=boards_of(runner, design.seed, max(trials, BOARDS)))
    trims = ladders.trim_ladder(design, others, target)
    present, trim = planner.plan(trims[0]), planner.least(trims)
    tolerance = planner.least(ladders.tolerance_ladder(design, model))

    notes = [*stimulus.notes, *_caveats(present, error_sources, trials)]
    if design.varied:
        notes.append(
            "Shares and predictions are for the inputs of trial 0, at 25 °C and the usual supply. "
            "Only measured yields cover all the conditions."
        )
    if target <= present.yield_ < target + margin:
        notes.append("The yield passes the target by less than its sampling error. Ask for a higher target to be sure.")
    if trim is None and lapses:
        notes.append(
            f"No trim can help: a board with every one still has the finding {lapses[0]}. See `analogbss check`."
        )
    elif trim is None:
        notes.append(_limit(design, model, planner.plan(trims[-1]), engine))
    powers = model.powers[0]
    shares = powers / powers.sum() if powers.any() else ()
    groups = defaultdict[str, float](float)
    contributions = []
    for error_source, share in sorted(zip(error_sources, map(float, shares), strict=False), key=lambda pair: -pair[1]):
        contributions.append(
            Contribution(
                error_source.node,
                error_source.parameter,
                error_source.kind,
                error_source.figure,
                share,
                error_source.trimmable,
            )
        )
        groups[f"{error_source.kind}.{error_source.figure}"] += share
    ranked = dict(sorted(groups.items(), key=lambda group: -group[1]))
    return Budget(design, engine, target, trials, tuple(contributions), ranked, present, trim, tolerance, tuple(notes))


def _refuse_unfit(design: Design, target: float, trials: int | None, engine: str | None) -> None:
    if not 0 < target <= 1:
        raise InputError(f"The target is a yield above 0 and up to 1, such as 0.95 or 95%, not {target:g}.")
    if trials is not None and trials < 0:
        raise InputError(f"trials must be 0 or more, not {trials}.")
    if engine and engine.lower() not in PROBES:
        raise InputError(f"{engine!r} is not an engine that budget uses. {suggest(engine.lower(), PROBES)}")
    if not design.network.separates:
        raise InputError(
            f"network.rule: budget shares out crosstalk, which {design.network.rule} does not have. "
            "Use `analogbss sweep` over a part's figures."
        )
    if unscorable := Scoring.of(design).why_unscorable():
        raise RunError(f"No board can pass, since the run is not scorable. {unscorable}")
    if design.stimulus.source_values(np.zeros(1)).size < 2:
        raise InputError("Crosstalk needs two or more sources. Add one, and give [mixing].")
    if design.stimulus.channels > MOST_CHANNELS:
        raise InputError(
            f"The design has {design.stimulus.channels} channels, and the limit for budget is {MOST_CHANNELS}. "
            "Use fewer, or `analogbss sweep`."
        )


def _caveats(present: Plan, error_sources: Sequence[ErrorSource], trials: int) -> list[str]:
    notes = []
    if not error_sources:
        notes.append('These parts have no errors to share out. Try hardware.parts = "ad633-tl072".')
    if not trials:
        notes.append("No Monte Carlo run has checked these predictions.")
    predicted, measured = (
        outlook.crosstalk_db or 0 for outlook in (present.predicted, present.measured or present.predicted)
    )
    if error_sources and (predicted < SEPARATED or abs(predicted - measured) > _AGREEMENT):
        notes.append("These errors do not add as small ones do, so trust their order more than their shares.")
    return notes


def _limit(design: Design, model: SensitivityModel, every: Plan, engine: str) -> str:
    """Why a board with every trim still misses the target."""
    opening = f"No list of trims reaches the target: with all of them the yield is {every.yield_:.1%}."
    ideal = run_board(design, engine, ideal_board(design.diagram))
    if not ideal.meets_spec:
        reached = design.network.shortfall(dict(ideal.figures), design.stimulus, design.spec) if ideal.figures else ""
        return f"{opening} Even the ideal network {reached or 'fails'}. {design.network.advice(design.stimulus)}"
    powers = defaultdict[str, float](float)
    for error_source, power in zip(model.error_sources, model.powers[1], strict=True):
        powers[f"{error_source.kind} {error_source.figure}"] += power * (not error_source.trimmable)
    noticeable = 0.1 * 10 ** (-design.spec.separation / 10)
    worst = sorted((name for name in powers if powers[name] > noticeable), key=lambda name: -powers[name])[:3]
    if worst:
        return f"{opening} What no trimmer removes limits it: {', '.join(worst)}."
    return (
        f"{opening} The ideal network reaches {ideal.separation_db:.1f} dB, and clipping or resistors' rounding "
        "takes the rest: see `analogbss check --nominal`."
    )
