"""The figure for the separation paper's claim that rule (5) breaks down for a while even on an easy problem."""

from analogbss.design.storage import load
from analogbss.papers import lapses as experiment
from analogbss.papers.figures.layout import Drawn, handles_of, legend_above, panels
from analogbss.papers.studies import RULES
from analogbss.report import style

_NOISE = {"source": [{"kind": "noise", "bandwidth": 300, "distribution": "uniform"}] * 2}
# Seed 1 is the first on which rule (5) stops.
SOURCES: dict[str, dict] = {"tones": {}, "noise": _NOISE, "other noise": _NOISE | {"seed": 1}}


def lapses(width: float = style.TWO_COLUMNS) -> Drawn:
    """Rules (5) and (15) on an easy mixing, long after they have learnt it."""
    figure, axes = panels(width, list(SOURCES), 2.3)
    columns: dict = {}
    for (name, changes), ax in zip(SOURCES.items(), axes, strict=True):
        result = experiment.lapses(load("herault-jutten", {"duration": 5, **changes}))
        for rule, scores in result.separation_db.items():
            (line,) = ax.plot(result.t, scores, label=f"{rule} ({RULES[rule]})")
            if not (run := result.runs[rule]).completed:
                ax.plot(run.stop_time, 0, "x", color=line.get_color(), markersize=5, label=run.outcome, clip_on=False)
            columns |= {"time": result.t, f"{name}_{rule}_db".replace(" ", "_"): scores}
        ax.set(xlabel="time (s)", ylabel="separation (dB)", ylim=(0, 40))
    legend_above(figure, handles_of(axes[-1]))
    return figure, columns


FIGURES = {"lapses": lapses}
