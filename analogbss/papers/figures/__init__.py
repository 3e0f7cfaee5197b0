"""Every figure of the five papers, by name, and the files that each becomes."""

import io
from collections.abc import Callable, Iterable, Sequence
from contextvars import copy_context
from dataclasses import dataclass
from itertools import product, zip_longest
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, LogFormatter
from PIL import Image

from analogbss import blas, files, progress
from analogbss.design.design import Design
from analogbss.design.storage import load
from analogbss.errors import AnalogBSSError, InputError, SpiceMissingError
from analogbss.papers import functional
from analogbss.papers.figures import hopfield, hybrid, layered, learning, multifeedback, pooling, separation
from analogbss.papers.figures.layout import Drawn
from analogbss.papers.plots import plain_decades
from analogbss.papers.schemes import PAPER_FIGURES
from analogbss.report import style
from analogbss.schema import suggest
from analogbss.spice import ngspice

FORMATS = ("pdf", "svg", "png")  # Unless others are asked for.
EVERY_FORMAT = (*FORMATS, "eps")

_NETWORKS = {
    "pooling-network": functional.pooling,
    "multifeedback-network": functional.multifeedback,
    "multifeedback-adjoint": functional.adjoint,
}
_DRAWINGS = (*PAPER_FIGURES, *_NETWORKS)
_FIXED: dict[str, Callable[..., Drawn]] = {
    name: function
    for paper in (learning, hybrid, pooling, hopfield, multifeedback, layered)
    for name, function in paper.FIGURES.items()
}
OF_A_DESIGN = tuple(separation.FIGURES)
NAMES = (*PAPER_FIGURES, *OF_A_DESIGN, *_FIXED, *_NETWORKS)


@dataclass(frozen=True)
class Written:
    """`status` is "drawn", "skipped" for a figure that does not apply to the design, or "failed"."""

    name: str
    status: str
    files: tuple[Path, ...] = ()
    note: str = ""


def describe(name: str) -> str:
    if name in PAPER_FIGURES:
        how = "wire by wire" if name.endswith("-wiring") else "redrawn"
        return f"Figure {name.split('-')[0].removeprefix('fig')} of the separation paper, {how}."
    function = separation.FIGURES[name].draw if name in OF_A_DESIGN else {**_FIXED, **_NETWORKS}[name]
    return (function.__doc__ or "").partition("\n")[0]


def draw(name: str, design: Design | None = None, width: float | None = None) -> Drawn:
    """A figure, and the columns of numbers behind it. The width is in inches. Those in OF_A_DESIGN take a design."""
    (name,) = chosen([name], design is not None, width)
    # With one thread, sums are taken in the same order on any number of cores.
    with style.styled(), blas.one_thread():
        if name in OF_A_DESIGN:
            entry = separation.FIGURES[name]
            figure, columns = entry.draw(design or load(entry.example, entry.changes), width or entry.width)
        elif name in _DRAWINGS:
            drawing = PAPER_FIGURES[name]() if name in PAPER_FIGURES else _NETWORKS[name]().figure()
            figure, columns = style.fitted(drawing, width), {}
        else:
            figure, columns = _FIXED[name](width) if width else _FIXED[name]()
        _spell_out_decades(figure)
        _fix_layout(figure)
    return figure, columns


def chosen(names: Iterable[str], own_design: bool = False, width: float | None = None) -> list[str]:
    """The names, checked. With none, every figure that the options apply to."""
    style.refuse_odd_width(width)
    offered = OF_A_DESIGN if own_design else NAMES
    asked = list(dict.fromkeys(name.lower() for name in names))
    for name in asked:
        if name not in NAMES:
            raise InputError(f"{name!r} is not a figure. {suggest(name, NAMES)}")
        if name not in offered:
            raise InputError(f"{name} takes no design. These do: {', '.join(offered)}.")
    return asked or list(offered)


def paths_of(name: str, folder: Path, formats: Sequence[str] = FORMATS) -> list[Path]:
    """A picture in each format, and then a table, unless the figure is a drawing."""
    for each in formats:
        if each not in EVERY_FORMAT:
            raise InputError(f"{each!r} is not a format. Use {', '.join(EVERY_FORMAT)}.")
    return [folder / f"{name}.{suffix}" for suffix in (*formats, *["csv"] * (name not in _DRAWINGS))]


def write_figures(
    names: Iterable[str],
    folder: Path,
    formats: Sequence[str] = FORMATS,
    design: Design | None = None,
    width: float | None = None,
) -> list[Written]:
    """One figure's failure does not stop the others. A design that a figure named here cannot use is an error."""
    asked = list(names)
    paths = {name: paths_of(name, folder, formats) for name in chosen(asked, design is not None, width)}
    results = []
    for done, name in enumerate(paths):
        task = f"{name} ({done + 1} of {len(paths)})"
        progress.report(task, done / len(paths))
        try:
            with progress.listening(_relay(task, done, len(paths))):
                drawn = draw(name, design, width)
        except AnalogBSSError as error:
            unfit = isinstance(error, InputError)
            if unfit and asked:
                raise InputError(f"{name}: {error}") from None
            results.append(Written(name, "skipped" if unfit else "failed", note=str(error)))
            continue
        for path in paths[name]:
            _write(drawn, path)
        note = _without_spice() if name == "weights" else style.small_print(drawn[0]) if name in _DRAWINGS else ""
        results.append(Written(name, "drawn", tuple(paths[name]), note))
    return results


def _spell_out_decades(figure: Figure) -> None:
    for ax, which in product(figure.axes, "xy"):
        if isinstance(getattr(ax, f"{which}axis").get_major_formatter(), LogFormatter):
            plain_decades(ax, which)


def _fix_layout(figure: Figure) -> None:
    """Once and for all: each save would move it a little, so that a file would depend on those saved before it."""
    figure.draw_without_rendering()
    # The number of ticks follows the size of the axes, and a tick that appears late has no room for its label.
    for axis in (axis for ax in figure.axes for axis in (ax.xaxis, ax.yaxis)):
        axis.set_major_locator(FixedLocator(list(axis.get_majorticklocs())))
    figure.draw_without_rendering()
    figure.set_layout_engine("none")


def _relay(task: str, done: int, count: int) -> progress.Listener:
    """Passes one figure's reports on to whoever listens now, as steps of the whole job."""
    outside = copy_context()
    return lambda step, _: outside.run(progress.report, f"{task}: {step}", done / count)


def _write(drawn: Drawn, path: Path) -> None:
    figure, columns = drawn
    if path.suffix == ".csv":
        files.write_csv(path, columns, zip_longest(*columns.values()))
    elif path.suffix == ".png":
        _save_small_png(figure, path)
    else:
        style.save(figure, path)


def _save_small_png(figure: Figure, path: Path) -> None:
    """Line art needs no more than a palette, which takes less than half of the room."""
    full = Image.open(io.BytesIO(style.encoded(figure, ".png")))
    with files.atomic(path) as draft:
        full.convert("RGB").quantize(256, Image.Quantize.MEDIANCUT).save(draft, dpi=full.info["dpi"])


def _without_spice() -> str:
    try:
        ngspice.find()
    except SpiceMissingError as missing:
        return f"The spice engine's curves are left out. {missing}"
    return ""
