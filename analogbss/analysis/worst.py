"""Searches a design's conditions for the point of least headroom and the point of the worst score.

Corners and a Sobol sample come first. From the worst of them, a pattern search (Hooke and Jeeves, 1961) follows the
score, and each node that could be the tightest, inside the ranges as well as along their edges.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from analogbss import progress
from analogbss.analysis import workers
from analogbss.analysis.survey import Survey
from analogbss.circuit.board import Schematic
from analogbss.design.design import Design
from analogbss.engines.blocks.batch import FIGURE, Arrays, joined
from analogbss.engines.trace import Trace
from analogbss.signals.waves import Floats

_CORNERS, _INSIDE = 128, 64  # Twice the corners, from three channels up.
_ROUNDS, _MOST_RUNS = 8, 2000
_SCORE_STARTS, _NODE_STARTS = 3, 3
_FOLLOWED = 32  # Points that are carried on towards `spec.lasts`.
_FIRST_STEP, _LAST_STEP = 0.3, 0.03  # Of each range.
_SCORE_GAIN, _VOLTS_GAIN = 2e-3, 1e-3  # The share of a score, or of a rail, that makes another round worth while.

Point = dict[str, Any]


@dataclass(frozen=True)
class Worst:
    """The least headroom in `volts`, and the worst headline `score`, which is None where a run stops or has none.

    `failing` holds points at which the board has findings, of these `kinds`. `runs` is how many points were run.
    """

    node: str | None
    volts: float | None
    headroom_at: Point
    score: float | None
    score_at: Point
    failing: tuple[Point, ...] = ()
    runs: int = 1
    kinds: tuple[str, ...] = ()
    spice: Mapping[str, float | None] = field(default_factory=dict)

    @classmethod
    def of(cls, trace: Trace, at: Point) -> "Worst":
        """Of a single point."""
        node, volts = tightest(trace)
        return cls(node, volts, at, headline(trace), at)

    @property
    def points(self) -> list[Point]:
        """Those that need a closer look, the most telling first."""
        every = [*self.failing, *[self.score_at] * (self.score is not None), *[self.headroom_at] * bool(self.node)]
        return [at for k, at in enumerate(every) if at not in every[:k]] or [self.score_at]

    def to_json(self) -> dict[str, Any]:
        return {
            "headroom": {
                "node": self.node,
                "volts": self.volts,
                "at": self.headroom_at,
                "spice": self.spice.get("headroom"),
            },
            "score": {"value": self.score, "at": self.score_at, "spice": self.spice.get("score")},
            "runs": self.runs,
        }


def tightest(trace: Trace) -> tuple[str | None, float | None]:
    """The first node to clip, or else that with the least headroom, and its headroom."""
    node = min(trace.saturation[:1] or trace.nodes.values(), key=lambda node: node.headroom)
    return (node.node, node.headroom) if np.isfinite(node.headroom) else (None, None)


def headline(trace: Trace) -> float | None:
    return next(iter(trace.figures.values()), None)


def search(design: Design, schematic: Schematic, trial: int | None) -> Worst:
    with workers.pool() as pool:
        return _Search(design, schematic, trial, pool).worst()


@dataclass
class _Start:
    """A pattern search for the least value in one `column`, now at the point of number `best`."""

    column: int
    best: int
    step: float = _FIRST_STEP
    leap: Floats | None = None  # Every move that helped in the last round, taken at once.


class _Search:
    """Points are held as shares of the way across each range."""

    def __init__(self, design: Design, schematic: Schematic, trial: int | None, pool: workers.WorkerPool) -> None:
        from scipy.stats import qmc

        self.design, self.space = design, design.space
        size, (low, high) = len(self.space.free), self.space.bounds[:, self.space.free]
        inside = qmc.Sobol(size, seed=0).random(_INSIDE if size > 1 else _INSIDE // 2)
        own = (np.array([self.space.nominal, design.point(trial)])[:, self.space.free] - low) / (high - low)
        first = np.vstack([own, inside, self.space.spanning(_CORNERS * (1 + (size > 10)))])
        self.survey = Survey(design, schematic, trial, pool, self.space.within(first))
        self.shares, self.found = first, self.survey.run(self.space.within(first))

    @property
    def values(self) -> Floats:
        """(point, column): the score, and then each watched node's headroom. Less is worse."""
        scores = next((values[:, -1] for name, values in self.found.items() if name.startswith(FIGURE)), None)
        merit = np.zeros(len(self.shares)) if scores is None else self.design.network.merit(scores)
        volts = np.where(self.found["clipped"], 0.0, np.nan_to_num(self.found["volts"], nan=np.inf))
        return np.column_stack([np.where(self.found["outcome"] == 0, merit, -np.inf), volts])

    def _starts(self) -> list[_Start]:
        """The worst scores that lie well apart; and the nodes that would be tightest if they went on as they vary."""
        values, starts = self.values, list[_Start]()
        for k in np.argsort(values[:, 0], kind="stable").tolist() if self.design.network.scored else ():
            apart = all(
                np.abs(self.shares[k] - self.shares[each.best]).sum() > len(self.space.free) / 4 for each in starts
            )
            starts += [_Start(0, k)] * (apart and len(starts) < _SCORE_STARTS)
        for half in (self.shares[:, 0] < 0.5, self.shares[:, 0] >= 0.5) if starts else ():
            # A quiet input and a loud one fail in different ways, so each gets a start.
            k = int(np.where(half, values[:, 0], np.inf).argmin())
            starts += [_Start(0, k)] * all(each.best != k for each in starts)
        volts = values[np.isfinite(values).all(axis=1), 1:]
        if volts.size:
            hopes = volts.min(axis=0) - 0.5 * (np.median(volts, axis=0) - volts.min(axis=0))
            nodes = (node for node in np.argsort(hopes)[:_NODE_STARTS].tolist() if hopes[node] <= volts.min())
            starts += [_Start(1 + node, int(values[:, 1 + node].argmin())) for node in nodes]
        return starts

    def _moves(self, start: _Start) -> Floats:
        """Each coordinate a step either way, or from an end of its range a step inward and to the other end."""
        here = self.shares[start.best]
        lower, upper = (
            np.where(here == end, 1 - end, np.clip(here + side * start.step, 0, 1)) for end, side in ((0, -1), (1, 1))
        )
        moves = [np.where(np.eye(len(here), dtype=bool), each, here) for each in (lower, upper)]
        return np.vstack([*moves, here if start.leap is None else start.leap])

    def _climb(self) -> None:
        starts = self._starts()
        for done in range(_ROUNDS):
            progress.report("searching the conditions", done / _ROUNDS)
            values = self.values
            settled = (values[:, 0].min() == -np.inf, values[:, 1:].min(initial=1) == 0)  # Nothing is worse.
            starts = [start for start in starts if start.step >= _LAST_STEP and not settled[start.column > 0]]
            starts = starts[: (_MOST_RUNS - _FOLLOWED - len(values)) // (2 * len(self.space.free) + 1)]
            if not starts:
                return
            moves = np.array([self._moves(start) for start in starts])
            self._add(moves.reshape(-1, moves.shape[-1]))
            for k, start in enumerate(starts):
                self._advance(start, len(values) + k * moves.shape[1], moves[k])

    def _advance(self, start: _Start, first: int, moves: Floats) -> None:
        column, here = self.values[:, start.column], self.shares[start.best]
        now, tried = column[start.best], column[first : first + len(moves)]
        either = tried[:-1].reshape(2, -1)
        chosen = (
            moves[:-1].reshape(2, len(here), -1).diagonal(axis1=1, axis2=2)[either.argmin(axis=0), range(len(here))]
        )
        start.leap = np.where(either.min(axis=0) < now, chosen, here)
        gain = now - tried.min()
        if gain > 0:
            start.best = first + int(tried.argmin())
        if not gain > (_VOLTS_GAIN * np.max(column[np.isfinite(column)]) if start.column else _SCORE_GAIN * abs(now)):
            start.step /= 3.5

    def _add(self, shares: Floats) -> None:
        self.shares = np.vstack([self.shares, shares])
        self.found = joined([self.found, self.survey.run(self.space.within(shares))])

    def worst(self) -> Worst:
        self._climb()
        values, points = self.values, self.space.within(self.shares)
        room = values[:, 1:].min(axis=1, initial=np.inf)
        # Where several clip, the one that clips the most nodes says the most.
        by_room = np.lexsort((-self.found["clipped"].sum(axis=1), room))
        by_score, by_speed = np.argsort(values[:, 0], kind="stable"), np.argsort(-np.nan_to_num(self.found["speed"]))
        # What drifts is likeliest to at the corners, and where the weights still move fastest.
        corners = np.resize(np.flatnonzero((self.shares % 1 == 0).all(axis=1)), 8)
        order = [1, *np.column_stack([by_score[:8], by_room[:8], by_speed[:8], corners]).ravel().tolist()]
        if (excess := self.survey.excess(points, self.found)).max() > 0:
            order.insert(0, int(excess.argmax()))
        followed = list(dict.fromkeys([int(by_score[0]), int(by_room[0]), *order]))[:_FOLLOWED]
        failures = self.survey.failures(points[followed], _taken(self.found, followed))
        failing = [followed[flags.argmax()] for flags in failures.values() if flags.any()]
        score, watched = float(values[by_score[0], 0]), self.survey.batch.watched
        return Worst(
            watched[values[by_room[0], 1:].argmin()] if np.isfinite(room).any() else None,
            float(room.min()) if np.isfinite(room).any() else None,
            self.space.at(points[by_room[0]]),
            self.design.network.merit(score) if self.design.network.scored and np.isfinite(score) else None,
            self.space.at(points[by_score[0]]),
            tuple(self.space.at(points[k]) for k in dict.fromkeys(failing)),
            self.survey.runs,
            tuple(kind for kind, flags in failures.items() if flags.any()),
        )


def _taken(found: Arrays, places: list[int]) -> Arrays:
    return {name: values[places] for name, values in found.items()}
