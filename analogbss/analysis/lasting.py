"""Which boards of a Monte Carlo last, at far less cost than running them all until `spec.lasts`.

A few scouts go all the way. A board has plainly settled if it moves no faster than they did at the end of the run,
and has several times the margin, in its score and at its rails, that any of them went on to use. The rest go all
the way too, as does every board whose sources are random, since a larger peak can come at any time.
"""

from collections.abc import Sequence

import numpy as np

from analogbss.analysis import passing
from analogbss.analysis.passing import Conduct, Flags, Observation
from analogbss.design.design import Design
from analogbss.engines import accuracy
from analogbss.engines.blocks import OUTCOMES
from analogbss.engines.blocks.batch import BANK, FIGURE, Arrays, Batch
from analogbss.engines.blocks.pilot import Stepping
from analogbss.engines.scoring import Scores

SCOUTS = BANK
_SAFETY = 4  # The worst of the scouts is about two deviations out, and drift grows as the square of an error.
_FASTER = 2
_RAIL_MARGIN = 0.005  # Of the distance between the rails: later crests of the ripple stand a little higher.


def observation(batch: Batch, arrays: Arrays) -> Observation:
    figures = {name.removeprefix(FIGURE): values for name, values in arrays.items() if name.startswith(FIGURE)}
    outcomes = np.array(OUTCOMES, dtype=object)[arrays["outcome"]]
    return Observation(batch.scoring, outcomes, np.any(arrays["clipped"], axis=1), Scores(figures, arrays["speed"]))


def ahead(batch: Batch, trials: Sequence[int], stepping: Stepping) -> Arrays:
    """These trials, carried on towards `spec.lasts`."""
    runs = []

    def observe(end: float) -> Observation:
        longer = batch.until(end)
        runs.append(longer.run(trials, stepping))
        return observation(longer, runs[-1])

    seen = passing.look_ahead(batch.design, observe, accuracy.LIMITS["blocks"][1])
    return runs[-1] | {"missed": seen.conduct.missed}


def conduct(batch: Batch, trials: Sequence[int], run: Arrays, stepping: Stepping) -> Conduct:
    """Of these trials, which gave `run`, until `spec.lasts`."""
    if batch.design.lasts <= batch.design.stimulus.duration:
        return observation(batch, run).conduct
    later = ahead(batch, trials, stepping)
    return Conduct(np.array(OUTCOMES, object)[later["outcome"]], np.any(later["clipped"], axis=1), later["missed"])


def can_settle(design: Design) -> bool:
    return not any(wave.redraw for wave in design.stimulus.signals)


def settled(design: Design, run: Arrays, scouts: Arrays) -> Flags:
    """Of the trials of `run`, whose first SCOUTS were carried on as the `scouts`."""
    trials = len(run["outcome"])
    fit = np.flatnonzero(((run["outcome"] == 0) & ~run["clipped"].any(axis=1))[:SCOUTS])
    if len(fit) < SCOUTS // 2 or scouts["outcome"][fit].any() or scouts["clipped"][fit].any():
        return np.zeros(trials, bool)
    figures = {name.removeprefix(FIGURE): values[:, -1] for name, values in run.items() if name.startswith(FIGURE)}
    reach = {name: _SAFETY * np.abs(scouts[FIGURE + name][fit].T - now[fit]).max() for name, now in figures.items()}
    used = (run["headroom"][fit] - scouts["headroom"][fit]).max(axis=0, initial=0)
    return (
        passing.meets_within(design, figures, reach, trials)
        & (run["headroom"] > _SAFETY * used + _RAIL_MARGIN).all(axis=1)
        & (run["speed"] <= _FASTER * run["speed"][fit].max())
    )
