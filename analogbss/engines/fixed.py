"""The `discrete` engine in fixed point: runs a Datapath, and keeps count of overflows and lost updates."""

import io
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analogbss import progress
from analogbss.compiled import inlined, jit
from analogbss.design.design import Design
from analogbss.engines import stepping
from analogbss.engines.datapath import TANH_BETWEEN_BITS, TANH_ENTRY_BITS, TANH_TABLE, Datapath, Kind
from analogbss.engines.scoring import Scoring
from analogbss.engines.trace import Stop, Trace, finish
from analogbss.quantities import show
from analogbss.signals.waves import Floats

Integers = NDArray[np.int64]

STALLED = 0.5  # A weight has stalled when over this share of its updates are under one LSB.
_CHUNK = 1 << 13
HOLD, LEARN, RESET = range(3)  # A step's mode.
# What is counted for each register. The first two are step numbers.
_FIRST_CLIP, _LAST_CLIP, _CLIPS, _UPDATES, _SMALL_UPDATES = range(5)


@dataclass(frozen=True, eq=False)
class Vectors:
    """Integers (step, name): what goes into each step, the outputs that it gives, and the weights that it used."""

    datapath: Datapath
    names: tuple[str, ...]
    values: Integers

    @property
    def bits(self) -> int:
        """The longest word among the columns."""
        return max(self.datapath.registers[name].bits for name in self.names[1:])

    def hex(self) -> str:
        """Two's complement words of `bits` bits, as $readmemh takes them."""
        text, words = io.StringIO(), self.values & ((1 << self.bits) - 1)
        np.savetxt(text, words, f"%0{math.ceil(self.bits / 4)}x", header=" ".join(self.names), comments="// ")
        return text.getvalue()


def run(design: Design, path: Datapath, times: Floats, probes: tuple[str, ...] = ()) -> Trace:
    """The trace holds the steps nearest to `times`."""
    diagram, scoring = design.diagram, Scoring.of(design)
    stored, marks = (stepping.marks(design, path.step, each) for each in (times, scoring.with_times(times)))
    watched = (*diagram.outputs, *probes, *diagram.weight_nodes)
    rows, counts, stop = _execute(design, path, marks, watched)
    values = rows[:, 1:] * 2.0 ** -np.array([path.registers[name].fraction for name in watched])
    present = np.array([[node is not None for node in row] for row in diagram.weights])
    weights = np.zeros((len(marks), *present.shape))
    y, more, weights[:, present] = np.hsplit(values, np.cumsum([len(diagram.outputs), len(probes)]))
    details = _details(path, dict(zip(path.registers, counts.tolist(), strict=True)), int(marks[-1]) + 1)
    samples, probed = (path.step * marks, y, weights), dict(zip(probes, more.T, strict=True))
    return finish(scoring, "discrete", path.step * stored, samples, stop, details=details, probes=probed)


def vectors(design: Design, path: Datapath, steps: int) -> Vectors:
    """The first steps of the run, up to any at which its loop fails."""
    names = (*(block.name for block in path.ports), *design.diagram.outputs, *design.diagram.weight_nodes)
    rows, _, stop = _execute(design, path, np.arange(steps), names)
    return Vectors(path, ("mode", *names), rows[: round(stop.time / path.step)] if stop else rows)


def _details(path: Datapath, counts: dict[str, list[int]], steps: int) -> dict[str, Any]:
    clipped: dict[str, dict[str, Any]] = {}
    for name, count in sorted(counts.items(), key=lambda item: item[1][_FIRST_CLIP]):
        if count[_CLIPS]:
            node, when = name.removesuffix(".acc"), count[_FIRST_CLIP] * path.step
            share = count[_CLIPS] / steps
            clipped.setdefault(node, {"node": node, "role": path.roles[name], "first_time": when, "fraction": share})
    small = {name: count[_SMALL_UPDATES] / count[_UPDATES] for name, count in counts.items() if count[_UPDATES]}
    stalled = [
        {"node": name.removesuffix(".acc"), "share": share, "lsb": 2.0 ** -path.registers[name].fraction}
        for name, share in sorted(small.items(), key=lambda item: -item[1])
        if share > STALLED
    ]
    rounding = "nearest" if path.nearest else "truncate"
    details = {"step": path.step, "bits": path.bits, "role_bits": dict(path.role_bits), "rounding": rounding}
    found = details | {"saturation": [*clipped.values()], "stall": stalled}
    return found | {"notes": [*troubles(found).values()]}


def troubles(details: Mapping[str, Any]) -> dict[str, str]:
    """A sentence for the worst stall and one for the first saturation, where a run's details hold any."""

    def word(role: str) -> tuple[int, str]:
        own = details["role_bits"].get(role)
        return (own, f"discrete.{role}_bits") if own else (details["bits"], "discrete.bits")

    found = {}
    for stall in details["stall"][:1]:
        bits, key = word("weight")
        effect = "round to nothing or to a whole one" if details["rounding"] == "nearest" else "truncate downward"
        found["stall"] = (
            f"At {bits} bits, learning stalls: {stall['share']:.0%} of the updates of {stall['node']} are "
            f"under one LSB ({stall['lsb']:.2g}), and {effect}. "
            f"Raise {key} or discrete.guard_bits, or lengthen discrete.step."
        )
    for clip in details["saturation"][:1]:
        bits, key = word(clip["role"])
        found["saturation"] = (
            f"At {bits} bits, {clip['node']} saturates its word at {show(clip['first_time'], 's')}. "
            f"Raise {key}, or set a wider discrete.range."
        )
    return found


def _execute(
    design: Design, path: Datapath, marks: Integers, watched: tuple[str, ...]
) -> tuple[Integers, Integers, Stop | None]:
    """The mode and the watched registers at each mark, the counts for every register, and any early end."""
    number = {name: k for k, name in enumerate(path.registers)}

    def table(rows: Any, width: int) -> Integers:
        return np.array(rows, np.int64).reshape(-1, width)

    ends = np.cumsum([len(operation.terms) for operation in path.operations])
    operations = table([(kind, number[out], end) for (kind, out, _), end in zip(path.operations, ends, strict=True)], 3)
    terms = table([(m, number[a], number[b], s) for each in path.operations for m, a, b, s in each.terms], 4)
    formats = table([((1 << bits - 1) - 1, point, start) for bits, point, start in path.registers.values()], 3)
    loop = table([[number[name] for name in row] for row in path.loop], len(path.loop) + 1)
    ports = np.array([number[block.name] for block in path.ports], np.int64)
    shown = np.array([number[name] for name in watched], np.int64)
    program = (operations, terms, formats, loop, ports, shown, TANH_TABLE, int(path.nearest), *path.pull)

    v, counts = formats[:, 2].copy(), np.zeros((len(number), 5), np.int64)
    rows, steps = np.zeros((len(marks), 1 + len(watched)), np.int64), int(marks[-1]) + 1
    channels = [block.channel if block.kind == "input" else -1 for block in path.ports]
    for start in range(0, steps, _CHUNK):
        t = path.step * np.arange(start, min(start + _CHUNK, steps))
        x, gate, pull = design.stimulus.inputs_and_controls(t)
        analog = np.column_stack([x, gate]).take(channels, axis=1) * 2.0 ** formats[ports, 1]
        samples = np.floor(analog.clip(-(2.0**40), 2.0**40) + 0.5).astype(np.int64)
        modes = np.where(pull > 0, RESET, np.where(gate > 0, LEARN, HOLD)).astype(np.int64)
        here = slice(*np.searchsorted(marks, [start, start + len(t)]))
        done = _steps(*program, start, samples, modes, marks[here], v, counts, rows[here])
        if done < len(t):
            return rows, counts, Stop("loop-unstable", float(t[done]))
        progress.report("fixed point", start / steps)
    return rows, counts, None


@inlined
def _shifted(value: int, shift: int, nearest: int) -> int:
    """value / 2^shift, rounded down, or to the nearest with halves upward."""
    if shift <= 0:
        return value << -shift
    return ((value >> min(shift - 1, 63)) + nearest) >> 1


@inlined
def _divided(numerator: int, denominator: int) -> int:
    """Toward zero, as in Verilog, VHDL and C."""
    quotient = abs(numerator) // abs(denominator)
    return quotient if (numerator < 0) == (denominator < 0) else -quotient


@inlined
def _store(v: Integers, out: int, value: int, formats: Integers, counts: Integers, step: int) -> None:
    v[out] = min(max(value, -formats[out, 0] - 1), formats[out, 0])
    if v[out] != value and (counts[out, _CLIPS] == 0 or counts[out, _LAST_CLIP] < step):
        if counts[out, _CLIPS] == 0:
            counts[out, _FIRST_CLIP] = step
        counts[out, _LAST_CLIP] = step
        counts[out, _CLIPS] += 1


@inlined
def _tanh(z: int, table: Integers) -> int:
    size = min(abs(z), ((len(table) - 1) << TANH_BETWEEN_BITS) - 1)
    i, rest = size >> TANH_BETWEEN_BITS, size & ((1 << TANH_BETWEEN_BITS) - 1)
    value = (table[i] << TANH_BETWEEN_BITS) + (table[i + 1] - table[i]) * rest
    return value if z >= 0 else -value


@inlined
def _solve(v: Integers, a: Integers, formats: Integers, counts: Integers, step: int) -> bool:
    """Gauss-Jordan elimination on the registers `a`, which leaves the solution in their last column."""
    n, positive = len(a), True
    for k in range(n):
        best = k
        for i in range(k + 1, n):
            if abs(v[a[i, k]]) > abs(v[a[best, k]]):
                best = i
        for j in range(k, n + 1):
            v[a[k, j]], v[a[best, j]] = v[a[best, j]], v[a[k, j]]
        pivot = v[a[k, k]]
        if pivot == 0:
            return False
        positive ^= (best != k) ^ (pivot < 0)
        for i in range(n):
            for j in range(k + 1, n + 1 if i != k else 0):
                _store(v, a[i, j], v[a[i, j]] - _divided(v[a[i, k]] * v[a[k, j]], pivot), formats, counts, step)
    for i in range(n):
        scaled = _shifted(v[a[i, n]], -formats[a[i, i], 1], 0)
        _store(v, a[i, n], _divided(scaled, v[a[i, i]]), formats, counts, step)
    return positive


@jit(_nrt=False)
def _steps(
    operations: Integers,
    terms: Integers,
    formats: Integers,
    loop: Integers,
    ports: Integers,
    shown: Integers,
    tanh_table: Integers,
    nearest: int,
    pull: int,
    pull_shift: int,
    start: int,
    samples: Integers,
    modes: Integers,
    marks: Integers,
    v: Integers,
    counts: Integers,
    rows: Integers,
) -> int:
    """Returns how many steps went well."""
    mark = 0
    for k in range(len(samples)):
        step, first = start + k, 0
        for port in range(len(ports)):
            _store(v, ports[port], samples[k, port], formats, counts, step)
        for operation in range(len(operations)):
            kind, out, end = operations[operation, 0], operations[operation, 1], operations[operation, 2]
            total = product = shift = 0
            for term in range(first, end):
                product, shift = terms[term, 0] * v[terms[term, 1]] * v[terms[term, 2]], terms[term, 3]
                total += _shifted(abs(product) if kind == Kind.ABS else product, shift, nearest)
            first = end
            if kind == Kind.SOLVE:
                if not _solve(v, loop, formats, counts, step):
                    return k
                continue
            if kind == Kind.SIGN:
                total = _shifted(min(max(product, -1), 1), -formats[out, 1], nearest)
            elif kind == Kind.TANH:
                point = TANH_ENTRY_BITS + TANH_BETWEEN_BITS
                total = _shifted(_tanh(total, tanh_table), point - formats[out, 1], nearest)
            elif kind == Kind.ACCUMULATE:
                if modes[k] != LEARN:
                    total = _shifted(pull * (formats[out, 2] - v[out]), pull_shift, nearest) if modes[k] else 0
                elif product:
                    counts[out, _UPDATES] += 1
                    counts[out, _SMALL_UPDATES] += _shifted(abs(product), shift, 0) == 0
                total += v[out]
            elif kind == Kind.FILTER:
                total += v[out]
            _store(v, out, total, formats, counts, step)
        if mark < len(marks) and marks[mark] == step:
            rows[mark, 0] = modes[k]
            for column in range(len(shown)):
                rows[mark, column + 1] = v[shown[column]]
            mark += 1
    return len(samples)
