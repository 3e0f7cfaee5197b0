"""The `[solver]` and `[discrete]` tables."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from analogbss.schema import AnyCase, Duration, KeyProblem, Number, Table

FEWEST_BITS, MOST_BITS = 4, 32
WORD_ROLES = ("input", "signal", "weight", "update")

Bits = Annotated[int, Field(ge=FEWEST_BITS, le=MOST_BITS)]


class Solver(Table):
    """How accurately the engines work."""

    method: Annotated[Literal["rk45", "rk23", "dop853", "radau", "bdf", "lsoda"], AnyCase] = "rk45"
    """The method of SciPy's `solve_ivp` that the `ode` engine uses."""
    tolerance: Annotated[Number, Field(ge=1e-8, le=0.1)] = 1e-4
    """The error allowed in the weights over a whole run, as a share of the peak weight."""
    samples: Annotated[int, Field(ge=100, le=10_000_000)] | None = None
    """How many samples a trace stores. By default it is about 5,000, or four for each sample of a file, up to
    250,000."""


class Discrete(Table):
    """The rule as an update at a fixed step, in floating point or in integers."""

    step: Duration | None = None
    """The time between updates, in seconds. By default it is halved until the result agrees with the ODE. With
    `bits` it is the longest that does, since a short step needs long words."""
    bits: Bits | None = None
    """The length of every word. With it the update is done in integers, and without it in floating point."""
    input_bits: Bits | None = None
    """Another length for the inputs, as the converter gives them. It needs `bits`."""
    signal_bits: Bits | None = None
    """Another length for the outputs, and for the products, sums and filter states that lead to them. It needs
    `bits`."""
    weight_bits: Bits | None = None
    """Another length for the weights, as the multipliers read them. It needs `bits`."""
    update_bits: Bits | None = None
    """Another length for all that serves only learning: the shapes, their products and their sums. It needs `bits`."""
    guard_bits: Annotated[int, Field(ge=0, le=12)] = 0
    """Further low bits in the accumulators of the weights."""
    rounding: Annotated[Literal["nearest", "truncate"], AnyCase] = "nearest"
    """How a result is shortened. `truncate` drops the low bits of a two's complement word."""
    range: Annotated[Number, Field(ge=2**-10, le=2**20)] | None = None
    """A power of two. Every node then spans ± this, as in a DSP with one Q format. By default each has its own
    range."""

    @property
    def role_bits(self) -> dict[str, int]:
        """For the roles that have a length of their own."""
        return {role: bits for role in WORD_ROLES if (bits := getattr(self, f"{role}_bits"))}

    @model_validator(mode="after")
    def _roles_need_bits(self) -> Self:
        if self.role_bits and not self.bits:
            key = f"{next(iter(self.role_bits))}_bits"
            raise KeyProblem(key, "needs discrete.bits, the length of the other words. Set that, or remove this.")
        return self

    @model_validator(mode="after")
    def _binary_range(self) -> Self:
        if self.range and not math.log2(self.range).is_integer():
            raise KeyProblem("range", f"must be a power of two, such as {2.0 ** math.ceil(math.log2(self.range)):g}.")
        return self
