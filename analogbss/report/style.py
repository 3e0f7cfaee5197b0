"""One look for every figure: journal column widths, text of 8 pt or more, and lines that differ in grey."""

import io
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import matplotlib
import matplotlib.style
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.collections import Collection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager
from matplotlib.patches import Patch
from matplotlib.text import Text

from analogbss import files
from analogbss.errors import InputError
from analogbss.schema import suggest

ONE_COLUMN, TWO_COLUMNS = 3.5, 7.16  # inches
NARROWEST, WIDEST = 3.25, 14.0
NEAR_RAIL = 4  # A rail further off than this many times the peak would flatten a plot.
OWN = "matplotlibrc"  # As a style: the user's own settings, as they stand.

Look = str | Path | Mapping[Any, Any]

# Okabe and Ito's colours, which stay apart for colour-blind readers, each with its own dash.
COLOURS = ("#000000", "#E69F00", "#0072B2", "#D55E00", "#009E73", "#CC79A7")
DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)))

_SETTINGS: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.titlelocation": "left",
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=COLOURS) + cycler(linestyle=DASHES),
    "lines.linewidth": 1.0,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "savefig.dpi": 200,
    "pdf.fonttype": 42,
    "ps.fonttype": 42,
    "svg.hashsalt": "analogbss",
}
_FALLBACK_FONT = "DejaVu Sans"  # For the subscripts and symbols that a font may lack.
# With no dates in them, two runs give the same bytes.
_METADATA: dict[str, dict[str, Any]] = {".png": {}, ".svg": {"Date": None}, ".pdf": {"CreationDate": None}, ".eps": {}}
_inside = ContextVar("inside a style", default=False)


@contextmanager
def styled(look: Look | None = None, font: str | None = None) -> Iterator[None]:
    """Make and save figures inside this. With no arguments, an enclosing `styled` holds, or else the package's look.

    Args:
        look: Laid over the package's look: a Matplotlib style's name, file or settings; or "matplotlibrc" for
            those of your present settings that differ from Matplotlib's defaults.
        font: The name of an installed font family.
    """
    if _inside.get() and not (look or font):
        yield
        return
    if look == OWN:
        own: Any = matplotlib.rcParams
        look = {key: own[key] for key in own if key != "backend" and own[key] != matplotlib.rcParamsDefault[key]}
    with matplotlib.rc_context():
        if not _inside.get():
            matplotlib.style.use(["default", _SETTINGS])
        if look:
            _use(look)
        if look or font:
            families = [_installed(font)] if font else matplotlib.rcParams["font.family"]
            # A tight box would change the width that was asked for.
            matplotlib.rcParams.update({"font.family": [*families, _FALLBACK_FONT], "savefig.bbox": None})
        token = _inside.set(True)
        try:
            yield
        finally:
            _inside.reset(token)


def refuse_unknown(look: Look | None, font: str | None) -> None:
    with styled(look, font):
        pass


def _use(look: Look) -> None:
    known = ["default", *matplotlib.style.available]
    if not isinstance(look, Mapping) and look not in known and not Path(look).is_file():
        raise InputError(f"{str(look)!r} is no Matplotlib style and no file. {suggest(str(look), [OWN, *known])}")
    try:
        if isinstance(look, Mapping):
            matplotlib.rcParams.update(look)
        else:
            matplotlib.style.use(look if look in known else Path(look).resolve())
    except (OSError, KeyError, ValueError) as error:
        raise InputError(f"The style cannot be used: {error}") from None


def _installed(font: str) -> str:
    try:
        findfont(FontProperties(family=[font]), fallback_to_default=False)
    except ValueError:
        raise InputError(f"{font!r} is not an installed font. {suggest(font, fontManager.get_font_names())}") from None
    return font


def refuse_odd_width(width: float | None) -> None:
    if width is not None and not NARROWEST <= width <= WIDEST:
        raise InputError(
            f"The width is in inches, from {NARROWEST:g} to {WIDEST:g}, such as 3.5 or 7.16; not {width:g}."
        )


def new_figure(width: float, height: float) -> Figure:
    return Figure((width, height), layout="constrained")


def axes(ax: Axes | None, width: float | None = None) -> Axes:
    """The axes that were given; or those of a new pyplot figure, which a notebook shows, in the present style."""
    if ax is not None:
        if width is not None:
            raise InputError("Give `ax` or `width`, and not both: axes have their size already.")
        return ax
    from matplotlib import pyplot

    refuse_odd_width(width)
    return pyplot.subplots(figsize=width and (width, min(0.8 * width, 1.8 + 0.3 * width)), layout="constrained")[1]


def legend_above(ax: Axes) -> None:
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, borderaxespad=0, handlelength=1.6, columnspacing=1)


def fitted(drawing: Figure, width: float | None = None) -> Figure:
    """A drawing in the present style's font, and magnified as a whole to `width` inches, so that nothing overlaps."""
    refuse_odd_width(width)
    zoom = width / drawing.get_figwidth() if width else 1.0
    drawing.set_size_inches(width or drawing.get_figwidth(), zoom * drawing.get_figheight())
    for artist in drawing.findobj():
        if isinstance(artist, Text):
            artist.set(fontsize=zoom * float(artist.get_fontsize()), fontfamily=matplotlib.rcParams["font.family"])
        elif isinstance(artist, Patch):
            artist.set_linewidth(zoom * artist.get_linewidth())
    return drawing


def small_print(drawing: Figure) -> str:
    """A warning, if `fitted` has made its text smaller than journals allow."""
    least = min((float(text.get_fontsize()) for ax in drawing.axes for text in ax.texts), default=8.0)
    needed = 8 / least * drawing.get_figwidth()
    return f"Its smallest text is {least:.1f} pt. It needs {needed:.1f} inches for 8 pt." if least < 7.95 else ""


def plain(text: str) -> str:
    """Users' text, which Matplotlib must not read as mathematics."""
    return text.replace("$", r"\$")


def refuse_unknown_format(path: Path) -> None:
    if path.suffix.lower() not in _METADATA:
        raise InputError(f"{path}: a picture's name must end in {', '.join(_METADATA)}.")


def encoded(figure: Figure, suffix: str) -> bytes:
    """The contents of a .png, .svg, .pdf or .eps file."""
    buffer = io.BytesIO()
    with styled(), _opaque(figure.findobj(Collection) if suffix == ".eps" else []):
        figure.savefig(buffer, format=suffix[1:], metadata=_METADATA[suffix])
    return re.sub(rb"%%CreationDate:.*\n", b"", buffer.getvalue(), count=1) if suffix == ".eps" else buffer.getvalue()


@contextmanager
def _opaque(collections: list[Any]) -> Iterator[None]:
    """PostScript has no transparency, so a band takes for a while the tint that it has on white paper."""
    bands = [(band, band.get_alpha(), to_rgba_array(band.get_facecolor())) for band in collections if band.get_alpha()]
    for band, alpha, colours in bands:
        band.set(alpha=None, color=1 - alpha * (1 - colours[:, :3]))
    try:
        yield
    finally:
        for band, alpha, colours in bands:
            band.set(alpha=alpha, color=colours)


def save(figure: Figure, path: Path) -> None:
    refuse_unknown_format(path)
    files.write_bytes(path, encoded(figure, path.suffix.lower()))
