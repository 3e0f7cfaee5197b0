"""A network's equation with its numbers, and the loops over samples that the engines run it in."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from analogbss.codegen.laws import Law, Operands
from analogbss.jit.functions import any_lane, where
from analogbss.jit.kernel import Kernel
from analogbss.jit.library import generated
from analogbss.jit.values import DOUBLE, FLAG, INTEGER, Number, Pointer
from analogbss.signals.waves import Floats

RUNAWAY = 1e12  # A state past this has diverged.
_WEIGHT_RESOLUTION = 0.03  # Weights that have all moved less than this are not tested again.
_PACK, _MOST_IN_REGISTERS = 8, 16


@dataclass(frozen=True, eq=False)
class System:
    """The state is one vector, which starts as `initial`. An entry that `learns` is a weight, and any other a filter's.

    `grid` holds the place in it of each weight that is shown, or −1 for one that is fixed at zero.
    `envelope` is the place of a gain control's.
    """

    law: Law
    initial: Floats
    constants: Floats
    learns: NDArray[np.bool_]
    grid: NDArray[np.int64]
    output_names: tuple[str, ...]
    weight_names: tuple[str, ...]
    has_loop: bool
    envelope: int | None = None

    @property
    def free_weights(self) -> dict[int, str]:
        """The name of each weight that is not fixed at zero, by its flat index in the grid."""
        return {k: name for k, name in enumerate(self.weight_names) if self.grid.flat[k] >= 0}

    def sampled(self, y: Floats, states: Floats) -> Floats:
        """What a score reads: the outputs (sample, output), and after them any envelope."""
        return y if self.envelope is None else np.column_stack([y, states[:, self.envelope]])

    def weights(self, states: Floats) -> Floats:
        """(…, row, column), from states (…, entry)."""
        shown = states.take(self.grid, axis=-1)
        return np.where(self.grid < 0, 0.0, shown) if (self.grid < 0).any() else shown

    def states(self, weights: Floats) -> Floats:
        """The reverse, with all that is not shown at its start."""
        states = np.tile(self.initial, (*weights.shape[:-2], 1))
        states[..., self.grid[self.grid >= 0]] = weights[..., self.grid >= 0]
        return states

    def evaluate(self, x: Floats, states: Floats, eta: float = 1.0) -> tuple[Floats, Floats]:
        """y (sample, output) and slopes (sample, entry), for inputs x and a state for each or one for all."""
        y, slopes = np.empty((len(x), self.law.outputs)), np.empty((len(x), self.law.size))
        x, states = np.ascontiguousarray(x, float), np.ascontiguousarray(states, float)
        stride = self.law.size * (states.size > self.law.size)
        _evaluate(self.law)(self.law.address, len(x), x, states, stride, self.constants, eta, y, slopes)
        return y, slopes

    def euler(
        self,
        x: Floats,
        etas: Floats,
        step: float,
        state: Floats,
        y: Floats,
        marks: NDArray[np.int64] | None = None,
        pull: float | None = None,
    ) -> tuple[int, Floats]:
        """For each sample k: y[k] from x[k] and the state, then one step of Euler's at the rate etas[k], in place.

        With a `pull`, the weights do not learn, and go that share of the way to their start in each step.
        Returns how many samples went well, and the state as it stood before each of the rising sample numbers `marks`.
        """
        marks = np.append([] if marks is None else marks, -1).astype(np.int64)
        kept, x, etas = np.empty((len(marks) - 1, len(state))), np.ascontiguousarray(x), np.ascontiguousarray(etas)
        arrays = x, state, self.constants, etas, y, self.initial, 1.0 * self.learns, kept, marks
        return _euler(self.law)(self.law.address, len(x), *arrays, step, -1.0 if pull is None else pull / step), kept

    def filter_poles(self, weights: Floats) -> np.ndarray:
        """The poles (sample, pole) of the filter states, in 1/s, with silent inputs and these weights held still."""
        nudge, filters = 1e-6, np.flatnonzero(~self.learns)
        nudges = nudge * (np.append(filters, -1)[:, None] == np.arange(len(self.initial)))
        states = (self.states(weights)[:, None] + nudges).reshape(-1, len(self.initial))
        slopes = self.evaluate(np.zeros((len(states), self.law.channels)), states, 0.0)[1][:, filters]
        slopes = slopes.reshape(len(weights), len(nudges), -1)
        return np.linalg.eigvals(np.nan_to_num((slopes[:, :-1] - slopes[:, -1:]) / nudge, posinf=0, neginf=0))

    def first_unstable(self, weights: Floats) -> int:
        """The first of the weights (time, row, column) at which a filter state has a growing pole, or −1."""
        coarse = np.floor(np.nan_to_num(weights.reshape(len(weights), -1)) / _WEIGHT_RESOLUTION)
        tested = np.sort(np.unique(coarse @ np.random.default_rng(0).random(coarse.shape[1]), return_index=True)[1])
        growing = self.filter_poles(np.nan_to_num(weights[tested], posinf=0, neginf=0)).real.max(axis=1) > 0
        return int(tested[growing.argmax()]) if growing.any() else -1

    @cached_property
    def fastest_filter(self) -> float:
        """The largest rate at which the filter states move themselves at the start, in 1/s."""
        return 0.0 if self.learns.all() else float(np.abs(self.filter_poles(self.weights(self.initial)[None])).max())


@generated
def _evaluate(kernel: Kernel, law: Law) -> None:
    callee, count, x = kernel.argument(), kernel.argument(), kernel.array_argument()
    states, stride, constants = kernel.array_argument(), kernel.argument(), kernel.array_argument()
    eta, y, slopes = kernel.argument(DOUBLE), kernel.array_argument(), kernel.array_argument()
    for k in kernel.range(0, count):
        here = x + k * law.channels, states + k * stride
        law.write(kernel, Operands(callee, *here, constants, eta, y + k * law.outputs, slopes + k * law.size))


@generated
def _euler(kernel: Kernel, law: Law) -> Number:
    callee, count = kernel.argument(), kernel.argument()
    x, given, constants, etas, y, initial, learns, kept = (kernel.array_argument() for _ in range(8))
    marks, step, pull = kernel.array_argument(INTEGER), kernel.argument(DOUBLE), kernel.argument(DOUBLE)
    state, slopes, mark, done = kernel.array(law.size), kernel.array(law.size), kernel.variable(0), kernel.variable(0)
    copy(kernel, given, state, law.size)
    with kernel.loop() as loop:
        loop.leave_if((k := done.value) >= count)
        with kernel.when(marks[mark.value].equals(k)):
            copy(kernel, state, kept + mark.value * law.size, law.size)
            mark.value += 1
        law.write(
            kernel, Operands(callee, x + k * law.channels, state, constants, etas[k], y + k * law.outputs, slopes)
        )
        with kernel.when(pull >= 0.0, rarely=True):
            for j in kernel.each(0, law.size, most_unrolled=_MOST_IN_REGISTERS):
                slopes[j] = where(learns[j] > 0.0, pull * (initial[j] - state[j]), slopes[j])
        loop.leave_if(advance(kernel, state, step, slopes, law.size))
        done.value = k + 1
    copy(kernel, state, given, law.size)
    return done.value


def _packs(size: int) -> list[tuple[Number, Number, int]]:
    """Ranges that cover a vector, each with the width of its steps."""
    whole = size // _PACK * _PACK
    return [(0, whole, _PACK), *([(whole, size, size - whole)] if size > whole else [])]


def copy(kernel: Kernel, source: Pointer, target: Pointer, size: int) -> None:
    for start, stop, width in _packs(size):
        for k in kernel.each(start, stop, width):
            target.store(k, source.load(k, width), width)


def advance(kernel: Kernel, state: Pointer, step: Number, slopes: Pointer, size: int) -> Number:
    """One step of Euler's, in place. Returns whether the state has diverged."""
    diverged = kernel.constant(False, FLAG)
    for start, stop, width in _packs(size):
        unsound = kernel.variable(False, width=width)
        for k in kernel.each(start, stop, width):
            state.store(k, moved := state.load(k, width) + step * slopes.load(k, width), width)
            unsound.value |= ~(abs(moved) < RUNAWAY)
        diverged |= any_lane(unsound.value)
    return diverged
