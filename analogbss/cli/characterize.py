from pathlib import Path
from typing import Annotated

import typer

from analogbss.cli import common
from analogbss.errors import InputError


def characterize(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A SPICE library.")],
    name: Annotated[str, typer.Option("--name", metavar="SUBCKT", help="The subcircuit to measure.")],
    pins: Annotated[
        str, typer.Option("--pins", metavar="PINS", help="What each of its pins is, as in+,in-,vcc,vee,out.")
    ],
    kind: Annotated[str, typer.Option("--as", metavar="KIND", help="opamp or multiplier.")],
    supply: Annotated[
        str | None, typer.Option("--supply", metavar="VOLTS", help="Each supply; that of --from, or 15V, if not given.")
    ] = None,
    load: Annotated[str, typer.Option("--load", metavar="OHMS", help="From the output to ground.")] = "10k",
    parameter: Annotated[
        list[str] | None, typer.Option("--parameter", metavar="NAME=VALUE", help="Set a parameter of the subcircuit.")
    ] = None,
    base: Annotated[
        str | None, typer.Option("--from", metavar="PARTS", help="Take the other parts from this file or shipped set.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the parts file here.")] = None,
    as_json: common.AsJson = False,
) -> None:
    """Measure a SPICE model of an op-amp or a multiplier, and write its figures as a parts file."""
    with common.job():
        from analogbss.analysis.characterize import characterize
        from analogbss.analysis.characterize.tables import shown

        pairs = [each.partition("=") for each in parameter or ()]
        if not all(equals for _, equals, _ in pairs):
            raise InputError("--parameter takes a name and a value, as in gain=2.")
        parameters = {key.strip(): value for key, _, value in pairs}
        result = characterize(
            file, name, pins, kind, supply=supply, load=load, parameters=parameters, base=base, out=out
        )
    if as_json:
        common.print_json(result.to_json())
        return
    figures = result.figures | {"limit": result.swing}
    common.print_listing({key: shown(value, key) for key, value in figures.items()})
    print("", *(f"Note: {note}" for note in result.notes), sep="\n")
    common.say_written([out])
