"""Numbers and pointers in generated code. Each operator writes one LLVM instruction, and returns its result."""

import struct
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

FLOAT, DOUBLE, INTEGER, INDEX, FLAG = "float", "double", "i64", "i32", "i1"
_RANKS = {FLAG: 0, INDEX: 1, INTEGER: 2, FLOAT: 3, DOUBLE: 4}
_SUFFIXES = {FLOAT: "f32", DOUBLE: "f64"}
_BYTES = {FLOAT: 4, DOUBLE: 8, INTEGER: 8, INDEX: 4}

# A Value, or a Python number that is known while the code is written.
Number = Any


class Writer(Protocol):
    def assign(self, instruction: str) -> str: ...
    def write(self, instruction: str) -> None: ...
    def declare(self, declaration: str) -> None: ...


def kind_of(dtype: Any) -> str:
    return {"f4": FLOAT, "f8": DOUBLE, "i8": INTEGER, "i4": INDEX}[np.dtype(dtype).str[1:]]


def type_of(kind: str, width: int) -> str:
    return kind if width == 1 else f"<{width} x {kind}>"


class Value:
    """A scalar, or a vector of any `width`. Scalars and Python numbers mix freely with vectors.

    Only multiplications and additions may be fused: the engines rely on NaN, infinity and compensated sums.
    """

    __slots__ = ("kind", "name", "width", "writer")
    __array_ufunc__ = None

    def __init__(self, writer: Writer, name: str, kind: str, width: int = 1) -> None:
        self.writer, self.name, self.kind, self.width = writer, name, kind, width

    @classmethod
    def constant(cls, writer: Writer, number: float, kind: str, width: int = 1) -> "Value":
        if kind in _SUFFIXES:
            exact = float(np.float32(number)) if kind == FLOAT else float(number)
            text = "0x" + struct.pack(">d", exact).hex()
        else:
            text = str(int(number))
        return cls(writer, text if width == 1 else f"splat ({kind} {text})", kind, width)

    @property
    def type(self) -> str:
        return type_of(self.kind, self.width)

    @property
    def real(self) -> bool:
        return self.kind in _SUFFIXES

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def __bool__(self) -> bool:
        raise TypeError("A value is not known until the code runs. Branch with Kernel.when.")

    def result(self, instruction: str, kind: str | None = None, width: int | None = None) -> "Value":
        return Value(self.writer, self.writer.assign(instruction), kind or self.kind, width or self.width)

    def to(self, kind: str) -> "Value":
        if kind == self.kind:
            return self
        wider = _RANKS[kind] > _RANKS[self.kind]
        if self.real:
            cast = "fptosi" if kind not in _SUFFIXES else "fpext" if wider else "fptrunc"
        elif self.kind == FLAG:
            cast = "uitofp" if kind in _SUFFIXES else "zext"
        else:
            cast = "sitofp" if kind in _SUFFIXES else "sext" if wider else "trunc"
        return self.result(f"{cast} {self} to {type_of(kind, self.width)}", kind)

    def shuffled(self, places: Sequence[int | None], other: "Value | None" = None) -> "Value":
        """The entries at these places, which count on through `other`. None is any number."""
        if len(places) == 1:
            return self[places[0] or 0]
        source = f"{self}, {self.type} poison" if other is None else f"{self}, {other}"
        if self.width == 1:
            source = f"<1 x {self.kind}> {self.writer.assign(f'bitcast {self} to <1 x {self.kind}>')}"
            source += f", <1 x {self.kind}> poison"
        mask = ", ".join(f"i32 {'poison' if place is None else place}" for place in places)
        return self.result(f"shufflevector {source}, <{len(places)} x i32> <{mask}>", width=len(places))

    def __getitem__(self, place: int) -> "Value":
        return self if self.width == 1 else self.result(f"extractelement {self}, i32 {place}", width=1)

    def replaced(self, place: int, entry: Number) -> "Value":
        entry = converted(self.writer, entry, self.kind, 1)
        return entry if self.width == 1 else self.result(f"insertelement {self}, {entry}, i32 {place}")

    def intrinsic(self, name: str, *others: Number) -> "Value":
        operands = alike(self, *others)
        first = operands[0]
        function = f"{first.type} @llvm.{name}.{first.mangled}"
        self.writer.declare(f"{function}({', '.join([first.type] * len(operands))})")
        return first.result(f"call {function}({', '.join(map(str, operands))})")

    @property
    def mangled(self) -> str:
        return f"v{self.width}" * (self.width > 1) + _SUFFIXES[self.kind]

    def __add__(self, other: Number) -> Number:
        return self if _is(other, 0) else _arithmetic("add", self, other)

    def __sub__(self, other: Number) -> Number:
        return self if _is(other, 0) else _arithmetic("sub", self, other)

    def __rsub__(self, other: Number) -> Number:
        return _arithmetic("sub", other, self)

    def __mul__(self, other: Number) -> Number:
        return self if _is(other, 1) else other if _is(other, 0) else _arithmetic("mul", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Number) -> Number:
        return _arithmetic("div", self, other)

    def __rtruediv__(self, other: Number) -> Number:
        return _arithmetic("div", other, self)

    def __floordiv__(self, other: Number) -> Number:
        return _arithmetic("sdiv", self, other)

    def __mod__(self, other: Number) -> Number:
        return _arithmetic("urem", self, other)

    def __and__(self, other: Number) -> Number:
        return _arithmetic("and", self, other)

    def __or__(self, other: Number) -> Number:
        return _arithmetic("or", self, other)

    __rand__, __ror__ = __and__, __or__

    def __invert__(self) -> Number:
        return _arithmetic("xor", self, True)

    def __neg__(self) -> Number:
        return self.result(f"fneg {self}") if self.real else 0 - self

    def __abs__(self) -> Number:
        return self.intrinsic("fabs")

    def __lt__(self, other: Number) -> Number:
        return _compared("lt", self, other)

    def __le__(self, other: Number) -> Number:
        return _compared("le", self, other)

    def __gt__(self, other: Number) -> Number:
        return _compared("gt", self, other)

    def __ge__(self, other: Number) -> Number:
        return _compared("ge", self, other)

    def equals(self, other: Number) -> Number:
        return _compared("eq", self, other)


def _is(number: Number, wanted: int) -> bool:
    return not isinstance(number, Value) and number == wanted


def converted(writer: Writer, number: Number, kind: str, width: int) -> Value:
    if not isinstance(number, Value):
        return Value.constant(writer, number, kind, width)
    if number.width not in (1, width):
        raise TypeError(f"A vector of {number.width} cannot stand for one of {width}.")
    number = number.to(kind)
    return number if number.width == width else number.shuffled([0] * width)


def alike(*numbers: Number) -> list[Value]:
    """All in one type: that of the widest value, so that a scalar never raises the precision of a vector."""
    values = [number for number in numbers if isinstance(number, Value)]
    lead = max(values, key=lambda value: (value.real, value.width, _RANKS[value.kind]))
    fractional = not lead.real and any(isinstance(number, float) for number in numbers)
    kind, width = DOUBLE if fractional else lead.kind, max(value.width for value in values)
    return [converted(lead.writer, number, kind, width) for number in numbers]


def _arithmetic(operation: str, first: Number, second: Number) -> Value:
    a, b = alike(first, second)
    return a.result(f"f{operation} contract {a}, {b.name}" if a.real else f"{operation} {a}, {b.name}")


def _compared(relation: str, first: Number, second: Number) -> Value:
    """False where either is NaN."""
    a, b = alike(first, second)
    test = f"fcmp o{relation}" if a.real else f"icmp {'s' * (relation != 'eq')}{relation}"
    return a.result(f"{test} {a}, {b.name}", FLAG)


class Pointer:
    """An array of one kind of number, indexed with no check."""

    def __init__(self, writer: Writer, name: str, kind: str) -> None:
        self.writer, self.name, self.kind = writer, name, kind

    def __str__(self) -> str:
        return f"ptr {self.name}"

    def __add__(self, offset: Number) -> "Pointer":
        if _is(offset, 0):
            return self
        step = converted(self.writer, offset, INTEGER, 1)
        return Pointer(self.writer, self.writer.assign(f"getelementptr {self.kind}, {self}, {step}"), self.kind)

    def viewed_as(self, kind: str) -> "Pointer":
        return Pointer(self.writer, self.name, kind)

    def load(self, offset: Number = 0, width: int = 1) -> Value:
        name = self.writer.assign(f"load {type_of(self.kind, width)}, {self + offset}, align {_BYTES[self.kind]}")
        return Value(self.writer, name, self.kind, width)

    def store(self, offset: Number, number: Number, width: int = 1, whole: bool = False) -> None:
        """`whole` keeps LLVM from storing only the lanes that change, which is far slower."""
        value = converted(self.writer, number, self.kind, width)
        self.writer.write(f"store {'volatile ' * whole}{value}, {self + offset}, align {_BYTES[self.kind]}")

    __getitem__, __setitem__ = load, store
