"""Plots of the field's measures: P, the Amari index, the residuals, the costs, and the conditions on W."""

import numpy as np
from matplotlib.axes import Axes

from analogbss.analysis.ensemble import LearningCurves
from analogbss.analysis.loop import LoopAnalysis
from analogbss.analysis.measures import Measures
from analogbss.arguments import checked
from analogbss.engines.trace import Trace
from analogbss.errors import InputError
from analogbss.report import style
from analogbss.report.drawing.symbols import label_of
from analogbss.report.labels import label_ends
from analogbss.report.plots import MOST_WEIGHTS, extremes

_NO_MATRIX = "That needs known sources, and no delay or filter in the mixing or the network."


@checked
def plot_performance(trace: Trace, ax: Axes | None = None, *, width: float | None = None) -> Axes:
    """Plot the entries of the performance matrix P against time. Of more than 16, those that end largest are shown.

    Args:
        trace: A run whose sources are known.
        ax: The Matplotlib axes to draw on. By default a new figure is made.
        width: The width of that new figure, in inches.

    Returns:
        The axes.
    """
    if (matrices := trace.performance) is None:
        raise InputError(f"This run has no matrix P. {_NO_MATRIX}")
    ax = style.axes(ax, width)
    names = [label_of(f"p{i + 1}_{j + 1}") for i, j in np.ndindex(matrices.shape[1:])]
    entries = matrices.reshape(len(trace.t), len(names))
    if len(trace.t):
        shown = np.sort(np.argsort(-np.abs(entries[-1]))[:MOST_WEIGHTS])
        label_ends(ax.plot(*extremes(trace.t, entries[:, shown]), linestyle="-"), [names[k] for k in shown])
    what = "entries" if len(names) <= MOST_WEIGHTS else f"the {MOST_WEIGHTS} largest entries"
    ax.set(xlabel="time (s)", ylabel=f"{what} of P", xmargin=0)
    return ax


@checked
def plot_amari(result: Trace | LearningCurves, ax: Axes | None = None, *, width: float | None = None) -> Axes:
    """Plot the Amari index against time.

    Args:
        result: One run; or learning curves, drawn as their median in a band from the 10th to the 90th percentile.
        ax: The Matplotlib axes to draw on. By default a new figure is made.
        width: The width of that new figure, in inches.

    Returns:
        The axes.
    """
    if (index := result.amari_index) is None:
        raise InputError(f"This run has no Amari index. {_NO_MATRIX} It also needs an output for each source.")
    ax = style.axes(ax, width)
    if isinstance(result, Trace):
        ax.plot(*extremes(result.t, index[:, None]), label=result.engine)
    else:
        stopped = f", {result.stopped[-1]:.0%} stop" if result.stopped[-1] else ""
        (line,) = ax.plot(result.t, result.percentile(50), label=f"median of {len(index)}{stopped}")
        # Where the worst tenth has stopped, the band reaches the worst index that there is.
        low, high = result.percentile(10), np.nan_to_num(result.percentile(90), nan=1.0)
        ax.fill_between(result.t, low, high, color=line.get_color(), alpha=0.2, linewidth=0, label="10–90%")
        style.legend_above(ax)
    if not (index > 0).any():  # A logarithmic axis needs some value.
        ax.set_ylim(1e-3, 1)
    ax.set(xlabel="time (s)", ylabel="Amari index", yscale="log", xmargin=0)
    return ax


@checked
def plot_residuals(result: Measures, ax: Axes | None = None, *, width: float | None = None) -> Axes:
    """Plot the largest residuals of the conditions of equilibrium, (18a) and (18b), against time.

    Args:
        result: What `measures` returned.
        ax: The Matplotlib axes to draw on. By default a new figure is made.
        width: The width of that new figure, in inches.

    Returns:
        The axes.
    """
    ax = style.axes(ax, width)
    ax.plot(result.t, result.cross_residual, label="(18a), i ≠ j")
    ax.plot(result.t, result.level_residual, label="(18b), i = j")
    ax.set(xlabel="time (s)", ylabel="largest residual", yscale="log")
    style.legend_above(ax)
    return ax


@checked
def plot_costs(result: Measures, ax: Axes | None = None, *, width: float | None = None) -> Axes:
    """Plot the cost functions (6) and (П6) against time.

    Args:
        result: What `measures` returned.
        ax: The Matplotlib axes to draw on. By default a new figure is made.
        width: The width of that new figure, in inches.

    Returns:
        The axes.
    """
    ax = style.axes(ax, width)
    ax.plot(result.t, result.power_cost, label="(6), power")
    ax.plot(result.t, result.correlation_cost, label="(П6), correlation")
    ax.set(xlabel="time (s)", ylabel="cost", yscale="log")
    style.legend_above(ax)
    return ax


@checked
def plot_loop(result: LoopAnalysis, ax: Axes | None = None, *, width: float | None = None) -> Axes:
    """Plot the loop's margin, which must stay above 0, with its spectral radius and its largest row sum.

    Args:
        result: What `loop_analysis` returned.
        ax: The Matplotlib axes to draw on. By default a new figure is made.
        width: The width of that new figure, in inches.

    Returns:
        The axes.
    """
    ax = style.axes(ax, width)
    for name in ("margin", "spectral_radius", "row_sum"):
        ax.plot(result.t, getattr(result, name), label=name.replace("_", " "))
    for limit in (0, 1):
        ax.axhline(limit, color="0.6", linestyle=":", linewidth=0.8, zorder=1)
    ax.set(xlabel="time (s)", ylabel="measures of the loop", xmargin=0)
    style.legend_above(ax)
    return ax
