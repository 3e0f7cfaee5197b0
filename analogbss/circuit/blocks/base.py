"""A block as it is wired, the same block as it is built, and what each kind of block must say about itself."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

import numpy as np

from analogbss.circuit import expression as ex
from analogbss.circuit.draws import Value
from analogbss.circuit.expression import Expression

Curve = Literal["tanh", "sign", "abs"]
Role = Literal["signal", "weight", "shape"]
Parameter = Callable[[str], Expression]

DEFAULT_FULL_SCALE = 10.0
LOGIC_GAIN = 1.1  # A switch is fully on from 91% of a comparator's height, so its errors do not matter.


@dataclass(frozen=True)
class Block:
    """One block in the units of the equation, named after the node that it drives.

    `role` says which of the scales in a design file applies to the node. An integrator that `learns` is a weight,
    on which anneal, hold and reset act; any other is a filter state. Annealing leaves its last `steady` inputs alone.
    The others pass through a switch for each node in `switches`, which is closed for that share of the time; `clock`
    is the frequency at which it is chopped. `floor` is where a detector comes to rest.
    """

    name: str
    kind: str
    role: Role
    inputs: tuple[str, ...] = ()
    gains: tuple[float, ...] = ()
    curve: Curve | None = None
    rate: float = 1.0
    initial: float = 0.0
    channel: int = 0
    learns: bool = False
    steady: int = 0
    switches: tuple[str, ...] = ()
    clock: float = 0.0
    floor: float = 0.0

    @property
    def reads(self) -> tuple[str, ...]:
        """The node at each of its pins."""
        return self.switches + self.inputs

    def rewired(self, rename: Callable[[str], str]) -> "Block":
        """With other names for its nodes. Terms of a sum that become one node become one term."""
        name, inputs = rename(self.name), tuple(map(rename, self.inputs))
        if len(set(inputs)) == len(inputs) or not self.gains or self.steady:
            return self if (name, inputs) == (self.name, self.inputs) else replace(self, name=name, inputs=inputs)
        terms = dict.fromkeys(inputs, 0.0)
        for node, gain in zip(inputs, self.gains, strict=True):
            terms[node] += gain
        return replace(self, name=name, inputs=tuple(terms), gains=tuple(terms.values()))


@dataclass(frozen=True, eq=False)
class Stage:
    """One block as built, in volts. The law of its kind takes `gains`, `offset` and the errors at its inputs.

    The output stage adds `noise` (rms), clips to [low, high], then follows with time constant `lag`, no
    faster than `slew`.

    `resistors` and `feedback` are the drawn values of `Schematic.passives`, already counted in `gains`.
    `figures` are the part's own, as drawn, for a netlist that builds the block from its components.
    """

    block: Block
    scale: float
    gains: tuple[Value, ...]
    offset: Value = 0.0
    input_offsets: tuple[Value, ...] = ()
    bends: tuple[Value, ...] = ()
    steepness: Value = 1.0
    switch_gains: tuple[float, ...] = ()
    injection: Value = 0.0
    leakage: Value = 0.0
    droop: Value = 0.0
    noise: Value = 0.0
    low: Value = -math.inf
    high: Value = math.inf
    lag: Value = 0.0
    slew: Value = math.inf
    resistors: tuple[Value, ...] = ()
    feedback: Value = 0.0
    figures: Mapping[str, Value] = field(default_factory=dict)

    @property
    def limited(self) -> bool:
        return differs(self.high, math.inf)

    @property
    def has_dynamics(self) -> bool:
        return differs(self.lag) or differs(self.slew, math.inf)

    def contact(self, margin: float) -> tuple[Value, Value]:
        """The voltages, a share `margin` inside the rails, from which the node counts as being at them."""
        return self.low * (1 - margin), self.high * (1 - margin)

    @property
    def initial(self) -> Value:
        start = self.block.initial * self.scale
        return np.clip(start, self.low, self.high) if self.limited and start else start


def differs(value: Value, ideal: float = 0.0) -> bool:
    """Whether it has another value than the ideal one, or has one for each trial."""
    return not isinstance(value, float) or value != ideal


class Resistor(NamedTuple):
    marked: float
    actual: Value
    precise: bool


class Drawn(Protocol):
    """One block's part, as one board or many have it."""

    block: Block
    scales: Mapping[str, float]
    figures: Mapping[str, Any]

    components: bool
    thermal_ratio: Value
    thermal_voltage: float
    supply: Value
    reference: float
    on_resistance: float
    amplifier_lag: float

    def amplifier_offset(self, role: str) -> Value: ...
    def resistor(self, position: str, ohms: float, precise: bool = False) -> Resistor: ...
    def figure(self, name: str, suffix: str = "") -> Value: ...
    def switch_figure(self, name: str) -> Value: ...
    def stray(self, component: str, position: str) -> Value: ...
    def positive(self, name: str, ideal: float) -> Value: ...
    def resistors(self) -> tuple[tuple[Value, ...], Value, tuple[float, ...]]: ...


class Kind:
    """`table` is the table of a parts file that describes it, and `text` what its symbol shows.

    One that `sums` is an op-amp with a resistor for each input. The law of one that `integrates` is a slope.
    """

    name: ClassVar[str]
    about: ClassVar[str]
    table: ClassVar[str | None]
    text: ClassVar[str] = ""
    sums: ClassVar[bool] = False
    integrates: ClassVar[bool] = False

    def pins(self, inputs: int) -> list[str]:
        return ["a", "b"][: max(inputs, 1)]

    def built(self, drawn: Drawn, common: Mapping[str, Value]) -> dict[str, Any]:
        """The fields of its Stage, beyond or in place of those `common` to all output stages."""
        raise NotImplementedError

    def parameters(self, stage: Stage) -> dict[str, Value]:
        """Those of its law, by name."""
        offsets = zip(("offset_a", "offset_b"), stage.input_offsets, strict=False)
        return {"gain": stage.gains[0], **dict(offsets), "offset": stage.offset}

    def law(self, pins: Sequence[Expression], parameter: Parameter, curve: Curve | None) -> Expression:
        """Its output in volts, before the output stage. An error that the part lacks is the number zero."""
        raise NotImplementedError

    def peak(self, block: Block, inputs: Sequence[float]) -> float:
        """An estimate from the peaks of its inputs, in the equation's units, for want of a run."""
        return 1.0

    def present(self, stage: Stage) -> dict[str, Value]:
        """Its gains, and the errors that it has."""
        return {name: value for name, value in self.parameters(stage).items() if name[0] == "g" or differs(value)}

    @functools.cache  # noqa: B019  There is one of each kind.
    def expression(self, inputs: int, curve: Curve | None, present: tuple[str, ...]) -> Expression:
        """Its law, over symbols that are named after its pins and the parameters that are `present`."""
        pins = [ex.symbol(pin) for pin in self.pins(inputs)]
        return self.law(pins, lambda name: ex.symbol(name) if name in present else ex.number(0.0), curve)
