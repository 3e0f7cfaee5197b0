"""Finds changes that remove a design's findings, by trying them. Nothing is offered that was not run."""

import json
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from analogbss import progress
from analogbss.analysis import candidates, electrical_candidates
from analogbss.analysis.assessment import Assessment, assess
from analogbss.analysis.candidates import Changes, Ladder
from analogbss.analysis.findings import listed
from analogbss.analysis.passing import ELECTRICAL, STOPS
from analogbss.analysis.reference import with_reference
from analogbss.analysis.simulate import board_of, run_engine
from analogbss.analysis.worst import Worst, search
from analogbss.circuit.board import Board
from analogbss.design.design import Design
from analogbss.design.settings import MOST_BITS
from analogbss.engines import accuracy
from analogbss.engines.blocks import ideal_run
from analogbss.engines.trace import Trace
from analogbss.errors import InputError, RunError
from analogbss.quantities import round_down, show

_MOST_TRIED, _FEWEST_TRIED = 40, 5
_MOST_WORK = 4e6  # Over all that is tried: a few seconds.
_USUAL_STEPS = 150  # To a period, as on speech. The edges of pulses on real parts take ten times as many.
_SEARCH_WORK = 3  # A search of the conditions, beside scaling.
_MOST_COMBINED = 3
_MARGIN_DB = 0.3  # So that the other engines, which differ by less, meet the spec too.
_STORED = 101


@dataclass(frozen=True, eq=False)
class Attempt:
    changes: Changes
    design: Design
    board: Assessment

    @property
    def merit(self) -> tuple[float, ...]:
        """Nearer to passing is more."""
        kinds, run = self.board.kinds, self.board.run
        score = self.design.network.merit(next(iter(run.figures.values()), 0.0))
        shortfall = score if self.design.network.failure in kinds else math.inf
        return run.completed, "not-scorable" not in kinds, shortfall, -len(kinds), -len(self.board.breaches)

    @property
    def steps_per_period(self) -> float:
        run = self.board.run
        return run.details["steps"] * run.design.stimulus.period / max(run.stop_time, run.design.stimulus.period)

    def ladders(self, ideal: Trace) -> Iterator[Ladder]:
        board = self.board
        if board.breaches and board.run.board:
            yield from electrical_candidates.ladders(self.design, board.run.board, board.breaches)
        if board.kinds != [ELECTRICAL]:
            yield from candidates.ladders(self.design, board, ideal)


@dataclass
class Search:
    """Greedy: climbs each ladder of candidates while that helps, then starts again from the best so far.

    If the design is held at the `worst` point of its conditions, a change must pass at all the others too.
    """

    design: Design
    level: str
    trial: int | None
    worst: bool = False
    attempts: list[Attempt] = field(default_factory=list)
    work: float = 0.0

    def run(self, board: Assessment, ideal: Trace) -> None:
        best = Attempt({}, self.design, board)
        for _ in range(_MOST_COMBINED):
            start = best
            for ladder in start.ladders(ideal):
                last = start
                for changes in ladder:
                    if not (attempt := self._attempt(start, changes)):
                        break
                    if not attempt.board.kinds:
                        return
                    if attempt.merit <= last.merit and last.board.run.completed and last is not start:
                        break
                    last, best = attempt, max(best, attempt, key=lambda each: each.merit)
            if best is start:
                return
            ideal = ideal_run(best.board.run.design)

    def _attempt(self, start: Attempt, step: Changes) -> Attempt | None:
        changes = start.changes | step
        if not step or any(each.changes == changes for each in self.attempts) or self._spent:
            return None
        try:
            design = self.design.changed(changes)
            accuracy.refuse_oversized(design, "ode")
            pace = max(start.steps_per_period / _USUAL_STEPS, 1.0)
            work = pace * _work(design)
            if design == start.design or work > max(_MOST_WORK / 2, pace * _work(self.design)):
                return None
            progress.report("trying remedies", len(self.attempts) / _MOST_TRIED)
            self.work += work
            strict = with_reference(design.changed({"spec.separation": design.spec.separation + _MARGIN_DB}))
            with progress.listening(None):
                board = self._assessed(strict)
                if self.worst and not board.kinds and board.run.board:
                    self.work += _SEARCH_WORK * work
                    failing = self._searched(strict, board.run.board).failing
                    board = self._assessed(strict.held_at(failing[0])) if failing else board
                self.attempts.append(Attempt(changes, design, board))
        except (InputError, RunError):
            return None
        return self.attempts[-1]

    def _searched(self, design: Design, board: Board) -> Worst:
        return search(design.model_copy(update={"at": None}), board.schematic, self.trial)

    def _assessed(self, design: Design) -> Assessment:
        board = board_of(design, level=self.level, trial=self.trial)
        times = np.linspace(0, design.stimulus.duration, _STORED)
        return assess(design, run_engine(design.for_trial(self.trial), "blocks", board, times, self.level), self.trial)

    @property
    def _spent(self) -> bool:
        return len(self.attempts) >= _MOST_TRIED or (self.work > _MOST_WORK and len(self.attempts) >= _FEWEST_TRIED)

    def remedy(self, kind: str, kinds: list[str]) -> tuple[Changes | None, str]:
        """For one of the findings `kinds`, and the sentence that offers it.

        Short of a pass, a change counts only if it brings no new finding, and hides none by failing sooner.
        """
        if self.attempts and not self.attempts[-1].board.kinds and not self._stays_discrete(self.attempts[-1], kind):
            return self.attempts[-1].changes, f"{setting(self.attempts[-1].changes)}, and it passes on blocks."
        for attempt in sorted(self.attempts, key=lambda each: len(each.changes)):
            left, run = attempt.board.kinds, attempt.board.run
            hides = not run.completed or "not-scorable" in left or kind == "drifting"
            removed = left and kind not in left and set(left) <= set(kinds) and not hides
            if removed and not self._returns(attempt, kind) and not self._stays_discrete(attempt, kind):
                return attempt.changes, f"{setting(attempt.changes)} to remove this, though {listed(left)} remains."
        tried = len(self.attempts)
        return None, f"No remedy was found{f' among {tried} changes that were tried' * bool(tried)}."

    def _stays_discrete(self, attempt: Attempt, kind: str) -> bool:
        """A step or a word length of the user's own can give the same finding on the discrete engine."""
        design = with_reference(attempt.design).for_trial(self.trial)
        if not (design.discrete.step or design.discrete.bits):
            return False
        try:
            return kind in Assessment(run_engine(design, "discrete", None, attempt.board.run.t, self.level), None).kinds
        except (InputError, RunError):
            return True

    def _returns(self, attempt: Attempt, kind: str) -> bool:
        """A run that still fails was neither carried on nor tried at other conditions, as it would be by `check`."""
        try:
            again, run = with_reference(attempt.design), attempt.board.run
            if kind in STOPS and kind in assess(again, run, self.trial, thorough=True).kinds:
                return True
            with progress.listening(None):
                return self.worst and run.board is not None and kind in self._searched(again, run.board).kinds
        except (InputError, RunError):
            return True


def _work(design: Design) -> float:
    """Periods times blocks. Scaling takes about ten runs' worth, and ten times that to cover random sources."""
    stimulus = design.stimulus
    runs = (100 if stimulus.random else 10) if design.scaled_automatically else 1
    return runs * stimulus.duration / stimulus.period * len(design.diagram.blocks)


def for_discrete(design: Design, failed: Trace, agrees: Callable[[Design], bool]) -> tuple[Changes | None, str]:
    """Shorter steps; and in fixed point, where those only make more updates fall under one bit, longer words."""
    settings, step = design.discrete, failed.details["step"]
    steps: list[Changes] = [{"discrete.step": show(round_down(step / k), "s")} for k in (2, 5, 20, 100)]
    lengths = {"discrete.bits": settings.bits} if settings.bits else {}
    lengths |= {f"discrete.{role}_bits": bits for role, bits in settings.role_bits.items()}
    # One key alone comes first, so that a converter is not lengthened for the fault of an accumulator.
    alone = [(key, bits + more) for more in (4, 8) for key, bits in lengths.items() if len(lengths) > 1]
    words: list[Changes] = [{key: bits} for key, bits in alone if bits <= MOST_BITS]
    for more in range(4, MOST_BITS + 1 - min(lengths.values(), default=MOST_BITS), 4):
        words.append({key: min(bits + more, MOST_BITS) for key, bits in lengths.items()})
    for changes in [*words, *(each | dict.fromkeys(lengths, MOST_BITS) for each in steps)]:
        try:
            if agrees(design.changed(changes)):
                return changes, f"{setting(changes)}, and the discrete update agrees."
        except (InputError, RunError):
            continue
    return None, "No remedy was found among shorter steps and longer words."


def setting(changes: Changes) -> str:
    return "Set " + listed([f"{key} to {_typed(value)}" for key, value in changes.items()])


def _typed(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
