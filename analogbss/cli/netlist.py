from pathlib import Path
from typing import Annotated

import typer

from analogbss.cli import common
from analogbss.errors import InputError


def netlist(
    design: common.DesignName,
    level: common.Level = "behavioral",
    dialect: Annotated[str, typer.Option("--dialect", metavar="DIALECT", help="ngspice, ltspice or xyce.")] = "ngspice",
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the deck here, in place of printing it.")
    ] = None,
    parts_list: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the parts list here, as CSV.")
    ] = None,
    trial: common.Trial = None,
    nominal: common.Nominal = False,
    at: common.At = None,
    settings: common.Settings = None,
    as_json: common.AsJson = False,
) -> None:
    """Write the design's SPICE deck."""
    with common.job():
        from analogbss.analysis.simulate import netlist

        loaded = common.load_design(design, settings, [out, parts_list])
        deck = netlist(
            loaded,
            level=level.lower(),
            dialect=dialect,
            trial=common.chosen_trial(trial, nominal),
            at=common.point_of(at),
        )
        if out:
            deck.save(out)
        elif deck.data_files:
            raise InputError(
                "This deck reads its long signals from files beside it. Give --out FILE to write them all."
            )
        if parts_list:
            from analogbss.hardware.parts_list import parts_list as parts_of
            from analogbss.report.parts_list import write_parts_list

            write_parts_list(parts_of(loaded), parts_list)
    if as_json:
        about = {"level": level.lower(), "dialect": deck.dialect.name}
        common.print_json(about | {"netlist": str(deck), "data_files": list(deck.data_files)})
    elif out:
        common.say_written([out, parts_list])
        if parts_list and not nominal and trial is None:
            print("The list has marked values, and the deck those drawn for trial 0. With --nominal they are the same.")
    else:
        print(deck, end="")
