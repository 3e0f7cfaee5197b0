"""The matrix-level view: each family of blocks, such as all the w_ij, becomes one symbol.

Nothing here knows a network. What a family of multipliers computes is read from the indices in its nodes' names.
"""

import operator
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product

from analogbss.circuit.blocks import Block
from analogbss.circuit.diagram import ONE, Diagram
from analogbss.circuit.polarity import INVERTED
from analogbss.report.drawing.symbols import (
    CONTROLS,
    SWITCH,
    Name,
    Pin,
    Symbol,
    form_of,
    label_of,
    mark_of,
    number,
    output_port,
    returning,
    shown_inputs,
    text_of,
)

Axes = tuple[int, ...]  # For each index of a factor or a sum, the index of the product that it equals.


def matrix_symbols(diagram: Diagram) -> list[Symbol]:
    families = _Families(diagram)
    symbols = {name: families.symbol(name) for name, blocks in families.members.items() if blocks[0].kind != "control"}
    for name, total in list(symbols.items()):
        # A summer that only adds up the terms of a matrix product is part of that product.
        if total.form == "summer" and len(total.pins) == 1 and total.pins[0].gain == "+":
            terms = total.pins[0].net
            if terms in symbols and families.members[terms][0].kind == "multiplier" and families.sum_of(terms) == name:
                box = symbols.pop(terms)
                nodes = box.nodes + total.nodes
                symbols[name] = replace(box, name=name, label=total.label, note=total.note, nodes=nodes)
    outputs = dict.fromkeys(families.of[node] for node in diagram.outputs)
    return [*symbols.values(), *(output_port(name, families.letter(name)) for name in outputs)]


class _Families:
    def __init__(self, diagram: Diagram) -> None:
        self.diagram, self.loops = diagram, returning(diagram)
        self.names = {node: Name.of(node) for node in diagram.by_name}
        self.readers: dict[str, list[str]] = defaultdict(list)
        self._gather()
        while layered := [family for family in self.members if self._is_layered(family)]:
            for block in (block for family in layered for block in self.members[family]):
                stem, (layer, index), suffix = self.names[block.name]
                self.names[block.name] = Name(label_of(f"{stem}{layer}"), (index,), suffix)
            self._gather()
        for family, blocks in self.members.items():
            for block in blocks:
                for node in block.inputs:
                    self.readers[self.of[node]].append(family)

    def _gather(self) -> None:
        self.of: dict[str, str] = {}
        self.members: dict[str, list[Block]] = defaultdict(list)
        self.helpers: dict[str, list[Block]] = defaultdict(list)
        for block in self.diagram.blocks:
            head = self._head(block)
            self.of[block.name] = family = "{}:{}{}:".format(*self.names[head.name].family) + head.kind
            (self.members if head is block else self.helpers)[family].append(block)

    def _is_layered(self, family: str) -> bool:
        """Whether the first of two indices counts layers, which differ in what feeds them, and not a matrix's rows."""
        feeds: dict[int, set[str]] = defaultdict(set)
        for block in self.members[family]:
            if len(indices := self.indices(block.name)) == 2:
                feeds[indices[0]].update(self.of[node] for node in block.inputs if node not in CONTROLS)
        return len(set(map(frozenset, feeds.values()))) > 1

    def _head(self, block: Block) -> Block:
        """The block that this one serves: inverters and the steps inside a curve belong to what they are named for."""
        head = self.diagram.by_name.get(block.name.removesuffix(INVERTED), block)
        whole = self.diagram.by_name.get(head.name.removesuffix(self.names[head.name].suffix), head)
        return whole if head.role == whole.role == "shape" and whole.kind == "multiplier" else head

    def indices(self, node: str) -> tuple[int, ...]:
        return self.names[node].indices

    def letter(self, family: str) -> str:
        node = self.members[family][0].name
        stem, indices, suffix = self.names[node]
        return CONTROLS.get(node) or (stem.capitalize() if len(indices) > 1 else stem) + suffix.replace("_", " ")

    def size(self, family: str) -> str:
        members = [self.indices(block.name) for block in self.members[family]]
        size = "×".join(str(len(set(values))) for values in zip(*members, strict=True))
        if len(members) > 1 and len(members[0]) == 2:
            for sign, holds in (("≠", operator.ne), ("≤", operator.le), ("≥", operator.ge)):
                square = product(range(1, max(map(max, members)) + 1), repeat=2)
                if set(members) == {pair for pair in square if holds(*pair)}:
                    return f"{size}, i{sign}j"
        return size

    def sum_of(self, family: str) -> str | None:
        """The one family that adds up this one's members along some index, if there is one."""
        readers = set(self.readers[family])
        if len(readers) != 1:
            return None
        totals, terms = self.members[min(readers)], self.members[family]
        fewer = len(totals) < len(terms) or len(self.indices(totals[0].name)) < len(self.indices(terms[0].name))
        return min(readers) if fewer and totals[0].kind in ("summer", "integrator") else None

    def symbol(self, family: str) -> Symbol:
        blocks, helpers = self.members[family], self.helpers[family]
        first, steps = blocks[0], [block for block in helpers if not block.name.endswith(INVERTED)]
        nodes = tuple(block.name for block in (*blocks, *helpers))
        pins, letter = self._pins([*blocks, *steps], {block.name for block in steps}), self.letter(family)
        symbol = Symbol(family, form_of(first), pins, letter, text_of(first), self.size(family), nodes)
        if steps:
            return replace(symbol, form="box", text=f"{letter}(·)", pins=tuple(replace(pin, gain="") for pin in pins))
        if first.kind not in ("multiplier", "modulator"):
            return symbol
        if first.kind == "modulator":  # Its product is named too, since its pins do not say which entries meet.
            return replace(symbol, text=f"± ({self._product(family)})")
        scaling = len(pins) == 2 and any(pin.tag for pin in pins)
        return symbol if scaling else replace(symbol, form="box", text=self._product(family), label="", note="")

    def _pins(self, blocks: Sequence[Block], inner: set[str]) -> tuple[Pin, ...]:
        uses: dict[str, list[tuple[Block, int]]] = defaultdict(list)
        for block in blocks:
            for position in shown_inputs(block):
                if (node := block.inputs[position]) not in inner:
                    uses[self.of[node]].append((block, position))
        switches = dict.fromkeys(self.of[node] for block in blocks for node in block.switches)
        return (
            *(Pin(source, SWITCH, self.letter(source)) for source in switches),
            *(self._pin(source, used) for source, used in uses.items()),
        )

    def _pin(self, source: str, used: Sequence[tuple[Block, int]]) -> Pin:
        gains = sorted({block.gains[position] for block, position in used if block.gains})
        marks = list(dict.fromkeys(mark_of(*use) for use in used))
        ranged = len(marks) > 1 and len(gains) > 1
        gain = f"{number(gains[0], 2)}…{number(gains[-1], 2)}" if ranged else ", ".join(filter(None, marks))
        driver = self.members[source][0]
        readers = [self.indices(block.name) for block, _ in used]
        diagonal = driver.name == ONE and all(len(indices) == 2 and len(set(indices)) == 1 for indices in readers)
        return Pin(
            source,
            "" if used[0][0].curve and gain == "+" else gain,
            "δᵢⱼ" if diagonal else self.letter(source) if driver.kind == "control" else "",
            any((block.inputs[k], block.name) in self.loops for block, k in used),
        )

    def _product(self, family: str) -> str:
        blocks = self.members[family]
        sources = [{self.of[block.inputs[k]] for block in blocks} for k in (0, 1)]
        if any(len(source) > 1 for source in sources):
            return "×"
        axes = [self._axes((block.name, block.inputs[k]) for block in blocks) for k in (0, 1)]
        kept = tuple(range(len(self.indices(blocks[0].name))))
        if total := self.sum_of(family):
            terms = ((node, block.name) for block in self.members[total] for node in block.inputs)
            kept = self._axes((node, reader) for node, reader in terms if self.of[node] == family)
        first, second = (self.letter(min(source)) for source in sources)
        return notation((first, axes[0]), (second, axes[1]), kept)

    def _axes(self, pairs: Iterable[tuple[str, str]]) -> Axes:
        """From pairs of a product and a related node. An index that is none of the product's gets -1."""
        products, others = zip(*(map(self.indices, pair) for pair in pairs), strict=True)
        columns = list(zip(*products, strict=True))
        if all(other == tuple(sorted(indices)) for indices, other in zip(products, others, strict=True)):
            return tuple(range(len(columns)))  # A symmetric matrix keeps one node for each pair.
        return tuple(columns.index(column) if column in columns else -1 for column in zip(*others, strict=True))


def notation(first: tuple[str, Axes], second: tuple[str, Axes], kept: Axes) -> str:
    """Two factors with their indices, summed over all but `kept`, as matrices: w_pj g_p → u_j is Wᵀg."""
    if kept and first[1] and kept[0] not in first[1]:
        first, second = second, first
    (a, left), (b, right) = first, second
    summed, shared = {*left, *right} - {*kept, -1}, {*left} & {*right} - {-1}
    gap = " " if len(a) == len(b) == 1 else " · "
    if len(summed) == 1 and summed == shared:
        a += "ᵀ" * (left[-1] not in summed or len(left) == 1)
        return a + gap + b + "ᵀ" * (right[0] not in summed)
    term = f"{a} ∘ {b}" if shared else a + gap + b + "ᵀ" * (len(left) == len(right) == 1)
    return f"Σ {term}" if summed else term
