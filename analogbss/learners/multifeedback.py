"""The multi-feedback-layer network, and its derivatives by forward sensitivity and by the adjoint model.

    a = tanh(Wb1 h(k−1) + Bb1)    b = tanh(Wb2 y(k−1) + Bb2)    c = tanh(Wb3 y(k−1) + Bb3)
    h = tanh(W1 x + Wc1 a + Wc2 b + B1)                         y = W2 h + Wc3 c + B2

All signals of one instant stand in one vector, [a b c h y | h(k−1) y(k−1) | x | 1], and each weight joins
one of them to one neuron. The three sweeps below walk that list of connections and know no layer by name.
"""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from analogbss.compiled import compiled
from analogbss.errors import InputError
from analogbss.learners.columns import as_columns

# Each matrix by the paper's name, with the layer that it feeds and the signals that it reads.
MATRICES = {
    "Wb1": ("a", "past h"), "Bb1": ("a", "one"),
    "Wb2": ("b", "past y"), "Bb2": ("b", "one"),
    "Wb3": ("c", "past y"), "Bb3": ("c", "one"),
    "W1": ("h", "x"), "Wc1": ("h", "a"), "Wc2": ("h", "b"), "B1": ("h", "one"),
    "W2": ("y", "h"), "Wc3": ("y", "c"), "B2": ("y", "one"),
}  # fmt: skip


class Connections(NamedTuple):
    """Weights `first[n]` to `first[n + 1]` feed neuron n, and weight i reads signal `source[i]`."""

    first: np.ndarray
    source: np.ndarray
    delayed: int  # The last neurons, h and y, are remembered for one step.
    outputs: int  # The very last, y, are linear.


@dataclass(frozen=True)
class Sizes:
    """Neurons in the hidden layer h and the feedback layers a, b and c; inputs x and outputs y."""

    h: int
    a: int
    b: int
    c: int
    x: int = 1
    y: int = 1

    def __post_init__(self) -> None:
        if min(astuple(self)) < 0 or min(self.h, self.x, self.y) < 1:
            raise InputError(f"{self} is no network. Give h, x and y at least 1, and a, b and c at least 0.")

    @cached_property
    def signals(self) -> dict[str, slice]:
        """Where each group stands in the vector of signals."""
        counts = {"a": self.a, "b": self.b, "c": self.c, "h": self.h, "y": self.y}
        counts |= {"past h": self.h, "past y": self.y, "x": self.x, "one": 1}
        ends = np.cumsum(list(counts.values())).tolist()
        return {name: slice(end - counts[name], end) for name, end in zip(counts, ends, strict=True)}

    @cached_property
    def blocks(self) -> dict[str, tuple[slice, slice]]:
        """Where each named matrix stands in the (neuron, signal) table."""
        return {name: (self.signals[to], self.signals[of]) for name, (to, of) in MATRICES.items()}

    @cached_property
    def connected(self) -> np.ndarray:
        """The entries of the (neuron, signal) table that are weights."""
        mask = np.zeros((self.signals["y"].stop, self.signals["one"].stop), bool)
        for block in self.blocks.values():
            mask[block] = True
        return mask

    @cached_property
    def connections(self) -> Connections:
        neuron, source = np.nonzero(self.connected)
        first = np.searchsorted(neuron, np.arange(len(self.connected) + 1))
        return Connections(first.astype(np.uint64), source.astype(np.uint64), self.h + self.y, self.y)

    @property
    def weights(self) -> int:
        return len(self.connections.source)


@dataclass(frozen=True, eq=False)
class Network:
    """Inputs are (time, x) and outputs (time, y). A `state` is the previous h and y, zero by default."""

    sizes: Sizes
    weights: np.ndarray

    def __post_init__(self) -> None:
        if self.weights.shape != (self.sizes.weights,):
            raise InputError(f"{self.sizes} has {self.sizes.weights} weights, not {self.weights.shape}.")

    @classmethod
    def random(cls, sizes: Sizes, seed: int = 0) -> Self:
        return cls(sizes, np.random.default_rng(seed).uniform(-0.2, 0.2, sizes.weights))

    @classmethod
    def from_matrices(cls, sizes: Sizes, matrices: Mapping[str, ArrayLike]) -> Self:
        table = np.zeros(sizes.connected.shape)
        for name, block in sizes.blocks.items():
            table[block] = np.reshape(matrices[name], table[block].shape)
        return cls(sizes, table[sizes.connected])

    def table(self) -> np.ndarray:
        """The weight from every signal (column) to every neuron (row)."""
        table = np.zeros(self.sizes.connected.shape)
        table[self.sizes.connected] = self.weights
        return table

    def matrices(self) -> dict[str, np.ndarray]:
        table = self.table()
        return {name: table[block] for name, block in self.sizes.blocks.items()}

    def signals(self, inputs: ArrayLike, state: np.ndarray | None = None) -> np.ndarray:
        """The forward pass: every signal at every step, as (time, signal)."""
        inputs, where = as_columns(inputs, self.sizes.x, "inputs"), self.sizes.signals
        signals = np.zeros((len(inputs), where["one"].stop))
        signals[:, where["x"]] = inputs
        signals[:, where["one"]] = 1
        if state is not None:
            signals[:1, where["past h"].start : where["past y"].stop] = state
        _forward(self.sizes.connections, self.weights, signals)
        return signals

    def outputs(self, signals: np.ndarray) -> np.ndarray:
        return signals[:, self.sizes.signals["y"]]

    def states(self, signals: np.ndarray) -> np.ndarray:
        """The state that each step hands to the next."""
        return signals[:, self.sizes.signals["h"].start : self.sizes.signals["y"].stop]

    def run(self, inputs: ArrayLike) -> np.ndarray:
        """The outputs from a zero state. Works in pieces, so that a long input needs little memory."""
        inputs = as_columns(inputs, self.sizes.x, "inputs")
        outputs, state, piece = np.empty((len(inputs), self.sizes.y)), None, 8192
        for start in range(0, len(inputs), piece):
            signals = self.signals(inputs[start : start + piece], state)
            outputs[start : start + piece], state = self.outputs(signals), self.states(signals)[-1]
        return outputs

    def jacobian(self, signals: np.ndarray) -> np.ndarray:
        """∂y/∂w along a forward pass, as (time, y, weight), in one sweep forward."""
        jacobian = np.empty((len(signals), self.sizes.y, len(self.weights)))
        slopes = np.zeros((self.sizes.signals["past y"].stop, len(self.weights)))
        _sensitivity(self.sizes.connections, self.weights, signals, slopes, jacobian)
        return jacobian

    def adjoint(self, signals: np.ndarray, errors: ArrayLike) -> np.ndarray:
        """Σₖ e(k)ᵀ ∂y(k)/∂w, in one sweep backward.

        With e = y − target this is the gradient of ½Σ‖e‖². With a single 1 it is one row of the Jacobian.
        """
        seeds = np.zeros_like(signals)
        seeds[:, self.sizes.signals["y"]] = as_columns(errors, self.sizes.y, "errors")
        gradient = np.zeros(len(self.weights))
        _adjoint(self.sizes.connections, self.weights, signals, seeds, gradient)
        return gradient


@compiled
def _forward(connections: Connections, weights: np.ndarray, signals: np.ndarray) -> None:
    first, source, delayed, outputs = connections
    neurons = len(first) - 1
    for k in range(len(signals)):
        if k > 0:
            for n in range(neurons - delayed, neurons):
                signals[k, n + delayed] = signals[k - 1, n]
        for n in range(neurons):
            total = 0.0
            for i in range(first[n], first[n + 1]):
                total += weights[i] * signals[k, source[i]]
            signals[k, n] = np.tanh(total) if n < neurons - outputs else total


@compiled
def _sensitivity(
    connections: Connections, weights: np.ndarray, signals: np.ndarray, slopes: np.ndarray, jacobian: np.ndarray
) -> None:
    """`slopes[s]` carries ∂(signal s)/∂w. The inputs and the constant have none."""
    first, source, delayed, outputs = connections
    neurons, count = len(first) - 1, len(weights)
    total = np.zeros(count)
    for k in range(len(signals)):
        for n in range(neurons):
            for i in range(first[n], first[n + 1]):
                s, weight = source[i], weights[i]
                total[i] += signals[k, s]
                if s < len(slopes):
                    for p in range(count):
                        total[p] += weight * slopes[s, p]
            gain = 1 - signals[k, n] * signals[k, n] if n < neurons - outputs else 1.0
            for p in range(count):
                slopes[n, p] = gain * total[p]
                total[p] = 0.0
        for n in range(neurons - delayed, neurons):
            for p in range(count):
                slopes[n + delayed, p] = slopes[n, p]
        for output in range(outputs):
            for p in range(count):
                jacobian[k, output, p] = slopes[neurons - outputs + output, p]


@compiled
def _adjoint(
    connections: Connections, weights: np.ndarray, signals: np.ndarray, flow: np.ndarray, gradient: np.ndarray
) -> None:
    """The network with every branch reversed: sums become forks, and delays become advances."""
    first, source, delayed, outputs = connections
    neurons = len(first) - 1
    for k in range(len(signals) - 1, -1, -1):
        for n in range(neurons - 1, -1, -1):
            gain = 1 - signals[k, n] * signals[k, n] if n < neurons - outputs else 1.0
            delta = gain * flow[k, n]
            for i in range(first[n], first[n + 1]):
                gradient[i] += delta * signals[k, source[i]]
                flow[k, source[i]] += delta * weights[i]
        if k > 0:
            for n in range(neurons - delayed, neurons):
                flow[k - 1, n] += flow[k, n + delayed]
