"""The feedback loop along a run: how near it is to failing, how slow it is, and the crosstalk that this costs."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from analogbss.circuit.loop import Loop
from analogbss.codegen.system import System
from analogbss.display import Columns, Displayed
from analogbss.engines.blocks import ideal_run
from analogbss.engines.sampling import scored
from analogbss.engines.trace import Trace
from analogbss.errors import InputError
from analogbss.signals.waves import Floats

_POINTS = 500
_SPARE_DB = 6.0  # Lag must leave room for the other errors.


@dataclass(frozen=True, eq=False)
class LoopAnalysis(Displayed):
    """`margin` is the least of 1 + Re L − (Im L)² τ₁τ₂/(τ₁ + τ₂)² over the return ratio's eigenvalues L.

    It is 1 with no feedback and 0 where the loop latches or oscillates. With taps it is no more than the damping
    ratio of their poles. `bandwidth` is the slowest closed-loop
    pole, in Hz, and `open_bandwidth` that of the blocks alone. `crosstalk_floor_db` is the best that this
    lag allows at the weights that separation needs, and `needed_bandwidth` the open bandwidth that would
    put it 6 dB past the spec. Both are None where the lag costs nothing or the ideal network fails.

    The paper asks that the `spectral_radius` of W be under 1, which a largest absolute `row_sum` under 1 ensures.
    Both are given for the return ratio, which is W in y = x − W y. The loop needs neither.
    """

    t: Floats = field(repr=False)
    margin: Floats = field(repr=False)
    bandwidth: Floats = field(repr=False)
    oscillates: bool
    open_bandwidth: float
    crosstalk_floor_db: float | None
    needed_bandwidth: float | None
    spectral_radius: Floats = field(repr=False)
    row_sum: Floats = field(repr=False)

    @property
    def too_slow(self) -> bool:
        return (self.needed_bandwidth or 0.0) > self.open_bandwidth

    def columns(self) -> Columns:
        names = "margin", "bandwidth", "spectral_radius", "row_sum"
        return {"time": self.t, **{name: getattr(self, name) for name in names}}

    def to_json(self) -> dict[str, Any]:
        figures = {
            "margin": self.margin.min(),
            "margin_time": self.t[self.margin.argmin()],
            "effective_bandwidth": self.bandwidth.min(),
            "open_bandwidth": self.open_bandwidth,
            "crosstalk_floor_db": self.crosstalk_floor_db,
            "needed_bandwidth": self.needed_bandwidth,
            "spectral_radius": self.spectral_radius.max(),
            "row_sum": self.row_sum.max(),
        }
        return {name: None if value in (None, math.inf) else float(value or 0) for name, value in figures.items()}


def loop_analysis(trace: Trace) -> LoopAnalysis:
    """The feedback loop along a run: its margin, from 1 down to 0 at failure, and its bandwidth in Hz.

    Args:
        trace: A run of the blocks or the spice engine, on a network that has a loop.
    """
    board, design = trace.board, trace.design
    if board is None or not board.diagram.feedback:
        raise InputError("Loop analysis needs a blocks or spice run of a network with a feedback loop.")
    loop, kept = Loop.of(board), slice(None, None, -max(len(trace.t) // _POINTS, 1))
    t, weights = trace.t[kept][::-1], trace.weights[kept][::-1]
    if not len(t):  # The loop never held.
        t, weights = np.zeros(1), design.system.weights(design.system.initial)[None]
    ratio, lags = loop.ratio(weights[None])[0], loop.lags[0]
    eigenvalues, lag = np.linalg.eigvals(ratio), float(lags.sum())
    spiral = eigenvalues.imag**2 * (1 - (lags**2).sum() / lag**2) / 2 if lag else 0.0
    margins = 1 + eigenvalues.real - spiral
    if design.network.filtered_loop:
        margins = np.column_stack([margins, _filter_margin(design.system, weights)])
    slowest = np.abs(loop.poles(ratio, lags)).min(axis=1) if lag else np.full(len(t), math.inf)
    open_bandwidth = 1 / (2 * math.pi * lag) if lag else math.inf
    floor = (
        _crosstalk_floor(trace, lag)
        if lag and not board.diagram.filters and board.diagram.feedback == board.diagram.outputs
        else None
    )
    return LoopAnalysis(
        t,
        margins.min(axis=1),
        slowest / (2 * math.pi),
        bool(lag and np.append(eigenvalues[-1], 0)[margins[-1].argmin()].imag),
        open_bandwidth,
        floor,
        None if floor is None else open_bandwidth * 10 ** ((design.spec.separation + _SPARE_DB - floor) / 20),
        np.abs(eigenvalues).max(axis=1),
        np.abs(ratio).sum(axis=2).max(axis=1),
    )


def _filter_margin(system: System, weights: Floats) -> Floats:
    """The damping ratio of the least damped pole that the loop gives its filters."""
    poles = system.filter_poles(weights)
    return (-poles.real / np.maximum(np.abs(poles), 1e-300)).min(axis=1)


def _crosstalk_floor(trace: Trace, lag: float) -> float | None:
    """Lag adds −τ (I + W)⁻¹ dy/dt to y. That is in quadrature with the sources, so no weight can cancel it."""
    design, ideal = trace.design, ideal_run(trace.design)
    if ideal.board is None or not ideal.completed:
        return None
    late, moment = scored(design, ideal.t), 1e-4 * design.stimulus.period
    weights, outputs = ideal.weights[late].mean(axis=0), ideal.y.shape[1]
    state = design.system.states(weights)
    now, before, after = (
        design.system.evaluate(design.stimulus.inputs(ideal.t[late] + shift), state)[0]
        for shift in (0, -moment, moment)
    )
    # The gentler side of each sample, so that a square wave's edge does not count as a slope.
    slope_power = np.minimum((now - before) ** 2, (after - now) ** 2).mean(axis=0) / moment**2
    gain = lag * np.linalg.pinv(np.eye(outputs) + Loop.of(ideal.board).ratio(weights[None, None])[0, 0])
    leak = (gain**2 * (1 - np.eye(outputs))) @ slope_power
    worst = (leak / np.maximum(now.var(axis=0), 1e-300)).max()
    return -10 * math.log10(worst) if worst > 0 else None
