"""The project's own symbols: their outlines and pins, and the library that holds them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from analogbss.kicad.syntax import GRID, NO, YES, Form, Word, effects, field, stroke
from analogbss.pcb.cell import DOWN, LEFT, RIGHT, UP, Place
from analogbss.pcb.devices import Device

LIBRARY = "analogbss"
STEPS = {RIGHT: (1, 0), UP: (0, -1), LEFT: (-1, 0), DOWN: (0, 1)}

Line = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Pin:
    """It points `outward` from the body, and has KiCad's electrical `type`."""

    at: Place
    outward: int
    type: str = "passive"
    name: str = "~"
    length: float = 1.0


@dataclass(frozen=True)
class Shape:
    """`body` is the half width and half height that no wire may enter."""

    pins: Mapping[str, Pin]
    lines: Sequence[Line]
    body: Place
    filled: bool = False


def _box(x: float, y: float) -> Line:
    return [(-x, -y), (x, -y), (x, y), (-x, y), (-x, -y)]


def _pad(x: float, y: float) -> Line:
    return [(x + u, y + v) for u, v in _box(0.2, 0.2)]


def _ends(length: float) -> dict[str, Pin]:
    return {"a": Pin((-2, 0), LEFT, length=length), "b": Pin((2, 0), RIGHT, length=length)}


_TRIANGLE = [(-2, -2), (2, 0), (-2, 2), (-2, -2)]
_INPUTS = {"inn": Pin((-3, -1), LEFT, "input", "-"), "inp": Pin((-3, 1), LEFT, "input", "+")}
_ARROW = [(-0.5, -0.5), (0.5, 0), (-0.5, 0.5), (-0.5, -0.5)]
_CONTROL = {"control": Pin((0, 2), DOWN, "input", length=1.2)}
_FACTORS = {pin: Pin((-4, y), LEFT, "input", pin.upper()) for pin, y in (("x1", -3), ("x2", -1), ("y1", 1), ("y2", 3))}
_PRODUCT = {
    "out": Pin((4, -2), RIGHT, "output", "W"),
    "z1": Pin((4, 1), RIGHT, "input", "Z1"),
    "z": Pin((4, 3), RIGHT, "input", "Z"),
}

SHAPES = {
    "resistor": Shape(_ends(1), [_box(1, 0.4)], (1, 0)),
    "capacitor": Shape(_ends(1.75), [[(x, -0.7), (x, 0.7)] for x in (-0.25, 0.25)], (1, 0)),
    "diode": Shape(_ends(1.5), [_ARROW, [(0.5, -0.5), (0.5, 0.5)]], (1, 0)),
    "zener": Shape(_ends(1.5), [_ARROW, [(0.25, -0.5), (0.5, -0.5), (0.5, 0.5), (0.75, 0.5)]], (1, 0)),
    "trimmer": Shape(
        _ends(1) | {"wiper": Pin((0, -2), UP, length=1.5)},
        [_box(1, 0.4), [(-0.25, -0.9), (0, -0.4), (0.25, -0.9)]],
        (1, 0),
    ),
    "link": Shape(
        _ends(1.2), [_pad(-0.6, 0), _pad(0.6, 0), [(-0.6, -0.2), (-0.6, -0.5), (0.6, -0.5), (0.6, -0.2)]], (1, 0)
    ),
    "input_link": Shape(
        {"a": Pin((-2, 0), LEFT), "b": Pin((2, 0), RIGHT), "ground": Pin((-2, 2), LEFT)},
        [_pad(-0.8, 0), _pad(0.8, 0), _pad(-0.8, 2), [(-0.8, -0.2), (-0.8, -0.5), (0.8, -0.5), (0.8, -0.2)]],
        (1, 1),
    ),
    "current": Shape(
        _ends(1.1),
        [
            [(-0.9, 0), (0, -0.6), (0.9, 0), (0, 0.6), (-0.9, 0)],
            [(-0.5, 0), (0.5, 0)],
            [(0.15, -0.25), (0.5, 0), (0.15, 0.25)],
        ],
        (1, 0),
    ),
    "switch": Shape(_ends(1.2) | _CONTROL, [[(-0.8, 0), (0.7, -0.6)], [(0, 0.8), (0, -0.3)]], (1, 0)),
    "closed_switch": Shape(
        _ends(1.2) | _CONTROL, [[(-0.8, 0), (1, -0.35)], [(0.8, 0), (0.8, -0.45)], [(0, 0.8), (0, -0.15)]], (1, 0)
    ),
    "opamp": Shape(_INPUTS | {"out": Pin((3, 0), RIGHT, "output")}, [_TRIANGLE], (2, 2), True),
    "comparator": Shape(
        _INPUTS | {"out": Pin((3, 0), RIGHT, "open_collector"), "emitter": Pin((0, 3), DOWN, length=2)},
        [_TRIANGLE],
        (2, 2),
        True,
    ),
    "multiplier": Shape(
        _FACTORS | _PRODUCT, [_box(3, 4), [(-0.5, -0.5), (0.5, 0.5)], [(-0.5, 0.5), (0.5, -0.5)]], (3, 4), True
    ),
    "npn": Shape(
        {"base": Pin((-2, 0), LEFT, "input", length=2), "collector": Pin((1, -2), UP), "emitter": Pin((1, 2), DOWN)},
        [[(0, -0.7), (0, 0.7)], [(0, -0.25), (1, -1)], [(0, 0.25), (1, 1)], [(0.55, 0.9), (1, 1), (0.8, 0.6)]],
        (1, 1),
    ),
    "reference": Shape({"out": Pin((4, 0), RIGHT, "output", "OUT")}, [_box(3, 1.5)], (3, 2), True),
}
SUPPLY_PINS = Shape(
    {
        "vcc": Pin((0, -3), UP, "power_in", "V+"),
        "vee": Pin((0, 3), DOWN, "power_in", "V-"),
        "gnd": Pin((-3, 0), LEFT, "power_in", "0"),
    },
    [_box(2, 2)],
    (2, 2),
    True,
)
# The outline of each symbol of a supply, from its pin at the origin.
_POWER: dict[str, list[list[tuple[float, float]]]] = {
    "GND": [[(0, 0), (0, 0.4), (0.45, 0.4), (0, 0.85), (-0.45, 0.4), (0, 0.4)]],
    "VCC": [[(0, 0), (0, -0.9)], [(-0.3, -0.45), (0, -0.9), (0.3, -0.45)]],
    "VEE": [[(0, 0), (0, 0.9)], [(-0.3, 0.45), (0, 0.9), (0.3, 0.45)]],
    "PWR_FLAG": [[(0, 0), (0, -0.5), (-0.4, -0.75), (0, -1), (0.4, -0.75), (0, -0.5)]],
}


def shape_of(device: Device, unit: int) -> Shape:
    if unit == len(device.units):
        return SUPPLY_PINS
    if device.symbol != "connector":
        return SHAPES[device.symbol]
    count = len(device.units[0])
    return Shape(
        {str(k + 1): Pin((3, 2 * k + 1 - count), RIGHT, length=2) for k in range(count)},
        [_box(1, count)],
        (1, count),
        True,
    )


def turned(place: tuple[float, float], turn: int) -> tuple[float, float]:
    x, y = place
    return {RIGHT: (x, y), UP: (y, -x), LEFT: (-x, -y), DOWN: (-y, x)}[turn]


def _outline(lines: Sequence[Line], filled: bool = False) -> Iterator[Form]:
    """A library's y runs upward."""
    for k, line in enumerate(lines):
        points = ["pts", *(["xy", GRID * x, -GRID * y] for x, y in line)]
        yield [
            "polyline",
            points,
            stroke(0.254),
            ["fill", ["type", Word("background" if filled and not k else "none")]],
        ]


def _pin(pin: Pin, number: str, hidden: bool = False) -> Form:
    at = ["at", GRID * pin.at[0], -GRID * pin.at[1], (pin.outward + 180) % 360]
    names = ["name", pin.name, effects()], ["number", number, effects(1.0)]
    return ["pin", Word(pin.type), Word("line"), at, ["length", GRID * pin.length], *[Word("hide")] * hidden, *names]


def device_symbol(device: Device, prefix: str = "") -> Form:
    """Its power pins are one more unit, so that they stand beside their capacitors."""
    units = []
    for k, numbers in enumerate([*device.units, *filter(None, [device.power])]):
        shape = shape_of(device, k)
        pins = [_pin(shape.pins[pin], number) for pin, number in numbers.items()]
        unused = enumerate(() if k else device.unused)
        pins += [_pin(Pin((0, 0), LEFT, "no_connect", "NC", 0), number, hidden=True) for _, number in unused]
        units.append(["symbol", f"{device.name}_{k + 1}_1", *_outline(shape.lines, shape.filled), *pins])
    plain = [["pin_numbers", Word("hide")]] * (device.prefix in ("R", "C", "D"))
    fields = (
        field("Reference", device.prefix),
        field("Value", device.name),
        field("Footprint", device.footprint, hidden=True),
    )
    return [
        "symbol",
        prefix + device.name,
        *plain,
        ["pin_names", ["offset", 0.508]],
        ["in_bom", YES],
        ["on_board", YES],
        *fields,
        *units,
    ]


def power_symbols(prefix: str = "") -> Iterator[Form]:
    for name, lines in _POWER.items():
        pin = _pin(Pin((0, 0), DOWN, "power_out" if name == "PWR_FLAG" else "power_in", length=0), "1")
        yield [
            "symbol",
            prefix + name,
            ["power"],
            ["pin_numbers", Word("hide")],
            ["pin_names", ["offset", 0], Word("hide")],
            ["in_bom", NO],
            ["on_board", YES],
            field("Reference", "#PWR", hidden=True),
            field("Value", name),
            ["symbol", f"{name}_1_1", *_outline(lines), pin],
        ]
