"""From a Rule to a Diagram. Brackets are the wiring, and a common term is built once.

A sum costs no block until something needs it as one node: a product, a function, or a name. A constant factor is a
resistor. A product's node is named after its factors, so W @ x makes wx1_1, wx1_2 and so on.
"""

import functools
import itertools
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from analogbss.circuit import expression as ex
from analogbss.circuit.blocks import Block, Role
from analogbss.circuit.diagram import ANNEAL, ONE, RESERVED, Diagram, NoWiringError, Wiring
from analogbss.circuit.expression import Expression
from analogbss.circuit.rules.rule import INPUTS, OUTPUTS, Rule, split_by_rate

Index = tuple[int, ...]
Terms = dict[str, float]
Entry = tuple[Expression, Index]

_PRODUCTS = ("multiply", "outer", "matmul", "divide")
_CURVES = ("tanh", "sign", "abs")
_REARRANGEMENTS = ("symbol", "stack", "index", "transpose", "diagonal")
_LONGEST_STEM = 8
_OF_THE_NETLIST = re.compile(r"(s|wave)\d+(_flip|_file)?|.*_(inv|mix)|connected|resetting|holding|vcc|vee|\w+_gate")


class Shaper(Protocol):
    """One entry of the design's f or g."""

    @property
    def size(self) -> float: ...

    @property
    def curve(self) -> Any: ...

    def wire(self, wiring: Wiring, name: str, y: str) -> str: ...


@dataclass(frozen=True, eq=False)
class Binding:
    """What a design gives a rule. `hidden` weights are not shown. `roles` and `rates` override those of some names."""

    rate: float
    values: Mapping[str, Any]
    starts: Mapping[str, np.ndarray]
    shapes: Mapping[str, tuple[Shaper, ...]] = field(default_factory=dict)
    hidden: tuple[str, ...] = ()
    roles: Mapping[str, Role] = field(default_factory=dict)
    rates: Mapping[str, float] = field(default_factory=dict)


def node_name(stem: str, index: Index) -> str:
    stem = stem.lower()
    return stem + "_" * (bool(index) and stem[-1].isdigit()) + "_".join(str(k + 1) for k in index)


def fresh(name: str, taken: set[str]) -> str:
    """That name or a longer one, which is then taken too."""
    while name in taken or _OF_THE_NETLIST.fullmatch(name):
        name += "_b"
    taken.add(name)
    return name


@functools.lru_cache(maxsize=16)
def node_names(rule: Rule) -> dict[tuple[str, Index], str]:
    """Of each entry of the outputs, the states and the named nodes, which have their choice in that order."""
    taken = {*RESERVED, ONE, ANNEAL, *(node_name(INPUTS, (k,)) for k in range(rule.channels))}
    shapes = {name: each.shape for name, each in {OUTPUTS: rule.outputs, **rule.starts, **rule.nodes}.items()}
    entries = ((name, index) for name, shape in shapes.items() for index in np.ndindex(shape))
    return {(name, index): fresh(node_name(name, index or (0,) * (name == OUTPUTS)), taken) for name, index in entries}


def moving(rule: Rule, binding: Binding, state: str) -> np.ndarray:
    """The entries of a state that can be anything but zero. The others need no integrator."""
    return (ex.evaluate(rule.motions[state], binding.values) != 0) | (binding.starts[state] != 0)


def grid(rule: Rule, binding: Binding) -> list[list[tuple[str, Index] | None]]:
    """The weights that are shown, one matrix below another. A vector is a row, and None is a weight fixed at zero."""
    rows: list[list[tuple[str, Index] | None]] = []
    for state in (state for state in rule.weights if state not in binding.hidden):
        alive = moving(rule, binding, state)
        entries = [(state, index) if alive[index] else None for index in np.ndindex(alive.shape)]
        width = alive.shape[-1] if alive.shape else 1
        rows += [entries[first : first + width] for first in range(0, len(entries), width)]
    return [row + [None] * (max(map(len, rows)) - len(row)) for row in rows]


def diagram_of(rule: Rule, binding: Binding) -> Diagram:
    return _Lowering(rule, binding).diagram()


class _Lowering:
    def __init__(self, rule: Rule, binding: Binding) -> None:
        self.rule, self.binding, self.wiring = rule, binding, Wiring()
        self.inputs = self.wiring.inputs(rule.channels)
        self.alive = {state: moving(rule, binding, state) for state in rule.slopes}
        self.names = node_names(rule)
        self.taken = {*RESERVED, ONE, ANNEAL, *self.inputs, *self.names.values()}
        self.owners = {node: name for (name, _), node in self.names.items()}
        self.stems: dict[tuple[str, bytes], str] = {}
        self.families = {(name.lower(), len(index)) for name, index in self.names}
        self.found: dict[tuple[bytes, Index], Terms] = {}
        self.constants: dict[Expression, np.ndarray] = {}
        self.built: dict[Any, str] = {}
        self.renamed: dict[str, str] = {}  # Blocks that take the name of the node that they define.
        self.aliases: dict[str, str] = {}  # Shapes that are another node, as a linear f is y.

    def diagram(self) -> Diagram:
        rule = self.rule
        outputs = [self._named(OUTPUTS, index) for index in np.ndindex(rule.outputs.shape)]
        for node in ex.nodes_of(*rule.nodes.values(), *rule.slopes.values()):
            for index in np.ndindex(node.shape) if node.op == "shape" and node.value == "f" else ():
                self.terms(node, index)  # First, so that where g is the same curve, their one node is named f.
        for state in rule.slopes:
            learning, steady = split_by_rate(state, rule.slopes[state])
            for index in np.ndindex(learning.shape):
                if self.alive[state][index]:
                    self._integrate(state, index, self.terms(learning, index), self.terms(steady, index))
        weights = [[entry and self.names[entry] for entry in row] for row in grid(rule, self.binding)]
        nodes = [node for terms in outputs for node in terms]
        blocks = self._finished(nodes)
        feedback = [node for node, name in self.owners.items() if name in rule.loops and node in blocks]
        return Diagram(tuple(blocks.values()), tuple(nodes), tuple(map(tuple, weights)), tuple(feedback))

    def _integrate(self, state: str, index: Index, learning: Terms, steady: Terms) -> None:
        learns, eta = state in self.rule.weights, self.binding.rate
        rate = self.binding.rates.get(state, eta) if learns else max(map(abs, steady.values()), default=1.0)
        terms, steady = _scaled(learning, eta / rate), _scaled(steady, 1 / rate)
        start = float(self.binding.starts[state][index])
        self.wiring.integrate(
            self.names[state, index], terms or ({} if steady else {ONE: 0.0}), rate, start, learns, steady
        )

    def _finished(self, outputs: list[str]) -> dict[str, Block]:
        """With their last names and their roles, and without those that nothing reads."""

        def final(node: str) -> str:
            return final(self.aliases[node]) if node in self.aliases else self.renamed.get(node, node)

        self.wiring.control(ONE)
        blocks = {final(block.name): block.rewired(final) for block in self.wiring.blocks}
        states = [name for name, block in blocks.items() if block.kind == "integrator"]
        used = _upstream(blocks, [*outputs, *states], lambda block: True)
        signals = _upstream(blocks, outputs, lambda block: not block.learns)
        roles: dict[str, Role] = {}

        def role(block: Block) -> Role:
            if block.name not in roles:
                roles[block.name] = block.role
                if block.role == "signal" and block.inputs and block.name not in signals:
                    weighted = any(role(blocks[node]) == "weight" for node in block.inputs)
                    roles[block.name] = "weight" if weighted else "shape"
                roles[block.name] = self.binding.roles.get(self.owners.get(block.name, ""), roles[block.name])
            return roles[block.name]

        return {
            name: replace(block, role=role(block))
            for name, block in blocks.items()
            if name in used or name in self.inputs
        }

    def terms(self, expression: Expression, index: Index) -> Terms:
        """One entry, as a weighted sum of nodes. The index is broadcast."""
        shape = expression.shape
        index = index[len(index) - len(shape) :]
        if 1 in shape:
            index = tuple(k * (size > 1) for k, size in zip(index, shape, strict=True))
        if (found := self.found.get(key := (expression.key, index))) is None:
            found = self.found[key] = self._terms(expression, index)
        return found

    def _terms(self, expression: Expression, index: Index) -> Terms:
        if expression.symbols <= self.binding.values.keys():
            if expression not in self.constants:
                self.constants[expression] = ex.evaluate(expression, self.binding.values)
            return _scaled({ONE: 1.0}, float(self.constants[expression][index]))
        a, b = (*expression.operands, expression, expression)[:2]
        match expression.op:
            case "symbol" if expression.value == INPUTS:
                return {self.inputs[index[0]]: 1.0}
            case "symbol" if expression.value in self.alive:
                return {self.names[expression.value, index]: 1.0} if self.alive[expression.value][index] else {}
            case "symbol":
                return self._named(expression.value, index)
            case "add" | "subtract":
                return _added(
                    [self.terms(a, index), _scaled(self.terms(b, index), 1 if expression.op == "add" else -1)]
                )
            case "negate" | "node":
                return _scaled(self.terms(a, index), -1 if expression.op == "negate" else 1)
            case "sum":
                return _added(self.terms(a, each) for each in np.ndindex(a.shape))
            case "multiply":
                return self._product(expression, index, (a, index), (b, index))
            case "outer":
                return self._product(expression, index, (a, index[:1]), (b, index[1:]))
            case "matmul":
                row, column = index[: len(a.shape) - 1], index[len(a.shape) - 1 :]
                places = ((*row, p, *column) for p in range(b.shape[0]))
                return _added(
                    self._product(expression, at, (a, at[: len(a.shape)]), (b, at[len(row) :])) for at in places
                )
            case "divide":
                return self._quotient(expression, index)
            case "transpose":
                return self.terms(a, index[::-1])
            case "diag":
                return self.terms(a, index[:1]) if index[0] == index[1] else {}
            case "offdiag":
                return self.terms(a, index) if index[0] != index[1] else {}
            case "diagonal":
                return self.terms(a, index * 2)
            case "index":
                return self.terms(a, (expression.value, *index))
            case "stack":
                return self.terms(expression.operands[index[0]], index[1:])
            case "shape":
                return self._shaped(expression, index)
            case "tanh" | "sign" | "abs" as curve:
                if self.terms(a, index).keys() <= {ONE}:
                    level = ex.apply(curve, ex.number(self.terms(a, index).get(ONE, 0.0)))
                    return self.terms(level, ())
                node, gain = self._node(a, index)
                build = functools.partial(self.wiring.shape, curve=curve, a=node, gain=gain)
                return {self._once((curve, node, gain), expression, index, build): 1.0}
        what = "a power that is not a small whole number" if expression.op == "power" else expression.op
        raise NoWiringError(f"No block computes {what}, so give `circuit` a form that can be built.")

    def _named(self, name: str, index: Index) -> Terms:
        node, law, looped = self.names[name, index], self.rule.nodes[name], name in self.rule.loops
        if node in self.built:
            return {node: 1.0}
        if looped:
            self.built[node] = node
        terms = self.terms(law, index)
        only = next(iter(terms)) if list(terms.values()) == [1.0] and not looped else None
        if node in self.built and not looped:  # The loop that it is in has built it meanwhile.
            return {node: 1.0}
        if name != OUTPUTS and not looped and (terms.keys() <= {ONE} or (only and law.op in _REARRANGEMENTS)):
            return terms
        unnamed = only and only in self.wiring and only not in self.owners and only not in self.renamed
        if (
            only
            and unnamed
            and law.op in ("multiply", "outer", "divide", "shape", *_CURVES)
            and self.wiring[only].inputs
        ):
            self.renamed[only] = node
        else:
            self.wiring.add(node, terms or {ONE: 0.0})
        self.built[node] = node
        return {node: 1.0}

    def _product(self, expression: Expression, index: Index, first: Entry, second: Entry) -> Terms:
        factors = self.terms(*first), self.terms(*second)
        for constant, other in (factors, factors[::-1]):
            if constant.keys() <= {ONE}:
                return _scaled(other, constant.get(ONE, 0.0))
        (a, gain_a), (b, gain_b) = self._node(*first), self._node(*second)
        if self.owners.get(b) in self.rule.weights and self.owners.get(a) not in self.rule.weights:
            a, b = b, a
        key = ("product", *sorted([a, b]))
        return {self._once(key, expression, index, lambda name: self.wiring.multiply(name, a, b)): gain_a * gain_b}

    def _quotient(self, expression: Expression, index: Index) -> Terms:
        above, below = (self.terms(operand, index) for operand in expression.operands)
        if not below:
            raise NoWiringError("The rule divides by zero. Correct its parameters.")
        if not above or below.keys() == {ONE}:
            return _scaled(above, 1 / below.get(ONE, 1.0))
        (a, gain_a), (b, gain_b) = (self._node(operand, index) for operand in expression.operands)
        node = self._once(("quotient", a, b), expression, index, lambda name: self.wiring.divide(name, a, b))
        return {node: gain_a / gain_b}

    def _shaped(self, expression: Expression, index: Index) -> Terms:
        shapes = self.binding.shapes[expression.value]
        shape = shapes[index[0] if len(shapes) > 1 else 0]
        source = self._node(expression.operands[0], index, exact=True)[0]
        name = self._fresh(node_name(self._stem(expression), index))
        if (shape.curve, source) not in self.built:
            self.taken |= {f"{name}_{step}" for step in ("sq", "cube", "abs")}
            self.built[shape.curve, source] = shape.wire(self.wiring, name, source)
        if self.built[shape.curve, source] != name:
            self.aliases[name] = self.built[shape.curve, source]
        return {name: shape.size}

    def _node(self, expression: Expression, index: Index, exact: bool = False) -> tuple[str, float]:
        """An entry as one node and a gain, which is 1 if it must be `exact`."""
        terms = self.terms(expression, index) or {ONE: 0.0}
        if len(terms) == 1 and (not exact or 1.0 in terms.values()):
            return next(iter(terms.items()))
        index = index[len(index) - len(expression.shape) :]
        stem = self._family(expression, "sum", len(index), "sum")
        key = ("sum", frozenset(terms.items()))
        if key not in self.built:
            self.built[key] = self.wiring.add(self._fresh(node_name(stem, index)), terms)
        return self.built[key], 1.0

    def _once(self, key: Any, expression: Expression, index: Index, build: Callable[[str], str]) -> str:
        if key not in self.built:
            self.built[key] = build(self._fresh(node_name(self._stem(expression, len(index)), index)))
        return self.built[key]

    def _stem(self, expression: Expression, rank: int | None = None) -> str:
        if known := self.stems.get(("block", expression.key)):
            return known
        signals = [each for each in expression.operands if not each.symbols <= self.binding.values.keys()]
        rank = len(expression.shape) if rank is None else rank
        if expression.op == "symbol":
            return expression.value.lower()
        if expression.op == "shape" or expression.op in _CURVES:
            return self._family(expression, expression.value or expression.op, rank)
        if expression.op == "divide" and expression.operands[1] in signals:
            return self._family(expression, "quotient", rank)
        if expression.op in _PRODUCTS and len(signals) == 2:
            signals.sort(key=lambda operand: -len(operand.shape))
            stem = "".join(self._stem(operand) for operand in signals)[:_LONGEST_STEM].rstrip("_")
            return self._family(expression, stem, rank)
        return self._stem(signals[0]) if len(signals) == 1 and expression.op not in ("add", "subtract") else "s"

    def _family(self, expression: Expression, stem: str, rank: int, purpose: str = "block") -> str:
        """A stem that no other family of nodes with as many indices has."""
        key = purpose, expression.key
        if key not in self.stems:
            stems = itertools.chain([stem], (f"{stem}_{_letters(k)}" for k in itertools.count(1)))
            self.stems[key] = next(each for each in stems if (each, rank) not in self.families)
            self.families.add((self.stems[key], rank))
        return self.stems[key]

    def _fresh(self, name: str) -> str:
        return fresh(name, self.taken)


def _letters(k: int) -> str:
    return (_letters(k // 26) if k >= 26 else "") + chr(ord("a") + k % 26)


def _upstream(blocks: Mapping[str, Block], nodes: list[str], passes: Callable[[Block], bool]) -> set[str]:
    found, waiting = set(), list(nodes)
    while waiting:
        if (node := waiting.pop()) not in found:
            found.add(node)
            waiting += blocks[node].inputs if passes(blocks[node]) else ()
    return found


def _scaled(terms: Terms, gain: float) -> Terms:
    return {node: each * gain for node, each in terms.items()} if gain else {}


def _added(sums: Iterable[Terms]) -> Terms:
    total: Terms = {}
    for terms in sums:
        for node, gain in terms.items():
            total[node] = total.get(node, 0.0) + gain
    return {node: gain for node, gain in total.items() if gain}
