"""The loop y = x − W y as hardware has it: its paths, its poles, and whether it holds.

An implicit solver can sit on an unstable loop without noticing, so every engine's weights are tested here.
"""

import functools
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analogbss.circuit.board import Board
from analogbss.circuit.diagram import Diagram
from analogbss.circuit.draws import Value
from analogbss.errors import InputError
from analogbss.jit.functions import any_lane, minimum, where
from analogbss.jit.kernel import Kernel
from analogbss.jit.library import generated
from analogbss.jit.values import INTEGER, Number, kind_of
from analogbss.signals.waves import Floats


@dataclass(frozen=True)
class Path:
    """A way from feedback node number `start` to number `end`: each hop is a block and the input taken."""

    start: int
    end: int
    hops: tuple[tuple[str, int], ...]


@functools.lru_cache(maxsize=16)
def paths(diagram: Diagram) -> tuple[Path, ...]:
    leading: dict[str, list[tuple[int, tuple[tuple[str, int], ...]]]] = {}
    inside, weights = diagram.upstream(diagram.feedback), set(diagram.weight_nodes)
    for block in diagram.order:
        leading[block.name] = [
            (start, (*hops, (block.name, port)))
            for port, node in enumerate(block.inputs)
            for start, hops in (
                [(diagram.feedback.index(node), ())] if node in diagram.feedback else leading.get(node, [])
            )
            if block.name in inside
        ]
    found = tuple(Path(start, end, hops) for end, node in enumerate(diagram.feedback) for start, hops in leading[node])
    for node, port in {hop for path in found for hop in path.hops}:
        block = diagram[node]
        weighted = block.kind == "multiplier" and port == 1 and block.inputs[0] in weights
        if block.kind != "summer" and not weighted:
            raise InputError(f"{node} is in a feedback loop, which takes only summers and products weight · signal.")
    return found


@dataclass(frozen=True, eq=False)
class Loop:
    """The linear loop of one board or of a batch. Arrays have the trial as their first axis."""

    size: int
    ends: NDArray[np.int64]  # (path, 2): the entry of the return ratio that each path adds to
    factors: NDArray[np.int64]  # (path, hop): the flat index of a weight, or −1
    shifts: Floats  # (trial, path, hop): the input offset beside that weight
    gains: Floats  # (trial, path)
    lags: Floats  # (trial, hop): the mean time constant of each stage round the loop

    @classmethod
    def of(cls, board: Board, trials: int = 1) -> "Loop":
        diagram, found = board.diagram, paths(board.diagram)
        flat = {node: index for index, node in enumerate(node for row in diagram.weights for node in row)}
        depth = max((len(path.hops) for path in found), default=1)
        factors = np.full((len(found), depth), -1)
        shifts, lags = np.zeros((2, trials, len(found), depth))
        gains = np.empty((trials, len(found)))
        for k, path in enumerate(found):
            gain: Value = -board[diagram.feedback[path.start]].scale / board[diagram.feedback[path.end]].scale
            for hop, (node, port) in enumerate(reversed(path.hops)):
                stage = board[node]
                lags[:, k, hop] = stage.lag
                if stage.block.kind == "summer":
                    gain = gain * stage.gains[port]
                else:
                    weight = board[stage.block.inputs[0]]
                    gain = gain * stage.gains[0] * weight.scale
                    factors[k, hop], shifts[:, k, hop] = (
                        flat[weight.block.name],
                        stage.input_offsets[0] / weight.scale,
                    )
            gains[:, k] = gain
        ends = np.array([(path.end, path.start) for path in found], dtype=np.int64).reshape(-1, 2)
        return cls(len(diagram.feedback), ends, factors, shifts, gains, lags.sum(axis=1) / max(len(found), 1))

    def of_trials(self, trials: slice) -> "Loop":
        """A loop of one trial stands for any."""
        chosen = np.arange(trials.start, trials.stop) % len(self.gains)
        return replace(self, shifts=self.shifts[chosen], gains=self.gains[chosen], lags=self.lags[chosen])

    def ratio(self, weights: Floats) -> Floats:
        """The return ratio L, which is W for y = x − W y. Weights are (trial, time, row, column)."""
        flat = weights.reshape(*weights.shape[:2], -1)
        hops = np.where(self.factors >= 0, flat[..., self.factors] + self.shifts[:, None], 1.0)
        ratio = np.zeros((self.size, self.size, *weights.shape[:2]))
        np.add.at(ratio, tuple(self.ends.T), np.moveaxis(hops.prod(axis=-1) * self.gains[:, None], -1, 0))
        return np.moveaxis(ratio, (0, 1), (2, 3))

    def poles(self, ratio: Floats, lags: Floats) -> NDArray[np.complex128]:
        """The roots s of Π(1 + s·lag) + eigenvalue(L) = 0, in 1/s. With no lag, s is in units of 1/τ."""
        eigenvalues = np.linalg.eigvals(ratio).astype(complex)
        lags = lags[lags > 1e-6 * lags.max()] if lags.any() else np.ones(1)
        polynomial = np.poly(-lags.max() / lags)
        companion = np.zeros((*eigenvalues.shape, len(lags), len(lags)), complex)
        companion[..., 1:, :-1] = np.eye(len(lags) - 1)
        companion[..., 0, :] = -polynomial[1:]
        companion[..., 0, -1] -= polynomial[-1] * eigenvalues
        roots = np.linalg.eigvals(companion) if len(lags) > 1 else companion
        return roots.reshape(*ratio.shape[:-2], -1) / lags.max()

    @staticmethod
    def margins(eigenvalues: np.ndarray, lags: Floats) -> Floats:
        """Hurwitz's condition on each eigenvalue of the return ratio: a loop of up to two poles is stable above 0."""
        second_order = (1 - (lags**2).sum() / lags.sum() ** 2) / 2 if lags.any() else 0.0
        return 1 + eigenvalues.real - second_order * eigenvalues.imag**2

    def _unstable(self, ratio: Floats, lags: Floats) -> Any:
        if np.count_nonzero(lags) > 2:
            return self.poles(ratio, lags).real.max(axis=-1) >= 0
        return (self.margins(np.linalg.eigvals(ratio), lags) <= 0).any(axis=-1)

    def first_unstable(self, weights: Floats, scales: Floats | float = 1.0) -> NDArray[np.int64]:
        """For each trial, the first time index at which the loop latches or oscillates, or −1.

        The weights are (trial, time, …), and `scales` times their values in the equation.
        """
        first = np.full(len(weights), -1)
        if not self.size or not weights.shape[1]:
            return first
        flat = weights.reshape(*weights.shape[:2], -1)
        units = np.ones(flat.shape[2]) / np.ravel(scales)
        laid = np.ascontiguousarray(np.moveaxis(flat, 0, -1))
        shifts, gains = (np.moveaxis(each, 0, -1).astype(laid.dtype, order="C") for each in (self.shifts, self.gains))
        unproven, poles = np.empty(laid.shape[::2], laid.dtype), int((self.lags > 0).sum(axis=1).max())
        test = _unproven(self.size, len(self.ends), self.factors.shape[1], len(weights), kind_of(laid.dtype))
        if not test(laid, *laid.shape[:2], shifts, gains, units, self.ends, self.factors, poles, unproven):
            return first
        for trial in np.flatnonzero(unproven.any(axis=0)):
            times, alone = np.flatnonzero(unproven[:, trial]), self.of_trials(slice(trial, trial + 1))
            ratio = alone.ratio((flat[trial, times] * units)[None])[0]
            unstable = self._unstable(ratio, self.lags[trial])
            if unstable.any():
                first[trial] = times[unstable.argmax()]
        return first


@generated
def _unproven(kernel: Kernel, n: int, paths: int, hops: int, trials: int, kind: str) -> Number:
    """Marks where (time, trial) a quick bound cannot show that the loop holds, and returns whether there is any such.

    Bendixson: an eigenvalue's real part is at least the symmetric part's least eigenvalue, and its
    imaginary part at most the skew part's norm. Two poles need Im² < 4 (1 + Re); more go by ‖L‖ < 1.
    """
    weights, times, count = kernel.array_argument(kind), kernel.argument(), kernel.argument()
    shifts, gains, units = kernel.array_argument(kind), kernel.array_argument(kind), kernel.array_argument()
    ends, factors, poles = kernel.array_argument(INTEGER), kernel.array_argument(INTEGER), kernel.argument()
    marks, ratio, found = kernel.array_argument(kind), kernel.array(n * n * trials, kind), kernel.variable(False)

    def entry(i: Number, j: Number) -> Number:
        return ratio.load((i * n + j) * trials, trials)

    def set_entry(i: Number, j: Number, value: Number) -> None:
        ratio.store((i * n + j) * trials, value, trials)

    for time in kernel.range(0, times):
        for k in kernel.each(0, n * n):
            set_entry(0, k, 0.0)
        for path in kernel.each(0, paths):
            gain = kernel.variable(gains.load(path * trials, trials))
            for hop in range(hops):
                with kernel.when((weight := factors[path * hops + hop]) >= 0):
                    shift = shifts.load((path * hops + hop) * trials, trials)
                    gain.value *= (
                        weights.load((time * count + weight) * trials, trials) * units[weight].to(kind) + shift
                    )
            i, j = ends[2 * path], ends[2 * path + 1]
            set_entry(i, j, entry(i, j) + gain.value)
        skew, norm, least = (kernel.variable(start, kind, trials) for start in (0.0, 0.0, 1.0))
        for i in kernel.each(0, n):
            norm.value += entry(i, i) * entry(i, i)
            for j in kernel.each(0, i):
                lower, upper = entry(i, j), entry(j, i)
                skew.value += 0.25 * (lower - upper) * (lower - upper)
                norm.value += lower * lower + upper * upper
                set_entry(i, j, 0.5 * (lower + upper))
        diagonal = 1.0 - where(poles > 1, 0.25, 0.0).to(kind) * skew.value
        for k in kernel.each(0, n):  # Elimination keeps its pivots positive only on a positive definite matrix.
            least.value = minimum(pivot := entry(k, k) + diagonal, least.value)
            for i in kernel.each(k + 1, n):
                share = entry(i, k) / pivot
                for j in kernel.each(k + 1, i + 1):
                    set_entry(i, j, entry(i, j) - share * entry(j, k))
        unproven = ((least.value <= 0.0) | (poles > 2) & (norm.value >= 1.0)) & (norm.value < np.inf)
        marks.store(time * trials, unproven, trials)
        found.value |= any_lane(unproven)
    return found.value
