"""The input levels between which one board passes, and what ends that range on each side."""

import contextlib
from dataclasses import dataclass

import numpy as np

from analogbss.analysis import passing, workers
from analogbss.analysis.survey import Survey
from analogbss.circuit.board import Schematic
from analogbss.design.design import Design
from analogbss.design.settings import Solver
from analogbss.errors import RunError
from analogbss.signals.waves import Floats

LOWEST, HIGHEST = -60.0, 40.0  # dB
# The levels of the first look, about the point's own; and of a second, on a side where all of those pass.
_FIRST, _FURTHER = np.arange(-24, 8) * 1.5, np.arange(1, 17) * 2.0
_RESOLUTION, _BETWEEN = 0.15, 15
_TOLERANCE = 1e-3  # Of the solver. That moves an end of the range by about 0.01 dB.


@dataclass(frozen=True)
class LevelRange:
    """In dB over the design's own level. `below` and `above` say what happens past each end, if that was reached."""

    low: float
    high: float
    below: str
    above: str

    def __str__(self) -> str:
        ends = (
            f"{self.above.format(f'from {_decibels(self.high)}')}"
            if self.above
            else f"passes up to {_decibels(self.high)} at least",
            f"{self.below.format(f'below {_decibels(self.low)}')}"
            if self.below
            else f"passes down to {_decibels(self.low)} at least",
        )
        return "; ".join(ends)


def _decibels(level: float) -> str:
    return f"{level:+.1f} dB".replace("-", "−")


def level_range(design: Design, schematic: Schematic, trial: int | None) -> LevelRange | None:
    """The range that is nearest the level of the trial's point, with all else as it is there. None if there is none."""
    point, place = design.point(trial), design.space.places["level"].start
    own, causes = float(point[place]), dict[float, str]()
    coarse = design.model_copy(update={"solver": Solver(tolerance=max(design.solver.tolerance, _TOLERANCE))})

    def at(levels: Floats) -> Floats:
        return np.where(np.arange(len(point)) == place, levels[:, None], point)

    def judge(levels: Floats) -> None:
        found = survey.run(at(levels := np.unique(np.clip(levels, min(LOWEST, own), max(HIGHEST, own)).round(2))))
        failures = survey.failures(at(levels), found)
        for k, level in enumerate(levels.tolist()):
            kind = next((kind for kind, flags in failures.items() if flags[k]), "")
            nodes = [node for node, clips in zip(survey.batch.watched, found["clipped"][k], strict=True) if clips]
            causes[level] = _cause(kind, nodes)

    with workers.pool() as pool:
        survey = Survey(coarse, schematic, trial, pool, at(own - np.arange(16) / 4))
        with contextlib.suppress(RunError):  # A loud input can make an ideal network too fast to follow.
            judge(own + _FIRST)
        for side, edge in ((-1, min), (1, max)):
            if causes and not causes[edge(causes)]:
                with contextlib.suppress(RunError):
                    judge(edge(causes) + side * _FURTHER)
        while ends := _ends(causes, own):
            gaps = [(inner, outer) for inner, outer in ends if outer is not None and abs(outer - inner) > _RESOLUTION]
            if not gaps:
                (low, under), (high, over) = ends
                return LevelRange(low, high, causes.get(under, ""), causes.get(over, ""))  # type: ignore[arg-type]
            judge(np.concatenate([np.linspace(*gap, _BETWEEN + 2)[1:-1] for gap in gaps]))
    return None


def _ends(causes: dict[float, str], own: float) -> list[tuple[float, float | None]]:
    """For each side of the passing stretch nearest `own`: its last level, and the next one that was tried."""
    levels = sorted(causes)
    if not (sound := [k for k, level in enumerate(levels) if not causes[level]]):
        return []
    ends = []
    for side in (-1, 1):
        k = min(sound, key=lambda k: abs(levels[k] - own))
        while k + side in sound:
            k += side
        ends.append((levels[k], levels[k + side] if 0 <= k + side < len(levels) else None))
    return ends


def _cause(kind: str, clipping: list[str]) -> str:
    """With a gap for where."""
    if kind == "saturation":
        return f"clips {{}}, at {clipping[0]}"
    known = {"": "", "drifting": "does not last {}", passing.ELECTRICAL: "breaks an electrical rule {}"}
    known |= {stop: f"stops as {stop} {{}}" for stop in passing.STOPS}
    return known.get(kind, "misses the spec {}")
