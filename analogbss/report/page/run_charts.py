"""The plots of a check: each node against its rails, the signals, and every engine's weights."""

import math
from collections.abc import Sequence
from itertools import cycle

import numpy as np

from analogbss.analysis.waveforms import Waveform, Waveforms
from analogbss.engines.trace import Trace
from analogbss.quantities import show
from analogbss.report.page.charts import COLOURS, GREY, WARNING, Chart, Look, Series, time_axis
from analogbss.report.plots import MOST_CHANNELS, MOST_WEIGHTS, extremes
from analogbss.report.probes import close_title, meets_rail_here, near_rails
from analogbss.signals.waves import Floats

_SPANS = 250  # Of a weight's curve.
_LOOKS: dict[str, Look] = {"ode": "dotted", "discrete": "dotdash", "blocks": "solid", "spice": "dashed"}


def node_charts(found: Waveform) -> list[Chart]:
    (factor, label), span = time_axis(found.edges[-1]), found.span
    rails = near_rails(found)
    beyond = [f"{rail:+.3g} V" for rail in span.rails if math.isfinite(rail) and rail not in rails]
    off_scale = f"; rail{'s' * (len(beyond) > 1)} off scale at {' and '.join(beyond)}" if beyond else ""

    def marks(t: Floats, low: float, high: float, contact: bool) -> list[Series]:
        ends = factor * t[[0, -1]]
        lines = [Series(f"{rail:+.3g} V rail", ends, [rail, rail], WARNING, "dashed", key="rail") for rail in rails]
        when, heights = factor * (span.first_time or 0), [min([low, *rails]), max([high, *rails])]
        return lines + [Series("first contact", [when, when], heights, GREY, "dotted")] * contact

    close = [
        Series(span.node, factor * found.t, found.volts),
        *marks(found.t, found.volts.min(), found.volts.max(), meets_rail_here(found)),
    ]
    t, lowest, highest = found.stairs
    whole = [
        Series(span.node, factor * t, highest, look="band", base=lowest, key="lowest to highest"),
        *marks(t, span.lowest, span.highest, span.first_time is not None),
    ]
    return [
        Chart(close_title(found), label, "volts", close),
        Chart(f"{span.node} over the run{off_scale}", label, "volts", whole),
    ]


def signal_charts(found: Waveforms) -> list[Chart]:
    if not len(found.t):
        return []
    design, (factor, label) = found.run.design, time_axis(found.t[-1])

    def chart(title: str, values: Floats, names: Sequence[str]) -> Chart:
        some = f", the first {MOST_CHANNELS} of {len(names)}" * (len(names) > MOST_CHANNELS)
        shown = zip(names[:MOST_CHANNELS], values.T, COLOURS, strict=False)
        return Chart(title + some, label, "", [Series(name, factor * found.t, y, colour) for name, y, colour in shown])

    stimulus = design.stimulus
    charts = [
        chart("Inputs", stimulus.inputs(found.t), [f"x{k + 1}" for k in range(stimulus.channels)]),
        chart(f"Outputs on {found.run.engine}", found.ending, design.diagram.outputs),
    ]
    if stimulus.sources:
        charts.insert(
            0, chart("Sources", stimulus.source_values(found.t), [f"s{k + 1}" for k in range(stimulus.sources)])
        )
    return charts


def weight_charts(traces: Sequence[Trace]) -> list[Chart]:
    runs = [trace for trace in traces if len(trace.t) > 1]
    if not runs or not runs[0].design.diagram.weight_nodes:
        return []
    grid = [node for row in runs[0].design.diagram.weights for node in row]
    lead = min(runs, key=lambda trace: not trace.nodes)
    peaks, real = np.abs(lead.weights).max(axis=0).ravel(), [k for k, node in enumerate(grid) if node]
    shown = sorted(sorted(real, key=lambda k: -peaks[k])[:MOST_WEIGHTS])
    factor, label = time_axis(max(trace.t[-1] for trace in runs))
    curves = []
    for trace in sorted(runs, key=lambda trace: trace is not lead):
        weights, look = trace.weights.reshape(len(trace.t), -1), _LOOKS[trace.engine]
        for k, colour in zip(shown, cycle(COLOURS)):
            (t, values), key = extremes(trace.t, weights[:, [k]], _SPANS), grid[k] if trace is lead else ""
            name = f"{grid[k]} on {trace.engine}"
            curves.append(Series(name, factor * t[:, 0], values[:, 0], colour, look, key=key))
        ending = "" if trace.completed else f": {trace.outcome} at {show(trace.stop_time, 's')}"
        curves.append(Series(trace.engine + ending, [], [], "#000000", look))
    title = "Weights" if len(shown) == len(real) else f"The {len(shown)} largest of {len(real):,} weights"
    return [Chart(title, label, "", curves)]
