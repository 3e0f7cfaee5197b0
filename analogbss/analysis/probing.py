"""Which nodes a run can be asked to store."""

from collections.abc import Iterable
from dataclasses import replace

from analogbss.circuit.board import Board
from analogbss.design.design import Design
from analogbss.engines.sampling import MOST_VALUES, sample_times
from analogbss.engines.trace import Trace
from analogbss.errors import InputError
from analogbss.schema import suggest

_FINER = 4  # Times as many steps.


def probed_nodes(probes: Iterable[str], design: Design, board: Board | None) -> tuple[str, ...]:
    """Each once, in lower case, as SPICE reads names. A board may have inverters that its design does not."""
    given = [probes] if isinstance(probes, str) or not isinstance(probes, Iterable) else probes
    if probes is None or not (nodes := tuple(dict.fromkeys(str(node).lower() for node in given))):
        return ()
    inputs = (f"x{k + 1}" for k in range(design.stimulus.channels))
    own = [*inputs, *design.system.output_names, *design.system.weight_names]
    known = board.diagram.by_name if board else dict.fromkeys([*own, *(design.diagram.by_name if design.wired else ())])
    for node in nodes:
        if node not in known:
            raise InputError(f"There is no node {node!r} to probe. {suggest(node, known)}")
    if len(nodes) > (most := MOST_VALUES // (3 * len(sample_times(design)))):
        raise InputError(f"This run can store {most:,} probes at most. Ask for fewer, or lower solver.samples.")
    return nodes


def finer(design: Design) -> Design:
    """ngspice's steps suit the weights. Lines between them would cut the corners of a steep node, such as a tanh."""
    solver = design.solver.model_copy(update={"tolerance": design.solver.tolerance / _FINER**2})
    return design.model_copy(update={"solver": solver})


def with_own_signals(trace: Trace, probes: tuple[str, ...]) -> Trace:
    """An equation has no blocks, so its nodes are its inputs, outputs and weights."""
    if not probes:
        return trace
    signals = {**trace.columns(), **trace.probes}
    return replace(trace, probes={node: signals[node] for node in probes if node in signals})


def refuse_missing(trace: Trace, probes: tuple[str, ...]) -> None:
    if missing := [node for node in probes if node not in trace.probes]:
        raise InputError(
            f"The {trace.engine} engine has no node {missing[0]}: it solves for the outputs without forming that one. "
            "Probe it on the blocks engine."
        )
