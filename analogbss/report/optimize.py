"""The result of `optimize` as text, as a design file, and as a plot of cost against yield."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Group
from rich.text import Text

from analogbss import files
from analogbss.analysis.optimize import Optimum
from analogbss.analysis.optimize.race import Candidate
from analogbss.arguments import checked
from analogbss.design.editing import edited
from analogbss.quantities import show
from analogbss.report.text import figure_text, paragraphs, table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_SHOWN = 4  # Entries of a list.
_AXES = {"price": ("price", 1.0), "current": ("supply current (mA)", 1e3), "count": ("parts", 1.0)}


def optimum_text(result: Optimum) -> Group:
    best, name = result.best, "separation_db" if result.original.network.separates else "score"

    def row(label: str, each: Candidate | None) -> list[str]:
        if each is None:
            return [label, "cannot be built", "", "", "", ""]
        cost = (
            show(each.cost, "A") if result.measure == "current" else f"{each.cost:.{2 * (result.measure == 'price')}f}"
        )
        return [
            label,
            cost,
            str(each.multipliers),
            f"{each.yield_:.1%}",
            f"{each.trials:,}",
            figure_text(name, each.median),
        ]

    rows = [row("your design", result.start), row("the best" if result.passed else "the nearest", best)]
    rows += [
        row(f"  without {', '.join(effect.changes)}", effect.without)
        for effect in result.effects
        if len(result.effects) > 1
    ]
    changes = [
        f"  {key} = {_typed(value)}" if value is not None else f"  no {key}" for key, value in best.changes.items()
    ]
    low, high = best.yield_interval
    share = f"{best.yield_:.1%} of {best.trials:,} boards (95% interval {low:.1%} to {high:.1%})"
    witness = result.spice and "One board gives {} on blocks and {} in ngspice.".format(
        *(figure_text(name, each) for each in result.spice)
    )
    ending = f"No design reaches {result.target:.1%}. The nearest yields {share}. {result.limit}"
    return paragraphs(
        "\n".join(["Changes:", *changes]) if changes else "No change was found that does better.",
        table(["design", result.measure, "multipliers", "yield", "boards", "median"], rows),
        "\n".join(
            filter(
                None,
                [
                    f"Designs that were run on boards: {len(result.tried)}.",
                    witness,
                    *(f"Note: {note}" for note in result.notes),
                ],
            )
        ),
        Text(f"Yield {share}, which the search never saw.", "bold green")
        if result.passed
        else Text(ending, "bold red"),
    )


def _typed(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key} = {_typed(each)}' for key, each in value.items())} }}"
    if isinstance(value, list) and len(value) > _MOST_SHOWN:
        return f"{_typed(value[:_MOST_SHOWN])[:-1]}, and {len(value) - _MOST_SHOWN} more]"
    return f"{value:g}" if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


@checked
def plot_front(result: Optimum, ax: "Axes | None" = None, *, width: float | None = None) -> "Axes":
    """The yield of each design that `optimize` ran on boards, against its cost."""
    from analogbss.report import style

    ax = style.axes(ax, width)
    label, unit = _AXES[result.measure]

    def points(*candidates: Candidate) -> tuple[list[float], list[float]]:
        return [unit * each.cost for each in candidates], [100 * each.yield_ for each in candidates]

    ax.axhline(100 * result.target, color="k", linestyle="--", linewidth=0.8, label="target")
    ax.plot(*points(*result.tried), ".", color="0.6", label="tried")
    ax.step(*points(*result.front), where="post", color="0.3", linewidth=0.8)
    if result.start:
        ax.plot(*points(result.start), "s", color="#A03000", fillstyle="none", label="yours")
    ax.plot(*points(result.best), "o", color="#005AB5", label="best" if result.passed else "nearest")
    ax.set(xlabel=label, ylabel="yield (%)", ylim=(-4, 104))
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4, borderaxespad=0, handlelength=1.2, columnspacing=1)
    return ax


def files_for(out: Path) -> list[Path]:
    """The design; its name if it misses the target, so that it cannot pass for a result; the plot; and the page."""
    return [out, out.with_suffix(".nearest.toml"), out.with_suffix(".png"), out.with_suffix(".html")]


@files.together()
def write_optimum(result: Optimum, source: str | Path, given: Mapping[str, Any], out: Path) -> list[Path]:
    """`source` is the design file that was loaded, with the changes `given`."""
    from analogbss.report import style
    from analogbss.report.page.studies import optimum_html

    passed, nearest, picture, page = files_for(out)
    files.claim([passed, nearest, picture, page], result.original.files)
    design = passed if result.passed else nearest
    files.write_text(design, edited(source, [given, result.best.changes], out.parent))
    with style.styled():
        figure = style.new_figure(style.ONE_COLUMN, 2.6)
        plot_front(result, figure.subplots())
    style.save(figure, picture)
    files.write_text(page, optimum_html(result, Path(source).name.removesuffix(".toml")))
    return [design, picture, page]
