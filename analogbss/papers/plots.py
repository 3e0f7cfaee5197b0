"""Plots of the studies in studies.py. Each takes a result, and draws on the axes that are given or on new ones."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from analogbss.engines.trace import Trace
from analogbss.papers.studies import RULES, Annealing, Breakdown, Decorrelation, Point, Study
from analogbss.report import style
from analogbss.report.plots import plot_weights
from analogbss.signals.waves import Floats

# Curves that agree lie on each other, so each later one is darker and smaller than the one beneath.
_LOOKS: tuple[dict[str, Any], ...] = (
    {"color": style.COLOURS[4], "linestyle": ":", "marker": "D", "markersize": 3.5},
    {"color": style.COLOURS[2], "linestyle": "-.", "marker": "^", "markersize": 4.5},
    {"color": style.COLOURS[1], "linestyle": "--", "marker": "s", "markersize": 5.2, "linewidth": 1.5},
    {"color": style.COLOURS[0], "linestyle": "-", "marker": "o", "markersize": 3},
)
_SPEC: dict[str, Any] = {"color": "0.45", "linestyle": ":", "linewidth": 0.8}
_FAILED: dict[str, Any] = {"linestyle": "", "markersize": 4.5, "markeredgewidth": 1.2}
_FAILURE_ROW = 0.055  # Its height, as a share of the scale's.
_LABELS = {"scale ratio": "scale ratio of the sources", "rotation": "rotation in the mixing (°)"}


def plain_decades(ax: Axes, axis: str = "x") -> None:
    """A logarithmic axis with no exponents, whose digits would be smaller than the rest of the text."""
    which = getattr(ax, f"{axis}axis")
    if which.get_scale() == "linear":
        ax.set(**{f"{axis}scale": "log"})
    if which.get_scale() == "log":
        low, high = getattr(ax, f"get_{axis}lim")()
        which.set_major_locator(LogLocator(subs=(1,) if high > 120 * low else (1, 2, 5), numticks=8))

    def written(value: float, _: int) -> str:
        """In one form along the whole axis."""
        low, high = sorted(which.get_view_interval())
        sizes = [abs(tick) for tick in which.get_majorticklocs() if tick and low <= tick <= high]
        digit, power = f"{value:.0e}".split("e")
        text = f"{digit}e{int(power)}" if value and any("e" in f"{size:g}" for size in sizes) else f"{value:g}"
        return text.replace("-", "−")

    which.set_major_formatter(FuncFormatter(written))
    which.set_minor_locator(NullLocator())


def plot_study(
    study: Study, ax: Axes | None = None, beside: Sequence[Study] = (), *, width: float | None = None
) -> Axes:
    """Median separation, with hollow markers where most runs clip, and a band from the 10th to the 90th percentile.

    Scores below 0 dB, where an output is more error than source, are drawn at 0. The scale also suits any
    studies that stand `beside` this one.
    Runs that stopped early have no score. They are crosses in a strip beneath the scale, a row for each curve.
    """
    ax = style.axes(ax, width)
    every = _points([study, *beside])
    top = 1.08 * float(np.nanmax([10, study.spec_db, *(point.high_db for point in every)]))
    x, row = np.array(study.values), _FAILURE_ROW * top
    bottom = -row
    for k, (points, look) in enumerate(zip(study.curves.values(), _looks(study), strict=True)):
        median, low, high, completed, clipped = np.array([astuple(point)[1:] for point in points]).T
        colour, clips = look["color"], clipped > 0.5
        median, high = np.maximum(median, 0), np.maximum(high, 0)
        low = np.where(np.isnan(median), np.nan, np.fmax(low, 0))
        if np.any(high > low):
            ax.fill_between(x, low, high, color=colour, alpha=0.14, linewidth=0)
        ax.plot(x, median, **look, markevery=~clips, zorder=3 + k)
        hollow: dict[str, Any] = look | {"linestyle": "", "markerfacecolor": "white"}
        ax.plot(x[clips], median[clips], **hollow, zorder=3 + k)
        level = np.full(len(x), bottom - (k + 0.75) * row)
        for marker, chosen in (("x", np.isnan(median)), ("+", ~np.isnan(median) & (completed < 1))):
            ax.plot(x[chosen], level[chosen], color=colour, marker=marker, **_FAILED)
    ax.axhline(study.spec_db, zorder=1, **_SPEC)
    ax.set(xlabel=_LABELS.get(study.quantity, study.quantity), ylabel="separation (dB)")
    if study.curves.keys() >= RULES.keys():
        plain_decades(ax)
    ticks = {tick: f"{tick:g}" for tick in MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(0, top) if tick <= top}
    if any(point.separation_db < 0 for point in every):
        ticks[0] = "≤ 0"
    floor = bottom
    if any(point.completed < 1 for point in every):
        floor -= (len(study.curves) + 0.5) * row
        ticks[(floor + bottom) / 2] = "fails"
        ax.axhspan(floor, bottom, color="0.93", linewidth=0, zorder=0)
    ax.set_yticks(list(ticks), list(ticks.values()))
    ax.set_ylim(floor, top)
    return ax


def numbered(name: str) -> str:
    """One of the paper's rules with the number of its equation. Any other name is the user's text."""
    return f"{name} ({RULES[name]})" if name in RULES else style.plain(name)


def study_legend(studies: Sequence[Study]) -> list[Artist]:
    """Handles for the curves, and for those marks that `plot_study` makes on these studies."""
    names = map(numbered, studies[0].curves)
    points = _points(studies)
    scored = [point for point in points if not np.isnan(point.separation_db)]
    hollow = Line2D([], [], color="k", linestyle="", marker="o", markerfacecolor="white", label="a node clips")
    marks = [
        (Line2D([], [], label="spec", **_SPEC), True),
        (hollow, any(point.clipped > 0.5 for point in scored)),
        (Patch(color="0.85", label="10–90% of runs"), any(point.high_db > point.low_db for point in scored)),
        (Line2D([], [], color="k", marker="x", label="most runs fail", **_FAILED), len(scored) < len(points)),
        (
            Line2D([], [], color="k", marker="+", label="some runs fail", **_FAILED),
            any(p.completed < 1 for p in scored),
        ),
    ]
    curves = [Line2D([], [], label=name, **look) for name, look in zip(names, _looks(studies[0]), strict=True)]
    return [*curves, *(mark for mark, used in marks if used)]


def _looks(study: Study) -> Sequence[dict[str, Any]]:
    return _LOOKS[-len(study.curves) :]


def _points(studies: Sequence[Study]) -> list[Point]:
    return [point for study in studies for curve in study.curves.values() for point in curve]


def plot_saturation(runs: tuple[Trace, Trace], ax: Axes | None = None, *, width: float | None = None) -> Axes:
    """One pair of runs from `studies.saturation`: the weights with rails, over those that the rule asks for."""
    ideal, limited = runs
    ax = style.axes(ax, width)
    wanted = ideal.weights.reshape(len(ideal.t), -1)
    lines = ax.plot(ideal.t, wanted, color="0.78", linestyle="-", linewidth=2.4)
    lines[0].set_label("ode" if ideal.completed else f"ode: {ideal.outcome}")
    return plot_weights(limited, ax)


def plot_margins(result: Breakdown, ax: Axes | None = None, *, width: float | None = None) -> Axes:
    """How near the loop is to singular, with a cross at the time when it gets there."""
    ax = style.axes(ax, width)
    for number, run in result.runs.items():
        (line,) = ax.plot(run.t, result.margins[number], label=f"{number:g}")
        if not run.completed:
            ax.plot(run.stop_time, 0, color=line.get_color(), marker="x", **_FAILED)
    ax.axhline(0, zorder=1, **_SPEC)
    ax.set_yscale("symlog", linthresh=0.01, linscale=0.5)
    ax.set_yticks([0, 0.01, 0.1, 1], ["0", "0.01", "0.1", "1"])
    ax.set_ylim(bottom=-0.003)
    ax.set(xlabel="time (s)", ylabel="least eigenvalue of I + W")
    return ax


def plot_correlation(result: Decorrelation, ax: Axes | None = None, *, width: float | None = None) -> Axes:
    ax = style.axes(ax, width)
    for (name, values), look in zip(result.correlation.items(), _looks(result.study), strict=True):
        ax.plot(result.study.values, values, label=name, **look)
    ax.plot(result.study.values, result.input_correlation, label="the mixtures", **_LOOKS[0])
    ax.set(xlabel=_LABELS["rotation"], ylabel="correlation", ylim=(-0.05, 1.05))
    return ax


def plot_cloud(samples: Floats, ax: Axes | None = None, *, width: float | None = None) -> Axes:
    """The first two outputs against each other. Independent ones fill an upright rectangle."""
    ax = style.axes(ax, width)
    ax.plot(*samples.T[:2], color="k", linestyle="", marker=".", markersize=2, markeredgewidth=0)
    if not len(samples):
        ax.text(0.5, 0.5, "the run failed", transform=ax.transAxes, ha="center")
    reach = 1.1 * np.abs(samples[:, :2]).max(initial=1e-9)
    ax.set(xlabel="y₁", ylabel="y₂", xlim=(-reach, reach), ylim=(-reach, reach))
    return ax


def plot_rates(result: Annealing, ax: Axes | None = None, *, width: float | None = None) -> Axes:
    ax = style.axes(ax, width)
    for name, rates in result.rates.items():
        ax.plot(result.t, rates, label=name)
    plain_decades(ax, "y")
    ax.set(xlabel="time (s)", ylabel="rate η (1/s)", xlim=(0, result.t[0] + result.t[-1]))
    return ax


def plot_annealing(result: Annealing, ax: Axes | None = None, *, width: float | None = None) -> Axes:
    ax = style.axes(ax, width)
    for name, scores in result.separation_db.items():
        run = result.runs[name]
        ax.plot(result.t, scores, label=name if run.completed else f"{name}: {run.outcome}")
    ax.set(xlabel="time (s)", ylabel="separation (dB)", xlim=(0, result.t[0] + result.t[-1]))
    return ax


def plot_gaps(gaps: Mapping[str, tuple[Floats, Floats]], ax: Axes | None = None, *, width: float | None = None) -> Axes:
    """The result of `gaps_to_ode`."""
    ax = style.axes(ax, width)
    for k, (engine, (t, gap)) in enumerate(gaps.items(), 1):
        ax.plot(t, 100 * gap, label=engine, color=style.COLOURS[k % 3], linestyle=style.DASHES[k])
    plain_decades(ax, "y")
    ax.set(xlabel="time (s)", ylabel="gap to ode (% of peak weight)")
    return ax
