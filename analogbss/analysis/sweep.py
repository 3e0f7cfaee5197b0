"""A grid over any keys of a design, with one run or a Monte Carlo at each point."""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from analogbss import progress
from analogbss.analysis import montecarlo, reference
from analogbss.analysis import workers as parallel
from analogbss.analysis.assessment import assess
from analogbss.analysis.reference import with_reference
from analogbss.analysis.simulate import refuse_unknown_engine, simulate
from analogbss.analysis.workers import Task, WorkerPool
from analogbss.analysis.worst import search
from analogbss.arguments import checked
from analogbss.design.design import Design
from analogbss.display import Columns, Displayed, columns_of
from analogbss.engines import accuracy
from analogbss.engines.blocks.batch import Arrays, Batch
from analogbss.errors import InputError, RunError, SpiceError, SpiceMissingError
from analogbss.hardware.scaling import schematic_of

MOST_POINTS = 10_000

Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Sweep(Displayed):
    """The results of a design at every combination of some keys' values.

    Attributes:
        design: The design before any key was varied.
        vary: The values of each key, by its dotted name.
        trials: The number of boards at each point, or 0 if each point was a single run.
        rows: A dictionary of the keys' values and the results for each point, with the last key varying fastest.
            A result that a point lacks is None.
        scored: Whether the network has a score. If not, a run had only to complete with no node at a rail.
    """

    design: Design = field(repr=False)
    vary: Mapping[str, Sequence[Any]]
    trials: int
    rows: tuple[Row, ...] = field(repr=False)
    scored: bool = True

    def columns(self) -> Columns:
        return columns_of(self.rows)

    @property
    def notes(self) -> list[str]:
        """What the rows were judged against, where that is not their true sources."""
        if not self.trials and len(self.design.space.free) and not any(key.startswith("at.") for key in self.vary):
            return [
                "Scores are at the nominal point. Only on an engine with hardware does `passed` cover the conditions."
            ]
        if self.design.recording and "separation_db" in self.rows[0]:
            return [reference.NOTE]
        return [] if self.scored else ["Nothing was scored, so a board had only to complete with no node at a rail."]

    def grid(self, column: str) -> np.ndarray:
        """One figure with an axis for each key, and NaN where it is missing."""
        values = [math.nan if row[column] is None else row[column] for row in self.rows]
        return np.array(values, float).reshape([len(axis) for axis in self.vary.values()])

    def to_json(self) -> dict[str, Any]:
        return {"keys": list(self.vary), "trials": self.trials, "points": list(self.rows), "notes": self.notes}


@checked
def sweep(
    design: Design,
    vary: Mapping[str, Sequence[Any]],
    *,
    engine: str = "blocks",
    trials: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    keep: str | Path | None = None,
) -> Sweep:
    """Run a design at every combination of some keys' values.

    Args:
        vary: Maps dotted keys, such as "network.rate", to their values.
        engine: Runs each point once, as in `simulate`.
        trials: Makes each point a Monte Carlo of that many boards.
        workers, scheduler, keep: As in `montecarlo`.

    Returns:
        A row for each point. Its `grid(column)` has an axis for each key.
    """
    axes = {
        key: [np.asarray(value).tolist() if isinstance(value, np.ndarray | np.number) else value for value in values]
        for key, values in vary.items()
    }
    count = math.prod(map(len, axes.values()))
    if not axes or not 1 <= count <= MOST_POINTS:
        raise InputError(f"A sweep takes 1 to {MOST_POINTS:,} points of one or more keys, and this has {count:,}.")
    refuse_unknown_engine(engine)
    if trials and engine != "blocks":
        raise InputError(f"Trials run on the blocks engine, not on {engine}. Drop one of the two options.")
    points = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    for point in points:  # A slip in the last value should not cost the runs before it.
        changed = _design_at(design, point)
        montecarlo.refuse_oversized(changed, trials) if trials else accuracy.refuse_oversized(changed, engine)

    designs = (design.changed(point) for point in points)
    rows: list[Row] = []
    with parallel.pool(workers, scheduler, Path(keep) if keep else None) as pool:
        results = (_yield_row(each, trials, pool) for each in designs) if trials else _run_rows(designs, engine, pool)
        for point, result in zip(points, results, strict=True):
            rows.append(point | result)
            progress.report("points", len(rows) / count)
    columns = dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row)
    return Sweep(design, axes, trials, tuple(columns | row for row in rows), design.network.scored)


def _design_at(design: Design, point: Row) -> Design:
    try:
        return design.changed(point)
    except InputError as error:
        raise InputError(f"At {', '.join(f'{key}={value}' for key, value in point.items())}: {error}") from None


def _run_rows(designs: Iterator[Design], engine: str, pool: WorkerPool) -> Iterator[Row]:
    def task(design: Design) -> Task:
        return Task(functools.partial(_run, design, engine), lambda: f"{parallel.fingerprint(design)} {engine}")

    for arrays in pool.results(map(task, designs)):
        row = {name: value.item() for name, value in arrays.items()}
        yield {name: None if value != value or value == "" else value for name, value in row.items()}


def _run(design: Design, engine: str) -> Arrays:
    try:
        design = with_reference(design)
        trace = simulate(design, engine)
        kinds = assess(design, trace, 0).kinds
        if trace.board and design.at is None and len(design.space.free):
            kinds = list(dict.fromkeys([*kinds, *search(design, trace.board.schematic, 0).kinds]))
    except SpiceMissingError:
        raise
    except (RunError, SpiceError) as error:
        return {"outcome": np.array("failed"), "passed": np.array(False), "message": np.array(str(error))}
    first = next(iter(trace.saturation), None)
    row = {
        "outcome": trace.outcome,
        "passed": not kinds,
        "findings": " ".join(kinds),
        **trace.figures,
        "peak_weight": trace.peak_weight,
        "first_clipped": first.node if first else "",
        "first_clip_time": first.first_time if first else math.nan,
    }
    return {name: np.array(value) for name, value in row.items()}


def _yield_row(design: Design, trials: int, pool: WorkerPool) -> Row:
    try:
        with progress.listening(None):
            result = montecarlo.run_trials(
                Batch(with_reference(design), schematic_of(design), design.seed), trials, pool
            )
    except RunError as error:
        return {"outcome": "failed", "yield": None, "message": str(error)}
    outcomes, counts = np.unique(result.outcomes, return_counts=True)
    row = {"outcome": outcomes[counts.argmax()], "yield": result.yield_}
    row["yield_low"], row["yield_high"] = result.yield_interval
    for name, (_, low, median, high, _) in result.spreads().items():
        row |= {name: median, f"{name}_p5": low, f"{name}_p95": high}
    return row | {
        "completed": float((result.outcomes == "completed").mean()),
        "clipped": float(result.any_clipped.mean()),
        "findings": " ".join(result.failure_shares) or None,
    }
