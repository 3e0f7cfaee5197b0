"""A sweep as text, as CSV, and as lines or a heat map."""

import itertools
import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.console import Group

from analogbss import files, quantities
from analogbss.analysis.sweep import Sweep
from analogbss.arguments import checked
from analogbss.errors import InputError
from analogbss.report.text import figure_label, figure_text, paragraphs, table
from analogbss.schema import suggest

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FILES = ("sweep.csv", "sweep.png")
_MOST_LINES = 6
_LONGEST_KEY = 16


def _word(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:.6g}" if isinstance(value, float) else json.dumps(value)


def sweep_text(sweep: Sweep) -> Group:
    hidden = {"message", "yield_low", "yield_high", *sweep.vary}
    # A terminal has no room for a column that says nothing.
    hidden |= {name for name in sweep.rows[0] if all(row[name] in (None, "", "completed") for row in sweep.rows)}
    shown = [name for name in sweep.rows[0] if name not in hidden and not name.endswith(("_p5", "_p95"))]

    def cell(name: str, value: Any) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        if name in ("yield", "completed", "clipped") and value is not None:
            return f"{value:.1%}"
        if name.endswith("_time") and value is not None:
            return quantities.show(value, "s")
        return value if isinstance(value, str) else figure_text(name, value)

    rows = (
        [*(_word(row[key]) for key in sweep.vary), *(cell(name, row[name]) for name in shown)] for row in sweep.rows
    )
    messages = dict.fromkeys(row["message"] for row in sweep.rows if row.get("message"))
    keys = (key.replace(".", ".\n") if len(key) > _LONGEST_KEY else key for key in sweep.vary)
    titles = (figure_label(name).replace(" ", "\n", 1) for name in shown)
    return paragraphs(table([*keys, *titles], rows), "\n".join(messages), "\n".join(f"Note: {n}" for n in sweep.notes))


def headline(sweep: Sweep) -> str | None:
    """The column that a plot shows by default."""
    numeric = (name for name in sweep.rows[0] if any(isinstance(row[name], float) for row in sweep.rows))
    return next((name for name in numeric if name not in sweep.vary), None)


@checked
def plot_sweep(
    sweep: Sweep, ax: "Axes | None" = None, column: str | None = None, *, width: float | None = None
) -> "Axes":
    """Plot a sweep against the key that has most values.

    There is a line for each setting of the other keys, or a heat map if that would make more than six lines.

    Args:
        sweep: What `sweep` returned.
        ax: The Matplotlib axes to draw on. By default a new figure is made.
        column: The column to plot. By default it is the first result that is a number.
        width: The width of that new figure, in inches.

    Returns:
        The axes.
    """
    from analogbss.report import style

    if column is not None and column not in sweep.rows[0]:
        raise InputError(f"{column!r} is not a column of this sweep. {suggest(column, sweep.rows[0])}")
    ax = style.axes(ax, width)
    column = column or headline(sweep)
    if column is None:
        ax.set_title("no point completed")
        return ax
    across = max(sweep.vary, key=lambda key: len(sweep.vary[key]))
    others = [key for key in sweep.vary if key != across]

    def lines(name: str) -> np.ndarray:
        return np.moveaxis(sweep.grid(name), list(sweep.vary).index(across), -1).reshape(-1, len(sweep.vary[across]))

    values = lines(column)
    failed = (lines("passed") == 0) & ~np.isnan(values) if "passed" in sweep.rows[0] else np.zeros(values.shape, bool)
    settings = [
        style.plain(", ".join(map(_word, each))) for each in itertools.product(*(sweep.vary[key] for key in others))
    ]
    label = figure_label(column) + (" (dB)" if column.endswith("_db") else "")
    positions, unit = _numbers(sweep.vary[across]) if len(values) <= _MOST_LINES else (None, "")
    ax.set_xlabel(style.plain(across) + (f" ({unit})" if unit else ""))
    if positions is None:
        positions = np.arange(values.shape[1])
        _name_ticks(ax.set_xticks, [style.plain(_word(value)) for value in sweep.vary[across]], 8)
    elif positions.min() > 0 and positions.max() >= 30 * positions.min():
        ax.set_xscale("log")
    if len(values) > _MOST_LINES:
        image = ax.imshow(values, origin="lower", aspect="auto", cmap="viridis", interpolation="nearest")
        _name_ticks(ax.set_yticks, settings, 12)
        ax.set(ylabel=style.plain(", ".join(others)), title="blank: no result" if np.isnan(values).any() else "")
        ax.figure.colorbar(image, ax=ax, label=label)
        return ax
    order = np.argsort(positions)
    for k, (line, setting, marker) in enumerate(zip(values, settings, "os^vDP", strict=False)):
        (drawn,) = ax.plot(positions[order], line[order], marker=marker, label=setting)
        if failed[k].any():
            ax.plot(positions[failed[k]], line[failed[k]], marker, color=drawn.get_color(), markerfacecolor="white")
        if (lost := positions[np.isnan(line)]).size:
            where = ax.get_xaxis_transform()
            ax.plot(lost, np.full(lost.size, 0.02 + 0.03 * k), "x", color=drawn.get_color(), transform=where)
            ax.margins(y=0.1 + 0.05 * len(values))
    marks = {"hollow: fails": failed.any(), "× no result": np.isnan(values).any()}
    ax.set(ylabel=label, title=", ".join(mark for mark, shown in marks.items() if shown))
    if others:
        ax.legend(title=style.plain(", ".join(others)), loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def _name_ticks(set_ticks: Any, names: Sequence[str], most: int) -> None:
    stride = math.ceil(len(names) / most)
    set_ticks(range(0, len(names), stride), names[::stride])


def _numbers(values: Sequence[Any]) -> tuple[np.ndarray | None, str]:
    try:
        numbers, unit = quantities.parse_alike(values)
    except InputError:
        return None, ""
    return np.array(numbers), unit


def write_csv(sweep: Sweep, path: Path) -> None:
    def cell(value: Any) -> Any:
        return _word(value) if isinstance(value, list | dict | bool) else value

    files.write_csv(path, sweep.rows[0], (map(cell, row.values()) for row in sweep.rows))


def write_plot(sweep: Sweep, path: Path) -> None:
    from analogbss.report import style

    with style.styled():
        figure = style.new_figure(style.TWO_COLUMNS if len(sweep.vary) > 1 else style.ONE_COLUMN, 2.8)
        plot_sweep(sweep, figure.subplots())
    style.save(figure, path)
