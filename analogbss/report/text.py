"""Results as tables and sentences for a terminal."""

import math
import shlex
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from analogbss.analysis.check import Verdict
from analogbss.analysis.findings import why_stopped
from analogbss.analysis.loop import LoopAnalysis
from analogbss.engines.trace import NodeRange, Trace
from analogbss.quantities import percent, show
from analogbss.report.averaged import averaged_text

_MOST_NODES = 8


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    """The first column is a name and the rest are figures. No cell is read as markup."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, title in enumerate(header):
        grid.add_column(Text(title), justify="right" if position else "left", overflow="fold")
    for row in rows:
        grid.add_row(*map(Text, row))
    return grid


def paragraphs(*parts: RenderableType | None) -> Group:
    """The parts that there are, with a blank line between them."""
    present = [Text(part) if isinstance(part, str) else part for part in parts if part]
    return Group(*[each for part in present for each in (Text(), part)][1:])


def figure_label(name: str) -> str:
    return name.removesuffix("_db").replace("_", " ")


def figure_text(name: str, value: float | None) -> str:
    return "–" if value is None else f"{value:.1f} dB" if name.endswith("_db") else f"{value:.4g}"


def engine_table(traces: Sequence[Trace]) -> Table:
    names = list(dict.fromkeys(name for trace in traces for name in trace.figures))
    rows = [
        [
            trace.engine,
            trace.outcome,
            *(figure_text(name, trace.figures.get(name)) for name in names),
            f"{trace.peak_weight:.4g}",
            _first_contact(trace),
        ]
        for trace in traces
    ]
    return table(["engine", "outcome", *map(figure_label, names), "peak weight", "first at a rail"], rows)


def _first_contact(trace: Trace) -> str:
    if not trace.saturation:
        return "none" if trace.nodes else "–"
    first = trace.saturation[0]
    return f"{first.node} at {show(first.first_time or 0, 's')}"


NODE_HEADER = ("node", "V per unit", "peak", "headroom", "first at a rail", "time at a rail")


def node_row(node: NodeRange) -> list[str]:
    return [
        node.node,
        f"{node.scale:.3g}",
        f"{node.peak:.4g}",
        f"{node.headroom:.2f} V" if math.isfinite(node.headroom) else "no rail",
        "–" if node.first_time is None else show(node.first_time, "s"),
        "–" if node.first_time is None else percent(node.fraction),
    ]


def node_table(trace: Trace, every: bool = False) -> Table | None:
    nodes = [node for node in trace.by_headroom if every or math.isfinite(node.headroom)]
    if not nodes:
        return None
    grid = table(NODE_HEADER, map(node_row, nodes if every else nodes[:_MOST_NODES]))
    if not every and len(nodes) > _MOST_NODES:
        grid.caption, grid.caption_justify = (
            f"The tightest of {len(nodes)} nodes; --nodes lists them all.",
            "left",
        )
    return grid


def trace_text(trace: Trace, every_node: bool = False) -> Group:
    if trace.final_weights is None:
        ending = f"{why_stopped(trace)} `analogbss check` says why, and looks for a remedy."
    else:
        rows = ("  " + " ".join(f"{weight:10.5g}" for weight in row) for row in trace.final_weights)
        ending = "\n".join(["Final weights:", *rows])
    notes = "\n".join(f"Note: {note}" for note in trace.notes)
    return paragraphs(engine_table([trace]), node_table(trace, every_node), ending, averaged_text(trace), notes)


def loop_text(loop: LoopAnalysis) -> str:
    text = f"Loop: least margin {loop.margin.min():.2g}, at {show(loop.t[loop.margin.argmin()], 's')}"
    if math.isfinite(loop.open_bandwidth):
        text += f"; bandwidth {show(loop.open_bandwidth, 'Hz', 2)} open, {show(loop.bandwidth.min(), 'Hz', 2)} at least"
    if loop.crosstalk_floor_db is not None:
        text += f"; crosstalk floor {loop.crosstalk_floor_db:.0f} dB"
    return f"{text}; spectral radius up to {loop.spectral_radius.max():.2f}, row sum up to {loop.row_sum.max():.2f}"


def conditions_text(verdict: Verdict) -> list[str]:
    lines, worst = [f"Input level: {verdict.level_range or 'there is none at which this board passes'}"], verdict.worst
    if worst.runs == 1:
        return lines
    name = next((name for trace in verdict.engines.values() if trace for name in trace.figures), "_db")

    def line(what: str, value: str, in_spice: str | None, at: dict) -> str:
        return f"{what}: {value}{f' ({in_spice} in ngspice)' if in_spice else ''}, with {at_options(at)}"

    if worst.node:
        volts = worst.spice.get("headroom")
        confirmed = None if volts is None else f"{volts:.2f} V"
        lines.append(line("Least headroom", f"{worst.volts:.2f} V at {worst.node}", confirmed, worst.headroom_at))
    if worst.score is not None:
        confirmed = figure_text(name, worst.spice["score"]) if worst.spice.get("score") is not None else None
        lines.append(line("Worst score", figure_text(name, worst.score), confirmed, worst.score_at))
    return lines


def at_options(at: dict) -> str:
    """As they are typed into a shell."""
    return " ".join(f"--at {shlex.quote(f'{key}={value}'.replace(' ', ''))}" for key, value in at.items())


def verdict_text(verdict: Verdict, every_node: bool = False) -> Group:
    traces = [trace for trace in verdict.engines.values() if trace]
    gaps = [f"{pair} {percent(gap)}" for pair, gap in verdict.agreement.items() if gap is not None]
    blocks = verdict.engines["blocks"]
    return paragraphs(
        engine_table(traces),
        node_table(blocks, every_node) if blocks else None,
        "Weight gaps: " + ", ".join(gaps) if gaps else None,
        "\n".join([*([loop_text(verdict.loop)] if verdict.loop else []), *conditions_text(verdict)]),
        "\n".join(f"Note: {note}" for note in verdict.notes),
        *(Text.assemble((f"{finding.kind}: ", "bold red"), finding.message) for finding in verdict.findings),
        Text(verdict.headline, "bold green" if verdict.passed else "bold red"),
    )
