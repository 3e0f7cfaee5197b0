"""What it is for a board to pass. `check`, `montecarlo`, `sweep` and `budget` all ask here.

A board passes if its run completes with no node at a rail and meets the spec, and if all that stays so until
`spec.lasts`. Its components must also keep their electrical rules. Each array has an entry for each trial.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from analogbss.design.design import Design
from analogbss.engines.scoring import Scores, Scoring
from analogbss.engines.trace import Trace
from analogbss.errors import RunError
from analogbss.networks.base import Figures
from analogbss.quantities import show
from analogbss.signals.source import LASTING

Flags = NDArray[np.bool_]

STOPS, ELECTRICAL = ("loop-unstable", "diverged"), "electrical"
_AT_REST = 0.01  # The share by which the weights' present speed may move an output before `spec.lasts`.
_FORESIGHT = 10  # Times the run so far. Over longer, what is left of the ripple would pass for a drift.


@dataclass(frozen=True, eq=False)
class Conduct:
    """How boards did over a stretch of time."""

    outcomes: NDArray[np.str_]
    clipped: Flags
    missed: Flags

    @property
    def sound(self) -> Flags:
        return (self.outcomes == "completed") & ~self.clipped & ~self.missed

    @classmethod
    def joined(cls, parts: "list[Conduct]") -> "Conduct":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass(frozen=True, eq=False)
class Observation:
    """What a run of some boards showed."""

    scoring: Scoring
    outcomes: NDArray[np.str_]
    clipped: Flags
    scores: Scores

    @classmethod
    def of(cls, trace: Trace) -> "Observation":
        return cls(trace.scoring, np.array([trace.outcome], object), np.array([bool(trace.saturation)]), trace.scores)

    @cached_property
    def missed(self) -> Flags:
        """(trial, window). A window that was not reached, or in which a talker pauses, says nothing."""
        design, figures = self.scoring.design, self.scores.figures
        missed = np.zeros((len(self.outcomes), len(self.scoring.windows)), bool)
        for window in range(missed.shape[1]) if figures else ():
            own = {name: values[:, window] for name, values in figures.items()}
            reached = (self.outcomes == "completed") | ~np.isnan(next(iter(own.values())))
            missed[:, window] = reached & ~meets(design, own, len(missed))
            missed[:, window] &= missed[:, window].any() and not self.scoring.why_unscorable(window)
        return missed

    @cached_property
    def conduct(self) -> Conduct:
        return Conduct(self.outcomes, self.clipped, np.any(self.missed, axis=1))


def meets(design: Design, figures: Figures, trials: int) -> Flags:
    with np.errstate(invalid="ignore"):
        return np.broadcast_to(design.network.meets(figures, design.spec), trials)


def failures(run: Observation, later: Conduct | None, breaking: Flags | bool = False) -> dict[str, Flags]:
    """The boards that have each kind of finding. One with none passes.

    `later` is from `look_ahead`, and `breaking` marks those that break an electrical rule.
    """
    now, later = run.conduct, later or run.conduct
    stopped = np.where(now.outcomes == "completed", later.outcomes, now.outcomes)
    scorable = not run.scoring.why_unscorable()
    return {
        **{outcome: stopped == outcome for outcome in STOPS},
        "saturation": now.clipped | (now.sound & later.clipped),
        "not-scorable": np.full(len(stopped), not scorable),
        run.scoring.design.network.failure: now.missed,
        "drifting": now.sound & ~later.sound & scorable,
        ELECTRICAL: np.full(len(stopped), breaking),
    }


def passed(found: Mapping[str, Flags]) -> Flags:
    return ~np.any(list(found.values()), axis=0)


def look_ahead(design: Design, observe: Callable[[float], Observation], most_periods: float) -> Observation:
    """Observe longer and longer runs, until one reaches `spec.lasts` or leaves every board failed or at rest."""
    for end in _horizons(design):
        if end > LASTING * most_periods * design.stimulus.period:
            raise RunError(
                f"The weights are still moving at {show(end / LASTING, 's')}, and the engine cannot look much "
                "further ahead. Shorten spec.lasts."
            )
        seen = observe(end)
        if end < design.lasts and (~seen.conduct.sound | _at_rest(design, seen, end)).all():
            break
    return seen


def _horizons(design: Design) -> Iterator[float]:
    """Each is several times the last, so that all the shorter runs together cost a fraction of the longest."""
    end = LASTING * design.stimulus.duration
    while 2 * end <= design.lasts:
        yield end
        end *= LASTING
    yield design.lasts


def _at_rest(design: Design, seen: Observation, end: float) -> Flags:
    """Nothing new is to come, and neither the weights nor the score would go far at their present pace."""
    if end < LASTING * design.last_change:
        return np.zeros(len(seen.outcomes), bool)
    recent = {name: values[:, -2:] for name, values in seen.scores.figures.items()}
    windows_left = (design.lasts - end) / (end - seen.scoring.windows[-1].start)
    # Later windows differ by chance too, which need not add up.
    reach = {name: np.ptp(values, axis=1) * min(windows_left, LASTING) for name, values in recent.items()}
    # Weights that learn are pulled back from any drift. Frozen ones go on at the same speed, however slow.
    frozen = any(fading and fading.start < design.lasts for fading in (design.network.anneal, design.network.hold))
    time_left = design.lasts - end if frozen else min(design.lasts - end, _FORESIGHT * end)
    steady = seen.scores.speed * time_left * design.stimulus.condition <= _AT_REST
    return steady & meets_within(design, {name: values[:, -1] for name, values in recent.items()}, reach, len(steady))


def meets_within(design: Design, figures: Figures, reach: Figures, trials: int) -> Flags:
    """Whether the spec would still be met if each figure moved that far, either way."""
    up, down = (meets(design, {name: figures[name] + k * reach[name] for name in figures}, trials) for k in (1, -1))
    return up & down
