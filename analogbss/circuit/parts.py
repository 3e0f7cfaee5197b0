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
    """The value about which parts vary."""
    sigma: float = Field(default=0.0, ge=0)
    """The standard deviation of a normal spread. A percentage is a share of the mean."""
    tolerance: float = Field(default=0.0, ge=0)
    """The half-width of an even spread. A percentage is a share of the mean."""
    shared: bool = False
    """Whether one value is drawn for all blocks of the kind on a board."""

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
    """The part number, for the parts list and the schematic."""
    package: str | None = None
    """The name of the package, as the parts list shows it. It does not choose the footprint."""
    source: dict[str, str] = Field(default_factory=dict)
    """Where each value came from, as a table of text under the same keys."""

    def under(self, other: "Part | None") -> Self:
        given = {key: value for key, value in other or () if value is not None and key != "source"}
        return self.model_copy(update=given) if given else self


Price = Annotated[float, in_unit(""), Field(ge=0, le=1e9)]
Tolerance = Annotated[float, in_unit(""), Field(ge=0, lt=1)]


class Chip(Part):
    """`price` is that of a package."""

    price: Price | None = None
    """The price of one package."""
    supply_current: Annotated[float, in_unit("A"), Positive] | None = None
    """The quiescent current of each amplifier or multiplier, in amperes."""
    per_package: Annotated[int, Field(ge=1)] | None = None
    """How many there are in one package."""


class SwitchPart(Chip):
    """An analog switch. `charge_injection` is what is left of one closing and one opening."""

    charge_injection: Annotated[Spread, _signed("C")] | None = None
    """The charge that is left by one closing and one opening, in coulombs."""
    leakage_current: Annotated[Spread, _signed("A")] | None = None
    """The current that leaks from the switch, in amperes."""
    leakage_doubling: Degrees | None = None
    """The rise in temperature that doubles the leakage, in °C."""
    on_resistance: Annotated[float, in_unit("Ω"), Positive] | None = None
    """The resistance of the closed switch, in ohms."""


class BlockPart(Chip):
    """A kind of block. A figure that is not given is ideal."""

    limit: Annotated[tuple[Spread, Spread], BeforeValidator(_rails)] | None = None
    """The rails at which the output clips, in volts: one value for both signs, or `[low, high]`."""
    offset: Annotated[Spread, _signed("V")] | None = None
    """An error that adds to the output, in volts. An integrator moves at a further η times this."""
    input_offset: Annotated[Spread, _signed("V")] | None = None
    """An error that adds to each input, in volts."""
    gain_error: Annotated[Spread, _signed("")] | None = None
    """The share by which the gain is too high."""
    bandwidth: Annotated[Spread, _positive("Hz")] | None = None
    """The corner of one pole after the block, in Hz."""
    slew_rate: Annotated[Spread, _positive("V/s")] | None = None
    """The fastest that the output can move, in V/s."""
    noise: Annotated[Spread, _not_negative("V")] | None = None
    """White noise that adds like `offset`, in volts rms."""
    offset_drift: Annotated[Spread, _signed("V/°C")] | None = None
    """What each degree above 25 °C adds to `offset`, in V/°C."""
    input_offset_drift: Annotated[Spread, _signed("V/°C")] | None = None
    """What each degree above 25 °C adds to `input_offset`, in V/°C."""
    gain_drift: Annotated[Spread, _signed("1/°C")] | None = None
    """What each degree above 25 °C adds to `gain_error`, as in `"50ppm/°C"`."""
    supply_rejection: Annotated[Spread, BeforeValidator(_rejection)] | None = None
    """What each further volt between the supplies adds to an input offset, in V/V. A value in dB is one sigma."""
    dropout: Annotated[float, in_unit("V"), Field(ge=0)] | None = None
    """Says that `limit` is a clamp's, which stays until the supply comes within this many volts of it."""
    output_current: Annotated[float, in_unit("A"), Positive] | None = None
    """The most current that the output can give, in amperes."""
    input_range: PositiveVolts | None = None
    """The largest input or common-mode voltage, in volts."""
    area: Annotated[float, in_unit("um2"), Positive] | None = None
    """The area of a cell on a chip, in µm², from which its mismatch follows."""
    model: VendorModel | None = None
    """A maker's SPICE model, which stands in for the built-in one in the op-amp netlist."""


class ShaperPart(BlockPart):
    pair_offset: Annotated[Spread, _signed("V")] | None = None
    """The offset of the transistor pair that forms a tanh, in volts."""


class MultiplierPart(BlockPart):
    unit: PositiveVolts | None = None
    """The voltage in out = a · b / unit. Without it, the gain is whatever the scales need."""
    input_current: Annotated[float, in_unit("A"), Positive] | None = None
    """The current that each input draws, in amperes."""
    nonlinearity: Annotated[Spread, _signed("")] | None = None
    """The share in v − share · v³/unit², which the first input v becomes. With no `unit`, 10 V is used."""
    nonlinearity_y: Annotated[Spread, _signed("")] | None = None
    """The same for the second input."""


class SummerPart(BlockPart):
    gain_bandwidth: Annotated[Spread, _positive("Hz")] | None = None
    """The op-amp's gain-bandwidth product, in Hz."""
    bias_current: Annotated[Spread, _signed("A")] | None = None
    """The op-amp's input current, which flows in the feedback resistor, in amperes."""
    bias_doubling: Degrees | None = None
    """The rise in temperature that doubles the bias current, in °C."""


class IntegratorPart(BlockPart):
    bias_current: Annotated[Spread, _signed("A")] | None = None
    """The op-amp's input current, which charges the capacitor, in amperes."""
    bias_doubling: Degrees | None = None
    """The rise in temperature that doubles the bias current, in °C."""
    leakage: Annotated[Spread, _not_negative("1/s")] | None = None
    """The rate at which the state decays by itself, in 1/s."""
    leakage_doubling: Degrees | None = None
    """The rise in temperature that doubles the leakage, in °C."""


class NodePart(MultiplierPart, SummerPart, IntegratorPart, ShaperPart):
    """Figures for one block, whose kind is known only once the network is wired."""


class PassivePart(Part):
    series: Annotated[Literal["e6", "e12", "e24", "e48", "e96", "e192"], AnyCase] | None = None
    """The series of preferred values to which each value is rounded."""
    tolerance: Tolerance | None = None
    """The share within which each value is drawn, evenly."""
    temperature_coefficient: Annotated[Spread, _signed("1/°C")] | None = None
    """The change of the value for each degree above 25 °C, as in `"100ppm/°C"`."""
    price: Price | dict[Tolerance, Price] | None = None
    """The price of one, or a table of prices by tolerance, such as `{ "1%" = 0.02, "0.1%" = 0.25 }`."""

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
    """The stages that bring the sensors' signals to their scales."""
    multiplier: MultiplierPart = Field(default_factory=MultiplierPart)
    """The multipliers, and the dividers that are built from them."""
    summer: SummerPart = Field(default_factory=SummerPart)
    """The summing amplifiers, and the op-amps inside other blocks."""
    shaper: ShaperPart = Field(default_factory=ShaperPart)
    """The blocks that form tanh, sign and absolute value."""
    integrator: IntegratorPart = Field(default_factory=IntegratorPart)
    """The integrators, which hold the weights and the filter states."""
    switch: SwitchPart = Field(default_factory=SwitchPart)
    """The analog switches."""
    resistor: PassivePart = Field(default_factory=PassivePart)
    """The ordinary resistors."""
    precision_resistor: PassivePart = Field(default_factory=PassivePart)
    """The resistors that must match closely, as in the difference amplifier of a tanh."""
    capacitor: PassivePart = Field(default_factory=PassivePart)
    """The capacitors."""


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
    """The standard deviation of the offset of a cell of 1 µm², in volts."""
    gain_error: Annotated[float, in_unit(""), Positive]
    """The standard deviation of the gain error of such a cell, as a share."""
    offset_left: PositiveVolts
    """The deviation of the offset that calibration leaves, in volts."""
    gain_error_left: Annotated[float, in_unit(""), Positive]
    """The deviation of the gain error that calibration leaves, as a share."""


class Parts(Kinds):
    """A parts file. `style` says how blocks are built; all but `ideal` are scaled automatically.

    `prices` are those of what has no table of its own. One that is not given is free.
    With `components`, a block of several of them has the errors of its own resistors and op-amps.
    """

    format: Literal[1] = 1
    """The version of the file format."""
    description: str = ""
    """A line about the parts, which `analogbss parts` prints for the shipped sets."""
    style: Annotated[Literal["ideal", "opamp", "ota"], AnyCase] = "ideal"
    """How blocks are built: ideally, from op-amps, or from the transconductance cells of a chip."""
    supply: PositiveVolts | None = None
    """The voltage of each of the two supplies, as in `"15V"` for ±15 V."""
    prices: dict[Annotated[Extra, AnyCase], Price] = Field(default_factory=dict)
    """The prices of what has no table of its own. `trim` is the cost of setting one trimmer. What is not listed is
    free."""

    components: bool = False
    """Whether a block of several components also has the errors of its own resistors and op-amps."""
    input_diodes: bool = False
    """Whether the op-amps have diodes between their inputs. A peak detector then uses a TL072 in their place."""
    mismatch: Mismatch | None = None
    """For a chip, how the errors of a cell follow from its area."""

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
