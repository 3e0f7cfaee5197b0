"""Chooses how a design's trials are to be stepped, by running its first few against a finer solution.

The errors of even steps largely cancel, so they need be far fewer than those that error control chooses, and they
need not find the edges of each lane's comparators. No single step shows that they do, so it is tried out here.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from analogbss.circuit.board import Board, Schematic
from analogbss.design.design import Design
from analogbss.engines import accuracy
from analogbss.engines.blocks.machine import Bank, Machine
from analogbss.engines.boards import unit_scales
from analogbss.jit.library import CACHE_LINE, vector_bytes
from analogbss.signals.waves import SAMPLES_PER_PERIOD, Floats

TIGHTER = 8.0

_PILOTS = 16
_FEW_BLOCKS, _MANY_BLOCKS = 36, 96
# Steps to a period. Past these, error control is cheaper. On tones they are odd: a product of odd shapes has even
# harmonics, and one of those at the rate of the steps would pass for a mean. A file has a whole number to a sample.
_FOR_TONES = (33, 41, 45, 49, 53, 57, 63, 71, 81, 95, 115, 141, 181, 255)
_FOR_FILES = tuple(SAMPLES_PER_PERIOD * count for count in (2, 3, 4, 5, 6, 7, 8, 10, 12, 16))
# With comparators, error control takes thousands of steps to a period, to find the edges of every lane.
_FOR_EDGES_ON_TONES, _FOR_EDGES_ON_FILES = (361, 511, 719), (384, 512, 768, 1024)
_FINER = 1.6  # A reference has at least this many times the steps, so that its own error is far smaller.
_ORDER = 7  # On tones the error of even steps falls no more steeply than this, and on files than half of it.
_SHARE = 0.5  # Of the tolerance, that the pilots may use. The rest is for the other boards.
_LARGE_WEIGHT = 0.9  # From here up, even steps are held to an absolute error, which is the stricter.
_ROUGHER = 2.0
_SINGLE_PRECISION_CONDITION = 300  # Unmixing cancels as many digits as this has, and a float32 has seven.


class Stepping(NamedTuple):
    """An `even` step, or 0 for error control. A bank that is rougher than `roughest` runs again with error control.

    `vector_bytes` is that of the processor that chose it, so that all the workers of a cluster fill the same banks.
    """

    single: bool
    tighter: bool = False
    even: float = 0.0
    roughest: float = 0.0
    vector_bytes: int = 64

    @property
    def precision(self) -> str:
        return "float32" if self.single else "float64"


def lanes_for(schematic: Schematic, stepping: Stepping) -> int:
    """Enough to hide the latency of a step, and no more than fit the first cache.

    A trial always runs beside the same others, so its result cannot depend on how the job was divided.
    """
    blocks = len(schematic.diagram.blocks) * (
        1 + 1.5 * any(stage.has_dynamics for stage in schematic.nominal.stages.values())
    )
    vectors = 4 if blocks <= _FEW_BLOCKS else 2 if blocks <= _MANY_BLOCKS else 1
    return max(vectors * stepping.vector_bytes, CACHE_LINE) // np.dtype(stepping.precision).itemsize


def single_precision(design: Design) -> bool:
    return design.stimulus.condition <= _SINGLE_PRECISION_CONDITION * min(1e4 * design.solver.tolerance, 10)


def can_step_evenly(design: Design, schematic: Schematic) -> bool:
    """The transient that a pole makes of a source's jump is far briefer than any even step."""
    return not any(wave.discontinuous for wave in design.stimulus.waves) or not any(
        stage.has_dynamics for stage in schematic.nominal.stages.values()
    )


def coarse(design: Design, schematic: Schematic) -> Stepping:
    """With no pilot, for jobs that would cost less than one does."""
    even = accuracy.coarse_step(design) * can_step_evenly(design, schematic)
    return Stepping(single_precision(design), even=even, roughest=1e30, vector_bytes=vector_bytes())


def tightened(design: Design) -> Design:
    solver = design.solver.model_copy(update={"tolerance": design.solver.tolerance / TIGHTER})
    return design.model_copy(update={"solver": solver})


def choose(
    design: Design,
    boards: Callable[[NDArray[np.int64]], tuple[Board, Floats | None]],
    schematic: Schematic,
    watching: bool,
) -> Stepping:
    """`boards` gives those of some trials, with their points."""
    stimulus, tolerance = design.stimulus, design.solver.tolerance
    stepping = Stepping(single_precision(design), vector_bytes=vector_bytes())
    lanes, end = lanes_for(schematic, stepping), np.array([stimulus.duration])
    if stimulus.sample_period:  # A file's runs are long enough to repay code of their own, for fewer lanes.
        lanes = min(lanes, 2 * _PILOTS)
    board, points = boards(np.arange(max(lanes, _PILOTS)))
    usual, exact = (
        Machine(each, board, width, max(lanes, _PILOTS), watching, points)
        for each, width in ((design, lanes), (tightened(design), min(lanes, _PILOTS)))
    )

    def run(machine: Machine, step: float) -> tuple[Bank, Floats]:
        bank = machine.run(
            end, end > 0, 0, "float64" if machine is exact else stepping.precision, step, range(machine.lanes)
        )
        weights = np.where(bank.outcome == 0, bank.weights[0], np.nan) / unit_scales(board)[1].reshape(-1, 1)
        return bank, weights[:, : exact.lanes]

    sampled, reference = (
        bool(stimulus.sample_period),
        functools.cache(lambda count: run(exact, stimulus.period / count)[1]),
    )
    references, needed, least = (128, 256, 512, 1024, 2048) if sampled else (115, 231, 463, 1151), 0.0, math.inf
    usually, for_edges = (_FOR_FILES, _FOR_EDGES_ON_FILES) if sampled else (_FOR_TONES, _FOR_EDGES_ON_TONES)
    counts = usually + for_edges * accuracy.has_edges(design)
    for count in counts if can_step_evenly(design, schematic) else ():
        if count < max(needed, stimulus.period / accuracy.longest_even_step(design)):
            continue
        bank, weights = run(usual, stimulus.period / count)
        finer = reference(next(more for more in references if more >= _FINER * count))
        excess = np.abs(weights - finer).max() / (_SHARE * tolerance * min(np.abs(finer).max(), _LARGE_WEIGHT) + 1e-300)
        if excess <= 1 and np.isfinite(bank.roughness).all():
            return stepping._replace(even=stimulus.period / count, roughest=_ROUGHER * float(bank.roughness.max()))
        if not excess < 3 * least:
            break
        needed, least = count * excess ** ((1 + sampled) / _ORDER), min(excess, least)

    # Single precision, or the usual tolerance, may not do for a design that is sensitive.
    finer, weights = run(exact, 0.0)[1], run(usual, 0.0)[1]
    allowed = _SHARE * tolerance * np.abs(np.nan_to_num(finer)).max()
    return (
        stepping
        if np.allclose(weights, finer, 0, allowed, equal_nan=True)
        else stepping._replace(single=False, tighter=True)
    )
