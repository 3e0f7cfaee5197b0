"""Rules (15) and (28) are one ODE, with W₁₅ = (I + W₂₈)⁻¹. Their updates (17) and (30) are not one update."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from analogbss.design.design import Design
from analogbss.engines import discrete
from analogbss.signals.waves import Floats

_MOST_STEPS = 6


@dataclass(frozen=True)
class EquivalenceGap:
    """The largest gap between W₁₇ and (I + W₃₀)⁻¹, over the peak of W₁₇.

    One update from the same state leaves (ηT)² E² W. A run adds up 1/T of those, so its gap is first order.
    """

    step: float
    one_update: float
    whole_run: float


def equivalence_gaps(design: Design, steps: Sequence[float], times: Floats) -> tuple[EquivalenceGap, ...]:
    """At a few of the steps. There are none for a rule with no equivalent form, or behind a front end."""
    initial = design.system.weights(design.system.initial)
    # A front end has states of its own, which a trace does not store, so its updates cannot be made again here.
    if design.frontend.present or not (changes := design.network.inverse_form(initial)):
        return ()
    identity = np.eye(len(initial))
    forward, loop = sorted((design, design.changed(changes)), key=lambda each: each.system.has_loop)
    gaps = []
    for step in steps[:: math.ceil(len(steps) / _MOST_STEPS)]:
        first, second = discrete.run_with(forward, step, times), discrete.run_with(loop, step, times)
        if not (first.completed and second.completed):
            break
        w, rate = first.weights, design.network.rate
        v = np.linalg.inv(w) - identity
        w_next = w + step * forward.system.evaluate(first.x, w, rate)[1].reshape(w.shape)
        v_next = v + step * loop.system.evaluate(first.x, v, rate)[1].reshape(w.shape)
        one, whole = (np.abs(a - np.linalg.inv(identity + b)).max() for a, b in ((w_next, v_next), (w, second.weights)))
        if np.isfinite(one):
            gaps.append(EquivalenceGap(step, float(one / first.peak_weight), float(whole / first.peak_weight)))
    return tuple(gaps)
