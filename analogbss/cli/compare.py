from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from analogbss import files
from analogbss.cli import common


def compare(
    design: common.DesignName,
    out: Annotated[Path | None, Option(metavar="DIR", file_okay=False, help="Write a page and CSV here.")] = None,
    steps: Annotated[
        list[str] | None, Option("--step", metavar="T", help="Try this step in place of the ladder. Repeatable.")
    ] = None,
    vectors: Annotated[
        Path | None, Option(metavar="DIR", file_okay=False, help="Write integer test vectors for an HDL bench here.")
    ] = None,
    vector_count: Annotated[int, Option(metavar="N", min=1, max=1_000_000, help="How many steps they hold.")] = 10_000,
    settings: common.Settings = None,
    as_json: common.AsJson = False,
) -> None:
    """How coarse a step, and how few bits, still behave like the ODE?"""
    with common.job():
        from analogbss.analysis.compare import compare
        from analogbss.report import compare as report

        folders = ((out, (*report.COMPARISON_FILES, "compare.html")), (vectors, report.VECTOR_FILES))
        written = [folder / name for folder, names in folders if folder for name in names]
        result = compare(common.load_design(design, settings, written), steps)
        if out:
            from analogbss.report.page.studies import comparison_html

            report.write_comparison(result, out)
            files.write_text(out / "compare.html", comparison_html(result, common.name_of(design)))
        if vectors:
            report.write_vectors(result.vectors(vector_count), vectors)
    if as_json:
        common.print_json(result.to_json())
    else:
        common.say_written([out, vectors])
        common.show(report.comparison_text(result))
    raise typer.Exit(0 if result.largest_step else 1)
