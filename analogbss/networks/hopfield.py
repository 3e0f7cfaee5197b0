"""Hopfield's continuous network, du/dt = η (−u + T V + B x + I) with V = 1/(1 + exp(−u/u₀)), and the converter.

η is 1/RC. Nothing is learnt: the potentials u stand where other networks have weights, and V is the output.
"""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from analogbss.circuit.diagram import Diagram
from analogbss.networks.base import Figures, Network, Scorer, Spec
from analogbss.networks.controls import Reset
from analogbss.networks.equation import Text
from analogbss.schema import Duration, KeyProblem, Matrix, Number, PositiveNumber, PositiveVolts, Rate
from analogbss.signals.mixing import OneOrMore
from analogbss.signals.quadrature import Window
from analogbss.signals.stimulus import Stimulus
from analogbss.signals.waves import Floats

MOST_NEURONS = 64
_CONVERSION = 20  # Time constants.
_RESET_SHARE = 0.01

_EQUATIONS = """
u(0) = start
y = 1 / (1 + exp(-u / width))
du/dt = eta * (T @ y + B @ x + bias - u)
"""
# The synapses hang on the amplifiers' own outputs h = 2V − 1, and the bias makes up the difference.
_CIRCUIT = """
h = tanh(0.5 / width * u)
y = 0.5 * h + 0.5
du/dt = eta * (T / 2 @ h + B @ x + (bias + T @ ones(count) / 2) - u)
"""


@dataclass(frozen=True, eq=False)
class Synapses:
    t: Floats  # (neuron, neuron)
    b: Floats  # (neuron, channel)
    bias: Floats


class Neurons(Network):
    """What both rules share."""

    rate: Rate = 1000.0
    """η = 1/RC of each neuron, in 1/s."""
    width: PositiveNumber = 0.02
    """u₀, the width of the sigmoid that turns a neuron's potential u into its output."""
    initial: Annotated[tuple[Number, ...], OneOrMore] = (0.0,)
    """The potential u at the start and after a reset: one value, or one for each neuron."""

    def synapses(self, channels: int) -> Synapses:
        raise NotImplementedError

    def start(self, n: int) -> Floats:
        if len(self.initial) not in (1, n):
            raise KeyProblem("network.initial", f"needs one value, or {n}: one for each neuron.")
        return np.ones(n) * self.initial

    def energy(self, x: Floats, u: Floats) -> Floats:
        """E = −½ VᵀT V − (B x + I)ᵀV + u₀ Σ [V ln V + (1 − V) ln(1 − V)], for x (…, channel) and u (…, neuron).

        It never rises while x is constant, provided that T is symmetric.
        """
        synapses, z = self.synapses(x.shape[-1]), u / self.width
        v = (1 + np.tanh(z / 2)) / 2
        entropy = v * np.logaddexp(0, -z) + (1 - v) * np.logaddexp(0, z)
        return -np.sum(v * (v @ synapses.t.T / 2 + x @ synapses.b.T + synapses.bias) + self.width * entropy, axis=-1)

    def _text(self, stimulus: Stimulus, texts: dict[str, str]) -> Text:
        synapses = self.synapses(stimulus.channels)
        values = {
            "T": synapses.t,
            "B": synapses.b,
            "bias": synapses.bias,
            "width": self.width,
            "count": len(synapses.t),
        }
        return Text.of(texts, stimulus.channels, self.rate, values | {"start": self.start(len(synapses.t))})

    def equation(self, stimulus: Stimulus) -> Text:
        return self._text(stimulus, {"equations": _EQUATIONS})

    def wire(self, stimulus: Stimulus) -> Diagram:
        return self._text(stimulus, {"equations": _EQUATIONS, "circuit": _CIRCUIT}).diagram


class Hopfield(Neurons):
    """A network with any matrix T."""

    rule: str = "hopfield"
    weights: Matrix
    """The square matrix T of connections between up to 64 neurons."""
    inputs: Matrix | None = None
    """The matrix B, with a row for each neuron and a column for each channel. By default it is the identity."""
    bias: tuple[Number, ...] | None = None
    """The constant input of each neuron. By default it is zero."""

    failure: ClassVar[str] = "not-settled"

    def synapses(self, channels: int) -> Synapses:
        t, n = np.array(self.weights), len(self.weights)
        b = np.eye(n) if self.inputs is None else np.array(self.inputs)
        if t.shape != (n, n) or n > MOST_NEURONS:
            raise KeyProblem("network.weights", f"must be square, for {MOST_NEURONS} neurons at most, not {t.shape}.")
        if b.shape != (n, channels):
            raise KeyProblem("network.inputs", f"must be {n} by {channels}: a row a neuron, and a column a channel.")
        if self.bias is not None and len(self.bias) != n:
            raise KeyProblem("network.bias", f"needs {n} entries, one for each neuron.")
        return Synapses(t, b, np.array(self.bias or [0.0] * n))

    def scorer(self, stimulus: Stimulus, t: Floats) -> Scorer:
        """The final energy, and the most that any output still moves."""
        x = stimulus.inputs(t[-1:])
        return lambda y, u: {"energy": self.energy(x, u[:, 0]), "movement": np.ptp(y, axis=0).max(axis=0)}

    def meets(self, figures: Figures, spec: Spec) -> NDArray[np.bool_] | bool:
        return figures["movement"] <= (spec.error or 0.01)

    def shortfall(self, figures: dict[str, float], stimulus: Stimulus, spec: Spec) -> str:
        return f"has an output that still moves by {figures['movement']:.2g}, where the spec is {spec.error or 0.01:g}"

    def advice(self, stimulus: Stimulus) -> str:
        return "It is sure to settle only if network.weights is symmetric and the inputs are constant."


class Converter(Neurons):
    """Tank and Hopfield's converter, whose energy is least at the code nearest to x / lsb. y1 is the lowest bit.

    It has false minima, so with `clear` the potentials are reset as each `conversion` begins. The `triangular`
    form lets a bit hear only the higher ones, and has none.
    """

    rule: str = "hopfield-adc"
    bits: Annotated[int, Field(ge=1, le=8)] = 4
    """The number of bits, each of which is a neuron."""
    lsb: PositiveVolts = 1.0
    """The input for one step of the code, in volts."""
    triangular: bool = False
    """Whether each bit hears only the higher ones, which removes the false minima."""
    conversion: Duration | None = None
    """The time for each conversion, in seconds. The code is read at its end. By default it is 20/η."""
    clear: bool = True
    """Whether the potentials are reset over the first 1% of each conversion."""

    failure: ClassVar[str] = "wrong-code"
    scored_share: ClassVar[float] = 1.0

    @property
    def endless(self) -> bool:
        return False

    @property
    def conversion_time(self) -> float:
        return self.conversion or _CONVERSION / self.rate

    def synapses(self, channels: int) -> Synapses:
        if channels != 1:
            raise KeyProblem("network.rule", f"{self.rule} converts one signal, not {channels}. Keep one.")
        worth = 2.0 ** np.arange(self.bits)
        t, b = np.triu(-np.outer(worth, worth), 1), worth[:, None] / self.lsb
        return Synapses(t, b, worth / 2 - worth**2) if self.triangular else Synapses(t + t.T, b, -(worth**2) / 2)

    def drive(self, stimulus: Stimulus, random: np.random.Generator) -> Stimulus:
        each = self.conversion_time
        if self.reset:
            raise KeyProblem("network.reset", "is the converter's own affair. Use network.conversion and clear.")
        if not 1 <= stimulus.span.duration / each * (1 + 1e-9) <= 10_000:
            raise KeyProblem("duration", f"must hold from 1 to 10,000 conversions, which take {each:g} s each.")
        clearing = Reset(start=0, width=_RESET_SHARE * each, every=each).wave(stimulus.span)
        return replace(super().drive(stimulus, random), reset=clearing if self.clear else None)

    def reading_times(self, end: float) -> Floats:
        """The last moment of each conversion up to `end`, clear of the edge that starts the next."""
        count = math.floor(end / self.conversion_time + _RESET_SHARE)
        return self.conversion_time * (np.arange(1, count + 1) - _RESET_SHARE)

    def window(self, stimulus: Stimulus, start: float, end: float, lag: float, most_nodes: int) -> Window:
        t = self.reading_times(end)
        return Window(start, end, t, np.full(len(t), 1 / len(t)))

    def codes(self, y: Floats) -> NDArray[np.int64]:
        """From outputs (time, bit, …)."""
        return np.einsum("tb...,b->t...", y > 0.5, 2 ** np.arange(self.bits))

    def scorer(self, stimulus: Stimulus, t: Floats) -> Scorer:
        """`error` is the worst conversion's, in LSB, and `wrong` the share that miss the nearest code."""
        wanted = np.clip(stimulus.inputs(t) / self.lsb, 0, 2**self.bits - 1)

        def score(y: Floats, weights: Floats) -> Figures:
            errors = np.abs(self.codes(y) - wanted)
            return {"error": errors.max(axis=0), "wrong": np.mean(errors > 0.5 + 1e-9, axis=0)}

        return score

    def meets(self, figures: Figures, spec: Spec) -> NDArray[np.bool_] | bool:
        return figures["error"] <= (spec.error or 0.5) + 1e-9

    def shortfall(self, figures: dict[str, float], stimulus: Stimulus, spec: Spec) -> str:
        return (
            f"misses the nearest code in {figures['wrong']:.0%} of its conversions, and errs by up to "
            f"{figures['error']:.2g} LSB, where the spec is {spec.error or 0.5:g}"
        )

    def advice(self, stimulus: Stimulus) -> str:
        steady = "The input must stay steady until the bits have settled."
        return steady if self.triangular else f"{steady} The symmetric form also has false minima."

    def alternatives(self, stimulus: Stimulus) -> list[dict[str, Any]]:
        return [{"network.triangular": True}, {"network.clear": True}]
