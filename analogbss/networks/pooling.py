"""Stochastic pooling: nodes h = g(x + noise), the estimate y = wᵀh, and the error ε = x − y.

LMS is dw/dt = η ε h. RLS is dw/dt = η P h ε with dP/dt = η (P − P h hᵀP), so that it forgets over 1/η and P
settles at the inverse of E[h hᵀ], which fits the rails. The noises are the input channels after the first.
"""

from itertools import combinations_with_replacement
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator

from analogbss.circuit.diagram import Diagram, Wiring
from analogbss.errors import InputError
from analogbss.learners.pooling import Pool
from analogbss.networks.base import Figures, Network, Scorer, Spec
from analogbss.networks.equation import Text
from analogbss.networks.shapes import Shape
from analogbss.schema import Hertz, KeyProblem, PositiveNumber, Volts
from analogbss.signals.sources import Noise
from analogbss.signals.stimulus import Stimulus
from analogbss.signals.waves import SAMPLES_PER_PERIOD, Floats

_LMS = """
w(0) = zeros(1, nodes)
h = f(pooled @ x)
y = w @ h
dw/dt = eta * outer(x[1] - y, h)
"""
_RLS = """
P(0) = start
k = P @ h
dw/dt = eta * outer(x[1] - y, k)
dP/dt = eta * (forgets * P - outer(k, k))
"""

MOST_EXCESS = 0.25
_LEAST_DEFAULT_NOISE = 0.2  # Of the signal. With none, the nodes are all alike, and the P of RLS has no bound.


def _off_the_edges(stimulus: Stimulus, t: Floats) -> NDArray[np.bool_]:
    """The times at which no input has just jumped. At those, the least lag would count as a whole wrong sample."""
    x = stimulus.inputs(t)
    jumped = (np.abs(x - stimulus.inputs(t - 0.002 * stimulus.period)) > 0.1 * x.std(axis=0)).any(axis=1)
    return ~jumped | (jumped.mean() > 0.5)


class Pooling(Network):
    """Each node sees the signal through a noise of its own."""

    nodes: Annotated[int, Field(ge=1, le=63)] = 4
    """How many nodes see the signal."""
    node: Shape = Shape(kind="sign")
    """The curve of each node: `sign`, or a tanh such as `{ kind = "tanh", gain = 1 }`."""
    noise: Annotated[Volts, Field(ge=0)] | None = None
    """The rms noise at each node, in volts. By default it is at the best level for the signal."""
    bandwidth: Hertz | None = None
    """The noise is Gaussian samples at twice this frequency, each held until the next. By default it is as fast as the
    signal."""

    failure: ClassVar[str] = "poor-estimate"

    @field_validator("node")
    @classmethod
    def _saturating(cls, node: Shape) -> Shape:
        if node.kind not in ("sign", "tanh"):
            raise InputError(f"must be sign or tanh, not {node.kind}.")
        if node.amplitude:
            raise KeyProblem("amplitude", "has no place here, since the weights take up any size. Remove it.")
        return node

    def pool(self, stimulus: Stimulus) -> Pool:
        """The same nodes as the theory has them, with the noise that is in force."""
        quiet = Pool(self.nodes, "tanh", gain=self.node.steepness) if self.node.power is None else Pool(self.nodes)
        noise = self.noise
        if noise is None:
            x = stimulus.inputs(np.random.default_rng(0).uniform(0, stimulus.span.duration, 20_000))[:, 0]
            if not (rms := float(np.sqrt(np.mean(x**2)))):
                raise KeyProblem("network.noise", "has no best level for a silent input. Give one, or a signal.")
            noise = max(quiet.best_noise(rms), _LEAST_DEFAULT_NOISE * rms)
        return Pool(quiet.nodes, quiet.node, noise, quiet.gain)

    def drive(self, stimulus: Stimulus, random: np.random.Generator) -> Stimulus:
        if stimulus.channels != 1:
            raise KeyProblem("network.rule", f"{self.rule} estimates one signal, not {stimulus.channels}. Keep one.")
        bandwidth = self.bandwidth or SAMPLES_PER_PERIOD / 4 / stimulus.period
        unit = Noise(kind="noise", bandwidth=bandwidth, hold=True)
        try:
            waves = tuple(unit.wave(stimulus.span, own) for own in random.spawn(self.nodes))
        except InputError as error:
            raise KeyProblem("network.bandwidth", str(error)) from None
        gains = self.pool(stimulus).noise * np.eye(self.nodes + 1)[:, 1:]
        return super().drive(stimulus.plus(waves, gains), random)

    def wire(self, stimulus: Stimulus) -> Diagram:
        wiring, each = Wiring(), range(1, self.nodes + 1)
        x, *noises = wiring.inputs(self.nodes + 1)
        h = [self.node.wire(wiring, f"h{i}", wiring.add(f"a{i}", {x: 1.0, noises[i - 1]: 1.0})) for i in each]
        w = [f"w1_{i}" for i in each]
        y = wiring.add("y1", {wiring.multiply(f"wh{i}", w[i - 1], h[i - 1]): 1.0 for i in each})
        error = wiring.add("e", {x: 1.0, y: -1.0})
        for i, direction in enumerate(self.wire_directions(wiring, h), 1):
            wiring.integrate(w[i - 1], {wiring.multiply(f"step{i}", direction, error): 1.0}, self.rate)
        return wiring.diagram([y], [w])

    def wire_directions(self, wiring: Wiring, h: list[str]) -> list[str]:
        """The nodes along which the error moves the weights."""
        return h

    def _text(self, texts: dict[str, str], **values: Any) -> Text:
        values |= {"nodes": self.nodes, "pooled": np.column_stack([np.ones(self.nodes), np.eye(self.nodes)])}
        return Text.of(texts, self.nodes + 1, self.rate, values, {"f": (self.node,)}, hidden=("P",))

    def scorer(self, stimulus: Stimulus, t: Floats) -> Scorer:
        """`error` is the mean squared error over the signal's power.

        `excess` is how far it lies above that of ideal nodes with the best equal weights, on the same samples.
        """
        read = _off_the_edges(stimulus, t)
        inputs = stimulus.inputs(t[read])
        x, noisy = inputs[:, 0], inputs[:, :1] + inputs[:, 1:]
        pooled = self.node(noisy).sum(axis=1, keepdims=True)
        power = np.mean(x**2) or 1.0
        least = np.mean((x - pooled @ np.linalg.lstsq(pooled, x)[0]) ** 2) / power

        def score(y: Floats, weights: Floats) -> Figures:
            error = np.mean((y[read, 0] - x[:, None]) ** 2, axis=0) / power
            return {"error": error, "excess": (error - least) / max(least, 1e-3)}

        return score

    def meets(self, figures: Figures, spec: Spec) -> NDArray[np.bool_] | bool:
        return figures["error"] <= spec.error if spec.error else figures["excess"] <= MOST_EXCESS

    def shortfall(self, figures: dict[str, float], stimulus: Stimulus, spec: Spec) -> str:
        reached = f"has a mean squared error of {figures['error']:.3g} of the signal's power"
        if spec.error:
            return f"{reached}, where the spec is {spec.error:g}"
        return f"{reached}, {figures['excess']:.0%} above that of the best weights, where {MOST_EXCESS:.0%} is allowed"

    def advice(self, stimulus: Stimulus) -> str:
        return "A high rate makes the weights jitter, and a low one is slow to arrive. More nodes lower the error."

    def alternatives(self, stimulus: Stimulus) -> list[dict[str, Any]]:
        return [{"network.nodes": 2 * self.nodes}]


class PoolingLms(Pooling):
    rule: str = "pooling-lms"

    def equation(self, stimulus: Stimulus) -> Text:
        return self._text({"lms": _LMS})


class PoolingRls(Pooling):
    """Pooling whose weights learn by recursive least squares, with the matrix P."""

    rule: str = "pooling-rls"
    nodes: Annotated[int, Field(ge=1, le=16)] = 4
    """How many nodes see the signal."""
    initial: PositiveNumber = 2.0
    """The matrix P starts at this times the identity."""
    forgetting: bool = True
    """Whether old samples are forgotten. If not, P only shrinks, and the weights come to rest."""

    def equation(self, stimulus: Stimulus) -> Text:
        return self._text({"lms": _LMS, "rls": _RLS}, start=self.initial * np.eye(self.nodes), forgets=self.forgetting)

    def wire_directions(self, wiring: Wiring, h: list[str]) -> list[str]:
        """k = P h. One integrator serves each symmetric pair of P."""
        each, k = range(self.nodes), []
        p = [[f"p{min(i, j) + 1}_{max(i, j) + 1}" for j in each] for i in each]
        for i in each:
            ph = [wiring.multiply(f"ph{i + 1}_{j + 1}", p[i][j], h[j], "weight") for j in each]
            k.append(wiring.add(f"k{i + 1}", dict.fromkeys(ph, 1.0), "weight"))
        for i, j in combinations_with_replacement(each, 2):
            kk = wiring.multiply(f"kk{i + 1}_{j + 1}", k[i], k[j], "weight")
            terms = {kk: -1.0} | ({p[i][j]: 1.0} if self.forgetting else {})
            wiring.integrate(p[i][j], terms, self.rate, self.initial * (i == j), anneal=True)
        return k

    def cautions(self, stimulus: Stimulus) -> list[str]:
        if self.forgetting and self.noise == 0 and self.nodes > 1:
            return ["With no noise the nodes are all alike, so P grows without bound."]
        return []
