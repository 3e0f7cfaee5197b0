"""The expression graph in which learning rules and the laws of blocks are written.

An expression is a scalar, a vector or a matrix, and broadcasts as in NumPy. Equal expressions are one node of the
graph, so whatever is printed from it builds a common term once.
"""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

Dimensions = tuple[int, ...]


class ShapeError(ValueError):
    """Operands that do not fit together. The parser adds where."""


class Expression:
    """`value` is a number's value, a symbol's or a shape's name, or an index.

    `symbols` are the names that it depends on, and `depth` the length of its longest chain of operations.
    """

    __slots__ = ("depth", "key", "op", "operands", "shape", "symbols", "value")
    __array_ufunc__ = None

    def __init__(self, op: str, operands: Sequence["Expression"], shape: Dimensions, value: Any = None) -> None:
        self.op, self.operands, self.shape, self.value = op, tuple(operands), shape, value
        keys = b"".join(operand.key for operand in operands)
        self.key: bytes = hashlib.blake2b(f"{op}{shape}{value!r}".encode() + keys, digest_size=16).digest()
        own = [value] if op == "symbol" else []
        self.symbols: frozenset[str] = frozenset(own).union(*(operand.symbols for operand in operands))
        self.depth: int = 1 + max((operand.depth for operand in operands), default=0)

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expression) and self.key == other.key

    def is_number(self, value: float) -> bool:
        return self.op == "number" and self.value == value

    def __add__(self, other: "Operand") -> "Expression":
        return elementwise("add", self, other)

    def __radd__(self, other: "Operand") -> "Expression":
        return elementwise("add", other, self)

    def __sub__(self, other: "Operand") -> "Expression":
        return elementwise("subtract", self, other)

    def __rsub__(self, other: "Operand") -> "Expression":
        return elementwise("subtract", other, self)

    def __mul__(self, other: "Operand") -> "Expression":
        return elementwise("multiply", self, other)

    def __rmul__(self, other: "Operand") -> "Expression":
        return elementwise("multiply", other, self)

    def __truediv__(self, other: "Operand") -> "Expression":
        return elementwise("divide", self, other)

    def __neg__(self) -> "Expression":
        return number(0.0 - self.value, self.shape) if self.op == "number" else apply("negate", self)

    def __matmul__(self, other: "Expression") -> "Expression":
        if not self.shape or not other.shape or self.shape[-1] != other.shape[0]:
            remedy = "Use * for a scalar" if not self.shape or not other.shape else "Its inner sizes must be equal"
            raise ShapeError(f"@ cannot multiply {described(self.shape)} by {described(other.shape)}. {remedy}")
        shape = self.shape[:-1] + other.shape[1:]
        return (
            number(0.0, shape)
            if self.is_number(0) or other.is_number(0)
            else Expression("matmul", (self, other), shape)
        )

    def __pow__(self, exponent: int) -> "Expression":
        """By squaring, which takes the fewest multipliers."""
        if exponent < 2:
            return self if exponent else number(1.0, self.shape)
        half = self ** (exponent // 2)
        return half * half * self if exponent % 2 else half * half

    def __getitem__(self, index: int) -> "Expression":
        """An entry or a row, counted from 0."""
        if self.op == "stack":
            return self.operands[index]
        return (
            number(self.value, self.shape[1:])
            if self.op == "number"
            else Expression("index", (self,), self.shape[1:], index)
        )

    @property
    def T(self) -> "Expression":
        return Expression("transpose", (self,), self.shape[::-1]) if len(self.shape) == 2 else self


Operand = Expression | float


def described(shape: Dimensions) -> str:
    return ("a scalar", "a vector of {}", "a {}×{} matrix")[len(shape)].format(*shape)


def number(value: float, shape: Dimensions = ()) -> Expression:
    return Expression("number", (), shape, float(value))


def symbol(name: str, shape: Dimensions = ()) -> Expression:
    return Expression("symbol", (), shape, name)


def identity(n: int) -> Expression:
    return diag(number(1.0, (n,)))


def apply(function: str, operand: Expression, value: Any = None) -> Expression:
    """A function of each entry: negate, tanh, sign, abs, exp, or the design's `shape` of the name `value`.

    A block's law may also use `ramp`, which is max(x, 0), and `saturate`, which clips to ±1.
    A `node` is its operand, which a netlist gives a node of that name.
    """
    return Expression(function, (operand,), operand.shape, value)


def elementwise(op: str, first: Operand, second: Operand) -> Expression:
    """Adding 0 or multiplying by 1 leaves no trace, so an error that a part lacks costs nothing."""
    a, b = (each if isinstance(each, Expression) else number(each) for each in (first, second))
    try:
        shape = a.shape if a.shape == b.shape else np.broadcast_shapes(a.shape, b.shape)
    except ValueError:
        raise ShapeError(f"cannot {op} {described(a.shape)} and {described(b.shape)}") from None
    neutral = 0 if op in ("add", "subtract") else 1
    if op == "multiply" and (a.is_number(0) or b.is_number(0)):
        return number(0.0, shape)
    if b.is_number(neutral) and a.shape == shape:
        return a
    if a.is_number(neutral) and b.shape == shape and op in ("add", "multiply", "subtract"):
        return -b if op == "subtract" else b
    return Expression(op, (a, b), shape)


def outer(a: Expression, b: Expression) -> Expression:
    a, b = (each if each.shape else stack([each]) for each in (a, b))
    if len(a.shape + b.shape) != 2:
        raise ShapeError(f"outer takes two vectors, not {described(a.shape)} and {described(b.shape)}")
    return Expression("outer", (a, b), a.shape + b.shape)


def diag(a: Expression) -> Expression:
    """The diagonal matrix of a vector, or the diagonal of a matrix."""
    return (
        Expression("diag", (a,), a.shape * 2) if len(a.shape) == 1 else Expression("diagonal", (a,), _side(a, "diag"))
    )


def offdiag(a: Expression) -> Expression:
    return Expression("offdiag", (a,), _side(a, "offdiag") * 2)


def _side(a: Expression, function: str) -> Dimensions:
    if len(a.shape) != 2 or a.shape[0] != a.shape[1]:
        raise ShapeError(f"{function} takes a square matrix, not {described(a.shape)}")
    return a.shape[:1]


def total(a: Expression) -> Expression:
    return Expression("sum", (a,), ()) if a.shape else a


def stack(entries: Sequence[Expression]) -> Expression:
    """Scalars make a vector, and equal vectors the rows of a matrix. Scalars and vectors together are joined."""
    shapes = {entry.shape for entry in entries}
    if () in shapes and len(shapes) > 1 and max(map(len, shapes)) == 1:
        return stack(
            [
                each
                for entry in entries
                for each in ([entry[k] for k in range(entry.shape[0])] if entry.shape else [entry])
            ]
        )
    if len(shapes) != 1 or len(entries[0].shape) > 1:
        found = " and ".join(map(described, sorted(shapes))) or "nothing"
        raise ShapeError(f"brackets take scalars, or vectors of one length, not {found}")
    return Expression("stack", entries, (len(entries), *entries[0].shape))


def solve(matrix: Expression, right: Expression) -> Expression:
    """The solution of a feedback loop. It is NaN where the determinant is negative, since the loop would latch."""
    return Expression("solve", (matrix, right), right.shape)


_BUILDERS: dict[str, Callable[..., Expression]] = {
    "add": Expression.__add__,
    "subtract": Expression.__sub__,
    "multiply": Expression.__mul__,
    "divide": Expression.__truediv__,
    "negate": Expression.__neg__,
    "matmul": Expression.__matmul__,
}


def rebuilt(expression: Expression, operands: Sequence[Expression]) -> Expression:
    """The same operation on other operands of the same shapes."""
    if tuple(operands) == expression.operands:
        return expression
    if expression.op in _BUILDERS:
        return _BUILDERS[expression.op](*operands)
    return Expression(expression.op, operands, expression.shape, expression.value)


def transformer(change: Callable[[Expression], Expression]) -> Callable[[Expression], Expression]:
    """A function that passes each node through `change`, from the leaves up, and each only once."""
    done: dict[Expression, Expression] = {}

    def transform(expression: Expression) -> Expression:
        if expression not in done:
            done[expression] = change(rebuilt(expression, [transform(operand) for operand in expression.operands]))
        return done[expression]

    return transform


def substituted(expression: Expression, replacements: Mapping[str, Expression]) -> Expression:
    return transformer(lambda node: replacements.get(node.value, node) if node.op == "symbol" else node)(expression)


def nodes_of(*expressions: Expression) -> list[Expression]:
    """Each once, and after its operands."""
    found: dict[Expression, None] = {}

    def visit(expression: Expression) -> None:
        if expression not in found:
            for operand in expression.operands:
                visit(operand)
            found[expression] = None

    for expression in expressions:
        visit(expression)
    return list(found)


_NUMPY: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": lambda a, b: np.where((a == 0) | (b == 0), 0.0, a * b),
    "divide": np.divide,
    "power": np.power,
    "negate": np.negative,
    "node": np.positive,
    "matmul": np.matmul,
    "outer": np.outer,
    "transpose": np.transpose,
    "diag": np.diag,
    "diagonal": np.diag,
    "offdiag": lambda a: np.where(np.eye(len(a)), 0.0, a),
    "sum": np.sum,
    "stack": lambda *entries: np.array(entries),
    "tanh": np.tanh,
    "sign": np.sign,
    "abs": np.abs,
    "exp": np.exp,
}


def evaluate(expression: Expression, values: Mapping[str, Any]) -> np.ndarray:
    """With NumPy. What depends on a symbol that has no value is NaN, unless it is multiplied by zero."""
    found: dict[Expression, Any] = {}
    with np.errstate(all="ignore"):
        for node in nodes_of(expression):
            operands = [found[operand] for operand in node.operands]
            if node.op in _NUMPY:
                found[node] = _NUMPY[node.op](*operands)
            elif node.op == "index":
                found[node] = operands[0][node.value]
            else:
                known = node.value if node.op == "number" else values.get(node.value) if node.op == "symbol" else None
                found[node] = np.full(node.shape, np.nan if known is None else known, float)
    return np.asarray(found[expression], float)


def derivative(expression: Expression, name: str) -> Expression:
    """Of a scalar made by sums and products, with respect to a scalar symbol."""
    if name not in expression.symbols or expression.op == "symbol":
        return number(name in expression.symbols)
    slopes = [derivative(operand, name) for operand in expression.operands]
    if expression.op == "node":
        return slopes[0]
    if expression.op == "multiply":
        return slopes[0] * expression.operands[1] + expression.operands[0] * slopes[1]
    return {op: _BUILDERS[op] for op in ("add", "subtract", "negate")}[expression.op](*slopes)
