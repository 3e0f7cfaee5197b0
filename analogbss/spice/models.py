"""Makers' models in a deck: wiring one in, and starting a circuit that holds one."""

import math
from collections.abc import Mapping

from analogbss.circuit.board import Board
from analogbss.circuit.vendor import VendorModel
from analogbss.signals.stimulus import Stimulus
from analogbss.spice.cell import AT_REST
from analogbss.spice.deck import Deck, number

# At power-on, a macro-model's nodes of little or no capacitance jump, and ngspice would shorten its step without end.
OPTIONS = {"cshunt": "1e-15", "chgtol": "1e-9"}
# ngspice's first step is a hundredth of the first number of .tran. Models that fail on one of these start on another.
PRINT_STEPS = (2e-7, 6e-7, 6e-8)
_WAKING = 10e-6  # Seconds in which a model's inner nodes settle.
_GROUND = "0"


def add_chip(deck: Deck, name: str, model: VendorModel, nets: Mapping[str, str]) -> None:
    """`nets` gives the net at each kind of pin. Supplies and ground have their usual nets; any other pin is open."""
    nets = {"vcc": "vcc", "vee": "vee", "gnd": _GROUND, **nets}
    placed = deck.include_model(model.definitions)
    nodes = (nets.get(pin, f"{name}_nc{k}") for k, pin in enumerate(model.pins, 1))
    # Names come from the file, and so no text from a design reaches the deck.
    spelled = dict(zip(map(str.lower, model.definitions[0].parameters), placed.parameters, strict=True))
    values = " ".join(f"{spelled[key.lower()]}={number(value)}" for key, value in model.parameters.items())
    deck.X(name, placed.positional[0], *nodes).raw_spice = f"params: {values}" if values else ""


def add_opamp(deck: Deck, name: str, model: VendorModel, plus: str, minus: str, out: str) -> None:
    add_chip(deck, name, model, {"in+": plus, "in-": minus, "out": out})


def add_multiplier(deck: Deck, name: str, model: VendorModel, x: str, y: str, out: str, inverts: bool = False) -> None:
    """out = ±x · y / unit. A part with no inverting input gets an ideal inverter before X."""
    nets = {"x1": x, "x2": _GROUND, "y1": y, "y2": _GROUND, "z": _GROUND, "z1": out, "out": out}
    if inverts and model.inverts_y:
        nets |= {"y1": _GROUND, "y2": y}
    elif inverts and "x2" in model.pins:
        nets |= {"x1": _GROUND, "x2": x}
    elif inverts:
        nets["x1"] = f"{name}_inverted"
        deck.VCVS(nets["x1"], nets["x1"], _GROUND, x, _GROUND, -1)
    add_chip(deck, name, model, nets)


def power_on_time(board: Board, stimulus: Stimulus) -> float:
    """How long a board takes to wake and to slew to its first voltages; 0 if it starts from an operating point.

    ngspice often finds none with a maker's model, or with the diodes in the loops of a peak detector's op-amps.
    The weights stand still meanwhile, so it is kept short beside the signals.
    """
    parts = [(stage, board.schematic.part(stage.block)) for stage in board.stages.values()]
    detects = board.schematic.parts.components and board.diagram.of_kind("detector")
    slewing = [
        float(stage.high - stage.low) / float(stage.slew) if stage.limited and stage.slew < math.inf else 0.0
        for stage, part in parts
        if part.model or detects
    ]
    if not slewing:
        return 0.0
    return float(f"{min(_WAKING + max(slewing), stimulus.period / 10, stimulus.duration / 100):.2g}")


def transient(deck: Deck, stop: float, print_step: float = PRINT_STEPS[0]) -> str:
    """The analysis of a deck, from power-on if it has one."""
    step = number(deck.largest_step)
    if not deck.power_on:
        return f".tran {step} {number(stop)} 0 {step}"
    return f".tran {number(min(print_step, deck.largest_step))} {number(stop)} 0 {step} uic"


def starting(deck: Deck) -> str:
    """An expression that is 1 while switches must hold the capacitors at their first voltages, and 0 after."""
    if not deck.power_on:
        return AT_REST
    return f"max(0,min(1,20-{number(20 / deck.power_on)}*time))"
