"""For each kind of result, the words that give its answer and the plot that shows it."""

from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes
from rich.console import RenderableType

from analogbss.analysis.budget import Budget
from analogbss.analysis.compare import Comparison
from analogbss.analysis.converter import Transfer
from analogbss.analysis.ensemble import LearningCurves
from analogbss.analysis.identify import Identified
from analogbss.analysis.loop import LoopAnalysis
from analogbss.analysis.measures import Measures
from analogbss.analysis.montecarlo import MonteCarlo
from analogbss.analysis.optimize import Optimum
from analogbss.analysis.sweep import Sweep
from analogbss.hardware.parts_list import PartsList
from analogbss.ica.separate import Separation
from analogbss.report import budget, compare, identify, measures, montecarlo, optimize, separate, style, sweep, text
from analogbss.report.parts_list import parts_table


def of(result: Any) -> tuple[RenderableType, Callable[[Any, Axes], Axes] | None]:
    match result:
        case MonteCarlo():
            return montecarlo.montecarlo_text(result), montecarlo.plot_yield
        case Sweep():
            return sweep.sweep_text(result), sweep.plot_sweep
        case Budget():
            return budget.budget_text(result), budget.plot_budget if result.contributions else None
        case Optimum():
            return optimize.optimum_text(result), optimize.plot_front
        case Comparison():
            return compare.comparison_text(result), compare.plot_steps
        case Separation():
            return separate.separation_text(result, []), separate.plot_separation
        case Identified():
            return identify.identified_text(result.summary(), []), identify.plot_fit
        case PartsList():
            return text.table(*parts_table(result)), None
        case LoopAnalysis():
            return text.loop_text(result), measures.plot_loop
        case Measures():
            last = [[text.figure_label(name), f"{values[-1]:.3g}"] for name, values in result.columns().items()]
            return text.table(["measure", "in the last window"], last[1:5]), measures.plot_residuals
        case LearningCurves() if result.stopped[-1] >= 0.5:
            return f"{result.stopped[-1]:.0%} of the trials stop, and end with no Amari index.", measures.plot_amari
        case LearningCurves():
            low, median, high = (f"{result.percentile(percent)[-1]:.3g}" for percent in (10, 50, 90))
            return f"The Amari index ends at a median of {median} (10–90%: {low} to {high}).", measures.plot_amari
        case Transfer():
            return f"{result.rounded:.1%} of {len(result.levels):,} levels are rounded correctly.", plot_transfer
    return repr(result), None


def plot_transfer(result: Transfer, ax: Axes | None = None, *, width: float | None = None) -> Axes:
    """A converter's code against its input."""
    ax = style.axes(ax, width)
    ax.step(result.levels, result.codes, where="mid")
    ax.set(xlabel="input (LSB)", ylabel="code")
    return ax
