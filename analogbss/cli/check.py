from pathlib import Path
from typing import Annotated

import typer

from analogbss.cli import common


def check(
    design: common.DesignName,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", file_okay=False, help="Write the report, the traces, the netlist and a plot here."),
    ] = None,
    level: Annotated[
        str | None, typer.Option("--level", metavar="LEVEL", help="behavioral if not given; or opamp or transistor.")
    ] = None,
    trial: common.Trial = None,
    nominal: common.Nominal = False,
    spice: Annotated[bool, typer.Option(help="Run ngspice as the fourth engine.")] = True,
    nodes: common.EveryNode = False,
    probes: common.Probes = None,
    at: common.At = None,
    settings: common.Settings = None,
    as_json: common.AsJson = False,
) -> None:
    """Does it separate, does it saturate, and do the four engines agree?"""
    with common.job():
        from analogbss.analysis.check import check
        from analogbss.report import outputs, text

        loaded = common.load_design(design, settings, outputs.check_files(out) if out else ())
        verdict = check(
            loaded,
            level=level and level.lower(),
            trial=common.chosen_trial(trial, nominal),
            spice=spice,
            at=common.point_of(at),
            probes=probes or (),
        )
        _ = verdict.level_range
        if out:
            outputs.write_check(verdict, out, common.name_of(design))
    if as_json:
        common.print_json(verdict.to_json())
    else:
        common.say_written([out and out / "report.html"])
        common.show(text.verdict_text(verdict, nodes))
    raise typer.Exit(0 if verdict.passed else 1)
