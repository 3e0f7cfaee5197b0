"""Each node's extremes, its first contact with a rail, and its time there."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

from analogbss.engines.blocks import layout as at
from analogbss.engines.blocks.memory import Frame
from analogbss.jit.functions import any_lane, maximum, minimum, where
from analogbss.jit.values import Number, Pointer

_MOST_UNROLLED = 24  # Packs.


def _nodes(frame: Frame) -> Iterator[Any]:
    plan = frame.plan
    return frame.memory.packs(len(plan.nodes), unrolled=len(plan.nodes) <= _MOST_UNROLLED * plan.pack)


def _contact(frame: Frame, k: Number) -> Number:
    value = frame.stored(k + frame.plan.nodes.start)
    return (value <= frame.memory.load("bottom", k)) | (value >= frame.memory.load("top", k))


def stretch(frame: Frame, history: Sequence[Pointer] = ()) -> None:
    """Widen the extremes to take in this frame, and those of the `history`."""
    memory, plan = frame.memory, frame.plan
    for k in memory.packs(len(plan.nodes), unrolled=False) if history else _nodes(frame):
        row = k + plan.nodes.start
        values = [frame.stored(row), *(past.load(row * plan.lanes, memory.width) for past in history)]
        for name, outer in (("lowest", minimum), ("highest", maximum)):
            memory.store(name, k, outer(functools.reduce(outer, values), memory.load(name, k)))


def envelope(frame: Frame, room: Pointer) -> None:
    """Widen each probe's extremes since the last sample, so that no peak is lost between two samples."""
    plan, memory = frame.plan, frame.memory
    for k in memory.kernel.range(0, plan.probes):
        value = frame.stored(memory.table[k + plan.tables["probes"]], 1)
        for slot, outer in ((at.LOWEST, minimum), (at.HIGHEST, maximum)):
            room[k + slot * plan.probes] = outer(value, room[k + slot * plan.probes])


def touching(frame: Frame, first_time: bool = False) -> Number:
    """Whether any node is at a rail, or is at one for the `first_time`."""
    found = frame.memory.kernel.variable(False, width=frame.memory.width)
    for k in _nodes(frame):
        found.value |= _contact(frame, k) & (frame.memory.load("first_contact", k) < 0.0 if first_time else True)
    return any_lane(found.value)


def dwell(frame: Frame, now: Number, lasting: Number) -> None:
    """Add `lasting` to the time at a rail of each node that is at one."""
    memory = frame.memory
    for k in memory.packs(len(frame.plan.nodes), unrolled=False):
        contact, first, total = _contact(frame, k), memory.load("first_contact", k), memory.load("dwell", k)
        memory.store("first_contact", k, where(contact & (first < 0.0), now, first))
        memory.store("dwell", k, where(contact, total + lasting, total))
