"""Plots of runs. Each takes a result, and draws on the axes that are given or on new ones."""

import math
from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.ticker import FixedLocator, NullLocator

from analogbss.analysis.check import Verdict
from analogbss.arguments import checked, converted
from analogbss.design.design import Design
from analogbss.engines.trace import NodeRange, Trace
from analogbss.errors import InputError
from analogbss.quantities import show
from analogbss.report import style
from analogbss.report.drawing.symbols import label_of, number
from analogbss.report.labels import label_ends
from analogbss.schema import suggest
from analogbss.signals.stimulus import Stimulus
from analogbss.signals.waves import Floats, Form

SIGNALS = ("sources", "inputs", "outputs")
MOST_WEIGHTS, MOST_CHANNELS = 16, 8

_BUCKETS = 700  # About one for each two dots across a page.
_SAMPLES_PER_CYCLE = 6  # With fewer, lines between samples show a wave that is not there.
_MOST_DOTS = 1000
_ROW = 2.4
# Engines that agree lie on each other, so each is darker and thinner than the one beneath.
_LAYERS = (("0.78", "-"), (style.COLOURS[1], "--"), (style.COLOURS[2], "-."), ("k", ":"))


def plot_weights(
    traces: Trace | Verdict | Iterable[Trace], ax: Axes | None = None, *, width: float | None = None
) -> Axes:
    """Plot the weights against time, with any rails that they come near.

    Of more than 16 weights, the largest are shown. A cross marks where a run stopped early.

    Args:
        traces: One run, several runs of one design, or a verdict. Each run gets a line style of its own.
        ax: The Matplotlib axes to draw on. By default a new figure is made.
        width: The width of that new figure, in inches.

    Returns:
        The axes.
    """
    runs, ax = _runs_of(traces), style.axes(ax, width)
    lead, real = _lead(runs), runs[0].design.system.free_weights
    peaks = np.abs(lead.weights).max(axis=0, initial=0).ravel()
    shown = sorted(sorted(real, key=lambda k: -peaks[k])[:MOST_WEIGHTS])
    names = [real[k] for k in shown]

    def weights(trace: Trace) -> Floats:
        return trace.weights.reshape(len(trace.t), len(peaks))[:, shown]

    widths = np.linspace(2.4, 0.7, len(runs)) if len(runs) > 1 else [1.0]
    for trace, thickness, (colour, dash) in zip(runs, widths, cycle(_LAYERS if len(runs) > 1 else [("k", "-")])):
        label = trace.engine if trace.completed else f"{trace.engine}: {_ending(trace)}"
        # A lone run's weights differ in colour, so that each can be followed to its name.
        lines = ax.plot(
            *extremes(trace.t, weights(trace)),
            color=colour if len(runs) > 1 else None,
            linestyle=dash,
            linewidth=thickness,
        )
        if trace is lead and len(trace.t):
            label_ends(lines, [label_of(name) for name in names])
        ax.plot([], color=colour, linestyle=dash, linewidth=thickness, label=label)
        if not trace.completed and len(trace.t):
            ax.plot([trace.t[-1]] * len(shown), weights(trace)[-1], color="k", linestyle="", marker="x", clip_on=False)

    peak = max(trace.peak_weight for trace in runs)
    if any(trace.outcome == "diverged" for trace in runs):
        ax.set_yscale("symlog", linthresh=1, linscale=max(math.log10(1 + peak) / 5, 1))
        ax.yaxis.set_major_locator(_decades(peak))
        ax.yaxis.set_minor_locator(NullLocator())
    _plot_rails([lead.nodes[name] for name in names if name in lead.nodes], style.NEAR_RAIL * peak, ax)

    what = "weights" if len(shown) == len(real) else f"the {len(shown)} largest of {len(real):,} weights"
    end = max(trace.stop_time for trace in runs) or lead.design.stimulus.duration
    ax.set(xlabel="time (s)", ylabel=what, xlim=(0, end))
    wide = ax.get_position().transformed(ax.figure.transSubfigure).width > style.ONE_COLUMN * ax.figure.dpi
    columns = (5 if all(trace.completed for trace in runs) else 2) if wide else 2
    ax.legend(
        loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, borderaxespad=0.3, handlelength=2.6, columnspacing=1.2
    )
    return ax


def _runs_of(result: Trace | Verdict | Iterable[Trace]) -> list[Trace]:
    if isinstance(result, Verdict):
        return [trace for trace in result.engines.values() if trace]
    runs = [converted("traces", each, Trace) for each in (result if isinstance(result, Iterable) else [result])]
    if not runs:
        raise InputError("There is no run to plot. Give one or more from ab.simulate.")
    return runs


def _lead(runs: Sequence[Trace]) -> Trace:
    """The run that stands for the circuit: the first on hardware that got under way."""
    return min(runs, key=lambda trace: (len(trace.t) < 2, not trace.nodes))


def _ending(trace: Trace) -> str:
    return f"{trace.outcome} at {show(trace.stop_time, 's')}"


def _decades(peak: float) -> FixedLocator:
    step = max(math.ceil(math.log10(1 + peak) / 4), 1)
    return FixedLocator([0, *(sign * 10.0**power for power in range(0, 5 * step, step) for sign in (-1, 1))])


def _plot_rails(spans: Sequence[NodeRange], reach: float, ax: Axes) -> None:
    """In the weights' units. Where scales differ, only the one that its own weight comes nearest."""

    def rails(span: NodeRange) -> list[float]:
        return sorted(rail / span.scale for rail in span.rails if math.isfinite(rail))

    tightest = min(spans, key=lambda span: (span.headroom, span.first_time or 0), default=None)
    if tightest is None or not (levels := rails(tightest)):
        return
    whose = "s"
    if any(rails(span) != levels for span in spans):
        middle = (tightest.lowest + tightest.highest) / 2 / tightest.scale
        whose, levels = f" of {label_of(tightest.node)}", [min(levels, key=lambda level: abs(level - middle))]
        if tightest.headroom > 0.1 * abs(levels[0] * tightest.scale):
            return  # It would only seem to cut through the other weights, which have rails of their own.
    where = f"±{number(levels[-1], 3)}" if levels[0] == -levels[-1] != 0 else ", ".join(number(at, 3) for at in levels)
    near = [level for level in levels if abs(level) <= reach]
    look: dict[str, Any] = {"color": style.COLOURS[3], "linestyle": (0, (8, 2)) if near else "", "linewidth": 0.6}
    for level in near:
        ax.axhline(level, zorder=1, **look)
    ax.plot([], label=f"rail{whose}, {where}" + ("" if near else " (off scale)"), **look)


def extremes(t: Floats, values: Floats, buckets: int = _BUCKETS) -> tuple[Floats, Floats]:
    """Few points that look like all of them: each column's ends, and its lowest and highest in each short span."""
    size = math.ceil(len(t) / buckets)
    if size <= 2:
        return np.broadcast_to(t[:, None], values.shape), values
    spans = np.pad(values, ((0, -len(t) % size), (0, 0)), "edge").reshape(-1, size, values.shape[1])
    starts = size * np.arange(len(spans))[:, None]
    ends = np.outer([0, len(t) - 1], np.ones(values.shape[1], int))
    kept = np.sort(np.vstack([ends, starts + spans.argmin(axis=1), starts + spans.argmax(axis=1)]), axis=0)
    return t[kept], np.take_along_axis(values, kept, axis=0)


@checked
def plot_signals(
    trace: Trace | Verdict, which: str = "outputs", ax: Axes | None = None, *, width: float | None = None
) -> Axes:
    """Plot the signals at the end of a run, one above the other, each scaled to its own peak.

    Outputs that were stored too sparsely to follow are drawn as dots. If the sources are known, each is then drawn
    against the source that it is most like.

    Args:
        trace: A run, or a verdict.
        which: "sources", "inputs" or "outputs".
        ax: The Matplotlib axes to draw on. By default a new figure is made.
        width: The width of that new figure, in inches.

    Returns:
        The axes.
    """
    trace = _lead(_runs_of(trace))
    stimulus = trace.design.stimulus
    if which not in SIGNALS:
        raise InputError(f"{which!r} is not a kind of signal. {suggest(which, SIGNALS)}")
    if which == "sources" and not stimulus.sources:
        raise InputError('A recording\'s sources are unknown. Plot its "inputs" or "outputs".')
    ax = style.axes(ax, width)
    started = len(trace.t) > 1
    end = trace.t[-1] if started else stimulus.duration
    start = max(end - _window(stimulus), 0)
    if which == "outputs" and not started:
        ax.set(title=which, xticks=[], yticks=[])
        ax.text(0.5, 0.5, f"none:\n{_ending(trace)}", transform=ax.transAxes, ha="center", va="center")
    elif which == "outputs":
        _plot_outputs(trace, start, ax)
    else:
        t = np.linspace(start, end, int(np.clip(32 * (end - start) / stimulus.period, 2000, 100_000)))
        values = stimulus.inputs(t) if which == "inputs" else stimulus.source_values(t)
        names = (
            input_names(trace.design) if which == "inputs" else [label_of(f"s{k + 1}") for k in range(stimulus.sources)]
        )
        _stack(ax, t, values, names, which)
    return ax


def input_names(design: Design) -> list[str]:
    """x₁, x₂ and so on, each with its channel's name if it was recorded."""
    names = [label_of(f"x{k + 1}") for k in range(design.stimulus.channels)]
    if recorded := design.recording:
        for k, name in enumerate(recorded.read().names):
            names[k] += f"\n{name}"
    return names


def _plot_outputs(trace: Trace, start: float, ax: Axes) -> None:
    stimulus, names = trace.design.stimulus, [label_of(node) for node in trace.design.system.output_names]
    title = f"outputs ({trace.engine})" if trace.completed else f"outputs ({trace.engine}, stopped)"
    needed = min([*(period / _SAMPLES_PER_CYCLE for period in _periods(stimulus)), stimulus.sample_period or math.inf])
    recent = trace.t >= start
    # So many samples fill in their envelope, which is right even if they are too sparse to follow the wave.
    if np.diff(trace.t).max() <= 1.01 * needed or recent.sum() > 20 * _BUCKETS:
        _stack(ax, trace.t[recent], trace.y[recent], names, title)
        return
    last = slice(-min(len(trace.t) // 5 + 1, _MOST_DOTS), None)
    t, y = trace.t[last], trace.y[last]
    if not stimulus.sources:
        _stack(ax, t, y, names, title, joined=False)
        ax.set_xlabel("time (s), sparsely sampled")
        return
    s = stimulus.source_values(t)
    centred = s - s.mean(axis=0)
    nearest = np.abs(y.T @ centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300)).argmax(axis=1)
    names = [f"{name} on {label_of(f's{k + 1}')}" for name, k in zip(names, nearest, strict=True)]
    _stack(ax, s[:, nearest[:MOST_CHANNELS]], y, names, title, joined=False)
    ax.set_xlabel("the source most like it")


def _periods(stimulus: Stimulus) -> list[float]:
    """Those of the generated sources that repeat."""
    waves = (wave for wave in stimulus.waves[: stimulus.sources] if wave.form != Form.SAMPLED)
    return [period for wave in waves if math.isfinite(period := wave.period)]


def _window(stimulus: Stimulus) -> float:
    """A time that holds a few cycles, or the whole run for a signal like speech, whose level comes and goes."""
    if not stimulus.sample_period:
        periods = _periods(stimulus) or [stimulus.duration]
        return min(max(8 * min(periods), 2 * max(periods)), 30 * min(periods))
    t = np.linspace(0, stimulus.duration, 20_000)
    levels = stimulus.inputs(t).reshape(20, 1000, -1).std(axis=1)
    if (levels.max(axis=0) > 2 * levels.min(axis=0)).any():
        return stimulus.duration
    span = min(10_000 * stimulus.sample_period, stimulus.duration)
    x = stimulus.inputs(stimulus.duration - np.linspace(span, 0, len(t)))
    cycles = 1 + np.abs(np.fft.rfft(x, axis=0))[1:].argmax(axis=0).max()
    return max(8 * span / cycles, 100 * stimulus.sample_period)


def _stack(ax: Axes, across: Floats, values: Floats, names: Sequence[str], title: str, joined: bool = True) -> None:
    if len(names) > MOST_CHANNELS:
        title += f", {MOST_CHANNELS} of {len(names)}"
    values = values[:, :MOST_CHANNELS]
    peaks, rows = np.abs(values).max(axis=0), -_ROW * np.arange(values.shape[1])
    stacked = values / np.maximum(peaks, 1e-300) + rows
    if joined:
        ax.plot(*extremes(across, stacked), color="k", linestyle="-", linewidth=0.6)
    else:
        ax.plot(across, stacked, color="k", linestyle="", marker=".", markersize=1.5, markeredgewidth=0)
    roomy = len(rows) <= MOST_CHANNELS // 2
    labels = [
        _short(name, roomy) + ("\n" if roomy else " ") + f"±{peak:.3g}"
        for name, peak in zip(names, peaks, strict=False)
    ]
    ax.set_yticks(rows, labels, parse_math=False)
    ax.set(xlabel="time (s)", title=title, xmargin=0 if joined else 0.05, ylim=(rows[-1] - _ROW / 2, _ROW / 2))
    ax.ticklabel_format(axis="x", useOffset=False, scilimits=(-3, 5))
    ax.locator_params(axis="x", nbins=3)
    if joined and (span := across[-1] - across[0]) < across[-1] / 500:  # Plain ticks would need too many digits.
        end = show(across[-1], "s")
        ax.set_xticks([across[0], across[-1]], [f"{end} − {show(span, 's')}", end])
        ax.set_xlabel("time")


def _short(name: str, roomy: bool) -> str:
    """A name that the font cannot write is left out, and not drawn as empty boxes."""
    glyphs = get_font(findfont(FontProperties())).get_charmap()
    lines = [line if len(line) <= 12 else line[:11] + "…" for line in name.split("\n")[:2]]
    lines = [line for line in lines if all(ord(letter) in glyphs for letter in line)]
    return ("\n" if roomy else " ").join(lines)


def run_figure(traces: Iterable[Trace]) -> Figure:
    """One design's waveforms, above the weights of each of its runs."""
    runs = list(traces)
    lead = _lead(runs)
    kinds = list(SIGNALS[0 if lead.design.stimulus.sources else 1 :])
    learns = bool(lead.design.system.free_weights) and len(lead.t) > 1
    with style.styled():
        figure = style.new_figure(style.TWO_COLUMNS, 5.4 if learns else 2.4)
        mosaic: Any = [kinds, *[["weights"] * len(kinds)] * learns]
        axes = figure.subplot_mosaic(mosaic, height_ratios=[2, 3][: len(mosaic)])
        for kind in kinds:
            plot_signals(lead, kind, axes[kind])
        if learns:
            plot_weights(runs, axes["weights"])
    return figure


def check_figure(verdict: Verdict) -> Figure:
    return run_figure(_runs_of(verdict))
