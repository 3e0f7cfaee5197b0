"""An identified model as text, and as a plot."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from analogbss.analysis.identify import Identified
from analogbss.quantities import show

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def identified_text(summary: dict[str, Any], written: list[Path]) -> str:
    def error(score: dict[str, Any]) -> str:
        return "unstable" if score["rmse"] is None else f"{score['rmse']:<10.3g} {100 * score['relative']:.3g}%"

    lines = [
        f"{', '.join(summary['inputs'])} -> {summary['output']} at {show(summary['sample_rate'], 'Hz', 6)}: "
        f"{summary['lags']} lags and {summary['weights']} weights, fitted on {summary['fitted_samples']} samples.",
        "",
        f"Free-running error on {summary['held_out_samples']} held-out samples (from the input alone):",
        "              RMSE       of the output's deviation",
        f"  network     {error(summary['network'])}",
        f"  linear ARX  {error(summary['arx'])}",
        "",
        "The network is the better model." if summary["winner"] == "network" else "The linear model does better.",
        *(f"Note: {note}" for note in summary["notes"]),
        *(f"Wrote {path}." for path in written),
    ]
    return "\n".join(lines)


def plot_fit(result: Identified, ax: "Axes | None" = None, *, width: float | None = None) -> "Axes":
    """The held-out samples, and what the network makes of their input alone."""
    from analogbss.report import style

    ax = style.axes(ax, width)
    ax.plot(result.t, result.measured, color="0.75", linestyle="-", linewidth=2.4, label="measured")
    ax.plot(result.t, result.predicted, color="k", linestyle="--", linewidth=0.8, label="network")
    ax.set(xlabel="time (s)", ylabel=style.plain(result.model.output.name), xmargin=0)
    style.legend_above(ax)
    return ax
