"""A separation as text, as a plot and as files."""

import math
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from rich.console import Group
from rich.text import Text

from analogbss import files, progress
from analogbss.design.storage import to_toml
from analogbss.engines.accuracy import LIMITS
from analogbss.errors import InputError, WriteError
from analogbss.ica import to_design
from analogbss.ica.samples import Held, evenly
from analogbss.ica.separate import Separation
from analogbss.networks.shapes import Shape
from analogbss.quantities import show
from analogbss.report.outputs import stopped_name
from analogbss.report.text import paragraphs, table
from analogbss.signals.waves import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SOUND = (".wav", ".flac", ".aiff")
PEAK = 0.9  # Of full scale.
_LARGEST_WAV = 4e9  # Bytes. RF64 is the same with longer counts.
_COLUMNS, _MOST_ROWS = 1500, 16  # Of the plot.


class Written(NamedTuple):
    """The files that go with an output."""

    sources: Path
    weights: Path
    plot: Path
    design: Path
    excerpt: Path

    @classmethod
    def beside(cls, out: Path) -> "Written":
        if out.suffix.lower() not in (*SOUND, ".csv"):
            raise InputError(f"{out}: the output's name must end in {', '.join(SOUND)} or .csv.")
        return cls(out, *map(out.with_suffix, (".weights.csv", ".plot.png", ".design.toml", ".excerpt.csv")))


def possible_files(out: Path) -> list[Path]:
    return [*Written.beside(out), *Written.beside(stopped_name(out))]


def separation_text(result: Separation, written: list[Path]) -> Group:
    samples = result.recording
    how = "tracked" if result.online else "searched"
    heading = (
        f"{len(samples.names)} channels, rank {result.rank}; {samples.length:,} samples at "
        f"{show(samples.sample_rate, 'Hz', 6)}, centred and scaled.\n"
        f"The {result.rule} rule {how} for {result.updates:,} updates, ending at a rate of {result.rate:.3g}/s."
    )
    rows = [
        [f"y{k + 1}", output.kind, f"{output.kurtosis:.2f}", _formula(output.f), "y", samples.names[column]]
        for k, (output, column) in enumerate(zip(result.outputs, np.abs(result.mixing).argmax(axis=0), strict=True))
    ]
    verdict = Text.assemble(("Not converged. ", "bold red"), result.problem) if result.problem else None
    if not result.diagnosis.tested:
        found = "The recording is too short to test for delays or echoes."
    elif result.dependent:
        found = "Some outputs depend on each other, but that was not traced to delays or echoes."
    else:
        found = "No delays or echoes were found between the outputs."
    caveat = "That each output is one source was not established: more sources than channels can go unseen."
    return paragraphs(
        heading,
        table(["output", "kind", "kurtosis", "f", "g", "largest in"], rows),
        "\n".join(f"Note: {note}" for note in result.notes),
        "\n".join(f"Wrote {path}" for path in written),
        next_step(result, written),
        verdict or Text.assemble(("Converged. ", "bold green"), f"{found}\n{caveat}"),
    )


def next_step(result: Separation, written: list[Path]) -> str:
    """How to check the design that was written, or why there is none."""
    if not (written and result.converged):
        return ""
    if result.rank > to_design.MOST_CHANNELS:
        return f"No design was written, since a circuit may have up to {to_design.MOST_CHANNELS} channels."
    command = f"analogbss check {shlex.quote(str(Written.beside(written[0]).design))}"
    if result.rank > (most := LIMITS["spice"][0]):
        return f"SPICE takes up to {most} channels, so check the circuit without it: {command} --no-spice"
    return f"To check the circuit: {command}"


def _formula(shape: Shape) -> str:
    return f"tanh({shape.steepness:g} y)" if shape.power is None else f"y^{shape.power}"


class Outline(NamedTuple):
    """The lowest and highest values (span, signal) in equal spans of a recording, which start at the times t."""

    t: Floats
    low: Floats
    high: Floats


def outlines(result: Separation) -> tuple[Outline, Outline]:
    """Of the channels and of the sources."""
    samples, n = result.recording, len(result.recording.names)
    width = max(samples.length // _COLUMNS, 1)
    shape = (math.ceil(samples.length / width), n + result.rank)
    t, low, high = np.empty(shape[0]), np.full(shape, np.inf), np.full(shape, -np.inf)
    for start, y in result.blocks():
        stop = start + len(y)
        here = np.arange(start // width, (stop - 1) // width + 1)
        cuts, rows = np.maximum(here * width - start, 0), np.vstack([samples.read(start, stop).T, y.T]).copy("C")
        low[here] = np.minimum(low[here], np.minimum.reduceat(rows, cuts, axis=1).T)
        high[here] = np.maximum(high[here], np.maximum.reduceat(rows, cuts, axis=1).T)
        for span in here[here * width >= start]:
            t[span] = samples.times(span * width, span * width + 1)[0]
        progress.report("measuring", stop / samples.length)
    return Outline(t, low[:, :n], high[:, :n]), Outline(t, low[:, n:], high[:, n:])


def _draw_outline(outline: Outline, names: list[str], ax: "Axes") -> None:
    """Signals one above the other, each to its own height."""
    from analogbss.report import style

    names = names[:_MOST_ROWS]
    for row, (low, high) in enumerate(zip(outline.low.T[:_MOST_ROWS], outline.high.T, strict=False)):
        zigzag = (np.column_stack([low, high]).ravel() - low.min()) / (high.max() - low.min() or 1)
        ax.plot(np.repeat(outline.t, 2), 0.85 * (zigzag - 0.5) - row, color="k", linestyle="-", linewidth=0.4)
    ax.set_yticks(-np.arange(len(names)), [style.plain(name[:24]) for name in names])
    ax.set(xlabel="time (s)")


def plot_separation(result: Separation, ax: "Axes | None" = None, *, width: float | None = None) -> "Axes":
    """The separated sources, one above the other."""
    from analogbss.report import style

    ax = style.axes(ax, width)
    _draw_outline(outlines(result)[1], _output_names(result), ax)
    ax.set_title("separated" if result.converged else "not converged")
    return ax


def separation_figure(result: Separation, channels: Outline, sources: Outline) -> "Figure":
    from analogbss.report import style

    names = list(result.recording.names)
    with style.styled():
        figure = style.new_figure(style.TWO_COLUMNS, 1 + 0.55 * min(len(names), _MOST_ROWS))
        left, right = figure.subplots(1, 2)
        _draw_outline(channels, names, left)
        _draw_outline(sources, _output_names(result), right)
        some = f", the first {_MOST_ROWS}" * (len(names) > _MOST_ROWS)
        left.set_title(f"recording{some}")
        right.set_title(f"separated{some}" if result.converged else "not converged")
    return figure


@files.together()
def write_separation(result: Separation, out: Path) -> list[Path]:
    """A run that did not converge is kept under names that cannot be taken for a result's, and gets no design."""
    from analogbss.report import style

    files.claim(possible_files(out), result.paths)
    names, (channels, sources) = Written.beside(out if result.converged else stopped_name(out)), outlines(result)
    if out.suffix.lower() in SOUND:
        _write_sound(result, np.maximum(sources.high, -sources.low).max(axis=0), names.sources)
    else:
        with files.atomic(names.sources) as draft:
            _write_table(draft, ["time", *_output_names(result)], _timed(result))
    offsets = -result.unmixing @ result.mean
    rows = zip(_output_names(result), *result.unmixing.T.tolist(), offsets.tolist(), strict=True)
    files.write_csv(names.weights, ["output", *result.recording.names, "offset"], rows)
    style.save(separation_figure(result, channels, sources), names.plot)
    if not result.converged or result.rank > to_design.MOST_CHANNELS:
        return [*names[:3]]

    job = to_design.circuit_job(result)
    if job.excerpt is None:
        design = to_toml(job.design(names.excerpt), names.design.parent)
    else:
        with files.atomic(names.excerpt) as draft:  # The design reads it, and it is not yet in its place.
            _write_table(draft, ["time", *(f"x{k + 1}" for k in range(result.rank))], iter([job.excerpt]))
            design = to_toml(job.design(draft), draft.parent)
    files.write_text(names.design, design)
    return [*names[: 4 if job.excerpt is None else 5]]


def _output_names(result: Separation) -> list[str]:
    return [f"y{k + 1}" for k in range(result.rank)]


def _timed(result: Separation) -> Iterator[Floats]:
    for start, y in result.blocks():
        yield np.column_stack([result.recording.times(start, start + len(y)), y])
        progress.report("writing", start / result.recording.length)


def _write_table(path: Path, header: list[str], blocks: Iterator[Floats]) -> None:
    row = ",".join(["%.15g", *["%.10g"] * (len(header) - 1)]) + "\n"
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(header) + "\n")
        for block in blocks:
            file.write(row * len(block) % tuple(block.ravel().tolist()))


def _write_sound(result: Separation, peaks: Floats, path: Path) -> None:
    import soundfile

    samples, blocks = result.recording, result.blocks()
    if not samples.uniform:
        samples = evenly(Held(result.sources, result.t, (), samples.sample_rate, uniform=False))
        blocks = iter([(0, samples.read(0, samples.length))])
    rate, kind = round(samples.sample_rate), path.suffix[1:].upper()
    kind = "RF64" if kind == "WAV" and 3 * samples.length * result.rank > _LARGEST_WAV else kind
    if not 1 <= rate < 2**31 or abs(rate / samples.sample_rate - 1) > 0.01:
        raise InputError(f"{path}: sound cannot hold a rate of {show(samples.sample_rate, 'Hz')}. Write .csv.")
    gains = PEAK / np.where(peaks > 0, peaks, 1)
    with files.atomic(path) as draft:
        try:
            with soundfile.SoundFile(draft, "w", rate, result.rank, "PCM_24", format=kind) as sound:
                for start, y in blocks:
                    sound.write(y * gains)
                    progress.report("writing", start / samples.length)
        except soundfile.LibsndfileError as error:
            remedy = "Check the space and the permissions, or write .wav or .csv."
            raise WriteError(f"Cannot write {path}: {error.error_string} {remedy}") from error
