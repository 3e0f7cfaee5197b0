"""What is unwanted in each output, as a function of every error: first order, with the second where it leads."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import orth

from analogbss.analysis.sensitivity.runner import SensitivityRunner
from analogbss.analysis.sensitivity.sources import ErrorSource
from analogbss.circuit.draws import Trials
from analogbss.signals.waves import Floats

BOARDS = 1000
_GENTLE = 0.1  # A probe that adds more crosstalk than this has left the range where errors add.
_FAINT = 1e-3  # DC this small beside the source has no square worth counting.
_SHRINKS = (1.0, 0.2, 0.04, 0.008)


@dataclass(frozen=True, eq=False)
class Sums:
    """The errors of each board, added up."""

    linear: Floats  # (board, output, coordinate)
    dc: Floats  # (board, direction)


@dataclass(frozen=True, eq=False)
class SensitivityModel:
    """unwanted = base + slopes · z + u · hessian · u, for the errors' sizes z less `origin`, and u = z · directions.

    A badly conditioned network magnifies offsets into DC on its outputs. That costs nothing to first order,
    but the rule takes the product of two DC levels for a correlation. So the directions are the blends of
    errors that move the outputs' DC, and those that move as one. Sizes are in units of each error's rms.
    """

    error_sources: Sequence[ErrorSource]
    origin: Floats  # (error,)
    base: Floats  # (output, coordinate)
    slopes: Floats  # (error, output, coordinate)
    directions: Floats  # (error, direction)
    hessian: Floats  # (direction, direction, output, crosstalk coordinate)
    drawn: Floats  # (error, board)

    def sums(self, factors: Floats) -> Sums:
        """With each error multiplied by its factor."""
        z = (self.drawn * factors[:, None] - self.origin[:, None]).T
        return Sums(self.base + np.tensordot(z, self.slopes, 1), z @ self.directions)

    def without(self, sums: Sums, error_source: int) -> Sums:
        z = self.drawn[error_source]
        return Sums(
            sums.linear - np.multiply.outer(z, self.slopes[error_source]),
            sums.dc - np.outer(z, self.directions[error_source]),
        )

    def centred(self, factors: Floats, runner: SensitivityRunner) -> Sums:
        """`sums`, made exact on the mean board by running it, since errors that all boards share may be large."""
        mean, sums = np.array([error_source.mean for error_source in self.error_sources]) * factors, self.sums(factors)
        if np.allclose(mean, self.origin):
            return sums
        z = mean - self.origin
        missed = runner.unwanted(runner.outputs(mean[None]))[0, :, :-1] - self.base - np.tensordot(z, self.slopes, 1)
        missed[:, : self.hessian.shape[-1]] -= self._second((z @ self.directions)[None])[0]
        return Sums(sums.linear + missed, sums.dc)

    def _second(self, dc: Floats) -> Floats:
        return np.tensordot(dc[:, :, None] * dc[:, None], self.hessian, 2)

    def errors(self, sums: Sums) -> Floats:
        """The power of crosstalk, and of all that is unwanted, over the source's own: (2, board, output)."""
        leaks, rest = np.split(sums.linear, [self.hessian.shape[-1]], axis=-1)
        crosstalk = ((leaks + self._second(sums.dc)) ** 2).sum(axis=-1)
        return np.array([crosstalk, crosstalk + np.einsum("bok,bok->bo", rest, rest)])

    def scores(self, sums: Sums) -> Floats:
        """Crosstalk and separation in dB, as (2, board). An output that has lost its source is scored against another,
        so nothing falls far below 0 dB."""
        return 0.0 - 10 * np.log10(np.clip(self.errors(sums).max(axis=2), 1e-15, 1.0))

    @cached_property
    def powers(self) -> Floats:
        """Each error's mean part in the two errors, over all outputs: (2, error)."""
        count, v = self.hessian.shape[-1], self.directions
        # For independent z, the mean of (z·H·z)² is (tr H)² + 2 Σ H², and each row of H has its part of that.
        rows = np.tensordot(v, self.hessian, 1)
        diagonal = np.einsum("fdoc,fd->foc", rows, v)
        second = np.abs(diagonal * diagonal.sum(axis=0)).sum(axis=(1, 2)) + 2 * (rows**2).sum(axis=(1, 2, 3))
        powers = np.array([(self.slopes[..., :end] ** 2).sum(axis=(1, 2)) + second for end in (count, None)])
        # Errors that are alike in every part add up or cancel, so their figure gets the power that they have together.
        alike = np.array(
            [f"{f.kind} {f.figure}" if f.spread.shared or f.spread.mean else "" for f in self.error_sources]
        )
        for group in (alike == name for name in set(alike) - {""}):
            z = self.drawn[group].T
            together = self.errors(Sums(np.tensordot(z, self.slopes[group], 1), z @ v[group])).sum(axis=2).mean(axis=1)
            powers[:, group] *= (together / (powers[:, group].sum(axis=1) + 1e-300))[:, None]
        return powers


def fit(runner: SensitivityRunner, seed: int) -> SensitivityModel:
    error_sources, slopes = runner.error_sources, _slopes(runner)
    directions = _directions(error_sources, slopes[..., -1])
    reach = np.linalg.norm(np.tensordot(directions.T, slopes, 1), axis=(1, 2))
    hessian = _bends(runner, directions, _GENTLE / np.maximum(reach, _GENTLE))
    return SensitivityModel(
        error_sources,
        runner.origin,
        runner.base[:, :-1],
        slopes[..., :-1],
        directions,
        hessian,
        boards_of(runner, seed),
    )


def boards_of(runner: SensitivityRunner, seed: int, first: int = 0) -> Floats:
    """The size (error, board) of every error on BOARDS trials of a seed, from trial `first` on."""
    error_sources, draw = (
        runner.error_sources,
        Trials(seed, first + np.arange(BOARDS if runner.schematic.varies else 1)),
    )
    drawn = np.empty((len(error_sources), np.size(draw.numbers)))
    for k, error_source in enumerate(error_sources):
        drawn[k] = (
            error_source.size(draw(error_source.node, error_source.parameter, error_source.spread, error_source.kind))
            / error_source.rms
        )
    return drawn


def _slopes(runner: SensitivityRunner) -> Floats:
    """By central differences, over less and less of each error until the board stays near the base."""
    waiting = every = np.arange(len(runner.error_sources))
    slopes = np.zeros((len(every), *runner.base.shape))
    for shrink in _SHRINKS:
        steps = shrink * np.where(runner.origin, np.abs(runner.origin) / 2, 1.0)
        changes = runner.either_way((steps * (every == k) for k in waiting), len(waiting))
        # An error that breaks the board at any size counts as spoiling every output.
        slopes[waiting] = np.nan_to_num(changes[:, 0] - changes[:, 1], nan=1.0) / (2 * steps[waiting, None, None])
        leaks = np.linalg.norm(changes[..., : runner.unwanted.crosstalk], axis=-1).max(axis=(1, 2))
        waiting = waiting[~(leaks < _GENTLE)]
    return slopes


def _directions(error_sources: Sequence[ErrorSource], dc: Floats) -> Floats:
    """Orthonormal blends (error, direction): those that move the outputs' DC, and each error that parts share."""
    trimmable = np.array([error_source.trimmable for error_source in error_sources], bool)
    blends, reach, _ = np.linalg.svd(dc * trimmable[:, None], full_matrices=False)
    streams = np.array(
        [
            f"{error_source.kind} {error_source.parameter}" if error_source.spread.shared else ""
            for error_source in error_sources
        ]
    )
    shared = [(streams == stream) & trimmable for stream in sorted(set(streams) - {""})]
    columns = np.column_stack([blends[:, reach > _FAINT], *shared])
    return orth(columns, 1e-6) if columns.size else columns


def _bends(runner: SensitivityRunner, directions: Floats, steps: Floats) -> Floats:
    """From second differences along each direction, and along the diagonal between each two."""
    pairs, moves = list(combinations_with_replacement(range(len(steps)), 2)), (directions * steps).T
    changes = runner.either_way(((moves[i] + moves[j]) / 2 for i, j in pairs), len(pairs))
    even = dict(zip(pairs, np.nan_to_num(changes.mean(axis=1))[..., : runner.unwanted.crosstalk], strict=True))
    hessian = np.zeros((len(steps), len(steps), len(runner.base), runner.unwanted.crosstalk))
    for i, j in pairs:
        hessian[i, j] = hessian[j, i] = (2 * even[i, j] - (even[i, i] + even[j, j]) / 2) / (steps[i] * steps[j])
    return hessian
