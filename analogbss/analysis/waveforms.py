"""A hardware run, made again to look inside it: each node over the whole run, and closely where it matters.

Sampling does not move an engine's steps, so the second run is the first one over again.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from analogbss.analysis.simulate import run_engine
from analogbss.engines import blocks
from analogbss.engines.trace import NodeRange, Trace
from analogbss.signals.waves import Floats

FIRST_TO_CLIP = 4  # How many nodes a failing check probes by itself.
MOST_NODES = 1000

_SPANS = 60, 300  # The fewest and the most in an envelope. Between those, each holds a cycle of the slowest wave.
_PERIODS, _PER_PERIOD = 12, 40  # Of a close look, in the stimulus's fastest time scale.
_MOST_LOOKS = 24
_MOST_SPICE_VALUES = 4_000_000


@dataclass(frozen=True, eq=False)
class Waveform:
    """One node, in volts. `volts` is a close look at the times `t`, about the time `around`.

    That is its own first contact with a rail; or else the first of any node; or else the end of the run.
    `lowest` and `highest` are its extremes in each span of the run between two `edges`.
    """

    span: NodeRange
    around: float
    t: Floats = field(repr=False)
    volts: Floats = field(repr=False)
    edges: Floats = field(repr=False)
    lowest: Floats = field(repr=False)
    highest: Floats = field(repr=False)

    @property
    def stairs(self) -> tuple[Floats, Floats, Floats]:
        """The envelope as lines: the times, the lowest and the highest."""
        return self.edges.repeat(2)[1:-1], self.lowest.repeat(2), self.highest.repeat(2)


@dataclass(frozen=True, eq=False)
class Waveforms:
    """The `nodes` of a `run`, tightest first. `ending` holds its outputs (time, output), in units, at the times `t`."""

    run: Trace
    nodes: Mapping[str, Waveform]
    t: Floats = field(repr=False)
    ending: Floats = field(repr=False)


def with_first_to_clip(run: Trace, times: Floats) -> Trace:
    """A run of `blocks` at those times, with probes on the nodes that clip first."""
    nodes = tuple(dict.fromkeys([*run.probes, *(span.node for span in run.saturation[:FIRST_TO_CLIP])]))
    if not run.saturation or run.board is None:
        return run
    return replace(run, probes=blocks.run(run.design, run.board, times, nodes).probes)


def waveforms_of(run: Trace) -> Waveforms:
    """Of a run of `blocks` or `spice`."""
    assert run.board is not None
    outputs, end = run.board.diagram.outputs, run.stop_time * (1 if run.completed else 1 - 1e-6)
    nodes = tuple(dict.fromkeys([*(span.node for span in run.by_headroom[:MOST_NODES]), *run.probes, *outputs]))
    if end <= 0:
        return Waveforms(run, {}, np.empty(0), np.empty((0, len(outputs))))
    contacts = {span.node: min(span.first_time or 0.0, end) for span in run.saturation[:_MOST_LOOKS]}
    looks = {when: _look(when, run.design.stimulus.period, end) for when in (*contacts.values(), end)}
    periods = [wave.period for wave in run.design.stimulus.waves if math.isfinite(wave.period)]
    edges = np.linspace(0, end, int(np.clip(end / max(periods, default=end), *_SPANS)) + 1)
    t, volts, lowest, highest = _scan(run, np.unique(np.concatenate([edges, *looks.values()])), nodes)
    starts = np.unique(np.append(0, np.searchsorted(t, edges[1:-1], "right")))
    starts = starts[starts < len(t)]
    edges = np.append(0, t[np.append(starts[1:], len(t)) - 1])
    lowest, highest = np.minimum.reduceat(lowest, starts), np.maximum.reduceat(highest, starts)
    rows = {when: np.flatnonzero(np.isin(t, times)) for when, times in looks.items()}
    found, usual = {}, next(iter(contacts.values()), end)
    for k, node in enumerate(nodes):
        here = rows[around := contacts.get(node, usual)]
        found[node] = Waveform(run.nodes[node], around, t[here], volts[here, k], edges, lowest[:, k], highest[:, k])
    ending = [volts[rows[end], nodes.index(node)] / run.nodes[node].scale for node in outputs]
    return Waveforms(run, found, t[rows[end]], np.column_stack(ending))


def _look(when: float, period: float, end: float) -> Floats:
    """The time itself, and others on a grid that all looks share."""
    step = min(period, end / _PERIODS) / _PER_PERIOD
    count = _PERIODS * _PER_PERIOD
    first = max(min(round(when / step) - count // 2, math.floor(end / step) - count), 0)
    grid = step * np.arange(first, first + count + 1)
    return np.union1d(grid[(np.abs(grid - when) > 1e-3 * step) & (grid <= end)], [when])


def _scan(run: Trace, t: Floats, nodes: tuple[str, ...]) -> tuple[Floats, Floats, Floats, Floats]:
    """The times that were reached, the volts (time, node), and their extremes since the time before."""
    design, board = run.design, run.board
    assert board is not None
    if run.engine == "blocks":
        volts, lowest, highest = blocks.scan(design, board, t, nodes)
        sound = np.isfinite(volts).all(axis=1)
        return t[sound], volts[sound], lowest[sound], highest[sound]
    # ngspice keeps no extremes, so they come from dense samples.
    count = min(math.ceil(_PER_PERIOD * t[-1] / design.stimulus.period), _MOST_SPICE_VALUES // len(nodes))
    t = np.union1d(t, np.linspace(0, t[-1], count))
    again = run_engine(design, run.engine, board, t, run.details["level"], nodes)
    volts = np.column_stack([again.probes[node] * board[node].scale for node in nodes])
    # A time that all but equals one of the score's comes back as that one.
    sound = t <= again.t[-1] * (1 + 1e-9)
    volts = volts[np.minimum(np.searchsorted(again.t, t[sound] * (1 - 1e-9)), len(volts) - 1)]
    return t[sound], volts, volts, volts
