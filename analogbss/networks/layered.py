"""A trained layered network as a circuit. Its weights are resistors, and each neuron has a capacitor.

du/dt = η (W a + b − u), where a is the layer before's activation of its own u. The potentials u, a row for each
layer, stand where other networks have weights.
"""

from dataclasses import replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from analogbss.circuit.diagram import ONE, Diagram, Wiring, weighted
from analogbss.circuit.lag import Lag
from analogbss.learners.layered import Layered
from analogbss.networks.base import Figures, Network, Scorer, Spec
from analogbss.networks.equation import Text
from analogbss.schema import AnyCase, KeyProblem, Matrix, Number, Rate, Table
from analogbss.signals.quadrature import Window, importance_window
from analogbss.signals.stimulus import Stimulus

MOST_NEURONS = 256
MOST_ERROR = 0.05

_ACTIVATIONS = {
    "step": "0.5 + 0.5 * sign({u})",
    "sign": "sign({u})",
    "linear": "{u}",
    "clipped": "0.5 * (abs({u} + 1) - abs({u} - 1))",
    "logistic": "0.5 + 0.5 * tanh(0.5 * {u})",
    "bipolar": "tanh(0.5 * {u})",
    "tanh": "tanh({u})",
}


class Layer(Table):
    weights: Matrix
    """A matrix with a row for each neuron and a column for each of the layer's inputs."""
    bias: tuple[Number, ...] | None = None
    """The constant input of each neuron. By default it is zero."""


class LayeredCircuit(Network):
    rule: str = "layered"
    rate: Rate = 1e4
    """η = 1/RC of each neuron, in 1/s. Each layer lags by 1/η."""
    layer: Annotated[tuple[Layer, ...], Field(min_length=1)]
    """The layers, from the inputs on, with up to 256 neurons in all."""
    activation: Annotated[Literal["step", "sign", "linear", "clipped", "logistic", "bipolar", "tanh"], AnyCase] = "tanh"
    """The curve that turns a neuron's potential into its output."""

    @classmethod
    def of(cls, trained: Layered, rate: float = 1e4) -> Self:
        """The `[network]` table for a network from `analogbss.learners.layered`."""
        layers = [{"weights": w, "bias": b.tolist()} for w, b in zip(trained.weights, trained.biases, strict=True)]
        return cls.model_validate({"layer": layers, "activation": trained.activation, "rate": rate})

    @property
    def endless(self) -> bool:
        """It learns nothing, so it has nothing that could drift."""
        return False

    def trained(self, channels: int) -> Layered:
        """The same network with no capacitors."""
        weights = tuple(np.array(layer.weights) for layer in self.layer)
        biases = tuple(np.array(layer.bias or [0.0] * len(layer.weights)) for layer in self.layer)
        for number, (w, b, inputs) in enumerate(zip(weights, biases, [channels, *map(len, weights)], strict=False), 1):
            if w.shape[1] != inputs:
                raise KeyProblem(f"network.layer.{number}.weights", f"needs {inputs} columns, one for each input.")
            if len(b) != len(w):
                raise KeyProblem(f"network.layer.{number}.bias", f"needs {len(w)} entries, one for each neuron.")
        if (neurons := sum(map(len, weights))) > MOST_NEURONS:
            raise KeyProblem("network.layer", f"has {neurons} neurons, and the limit is {MOST_NEURONS}. Use fewer.")
        return Layered(weights, biases, self.activation)

    def equation(self, stimulus: Stimulus) -> Text:
        trained, lines, values, signal = self.trained(stimulus.channels), [], dict[str, Any](), "x"
        for k, (w, b) in enumerate(zip(trained.weights, trained.biases, strict=True), 1):
            lines += [f"u{k}(0) = 0 * b{k}", f"du{k}/dt = eta * (W{k} @ ({signal}) + b{k} - u{k})"]
            values |= {f"W{k}": w, f"b{k}": b}
            signal = _ACTIVATIONS[self.activation].format(u=f"u{k}")
        return Text.of({"network.layer": "\n".join([*lines, f"y = {signal}"])}, stimulus.channels, self.rate, values)

    def wire(self, stimulus: Stimulus) -> Diagram:
        trained, wiring = self.trained(stimulus.channels), Wiring()
        signals, width, grid = wiring.inputs(stimulus.channels), max(map(len, trained.weights)), []
        for layer, (w, b) in enumerate(zip(trained.weights, trained.biases, strict=True), 1):
            u = [f"u{layer}_{i + 1}" for i in range(len(w))]
            for node, row in zip(u, np.column_stack([w, b]), strict=True):
                terms = weighted([*signals, wiring.control(ONE)], row) | {node: -1.0}
                wiring.integrate(node, terms, self.rate)
            stem = "y" if layer == len(trained.weights) else f"h{layer}_"
            signals = [self._activate(wiring, f"{stem}{i}", node) for i, node in enumerate(u, 1)]
            grid.append([*u, *[None] * (width - len(u))])
        return wiring.diagram(signals, grid)

    def _activate(self, wiring: Wiring, name: str, u: str) -> str:
        one, offset = wiring.control(ONE), self.activation in ("step", "logistic")
        if self.activation == "linear":
            return wiring.add(name, {u: 1.0})
        if self.activation == "clipped":  # (|u + 1| − |u − 1|) / 2
            above, below = (
                wiring.shape(f"{side}_abs_{u}", "abs", wiring.add(f"{side}_{u}", {u: 1.0, one: shift}))
                for side, shift in (("above", 1.0), ("below", -1.0))
            )
            return wiring.add(name, {above: 0.5, below: -0.5})
        steepness = 0.5 if self.activation in ("logistic", "bipolar") else 1.0
        curve = wiring.shape(
            f"curve_{u}" if offset else name, "sign" if self.activation in ("step", "sign") else "tanh", u, steepness
        )
        return wiring.add(name, {curve: 0.5, one: 0.5}) if offset else curve

    def window(self, stimulus: Stimulus, start: float, end: float, lag: float, most_nodes: int) -> Window:
        # A staircase starts its next edge just before the end, too late for any circuit to follow.
        return replace(importance_window(stimulus, start, 0.999 * end, lag + 1 / self.rate, most_nodes), end=end)

    def scorer_for(self, stimulus: Stimulus, window: Window, lag: Lag) -> Scorer:
        """`error` is the rms difference from the trained network's outputs, over their own rms."""
        wanted = self.trained(stimulus.channels)(stimulus.inputs(window.t))[..., None]
        power = np.mean(window.weights @ wanted[..., 0] ** 2) or 1.0
        return lambda y, u: {"error": np.sqrt(window.weights @ np.mean((y - wanted) ** 2, axis=1) / power)}

    def meets(self, figures: Figures, spec: Spec) -> NDArray[np.bool_] | bool:
        return figures["error"] <= (spec.error or MOST_ERROR)

    def shortfall(self, figures: dict[str, float], stimulus: Stimulus, spec: Spec) -> str:
        return (
            f"departs from the trained one by {figures['error']:.1%}, where the spec is {spec.error or MOST_ERROR:.1%}"
        )

    def advice(self, stimulus: Stimulus) -> str:
        return "Each layer lags by 1/η."
