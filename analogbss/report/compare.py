"""A comparison as text, as a plot and as files; and test vectors for an HDL bench."""

import json
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from rich.console import Group
from rich.table import Table

from analogbss import files
from analogbss.analysis.compare import Comparison, DiscreteRun
from analogbss.engines.fixed import Vectors
from analogbss.quantities import show
from analogbss.report.text import figure_label, figure_text, paragraphs, table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

COMPARISON_FILES = ("steps.csv", "words.csv", "compare.png", "compare.json")
VECTOR_FILES = ("vectors.csv", "vectors.hex", "datapath.json")
_WORDS_SHOWN = 9
_RUNAWAY = 10.0  # A gap, over the peak weight.


def comparison_text(result: Comparison) -> Group:
    notable = (result.largest_step, result.unstable_step, result.word_step, result.design.discrete.step)
    round_steps = [run for run in result.steps if f"{run.step:.1e}"[:3] in ("1.0", "2.0", "5.0")]
    steps = [run for run in result.steps if len(result.steps) < 16 or run in round_steps or run.step in notable]
    return paragraphs(
        run_table("step", steps),
        run_table("bits", result.words[-_WORDS_SHOWN:]) if result.words else None,
        "\n".join(f"Note: {note}" for note in result.notes),
        "\n".join(_conclusions(result)),
    )


def run_table(title: str, runs: Sequence[DiscreteRun]) -> Table:
    names = list(dict.fromkeys(name for run in runs for name in run.figures))[:1]
    rows = [
        [
            str(run.bits or show(run.step, "s")),
            "–" if run.error is None else f"{100 * run.error:.3g}%",
            *(figure_text(name, run.figures.get(name)) for name in names),
            ", ".join([run.outcome] + ["stalls"] * run.stalled + ["saturates"] * run.saturated),
            "met" if run.meets_spec else "missed",
        ]
        for run in runs
    ]
    return table([title, "gap to the ODE", *map(figure_label, names), "outcome", "spec"], rows)


def _seconds(step: float | None, otherwise: str) -> str:
    return show(step, "s") if step else otherwise


def _conclusions(result: Comparison) -> list[str]:
    lines = [
        f"Order: {'too few steps to fit' if result.order is None else format(result.order, '.2f')}",
        f"Largest step that meets the spec: {_seconds(result.largest_step, 'none')}",
        f"Unstable from: {_seconds(result.unstable_step, 'no step up to ' + show(result.steps[-1].step, 's'))}",
    ]
    if result.words:
        lines.append(
            f"Fewest bits, at a step of {_seconds(result.word_step, '')}: {result.fewest_bits or 'none will do'}"
        )
    by_role = [f"{role}_bits = {bits}" for role, bits in result.role_bits.items()]
    if by_role:
        lines.append(f"Fewest for each role, taken together: {', '.join(by_role)}")
    one, whole = result.twin_orders
    if one and whole:
        twin = result.twins[-1]
        lines.append(
            f"The feedforward (17) and recurrent (30) updates differ at order {one:.2f} in one step and "
            f"{whole:.2f} over the run: "
            f"by {100 * twin.one_update:.2g}% and {100 * twin.whole_run:.2g}% at {show(twin.step, 's')}"
        )
    if result.fewest_bits:
        step = _seconds(result.word_step, "")
        lines.append(f'\nTo use them, merge this into the design:\n\n[discrete]\nstep = "{step}"')
        lines.append(f"bits = {result.fewest_bits}")
        lines += by_role if result.design.discrete.role_bits else []  # Or the design's own would override `bits`.
    return lines


def plot_steps(result: Comparison, ax: "Axes | None" = None, *, width: float | None = None) -> "Axes":
    from analogbss.report import style

    ax = style.axes(ax, width)
    steps, errors = np.array([(run.step, run.error or np.nan) for run in result.steps]).T
    order = "" if result.order is None else f", order {result.order:.2f}"
    _plot_gaps(steps, errors, f"update to ODE{order}", ax)
    if result.twins:
        steps, one_update, whole_run = np.array([astuple(twin) for twin in result.twins]).T
        ax.plot(steps, whole_run, marker="s", label="(17) to (30), whole run")
        ax.plot(steps, one_update, marker="^", label="(17) to (30), one update")
    _mark_spec(result, result.largest_step, ax)
    if result.unstable_step:
        ax.axvline(result.unstable_step, color="0.3", linestyle="-.", label="unstable")
    ax.set(xscale="log", xlabel="step (s)", title=f"largest step: {_seconds(result.largest_step, 'none')}")
    ax.legend(loc="upper center", bbox_to_anchor=(0.45, -0.18), ncols=2, columnspacing=1)
    return ax


def plot_words(result: Comparison, ax: "Axes | None" = None, *, width: float | None = None) -> "Axes":
    from analogbss.report import style

    ax = style.axes(ax, width)
    bits, errors = np.array([(run.bits, run.error or np.nan) for run in result.words]).T
    _plot_gaps(bits, errors, "fixed point to ODE", ax)
    if any(stalled := [run.stalled for run in result.words]):
        ax.plot(
            bits[stalled], np.minimum(errors[stalled], _RUNAWAY), linestyle="", marker="x", markersize=7, label="stalls"
        )
    _mark_spec(result, result.fewest_bits, ax)
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="bits", title=f"fewest bits at {show(result.word_step or 0, 's')}: {result.fewest_bits or 'none'}")
    ax.legend(loc="upper center", bbox_to_anchor=(0.45, -0.18), ncols=2)
    return ax


def _plot_gaps(across: np.ndarray, errors: np.ndarray, label: str, ax: "Axes") -> None:
    """A runaway is marked at the top, where its own value would flatten the rest."""
    away = errors > _RUNAWAY
    (line,) = ax.plot(across, np.where(away, np.nan, errors), marker="o", label=label)
    if away.any():
        top = np.full(away.sum(), _RUNAWAY)
        ax.plot(across[away], top, "^", color=line.get_color(), fillstyle="none", label=f"above {_RUNAWAY:g}")


def _mark_spec(result: Comparison, limit: float | None, ax: "Axes") -> None:
    ax.axhline(result.design.spec.agreement, color="0.6", linestyle=":", label="spec")
    if limit:
        ax.axvline(limit, color="0.6", linestyle=":")
    ax.set(yscale="log", ylabel="weight gap over peak weight")


def comparison_figure(result: Comparison) -> "Figure":
    from analogbss.report import style

    with style.styled():
        figure = style.new_figure(style.TWO_COLUMNS if result.words else style.ONE_COLUMN, 3.6)
        axes = figure.subplots(1, 1 + bool(result.words), squeeze=False)[0]
        for plot, ax in zip((plot_steps, plot_words), axes, strict=False):
            plot(result, ax)
    return figure


def write_comparison(result: Comparison, folder: Path) -> None:
    from analogbss.report import style

    steps, words, picture, summary = (folder / name for name in COMPARISON_FILES)
    for path, runs in ((steps, result.steps), (words, result.words)):
        rows = [run.to_json() for run in runs]
        header = list(dict.fromkeys(["step", *(key for row in rows for key in row)]))
        files.write_csv(path, header, ([row.get(key) for key in header] for row in rows))
    style.save(comparison_figure(result), picture)
    files.write_text(summary, json.dumps(result.to_json(), indent=1) + "\n")


def write_vectors(vectors: Vectors, folder: Path) -> None:
    decimal, hexadecimal, description = (folder / name for name in VECTOR_FILES)
    with files.atomic(decimal) as draft:
        np.savetxt(draft, vectors.values, "%d", ",", header=",".join(vectors.names), comments="")
    files.write_text(hexadecimal, vectors.hex())
    files.write_text(description, json.dumps(vectors.datapath.to_json()) + "\n")
