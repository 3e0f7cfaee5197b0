"""Where a run is scored, whatever samples it stores."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analogbss.circuit.lag import Lag
from analogbss.design.design import Design
from analogbss.networks.base import Figures, Scorer
from analogbss.networks.expander import expanded
from analogbss.signals.quadrature import FEWEST_NODES, MOST_NODES, Window
from analogbss.signals.stimulus import Stimulus
from analogbss.signals.waves import Floats

_MOST_VALUES = 8_000_000  # Held at the nodes of all the windows, for one board.
_MOST_NODES_IN_ALL = 8 * MOST_NODES
_RECENT_WINDOWS = 7  # With the usual share, these span the last three quarters of a run.


@dataclass(frozen=True, eq=False)
class Scores:
    """Each figure is (trial, window), and NaN in a window that the run did not finish.

    `speed` is how fast the weights move of late, without their ripple, as a share of the largest for each second.
    """

    figures: Figures
    speed: Floats


@dataclass(frozen=True, eq=False)
class Scoring:
    """A run is scored over its last fifth. One that looks further ahead than the design's duration is scored in
    windows that follow one another from there on, each the last fifth of the run up to its own end."""

    design: Design
    lag: Lag
    windows: tuple[Window, ...]

    @classmethod
    def of(cls, design: Design, lag: Lag | None = None, most_nodes: int = _MOST_NODES_IN_ALL) -> "Scoring":
        network, stimulus, lag = design.network, design.stimulus, lag or Lag()
        ends, ratio = [stimulus.duration], 1 - network.scored_share
        while ratio * ends[0] > stimulus.span.duration * (1 + 1e-9):
            ends.insert(0, ratio * ends[0])
        size = design.system.initial.size + 2 * stimulus.channels
        most = int(np.clip(min(_MOST_VALUES // size, most_nodes) // len(ends), FEWEST_NODES, MOST_NODES))
        return cls(design, lag, tuple(network.window(stimulus, ratio * end, end, lag.path, most) for end in ends))

    @cached_property
    def times(self) -> Floats:
        """The nodes of each window, and after them its end."""
        return np.concatenate([np.append(window.t, window.end) for window in self.windows])

    @cached_property
    def parts(self) -> list[slice]:
        """Where each window's nodes are among the times."""
        stops = np.cumsum([len(window.t) + 1 for window in self.windows]).tolist()
        return [slice(stop - 1 - len(window.t), stop - 1) for stop, window in zip(stops, self.windows, strict=True)]

    def with_times(self, stored: Floats) -> Floats:
        """All the times at which an engine must sample."""
        return distinct(np.sort(np.concatenate([[0.0], stored, self.times]), kind="stable"))

    def scorers(self, stimulus: Stimulus, times: Floats | None = None) -> list[Scorer]:
        """One for each window. `times` are those that an engine could reach, in place of those asked for."""
        windows = (
            window if times is None else Window(window.start, window.end, times[part], window.weights)
            for window, part in zip(self.windows, self.parts, strict=True)
        )
        return [self._scorer(stimulus, window) for window in windows]

    def _scorer(self, stimulus: Stimulus, window: Window) -> Scorer:
        scorer = self.design.network.scorer_for(stimulus, window, self.lag)
        if not self.design.frontend.agc:
            return scorer
        return lambda sampled, weights: scorer(self.expanded(sampled, window), weights)

    def expanded(self, sampled: Floats, window: Window) -> Floats:
        """The outputs (time, output, trial) without the gain of a gain control, whose envelope is sampled last."""
        front = self.design.front
        return expanded(sampled[:, :-1], sampled[:, -1], window, front.slowest) if front and front.held else sampled

    def why_unscorable(self, window: int = -1) -> str:
        return self.design.network.why_unscorable(self.design.stimulus, self.windows[window])

    def speedometer(self, t: Floats) -> Callable[[Floats, Any], Floats]:
        """For rising times that cover the windows. It takes weights (time, weight, trial), and their units."""
        first, last = self.windows[-_RECENT_WINDOWS:][0], self.windows[-1]
        early, late = (first.start, (first.start + first.end) / 2), ((last.start + last.end) / 2, last.end)
        tapers = [_hann(t, *span) for span in (early, late)]

        def speed(weights: Floats, units: Any) -> Floats:
            flat = weights.reshape(len(weights), -1)
            before, after = (
                units * (taper.astype(flat.dtype) @ flat[inside]).reshape(weights.shape[1:]) for inside, taper in tapers
            )
            peak = np.maximum(np.abs(after).max(axis=0, initial=0), 1e-300)
            return np.abs(after - before).max(axis=0, initial=0) / peak / (late[0] - early[0])

        return speed


def _hann(t: Floats, start: float, end: float) -> tuple[slice, Floats]:
    """The weights of a mean that lets little of the ripple through, and the times that they are for."""
    first, stop = np.searchsorted(t, [start, end]).tolist()
    if stop - first < 2:
        return slice(at := min(stop, len(t) - 1), at + 1), np.ones(1)
    inside = t[first:stop]
    taper = (
        np.sin(np.pi * (inside - start) / (end - start)) ** 2
        * (np.append(inside[1:], end) - np.append(start, inside[:-1]))
        + 1e-300
    )
    return slice(first, stop), taper / taper.sum()


def by_window(scores: list[Figures]) -> Figures:
    return {name: np.column_stack([each[name] for each in scores]) for name in scores[0]}


def distinct(rising: NDArray[Any]) -> NDArray[Any]:
    """As np.unique, which would not know that they are sorted."""
    return rising[np.append(True, rising[1:] != rising[:-1])]


def nearest(t: Floats, wanted: Any) -> NDArray[np.intp]:
    """The place of each wanted time among the rising times t."""
    after = np.minimum(np.searchsorted(t, wanted), len(t) - 1)
    return after - ((after > 0) & (wanted - t[after - 1] < t[after] - wanted))
