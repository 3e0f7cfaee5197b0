"""A design: everything that one run depends on, validated when it is made and never changed after."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from analogbss.arguments import checked
from analogbss.circuit.diagram import Diagram, NoWiringError
from analogbss.circuit.parts import Parts
from analogbss.circuit.polarity import with_inverters, with_modulators
from analogbss.codegen.system import System
from analogbss.design.conditions import At, Conditions, Space
from analogbss.design.hardware import Hardware
from analogbss.design.overrides import override
from analogbss.design.settings import Discrete, Solver
from analogbss.errors import InputError
from analogbss.networks import rules
from analogbss.networks.base import Spec
from analogbss.networks.catalogue import AnyNetwork
from analogbss.networks.equation import Text
from analogbss.networks.frontend import Frontend, Sized
from analogbss.networks.separator import Separator
from analogbss.quantities import show
from analogbss.schema import Duration, KeyProblem, Table, readable_errors
from analogbss.signals.mixing import NETWORK_STREAM, Mixing, OneOrMore, Recorded
from analogbss.signals.recorded import File
from analogbss.signals.source import LASTING
from analogbss.signals.sources import AnySource, Heartbeat, Pulse
from analogbss.signals.stimulus import Stimulus
from analogbss.signals.waves import SAMPLES_PER_PERIOD, Floats, Form

MOST_CHANNELS = 64


class Design(Table):
    """Everything that one run depends on: the network, its inputs, the hardware and the spec.

    It takes the keys of a design file as keyword arguments, and raises an InputError that names any wrong key.
    A design cannot be modified; `changed` gives a copy with other values.
    """

    format: Literal[1] = 1
    """The version of the file format."""
    description: str = ""
    """A line about the design, which is shown in reports."""
    duration: Duration | None = None
    """The length of the run, in seconds. Generated sources need it. With files, it is by default that of the
    shortest."""
    seed: Annotated[int, Field(ge=0)] = 0
    """Seeds the noise, and the drawing of each part's errors."""
    network: AnyNetwork
    """The learning rule and its settings."""
    source: Annotated[tuple[AnySource, ...], OneOrMore] = ()
    """The signals before they are mixed, with one table for each."""
    mixing: Mixing | None = None
    """How the sources reach the sensors. A single source needs none."""
    recording: Recorded | None = None
    """Mixtures that were measured on a bench, in place of `source` and `mixing`."""
    frontend: Frontend = Field(default_factory=Frontend)
    """AC coupling, a gain control and a gate, between the sensors and the network."""
    conditions: Conditions = Field(default_factory=Conditions)
    """The ranges of level, mixing, temperature and supply over which a board must work."""
    at: At | None = None
    """One operating point at which to run the board. The option `--at` sets it."""
    hardware: Hardware = Field(default_factory=Hardware)
    """The parts that the circuit is built from, and the scales of its nodes."""
    discrete: Discrete = Field(default_factory=Discrete)
    """The step and the word lengths of the `discrete` engine."""
    solver: Solver = Field(default_factory=Solver)
    """The accuracy of the engines, and how many samples they store."""
    spec: Spec = Field(default_factory=Spec)
    """What the design must achieve in order to pass."""

    def __init__(self, /, **keys: Any) -> None:
        with readable_errors():
            super().__init__(**keys)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _ = self.parts, self.system, self.point(0)
        if self.spec.lasts and (self.recording or any(source.length() < self.lasts for source in self.source)):
            self._stimulus_until(self.lasts)  # Refuses a file that ends too soon.
        if self.hardware.node or self.hardware.scale.node:
            self.hardware.check_nodes(self.opamp_diagram()[0] if self.parts.style == "opamp" else self.diagram)
        return self

    @cached_property
    def stimulus(self) -> Stimulus:
        """The input signals and the controls, as functions of time."""
        return self._stimulus_until(0.0)

    def _stimulus_until(self, end: float) -> Stimulus:
        if self.recording and (self.source or self.mixing):
            raise KeyProblem("recording", "stands in place of [[source]] and [mixing]. Remove one or the other.")
        if self.recording:
            stimulus = self.recording.stimulus(self.duration, end)
        elif not self.source:
            raise KeyProblem("source", "is missing. Add [[source]] tables and [mixing], or a [recording].")
        elif not self.mixing and len(self.source) > 1:
            raise KeyProblem("mixing.matrix", "is missing. Add [mixing], with a column for each source.")
        else:
            stimulus = (self.mixing or Mixing(matrix=((1.0,),))).stimulus(self.source, self.duration, self.seed, end)
        if stimulus.channels > MOST_CHANNELS:
            key = "recording.channels" if self.recording else "mixing.matrix"
            raise KeyProblem(key, f"makes {stimulus.channels} channels, and the limit is {MOST_CHANNELS}. Use fewer.")
        if self.frontend.highpass:
            stimulus = replace(stimulus, coupling=1 / (2 * math.pi * self.frontend.highpass))
        return self.network.drive(stimulus, np.random.default_rng([self.seed, NETWORK_STREAM]))

    @property
    def lasts(self) -> float:
        """Until when the spec must be met, in seconds: `spec.lasts`, or else its default for this design."""
        drifts = self.mixing is not None and self.mixing.final is not None
        over = all(isinstance(source, Pulse) and not source.frequency for source in self.source)
        over = not self.recording.repeat if self.recording else over
        endless = self.network.endless and not (over or drifts) and all(source.endless for source in self.source)
        duration = self.stimulus.span.duration
        return max(self.spec.lasts or duration * (LASTING if endless else 1), duration)

    @property
    def last_change(self) -> float:
        """The time, before `lasts`, from which the sources and the controls only repeat themselves."""
        stimulus, network = self.stimulus, self.network
        if any(len(wave.times) for wave in stimulus.signals):
            return math.inf
        times = [source.delay + (source.width or 0) for source in self.source if isinstance(source, Pulse)]
        times += [min(1 / wave.rate, self.lasts) for wave in stimulus.signals if wave.form == Form.AM]
        if network.anneal and network.anneal.start < self.lasts:
            times.append(min(network.anneal.start + 5 * network.anneal.tau, self.lasts))
        times += [network.hold.start, network.hold.end or 0] if network.hold else []
        times += [network.reset.start + (network.reset.every or 0)] if network.reset else []
        return max([stimulus.span.duration, *(time for time in times if time <= self.lasts)])

    def driven_by(self, stimulus: Stimulus) -> "Design":
        """A copy with the same keys and the same circuit, and another stimulus."""
        _ = self.wired  # Some networks fit their fixed resistors to the inputs.
        other = self.model_copy()
        vars(other)["stimulus"] = stimulus
        return other

    def for_trial(self, trial: int | None) -> "Design":
        """A copy with the noise and the operating point of one Monte Carlo trial."""
        stimulus = self.stimulus.drawn(trial or 0)
        if self.varied:
            stimulus = stimulus.scaled(self.space.factors(self.point(trial)[None], stimulus)[0])
        return self if stimulus is self.stimulus else self.driven_by(stimulus)

    @cached_property
    def space(self) -> Space:
        paths = (0, 0) if self.recording else np.shape(self.mixing.matrix if self.mixing else [[1]])
        return Space.of(self.conditions, paths, self.parts.supply)

    @property
    def varied(self) -> bool:
        """Whether it has conditions, or is held at a point."""
        return self.at is not None or any(ends for _, ends in self.conditions)

    def points(self, trials: NDArray[np.int64]) -> Floats:
        """(trial, coordinate): the one that it is held `at`, or else each trial's own among the conditions."""
        if self.at is None:
            return self.space.drawn(self.seed, trials)
        return np.tile(self.space.point(self.at), (len(trials), 1))

    def point(self, trial: int | None) -> Floats:
        return self.points(np.array([trial or 0]))[0]

    def held_at(self, at: Mapping[str, Any] | None) -> "Design":
        """A copy that runs the same board at one operating point. Keys that `at` leaves out keep their values."""
        if at is None:
            return self
        with readable_errors("at."):
            # So that one entry can be given, as in balance.2.
            listed = {
                key: np.zeros(self.space.shapes[key]).tolist()
                for key in ("balance", "mixing")
                if any(each.startswith(f"{key}.") for each in at)
            }
            given = At.model_validate(override(listed | self.to_table().get("at", {}), at))
        self.space.point(given)
        return self.model_copy(update={"at": given})

    def until(self, end: float) -> "Design":
        """A copy whose run goes on to the later time `end`, in seconds."""
        if end <= self.stimulus.duration:
            return self
        found, missing = self.stimulus.unmixing, self.stimulus.no_unmixing
        try:
            return self.driven_by(replace(self._stimulus_until(end), unmixing=found, no_unmixing=missing))
        except KeyProblem as fault:
            raise InputError(f"To look ahead to {show(end, 's')} for spec.lasts, {fault.key} {fault.problem}") from None

    @cached_property
    def system(self) -> System:
        """The network's equation, as the `ode` and `discrete` engines run it."""
        equation = self.network.equation(self.stimulus)
        if isinstance(equation, Text):
            return (self.front.before_equation(equation) if self.front else equation).plain_system
        return equation.system(self.network.rate, self.stimulus.channels, self.diagram if self.wired else None)

    @cached_property
    def front(self) -> Sized | None:
        """The front end, sized for inputs that no seed changes."""
        if not self.frontend.present:
            return None
        if not isinstance(self.network, Separator):
            raise KeyProblem(
                "frontend", f"goes before a rule of equations, which {self.network.name} is not. Remove it."
            )
        reseeded = self.seed and self.stimulus.random
        beats = [source.frequency for source in self.source if isinstance(source, Heartbeat)]
        return self.frontend.sized(
            self.model_copy(update={"seed": 0})._stimulus_until(0.0) if reseeded else self.stimulus, beats
        )

    @property
    def fastest_filter(self) -> float:
        """The largest rate at which a filter state moves itself, in 1/s."""
        return max(self.system.fastest_filter, self.front.fastest if self.front else 0.0)

    @cached_property
    def diagram(self) -> Diagram:
        """The network's circuit, as the other engines run it."""
        diagram, anneal = self.network.wire(self.stimulus), self.network.anneal
        diagram = self.front.before_diagram(diagram) if self.front else diagram
        if not anneal:
            return diagram
        # A design that says something of the multipliers that would fade its weights is built with them.
        faded = {stem + block.name for block in diagram.states for stem in "da"} - diagram.by_name.keys()
        named = {
            *self.hardware.node,
            *self.hardware.scale.node,
            *(word for name in self.hardware.trim for word in name.lower().split(".")),
        }
        by = anneal.by or ("multiplier" if self.parts.style == "ideal" or faded & named else "switch")
        return diagram.annealed(
            0.0 if by == "multiplier" else anneal.clock or SAMPLES_PER_PERIOD / self.stimulus.period
        )

    def opamp_diagram(self) -> tuple[Diagram, dict[str, int]]:
        """As op-amps build it, and the sign of each node's scale."""
        return with_inverters(with_modulators(self.diagram, self.hardware.multipliers))

    @cached_property
    def wired(self) -> bool:
        """Whether the network has a circuit, which every engine but `ode` and `discrete` needs."""
        try:
            return bool(self.diagram)
        except NoWiringError:
            return False

    @cached_property
    def parts(self) -> Parts:
        """The part set, with the design's own `[hardware]` values laid over it."""
        return self.hardware.resolved_parts()

    @property
    def scaled_automatically(self) -> bool:
        auto = self.hardware.scale.auto
        return self.parts.style != "ideal" if auto is None else auto

    @property
    def files(self) -> list[Path]:
        """The files that this design reads."""
        files = [source.path for source in self.source if isinstance(source, File)]
        files += self.recording.path if self.recording else self.mixing.files if self.mixing else []
        files += [Path(self.network.rule)] * rules.is_rule_file(self.network.rule)
        return files + self.hardware.files(self.parts)

    def to_table(self) -> dict[str, Any]:
        """The keys that were given, as plain data. Samples stay arrays."""
        table = self.model_dump(mode="json", exclude_unset=True, exclude_none=True)
        for own, dumped in zip(
            (*self.source, self.recording), (*table.get("source", ()), table.get("recording", {})), strict=True
        ):
            if (values := getattr(own, "values", None)) is not None:
                dumped["values"] = values
        return table | {"network": {"rule": self.network.rule} | table["network"]}

    @checked
    def changed(self, changes: Mapping[str, Any]) -> "Design":
        """Make a copy with other values for some keys.

        Args:
            changes: New values by their dotted keys, such as `{"network.rate": 5}`. Entries of lists count from 1,
                as in `source.2.frequency`. None removes a key.

        Returns:
            The new design, validated afresh.
        """
        return Design(**override(self.to_table(), changes))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Design) and self.model_dump() == other.model_dump()
