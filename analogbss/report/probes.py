"""A node in volts against its rails: closely, and as an envelope over the run."""

import math

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analogbss.analysis.check import Verdict
from analogbss.analysis.waveforms import FIRST_TO_CLIP, Waveform
from analogbss.errors import InputError
from analogbss.quantities import show
from analogbss.report import style
from analogbss.schema import suggest


def near_rails(found: Waveform) -> list[float]:
    peak = max(-found.span.lowest, found.span.highest)
    return [rail for rail in found.span.rails if math.isfinite(rail) and abs(rail) <= style.NEAR_RAIL * peak]


def meets_rail_here(found: Waveform) -> bool:
    """Whether its close look holds its first contact."""
    first = found.span.first_time
    return first is not None and bool(found.t[0] <= first <= found.t[-1] * (1 + 1e-5))


def close_title(found: Waveform) -> str:
    if meets_rail_here(found):
        return f"{found.span.node} first meets a rail at {show(found.span.first_time or 0, 's')}"
    return f"{found.span.node} around {show(found.around, 's')}"


def plot_contact(
    verdict: Verdict, ax: Axes | None = None, node: str | None = None, *, width: float | None = None
) -> Axes:
    """Draw a node's waveform around its first contact with a rail. By default it is the tightest node."""
    found, ax = _waveform(verdict, node), style.axes(ax, width)
    ax.plot(found.t, found.volts, color="k", linestyle="-", linewidth=0.8)
    if meets_rail_here(found):
        ax.axvline(found.span.first_time or 0, color="0.4", linestyle=":", linewidth=0.8)
    _finish(found, close_title(found), ax)
    return ax


def plot_envelope(
    verdict: Verdict, ax: Axes | None = None, node: str | None = None, *, width: float | None = None
) -> Axes:
    """Draw a node's lowest and highest voltage along the run. By default it is the tightest node."""
    found, ax = _waveform(verdict, node), style.axes(ax, width)
    ax.fill_between(*found.stairs, facecolor="0.75", edgecolor="k", linewidth=0.5)
    _finish(found, f"{found.span.node} over the run", ax)
    return ax


def probes_figure(verdict: Verdict) -> Figure:
    """Both plots for each of the nodes that clip first, or else for the tightest."""
    nodes = [span.node for span in verdict.waveforms.run.saturation[:FIRST_TO_CLIP]] or [_waveform(verdict).span.node]
    with style.styled():
        figure = style.new_figure(style.TWO_COLUMNS, 1.9 * len(nodes))
        for node, (close, whole) in zip(nodes, figure.subplots(len(nodes), 2, squeeze=False), strict=True):
            plot_contact(verdict, close, node)
            plot_envelope(verdict, whole, node)
    return figure


def _waveform(verdict: Verdict, node: str | None = None) -> Waveform:
    if not (nodes := verdict.waveforms.nodes):
        raise InputError("The run stopped at its start, so it has no waveforms. The findings say why.")
    if node is not None and node not in nodes:
        raise InputError(f"There is no waveform of {node!r}. {suggest(node, nodes)}")
    return nodes[node or next(iter(nodes))]


def _finish(found: Waveform, title: str, ax: Axes) -> None:
    for rail in near_rails(found):
        ax.axhline(rail, color=style.COLOURS[3], linestyle="--", linewidth=0.8, zorder=0)
        ax.text(1.01, rail, "rail", transform=ax.get_yaxis_transform(), va="center", color=style.COLOURS[3])
    ax.set(xlabel="time (s)", ylabel="volts", title=title, xmargin=0)
    ax.ticklabel_format(axis="x", useOffset=False)
    ax.locator_params(axis="x", nbins=5)
