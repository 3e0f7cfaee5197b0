from pathlib import Path
from typing import Annotated

import typer

from analogbss.cli import common
from analogbss.errors import InputError


def optimize(
    design: common.DesignName,
    target: Annotated[
        str, typer.Option("--yield", metavar="YIELD", help="The yield to reach, as 0.95 or 95%.")
    ] = "95%",
    cost: Annotated[str | None, typer.Option("--cost", metavar="COST", help="price, current or count.")] = None,
    keep: Annotated[list[str] | None, typer.Option(metavar="KEY", help="Leave this key or table as it is.")] = None,
    vary: Annotated[
        list[str] | None, typer.Option(metavar="KEY=A,B,C", help="Try these values of a key, or KEY=LOWEST:HIGHEST.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the design here, and a plot and a page beside it.")
    ] = None,
    spice: Annotated[bool, typer.Option(help="Confirm one board of the winner in ngspice.")] = True,
    seed: common.Seed = None,
    workers: common.Workers = None,
    scheduler: common.Scheduler = None,
    settings: common.Settings = None,
    as_json: common.AsJson = False,
) -> None:
    """Find the cheapest design that reaches a yield. Run again to resume."""
    if out and out.suffix.lower() != ".toml":
        raise InputError(
            f"--out writes a design file, so name it {out.with_suffix('.toml') if out.name else 'best.toml'}."
        )
    with common.job():
        from analogbss import files, quantities
        from analogbss.analysis.optimize import optimize
        from analogbss.analysis.optimize.space import Space
        from analogbss.design.overrides import parse_setting, parse_variations
        from analogbss.report import optimize as report

        loaded = common.load_design(design, settings, report.files_for(out) if out else (), seed)
        varied = parse_variations(vary or ())
        read = [path for each in Space.of(loaded, keep or (), varied).varied for path in each.files]
        files.claim(report.files_for(out) if out else (), read)
        result = optimize(
            loaded,
            quantities.parse(target, ""),
            cost=cost,
            keep=keep or (),
            vary=varied,
            spice=spice,
            workers=workers,
            scheduler=scheduler,
            resume=common.batch_folder(),
        )
        given = dict(map(parse_setting, settings or ())) | ({} if seed is None else {"seed": seed})
        written = report.write_optimum(result, design, given, out) if out else []
    if as_json:
        common.print_json(result.to_json() | {"files": list(map(str, written))})
    else:
        common.say_written(written)
        common.show(report.optimum_text(result))
    raise typer.Exit(0 if result.passed else 1)
