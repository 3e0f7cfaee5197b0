"""Each kind of block as a circuit. Components have their drawn values, and chips their drawn errors."""

import math
from collections.abc import Callable

from analogbss.circuit.blocks import Stage, differs
from analogbss.circuit.blocks.integrator import CONNECTED, RESETTING
from analogbss.circuit.blocks.modulator import NOISE_GAIN
from analogbss.circuit.board import Board
from analogbss.circuit.draws import Value
from analogbss.circuit.shapers import BETA, RESISTOR, trim_of
from analogbss.signals.stimulus import Stimulus
from analogbss.spice import behavioral, models
from analogbss.spice.behavioral import mixture_node
from analogbss.spice.cell import Cell
from analogbss.spice.chopper import add_chopper
from analogbss.spice.deck import Deck, number
from analogbss.spice.level import circuit_for
from analogbss.spice.opamp.chips import Amplifier, Site

_GROUND = "0"
_SWITCH = 1.0  # Siemens, when closed.
_CLAMP = 100.0  # Siemens, past the knee.


def add_block(deck: Deck, board: Board, stage: Stage, stimulus: Stimulus) -> dict[str, Value]:
    """No state needs a .ic line, which could not reach inside a vendor's op-amp: switches set them at the start."""
    block = stage.block
    if block.kind == "detector":  # Its rectifiers are one module, which follows the block's own law.
        return behavioral.add_block(deck, board, stage, stimulus)
    site = Site(deck, stage, board.schematic.part(block), stimulus, board.trial, board.ambient)
    circuit_for(block, _CIRCUITS, "opamp")(site)
    return {}


def _summer(site: Site) -> None:
    """out = −Σ (feedback / R) · input. A capacitor across the feedback resistor sets a bandwidth of its own."""
    stage, point = site.stage, site.name("sum")
    feedback = stage.feedback * (1 + stage.figures.get("gain_error", 0.0))
    _input_resistors(site, point)
    site.resistor("feedback", site.out, point, feedback)
    if lag := _lag(stage, "bandwidth"):
        site.deck.C(site.name("feedback"), site.out, point, number(lag / feedback))
    if offset := stage.figures.get("offset"):
        site.deck.I(site.name("offset"), point, _GROUND, number(offset / feedback))
    amplifier = Amplifier(
        stage.figures.get("input_offset", 0.0),
        stage.figures.get("bias_current", 0.0),
        _lag(stage, "gain_bandwidth"),
        stage.slew,
        _rails(stage),
        1 + sum(abs(float(gain)) for gain in stage.gains),
    )
    site.opamp("amp", _GROUND, point, site.out, amplifier)


def _integrator(site: Site) -> None:
    """d out / dt = −Σ input / RC. The clamp is across the capacitor, so the state itself stops at the rails."""
    stage, deck, stimulus, point = site.stage, site.deck, site.stimulus, site.name("sum")
    capacitor = stage.feedback / (1 + stage.figures.get("gain_error", 0.0))
    offset = 0.0 if site.part.model else stage.figures.get("input_offset", 0.0)
    switched = stimulus.switched and stage.block.learns
    junction, held = site.name("junction") if switched else point, f"v({site.out},{point})"
    chopped = _chopper(site, junction) if stage.block.switches else junction
    _input_resistors(site, chopped, junction)
    deck.C(site.name("feedback"), site.out, point, number(capacitor))
    if differs(stage.leakage):
        site.resistor("leak", site.out, point, 1 / (stage.leakage * capacitor))
    _drift(site, chopped, capacitor)
    if stage.limited:
        knees = f"max({number(stage.low - offset)},min({number(stage.high - offset)},{held}))"
        site.current("clamp", site.out, point, f"{number(_CLAMP)}*({held}-{knees})")

    initial = number(stage.initial - offset)
    site.current("start", site.out, point, f"{number(_CLAMP)}*{models.starting(deck)}*({held}-({initial}))")
    if switched:
        _switch(site, "hold", junction, point, CONNECTED)
    if switched and stimulus.reset:
        # With its switch closed, this is an inverting amplifier of the reference, whose pole is the reset rate.
        tap, reference, ohms = site.name("tap"), site.name("initial"), 1 / (stimulus.reset_rate * capacitor)
        deck.V(reference, reference, _GROUND, f"DC {number(2 * offset - stage.initial)}")
        site.resistor("reset_in", reference, tap, ohms)
        site.resistor("reset_feedback", site.out, tap, ohms)
        _switch(site, "reset", tap, point, RESETTING, max(_SWITCH, 1e3 / ohms))
    amplifier = Amplifier(offset, stage.figures.get("bias_current", 0.0), stage.lag, stage.slew)
    if leakage := stage.figures.get("leakage_current"):
        deck.I(site.name("off"), point, _GROUND, number(leakage))
    site.opamp("amp", _GROUND, point, site.out, amplifier)


def _chopper(site: Site, junction: str) -> str:
    """Returns the node at which the switched resistors meet."""
    chopped, stage = site.name("chopped"), site.stage
    add_chopper(site.deck, site.name("switch"), stage, chopped, junction, -stage.injection * stage.feedback)
    return chopped


def _modulator(site: Site) -> None:
    """An inverting amplifier of gain one, which becomes a follower when its + input is switched to the signal."""
    stage, point, plus = site.stage, site.name("sum"), site.name("plus")
    (a, b), size = stage.block.inputs, abs(float(stage.gains[0]))
    side = f"max(-1,min(1,{number(math.copysign(stage.steepness, stage.steepness * stage.gains[0]))}*v({b})))"
    # The two resistors make a gain of −k, and the switch's share of the signal one of +k.
    site.deck.B(plus, plus, _GROUND, v=f"{{{number(size / (1 + size))}*v({a})*(1+{side})}}")
    site.resistor("in", a, point, RESISTOR)
    site.resistor("feedback", site.out, point, RESISTOR * size)
    amplifier = Amplifier(stage.offset / (1 + size), 0.0, stage.lag / NOISE_GAIN, stage.slew, _rails(stage), NOISE_GAIN)
    site.opamp("amp", plus, point, site.out, amplifier)


def _drift(site: Site, junction: str, capacitor: Value) -> None:
    """An integrator's own offset and noise, as a current out of its junction."""
    stage = site.stage
    drift = stage.block.rate * stage.figures.get("offset", 0.0)
    if differs(drift) or differs(stage.noise):
        cell = Cell(stage, site.stimulus, site.trial)
        current = f"{cell.use('farads', capacitor)}*({cell.noisy(cell.use('drift', drift))})"
        site.deck.place(
            site.name("drift"),
            "builtin_drift",
            "Moves an integrator at drift volts a second, and at its noise",
            {"junction": junction},
            cell.parameters,
            lambda circuit: circuit.B("drift", "junction", 0, i=f"{{{current}}}"),
        )


def _tanh(site: Site) -> None:
    """An inverting amplifier drives one base of a pair, and a difference amplifier reads the two collectors."""
    stage, deck, trim = site.stage, site.deck, trim_of(site.stage, site.ambient)
    point, base, tail, left, right = map(site.name, ("sum", "base", "tail", "c1", "c2"))
    _define_junctions(deck)
    site.resistor("in", _shaper_input(site), point, RESISTOR)
    site.resistor("steepness", base, point, trim.resistor)
    # The pair has long since switched when these conduct, and they keep its base out of breakdown.
    deck.D(site.name("up"), base, point, model="builtin_diode")
    deck.D(site.name("down"), point, base, model="builtin_diode")
    site.opamp("driver", _GROUND, point, base, Amplifier())
    deck.BJT(site.name("driven"), left, base, tail, model="builtin_npn")
    deck.BJT(site.name("grounded"), right, _GROUND, tail, model="builtin_npn")
    deck.I(site.name("tail"), tail, "vee", number(trim.tail))
    site.resistor("load1", "vcc", left, RESISTOR / 2)
    site.resistor("load2", "vcc", right, RESISTOR / 2)
    plus, minus = (left, right) if _upright(stage) else (right, left)
    site.resistor("balance", plus, _GROUND, RESISTOR)
    site.resistor("feedback", site.out, minus, RESISTOR)
    site.opamp("amp", plus, minus, site.out, _shaper_output(stage, 3.0))


def _abs(site: Site) -> None:
    """A half-wave rectifier, added twice over to the input itself."""
    stage, deck, a = site.stage, site.deck, _shaper_input(site)
    point, swing, half, total = map(site.name, ("sum", "swing", "half", "total"))
    _define_junctions(deck)
    site.resistor("in", a, point, RESISTOR)
    site.resistor("half", half, point, RESISTOR)
    for name, ends in ("catch", (swing, point)), ("pass", (half, swing)):
        deck.D(site.name(name), *ends[:: 1 if stage.gains[0] > 0 else -1], model="builtin_diode")
    site.opamp("rectifier", _GROUND, point, swing, Amplifier())
    feedback = trim_of(stage).resistor
    site.resistor("direct", a, total, RESISTOR)
    site.resistor("doubled", half, total, RESISTOR / 2)
    site.resistor("feedback", site.out, total, feedback)
    site.opamp("amp", _GROUND, total, site.out, _shaper_output(stage, 1 + 3 * feedback / RESISTOR))


def _sign(site: Site) -> None:
    site.comparator(*(_shaper_input(site), _GROUND)[:: 1 if _upright(site.stage) else -1])


def _upright(stage: Stage) -> bool:
    return bool(stage.gains[0] * stage.steepness > 0)


def _shaper_input(site: Site) -> str:
    (node,), (offset,) = site.stage.block.inputs, site.stage.input_offsets
    if not differs(offset) or (site.part.model and site.stage.block.curve != "sign"):  # A model has its own.
        return node
    site.deck.V(site.name("offset"), site.name("in"), node, f"DC {number(offset)}")
    return site.name("in")


def _shaper_output(stage: Stage, noise_gain: float) -> Amplifier:
    """A shaper's figures are those of the whole circuit, and its last op-amp is given them all."""
    return Amplifier(stage.offset / noise_gain, 0.0, stage.lag / noise_gain, stage.slew, _rails(stage), noise_gain)


def _define_junctions(deck: Deck) -> None:
    models = {"builtin_diode": "d(is=1e-14)", "builtin_npn": f"npn(is=1e-14 bf={BETA:g})"}
    deck.include_definitions({f".model {name}": f".model {name} {figures}" for name, figures in models.items()})


def _input_resistors(site: Site, junction: str, steady: str | None = None) -> None:
    block = site.stage.block
    for k, (node, ohms) in enumerate(zip(block.inputs, site.stage.resistors, strict=True), 1):
        if ohms < math.inf:
            site.resistor(f"in{k}", node, steady if steady and k > len(block.inputs) - block.steady else junction, ohms)


def _switch(site: Site, name: str, a: str, b: str, control: str, siemens: Value = _SWITCH) -> None:
    """The simulators' own switches have no syntax in common."""
    site.current(name, a, b, f"{number(siemens)}*v({control})*v({a},{b})")


def _lag(stage: Stage, figure: str) -> Value:
    return 1 / (2 * math.pi * stage.figures.get(figure, math.inf))


def _rails(stage: Stage) -> tuple[Value, Value] | None:
    return (stage.low, stage.high) if stage.limited else None


_CIRCUITS: dict[str, Callable[[Site], None]] = {
    "input": lambda site: site.module(mixture_node(site.stage.block)),
    "multiplier": lambda site: site.multiplier(*site.stage.block.inputs),
    "divider": lambda site: site.module(*site.stage.block.inputs),
    "modulator": _modulator,
    "summer": _summer,
    "integrator": _integrator,
    "tanh": _tanh,
    "abs": _abs,
    "sign": _sign,
}
