"""The `discrete` engine: W(k+1) = W(k) + ηT · law(x(kT), W(k)), which is (17), (30) and Euler's form of (5)."""

import math

import numpy as np

from analogbss import progress
from analogbss.design.design import Design
from analogbss.engines.scoring import Scoring
from analogbss.engines.stepping import MOST_STEPS, marks, step_count
from analogbss.engines.trace import Stop, Trace, finish
from analogbss.signals.waves import Floats

_CHUNK = 1 << 13
_MOST_HALVINGS = 6
_LONGER = 4  # That is 16 steps to a period, which keeps the harmonics of a cube from folding onto the mean.
_FILTER_STEP = 0.1  # Of the shortest time constant of a filter state.


def run(design: Design, times: Floats, probes: tuple[str, ...] = ()) -> Trace:
    """Only fixed point is made of blocks, and reads `probes`."""
    step = design.discrete.step
    if not design.discrete.bits:
        return run_with(design, step, times) if step else _halved(design, times, 1, 1 / 5)[1]
    from analogbss.engines import datapath, fixed  # Only these wait for Numba.

    # A short step makes updates too small for the words, so fixed point gets the longest that agrees.
    step = step or _halved(design, times, _LONGER, 1 / 3)[0].details["step"]
    path = datapath.build(design, step, design.discrete.bits, datapath.node_peaks(design))
    # The loop is solved as a whole, so its products are never formed.
    unformed = datapath.unformed(design.diagram)
    return fixed.run(design, path, times, tuple(node for node in probes if node in path.registers.keys() - unformed))


def _halved(design: Design, times: Floats, longer: int, share: float) -> tuple[Trace, Trace]:
    """Halve a step, from `longer` times a first guess, until that moves the weights by only a `share` of the
    agreement. Returns the last two runs."""
    stimulus = design.stimulus
    wanted = min(
        longer * stimulus.briefest / 64, longer * 1e-3 / design.network.rate, stimulus.sample_period or math.inf
    )
    wanted = min(wanted, _FILTER_STEP / (design.fastest_filter or 1e-300))
    step = max(wanted, 4 * stimulus.duration / MOST_STEPS)
    interval = stimulus.duration / (len(times) - 1)
    step = interval / math.ceil(interval / step - 1e-9)
    fine = run_with(design, step, times)
    for _ in range(_MOST_HALVINGS):
        step /= 2
        coarse, fine = fine, run_with(design, step, times)
        if fine.completed and coarse.completed:
            gap = np.abs(fine.weights - coarse.weights).max()
            if gap <= share * design.spec.agreement * fine.peak_weight:
                break
        elif fine.outcome == coarse.outcome and fine.stop_time <= 1.05 * coarse.stop_time:
            break
        if 20 * stimulus.duration / step > MOST_STEPS:
            break
    return coarse, fine


def run_with(design: Design, step: float, times: Floats) -> Trace:
    """In floating point. The trace holds the steps nearest to `times`."""
    stimulus, system, count = design.stimulus, design.system, step_count(design, step)
    scoring = Scoring.of(design)
    kept = marks(design, step, scoring.with_times(times))
    state, outputs = system.initial.copy(), system.law.outputs
    y, states = np.empty((len(kept), outputs)), np.empty((len(kept), len(state)))
    stop, chunk_y = None, np.empty((_CHUNK, outputs))
    start = 0
    while start <= count:
        t = step * np.arange(start, min(start + _CHUNK, count + 1))
        waves, x = stimulus.drive.tabulate(t)
        gate, hold, reset = waves[:, len(stimulus.waves) :].T
        if stimulus.switched:  # Up to where a hold or a reset starts or ends.
            t = t[: int(((hold != hold[0]) | (reset != reset[0])).argmax()) or None]
        here = slice(*np.searchsorted(kept, [start, start + len(t)]))
        stored = kept[here] - start
        # A reset is no part of the update. It is a decay, in closed form.
        pull = -math.expm1(-step * stimulus.reset_rate * reset[0]) if hold[0] or reset[0] else None
        done, states[here] = system.euler(x[: len(t)], design.network.rate * gate, step, state, chunk_y, stored, pull)
        y[here] = chunk_y[stored]
        if done < len(t):
            singular = system.has_loop and np.isnan(chunk_y[done]).any()
            stop = Stop("loop-unstable" if singular else "diverged", float(t[done]))
            break
        start += len(t)
        progress.report("discrete", start / count)
    samples = step * kept, system.sampled(y, states), system.weights(states)
    return finish(scoring, "discrete", step * marks(design, step, times), samples, stop, details={"step": step})
