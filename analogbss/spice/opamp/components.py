"""Prints the pin-level circuit. Components have their drawn values, and chips their drawn errors."""

import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import replace

from analogbss.circuit import composites
from analogbss.circuit.blocks.integrator import LEAST_DUTY, RESETTING
from analogbss.circuit.board import Board
from analogbss.circuit.diagram import ANNEAL
from analogbss.circuit.draws import Value
from analogbss.errors import InputError
from analogbss.pcb.blocks import connector_net
from analogbss.pcb.cell import GROUND, VCC, VEE, Parasitic
from analogbss.pcb.cell import Cell as BlockCircuit
from analogbss.pcb.circuit import GROUPS, circuit_of
from analogbss.pcb.rules import CLAMP_CURRENT, CLAMP_SLOPE
from analogbss.pcb.support import HOLD, RESET
from analogbss.signals.stimulus import Stimulus
from analogbss.spice import models
from analogbss.spice.cell import Cell
from analogbss.spice.deck import Deck, number
from analogbss.spice.opamp import chips
from analogbss.spice.opamp.chips import Site
from analogbss.spice.sources import gate_expression

_STIFF = 100.0  # Siemens: of a clamp past its knee, and of what sets a capacitor at the start.
_LEAST_OHMS, _IDEAL_SWITCH = 1e-3, 0.1
_LOGIC_LEVEL, _LINK_OHMS = 5.0, 0.02
_OFF = number(math.log(1e-15))  # Of an open switch's conductance.


def add_circuit(deck: Deck, board: Board, stimulus: Stimulus, channels: list[str]) -> dict[str, Value]:
    """No state needs a .ic line, which could not reach inside a maker's op-amp: conductances set them at the start."""
    circuit = circuit_of(board, stimulus)
    _outside(deck, board, stimulus, channels)
    for title, cells in itertools.groupby(circuit.cells, _title):
        deck.section(title)
        for cell in cells:
            moved = {each.a: each.name for each in cell.parasitics if each.kind == "voltage"}
            for unit in (unit for unit in cell.units if not unit.figures.get("power")):
                pins = {pin: moved.get(net, net) for pin, net in unit.pins.items()}
                site = Site(deck, circuit.slots[unit].name, replace(unit, pins=pins), cell, stimulus)
                _PRINTERS[unit.goods.device.symbol](site)
            for parasitic in cell.parasitics:
                _parasitic(deck, parasitic, cell, stimulus)
    return {}


def _title(cell: BlockCircuit) -> str:
    return "Decoupling, and spare amplifiers and switches" if cell.group == GROUPS[-1] else cell.title


def _outside(deck: Deck, board: Board, stimulus: Stimulus, channels: list[str]) -> None:
    """What is plugged into the connectors."""
    deck.section("Supplies, sensors and controls")
    supply = board.schematic.supply
    for stage in (
        stage for stage in board.stages.values() if stage.block.curve == "tanh" and abs(stage.scale) > supply
    ):
        problem = f"a transistor pair on ±{supply:g} V cannot give {abs(stage.scale):g} V a unit"
        raise InputError(f"hardware.scale.{stage.block.name}: {problem}. Pin it at {supply:g} or less.")
    chips.add_supplies(deck, supply * (1 + float(board.ambient.supply)))
    for block in board.diagram.of_kind("input"):
        stage, net = board[block.name], connector_net(block.name)
        built = composites.input_gain(stage.scale) * composites.input_stage(board.components_of(block.name)).errors.gain
        deck.B(net, net, GROUND, v=f"{{{number(stage.gains[0] / built)}*({channels[block.channel]})}}")
    if ANNEAL in board.stages:
        deck.B(ANNEAL, ANNEAL, GROUND, v=f"{{{number(board[ANNEAL].scale)}*{gate_expression(stimulus)}}}")
    for net, control, wave in ((HOLD, "holding", stimulus.hold), (RESET, RESETTING, stimulus.reset)):
        if wave:
            deck.VCVS(net, net, GROUND, control, GROUND, number(_LOGIC_LEVEL))


def _element(site: Site, letter: str, *nets_and_value: str, suffix: str = "") -> None:
    getattr(site.deck, letter)(site.reference.removeprefix(letter) + suffix, *nets_and_value)


def _trimmer(site: Site) -> None:
    pins, ohms, setting = site.unit.pins, site.unit.figures["ohms"], site.unit.figures["setting"]
    for end, share in (("a", setting), ("b", 1 - setting)):
        if pins[end] != pins["wiper"]:
            _element(site, "R", pins[end], pins["wiper"], number(max(share * ohms, _LEAST_OHMS)), suffix=end)


def _link(site: Site) -> None:
    _element(site, "R", *site.ends, number(_LINK_OHMS))


def _diode(site: Site) -> None:
    site.deck.include_definitions({".model builtin_diode": ".model builtin_diode d(is=1e-14 rs=1 cjo=1p)"})
    site.deck.D(site.reference.removeprefix("D"), *site.ends, model="builtin_diode")


def _zener(site: Site) -> None:
    """Its forward drop is left out, and counted in the knee of the one that it faces."""
    soft = site.cell.parts.components
    leak = f"-{number(CLAMP_CURRENT)}*exp(min(v(b,a)-knee,0)/{CLAMP_SLOPE})" * soft
    current = f"{number(_STIFF)}*(max(v(a,b),0)-max(v(b,a)-knee,0))+1e-12*v(a,b){leak}"

    def fill(circuit: chips.SubCircuit) -> None:
        circuit.B("zener", "a", "b", i=f"{{{current}}}")
        circuit.C("junction", "a", "b", "1p")  # Without it the solver loses the node between two that are off.

    about, knee = "A Zener diode that holds at knee", {"knee": site.unit.figures["knee"]}
    site.deck.place(site.reference, "builtin_zener", about, site.unit.pins, knee, fill)


def _transistor(site: Site) -> None:
    pins = dict(site.unit.pins)
    site.deck.include_definitions({".model builtin_npn": f".model builtin_npn npn(is=1e-14 bf={composites.BETA:g})"})
    if vos := site.unit.figures.get("vos"):
        site.deck.V(site.reference, site.unit.name, pins["base"], f"DC {number(vos)}")
        pins["base"] = site.unit.name
    site.deck.BJT(
        site.reference.removeprefix("Q"), pins["collector"], pins["base"], pins["emitter"], model="builtin_npn"
    )


def _switch(site: Site) -> None:
    """The simulators' own switches have no syntax in common. One that is chopped is taken at its mean."""
    figures, closed = site.unit.figures, site.unit.goods.device.symbol == "closed_switch"
    parameters = {"ohms": max(figures["ohms"], _IDEAL_SWITCH)}
    if "duty" in figures:
        parameters |= {"duty": figures["duty"], "injected": figures["injected"]}
        on, chopping = (f"max(0,min(1,duty*v(control)/{least}))" for least in (1, LEAST_DUTY))
        about = "A chopped switch: it passes on the share duty * control of its current, and its charge"
    else:
        parameters["threshold"] = figures["threshold"]
        # Its resistance passes evenly through its decades, as a MOS switch's does, so that it has no early edge.
        on = f"exp({_OFF}*max(0,min(1,{'' if closed else '-'}(v(control)/threshold-1)*4+0.5)))"
        about = f"An analog switch that {'opens' if closed else 'closes'} as control passes the threshold"

    def fill(circuit: chips.SubCircuit) -> None:
        if "duty" not in figures:
            circuit.B("switch", "a", "b", i=f"{{v(a,b)/ohms*{on}}}")
        else:
            circuit.R("on", "a", "inner", "{ohms}")
            circuit.V("sense", "inner", "held", "DC 0")
            circuit.VCVS("held", "held", 0, "b", 0, 1)
            circuit.B("mean", 0, "b", i=f"{{i(Vsense)*{on}+injected*{chopping}}}")
        site.draw_supply(circuit)

    site.deck.place(site.reference, "builtin_switch", about, {**site.unit.pins, VCC: VCC, VEE: VEE}, parameters, fill)


def _reference(site: Site) -> None:
    _element(site, "V", site.unit.pins["out"], GROUND, f"DC {number(site.unit.figures['volts'])}")
    if amperes := site.unit.goods.supply_current:
        _element(site, "I", VCC, GROUND, number(amperes))


def _parasitic(deck: Deck, parasitic: Parasitic, within: BlockCircuit, stimulus: Stimulus) -> None:
    name, a, b, value = parasitic.name, parasitic.a, parasitic.b, number(parasitic.value)
    if parasitic.kind == "resistor":
        deck.R(name, a, b, value)
    elif parasitic.kind == "current":
        deck.I(name, a, b, value)
    elif parasitic.kind == "voltage":
        deck.V(name, name, a, f"DC {value}")
    elif parasitic.kind == "start":
        deck.B(name, a, b, i=f"{{{number(_STIFF)}*{models.starting(deck)}*(v({a},{b})-({value}))}}")
    else:
        assert within.stage
        cell = Cell(within.stage, stimulus, within.board.trial)
        drift = cell.stage.block.rate * cell.stage.figures.get("offset", 0.0)
        current = f"{cell.use('farads', parasitic.value)}*({cell.noisy(cell.use('drift', drift))})"
        about = "Moves an integrator at drift volts a second, and at its noise"
        deck.place(
            name,
            "builtin_drift",
            about,
            {"junction": a},
            cell.parameters,
            lambda circuit: circuit.B("drift", "junction", 0, i=f"{{{current}}}"),
        )


_PRINTERS: Mapping[str, Callable[[Site], None]] = {
    "resistor": lambda site: _element(site, "R", *site.ends, number(site.unit.figures["ohms"])),
    "capacitor": lambda site: _element(site, "C", *site.ends, number(site.unit.figures["farads"])),
    "current": lambda site: _element(site, "I", *site.ends, number(site.unit.figures["amperes"])),
    "connector": lambda site: site.deck.describe(f"{site.reference}: {' '.join(site.unit.pins.values())}"),
    "trimmer": _trimmer,
    "link": _link,
    "input_link": _link,
    "diode": _diode,
    "zener": _zener,
    "npn": _transistor,
    "switch": _switch,
    "closed_switch": _switch,
    "reference": _reference,
    "opamp": chips.opamp,
    "multiplier": chips.multiplier,
    "comparator": chips.comparator,
}
