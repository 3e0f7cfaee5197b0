"""The paper's five figures. Those of single wires are drawn from the diagrams of the shipped examples."""

from collections.abc import Callable
from dataclasses import replace

from matplotlib.figure import Figure

from analogbss.circuit.diagram import Diagram
from analogbss.design.storage import load
from analogbss.papers import functional
from analogbss.report import style
from analogbss.report.drawing.geometry import SMALL, Box, Drawing, Label, around
from analogbss.report.drawing.layout import lay_out
from analogbss.report.drawing.paint import POINTS_PER_INCH, figure_of
from analogbss.report.drawing.symbols import Pin, Symbol, label_of, output_port, signal_symbols


def problem() -> Drawing:
    """Figure 1: sources, their unknown mixing, and the network that its own outputs teach."""
    network = Symbol("y", "box", (Pin("x"), Pin("w", returns=True)), text="network")
    learning = Symbol("w", "box", (Pin("y"),), "W", "learning")
    return _framed(_matrix_mixing("x"), [network, learning, output_port("y", "y")], buses=True)


def network(example: str) -> Drawing:
    """Figures 2 and 4a: the mixing, and the blocks between the sensors and the outputs."""
    diagram = load(example).diagram
    x = [block.name for block in diagram.of_kind("input")]
    sources = [Symbol(f"s{j}", "input", label=label_of(f"s{j}")) for j in range(1, len(x) + 1)]
    mixing = list(sources)
    for i, sensor in enumerate(x, 1):
        paths = {f"a{i}_{j}": source.name for j, source in enumerate(sources, 1)}
        mixing += [Symbol(path, "box", (Pin(source),), text=label_of(path)) for path, source in paths.items()]
        mixing.append(Symbol(sensor, "summer", tuple(Pin(path, "+") for path in paths), label_of(sensor), "Σ"))
    rest = [symbol for symbol in signal_symbols(diagram, _forward(diagram)) if symbol.name not in x]
    return _framed(mixing, [replace(symbol, label="") if symbol.nodes else symbol for symbol in rest])


def learning_circuit(example: str) -> Drawing:
    """Figures 4b and 5 wire by wire: the blocks between the outputs and the weights."""
    diagram = load(example).diagram
    return lay_out([*map(_any_rate, signal_symbols(diagram, diagram.by_name.keys() - _forward(diagram)))])


def _forward(diagram: Diagram) -> set[str]:
    return diagram.upstream(diagram.outputs)


def _any_rate(symbol: Symbol) -> Symbol:
    return replace(symbol, text="η ∫") if symbol.form == "integrator" else symbol


def _matrix_mixing(sensors: str) -> list[Symbol]:
    return [Symbol("s", "input", label="s"), Symbol(sensors, "box", (Pin("s"),), "x", "A")]


def _framed(unknown: list[Symbol], known: list[Symbol], buses: bool = False) -> Drawing:
    drawing = lay_out([*(replace(symbol, upfront=True) for symbol in unknown), *known], buses)
    inside = around([body.box for body in drawing.bodies if body.symbol.upfront])
    frame = Box(drawing.bounds.left, inside.top - 16, inside.right + 5, inside.bottom + 5)
    title = Label("unknown", (frame.left + 3, frame.top + 7), "note", SMALL)
    return replace(drawing, labels=(*drawing.labels, title), frames=(frame,))


def _in_columns(drawing: Drawing) -> Figure:
    bounds = drawing.bounds
    narrow = bounds.right - bounds.left <= style.ONE_COLUMN * POINTS_PER_INCH
    return figure_of(drawing, width=style.ONE_COLUMN if narrow else style.TWO_COLUMNS)


PAPER_FIGURES: dict[str, Callable[[], Figure]] = {
    "fig1-problem": lambda: _in_columns(problem()),
    "fig2-herault-jutten": lambda: _in_columns(network("herault-jutten")),
    "fig3-herault-jutten-learning": lambda: functional.herault_jutten().figure(),
    "fig4a-feedforward": lambda: _in_columns(network("feedforward")),
    "fig4b-feedforward-learning": lambda: functional.feedforward().figure(),
    "fig4b-feedforward-wiring": lambda: _in_columns(learning_circuit("feedforward")),
    "fig5-recurrent-learning": lambda: functional.recurrent().figure(),
    "fig5-recurrent-wiring": lambda: _in_columns(learning_circuit("recurrent")),
}
