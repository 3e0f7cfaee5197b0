"""The circuits of the linear blocks and of the products."""

import math
from typing import Any

from analogbss.circuit import composites
from analogbss.circuit.blocks import KINDS, Stage, differs
from analogbss.circuit.blocks.base import Resistor
from analogbss.circuit.blocks.modulator import NOISE_GAIN
from analogbss.circuit.composites import RESISTOR, SWITCHED_RESISTOR
from analogbss.circuit.passives import nearest_value, series_pair
from analogbss.pcb import devices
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
_ROW = 4
_AMPLIFIER_NULLS = ("input_offset", "offset", "bias_current")
_LEAST_RANGE = 0.02  # Volts, of a trimmer on an offset.


def _range(cell: Cell, stage: Stage, *figures: str) -> float:
    """Five deviations of the largest of these offsets."""
    spreads = [getattr(cell.board.schematic.part(stage.block), name, None) for name in figures]
    return max(_LEAST_RANGE, *(abs(each.mean) + each.tolerance + 5 * each.sigma if each else 0 for each in spreads))


def _lag(stage: Stage, figure: str) -> Any:
    return 1 / (2 * math.pi * stage.figures.get(figure, math.inf))


def connector_net(node: str) -> str:
    return f"{node}__in"


def attenuator(cell: Cell, resistors: dict[str, Resistor], net: str, at: Place) -> str:
    """Returns the net at its tap."""
    if not resistors:
        return net
    cell.resistor("top", net, cell.net("tap"), resistors["top"], at)
    cell.resistor("bottom", cell.net("tap"), GROUND, resistors["bottom"], (at[0] + 3, at[1] + 3), DOWN)
    return cell.net("tap")


def input_stage(cell: Cell, stage: Stage, stimulus: Stimulus) -> None:
    made, out, given = composites.input_stage(cell.drawn), cell.name, connector_net(cell.name)
    wanted, plus, minus = composites.input_gain(stage.scale), given, out
    cell.resistor("bias", given, GROUND, 1e6, (-5, 4), DOWN)  # So that an open connector leaves no input floating.
    if wanted < 1:
        plus = attenuator(cell, made.resistors, given, (0, 1))
    elif made.resistors:
        minus = cell.net("tap")
        cell.resistor("top", minus, out, made.resistors["top"], (10, -4))
        cell.resistor("bottom", GROUND, minus, made.resistors["bottom"], (2, -4))
    cell.swings[plus] = Swing(out, 1 / max(wanted, 1))
    noise_gain = max(wanted * float(made.errors.gain), 1.0) if wanted > 1 else 1.0
    figures = {"vos": stage.offset / noise_gain, "lag": stage.lag / noise_gain} | output_figures(stage, noise_gain)
    cell.opamp("amp", plus, minus, out, (10, 0), main=True, **figures)


def _input_resistors(cell: Cell, stage: Stage, junction: str, steady: str) -> None:
    block, marked = stage.block, cell.board.schematic.passives(stage.block).inputs
    for k, (node, ohms) in enumerate(zip(block.inputs, stage.resistors, strict=True)):
        if ohms < math.inf:
            into = steady if k >= len(block.inputs) - block.steady else junction
            cell.resistors(f"in{k + 1}", node, into, marked[k], ohms, (0, _ROW * k), f"resistor.{node}")


def _null(cell: Cell, stage: Stage, x: int) -> str:
    return cell.null(
        "null",
        (x - 4, _ROW * len(stage.block.inputs) + 5),
        _range(cell, stage, "input_offset", "offset"),
        *_AMPLIFIER_NULLS,
    )


def summer(cell: Cell, stage: Stage, stimulus: Stimulus) -> None:
    """out = −Σ (feedback / R) · input. A capacitor across the feedback resistor sets a bandwidth of its own."""
    point, out, marked = cell.net("sum"), cell.name, cell.board.schematic.passives(stage.block).feedback
    feedback = stage.feedback * (1 + stage.figures.get("gain_error", 0.0))
    _input_resistors(cell, stage, point, point)
    trim = next(iter(cell.trimmed("resistor.feedback", "gain_error")), "")
    cell.resistors("feedback", point, out, [marked], feedback, (13 if trim else 10, -4), trim)
    if bandwidth := cell.board.schematic.part(stage.block).bandwidth:
        farads = nearest_value(1 / (2 * math.pi * bandwidth.mean * marked), "e96")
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
    _input_resistors(cell, stage, nets[0], nets[len(block.switches)])
    for k, control in enumerate(controls):
        chopped: dict[str, Any] = {}
        if block.clock and not k:
            chopped = {"duty": stage.switch_gains[0], "injected": -stage.injection * stage.feedback}
        cell.switch(f"switch{k + 1}", nets[k], nets[k + 1], control, (7 + 7 * k, 0), **chopped)
    cell.capacitor("feedback", point, out, marked, farads, (x, -4))
    vos = 0.0 if cell.board.schematic.part(block).model else stage.figures.get("input_offset", 0.0)
    if stage.limited:
        for role, net, rail, at, turn in (("up", point, stage.low, -2, LEFT), ("down", out, stage.high, 3, 0)):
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


def _multiplier(
    cell: Cell, stage: Stage, a: str, b: str, out: str, at: Place, law: dict[str, Any], **figures: Any
) -> None:
    """A product that must be inverted has its first factor on an inverting input."""
    part, (x, y), volts = cell.board.schematic.part(stage.block), at, _range(cell, stage, "input_offset", "offset")
    device = devices.multiplier_for(part.part) or devices.MULTIPLIERS["AD633"]
    x_null, y_null = (
        cell.null(f"null_{pin}", (x - 12, y + row), volts, f"input_offset.{pin}") for pin, row in (("x", -9), ("y", 9))
    )
    pins = {
        "x1": a,
        "x2": x_null,
        "y1": b,
        "y2": y_null,
        "z": cell.null("null", (x + 7, y + 10), volts, "offset"),
        "z1": out,
        "out": out,
    }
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
    (a, b), law = stage.block.inputs, KINDS["multiplier"].present(stage)
    _multiplier(cell, stage, a, b, cell.name, (0, 0), law, lag=stage.lag, **output_figures(stage, 1.0))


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
    _multiplier(cell, stage, cell.name, b, product, (4, 10), law, lag=stage.lag * cell.parts.components)
    numerator = attenuator(cell, made.resistors, a, (0, -4)) if abs(wanted) < 1 else a
    fed_back = product if abs(wanted) < 1 else attenuator(cell, made.resistors, product, (13, 9))
    lag = cell.drawn.amplifier_lag or stage.lag
    inputs = (numerator, fed_back) if wanted > 0 else (fed_back, numerator)
    cell.opamp(
        "amp", *inputs, cell.name, (22, 0), main=True, vos=made.offsets["amp"], lag=lag, **output_figures(stage, 1.0)
    )


def modulator(cell: Cell, stage: Stage, stimulus: Stimulus) -> None:
    """An inverting amplifier of gain one, which is a follower while its + input is not switched to ground."""
    (a, b), point, plus = stage.block.inputs, cell.net("sum"), cell.net("plus")
    first = cell.drawn.stray("resistor", a)
    cell.resistor("in", a, point, Resistor(RESISTOR, RESISTOR * first, False), (0, 0))
    cell.resistor(
        "feedback",
        point,
        cell.name,
        Resistor(RESISTOR, RESISTOR * first * (2 * abs(float(stage.gains[0])) - 1), False),
        (10, -4),
    )
    cell.resistor("series", a, plus, SWITCHED_RESISTOR, (0, 4))
    cell.switch("switch", plus, GROUND, b, (4, 8), closed=bool(stage.steepness * stage.gains[0] > 0), turn=DOWN)
    cell.swings[plus] = Swing(a, 1.0)
    figures = {"vos": stage.offset / NOISE_GAIN, "lag": stage.lag / NOISE_GAIN} | output_figures(stage, NOISE_GAIN)
    cell.opamp("amp", plus, point, cell.name, (10, 1), main=True, **figures)
