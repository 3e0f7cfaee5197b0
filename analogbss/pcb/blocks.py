"""The circuits of the linear blocks and of the products."""

import math
from collections.abc import Sequence
from typing import Any

from analogbss.circuit import composites
from analogbss.circuit.blocks import KINDS, Stage, differs
from analogbss.circuit.blocks.base import Resistor
from analogbss.circuit.blocks.modulator import NOISE_GAIN
from analogbss.circuit.composites import RESISTOR, SWITCHED_RESISTOR
from analogbss.circuit.passives import lag_capacitor, nearest_value, series_pair
from analogbss.pcb import devices, trims
from analogbss.pcb.cell import (
    DOWN,
    GROUND,
    LEARN,
    LEFT,
    REF_MINUS,
    REF_PLUS,
    RUN,
    UP,
    Cell,
    Place,
    Swing,
    chip,
    output_figures,
)
from analogbss.signals.stimulus import Stimulus

POWER_ON_RESISTOR = 10e3  # Sets the weights where the design has no reset of its own.
_NULLS = ("input_offset", "offset", "bias_current")
_GAIN = ("gain_error",)


def _lag(stage: Stage, figure: str) -> Any:
    return 1 / (2 * math.pi * stage.figures.get(figure, math.inf))


def connector_net(node: str) -> str:
    return f"{node}__in"


def attenuator(cell: Cell, resistors: dict[str, Resistor], net: str, at: Place, sets: Sequence[str] = ()) -> str:
    """Returns the net at its tap."""
    if not resistors:
        return net
    cell.resistor("top", net, cell.net("tap"), resistors["top"], at, sets=sets)
    cell.resistor("bottom", cell.net("tap"), GROUND, resistors["bottom"], (at[0] + 4, at[1] + 3), DOWN)
    return cell.net("tap")


def input_stage(cell: Cell, stage: Stage, stimulus: Stimulus) -> None:
    made, out, given = composites.input_stage(cell.drawn), cell.name, connector_net(cell.name)
    wanted, plus, minus, nulls = composites.input_gain(stage.scale), given, out, ("input_offset.amp", *_NULLS)
    noise_gain, feedback = max(wanted * float(made.errors.gain), 1.0) if wanted > 1 else 1.0, RESISTOR / 2
    cell.resistor("bias", given, GROUND, 1e6, (-5, 4), DOWN)  # So that an open connector leaves no input floating.
    if wanted < 1:
        plus = attenuator(cell, made.resistors, given, (0, 1), _GAIN)
    if wanted > 1 and made.resistors:
        minus, feedback = cell.net("tap"), made.resistors["top"].marked
        cell.resistor("top", minus, out, made.resistors["top"], (12, -5), sets=_GAIN)
        cell.resistor("bottom", GROUND, minus, made.resistors["bottom"], (2, -5))
    elif cell.trimmed(*nulls):
        minus = cell.net("sum")
        cell.resistor("feedback", minus, out, feedback, (12, -5))
    trims.inject(cell, minus, (7, -12), feedback, noise_gain, *nulls)
    cell.swings[plus] = Swing(out, 1 / max(wanted, 1))
    figures = {"vos": stage.offset / noise_gain, "lag": stage.lag / noise_gain} | output_figures(stage, noise_gain)
    cell.opamp("amp", plus, minus, out, (12, 0), main=True, **figures)


def _input_resistors(cell: Cell, stage: Stage, junction: str, steady: str, *common: str) -> None:
    """Each of them must make up for the `common` errors."""
    block, marked = stage.block, cell.board.schematic.passives(stage.block).inputs
    for k, (node, ohms) in enumerate(zip(block.inputs, stage.resistors, strict=True)):
        if ohms < math.inf:
            into, row = steady if k >= len(block.inputs) - block.steady else junction, _row(cell, k)
            sets = f"resistor.{node}", *common
            cell.resistors(f"in{k + 1}", cell.read(node, row), into, marked[k], ohms, (0, row), sets)


def _row(cell: Cell, k: int) -> int:
    return k * (6 if cell.links or cell.adjustable else 4)


def _null(cell: Cell, stage: Stage, x: int) -> str:
    return trims.null(cell, "null", (x - 4, _row(cell, len(stage.block.inputs)) + 5), *_NULLS)


def summer(cell: Cell, stage: Stage, stimulus: Stimulus) -> None:
    """out = −Σ (feedback / R) · input. A capacitor across the feedback resistor sets a bandwidth of its own."""
    point, out, marked = cell.net("sum"), cell.name, cell.board.schematic.passives(stage.block).feedback
    feedback = stage.feedback * (1 + stage.figures.get("gain_error", 0.0))
    _input_resistors(cell, stage, point, point)
    cell.resistor("feedback", point, out, Resistor(marked, feedback, False), (10, -4), sets=_GAIN)
    if bandwidth := cell.board.schematic.part(stage.block).bandwidth:
        farads = lag_capacitor(bandwidth.mean, marked)
        cell.capacitor("lag", point, out, farads, _lag(stage, "bandwidth") / feedback, (10, -8))
    if offset := stage.figures.get("offset"):
        cell.parasitic("current", "offset", point, GROUND, offset / feedback)
    figures = {"vos": stage.figures.get("input_offset", 0.0), "ibias": stage.figures.get("bias_current", 0.0)}
    figures |= {"lag": _lag(stage, "gain_bandwidth")} | output_figures(
        stage, 1 + sum(abs(float(gain)) for gain in stage.gains)
    )
    cell.opamp("amp", _null(cell, stage, 10), point, out, (10, 1), main=True, **figures)


def integrator(cell: Cell, stage: Stage, stimulus: Stimulus) -> None:
    """d out / dt = −Σ input / RC. The clamp is across the capacitor, so the state itself stops at the rails."""
    block, out, point = stage.block, cell.name, cell.net("sum")
    marked, farads = (
        cell.board.schematic.passives(block).feedback,
        stage.feedback / (1 + stage.figures.get("gain_error", 0.0)),
    )
    controls = [*block.switches, *[LEARN if stimulus.hold else RUN] * block.learns]
    nets, x = [*(cell.net(f"junction{k + 1}") for k in range(len(controls))), point], 12 + 7 * len(controls)
    _input_resistors(cell, stage, nets[0], nets[len(block.switches)], "capacitor.feedback", *_GAIN)
    for k, control in enumerate(controls):
        chopped: dict[str, Any] = {}
        if block.clock and not k:
            chopped = {"duty": stage.switch_gains[0], "injected": -stage.injection * stage.feedback}
        cell.switch(f"switch{k + 1}", nets[k], nets[k + 1], control, (7 + 7 * k, 0), **chopped)
    cell.capacitor("feedback", point, out, marked, farads, (x, -4))
    vos = 0.0 if cell.board.schematic.part(block).model else stage.figures.get("input_offset", 0.0)
    if stage.limited:
        for role, net, rail, at, turn in (("up", point, stage.low, -3, LEFT), ("down", out, stage.high, 3, 0)):
            volts = nearest_value(
                abs(float(getattr(cell.board.schematic.nominal[out], "low" if rail <= 0 else "high"))) or 1, "e24"
            )
            name = f"BZX84C{volts:.{volts < 10:d}f}".replace(".", "V")
            goods = cell.extra("Zener clamp", devices.ZENER, name, volts, "V")
            cell.add(role, goods, {"a": cell.net("clamp"), "b": net}, (x + at, -8), turn, knee=abs(rail - vos))
    if block.learns:
        _reset(cell, stage, stimulus, marked, x)
    if differs(stage.leakage):
        cell.parasitic("resistor", "leak", out, point, 1 / (stage.leakage * farads))
    if leakage := stage.figures.get("leakage_current"):
        cell.parasitic("current", "off", point, GROUND, leakage)
    if stage.figures.get("offset") or differs(stage.noise):
        cell.parasitic("drift", "drift", nets[0], GROUND, farads)
    cell.parasitic("start", "start", out, point, stage.initial - vos)
    figures = {"vos": vos, "ibias": stage.figures.get("bias_current", 0.0), "lag": stage.lag, "slew": stage.slew}
    cell.opamp("amp", _null(cell, stage, x), point, out, (x, 1), main=True, **figures)


def reset_resistor(stimulus: Stimulus, farads: float) -> float:
    return 1 / (stimulus.reset_rate * farads) if stimulus.reset else POWER_ON_RESISTOR


def _reset(cell: Cell, stage: Stage, stimulus: Stimulus, farads: float, x: int) -> None:
    """With its switch closed, this is an inverting amplifier of a reference, whose pole is the rate of the reset."""
    tap, start = cell.net("tap"), float(cell.board.schematic.nominal[cell.name].initial)
    feedback = cell.drawn.resistor("reset", reset_resistor(stimulus, farads), precise=bool(start))
    cell.resistor("reset", tap, cell.name, feedback, (x, -13))
    cell.switch("clear", cell.net("sum"), tap, RUN, (x - 11, -9), closed=True, turn=UP)
    if start:
        wanted = feedback.marked * cell.drawn.reference / abs(start)
        values = series_pair(wanted, "e192" if cell.parts.components else None, 1e-3)
        nets = [REF_MINUS if start > 0 else REF_PLUS, *[cell.net("initial")] * (len(values) - 1), tap]
        for k, ohms in enumerate(values):
            role = "initial" + "_b" * k
            cell.resistor(
                role,
                nets[k],
                nets[k + 1],
                cell.drawn.resistor(role, ohms, precise=True),
                (x - 10 - 5 * (len(values) - k), -13),
            )


def _multiplier(cell: Cell, stage: Stage, a: str, out: str, at: Place, law: dict[str, Any], **figures: Any) -> None:
    """A product that must be inverted has its first factor on an inverting input."""
    part, (x, y), adjusts = cell.board.schematic.part(stage.block), at, bool(cell.trimmed(*_GAIN))
    device, b = (
        devices.multiplier_for(part.part) or devices.MULTIPLIERS["AD633"],
        cell.read(stage.block.inputs[1], y + 1, "_y"),
    )
    # A divider's op-amp compares the product with the numerator, so its offset is nulled with the product's.
    ratio = max(abs(composites.divider_ratio(cell.drawn)), 1.0) if stage.block.kind == "divider" else 1.0
    x_null = trims.null(cell, "null_x", (x - 12, y - 12), "input_offset.x")
    y_null = trims.null(cell, "null_y", (x - 12, y + 9 + 7 * adjusts), "input_offset.y")
    z = trims.null(cell, "null", (x + 7, y + 11 + 5 * adjusts), "offset", "input_offset.amp", gain=ratio)
    if adjusts:
        y_null, z = trims.multiplier_gain(cell, b, y_null, out, z, at)
    pins = {"x1": a, "x2": x_null, "y1": b, "y2": y_null, "z": z, "z1": out, "out": out}
    if inverts := bool(law["gain"] < 0):
        pins |= {"x1": x_null, "x2": a}
        law = law | {name: -law[name] for name in ("gain", "offset_a") if name in law}
    cell.add(
        "ic",
        chip("multiplier", device, part),
        {pin: pins[pin] for pin in device.units[0]},
        at,
        part=part,
        law=law,
        inverts=inverts,
        **figures,
    )


def multiplier(cell: Cell, stage: Stage, stimulus: Stimulus) -> None:
    a, law = cell.read(stage.block.inputs[0], -5), KINDS["multiplier"].present(stage)
    _multiplier(cell, stage, a, cell.name, (0, 0), law, lag=stage.lag, **output_figures(stage, 1.0))


def divider(cell: Cell, stage: Stage, stimulus: Stimulus) -> None:
    """The denominator is taken to be positive. If it is not, the feedback is too, and the op-amp latches."""
    made, wanted, (a, b) = composites.divider(cell.drawn), composites.divider_ratio(cell.drawn), stage.block.inputs
    ratio, product = abs(wanted) * made.errors.gain, cell.net("product")
    law = {
        "gain": math.copysign(ratio / stage.gains[0], wanted * cell.board[b].scale),
        "offset_a": -stage.offset,
        "offset_b": stage.input_offsets[1],
        "offset": ratio * (made.errors.input_offset - stage.input_offsets[0]),
    }
    a = cell.read(a, -8)
    _multiplier(cell, stage, cell.name, product, (4, 10), law, lag=stage.lag * cell.parts.components)
    numerator = attenuator(cell, made.resistors, a, (0, -8)) if abs(wanted) < 1 else a
    fed_back = product if abs(wanted) < 1 else attenuator(cell, made.resistors, product, (20, 8))
    lag = cell.drawn.amplifier_lag or stage.lag
    inputs = (numerator, fed_back) if wanted > 0 else (fed_back, numerator)
    cell.opamp(
        "amp", *inputs, cell.name, (31, 0), main=True, vos=made.offsets["amp"], lag=lag, **output_figures(stage, 1.0)
    )


def modulator(cell: Cell, stage: Stage, stimulus: Stimulus) -> None:
    """An inverting amplifier of gain one, which is a follower while its + input is not switched to ground."""
    (a, b), point, plus = stage.block.inputs, cell.net("sum"), cell.net("plus")
    first = cell.drawn.stray("resistor", a)
    signal = cell.read(a, 0)
    cell.resistor("in", signal, point, Resistor(RESISTOR, RESISTOR * first, False), (0, 0), sets=[f"resistor.{a}"])
    cell.resistor(
        "feedback",
        point,
        cell.name,
        Resistor(RESISTOR, RESISTOR * first * (2 * abs(float(stage.gains[0])) - 1), False),
        (10, -4),
        sets=_GAIN,
    )
    trims.inject(cell, point, (5, -11), RESISTOR, NOISE_GAIN, *_NULLS)
    cell.resistor("series", signal, plus, SWITCHED_RESISTOR, (0, 4))
    cell.switch("switch", plus, GROUND, b, (4, 8), closed=bool(stage.steepness * stage.gains[0] > 0), turn=DOWN)
    cell.swings[plus] = Swing(a, 1.0)
    figures = {"vos": stage.offset / NOISE_GAIN, "lag": stage.lag / NOISE_GAIN} | output_figures(stage, NOISE_GAIN)
    cell.opamp("amp", plus, point, cell.name, (10, 1), main=True, **figures)
