"""The fewest trims that bring a candidate to the target."""

from dataclasses import replace

import numpy as np

from analogbss.analysis import workers
from analogbss.analysis.optimize import race
from analogbss.analysis.optimize.climb import least_remedy, sampling_margin
from analogbss.analysis.optimize.space import TRIM
from analogbss.analysis.reference import with_reference
from analogbss.analysis.sensitivity import MOST_CHANNELS, sensitivities_of
from analogbss.analysis.sensitivity.ladders import Remedy, trim_ladder
from analogbss.analysis.sensitivity.model import BOARDS, boards_of
from analogbss.design.design import Design
from analogbss.engines.blocks.batch import Arrays
from analogbss.errors import InputError, RunError
from analogbss.hardware.scaling import schematic_of


def trims(design: Design, measure: str, target: float) -> Arrays:
    """Every trim, in the `order` in which they help, and the `count` of them that is needed. Empty if none will do."""

    def yield_of(remedy: Remedy, most: int = race.MOST) -> float:
        raced = race.race(design.changed(remedy.changes), measure, target, most)
        return float(raced["passed"].mean()) if raced else 0.0

    try:
        schematic = schematic_of(design)
        every = Remedy({TRIM: [".".join(key) for key in schematic.trimmable()]}, np.empty(0))
        # Sensitivities are dear, so they are found only if every trim together would do.
        if design.stimulus.channels > MOST_CHANNELS or yield_of(every, race.FIRST) < target - 1 / race.FIRST:
            return {}
        with workers.pool(1) as pool:
            typical = with_reference(race.coarse(design))
            found = sensitivities_of(typical.for_trial(0) if design.varied else typical, schematic, None, pool)
    except (InputError, RunError):
        return {}
    ladder = trim_ladder(design, replace(found.model, drawn=boards_of(found.runner, design.seed, BOARDS)), target)[1:]
    spec, margin = design.spec.separation, sampling_margin(target, race.MOST)
    place = least_remedy(ladder, found.model, spec, yield_of, target, margin) if ladder else None
    if place is None:
        return {}
    return {"order": np.array(ladder[-1].changes[TRIM]), "count": np.array(len(ladder[place].changes[TRIM]))}
