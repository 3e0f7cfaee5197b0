"""Weighted stochastic pooling: N nodes h = g(x + noise) whose weighted sum estimates x. The theory.

The signal and the noises are independent, white, zero-mean and Gaussian.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from analogbss.arguments import converted
from analogbss.errors import InputError


@dataclass(frozen=True)
class Wiener:
    """The best weights of a pool, which are all equal, and the statistics that they follow from.

    Attributes:
        nodes: The number of nodes.
        power: The mean square of a node's output, E[h²].
        overlap: The mean product of two nodes' outputs, E[h h′].
        weight: The best weight of each node.
        error: The mean squared error with those weights.
    """

    nodes: int
    power: float  # E[h²]
    overlap: float  # E[h h′] for two nodes
    weight: float
    error: float  # The least mean squared error.

    def excess(self, weights: np.ndarray) -> np.ndarray:
        """How far the mean squared error of weights (…, node) lies above the least, as a share of it."""
        miss = weights - self.weight
        own = np.einsum("...i,...i->...", miss, miss)
        return ((self.power - self.overlap) * own + self.overlap * miss.sum(axis=-1) ** 2) / self.error

    def lms_excess(self, step: float) -> float:
        """The settled excess of LMS. This and `rls_excess` are approximate, since h is not Gaussian."""
        return step * self.nodes * self.power / 2

    def rls_excess(self, forgetting: float, samples: float = math.inf) -> float:
        """The settled excess of RLS or, with a forgetting factor of 1, its excess after so many samples."""
        if forgetting < 1:
            return self.nodes * (1 - forgetting) / (1 + forgetting)
        return self.nodes / (samples - self.nodes - 1) if samples > self.nodes + 1 else math.inf


@dataclass(frozen=True)
class Pool:
    """The theory of a stochastic pooling network: noisy nodes whose weighted sum estimates a Gaussian signal.

    Attributes:
        nodes: The number of nodes.
        node: "sign" for thresholds, or "tanh" for tanh(gain · v), where v is the signal plus the node's own noise.
        noise: The rms of each node's noise.
        gain: The steepness of a tanh node.
    """

    nodes: int = 16
    node: Literal["sign", "tanh"] = "sign"
    noise: float = 0.0
    gain: float = 1.0

    def __post_init__(self) -> None:
        for name, kind in (("nodes", int), ("noise", float), ("gain", float)):
            vars(self)[name] = converted(name, getattr(self, name), kind)
        if self.node not in ("sign", "tanh"):
            raise InputError(f'There is no node {self.node!r}. Use "sign" or "tanh".')
        if not (self.nodes >= 1 and 0 <= self.noise < math.inf and 0 < self.gain < math.inf):
            raise InputError(f"A pool needs at least 1 node, a noise of 0 or more, and a gain above 0, not {self}.")

    def respond(self, x: ArrayLike, random: np.random.Generator) -> np.ndarray:
        """Pass a signal through the nodes.

        Args:
            x: The signal, with one value for each time.
            random: The generator that draws the nodes' noise.

        Returns:
            The nodes' outputs, as (time, node).
        """
        signal = np.asarray(x, float)[:, None]
        noisy = signal + self.noise * random.standard_normal((len(signal), self.nodes))
        return np.sign(noisy) if self.node == "sign" else np.tanh(self.gain * noisy)

    def wiener(self, signal: float = 1.0) -> Wiener:
        """Compute the best weights.

        Args:
            signal: The signal's rms.

        Returns:
            The weight of each node, and the mean squared error that remains.
        """
        if not 0 < signal < math.inf:
            raise InputError(f"The signal's rms is {signal}. Give one above 0.")
        power, overlap, correlation = self._moments(signal)
        weight = correlation / (power + (self.nodes - 1) * overlap)
        return Wiener(self.nodes, power, overlap, weight, signal**2 - self.nodes * weight * correlation)

    def best_noise(self, signal: float = 1.0) -> float:
        """Find the level of noise at which the pool estimates best.

        Args:
            signal: The signal's rms.

        Returns:
            The rms of that noise, which is 0 where noise does not help.
        """
        from scipy.optimize import minimize_scalar

        def error(noise: float) -> float:
            return replace(self, noise=noise).wiener(signal).error

        # For thresholds the optimum grows about as the fourth root of N, and soft nodes need less.
        most = 2 * signal * self.nodes**0.25
        best = minimize_scalar(error, bounds=(0, most), method="bounded", options={"xatol": 1e-5 * signal})
        return float(best.x) if best.fun < error(0.0) * (1 - 1e-9) else 0.0

    def _moments(self, signal: float) -> tuple[float, float, float]:
        """E[h²], E[h h′] and E[x h]."""
        total = math.hypot(signal, self.noise)
        if self.node == "sign":
            return 1.0, 2 / math.pi * math.asin((signal / total) ** 2), math.sqrt(2 / math.pi) * signal**2 / total
        # The trapezoid rule converges geometrically once its points resolve the tanh; Gauss–Hermite does not.
        u = np.linspace(-7, 7, 2 * math.ceil(min(14 * self.gain * total, 500)) + 41)
        chance = np.exp(-u * u / 2) / np.exp(-u * u / 2).sum()
        mean = np.tanh(self.gain * np.add.outer(signal * u, self.noise * u)) @ chance
        power = chance @ np.tanh(self.gain * total * u) ** 2
        return float(power), float(chance @ mean**2), float(chance @ (signal * u * mean))
