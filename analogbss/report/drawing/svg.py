"""A drawing's geometry as SVG for a page: its text is text, and each block says which nodes it stands for."""

from collections.abc import Iterable, Sequence
from html import escape

import numpy as np

from analogbss.report.drawing.cells import text_size
from analogbss.report.drawing.geometry import Body, Drawing, Point
from analogbss.report.drawing.paint import CURVES, head_of

_LEAST_TARGET = 9  # Points from a block's centre, within which a click finds it.


def svg_of(drawing: Drawing, clipping: Sequence[str] = ()) -> str:
    """The page's style sheet gives it its look. `clipping` is in the order of first contact."""
    left, top, right, bottom = drawing.bounds
    left, top, right, bottom = left - 5, top - 5, right + 5, bottom + 5  # For the ring about the first to clip.
    weight = 1.2 if drawing.buses else 0.6
    blocks = [body for body in drawing.bodies if body.symbol.form not in ("input", "output")]
    heads = _path(head_of(arrow) for body in blocks for arrow in body.arrows)
    parts = [
        f'<path class="wire" stroke-width="{weight}" d="{_path([wire.start, wire.end] for wire in drawing.wires)}"/>',
        f'<path d="{heads}"/>',
        *(f'<circle cx="{x:g}" cy="{y:g}" r="{1 + weight}"/>' for x, y in drawing.junctions),
        *(_text(label.text, label.at, label.size, label.role) for label in drawing.labels),
        *(_block(body, clipping) for body in drawing.bodies),
    ]
    width, height = right - left, bottom - top
    opening = f'<svg viewBox="{left:g} {top:g} {width:g} {height:g}" style="--width: {width:.0f}pt" role="group">'
    return "\n".join([opening, *parts, "</svg>"])


def _block(body: Body, clipping: Sequence[str]) -> str:
    symbol, (left, top, right, _), centre = body.symbol, body.box, np.array(body.box.centre)
    half = centre - (left, top)
    radius = (right - left) / 2 if symbol.form in ("input", "output", "multiplier", "summer") else 0

    def outline(kind: str, half: np.ndarray, radius: float) -> str:
        (x, y), (width, height) = centre - half, 2 * half
        return f'<rect class="{kind}" x="{x:g}" y="{y:g}" width="{width:g}" height="{height:g}" rx="{radius:g}"/>'

    parts = [outline("body", half, radius)]
    if symbol.form in CURVES:
        parts.append(f'<path class="mark" d="{_path([centre + CURVES[symbol.form] * (7, -4.5)])}"/>')
    elif symbol.form == "multiplier":
        parts.append(f'<path class="mark" d="{_path([centre - to, centre + to] for to in ((3, 3), (3, -3)))}"/>')
    elif symbol.text:
        parts.append(_text(symbol.text, body.box.centre, text_size(symbol), "inside"))
    if not symbol.nodes:
        return "".join(parts)
    clips = " clips" * (not set(clipping).isdisjoint(symbol.nodes))
    first = " first" * (bool(clipping) and clipping[0] in symbol.nodes)
    if first:
        parts.append(outline("ring", half + 3, radius + 3))
    title = symbol.nodes[0] + f" and {len(symbol.nodes) - 1} more" * (len(symbol.nodes) > 1)
    return (
        f'<g class="block{clips}{first}" data-nodes="{escape(" ".join(symbol.nodes))}" tabindex="0" role="button">'
        f"<title>{escape(title)}</title>{outline('target', np.maximum(half, _LEAST_TARGET), 0)}{''.join(parts)}</g>"
    )


def _path(lines: Iterable[Iterable[Iterable[float]]]) -> str:
    return "".join("M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in line) for line in lines)


def _text(text: str, at: Point, size: float, role: str) -> str:
    return f'<text class="{role}" x="{at[0]:g}" y="{at[1] + 0.3 * size:g}" font-size="{size:g}">{escape(text)}</text>'
