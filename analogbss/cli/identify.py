"""`analogbss identify`: fit a model to a circuit's recorded input and output."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from analogbss.cli.common import AsJson, SampleRate, TimeColumn, TimeUnit, job, print_json
from analogbss.files import claim


def identify(
    recording: Annotated[list[Path], typer.Argument(help="The recording, or one file for each channel.")],
    out: Annotated[Path | None, Option(metavar="FILE", help="Save the model here, as JSON.")] = None,
    spice: Annotated[Path | None, Option(metavar="FILE", help="Save the model here, as a SPICE subcircuit.")] = None,
    name: Annotated[str, Option(help="The subcircuit's name.")] = "model",
    inputs: Annotated[
        list[str] | None, Option("--input", help="An input channel, by name or number from 1. Repeatable.")
    ] = None,
    output: Annotated[str | None, Option(help="The output channel, by name or number from 1.")] = None,
    sample_rate: SampleRate = None,
    time: TimeColumn = None,
    time_unit: TimeUnit = None,
    clock: Annotated[str | None, Option(help="The model's own rate. By default it suits the signals.")] = None,
    lags: Annotated[int, Option(help="How many past samples of each input the model hears.")] = 4,
    test: Annotated[list[Path] | None, Option(help="Judge on this other recording, not on the last quarter.")] = None,
    seed: Annotated[int, Option(help="Chooses the starting weights.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Fit a recurrent model to a circuit's input and output."""
    from analogbss.analysis.identify import identify as fit
    from analogbss.report.identify import identified_text
    from analogbss.spice.clocked import check_name

    written = [path for path in (out, spice) if path]
    check_name(name)
    with job():
        claim(written, [*recording, *(test or [])])
        result = fit(
            recording,
            inputs=inputs or (),
            output=output,
            sample_rate=sample_rate,
            time=time,
            time_unit=time_unit,
            clock=clock,
            lags=lags,
            test=test or None,
            seed=seed,
        )
        if out:
            result.model.save(out)
        if spice:
            result.model.save_subcircuit(spice, name)
    if as_json:
        print_json(result.summary())
    else:
        print(identified_text(result.summary(), written))
