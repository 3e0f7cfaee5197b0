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
        *(folder / name for name in ("netlist.cir", "check.png", "check.json", "parts.csv", "report.html")),
    ]


@files.together()
def write_check(verdict: Verdict, folder: Path) -> None:
    from analogbss.engines.spice import deck_of
    from analogbss.hardware.parts_list import parts_list
    from analogbss.report import page, plots, style
    from analogbss.report.parts_list import write_parts_list

    files.claim(check_files(folder), verdict.design.files)
    for engine, trace in verdict.engines.items():
        if trace:
            write_trace(trace, folder / f"{engine}.csv")
    driven = next(trace.design for trace in verdict.engines.values() if trace)
    deck_of(driven, verdict.board, verdict.level).save(folder / "netlist.cir")
    picture = style.encoded(plots.check_figure(verdict), ".png")
    files.write_bytes(folder / "check.png", picture)
    files.write_text(folder / "check.json", json.dumps(verdict.to_json(), indent=1) + "\n")
    parts = parts_list(verdict.design)
    write_parts_list(parts, folder / "parts.csv")
    files.write_text(folder / "report.html", page.report_html(verdict, picture, parts))
