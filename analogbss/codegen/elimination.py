"""Solves a feedback loop's linear system in generated code, for one board or for a lane of each."""

from collections.abc import Iterator
from typing import Any

from analogbss.jit.functions import any_lane, maximum, where
from analogbss.jit.kernel import Kernel
from analogbss.jit.values import Number

_MOST_UNROLLED = 4
_PACK = 8
# A loop's matrix is I plus a feedback. Rows are exchanged only for a pivot that is small beside that I.
_SOUND_PIVOT = 0.25


class LinearSystem:
    """Gaussian elimination with threshold pivoting, on an augmented matrix of n rows.

    Each entry is a vector of `lanes`. With one lane, long rows are worked on in packs of columns.
    """

    def __init__(self, kernel: Kernel, n: int, kind: str, lanes: int = 1) -> None:
        self.kernel, self.n, self.kind, self.lanes = kernel, n, kind, lanes
        self.pack = _PACK if lanes == 1 and n > _MOST_UNROLLED else 1
        self.columns = (n + self.pack - 1) // self.pack * self.pack
        self.matrix, self.right = kernel.array(n * self.columns * lanes, kind), kernel.array(n * lanes, kind)

    def _each(self, start: Number, stop: Number, step: int = 1) -> Iterator[Any]:
        """Rows of a single pack are unrolled, and so stay in registers."""
        return self.kernel.each(
            start, stop, step, max(self.pack, _MOST_UNROLLED) * (self.n <= max(self.pack, _MOST_UNROLLED))
        )

    def entry(self, row: Number, column: Number, count: int = 1) -> Number:
        return self.matrix.load((row * self.columns + column) * self.lanes, count * self.lanes)

    def set_entry(self, row: Number, column: Number, value: Number, count: int = 1) -> None:
        self.matrix.store((row * self.columns + column) * self.lanes, value, count * self.lanes)

    def unknown(self, row: Number) -> Number:
        """The right-hand side, which `solve` turns into the solution."""
        return self.right.load(row * self.lanes, self.lanes)

    def set_unknown(self, row: Number, value: Number) -> None:
        self.right.store(row * self.lanes, value, self.lanes)

    def clear(self) -> None:
        for row in self._each(0, self.n):
            for column in self.kernel.each(0, self.columns, self.pack):
                self.set_entry(row, column, 0.0, self.pack)

    def solve(self) -> tuple[Number, Number]:
        """Returns the determinant, and the largest reciprocal of a pivot."""
        kernel, n = self.kernel, self.n
        determinant, largest = (kernel.variable(1.0, self.kind, self.lanes) for _ in range(2))
        inverses = kernel.array(n * self.lanes, self.kind)
        for first in range(0, n, self.pack) if self.pack > 1 else [0]:
            for k in self._each(first, min(first + self.pack, n) if self.pack > 1 else n):
                with kernel.when(any_lane(abs(self.entry(k, k)) < _SOUND_PIVOT), rarely=True):
                    determinant.value *= self._exchange_rows(k)
                pivot = self.entry(k, k)
                inverses.store(k * self.lanes, inverse := 1.0 / pivot, self.lanes)
                determinant.value, largest.value = determinant.value * pivot, maximum(abs(inverse), largest.value)
                self._eliminate(k, inverse, first)
        for k in self._each(n - 1, -1, -1):
            self.set_unknown(k, solved := self.unknown(k) * inverses.load(k * self.lanes, self.lanes))
            for i in self._each(0, k):
                self.set_unknown(i, self.unknown(i) - self.entry(i, k) * solved)
        return determinant.value, largest.value

    def _eliminate(self, k: Number, inverse: Number, first: int) -> None:
        """A pack may spoil columns that are finished with."""
        rest = self.columns - first
        upper, known = self.entry(k, first, rest) if self.pack > 1 else None, self.unknown(k)
        for i in self._each(k + 1, self.n):
            share = self.entry(i, k) * inverse
            self.set_unknown(i, self.unknown(i) - share * known)
            if self.pack > 1:
                self.set_entry(i, first, self.entry(i, first, rest) - share * upper, rest)
                continue
            for j in self._each(k + 1, self.n):
                self.set_entry(i, j, self.entry(i, j) - share * self.entry(k, j))

    def _exchange_rows(self, k: Number) -> Number:
        """Brings each lane's largest entry of column k up to row k. Returns the sign of the permutation."""
        parity = self.kernel.variable(1.0, self.kind, self.lanes)
        for i in self._each(k + 1, self.n):
            swap = (abs(self.entry(k, k)) < _SOUND_PIVOT) & (abs(self.entry(i, k)) > abs(self.entry(k, k)))
            parity.value = where(swap, -parity.value, parity.value)
            for j in self._each(0 if self.pack > 1 else k, self.columns, self.pack):
                upper, lower = self.entry(k, j, self.pack), self.entry(i, j, self.pack)
                self.set_entry(k, j, where(swap, lower, upper), self.pack)
                self.set_entry(i, j, where(swap, upper, lower), self.pack)
            upper, lower = self.unknown(k), self.unknown(i)
            self.set_unknown(k, where(swap, lower, upper))
            self.set_unknown(i, where(swap, upper, lower))
        return parity.value
