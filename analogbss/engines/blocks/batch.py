"""Many boards at once: each trial is a lane, and a bank of lanes steps together."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analogbss.circuit.board import CONTACT, Board, Schematic
from analogbss.circuit.lag import Lag
from analogbss.design.design import Design
from analogbss.engines.blocks import layout as at
from analogbss.engines.blocks import pilot
from analogbss.engines.blocks.machine import Bank, Machine
from analogbss.engines.blocks.pilot import Stepping
from analogbss.engines.boards import unit_scales
from analogbss.engines.scoring import Scoring, by_window, nearest
from analogbss.networks.base import Scorer
from analogbss.networks.score import SeparationScorer
from analogbss.signals.stimulus import Stimulus
from analogbss.signals.waves import Floats

BANK = 64  # The most lanes that run together.
FIGURE = "figure "  # Starts the name of each array of scores.

_CHECKPOINTS = 50
_MOST_KEPT = 1 << 15  # Values of the weights in the scored windows, for each board.
_MOST_NOISE = 4_000_000  # Samples. A bank takes 128 bytes for each.
_SETTLED = 0.05

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Batch:
    """Runs any of a design's trials. Everything that a worker needs is in here, so it can be sent anywhere.

    With `points` (trial, coordinate), every trial is the `one` board, at each of them. None is the nominal board.
    Trial 0 is the board of number `first`.
    """

    design: Design
    schematic: Schematic
    seed: int
    points: Floats | None = None
    one: int | None = 0
    first: int = 0

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached_property
    def watched(self) -> tuple[str, ...]:
        built, ruled = self.schematic, self.schematic.parts.components  # The electrical rules read every peak.
        return tuple(b.name for b in built.diagram.blocks if built.part(b).limit or (ruled and b.kind != "control"))

    @cached_property
    def scoring(self) -> Scoring:
        return Scoring.of(self.design, Lag.of(self.schematic.nominal))

    @cached_property
    def sampling(self) -> tuple[Floats, NDArray[np.bool_], NDArray[np.intp]]:
        """The times to sample, those at which to keep the weights, and the places of those to score."""
        scoring = self.scoring
        checkpoints = np.linspace(0, self.design.stimulus.duration, _CHECKPOINTS + 1)
        stride = math.ceil(len(scoring.times) * self.design.system.initial.size / _MOST_KEPT)
        kept = np.concatenate([checkpoints, scoring.times[::stride], [window.end for window in scoring.windows]])
        times = scoring.with_times(checkpoints)
        return times, np.isin(times, kept), np.searchsorted(times, scoring.times)

    @cached_property
    def scorers(self) -> list[Scorer]:
        return self.scoring.scorers(self.design.stimulus)

    @cached_property
    def _speed(self) -> Callable[[Floats, Floats], Floats]:
        return self.scoring.speedometer(self.sampling[0][self.sampling[1]])

    def boards(self, trials: NDArray[np.int64]) -> tuple[Board, Floats | None]:
        """With their points, unless all are at the design's own."""
        design, schematic = self.design, self.schematic
        if self.points is None and not design.varied:
            return schematic.drawn(self.seed, trials), None
        points = design.points(trials) if self.points is None else self.points.take(trials, axis=0, mode="clip")
        ambient = design.space.ambient(points)
        if self.points is None:
            return schematic.drawn(self.seed, trials, ambient), points
        return schematic.build(ambient=ambient) if self.one is None else schematic.drawn(
            self.seed, self.one, ambient
        ), points

    def at(self, points: Floats) -> "Batch":
        """What it has worked out about its signals stays."""
        other = copy.copy(self)
        vars(other).update(vars(self), points=points)
        return other

    def until(self, end: float) -> "Batch":
        design = self.design.until(end)
        if self.points is not None:
            design = design.driven_by(design.stimulus.frozen(self.one or 0))
        return replace(self, design=design)

    def stepping(self) -> Stepping:
        """Trials go one by one, with error control, where a bank's noise would fill the memory."""
        if self._alone:
            return Stepping(single=False)
        return pilot.choose(self.design, self.boards, self.schematic, bool(self.watched))

    @cached_property
    def _alone(self) -> bool:
        return sum(len(wave.values) for wave in self.design.stimulus.waves if wave.redraw) > _MOST_NOISE

    def run(self, trials: Sequence[int], stepping: Stepping) -> Arrays:
        """Each array's first axis is the trial. A bank that is not full is filled with the trials after its last."""
        (times, keeps, _), width = self.sampling, 1 if self._alone else pilot.lanes_for(self.schematic, stepping)
        numbers = np.append(trials, trials[-1] + 1 + np.arange(-len(trials) % width)).astype(np.int64) + self.first
        (board, points), design = (
            self.boards(numbers),
            pilot.tightened(self.design) if stepping.tighter else self.design,
        )
        machine = Machine(design, board, width, len(numbers), bool(self.watched), points)
        rails, banks = self._rails(board, len(numbers)), []
        for lanes in (slice(first, first + width) for first in range(0, len(numbers), width)):
            for even in dict.fromkeys((stepping.even, 0.0)):
                bank = machine.run(
                    times,
                    keeps,
                    lanes.start,
                    "float64" if self._alone else stepping.precision,
                    even,
                    numbers[lanes].tolist(),
                )
                if (bank.roughness <= stepping.roughest).all() and not bank.outcome.any():
                    break
            with np.errstate(all="ignore"):  # Lanes that stopped hold anything.
                lowest, highest = (bank.watched(name, self.watched) for name in ("lowest", "highest"))
                bottom, top = rails[..., lanes]
                clipped, room = (lowest <= bottom) | (highest >= top), np.minimum(lowest - bottom, top - highest)
                # As a share of the distance between the rails.
                found = self._scored(bank, board, numbers[lanes], None if points is None else points[lanes]) | {
                    "headroom": (room / (top - bottom)).astype(np.float16).T
                }
                if self.schematic.parts.components:
                    found["peak"] = np.maximum(-lowest, highest).astype(np.float16).T
                if self.points is not None:
                    found["volts"] = np.where(clipped, 0.0, room).T
            for values in found.values() if bank.outcome.any() else ():
                values[bank.outcome != at.RUNNING] = np.nan
            banks.append(found | {"outcome": bank.outcome.astype(np.int8), "clipped": clipped.T})
        return {name: values[: len(trials)] for name, values in joined(banks).items()}

    def _scored(self, bank: Bank, board: Board, numbers: NDArray[np.int64], points: Floats | None) -> Arrays:
        (times, keeps, places), scoring, stimulus = self.sampling, self.scoring, self.design.stimulus
        (output_scales, weight_scales), t = unit_scales(board), times[keeps]
        units = (1 / weight_scales).reshape(-1, 1)

        def weights_at(when: Any) -> Floats:
            return bank.weights[nearest(t, when)] * units

        finals = [weights_at(window.end).T.reshape(-1, *weight_scales.shape) for window in scoring.windows]
        outputs = [bank.outputs.take(places[part], axis=0) for part in scoring.parts]

        def scored(scorers: list[Scorer], lanes: slice) -> Arrays:
            pieces = zip(scorers, outputs, finals, strict=True)
            return by_window(
                [_figures(scorer, y[..., lanes], output_scales, weights[lanes]) for scorer, y, weights in pieces]
            )

        # A separator is scored against its sources at any gain. Any other score may read the inputs themselves.
        scaled = None if self.design.network.separates else points
        if stimulus.random or scaled is not None:
            stimuli = map(stimulus.drawn, numbers.tolist())
            if scaled is not None:
                stimuli = map(Stimulus.scaled, stimuli, self.design.space.factors(scaled, stimulus))
            own = map(scoring.scorers, stimuli)
            figures = joined([scored(scorers, slice(lane, lane + 1)) for lane, scorers in enumerate(own)])
        else:
            figures = scored(self.scorers, slice(None))
        checkpoints = np.linspace(0, stimulus.duration, _CHECKPOINTS + 1)
        return {
            "final_weights": finals[-1].copy(),
            "settling_time": _settling_times(checkpoints, weights_at(checkpoints)),
            "speed": self._speed(bank.weights, units),
            **{FIGURE + name: values for name, values in figures.items()},
        }

    def _rails(self, board: Board, count: int) -> Floats:
        """Where contact begins, as (low or high, watched node, trial)."""
        rails = np.empty((2, len(self.watched), count))
        for k, node in enumerate(self.watched):
            rails[0, k], rails[1, k] = board[node].contact(CONTACT)
        return rails


def _figures(scorer: Scorer, volts: Floats, scales: Floats, weights: Floats) -> Arrays:
    """The score of a separator is the one that is taken most, and takes its samples as they are."""
    return (
        scorer(volts, weights, scales)
        if isinstance(scorer, SeparationScorer)
        else scorer(volts / scales[:, None], weights)
    )


def joined(parts: list[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _settling_times(t: Floats, weights: Floats) -> Floats:
    """When weights (time, weight, lane) last stray from their final level, by more than a twentieth of their
    travel and more than their own ripple."""
    late = t >= 0.8 * t[-1]
    distance = np.abs(weights - weights[late].mean(axis=0)).max(axis=1)
    band = np.maximum(_SETTLED * distance.max(axis=0), 2 * distance[late].max(axis=0))
    last = np.where(distance > band, np.arange(len(t))[:, None], 0).max(axis=0)
    before, after = np.take_along_axis(distance, np.array([last, last + 1]), axis=0)
    return t[last] + np.diff(t)[last] * np.where(before > band, (before - band) / (before - after), 0)
