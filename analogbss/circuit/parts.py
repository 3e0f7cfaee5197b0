"""Parts and their errors, as a parts file or the `[hardware]` table describes them."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field

from analogbss import quantities
from analogbss.circuit.vendor import VendorModel
from analogbss.errors import InputError
from analogbss.schema import (
    AnyCase,
    KeyProblem,
    Positive,
    PositiveVolts,
    Table,
    in_unit,
    plain_keys,
    read_toml,
    readable_errors,
    suggest,
)

SHIPPED = Path(__file__).with_name("part_sets")


class Spread(Table):
    """mean + sigma · normal + tolerance · uniform(−1, 1), drawn for each part or once for a whole board."""

    mean: float = 0.0
    sigma: float = Field(default=0.0, ge=0)
    tolerance: float = Field(default=0.0, ge=0)
    shared: bool = False

    @property
    def varies(self) -> bool:
        return bool(self.sigma or self.tolerance)


def _spread(value: Any, unit: str, sign: int = 0) -> Any:
    """Read a value or a spread. A width in percent is a share of the mean; `sign` is the side it must be on."""
    table = dict(value) if isinstance(value, Spread) else value
    table = plain_keys(table) if isinstance(table, Mapping) else {"mean": table}
    mean = table["mean"] = quantities.parse(table.get("mean", 0), unit)
    for key in table.keys() & {"sigma", "tolerance"}:
        relative = unit and str(table[key]).endswith("%")
        if relative and not mean:
            raise KeyProblem(key, f"is a share of the mean, which is zero. Give a mean, or a width in {unit}.")
        table[key] = quantities.parse(table[key], "" if relative else unit) * (abs(mean) if relative else 1)
    if sign and sign * mean <= table.get("tolerance", 0):
        side = "above" if sign > 0 else "below"
        raise InputError(f"must be {side} zero. Give a value, or a mean and a narrower spread.")
    return table


def _signed(unit: str) -> BeforeValidator:
    return BeforeValidator(lambda value: _spread(value, unit))


def _positive(unit: str) -> BeforeValidator:
    return BeforeValidator(lambda value: _spread(value, unit, 1))


def _not_negative(unit: str) -> BeforeValidator:
    def read(value: Any) -> Any:
        table = _spread(value, unit)
        if table["mean"] < 0:
            raise InputError("cannot be negative. Give zero or more.")
        return table

    return BeforeValidator(read)


def _rejection(value: Any) -> Any:
    """A datasheet's figure in dB says nothing of the sign, so it is taken as one sigma."""
    if isinstance(value, str) and value.strip().lower().endswith("db"):
        return {"sigma": 10 ** (-min(abs(quantities.parse(value, "dB")), 300) / 20)}
    spread = _spread(value, "V/V")
    if abs(spread["mean"]) >= 1:
        raise InputError('must be in decibels, as "86dB", or a share such as "50uV/V".')
    return spread


Degrees = Annotated[float, in_unit("°C"), Field(ge=1, le=1000)]


def _rails(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        high = _spread(value, "V", 1)
        return high | {"mean": -high["mean"]}, high
    if len(value) != 2:
        raise InputError("must be one voltage, or [low, high].")
    low, high = (_spread(rail, "V") for rail in value)
    if not low["mean"] <= 0 <= high["mean"] or low["mean"] == high["mean"]:
        raise InputError("must be [low, high], with 0 V between them: voltages count from signal ground.")
    return low, high


class Part(Table):
    """Figures that a later table may override one by one. `source` says where each came from."""

    part: str | None = None
    package: str | None = None
    source: dict[str, str] = Field(default_factory=dict)

    def under(self, other: "Part | None") -> Self:
        given = {key: value for key, value in other or () if value is not None and key != "source"}
        return self.model_copy(update=given) if given else self


Price = Annotated[float, in_unit(""), Field(ge=0, le=1e9)]
Tolerance = Annotated[float, in_unit(""), Field(ge=0, lt=1)]


class Chip(Part):
    """`price` is that of a package."""

    price: Price | None = None
    supply_current: Annotated[float, in_unit("A"), Positive] | None = None
    per_package: Annotated[int, Field(ge=1)] | None = None


class SwitchPart(Chip):
    """An analog switch. `charge_injection` is what is left of one closing and one opening."""

    charge_injection: Annotated[Spread, _signed("C")] | None = None
    leakage_current: Annotated[Spread, _signed("A")] | None = None
    leakage_doubling: Degrees | None = None
    on_resistance: Annotated[float, in_unit("Ω"), Positive] | None = None


class BlockPart(Chip):
    """A kind of block. A figure that is not given is ideal."""

    limit: Annotated[tuple[Spread, Spread], BeforeValidator(_rails)] | None = None
    offset: Annotated[Spread, _signed("V")] | None = None
    input_offset: Annotated[Spread, _signed("V")] | None = None
    gain_error: Annotated[Spread, _signed("")] | None = None
    bandwidth: Annotated[Spread, _positive("Hz")] | None = None
    slew_rate: Annotated[Spread, _positive("V/s")] | None = None
    noise: Annotated[Spread, _not_negative("V")] | None = None
    offset_drift: Annotated[Spread, _signed("V/°C")] | None = None
    input_offset_drift: Annotated[Spread, _signed("V/°C")] | None = None
    gain_drift: Annotated[Spread, _signed("1/°C")] | None = None
    supply_rejection: Annotated[Spread, BeforeValidator(_rejection)] | None = None
    dropout: Annotated[float, in_unit("V"), Field(ge=0)] | None = None
    output_current: Annotated[float, in_unit("A"), Positive] | None = None
    input_range: PositiveVolts | None = None
    area: Annotated[float, in_unit("um2"), Positive] | None = None
    model: VendorModel | None = None


class ShaperPart(BlockPart):
    pair_offset: Annotated[Spread, _signed("V")] | None = None


class MultiplierPart(BlockPart):
    unit: PositiveVolts | None = None
    input_current: Annotated[float, in_unit("A"), Positive] | None = None
    nonlinearity: Annotated[Spread, _signed("")] | None = None
    nonlinearity_y: Annotated[Spread, _signed("")] | None = None


class SummerPart(BlockPart):
    gain_bandwidth: Annotated[Spread, _positive("Hz")] | None = None
    bias_current: Annotated[Spread, _signed("A")] | None = None
    bias_doubling: Degrees | None = None


class IntegratorPart(BlockPart):
    bias_current: Annotated[Spread, _signed("A")] | None = None
    bias_doubling: Degrees | None = None
    leakage: Annotated[Spread, _not_negative("1/s")] | None = None
    leakage_doubling: Degrees | None = None


class NodePart(MultiplierPart, SummerPart, IntegratorPart, ShaperPart):
    """Figures for one block, whose kind is known only once the network is wired."""


class PassivePart(Part):
    series: Annotated[Literal["e6", "e12", "e24", "e48", "e96", "e192"], AnyCase] | None = None
    tolerance: Tolerance | None = None
    temperature_coefficient: Annotated[Spread, _signed("1/°C")] | None = None
    price: Price | dict[Tolerance, Price] | None = None

    @property
    def grades(self) -> dict[float, float]:
        """The price at each tolerance that is sold."""
        return self.price if isinstance(self.price, dict) else {}

    @property
    def own_price(self) -> float | None:
        """That of the loosest grade that is tight enough, or else of the tightest."""
        if not isinstance(self.price, dict):
            return self.price
        fitting = [grade for grade in self.price if grade <= (self.tolerance or 1) * 1.0001]
        return self.price[max(fitting) if fitting else min(self.price)] if self.price else None


class Kinds(Table):
    """One table for each kind of part."""

    input: BlockPart = Field(default_factory=BlockPart)
    multiplier: MultiplierPart = Field(default_factory=MultiplierPart)
    summer: SummerPart = Field(default_factory=SummerPart)
    shaper: ShaperPart = Field(default_factory=ShaperPart)
    integrator: IntegratorPart = Field(default_factory=IntegratorPart)
    switch: SwitchPart = Field(default_factory=SwitchPart)
    resistor: PassivePart = Field(default_factory=PassivePart)
    precision_resistor: PassivePart = Field(default_factory=PassivePart)
    capacitor: PassivePart = Field(default_factory=PassivePart)


Extra = Literal[
    "trim",
    "trimmer",
    "link",
    "diode",
    "transistor",
    "zener-clamp",
    "matched-npn-pair",
    "current-source",
    "comparator",
    "reference",
    "connector",
    "decoupling-capacitor",
    "timing-capacitor",
]


class Mismatch(Table):
    """Pelgrom's law: the deviation of a pair of devices of 1 µm², which falls as the root of their area.

    No calibration takes an offset or a gain below what is `left` of it.
    """

    offset: PositiveVolts
    gain_error: Annotated[float, in_unit(""), Positive]
    offset_left: PositiveVolts
    gain_error_left: Annotated[float, in_unit(""), Positive]


class Parts(Kinds):
    """A parts file. `style` says how blocks are built; all but `ideal` are scaled automatically.

    `prices` are those of what has no table of its own. One that is not given is free.
    With `components`, a block of several of them has the errors of its own resistors and op-amps.
    """

    format: Literal[1] = 1
    description: str = ""
    style: Annotated[Literal["ideal", "opamp", "ota"], AnyCase] = "ideal"
    supply: PositiveVolts | None = None
    prices: dict[Annotated[Extra, AnyCase], Price] = Field(default_factory=dict)

    components: bool = False
    input_diodes: bool = False
    mismatch: Mismatch | None = None

    @property
    def reference(self) -> float:
        """The highest voltage reference that is sold for its supply."""
        return next(volts for volts in (10.0, 5.0, 2.5, 1.0) if 1.2 * volts <= (self.supply or 15) or volts == 1)

    def amplifier(self, role: str) -> BlockPart:
        """An op-amp inside a block. A peak detector's has volts between its inputs, which input diodes would short."""
        return load_parts("ad633-tl072").summer if role.startswith("charger") and self.input_diodes else self.summer

    def matched(self, calibrated: bool) -> "Parts":
        """With the spreads that its cells' areas give them, where it states no others."""
        if not (law := self.mismatch):
            return self
        tables = {}
        for kind, part in ((kind, part) for kind in BLOCK_KINDS if (part := getattr(self, kind)).area):
            offset, gain = law.offset / part.area**0.5, law.gain_error / part.area**0.5
            if calibrated:
                offset, gain = min(offset, law.offset_left), min(gain, law.gain_error_left)
            sigmas = {"offset": offset, "input_offset": offset, "gain_error": gain}
            absent = {"summer": "input_offset", "integrator": "offset"}.get(kind)  # These have one offset each.
            figures = {
                key: Spread(sigma=sigma)
                for key, sigma in sigmas.items()
                if key != absent and getattr(part, key) is None
            }
            tables[kind] = part.model_copy(update=figures)
        return self.model_copy(update=tables)

    def under(self, overrides: Kinds) -> "Parts":
        merged = {kind: getattr(self, kind).under(getattr(overrides, kind)) for kind in Kinds.model_fields}
        return self.model_copy(update=merged)


BLOCK_KINDS = ("input", "multiplier", "summer", "shaper", "integrator")
SPEEDS = {"bandwidth": "Hz", "gain_bandwidth": "Hz", "slew_rate": "V/s"}  # With their units.


def shipped_parts() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.toml"))


def is_parts_file(name: str) -> bool:
    return name.lower().endswith(".toml")


def load_parts(name: str) -> Parts:
    """A shipped set by its name, or a parts file by its path."""
    return _read(Path(name)) if is_parts_file(name) else _shipped(name.strip().lower())


def shipped_file(name: str) -> Path:
    if name not in shipped_parts():
        raise InputError(f"{name!r} is neither a shipped set nor a .toml file. {suggest(name, shipped_parts())}")
    return SHIPPED / f"{name}.toml"


@functools.cache
def _shipped(name: str) -> Parts:
    return _read(shipped_file(name))


def _read(path: Path) -> Parts:
    """The path of a vendor's model counts from the parts file's folder."""
    if not (table := read_toml(path)):
        raise InputError(f'{path} is empty. Describe the parts in it, or use parts = "ideal".')
    with readable_errors(f"{path}: "):
        parts = Parts.model_validate(table)
    for kind in BLOCK_KINDS:
        part = getattr(parts, kind)
        if part.model:
            model = part.model.model_copy(update={"path": path.parent / part.model.path.expanduser()})
            parts = parts.model_copy(update={kind: part.model_copy(update={"model": model})})
    return parts
