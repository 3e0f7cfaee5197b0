"""The results that the separation paper asserts and does not show, for any design and at either column width."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analogbss.analysis.budget import budget
from analogbss.analysis.check import check
from analogbss.analysis.compare import compare
from analogbss.analysis.ensemble import learning_curves
from analogbss.analysis.measures import measures
from analogbss.analysis.montecarlo import montecarlo
from analogbss.analysis.simulate import simulate
from analogbss.design.design import Design
from analogbss.display import columns_of
from analogbss.engines.trace import Trace
from analogbss.errors import InputError
from analogbss.papers import plots as study_plots
from analogbss.papers import studies
from analogbss.papers.figures.layout import Columns, Drawn, handles_of, is_wide, legend_above, panels
from analogbss.report import measures as measure_plots
from analogbss.report import plots, style
from analogbss.report.budget import HEIGHT, plot_budget
from analogbss.report.compare import plot_steps, plot_words
from analogbss.report.montecarlo import plot_settling, plot_yield


def signals(design: Design, width: float) -> Drawn:
    """Sources, mixtures and outputs at the end of a run."""
    trace = simulate(design)
    kinds = plots.SIGNALS[0 if design.stimulus.sources else 1 :]
    figure, axes = panels(width, kinds, 2.0)
    for letter, kind, ax in zip("abc", kinds, axes, strict=False):
        plots.plot_signals(trace, kind, ax)
        ax.set_title(f"({letter}) {ax.get_title('left')}")
    sources = {f"s{k}": source for k, source in enumerate(design.stimulus.source_values(trace.t).T, 1)}
    return figure, trace.columns() | sources


def weights(design: Design, width: float) -> Drawn:
    """Weights against time on all four engines, and how far each is from the ODE."""
    verdict = check(design)
    runs = {name: trace for name, trace in verdict.engines.items() if trace}
    figure, (left, right) = panels(width, ["weights", "largest gap in any weight"], _weights_height(design, 2.8))
    plots.plot_weights(runs.values(), left)
    _move_legend_up(figure, left, 5)
    study_plots.plot_gaps(studies.gaps_to_ode(verdict), right)
    return figure, _side_by_side(runs)


def saturation(design: Design, width: float) -> Drawn:
    """Rule (15) at its rails, beside rule (28) within them."""
    runs = studies.saturation(design)
    titles = [f"{study_plots.numbered(rule)}: {_ending(run)}" for rule, (_, run) in runs.items()]
    figure, axes = panels(width, titles, _weights_height(design, 2.9))
    for pair, ax in zip(runs.values(), axes, strict=True):
        study_plots.plot_saturation(pair, ax)
        ax.legend(loc="upper center", bbox_to_anchor=(0.45, -0.2), ncols=3, columnspacing=0.8, handlelength=1.2)
    return figure, _side_by_side({f"{rule}_{run.engine}": run for rule, pair in runs.items() for run in pair})


def conditioning(design: Design, width: float) -> Drawn:
    """Separation against condition number and scale ratio: three rules, with ideal parts, rails only and real parts."""
    real = studies.real_parts(design)
    titles = {"ideal": "ideal parts", "rails": "rails only", real: style.plain(Path(real).stem)}
    if is_wide(width):
        titles |= {"rails": "rails only: ±10 V, 1 V a unit", real: f"real parts: {titles[real]}"}
    grid = [[study(design, parts) for parts in titles] for study in (studies.conditioning, studies.scale_ratio)]
    every = [study for row in grid for study in row]

    figure = style.new_figure(width, 4.9 if is_wide(width) else 6.6)
    axes = figure.subplots(*((2, 3) if is_wide(width) else (3, 2)), sharey=True)
    places = axes.flat if is_wide(width) else axes.T.flat
    for letter, study, ax in zip("abcdef", every, places, strict=True):
        study_plots.plot_study(study, ax, every)
        ax.set_title(f"({letter}) {titles[study.parts]}")
        ax.set_xlabel(ax.get_xlabel() if is_wide(width) else study.quantity)
    for ax in axes[:, 1:].flat:
        ax.set_ylabel("")
    legend_above(figure, study_plots.study_legend(every), 3)
    return figure, _study_columns(every)


def breakdown(design: Design, width: float) -> Drawn:
    """Rule (5) drives its own loop singular when the mixtures are nearly alike."""
    result = studies.breakdown(design)
    number = min((each for each, run in result.runs.items() if not run.completed), default=max(result.runs))
    run = result.runs[number]
    figure, (left, right) = panels(
        width, ["margin of the loop", f"condition {number:g}: {_ending(run)}"], _weights_height(design, 2.7)
    )
    study_plots.plot_margins(result, left)
    right.set_prop_cycle(color=["0.35"])  # The colours stand for condition numbers.
    plots.plot_weights([run], right)
    right.legend().remove()
    legend_above(figure, handles_of(left), 4, "condition number")
    margins = {f"condition_{each:g}_margin": margin for each, margin in result.margins.items()}
    return figure, _side_by_side({f"condition_{each:g}": run for each, run in result.runs.items()}) | margins


def kurtosis(design: Design, width: float) -> Drawn:
    """Which f and g suit which sources, from flat through Gaussian to peaky."""
    study = studies.kurtosis(design)
    figure, (ax,) = panels(width, [""], 3.0)
    study_plots.plot_study(study, ax)
    legend_above(figure, study_plots.study_legend([study]))
    return figure, _study_columns([study])


def decorrelation(design: Design, width: float) -> Drawn:
    """With f = g = y the outputs are uncorrelated, and still mixed."""
    result = studies.decorrelation(design)
    figure = style.new_figure(width, 2.15 if is_wide(width) else 4.0)
    *clouds, correlation, separation = figure.subplots(*((1, 4) if is_wide(width) else (2, 2))).flat
    for letter, (name, samples), ax in zip("ab", result.clouds.items(), clouds, strict=True):
        study_plots.plot_cloud(samples, ax)
        ax.set_title(f"({letter}) {name if is_wide(width) or letter == 'a' else 'own f, g'}")
    study_plots.plot_correlation(result, correlation)
    study_plots.plot_study(result.study, separation)
    for title, ax in (("(c) correlation", correlation), ("(d) separation", separation)):
        ax.set(title=title, xlabel="rotation (°)")
    legend_above(figure, [handles_of(correlation)[-1], *study_plots.study_legend([result.study])])
    return figure, result.columns()


def annealing(design: Design, width: float) -> Drawn:
    """A decaying rate learns as fast as a high one, and ends with less ripple than a low one."""
    result = studies.annealing(design)
    figure, (left, right) = panels(width, ["schedule", "separation in short windows"])
    study_plots.plot_rates(result, left)
    study_plots.plot_annealing(result, right)
    legend_above(figure, handles_of(right))
    return figure, result.columns()


def discrete(design: Design, width: float) -> Drawn:
    """The discrete update's error against the ODE, by step and by word length."""
    result = compare(design)
    drawers = [plot_steps, plot_words][: 1 + bool(result.words)]
    figure, axes = panels(width, [""] * len(drawers), 3.4)
    for letter, draw, ax in zip("ab", drawers, axes, strict=False):
        draw(result, ax)
        ax.set_title(f"({letter}) {ax.get_title('left')}")
        if not is_wide(width):
            ax.legend(loc="upper center", bbox_to_anchor=(0.45, -0.28), ncols=2, columnspacing=0.6, handlelength=1.2)
    twins = {twin.step: {"twin_one_update": twin.one_update, "twin_whole_run": twin.whole_run} for twin in result.twins}
    rows = [run.to_json() | twins.get(run.step, {}) for run in result.steps]
    return figure, columns_of(rows + [run.to_json() for run in result.words])


def measures_of_a_run(design: Design, width: float) -> Drawn:
    """P, its Amari index, the residuals (18a, b) and the costs (6) and (П6), along one run."""
    trace = simulate(design)
    found = measures(trace, max(min(len(trace.t) // 16, 10), 1))
    titles = ["performance matrix", "distance from separation", "equilibrium", "cost functions"]
    figure, axes = panels(width, titles, 2.3, columns=2)
    measure_plots.plot_performance(trace, axes[0])
    measure_plots.plot_amari(trace, axes[1])
    for draw, ax in ((measure_plots.plot_residuals, axes[2]), (measure_plots.plot_costs, axes[3])):
        draw(found, ax)
        ax.legend(loc="upper center", bbox_to_anchor=(0.45, -0.28), ncols=2, columnspacing=0.8, handlelength=1.6)
    assert trace.performance is not None
    entries = {f"p{i + 1}_{j + 1}": trace.performance[:, i, j] for i, j in np.ndindex(trace.performance.shape[1:])}
    windows = {f"window_{name}": values for name, values in found.columns().items()}
    return figure, {"time": trace.t, **entries, "amari_index": trace.amari_index, **windows}


def ensemble(design: Design, width: float) -> Drawn:
    """The Amari index of 21 trials against time: the median, and the spread."""
    curves = learning_curves(design)
    figure, (ax,) = panels(width, [""])
    measure_plots.plot_amari(curves, ax)
    return figure, curves.columns()


def board_yield(design: Design, width: float) -> Drawn:
    """The score and the settling time of 1000 boards."""
    result = montecarlo(_with_spread(design), 1000)
    figure, (left, right) = panels(width, ["", "settling"])
    plot_yield(result, left)
    failed = int((result.outcomes != "completed").sum())
    left.set_title(f"(a) {left.get_title('left')}" + f", {failed} unstable and not drawn" * bool(failed))
    _move_legend_up(figure, left, 4)
    plot_settling(result, right)
    columns = {"trial": range(result.trials), "outcome": result.outcomes, "passed": 1 * result.passed}
    return figure, {**columns, **result.figures, "settling_time": result.settling_time}


def error_budget(design: Design, width: float) -> Drawn:
    """Each kind of error's share of the crosstalk, and those of the largest single parts."""
    result = budget(_with_spread(design), trials=0)
    figure, (ax,) = panels(width, [""], HEIGHT)
    plot_budget(result, ax)
    return figure, columns_of([asdict(each) for each in result.contributions])


def _weights_height(design: Design, least: float) -> float:
    """With room for every weight's name."""
    return max(least, 1.5 + 0.15 * min(len(design.system.free_weights), plots.MOST_WEIGHTS))


def _with_spread(design: Design) -> Design:
    if not studies.has_errors(design):
        raise InputError(f'hardware.parts: these parts have no errors to draw. Try "{studies.REAL_PARTS}".')
    return design


def _ending(run: Trace) -> str:
    return f"separation {run.separation_db:.1f} dB".replace("-", "−") if run.completed else run.outcome


def _move_legend_up(figure: Figure, ax: Axes, columns: int) -> None:
    ax.legend(handles=[]).remove()
    legend_above(figure, handles_of(ax), columns)


def _side_by_side(runs: Mapping[str, Trace]) -> dict[str, Any]:
    return {f"{name}_{key}": values for name, run in runs.items() for key, values in run.columns().items()}


def _study_columns(results: Sequence[studies.Study]) -> Columns:
    return columns_of(row for study in results for row in study.rows())


@dataclass(frozen=True)
class Entry:
    """A figure, with the design and the width that it has unless others are asked for."""

    draw: Callable[[Design, float], Drawn]
    example: str
    changes: Mapping[str, Any] = field(default_factory=dict)
    width: float = style.TWO_COLUMNS


FIGURES = {
    "signals": Entry(signals, "recurrent"),
    "weights": Entry(weights, "feedforward", {"duration": "0.25s"}),
    "saturation": Entry(saturation, "saturation", {"duration": "0.5s"}),
    "conditioning": Entry(conditioning, "feedforward"),
    "breakdown": Entry(breakdown, "herault-jutten", {"duration": "0.5s"}),
    "kurtosis": Entry(kurtosis, "feedforward", width=style.ONE_COLUMN),
    "decorrelation": Entry(decorrelation, "feedforward"),
    "annealing": Entry(annealing, "feedforward"),
    "discrete": Entry(discrete, "feedforward"),
    "measures": Entry(measures_of_a_run, "feedforward", {"duration": "0.5s"}),
    "learning-curves": Entry(ensemble, "board", {"duration": "0.3s"}, style.ONE_COLUMN),
    "yield": Entry(board_yield, "board", {"spec.separation": 30}),
    "budget": Entry(error_budget, "board", width=style.ONE_COLUMN),
}
