"""A design that won its race may have been lucky. Here it meets boards that the search never saw, and ngspice."""

import math

import numpy as np

from analogbss.analysis.assessment import Assessment
from analogbss.analysis.montecarlo import run_trials, wilson_interval
from analogbss.analysis.optimize import race
from analogbss.analysis.optimize.race import Candidate
from analogbss.analysis.optimize.search import work_of
from analogbss.analysis.reference import with_reference
from analogbss.analysis.simulate import simulate_at
from analogbss.analysis.workers import WorkerPool
from analogbss.design.design import Design
from analogbss.engines.blocks.batch import BANK, Arrays, Batch
from analogbss.hardware.scaling import schematic_of

_UNSEEN = 1 << 32  # Each confirmation numbers its trials from another multiple of this.
_MOST_WORK, _MOST_TRIALS = 1e8, 4096  # Periods times blocks times trials, and trials.


def on_boards(
    design: Design, offered: Candidate, target: float, measure: str, count: int, pool: WorkerPool
) -> Candidate:
    """The `count`th confirmation of a job, as `montecarlo` would run it."""
    batch = Batch(with_reference(design), schematic_of(design), design.seed, first=count * _UNSEEN)
    found = run_trials(batch, _trials(design, offered, target), pool)
    scores = next(iter(found.figures.values()))
    return Candidate.of(offered.changes, race.judged(dict(found.failures), scores) | race.priced(design, measure))


def _trials(design: Design, offered: Candidate, target: float) -> int:
    """Enough for the lower end of the interval to reach the target, if the yield is a little worse than it seemed.
    The number is fixed beforehand, since stopping on a good count would flatter the interval."""
    likely = (offered.passed + 1) / (offered.trials + 1.5)
    likely = max(likely - 0.5 * math.sqrt(likely * (1 - likely) / offered.trials), (1 + 4 * target) / 5)
    count = fewest = next(count for count in range(BANK, 10**5, BANK) if wilson_interval(count - 2, count)[0] >= target)
    while 2 * count <= max(min(_MOST_WORK / work_of(design), _MOST_TRIALS), 2 * fewest):
        unlucky = likely * count - 1.3 * math.sqrt(likely * (1 - likely) * count)
        if wilson_interval(unlucky, count)[0] >= target:
            break
        count *= 2
    return count


def in_spice(design: Design, trial: int) -> Arrays:
    """One board's scores on blocks and in ngspice, and whether ngspice finds nothing that blocks does not."""
    times = np.linspace(0, design.stimulus.duration, 101)
    traces = [simulate_at(race.coarse(design), engine, times, trial=trial) for engine in ("blocks", "spice")]
    on_blocks, witnessed = (set(Assessment(trace, None).kinds) for trace in traces)
    scores = [next(iter(trace.figures.values()), np.nan) for trace in traces]
    return {"agrees": np.array(witnessed <= on_blocks and np.isfinite(scores).all()), "scores": np.array(scores)}
