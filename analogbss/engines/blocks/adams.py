"""Integrators, by Adams' method: a third-order prediction, corrected to fourth order, in divided differences.

Learning is close to a plain integral of fast signals, where this needs half the evaluations of a Runge–Kutta
pair. Every evaluation is also a point on the solution, so it can be watched for rails.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from analogbss.engines.blocks.memory import Frame, Memory
from analogbss.jit.functions import clip, folded, maximum, minimum, where
from analogbss.jit.values import Number


class Step(NamedTuple):
    """The coefficients for a step h, after points that lie back1 and back2 before its start."""

    h: Number
    first_ratio: Number  # These two carry the backward differences over to a step of another length.
    second_ratio: Number
    first_integral: Number  # These two weigh them in the integral of the slope.
    second_integral: Number
    correction: Number  # The weight of the third difference in the corrected state.

    @classmethod
    def even(cls, h: Number) -> "Step":
        return cls(h, 1.0, 1.0, 0.5 * h, 5 / 12 * h, 0.375 * h)

    @classmethod
    def uneven(cls, h: Number, back1: Number, back2: Number) -> "Step":
        first, second = h / back1, h / (back1 * back2)
        correction = (
            h * (h * (0.25 * h + (back1 + back2) * (1 / 3)) + 0.5 * back1 * back2) / ((h + back1) * (h + back2))
        )
        return cls(
            h, first, second * (h + back1), 0.5 * h * first, second * h * (h * (1 / 3) + 0.5 * back1), correction
        )


def _states(memory: Memory) -> Iterator[tuple[Number, tuple[Number, Number] | None]]:
    """Each pack's place among the states, and its rails if it has any."""
    for group in memory.plan.integrators:
        for k in memory.packs(group.count):
            rails = (
                (memory.load(group.has["low"], k), memory.load(group.has["high"], k)) if "low" in group.has else None
            )
            yield k + (group.first - memory.plan.states.start), rails


def _rise(memory: Memory, k: Number, step: Step) -> Number:
    slope, first, second = (memory.load(name, k) for name in ("slope", "first", "second"))
    return memory.load("carry", k) + step.h * slope + step.first_integral * first + step.second_integral * second


def predict(frame: Frame, step: Step) -> None:
    """Set each state's row to its value a step after the clock, or for a negative step, before it."""
    memory = frame.memory
    for k, rails in _states(memory):
        memory.store("rise", k, rise := _rise(memory, k, step))
        value = memory.load("value", k) + rise
        if rails:  # Look back along the path that the last step took before the rail stopped it.
            value = clip(value + where(step.h < 0.0, 1.0, 0.0) * memory.load("overshoot", k), *rails)
        frame.write(k + memory.plan.states.start, value, keep=True)


def raise_peak(memory: Memory) -> None:
    peak = memory.kernel.variable(memory.lanes(memory["peak"], memory.plan.pack))
    for k in memory.packs(len(memory.plan.states)):
        peak.value = maximum(abs(memory.load("value", k)), peak.value)
    memory["peak"] = folded(peak.value, maximum, memory.plan.lanes)


def error(memory: Memory, step: Step, tolerance: Number) -> Number:
    """The largest correction, over what is allowed. Unlike a tighter estimate, it sees jumps."""
    worst, total = (memory.kernel.variable(memory.lanes(0.0, memory.plan.pack)) for _ in range(2))
    for k, rails in _states(memory):
        old, new = memory.load("slope", k), memory.load("new_slope", k)
        miss = abs(
            new - old - step.first_ratio * memory.load("first", k) - step.second_ratio * memory.load("second", k)
        )
        if rails:  # Leaving a rail in the middle of a step loses the part of the rise that followed.
            value = memory.load("value", k)
            leaving = ((value <= rails[0]) | (value >= rails[1])) & (old * new < 0.0)
            miss += where(leaving, minimum(abs(old), abs(new)), 0.0)
        miss -= miss * memory.load("leeway", k)
        worst.value, total.value = maximum(miss, worst.value), total.value + miss
    largest = folded(
        where(total.value < math.inf, worst.value, math.inf), maximum, memory.plan.lanes
    )  # A maximum would lose a NaN.
    return largest * (step.correction / tolerance) / memory["peak"]


def commit(memory: Memory, step: Step, cornered: Number) -> None:
    """Just past a corner, what the prediction missed is a change of gradient. Taking it for a smooth term
    would bias the weights of a sampled signal in second order."""
    correction, smooth = where(cornered, 0.5 * step.h, step.correction), where(cornered, 0.0, 1.0).to(memory.kind)
    for k, rails in _states(memory):
        old, new = memory.load("value", k), memory.load("new_slope", k)
        first, second = new - memory.load("slope", k), step.second_ratio * memory.load("second", k)
        third = first - step.first_ratio * memory.load("first", k) - second
        # A compensated sum (Kahan, 1965), so that slow learning keeps its low digits.
        rise = memory.load("rise", k) + correction * third
        value = old + rise
        memory.store("carry", k, rise - (value - old))
        if rails:  # The state itself stops at the rail, so it neither winds up nor latches.
            value, free = clip(value, *rails), value
            memory.store("overshoot", k, free - value)
        for name, each in (("value", value), ("slope", new), ("first", first), ("second", second + smooth * third)):
            memory.store(name, k, each)


def forget(memory: Memory) -> None:
    """After a jump, the differences say nothing."""
    for k in memory.packs(len(memory.plan.states), unrolled=False):
        memory.store("first", k, 0.0)
        memory.store("second", k, 0.0)
