"""A datapath as named integers and expressions, in the syntax that C and Verilog share.

Expressions are of signed 64-bit integers, and call the few functions that each language's template defines.
"""

import re
from typing import NamedTuple

from analogbss.circuit.diagram import ANNEAL, Diagram
from analogbss.engines.datapath import (
    TANH_BETWEEN_BITS,
    TANH_ENTRY_BITS,
    UNIT,
    Datapath,
    Kind,
    Operation,
    Register,
    Term,
)


class Statement(NamedTuple):
    """`name` takes `value`. The note says what the integer stands for."""

    name: str
    bits: int
    value: str
    note: str


class Port(NamedTuple):
    """Ports are named by position, and `node` is the variable that one feeds or shows."""

    name: str
    node: str
    bits: int
    fraction: int


class Accumulator(NamedTuple):
    """In a step it gains `change`; if it has a `pull`, it is a weight's, and gains that during a reset."""

    name: str
    register: Register
    change: str
    pull: str | None


def identifier(register: str) -> str:
    """Every name has a prefix, so that no node that a user has named can be a keyword or hide a function."""
    node, _, part = register.partition(".")
    return f"{part or 'n'}_{node}"


class Program:
    """A step is `before`, the solution of the `loop` if there is one, `after`, and then the accumulators."""

    def __init__(self, path: Datapath, diagram: Diagram) -> None:
        self.path = path
        # The elimination works in place, so the loop's registers are the cells of one array.
        self.cells = {name: f"loop[{i}][{j}]" for i, row in enumerate(path.loop) for j, name in enumerate(row)}
        self.inputs = [self._port(f"x{block.channel + 1}", block.name) for block in diagram.of_kind("input")]
        self.outputs = [self._port(f"y{i}", node) for i, node in enumerate(diagram.outputs, 1)]
        grid = ((i, j, node) for i, row in enumerate(diagram.weights, 1) for j, node in enumerate(row, 1))
        self.weights = [self._port(f"w{i}_{j}", node) for i, j, node in grid if node]

        stored = [each for each in path.operations if each.kind in (Kind.ACCUMULATE, Kind.FILTER)]
        self.accumulators = [self._accumulator(each) for each in stored]
        operations, needed = _needed(path, {*diagram.outputs, *diagram.weight_nodes, *self.cells})
        given = {UNIT, *(each.out for each in path.operations), *(block.name for block in path.ports)}
        self.read = {identifier(name) for name in needed}
        self.constants = [
            self._statement(name, str(register.initial))
            for name, register in path.registers.items()
            if name in needed and name not in given
        ]

        self.matrix = path.registers[path.loop[0][0]] if path.loop else None
        self.before: list[Statement] = []
        self.loop: list[Statement] = []
        self.after: list[Statement] = []
        statements = self.before
        for operation in operations:
            if operation.kind == Kind.SOLVE:
                statements = self.after
            elif operation.out in self.cells:
                self.loop.append(self._computed(operation))
            else:
                statements.append(self._computed(operation))

    @property
    def anneal(self) -> Statement | None:
        """Held between 0 and 1, since the products that it enters have no room for more."""
        if identifier(ANNEAL) not in self.read or all(block.name != ANNEAL for block in self.path.ports):
            return None
        one = self.path.registers[ANNEAL].initial
        return self._statement(ANNEAL, f"anneal < 0 ? 0 : anneal > {one} ? {one} : anneal")

    def calls(self, function: str) -> bool:
        values = [each.value for each in (*self.before, *self.loop, *self.after)]
        values += [text for each in self.accumulators for text in (each.change, each.pull or "")]
        return any(re.search(rf"\b{function}\(", value) for value in values)

    def _name(self, register: str) -> str:
        return self.cells.get(register) or identifier(register)

    def _port(self, name: str, node: str) -> Port:
        return Port(name, identifier(node), *self.path.registers[node][:2])

    def _statement(self, name: str, value: str) -> Statement:
        bits, fraction, _ = self.path.registers[name]
        return Statement(self._name(name), bits, value, f"over 2^{fraction}")

    def _computed(self, operation: Operation) -> Statement:
        kind, out, terms = operation
        bits, fraction, _ = self.path.registers[out]
        if kind == Kind.SIGN:
            value = _shifted(f"signum({self._product(terms[0])})", -fraction)
        elif kind == Kind.ABS:
            value = _shifted(f"magnitude({self._product(terms[0])})", terms[0].shift)
        elif kind == Kind.TANH:
            value = _shifted(f"tanh_lookup({self._sum(terms)})", TANH_ENTRY_BITS + TANH_BETWEEN_BITS - fraction)
        else:
            value = self._sum(terms)
        return self._statement(out, f"saturate({value}, {bits})")

    def _accumulator(self, operation: Operation) -> Accumulator:
        name, register = identifier(operation.out), self.path.registers[operation.out]
        m, shift = self.path.pull
        pull = _shifted(f"{m} * (start_{name} - {name})", shift) if m else "0"
        learns = operation.kind == Kind.ACCUMULATE
        return Accumulator(name, register, self._sum(operation.terms), pull if learns else None)

    def _product(self, term: Term) -> str:
        factors = [self._name(name) for name in (term.a, term.b) if name != UNIT]
        if abs(term.m) != 1 or not factors:
            factors.insert(0, str(abs(term.m)))
        return "-" * (term.m < 0) + " * ".join(factors)

    def _sum(self, terms: tuple[Term, ...]) -> str:
        return " + ".join(_shifted(self._product(term), term.shift) for term in terms).replace("+ -", "- ") or "0"


def _shifted(value: str, shift: int) -> str:
    if shift > 0:
        return f"down({value}, {min(shift, 64)})"  # By then nothing is left but the sign.
    return f"up({value}, {-shift})" if shift else value


def _needed(path: Datapath, shown: set[str]) -> tuple[list[Operation], set[str]]:
    """The operations short of the accumulators that something reads, and their registers. Compilers warn of others."""
    operations, needed = [], set(shown)
    for operation in reversed(path.operations):
        accumulates = operation.kind in (Kind.ACCUMULATE, Kind.FILTER)
        if accumulates or operation.out in needed:
            needed.update(name for term in operation.terms for name in (term.a, term.b))
            operations += [] if accumulates else [operation]
    return operations[::-1], needed
