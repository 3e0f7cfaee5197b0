"""The plan of a circuit's machine code, and of the memory that it runs on. A plan holds no value of any part.

Memory is one array. A row of it has a lane for each trial. With a single lane, a pack of neighbouring rows fills the
vector registers instead, so blocks that are alike are worked out together.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from analogbss.circuit.blocks import Curve

RUNNING, DIVERGED, LOOP_UNSTABLE = 0, 1, 2

# Rows of a frame that are no block's: the constant 1, and the controls of the stimulus. Its channels follow.
UNITY, GATE, CHANNELS = 0, 1, 2
# When a group is worked out: before the feedback loop, in it, after it for the outputs, and for the slopes alone.
FEEDING, LOOPED, SHOWN, LEARNING = range(4)

# One row of each, for every plan.
STATUS = (
    "outcome",
    "stop_time",
    "peak",  # The largest state so far, against which errors are measured.
    "loop_gain",  # How much the feedback loop magnifies an error.
    "loop_failed",  # 1 where the last evaluation found no stable solution of the loop.
    "determinant",  # Of the loop's Jacobian, which for y = x − W y is I + W.
    "low_determinant",  # Follows the determinant down, but no faster than learning can move it.
    "roughness",  # With even steps, the sum of the estimates of their errors.
    "reversals",  # Of the blocks' noise, with the next two: see `circuit.noise`.
    "sign_before",
    "sign_after",
)
# For each state. `carry` is what its sum has lost to rounding, and `overshoot` how far past a rail it went.
# `leeway` is the share of its error that is not held against a step.
ADAMS = ("value", "slope", "first", "second", "carry", "overshoot", "leeway")
# These last for one step, so they lie on the stack, where small circuits keep them in registers.
SCRATCH = ("rise", "new_slope")
# For each node. From `bottom` down and from `top` up, it is at a rail.
WATCH = ("lowest", "highest", "first_contact", "dwell", "bottom", "top")
# For each probe at each sample: its value, and its extremes over the steps since the sample before.
VALUE, LOWEST, HIGHEST = range(3)


class Field(NamedTuple):
    """A number for each of some blocks, from the place `start` on. One that `varies` is a row for each."""

    start: int
    varies: bool


@dataclass(frozen=True)
class Group:
    """Blocks that follow one law, of which none feeds another. They write `count` rows from `first` on.

    `inputs` holds the rows that each pin reads, and `table` is where the index table repeats them, followed by the
    delays of their noise. `slopes` holds, for each pin that is in the loop, the first row of d out / d pin.
    The `law` of an integrator's group gives a slope, for the states from row `first` on.
    """

    kind: str
    curve: Curve | None
    phase: int
    first: int
    count: int
    inputs: tuple[tuple[int, ...], ...]
    table: int
    law: tuple[str, ...]
    fields: tuple[tuple[str, Field], ...]
    slopes: tuple[tuple[int, int], ...] = ()
    closes_loop: bool = False

    @cached_property
    def has(self) -> dict[str, Field]:
        return dict(self.fields)


@dataclass(frozen=True)
class Plan:
    """Nodes lie in a frame of `rows` rows. Where blocks have poles, four frames take turns as their history.

    The `states` and then the other `nodes` are ranges of rows. `feedback` pairs the row of each of the loop's guesses
    with that of its node. Each of the `paths` is the row and column of the loop's Jacobian, and the slopes along it.
    `tables` says where the index table holds the outputs, the weights, the probes, the feedback and the paths.
    """

    lanes: int
    pack: int
    unrolled: bool
    rows: int
    frames: int
    states: range
    nodes: range
    groups: tuple[Group, ...]
    integrators: tuple[Group, ...]
    fields: dict[str, Field]
    tables: dict[str, int]
    outputs: int
    weights: int
    weight_rows: tuple[int, ...]
    probes: int
    feedback: tuple[tuple[int, int], ...]
    paths: tuple[tuple[int, ...], ...]
    loop_is_linear: bool  # Then one Newton step from zero solves it.
    even: bool  # Whether steps are of a given length, with no error control.
    watching: bool
    limited: bool
    size: int

    def __hash__(self) -> int:
        return hash((self.lanes, self.rows, self.size, len(self.groups)))

    @cached_property
    def noisy(self) -> bool:
        return any("noise" in group.has for group in (*self.groups, *self.integrators))
