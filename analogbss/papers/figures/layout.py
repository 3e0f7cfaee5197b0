"""What the figures share: their result, and panels that fit either column width."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analogbss.report import style

Columns = Mapping[str, Any]  # Each is a sequence. They may differ in length.
Drawn = tuple[Figure, Columns]


def is_wide(width: float) -> bool:
    return width >= 6


def grid(width: float, count: int, height: float, columns: int = 0, **shared: Any) -> tuple[Figure, list[Axes]]:
    """Axes side by side on a wide figure, in rows of `columns` if that is given, and stacked on a narrow one."""
    across = (columns or count) if is_wide(width) else 1
    rows = count // across
    figure = style.new_figure(width, height * rows * (0.85 if rows > 1 and across == 1 else 1))
    return figure, list(figure.subplots(rows, across, squeeze=False, **shared).flat)


def panels(width: float, titles: Sequence[str], height: float = 2.5, columns: int = 0) -> tuple[Figure, list[Axes]]:
    """A `grid` with lettered titles."""
    figure, axes = grid(width, len(titles), height, columns)
    for letter, ax, title in zip("abcdef", axes, titles, strict=False):
        ax.set_title(f"({letter}) {title}" if len(titles) > 1 else title)
    return figure, axes


def legend_above(figure: Figure, handles: Sequence[Artist], columns: int = 4, title: str | None = None) -> None:
    """Outside the axes, where no design's data can lie under it, in as many of the `columns` as fit the page."""
    for count in range(columns, 0, -1):
        legend = figure.legend(
            handles=handles, loc="outside upper center", ncols=count, title=title, handlelength=2.6, columnspacing=1.2
        )
        if count == 1 or legend.get_window_extent().width <= 0.98 * figure.bbox.width:
            return
        legend.remove()


def handles_of(ax: Axes) -> list[Artist]:
    return ax.get_legend_handles_labels()[0]
