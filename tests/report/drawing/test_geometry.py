"""Drawings are read back as a person would read them: by following lines, and by the text that stands near."""

from collections import Counter, defaultdict
from functools import cache
from itertools import combinations, pairwise, product

import numpy as np
import pytest

import analogbss as ab
from analogbss.circuit.diagram import ONE, Wiring
from analogbss.circuit.polarity import with_inverters
from analogbss.design import examples
from analogbss.papers import schemes as paper
from analogbss.report.drawing import drawing_of
from analogbss.report.drawing.routing import Channel, Trunk
from analogbss.report.drawing.symbols import label_of

RULES = ("herault-jutten", "feedforward", "recurrent")
SHAPES = ("linear", "sign", "signed-square", {"kind": "power", "exponent": 4}, {"kind": "power", "exponent": 5})


def wired(n, **network):
    sources = [{"kind": "sine", "frequency": 100 + 37 * k} for k in range(n)]
    return ab.Design(duration=1, network=network, source=sources, mixing={"matrix": np.eye(n).tolist()}).diagram


def layered(*sizes, activation="tanh"):
    random = np.random.default_rng(0)
    layers = [{"weights": random.normal(size=(after, before)).tolist()} for before, after in pairwise(sizes)]
    return wired(sizes[0], rule="layered", layer=layers, activation=activation)


def tangle(seed):
    """Blocks of every kind, wired at random, with names that follow no pattern."""
    random, wiring = np.random.default_rng(seed), Wiring()
    states = [f"s{k}" for k in range(random.integers(0, 7))]
    nodes = [*wiring.inputs(random.integers(1, 4)), *states, wiring.control(ONE)]

    def terms():
        return {
            str(node): float(random.choice([1, -1, 0.25, -1250]))
            for node in random.choice(nodes, random.integers(1, 5))
        }

    for k in range(random.integers(1, 20)):
        name, (a, b) = (
            random.choice(["n{}", "long_name_{}", "m1_{}", "q{}_b"]).format(k),
            map(str, random.choice(nodes, 2)),
        )
        kind = random.integers(3)
        nodes.append(
            [wiring.multiply, wiring.add, wiring.shape][kind](name, *[(a, b), (terms(),), ("abs", a, 3.0)][kind])
        )
    for state in states:
        wiring.integrate(state, terms(), rate=2.5)
    return wiring.diagram(nodes[-1:], [states])


DIAGRAMS = {
    **{
        f"{rule}-{n}-{wiring}": lambda rule=rule, n=n, wiring=wiring: wired(n, rule=rule, wiring=wiring)
        for rule, n, wiring in product(RULES, (2, 3, 4), ("factored", "error-first"))
    },
    **{f"{rule}-inverters": lambda rule=rule: with_inverters(wired(2, rule=rule))[0] for rule in RULES},
    **{f"{rule}-annealed": lambda rule=rule: wired(3, rule=rule, anneal={"tau": 1}) for rule in RULES},
    **{f"shape-{k}": lambda f=f: wired(2, rule="recurrent", f=f, target=[1, 2]) for k, f in enumerate(SHAPES)},
    **{f"example-{name}": lambda name=name: ab.load(name).diagram for name in examples.names()},
    **{f"tangle-{seed}": lambda seed=seed: tangle(seed) for seed in range(25)},
    "one-channel": lambda: wired(1, rule="feedforward"),
    "layered": lambda: layered(2, 3, 3, 1),
    "layered-clipped": lambda: layered(2, 2, 1, activation="clipped"),
}
PAPER = [paper.problem]
PAPER += [lambda draw=draw, rule=rule: draw(rule) for draw in (paper.network, paper.learning_circuit) for rule in RULES]


@cache
def drawn(name, view):
    diagram = DIAGRAMS[name]()
    return diagram, drawing_of(diagram, view)


def nets_by_touch(drawing):
    """For each end of a wire, one point that stands for all that it is joined to. Nets' names are not used."""
    neighbours = defaultdict(list)
    for _, start, end in drawing.wires:
        neighbours[start].append(end)
        neighbours[end].append(start)
    root = {}
    for first in neighbours:
        waiting = [first]
        while waiting:
            if (point := waiting.pop()) not in root:
                root[point] = first
                waiting += neighbours[point]
    return root


def text_by(drawing, role, point, edge):
    """The text whose left or right edge is just beside the point, and level with it or just above."""
    near = (label for label in drawing.labels if label.role == role and 0 <= point[1] - label.at[1] < 7)
    return "".join(label.text for label in near if abs(getattr(label.box, edge) - point[0]) < 3.5)


def read_back(drawing):
    """Each named symbol's form, its text, and the (source, gain) of each wire that ends on its outline."""
    root, bodies = nets_by_touch(drawing), drawing.bodies
    source, names = defaultdict(list), []
    for body in bodies:
        (_, y), left, right = body.box.centre, body.box.left, body.box.right
        at = ((left, y), "right") if body.symbol.form == "input" else ((right, y), "left")
        names.append(text_by(drawing, "name", *at))
        if body.symbol.form != "output":
            source[root[right, y]].append(names[-1])
    for label in drawing.labels:
        if label.role == "tag":
            source[root[label.box.right + 1, label.at[1]]].append(label.text)
    assert all(len(source[net]) == 1 for net in root.values()), "each net has exactly one driver"

    found = {}
    for name, body in zip(names, bodies, strict=True):
        left, top, right, bottom = body.box
        pins = [(x, y) for x, y in root if left <= x < right and top <= y <= bottom]
        assert set(pins) == {arrow.end for arrow in body.arrows}
        inputs = Counter((source[root[pin]][0], text_by(drawing, "gain", pin, "right")) for pin in pins)
        found[name, body.symbol.form == "output"] = body.symbol.form, body.symbol.text, inputs
    assert len(found) == len(bodies)
    return found


BOXES = {"detector": ("peak", [""] * 8), "divider": ("a÷b", "ab"), "modulator": ("±", ["", "sign"])}


def test_the_matrix_view_shows_switches_and_hides_a_detectors_own_loop():
    symbols = [body.symbol for body in drawing_of(ab.load("two-microphones"), "matrix").bodies]
    marks = {symbol.label: [pin.gain for pin in symbol.pins] for symbol in symbols}
    assert (marks["W"], marks["envelope"], marks["agc"]) == (["if", "if", "+"], [""], ["a", "b"])


def value_of(text):
    return {"": 1, "+": 1, "−": -1}.get(text) or float(text.replace("−", "-"))


@pytest.mark.parametrize("name", DIAGRAMS)
def test_the_signal_view_is_its_diagram(name):
    diagram, drawing = drawn(name, "signal")
    found = read_back(drawing)
    for node in diagram.outputs:
        assert found.pop((label_of(node), True))[2] == {(label_of(node), ""): 1}
    for block in diagram.blocks:
        if block.kind == "control":
            continue
        form, text, inputs = found.pop((label_of(block.name), False))
        for switch in block.switches:
            assert inputs.pop((label_of(switch), "if")) == 1
        if block.kind in BOXES:
            wanted, marks = BOXES[block.kind]
            sources = [label_of(node) for node in block.inputs if node != block.name]
            assert (form, text, inputs) == ("box", wanted, Counter(zip(sources, marks, strict=False)))
            continue
        assert form == (block.curve or block.kind)
        expected = sorted(zip(map(label_of, block.inputs), block.gains or (1, 1), strict=False))
        read = sorted((source, value_of(gain)) for source, gain in inputs.elements())
        assert read == [(source, pytest.approx(gain, rel=1e-3)) for source, gain in expected]
        if block.kind == "integrator":
            assert value_of(text.removesuffix("∫").strip()) == pytest.approx(block.rate, rel=1e-3)
    assert not found


def spans(boxes, others):
    """How far each pair of (left, top, right, bottom) overlaps along x and y; negative where they are apart."""
    a, b = np.reshape(boxes, (-1, 1, 4)), np.reshape(others, (1, -1, 4))
    return np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])


def assert_tidy(drawing):
    ends = np.array([(start, end) for _, start, end in drawing.wires])
    wires, level = np.hstack([ends.min(axis=1), ends.max(axis=1)]), ends[:, 0, 1] == ends[:, 1, 1]
    assert (level != (ends[:, 0, 0] == ends[:, 1, 0])).all(), "a wire is slanted, or has no length"

    bodies, labels = np.array([body.box for body in drawing.bodies]), [label.box for label in drawing.labels]
    solids = np.vstack([bodies, labels])
    assert (spans(solids, solids) > 0).all(axis=2).sum() == len(solids), "bodies or labels overlap"
    assert not (spans(wires, solids + np.array([0.01, 0.01, -0.01, -0.01])) >= 0).all(axis=2).any(), "a wire cuts in"
    assert min(label.size for label in drawing.labels) >= 8

    # Different nets may cross at right angles, but no end of one may come near the other.
    root = nets_by_touch(drawing)
    net = np.unique([root[wire.start] for wire in drawing.wires], axis=0, return_inverse=True)[1].ravel()
    for points in (ends[:, 0], ends[:, 1]):
        near = (spans(np.hstack([points, points]), wires) > -3.9).all(axis=2)
        assert not (near & (net[:, None] != net)).any(), "two nets touch or run together"
    assert len({(joined, wire.net) for joined, wire in zip(net, drawing.wires, strict=True)}) == len(set(net)), (
        "a short"
    )


@pytest.mark.parametrize("view", ["signal", "matrix"])
@pytest.mark.parametrize("name", DIAGRAMS)
def test_nothing_overlaps(name, view):
    assert_tidy(drawn(name, view)[1])


@pytest.mark.parametrize("draw", PAPER)
def test_nothing_overlaps_in_the_papers_figures(draw):
    drawing = draw()
    assert_tidy(drawing)
    for frame in drawing.frames:
        for box in (*(body.box for body in drawing.bodies), *(label.box for label in drawing.labels)):
            overlap = spans(frame, box)[0, 0]
            assert (overlap < 0).any() or np.allclose(overlap, (box.right - box.left, box.bottom - box.top))


def test_nets_that_swap_heights_do_not_share_a_line():
    wires = list(Channel([Trunk("a", (0,), (8,)), Trunk("b", (8,), (0,))]).wires(0))
    level = [
        (wire.net, wire.start[1], sorted((wire.start[0], wire.end[0])))
        for wire in wires
        if wire.start[1] == wire.end[1]
    ]
    assert len(level) == 5
    for (net, y, span), (other, other_y, other_span) in combinations(level, 2):
        assert net == other or y != other_y or span[1] < other_span[0] or other_span[1] < span[0]


@pytest.mark.parametrize("name", DIAGRAMS)
def test_the_matrix_view_holds_every_block_once_and_every_connection(name):
    diagram, drawing = drawn(name, "matrix")
    symbols = [body.symbol for body in drawing.bodies]
    blocks = [block for block in diagram.blocks if block.kind != "control"]
    assert sorted(node for symbol in symbols for node in symbol.nodes) == sorted(block.name for block in blocks)
    home = {node: symbol for symbol in symbols for node in symbol.nodes}
    real = {(home[node].name, home[block.name].name) for block in blocks for node in block.inputs if node in home}
    shown = {(pin.net, symbol.name) for symbol in symbols for pin in symbol.pins if symbol.nodes and not pin.tag}
    assert {(a, b) for a, b in real if a != b} <= shown <= real


def boxes_of(diagram):
    return {body.symbol.text for body in drawing_of(diagram, "matrix").bodies if body.symbol.form == "box"}


@pytest.mark.parametrize("n", [2, 3, 12])
@pytest.mark.parametrize(
    ("rule", "wiring", "products"),
    [
        ("herault-jutten", "factored", {"W y", "f gᵀ"}),
        ("feedforward", "factored", {"W x", "Wᵀ g", "f uᵀ"}),
        ("feedforward", "error-first", {"W x", "f gᵀ", "E W"}),
        ("recurrent", "factored", {"W y", "W f", "v gᵀ"}),
        ("recurrent", "error-first", {"W y", "f gᵀ", "W E"}),
    ],
)
def test_the_matrix_view_finds_the_rules_products(rule, wiring, products, n):
    assert boxes_of(wired(n, rule=rule, wiring=wiring)) == products | {"f(·)"}


def test_layers_flow_forward_in_the_matrix_view():
    across = {body.symbol.label: body.box.left for body in drawn("layered", "matrix")[1].bodies if body.symbol.nodes}
    assert sorted(across, key=across.get) == ["x", "u₁", "h₁", "u₂", "h₂", "u₃", "y"]
