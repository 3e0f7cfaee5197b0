"""A Monte Carlo result as text, as a table of trials and as a plot."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from rich.console import Group

from analogbss import files
from analogbss.analysis.montecarlo import PERCENTILES, MonteCarlo
from analogbss.arguments import checked
from analogbss.quantities import show
from analogbss.report.text import figure_label, figure_text, paragraphs, table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FILES = ("trials.csv", "montecarlo.png")
_MOST_NODES = 8


def montecarlo_text(result: MonteCarlo) -> Group:
    low, high = result.yield_interval
    share = f"{result.yield_:.1%} of {result.trials:,} boards (95% interval {low:.1%} to {high:.1%})"
    headline = f"Yield {share}."
    if not result.design.network.scored:
        headline = f"Nothing was scored. {share} complete with no node at a rail."
    elif result.design.stimulus.unmixing is not None:
        headline = f"Yield {share}, against the sources that `separate` finds."
    spreads = [
        [figure_label(name), *(show(v, "s") if name == "settling_time" else figure_text(name, v) for v in values)]
        for name, values in result.spreads().items()
    ]
    clipping = [f"{node} {100 * share:.3g}%" for node, share in result.clipping.items()]
    more = f", and {len(clipping) - _MOST_NODES} more" if len(clipping) > _MOST_NODES else ""
    worst, command = result.worst(3), "simulate" if result.design.varied else "check"
    improvable = "not-separated" in result.failure_shares
    remedy = " `analogbss budget` shows what to trim." if improvable else ""
    if result.yield_ < 0.95 and result.design.network.scored:
        remedy += " `analogbss optimize` looks for the cheapest design that reaches 95%."
    return paragraphs(
        table(["percentile", *(f"{percent}%" for percent in PERCENTILES)], spreads) if spreads else None,
        "\n".join(f"{kind}: {flags.sum():,} boards" for kind, flags in result.failures.items() if flags.any()),
        f"Boards on which a node clips: {', '.join(clipping[:_MOST_NODES])}{more}" if clipping else None,
        _confirmations(result),
        "\n".join(f"Note: {note}" for note in result.notes),
        f"The worst trials are {', '.join(map(str, worst))}. To look at the first, give `{command}` or `netlist` "
        f"the same design, --set and --at, with --trial {worst[0]} --set seed={result.seed}.{remedy}",
        headline,
    )


def _confirmations(result: MonteCarlo) -> Group | None:
    if not result.confirmations:
        return None
    name = next(iter(result.figures), "")
    rows = [
        [
            str(each.trial),
            result.outcomes[each.trial] if each.blocks is None else figure_text(name, each.blocks),
            each.spice_outcome if each.spice is None else figure_text(name, each.spice),
            "–" if each.blocks is None or each.spice is None else f"{each.spice - each.blocks:+.2g}",
        ]
        for each in result.confirmations
    ]
    return Group(table(["trial", "blocks", "ngspice", "difference"], rows))


@checked
def plot_yield(result: MonteCarlo, ax: "Axes | None" = None, *, width: float | None = None) -> "Axes":
    """Plot a histogram of the boards' scores, coloured by whether they pass. For a separator it shows the spec too.

    Args:
        result: What `montecarlo` returned.
        ax: The Matplotlib axes to draw on. By default a new figure is made.
        width: The width of that new figure, in inches.

    Returns:
        The axes.
    """
    from analogbss.report import style

    ax = style.axes(ax, width)
    name, values = next(iter(result.figures.items()), ("", np.full(result.trials, np.nan)))
    finite = np.isfinite(values)
    if finite.any():
        spec = result.design.spec.separation if name == "separation_db" else None
        edges = _bin_edges(values[finite], spec)
        missed = ~result.passed & (True if spec is None else values < spec)
        kinds = {"pass": result.passed, "fail": missed, "fail otherwise": ~result.passed & ~missed}
        below = np.zeros(len(edges) - 1)
        for (label, chosen), look in zip(kinds.items(), ("0.75", "#A03000", "#E69F00"), strict=True):
            if (chosen & finite).any():
                below = below + ax.hist(values[chosen & finite], edges, bottom=below, color=look, label=label)[0]
        if spec is not None:
            ax.axvline(spec, color="k", linestyle="--", label="spec")
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=4, handlelength=1.2, columnspacing=1)
    ax.locator_params(axis="y", integer=True)
    what = "yield" if result.design.network.scored else "no score; unclipped"
    unit = " (dB)" if name.endswith("_db") else ""
    ax.set(xlabel=figure_label(name) + unit, ylabel="boards", title=f"{what} {result.yield_:.1%}")
    return ax


def _bin_edges(values: np.ndarray, spec: float | None) -> list[float]:
    """About 40 bins, with an edge at the spec, so that none holds boards from both sides of it."""
    size = max(np.ptp(values), 1e-4 * np.abs(values).max()) / 40 or 1.0
    origin = values.min() if spec is None else spec
    first, last = (np.array([values.min(), values.max()]) - origin) // size
    return (origin + size * np.arange(first - 1, last + 3)).tolist()


def plot_settling(result: MonteCarlo, ax: "Axes | None" = None, *, width: float | None = None) -> "Axes":
    from analogbss.report import style

    ax = style.axes(ax, width)
    times = np.sort(result.settling_time[np.isfinite(result.settling_time)])
    ax.step(np.append(0, times), 100 * np.arange(len(times) + 1) / result.trials, where="post")
    ax.set(xlabel="settling time (s)", ylabel="boards settled (%)", ylim=(0, 102))
    return ax


def plot_clipping(result: MonteCarlo, ax: "Axes | None" = None, *, width: float | None = None) -> "Axes":
    from analogbss.report import style

    ax = style.axes(ax, width)
    shares = dict(list(result.clipping.items())[:_MOST_NODES])
    ax.barh(list(shares)[::-1], [100 * share for share in shares.values()][::-1], color="0.5")
    ax.set(xlabel="boards on which it clips (%)")
    return ax


def write_montecarlo(result: MonteCarlo, csv: Path, picture: Path) -> None:
    from analogbss.report import style

    columns = result.columns()
    columns |= {name: columns[name].astype(int) for name in ("passed", "clipped")}
    files.write_csv(csv, columns, zip(*columns.values(), strict=True))
    plots = [plot_yield, plot_settling, *([plot_clipping] if result.clipping else [])]
    with style.styled():
        figure = style.new_figure(style.TWO_COLUMNS, 2.6)
        for plot, ax in zip(plots, figure.subplots(1, len(plots), width_ratios=[1.4, 1, 1][: len(plots)]), strict=True):
            plot(result, ax)
    style.save(figure, picture)
