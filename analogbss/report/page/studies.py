"""The pages of `montecarlo`, `compare` and `optimize`. Each says what the terminal does, with plots to explore."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np
from rich.console import Group
from rich.table import Table

from analogbss.design.design import Design
from analogbss.design.storage import to_toml
from analogbss.quantities import percent, show
from analogbss.report.page.charts import COLOURS, GREY, WARNING, Chart, Series, time_axis
from analogbss.report.page.rendering import cells, default_name, whole_page
from analogbss.report.page.spec import limit_of
from analogbss.report.text import figure_label, figure_text

if TYPE_CHECKING:
    from analogbss.analysis.compare import Comparison, DiscreteRun
    from analogbss.analysis.montecarlo import MonteCarlo
    from analogbss.analysis.optimize import Optimum
    from analogbss.analysis.optimize.race import Candidate

Rows = Sequence[Sequence[str]]

_BINS, _MOST_POINTS, _WORST = 40, 500, 10


def montecarlo_html(result: "MonteCarlo", name: str | None = None) -> str:
    from analogbss.report.montecarlo import montecarlo_text

    *said, headline = _blocks_of(montecarlo_text(result))
    limit = limit_of(result.design, dict.fromkeys(result.figures, 0.0))
    figure = limit.figure if limit else next(iter(result.figures), "")
    scores = result.figures.get(figure, np.full(result.trials, np.nan))
    charts, facts = [], {}
    if (finite := np.isfinite(scores)).any():
        charts.append(_histogram(scores[finite], result.passed[finite], figure, limit.value if limit else None))
        median = float(np.median(scores[finite]))
        which = "The median board" if finite.all() else f"Of the {finite.sum():,} boards that finish, the median"
        if limit:
            facts["Spec"] = f"A {limit}. {which} has {figure_text(figure, median)}: {limit.margin(median)}."
    if len(times := np.sort(result.settling_time[np.isfinite(result.settling_time)])):
        kept = np.unique(np.linspace(0, len(times) - 1, _MOST_POINTS).round().astype(int))
        factor, label = time_axis(times[-1])
        settled = Series("settled", factor * times[kept], 100 * (kept + 1) / result.trials, key="")
        charts.append(Chart("Settling", label, "boards settled (%)", [settled]))
    worst = [
        [str(k), figure_text(figure, scores[k] if finite[k] else None), _failures(result, k)]
        for k in result.worst(_WORST)
    ]
    tables = {
        f"The worst {len(worst)} of {result.trials:,} boards": [["trial", figure_label(figure), "findings"], *worst]
    }
    if result.clipping:
        tables["Nodes that clip"] = [["node", "boards"], *([node, percent(s)] for node, s in result.clipping.items())]
    outcome = f"{result.yield_:.1%}", "neutral"
    return _page("montecarlo", name, result.design, outcome, headline, facts, said, charts, tables, result.seed)


def _failures(result: "MonteCarlo", trial: int) -> str:
    return ", ".join(kind for kind, flags in result.failures.items() if flags[trial]) or "none"


def _histogram(scores: np.ndarray, passed: np.ndarray, figure: str, limit: float | None) -> Chart:
    """An edge lies on the spec, so that no bar straddles it."""
    width = max(float(np.ptp(scores)), 1e-3 * float(np.abs(scores).max()), 1e-12) / _BINS
    bins = np.floor((scores - (limit or 0)) / width).astype(np.int64)
    first, count = bins.min(), np.ptp(bins) + 1
    centres, below, curves = (limit or 0) + width * (first + np.arange(count + 1) + 0.5), np.zeros(count + 1), []
    for chosen, name, colour in ((passed, "pass", COLOURS[0]), (~passed, "fail", WARNING)):
        if (counts := np.bincount(bins[chosen] - first, minlength=count + 1)).any():
            notes = [f"{each:,} boards" for each in counts]
            curves.append(Series(name, centres, below + counts, colour, "bars", below, notes))
            below = below + counts
    if limit is not None:
        curves.append(Series("spec", [limit, limit], [0, below.max()], "#000000", "dashed"))
    return Chart("Score", figure_label(figure) + " (dB)" * figure.endswith("_db"), "boards", curves)


def comparison_html(result: "Comparison", name: str | None = None) -> str:
    from analogbss.report.compare import comparison_text, run_table

    allowed = result.design.spec.agreement

    def chart(title: str, label: str, runs: Sequence["DiscreteRun"], x: list[float], more: list[Series]) -> Chart:
        notes = [f"{run.outcome}, spec {'met' if run.meets_spec else 'missed'}" for run in runs]
        gaps = Series("gap to the ODE", x, [run.error or np.nan for run in runs], look="joined", notes=notes)
        spec = Series("spec", [min(x), max(x)], [allowed, allowed], "#000000", "dashed")
        return Chart(
            title,
            label,
            "weight gap over peak weight",
            [gaps, *more, spec],
            "y" if runs is result.words else "xy",
        )

    twins = []
    if result.twins:
        steps, *gaps = np.array([astuple(twin) for twin in result.twins]).T
        named = zip(("one update", "whole run"), gaps, COLOURS[1:], strict=False)
        twins = [Series(f"feedforward to recurrent, {over}", steps, y, colour, "joined") for over, y, colour in named]
    charts = [chart("Step", "step (s)", result.steps, [run.step for run in result.steps], twins)]
    tables = {"Every step": cells(run_table("step", result.steps))}
    if result.words:
        title = f"Word length, at a step of {show(result.word_step or 0, 's')}"
        charts.append(chart(title, "bits", result.words, [run.bits or 0 for run in result.words], []))
        tables["Every word length"] = cells(run_table("bits", result.words))
    said = [piece for piece in _blocks_of(comparison_text(result)) if isinstance(piece, str)]
    outcome, headline = ("FAIL", "fail"), "No step meets the spec."
    if result.largest_step:
        outcome, headline = (show(result.largest_step, "s"), "pass"), "This is the largest step that meets the spec."
        headline += f" {result.fewest_bits} bits are enough at {show(result.word_step or 0, 's')}." * bool(
            result.fewest_bits
        )
    agrees = f"The weights stay within {100 * allowed:g}% of the ODE's, as a share of the peak weight."
    facts = {"Spec": f"{agrees} If the ODE meets the design's spec, so must the update."}
    return _page("compare", name, result.design, outcome, headline, facts, said, charts, tables)


def optimum_html(result: "Optimum", name: str | None = None) -> str:
    from analogbss.report.optimize import optimum_text

    *said, headline = _blocks_of(optimum_text(result))
    label, unit = ("supply current (mA)", 1e3) if result.measure == "current" else (result.measure, 1.0)

    def changes(each: "Candidate") -> str:
        return ", ".join(f"{key} = {json.dumps(value)}" for key, value in each.changes.items()) or "no change"

    def curve(name: str, designs: Sequence["Candidate"], colour: str, look: Any) -> Series:
        costs, yields = [unit * each.cost for each in designs], [100 * each.yield_ for each in designs]
        return Series(name, costs, yields, colour, look, notes=list(map(changes, designs)))

    costs = [unit * each.cost for each in (*result.tried, result.best, result.start or result.best)]
    curves = [
        curve("best" if result.passed else "nearest", [result.best], COLOURS[2], "rings"),
        *([curve("yours", [result.start], WARNING, "rings")] if result.start else []),
        curve("front", result.front, COLOURS[0], "joined"),
        curve("tried", result.tried, GREY, "dots"),
        Series("target", [0.95 * min(costs), 1.05 * max(costs)], [100 * result.target] * 2, "#000000", "dashed"),
    ]
    tried = sorted(result.tried, key=lambda each: each.cost)
    rows = [[f"{unit * each.cost:.5g}", f"{each.yield_:.1%}", f"{each.trials:,}", changes(each)] for each in tried]
    tables = {"Every design that was run on boards": [[label, "yield", "boards", "changes"], *rows]}
    spare = 100 * (result.best.yield_interval[0] - result.target)
    margin = f"{abs(spare):.1f} points {'to spare' if spare >= 0 else 'short'}"
    facts = {"Spec": f"A yield of at least {result.target:.1%}. The lower end of the interval has {margin}."}
    outcome, charts = (
        ("PASS", "pass") if result.passed else ("FAIL", "fail"),
        [Chart("Cost and yield", label, "yield (%)", curves)],
    )
    # As on disk, a design that misses the target cannot pass for a result.
    saved = "best.toml" if result.passed else "nearest.toml"
    return _page("optimize", name, result.design, outcome, headline, facts, said, charts, tables, saved=saved)


def _blocks_of(group: Group) -> Iterator[Any]:
    """What the terminal shows, as paragraphs and as tables' rows."""
    for part in group.renderables:
        if isinstance(part, Group):
            yield from _blocks_of(part)
        elif isinstance(part, Table):
            yield cells(part)
        elif str(part):
            yield str(part)


def _page(
    command: str,
    name: str | None,
    design: Design,
    outcome: tuple[str, str],
    headline: str,
    facts: Mapping[str, str],
    said: Sequence[str | Rows],
    charts: Sequence[Chart],
    tables: Mapping[str, Rows],
    seed: int | None = None,
    saved: str = "design.toml",
) -> str:
    values = {
        "command": command,
        "name": name or default_name(design),
        "design": design,
        "outcome": outcome[0],
        "mood": outcome[1],
        "headline": headline,
        "facts": facts,
        "said": said,
        "tables": tables,
        "toml": to_toml(design),
        "versions": {"seed": design.seed if seed is None else seed, "analogbss": version("analogbss")},
    }
    return whole_page("study.html", values, {"plots": charts}, {saved: to_toml(design)})
