"""What every engine returns."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from analogbss.circuit.blocks import Stage
from analogbss.circuit.board import Board
from analogbss.design.design import Design
from analogbss.display import Displayed
from analogbss.engines import performance as matrices
from analogbss.engines.scoring import Scores, Scoring, by_window, distinct, nearest
from analogbss.signals.waves import Floats

Outcome = Literal["completed", "diverged", "loop-unstable"]


@dataclass(frozen=True)
class Stop:
    """Why and when a run ended early."""

    outcome: Outcome
    time: float


def earliest(*stops: Stop | None) -> Stop | None:
    return min(filter(None, stops), key=lambda stop: stop.time, default=None)


@dataclass(frozen=True)
class NodeRange:
    """How far one node swung during a run, and whether it met a rail.

    Attributes:
        node: The node's name.
        scale: Volts for each unit of the equation. It is negative on a node that is inverted.
        lowest: Its lowest voltage.
        highest: Its highest voltage.
        rails: Its lower and upper rail, in volts. They are infinite where it has none.
        first_time: When it first met a rail, in seconds, or None if it never did.
        fraction: The share of the run that it spent at a rail.
    """

    node: str
    scale: float
    lowest: float
    highest: float
    rails: tuple[float, float]
    first_time: float | None
    fraction: float

    @classmethod
    def of(cls, stage: Stage, lowest: float, highest: float, first_time: float | None, fraction: float) -> "NodeRange":
        rails = float(stage.low), float(stage.high)
        return cls(stage.block.name, stage.scale, lowest, highest, rails, first_time, min(fraction, 1.0))

    @property
    def peak(self) -> float:
        """The largest magnitude that it reached, in the equation's units."""
        return max(-self.lowest, self.highest, 0.0) / abs(self.scale)

    @property
    def headroom(self) -> float:
        """Volts to the nearer rail; infinite where there is none."""
        return 0.0 if self.first_time is not None else min(self.rails[1] - self.highest, self.lowest - self.rails[0])

    def to_json(self) -> dict[str, Any]:
        figures = {"peak": self.peak, "headroom": self.headroom, "scale": self.scale}
        finite = {name: value if math.isfinite(value) else None for name, value in figures.items()}
        return {"node": self.node, **finite, "first_time": self.first_time, "fraction": self.fraction}


@dataclass(frozen=True, eq=False)
class Trace(Displayed):
    """One run of a design on one engine. Signals and weights are in the equations' units.

    A run that did not complete holds the samples up to `stop_time`, and has no final weights and no score.

    Attributes:
        design: The design that was run.
        engine: The engine's name.
        outcome: "completed", "diverged" or "loop-unstable".
        stop_time: When the run ended, in seconds.
        t: The stored times, in seconds.
        x: The inputs, as (time, channel).
        y: The outputs, as (time, output).
        weights: The weights, as (time, row, column).
        figures: The score at the end of the run, by the name of each metric, such as `separation_db`.
        nodes: The range of each node, by its name. It is empty for `ode` and `discrete`, which have no hardware.
        board: The drawn board that a hardware engine ran, or None.
        details: What only this engine reports, such as the step of `discrete`.
        gain: The gain of the front end's gain control at each time, or None if there is none.
        probes: The waveform of each node that was asked for. Multiply by `nodes[node].scale` for volts.
    """

    design: Design = field(repr=False)
    engine: str
    outcome: Outcome
    stop_time: float
    t: Floats = field(repr=False)
    x: Floats = field(repr=False)
    y: Floats = field(repr=False)
    weights: Floats = field(repr=False)
    figures: Mapping[str, float]
    scoring: Scoring = field(repr=False)
    scores: Scores = field(repr=False)
    nodes: Mapping[str, NodeRange] = field(repr=False)
    board: Board | None = field(default=None, repr=False)
    details: Mapping[str, Any] = field(default_factory=dict, repr=False)
    gain: Floats | None = field(default=None, repr=False)
    probes: Mapping[str, Floats] = field(default_factory=dict, repr=False)

    @property
    def completed(self) -> bool:
        """Whether the run reached the end of its duration."""
        return self.outcome == "completed"

    @property
    def final_weights(self) -> Floats | None:
        """The weights at the end, as (row, column), or None if the run did not complete."""
        return self.weights[-1] if self.completed else None

    @property
    def peak_weight(self) -> float:
        """The largest magnitude of any weight at any stored time."""
        return float(np.abs(self.weights).max(initial=0.0))

    @property
    def separation_db(self) -> float | None:
        """For the worst output, the power of its own source over all else in it, in dB. None if not scored."""
        return self.figures.get("separation_db")

    @property
    def crosstalk_db(self) -> float | None:
        """For the worst output, the power of its own source over the other sources, in dB. None if not scored."""
        return self.figures.get("crosstalk_db")

    @cached_property
    def performance(self) -> Floats | None:
        """The performance matrix P, from the sources to the outputs, as (time, output, source).

        It is None if the sources are unknown, or if the mixing or the network has a delay or a filter.
        """
        return matrices.performance(self.design, self.t, self.weights, self.gain)

    @property
    def amari_index(self) -> Floats | None:
        """The Amari index of P at each time, from 0 for perfect separation to 1. None unless P is square."""
        return matrices.amari_index(self.performance)

    def summary(self) -> dict[str, Any]:
        """The run as one row of a table."""
        first = next(iter(self.saturation), None)
        clipping = {"first_clipped": first and first.node, "first_time": first and first.first_time}
        return {
            "engine": self.engine,
            "outcome": self.outcome,
            **self.figures,
            "peak_weight": self.peak_weight,
            **clipping,
        }

    @property
    def meets_spec(self) -> bool:
        """Whether the score at the end meets the spec. `check` also asks whether that lasts, and whether nodes clip."""
        figures = {name: np.array([value]) for name, value in self.figures.items()}
        met = self.completed and bool(np.all(self.design.network.meets(figures, self.design.spec)))
        return met and not self.scoring.why_unscorable()

    @property
    def notes(self) -> list[str]:
        """Remarks on the inputs and on the run, each as a sentence."""
        unscorable = self.scoring.why_unscorable()
        doubt = [f"No score of this run can be trusted. {unscorable}"] if unscorable else []
        return [*self.design.stimulus.notes, *self.details.get("notes", ()), *doubt]

    @property
    def saturation(self) -> list[NodeRange]:
        """The nodes that met a rail, earliest first."""
        touched = [node for node in self.nodes.values() if node.first_time is not None]
        return sorted(touched, key=lambda node: node.first_time or 0.0)

    @property
    def by_headroom(self) -> list[NodeRange]:
        """All nodes: those that met a rail, earliest first, and then the others, from the least headroom up."""
        return sorted(self.nodes.values(), key=lambda node: (node.first_time is None, node.first_time or node.headroom))

    def columns(self) -> dict[str, Floats]:
        """Every stored signal under the name that it has in CSV files and netlists."""
        system = self.design.system
        given = {
            "time": self.t,
            **{f"x{i}": x for i, x in enumerate(self.x.T, 1)},
            **({} if self.gain is None else {"gain": self.gain}),
        }
        return {
            **given,
            **dict(zip(system.output_names, self.y.T, strict=True)),
            **dict(zip(system.weight_names, self.weights.reshape(len(self.t), system.grid.size).T, strict=True)),
            # The column x1 is the signal, and the node x1 is what the input stage makes of it.
            **{node + "_probed" * (node in given): values for node, values in self.probes.items()},
        }

    def to_json(self) -> dict[str, Any]:
        """The data that `analogbss simulate --json` prints."""
        return {
            "engine": self.engine,
            "outcome": self.outcome,
            "stop_time": self.stop_time,
            "final_weights": self.weights[-1].tolist() if self.completed else None,
            "peak_weight": self.peak_weight,
            "separation_db": None,
            "crosstalk_db": None,
            **self.figures,
            "saturation": [node.to_json() for node in self.saturation],
            "nodes": [node.to_json() for node in self.nodes.values()],
            **self.details,
            "notes": self.notes,
        }


def finish(
    scoring: Scoring,
    engine: str,
    stored: Floats,
    samples: tuple[Floats, Floats, Floats],
    stop: Stop | None = None,
    nodes: Iterable[NodeRange] = (),
    board: Board | None = None,
    details: Mapping[str, Any] | None = None,
    judged: tuple[Floats, Floats] | None = None,
    probes: Mapping[str, Floats] | None = None,
) -> Trace:
    """Score the samples (t, y, weights), and keep those nearest the `stored` times, up to any stop.

    `judged` is (t, y) to score in their place. `probes` are more nodes, at the times t.
    """
    design, (t, y, weights) = scoring.design, samples
    sound = weights[: np.searchsorted(t, stop.time) if stop else None]
    if design.network.filtered_loop and len(sound) and (first := design.system.first_unstable(sound)) >= 0:
        stop = Stop("loop-unstable", float(t[first]))
    outcome, stop_time = (stop.outcome, stop.time) if stop else ("completed", design.stimulus.duration)
    reached = min(int(np.searchsorted(t, stop_time)), len(y)) if stop else len(t)
    scores = Scores({}, np.full(1, np.nan))
    if finished := sum(window.end < stop_time for window in scoring.windows) if stop else len(scoring.windows):
        when, outputs = judged or (t[:reached], y)
        places, ends = nearest(when, scoring.times), nearest(t[:reached], [each.end for each in scoring.windows])
        pieces = zip(scoring.scorers(design.stimulus, when[places]), scoring.parts, ends[:finished], strict=False)
        found = [scorer(outputs[places[part], :, None], weights[end][None]) for scorer, part, end in pieces]
        found += [dict.fromkeys(found[0], np.full(1, np.nan))] * (len(scoring.windows) - finished)
        speed = scores.speed if stop else scoring.speedometer(t)(weights.reshape(len(t), -1, 1), 1.0)
        scores = Scores(by_window(found), speed)
    figures = {} if stop else {name: float(values[0, -1]) for name, values in scores.figures.items()}
    kept = distinct(nearest(t, stored)) if len(t) else np.empty(0, np.intp)
    t, y, weights = (each.take(kept[kept < reached], axis=0) for each in samples)
    x, ranges = design.stimulus.inputs(t), {node.node: node for node in nodes}
    y, gain = (y[:, :-1], 1 / y[:, -1]) if design.frontend.agc else (y, None)
    return Trace(
        design,
        engine,
        outcome,
        stop_time,
        t,
        x,
        y,
        weights,
        figures,
        scoring,
        scores,
        ranges,
        board,
        details or {},
        gain,
        {node: values[kept[kept < reached]] for node, values in (probes or {}).items()},
    )
