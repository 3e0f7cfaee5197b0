"""The odd functions f and g: as a key of the design file, as an expression, and as blocks."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from analogbss.circuit import expression as ex
from analogbss.circuit.diagram import Wiring
from analogbss.circuit.expression import Expression
from analogbss.errors import InputError
from analogbss.schema import AnyCase, KeyProblem, PositiveNumber, Table, plain_key, suggest
from analogbss.signals.waves import Floats

_EXPONENTS = {"sign": 0, "linear": 1, "signed-square": 2, "cube": 3}
_KINDS = (*_EXPONENTS, "tanh", "power")
DEFAULT_GAIN = 10.0


class Shape(Table):
    """amplitude · tanh(gain · y), or amplitude · |y|ᵖ sign y."""

    kind: Annotated[str, AnyCase]
    """`linear`, `cube`, `signed-square`, `sign`, `tanh` or `power`."""
    gain: PositiveNumber | None = None
    """For `tanh` alone, the factor on its argument. By default it is 10."""
    exponent: Annotated[int, Field(ge=1, le=5)] | None = None
    """For `power` alone, the p of |y|ᵖ sign y."""
    amplitude: PositiveNumber | None = None
    """A factor on the result. By default it is 1."""

    @classmethod
    def expand(cls, value: Any) -> Any:
        if isinstance(value, dict) and set(map(plain_key, value)) == {"gain"}:  # Only a tanh has one.
            return {"kind": "tanh", **value}
        return {"kind": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _keys_suit_kind(self) -> Self:
        if self.kind not in _KINDS:
            raise InputError(f"{self.kind!r} is not a shape. {suggest(self.kind, _KINDS)}")
        if self.gain is not None and self.kind != "tanh":
            raise KeyProblem("gain", "belongs to tanh alone. Remove it.")
        if (self.exponent is None) == (self.kind == "power"):
            raise KeyProblem("exponent", 'goes with kind = "power", as in { kind = "power", exponent = 5 }.')
        return self

    @property
    def power(self) -> int | None:
        """p, or None for a tanh."""
        return None if self.kind == "tanh" else self.exponent or _EXPONENTS[self.kind]

    @property
    def steepness(self) -> float:
        return self.gain or DEFAULT_GAIN

    @property
    def size(self) -> float:
        return self.amplitude or 1.0

    @property
    def curve(self) -> tuple[int | None, float]:
        """All but its amplitude, which is a resistor's."""
        return self.power, self.steepness

    def __call__(self, y: Floats) -> Floats:
        curve = np.tanh(self.steepness * y) if self.power is None else np.abs(y) ** self.power * np.sign(y)
        return self.size * curve

    def wire(self, wiring: Wiring, name: str, y: str) -> str:
        """Add the blocks of its curve on node y, and return the node that carries the result."""
        power = self.power
        if power is None:
            return wiring.shape(name, "tanh", y, self.steepness)
        if power < 2:
            return y if power else wiring.shape(name, "sign", y)
        if power == 2:
            return wiring.multiply(name, wiring.shape(f"{name}_abs", "abs", y), y, "shape")
        square = wiring.multiply(f"{name}_sq", y, y, "shape")
        cube = wiring.multiply(name if power == 3 else f"{name}_cube", square, y, "shape")
        if power == 3:
            return cube
        rest = square if power == 5 else wiring.shape(f"{name}_abs", "abs", y)
        return wiring.multiply(name, rest, cube, "shape")


def powers_of(shapes: Sequence[Shape]) -> tuple[int | None, ...]:
    return tuple(dict.fromkeys(shape.power for shape in shapes))


def shaped(name: str, y: Expression, powers: Sequence[int | None], count: int) -> Expression:
    """For `count` shapes: the sum of the curves of these powers, each times an amplitude that is zero where an entry
    has another curve. So the same code serves any choice among them."""
    each, total = (count,) if count > 1 else (), ex.number(0.0, y.shape)
    for power in powers:
        if power is None:
            curve = ex.apply("tanh", ex.symbol(f"{name}.steepness", each) * y)
        else:
            curve = y**power if power % 2 else y ** (power - 1) * ex.apply("abs", y) if power else ex.apply("sign", y)
        total += ex.symbol(f"{name}.{power}", each) * curve
    return total


def shape_values(name: str, shapes: Sequence[Shape], powers: Sequence[int | None]) -> dict[str, Floats]:
    """Those of the symbols of `shaped`."""
    amplitudes = {f"{name}.{power}": [shape.size * (shape.power == power) for shape in shapes] for power in powers}
    return {
        key: np.array(each) for key, each in {f"{name}.steepness": [s.steepness for s in shapes], **amplitudes}.items()
    }
