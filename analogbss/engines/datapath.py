"""A network's diagram as integer operations on registers. The manual defines the arithmetic."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from analogbss.circuit.blocks import Block
from analogbss.circuit.diagram import ANNEAL, Diagram
from analogbss.design.design import Design
from analogbss.design.settings import WORD_ROLES
from analogbss.engines.blocks import ideal_run
from analogbss.errors import InputError

UNIT = "1"  # A register that always holds the integer 1.
COEFFICIENT_BITS = 16
MARGIN = 1.25  # A node's range is at least this many times its peak in the ideal network.
_UNKNOWN_PEAK = 10.0
_WIDEST_TERM = 55  # Bits. Sums of such terms stay inside the 64 that the engine computes with.

# tanh is read from a table of its argument from 0 to 8, with straight lines between the entries.
TANH_INDEX_BITS, TANH_BETWEEN_BITS, TANH_ENTRY_BITS = 7, 16, 30
TANH_TABLE = np.rint(np.tanh(np.arange(1025) / 2**TANH_INDEX_BITS) * 2**TANH_ENTRY_BITS).astype(np.int64)


class NoDatapathError(InputError):
    """No word length will do for this network. `why` says what fixed point lacks."""

    def __init__(self, why: str) -> None:
        super().__init__(f"discrete.bits: fixed point {why}. Remove bits, or that part of the design.")
        self.why = why

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return type(self), (self.why,)


class Kind(IntEnum):
    SUM, SIGN, ABS, TANH, SOLVE, ACCUMULATE, FILTER = range(7)


class Register(NamedTuple):
    """A signed integer of `bits` bits, which stands for itself over 2^fraction."""

    bits: int
    fraction: int
    initial: int = 0


class Term(NamedTuple):
    """m · a · b / 2^shift, for the registers a and b."""

    m: int
    a: str
    b: str
    shift: int


class Operation(NamedTuple):
    kind: Kind
    out: str
    terms: tuple[Term, ...]


@dataclass(frozen=True, eq=False)
class Datapath:
    """One step does the operations in order.

    Words have `bits` bits, but for those whose entry in `roles` is a key of `role_bits`.
    `ports` are the registers that are set before each step. `loop` is the augmented matrix that SOLVE works on.
    `pull` is the coefficient, as (m, shift), by which a reset draws accumulators back to their initial values.
    """

    step: float
    bits: int
    nearest: bool
    registers: Mapping[str, Register]
    ports: tuple[Block, ...]
    operations: tuple[Operation, ...]
    loop: tuple[tuple[str, ...], ...]
    pull: tuple[int, int]
    roles: Mapping[str, str]
    role_bits: Mapping[str, int]

    def to_json(self) -> dict[str, Any]:
        return {
            "format": 1,
            "step": self.step,
            "rounding": "nearest" if self.nearest else "truncate",
            "registers": {name: register._asdict() for name, register in self.registers.items()},
            "operations": [
                {"kind": kind.name.lower(), "out": out, "terms": [term._asdict() for term in terms]}
                for kind, out, terms in self.operations
            ],
            "loop": self.loop,
            "pull": dict(zip(("m", "shift"), self.pull, strict=True)),
            "tanh_table": TANH_TABLE.tolist(),
        }


def node_peaks(design: Design) -> dict[str, float]:
    """What the binary points are placed from: the same ideal run that scales the circuit."""
    if not design.discrete.range and (ideal := ideal_run(design)).completed:
        return {node: span.peak for node, span in ideal.nodes.items()}
    return dict.fromkeys(design.diagram.by_name, _UNKNOWN_PEAK)


def coefficient(value: float) -> tuple[int, int]:
    """The integers (m, e) for which m / 2^e is `value` to 16 significant bits, with m odd."""
    mantissa, exponent = math.frexp(value)
    m = math.floor(mantissa * 2**COEFFICIENT_BITS + 0.5)
    zeros = (m & -m).bit_length() - 1
    return (m >> zeros, COEFFICIENT_BITS - exponent - zeros) if m else (0, 0)


def node_roles(diagram: Diagram) -> dict[str, str]:
    """A signal lies on a way to the outputs that passes through no weight. What serves only learning is an update."""
    roles = {block.name: "update" for block in diagram.blocks}
    waiting = list(diagram.outputs)
    while waiting:
        block = diagram[waiting.pop()]
        if roles[block.name] == "update" and not block.learns:
            roles[block.name] = "signal"
            waiting += block.inputs
    weights = {block.name: "weight" for block in diagram.states if block.learns}
    return roles | weights | {block.name: "input" for block in diagram.of_kind("input")}


def build(
    design: Design, step: float, bits: int, peaks: Mapping[str, float], role_bits: Mapping[str, int] | None = None
) -> Datapath:
    """`role_bits` stands in place of the design's own."""
    role_bits = design.discrete.role_bits if role_bits is None else role_bits
    diagram, builder = design.diagram, _Builder(design, dict.fromkeys(WORD_ROLES, bits) | dict(role_bits), peaks)
    integrators = diagram.of_kind("integrator")
    if diagram.of_kind("detector"):
        raise NoDatapathError("has no gain control and no gate")
    for block in integrators:
        builder.read_accumulator(block)

    looped, used = diagram.looped, _used(diagram)
    for block in diagram.order:
        if block.name not in looped:
            builder.compute(block)
    loop = builder.solve_loop(looped) if diagram.feedback else ()
    for block in diagram.order:
        if block.name in looped & used and block.name not in diagram.feedback:
            builder.compute(block)

    for block in integrators:
        builder.sum_inputs(block)
    for block in integrators:
        builder.add(
            Kind.ACCUMULATE if block.learns else Kind.FILTER,
            f"{block.name}.acc",
            [(block.rate * step, f"{block.name}.sum", UNIT)],
        )
    ports = (*diagram.of_kind("input"), *(block for block in diagram.of_kind("control") if block.name == ANNEAL))
    pull = coefficient(-math.expm1(-step * design.stimulus.reset_rate))
    nearest = design.discrete.rounding == "nearest"
    operations = tuple(builder.operations)
    return Datapath(step, bits, nearest, builder.registers, ports, operations, loop, pull, builder.roles, role_bits)


def unformed(diagram: Diagram) -> set[str]:
    """The nodes that the loop's solution stands in for."""
    return diagram.looped - _used(diagram) - set(diagram.feedback)


def _used(diagram: Diagram) -> set[str]:
    """The nodes that are read from outside the loop. The loop's own products are absorbed in solving it."""
    readers = (block for block in diagram.blocks if block.name not in diagram.feedback)
    return {*diagram.outputs, *(node for block in readers for node in block.inputs)}


class _Builder:
    def __init__(self, design: Design, bits: Mapping[str, int], peaks: Mapping[str, float]) -> None:
        self.diagram, self.settings, self.bits, self.peaks = design.diagram, design.discrete, bits, peaks
        self.operations: list[Operation] = []
        self.registers = {UNIT: Register(2, 0, 1)}
        self.roles = node_roles(self.diagram)
        for block in self.diagram.blocks:
            length = bits[self.roles[block.name]]
            control = Register(length, length - 2, 1 << length - 2)
            self.registers[block.name] = control if block.kind == "control" else self.word(length, peaks[block.name])

    def word(self, bits: int, peak: float) -> Register:
        span = self.settings.range or MARGIN * peak or 1.0
        return Register(bits, bits - 1 - math.ceil(math.log2(span)))

    def largest(self, name: str) -> int:
        """The controls never pass 1."""
        register = self.registers[name]
        return register.initial if name in (UNIT, ANNEAL) and register.initial else 1 << register.bits - 1

    def add(self, kind: Kind, out: str, products: Iterable[tuple[float, str, str]]) -> None:
        """Each product is a gain and two registers."""
        terms = []
        for gain, a, b in products:
            (m, e), first, second = coefficient(gain), self.registers[a], self.registers[b]
            point = TANH_INDEX_BITS + TANH_BETWEEN_BITS if kind == Kind.TANH else self.registers[out].fraction
            shift = e + first.fraction + second.fraction - point
            if m.bit_length() + first.bits + second.bits - 2 - shift > _WIDEST_TERM:
                raise InputError(
                    f"discrete.bits: {out} and its input {a} differ too much in size for fixed point. "
                    "Scale the inputs nearer to 1, or set discrete.range."
                )
            if abs(m) * self.largest(a) * self.largest(b) >> 63:
                raise InputError(
                    f"discrete.bits: a product in {out} needs over 64 bits. "
                    'Use 24 bits or fewer, or set network.anneal.by to "multiplier".'
                )
            terms.append(Term(m, a, b, shift))
        self.operations.append(Operation(kind, out, tuple(terms)))

    def compute(self, block: Block) -> None:
        if block.kind == "multiplier":
            self.add(Kind.SUM, block.name, [(1.0, block.inputs[0], block.inputs[1])])
        elif block.kind in ("summer", "shaper"):
            self.add(Kind[block.curve.upper()] if block.curve else Kind.SUM, block.name, _weighted(block))
        elif block.inputs:
            raise NoDatapathError(f"has no {block.kind}, which {block.name} is")

    def read_accumulator(self, block: Block) -> None:
        word, guard = self.registers[block.name], self.settings.guard_bits
        bits, fraction = word.bits + guard, word.fraction + guard
        initial = min(max(math.floor(block.initial * 2.0**fraction + 0.5), -(1 << bits - 1)), (1 << bits - 1) - 1)
        self.registers[f"{block.name}.acc"] = Register(bits, fraction, initial)
        self.roles[f"{block.name}.acc"] = self.roles[block.name]
        self.add(Kind.SUM, block.name, [(1.0, f"{block.name}.acc", UNIT)])

    def sum_inputs(self, block: Block) -> None:
        faded = len(block.inputs) - block.steady if block.switches else 0
        terms = [(gain, node, ANNEAL if k < faded else UNIT) for k, (gain, node, _) in enumerate(_weighted(block))]
        name, peak = f"{block.name}.sum", sum(abs(gain) * self.peaks[node] for gain, node, _ in terms)
        self.roles[name] = "update" if block.learns else self.roles[block.name]
        self.registers[name] = self.word(self.bits[self.roles[name]], peak)
        self.add(Kind.SUM, name, terms)

    def solve_loop(self, looped: set[str]) -> tuple[tuple[str, ...], ...]:
        """Write the loop as M y = b, in words twice as long as a signal's. Its solution is the feedback nodes."""
        unknowns, n = self.diagram.feedback, len(self.diagram.feedback)
        cells: list[list[list[tuple[float, str, str]]]] = [[[] for _ in range(n + 1)] for _ in unknowns]
        for i, name in enumerate(unknowns):
            cells[i][i].append((1.0, UNIT, UNIT))
            for gain, node, _ in _weighted(self.diagram[name]):
                if node in looped:
                    factor, unknown = self._linear(node, looped)
                    cells[i][unknowns.index(unknown)].append((-gain, factor, UNIT))
                else:
                    cells[i][n].append((gain, node, UNIT))

        def wide(nodes: Iterable[str]) -> Register:
            """Four times the largest range among these, as room for what elimination makes of them."""
            bits = min(2 * self.bits["signal"], 32)
            whole = max(self.registers[node].bits - self.registers[node].fraction for node in nodes)
            return Register(bits, bits - whole - 2)

        matrix = wide(node for row in cells for cell in row[:n] for _, node, _ in cell)
        vector = wide([*unknowns, *(node for row in cells for _, node, _ in row[n])])
        names = tuple((*(f"m.{i + 1}_{j + 1}" for j in range(n)), f"b.{i + 1}") for i in range(n))
        for row, terms in zip(names, cells, strict=True):
            for j, name in enumerate(row):
                self.registers[name], self.roles[name] = matrix if j < n else vector, "signal"
                self.add(Kind.SUM, name, terms[j])
        self.add(Kind.SOLVE, names[0][0], [])
        for name, row in zip(unknowns, names, strict=True):
            self.add(Kind.SUM, name, [(1.0, row[n], UNIT)])
        return names

    def _linear(self, node: str, looped: set[str]) -> tuple[str, str]:
        """A node of the loop as a known factor times a feedback node."""
        block = self.diagram[node]
        if node in self.diagram.feedback:
            return UNIT, node
        if block.kind == "multiplier":
            for factor, unknown in (block.inputs, block.inputs[::-1]):
                if factor not in looped and unknown in self.diagram.feedback:
                    return factor, unknown
        raise NoDatapathError(f"solves only loops of the form y = x − W y, and this one runs through {node}")


def _weighted(block: Block) -> list[tuple[float, str, str]]:
    return [(gain, node, UNIT) for gain, node in zip(block.gains, block.inputs, strict=True)]
