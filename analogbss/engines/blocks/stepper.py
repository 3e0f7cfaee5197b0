"""The code that steps a plan through time, with one evaluation for each step. All lanes share the step."""

import itertools
import math
from typing import Any

import numpy as np

from analogbss.circuit import noise
from analogbss.circuit.blocks.integrator import CONNECTED, RESETTING
from analogbss.engines.blocks import adams, lags, watch
from analogbss.engines.blocks import layout as at
from analogbss.engines.blocks.adams import Step
from analogbss.engines.blocks.evaluation import Evaluation, Moment, prepare_noise, prepare_poles
from analogbss.engines.blocks.layout import Plan
from analogbss.engines.blocks.memory import Frame, Memory
from analogbss.jit.functions import any_lane, clip, floor, maximum, minimum, where
from analogbss.jit.kernel import Kernel, Loop, Record
from analogbss.jit.library import generated
from analogbss.jit.values import INTEGER, Number, Pointer
from analogbss.signals.drive import Driver, Outline

_SETTINGS = ("end", "period", "instant", "longest", "tolerance", "lag_tolerance", "precision", "ceiling", "refill")
# `back1` and `back2` are the times since the two points before t. `credit` is the work budget, in steps.
_TIMES = (
    "max_determinant_decay",
    "t",
    "step",
    "back1",
    "back2",
    "target",
    "credit",
    "gamma",
    "next_sample",
    "next_log",
)
_FLAGS = ("jumps", "cornered", "stopped")
_COUNTS = ("sample", "kept", "steps", "accepted", "logged", "log_size", "estimates", "noise_sample", "own_waves")
_PAUSES = ("until_estimate", "until_log")
CLOCK = np.dtype([(name, "f8") for name in _SETTINGS + _TIMES] + [(name, "i8") for name in _FLAGS + _COUNTS + _PAUSES])

MOST_CREDIT = 3e6
_TAPER = 0.005  # Of the time to the nearer end of the run: the longest of the even steps there.
_STEPS_PER_ESTIMATE = 11  # Of the error of even steps. A prime, so that it keeps step with no signal's samples.
_COLLAPSE = 30.0
_STEPS_PER_LOOP_TEST = 6  # Five tests a period or more, which finds the crests of the weights' ripple.
_MOST_LOOP_TESTS = 20  # In a period. The weights barely move over the many steps that an edge takes.
_CONTACT_RESOLUTION = 1e-3  # A first contact is located to this share of its time.
_SAME = 1e-7  # Steps that differ by less than this share are equal but for rounding.


@generated
def advance(kernel: Kernel, plan: Plan, kind: str, outline: Outline, own_waves: bool, own_gains: bool) -> Number:
    """Takes up to a given number of steps, and returns whether there are more to take."""
    return _Stepper(kernel, plan, kind, outline, own_waves, own_gains).run()


class _Stepper:
    def __init__(
        self, kernel: Kernel, plan: Plan, kind: str, outline: Outline, own_waves: bool, own_gains: bool
    ) -> None:
        self.kernel, self.plan, self.memory, self.driver = (
            kernel,
            plan,
            Memory(kernel, plan, kind),
            Driver(kernel, outline),
        )
        self.clock: Any = Record(kernel, kernel.array_argument(), CLOCK)
        self.noise = kernel.array_argument()
        # The times to sample, which end with infinity; whether to keep the weights at each; and room for both.
        self.times, self.keeps = kernel.array_argument(), kernel.array_argument(INTEGER)
        self.outputs, self.weights = kernel.array_argument(kind), kernel.array_argument(kind)
        # Times and weights for the test of the loop's poles. The caller empties them.
        self.log_times, self.log = kernel.array_argument(), kernel.array_argument(kind)
        # Each random wave, with the row of the table at which each lane's difference from its samples starts.
        self.random, self.differences = kernel.array_argument(INTEGER), kernel.array_argument(kind)
        self.factors = kernel.array_argument(kind)  # (wave, channel, lane): on the gains of the mixing.
        self.probed = kernel.array_argument(kind)  # (sample, value or extreme, probe), of a single lane.
        self.most_steps, self.own_waves, self.own_gains = kernel.argument(), own_waves, own_gains

    def run(self) -> Number:
        kernel, clock = self.kernel, self.clock
        left, unfinished = kernel.variable(self.most_steps), kernel.variable(True)
        with kernel.loop() as loop:
            loop.leave_if(left.value <= 0)
            left.value -= 1
            sampling = (clock.next_sample <= clock.t) & (clock.t > 0.0)
            t, restart = kernel.variable(clock.next_sample), kernel.variable(False)
            with kernel.when(~sampling):
                with kernel.when((clock.t >= clock.end) | (clock.credit < 0.0) | (clock.stopped > 0), rarely=True):
                    unfinished.value = False
                    loop.leave_if(True)
                t.value, restart.value = self._next_time()
            self._instant(loop, t.value, sampling, restart.value)
        clock.save()
        return unfinished.value

    def _next_time(self) -> tuple[Number, Number]:
        """Steps land on every corner of the stimulus. A jump is crossed in one instant, and history restarts."""
        kernel, clock = self.kernel, self.clock
        clock.steps, clock.credit = clock.steps + 1, clock.credit - 1.0
        t, restart = kernel.variable(clock.t + clock.step), kernel.variable(False)
        with kernel.when(clock.target - clock.t <= 4.0 * clock.step):
            arrived = clock.t >= clock.target
            restart.value = (clock.t <= 0.0) | arrived & (clock.jumps > 0)
            with kernel.when(arrived & ~restart.value):
                corner, jumps = self.driver.next_break(clock.t, 2.0 * clock.instant)
                clock.cornered, clock.jumps = clock.t > 3.0 * clock.instant, jumps
                clock.target = minimum(corner - where(jumps, clock.instant, 0.0), clock.end)
            remaining = clock.target - clock.t
            steps = -floor(1e-6 - remaining / clock.step)
            t.value = where(steps > 4.0, t.value, where(steps > 1.0, clock.t + remaining / steps, clock.target))
            with kernel.when(restart.value, rarely=True):
                t.value, clock.jumps = clock.t + where(clock.t > 0.0, 2.0, 1.0) * clock.instant, 0
        return t.value, restart.value

    def _instant(self, loop: Loop, t: Number, sampling: Number, restart: Number) -> None:
        kernel, clock, memory, plan = self.kernel, self.clock, self.memory, self.plan
        h = t - clock.t
        step, gamma = self._coefficients(h)
        place, *history = (
            (memory.frame((clock.accepted + (plan.frames - age)) % plan.frames) for age in range(4))
            if plan.frames > 1
            else [memory.frame(0)]
        )
        frame = Frame(memory, place, plan.watching)
        # The waves come first, so that their long chain of operations runs beside the prediction.
        controls = self._drive(frame, t)
        noise_share = self._noise(t) if plan.noisy else 0.0
        adams.predict(frame, step)

        def evaluation(frame: Frame, gamma: Number, weights: tuple[Number, Number], prepared: bool) -> Evaluation:
            precision = maximum(clock.precision, 1e-3 * clock.tolerance / memory["loop_gain"])
            softness = where(restart, 0.0, 1.0) if plan.even and prepared else None
            now = Moment(tuple(history), gamma, weights, prepared, noise_share, softness, controls, precision)
            return Evaluation(frame, now, lambda k: self._extrapolated(k, step))

        with kernel.when(sampling):
            shown = frame.branch(kept=True)
            between = evaluation(shown, clock.back1, lags.weights(h, clock.back1, clock.back1, clock.back2), False)
            between.outputs()
            if plan.probes:
                between.remaining()
                self._copy(shown, "probes", plan.probes, self.probed, 3 * clock.sample + at.VALUE)
            self._sample(shown)
            loop.repeat_if(True)
        if plan.frames > 1:
            with kernel.when(abs(gamma - clock.gamma) > _SAME * gamma, rarely=True):
                prepare_poles(memory, gamma)
                clock.gamma = gamma
        carried = where(clock.t > 0.0, (h - gamma) * step.first_ratio / h, 0.0)
        whole = evaluation(frame, gamma, (carried, 0.0), True)
        whole.outputs()
        whole.slopes()
        if plan.even:
            following = self._even_step(frame, tuple(history), step, t, restart)
        else:
            following = self._controlled_step(loop, frame, tuple(history), step, h, restart)
        clock.step = maximum(where(restart, maximum(0.125 * clock.step, clock.instant), following), 0.1 * clock.instant)
        self._commit(frame, tuple(history), step, h, restart)
        clock.t = t
        if plan.probes:
            watch.envelope(frame, self.probed + clock.sample * (3 * plan.probes))
        if plan.feedback:
            self._log(loop, frame)

    def _coefficients(self, h: Number) -> tuple[Step, Number]:
        """Those of Adams' method in the memory's own precision, and the poles' gamma. Most steps need no division."""
        kernel, clock = self.kernel, self.clock
        found = [kernel.variable(each) for each in (*Step.even(h), 2 / 3 * h)]
        with kernel.when((abs(h - clock.back1) + abs(h + h - clock.back2) > _SAME * h) | (clock.t <= 0.0)):
            gamma = where(clock.t > 0.0, h * (h + clock.back1) / (2.0 * h + clock.back1), lags.SETTLED)
            for variable, each in zip(found, (*Step.uneven(h, clock.back1, clock.back2), gamma), strict=True):
                variable.value = each
        return Step(*(variable.value.to(self.memory.kind) for variable in found[:-1])), found[-1].value

    def _drive(self, frame: Frame, t: Number) -> dict[str, Number]:
        kernel, outline, lanes = self.kernel, self.driver.outline, self.plan.lanes
        waves, channels = kernel.array(len(outline.forms)), outline.channels
        inputs = self.driver.inputs(t, waves)
        frame.write(at.UNITY, 1.0, 1)
        frame.write(at.GATE, inputs.gate, 1)
        if lanes == 1 and not self.own_waves and not self.own_gains:
            frame.write(at.CHANNELS, inputs.x, channels)
            return {CONNECTED: inputs.connected, RESETTING: inputs.resetting}
        shared = inputs.x.to(self.memory.kind)
        x = [kernel.variable(self.memory.lanes(0.0 if self.own_gains else shared[k])) for k in range(channels)]

        def mix(wave: Number, gains: Number, value: Number) -> None:
            for k in range(channels):
                factor = self.factors.load((wave * channels + k) * lanes, lanes) if self.own_gains else 1.0
                x[k].value += gains[k] * value * factor

        for wave in kernel.each(0, outline.mixed, most_unrolled=8) if self.own_gains else ():
            mix(wave, (self.driver.gains(wave, t) * waves[wave]).to(self.memory.kind), 1.0)
        for k in kernel.range(0, self.clock.own_waves) if self.own_waves else ():
            sample, along = self.driver.position(wave := self.random[2 * k], t)
            before, after = (
                self.differences.load((self.random[2 * k + 1] + sample + j) * lanes, lanes) for j in (0, 1)
            )
            mix(wave, self.driver.gains(wave, t), before + along * (after - before))
        for channel in range(channels):
            frame.write(at.CHANNELS + channel, x[channel].value, 1)
        return {CONNECTED: inputs.connected, RESETTING: inputs.resetting}

    def _noise(self, t: Number) -> Number:
        """Returns the share of the way from one of its samples to the next."""
        position = t * (noise.SAMPLES_PER_PERIOD / self.clock.period)
        sample = position.to(INTEGER)
        with self.kernel.when(~sample.equals(self.clock.noise_sample)):
            prepare_noise(self.memory, self.noise, sample % noise.LENGTH)
            self.clock.noise_sample = sample
        return position - sample

    def _extrapolated(self, k: Number, step: Step) -> Number:
        solution = self.memory.load("solution", k, 1)
        return solution + step.first_ratio * (solution - self.memory.load("earlier", k, 1))

    def _copy(self, frame: Frame, table: str, count: int, room: Pointer, index: Number) -> None:
        """A row of −1 is a weight that is fixed at zero, as the room already is."""
        lanes, room = self.plan.lanes, room + index * (count * self.plan.lanes)
        if table == "weights" and self.plan.unrolled:  # Their rows are known, and mostly follow one another.
            pack, rows = self.plan.pack, self.plan.weight_rows
            for offset, run in itertools.groupby(range(count), lambda k: rows[k] - k if rows[k] >= 0 else None):
                places = list(run) if offset is not None else []
                for k in places[::pack]:
                    width = min(pack, places[-1] + 1 - k)
                    room.store(k * lanes, frame.stored(rows[k], width), width * lanes)
            return
        for k in self.kernel.each(0, count):
            with self.kernel.when((row := self.memory.table[k + self.plan.tables[table]]) >= 0):
                room.store(k * lanes, frame.stored(row, 1), lanes)

    def _sample(self, frame: Frame) -> None:
        clock = self.clock
        self._copy(frame, "outputs", self.plan.outputs, self.outputs, clock.sample)
        with self.kernel.when(self.keeps[clock.sample] > 0):
            self._copy(frame, "weights", self.plan.weights, self.weights, clock.kept)
            clock.kept += 1
        clock.sample += 1
        clock.next_sample = self.times[clock.sample]

    def _log(self, loop: Loop, frame: Frame) -> None:
        clock = self.clock
        clock.until_log -= 1
        with self.kernel.when((clock.until_log <= 0) & (clock.t >= clock.next_log)):
            clock.next_log = clock.t + clock.period / _MOST_LOOP_TESTS
            self.log_times[clock.logged] = where(clock.accepted > 1, clock.t, 0.0)
            self._copy(frame, "weights", self.plan.weights, self.log, clock.logged)
            clock.logged, clock.until_log = clock.logged + 1, _STEPS_PER_LOOP_TEST
            loop.leave_if(clock.logged >= clock.log_size)

    def _error(self, frame: Frame, history: tuple[Pointer, ...], step: Step, restart: Number) -> tuple[Number, Number]:
        """Each running lane's error over what is allowed, and whether it cannot go on at any step."""
        kernel, clock, memory = self.kernel, self.clock, self.memory
        adams.raise_peak(memory)
        runaway = (memory["peak"] > clock.ceiling) & (memory["outcome"] <= at.RUNNING)
        with kernel.when(any_lane(runaway), rarely=True):
            self._stop(runaway, at.DIVERGED)
        running, failing = memory["outcome"] <= at.RUNNING, kernel.variable(memory["loop_failed"] > 0.0)
        error = kernel.variable(memory.lanes(0.0))
        with kernel.when(~restart):
            error.value = adams.error(memory, step, clock.tolerance.to(memory.kind))
            failing.value |= error.value > 1.0
            if self.plan.frames > 1:
                spacing = (clock.back1 / (clock.back2 - clock.back1)).to(memory.kind)
                lagging = lags.error(frame, history, step, spacing, clock.period)
                error.value = maximum(lagging * (1.0 / clock.lag_tolerance).to(memory.kind), error.value)
            error.value = where(running, error.value, 0.0)
        return error.value, running & failing.value

    def _even_step(self, frame: Frame, history: tuple[Pointer, ...], step: Step, t: Number, restart: Number) -> Number:
        """Takes note of this step, and returns the next. Errors cancel only along the way, so both ends taper."""
        kernel, clock, memory = self.kernel, self.clock, self.memory
        clock.until_estimate -= 1
        with kernel.when(clock.until_estimate <= 0, rarely=True):
            error, _ = self._error(frame, history, step, restart)
            memory["roughness"] += where(memory["loop_failed"] > 0.0, math.inf, error)
            clock.until_estimate, clock.estimates = _STEPS_PER_ESTIMATE, clock.estimates + 1
        if self.plan.watching:  # Each frame is watched before it is written over, all of them at once.
            frames = self.plan.frames
            due = ((clock.accepted + 1) % frames).equals(0) | restart | (t >= clock.end)
            with kernel.when(due & ((clock.t > 0.0) | (frames == 1))):  # The first instant has no history.
                watch.stretch(frame, history)
        tapered = clip(_TAPER * minimum(clock.t, clock.end - clock.t), 0.25 * clock.longest, clock.longest)
        return minimum(1.5 * clock.step, tapered)

    def _controlled_step(
        self, loop: Loop, frame: Frame, history: tuple[Pointer, ...], step: Step, h: Number, restart: Number
    ) -> Number:
        """Goes back for a shorter step if this will not do, stops the lanes that cannot go on, and returns the next.

        Errors go as h⁴. Changing the step seldom, and by set factors, keeps it near even, where errors cancel best.
        They are chosen by branches, so that the processor starts on the next step before this one is judged.
        """
        kernel, clock, memory, plan = self.kernel, self.clock, self.memory, self.plan
        error, failing = self._error(frame, history, step, restart)
        with kernel.when(any_lane(failing | (error > 1.0)), rarely=True):
            with kernel.when(~restart & (h > 0.2 * clock.instant)):
                clock.step = h * where(any_lane(error > 100.0), 0.2, 0.6)
                loop.repeat_if(True)
            looped = (memory["loop_failed"] > 0.0) | (memory["loop_gain"] > 1e3)
            self._stop(failing, where(looped, memory.lanes(at.LOOP_UNSTABLE), at.DIVERGED))
        if plan.watching:
            watch.stretch(frame)
        if plan.watching and plan.limited and plan.lanes == 1:
            with kernel.when(watch.touching(frame), rarely=True):
                coarse = ~restart & (h > maximum(_CONTACT_RESOLUTION * clock.t, clock.instant))
                with kernel.when(coarse & watch.touching(frame, first_time=True)):
                    clock.step = 0.5 * h
                    loop.repeat_if(True)
                watch.dwell(frame, where(clock.t > 0.0, clock.t + h, 0.0), h)
        following = kernel.variable(clock.step)
        with kernel.when(any_lane(error > 0.5), rarely=True):
            following.value = 0.85 * h
        with kernel.when(~any_lane(error > 0.1), rarely=True):
            grown = clock.step * where(any_lane(error > 3e-3), 1.15, 2.0)
            following.value = minimum(minimum(grown, 2.0 * h), clock.longest)
        return following.value

    def _stop(self, lanes: Number, outcome: Number) -> None:
        memory = self.memory
        memory["outcome"] = where(lanes, outcome, memory["outcome"])
        memory["stop_time"] = where(lanes, self.clock.t, memory["stop_time"])
        self.clock.stopped = ~any_lane(memory["outcome"] <= at.RUNNING)

    def _commit(self, frame: Frame, history: tuple[Pointer, ...], step: Step, h: Number, restart: Number) -> None:
        kernel, clock, memory = self.kernel, self.clock, self.memory
        adams.commit(memory, step, clock.cornered > 0)
        for k, (_, node) in enumerate(self.plan.feedback) if not self.plan.loop_is_linear else ():
            solved = frame.read([node])
            solved = where(abs(solved) < 1e30, solved, 0.0)
            memory.store("earlier", k, where(restart, solved, memory.load("solution", k, 1)), 1)
            memory.store("solution", k, solved, 1)
        clock.back1, clock.back2 = h, h + clock.back1
        with kernel.when(restart, rarely=True):
            adams.forget(memory)
            lags.forget(frame, history)
            clock.back1, clock.back2 = clock.step, 2.0 * clock.step
            memory["low_determinant"] = where(clock.t > 0.0, memory["low_determinant"], memory["determinant"])
        if self.plan.feedback:
            # Rule (5) can touch a singular I + W and bounce off. A slow approach is only a badly conditioned mixture.
            low, determinant = memory["low_determinant"], memory["determinant"]
            memory["low_determinant"] = clip(determinant, low * (1.0 - h * clock.max_determinant_decay), low)
            with kernel.when(any_lane(_COLLAPSE * determinant < low), rarely=True):
                self._stop((_COLLAPSE * determinant < low) & (memory["outcome"] <= at.RUNNING), at.LOOP_UNSTABLE)
        clock.cornered, clock.accepted = 0, clock.accepted + 1
        clock.credit = minimum(clock.credit + h * clock.refill, MOST_CREDIT)
