"""Whether rule (5) loses its separation for a while on an easy mixing, as the separation paper says it does."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from analogbss.analysis.simulate import simulate
from analogbss.design.design import Design
from analogbss.display import Columns
from analogbss.papers.studies import separation_between
from analogbss.signals.waves import Floats

RULES = ("herault-jutten", "feedforward")
LEARNING = 1.0  # Seconds that are left out, so that the first descent is no lapse.


@dataclass(frozen=True, eq=False)
class Lapses:
    """Each rule's separation in dB, in short windows centred on the times `t`."""

    t: Floats = field(repr=False)
    separation_db: Mapping[str, Floats] = field(repr=False)

    def depth(self, rule: str) -> float:
        """How far the worst window lies under the median, in dB."""
        return float(np.median(self.separation_db[rule]) - self.separation_db[rule].min())

    def columns(self) -> Columns:
        return {"time": self.t, **self.separation_db}


def lapses(design: Design, window: float = 0.1) -> Lapses:
    """The ODEs of rules (5) and (15) on the design's signals, once they have learnt."""
    edges = np.arange(LEARNING, design.stimulus.duration + window / 2, window).round(9)
    runs = {rule: simulate(design.changed({"network.rule": rule}), "ode") for rule in RULES}
    return Lapses((edges[1:] + edges[:-1]) / 2, {rule: separation_between(edges, run) for rule, run in runs.items()})
