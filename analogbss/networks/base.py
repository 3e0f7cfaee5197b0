"""What a network is to the engines: an equation, a wiring and a score."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from analogbss.circuit.diagram import Diagram, NoWiringError
from analogbss.circuit.lag import Lag
from analogbss.networks.controls import Anneal, Hold, Reset
from analogbss.networks.equation import Equation, Text
from analogbss.schema import Duration, Moderate, PositiveNumber, Rate, Table, in_unit
from analogbss.signals.quadrature import Window, uniform_window
from analogbss.signals.stimulus import Stimulus
from analogbss.signals.waves import Floats

# Each figure has one value for each trial.
Figures = dict[str, Floats]

# Takes the outputs (time, output, trial) and the final weights (trial, row, column).
Scorer = Callable[[Floats, Floats], Figures]


class Spec(Table):
    """What a design must achieve, and for how long."""

    separation: Annotated[float, in_unit("dB"), Moderate] = 20.0
    """The least separation that passes, in dB."""
    agreement: PositiveNumber = 0.02
    """The largest gap that passes between the weights of two engines, as a share of the peak weight."""
    error: PositiveNumber | None = None
    """The largest error that passes, for a network that does not separate. Each such network has its own default."""
    lasts: Duration | None = None
    """Until when the spec must go on being met, in seconds from time 0. By default it is four times the duration, or
    the duration itself for a design that scripts its own end."""


class Network(Table):
    """A learning network: its equation, its wiring and its score. Its fields are the keys of `[network]`.

    To add a network in Python, subclass it and define `equation`, `wire` and `scorer`. A subclass that gives `rule`
    a default can be named in design files.
    """

    rule: str
    """Which network this is: the name of a shipped one, `custom` for equations of your own, or a rule file's path."""
    rate: Rate = 20.0
    """The learning rate η, in 1/s."""
    anneal: Anneal | None = None
    """Lowers the learning rate as time goes on."""
    hold: Hold | None = None
    """Cuts the weights off from their inputs. Give a time, or a table with a `start` and an `end`."""
    reset: Reset | None = None
    """Returns the weights to their initial values. Give a time, or a table with a `start`, `width` and `every`."""

    # The kind of finding for a run that completes but misses the spec.
    failure: ClassVar[str] = "out-of-spec"
    # Which way the first figure of the score is better.
    higher_is_better: ClassVar[bool] = False
    # The share of the run, at its end, that is scored. A network that learns needs the rest to converge.
    scored_share: ClassVar[float] = 0.2

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if not cls.model_fields["rule"].is_required():
            RULES[cls.model_fields["rule"].default] = cls

    @property
    def name(self) -> str:
        return Path(self.rule).stem

    @property
    def separates(self) -> bool:
        """Whether it is scored by how well each output matches a source."""
        return False

    @property
    def own_wiring(self) -> bool:
        """Whether a user wrote its circuit apart from its equation, so that the two may differ."""
        return not type(self).__module__.startswith(f"{__package__}.")

    @property
    def filtered_loop(self) -> bool:
        """Whether its feedback runs through filter states, whose poles must then stay stable as it learns."""
        return False

    @property
    def endless(self) -> bool:
        """Whether it goes on in the same manner after the run, and is not made to start afresh."""
        return not (self.reset and self.reset.every)

    @property
    def scored(self) -> bool:
        """Whether it has a score of any kind."""
        return any(getattr(type(self), name) is not getattr(Network, name) for name in ("scorer_for", "scorer"))

    def drive(self, stimulus: Stimulus, random: np.random.Generator) -> Stimulus:
        """The stimulus with what the network adds to it, such as noise of its own."""
        return replace(
            stimulus,
            gate=self.anneal.wave() if self.anneal else stimulus.gate,
            hold=self.hold.wave(stimulus.duration) if self.hold else None,
            reset=self.reset.wave(stimulus.span) if self.reset else None,
        )

    def equation(self, stimulus: Stimulus) -> Equation | Text:
        """Give the equation that the `ode` and `discrete` engines run, for the inputs of this stimulus."""
        raise NotImplementedError

    def wire(self, stimulus: Stimulus) -> Diagram:
        """Give the block diagram that the hardware engines run. Build it with `ab.Wiring`."""
        if isinstance(equation := self.equation(stimulus), Text):
            return equation.diagram
        raise NoWiringError(f"The {self.name} network has no `wire` method.")

    def scorer(self, stimulus: Stimulus, t: Floats) -> Scorer:
        """Prepare to score a run.

        Args:
            stimulus: The run's inputs.
            t: The times at which the outputs will be sampled, near the end of the run.

        Returns:
            A function of the outputs (time, output, trial) and the final weights (trial, row, column). It returns
            each metric by name, with one value for each trial, and the main metric first.
        """
        return lambda y, weights: {}

    def window(self, stimulus: Stimulus, start: float, end: float, lag: float, most_nodes: int) -> Window:
        """Where to sample the outputs for a score from `start` to `end`. `scorer` needs equal weights."""
        return uniform_window(stimulus, start, end, most_nodes)

    def scorer_for(self, stimulus: Stimulus, window: Window, lag: Lag) -> Scorer:
        """As `scorer`, for a network that weights its samples or forgives the circuit's lag."""
        return self.scorer(stimulus, window.t)

    def why_unscorable(self, stimulus: Stimulus, window: Window) -> str:
        """Why a score over this window would mean nothing. Empty if it is sound."""
        return ""

    def meets(self, figures: Figures, spec: Spec) -> NDArray[np.bool_] | bool:
        """Say for each trial whether the metrics from `scorer` meet the spec."""
        return True

    def merit(self, headline: Any) -> Any:
        """The main metric of the score, with its sign chosen so that more is better."""
        return headline if self.higher_is_better else -headline

    def shortfall(self, figures: dict[str, float], stimulus: Stimulus, spec: Spec) -> str:
        """Say what a run that misses the spec reached, as the end of a sentence such as "misses the spec"."""
        return "misses the spec"

    def advice(self, stimulus: Stimulus) -> str:
        """Why even the ideal mathematics misses the spec, where the inputs show it."""
        return ""

    def alternatives(self, stimulus: Stimulus) -> list[dict[str, Any]]:
        """Changes to this network's own keys that are worth trying on a design that fails, likeliest first."""
        return []

    def inverse_form(self, initial: Floats) -> dict[str, Any]:
        """Changes that give the same ODE with a feedback loop if it has none, or the reverse, from these weights."""
        return {}

    def cautions(self, stimulus: Stimulus) -> list[str]:
        """What is unwise about these inputs, whatever the verdict."""
        return []


RULES: dict[str, type[Network]] = {}
