"""Whether rule (5) loses its separation for a while on an easy mixing, as the separation paper says it does."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from analogbss.analysis.simulate import simulate
from analogbss.design.design import Design
from analogbss.display import Columns
from analogbss.engines.trace import Trace
from analogbss.papers.studies import separation_between
from analogbss.signals.waves import Floats

RULES = ("herault-jutten", "feedforward")


@dataclass(frozen=True, eq=False)
class Lapses:
    """Each rule's separation in dB, in short windows centred on the times `t`. NaN once its run has stopped."""

    t: Floats = field(repr=False)
    separation_db: Mapping[str, Floats] = field(repr=False)
    runs: Mapping[str, Trace] = field(repr=False)

    def columns(self) -> Columns:
        return {"time": self.t, **self.separation_db}


def lapses(design: Design, window: float = 0.1) -> Lapses:
    """Rules (5) and (15) with ideal parts, on the design's signals. `window` is in seconds."""
    edges = np.arange(0, design.stimulus.duration + window / 2, window).round(9)
    runs = {rule: simulate(design.changed({"network.rule": rule, "hardware.parts": "ideal"})) for rule in RULES}
    scores = {rule: separation_between(edges, run) for rule, run in runs.items()}
    return Lapses((edges[1:] + edges[:-1]) / 2, scores, runs)
