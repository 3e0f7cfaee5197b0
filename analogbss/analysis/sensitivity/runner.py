"""Moves a board's errors, and measures what that puts into its outputs."""

import functools
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
from scipy.linalg import orth

from analogbss import progress
from analogbss.analysis.sensitivity.probes import BANK, Probe
from analogbss.analysis.sensitivity.sources import ErrorSource, board_with
from analogbss.analysis.workers import Task, WorkerPool
from analogbss.circuit.board import Schematic
from analogbss.engines.blocks.batch import Arrays
from analogbss.engines.scoring import Scoring
from analogbss.networks.score import pairing, source_spans
from analogbss.networks.separator import Separator
from analogbss.signals.waves import Floats

_SKETCH = 64
_PAIRS = BANK // 2 - 1  # The first two lanes hold the base board.


class Unwanted:
    """Coordinates for what an output holds besides its own source, over that source's size.

    The first `crosstalk` are the other sources. The next is the base board's own ripple and distortion, and
    the rest are a random sketch of anything else, which keeps its power and takes little memory.
    Last comes the output's DC, which the scores forgive.
    """

    def __init__(self, scoring: Scoring, base: Floats) -> None:
        (window,), lag = scoring.windows, scoring.lag.path
        self._root = root = np.sqrt(window.weights)
        network, stimulus = scoring.design.network, scoring.design.stimulus
        filtering = isinstance(network, Separator) and network.filtering(stimulus)
        pairs = [_span(span.basis.T) for span in source_spans(stimulus, window, lag, filtering)]
        base = (base[:-1] - window.weights @ base[:-1]) * root[:, None]
        fits = np.array([((pair.T @ base) ** 2).sum(axis=0) for pair in pairs]) / ((base**2).sum(axis=0) + 1e-300)
        every = _span(np.hstack(pairs))
        random = np.random.default_rng(0).standard_normal((len(root), _SKETCH)) / _SKETCH**0.5
        self.crosstalk = every.shape[1]
        self._own, self._others = [], []
        for output, source in zip(base.T, pairing(fits[:, :, None])[:, 0], strict=True):
            own, known = pairs[source], np.linalg.qr(np.column_stack([root, every, output]))[0][:, 1:]
            self._own.append(own)
            others = np.hstack([known - own @ (own.T @ known), random - known @ (known.T @ random)])
            self._others.append(np.column_stack([others - np.outer(root, root @ others), root]))

    def __call__(self, y: Floats) -> Floats:
        """From (time, output, board) to (board, output, coordinate)."""
        weighted = y[:-1] * self._root[:, None, None]
        parts = [
            others.T @ output / (np.linalg.norm(own.T @ output, axis=0) + 1e-300)
            for output, own, others in zip(np.moveaxis(weighted, 1, 0), self._own, self._others, strict=True)
        ]
        return np.transpose(parts, (2, 0, 1))


def _span(columns: Floats) -> Floats:
    return orth(columns, 1e-6)


class SensitivityRunner:
    """A base board, whose errors have the sizes `origin`, and a probe for boards near it."""

    def __init__(
        self, probe: Probe, schematic: Schematic, error_sources: Sequence[ErrorSource], origin: Floats, pool: WorkerPool
    ) -> None:
        self.probe, self.schematic, self.error_sources, self.origin, self.pool = (
            probe,
            schematic,
            error_sources,
            origin,
            pool,
        )
        outputs = self.outputs(origin[None])
        self.unwanted = Unwanted(probe.scoring, outputs[..., 0])
        self.base = self.unwanted(outputs)[0]

    def outputs(self, sizes: Floats) -> Floats:
        """y (time, output, board) for the sizes (board, error) of one board, or of a BANK of them."""
        return self.probe.outputs(board_with(self.schematic, self.error_sources, sizes.T), len(sizes))

    def either_way(self, moves: Iterable[Floats], count: int) -> Floats:
        """The changes (move, sign, output, coordinate) that each move and its opposite make. NaN for a failure."""
        changes, waiting = [np.empty((0, *self.base.shape))], iter(moves)
        banks = iter(lambda: list(islice(waiting, _PAIRS)), [])
        tasks = (Task(functools.partial(self._bank, moves), str) for moves in banks)
        for found in self.pool.results(tasks) if self.probe.reentrant else (task.run() for task in tasks):
            progress.report("sensitivities", min(len(changes) * _PAIRS / count, 1))
            changes.append(found["changes"])
        return np.concatenate(changes).reshape(count, 2, *self.base.shape)

    def _bank(self, moves: Sequence[Floats]) -> Arrays:
        lanes = np.zeros((BANK, len(self.error_sources)))
        lanes[2 : 2 + 2 * len(moves)] = [sign * move for move in moves for sign in (1, -1)]
        with np.errstate(all="ignore"):
            found = self.unwanted(self.outputs(self.origin + lanes))
        return {"changes": found[2 : 2 + 2 * len(moves)] - found[0]}
