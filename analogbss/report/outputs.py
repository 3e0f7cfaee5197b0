"""The files that a run leaves behind."""

import json
from pathlib import Path

import numpy as np

from analogbss import files
from analogbss.analysis.check import CHECKED, Verdict
from analogbss.engines.trace import Trace


def stopped_name(path: Path) -> Path:
    """A run that stopped early is kept under a name that cannot be taken for a result's."""
    return path.with_suffix(f".stopped{path.suffix}")


def trace_files(path: Path) -> list[Path]:
    """Every file that `write_trace` may write or remove."""
    return [path, stopped_name(path)] if path.name and files.has_room_beside(path) else [path]


@files.together()
def write_trace(trace: Trace, path: Path) -> Path | None:
    """Gives the file that was written, if any was."""
    names, columns = trace_files(path), trace.columns()
    files.claim(names, trace.design.files)
    path = path if trace.completed else stopped_name(path)
    if path not in names:
        return None
    with files.atomic(path) as draft:
        np.savetxt(
            draft,
            np.column_stack(list(columns.values())),
            "%.10g",
            ",",
            header=",".join(columns),
            comments="",
        )
    return path


def check_files(folder: Path) -> list[Path]:
    """Every file that `write_check` may write or remove."""
    return [
        *(path for engine in CHECKED for path in trace_files(folder / f"{engine}.csv")),
        *(
            folder / name
            for name in ("netlist.cir", "check.png", "probes.png", "check.json", "parts.csv", "report.html")
        ),
    ]


@files.together()
def write_check(verdict: Verdict, folder: Path, name: str | None = None) -> None:
    """`name` is what the page calls the design."""
    from analogbss.hardware.parts_list import parts_list
    from analogbss.report import page, plots, probes, style
    from analogbss.report.page.check import checked_deck
    from analogbss.report.parts_list import write_parts_list

    files.claim(check_files(folder), verdict.design.files)
    for engine, trace in verdict.engines.items():
        if trace:
            write_trace(trace, folder / f"{engine}.csv")
    deck = checked_deck(verdict)
    deck.save(folder / "netlist.cir")
    style.save(plots.check_figure(verdict), folder / "check.png")
    if verdict.clipping and verdict.waveforms.nodes:
        style.save(probes.probes_figure(verdict), folder / "probes.png")
    files.write_text(folder / "check.json", json.dumps(verdict.to_json(), indent=1) + "\n")
    parts = parts_list(verdict.design)
    write_parts_list(parts, folder / "parts.csv")
    files.write_text(folder / "report.html", page.report_html(verdict, name=name, parts=parts, deck=deck))
