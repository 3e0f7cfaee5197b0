"""From a failing design to the cheapest board that reaches a yield.

space    what may change              screen   a network with ideal parts, at many settings
search   the order of the tries       race     a candidate on a few boards
trims    the fewest for a candidate   climb    the least of a ladder of remedies
confirmation   the winner on other boards, and in ngspice
"""

import contextlib
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from analogbss import progress
from analogbss.analysis import workers as parallel
from analogbss.analysis.optimize import confirmation, race
from analogbss.analysis.optimize.race import Candidate
from analogbss.analysis.optimize.search import Search, task
from analogbss.analysis.optimize.space import Changes, Space
from analogbss.analysis.reference import with_reference
from analogbss.analysis.workers import WorkerPool
from analogbss.arguments import checked
from analogbss.design.design import Design
from analogbss.display import Columns, Displayed, columns_of
from analogbss.engines import accuracy
from analogbss.engines.scoring import Scoring
from analogbss.errors import InputError, RunError, SpiceMissingError
from analogbss.hardware.costs import measure_for

_HIGHEST_TARGET = 0.999
_FINALISTS = 4


@dataclass(frozen=True)
class Effect:
    """What one change bought: the best design as it is `without` it, or None if that cannot be built."""

    changes: Changes
    without: Candidate | None


@dataclass(frozen=True, eq=False)
class Optimum(Displayed):
    """If it has `passed`, the lower end of the interval of `best` reaches the target on boards that the search never
    saw. Otherwise `best` is the nearest design, and `limit` says what holds it back.

    `front` holds the designs that no cheaper one beat, and `spice` one board's score on blocks and in ngspice.
    """

    original: Design = field(repr=False)
    target: float
    measure: str
    passed: bool
    best: Candidate
    start: Candidate | None = field(repr=False)
    tried: tuple[Candidate, ...] = field(repr=False)
    effects: tuple[Effect, ...] = field(repr=False)
    spice: tuple[float, float] | None
    limit: str
    notes: tuple[str, ...]

    @property
    def design(self) -> Design:
        return self.original.changed(self.best.changes)

    @property
    def front(self) -> list[Candidate]:
        """A dearer design is left out, since the search stops at the first that passes."""
        front: list[Candidate] = []
        cheaper = (each for each in self.tried if each.cost < self.best.cost and each.yield_ < self.best.yield_)
        for each in sorted(cheaper, key=lambda each: (each.cost, -each.yield_)):
            front += [each] * (not front or each.yield_ > front[-1].yield_)
        return [*front, self.best]

    def columns(self) -> Columns:
        """A row for each design that was tried, with a column for each key that any of them changes."""
        names, front = ("cost", "multipliers", "trials", "median"), self.front
        return columns_of(
            {"yield": each.yield_, **{name: getattr(each, name) for name in names}, "on_front": each in front}
            | dict(each.changes)
            for each in self.tried
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "passed": self.passed,
            "target": self.target,
            "cost": self.measure,
            "best": self.best.to_json(),
            "start": self.start and self.start.to_json(),
            "front": [each.to_json() for each in self.front],
            "effects": [
                {"changes": each.changes, "without": each.without and each.without.to_json()} for each in self.effects
            ],
            "spice": self.spice and dict(zip(("blocks", "spice"), self.spice, strict=True)),
            "tried": len(self.tried),
            "limit": self.limit or None,
            "notes": list(self.notes),
        }


@checked
def optimize(
    design: Design,
    target: float = 0.95,
    *,
    cost: str | None = None,
    keep: Iterable[str] = (),
    vary: Mapping[str, Sequence[Any]] | None = None,
    spice: bool = True,
    workers: int | None = None,
    scheduler: str | None = None,
    resume: str | Path | None = None,
) -> Optimum:
    """The cheapest design that reaches a yield, on the same signals, conditions, duration and spec.

    Args:
        target: The share of boards that must pass.
        cost: "price", "current" or "count". By default the price, or the count for parts that have no prices.
        keep: Dotted keys, or whole tables, that must stay as they are.
        vary: Maps keys to the values that they may take, in place of those that the search would choose.
        spice: Whether to confirm one board of the winner in ngspice.
        workers, scheduler: As in `montecarlo`. The answer does not depend on them.
        resume: A folder for finished tries until the job ends, so that the same call resumes it.
    """
    _refuse_unfit(design, target)
    space = Space.of(design, [keep] if isinstance(keep, str) else keep, vary or {})
    sets = {each.hardware.parts: each for each in (*space.varied, design)}.values()
    measures = {measure_for(each, cost) for each in sets}
    measure = "count" if "count" in measures else measures.pop()
    notes = list(with_reference(design).stimulus.notes)
    spice = spice and _can_spice(design, notes, scheduler)
    with parallel.pool(workers, scheduler, Path(resume) if resume else None) as pool:
        search = Search(space, measure, target, pool)
        confirmed = (
            _confirmed(design, offered, search, count, spice) for count, offered in enumerate(search.offers(), 1)
        )
        if won := next(filter(None, confirmed), None):
            best, (start, *effects), in_spice = won
        else:
            best, in_spice = _nearest(design, search), None
            start, *effects = _effects(design, best, measure, pool)
        notes += [f"Resumed: {pool.resumed} tries were already done."] * bool(pool.resumed)
    if search.spent:
        notes.append(
            "The search reached its limit of work, so some designs were not tried. Keep some keys to narrow it."
        )
    limit, tried = "" if won else _limit(design, best, search, target), tuple(search.tried)
    return Optimum(
        design, target, measure, bool(won), best, start.without, tried, tuple(effects), in_spice, limit, tuple(notes)
    )


def _refuse_unfit(design: Design, target: float) -> None:
    if not 0 < target <= _HIGHEST_TARGET:
        raise InputError(
            f"The target is a yield above 0 and up to {_HIGHEST_TARGET}, such as 0.95 or 95%, not {target:g}."
        )
    if not design.network.scored:
        raise InputError(
            f"network.rule: optimize needs a score, which {design.network.name} lacks. Use `analogbss sweep`."
        )
    accuracy.refuse_oversized(design, "blocks")
    _ = design.diagram
    if unscorable := Scoring.of(with_reference(design)).why_unscorable():
        raise RunError(f"No board can pass, since the run is not scorable. {unscorable}")


def _can_spice(design: Design, notes: list[str], scheduler: str | None) -> bool:
    from analogbss.spice import ngspice

    try:
        accuracy.refuse_oversized(design, "spice")
        return bool(scheduler or ngspice.find())
    except (InputError, SpiceMissingError) as reason:
        notes.append(f"The design was not confirmed in ngspice. {reason}")
        return False


def _confirmed(
    original: Design, offered: Candidate, search: Search, count: int, spice: bool
) -> tuple[Candidate, list[Effect], Any] | None:
    """With what each of its changes bought, and a middling board's scores on blocks and in ngspice."""
    design, pool, target = original.changed(offered.changes), search.pool, search.target
    middling = int(np.argsort(np.nan_to_num(offered.scores))[len(offered.scores) // 2])
    # ngspice cannot be called back, so it starts early only for a design that is all but sure to be confirmed.
    witness, sure = task(design, confirmation.in_spice, middling), spice and offered.yield_interval[0] >= target
    with pool.started(witness if sure else None) as early:
        confirmed = confirmation.on_boards(design, offered, target, search.measure, count, pool)
        search.tried[search.tried.index(offered)] = confirmed
        if confirmed.yield_interval[0] < target:
            return None
        effects = _effects(original, confirmed, search.measure, pool)
        if not spice:
            return confirmed, effects, None
        progress.report("ngspice", 0.0)
        result = early() if sure else next(pool.results([witness]))
    return (confirmed, effects, tuple(result["scores"].tolist())) if result["agrees"] else None


def _nearest(design: Design, search: Search) -> Candidate:
    """A race that ended early never looked ahead, so the best few are run in full, with the best ideal network."""

    def merit(each: Candidate) -> tuple[float, float, float]:
        return round(each.yield_, 1), search.margin(each), -each.cost

    tried = sorted(search.tried, key=merit)
    finalists = [search.nearest_ideal[1], *(each.changes for each in tried[-_FINALISTS:])]
    found = search.pool.results([task(design.changed(each), race.race, search.measure, 0.0) for each in finalists])
    raced = [Candidate.of(changes, each) for changes, each in zip(finalists, list(found), strict=True) if each]
    if not raced:
        raise RunError("No design could be run. `analogbss check` says what stops this one.")
    search.tried = [each for each in search.tried if each.changes not in finalists] + raced
    return max(raced, key=merit)


def _effects(design: Design, best: Candidate, measure: str, pool: WorkerPool) -> list[Effect]:
    """Of all the changes together, and then of each. Keys that make sense only together count as one change."""

    def group(key: str) -> str:
        table, name = [*key.split("."), ""][:2]
        return (
            "rule"
            if best.changes[key] is None and name not in ("anneal", "taps", "trim") and table != "frontend"
            else {"g": "f"}.get(name, name)
        )

    groups = [
        {key: value for key, value in best.changes.items() if group(key) == name}
        for name in dict.fromkeys(map(group, best.changes))
    ]
    others: dict[int, Changes] = {}
    tasks = []
    for k, changes in enumerate([best.changes, *groups]):
        with contextlib.suppress(InputError):
            rest = {key: value for key, value in best.changes.items() if key not in changes}
            tasks.append(task(design.changed(rest), race.race, measure, 0.0, race.FIRST))
            others[k] = rest
    found = {
        k: Candidate.of(others[k], each) for k, each in zip(others, list(pool.results(tasks)), strict=True) if each
    }
    return [Effect(changes, found.get(k)) for k, changes in enumerate([best.changes, *groups])]


def _limit(design: Design, nearest: Candidate, search: Search, target: float) -> str:
    network, (ideal, changes) = design.network, search.nearest_ideal
    if network.separates and ideal < design.spec.separation:
        best = with_reference(design.changed(changes))
        reached = f"separates by {ideal:.1f} dB" if math.isfinite(ideal) else "stops"
        opening = f"Even with ideal parts the best network {reached}, where the spec is {design.spec.separation:g} dB."
        return f"{opening} {best.network.advice(best.stimulus)}".strip()
    if nearest.yield_ >= target:
        return f"On {nearest.trials:,} boards that is too near the target to be sure of, or else ngspice disagrees."
    kind = max(nearest.failures, key=nearest.failures.__getitem__)
    why = " `analogbss budget` on it shows which errors cost most." * (kind == network.failure and network.separates)
    return f"{nearest.failures[kind]:.0%} of its boards have the finding {kind}.{why}"
