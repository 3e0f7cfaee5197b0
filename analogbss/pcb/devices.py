"""The packages that a board is built from, with the pin numbers of their datasheets."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

Pins = Mapping[str, str]


@dataclass(frozen=True, eq=False)
class Device:
    """Each of its `units` is drawn as a `symbol`, and maps that symbol's pins to numbers. So does `power`.

    `footprint` is a name in KiCad's standard library. `unused` pins are left open.
    """

    name: str
    prefix: str
    symbol: str
    footprint: str
    units: tuple[Pins, ...]
    power: Pins = field(default_factory=dict)
    unused: tuple[str, ...] = ()


def _units(names: str, *numbers: str) -> tuple[Pins, ...]:
    return tuple(dict(zip(names.split(), each.split(), strict=True)) for each in numbers)


def _power(numbers: str, names: str = "vcc vee") -> Pins:
    return _units(names, numbers)[0]


_DIP8, _DIP14, _SO8 = "Package_DIP:DIP-8_W7.62mm", "Package_DIP:DIP-14_W7.62mm", "Package_SO:SOIC-8_3.9x4.9mm_P1.27mm"
_TWO = _units("a b", "1 2")

RESISTOR = Device("resistor", "R", "resistor", "Resistor_SMD:R_0805_2012Metric", _TWO)
FILM = Device(
    "film_capacitor", "C", "capacitor", "Capacitor_THT:C_Rect_L7.2mm_W7.2mm_P5.00mm_FKS2_FKP2_MKS2_MKP2", _TWO
)
CERAMIC = Device("ceramic_capacitor", "C", "capacitor", "Capacitor_SMD:C_1206_3216Metric", _TWO)
DIODE = Device("diode", "D", "diode", "Diode_SMD:D_SOD-123", _units("a b", "2 1"))  # Anode, cathode.
ZENER = Device("zener", "D", "zener", "Package_TO_SOT_SMD:SOT-23", _units("a b", "1 3"), unused=("2",))
TRIMMER = Device(
    "trimmer", "RV", "trimmer", "Potentiometer_THT:Potentiometer_Bourns_3296W_Vertical", _units("a wiper b", "1 2 3")
)
_HEADER = "Connector_PinHeader_2.54mm:PinHeader_1x{:02}_P2.54mm_Vertical"
LINK = Device("link", "JP", "link", _HEADER.format(2), _TWO)
INPUT_LINK = Device("input_link", "JP", "input_link", _HEADER.format(3), _units("a b ground", "1 2 3"))
PAIR = Device("SSM2212", "Q", "npn", _SO8, _units("collector base emitter", "1 2 3", "8 7 6"), unused=("4", "5"))
TRANSISTOR = Device("npn", "Q", "npn", "Package_TO_SOT_SMD:SOT-23", _units("base emitter collector", "1 2 3"))
CURRENT_SOURCE = Device(
    "REF200", "U", "current", _SO8, _units("a b", "8 1", "7 2"), _power("6", "vee"), ("3", "4", "5")
)
REFERENCE = Device(
    "REF50xx", "U", "reference", _SO8, _units("out", "6"), _power("2 4", "vcc gnd"), ("1", "3", "5", "7", "8")
)
COMPARATOR = Device(
    "LM311", "U", "comparator", _DIP8, _units("inp inn out emitter", "2 3 7 1"), _power("8 4"), ("5", "6")
)

_SWITCHES = _units("control b a", "1 2 3", "16 15 14", "9 10 11", "8 7 6")
_SWITCH = "Package_SO:SOIC-16_3.9x9.9mm_P1.27mm", _SWITCHES, _power("13 4 5", "vcc vee gnd"), ("12",)
OPEN_SWITCH = Device("DG442", "U", "switch", *_SWITCH)  # It closes on a logic 1,
CLOSED_SWITCH = Device("DG441", "U", "closed_switch", *_SWITCH)  # and this one opens.

# By how many there are in a package. Nearly all op-amps have these pins.
OPAMPS = {
    1: Device("single_opamp", "U", "opamp", _DIP8, _units("inp inn out", "3 2 6"), _power("7 4"), ("1", "5", "8")),
    2: Device("dual_opamp", "U", "opamp", _DIP8, _units("inp inn out", "3 2 1", "5 6 7"), _power("8 4")),
    4: Device(
        "quad_opamp",
        "U",
        "opamp",
        _DIP14,
        _units("inp inn out", "3 2 1", "5 6 7", "10 9 8", "12 13 14"),
        _power("4 11"),
    ),
}
MULTIPLIERS = {
    "AD633": Device("AD633", "U", "multiplier", _DIP8, _units("x1 x2 y1 y2 z out", "1 2 3 4 6 7"), _power("8 5")),
    "MPY634": Device(
        "MPY634",
        "U",
        "multiplier",
        _DIP14,
        _units("x1 x2 y1 y2 z z1 out", "1 2 6 7 10 11 12"),
        _power("14 8"),
        ("3", "4", "5", "9", "13"),
    ),
}


def multiplier_for(part: str | None) -> Device | None:
    """None for the surface-mount AD633JR and MPY634KU too."""
    named = re.fullmatch(r"(AD633)(?:[AJ]NZ?|[AJ])?|(MPY634)(?:KP\w*)?", (part or "").upper())
    return MULTIPLIERS[named[1] or named[2]] if named else None


def header(pins: int) -> Device:
    footprint = _HEADER.format(pins)
    return Device(f"header_{pins}", "J", "connector", footprint, ({str(k): str(k) for k in range(1, pins + 1)},))
