"""Trimmers with their networks, and the links that setting them needs.

A trimmed error is zero on the drawn board, so each trimmer stands where it adds none.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from analogbss.circuit.blocks import KINDS
from analogbss.circuit.blocks.base import Resistor
from analogbss.circuit.composites import RESISTOR
from analogbss.circuit.passives import nearest_value
from analogbss.pcb import devices
from analogbss.pcb.cell import DOWN, GROUND, LEFT, RIGHT, UP, VCC, Cell, Place, Trim, Unit, is_value, trim_rails

_TRACKS = [step * 10.0**power for power in range(1, 7) for step in (1, 2, 5)][:-1]  # Those of a 3296W.
_SHUNT, _NULL_TRACK = 100.0, 100e3
_PER_BANK = 20  # Nulls on one pair of references, which then give 4 mA.
_LEAST_VOLTS = 0.02  # The range of a null, on either side.
_E6_ROUNDING = 1.25  # The most by which the nearest value of E6 is too large.
_ROUNDING, _GAIN_RANGE = 0.015, 0.1  # Half a step of E96 and a little more; and the range of a gain, on either side.
_PITCH, _LINK_ROWS = 6, 6
_LINK = "header, shunt"  # Without one the circuit is open.


def _reach(cell: Cell, *figures: str) -> float:
    """Five deviations of the largest of these figures, in the block's own part or in an op-amp inside it."""
    assert cell.stage
    parts = cell.board.schematic.part(cell.stage.block), cell.parts.summer
    spreads = filter(None, (getattr(part, name, None) for part in parts for name in figures))
    return max((abs(each.mean) + each.tolerance + 5 * each.sigma for each in spreads), default=0.0)


def _offset_reach(cell: Cell) -> float:
    """In volts at the + input: all that a block's offsets and its bias current can add up to."""
    assert cell.stage
    stage, own = cell.stage, _reach(cell, "offset")
    if not KINDS[stage.block.kind].sums:
        return _reach(cell, "input_offset") + own + _reach(cell, "bias_current") * RESISTOR
    if KINDS[stage.block.kind].integrates:
        own *= stage.block.rate / (sum(map(abs, cell.board.schematic.gains(stage.block))) or stage.block.rate)
    marked = cell.board.schematic.nominal.components_of(cell.name)
    return _reach(cell, "input_offset") + own + _reach(cell, "bias_current") * float(marked.source_ohms())


def _track(ohms: float) -> float:
    return next((track for track in _TRACKS if track >= ohms), _TRACKS[-1])


def _trimmer(cell: Cell, role: str, pins: Mapping[str, str], ohms: float, at: Place, turn: int, setting: Any) -> None:
    goods = cell.extra("trimmer", devices.TRIMMER, "3296W", ohms, "Ω")
    cell.add(f"{role}_trimmer", goods, pins, at, turn, ohms=ohms, setting=float(setting))


def _feed(cell: Cell, role: str, net: str, at: Place, ohms: float, errors: list[str], gain: float) -> None:
    """A current into `net` that makes, across that many `ohms`, as much as the offset can be, times `gain`."""
    (x, y), wiper, (plus, minus) = at, cell.net(f"{role}_wiper"), trim_rails(next(cell.nulls) // _PER_BANK)
    volts = gain * max(_LEAST_VOLTS, _offset_reach(cell)) * _E6_ROUNDING
    _trimmer(cell, role, {"a": plus, "wiper": wiper, "b": minus}, _NULL_TRACK, (x - 9, y), DOWN, 0.5)
    cell.resistor(f"{role}_series", wiper, net, nearest_value(ohms * cell.drawn.reference / volts, "e6"), (x - 4, y))
    cell.trims.append(Trim(role, errors))


def null(cell: Cell, role: str, at: Place, *errors: str, gain: float = 1.0) -> str:
    """Ground, or if one of these errors is trimmed, a net that a trimmer sets a little above or below it."""
    if not (trimmed := cell.trimmed(*errors)):
        return GROUND
    _feed(cell, role, cell.net(role), at, _SHUNT, trimmed, gain)
    cell.resistor(f"{role}_shunt", cell.net(role), GROUND, _SHUNT, (at[0], at[1] + 3), DOWN)
    return cell.net(role)


def inject(cell: Cell, point: str, at: Place, feedback: float, noise_gain: float, *errors: str) -> None:
    """A null for an op-amp whose + input carries the signal. It adds about 0.2% to the gain from that input."""
    if trimmed := cell.trimmed(*errors):
        _feed(cell, "null", point, at, feedback, trimmed, noise_gain)


def balance(cell: Cell, a: str, b: str, at: Place, *errors: str) -> tuple[str, str]:
    """The supply twice, or if one of these errors is trimmed, the ends of a trimmer whose wiper is on it."""
    if not (trimmed := cell.trimmed(*errors)):
        return VCC, VCC
    _trimmer(cell, "balance", {"a": cell.net(a), "wiper": VCC, "b": cell.net(b)}, 1e3, at, RIGHT, 0.5)
    cell.trims.append(Trim("balance", trimmed))
    return cell.net(a), cell.net(b)


def multiplier_gain(cell: Cell, y: str, y_null: str, out: str, z_null: str, at: Place) -> tuple[str, str]:
    """The nets for Y2 and Z. A fixed share of Y on Y2 lowers the gain, and a set share of the output on Z raises it."""
    (u, v), y2, z = at, cell.net("y2"), cell.net("z")
    low = nearest_value(RESISTOR * max(_ROUNDING, _reach(cell, "gain_error")), cell.parts.resistor.series)
    track, matching = _track(2 * (low + _SHUNT)), low + _SHUNT * ((y_null != GROUND) - (z_null != GROUND))
    cell.resistor("y_top", y, y2, Resistor(RESISTOR, RESISTOR, False), (u - 12, v + 5), DOWN)
    cell.resistor("y_bottom", y2, y_null, low, (u - 12, v + 11), DOWN)
    cell.resistor("z_top", out, z, Resistor(RESISTOR, RESISTOR, False), (u + 7, v + 1), DOWN)
    _trimmer(cell, "gain", {"a": z, "wiper": z_null, "b": z_null}, track, (u + 7, v + 9), DOWN, matching / track)
    cell.trims.append(Trim("gain", ["gain_error"]))
    return y2, z


def fit(cell: Cell) -> None:
    """Give each trimmed resistor its trimmer, and each input its link."""
    for name in cell.adjustable:
        _make_room(cell, next(unit for unit in cell.units if unit.name == name))
    for name, errors in cell.adjustable.items():
        _adjust(cell, next(unit for unit in cell.units if unit.name == name), errors)
    left, row = min(unit.at[0] for unit in cell.units) - 10, -1000
    for net, (node, wanted) in cell.links.items():
        row, pins = max(wanted, row + _LINK_ROWS), {"a": node, "b": net, "ground": GROUND}
        cell.add(
            f"link_{net.removeprefix(cell.net(''))}",
            cell.extra("link", devices.INPUT_LINK, _LINK),
            pins,
            (left, row),
        )


def _make_room(cell: Cell, unit: Unit) -> None:
    """Stretch the drawing before that resistor, once for all that stand in line with it."""
    axis = int(unit.turn in (UP, DOWN))
    before = [each.at[axis] for each in cell.units if each.at[axis] < unit.at[axis]]
    if before and max(before) > unit.at[axis] - 2 * _PITCH - 2:

        def moved(each: Unit) -> Unit:
            step = 2 * _PITCH * (each.at[axis] >= unit.at[axis])
            return replace(each, at=(each.at[0] + step * (1 - axis), each.at[1] + step * axis))

        cell.units[:] = map(moved, cell.units)


def _adjust(cell: Cell, unit: Unit, errors: list[str]) -> None:
    """It becomes a smaller one and a trimmer. A pair that an ohmmeter sets has a link that parts it from the rest."""
    role, marked, ohms = unit.name.removeprefix(cell.net("")), unit.goods.value or 0.0, unit.figures["ohms"]
    measured, track = all(map(is_value, errors)), _track(2 * marked * max(_ranges(cell, errors)))
    fixed = nearest_value(max(marked - track / 2, marked / 2), "e24")
    fixed = nearest_value(fixed, cell.parts.resistor.series)
    nets = [unit.pins["a"], *[cell.net(f"{role}_open")] * measured, cell.net(f"{role}_trim"), unit.pins["b"]]
    axis, (x, y) = int(unit.turn in (UP, DOWN)), unit.at
    places = [(x - k * _PITCH * (1 - axis), y - k * _PITCH * axis) for k in range(len(nets) - 1)]
    *first, own, last = places if unit.turn in (LEFT, UP) else places[::-1]
    for at in first:
        cell.add(f"{role}_link", cell.extra("link", devices.LINK, _LINK), {"a": nets[0], "b": nets[1]}, at, unit.turn)
    cell.units[cell.units.index(unit)] = Unit(
        unit.name, replace(unit.goods, value=fixed), {"a": nets[-3], "b": nets[-2]}, own, unit.turn, {"ohms": fixed}
    )
    pins = {"a": nets[-2], "wiper": nets[-1], "b": nets[-1]}
    _trimmer(cell, role, pins, track, last, unit.turn, (ohms - fixed) / track)
    cell.trims.append(Trim(role, errors, ohms * measured))


def _ranges(cell: Cell, errors: list[str]) -> Iterator[float]:
    """The shares by which a resistor may have to move, either way. Its fixed part is only rounded to E24."""
    own = 0.05 + (cell.parts.resistor.tolerance or 0.0)
    for error in errors:
        if not is_value(error):
            yield own + max(_GAIN_RANGE, _reach(cell, "gain_error"))
        else:
            yield own + _ROUNDING + (cell.parts.capacitor.tolerance or 0.0) * error.startswith("capacitor")
