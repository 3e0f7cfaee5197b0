"""One block's components: what each is, what it is wired to, and where it stands in the block's drawing."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from analogbss.circuit.blocks import Stage
from analogbss.circuit.blocks.base import Resistor
from analogbss.circuit.board import Board
from analogbss.circuit.parts import BlockPart, Chip, PassivePart
from analogbss.circuit.passives import nearest_value
from analogbss.pcb import devices
from analogbss.pcb.devices import Device

GROUND, VCC, VEE = "0", "vcc", "vee"
# No node of a diagram starts with an underscore, or has two together.
REF_PLUS, REF_MINUS, RUN, LEARN = "_ref__plus", "_ref__minus", "_logic__run", "_logic__learn"
LOGIC_THRESHOLD = 1.4  # Volts, of a switch's input.
_TRIM_SHUNT, _TRIM_TRACK = 100.0, 100e3

_TRACKS = [step * 10.0**power for power in range(1, 7) for step in (1, 2, 5)][:-1]  # Those of a 3296W.

Place = tuple[int, int]  # In steps of 2.54 mm, rightward and downward.
RIGHT, UP, LEFT, DOWN = 0, 90, 180, 270  # The way from a part's pin a to its pin b.


class Swing(NamedTuple):
    """A net's peak is `gain` times that of a node. With no node, it is `gain` volts."""

    node: str | None
    gain: float


@dataclass(frozen=True)
class Goods:
    """What is ordered. Units share a package only if they are the same goods."""

    kind: str
    device: Device
    part: str = ""
    value: float | None = None
    unit: str = ""
    tolerance: float | None = None
    supply_current: float | None = None  # Of one unit.
    price: float | None = None  # Of one package.


@dataclass(frozen=True, eq=False)
class Unit:
    """A component, or one amplifier or switch of a package. `figures` describe it as drawn for this board."""

    name: str
    goods: Goods
    pins: Mapping[str, str]
    at: Place
    turn: int = RIGHT
    figures: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Parasitic:
    """An error of a parts file that no component explains: a "resistor", "voltage", "current", "drift" or "start"."""

    kind: str
    name: str
    a: str
    b: str
    value: float


@dataclass(eq=False)
class Cell:
    """Its own nets start with its name. It drives the nets in `outputs`.

    By the error that is trimmed, `trims` names its trimmer, and `ohms` what that must make up with its resistor.
    """

    board: Board
    name: str
    title: str
    group: str
    stage: Stage | None = None
    units: list[Unit] = field(default_factory=list)
    parasitics: list[Parasitic] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    swings: dict[str, Swing] = field(default_factory=dict)
    trims: dict[str, str] = field(default_factory=dict)
    ohms: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.parts, self.drawn = self.board.schematic.parts, self.board.components_of(self.name)

    def net(self, role: str) -> str:
        return f"{self.name}__{role}"

    def add(
        self, role: str, goods: Goods, pins: Mapping[str, str], at: Place, turn: int = RIGHT, **figures: Any
    ) -> None:
        self.units.append(Unit(self.net(role), goods, pins, at, turn, figures))

    def parasitic(self, kind: str, role: str, a: str, b: str, value: Any) -> None:
        self.parasitics.append(Parasitic(kind, self.net(role), a, b, float(value)))

    def extra(
        self,
        kind: str,
        device: Device,
        part: str,
        value: float | None = None,
        unit: str = "",
        current: float | None = None,
    ) -> Goods:
        """What has no table in a parts file."""
        prices: Mapping[Any, float] = self.parts.prices
        return Goods(kind, device, part, value, unit, None, current, prices.get(kind.lower().replace(" ", "-")))

    def resistor(self, role: str, a: str, b: str, value: Resistor | float, at: Place, turn: int = RIGHT) -> None:
        """A plain number is the value wanted, which is then rounded and drawn here."""
        marked, actual, precise = value if isinstance(value, Resistor) else self.drawn.resistor(role, value)
        goods = _passive(
            "resistor", devices.RESISTOR, self.parts.precision_resistor if precise else self.parts.resistor, marked, "Ω"
        )
        self.add(role, goods, {"a": a, "b": b}, at, turn, ohms=float(actual))

    def resistors(
        self, role: str, a: str, b: str, marked: Sequence[float], actual: Any, at: Place, trim: str = ""
    ) -> None:
        """In series, leftward from `at`. If that error is trimmed, the last few percent are a trimmer."""
        (x, y), total = at, sum(marked)
        if self.trimmed(trim):
            track = min(ohms for ohms in _TRACKS if ohms >= min(0.05 * total, _TRACKS[-1]))
            fixed, middle = nearest_value(total - track / 2, self.parts.resistor.series), self.net(f"{role}_trim")
            self.resistor(role, a, middle, Resistor(fixed, fixed, False), (x - 6, y))
            self._trimmer(
                f"{role}_trimmer", {"a": middle, "wiper": b, "b": b}, track, at, RIGHT, (actual - fixed) / track
            )
            self.trims[trim], self.ohms[trim] = f"{self.net(role)}_trimmer", total
            return
        nets = [a, *(self.net(f"{role}_{k}") for k in range(1, len(marked))), b]
        for k, ohms in enumerate(marked):
            place = x - 5 * (len(marked) - 1 - k), y
            self.resistor(role + "_b" * k, nets[k], nets[k + 1], Resistor(ohms, ohms * actual / total, False), place)

    def capacitor(self, role: str, a: str, b: str, marked: float, actual: Any, at: Place, turn: int = RIGHT) -> None:
        self.add(
            role,
            _passive("capacitor", devices.FILM, self.parts.capacitor, marked, "F"),
            {"a": a, "b": b},
            at,
            turn,
            farads=float(actual),
        )

    def ceramic(self, role: str, kind: str, a: str, b: str, farads: float, at: Place) -> None:
        self.add(
            role, self.extra(kind, devices.CERAMIC, "X7R, 35 V", farads, "F"), {"a": a, "b": b}, at, DOWN, farads=farads
        )

    def diode(self, role: str, anode: str, cathode: str, at: Place, turn: int = RIGHT) -> None:
        self.add(role, self.extra("diode", devices.DIODE, "1N4148W"), {"a": anode, "b": cathode}, at, turn)

    def opamp(self, role: str, plus: str, minus: str, out: str, at: Place, main: bool = False, **figures: Any) -> None:
        """The `main` one is the block's own part. Any other is of the summers' kind, with that kind's figures."""
        part = self._amplifier(role, main)
        if not main and self.parts.components:
            figures = self.drawn.amplifier(role) | figures
        device = devices.OPAMPS.get(part.per_package or 1, devices.OPAMPS[2])
        self.add(role, chip("op-amp", device, part), {"inp": plus, "inn": minus, "out": out}, at, part=part, **figures)

    def _amplifier(self, role: str, main: bool) -> BlockPart:
        summer = self.parts.amplifier(role)
        if not self.stage or self.stage.block.kind == "divider":  # Its own part is its multiplier.
            return summer
        own = self.board.schematic.part(self.stage.block)
        if self.stage.block.kind == "input" and self.parts.components and summer.model:
            return summer
        return own if main or own.model else summer

    def switch(
        self,
        role: str,
        a: str,
        b: str,
        control: str,
        at: Place,
        closed: bool = False,
        turn: int = RIGHT,
        **figures: Any,
    ) -> None:
        """One that is `closed` opens on a logic 1."""
        device, part = devices.CLOSED_SWITCH if closed else devices.OPEN_SWITCH, self.parts.switch
        goods = chip("switch", device, part.model_copy(update={"part": device.name}))
        level = abs(self.board[control].scale) if control in self.board.stages else math.inf
        threshold = LOGIC_THRESHOLD if self.parts.components else min(LOGIC_THRESHOLD, level / 2)
        figures = {"threshold": threshold, "ohms": self.drawn.on_resistance, "level": level} | figures
        self.add(role, goods, {"a": a, "b": b, "control": control}, at, turn, **figures)

    def trimmed(self, *errors: str) -> list[str]:
        return [error for error in errors if f"{self.name}.{error}" in self.board.schematic.trimmed]

    def null(self, role: str, at: Place, volts: float, *errors: str) -> str:
        """Ground, or if one of these errors is trimmed, a net that a trimmer sets within ±`volts` of it."""
        if not (trimmed := self.trimmed(*errors)):
            return GROUND
        (x, y), wiper, net = at, self.net(f"{role}_wiper"), self.net(role)
        self._trimmer(
            f"{role}_trimmer", {"a": REF_PLUS, "wiper": wiper, "b": REF_MINUS}, _TRIM_TRACK, (x - 9, y), DOWN, 0.5
        )
        self.resistor(f"{role}_series", wiper, net, _TRIM_SHUNT * self.drawn.reference / volts, (x - 4, y))
        self.resistor(f"{role}_shunt", net, GROUND, _TRIM_SHUNT, (x, y + 3), DOWN)
        self.trims |= dict.fromkeys(trimmed, f"{net}_trimmer")
        return net

    def balance(self, a: str, b: str, at: Place, *errors: str) -> tuple[str, str]:
        """The supply twice, or if one of these errors is trimmed, the ends of a trimmer whose wiper is on it."""
        if not (trimmed := self.trimmed(*errors)):
            return VCC, VCC
        self._trimmer(
            "balance_trimmer", {"a": self.net(a), "wiper": VCC, "b": self.net(b)}, 2 * _TRIM_SHUNT, at, RIGHT, 0.5
        )
        self.trims |= dict.fromkeys(trimmed, self.net("balance_trimmer"))
        return self.net(a), self.net(b)

    def _trimmer(self, role: str, pins: Mapping[str, str], ohms: float, at: Place, turn: int, setting: float) -> None:
        self.add(
            role,
            self.extra("trimmer", devices.TRIMMER, "3296W", ohms, "Ω"),
            pins,
            at,
            turn,
            ohms=ohms,
            setting=float(setting),
        )


def chip(kind: str, device: Device, part: Chip) -> Goods:
    return Goods(kind, device, part.part or "", supply_current=part.supply_current, price=part.price)


def _passive(kind: str, device: Device, part: PassivePart, marked: float, unit: str) -> Goods:
    return Goods(
        kind, device, part.part or "", float(f"{marked:.4g}"), unit, part.tolerance or None, price=part.own_price
    )


def output_figures(stage: Stage, noise_gain: Any) -> dict[str, Any]:
    """Of the op-amp that drives a block's node, and gives it its rails, slew limit and noise."""
    rails = {"low": stage.low, "high": stage.high} if stage.limited else {}
    return {"slew": stage.slew, "noise_gain": noise_gain, **rails}
