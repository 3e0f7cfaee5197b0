"""The code for one instant of a circuit: each block's law, its output stage, and the feedback loop with its limits."""

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from analogbss.circuit import expression as ex
from analogbss.circuit import noise
from analogbss.circuit.blocks import KINDS, integrator
from analogbss.codegen.arrays import ELEMENTWISE, scalar
from analogbss.codegen.elimination import LinearSystem
from analogbss.engines.blocks import layout as at
from analogbss.engines.blocks.layout import Group
from analogbss.engines.blocks.memory import Frame, Memory
from analogbss.jit.functions import any_lane, clip, where
from analogbss.jit.values import FLAG, INDEX, Number, Pointer

_NEWTON_STEPS = 6
_MOST_STEPS = 400
_TINY = 1e-30


@dataclass(frozen=True, eq=False)
class Moment:
    """What the blocks need to know of time.

    A pole τ v′ = target − v is stepped implicitly, with v′ = (v − base) / gamma, so that it may be any speed. Its base
    is its last value plus the `weights` times its last two changes, from the frames of the `history`, latest first.
    `prepared` says that `prepare_poles` has been given this gamma. `softness` is 1 where a comparator is to give its
    mean over the step, and None where it keeps no history.
    """

    history: tuple[Pointer, ...]
    gamma: Number
    weights: tuple[Number, Number]
    prepared: bool
    noise_share: Number
    softness: Number
    controls: Mapping[str, Number]
    precision: Number


def prepare_poles(memory: Memory, gamma: Number) -> None:
    gamma = gamma.to(memory.kind)
    for group in (group for group in memory.plan.groups if "lag" in group.has):
        for k in memory.packs(group.count, unrolled=False):
            for name, value in _pole(memory, group, k, gamma).items():
                memory.store(group.has[name], k, value)


def _pole(memory: Memory, group: Group, k: Number, gamma: Number) -> dict[str, Number]:
    """The share of the way to its target that it goes in the step, and the most that it can slew."""
    slewing = {"most": gamma * memory.load(group.has["slew"], k)} if "slew" in group.has else {}
    return {"share": gamma / (gamma + memory.load(group.has["lag"], k)), **slewing}


def prepare_noise(memory: Memory, sequence: Pointer, sample: Number) -> None:
    """Each block's noise at that sample and the next, and each lane's sign at them."""
    reversals = memory["reversals"].to(INDEX)
    for name, index in (("sign_before", sample), ("sign_after", sample + 1)):
        memory[name] = where((reversals * index.to(INDEX) & noise.REVERSAL_SPAN).equals(0), memory.lanes(1.0), -1.0)
    for group in (group for group in (*memory.plan.groups, *memory.plan.integrators) if "noise" in group.has):
        for k in memory.kernel.each(0, group.count):
            here = sequence + (sample + memory.table[k + (group.table + len(group.inputs) * group.count)])
            for name, value in (("noise_before", here[0]), ("noise_after", here[1])):
                memory.store(group.has[name], k, memory.load(group.has["noise"], k, 1) * value.to(memory.kind), 1)


class Evaluation:
    """Works out the nodes of a frame, from its states and its inputs."""

    def __init__(self, frame: Frame, now: Moment, guesses: Any) -> None:
        """`guesses(k)` is where the search for feedback node k starts."""
        self.frame, self.now, self.guesses = frame, now, guesses
        self.memory, self.plan, self.kernel = frame.memory, frame.plan, frame.memory.kernel
        self._unlimited: dict[int, Number] = {}  # Whether the block at a row of the loop was clear of its limits.
        if self.plan.noisy:
            self.noises = (
                (1.0 - now.noise_share) * self.memory["sign_before"],
                now.noise_share * self.memory["sign_after"],
            )

    def outputs(self) -> None:
        self._phase(at.FEEDING)
        if self.plan.feedback:
            if self.plan.loop_is_linear:
                self._linear_loop()
            elif self.plan.even and self.plan.unrolled and self.plan.pack == 1:
                self._single_pass()
            else:
                self._newton()
        self._phase(at.SHOWN)

    def remaining(self) -> None:
        """After the outputs: the nodes that only the slopes need."""
        self._phase(at.LEARNING)

    def slopes(self) -> None:
        """After the outputs. Leaves each state's in `new_slope`."""
        self.remaining()
        for group in self.plan.integrators:
            for k in self.memory.packs(group.count):
                drive, symbols = self._law(group, k)
                state = k + group.first
                symbols |= {
                    "drive": drive,
                    "state": self.frame.read([state + j for j in range(self.plan.pack)])
                    if isinstance(k, int)
                    else self.frame.stored(state),
                }
                slope = scalar(integrator.motion(list(group.has)), ChainMap(symbols, dict(self.now.controls)))
                if "slew" in symbols:
                    slope = clip(slope, -symbols["slew"], symbols["slew"])
                self.memory.store("new_slope", state - self.plan.states.start, slope)

    def _phase(self, phase: int, closing: bool = True) -> None:
        for group in self.plan.groups:
            if group.phase == phase and (closing or not group.closes_loop):
                for k in self.memory.packs(group.count):
                    self._block(group, k)

    def _law(self, group: Group, k: Number) -> tuple[Number, dict[str, Number]]:
        """With its noise, and the values of all its symbols. LLVM drops those that nothing uses."""
        kind, pins = KINDS[group.kind], len(group.inputs)
        symbols = {name: self.memory.load(field, k) for name, field in group.fields}
        symbols |= zip(kind.pins(pins), self.frame.inputs(group, k), strict=True)
        printers = ELEMENTWISE
        if group.curve == "sign" and self.now.softness is not None:
            printers = ELEMENTWISE | {"sign": lambda argument: self._mean_sign(group, k, argument)}
        value = scalar(kind.expression(pins, group.curve, group.law), symbols, printers)
        if "noise" in symbols:
            value = value + symbols["noise_before"] * self.noises[0] + symbols["noise_after"] * self.noises[1]
        return value, symbols

    def _mean_sign(self, group: Group, k: Number, argument: Number) -> Number:
        """Over a step about this instant, with the argument on a straight line. Steps then need not find the edge.

        This is first-order antiderivative antialiasing (Parker, Zavalishin and Le Bivic, 2016), centred on the sample.
        """
        memory = self.memory
        swing = (argument - memory.load(group.has["argument"], k)) * self.now.softness
        memory.store(group.has["argument"], k, clip(argument, -1 / _TINY, 1 / _TINY))
        if "delay" in group.has:  # Gamma is two thirds of an even step.
            argument -= swing * memory.load(group.has["delay"], k) * (2 / 3 / self.now.gamma).to(memory.kind)
        return clip(argument / (0.5 * abs(swing) + _TINY), -1.0, 1.0)

    def _block(self, group: Group, k: Number) -> None:
        (value, symbols), now, row = self._law(group, k), self.now, k + group.first
        slope: Number = 1.0
        unlimited: Number = True
        if "low" in symbols:
            unlimited = (value > symbols["low"]) & (value < symbols["high"])
            value = clip(value, symbols["low"], symbols["high"])
        if "lag" in symbols:
            pole = symbols if now.prepared else _pole(self.memory, group, k, now.gamma.to(self.memory.kind))
            last, before, earlier = (past.load(row * self.plan.lanes, self.memory.width) for past in now.history)
            base = last + now.weights[0] * (last - before) + now.weights[1] * (before - earlier)
            move, slope = pole["share"] * (value - base), pole["share"]
            if "most" in pole:
                move, unlimited = clip(move, -pole["most"], pole["most"]), (abs(move) < pole["most"]) & unlimited
            value = base + move
        self.frame.write(row, value)
        slope = where(unlimited, self.memory.lanes(slope, self.plan.pack), 0.0)
        if isinstance(row, int):
            self._unlimited[row] = unlimited
        kind = KINDS[group.kind]
        for pin, first in group.slopes:
            law = ex.derivative(
                kind.expression(len(group.inputs), group.curve, group.law), kind.pins(len(group.inputs))[pin]
            )
            self.frame.write(k + first, slope * scalar(law, symbols), keep=False)

    def _each_feedback(self) -> Any:
        """The number of each feedback node, the row of its guess, and its own row."""
        feedback, table = self.plan.feedback, self.memory.table + self.plan.tables["feedback"]
        for k in self.kernel.each(0, len(feedback), most_unrolled=len(feedback) * self.plan.unrolled):
            yield k, k + feedback[0][0], feedback[k][1] if isinstance(k, int) else table[k]

    def _linear_loop(self) -> None:
        for _, guess, _ in self._each_feedback():
            self.frame.write(guess, 0.0, 1)
        kept, self.frame.kept = self.frame.kept, False
        self._phase(at.LOOPED)
        system = self._newton_step(1.0)
        self.frame.kept = kept
        for k, guess, node in self._each_feedback():
            self.frame.write(guess, solved := system.unknown(k), 1)
            self.frame.write(node, solved, 1)
        self._phase(at.LOOPED, closing=False)

    def _newton(self) -> None:
        """Goes round the loop until its residual is within the precision."""
        kernel, memory, frame, lanes = self.kernel, self.memory, self.frame, self.plan.lanes
        guesses, attempt = kernel.array(len(self.plan.feedback) * lanes, memory.kind), kernel.variable(0)
        for k, _, _ in self._each_feedback():
            guesses.store(k * lanes, self.guesses(k), lanes)
        with kernel.loop() as loop:
            for k, guess, _ in self._each_feedback():
                frame.write(guess, guesses.load(k * lanes, lanes), 1, keep=False)
            self._phase(at.LOOPED)
            with kernel.when(attempt.value > 0):
                residual, size = kernel.variable(memory.lanes(0.0)), kernel.variable(abs(frame.read([at.CHANNELS])))
                for _, guess, node in self._each_feedback():
                    residual.value += abs(frame.read([node]) - frame.read([guess]))
                    size.value += abs(frame.read([node]))
                unsettled = ~(residual.value <= self.now.precision * size.value) & (memory["outcome"] <= at.RUNNING)
                loop.leave_if(~any_lane(unsettled))
                hopeless = (attempt.value >= _MOST_STEPS) | ~any_lane(unsettled & (residual.value < 1 / _TINY))
                with kernel.when(hopeless, rarely=True):
                    memory["loop_failed"] = where(unsettled, 1.0, memory["loop_failed"])
                    loop.leave_if(True)
            # Where Newton's method cycles between clipped states, follow the loop as hardware would.
            system = self._newton_step(where(attempt.value % 16 < _NEWTON_STEPS, 1.0, 2.0).to(memory.kind))
            for k, _, _ in self._each_feedback():
                guesses.store(k * lanes, guesses.load(k * lanes, lanes) + system.unknown(k), lanes)
            attempt.value += 1

    def _single_pass(self) -> None:
        """Once round the loop is enough unless a limit is met."""
        frame, kept = self.frame, self.frame.kept
        frame.kept = True
        for k, guess, _ in self._each_feedback():
            frame.write(guess, self.guesses(k), 1, keep=False)
        self._phase(at.LOOPED)
        limited = ~self._follow(self._newton_step(1.0)) & (self.memory["outcome"] <= at.RUNNING)
        with self.kernel.when(any_lane(limited), rarely=True):
            Evaluation(frame.branch(kept=True), self.now, self.guesses)._newton()
        frame.release(row for group in self._looped for row in range(group.first, group.first + group.count))
        frame.kept = kept

    def _follow(self, system: LinearSystem) -> Number:
        """Moves the loop's nodes along their slopes, by a step of Newton's method. Returns whether no limit was met,
        so that only the square of the step, times a multiplier's slight curvature, is left out."""
        frame, memory = self.frame, self.memory
        moves = {guess: system.unknown(k) for k, guess, _ in self._each_feedback()}
        unlimited = self.kernel.constant(True, FLAG, self.plan.lanes)
        for group in self._looped:
            for k, row in enumerate(range(group.first, group.first + group.count)):
                moves[row] = sum(
                    frame.read([first + k]) * moves.get(group.inputs[pin][k], 0.0) for pin, first in group.slopes
                )
                frame.write(row, value := frame.read([row]) + moves[row])
                unlimited = self._unlimited[row] & unlimited
                if "low" in group.has:
                    unlimited &= (value > memory.load(group.has["low"], k)) & (
                        value < memory.load(group.has["high"], k)
                    )
        return unlimited

    @property
    def _looped(self) -> list[Group]:
        return [group for group in self.plan.groups if group.phase == at.LOOPED]

    def _newton_step(self, diagonal: Number) -> LinearSystem:
        """A negative determinant means that the loop would latch."""
        plan, frame, memory = self.plan, self.frame, self.memory
        system = LinearSystem(self.kernel, len(plan.feedback), memory.kind, plan.lanes)
        system.clear()
        for k, guess, node in self._each_feedback():
            system.set_entry(k, k, diagonal)
            system.set_unknown(k, frame.read([node]) - frame.read([guess]))
        length = len(plan.paths[0]) if plan.paths else 0
        for k in self.kernel.each(0, len(plan.paths), most_unrolled=len(plan.paths) * plan.unrolled):
            table = memory.table + (k * length + plan.tables["paths"])
            row, column, *hops = plan.paths[k] if isinstance(k, int) else [table[j] for j in range(length)]
            gain = frame.read(hops[:1])
            for hop in hops[1:]:
                gain *= frame.read([hop])
            system.set_entry(row, column, system.entry(row, column) - gain)
        memory["determinant"], memory["loop_gain"] = determinant, _ = system.solve()
        memory["loop_failed"] = determinant < 0.0
        return system
