from pathlib import Path
from typing import Annotated

import typer

from analogbss import files
from analogbss.cli import common
from analogbss.errors import InputError


def figures(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="All of them if not given.")] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", file_okay=False, help="If not given, figures; or NAME-figures for a design."),
    ] = None,
    formats: Annotated[
        list[str] | None,
        typer.Option("--format", metavar="LIST", help="Any of pdf,svg,png,eps; all but eps if not given."),
    ] = None,
    design: Annotated[
        str | None, typer.Option("--design", metavar="DESIGN", help="Draw the separation results for this design.")
    ] = None,
    width: common.Width = None,
    look: common.Look = None,
    font: common.Font = None,
    listing: Annotated[bool, typer.Option("--list", help="Name the figures, and draw nothing.")] = False,
    settings: common.Settings = None,
    as_json: common.AsJson = False,
) -> None:
    """Draw the papers' figures, or the same ones for your design, each with the CSV behind it."""
    with common.progress_bar():
        from analogbss.papers import figures as gallery
        from analogbss.report import style

        if settings and not design:
            raise InputError("--set changes a design. Name one with --design.")
        chosen = gallery.chosen(names or (), design is not None, width)
        out = out or Path(f"{Path(design).stem}-figures" if design else "figures")
        words = (word.strip(" .").lower() for each in formats or gallery.FORMATS for word in each.split(","))
        suffixes = list(dict.fromkeys(words))
        paths = [path for name in chosen for path in gallery.paths_of(name, out, suffixes)]
        style.refuse_unknown(look, font)
        paths = [] if listing else paths
        loaded = common.load_design(design, settings, paths) if design else None
        if not design:
            files.claim(paths)
        # Each figure stands alone and is written at once, so that an interruption keeps those that are done.
        with style.styled(look, font):
            results = [] if listing else gallery.write_figures(names or (), out, suffixes, loaded, width)
        undrawn = (each.name for each in results if each.status != "drawn")
        files.discard(path for name in undrawn for path in gallery.paths_of(name, out, suffixes))

    if listing:
        rows = [
            {"name": n, "description": gallery.describe(n), "takes_design": n in gallery.OF_A_DESIGN} for n in chosen
        ]
        lines = [f"{name:{max(map(len, chosen))}}  {gallery.describe(name)}" for name in chosen]
    else:
        rows = [vars(each) | {"files": list(map(str, each.files))} for each in results]
        drawn = sum(each.status == "drawn" for each in results)
        lines = [f"{each.name} ({each.status}): {each.note}" for each in results if each.note]
        lines.append(f"Wrote {drawn} of {len(results)} figure{'s' * (len(results) > 1)} to {out}.")
    if as_json:
        common.print_json({"figures": rows})
    else:
        print("\n".join(lines))
    raise typer.Exit(int(any(each.status == "failed" for each in results)))
