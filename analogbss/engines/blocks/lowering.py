"""A board as a Plan and the memory that it starts from."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from analogbss.circuit import noise
from analogbss.circuit.blocks import KINDS, Stage, differs, integrator
from analogbss.circuit.board import CONTACT, Board
from analogbss.circuit.draws import Value
from analogbss.engines.blocks import edges
from analogbss.engines.blocks import layout as at
from analogbss.engines.blocks.layout import Field, Plan
from analogbss.engines.blocks.planning import POLE, Placement, Traits, placement
from analogbss.jit.library import aligned
from analogbss.signals.stimulus import Stimulus

# Errors are relative, but a signal that starts from nothing needs something to be relative to.
_SMALLEST_SWING = 1e-3
_IDEAL = {"low": -math.inf, "high": math.inf, "slew": math.inf}

Parameters = dict[str, Value]


@dataclass(frozen=True, eq=False)
class Lowered:
    """`image` is the memory that all the trials share. Each of the `places` starts a row of `draws` (place, trial)."""

    placement: Placement
    image: NDArray[np.float64]
    places: NDArray[np.intp]
    draws: NDArray[np.float64]
    spread: int  # How many lanes a draw fills.

    @property
    def plan(self) -> Plan:
        return self.placement.plan

    def memory(self, first_trial: int, dtype: DTypeLike) -> NDArray[Any]:
        memory = aligned(len(self.image), dtype)
        memory[:] = self.image
        if len(self.places):
            memory[self.places[:, None] + np.arange(self.spread)] = self.draws[
                :, first_trial : first_trial + self.spread
            ]
        return memory

    def view(self, memory: NDArray[Any], name: str) -> NDArray[Any]:
        """One of the plan's own fields, as (row, lane)."""
        plan, start = self.plan, self.plan.fields[name].start
        count = len(plan.nodes) if name in at.WATCH else len(plan.states) if name in at.ADAMS else 1
        return memory[start : start + count * plan.lanes].reshape(count, plan.lanes)

    def watched(self, memory: NDArray[Any], name: str, nodes: Any) -> NDArray[Any]:
        """A field of the watch, as (node, lane)."""
        rows = [self.placement.rows[node] - self.plan.nodes.start for node in nodes]
        return self.view(memory, name)[rows] if rows else np.empty((0, self.plan.lanes))


def lower(
    board: Board,
    stimulus: Stimulus,
    lanes: int = 1,
    watching: bool = True,
    trials: bool = True,
    probes: tuple[str, ...] = (),
    even: bool = False,
) -> Lowered:
    """Each lane is a trial of the board; or, without `trials`, all lanes are one of them. `even` is for even steps."""
    board, delays = edges.delayed(board, stimulus.period) if even else (board, {})
    laws, stages, spread = dict[str, Parameters](), dict[str, Parameters](), lanes if trials else 1
    for name, stage in board.stages.items():
        kind, own = KINDS[stage.block.kind], _output_stage(stage)
        own |= {"delay": delays[name]} if name in delays else {}
        if kind.integrates:
            if differs(stage.lag):
                laws[name + POLE], stages[name + POLE] = {"g1": 1.0}, {"lag": stage.lag}
            own = {key: value for key, value in own.items() if key != "lag"}
            own |= integrator.motion_parameters(stage, stimulus.reset_rate if stimulus.switched else None)
        laws[name], stages[name] = kind.present(stage), own

    def traits(name: str) -> Traits:
        given = (laws[name] | stages[name]).items() if spread > 1 else ()
        return Traits(
            tuple(laws[name]),
            tuple(stages[name]),
            frozenset(key for key, value in given if not isinstance(value, float)),
        )

    described = tuple((name, traits(name)) for name in laws)
    placed = placement(board.diagram, described, stimulus.channels, lanes, watching, probes, even)
    image, plan = _Image(placed.plan), placed.plan
    for group, names in zip((*plan.integrators, *plan.groups), placed.members, strict=True):
        given = [laws[name] | stages[name] for name in names]
        for key in {key: None for each in given for key in each}:
            image.fill(group.has[key], [each.get(key, _IDEAL.get(key, 0.0)) for each in given])
    _start(image, board, [name for names in placed.members for name in names], stages, trials)
    return Lowered(placed, image.shared, np.array(image.places, np.intp), np.array(image.draws), spread)


def _output_stage(stage: Stage) -> Parameters:
    found: Parameters = {"noise": stage.noise} if differs(stage.noise) else {}
    if stage.limited:
        found |= {"low": stage.low, "high": stage.high}
    if stage.has_dynamics:
        found["lag"] = stage.lag
    return found | ({"slew": stage.slew} if differs(stage.slew, math.inf) else {})


class _Image:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.shared = plan, np.zeros(plan.size)
        self.places, self.draws = list[int](), list[Any]()

    def fill(self, field: Field, values: list[Any]) -> None:
        stride = self.plan.lanes if field.varies else 1
        for k in [k for k, value in enumerate(values) if isinstance(value, np.ndarray)]:
            self.places.append(field.start + k * stride)
            self.draws.append(values[k])
            values[k] = 0.0
        self.shared[field.start : field.start + len(values) * stride] = (
            values if stride == 1 else np.repeat(values, stride)
        )


def _start(image: _Image, board: Board, names: list[str], stages: dict[str, Parameters], trials: bool) -> None:
    """The fields that are the plan's own. `names` are those of all its nodes, row by row."""
    plan, fields = image.plan, image.plan.fields
    blocks = [board[name.removesuffix(POLE)] for name in names]
    states = blocks[: len(plan.states)]
    image.fill(fields["peak"], [_SMALLEST_SWING * min((abs(stage.scale) for stage in states), default=1.0)])
    image.fill(fields["loop_gain"], [1.0])
    if trials:
        image.fill(fields["reversals"], [1.0 * noise.reversals(board.trial)])
        image.fill(fields["value"], [stage.initial for stage in states])
    if plan.watching:
        for name, value in zip(at.WATCH, (math.inf, -math.inf, -1.0), strict=False):
            image.fill(fields[name], [value] * len(names))
        if plan.limited and (plan.lanes == 1 or not trials):
            contacts = [stage.contact(CONTACT) for stage in blocks]
            for side, name in enumerate(("bottom", "top")):
                image.fill(
                    fields[name], [contact[side] if trials else float(np.mean(contact[side])) for contact in contacts]
                )
    if plan.frames > 1:  # These serve only to estimate errors, so the slowest of the trials stands for all.
        lagging = [stages[name] if "lag" in stages[name] else {} for name in names]
        image.fill(fields["lag"], [_extreme(each.get("lag", 0.0), np.max) for each in lagging])
        image.fill(fields["slew"], [_extreme(each.get("slew", math.inf), np.min) for each in lagging])
        image.fill(fields["least"], [_SMALLEST_SWING * abs(stage.scale) for stage in blocks])
        image.fill(fields["closes"], [float(name in board.diagram.feedback) for name in names])


def _extreme(value: Value, choose: Any) -> float:
    return value if isinstance(value, float) else float(choose(value))
