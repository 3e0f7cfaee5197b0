"""The figure for the separation paper's claim that rule (5) breaks down for a while even on an easy problem."""

from analogbss.design.storage import load
from analogbss.papers import lapses as experiment
from analogbss.papers.figures.layout import Drawn, handles_of, legend_above, panels
from analogbss.papers.studies import RULES
from analogbss.report import style

SOURCES = {"tones": {}, "noise": {"source": [{"kind": "noise", "bandwidth": 1000, "distribution": "uniform"}] * 2}}


def lapses(width: float = style.TWO_COLUMNS) -> Drawn:
    """Rules (5) and (15) long after they have learnt an easy mixing, on tones and on noise."""
    figure, axes = panels(width, ["two tones", "two uniform noises"])
    columns = {}
    for (name, changes), ax in zip(SOURCES.items(), axes, strict=True):
        result = experiment.lapses(load("herault-jutten", {"duration": 10, **changes}))
        for rule, scores in result.separation_db.items():
            ax.plot(result.t, scores, label=f"{rule} ({RULES[rule]})")
            columns |= {"time": result.t, f"{name}_{rule}_db": scores}
        ax.set(xlabel="time (s)", ylabel="separation (dB)", ylim=(0, 40))
    legend_above(figure, handles_of(axes[0]))
    return figure, columns


FIGURES = {"lapses": lapses}
