"""What a drawing shows, before anything has a place: symbols, and the nets that feed their pins."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import connected_components

from analogbss.circuit.blocks import KINDS, Block, Curve
from analogbss.circuit.diagram import ANNEAL, ONE, Diagram

Form = Literal["input", "output", "multiplier", "summer", "integrator", "box"] | Curve

# With more integrators than this, the wires that return from them would hide the rest, and become names.
MOST_WIRED_INTEGRATORS = 4
CONTROLS = {ONE: "1", ANNEAL: "η(t)/η"}

_OUTLINES: tuple[Form, ...] = ("input", "multiplier", "summer", "integrator")
_ROLES = {"divider": ("a", "b"), "modulator": ("", "sign")}
SWITCH = "if"
_INDEXED = re.compile(r"([a-z_]+?)_?(\d+(?:_\d+)*)(_.*)?")
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


class Name(NamedTuple):
    """`f1_sq` is member (1,) of the family with the stem f and the suffix _sq."""

    stem: str
    indices: tuple[int, ...]
    suffix: str

    @classmethod
    def of(cls, node: str) -> "Name":
        if match := _INDEXED.fullmatch(node):
            return cls(match[1], tuple(map(int, match[2].split("_"))), match[3] or "")
        return cls(node, (), "")

    @property
    def family(self) -> tuple[str, int, str]:
        return self.stem, len(self.indices), self.suffix


@dataclass(frozen=True)
class Pin:
    """An input. One with a `tag` is joined to its net by that name, and not by a wire. One that `returns` closes
    a loop, so its net may come from the right."""

    net: str
    gain: str = ""
    tag: str = ""
    returns: bool = False


@dataclass(frozen=True)
class Symbol:
    """Drives the net `name`, and stands for the diagram's `nodes`.

    `text` is written inside it, `label` above its output and `note` below. Symbols that are `upfront` stand left
    of all others.
    """

    name: str
    form: Form
    pins: tuple[Pin, ...] = ()
    label: str = ""
    text: str = ""
    note: str = ""
    nodes: tuple[str, ...] = ()
    upfront: bool = False


def label_of(node: str) -> str:
    """w1_2 as w₁₂."""
    stem, indices, suffix = Name.of(node)
    separator = "," if max(indices, default=0) > 9 else ""
    subscript = separator.join(map(str, indices)).translate(_SUBSCRIPTS)
    return CONTROLS.get(node) or stem + subscript + suffix.replace("_", " ")


def number(value: float, digits: int = 4) -> str:
    return f"{float(f'{value:.{digits}g}'):g}".replace("-", "−")


def gain_text(gain: float) -> str:
    return {1.0: "+", -1.0: "−"}.get(gain) or number(gain)


def mark_of(block: Block, position: int) -> str:
    """What is written above an input: its gain, or its role where the inputs cannot be swapped."""
    if block.kind in _ROLES:
        return _ROLES[block.kind][position]
    return gain_text(block.gains[position]) if block.gains and block.kind != "detector" else ""


def shown_inputs(block: Block) -> range:
    """A detector's first input is its own output, which is inside its symbol."""
    return range(block.kind == "detector", len(block.inputs))


def form_of(block: Block) -> Form:
    """A kind that has no outline of its own is a box with its text."""
    return block.curve or next((form for form in _OUTLINES if form == block.kind), "box")


def text_of(block: Block) -> str:
    return f"{number(block.rate)} " * (block.kind == "integrator" and block.rate != 1) + KINDS[block.kind].text


def returning(diagram: Diagram) -> set[tuple[str, str]]:
    """The connections (from, to) that close loops. Each leaves an integrator or a summer that is named as feedback."""
    index = {node: k for k, node in enumerate(diagram.by_name)}
    links = [(node, block.name) for block in diagram.blocks for node in block.reads]
    ends = [index[source] for source, _ in links], [index[reader] for _, reader in links]
    graph = csr_matrix((np.ones(len(links)), ends), shape=(len(index), len(index)))
    loop = dict(zip(index, connected_components(graph, connection="strong")[1].tolist(), strict=True))
    instant = diagram.upstream(diagram.feedback)
    return {
        (source, reader)
        for source, reader in links
        if loop[source] == loop[reader]
        and (KINDS[diagram[source].kind].integrates or (source in diagram.feedback and reader in instant))
    }


def output_port(net: str, label: str) -> Symbol:
    return Symbol(f"{net}.out", "output", (Pin(net),), label)


def signal_symbols(diagram: Diagram, only: Iterable[str] | None = None) -> list[Symbol]:
    """One symbol for each block but the controls, which are named wherever they are used.

    With `only`, just those blocks: weights from outside them are named too, and other nodes become inputs.
    """
    chosen = set(diagram.by_name if only is None else only) - {block.name for block in diagram.of_kind("control")}
    crowded = len(diagram.of_kind("integrator")) > MOST_WIRED_INTEGRATORS
    loops = returning(diagram)

    def pin(block: Block, position: int) -> Pin:
        if position < 0:
            return Pin(block.switches[position], SWITCH, label_of(block.switches[position]))
        source = diagram[block.inputs[position]]
        returns, outside = (source.name, block.name) in loops, source.name not in chosen
        named = source.kind == "control" or (source.kind == "integrator" and (outside or (crowded and returns)))
        gain = mark_of(block, position)
        return Pin(
            source.name,
            "" if block.curve and gain == "+" else gain,
            label_of(source.name) if named else "",
            returns and not outside,
        )

    symbols = [
        Symbol(
            block.name,
            form_of(block),
            tuple(pin(block, position) for position in (*range(-len(block.switches), 0), *shown_inputs(block))),
            label_of(block.name),
            text_of(block),
            nodes=(block.name,),
        )
        for block in diagram.blocks
        if block.name in chosen
    ]
    outside = {pin.net for symbol in symbols for pin in symbol.pins if not pin.tag} - chosen
    return [
        *(Symbol(node, "input", label=label_of(node)) for node in sorted(outside)),
        *symbols,
        *(output_port(node, label_of(node)) for node in dict.fromkeys(diagram.outputs) if node in chosen),
    ]
