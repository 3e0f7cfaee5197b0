"""One function of machine code in the making: its arguments, variables, branches and loops, as LLVM's text."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from analogbss.jit.values import DOUBLE, FLAG, INTEGER, Number, Pointer, Value, converted, kind_of, type_of

ENTRY = "kernel"
_MOST_UNROLLED = 4


class Variable:
    """A value that can be assigned in branches and loops. LLVM keeps it in a register."""

    def __init__(self, kernel: "Kernel", start: Number, kind: str, width: int) -> None:
        self._kernel, self._kind, self._width = kernel, kind, width
        self._place = kernel.reserve(type_of(kind, width))
        self.value = start

    @property
    def value(self) -> Number:
        name = self._kernel.assign(f"load {type_of(self._kind, self._width)}, ptr {self._place}")
        return Value(self._kernel, name, self._kind, self._width)

    @value.setter
    def value(self, number: Number) -> None:
        self._kernel.write(f"store {converted(self._kernel, number, self._kind, self._width)}, ptr {self._place}")


class Record:
    """The fields of a NumPy record of 8-byte numbers, as attributes. `save` writes them back."""

    _fields: dict[str, tuple[Variable, Pointer]]

    def __init__(self, kernel: "Kernel", address: Pointer, dtype: np.dtype) -> None:
        places = {name: (address + k).viewed_as(kind_of(dtype[name])) for k, name in enumerate(dtype.names or ())}
        vars(self)["_fields"] = {name: (kernel.variable(place[0]), place) for name, place in places.items()}

    def __getattr__(self, name: str) -> Number:
        return self._fields[name][0].value

    def __setattr__(self, name: str, number: Number) -> None:
        self._fields[name][0].value = number

    def save(self) -> None:
        for variable, place in self._fields.values():
            place[0] = variable.value


class Loop:
    def __init__(self, kernel: "Kernel") -> None:
        self._kernel, self.start, self.end = kernel, kernel.label(), kernel.label()

    def leave_if(self, condition: Number) -> None:
        self._kernel.jump_if(condition, self.end)

    def repeat_if(self, condition: Number) -> None:
        self._kernel.jump_if(condition, self.start)


class Kernel:
    """Arguments are declared in the order in which the caller passes them. The function returns an integer."""

    def __init__(self) -> None:
        self.arguments: list[Value | Pointer] = []
        self._stack: list[str] = []
        self._body: list[str] = []
        self._declarations: dict[str, None] = {}
        self._names = 0

    def array_argument(self, kind: str = DOUBLE) -> Pointer:
        self.arguments.append(pointer := Pointer(self, f"%{self.label()}", kind))
        return pointer

    def argument(self, kind: str = INTEGER) -> Value:
        self.arguments.append(value := Value(self, f"%{self.label()}", kind))
        return value

    def array(self, size: int, kind: str = DOUBLE) -> Pointer:
        """On the stack. A small one that is indexed only by Python numbers lives in registers."""
        return Pointer(self, self.reserve(f"[{size} x {kind}], align 64"), kind)

    def variable(self, start: Number, kind: str | None = None, width: int = 1) -> Variable:
        if kind is None and isinstance(start, Value):
            return Variable(self, start, start.kind, start.width)
        plain = FLAG if isinstance(start, bool) else INTEGER if isinstance(start, int) else DOUBLE
        return Variable(self, start, kind or plain, width)

    def constant(self, number: Number, kind: str = DOUBLE, width: int = 1) -> Value:
        return converted(self, number, kind, width)

    def counting(self, width: int) -> Value:
        """The vector 0, 1, 2 and so on."""
        text = ", ".join(f"{INTEGER} {k}" for k in range(width))
        return Value(self, f"<{text}>" if width > 1 else "0", INTEGER, width)

    @contextmanager
    def when(self, condition: Number, rarely: bool = False) -> Iterator[None]:
        """Values that are made inside cannot be used after it, except through a variable or an array."""
        body, after = self.label(), self.label()
        weights = ', !prof !{!"branch_weights", i32 1, i32 200}' if rarely else ""
        self.write(f"br {self.constant(condition, FLAG)}, label %{body}, label %{after}{weights}\n{body}:")
        yield
        self.write(f"br label %{after}\n{after}:")

    @contextmanager
    def loop(self) -> Iterator[Loop]:
        """Repeats until it is left."""
        loop = Loop(self)
        self.write(f"br label %{loop.start}\n{loop.start}:")
        yield loop
        self.write(f"br label %{loop.start}\n{loop.end}:")

    def range(self, start: Number, stop: Number, step: int = 1) -> Iterator[Any]:
        """Yields once, with a counter that runs through the range when the code does."""
        counter = self.variable(start, INTEGER)
        with self.loop() as loop:
            index = counter.value
            loop.leave_if(index >= stop if step > 0 else index <= stop)
            yield index
            counter.value = index + step

    def each(self, start: Number, stop: Number, step: int = 1, most_unrolled: int = _MOST_UNROLLED) -> Iterator[Any]:
        """As `range`, but a short one of known length is unrolled, and yields Python numbers."""
        known = isinstance(start, int) and isinstance(stop, int) and len(range(start, stop, step)) <= most_unrolled
        return iter(range(start, stop, step)) if known else self.range(start, stop, step)

    def call(self, address: Value, *arguments: Pointer | Value) -> Value:
        """A C function that returns an integer. If it returns nothing, the result means nothing."""
        function = self.assign(f"inttoptr {address} to ptr")
        return Value(self, self.assign(f"call i64 {function}({', '.join(map(str, arguments))})"), INTEGER)

    def jump_if(self, condition: Number, label: str) -> None:
        after = self.label()
        self.write(f"br {self.constant(condition, FLAG)}, label %{label}, label %{after}\n{after}:")

    def label(self) -> str:
        self._names += 1
        return f"v{self._names}"

    def reserve(self, what: str) -> str:
        self._stack.append(f"{(name := '%' + self.label())} = alloca {what}")
        return name

    def assign(self, instruction: str) -> str:
        self._body.append(f"{(name := '%' + self.label())} = {instruction}")
        return name

    def write(self, instruction: str) -> None:
        self._body.append(instruction)

    def declare(self, declaration: str) -> None:
        self._declarations[f"declare {declaration}"] = None

    def text(self, result: Number) -> str:
        ending = f"ret {self.constant(0 if result is None else result, INTEGER)}"
        # Left alone, LLVM spills vectors across two cache lines.
        head = f"define i64 @{ENTRY}({', '.join(map(str, self.arguments))}) nounwind alignstack(64) {{"
        return "\n".join([*self._declarations, head, *self._stack, *self._body, ending, "}"])
