"""How each error of each part moves what is unwanted in a separator's outputs.

sources  every error, on a common scale      probes   where learning ends on boards near a base board
runner   moves errors, and measures          model    the fit to those measurements
ladders  trims and tolerances, in the order in which the model says that they help
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from analogbss.analysis.sensitivity.model import SensitivityModel, fit
from analogbss.analysis.sensitivity.probes import EquilibriumProbe, Probe, RunProbe
from analogbss.analysis.sensitivity.runner import SensitivityRunner
from analogbss.analysis.sensitivity.sources import ErrorSource, board_with, error_sources_of
from analogbss.analysis.simulate import run_engine
from analogbss.analysis.workers import WorkerPool
from analogbss.circuit.board import Board, Schematic
from analogbss.design.design import Design
from analogbss.engines import accuracy
from analogbss.engines.averaged import NotAveragedError
from analogbss.engines.boards import ideal_board
from analogbss.engines.sampling import sample_times
from analogbss.engines.trace import Trace
from analogbss.errors import RunError
from analogbss.signals.waves import Floats

PROBES: dict[str, type[Probe]] = {"blocks": RunProbe, "averaged": EquilibriumProbe}
MOST_CHANNELS = 8
SEPARATED = 12.0  # dB. Below this, errors no longer add.

_QUICK_WORK, _MOST_WORK = 2e8, 5e10  # In blocks · periods · runs.
_FEWEST_RUNS = 128
_SOFTENINGS = (1.0, 0.2, 0.03)


@dataclass(frozen=True, eq=False)
class Sensitivities:
    """`base` is the run of the board that they are taken about, on that `engine`."""

    engine: str
    base: Trace
    runner: SensitivityRunner
    model: SensitivityModel


def sensitivities_of(design: Design, schematic: Schematic, engine: str | None, pool: WorkerPool) -> Sensitivities:
    """For a design at one point of its conditions."""
    error_sources = error_sources_of(schematic)
    engine, origin, base = _start(design, schematic, error_sources, engine)
    assert base.board is not None
    runner = SensitivityRunner(PROBES[engine](design, base.board), schematic, error_sources, origin, pool)
    return Sensitivities(engine, base, runner, fit(runner, design.seed))


def trial_work(design: Design, schematic: Schematic) -> float:
    """Of one trial on the blocks engine, which has to land on every sample of a sampled wave."""
    stimulus = design.stimulus
    sampled = any(len(wave.times) for wave in stimulus.waves)
    return len(schematic.diagram.blocks) * stimulus.duration / stimulus.period * (4 if sampled else 1)


def run_board(design: Design, engine: str, board: Board) -> Trace:
    accuracy.refuse_oversized(design, engine)
    return run_engine(design, engine, board, sample_times(design), "behavioral")


def _start(
    design: Design, schematic: Schematic, error_sources: Sequence[ErrorSource], engine: str | None
) -> tuple[str, Floats, Trace]:
    """The engine for the sensitivities, and the base board. Blocks is exact, so it is preferred while it is quick."""
    work = max(2 * len(error_sources), _FEWEST_RUNS) * trial_work(design, schematic)
    if engine is None and work > _QUICK_WORK:
        try:
            return "averaged", *_base(design, schematic, error_sources, "averaged")
        except NotAveragedError:
            if work > _MOST_WORK:
                raise
    engine = (engine or "blocks").lower()
    return engine, *_base(design, schematic, error_sources, engine)


def _base(
    design: Design, schematic: Schematic, error_sources: Sequence[ErrorSource], engine: str
) -> tuple[Floats, Trace]:
    """A run of the board to work from: with every trim, and if that does not separate, its other errors eased."""
    lasting = np.array([error_source.lasting for error_source in error_sources])
    for softening in _SOFTENINGS:
        board = board_with(schematic, error_sources, softening * lasting)
        try:
            trace = run_board(design, engine, board)
        except NotAveragedError:
            if softening == _SOFTENINGS[-1]:
                raise
            continue
        if (trace.separation_db or -np.inf) >= min(SEPARATED, design.spec.separation):
            return softening * lasting, trace
    if not run_board(design, engine, ideal_board(design.diagram)).meets_spec:
        cause = f"Even the ideal network misses the spec. {design.network.advice(design.stimulus)}"
    elif trace.saturation:
        cause = f"{trace.saturation[0].node} clips even then: `analogbss check` says how to rescale it."
    else:
        cause = "`analogbss check --nominal` says what stops it."
    raise RunError(f"No trim can help: the network does not separate with its parts' errors taken away. {cause}")
