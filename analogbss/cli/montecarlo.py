from pathlib import Path
from typing import Annotated

import typer

from analogbss import files
from analogbss.cli import common


def montecarlo(
    design: common.DesignName,
    trials: Annotated[int, typer.Option(metavar="N", help="How many boards to draw.")] = 1000,
    seed: common.Seed = None,
    workers: common.Workers = None,
    scheduler: common.Scheduler = None,
    confirm: Annotated[int, typer.Option(metavar="K", min=0, help="Rerun the K worst trials in ngspice.")] = 0,
    level: common.Level = "behavioral",
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a CSV, a plot and a page here; or name the CSV itself.")
    ] = None,
    at: common.At = None,
    settings: common.Settings = None,
    as_json: common.AsJson = False,
) -> None:
    """Will every board work? The yield over the parts' spreads. Run again to resume."""
    with common.job():
        from analogbss.analysis.montecarlo import montecarlo
        from analogbss.report import montecarlo as report

        paths = common.table_and_plot(out, report.FILES)
        if page := out / "montecarlo.html" if out and out not in paths else None:
            paths.append(page)
        loaded, keep, level = common.load_design(design, settings, paths), common.batch_folder(), level.lower()
        result = montecarlo(
            loaded,
            trials,
            seed,
            workers,
            scheduler=scheduler,
            confirm=confirm,
            level=level,
            keep=keep,
            at=common.point_of(at),
        )
        if paths:
            report.write_montecarlo(result, *paths[:2])
        if page:
            from analogbss.report.page.studies import montecarlo_html

            files.write_text(page, montecarlo_html(result, common.name_of(design)))
    if as_json:
        common.print_json(result.to_json())
    else:
        common.say_written(paths)
        common.show(report.montecarlo_text(result))
