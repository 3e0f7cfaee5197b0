"""A plan's memory, as generated code reads and writes it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from analogbss.engines.blocks.layout import SCRATCH, WATCH, Field, Group, Plan
from analogbss.jit.kernel import Kernel
from analogbss.jit.values import INDEX, Number, Pointer, Value


class Memory:
    """Declares its two arguments: the memory itself, and the index table."""

    def __init__(self, kernel: Kernel, plan: Plan, kind: str) -> None:
        self.kernel, self.plan, self.kind, self.width = kernel, plan, kind, plan.lanes * plan.pack
        self.array, self.table = kernel.array_argument(kind), kernel.array_argument(INDEX)
        self._scratch = {name: kernel.array(len(plan.states) * plan.lanes, kind) for name in SCRATCH}

    def _place(self, field: Field | str, k: Number, rows: int | None) -> tuple[Pointer, Number, int]:
        array, field = (self._scratch[field], Field(0, True)) if field in SCRATCH else (self.array, field)
        field = self.plan.fields[field] if isinstance(field, str) else field
        stride = self.plan.lanes if field.varies else 1
        return array, k * stride + field.start, stride * (rows or self.plan.pack)

    def load(self, field: Field | str, k: Number, rows: int | None = None) -> Number:
        """A pack from entry k on, or that many `rows`."""
        array, place, width = self._place(field, k, rows)
        return array.load(place, width)

    def store(self, field: Field | str, k: Number, value: Number, rows: int | None = None) -> None:
        array, place, width = self._place(field, k, rows)
        array.store(place, value, width, whole=field in WATCH)

    def __getitem__(self, status: str) -> Number:
        return self.load(status, 0, 1)

    def __setitem__(self, status: str, value: Number) -> None:
        self.store(status, 0, value, 1)

    def packs(self, count: int, unrolled: bool | None = None) -> Iterator[Any]:
        unrolled = self.plan.unrolled if unrolled is None else unrolled
        return self.kernel.each(0, count, self.plan.pack, count if unrolled else 1)

    def lanes(self, number: Number, rows: int = 1) -> Value:
        return self.kernel.constant(number, self.kind, self.plan.lanes * rows)

    def frame(self, number: Number) -> Pointer:
        return self.array + number * (self.plan.rows * self.plan.lanes)


class Frame:
    """The nodes at one instant. Straight-line code hands them on in registers, and stores only what is `kept`."""

    def __init__(self, memory: Memory, place: Pointer, kept: bool) -> None:
        self.memory, self.place, self.plan = memory, place, memory.plan
        self.kept = kept
        self.held: dict[int, tuple[Value, int]] = {}

    def branch(self, kept: bool) -> "Frame":
        """For code that may not run, so that what it works out is not handed on."""
        other = Frame(self.memory, self.place, kept)
        other.held = dict(self.held)
        return other

    def write(self, row: Number, value: Number, rows: int | None = None, keep: bool | None = None) -> None:
        rows = rows or self.plan.pack
        value = self.memory.lanes(value, rows)
        if (self.kept if keep is None else keep) or not self.plan.unrolled:
            self.place.store(row * self.plan.lanes, value, value.width)
        if self.plan.unrolled and isinstance(row, int):
            self.held |= {row + k: (value, k) for k in range(rows)}

    def release(self, rows: Iterable[int]) -> None:
        """They are read from memory from here on, where paths that gave them different values have joined."""
        for row in rows:
            del self.held[row]

    def stored(self, row: Number, rows: int | None = None) -> Number:
        return self.place.load(row * self.plan.lanes, self.plan.lanes * (rows or self.plan.pack))

    def read(self, rows: Sequence[Number]) -> Number:
        """These rows, as one pack."""
        found = [(isinstance(row, int) and self.held.get(row)) or (self.stored(row, 1), 0) for row in rows]
        if len(rows) == 1:
            return found[0][0] if self.plan.lanes > 1 else found[0][0][found[0][1]]
        count, gathered = len(rows), None
        for source in {id(value): value for value, _ in found}.values():
            own = source.shuffled([k if value is source else None for value, k in found])
            mask = [place + count * (value is source) for place, (value, _) in enumerate(found)]
            gathered = own if gathered is None else gathered.shuffled(mask, own)
        return gathered

    def inputs(self, group: Group, k: Number) -> list[Number]:
        """What each pin reads, for the pack of a group that starts at its place k."""
        pack, table = self.plan.pack, self.memory.table + group.table
        if isinstance(k, int):
            return [self.read(rows[k : k + pack]) for rows in group.inputs]
        return [
            self.read([table[k + (pin * group.count + j)] for j in range(pack)]) for pin in range(len(group.inputs))
        ]
