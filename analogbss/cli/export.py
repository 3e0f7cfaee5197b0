from pathlib import Path
from typing import Annotated

from typer import Option

from analogbss.cli import common


def export(
    design: common.DesignName,
    to: Annotated[str, Option("--to", metavar="TARGET", help="kicad, c or verilog.")],
    out: Annotated[Path, Option(metavar="DIR", file_okay=False, help="Write the files here.")],
    settings: common.Settings = None,
    as_json: common.AsJson = False,
) -> None:
    """Write the design as files for another tool."""
    with common.job():
        from analogbss.analysis.export import export
        from analogbss.design.examples import locate

        result = export(common.load_design(design, settings), to)
        result.save(out, [locate(design)])
    if as_json:
        common.print_json(result.to_json() | {"out": str(out)})
    else:
        print(f"Wrote {', '.join(result.files)} in {out}.")
        for note in result.notes:
            print(f"Note: {note}")
