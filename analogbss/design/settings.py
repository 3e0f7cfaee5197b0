"""The `[solver]` and `[discrete]` tables."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from analogbss.schema import AnyCase, Duration, KeyProblem, Number, Table

FEWEST_BITS, MOST_BITS = 4, 32
WORD_ROLES = ("input", "signal", "weight", "update")

Bits = Annotated[int, Field(ge=FEWEST_BITS, le=MOST_BITS)]


class Solver(Table):
    """`tolerance` is the error allowed in the weights over a whole run, as a share of the peak weight."""

    method: Annotated[Literal["rk45", "rk23", "dop853", "radau", "bdf", "lsoda"], AnyCase] = "rk45"
    tolerance: Annotated[Number, Field(ge=1e-8, le=0.1)] = 1e-4
    samples: Annotated[int, Field(ge=100, le=10_000_000)] | None = None


class Discrete(Table):
    """With `bits`, the update is done in integers. `range` gives every node one format in place of its own.

    A key such as `input_bits` gives the words of one role another length.
    """

    step: Duration | None = None
    bits: Bits | None = None
    input_bits: Bits | None = None
    signal_bits: Bits | None = None
    weight_bits: Bits | None = None
    update_bits: Bits | None = None
    guard_bits: Annotated[int, Field(ge=0, le=12)] = 0
    rounding: Annotated[Literal["nearest", "truncate"], AnyCase] = "nearest"
    range: Annotated[Number, Field(ge=2**-10, le=2**20)] | None = None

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
