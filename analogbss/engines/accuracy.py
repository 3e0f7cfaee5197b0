"""What the engines share in deciding how finely to step, and when to give up."""

import math
from dataclasses import replace

from analogbss.circuit.blocks import differs
from analogbss.circuit.board import Board
from analogbss.design.design import Design
from analogbss.errors import InputError, RunError
from analogbss.quantities import show

_IDLE_SLEW = 400  # Swings from rail to rail in a period. A full-scale tone needs about 3.

_COARSE_STEPS, _MOST_EVEN_STEPS = 47, 400  # In a period. Odd, so that no harmonic of a tone passes for a mean.
_FILTER_SHARE = 0.3  # Fitted against far tighter solutions of chains of taps.
_STABLE_STEP = 0.2  # Time constants. With one evaluation a step, the method is unstable from about 0.28.
# Channels, and periods of the fastest signal.
LIMITS = {
    "ode": (64, 2e5),
    "discrete": (64, 1e7),
    "blocks": (32, 1e7),
    "spice": (16, 2e5),
    "netlist": (32, math.inf),
    "averaged": (8, math.inf),
}


def step_share(design: Design) -> float:
    """The share of the run's tolerance that a step may use.

    Errors add up for as long as the network remembers them, so slow learning needs tighter steps.
    So does a sign function: error estimates are generous on a smooth slope, and only just right at a jump.
    """
    memory = min(design.stimulus.duration, 1 / design.network.rate)
    return min(1.0, 16 * design.stimulus.period / memory) * (0.3 if _has_sign(design) else 1.0)


def leeway(design: Design, rate: float) -> float:
    """The share of a step's error in a filter state that does not count, since it is forgotten at that `rate`."""
    return 1 - min(max(design.network.rate / rate, _FILTER_SHARE * step_share(design)), 1.0)


def longest_even_step(design: Design) -> float:
    """With no error control, Adams' method is stable only on states that are slow beside the step."""
    return _STABLE_STEP / max(design.fastest_filter, design.stimulus.reset_rate, design.network.rate)


def coarse_step(design: Design) -> float:
    """An even step that scores a board to a few tenths of a decibel, or 0 where error control is cheaper.

    Learning may move the poles of a filter that is fed through a weight, so no step is sure to be stable for it.
    """
    stimulus, diagram = design.stimulus, design.diagram
    feeding = diagram.upstream(node for state in diagram.filters for node in diagram[state].inputs)
    if {node for name in feeding for node in diagram[name].inputs} & set(diagram.weight_nodes):
        return 0.0
    step = min(stimulus.period / _COARSE_STEPS, (stimulus.sample_period or math.inf) / 2, longest_even_step(design))
    return step if stimulus.period / step < _MOST_EVEN_STEPS else 0.0


def _has_sign(design: Design) -> bool:
    return design.wired and any(block.curve == "sign" for block in design.diagram.blocks)


def has_edges(design: Design) -> bool:
    """Whether a source or a comparator jumps."""
    return _has_sign(design) or any(wave.discontinuous for wave in design.stimulus.waves)


def without_idle_slew_limits(design: Design, board: Board) -> Board:
    """They are a fifth of a run's work, and no sum or product of smooth signals comes near one that is so fast."""
    stimulus, stages = design.stimulus, dict(board.stages)
    if has_edges(design) or stimulus.switched or board.diagram.of_kind("divider"):
        return board
    for name, stage in stages.items():
        if differs(stage.slew, math.inf) and differs(stage.lag) and not stage.block.curve:
            mean = board.schematic.nominal[name]  # So that every trial of a design is treated alike.
            idle = mean.slew * stimulus.period > _IDLE_SLEW * (mean.high - mean.low)
            stages[name] = replace(stage, slew=math.inf) if idle else stage
    return replace(board, stages=stages)


def refuse_oversized(design: Design, engine: str) -> None:
    stimulus, (channels, periods) = design.stimulus, LIMITS[engine]
    if min(stimulus.channels, *design.system.grid.shape) > channels:
        raise InputError(
            f"The design has {stimulus.channels} channels, and the limit for {engine} is {channels}. "
            f"Use fewer, or another engine.{' `check --no-spice` leaves this one out.' * (engine == 'spice')}"
        )
    if stimulus.duration > periods * stimulus.period:
        raise InputError(
            f"duration: the run holds {stimulus.duration / stimulus.period:.3g} periods of its fastest signal, and "
            f"the limit of the {engine} engine is {periods:.0e}. Shorten it to "
            f"{show(periods * stimulus.period * 0.995, 's')} or less, or use the averaged engine."
        )


def out_of_work(engine: str, design: Design, t: float) -> RunError:
    """Work is budgeted for each period, so that a run that crawls is stopped soon after it begins to."""
    cause = (
        "A sign function is switching back and forth about zero. Use a steep tanh in its place"
        if _has_sign(design)
        else "The network moves far faster than its inputs. Lower network.rate or the inputs' amplitude"
    )
    return RunError(f"The {engine} engine used up its work budget at {show(t, 's')}. {cause}.")
