"""The ICs of a board: an op-amp, a multiplier and a comparator, built in or from a vendor's file."""

import math
from dataclasses import dataclass

from PySpice.Spice.Netlist import SubCircuit

from analogbss.circuit.ambient import Ambient
from analogbss.circuit.blocks import KINDS, Stage, differs
from analogbss.circuit.board import Board
from analogbss.circuit.draws import Value
from analogbss.circuit.parts import BlockPart
from analogbss.errors import InputError
from analogbss.signals.stimulus import Stimulus
from analogbss.spice import models
from analogbss.spice.cell import Cell
from analogbss.spice.deck import Deck, number

DEFAULT_SUPPLY = 15.0
SUPPLIES = {"vcc": "vcc", "vee": "vee"}

_MOST_LEVEL = 1.8  # Times the supply. A tanh any taller would saturate its own transistors.
_OPEN_LOOP_GAIN = 1e8
_IDEAL_LAG = 1e-6  # As a share of the period. An op-amp of no lag at all would be an algebraic loop.
_COMPARATOR_WIDTH = 1e-3  # In volts. A true step stops a simulator.
_RAIL = 1e3  # How much harder a rail pushes back than the input pushes out.


def prepare(deck: Deck, board: Board) -> None:
    deck.section("Supplies")
    supply = board.schematic.parts.supply or _enough_supply(board)
    for stage in board.stages.values():
        if stage.block.curve == "tanh" and abs(stage.scale) > _MOST_LEVEL * supply:
            node, most = stage.block.name, _MOST_LEVEL * supply
            raise InputError(
                f"hardware.scale.{node}: a transistor pair on ±{supply:g} V cannot give {abs(stage.scale):g} V a unit. "
                f"Pin it at {most:g} or less."
            )
    supply *= 1 + float(board.ambient.supply)
    deck.V("cc", "vcc", deck.gnd, f"DC {number(supply)}")
    deck.V("ee", "vee", deck.gnd, f"DC {number(-supply)}")


def _enough_supply(board: Board) -> float:
    stages = board.stages.values()
    rails = [abs(float(rail)) for stage in stages if stage.limited for rail in (stage.low, stage.high)]
    return max([DEFAULT_SUPPLY, *rails, *(abs(stage.scale) for stage in stages if stage.block.curve == "tanh")])


@dataclass(frozen=True)
class Amplifier:
    """An op-amp's figures. `lag` is 1/(2π · gain-bandwidth), and `noise_gain` refers the stage's noise to its input."""

    offset: Value = 0.0
    bias: Value = 0.0
    lag: Value = 0.0
    slew: Value = math.inf
    rails: tuple[Value, Value] | None = None
    noise_gain: Value = 0.0


@dataclass(frozen=True)
class Site:
    """The place of one block on the board. Its inner nodes and its elements are named after the block."""

    deck: Deck
    stage: Stage
    part: BlockPart
    stimulus: Stimulus
    trial: int
    ambient: Ambient

    @property
    def out(self) -> str:
        return self.stage.block.name

    def name(self, inner: str) -> str:
        return f"{self.out}__{inner}"

    def resistor(self, inner: str, a: str, b: str, ohms: Value) -> None:
        self.deck.R(self.name(inner), a, b, number(ohms))

    def current(self, inner: str, source: str, sink: str, amperes: str) -> None:
        self.deck.B(self.name(inner), source, sink, i=f"{{{amperes}}}")

    def opamp(self, inner: str, plus: str, minus: str, out: str, figures: Amplifier) -> None:
        if self.part.model:
            return models.add_opamp(self.deck, self.name(inner), self.part.model, plus, minus, out)
        chip = _Chip(self.stage, self.stimulus, self.trial)
        error = chip.plus("v(inp,inn)", "vos", figures.offset)
        if differs(figures.noise_gain) and differs(self.stage.noise):
            error += f"+{chip.node('noisy', chip.noisy('0'))}/{chip.use('noise_gain', figures.noise_gain)}"
        loss = f"-v(state)/{_OPEN_LOOP_GAIN:.0e}"
        if figures.rails:
            low, high = chip.use("low", figures.rails[0]), chip.use("high", figures.rails[1])
            loss += f"-{_RAIL:.0e}*(v(state)-max({low},min({high},v(state))))"
        chip.follow(error, figures.lag, figures.slew, loss)
        if differs(figures.bias):
            chip.use("ibias", figures.bias)
        about = "An op-amp of one pole: lag * d out / dt = inp - inn + vos"
        return self._place(inner, "opamp", about, {"inp": plus, "inn": minus, "out": out}, chip)

    def multiplier(self, a: str, b: str) -> None:
        """A product that must be inverted has a factor on an inverting input."""
        stage, model, inverts = self.stage, self.part.model, self.stage.gains[0] < 0
        if model:
            return models.add_multiplier(self.deck, self.name("ic"), model, a, b, self.out, bool(inverts))
        pins = {"x1": a, "x2": "0", "y1": b, "y2": "0", "z": "0", "out": self.out}
        if inverts:
            pins |= {"x1": "0", "x2": a}
        chip, parameters = _Chip(stage, self.stimulus, self.trial), KINDS["multiplier"].present(stage)
        if inverts:
            parameters |= {name: -parameters[name] for name in ("gain", "offset_a") if name in parameters}
        chip.put_out(chip.law(["v(x1,x2)", "v(y1,y2)"], parameters) + "+v(z)", stage.has_dynamics)
        return self._place("ic", "multiplier", "out = gain * (x1 - x2) * (y1 - y2) + z", pins, chip)

    def comparator(self, plus: str, minus: str) -> None:
        """It always has a pole, which makes the solver shorten its step at each edge."""
        chip = _Chip(self.stage, self.stimulus, self.trial)
        law = f"{chip.use('level', abs(float(self.stage.gains[0])))}*tanh(v(inp,inn)/{_COMPARATOR_WIDTH})"
        chip.put_out(chip.plus(law, "offset", self.stage.offset), True)
        pins = {"inp": plus, "inn": minus, "out": self.out}
        self._place("ic", "comparator", "A comparator whose output is clamped at +-level", pins, chip)

    def module(self, *inputs: str) -> None:
        """A chip that follows its block's own law: a sensor's amplifier, or a divider."""
        chip, kind = _Chip(self.stage, self.stimulus, self.trial), KINDS[self.stage.block.kind]
        pins = dict(zip(kind.pins(len(inputs)), inputs, strict=True))
        chip.put_out(chip.law([f"v({pin})" for pin in pins]), self.stage.has_dynamics)
        self._place("ic", kind.name, kind.about, pins | {"out": self.out}, chip)

    def _place(self, inner: str, kind: str, about: str, pins: dict[str, str], chip: "_Chip") -> None:
        def fill(circuit: SubCircuit) -> None:
            chip.add_nodes(circuit)
            if chip.drive:
                circuit.B("drive", 0, "state", i=f"{{{chip.drive}}}")
                circuit.C("pole", "state", 0, "{lag}")
                circuit.VCVS("out", "out", 0, "state", 0, 1)
            if "ibias" in chip.parameters:
                circuit.I("bias", "inn", 0, "{ibias}")
            if self.part.supply_current:
                circuit.I("supply", "vcc", "vee", number(self.part.supply_current))

        self.deck.place(self.name(inner), f"builtin_{kind}", about, pins | SUPPLIES, chip.parameters, fill)


@dataclass
class _Chip(Cell):
    """A chip's subcircuit in the making."""

    drive: str = ""  # The current into the capacitor of its pole, if it has one.

    def follow(self, error: str, lag: Value, slew: Value, loss: str = "") -> None:
        """lag · d out / dt = error + loss, where the error moves it no faster than `slew`."""
        self.use("lag", max(lag, _IDEAL_LAG * self.stimulus.period))
        self.drive = self.slewed(error, slew, "lag") + loss

    def put_out(self, law: str, lagging: bool) -> None:
        stage = self.stage
        if differs(stage.noise):
            law += "+" + self.node("noisy", self.noisy("0"))
        if lagging:
            target = self.clipped(self.node("ideal", law))
            self.follow(f"{target}-v(state)", stage.lag, stage.slew)
        else:
            self.node("out", self.clipped(law))
