import sys
from pathlib import Path
from typing import Annotated

import typer

from analogbss.cli import common
from analogbss.errors import InputError


def simulate(
    design: common.DesignName,
    engine: common.Engine = "blocks",
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the trace as CSV.")] = None,
    level: common.Level = "behavioral",
    trial: common.Trial = None,
    nominal: common.Nominal = False,
    nodes: common.EveryNode = False,
    probes: common.Probes = None,
    at: common.At = None,
    settings: common.Settings = None,
    as_json: common.AsJson = False,
) -> None:
    """Run a design on one engine."""
    if out and out.suffix.lower() in common.NOT_TABLES:
        raise InputError(f"--out writes the trace as CSV, so name it {out.with_suffix('.csv')}. `check --out` plots.")
    with common.job():
        from analogbss.analysis.findings import why_stopped
        from analogbss.analysis.simulate import simulate
        from analogbss.report import outputs, text

        loaded = common.load_design(design, settings, outputs.trace_files(out) if out else ())
        trace = simulate(
            loaded,
            engine,
            level=level.lower(),
            trial=common.chosen_trial(trial, nominal),
            at=common.point_of(at),
            probes=probes or (),
        )
        written = out and outputs.write_trace(trace, out)
    if as_json:
        common.print_json(trace.to_json() | ({} if trace.completed else {"message": why_stopped(trace)}))
    else:
        common.say_written([out] if written == out else [])
        common.show(text.trace_text(trace, nodes))
    if written != out:
        kept = f" The samples up to the stop are in {written}." if written else ""
        print(f"{out} was not written.{kept}", file=sys.stderr)
    raise typer.Exit(0 if trace.completed else 1)
