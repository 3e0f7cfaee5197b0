"""The `[conditions]` that a board must cope with, and `at`, one point among them or outside them."""

import functools
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field

from analogbss import quantities
from analogbss.circuit.ambient import ROOM, Ambient
from analogbss.circuit.draws import Trials
from analogbss.circuit.parts import Spread
from analogbss.errors import InputError
from analogbss.schema import KeyProblem, Table, matrix_rows
from analogbss.signals.stimulus import Stimulus
from analogbss.signals.waves import Floats

# Each key's unit, its usual value, and the least and the most that it may be.
_KEYS = {
    "level": ("dB", 0.0, -120.0, 120.0),
    "balance": ("dB", 0.0, -120.0, 120.0),
    "mixing": ("", 0.0, -0.99, 1.0),
    "temperature": ("°C", ROOM, -65.0, 200.0),
    "supply": ("", 0.0, -0.9, 1.0),
}
_UNIFORM = Spread(mean=0.5, tolerance=0.5)


def _value(key: str, value: Any) -> float | str:
    """A supply in volts stays text until the parts are known."""
    unit, _, least, most = _KEYS[key]
    unsigned = value.replace("±", "") if isinstance(value, str) else value
    if key == "supply" and isinstance(value, str) and value.strip().lower().endswith("v"):
        return f"{quantities.parse(unsigned, 'V')!r}V"
    number = quantities.parse(unsigned, unit)
    if not least <= number <= most:
        volts = ', or volts such as "9V"' if key == "supply" else ""
        example = "" if unit else f' Write a share such as "5%"{volts}.'
        raise InputError(f"must be from {_shown(key, least)} to {_shown(key, most)}, not {value!r}.{example}")
    return number


def _range(key: str) -> BeforeValidator:
    def read(value: Any) -> Any:
        if not isinstance(value, list | tuple):
            width = _value(key, value)
            if isinstance(width, str) or width < 0:
                raise InputError("must be a width either way, which is not negative, or [lowest, highest].")
            return tuple(_value(key, _KEYS[key][1] + side * width) for side in (-1, 1))
        if len(value) != 2:
            raise InputError("must be [lowest, highest], or one width either way.")
        return tuple(_value(key, end) for end in value)

    return BeforeValidator(read)


def _one(key: str) -> BeforeValidator:
    return BeforeValidator(functools.partial(_value, key))


Range = tuple[float, float]


class Conditions(Table):
    """The ranges over which a board must work. Each is [lowest, highest], or one width either way."""

    level: Annotated[Range, _range("level")] | None = None
    """The level of all sources together, or of all channels of a recording, in dB about their own."""
    balance: Annotated[Range, _range("balance")] | None = None
    """The level of each source on its own, in dB."""
    mixing: Annotated[Range, _range("mixing")] | None = None
    """The change of each entry of the mixing matrix on its own, as a share such as `"5%"`."""
    temperature: Annotated[Range, _range("temperature")] | None = None
    """The temperature of the parts, in °C. A width counts from 25 °C."""
    supply: Annotated[tuple[float | str, float | str], _range("supply")] | None = None
    """The change of both supplies together, as a share; or a range in volts, such as `["14V", "16V"]`."""


class At(Table):
    """What it leaves out is at its usual value, or as near to that as the conditions allow."""

    level: Annotated[float, _one("level")] | None = None
    """The level of all sources together, in dB about their own."""
    balance: Annotated[tuple[Annotated[float, _one("balance")], ...], Field(min_length=1)] | None = None
    """A list with a further level for each source, in dB."""
    mixing: Annotated[tuple[tuple[Annotated[float, _one("mixing")], ...], ...], BeforeValidator(matrix_rows)] | None = (
        None
    )
    """A matrix of the shares by which the entries of the mixing matrix change."""
    temperature: Annotated[float, _one("temperature")] | None = None
    """The temperature of the parts, in °C."""
    supply: Annotated[float | str, _one("supply")] | None = None
    """The change of both supplies as a share, or their value in volts, such as `"9V"`."""


@dataclass(frozen=True, eq=False)
class Space:
    """A point is a vector: the level, each balance, each entry of the mixing, the temperature and the supply."""

    shapes: dict[str, tuple[int, ...]]
    volts: float | None  # Of the parts' own supply.
    conditions: Conditions

    @classmethod
    def of(cls, conditions: Conditions, paths: tuple[int, ...], volts: float | None) -> "Space":
        """`paths` is the shape of the mixing, and (0, 0) for a recording."""
        space = cls({key: {"balance": paths[1:], "mixing": paths}.get(key, ()) for key in _KEYS}, volts, conditions)
        _ = space.bounds
        return space

    @functools.cached_property
    def places(self) -> dict[str, slice]:
        ends = np.cumsum([0, *(np.prod(shape, dtype=int) for shape in self.shapes.values())]).tolist()
        return {key: slice(*ends[k : k + 2]) for k, key in enumerate(self.shapes)}

    @functools.cached_property
    def _usual(self) -> Floats:
        return np.concatenate([np.full(self.shapes[key], each[1]).ravel() for key, each in _KEYS.items()])

    @functools.cached_property
    def bounds(self) -> Floats:
        """The lowest point and the highest."""
        bounds = np.tile(self._usual, (2, 1))
        for key, ends in ((key, ends) for key, ends in self.conditions if ends):
            bounds[:, self.places[key]] = np.sort([self._numbers("conditions", key, end) for end in ends])[:, None]
        return bounds

    @property
    def free(self) -> NDArray[np.intp]:
        """The coordinates that have a range."""
        return np.flatnonzero(self.bounds[0] < self.bounds[1])

    @property
    def nominal(self) -> Floats:
        return np.clip(self._usual, *self.bounds)

    def _numbers(self, table: str, key: str, value: Any) -> Any:
        if 0 in self.shapes[key]:
            raise KeyProblem(f"{table}.{key}", "needs known sources, which a recording lacks. Remove it.")
        if not isinstance(value, str):
            return value
        if not self.volts:
            raise KeyProblem(f"{table}.{key}", 'is in volts, and these parts state no supply. Write a share, as "5%".')
        try:
            return _value(key, quantities.parse(value, "V") / self.volts - 1)
        except InputError:
            raise KeyProblem(f"{table}.{key}", f"is too far from the parts' ±{self.volts:g} V.") from None

    def point(self, at: At) -> Floats:
        point = self.nominal
        for key, value in ((key, value) for key, value in at if value is not None):
            if np.shape(numbers := self._numbers("at", key, value)) != self.shapes[key]:
                size = " by ".join(map(str, self.shapes[key]))
                raise KeyProblem(
                    f"at.{key}", f"needs {size} entries, as in {np.zeros(self.shapes[key], int).tolist()}."
                )
            point[self.places[key]] = np.ravel(numbers)
        return point

    def at(self, point: Floats) -> dict[str, Any]:
        """The reverse, for the keys that have a range or are not at their usual value."""
        named = (key for key, place in self.places.items() if (point[place] != self._usual[place]).any())
        keys = {*named, *(key for key, ends in self.conditions if ends)}
        return {
            key: point[self.places[key]].reshape(shape).tolist() for key, shape in self.shapes.items() if key in keys
        }

    def columns(self, points: Floats) -> dict[str, Floats]:
        """Each coordinate that has a range, by its name."""
        names = [
            "_".join([key, *(str(k + 1) for k in index)])
            for key, shape in self.shapes.items()
            for index in np.ndindex(shape)
        ]
        return {names[k]: points[:, k] for k in self.free}

    def within(self, shares: Floats) -> Floats:
        """The points (point, coordinate) at those shares (point, free coordinate) of the way across the ranges."""
        points, (low, high) = np.tile(self.nominal, (len(shares), 1)), self.bounds[:, self.free]
        points[:, self.free] = np.clip(np.round(low + shares * (high - low), 4), low, high)  # Short enough to type.
        return points

    def drawn(self, seed: int, trials: NDArray[np.int64]) -> Floats:
        """Uniformly in each range. Trial 0 is at the nominal point, so that a single run is."""
        draw = Trials(seed, trials)
        shares = np.array([draw("conditions", str(k), _UNIFORM, "") for k in self.free]).reshape(-1, len(trials))
        return np.where(trials[:, None] == 0, self.nominal, self.within(shares.T))

    def spanning(self, count: int) -> Floats:
        """Shares for `within` at that many corners, or all of them: the first points of Sobol's sequence, rounded."""
        from scipy.stats import qmc

        size = min(count, 2 ** len(self.free))
        return np.floor(2 * qmc.Sobol(len(self.free), scramble=False).random(size))

    def ambient(self, points: Floats) -> Ambient:
        """For one point, or for (point, coordinate). What has no range is one number."""
        places = (self.places[key].start for key in ("temperature", "supply"))
        values: list[Any] = [points[:, k] if points.ndim > 1 and k in self.free else points.item(k) for k in places]
        return Ambient(*values)

    def factors(self, points: Floats, stimulus: Stimulus) -> Floats:
        """On the stimulus's matrix, as (point, channel, wave). Sensors' noise and offsets stay as they are."""
        level, balance, mixing = (points[:, self.places[key]] for key in ("level", "balance", "mixing"))
        gains = np.repeat(10 ** ((level + balance if balance.size else level)[:, None] / 20), stimulus.channels, 1)
        if balance.size:
            gains[:, : self.shapes["mixing"][0]] *= 1 + mixing.reshape(-1, *self.shapes["mixing"])
        factors, origins = np.ones((len(points), *stimulus.matrix.shape)), stimulus.origins
        factors[..., : len(origins)] = gains[..., origins] if balance.size else gains
        return factors


def _shown(key: str, value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(_shown(key, each) for each in value)}]"
    unit = _KEYS[key][0]
    return f"{value:{'+' * (unit == 'dB')}.3g} {unit}" if unit else f"{100 * value:+.3g}%"


def described(at: dict[str, Any]) -> str:
    return ", ".join(f"{key} {_shown(key, value)}" for key, value in at.items())
