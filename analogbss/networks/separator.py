"""A network whose rule is text: its keys, and its score as a separator."""

import contextlib
import functools
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, field_validator

from analogbss import quantities
from analogbss.circuit import expression as ex
from analogbss.circuit.diagram import Diagram
from analogbss.circuit.lag import Lag
from analogbss.circuit.rules import lowering
from analogbss.circuit.rules.parser import GIVEN, MOST_SIZE
from analogbss.circuit.rules.rule import TARGET
from analogbss.errors import InputError
from analogbss.networks import rules
from analogbss.networks.advice import better_shapes, offset_caution, separation_advice
from analogbss.networks.base import Figures, Network, Scorer, Spec
from analogbss.networks.equation import Text
from analogbss.networks.score import SeparationScorer, why_unscorable
from analogbss.networks.shapes import Shape
from analogbss.networks.step_law import StepLaw
from analogbss.networks.taps import TAPPED_RULE, Taps
from analogbss.schema import AnyCase, KeyProblem, Matrix, Number, suggest
from analogbss.signals.quadrature import Window, importance_window
from analogbss.signals.source import Span
from analogbss.signals.stimulus import Stimulus
from analogbss.signals.waves import Floats


def _parameter(value: Any) -> Any:
    """A quantity in any unit, a list of them, or a list of such lists."""

    def read(each: Any, depth: int) -> Any:
        if isinstance(each, list | tuple | np.ndarray) and depth < 2 and 0 < len(each) <= MOST_SIZE:
            return [read(entry, depth + 1) for entry in each]
        return quantities.parse_alike([each])[0][0]

    numbers = read(value, 0)
    with contextlib.suppress(ValueError):
        if np.abs(numbers).max() <= 1e15:
            return numbers
    raise InputError("must be a quantity up to 1e15, a list of them, or a list of rows of equal length.")


def _as_rows(value: Any) -> Any:
    """A weight that is a scalar or a vector may be given as one."""
    if isinstance(value, list | tuple | np.ndarray):
        return [list(value)] if len(value) and np.isscalar(value[0]) else value
    return [[value]]


@dataclass(frozen=True)
class _Request:
    """Equal for equal networks, so that a sweep of the signals or the parts reads and wires its rule once."""

    identity: tuple[Any, ...]
    channels: int
    built: bool
    network: "Separator" = field(compare=False)
    values: Mapping[str, Any] = field(compare=False)


@functools.lru_cache(maxsize=16)
def _text_of(request: _Request) -> Text:
    return request.network.text(request.channels, request.values, request.built)


class Separator(Network):
    """Unless its `score` is none, its outputs should equal the sources, up to order and scale."""

    rule: str = rules.CUSTOM
    description: str = ""
    """A line about the rule, which `analogbss rules` prints for the shipped ones."""
    equations: str = ""
    """The rule as text, with one equation on each line. It goes with `rule = "custom"`, or in a rule file."""
    circuit: str = ""
    """Equations that replace those of the same name when the rule is built as a circuit."""
    parameters: dict[str, Annotated[Any, BeforeValidator(_parameter)]] = Field(default_factory=dict)
    """Named values for the equations to use. Each is a quantity, a list of them, or a matrix."""
    score: Annotated[Literal["separation", "none"], AnyCase] = "separation"
    """With `none`, the outputs are not compared with the sources, and only saturation and agreement are judged."""
    wanted: tuple[Annotated[int, Field(ge=1)], ...] | None = None
    """The numbers of the sources that the outputs are to carry, as for a noise canceller. By default any will do."""
    f: Shape | tuple[Shape, ...] = Shape(kind="cube")
    """The first of the rule's two odd functions: a shape, or a list with a shape for each output."""
    g: Shape | tuple[Shape, ...] = Shape(kind="tanh")
    """The second of them, written in the same way."""
    target: tuple[Annotated[Number, Field(ge=0)], ...] | None = None
    """The diagonal of Λ, which sets the level of each output. By default every entry is 1."""
    initial: Annotated[Matrix, BeforeValidator(_as_rows)] | None = None
    """The matrix W at time 0. By default it is the identity for `feedforward`, and zero for the other shipped rules."""
    wiring: Annotated[Literal["factored", "error-first"], AnyCase] = "factored"
    """`factored` builds the rule's `circuit`, and `error-first` builds its `equations` as they are written."""
    step_law: StepLaw = StepLaw(kind="fixed")
    """Makes the learning rate follow the error. Give a kind, or a table."""
    taps: Taps | None = None
    """For `herault-jutten` alone, makes each cross path an adaptive filter."""

    failure: ClassVar[str] = "not-separated"
    higher_is_better: ClassVar[bool] = True

    @field_validator("f", "g", mode="before")
    @classmethod
    def _one_or_each(cls, value: Any) -> Any:
        """Read here, so that a fault is not reported once for each form."""
        listed = isinstance(value, list | tuple) and value
        return tuple(map(Shape.model_validate, value)) if listed else Shape.model_validate(value)

    @field_validator("parameters")
    @classmethod
    def _free_names(cls, parameters: dict[str, Any]) -> dict[str, Any]:
        for name in parameters:
            if name in GIVEN or not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
                raise KeyProblem(name, "is given already, or is no name. Choose another of letters, digits and _.")
        return parameters

    @property
    def separates(self) -> bool:
        return self.score == "separation"

    @property
    def scored(self) -> bool:
        return self.separates

    @property
    def own_wiring(self) -> bool:
        return "circuit" in self.model_fields_set or (bool(self.circuit) and rules.is_rule_file(self.rule))

    @property
    def shapes(self) -> dict[str, tuple[Shape, ...]]:
        return {name: (each,) if isinstance(each, Shape) else each for name, each in (("f", self.f), ("g", self.g))}

    def values(self, stimulus: Stimulus) -> Mapping[str, Any]:
        """Of the parameters that its text names."""
        return self.parameters

    def equation(self, stimulus: Stimulus) -> Text:
        if self.circuit:  # So that a mistake in it is refused with the design.
            self._text(stimulus, built=True)
        return self._text(stimulus, built=False)

    def wire(self, stimulus: Stimulus) -> Diagram:
        return self._text(stimulus, built=True).diagram

    @property
    def filtered_loop(self) -> bool:
        return self.taps is not None

    def equation_for(self, n: int) -> Text:
        """For samples that come from no design, as n channels."""
        return self.equation(Stimulus(Span(1.0, 1.0), (), np.zeros((n, 0)), np.zeros((n, 0)), 0))

    def _text(self, stimulus: Stimulus, built: bool) -> Text:
        values = self.values(stimulus)
        identity = self.model_dump_json(), tuple(np.array(value, float).tobytes() for value in values.values())
        text = _text_of(_Request(identity, stimulus.channels, built, self, values))
        sources, outputs = stimulus.sources or stimulus.channels, math.prod(text.rule.outputs.shape)
        if self.wanted is not None and max(self.wanted, default=0) > sources:
            raise KeyProblem("network.wanted", f"names source {max(self.wanted)}, and there are {sources}.")
        if self.wanted is not None and len(set(self.wanted)) < min(outputs, sources):
            raise KeyProblem("network.wanted", f"needs a source for each output, and there are {outputs}.")
        return text

    def text(self, n: int, values: Mapping[str, Any], built: bool) -> Text:
        """The rule for n channels: its equations, or as it is `built`."""
        filed = f"rule: {self.rule}: " * rules.is_rule_file(self.rule)
        if not self.equations.strip():
            raise KeyProblem(
                "network.equations", "is missing. Write the rule, or name a shipped one: see `analogbss rules`."
            )
        if self.target is not None and len(self.target) != n:
            raise KeyProblem("network.target", f"needs {n} entries, one for each output.")
        named = [*dict.fromkeys(re.findall(r"[A-Za-z]\w*", re.sub("#.*", "", f"{self.equations}\n{self.circuit}")))]
        for name in (name for name in self.parameters if name not in named):
            used = [other for other in self.parameters if other in named]
            raise KeyProblem(
                f"network.parameters.{name}", f"is in no equation. {suggest(name, used) if used else 'Remove it.'}"
            )
        texts = {f"network.{filed}equations": self.equations}
        if self.taps:
            if self.rule != TAPPED_RULE:
                raise KeyProblem(
                    "network.taps", f'go with rule = "{TAPPED_RULE}". In a rule of your own, use laguerre(…).'
                )
            texts["network.taps"], values = self.taps.equations(), {**values, "corner": self.taps.corner}
        if built and self.circuit and self.wiring == "factored":
            texts[f"network.{filed}circuit"] = self.circuit
        text = Text.of(texts, n, self.rate, values, self.shapes, self.target or 1.0)
        if TARGET not in text.rule.symbols and set(self.target or [1.0]) != {1.0} and not built:
            raise KeyProblem("network.target", f"has no place in {self.name}, which sets no levels. Remove it.")
        if not any(lowering.moving(text.rule, text.binding, state).any() for state in text.rule.weights):
            raise KeyProblem("network.rule", f"{self.name} has no weights with {n} input{'s' * (n > 1)}. Add a source.")
        text = text if self.initial is None else self._started(text)
        return self.step_law.applied(text, built) if self.step_law.adaptive else text

    def _started(self, text: Text) -> Text:
        """`initial` is the start of the first weight."""
        state, given = text.rule.weights[0], np.array(self.initial)
        own = text.binding.starts[state]
        if given.shape != np.atleast_2d(own).shape:
            size = " by ".join(map(str, np.atleast_2d(own).shape))
            raise KeyProblem("network.initial", f"must be {size}, as {state} is with {text.rule.channels} inputs.")
        if (given.reshape(own.shape) != 0)[~lowering.moving(text.rule, text.binding, state)].any():
            raise KeyProblem("network.initial", f"must be zero where {self.name} has no weight, as on a zero diagonal.")
        starts = {**text.binding.starts, state: given.reshape(own.shape)}
        # A rule whose motion vanishes with its weights can never raise their rank.
        stuck = not ex.evaluate(ex.substituted(text.rule.motions[state], {state: ex.number(0.0, own.shape)}), {}).any()
        if stuck and np.linalg.matrix_rank(given) < np.linalg.matrix_rank(np.atleast_2d(own)):
            raise KeyProblem("network.initial", "is singular, and this rule would keep it so. Give independent rows.")
        return Text(text.rule, replace(text.binding, starts=starts))

    def filtering(self, stimulus: Stimulus) -> bool:
        """Whether its outputs read filter states, with which to meet paths that delay or filter."""
        if not stimulus.images:
            return False
        rule = self._text(stimulus, built=False).rule
        return any(state in rule.outputs.symbols for state in rule.slopes if state not in rule.weights)

    def window(self, stimulus: Stimulus, start: float, end: float, lag: float, most_nodes: int) -> Window:
        return importance_window(stimulus, start, end, lag, most_nodes)

    def scorer_for(self, stimulus: Stimulus, window: Window, lag: Lag) -> Scorer:
        known = self.separates and (stimulus.sources or stimulus.unmixing is not None)
        return (
            SeparationScorer(stimulus, window, lag, self.wanted, self.filtering(stimulus))
            if known
            else super().scorer_for(stimulus, window, lag)
        )

    def why_unscorable(self, stimulus: Stimulus, window: Window) -> str:
        if not self.separates:
            return ""
        if stimulus.sources or stimulus.unmixing is not None:
            return why_unscorable(stimulus, window, self.filtering(stimulus))
        return f"The recording has no sources to be scored against. {stimulus.no_unmixing}".strip()

    def meets(self, figures: Figures, spec: Spec) -> NDArray[np.bool_] | bool:
        return figures["separation_db"] >= spec.separation if figures else True

    def shortfall(self, figures: dict[str, float], stimulus: Stimulus, spec: Spec) -> str:
        shown = figures["separation_db"]
        if shown < spec.separation:  # A miss may not be rounded up to the spec.
            shown = min(shown, spec.separation - 0.1)
        return f"separates by {shown:.1f} dB, where the spec is {spec.separation:g} dB"

    @property
    def _pair(self) -> tuple[Shape, Shape] | None:
        """f and g, if the rule multiplies them and each is one shape."""
        used = "outer(f(y),g(y))" in self.equations.replace(" ", "")
        return (self.f, self.g) if used and isinstance(self.f, Shape) and isinstance(self.g, Shape) else None

    def advice(self, stimulus: Stimulus) -> str:
        return separation_advice(stimulus, self._pair, self.rate)

    def alternatives(self, stimulus: Stimulus) -> list[dict[str, Any]]:
        """Better shapes first. Another shipped rule starts elsewhere, and not every one sets its outputs' levels."""
        shapes = better_shapes(stimulus, self._pair)
        free = self.rule in rules.names() and not (
            self.initial or self.target or self.taps or "circuit" in self.model_fields_set
        )
        others = [{"network.rule": rule} for rule in reversed(rules.names()) if free and rule != self.rule]
        return [*([shapes] if shapes else []), *others]

    def inverse_form(self, initial: Floats) -> dict[str, Any]:
        """Rules (15) and (28) are one system, with W₁₅ = (I + W₂₈)⁻¹."""
        if self.step_law.adaptive or self.rule not in ("feedforward", "recurrent"):
            return {}
        identity, looped = np.eye(len(initial)), self.rule == "recurrent"
        if np.linalg.det(own := initial + looped * identity) <= 0:
            return {}
        start = np.linalg.inv(own) - (not looped) * identity
        return {
            "network.rule": "feedforward" if looped else "recurrent",
            "network.initial": start.tolist(),
            "network.circuit": None,
        }

    def cautions(self, stimulus: Stimulus) -> list[str]:
        return [caution] if self.separates and (caution := offset_caution(stimulus)) else []
