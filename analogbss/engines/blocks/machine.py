"""Runs a lowered board from start to end, one bank of lanes at a time."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from analogbss import progress
from analogbss.circuit import noise
from analogbss.circuit.board import Board
from analogbss.circuit.loop import Loop
from analogbss.codegen.system import RUNAWAY
from analogbss.design.design import Design
from analogbss.engines import accuracy
from analogbss.engines.blocks import layout as at
from analogbss.engines.blocks import stepper
from analogbss.engines.blocks.lowering import Lowered, lower
from analogbss.engines.boards import unit_scales
from analogbss.jit.library import aligned
from analogbss.jit.values import kind_of
from analogbss.signals.stimulus import Stimulus
from analogbss.signals.waves import Floats

STEPS_PER_PERIOD = 32  # At the least, so that peaks are seen and no feature is stepped over.
_STEPS_PER_SAMPLE = 5  # With error control, which needs a few steps to see that a line is straight.
_LONGEST_LOG, _MOST_LOGGED = 2048, 1 << 20  # Entries and values between two tests of the loop.
_WORK_PER_CALL = 2e7  # Packs of blocks, between chances to show progress and to notice Ctrl-C.


@dataclass(frozen=True, eq=False)
class Bank:
    """What one run of the machine leaves, in volts. The last axis of each array is the lane."""

    outputs: NDArray  # (time, output, lane)
    weights: NDArray  # (kept time, weight, lane)
    probed: NDArray  # (time, value or extreme, probe), with no lane.
    outcome: NDArray
    stop_time: NDArray
    roughness: NDArray  # With even steps, the mean estimate of their errors.
    steps: int
    reached: float  # The time up to which the watches ran.
    lowered: Lowered
    memory: NDArray

    def watched(self, field: str, nodes: Sequence[str]) -> NDArray:
        """One of `layout.WATCH`, as (node, lane). Only a single lane times its contacts."""
        return self.lowered.watched(self.memory, field, nodes)


class Machine:
    """A board, or an array of `trials` of them, to be run `lanes` at a time.

    `points` (trial, coordinate) gives each trial its own level and mixing. The board is already at their ambient.
    `probes` are more nodes to sample, on a single lane.
    """

    def __init__(
        self,
        design: Design,
        board: Board,
        lanes: int = 1,
        trials: int = 1,
        watching: bool = True,
        points: Floats | None = None,
        probes: tuple[str, ...] = (),
    ) -> None:
        self.factors = (
            None if points is None else design.space.factors(points, design.stimulus) / design.stimulus.factors
        )
        self.design, self.board, self.lanes = design, board, lanes
        simplest = accuracy.without_idle_slew_limits(design, board)
        self._lowered = functools.cache(lambda even: _lowered(design, simplest, lanes, watching, probes, even))
        # A fresh array costs more in page faults than a bank's steps do in filling it.
        self._room = functools.cache(lambda purpose, shape, dtype: aligned(shape, dtype))
        self.loop = Loop.of(board, trials) if board.diagram.feedback else None

    def run(
        self,
        times: Floats,
        keeps: NDArray[np.bool_],
        first: int = 0,
        dtype: str = "float64",
        even_step: float = 0.0,
        noises: Sequence[int] = (),
    ) -> Bank:
        """The trials from `first` on. Sample their outputs at `times`, and their weights where `keeps`.
        The next run of this machine writes over both.

        With `even_step` there is no error control, and the caller must judge the result.
        `noises` gives each lane the random waves of a trial; without it, all have those of the design's stimulus.
        """
        stimulus, lanes = self.design.stimulus, self.lanes
        plan = (lowered := self._lowered(bool(even_step))).plan
        memory, (random, differences) = lowered.memory(first, dtype), _own_waves(stimulus, noises, lanes, dtype)
        outputs = self._room("outputs", (len(times), plan.outputs, lanes), dtype)
        weights = self._room("weights", (int(np.count_nonzero(keeps)), plan.weights, lanes), dtype)
        probed = np.empty((len(times) + 1, 3, plan.probes), dtype)  # With a row for any steps after the last sample.
        probed[:] = [[np.nan], [np.inf], [-np.inf]]
        entries = min(_MOST_LOGGED // (lanes * plan.weights) + 1, _LONGEST_LOG) if self.loop else 0
        log_times, log, times = (
            np.empty(entries),
            self._room("log", (entries, plan.weights, lanes), dtype),
            np.append(times, np.inf),
        )
        clock = self._clock(dtype, even_step, log_size=entries, own_waves=len(random), next_sample=times[0])
        factors = (
            np.empty(0, dtype)
            if self.factors is None
            else self.factors[first : first + lanes].T.astype(dtype, order="C")
        )
        advance = stepper.advance(
            plan, kind_of(dtype), stimulus.drive.outline, bool(len(random)), bool(factors.size)
        ).bind(
            *(
                memory,
                lowered.placement.table,
                *stimulus.drive.arrays,
                clock,
                noise.sequence() if plan.noisy else times,
            ),
            *(times, keeps.astype(np.int64), outputs, weights, log_times, log, random, differences, factors, probed),
            int(_WORK_PER_CALL * plan.pack / len(plan.nodes) / (1 + lanes / 8)),
        )
        outcome, stop_time, roughness = (
            lowered.view(memory, name)[0] for name in ("outcome", "stop_time", "roughness")
        )
        loop, state, unfinished = self.loop and self.loop.of_trials(slice(first, first + lanes)), clock[0], True
        while unfinished:
            unfinished = bool(advance())
            if loop and (logged := state["logged"]):
                # An implicit solver can sit on an unstable loop without noticing, so its poles are tested all along.
                entry = loop.first_unstable(np.moveaxis(log[:logged], 2, 0), unit_scales(self.board)[1])
                for lane in np.flatnonzero(outcome == at.RUNNING) if self.design.network.filtered_loop else ():
                    scales = unit_scales(self.board)[1]
                    found = self.design.system.first_unstable(log[:logged, :, lane].reshape(-1, *scales.shape) / scales)
                    entry[lane] = min((each for each in (entry[lane], found) if each >= 0), default=-1)
                unstable = (entry >= 0) & ((outcome == at.RUNNING) | (log_times[entry] < stop_time))
                outcome[unstable], stop_time[unstable] = at.LOOP_UNSTABLE, log_times[entry[unstable]]
                state["logged"], state["stopped"] = 0, outcome.all()
            progress.report("blocks", state["t"] / stimulus.duration)
        if state["credit"] < 0 and (outcome == at.RUNNING).any():
            raise accuracy.out_of_work("blocks", self.design, state["t"])
        progressed = roughness / max(state["estimates"], 1), int(state["steps"]), float(state["t"])
        return Bank(outputs, weights, probed[:-1], outcome, stop_time, *progressed, lowered, memory)

    def _clock(self, dtype: DTypeLike, even_step: float, **others: Any) -> NDArray[np.void]:
        design, board, stimulus = self.design, self.board, self.design.stimulus
        longest = even_step or min(
            stimulus.period / STEPS_PER_PERIOD, (stimulus.sample_period or np.inf) / _STEPS_PER_SAMPLE
        )
        settings = others | {
            "end": stimulus.duration,
            "period": stimulus.period,
            "instant": stimulus.instant,
            "longest": longest,
            # Both were fitted against far tighter solutions, so that the run as a whole keeps its tolerance.
            "tolerance": 0.33 * design.solver.tolerance * accuracy.step_share(design),
            "lag_tolerance": 0.2 * design.solver.tolerance**0.5,
            "precision": max(100 * np.finfo(dtype).eps, 1e-10),
            "ceiling": RUNAWAY * max((abs(board[node].scale) for node in board.diagram.weight_nodes), default=1),
            "refill": 1e5 / stimulus.period,
            "max_determinant_decay": len(board.diagram.feedback) * (20 * design.network.rate + stimulus.reset_rate),
            "step": longest,
            "back1": longest,
            "back2": 2 * longest,
            "credit": stepper.MOST_CREDIT,
            "noise_sample": -1,
        }
        return np.array([tuple(settings.get(name, 0) for name in stepper.CLOCK.names or ())], stepper.CLOCK)


def _lowered(design: Design, board: Board, lanes: int, watching: bool, probes: tuple[str, ...], even: bool) -> Lowered:
    lowered = lower(board, design.stimulus, lanes, watching, probes=probes, even=even)
    for node in board.diagram.filters:
        place = lowered.placement.places_of(node)
        lowered.view(lowered.image, "leeway")[place] = accuracy.leeway(design, board.diagram[node].rate)
    return lowered


def _own_waves(stimulus: Stimulus, trials: Sequence[int], lanes: int, dtype: DTypeLike) -> tuple[NDArray, NDArray]:
    """Each random wave, with what turns its place among all the samples into a row of the table; and the table."""
    random = {j: wave for j, wave in enumerate(stimulus.waves) if wave.redraw and len(trials)}
    if not random:
        return np.empty((0, 2), np.int64), np.empty(0, dtype)
    starts = np.cumsum([0, *(len(wave.values) for wave in random.values())])
    firsts, table = np.cumsum([0, *(len(wave.values) for wave in stimulus.waves)]), aligned((starts[-1], lanes), dtype)
    for wave, start in zip(random.values(), starts, strict=False):
        for lane, trial in enumerate(trials):
            table[start : start + len(wave.values), lane] = wave.amplitude * (
                wave.drawn(int(trial)).values - wave.values
            )
    return np.array([(j, start - firsts[j]) for j, start in zip(random, starts, strict=False)], np.int64), table
