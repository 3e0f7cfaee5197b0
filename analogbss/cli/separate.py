from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from analogbss import files
from analogbss.cli import common


def separate(
    recording: Annotated[list[Path], typer.Argument(help="The recording, or one file for each channel.")],
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="Write the sources as sound or CSV; the weights, a plot and a design go beside."),
    ] = None,
    rule: Annotated[str, Option(help="One that `analogbss rules` lists, or a rule file.")] = "feedforward",
    online: Annotated[bool, Option("--online", help="Give the causal output, which tracks a moving mixture.")] = False,
    rate: Annotated[str | None, Option(help="Fix the rate of --online, in 1/s. By default it adapts.")] = None,
    sources: Annotated[int | None, Option(metavar="N", help="How many to look for. By default, the rank.")] = None,
    channels: Annotated[
        str | None, Option(metavar="A,B", help="Use only these channels, by name or number from 1.")
    ] = None,
    sample_rate: common.SampleRate = None,
    time: common.TimeColumn = None,
    time_unit: common.TimeUnit = None,
    seed: Annotated[int, Option(min=0, help="Chooses the order in which samples are learnt from.")] = 0,
    as_json: common.AsJson = False,
) -> None:
    """Unmix a recording, with no design file."""
    with common.job():
        from analogbss.ica.separate import separate
        from analogbss.report import separate as report

        files.claim(report.possible_files(out) if out else (), recording)
        result = separate(
            recording,
            rule=rule,
            online=online,
            rate=rate,
            sources=sources,
            channels=None if channels is None else channels.split(","),
            sample_rate=sample_rate,
            time=time,
            time_unit=time_unit,
            seed=seed,
        )
        written = report.write_separation(result, out) if out else []
    if as_json:
        common.print_json(result.to_json() | {"files": list(map(str, written))})
    else:
        common.show(report.separation_text(result, written))
    raise typer.Exit(0 if result.converged else 1)
