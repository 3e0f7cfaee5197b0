"""The arguments and habits that commands share."""

import json
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from analogbss import files, progress
from analogbss.errors import InputError

if TYPE_CHECKING:
    from rich.console import RenderableType

    from analogbss.design.design import Design

NOT_TABLES = (".png", ".svg", ".pdf", ".json", ".html", ".wav", ".npy", ".mat", ".xlsx")
_UNBROKEN = 10_000  # Columns.

DesignName = Annotated[str, typer.Argument(metavar="DESIGN", help="A design file, or the name of a shipped example.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a key, as in network.rate=5.")
]
At = Annotated[
    list[str] | None,
    typer.Option("--at", metavar="KEY=VALUE", help="Run the same board at one point, as in level=-20dB."),
]
Width = Annotated[float | None, typer.Option(metavar="INCHES", help="The width of a picture, such as 3.5 or 7.16.")]
Look = Annotated[
    str | None,
    typer.Option("--style", metavar="STYLE", help="A Matplotlib style or its file, or matplotlibrc for your own."),
]
Font = Annotated[str | None, typer.Option(metavar="FAMILY", help="An installed font, such as 'Times New Roman'.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object, and nothing else.")]
SampleRate = Annotated[str | None, typer.Option(help="The rate of a file with no times, such as 48kHz.")]
TimeColumn = Annotated[
    str | None,
    typer.Option("--time", metavar="COLUMN", help="The column of times, by title or number from 1; or none."),
]
TimeUnit = Annotated[
    str | None, typer.Option(metavar="UNIT", help="The unit of the times: s, ms, us, ns, min, h or d.")
]
Level = Annotated[str, typer.Option("--level", metavar="LEVEL", help="behavioral, opamp or transistor.")]
Trial = Annotated[
    int | None, typer.Option("--trial", metavar="K", min=0, help="Which drawn board to use; 0 if not given.")
]
Nominal = Annotated[bool, typer.Option("--nominal", help="Put every part at its mean.")]
Engine = Annotated[str, typer.Option("--engine", metavar="ENGINE", help="ode, discrete, blocks, spice or averaged.")]
Seed = Annotated[int | None, typer.Option("--seed", metavar="S", min=0, help="In place of the design's own seed.")]
Workers = Annotated[int | None, typer.Option("--workers", metavar="K", help="Threads; one for each core if not given.")]
Scheduler = Annotated[str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")]
TableAndPlot = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="Write a CSV and a plot here; or name the CSV itself.")
]
Probes = Annotated[
    list[str] | None, typer.Option("--probe", metavar="NODE", help="Store this node's waveform too. Repeatable.")
]
EveryNode = Annotated[bool, typer.Option("--nodes", help="List every node, with its scale and headroom.")]


def load_design(
    name: str,
    settings: list[str] | None,
    outputs: Iterable[Path | None] = (),
    seed: int | None = None,
    more: Mapping[str, Any] | None = None,
) -> "Design":
    """The design with its overrides, once sure that `outputs` can be written, and that it reads none of them."""
    from analogbss.design.examples import locate
    from analogbss.design.overrides import parse_setting
    from analogbss.design.storage import load

    design = load(
        name, dict(map(parse_setting, settings or ())) | dict(more or {}) | ({} if seed is None else {"seed": seed})
    )
    files.claim(filter(None, outputs), [locate(name), *design.files])
    return design


def name_of(design: str) -> str:
    """What a page calls the design: its file's name, with no folder."""
    return Path(design).name.removesuffix(".toml")


def point_of(at: list[str] | None) -> dict[str, Any] | None:
    from analogbss.design.overrides import parse_setting

    return dict(map(parse_setting, at)) if at else None


def table_and_plot(out: Path | None, names: Sequence[str]) -> list[Path]:
    """`out` is the folder for the files `names`, or else the CSV itself, with its plot beside it."""
    if out is None:
        return []
    if out.suffix.lower() == ".csv":
        return [out, out.with_suffix(".png")]
    if out.is_file() or (out.suffix.lower() in NOT_TABLES and not out.exists()):
        raise InputError(f"--out takes a folder or a .csv file, and {out} is neither.")
    return [out / name for name in names]


def chosen_trial(trial: int | None, nominal: bool) -> int | None:
    if nominal and trial is not None:
        raise InputError("--trial and --nominal ask for different boards. Give one of them.")
    return None if nominal else trial or 0


def batch_folder() -> Path:
    """Where a long job keeps its finished batches until it ends."""
    import platformdirs

    return platformdirs.user_cache_path("analogbss") / "batches"


def say_written(paths: Iterable[Path | None]) -> None:
    if names := [str(path) for path in paths if path]:
        print(f"Wrote {' and '.join(filter(None, [', '.join(names[:-1]), names[-1]]))}.")


def print_listing(descriptions: Mapping[str, str]) -> None:
    indent = max(map(len, descriptions)) + 2
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else _UNBROKEN
    for name, description in descriptions.items():
        print(textwrap.fill(description, width, initial_indent=name.ljust(indent), subsequent_indent=" " * indent))


def print_json(result: dict[str, Any]) -> None:
    print(json.dumps(result, allow_nan=False))


def show(result: "RenderableType") -> None:
    """Lines are not broken for a pipe, so that a message can be searched for."""
    from rich.console import Console

    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = _UNBROKEN
    console.print(result)


@contextmanager
def job() -> Iterator[None]:
    """A command's work. The files that it claims appear together at the end, once the bar has gone."""
    with files.together(), progress_bar():
        yield


@contextmanager
def progress_bar() -> Iterator[None]:
    """Show the enclosed work's progress on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("starting")
        with progress.listening(lambda name, share: bar.update(task, description=name, completed=100 * share)):
            yield
