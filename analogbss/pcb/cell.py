"""One block's components: what each is, what it is wired to, and where it stands in the block's drawing."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from analogbss.circuit.blocks import Stage
from analogbss.circuit.blocks.base import Resistor
from analogbss.circuit.board import Board
from analogbss.circuit.parts import BlockPart, Chip, PassivePart
from analogbss.pcb import devices
from analogbss.pcb.devices import Device

GROUND, VCC, VEE = "0", "vcc", "vee"
# No node of a diagram starts with an underscore, or has two together.
REF_PLUS, REF_MINUS, RUN, LEARN = "_ref__plus", "_ref__minus", "_logic__run", "_logic__learn"
TRIM = "_trim__"  # Starts the names of the references that feed trimmers.
LOGIC_THRESHOLD = 1.4  # Volts, of a switch's input.

Place = tuple[int, int]  # In steps of 2.54 mm, rightward and downward.
RIGHT, UP, LEFT, DOWN = 0, 90, 180, 270  # The way from a part's pin a to its pin b.


class Swing(NamedTuple):
    """A net's peak is `gain` times that of a node. With no node, it is `gain` volts.

    If the gain undoes that node's scale, the peak follows the scale of the node `scaled_by`.
    """

    node: str | None
    gain: float
    scaled_by: str | None = None


class Trim(NamedTuple):
    """One trimmer, and the errors that it takes out. If an ohmmeter sets it, it makes up `ohms` with its resistor."""

    role: str
    errors: list[str]
    ohms: float = 0.0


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
    package: str | None = None  # As the parts file words it.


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

    `adjustable` holds the resistors that need a trimmer, with their errors, and `links` the node and the row of each
    input that needs a link. `nulls` counts the trimmers of offsets, over the whole board.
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
    trims: list[Trim] = field(default_factory=list)
    adjustable: dict[str, list[str]] = field(default_factory=dict)
    links: dict[str, tuple[str, int]] = field(default_factory=dict)
    nulls: Iterator[int] = field(default_factory=itertools.count)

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

    def resistor(
        self, role: str, a: str, b: str, value: Resistor | float, at: Place, turn: int = RIGHT, sets: Sequence[str] = ()
    ) -> None:
        """A plain number is the value wanted, which is then rounded and drawn here. It `sets` those errors too."""
        marked, actual, precise = value if isinstance(value, Resistor) else self.drawn.resistor(role, value)
        part = self.parts.precision_resistor if precise else self.parts.resistor
        goods = _passive("resistor", devices.RESISTOR, part, marked, "Ω")
        self.add(role, goods, {"a": a, "b": b}, at, turn, ohms=float(actual))
        if errors := self.trimmed(f"resistor.{role}", *sets):
            self.adjustable[self.net(role)] = errors

    def resistors(
        self, role: str, a: str, b: str, marked: Sequence[float], actual: Any, at: Place, sets: Sequence[str]
    ) -> None:
        """In series, leftward from `at`. With a trimmer, one is enough."""
        (x, y), total = at, sum(marked)
        marked = [total] if self.trimmed(*sets) else marked
        nets = [a, *(self.net(f"{role}_{k}") for k in range(1, len(marked))), b]
        for k, ohms in enumerate(marked):
            place, value = (x - 5 * (len(marked) - 1 - k), y), Resistor(ohms, ohms * actual / total, False)
            self.resistor(role + "_b" * k, nets[k], nets[k + 1], value, place, sets=sets)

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
        figures = {"threshold": threshold, "ohms": self.drawn.on_resistance, "level": level, "node": control} | figures
        control = self.read(control, at[1]) if control in self.board.stages else control
        self.add(role, goods, {"a": a, "b": b, "control": control}, at, turn, **figures)

    def trimmed(self, *errors: str) -> list[str]:
        return [error for error in dict.fromkeys(errors) if f"{self.name}.{error}" in self.board.schematic.trimmed]

    def read(self, node: str, row: int, side: str = "") -> str:
        """The net on which it takes a node in: behind a link, if a trimmer is set with the block running."""
        own = (name.partition(".") for name in self.board.schematic.trimmed)
        if all(is_value(error) for block, _, error in own if block == self.name):
            return node
        net = self.net(f"from_{node}{side}")
        self.links.setdefault(net, (node, row))
        self.swings[net] = Swing(node, 1.0)
        return net


def is_value(error: str) -> bool:
    """Whether it is that of one resistor or capacitor, which a meter can measure."""
    return error.startswith(("resistor.", "capacitor."))


def trim_rails(bank: int) -> tuple[str, str]:
    return f"{TRIM}plus{bank + 1}", f"{TRIM}minus{bank + 1}"


def chip(kind: str, device: Device, part: Chip) -> Goods:
    return Goods(
        kind, device, part.part or "", supply_current=part.supply_current, price=part.price, package=part.package
    )


def _passive(kind: str, device: Device, part: PassivePart, marked: float, unit: str) -> Goods:
    return Goods(
        kind,
        device,
        part.part or "",
        float(f"{marked:.4g}"),
        unit,
        part.tolerance or None,
        price=part.own_price,
        package=part.package,
    )


def output_figures(stage: Stage, noise_gain: Any) -> dict[str, Any]:
    """Of the op-amp that drives a block's node, and gives it its rails, slew limit and noise."""
    rails = {"low": stage.low, "high": stage.high} if stage.limited else {}
    return {"slew": stage.slew, "noise_gain": noise_gain, **rails}
