"""The feedback loop along a run: how near it is to failing, how slow it is, and the crosstalk that this costs."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from analogbss.arguments import checked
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
    """The stability and the speed of a network's feedback loop along a run.

    The loop's return ratio L is the matrix W in y = x − W y.

    Attributes:
        t: The times, in seconds.
        margin: The stability margin at each time. It is 1 with no feedback, and 0 where the loop latches or
            oscillates. It is the least of 1 + Re λ − (Im λ)² τ₁τ₂/(τ₁ + τ₂)² over the eigenvalues λ of L, and with
            taps no more than the damping ratio of their poles.
        bandwidth: The slowest closed-loop pole at each time, in Hz.
        oscillates: Whether the least stable mode at the end would oscillate, and not latch.
        open_bandwidth: The bandwidth of the loop's blocks with no feedback, in Hz.
        crosstalk_floor_db: The best crosstalk that the loop's lag allows, at the weights that separation needs.
            It is None if the lag costs nothing or the ideal network fails.
        needed_bandwidth: The open bandwidth that would put that floor 6 dB beyond the spec, or None likewise.
        spectral_radius: The spectral radius of L at each time. The paper asks that it be under 1, though a loop
            can be stable without that.
        row_sum: The largest absolute row sum of L at each time, which bounds the spectral radius.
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
        """Whether the loop's blocks have less than the needed bandwidth."""
        return (self.needed_bandwidth or 0.0) > self.open_bandwidth

    def columns(self) -> Columns:
        """A table with a row for each time."""
        names = "margin", "bandwidth", "spectral_radius", "row_sum"
        return {"time": self.t, **{name: getattr(self, name) for name in names}}

    def to_json(self) -> dict[str, Any]:
        """The worst value of each measure, as `analogbss check --json` prints it under `loop`."""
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


@checked
def loop_analysis(trace: Trace) -> LoopAnalysis:
    """Find how near a network's feedback loop comes to instability along a run, and how slow it becomes.

    Args:
        trace: A run of the `blocks` or the `spice` engine, on a network that has a loop.

    Returns:
        The margin and the bandwidth against time, and the crosstalk that the loop's lag causes.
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
    margins = loop.margins(eigenvalues, lags)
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
