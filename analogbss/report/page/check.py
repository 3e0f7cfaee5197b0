"""The page of a check."""

import platform
from collections.abc import Sequence
from importlib.metadata import version

from analogbss import files
from analogbss.analysis.check import Verdict
from analogbss.analysis.remedies import setting
from analogbss.design.conditions import described
from analogbss.design.storage import to_toml
from analogbss.engines.spice import deck_of
from analogbss.hardware.parts_list import PartsList, parts_list
from analogbss.quantities import show
from analogbss.report import drawing, text
from analogbss.report.drawing.svg import svg_of
from analogbss.report.page import run_charts
from analogbss.report.page.rendering import default_name, whole_page
from analogbss.report.page.spec import limit_of
from analogbss.report.parts_list import parts_table
from analogbss.spice import ngspice
from analogbss.spice.deck import Deck

_LIBRARIES = ("analogbss", "numpy", "scipy", "numba", "matplotlib", "PySpice")
_LONGEST_DECK = 1_000_000  # Characters. One that holds a long recording would be most of the page.


def report_html(
    verdict: Verdict, *, name: str | None = None, parts: PartsList | None = None, deck: Deck | None = None
) -> str:
    """`name` is what the page calls the design. A caller that already has the parts list or the deck can pass them."""
    design, waveforms = verdict.design, verdict.waveforms
    run, traces = waveforms.run, [trace for trace in verdict.engines.values() if trace]
    deck, table = deck or checked_deck(verdict), parts_table(parts or parts_list(design))
    clipping = list(dict.fromkeys([*drawing.clipping_nodes(run), *drawing.clipping_nodes(verdict)]))
    geometry, toml = drawing.drawing_of(verdict), to_toml(design)
    charts = {f"node {node}": run_charts.node_charts(found) for node, found in waveforms.nodes.items()}
    charts |= {"signals": run_charts.signal_charts(waveforms), "weights": run_charts.weight_charts(traces)}
    values = {
        "name": name or default_name(design),
        "verdict": verdict,
        "design": design,
        "run": run,
        "point": described(run.design.space.at(run.design.point(verdict.trial))) if run.design.varied else "",
        "plotted": waveforms.nodes,
        "first": run.saturation[0] if run.saturation else None,
        "seconds": lambda time: show(time, "s"),
        "remedy": _remedy(verdict),
        "spec": _spec(verdict),
        "view": drawing.chosen_view(verdict),
        "drawing": svg_of(geometry, clipping),
        "sideways": geometry.bounds.right - geometry.bounds.left > max(620, 1.4 * geometry.bounds.bottom),
        "channels": list(enumerate(design.recording.read().names, 1)) if design.recording else [],
        "data_files": list(deck.data_files),
        "parts": _filled(*table),
        "toml": toml,
        "versions": versions(verdict),
    }
    saved = {"netlist.cir": str(deck), "parts.csv": files.csv_text(*table), "design.toml": toml}
    if len(saved["netlist.cir"]) > _LONGEST_DECK:
        del saved["netlist.cir"]
    return whole_page("report.html", values, charts, saved)


def checked_deck(verdict: Verdict) -> Deck:
    driven = next(trace.design for trace in verdict.engines.values() if trace)
    return deck_of(driven, verdict.board, verdict.level)


def versions(verdict: Verdict) -> dict[str, str]:
    spice = ngspice.version() if verdict.engines["spice"] else "not run"
    return {**{name: version(name) for name in _LIBRARIES}, "Python": platform.python_version(), "ngspice": spice}


def _remedy(verdict: Verdict) -> str:
    """The sentence that offers one for the finding that heads the page; or else for the first that has one."""
    ranked = sorted(verdict.findings, key=lambda each: each.kind != "saturation")
    for finding in ranked:
        if finding.remedy:
            change = setting(dict(finding.remedy))
            other = f"None was found for {ranked[0].kind}. For {finding.kind}: " * (finding is not ranked[0])
            return other + change + finding.message.partition(change)[2]
    return "None was found."


def _spec(verdict: Verdict) -> str:
    """The limit, and the margin of the hardware engine that comes off worst."""
    design, traces = verdict.design, [trace for trace in verdict.engines.values() if trace and trace.figures]
    if not verdict.scored:
        return "Nothing is scored."
    # A run that stopped has no figures to name, but a separator's is known.
    figures = traces[0].figures if traces else {"separation_db": 0.0} if design.network.separates else {}
    if not (limit := limit_of(design, figures)):
        return "No run gave a score."
    wanted = f"{str(limit)[0].upper()}{str(limit)[1:]}, until {show(design.lasts, 's')}."
    if not (boards := [trace for trace in traces if trace.board]):
        return f"{wanted} The board gave no score."
    worst = min(boards, key=lambda trace: trace.figures[limit.figure] * (1 if limit.floor else -1))
    reached = worst.figures[limit.figure]
    doubt = " That score cannot be trusted." if worst.scoring.why_unscorable() else ""
    return (
        f"{wanted} At {show(worst.stop_time, 's')} the board has {text.figure_text(limit.figure, reached)} on "
        f"{worst.engine}: {limit.margin(reached)}.{doubt}"
    )


def _filled(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[list[str]]:
    """The header and rows, less the columns and rows that are empty, as many are with ideal parts."""
    used = [k for k in range(len(header)) if any(row[k] for row in rows)]
    return [[header[k].replace("_", " ") for k in used], *([row[k] for k in used] for row in rows if any(row[1:]))]
