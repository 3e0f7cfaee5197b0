"""Prints expressions of vectors and matrices as machine code.

A vector is one value, however long. A matrix is worked out a row at a time, and is stored only where it must be.
"""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from analogbss.circuit import expression as ex
from analogbss.circuit.expression import Expression
from analogbss.codegen.elimination import LinearSystem
from analogbss.jit import functions
from analogbss.jit.kernel import Kernel
from analogbss.jit.values import DOUBLE, INTEGER, Number, Pointer

ELEMENTWISE: dict[str, Callable[..., Number]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negate": operator.neg,
    "node": lambda value: value,
    "abs": abs,
    "tanh": functions.tanh,
    "sign": functions.sign,
    "exp": functions.exp,
    "ramp": lambda value: functions.maximum(0.0, value),
    "saturate": lambda value: functions.clip(value, -1.0, 1.0),
    "power": lambda base, exponent: base.intrinsic("pow", exponent),
}


def scalar(expression: Expression, symbols: Mapping[str, Number], printers: Mapping[str, Any] = ELEMENTWISE) -> Number:
    """An expression of scalars, each of which may be a vector of lanes."""
    found: dict[Expression, Number] = {}
    for node in ex.nodes_of(expression):
        if node.operands:
            found[node] = printers[node.op](*(found[operand] for operand in node.operands))
        else:
            found[node] = symbols[node.value] if node.op == "symbol" else node.value
    return found[expression]


def factored(node: Expression) -> Expression:
    """A product with a sum of diagonal and outer matrices, in n² operations in place of n³."""
    if node.op == "matmul" and len(node.shape) == 2:
        a, b = node.operands
        if _thin(a):
            return _distributed(
                a, lambda v: ex.outer(v, ex.number(1.0, b.shape[1:])) * b, lambda u, v: ex.outer(u, v @ b)
            )
        if _thin(b):
            return _distributed(b, lambda v: a * v, lambda u, v: ex.outer(a @ u, v))
    return node


def _thin(matrix: Expression) -> bool:
    whole = [operand for operand in matrix.operands if operand.shape or matrix.op != "multiply"]
    linear = matrix.op in ("add", "subtract", "negate") or (matrix.op == "multiply" and len(whole) == 1)
    return matrix.op in ("diag", "outer") or (
        linear and all(each.shape == matrix.shape and _thin(each) for each in whole)
    )


def _distributed(
    matrix: Expression, diagonal: Callable[..., Expression], outer: Callable[..., Expression]
) -> Expression:
    if matrix.op in ("diag", "outer"):
        return (diagonal if matrix.op == "diag" else outer)(*matrix.operands)
    operands = [_distributed(each, diagonal, outer) if each.shape else each for each in matrix.operands]
    return -operands[0] if matrix.op == "negate" else ex.elementwise(matrix.op, *operands)


class Arrays:
    """Evaluates expressions whose symbols lie at the given `places`, row after row."""

    def __init__(self, kernel: Kernel, places: Mapping[str, Pointer], *wanted: Expression) -> None:
        self.kernel, self.places = kernel, places
        self.values: dict[Expression, Number] = {}
        self.stored: dict[Expression, Pointer] = {}
        for node in ex.nodes_of(*wanted):
            if node.op == "symbol":
                self.stored[node] = places[node.value]
            if len(node.shape) < 2:
                self.values[node] = kernel.constant(self._vector(node), DOUBLE, _width(node))
                if node.op != "symbol":  # For a loop to take entries from. LLVM drops it if none does.
                    self.stored[node] = self.store(node, kernel.array(_width(node)))
            elif node.op in ("matmul", "transpose", "stack"):
                self.stored[node] = self._matrix(node)

    def store(self, node: Expression, place: Pointer) -> Pointer:
        for i in self.kernel.each(0, node.shape[0] if len(node.shape) == 2 else 1):
            place.store(i * _width(node), self.row(node, i), _width(node))
        return place

    def row(self, node: Expression, i: Number, known: dict[Expression, Number] | None = None) -> Number:
        """A scalar or a vector stands for each row."""
        known = {} if known is None else known
        if node in self.values:
            return self.values[node]
        if node not in known:
            known[node] = self.kernel.constant(
                self._row(node, i if node.shape[0] > 1 else 0, known), DOUBLE, _width(node)
            )
        return known[node]

    def _row(self, node: Expression, i: Number, known: dict[Expression, Number]) -> Number:
        if node in self.stored:
            return self.stored[node].load(i * _width(node), _width(node))
        if node.op == "number":
            return node.value
        a = node.operands[0]
        if node.op == "outer":
            return self._entry(a, i) * self.values[node.operands[1]]
        if node.op in ("diag", "offdiag"):
            on = self.kernel.counting(_width(node)).equals(self.kernel.constant(i, INTEGER))
            whole = self.row(a, i, known)
            return functions.where(on, whole, 0.0) if node.op == "diag" else functions.where(on, 0.0, whole)
        return ELEMENTWISE[node.op](*(self.row(operand, i, known) for operand in node.operands))

    def _entry(self, vector: Expression, i: Number) -> Number:
        if vector.op == "number":
            return vector.value
        return self.values[vector][i] if isinstance(i, int) else self.stored[vector][i]

    def _vector(self, node: Expression) -> Number:
        a, b = (*node.operands, node, node)[:2]
        match node.op:
            case "number":
                return node.value
            case "symbol":
                return self.stored[node].load(0, _width(node))
            case "index":
                return self.row(a, node.value) if node.shape else self._entry(a, node.value)
            case "stack":
                return self._gathered(len(node.operands), lambda i: self.values[node.operands[i]], unrolled=True)
            case "diagonal":
                whole = self.store(a, self.kernel.array(_width(a) ** 2))
                return self._gathered(_width(a), lambda i: whole[i * (_width(a) + 1)])
            case "sum":
                return functions.total(self._summed(a.shape[0] if len(a.shape) == 2 else 1, a, lambda i: 1.0))
            case "matmul" if len(b.shape) == 2:
                return self._summed(b.shape[0], b, lambda p: self._entry(a, p))
            case "matmul":
                return self._gathered(_width(node), lambda i: functions.total(self.row(a, i) * self.values[b]))
            case "solve":
                return self._solution(a, b)
        return ELEMENTWISE[node.op](*(self.values[operand] for operand in node.operands))

    def _gathered(self, count: int, entry: Callable[[Any], Number], unrolled: bool = False) -> Number:
        place = self.kernel.array(count)
        for i in range(count) if unrolled else self.kernel.each(0, count):
            place[i] = entry(i)
        return place.load(0, count)

    def _summed(self, count: int, matrix: Expression, gain: Callable[[Any], Number]) -> Number:
        total = self.kernel.variable(gain(0) * self.row(matrix, 0), DOUBLE, _width(matrix))
        for p in self.kernel.each(1, count):
            total.value += gain(p) * self.row(matrix, p)
        return total.value

    def _matrix(self, node: Expression) -> Pointer:
        kernel, (rows, columns), a = self.kernel, node.shape, node.operands[0]
        place = kernel.array(rows * columns)
        if node.op == "stack":
            for i, operand in enumerate(node.operands):
                place.store(i * columns, self.values[operand], columns)
            return place
        first, width = self.stored.get(a) or self.store(a, kernel.array(a.shape[0] * a.shape[1])), a.shape[1]
        for i in kernel.each(0, rows):
            if node.op == "matmul":
                row = self._summed(width, node.operands[1], lambda p, i=i: first[i * width + p])  # type: ignore[misc]
                place.store(i * columns, row, columns)
            for j in kernel.each(0, columns) if node.op == "transpose" else ():
                place[i * columns + j] = first[j * width + i]
        return place

    def _solution(self, matrix: Expression, right: Expression) -> Number:
        n = matrix.shape[0]
        system = LinearSystem(self.kernel, n, DOUBLE)
        for i in self.kernel.each(0, n):
            if system.columns > n:
                system.set_entry(i, system.columns - system.pack, 0.0, system.pack)
            system.set_entry(i, 0, self.row(matrix, i), n)
        system.right.store(0, self.values[right], n)
        determinant, _ = system.solve()
        return functions.where(determinant > 0.0, system.right.load(0, n), float("nan"))


def _width(node: Expression) -> int:
    return node.shape[-1] if node.shape else 1
