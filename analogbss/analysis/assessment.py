"""One board on one engine, judged as `passing` defines it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analogbss.analysis import passing
from analogbss.analysis.passing import Observation
from analogbss.analysis.simulate import run_engine
from analogbss.design.design import Design
from analogbss.engines import accuracy
from analogbss.engines.boards import ideal_board
from analogbss.engines.trace import Trace
from analogbss.hardware.electrical import Breach, breaches

_STORED = 101  # Samples of a look-ahead, which is judged and never shown.


@dataclass(frozen=True, eq=False)
class Assessment:
    """`ahead` is the same run carried on towards `spec.lasts`, if there was a reason to."""

    run: Trace
    ahead: Trace | None
    breaches: Sequence[Breach] = ()

    @cached_property
    def kinds(self) -> list[str]:
        """Of the findings."""
        later = Observation.of(self.ahead).conduct if self.ahead else None
        failures = passing.failures(Observation.of(self.run), later, bool(self.breaches))
        return [kind for kind, found in failures.items() if found[0]]


def assess(design: Design, run: Trace, trial: int | None, thorough: bool = False) -> Assessment:
    """A run that has failed already is carried on only to be `thorough`."""
    worth_it = run.completed if thorough else not Assessment(run, None).kinds
    if not worth_it or design.lasts <= design.stimulus.duration:
        return Assessment(run, None, breaches(design, run))
    # The slow engines leave it to `blocks`, with ideal parts where they have none.
    fits = design.wired and design.stimulus.channels <= accuracy.LIMITS["blocks"][0]
    engine = "blocks" if run.engine in ("ode", "spice") and fits else run.engine
    board, traces = run.board or (ideal_board(design.diagram) if engine == "blocks" else None), []

    def observe(end: float) -> Observation:
        longer = design.until(end).for_trial(trial)
        traces.append(run_engine(longer, engine, board, np.linspace(0, end, _STORED), "behavioral"))
        return Observation.of(traces[-1])

    passing.look_ahead(design, observe, accuracy.LIMITS[engine][1])
    return Assessment(run, traces[-1], breaches(design, run))
