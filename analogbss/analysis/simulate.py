"""One design on one engine, and its netlist."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from analogbss.analysis import probing
from analogbss.analysis.reference import with_reference
from analogbss.arguments import checked
from analogbss.circuit.ambient import USUAL
from analogbss.circuit.board import Board
from analogbss.design.design import Design
from analogbss.engines import accuracy, blocks
from analogbss.engines.sampling import sample_times
from analogbss.engines.trace import Trace
from analogbss.errors import InputError
from analogbss.hardware.scaling import schematic_of
from analogbss.schema import suggest
from analogbss.signals.waves import Floats

if TYPE_CHECKING:
    from analogbss.spice.deck import Deck

ENGINES = ("ode", "discrete", "blocks", "spice", "averaged")
IDEAL_ENGINES = ("ode", "discrete")


@checked
def simulate(
    design: Design,
    engine: str = "blocks",
    *,
    level: str = "behavioral",
    trial: int | None = 0,
    at: Mapping[str, Any] | None = None,
    probes: Iterable[str] = (),
) -> Trace:
    """Run a design on one engine.

    Args:
        engine: "ode", "discrete", "blocks", "spice" or "averaged". The first two ignore the hardware.
        level: How blocks are built for SPICE: "behavioral", "opamp" or "transistor".
        trial: The number of the board and of the noise that the design's seed draws. None takes every part's mean.
        at: A point at which to run the same board, such as {"level": "-20dB", "temperature": 70}.
        probes: Nodes to store too, such as ["wx1_1"], as `trace.probes[node]`.

    Returns:
        The run: t in seconds, and x, y (time, channel) and weights (time, row, column) in the equations' units.
    """
    return simulate_at(design.held_at(at), engine, sample_times(design), level=level, trial=trial, probes=probes)


def simulate_at(
    design: Design,
    engine: str,
    times: Floats,
    *,
    level: str = "behavioral",
    trial: int | None = 0,
    probes: Iterable[str] = (),
) -> Trace:
    engine = engine.lower()
    refuse_unknown_engine(engine)
    accuracy.refuse_oversized(design, engine)
    refuse_unknown_trial(trial)
    board = None if engine in IDEAL_ENGINES else board_of(design, level=level, trial=trial)
    nodes = probing.probed_nodes(probes, design, board)
    driven = with_reference(design).for_trial(trial)
    trace = run_engine(
        probing.finer(driven) if nodes and engine == "spice" else driven, engine, board, times, level, nodes
    )
    probing.refuse_missing(trace, nodes)
    return trace


def refuse_unknown_trial(trial: int | None) -> None:
    if trial is not None and not 0 <= trial < 2**63:
        raise InputError(f"There is no trial {trial}. Trials count from 0.")


def refuse_unknown_engine(engine: str) -> None:
    if engine not in ENGINES:
        raise InputError(f"{engine!r} is not an engine. {suggest(engine, ENGINES)}")


@checked
def netlist(
    design: Design,
    *,
    level: str = "behavioral",
    dialect: str = "ngspice",
    trial: int | None = 0,
    at: Mapping[str, Any] | None = None,
) -> "Deck":
    """The SPICE deck of one board.

    Args:
        level: "behavioral", "opamp" or "transistor".
        dialect: "ngspice", "ltspice" or "xyce".
        trial: The number of the board. None takes every part's mean.
        at: A point of the conditions, as in `simulate`.

    Returns:
        A PySpice Circuit, which prints as a whole deck. Its `save` also writes any data files that it reads.
    """
    from analogbss.engines import spice

    accuracy.refuse_oversized(design := design.held_at(at), "netlist")
    board = board_of(design, level=level, trial=trial)
    return spice.deck_of(design.for_trial(trial), board, level, dialect=dialect)


def board_of(design: Design, *, level: str = "behavioral", trial: int | None = 0) -> Board:
    if level != "behavioral":
        from analogbss.spice.levels import level_named

        level_named(level)
    refuse_unknown_trial(trial)
    schematic = schematic_of(design, level)
    ambient = design.space.ambient(design.point(trial)) if design.varied else USUAL
    return schematic.build(ambient=ambient) if trial is None else schematic.drawn(design.seed, trial, ambient)


def run_engine(
    design: Design, engine: str, board: Board | None, times: Floats, level: str, probes: tuple[str, ...] = ()
) -> Trace:
    """It stores those of the `probes` that the engine has."""
    # Each engine brings its own libraries, which a run on another should not wait for.
    if board is None or engine in IDEAL_ENGINES:
        if engine == "ode":
            from analogbss.engines import ode

            return probing.with_own_signals(ode.run(design, times), probes)
        from analogbss.engines import discrete

        return probing.with_own_signals(discrete.run(design, times, probes), probes)
    if engine == "spice":
        from analogbss.engines import spice

        return spice.run(design, board, times, level, probes)
    if engine == "averaged":
        from analogbss.engines import averaged

        return averaged.run(design, board, times, probes)
    return blocks.run(design, board, times, probes)
