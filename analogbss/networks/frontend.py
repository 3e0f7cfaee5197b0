"""The `[frontend]` table: AC coupling, a gain control common to all channels, and a gate on the learning.

Like a rule, it is written twice: as equations for the ideal engines, and as blocks. `check` compares the two.
"""

import functools
import math
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from analogbss.circuit import expression as ex
from analogbss.circuit.blocks import Block
from analogbss.circuit.diagram import ONE, Diagram
from analogbss.circuit.expression import Expression
from analogbss.circuit.rules.rule import INPUTS, RATE, Rule
from analogbss.networks.equation import ENVELOPE, Text
from analogbss.schema import Duration, Hertz, PositiveNumber, Table, in_unit
from analogbss.signals.stimulus import Stimulus

# In periods of the fastest signal: quick enough to catch a rising peak, and no faster than the engines step anyway.
_ATTACK = 1 / 8
_RELEASE, _RELEASE_CYCLES = 1.0, 50  # The envelope sags by 2% between the peaks of the slowest tone.
_GATE_RELEASE = 0.05  # Of the gain control's release: it bridges the pitch of a voice, and not its pauses.

_LOWEST_PITCH, _SAMPLED_CYCLE = 50.0, 2.5  # A sampled source's longest cycle: a deep voice's, or 40 samples.
# Of the default release: the rate of the servo that nulls each divider's offset, which the gain would magnify.
# At a gain of 20 dB it settles in a fifth of the release, and turns a tone of 150 Hz by only 0.3°.
_NULLING = 0.5


class Agc(Table):
    """One gain for all channels, so that the mixing stays as it is."""

    peak: PositiveNumber | None = None
    """The peak at which the largest input is held. By default it is the peak of the design's own inputs."""
    range: Annotated[float, in_unit("dB"), Field(gt=0, le=60)] = 30.0
    """The most gain, in dB."""
    attack: Duration | None = None
    """The time constant with which the gain falls, in seconds. By default it is an eighth of the fastest period, or two
    samples."""
    release: Duration | None = None
    """The time constant with which the gain rises, in seconds. By default it is 1 s, or 50 cycles of the slowest
    source."""

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {} if value is True else value


class Frontend(Table):
    """What stands between the sensors and a rule of equations."""

    highpass: Hertz | None = None
    """The corner frequency of AC coupling on each input, in Hz."""
    agc: Agc | None = None
    """An automatic gain control: `true`, or a table of its settings."""
    gate: Annotated[float, in_unit("dB"), Field(ge=-120, le=0)] | None = None
    """Learning pauses while the inputs are under this level, in dB from the peak of the design's own inputs."""

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {key: each for key, each in value.items() if each is not False} if isinstance(value, dict) else value

    @property
    def present(self) -> bool:
        return any(value is not None for _, value in self)

    def sized(self, stimulus: Stimulus, beats: list[float]) -> "Sized":
        """With its fixed resistors chosen for these inputs, of which some repeat at `beats` though they are sampled."""
        x = stimulus.inputs(stimulus.duration * (np.arange(1 << 16) * (5**0.5 - 1) / 2 % 1))
        peak = float(f"{np.abs(x - x.mean(axis=0) * bool(self.highpass)).max() or 1.0:.2g}")
        tones = [wave.frequency for wave in stimulus.signals if wave.repeats_within(stimulus.duration)]
        tones += beats
        cycles = [max(1 / _LOWEST_PITCH, _SAMPLED_CYCLE * wave.period) for wave in stimulus.signals if len(wave.times)]
        agc, slowest = self.agc or Agc(), max([stimulus.period, *cycles, *(1 / hertz for hertz in tones)])
        release = max(_RELEASE, _RELEASE_CYCLES * slowest)
        return Sized(
            corner=2 * math.pi * (self.highpass or 0.0),
            peak=peak,
            held=(agc.peak or peak) if self.agc else 0.0,
            floor=10 ** (-agc.range / 20),
            attack=1 / (agc.attack or float(f"{_ATTACK * stimulus.period:.2g}")),
            release=1 / (agc.release or release),
            threshold=0.0 if self.gate is None else 10 ** (self.gate / 20),
            gate_release=1 / (_GATE_RELEASE * release),
            nulling=_NULLING / max(release, agc.release or 0.0),
            slowest=slowest,
        )


@dataclass(frozen=True)
class Sized:
    """Rates are in 1/s. A zero `corner`, `held` or `threshold` leaves that stage out.

    Each envelope e follows de/dt = attack · Σ max(|input| / peak − e, 0) − release · (e − floor).
    """

    corner: float
    peak: float
    held: float
    floor: float
    attack: float
    release: float
    threshold: float
    gate_release: float
    nulling: float
    slowest: float  # The longest cycle of any source.

    @property
    def fastest(self) -> float:
        return self.attack if self.held or self.threshold else self.corner

    @functools.lru_cache(maxsize=16)  # noqa: B019  So that a sweep compiles once.
    def before_equation(self, text: Text) -> Text:
        rule, binding = text.rule, text.binding
        values = {f"frontend.{name}": np.asarray(value, float) for name, value in vars(self).items()}
        given = {name.removeprefix("frontend."): ex.symbol(name) for name in values}
        x, eta = ex.symbol(INPUTS, (rule.channels,)), ex.symbol(RATE)
        starts, slopes = dict[str, Any](), dict[str, Expression]()

        def envelope(name: str, start: float, peak: Expression, release: Expression, floor: Any) -> Expression:
            over = ex.apply("abs", x) / peak - (state := ex.symbol(name))
            rise = ex.total(0.5 * (over + ex.apply("abs", over)))
            starts[name], slopes[name] = np.array(start), given["attack"] * rise - release * (state - floor)
            return state

        if self.corner:
            x = x - ex.symbol("frontend.dc", x.shape)
            starts["frontend.dc"], slopes["frontend.dc"] = np.zeros(x.shape), given["corner"] * x
        if self.threshold:
            level = envelope("frontend.level", 0.0, given["peak"], given["gate_release"], 0.0)
            eta = eta * (0.5 + 0.5 * ex.apply("sign", level - given["threshold"]))
        if self.held:
            held = envelope(ENVELOPE, self.peak / self.held, given["held"], given["release"], given["floor"])
            x = (x - ex.symbol("frontend.null", x.shape)) / held
            starts["frontend.null"], slopes["frontend.null"] = np.zeros(x.shape), given["nulling"] * x

        def fed(law: Expression) -> Expression:
            return ex.substituted(law, {INPUTS: x, RATE: eta})

        return Text(
            Rule(
                rule.channels,
                {name: fed(law) for name, law in rule.nodes.items()},
                {**rule.starts, **{name: ex.number(0.0, start.shape) for name, start in starts.items()}},
                {name: fed(law) for name, law in rule.slopes.items()} | slopes,
            ),
            replace(binding, values={**binding.values, **values}, starts={**binding.starts, **starts}),
        )

    @functools.lru_cache(maxsize=16)  # noqa: B019
    def before_diagram(self, diagram: Diagram) -> Diagram:
        inputs, added, name = diagram.of_kind("input"), list[Block](), diagram.unused
        x, envelope, gate = [block.name for block in inputs], None, ""

        def detector(node: str, start: float, peak: float, release: float, floor: float) -> str:
            gains = (release / self.attack, *[1 / peak] * len(x))
            added.append(Block(node, "detector", "shape", (node, *x), gains, None, self.attack, start, floor=floor))
            return node

        for k, node in enumerate(x) if self.corner else ():
            # The integrator is fed by the output, so no mismatch of resistors lets DC through.
            x[k], dc = name(f"ac{k + 1}"), name(f"dc{k + 1}")
            added.append(Block(x[k], "summer", "signal", (node, dc), (1.0, -1.0)))
            added.append(Block(dc, "integrator", "signal", (x[k],), (1.0,), rate=self.corner))
        if self.threshold:
            level = detector(name("level"), 0.0, self.peak, self.gate_release, 0.0)
            over, gate = name("over"), name("open")
            added += [Block(ONE, "control", "shape")] * (ONE not in diagram.by_name)
            added.append(Block(over, "summer", "shape", (level, ONE), (1.0, -self.threshold)))
            added.append(Block(gate, "comparator", "shape", (over,), (1.0,), "sign"))
        if self.held:
            envelope = detector(name("envelope"), self.peak / self.held, self.held, self.release, self.floor)
            for k, node in enumerate(x):
                x[k], null, nulled = (name(f"{stem}{k + 1}") for stem in ("agc", "null", "nulled"))
                added.append(Block(nulled, "summer", "signal", (node, null), (1.0, -1.0)))
                added.append(Block(x[k], "divider", "signal", (nulled, envelope)))
                added.append(Block(null, "integrator", "signal", (x[k],), (1.0,), rate=self.nulling))
        fed = dict(zip((block.name for block in inputs), x, strict=True))
        rest = (
            replace(
                block,
                inputs=tuple(fed.get(node, node) for node in block.inputs),
                switches=block.switches + (gate,) * bool(gate and block.learns),
            )
            for block in diagram.blocks
            if block.kind != "input"
        )
        return replace(diagram, blocks=(*inputs, *added, *rest), envelope=envelope)
