"""The circuits of the fixed curves and of the peak detector."""

from typing import Any

from analogbss.circuit import composites
from analogbss.circuit.blocks import Stage
from analogbss.circuit.blocks.detector import hold_capacitor, release_ohms
from analogbss.circuit.composites import RESISTOR, TAIL, Composite
from analogbss.pcb import devices, trims
from analogbss.pcb.cell import DOWN, GROUND, LEFT, REF_PLUS, UP, VCC, VEE, Cell, Place, Swing, output_figures
from analogbss.signals.stimulus import Stimulus

_GAIN, _HOLD = ("gain_error",), ("capacitor.hold",)
_COMPARATOR_CURRENT = 5.1e-3  # An LM311's, typical.


def comparator(cell: Cell, role: str, plus: str, minus: str, out: str, at: Place, vos: Any = 0.0) -> None:
    """An open collector, with its pull-up."""
    goods = cell.extra(
        "comparator",
        devices.COMPARATOR,
        "LM311",
        current=_COMPARATOR_CURRENT if cell.parts.summer.supply_current else None,
    )
    cell.add(role, goods, {"inp": plus, "inn": minus, "out": out, "emitter": GROUND}, at, vos=vos)
    cell.resistor(f"{role}_pull_up", VCC, out, RESISTOR, (at[0] + 5, at[1] - 3), DOWN)


def _input(cell: Cell, stage: Stage) -> str:
    """In the deck, the block's components see this net moved by any offset that the shaper has as a whole."""
    if (offset := stage.figures.get("input_offset")) and not cell.board.schematic.part(stage.block).model:
        cell.parasitic("voltage", "offset", stage.block.inputs[0], GROUND, offset)
    return cell.read(stage.block.inputs[0], 0)


def _last(stage: Stage, made: Composite, noise_gain: float, lag_before: Any = 0.0) -> dict[str, Any]:
    """The op-amp at a shaper's output also has whatever figures the parts give the shaper as a whole."""
    vos = made.offsets["amp"] + stage.figures.get("offset", 0.0) / noise_gain
    return {"vos": vos, "lag": (stage.lag - lag_before) / noise_gain} | output_figures(stage, noise_gain)


def _scaled(made: Composite, stage: Stage, name: str) -> Any:
    return made.resistors[name]._replace(
        actual=made.resistors[name].actual * (1 + stage.figures.get("gain_error", 0.0))
    )


def tanh(cell: Cell, stage: Stage, stimulus: Stimulus) -> None:
    made, out = composites.shaper(cell.drawn), cell.name
    point, base, tail, left, right = map(cell.net, ("sum", "base", "tail", "c1", "c2"))
    cell.resistor("in", _input(cell, stage), point, made.resistors["in"], (0, 0))
    cell.resistor("steepness", point, base, made.resistors["steepness"], (8, -4), sets=_GAIN)
    # The pair has long since switched when these conduct, and they keep its base out of breakdown.
    cell.diode("up", base, point, (8, -8), LEFT)
    cell.diode("down", point, base, (8, -12))
    null = trims.null(cell, "null", (3, 9), "input_offset.driver", "pair_offset", "input_offset")
    cell.opamp("driver", null, point, base, (8, 1))
    pair, source = (
        cell.extra("matched NPN pair", devices.PAIR, "SSM2212"),
        cell.extra("current source", devices.CURRENT_SOURCE, "REF200", TAIL / 2, "A", TAIL / 2),
    )
    cell.add("driven", pair, {"collector": left, "base": base, "emitter": tail}, (17, 1), vos=made.offsets["pair"])
    cell.add("grounded", pair, {"collector": right, "base": GROUND, "emitter": tail}, (29, 1))
    for k in (0, 1):
        amperes = TAIL / 2 * (1 + stage.figures.get("gain_error", 0.0))
        cell.add(f"tail{k + 1}", source, {"a": tail, "b": VEE}, (18 + 12 * k, 7), DOWN, amperes=amperes)
    upright = stage.gains[0] * stage.steepness > 0
    plus, minus = (left, right) if upright else (right, left)
    tops = trims.balance(cell, "top1", "top2", (24, -16), "input_offset.amp", "offset")
    for x, top, net in zip((18, 30), tops, (left, right), strict=True):
        role = "load_plus" if net == plus else "load_minus"
        cell.resistor(role, top, net, made.resistors[role], (x, -11), DOWN)
    cell.resistor("balance", plus, GROUND, made.resistors["balance"], (38, 1), DOWN)
    cell.resistor("feedback", minus, out, made.resistors["feedback"], (45, -10))
    driver = (1 + made.resistors["steepness"].marked / RESISTOR) * cell.drawn.amplifier_lag
    cell.opamp("amp", plus, minus, out, (45, -5), main=True, **_last(stage, made, 2.0, driver))


def _rectifier(cell: Cell, made: Composite, a: str, which: str, y: int, upright: bool) -> str:
    """All but the last op-amp and its feedback. Returns that one's summing point."""
    point, swing, half, total = (cell.net(role + which) for role in ("sum", "swing", "half", "total"))
    for role, ends, at in (
        ("in", (a, point), (0, 0)),
        ("half", (point, half), (11, -8)),
        ("doubled", (half, total), (22, 1)),
        ("direct", (a, total), (22, -4)),
    ):
        cell.resistor(role + which, *ends, made.resistors[role], (at[0], y + at[1]))
    for role, ends, at in (("catch", (swing, point), (8, y - 4)), ("pass", (half, swing), (15, y + 1))):
        cell.diode(role + which, ends[not upright], ends[upright], at, LEFT if upright else 0)
    null = trims.null(cell, "null_rectifier" + which, (4, y + 8), "input_offset.rectifier" + which, "input_offset")
    cell.opamp("rectifier" + which, null, point, swing, (8, y + 1))
    return total


def rectifier(cell: Cell, stage: Stage, stimulus: Stimulus) -> None:
    made = composites.shaper(cell.drawn)
    total = _rectifier(cell, made, _input(cell, stage), "", 0, bool(stage.gains[0] > 0))
    cell.resistor("feedback", total, cell.name, _scaled(made, stage, "feedback"), (31, -3), sets=_GAIN)
    noise_gain = 1 + 3 * made.resistors["feedback"].marked / RESISTOR
    null = trims.null(cell, "null", (27, 9), "input_offset.amp", "offset")
    cell.opamp("amp", null, total, cell.name, (31, 2), main=True, **_last(stage, made, noise_gain))


def sign(cell: Cell, stage: Stage, stimulus: Stimulus) -> None:
    made, upright = composites.shaper(cell.drawn), stage.gains[0] * stage.steepness > 0
    logic, point, plus = map(cell.net, ("logic", "sum", "plus"))
    null = trims.null(cell, "null", (-8, 21), "input_offset.comparator", "input_offset")
    signal, levels = cell.read(stage.block.inputs[0], 13), ("input_offset.amp", "offset", *_GAIN)
    inputs, vos = (null, signal) if upright else (signal, null), stage.input_offsets[0]
    comparator(cell, "comparator", *inputs, logic, (0, 14), -vos if upright else vos)
    cell.switch("switch", plus, GROUND, logic, (14, 14), turn=DOWN)
    cell.resistor("in", REF_PLUS, point, made.resistors["in"], (10, -2))
    cell.resistor("top", REF_PLUS, plus, made.resistors["top"], (10, 4))
    cell.resistor("bottom", plus, GROUND, made.resistors["bottom"], (24, 9), DOWN, levels)
    cell.resistor("feedback", point, cell.name, made.resistors["feedback"], (30, -4), sets=levels)
    noise_gain = 1 + made.resistors["feedback"].marked / RESISTOR
    cell.opamp("amp", plus, point, cell.name, (30, 1), main=True, **_last(stage, made, noise_gain))


def detector(cell: Cell, stage: Stage, stimulus: Stimulus) -> None:
    """Each rectifier feeds an op-amp with a diode in its loop, which charges the capacitor and never drains it.

    A sudden peak takes more current than an op-amp has, so an emitter follower gives it.
    """
    block, held, floor = stage.block, cell.net("held"), cell.net("floor")
    farads, (release, divider) = hold_capacitor(block), release_ohms(block)
    booster = cell.extra("transistor", devices.TRANSISTOR, "MMBT3904")
    rows = 26 if any(name.startswith(f"{cell.name}.") for name in cell.board.schematic.trimmed) else 18
    cell.swings[held] = Swing(cell.name, 1.0)
    for k, (node, gain) in enumerate(zip(block.inputs[1:], block.gains[1:], strict=True)):
        which, y = str(k + 1), rows * k
        gain = abs(stage.scale * gain / cell.board[node].scale)
        made = composites.rectifier(cell.drawn, gain, which)
        total, size, swing, emitter, peak = (
            _rectifier(cell, made, cell.read(node, y), which, y, True),
            *(cell.net(role + which) for role in ("size", "drive", "emitter", "peak")),
        )
        cell.resistor("feedback" + which, total, size, made.resistors["feedback"], (31, y - 3))
        offsets = (f"input_offset.{role}" for role in ("amp" + which, "charger" + which, "buffer"))
        null = trims.null(cell, "null" + which, (27, y + 9), *offsets, "offset", gain=2.0)
        cell.opamp("amp" + which, null, total, size, (31, y + 2))
        cell.opamp("charger" + which, size, peak, swing, (41, y + 1))
        cell.swings[size] = Swing(node, gain, cell.name)
        cell.add("booster" + which, booster, {"collector": VCC, "base": swing, "emitter": emitter}, (49, y + 1))
        cell.diode("charge" + which, emitter, peak, (54, y + 5))
        cell.resistor("attack" + which, peak, held, 1 / (block.rate * farads), (62, y + 5), sets=_HOLD)
    cell.capacitor(
        "hold",
        held,
        GROUND,
        farads,
        farads * cell.drawn.stray("capacitor", "hold"),
        (67, rows * (len(block.inputs) - 2) + 10),
        DOWN,
    )
    if volts := abs(stage.scale) * block.floor:
        cell.resistor("floor_top", REF_PLUS, floor, divider * (cell.drawn.reference / volts - 1), (77, 16), LEFT)
        cell.resistor("floor_bottom", floor, GROUND, divider, (73, 20), DOWN)
    cell.resistor("release", floor if volts else GROUND, held, release, (73, 10), UP, _HOLD)
    cell.parasitic("start", "start", held, GROUND, stage.initial)
    figures = {"vos": cell.drawn.amplifier_offset("buffer"), "lag": cell.drawn.amplifier_lag} | output_figures(
        stage, 0.0
    )
    cell.opamp("buffer", held, cell.name, cell.name, (82, 4), main=True, **figures)
