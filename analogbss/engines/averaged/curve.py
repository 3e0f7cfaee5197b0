"""Integrates the mean slope: the learning curve, and the equilibrium that it heads for."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.integrate import OdeSolution, Radau

from analogbss import progress
from analogbss.codegen.system import RUNAWAY
from analogbss.engines.averaged.circuit import Controls
from analogbss.engines.averaged.field import LEARNING, Field
from analogbss.engines.trace import Stop
from analogbss.errors import InputError, RunError
from analogbss.quantities import show
from analogbss.signals.stimulus import Stimulus
from analogbss.signals.waves import Floats

_MOST_SWITCHES = 200
_MOST_STEPS = 3000
_BRAKE = 1e4  # A state closes on its rail this much faster than it learns, which keeps the slope continuous.
_FOREVER = 1e4  # Time constants 1/η.
_NEUTRAL = 1e-6  # An eigenvalue this small beside the largest counts as zero.


@dataclass(frozen=True, eq=False)
class LearningCurve:
    """`states(t)` is (time, integrator), in volts. `steps` are the times that the solver chose."""

    states: Callable[[Any], Floats]
    steps: Floats
    stop: Stop | None


@dataclass(frozen=True, eq=False)
class Equilibrium:
    """Where learning at the full rate ends. `jacobian` is among the integrators that are `free` of their rails."""

    state: Floats
    free: np.ndarray
    jacobian: Floats

    @property
    def eigenvalues(self) -> np.ndarray:
        """In 1/s, slowest first."""
        return np.sort_complex(np.linalg.eigvals(self.jacobian))[::-1]

    @property
    def decaying(self) -> np.ndarray:
        return self.eigenvalues.real < -_NEUTRAL * np.abs(self.eigenvalues).max(initial=0.0)


def switch_times(stimulus: Stimulus) -> Floats:
    """The start, the end, and each time between at which a control jumps or turns a corner."""
    times = [0.0, stimulus.gate.shape, stimulus.duration]
    for wave in filter(None, (stimulus.hold, stimulus.reset)):
        cycles = np.arange(np.ceil(wave.frequency * stimulus.duration + wave.phase))
        if len(cycles) > _MOST_SWITCHES:
            raise InputError(
                f"network.reset.every: the averaged engine follows {_MOST_SWITCHES} resets at most. "
                "Shorten the duration, since each one starts the same learning again."
            )
        times += [*(cycles - wave.phase) / wave.frequency, *(cycles + wave.shape - wave.phase) / wave.frequency]
    return np.unique(np.clip(times, 0, stimulus.duration))


def learn(field: Field) -> LearningCurve:
    steps, pieces, state, stop = [0.0], [], field.initial, None
    for start, end in pairwise(switch_times(field.stimulus)):
        switches = field.controls((start + end) / 2)
        solver = _solver(field, state, start, end, lambda t, now=switches: (t, now._replace(gate=field.controls(t)[0])))
        for _ in range(_MOST_STEPS):
            if (stop := _advance(field, solver)) is None:
                steps.append(solver.t)
                pieces.append(solver.dense_output())
                progress.report("averaged", solver.t / field.stimulus.duration)
            if stop or solver.status == "finished":
                break
        else:
            raise RunError(
                f"The averaged engine used up its work budget at {show(solver.t, 's')}: the mean weights keep "
                "moving. Shorten the duration, or use the blocks engine."
            )
        state = solver.y
        if stop:
            break
    solution = OdeSolution(steps, pieces) if pieces else lambda t: np.multiply.outer(field.initial, np.ones_like(t))
    return LearningCurve(lambda t: np.clip(solution(t).T, field.low, field.high), np.array(steps), stop)


def settle(field: Field, state: Floats) -> Equilibrium | None:
    """Go on learning from `state`, with the final mixing. None if the weights never come to rest."""
    end, horizon = field.stimulus.duration, (1e-2 if field.discontinuous else 1) * _FOREVER / field.rate
    solver = _solver(field, state, 0.0, horizon, lambda t: (end, LEARNING))
    for _ in range(_MOST_STEPS // 5):
        if _advance(field, solver):
            return None
        if solver.status == "finished":
            state = np.clip(solver.y, field.low, field.high)
            size = max(np.abs(state / field.scales).max(), 1.0) * field.scales
            free = np.minimum(field.high - state, state - field.low) > 1e-5 * size
            resting = (
                np.abs(field.slope(end, state, LEARNING)) < (1e-2 if field.discontinuous else 1e-6) * field.rate * size
            )
            jacobian = field.jacobian(end, state, LEARNING)[np.ix_(free, free)]
            return Equilibrium(state, free, jacobian) if resting[free].all() else None
    return None


def _solver(field: Field, state: Floats, start: float, end: float, conditions: Callable[..., Any]) -> Radau:
    """`conditions(t)` gives the time of the mixing, and the controls. Radau steps back from a slope of NaN."""
    brake = _BRAKE * field.rate

    def braked(t: float, state: Floats) -> tuple[Floats, Floats, tuple[float, Floats, Controls]]:
        when, controls = conditions(t)
        where = when, np.clip(state, field.low, field.high), controls
        slope = field.slope(*where)
        return slope, np.clip(slope, brake * (field.low - state), brake * (field.high - state)), where

    def jacobian(t: float, state: Floats) -> Floats:
        slope, limited, where = braked(t, state)
        return np.where((np.abs(slope - limited) > 0)[:, None], -brake * np.eye(len(state)), field.jacobian(*where))

    tolerance = field.design.solver.tolerance * (1.0 if field.discontinuous else 0.1)
    first = min(1e-3 / field.rate, end - start)
    return Radau(
        lambda t, state: braked(t, state)[1],
        start,
        state,
        end,
        rtol=tolerance,
        atol=0.1 * tolerance * field.scales,
        jac=jacobian,
        first_step=first,
    )


def _advance(field: Field, solver: Radau) -> Stop | None:
    if np.isfinite(solver.f).all():
        solver.step()
        crawling = solver.status == "running" and solver.step_size < 1e-10 * min(solver.t, 1 / field.rate)
        if np.abs(solver.y / field.scales).max() > RUNAWAY:
            return Stop("diverged", float(solver.t))
        if solver.status != "failed" and not crawling:
            return None
    return Stop("loop-unstable" if field.board.diagram.feedback else "diverged", float(solver.t))
