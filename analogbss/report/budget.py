"""An error budget as text for a terminal, and as bars."""

import json
from collections.abc import Mapping
from dataclasses import astuple, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Group
from rich.table import Table

from analogbss import files
from analogbss.analysis.budget import Budget, Contribution
from analogbss.analysis.budget.plans import Outlook, Plan
from analogbss.arguments import checked
from analogbss.report.text import figure_text, paragraphs, table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FILES = ("contributions.csv", "budget.png")
_MOST_ROWS = 10
_SMALLEST_SHARE = 0.0005
_SMALLEST_BAR = 0.005
_MOST_PARTS = 6  # With a bar of their own.
HEIGHT = 2.9  # Inches, for the most bars that there can be.
_PER_LINE = 3


def budget_text(budget: Budget) -> Group:
    parts = [each for each in budget.contributions[:_MOST_ROWS] if each.share >= _SMALLEST_SHARE]
    part_rows = [[f"{each.node}.{each.parameter}", each.kind, f"{each.share:.1%}"] for each in parts]
    group_rows = [[name, f"{share:.1%}"] for name, share in _largest_groups(budget).items()]
    return paragraphs(
        table(["error", "part", "share of crosstalk"], part_rows) if parts else None,
        table(["kind of error", "share of crosstalk"], group_rows) if parts else None,
        _outlooks(budget),
        *_remedies(budget),
        "\n".join(f"Note: {note}" for note in budget.notes),
    )


def _largest_groups(budget: Budget) -> dict[str, float]:
    groups = list(budget.groups.items())[:_MOST_ROWS]
    return {name.replace(".", " "): share for name, share in groups if share >= _SMALLEST_SHARE}


def _outlooks(budget: Budget) -> Table:
    def cells(outlook: Outlook) -> list[str]:
        medians = (figure_text("_db", median) for median in (outlook.crosstalk_db, outlook.separation_db))
        return [*medians, f"{outlook.yield_:.1%}"]

    remedies = {"trimmed": budget.trim, "tightened": budget.tolerance}
    plans = {"as designed": budget.present} | {name: plan for name, plan in remedies.items() if plan and plan.changes}
    rows = []
    for name, plan in plans.items():
        rows.append([name, "predicted", *cells(plan.predicted)])
        if plan.measured:
            rows.append(["", f"{budget.trials} trial{'s' * (budget.trials > 1)}", *cells(plan.measured)])
    return table(["", "", "median crosstalk", "median separation", "yield"], rows)


def _remedies(budget: Budget) -> list[str]:
    goal = f"{100 * budget.target:g}% at {budget.design.spec.separation:g} dB"
    if budget.present.yield_ >= budget.target:
        return [f"The design meets the target yield of {goal} as it is."]
    lines = [f"The target yield is {goal}."]
    if budget.trim:
        count = len(budget.trim.changes["hardware.trim"]) - len(budget.design.hardware.trim)
        lines.append(_offer(f"{count} trim{'s give' if count > 1 else ' gives'}", budget.trim))
    if budget.tolerance:
        lines.append(_offer(f"{'Or better' if budget.trim else 'Better'} parts give", budget.tolerance))
    else:
        lines.append("No tightening of the parts' figures reaches it.")
    return lines


def _offer(subject: str, plan: Plan) -> str:
    return f"{subject} {plan.yield_:.1%}. Merge this into the design:\n\n{changes_text(plan.changes)}"


def changes_text(changes: Mapping[str, Any]) -> str:
    """Dotted keys as the tables of a design file."""
    tables: dict[str, list[str]] = {}
    for key, value in changes.items():
        name, _, last = key.rpartition(".")
        tables.setdefault(name, [f"[{name}]"]).append(f"{last} = {_inline(value)}")
    return "\n".join(line for lines in tables.values() for line in lines)


def _inline(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{key} = {_inline(each)}" for key, each in value.items()) + " }"
    if isinstance(value, list) and len(value) > _PER_LINE:
        lines = (", ".join(map(_inline, value[k : k + _PER_LINE])) for k in range(0, len(value), _PER_LINE))
        return "[\n" + "".join(f"  {line},\n" for line in lines) + "]"
    return json.dumps(value, ensure_ascii=False)


@checked
def plot_budget(budget: Budget, ax: "Axes | None" = None, *, width: float | None = None) -> "Axes":
    """A dark bar for each kind of error, and beneath it a light one for each of its parts that is among the largest."""
    from analogbss.report import style

    ax = style.axes(ax, width)
    largest = [each for each in budget.contributions[:_MOST_PARTS] if each.share >= _SMALLEST_BAR]
    bars = []
    for name, share in _largest_groups(budget).items():
        if share >= _SMALLEST_BAR:
            bars.append((name.replace("_", " "), share, True))
            own = [each for each in largest if f"{each.kind} {each.figure}" == name]
            bars += [(f"{each.node}.{each.parameter}", each.share, False) for each in own]
    for row, (_, share, whole) in enumerate(bars):
        bar = ax.barh(row, 100 * share, 0.8 if whole else 0.55, color="0.35" if whole else "0.72")
        ax.bar_label(bar, [f"{100 * share:.1f}"], padding=2)
    ax.set_yticks(range(len(bars)), [name for name, _, _ in bars])
    for label, (_, _, whole) in zip(ax.get_yticklabels(), bars, strict=True):
        label.set_fontstyle("normal" if whole else "italic")
    ax.set(xlabel="share of crosstalk (%)", ylim=(max(len(bars), 1) - 0.5, -0.5), xmargin=0.22)
    return ax


def write_budget(budget: Budget, csv: Path, picture: Path) -> None:
    from analogbss.report import style

    files.write_csv(csv, (field.name for field in fields(Contribution)), map(astuple, budget.contributions))
    with style.styled():
        figure = style.new_figure(style.ONE_COLUMN, HEIGHT)
        plot_budget(budget, figure.subplots())
    style.save(figure, picture)
