"""Will every board work? Draws many boards from the parts' spreads and runs each on the blocks engine."""

import contextlib
import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analogbss import progress
from analogbss.analysis import lasting, passing
from analogbss.analysis import workers as parallel
from analogbss.analysis.passing import Conduct
from analogbss.analysis.reference import with_reference
from analogbss.analysis.workers import Task, WorkerPool
from analogbss.arguments import checked
from analogbss.design.design import Design
from analogbss.display import Columns, Displayed
from analogbss.engines import accuracy
from analogbss.engines.blocks import OUTCOMES
from analogbss.engines.blocks.batch import BANK, Arrays, Batch, joined
from analogbss.engines.blocks.pilot import Stepping
from analogbss.engines.sampling import sample_times
from analogbss.errors import InputError
from analogbss.hardware import electrical
from analogbss.hardware.scaling import schematic_of
from analogbss.signals.waves import Floats

MOST_TRIALS = 10_000_000
MOST_WEIGHTS = 200_000_000
PERCENTILES = (1, 5, 50, 95, 99)

_Z95 = 1.959963984540054
_MOST_BANKS_PER_TASK = 32


def wilson_interval(passed: float, trials: int) -> tuple[float, float]:
    """At 95%. It stays honest at a yield of 0 or 1."""
    share, pull = passed / trials, _Z95**2 / trials
    centre, half = share + pull / 2, (pull * (share * (1 - share) + pull / 4)) ** 0.5
    return min(max((centre - half) / (1 + pull), 0.0), share), max(min((centre + half) / (1 + pull), 1.0), share)


@dataclass(frozen=True)
class Confirmation:
    """One trial rerun in ngspice. The figures are the network's headline score."""

    trial: int
    blocks: float | None
    spice: float | None
    spice_outcome: str


@dataclass(frozen=True, eq=False)
class MonteCarlo(Displayed):
    """Many boards of one design, and which of them work.

    Each board is one trial, and each array has an entry for each trial. A board passes if it has none of the
    `failures`, and `yield_` is the share that pass.

    Attributes:
        design: The design that the boards were built to.
        seed: The seed from which their errors were drawn.
        precision: The arithmetic of the runs, "float32" or "float64".
        outcomes: How each run ended, such as "completed" or "loop-unstable".
        failures: For each kind of finding that `check` gives, which boards have it.
        figures: The scores, by the name of each metric. They are NaN for a run that did not complete.
        final_weights: The weights at the end, indexed by (trial, row, column).
        settling_time: When each board's weights settled, in seconds.
        clipped: For each node, the boards on which it meets a rail.
        notes: Remarks that are worth knowing, and that fail no board.
        confirmations: The scores of any boards that were run again in ngspice, beside those from `blocks`.
    """

    design: Design = field(repr=False)
    seed: int
    precision: str
    outcomes: NDArray[np.str_] = field(repr=False)
    failures: Mapping[str, NDArray[np.bool_]] = field(repr=False)
    figures: Mapping[str, Floats] = field(repr=False)
    final_weights: Floats = field(repr=False)
    settling_time: Floats = field(repr=False)
    clipped: Mapping[str, NDArray[np.bool_]] = field(repr=False)
    notes: tuple[str, ...] = ()
    confirmations: tuple[Confirmation, ...] = ()

    @property
    def trials(self) -> int:
        return len(self.outcomes)

    @functools.cached_property
    def passed(self) -> NDArray[np.bool_]:
        return passing.passed(self.failures)

    @property
    def failure_shares(self) -> dict[str, float]:
        return {kind: float(flags.mean()) for kind, flags in self.failures.items() if flags.any()}

    @property
    def separation_db(self) -> Floats:
        return self.figures.get("separation_db", np.full(self.trials, np.nan))

    @property
    def crosstalk_db(self) -> Floats:
        return self.figures.get("crosstalk_db", np.full(self.trials, np.nan))

    @property
    def yield_(self) -> float:
        return float(self.passed.mean())

    @property
    def yield_interval(self) -> tuple[float, float]:
        return wilson_interval(int(self.passed.sum()), self.trials)

    @property
    def any_clipped(self) -> NDArray[np.bool_]:
        return functools.reduce(np.logical_or, self.clipped.values(), np.zeros(self.trials, bool))

    @property
    def clipping(self) -> dict[str, float]:
        """The share of boards on which each node meets a rail, largest first, for those that ever do."""
        shares = {node: float(flags.mean()) for node, flags in self.clipped.items() if flags.any()}
        return dict(sorted(shares.items(), key=lambda item: -item[1]))

    @property
    def points(self) -> list[dict[str, Any]]:
        """The conditions of each trial, as `at` takes them."""
        return [self.design.space.at(point) for point in self.design.points(np.arange(self.trials))]

    def spreads(self) -> dict[str, list[float]]:
        """The PERCENTILES of each figure and of the settling time, over the trials that completed."""
        completed = self.outcomes == "completed"
        columns = {**self.figures, "settling_time": self.settling_time} if completed.any() else {}
        return {name: np.percentile(values[completed], PERCENTILES).tolist() for name, values in columns.items()}

    def worst(self, count: int) -> list[int]:
        """Trials that did not complete, then the others that fail, each from the worst score on."""
        values = next(iter(self.figures.values()), np.zeros(self.trials))
        merit = np.where(self.outcomes == "completed", self.design.network.merit(values), -np.inf)
        return np.lexsort((merit, self.passed))[:count].tolist()

    def columns(self) -> Columns:
        """A row for each trial."""
        trials, nodes = np.arange(self.trials), [node for row in self.design.diagram.weights for node in row]
        weights = zip(nodes, self.final_weights.reshape(self.trials, -1).T, strict=True)
        return {
            "trial": trials,
            "outcome": self.outcomes,
            "passed": self.passed,
            "clipped": self.any_clipped,
            **self.figures,
            "settling_time": self.settling_time,
            **self.design.space.columns(self.design.points(trials)),
            **{node: weight for node, weight in weights if node},
        }

    def __repr__(self) -> str:
        low, high = self.yield_interval
        return f"MonteCarlo(yield {self.yield_:.1%} of {self.trials:,} boards, 95% interval {low:.1%} to {high:.1%})"

    def to_json(self) -> dict[str, Any]:
        outcomes, counts = np.unique(self.outcomes, return_counts=True)
        columns = {"separation_db": self.separation_db, **self.figures, "settling_time": self.settling_time}
        return {
            "trials": self.trials,
            "seed": self.seed,
            "yield": self.yield_,
            "yield_interval": list(self.yield_interval),
            "scored": self.design.network.scored,
            "lasts": self.design.lasts,
            "failures": self.failure_shares,
            "outcomes": dict(zip(outcomes.tolist(), counts.tolist(), strict=True)),
            "clipping": self.clipping,
            "percentiles": {"percent": list(PERCENTILES), **self.spreads()},
            "worst": self.worst(5),
            "confirmations": [vars(confirmation) for confirmation in self.confirmations],
            "precision": self.precision,
            "notes": list(self.notes),
            "passed": self.passed.tolist(),
            **{
                name: np.where(np.isfinite(values), values, np.array(None)).tolist() for name, values in columns.items()
            },
        }


@checked
def montecarlo(
    design: Design,
    trials: int = 1000,
    seed: int | None = None,
    workers: int | None = None,
    *,
    scheduler: str | None = None,
    confirm: int = 0,
    level: str = "behavioral",
    keep: str | Path | None = None,
    at: Mapping[str, Any] | None = None,
) -> MonteCarlo:
    """The yield of many boards, drawn from the spreads of the design's parts.

    Args:
        trials: How many. They are numbered from 0.
        seed: In place of the design's own.
        workers: How many threads, by default one for each core. Results do not depend on it.
        scheduler: The address of a Dask cluster, to run on in place of threads.
        confirm: How many of the worst trials to rerun in ngspice, at the netlist `level`.
        keep: A folder for finished batches until the job ends, so that the same call resumes it.
        at: One point for every board, such as {"level": "-20dB"}. Otherwise each draws its own from the conditions.

    Returns:
        Arrays with an entry for each trial: scores in dB, times in seconds, and weights (trial, row, column).
    """
    design = design if seed in (None, design.seed) else design.changed({"seed": seed})
    design = design.held_at(at)
    refuse_oversized(design, trials)
    if confirm:
        from analogbss.spice import ngspice
        from analogbss.spice.levels import level_named

        accuracy.refuse_oversized(design, "spice")
        level_named(level)
        _ = scheduler or ngspice.find()
    batch = Batch(with_reference(design), schematic_of(design, level), design.seed)
    with parallel.pool(workers, scheduler, Path(keep) if keep else None) as pool:
        result = run_trials(batch, trials, pool)
        if pool.resumed:
            result = replace(result, notes=(*result.notes, f"Resumed: {pool.resumed} batches were already done."))
        return replace(result, confirmations=_confirmed(result, batch, confirm, level, pool)) if confirm else result


def refuse_oversized(design: Design, trials: int) -> None:
    accuracy.refuse_oversized(design, "blocks")
    most = min(MOST_TRIALS, MOST_WEIGHTS // design.system.initial.size)
    if not isinstance(trials, int | np.integer) or not 1 <= trials <= most:
        raise InputError(f"trials must be a whole number from 1 to {most:,} for this design, not {trials}.")


def run_trials(batch: Batch, trials: int, pool: WorkerPool) -> MonteCarlo:
    design = batch.design
    progress.report("trials", 0.0)
    (found,) = pool.results([_task(batch, _stepping)])
    stepping = Stepping(**{name: value.item() for name, value in found.items()})
    arrays, scouts = _run(batch, trials, stepping, pool)
    settled = lasting.settled(design, arrays, scouts)[:trials] if scouts else np.zeros(trials, bool)
    arrays = {name: values[:trials] for name, values in arrays.items()}
    run = lasting.observation(batch, arrays)

    later = arrays | {"missed": run.conduct.missed}
    if design.lasts > design.stimulus.duration:
        later = {name: later[name].copy() for name in ("outcome", "clipped", "missed")}
        pending = np.flatnonzero(passing.passed(passing.failures(run, None)) & ~settled).tolist()
        scouted = [trial for trial in pending if scouts and trial < lasting.SCOUTS]
        groups = [pending[first : first + BANK] for first in range(len(scouted), len(pending), BANK)]
        results = pool.results(_task(batch, lasting.ahead, group, stepping) for group in groups)
        for done, (group, found) in enumerate(zip(groups, results, strict=True)):
            progress.report("looking ahead", done / len(groups))
            for name, values in later.items():
                values[group] = found[name]
        for name, values in later.items() if scouted else ():
            values[scouted] = scouts[name][scouted]
    outcomes = np.array(OUTCOMES, dtype=object)[later["outcome"]]
    conduct = Conduct(outcomes, np.any(later["clipped"], axis=1), later["missed"])
    failures = passing.failures(run, conduct, electrical.excess(batch, arrays) > 0)

    notes = [*design.stimulus.notes, *filter(None, [run.scoring.why_unscorable()])]
    if not batch.schematic.varies and not design.stimulus.random and not batch.schematic.noisy and not design.varied:
        notes.append('No part has a spread, so all boards are alike. Try hardware.parts = "ad633-tl072".')
    return MonteCarlo(
        design,
        batch.seed,
        stepping.precision,
        run.outcomes,
        failures,
        {name: values[:, -1] for name, values in run.scores.figures.items()},
        arrays["final_weights"],
        arrays["settling_time"],
        dict(zip(batch.watched, later["clipped"].T, strict=True)),
        tuple(notes),
    )


def _stepping(batch: Batch) -> Arrays:
    return {name: np.array(value) for name, value in batch.stepping()._asdict().items()}


def _task(batch: Batch, function: Callable[..., Arrays], *arguments: object) -> Task:
    def name() -> str:
        job = parallel.fingerprint(batch.design), sorted(batch.schematic.scales.items())
        return f"{job} {batch.first} {function.__name__} {arguments}"

    return Task(functools.partial(function, batch, *arguments), name)


def _run(batch: Batch, trials: int, stepping: Stepping, pool: WorkerPool) -> tuple[Arrays, Arrays]:
    """At least a bank of trials, and the scouts if they can be of use."""
    design, trials = batch.design, max(trials, lasting.SCOUTS)
    scouting = design.lasts > design.stimulus.duration and lasting.can_settle(design)
    # Kept batches are cut the same way for any number of workers, so that any can resume them.
    pieces = 32 if pool.keep else 4 * pool.size - 3
    size = BANK * min(math.ceil(trials / (BANK * pieces)), _MOST_BANKS_PER_TASK)
    tasks = [_task(batch, lasting.ahead, range(lasting.SCOUTS), stepping)] * scouting
    tasks += [_task(batch, Batch.run, range(k, min(k + size, trials)), stepping) for k in range(0, trials, size)]
    parts: list[Arrays] = []
    with contextlib.closing(pool.results(tasks)) as results:
        for part in results:
            progress.report("trials", len(parts) / len(tasks))
            parts.append(part)
    return joined(parts[scouting:]), parts[0] if scouting else {}


def _confirmed(result: MonteCarlo, batch: Batch, count: int, level: str, pool: WorkerPool) -> tuple[Confirmation, ...]:
    job, trials = parallel.fingerprint(batch.design), result.worst(count)
    tasks = [
        Task(functools.partial(_in_spice, batch, trial, level), functools.partial(str, (job, level, trial)))
        for trial in trials
    ]
    scores = next(iter(result.figures.values()), np.full(result.trials, np.nan))
    confirmations = []
    for trial, spice in zip(trials, pool.results(tasks), strict=True):
        pair = (float(score) if np.isfinite(score) else None for score in (scores[trial], spice["score"]))
        confirmations.append(Confirmation(trial, next(pair), next(pair), str(spice["outcome"])))
        progress.report("ngspice", len(confirmations) / len(trials))
    return tuple(confirmations)


def _in_spice(batch: Batch, trial: int, level: str) -> Arrays:
    from analogbss.engines import spice

    design = batch.design
    board = batch.schematic.drawn(batch.seed, trial, design.space.ambient(design.point(trial)))
    trace = spice.run(design.for_trial(trial), board, sample_times(design), level)
    return {"score": np.array(next(iter(trace.figures.values()), np.nan)), "outcome": np.array(trace.outcome)}
