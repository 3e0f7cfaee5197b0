"""The `spice` engine: the board's netlist in ngspice, read as it runs so that memory stays small."""

import contextlib
from collections.abc import Generator
from dataclasses import replace

import numpy as np

from analogbss import progress
from analogbss.circuit.board import Board
from analogbss.circuit.lag import Lag
from analogbss.codegen.system import RUNAWAY
from analogbss.design.design import Design
from analogbss.engines import accuracy, blocks
from analogbss.engines.boards import in_units, loop_failure, probes_in_units
from analogbss.engines.sampling import sample_times
from analogbss.engines.scoring import Scoring
from analogbss.engines.trace import NodeRange, Stop, Trace, finish
from analogbss.errors import SpiceError
from analogbss.signals.waves import Floats
from analogbss.spice import models, netlist, ngspice
from analogbss.spice.deck import Deck
from analogbss.spice.levels import level_named

_MOST_INLINE_SAMPLES = 4000  # ngspice reads longer waves faster from a file.
_POINTS_PER_LOOP_TEST = 6
_CRAWL = 30  # Times the expected number of points, past which ngspice is getting nowhere.


def deck_of(
    design: Design, board: Board, level: str, most_inline: int = netlist.MOST_INLINE_SAMPLES, dialect: str = "ngspice"
) -> Deck:
    """The deck's step shortens for fast learning, and for a tighter `solver.tolerance`."""
    if level == "transistor":  # Its cells are sized for the range that each node needs.
        spans = blocks.run(design, board, sample_times(design)).nodes
        board = replace(board, peaks={node: max(-span.lowest, span.highest) for node, span in spans.items()})
    stimulus = design.stimulus
    pace = max(1.0, (10 * design.network.rate * stimulus.period) ** 0.5) * (1e-4 / design.solver.tolerance) ** 0.5
    steps = level_named(level).steps_per_period * min(pace, 100.0)
    if level == "behavioral" and not accuracy.has_edges(design) and any(stage.lag for stage in board.stages.values()):
        steps /= 2  # Poles make a deck several times as dear. On smooth signals this costs about 0.01 dB.
    return netlist.build(board, stimulus, f"The {design.network.name} network", level, most_inline, steps, dialect)


def run(design: Design, board: Board, times: Floats, level: str = "behavioral", probes: tuple[str, ...] = ()) -> Trace:
    stimulus, chosen = design.stimulus, level_named(level)
    deck = deck_of(
        design,
        accuracy.without_idle_slew_limits(design, board) if level == "behavioral" else board,
        level,
        _MOST_INLINE_SAMPLES,
    )
    scoring = Scoring.of(design, Lag.of(board.schematic.nominal, chosen.lag * stimulus.period))
    reader, stop = _Reader(board, scoring.with_times(times), chosen.contact, probes), None
    most_points = 1e6 + _CRAWL * stimulus.duration / deck.largest_step
    with contextlib.closing(_awake(deck, list(board.stages), stimulus.duration, most_points)) as chunks:
        for rows in chunks:
            # ngspice may struggle for long on a circuit that has already failed, so look as it goes.
            if stop := reader.take(rows):
                break
            progress.report("spice", rows[-1, 0] / stimulus.duration)
    samples = reader.times, *reader.in_units(reader.samples)
    # An edge of a source starts on one of ngspice's points, which still belongs to the time before it.
    points = reader.nearest[: reader.stored]
    nearest = points[:, 0] - 1e-7 * stimulus.briefest, reader.in_units(points)[0]
    probed = probes_in_units(board, probes, reader.samples[:, reader.first_probe :])
    return finish(scoring, "spice", times, samples, stop, reader.ranges(), board, {"level": level}, nearest, probed)


def _awake(deck: Deck, nodes: list[str], stop: float, most_points: float) -> Generator[Floats, None, None]:
    """The rows from the end of power-on, in which amplifiers swing to their rails. A start that fails is tried anew."""
    others = list(models.PRINT_STEPS[1:]) if deck.power_on else []
    while True:
        try:
            with contextlib.closing(ngspice.stream(deck, nodes, stop, most_points)) as chunks:
                for chunk in chunks:
                    if len(rows := chunk[chunk[:, 0] >= deck.power_on]):
                        others.clear()
                        yield rows
            return
        except SpiceError as error:
            if not others or "too small" not in str(error):
                raise
            deck.commands[-1] = models.transient(deck, stop, others.pop(0))


class _Reader:
    """Keeps the samples and each node's range from rows of time and voltages.

    Outputs are scored on ngspice's own points nearest the samples, since interpolating would add an error.
    """

    def __init__(self, board: Board, times: Floats, contact: float, probes: tuple[str, ...] = ()) -> None:
        self.board, self.times, diagram = board, times, board.diagram
        column = {node: k for k, node in enumerate(board.stages, 1)}
        weights = [node for row in diagram.weights for node in row]
        self.columns = [0, *(column[node] if node else 0 for node in (*diagram.sampled, *weights, *probes))]
        self.first_probe = len(self.columns) - len(probes)
        self.present = np.array([node is not None for node in weights])
        self.samples, self.nearest = np.zeros((2, len(times), len(self.columns)))
        self.stored = 0
        self.last: Floats = np.empty((0, len(column) + 1))
        self.low, self.high = np.array([stage.contact(contact) for stage in board.stages.values()]).T
        self.lowest, self.highest = np.full(len(column), np.inf), np.full(len(column), -np.inf)
        self.first, self.dwell = np.full(len(column), np.inf), np.zeros(len(column))

    def in_units(self, rows: Floats) -> tuple[Floats, Floats]:
        split = 1 + len(self.board.diagram.sampled)
        return in_units(self.board, rows[:, 1:split].copy(), rows[:, split : self.first_probe] * self.present)

    def take(self, chunk: Floats) -> Stop | None:
        rows = np.concatenate([self.last if len(self.last) else chunk[:1] * (np.arange(chunk.shape[1]) > 0), chunk])
        self.last, t, volts, kept = rows[-1:], rows[:, 0], rows[:, 1:], rows[:, self.columns]
        self.lowest, self.highest = (
            np.minimum(self.lowest, volts.min(axis=0)),
            np.maximum(self.highest, volts.max(axis=0)),
        )
        touching = (volts <= self.low) | (volts >= self.high)
        for node in np.flatnonzero(touching.any(axis=0)):
            self.first[node] = min(self.first[node], t[touching[:, node].argmax()])
            self.dwell[node] += np.diff(t) @ touching[1:, node]

        new = slice(self.stored, int(np.searchsorted(self.times, t[-1] * (1 + 1e-9), "right")))
        after = np.clip(np.searchsorted(t, self.times[new]), 1, len(t) - 1)
        share = np.minimum((self.times[new] - t[after - 1]) / np.maximum(t[after] - t[after - 1], 1e-300), 1)
        self.samples[new] = kept[after - 1] + share[:, None] * (kept[after] - kept[after - 1])
        self.nearest[new], self.stored = kept[after - (share < 0.5)], new.stop

        _, weights = self.in_units(kept)
        if (runaway := np.abs(weights).max(axis=(1, 2)) > RUNAWAY).any():
            return Stop("diverged", float(t[runaway.argmax()]))
        return loop_failure(self.board, t[::_POINTS_PER_LOOP_TEST], weights[::_POINTS_PER_LOOP_TEST])

    def ranges(self) -> list[NodeRange]:
        first = [float(time) if time < np.inf else None for time in self.first]
        shares = (self.dwell / max(self.last[0, 0], 1e-300)).tolist()
        figures = zip(
            self.board.stages.values(),
            self.lowest.tolist(),
            self.highest.tolist(),
            first,
            shares,
            strict=True,
        )
        return [NodeRange.of(*each) for each in figures]
