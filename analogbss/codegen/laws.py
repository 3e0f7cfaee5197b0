"""A network's equation as a piece of any kernel: from its inputs and its state to its outputs and its slopes."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from analogbss.circuit import expression as ex
from analogbss.circuit.expression import Expression
from analogbss.circuit.rules.rule import INPUTS, RATE
from analogbss.codegen.arrays import Arrays, factored
from analogbss.jit.kernel import Kernel
from analogbss.jit.values import Number, Pointer


class Operands(NamedTuple):
    """`callee` is the law's own `address`, and `eta` the rate in force. It fills in `y` and `slopes`, in 1/s."""

    callee: Number
    x: Pointer
    state: Pointer
    constants: Pointer
    eta: Number
    y: Pointer
    slopes: Pointer


class Law(Protocol):
    """Its structure alone, which is all that its code depends on. The state is one vector, of `size` entries."""

    @property
    def channels(self) -> int: ...
    @property
    def outputs(self) -> int: ...
    @property
    def size(self) -> int: ...
    @property
    def address(self) -> int:
        """Of the function that it calls, if any. The kernel is given that as `callee`."""
        ...

    def write(self, kernel: Kernel, at: Operands) -> Number:
        """Returns its measure of the sample's size, if it has one."""
        ...


@dataclass(frozen=True)
class GraphLaw:
    """`motions` are those of the states, and `sizes` those of the constants, in the order in which they lie."""

    channels: int
    output: Expression
    motions: tuple[tuple[str, Expression], ...]
    sizes: tuple[tuple[str, int], ...]
    measure: Expression | None = None
    address = 0

    @property
    def outputs(self) -> int:
        return math.prod(self.output.shape)

    @property
    def size(self) -> int:
        return sum(math.prod(motion.shape) for _, motion in self.motions)

    def softened(self, width: float) -> "GraphLaw":
        """With a ramp of that width either way in place of each sign."""
        soften = ex.transformer(
            lambda node: ex.apply("saturate", node.operands[0] / width) if node.op == "sign" else node
        )
        return replace(self, motions=tuple((name, soften(motion)) for name, motion in self.motions))

    def place_of(self, constant: str) -> slice:
        return _laid_out(self.sizes)[constant]

    def write(self, kernel: Kernel, at: Operands) -> Number:
        _, x, state, constants, eta, y, slopes = at
        states = _laid_out(tuple((name, math.prod(motion.shape)) for name, motion in self.motions))
        places = {name: constants + place.start for name, place in _laid_out(self.sizes).items()}
        places |= {name: state + place.start for name, place in states.items()} | {INPUTS: x, RATE: kernel.array(1)}
        places[RATE][0] = eta
        wanted = self.output, self.measure or ex.number(0.0), *(motion for _, motion in self.motions)
        output, measure, *motions = map(ex.transformer(factored), wanted)
        arrays = Arrays(kernel, places, output, measure, *motions)
        arrays.store(output, y)
        for motion, place in zip(motions, states.values(), strict=True):
            arrays.store(motion, slopes + place.start)
        return arrays.values[measure]


def _laid_out(sizes: tuple[tuple[str, int], ...]) -> dict[str, slice]:
    ends = np.cumsum([size for _, size in sizes]).tolist()
    return {name: slice(end - size, end) for (name, size), end in zip(sizes, ends, strict=True)}


@dataclass(frozen=True)
class CompiledLaw:
    """Calls a function from `ab.law`. The first constant is the design's rate, at which filter states always move."""

    function: Any
    channels: int
    outputs: int
    shape: tuple[int, ...]
    constants: tuple[int, ...]
    learns: bytes

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def _work(self) -> tuple[int, int]:
        return max(self.shape) + 4, self.shape[1]

    @property
    def address(self) -> int:
        return _adapter(self).address

    def write(self, kernel: Kernel, at: Operands) -> Number:
        callee, x, state, constants, eta, y, slopes = at
        work = kernel.array(math.prod(self._work))
        for array, size in ((slopes, self.size), (work, math.prod(self._work))):
            for k in kernel.range(0, size):
                array[k] = 0.0
        kernel.call(callee, x, state, constants + 1, y, slopes, work)
        for k, learns in enumerate(self.learns):
            slopes[k] *= eta if learns else constants[0]
        return 0.0


@functools.cache
def _adapter(law: CompiledLaw) -> Any:
    """The law as a C function of six arrays."""
    import numba
    from numba import carray

    function, inputs, outputs = law.function, law.channels, law.outputs
    shape, given, work = law.shape, law.constants, law._work

    @numba.cfunc(numba.void(*[numba.types.CPointer(numba.float64)] * 6))
    def adapter(x: Any, w: Any, constants: Any, y: Any, dw: Any, scratch: Any) -> None:
        function(
            carray(x, inputs),
            carray(w, shape),
            carray(constants, given),
            carray(y, outputs),
            carray(dw, shape),
            carray(scratch, work),
        )

    return adapter
