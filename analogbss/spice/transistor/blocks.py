"""Each kind of block from the cells of cells.cir, sized for the voltages that its inputs reach.

Every block works alike. Degenerated pairs turn its inputs into differential currents, a core combines them, and
a folded cascode drives their difference into a resistor or a capacitor. Inputs are gates, and load nothing.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from PySpice.Spice.Netlist import SubCircuit

from analogbss.circuit.blocks import KINDS, Stage, differs
from analogbss.circuit.blocks.base import LOGIC_GAIN
from analogbss.circuit.blocks.integrator import CONNECTED, RESETTING
from analogbss.circuit.board import Board
from analogbss.circuit.draws import Value
from analogbss.circuit.forms import circuit_for
from analogbss.errors import InputError
from analogbss.signals.stimulus import Stimulus
from analogbss.spice.behavioral import cell_name
from analogbss.spice.deck import Deck
from analogbss.spice.transistor import process
from analogbss.spice.transistor.chopper import add_chopper
from analogbss.spice.transistor.process import (
    BETA,
    BIAS,
    BIPOLAR_EARLY,
    INPUT_OVERDRIVE,
    LOAD_SWING,
    OVERDRIVE,
    THERMAL_VOLTAGE,
)

_ALPHA = BETA / (BETA + 1)
# The quad's base currents also flow in the diodes, against the signal; and its collectors do not follow its bases.
_GILBERT_GAIN = BETA / (BETA + 3) * (1 - THERMAL_VOLTAGE / BIPOLAR_EARLY)
# From a pair's x to the argument of the tanh that follows, whose base currents load the resistors.
_STAGE_GAIN = LOAD_SWING / (THERMAL_VOLTAGE + LOAD_SWING / BETA)
_DISTORTION = 5e-5  # Allowed in a pair, at its input's peak.
_LEAST_SPAN = 2 * INPUT_OVERDRIVE
_SIGN_STEEPNESS = 300.0  # A comparator is a tanh whose argument is this at the input's peak.
_CONTROL_VOLTS = process.LEAST_SUPPLY - process.HEADROOM
_DIVIDER_OHMS = 100e3
_STRAY_FARADS = 12e-15  # What the devices themselves put on an output.
_CLAMP_OHMS = 1e6  # The load for a clamp of size 1. A wider clamp holds harder, but slows its node.
_WIDEST_CLAMP = 300.0

_ABOUT = {
    "multiplier": "A Gilbert multiplier with pre-distortion",
    "modulator": "A Gilbert multiplier, of which a comparator drives one side",
    "summer": "Transconductors into one resistor",
    "integrator": "An OTA-C integrator: transconductors into one capacitor",
    "tanh": "A preamplifier and a bipolar pair",
    "sign": "A chain of limiters",
    "abs": "A Gilbert quad that the input's own sign switches",
}


def linear_span(peak: float) -> float:
    """The input that would steer all of a pair's current, for a pair that is linear up to `peak`.

    The square law leaves a cubic error of overdrive · peak² / (8 span³). A wider span costs offset and speed.
    """
    return max(2.2 * peak, (INPUT_OVERDRIVE * peak**2 / (8 * _DISTORTION)) ** (1 / 3), _LEAST_SPAN)


@dataclass
class _Circuit:
    """A block's subcircuit in the making. Its core sinks 2 · BIAS in all from the nodes `plus` and `minus`."""

    board: Board
    stage: Stage
    pins: dict[str, str]
    early: float
    parameters: dict[str, Value] = field(default_factory=dict)
    elements: list[Callable[[SubCircuit], object]] = field(default_factory=list)

    def use(self, name: str, value: Value) -> str:
        self.parameters[name] = value
        return f"{{{name}}}"

    def peak(self, pin: str) -> float:
        return process.peak(self.board, self.pins[pin])

    def cell(self, name: str, cell: str, nodes: str, values: dict[str, Value] | None = None) -> None:
        given = " ".join(f"{key}={self.use(f'{key}_{name}', value)}" for key, value in (values or {}).items())

        def add(circuit: SubCircuit) -> None:
            circuit.X(name, cell, *nodes.split()).raw_spice = f"params: {given}" if given else ""

        self.elements.append(add)

    def element(self, letter: str, name: str, nodes: str, value: Value) -> None:
        parameter = self.use(f"{letter.lower()}_{name}", value)
        self.elements.append(lambda circuit: getattr(circuit, letter)(name, *nodes.split(), parameter))

    def pair(self, name: str, pin: str, drains: str, span: float, size: float = 1.0, offset: Value = 0.0) -> None:
        """An input offset is a mismatch of the pair's thresholds. A control from outside passes a divider."""
        if self.board.diagram[self.pins[pin]].kind == "control" and (share := _CONTROL_VOLTS / self.peak(pin)) < 1:
            self.element("R", f"upper_{name}", f"{pin} {name}_tap", (1 - share) * _DIVIDER_OHMS)
            self.element("R", f"lower_{name}", f"{name}_tap 0", share * _DIVIDER_OHMS)
            pin, span, offset = f"{name}_tap", share * span, share * offset
        reference = f"{name}_ref" if differs(offset) else "0"
        if differs(offset):
            self.element("V", f"mismatch_{name}", f"0 {reference}", offset)
        span *= 1 - INPUT_OVERDRIVE / (2 * self.early)  # A source follows its gate by this much less than fully.
        self.cell(name, "pair", f"{pin} {reference} {drains}", {"span": span, "size": size})

    def fill(self, circuit: SubCircuit) -> None:
        for add in self.elements:
            add(circuit)


# A core returns what its block should give, in V or V/s, for the full current of 2 · BIAS.


def _multiplier(circuit: _Circuit) -> float:
    (gain,), (offset_a, offset_b) = circuit.stage.gains, circuit.stage.input_offsets or (0.0, 0.0)
    if circuit.stage.block.kind == "modulator":
        gain = gain * circuit.stage.steepness / LOGIC_GAIN
    span_a, span_b = (linear_span(circuit.peak(pin)) for pin in "ab")
    circuit.pair("a", "a", "low high", span_a, offset=offset_a)
    circuit.cell("diodes", "predistortion", "low high")
    circuit.pair("b", "b", "more less", span_b, offset=offset_b)
    circuit.cell("quad", "quad", f"high low more less {_outputs(gain)}")
    return abs(float(gain)) * span_a * span_b / _GILBERT_GAIN


def _transconductors(circuit: _Circuit) -> float:
    """One pair for each input. They share the bias current in proportion to what each must give."""
    gains = dict(zip(circuit.pins, map(float, circuit.stage.gains), strict=True))
    if not any(gains.values()):
        node = circuit.stage.block.name
        raise InputError(f"{node} is a constant, which the transistor level cannot build. Make it a parameter.")
    spans = {pin: linear_span(circuit.peak(pin)) for pin, gain in gains.items() if gain}
    total = sum(abs(gains[pin]) * span for pin, span in spans.items())
    for pin, span in spans.items():
        circuit.pair(pin, pin, _outputs(gains[pin]), span, size=abs(gains[pin]) * span / total)
    return total


def _shaper(circuit: _Circuit) -> float:
    stage, peak = circuit.stage, circuit.peak("a")
    gain, steepness, offset = float(stage.gains[0]), float(stage.steepness), stage.input_offsets[0]
    if stage.block.curve == "tanh":  # The simulator flattens the pair with kT/q itself.
        steepness *= float(circuit.board.ambient.thermal_voltage) / THERMAL_VOLTAGE
    sharp = _SIGN_STEEPNESS / (peak or 1.0)
    bases = _amplifier(circuit, abs(steepness) if stage.block.curve == "tanh" else sharp)
    if stage.block.curve != "abs":
        circuit.cell("core", "bipolar_pair", f"{bases} {_outputs(gain * steepness)}")
        return abs(gain) / _ALPHA
    circuit.pair("b", "a", "more less", linear_span(peak), offset=offset)
    circuit.cell("quad", "quad", f"{bases} more less {_outputs(gain)}")
    return abs(gain * steepness) * linear_span(peak) / _ALPHA


def _amplifier(circuit: _Circuit, steepness: float) -> str:
    """Returns the two nodes at which a bipolar pair makes tanh(steepness · a). Limiters add what one pair cannot."""
    limiters, span = 0, _STAGE_GAIN / steepness
    while span < _LEAST_SPAN:
        limiters, span = limiters + 1, span * _ALPHA * _STAGE_GAIN
    circuit.pair("a", "a", "low0 high0", span, offset=circuit.stage.input_offsets[0])
    for k in range(limiters + 1):
        circuit.cell(f"loads{k}", "loads", f"low{k} high{k}")
        if k < limiters:
            circuit.cell(f"limiter{k + 1}", "bipolar_pair", f"high{k} low{k} low{k + 1} high{k + 1}")
    return f"high{limiters} low{limiters}"


def _outputs(gain: Value) -> str:
    """A negative gain costs only a crossing of two wires."""
    return "plus minus" if gain > 0 else "minus plus"


def _fold(circuit: _Circuit, out: str) -> tuple[float, float]:
    """Adds the output stage. Returns its current at full scale and its conductance, to first order in 1 / Early.

    The loads allow for both: a badly conditioned loop feels a gain error of one part in a thousand.
    """
    circuit.cell("fold", "fold", f"plus minus {out}")
    bipolar = circuit.stage.block.kind in ("multiplier", "modulator", "shaper")
    shunt = BIAS * (2.5 / circuit.early + bipolar / BIPOLAR_EARLY)  # At each folding node.
    transconductance, cascode = 2 * 1.5 * BIAS / OVERDRIVE, 1.5 * BIAS / circuit.early
    return 2 * BIAS * (1 - shunt / transconductance), (shunt + cascode) * cascode / transconductance


def _resistor_load(circuit: _Circuit, full_scale: float) -> None:
    current, conductance = _fold(circuit, "out")
    stage, ohms = circuit.stage, full_scale / current
    # The fold's own conductance is part of the load, as far as a first-order figure can be trusted.
    circuit.element("R", "load", "out 0", ohms / max(1 - ohms * conductance, 0.5))
    if differs(stage.offset):
        circuit.element("I", "mismatch", "0 out", stage.offset / ohms)
    if (farads := stage.lag / ohms - _STRAY_FARADS) > 0:
        circuit.element("C", "lag", "out 0", farads)
    _clamp(circuit, min(_CLAMP_OHMS / ohms, _WIDEST_CLAMP))


def _capacitor_load(circuit: _Circuit, full_scale: float, stimulus: Stimulus) -> None:
    switched = stimulus.switched and circuit.stage.block.learns
    driven = "ota" if switched else "out"
    stage = circuit.stage
    if stage.block.switches:  # The chopper stands outside the cell, between these two pins.
        if stage.block.steady:
            raise InputError(
                f'The transistor level cannot switch only some inputs of {stage.block.name}. Anneal by "multiplier".'
            )
        circuit.pins |= {
            pin: f"{stage.block.name}__{pin}" for pin in ("chopped", "ota") if pin == "chopped" or switched
        }
        driven = "chopped"
    farads = _fold(circuit, driven)[0] / full_scale
    circuit.element("C", "state", "out 0", farads)
    _clamp(circuit, _WIDEST_CLAMP)
    if differs(stage.offset):
        circuit.element("I", "mismatch", f"0 {driven}", stage.offset * farads)
    if differs(stage.droop):
        circuit.element("I", "droop", "0 out", stage.droop * farads)
    if differs(stage.leakage):
        circuit.element("R", "leak", "out 0", 1 / (stage.leakage * farads))
    if switched:
        circuit.pins[process.CONNECT_GATE] = process.CONNECT_GATE
        circuit.cell("hold", "switch", f"ota out {process.CONNECT_GATE}")
    if switched and stimulus.reset:
        ohms = 1 / (stimulus.reset_rate * farads)
        circuit.pins[process.RESET_GATE] = process.RESET_GATE
        circuit.element("V", "initial", "initial 0", stage.initial)
        circuit.element("R", "reset", "initial through", ohms)
        circuit.cell("reset", "switch", f"through out {process.RESET_GATE}", {"size": _switch_size(ohms)})


def _clamp(circuit: _Circuit, size: float) -> None:
    """Only a node that comes near a rail is given one."""
    stage = circuit.stage
    if process.reach(circuit.board, stage.block.name) >= min(-stage.low, stage.high):
        circuit.cell("clamp", "clamp", "out", {"low": stage.low, "high": stage.high, "size": size})


def _switch_size(series_ohms: float) -> float:
    """Wide enough to add no more than 2% to the resistor, even with the least gate drive."""
    unit_ohms = OVERDRIVE**2 / (2 * BIAS * (process.HEADROOM - process.THRESHOLD))
    return math.ceil(unit_ohms / (0.02 * series_ohms))


def _drive_switches(deck: Deck) -> None:
    """The hold and reset signals come from outside, as logic that swings from supply to supply."""
    for gate, signal in ((process.CONNECT_GATE, CONNECTED), (process.RESET_GATE, RESETTING)):
        if f"E{gate}" not in deck.element_names:
            deck.VCVS(gate, gate, "vee", signal, deck.gnd, "{2*supply}")


_CORES = {
    "multiplier": _multiplier,
    "modulator": _multiplier,
    "summer": _transconductors,
    "integrator": _transconductors,
}
_CORES |= dict.fromkeys(("tanh", "sign", "abs"), _shaper)


def add_block(deck: Deck, board: Board, stage: Stage, stimulus: Stimulus) -> dict[str, Value]:
    block, core = stage.block, circuit_for(stage.block, _CORES, "transistor")
    pins, integrates = KINDS[block.kind].pins(len(block.inputs)), KINDS[block.kind].integrates
    early = process.early_voltage(process.supply_of(board))
    circuit = _Circuit(board, stage, dict(zip(pins, block.inputs, strict=True)), early)
    full_scale = core(circuit)
    circuit.pins["out"] = block.name
    if integrates:
        _capacitor_load(circuit, full_scale, stimulus)
        if stimulus.switched:
            _drive_switches(deck)
    else:
        _resistor_load(circuit, full_scale)
    if block.switches:
        joined, farads = circuit.pins.get("ota", block.name), circuit.parameters["c_state"]
        add_chopper(deck, f"{block.name}__switch", stage, circuit.pins["chopped"], joined, stage.injection * farads)
    deck.place(
        block.name, cell_name(block), _ABOUT[block.curve or block.kind], circuit.pins, circuit.parameters, circuit.fill
    )
    return {block.name: stage.initial} if integrates else {}
