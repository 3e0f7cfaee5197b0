"""Layered networks: neurons, activations, and learning by outer product, delta rule, gradient and annealing.

Patterns are rows: inputs are (pattern, input) and targets (pattern, output). The cost is E = ½ Σ e².
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from analogbss.errors import InputError, RunError
from analogbss.learners.columns import as_columns

Activation = Callable[[np.ndarray], np.ndarray]


def logistic(u: np.ndarray) -> np.ndarray:
    """1 / (1 + exp(−u)), in a form that cannot overflow. A steepness β is a factor on the weights."""
    return (1 + np.tanh(u / 2)) / 2


def fire(u: ArrayLike, rng: np.random.Generator) -> np.ndarray:
    """The stochastic neuron: 1 with probability logistic(u), otherwise 0."""
    chance = logistic(np.asarray(u, float))
    return 1.0 * (rng.random(chance.shape) < chance)


ACTIVATIONS: dict[str, Activation] = {
    "step": lambda u: 1.0 * (u > 0),
    "sign": lambda u: np.where(u > 0, 1.0, -1.0),
    "linear": lambda u: u,
    "clipped": lambda u: np.clip(u, -1, 1),
    "logistic": logistic,
    "bipolar": lambda u: np.tanh(u / 2),
    "tanh": np.tanh,
}

# The slope of each activation that has one, in terms of its output.
_SLOPES: dict[str, Activation] = {
    "linear": np.ones_like,
    "clipped": lambda y: 1.0 * (np.abs(y) < 1),
    "logistic": lambda y: y * (1 - y),
    "bipolar": lambda y: (1 - y * y) / 2,
    "tanh": lambda y: 1 - y * y,
}


@dataclass(frozen=True, eq=False)
class Layered:
    """Layer l computes activation(weights[l] x + biases[l]), with weights[l] as (neuron, input)."""

    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]
    activation: str = "tanh"

    def __post_init__(self) -> None:
        if self.activation not in ACTIVATIONS:
            raise InputError(f"There is no activation {self.activation!r}. Use {', '.join(ACTIVATIONS)}.")

    @classmethod
    def random(cls, sizes: Sequence[int], activation: str = "tanh", seed: int = 0) -> Self:
        """Weights uniform in ±0.5. `sizes` counts the inputs and then each layer's neurons."""
        rng = np.random.default_rng(seed)
        weights = tuple(rng.uniform(-0.5, 0.5, (after, before)) for before, after in pairwise(sizes))
        return cls(weights, tuple(rng.uniform(-0.5, 0.5, size) for size in sizes[1:]), activation)

    def __call__(self, inputs: ArrayLike) -> np.ndarray:
        return self.layers(inputs)[-1]

    def layers(self, inputs: ArrayLike) -> list[np.ndarray]:
        """The inputs, and then each layer's outputs."""
        signals = [as_columns(inputs, self.weights[0].shape[1], "inputs")]
        for weights, bias in zip(self.weights, self.biases, strict=True):
            signals.append(ACTIVATIONS[self.activation](signals[-1] @ weights.T + bias))
        return signals

    def cost(self, inputs: ArrayLike, targets: ArrayLike) -> float:
        return float(np.sum((self(inputs) - as_columns(targets, len(self.biases[-1]), "targets")) ** 2) / 2)

    def gradient(self, inputs: ArrayLike, targets: ArrayLike) -> np.ndarray:
        """∇E by backpropagation, in the order of `vector`."""
        if self.activation not in _SLOPES:
            raise InputError(f"The {self.activation} activation has no slope. Use annealing or the delta rule.")
        signals = self.layers(inputs)
        error = signals[-1] - as_columns(targets, len(self.biases[-1]), "targets")
        of_weights, of_biases = list(self.weights), list(self.biases)
        for layer in reversed(range(len(self.weights))):
            delta = error * _SLOPES[self.activation](signals[layer + 1])
            of_weights[layer], of_biases[layer] = delta.T @ signals[layer], delta.sum(axis=0)
            error = delta @ self.weights[layer]
        return np.concatenate(of_weights + of_biases, axis=None)

    @property
    def vector(self) -> np.ndarray:
        """All weights and then all biases, in one row."""
        return np.concatenate(self.weights + self.biases, axis=None)

    def with_vector(self, vector: np.ndarray) -> Self:
        parts, start, depth = [], 0, len(self.weights)
        for old in self.weights + self.biases:
            parts.append(vector[start : start + old.size].reshape(old.shape))
            start += old.size
        return replace(self, weights=tuple(parts[:depth]), biases=tuple(parts[depth:]))


@dataclass(frozen=True, eq=False)
class Learned:
    """The best network met, and E at the start and after each epoch or proposal."""

    network: Layered
    costs: np.ndarray
    reached: bool  # Whether E fell below the goal.

    @property
    def iterations(self) -> int:
        return len(self.costs) - 1


def threshold_neuron(weights: ArrayLike, threshold: float) -> Layered:
    """McCulloch and Pitts's neuron: 1 when Σ w x exceeds the threshold, otherwise 0."""
    return Layered((np.array([weights], float),), (np.array([-threshold], float),), "step")


def outer_product(keys: ArrayLike, values: ArrayLike, activation: str = "linear") -> Layered:
    """Hebb's rule in one go, W = Σ value keyᵀ. Orthonormal keys recall their values exactly."""
    keys, values = _patterns(keys, values)
    return Layered((values.T @ keys,), (np.zeros(values.shape[1]),), activation)


def delta_rule(
    network: Layered,
    inputs: ArrayLike,
    targets: ArrayLike,
    rate: float = 0.05,
    goal: float = 0.01,
    epochs: int = 5000,
) -> Learned:
    """Δw = η (d − y) x after each pattern, for one layer: LMS if it is linear, the perceptron if a step."""
    if len(network.weights) != 1:
        raise InputError("The delta rule trains a single layer. Use backpropagation or annealing for more.")
    x, d = _patterns(inputs, targets)

    def path(network: Layered) -> Iterator[tuple[Layered, float]]:
        while True:
            yield network, network.cost(x, d)
            for pattern, wanted in zip(x, d, strict=True):
                error = wanted - network(pattern[None])[0]
                change = np.concatenate([np.outer(error, pattern), error], axis=None)
                network = network.with_vector(network.vector + rate * change)

    return _follow(path(network), goal, epochs)


def backpropagate(
    network: Layered,
    inputs: ArrayLike,
    targets: ArrayLike,
    rate: float = 0.05,
    batch: bool = True,
    momentum: float = 0,
    adaptive: bool = False,
    goal: float = 0.01,
    epochs: int = 5000,
) -> Learned:
    """Δw = −η ∇E, with the three accelerations in any combination.

    `batch` sums the gradient over all patterns before a step. `momentum` adds that share of the last step.
    `adaptive` raises η by 5% when E falls, and undoes the epoch and cuts η by 30% when E rises by over 4%.
    """
    x, d = _patterns(inputs, targets)
    groups = [(x, d)] if batch else list(zip(x[:, None], d[:, None], strict=True))

    def path(network: Layered, rate: float) -> Iterator[tuple[Layered, float]]:
        cost, change = network.cost(x, d), np.zeros_like(network.vector)
        while True:
            yield network, cost
            trial = network
            for group in groups:
                change = momentum * change - rate * trial.gradient(*group)
                trial = trial.with_vector(trial.vector + change)
            new_cost = trial.cost(x, d)
            if adaptive and not new_cost <= 1.04 * cost:
                rate, change = 0.7 * rate, np.zeros_like(change)
                continue
            if adaptive and new_cost < cost:
                rate *= 1.05
            network, cost = trial, new_cost

    return _follow(path(network, rate), goal, epochs)


def anneal(
    network: Layered,
    inputs: ArrayLike,
    targets: ArrayLike,
    seed: int = 0,
    temperature: float = 0.1,
    cooling: float = 0.9995,
    spread: float = 0.3,
    limit: float = 5,
    goal: float = 0.01,
    proposals: int = 20_000,
) -> Learned:
    """Move all weights by Gaussian `spread`, within ±`limit`; accept with probability min(1, exp(−ΔE/T))."""
    x, d = _patterns(inputs, targets)
    rng = np.random.default_rng([seed, 1])

    def path(network: Layered, temperature: float) -> Iterator[tuple[Layered, float]]:
        cost = network.cost(x, d)
        while True:
            yield network, cost
            trial = network.with_vector(np.clip(rng.normal(network.vector, spread), -limit, limit))
            new_cost = trial.cost(x, d)
            if new_cost - cost <= temperature * rng.exponential():
                network, cost = trial, new_cost
            temperature *= cooling

    return _follow(path(network, temperature), goal, proposals)


def learn_xor(seed: int = 0, hidden: int = 4) -> dict[str, Learned]:
    """Teach XOR to one 2–`hidden`–1 tanh network by each method, from the same start, to E < 0.01."""
    x, d = [[-1, -1], [-1, 1], [1, -1], [1, 1]], [-0.9, 0.9, 0.9, -0.9]
    start = Layered.random((2, hidden, 1), seed=seed)
    return {
        "batch": backpropagate(start, x, d),
        "momentum": backpropagate(start, x, d, momentum=0.9),
        "adaptive": backpropagate(start, x, d, adaptive=True),
        "annealing": anneal(start, x, d, seed),
    }


def _follow(path: Iterator[tuple[Layered, float]], goal: float, limit: int) -> Learned:
    best, least = next(path)
    costs = [least]
    with np.errstate(over="ignore", invalid="ignore"):
        while least >= goal and len(costs) <= limit:
            network, cost = next(path)
            if not np.isfinite(cost):
                raise RunError(f"Learning diverged in epoch {len(costs)}. Use a lower rate or smaller inputs.")
            costs.append(cost)
            if cost < least:
                best, least = network, cost
    return Learned(best, np.array(costs), least < goal)


def _patterns(inputs: ArrayLike, targets: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    x, d = np.asarray(inputs, float), np.asarray(targets, float)
    if not len(x) or len(x) != len(d):
        raise InputError(f"There are {len(x)} inputs and {len(d)} targets. Give one target for each input.")
    return as_columns(x, x[0].size, "inputs"), as_columns(d, d[0].size, "targets")
