"""Puts a drawing's geometry on Matplotlib axes."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyBboxPatch, PathPatch, Rectangle
from matplotlib.path import Path

from analogbss.report import style
from analogbss.report.drawing.cells import text_size
from analogbss.report.drawing.geometry import FONT, SMALL, Body, Drawing, Label, Point, Segment

POINTS_PER_INCH = 72
CLIPPING_FILL, CLIPPING_EDGE = "#F5C9A8", "#B34700"

_ACROSS = np.linspace(-1, 1, 41)
CURVES = {
    "tanh": np.column_stack([_ACROSS, np.tanh(4 * _ACROSS)]),
    "sign": np.array([(-1, -1), (0, -1), (0, 1), (1, 1)]),
    "abs": np.array([(-1, 1), (0, -1), (1, 1)]),
}


def figure_of(drawing: Drawing, clipping: Collection[str] = (), width: float | None = None) -> Figure:
    """A figure at the drawing's own size, or centred in a wider one of `width` inches."""
    left, top, right, bottom = _with_key(drawing, clipping).bounds
    needed = (right - left) / POINTS_PER_INCH
    with style.styled():
        figure = Figure((max(width or 0, needed), (bottom - top) / POINTS_PER_INCH))
        paint(drawing, figure.add_axes((0, 0, 1, 1)), clipping)
    return figure


def paint(drawing: Drawing, ax: Axes, clipping: Collection[str] = ()) -> None:
    """Fill the axes. Text and lines grow or shrink with the drawing, so that nothing comes to overlap."""
    drawing = _with_key(drawing, clipping)
    left, top, right, bottom = drawing.bounds
    ax.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
    ax.set_axis_off()
    room = ax.get_position(original=True).transformed(ax.figure.transSubfigure)
    zoom = round(min(room.width / (right - left), room.height / (bottom - top)) * POINTS_PER_INCH / ax.figure.dpi, 6)

    def strokes(lines: list[list[Point]], width: float) -> None:
        path = Path.make_compound_path(*map(Path, lines))
        ax.add_artist(PathPatch(path, fill=False, color="k", lw=width * zoom, ls="-", capstyle="round", snap=False))

    def write(text: str, at: Point, size: float, align: str, colour: str = "k") -> None:
        baseline = at[1] + 0.3 * size
        ax.text(at[0], baseline, text, size=size * zoom, family=FONT, ha=align, color=colour, parse_math=False)

    for frame in drawing.frames:
        size = frame.right - frame.left, frame.bottom - frame.top
        ax.add_artist(Rectangle(frame[:2], *size, fill=False, color="0.4", ls="--", lw=0.6 * zoom))
    weight = 1.2 if drawing.buses else 0.6
    strokes([[wire.start, wire.end] for wire in drawing.wires], weight)
    ports = ("input", "output")
    heads = [head_of(arrow) for body in drawing.bodies if body.symbol.form not in ports for arrow in body.arrows]
    turn = np.linspace(0, 2 * np.pi, 17)
    dot = (1 + weight) * np.column_stack([np.cos(turn), np.sin(turn)])
    ax.add_collection(PolyCollection([*heads, *(dot + point for point in drawing.junctions)], color="k", lw=0))

    marks = []
    for body in drawing.bodies:
        _outline(body, ax, _clips(body, clipping), zoom)
        centre, form = np.array(body.box.centre), body.symbol.form
        if form in CURVES:
            marks.append((centre + CURVES[form] * (7, -4.5)).tolist())
        elif form == "multiplier":
            marks += [[centre - corner, centre + corner] for corner in ((3, 3), (3, -3))]
        elif body.symbol.text:
            write(body.symbol.text, body.box.centre, text_size(body.symbol), "center")
    if marks:
        strokes(marks, 0.8)
    for label in drawing.labels:
        write(label.text, label.at, label.size, "left", "0.3" if label.role == "note" else "k")


def _clips(body: Body, clipping: Collection[str]) -> bool:
    return any(node in clipping for node in body.symbol.nodes)


def _with_key(drawing: Drawing, clipping: Collection[str]) -> Drawing:
    if not any(_clips(body, clipping) for body in drawing.bodies):
        return drawing
    left, _, _, bottom = drawing.bounds
    key = Label("Shaded blocks reach a rail.", (left + 3, bottom + SMALL), "note", SMALL)
    return replace(drawing, labels=(*drawing.labels, key))


def head_of(arrow: Segment) -> np.ndarray:
    along = np.sign(np.subtract(arrow.end, arrow.start))
    base, across = arrow.end - 4.5 * along, 1.9 * along[::-1]
    return np.array([arrow.end, base + across, base - across])


def _outline(body: Body, ax: Axes, clips: bool, zoom: float) -> None:
    """A block that clips differs in shade and in line width, so that it shows in grey too."""
    left, top, right, bottom = body.box
    radius, form = (right - left) / 2, body.symbol.form
    patch: Circle | FancyBboxPatch
    if form in ("input", "output", "multiplier"):
        patch = Circle(body.box.centre, radius)
    else:
        corners = f"round,pad=0,rounding_size={radius}" if form == "summer" else "square,pad=0"
        patch = FancyBboxPatch((left, top), right - left, bottom - top, corners)
    fill, edge, width = (CLIPPING_FILL, CLIPPING_EDGE, 1.6) if clips else ("white", "k", 0.8)
    patch.set(facecolor=fill, edgecolor=edge, linewidth=width * zoom, linestyle="-", snap=False)
    ax.add_artist(patch)
