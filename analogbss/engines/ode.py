"""The `ode` engine: the network's equation under SciPy's `solve_ivp`, with the guards that it lacks.

Left alone, `solve_ivp` steps over short pulses and through a singular I + W, and can crawl for ever. Here
it restarts at every jump of the inputs, lands on every corner, and is checked after each step.
"""

import warnings
from typing import Any

import numpy as np
import scipy.integrate

from analogbss import progress
from analogbss.codegen.laws import GraphLaw, Law, Operands
from analogbss.codegen.system import RUNAWAY
from analogbss.design.design import Design
from analogbss.engines import accuracy
from analogbss.engines.boards import ideal_board, loop_failure
from analogbss.engines.scoring import Scoring
from analogbss.engines.trace import Stop, Trace, earliest, finish
from analogbss.jit.functions import clip, where
from analogbss.jit.kernel import Kernel
from analogbss.jit.library import generated
from analogbss.jit.values import DOUBLE
from analogbss.signals.drive import Driver, Outline, next_break
from analogbss.signals.waves import Floats

_METHODS = {name.lower(): name for name in ("RK45", "RK23", "DOP853", "Radau", "BDF", "LSODA")}
# The tolerance of one step over that of the run. Each was fitted against a far tighter solution.
_STEP_TOLERANCE = {"rk45": 1e-3, "rk23": 3e-3, "dop853": 1e-4, "radau": 1e-3, "bdf": 1e-4, "lsoda": 1e-4}
_STEPS_PER_PERIOD = 8
_MOST_GROWTH = 1.5
_MOST_CREDIT = 20_000
_CREDIT_PER_PERIOD = 3000
_STEPS_PER_LOOP_TEST = 1000


class _Stopped(Exception):
    """The equation has no solution past this point."""


def run(design: Design, times: Floats) -> Trace:
    stimulus, system = design.stimulus, design.system
    scoring = Scoring.of(design)
    run = _Run(design, scoring.with_times(times))
    stop = None
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            run.solve()
    except _Stopped:
        # With a loop, bounded weights can stop a run only by making it singular.
        bounded = np.abs(run.state).max() < RUNAWAY**0.5
        stop = Stop("loop-unstable" if system.has_loop and bounded else "diverged", run.t)
    stop = earliest(stop, run.loop_failure())
    t, states = run.times[: run.stored], run.samples[: run.stored]
    y, _ = system.evaluate(stimulus.inputs(t), states)
    details = {"method": _METHODS[design.solver.method], "evaluations": run.evaluations}
    return finish(
        scoring, "ode", times, (run.times, system.sampled(y, states), system.weights(states)), stop, details=details
    )


class _Run:
    def __init__(self, design: Design, times: Floats) -> None:
        self.design, self.times, self.stimulus = design, times, design.stimulus
        self.t, self.state = 0.0, design.system.initial
        self.samples = np.empty((len(times), self.state.size))
        self.samples[0], self.stored = self.state, 1
        self.credit, self.evaluations = float(_MOST_CREDIT), 0
        self.longest = self.stimulus.period / _STEPS_PER_PERIOD
        self.span = np.zeros(2)
        self.corner, self.reach = 0.0, self.longest
        drive, self._break = self.stimulus.drive, np.zeros(1)
        self._next_break = next_break(drive.outline).bind(*drive.arrays, self._break, 2 * self.stimulus.instant)
        self.law = design.system.law
        self.slope = self._slope_function()
        self.passed = [(self.t, self.state)]
        self.unstable: Stop | None = None

    def loop_failure(self) -> Stop | None:
        """The algebra can have a solution that no loop would hold. Tests the steps since the last call."""
        if self.design.system.has_loop and self.design.wired and self.passed and not self.unstable:
            t, states = map(np.array, zip(*self.passed, strict=True))
            self.unstable = loop_failure(ideal_board(self.design.diagram), t, self.design.system.weights(states))
        self.passed = []
        return self.unstable

    def next_break(self, t: float) -> tuple[float, bool]:
        jumps = self._next_break(t)
        return self._break.item(), bool(jumps)

    def _slope_function(self) -> Any:
        system, drive = self.design.system, self.stimulus.drive
        state, slopes = np.empty((2, len(system.initial)))
        arrays = *drive.arrays, self.span, state, system.initial, 1.0 * system.learns, system.constants, slopes
        rates = self.design.network.rate, self.stimulus.reset_rate
        evaluate = _slopes(self.law, drive.outline).bind(*arrays, system.law.address, *rates)

        def function(t: float, now: Floats) -> Floats:
            state[:] = now
            evaluate(t)
            return slopes.copy()

        return function

    def solve(self) -> None:
        design, stimulus = self.design, self.stimulus
        tolerance = design.solver.tolerance * _STEP_TOLERANCE[design.solver.method] * accuracy.step_share(design)
        tolerance = max(tolerance, 1e-13)
        method = self._guarded(getattr(scipy.integrate, _METHODS[design.solver.method]))
        while self.t < stimulus.duration:
            end = self._next_jump()
            # Inside the span, a jumping input stays on this side of its edges despite rounding.
            self.span[:] = self.t + stimulus.instant, end - stimulus.instant
            if not np.isfinite(self.slope(self.t, self.state)).all():
                raise _Stopped
            floor = tolerance * max(np.abs(self.state).max(), 0.05)
            result = scipy.integrate.solve_ivp(
                lambda t, state: self.slope(t, state),  # It may be softened on the way.
                (self.t, end),
                self.state,
                method,
                (),
                rtol=tolerance,
                atol=floor,
                max_step=self.longest,
            )
            self.evaluations += result.nfev
            if not result.success:
                raise _Stopped

    def _next_jump(self) -> float:
        end, (jump, jumps) = self.stimulus.duration, self.next_break(self.t)
        while not jumps and jump < end:
            jump, jumps = self.next_break(jump)
        return jump if jump < end - self.stimulus.instant else end

    def _guarded(self, method: type) -> type:
        run = self

        class Guarded(method):
            def step(self) -> str | None:
                if self.t >= run.corner - run.stimulus.instant:
                    run.corner, _ = run.next_break(self.t)
                # SciPy lets a step grow tenfold, and its estimate can then miss a whole swing of a tanh.
                run.reach = max(run.reach / 2, _MOST_GROWTH * (self.step_size or 0))
                self.max_step = min(run.longest, run.reach, run.corner - self.t)
                try:
                    message = super().step()
                except ValueError:  # An implicit method met NaN in its Jacobian.
                    raise _Stopped from None
                if self.status != "failed":
                    run.record(self)
                return message

        return Guarded

    def _soften(self) -> None:
        """A sign that chatters about zero is sliding (Filippov, 1960), which a narrow ramp in its place follows."""
        size = float(f"{self.stimulus.inputs(self.times).std():.0e}") or 1.0
        softer = self.law.softened(self.design.solver.tolerance * size) if isinstance(self.law, GraphLaw) else self.law
        if softer == self.law:
            raise accuracy.out_of_work("ode", self.design, self.t)
        self.law, self.credit = softer, _MOST_CREDIT
        self.slope = self._slope_function()

    def record(self, solver: Any) -> None:
        """Check an accepted step, and store the samples that it passed."""
        if not (solver.y @ solver.y < RUNAWAY**2 or np.abs(solver.y).max() < RUNAWAY):
            self.state = solver.y if np.isfinite(solver.y).all() else self.state
            raise _Stopped
        refill = _CREDIT_PER_PERIOD * (solver.t - self.t) / self.stimulus.period
        self.t, self.state, self.credit = solver.t, solver.y, min(self.credit - 1 + refill, _MOST_CREDIT)
        if self.credit < 0:
            self._soften()
        self.passed.append((self.t, self.state))
        if len(self.passed) == _STEPS_PER_LOOP_TEST and self.loop_failure():
            raise _Stopped
        if self.stored < len(self.times) and self.times[self.stored] <= self.t:
            end = self.times.searchsorted(self.t, "right")
            self.samples[self.stored : end] = solver.dense_output()(self.times[self.stored : end]).T
            self.stored = end
            progress.report("ode", self.t / self.stimulus.duration)


@generated
def _slopes(kernel: Kernel, law: Law, outline: Outline) -> None:
    """Hold and reset act on the entries that learn, and leave filter states alone."""
    driver = Driver(kernel, outline)
    span, state, initial, learns, constants, slopes = (kernel.array_argument() for _ in range(6))
    callee, (rate, reset_rate, t) = kernel.argument(), (kernel.argument(DOUBLE) for _ in range(3))
    inputs, x = driver.inputs(clip(t, span[0], span[1])), kernel.array(law.channels)
    x.store(0, inputs.x, law.channels)
    law.write(kernel, Operands(callee, x, state, constants, rate * inputs.gate, kernel.array(law.outputs), slopes))
    with kernel.when(inputs.connected < 1.0):
        for k in kernel.range(0, law.size):
            slopes[k] = where(learns[k] > 0.0, inputs.resetting * reset_rate * (initial[k] - state[k]), slopes[k])
