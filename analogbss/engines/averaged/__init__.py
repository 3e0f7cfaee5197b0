"""The `averaged` engine, equation (П21): each integrator moves at its mean slope over the sources' distribution.

Its cost does not depend on the signals' frequency. It estimates the ripple that it leaves out, counts it in
the score, and refuses a design in which that ripple is not small.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from analogbss.circuit.board import Board
from analogbss.circuit.lag import Lag
from analogbss.design.design import Design
from analogbss.engines.averaged import limits
from analogbss.engines.averaged.curve import Equilibrium, LearningCurve, learn, settle, switch_times
from analogbss.engines.averaged.field import LEARNING, Field
from analogbss.engines.averaged.limits import NotAveragedError
from analogbss.engines.averaged.rails import node_ranges, with_ripple
from analogbss.engines.averaged.ripple import Ripple, change_of, ripple_about, rms
from analogbss.engines.boards import loop_failure
from analogbss.engines.scoring import Scoring
from analogbss.engines.trace import NodeRange, Stop, Trace, earliest, finish
from analogbss.signals.waves import Floats

__all__ = ["NotAveragedError", "Solution", "run", "scoring_of", "solve"]

_PASSING_CHECKS, _SCORED_CHECKS = 8, 4
_MOST_SCORED = 8000
_SOUND = 0.8  # Just short of a failure everything is large, which says nothing of averaging.


@dataclass(frozen=True, eq=False)
class Solution:
    """A run before it is sampled. `states` (time, integrator) are those at the scored times `t`, with ripple."""

    field: Field
    curve: LearningCurve
    nodes: list[NodeRange]
    stop: Stop | None
    equilibrium: Equilibrium | None
    t: Floats
    states: Floats
    error: float  # The estimated largest gap to the true weights, in units.
    ripple: float  # Its share of the worst output, where the run is scored.


def run(design: Design, board: Board, times: Floats, probes: tuple[str, ...] = ()) -> Trace:
    if not board.diagram.of_kind("integrator"):
        raise NotAveragedError("This network has no integrator, so there is nothing to average. Use the blocks engine.")
    if filters := board.diagram.filters:
        raise NotAveragedError(
            f"{filters[0]} is a filter state, which follows the signals and cannot be averaged. Use the blocks engine."
        )
    if design.stimulus.images:
        raise NotAveragedError("The averaged engine takes no delays or filters in the mixing. Use the blocks engine.")
    scoring = scoring_of(design, board)
    found, every = solve(design, board, scoring.times), scoring.with_times(times)
    field = found.field
    states = found.curve.states(np.minimum(every, found.curve.steps[-1]))
    judged = None if found.stop else (found.t, field.outputs(found.t, found.states))
    samples = every, field.outputs(every, states), field.weights(states)
    probed = field.probed(every, states, probes) if probes else None
    return finish(scoring, "averaged", times, samples, found.stop, found.nodes, board, _details(found), judged, probed)


def scoring_of(design: Design, board: Board) -> Scoring:
    return Scoring.of(design, Lag.of(board.schematic.nominal), _MOST_SCORED)


def solve(design: Design, board: Board, t: Floats) -> Solution:
    """With the ripple at the scored times t."""
    field, curve, nodes, stop = _learn_with_lags(design, board)
    end = stop.time if stop else design.stimulus.duration
    final = field.circuit.respond(curve.states(curve.steps[-1]), field.inputs(field.ensemble.lattice, end), LEARNING)
    sizes, ripples = np.zeros(1) if stop else rms(final.outputs), {}

    def checked(t: float, allowed: float) -> Ripple:
        ripples[t] = ripple_about(field, t, curve.states(t), sizes)
        limits.refuse_strong(field, t, ripples[t], allowed)
        return ripples[t]

    passed = curve.steps[curve.steps < _SOUND * end]
    for when in np.unique(np.quantile(passed, np.linspace(0, 1, _PASSING_CHECKS))) if len(passed) else ():
        checked(when, limits.PASSING_RIPPLE)
    if stop:
        error = max((ripple.peak for ripple in ripples.values()), default=0.0)
        return Solution(field, curve, nodes, stop, None, np.empty(0), np.empty(0), error, 0.0)

    learning, deviation, strength = _last_learning(field, t), np.zeros((len(t), len(field.nodes))), 0.0
    for part in np.array_split(np.arange(len(t)), _SCORED_CHECKS):
        if (part := part[learning[part] > 0]).size:
            ripple = checked(learning[part[len(part) // 2]], limits.SCORED_RIPPLE)
            deviation[part], strength = ripple.at(field, learning[part]), max(strength, ripple.strength)

    centre = _centre_of_ripple(field, curve, ripples, t)
    gaps = (np.abs((centre(when) - curve.states(when)) / field.scales).max() for when in ripples)
    error = max(float(ripple.peak + gap) for ripple, gap in zip(ripples.values(), gaps, strict=True))
    states = np.clip(centre(t) + deviation, field.low, field.high)
    nodes = with_ripple(nodes, {when: ripple.ranges for when, ripple in ripples.items()}, end)
    return Solution(field, curve, nodes, None, settle(field, curve.states(end)), t, states, error, strength)


def _centre_of_ripple(
    field: Field, curve: LearningCurve, ripples: dict[float, Ripple], t: Floats
) -> Callable[[Any], Floats]:
    """The curve about which the true weights ripple. It starts off by the ripple, and stays inside the rails by it."""
    start = -field.ensemble.course.at(ripples[0].spectrum, np.zeros(1))[0] * field.controls(0).connected
    insets = np.max([ripple.insets for ripple in ripples.values()], axis=0)
    centre = learn(field.nudged(start, insets))
    change = 1.0 if centre.stop else change_of(*(field.outputs(t, each.states(t)) for each in (curve, centre)))
    limits.refuse_sensitive(field, insets, change)
    return centre.states


def _learn_with_lags(design: Design, board: Board) -> tuple[Field, LearningCurve, list[NodeRange], Stop | None]:
    """How slow the loop becomes is known only afterwards, so learn again if lags were given too little time."""
    period = design.stimulus.period
    depth = limits.depth_for(board, period, np.empty(0), {})
    while True:
        field = Field(design, board, depth)
        curve = learn(field)
        weights, nodes = field.weights(curve.states(curve.steps)), node_ranges(field, curve)
        stop = earliest(curve.stop, loop_failure(board, curve.steps, weights))
        sound = curve.steps < _SOUND * stop.time if stop else slice(None)
        swings = {node.node: node.highest - node.lowest for node in nodes if not stop}
        needed = limits.depth_for(board, period, weights[sound], swings)
        if needed <= 1.25 * depth:
            return field, curve, nodes, stop
        depth = needed


def _last_learning(field: Field, t: Floats) -> Floats:
    """The times whose ripple is seen at t: a hold freezes it, and a reset, given as 0, wipes it."""
    switches, learning = switch_times(field.stimulus), t.copy()
    frozen = 0.0
    for start, end in pairwise(switches):
        controls = field.controls((start + end) / 2)
        frozen = end if controls.connected else 0.0 if controls.resetting else frozen
        if not controls.connected:
            learning[(start <= t) & (t <= end)] = frozen
    return learning


def _details(found: Solution) -> dict[str, Any]:
    field, rest = found.field, found.equilibrium
    details: dict[str, Any] = {"averaging_error": found.error, "ripple": None if found.stop else found.ripple}
    if rest is None:
        return details | dict.fromkeys(["equilibrium", "stable", "eigenvalues", "time_constants", "pinned"])
    weights = field.weights(rest.state)
    modes = list(zip(rest.eigenvalues.tolist(), rest.decaying, strict=True))
    return details | {
        "equilibrium": weights.tolist(),
        "stable": bool(rest.decaying.all()) and not loop_failure(field.board, np.zeros(1), weights[None]),
        "eigenvalues": [{"real": value.real, "imag": value.imag} for value, _ in modes],
        "time_constants": [-1 / value.real if decays else None for value, decays in modes],
        "pinned": [node for node, free in zip(field.nodes, rest.free, strict=True) if not free],
    }
