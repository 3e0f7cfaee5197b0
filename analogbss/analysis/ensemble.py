"""Learning curves of many trials, and their spread."""

from dataclasses import dataclass, field

import numpy as np

from analogbss import progress
from analogbss.analysis.simulate import simulate
from analogbss.arguments import checked
from analogbss.design.design import Design
from analogbss.display import Columns, Displayed
from analogbss.errors import InputError
from analogbss.signals.waves import Floats

MOST_TRIALS = 10_000
_POINTS = 501


@dataclass(frozen=True, eq=False)
class LearningCurves(Displayed):
    """The Amari index against time, for each of many trials.

    Attributes:
        design: The design that was run.
        engine: The engine's name.
        t: The times, in seconds.
        amari_index: The index as (trial, time). It is NaN from the time at which a trial stopped early.
    """

    design: Design = field(repr=False)
    engine: str
    t: Floats = field(repr=False)
    amari_index: Floats = field(repr=False)

    @property
    def stopped(self) -> Floats:
        """The share of trials that have stopped by each time."""
        return np.isnan(self.amari_index).mean(axis=0)

    def percentile(self, percent: float) -> Floats:
        """Take a percentile over the trials.

        Args:
            percent: From 0 to 100.

        Returns:
            The index at each time. Trials that have stopped rank worst, and a percentile among them is NaN.
        """
        found = np.percentile(np.nan_to_num(self.amari_index, nan=np.inf), percent, axis=0, method="nearest")
        return np.where(np.isfinite(found), found, np.nan)

    def columns(self) -> Columns:
        """A table with a row for each time: three percentiles, the mean, and the share that have stopped."""
        spread = {"p10": self.percentile(10), "median": self.percentile(50), "p90": self.percentile(90)}
        return {"time": self.t, **spread, "mean": self.amari_index.mean(axis=0), "stopped": self.stopped}

    def __repr__(self) -> str:
        return f"LearningCurves({len(self.amari_index)} trials, final median Amari index {self.percentile(50)[-1]:.3g})"


@checked
def learning_curves(design: Design, trials: int = 21, engine: str = "blocks") -> LearningCurves:
    """Run many trials of a separator, and follow the Amari index of each. Each has its own board and its own noise.

    Args:
        design: A design with two or more known sources, and an output for each.
        trials: How many to run. They are the trials of `simulate`, numbered from 0.
        engine: The engine to run, as in `simulate`.

    Returns:
        The index of each trial against time.
    """
    if not 1 <= trials <= MOST_TRIALS:
        raise InputError(f"An ensemble has 1 to {MOST_TRIALS:,} trials, not {trials:,}.")
    t = np.linspace(0, design.stimulus.duration, _POINTS)
    curves = np.full((trials, len(t)), np.nan)
    for trial, curve in enumerate(curves):
        progress.report("learning curves", trial / trials)
        trace = simulate(design, engine, trial=trial)
        if (index := trace.amari_index) is None:
            raise InputError(
                "This design has no Amari index. That needs two or more known sources, an output for each, "
                "and no delay or filter in the mixing or the network."
            )
        if len(index):
            curve[:] = np.interp(t, trace.t, index, right=None if trace.completed else np.nan)
    return LearningCurves(design, engine, t, curves)
