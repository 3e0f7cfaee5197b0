"""The ICs of a board: an op-amp, a multiplier and a comparator, built in or from a maker's file."""

import math
from dataclasses import dataclass
from typing import Any

from PySpice.Spice.Netlist import SubCircuit

from analogbss.circuit.blocks import KINDS, differs
from analogbss.circuit.draws import Value
from analogbss.pcb.cell import VCC, VEE, Unit
from analogbss.pcb.cell import Cell as BlockCircuit
from analogbss.signals.stimulus import Stimulus
from analogbss.spice import models
from analogbss.spice.cell import Cell
from analogbss.spice.deck import Deck, number

SUPPLIES = {"vcc": VCC, "vee": VEE}

_OPEN_LOOP_GAIN = 1e8
_IDEAL_LAG = 1e-6  # As a share of the period. An op-amp of no lag at all would be an algebraic loop.
_COMPARATOR_WIDTH = 1e-3  # In volts. A true step stops a simulator.
_COLLECTOR_OHMS = 50.0
_RAIL = 1e3  # How much harder a rail pushes back than the input pushes out.
_OVERLOAD_OHMS = 1e4  # Of an output, past its limit on current.
_SHORT_CIRCUIT = 4.0  # Times the current to which a part's swing is specified.


def add_supplies(deck: Deck, volts: float) -> None:
    deck.V("cc", VCC, deck.gnd, f"DC {number(volts)}")
    deck.V("ee", VEE, deck.gnd, f"DC {number(-volts)}")


@dataclass(frozen=True)
class Site:
    """One unit, as it is printed under its `reference`."""

    deck: Deck
    reference: str
    unit: Unit
    cell: BlockCircuit
    stimulus: Stimulus

    @property
    def ends(self) -> tuple[str, str]:
        return self.unit.pins["a"], self.unit.pins["b"]

    def chip(self) -> "_Chip":
        return _Chip(self.cell.stage, self.stimulus, self.cell.board.trial)

    def within_range(self, chip: "_Chip", volts: str) -> str:
        """An input that is held to its part's range, which follows the supply."""
        board, most = self.cell.board, self.unit.figures["part"].input_range
        if not most:
            return volts
        most = chip.use("reach", max(most + board.schematic.supply * float(board.ambient.supply), 0.0))
        return f"max(-{most},min({most},{volts}))"

    def draw_supply(self, circuit: SubCircuit) -> None:
        if amperes := self.unit.goods.supply_current:
            circuit.I("supply", "vcc", "vee", number(amperes))

    def place(self, kind: str, about: str, chip: "_Chip") -> None:
        """Its `state` drives its output. With a limit on that current, the supplies give it."""
        part = self.unit.figures.get("part")
        most = part and part.output_current and chip.use("most", _SHORT_CIRCUIT * part.output_current)

        def fill(circuit: SubCircuit) -> None:
            chip.add_nodes(circuit)
            if chip.drive:
                circuit.B("drive", 0, "state", i=f"{{{chip.drive}}}")
                circuit.C("pole", "state", 0, "{lag}")
            if kind == "comparator":
                circuit.B("collector", "out", "emitter", i=f"{{v(out,emitter)*exp(20*(v(state)-1))/{_COLLECTOR_OHMS}}}")
            elif most:
                excess = f"(i(Vout)-max(-{most},min({most},i(Vout))))"
                circuit.B("out", "driven", 0, v=f"{{v(state)-{_OVERLOAD_OHMS:.0e}*{excess}}}")
                circuit.V("out", "driven", "out", "DC 0")
                circuit.B("source", "vcc", 0, i="{max(i(Vout),0)}")
                circuit.B("sink", "vee", 0, i="{min(i(Vout),0)}")
            else:
                circuit.VCVS("out", "out", 0, "state", 0, 1)
            for pin in ("inn", "x1", "x2", "y1", "y2") if "ibias" in chip.parameters else ():
                if pin in self.unit.pins:
                    circuit.I(pin, pin, 0, "{ibias}")
            self.draw_supply(circuit)

        self.deck.place(self.reference, f"builtin_{kind}", about, {**self.unit.pins, **SUPPLIES}, chip.parameters, fill)


def opamp(site: Site) -> None:
    figures, pins = site.unit.figures, site.unit.pins
    if model := figures["part"].model:
        return models.add_opamp(site.deck, site.reference, model, pins["inp"], pins["inn"], pins["out"])
    chip = site.chip()
    plus = "v(inp)" if pins["inp"] == "0" else site.within_range(chip, "v(inp)")
    error = chip.plus(f"{plus}-v(inn)", "vos", figures.get("vos", 0.0))
    if figures.get("noise_gain") and differs(chip.stage.noise):
        error += f"+{chip.node('noisy', chip.noisy('0'))}/{chip.use('noise_gain', figures['noise_gain'])}"
    loss = f"-v(state)/{_OPEN_LOOP_GAIN:.0e}"
    # With no rails of its own it still cannot pass its supplies, which a diode in its loop would ask of it.
    swing = site.cell.board.schematic.supply * (1 + float(site.cell.board.ambient.supply))
    if "low" in figures or "charger" in site.unit.name:
        low, high = chip.use("low", figures.get("low", -swing)), chip.use("high", figures.get("high", swing))
        loss += f"-{_RAIL:.0e}*(v(state)-max({low},min({high},v(state))))"
    chip.follow(error, figures.get("lag", 0.0), figures.get("slew", math.inf), loss)
    if differs(bias := figures.get("ibias", 0.0)):
        chip.use("ibias", bias)
    return site.place("opamp", "An op-amp of one pole: lag * d out / dt = inp - inn + vos", chip)


def multiplier(site: Site) -> None:
    figures, pins = site.unit.figures, dict(site.unit.pins)
    if model := figures["part"].model:
        if {"x2", "y2"} <= set(model.pins):
            return models.add_chip(site.deck, site.reference, model, pins | {"z1": pins["out"]})
        x, inverts = pins["x2" if figures["inverts"] else "x1"], figures["inverts"]
        return models.add_multiplier(site.deck, site.reference, model, x, pins["y1"], pins["out"], inverts)
    chip, law = site.chip(), figures["law"]
    factors = {pin: site.within_range(chip, volts) for pin, volts in (("a", "v(x1,x2)"), ("b", "v(y1,y2)"))}
    product = chip.printed(KINDS["multiplier"].expression(2, None, tuple(law)), law, factors) + "+v(z)"
    if "noise_gain" in figures and differs(chip.stage.noise):
        product += "+" + chip.node("noisy", chip.noisy("0"))
    if differs(figures["lag"]) or differs(figures.get("slew", math.inf), math.inf):
        target = chip.clipped(chip.node("ideal", product))
        chip.follow(f"{target}-v(state)", figures["lag"], figures.get("slew", math.inf))
    else:
        chip.node("state", chip.clipped(product))
    if amperes := figures["part"].input_current:
        chip.use("ibias", amperes)
    return site.place("multiplier", "out = gain * (x1 - x2) * (y1 - y2) + z", chip)


def comparator(site: Site) -> None:
    """It always has a pole, which makes the solver shorten its step at each edge."""
    chip = site.chip()
    difference = chip.plus("v(inp,inn)", "vos", site.unit.figures["vos"])
    chip.follow(
        f"{chip.node('low', f'0.5-0.5*tanh({difference}/{_COMPARATOR_WIDTH})')}-v(state)",
        10 * _IDEAL_LAG * site.stimulus.period,
        math.inf,
    )
    site.place("comparator", "A comparator whose open collector conducts while inp is below inn", chip)


@dataclass
class _Chip(Cell):
    """A chip's subcircuit in the making. One that belongs to no block has no stage, and then no noise."""

    stage: Any
    drive: str = ""  # The current into the capacitor of its pole, if it has one.

    def follow(self, error: str, lag: Value, slew: Value, loss: str = "") -> None:
        """lag · d out / dt = error + loss, where the error moves it no faster than `slew`."""
        self.use("lag", max(lag, _IDEAL_LAG * self.stimulus.period))
        self.drive = self.slewed(error, slew, "lag") + loss
