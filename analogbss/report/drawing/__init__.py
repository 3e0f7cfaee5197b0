"""Block diagrams, drawn from the Diagram that is simulated.

symbols, matrix   what to show: a symbol for each block, or for each family of blocks
ordering, cells, routing, layout   where it goes, as the plain data of `geometry`
paint   that data on Matplotlib axes
"""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analogbss.analysis.check import Verdict
from analogbss.arguments import checked
from analogbss.circuit.diagram import Diagram
from analogbss.design.design import Design
from analogbss.engines.trace import Trace
from analogbss.errors import InputError
from analogbss.report import style
from analogbss.report.drawing.geometry import Drawing
from analogbss.report.drawing.layout import lay_out
from analogbss.report.drawing.matrix import matrix_symbols
from analogbss.report.drawing.paint import figure_of, paint
from analogbss.report.drawing.symbols import signal_symbols
from analogbss.schema import suggest

__all__ = ["Drawing", "chosen_view", "clipping_nodes", "diagram_figure", "diagram_of", "drawing_of", "plot_diagram"]

Subject = Design | Diagram | Trace | Verdict

VIEWS = ("signal", "matrix")
# Size is counted in connections. With no view asked for, larger diagrams are drawn as matrices.
MOST_BY_DEFAULT = 220
MOST_CONNECTIONS = 600


def diagram_of(subject: Subject) -> Diagram:
    """A hardware run's diagram is its board's, with any inverters that op-amps need."""
    if isinstance(subject, Trace | Verdict):
        return (subject.board or subject.design).diagram
    return subject.diagram if isinstance(subject, Design) else subject


def clipping_nodes(subject: Subject) -> list[str]:
    runs = subject.engines.values() if isinstance(subject, Verdict) else [subject]
    return list(dict.fromkeys(node.node for run in runs if isinstance(run, Trace) for node in run.saturation))


def chosen_view(subject: Subject, view: str | None = None) -> str:
    size = sum(len(block.inputs) for block in diagram_of(subject).blocks)
    view = view.lower() if view else "signal" if size <= MOST_BY_DEFAULT else "matrix"
    if view not in VIEWS:
        raise InputError(f"{view!r} is not a view. {suggest(view, VIEWS)}")
    if view == "signal" and size > MOST_CONNECTIONS:
        raise InputError(f"The signal view holds {MOST_CONNECTIONS} connections, not {size:,}. Use the matrix view.")
    return view


def drawing_of(subject: Subject, view: str | None = None) -> Drawing:
    """The geometry alone: bodies, wires and labels."""
    diagram, buses = diagram_of(subject), chosen_view(subject, view) == "matrix"
    symbols = matrix_symbols(diagram) if buses else signal_symbols(diagram)
    if (size := sum(len(symbol.pins) for symbol in symbols if symbol.nodes)) > MOST_CONNECTIONS:
        raise InputError(
            f"The matrix view holds {MOST_CONNECTIONS} connections between families of blocks, not {size:,}. "
            "Name like nodes with one stem and indices, as in w1_2."
        )
    return lay_out(symbols, buses)


@checked
def plot_diagram(
    subject: Subject, ax: Axes | None = None, view: str | None = None, *, width: float | None = None
) -> Axes:
    """Draw the block diagram so that it fills a pair of axes.

    Args:
        subject: A design, a diagram, or a result, in which the blocks that reached a rail are shaded.
        ax: The Matplotlib axes to draw on. By default a new figure is made.
        view: "signal" or "matrix", as in `diagram_figure`.
        width: The width of that new figure, in inches.

    Returns:
        The axes.
    """
    ax = style.axes(ax, width)
    paint(drawing_of(subject, view), ax, clipping_nodes(subject))
    return ax


@checked
def diagram_figure(subject: Subject, view: str | None = None) -> Figure:
    """Draw the block diagram on a figure of its own, at the size that gives text of 8 pt or more.

    Args:
        subject: A design, a diagram, or a result, in which the blocks that reached a rail are shaded.
        view: "signal" draws each block, and "matrix" each family of like blocks. By default it is "signal" unless
            the diagram is large.

    Returns:
        The Matplotlib figure.
    """
    return figure_of(drawing_of(subject, view), clipping_nodes(subject))
