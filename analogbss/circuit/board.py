"""From a diagram to a board: scales turn units into volts, and parts add their limits and errors.

The compiled engine and every netlist read the same Board, which is why they can be compared.
"""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analogbss.circuit import draws, passives
from analogbss.circuit.ambient import USUAL, Ambient
from analogbss.circuit.blocks import KINDS, Block, Stage, differs
from analogbss.circuit.blocks.base import Resistor
from analogbss.circuit.composites import MOST_LEVEL
from analogbss.circuit.diagram import Diagram
from analogbss.circuit.draws import Draw, Trials, Value
from analogbss.circuit.parts import BlockPart, NodePart, Parts, Spread
from analogbss.circuit.passives import Passives, Wanted

CONTACT = 1e-5  # A block with a bandwidth nears its rail but never meets it.
DEFAULT_SUPPLY = 15.0
_PERFECT = BlockPart.model_construct()
# For each figure that changes with temperature: the key of its slope, or of the degrees in which it doubles.
_DRIFTS = {"offset": "offset_drift", "input_offset": "input_offset_drift", "gain_error": "gain_drift"}
_DOUBLINGS = {"bias_current": "bias_doubling", "leakage": "leakage_doubling", "leakage_current": "leakage_doubling"}


@dataclass(frozen=True, eq=False)
class Board:
    """One drawn board, or many at once where the stages hold arrays."""

    schematic: "Schematic"
    stages: Mapping[str, Stage]
    peaks: Mapping[str, float] = field(default_factory=dict)  # The most volts that each node reaches, if known.
    trial: Any = 0  # The number of the board, or an array of them, which chooses the blocks' noise.
    ambient: Ambient = USUAL
    draw: Draw = draws.nominal

    def components_of(self, name: str) -> "Components":
        """Of a node, or of a circuit that serves them all."""
        block = self.diagram.by_name.get(name) or Block(name, "control", "shape")
        return Components(self.schematic, block, self.draw, self.ambient)

    @property
    def diagram(self) -> Diagram:
        return self.schematic.diagram

    def __getitem__(self, node: str) -> Stage:
        return self.stages[node]


@dataclass(frozen=True, eq=False)
class Schematic:
    """What all boards of a design share. A node carries its value times its scale, which may be negative."""

    diagram: Diagram
    scales: Mapping[str, float]
    parts: Parts
    nodes: Mapping[str, NodePart] = field(default_factory=dict)
    trimmed: frozenset[str] = frozenset()  # Errors, as "node.parameter", that are adjusted to zero on each board.
    reset_rate: float = 0.0

    @functools.cached_property
    def supply(self) -> float:
        """In volts. Parts that state none are given enough."""
        rails = (abs(rail.mean) for block in self.diagram.blocks for rail in self.part(block).limit or ())
        heights = (abs(self.scales[block.name]) for block in self.diagram.blocks if block.curve == "tanh")
        return self.parts.supply or max([DEFAULT_SUPPLY, *rails, *heights])

    @functools.cached_property
    def reference(self) -> float:
        """In volts. A comparator's output is made from it."""
        heights = (abs(self.scales[block.name]) for block in self.diagram.blocks if block.curve == "sign")
        return max([self.parts.reference, *(height / MOST_LEVEL for height in heights)])

    def part(self, block: Block) -> BlockPart:
        if not (table := KINDS[block.kind].table):
            return _PERFECT
        part: BlockPart = getattr(self.parts, table)
        return part.under(self.nodes[block.name]) if block.name in self.nodes else part

    def gains(self, block: Block) -> tuple[float, ...]:
        """The wanted gains of a summer, in V/V, or of an integrator, in 1/s."""
        out = block.rate * self.scales[block.name]
        return tuple(out * gain / self.scales[node] for node, gain in zip(block.inputs, block.gains, strict=True))

    def passives(self, block: Block) -> Passives:
        """The components of a summer or an integrator."""
        return self._passives[block.name]

    @functools.cached_property
    def _passives(self) -> dict[str, Passives]:
        blocks, resistor = [block for block in self.diagram.blocks if KINDS[block.kind].sums], self.parts.resistor
        wanted = tuple(
            Wanted(self.gains(block), KINDS[block.kind].integrates, self.reset_rate * block.learns) for block in blocks
        )
        chosen = passives.for_board(wanted, resistor.series, resistor.tolerance or 0.0, self.parts.capacitor.series)
        return {block.name: each for block, each in zip(blocks, chosen, strict=True)}

    @functools.cached_property
    def varies(self) -> bool:
        """Whether boards differ from one another."""
        return any(spread.varies for spread in self.spreads().values())

    @property
    def noisy(self) -> bool:
        return any(differs(stage.noise) for stage in self.nominal.stages.values())

    @property
    def flawless(self) -> bool:
        """Whether, short of their rails, its boards compute the diagram exactly."""
        rounded = self.parts.resistor.series is not None
        errors = (spread for (_, name), spread in self.spreads().items() if not name.startswith("limit"))
        return not rounded and not any(spread.mean or spread.varies for spread in errors)

    def trimmable(self) -> dict[tuple[str, str], Spread]:
        """The errors that a trimmer could null: those that may lie on either side of their ideal value."""
        kinds = ("offset", "input_offset", "gain_error", "bias_current", "resistor", "capacitor", "pair_offset")
        left = (item for item in self.spreads().items() if ".".join(item[0]) not in self.trimmed)
        return {key: spread for key, spread in left if key[1].partition(".")[0] in kinds and key[1] != "capacitor.lag"}

    def spreads(self) -> dict[tuple[str, str], Spread]:
        """Every figure that a board draws, by node and parameter."""
        return self._nominal_and_spreads[1]

    @property
    def nominal(self) -> Board:
        """With every part at its mean."""
        return self._nominal_and_spreads[0]

    @functools.cached_property
    def _nominal_and_spreads(self) -> tuple[Board, dict[tuple[str, str], Spread]]:
        seen = {}

        def record(node: str, parameter: str, spread: Spread, kind: str) -> Value:
            seen[node, parameter] = spread
            return spread.mean

        return replace(self.build(record), draw=draws.nominal), seen

    def drawn(self, seed: int, trials: int | NDArray[np.int64], ambient: Ambient = USUAL) -> Board:
        alike = not self.varies and not (differs(ambient.heat) or differs(ambient.supply))
        return replace(self.nominal if alike else self.build(Trials(seed, trials), ambient), trial=trials)

    def build(self, draw: Draw = draws.nominal, ambient: Ambient = USUAL) -> Board:
        stages = {block.name: Components(self, block, draw, ambient).stage() for block in self.diagram.blocks}
        return Board(self, stages, ambient=ambient, draw=draw)

    def after_trims(self, draw: Draw, node: str, parameter: str, spread: Spread, kind: str) -> Value:
        trimmed = f"{node}.{parameter}" in self.trimmed or f"{node}.{self.whole_error(node, parameter)}" in self.trimmed
        return 0.0 if trimmed else draw(node, parameter, spread, kind)

    def whole_error(self, node: str, parameter: str) -> str:
        """The error of a shaper as a whole that one of its components adds to, and that one trimmer can null."""
        shaper = node in self.diagram.by_name and self.diagram[node].kind == "shaper"
        if not shaper or (figure := parameter.partition(".")[0]) not in (
            "input_offset",
            "pair_offset",
            "precision_resistor",
            "resistor",
        ):
            return parameter
        if figure == "resistor":
            return "gain_error"
        if figure == "precision_resistor" and self.diagram[node].curve == "abs":  # There they set gains.
            return parameter
        return "offset" if figure == "precision_resistor" or parameter.endswith(".amp") else "input_offset"

    def rail(self, part: BlockPart, volts: Value, supply: Value) -> Value:
        """A rail follows the supply volt for volt. With a `dropout` it is a clamp's, which stays while it can."""
        if not differs(supply):
            return volts
        own = self.parts.supply or np.abs(volts)
        size = np.abs(volts) + own * supply
        if part.dropout is not None:
            size = np.minimum(np.abs(volts), np.maximum(size, own * (1 + supply) - part.dropout))
        return np.sign(volts) * np.maximum(size, 0.0)


class Components:
    """Draws one block's figures and folds them into a Stage."""

    def __init__(self, schematic: Schematic, block: Block, draw: Draw, ambient: Ambient) -> None:
        self.schematic, self.block, self.ambient, self._as_made = schematic, block, ambient, draw
        self.draw: Draw = functools.partial(schematic.after_trims, draw) if schematic.trimmed else draw
        self.part, self.scales, self.table = schematic.part(block), schematic.scales, KINDS[block.kind].table or ""
        self.figures: Mapping[str, Any] = vars(self.part)
        self.drawn: dict[str, Value] = {}
        parts = schematic.parts
        self.heat, self.components = ambient.heat, parts.components
        self.supply, self.reference = schematic.supply * (1 + ambient.supply), schematic.reference
        self.on_resistance = parts.switch.on_resistance or 0.0
        speed = parts.summer.gain_bandwidth if parts.components else None
        self.amplifier_lag = 1 / (2 * math.pi * speed.mean) if speed else 0.0
        # kT/q over its value where the board was designed. Ideal parts make up for it.
        self.thermal_ratio = 1.0 if parts.style == "ideal" else ambient.thermal_voltage / USUAL.thermal_voltage
        self.thermal_voltage = (
            float(np.mean(ambient.thermal_voltage / self.thermal_ratio))
            if parts.style == "ideal"
            else float(USUAL.thermal_voltage)
        )

    def amplifier_offset(self, role: str) -> Value:
        """Of an op-amp inside a composite block, which is of the summers' kind."""
        summer = vars(self.schematic.parts.amplifier(role))
        return self._figure(summer, "summer", "input_offset", f".{role}") if self.components else 0.0

    def amplifier(self, role: str) -> dict[str, Value]:
        summer = self.schematic.parts.amplifier(role)
        rails = zip(("low", "high"), summer.limit or (), strict=False)
        figures = {side: self.schematic.rail(summer, rail.mean, self.ambient.supply) for side, rail in rails}
        slew = summer.slew_rate.mean if summer.slew_rate else math.inf
        return figures | {"vos": self.amplifier_offset(role), "lag": self.amplifier_lag, "slew": slew}

    def resistor(self, position: str, ohms: float, precise: bool = False) -> Resistor:
        """One of a composite block. It is exact where the parts describe such blocks only as a whole."""
        if not self.components:
            return Resistor(ohms, ohms, False)
        table = "precision_resistor" if precise else "resistor"
        marked = passives.nearest_value(ohms, getattr(self.schematic.parts, table).series)
        return Resistor(marked, marked * self.stray(table, position), precise)

    def figure(self, name: str, suffix: str = "") -> Value:
        value = self._figure(self.figures, self.table, name, suffix)
        if name in ("input_offset", "bias_current") and (bias := self._nulled_bias()) is not None:
            # The current still flows, and still grows with heat. A fixed voltage on the + input opposes it.
            growth = 2.0 ** (self.heat / (self.figures.get("bias_doubling") or math.inf))
            value = self.drawn[name] = bias * growth if name == "bias_current" else value - bias * self.source_ohms()
        return value

    def _nulled_bias(self) -> Value | None:
        """The bias current at 25 °C of an op-amp whose trimmer makes up for it."""
        block, spread = self.block, self.figures.get("bias_current")
        nulled = self.components and KINDS[block.kind].sums and f"{block.name}.bias_current" in self.schematic.trimmed
        return self._as_made(block.name, "bias_current", spread, self.table) if nulled and spread else None

    def source_ohms(self) -> Value:
        """All the resistors at the summing point, in parallel. With none, no voltage can oppose a current there."""
        inputs, feedback, _ = self.resistors()
        siemens = sum(1 / ohms for ohms in inputs) + (0.0 if KINDS[self.block.kind].integrates else 1 / feedback)
        return 1 / siemens if differs(siemens) else 0.0

    def switch_figure(self, name: str) -> Value:
        return self._figure(vars(self.schematic.parts.switch), "switch", name, "")

    def _figure(self, figures: Mapping[str, Any], table: str, name: str, suffix: str) -> Value:
        """At the board's temperature and supply. A trim takes out none of what those add."""
        value: Value = (
            self.draw(self.block.name, name + suffix, spread, table) if (spread := figures.get(name)) else 0.0
        )
        changes = [(_DRIFTS.get(name, ""), self.heat)]
        if name == "input_offset":
            changes.append(("supply_rejection", 2 * (self.schematic.parts.supply or 0.0) * self.ambient.supply))
        for slope, change in changes:
            if figures.get(slope) and differs(change):
                value = value + change * self.draw(self.block.name, slope + suffix, figures[slope], table)
        if doubling := figures.get(_DOUBLINGS.get(name, "")):
            value = value * 2.0 ** (self.heat / doubling)
        if spread or differs(value):
            self.drawn[name + suffix] = value
        return value

    def positive(self, name: str, ideal: float) -> Value:
        """The tail of a normal spread stops short of zero."""
        spread = self.figures.get(name)
        if not spread:
            return ideal
        value = self.figure(name)
        least = 0.0 if name in _DOUBLINGS else 0.01 * spread.mean
        value = self.drawn[name] = max(value, least) if isinstance(value, float) else np.maximum(value, least)
        return value

    def stage(self) -> Stage:
        block = self.block
        common: dict[str, Any] = {
            "offset": self.figure("offset"),
            "noise": self.positive("noise", 0.0),
            "lag": 1 / (2 * math.pi * self._bandwidth()),
            "slew": self.positive("slew_rate", math.inf),
        }
        for side, rail, inward in zip(("low", "high"), self.part.limit or (), (np.minimum, np.maximum), strict=False):
            volts = self.draw(block.name, f"limit.{side}", rail, self.table)
            common[side] = self.schematic.rail(
                self.part, inward(volts, 0.0) if rail.varies else volts, self.ambient.supply
            )
        return Stage(
            block, self.scales[block.name], figures=self.drawn, **common | KINDS[block.kind].built(self, common)
        )

    def _bandwidth(self) -> Value:
        """That of an op-amp summer is set by a capacitor across its feedback resistor, and errs as those two do."""
        hertz = self.positive("bandwidth", math.inf)
        if self.components and self.block.kind == "summer" and self.part.bandwidth:
            ohms, wanted = self.schematic.passives(self.block).feedback, self.part.bandwidth.mean
            rounding = 2 * math.pi * wanted * ohms * passives.lag_capacitor(wanted, ohms)
            hertz = hertz / (rounding * self.stray("capacitor", "lag") * self.stray("resistor", "feedback"))
            self.drawn["bandwidth"] = hertz
        return hertz

    def resistors(self) -> tuple[tuple[Value, ...], Value, tuple[float, ...]]:
        """Those at the inputs; the resistor or capacitor in the feedback; and the gains that they are meant to give."""
        block, integrates = self.block, KINDS[self.block.kind].integrates
        chosen, wanted = self.schematic.passives(block), self.schematic.gains(block)
        feedback = chosen.feedback * self.stray("capacitor" if integrates else "resistor", "feedback")

        def resistor(node: str, values: tuple[float, ...], gain: float) -> Value:
            if gain and f"{block.name}.resistor.{node}" in self.schematic.trimmed:  # That takes out the rounding too.
                ohms = (1 / chosen.feedback if integrates else chosen.feedback) / abs(gain)
                return ohms * self._warmed("resistor", node)
            return sum(values) * self.stray("resistor", node)

        return tuple(map(resistor, block.inputs, chosen.inputs, wanted)), feedback, wanted

    def stray(self, component: str, position: str) -> Value:
        """A component's true value over its marked one."""
        tolerance = getattr(self.schematic.parts, component).tolerance
        error = (
            self.draw(self.block.name, f"{component}.{position}", _uniform(tolerance), component) if tolerance else 0.0
        )
        return (1 + error) * self._warmed(component, position)

    def _warmed(self, component: str, position: str) -> Value:
        coefficient = getattr(self.schematic.parts, component).temperature_coefficient
        if not coefficient or not differs(self.heat):
            return 1.0
        return 1 + self.heat * self.draw(self.block.name, f"temperature_coefficient.{position}", coefficient, component)


@functools.cache
def _uniform(tolerance: float) -> Spread:
    return Spread(tolerance=tolerance)
