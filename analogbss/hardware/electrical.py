"""The electrical rules of a design's board, judged on the voltages that its runs reach.

Parts that are no components have no rules. A run that stops, or a node that clips, has that finding already, and
counts as small.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from analogbss.circuit.board import Schematic
from analogbss.design.design import Design
from analogbss.engines.blocks.batch import Arrays, Batch
from analogbss.engines.trace import Trace
from analogbss.pcb.circuit import circuit_of
from analogbss.pcb.rules import Limit, limits_of
from analogbss.signals.waves import Floats

_MOST_NAMED = 3


class Breach(NamedTuple):
    limit: Limit
    volts: float
    allowed: float

    def __str__(self) -> str:
        return f"{self.limit.component} {self.limit.problem(self.volts, self.allowed)}."


def _limits(design: Design, schematic: Schematic) -> list[Limit]:
    return limits_of(circuit_of(schematic.nominal, design.stimulus)) if schematic.parts.components else []


def breaches(design: Design, run: Trace) -> list[Breach]:
    """Of one board."""
    if run.board is None or not (limits := _limits(design, run.board.schematic)):
        return []
    peaks = dict.fromkeys(run.board.stages, 0.0)
    if run.completed:
        peaks |= {node: max(-span.lowest, span.highest) for node, span in run.nodes.items() if span.first_time is None}
    every = (Breach(limit, limit.volts(peaks), limit.allowed(float(run.board.ambient.supply))) for limit in limits)
    return [each for each in every if each.volts > each.allowed]


def excess(batch: Batch, found: Arrays) -> Floats:
    """For each of a batch's first trials, the most volts by which it passes any limit. Above zero it breaks a rule."""
    design, trials = batch.design, len(found["outcome"])
    most = np.full(trials, -np.inf)
    if limits := _limits(design, batch.schematic):
        supply: Any = 0.0
        if batch.points is not None or design.varied:
            points = design.points(np.arange(trials) + batch.first) if batch.points is None else batch.points
            supply = design.space.ambient(points).supply
        volts = np.where(found["clipped"], 0, np.nan_to_num(found["peak"])).T.astype(np.float32)
        constants = {block.name: abs(batch.schematic.scales[block.name]) for block in design.diagram.of_kind("control")}
        peaks = constants | dict(zip(batch.watched, volts, strict=True))
        for limit in limits:
            most = np.maximum(most, limit.volts(peaks) - limit.allowed(supply))
    return most


def described(found: Sequence[Breach]) -> list[str]:
    return [*map(str, found[:_MOST_NAMED]), *[f"In all, {len(found)} rules are broken."] * (len(found) > _MOST_NAMED)]


def electrical_problems(design: Design, runs: Sequence[Trace]) -> list[str]:
    return described([each for run in runs for each in breaches(design, run)])
