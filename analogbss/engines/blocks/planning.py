"""From the structure of a board to its Plan: which blocks go together, and where each number lies."""

import functools
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from analogbss.circuit import noise
from analogbss.circuit.blocks import KINDS, Block
from analogbss.circuit.diagram import ANNEAL, ONE, Diagram
from analogbss.circuit.loop import paths
from analogbss.engines.blocks import layout as at
from analogbss.engines.blocks.layout import Field, Group, Plan

_WIDEST_PACK = 8
_MOST_UNROLLED = 130  # Packs. Past this, straight-line code takes over a third of a second to compile.
_ALIGNMENT = 16
_CURVING = {"low", "lag", "bend_a", "bend_b"}  # What keeps a block from being affine in its signal.
# What is worked out from a parameter as the run goes.
_DERIVED = {"lag": ("share",), "slew": ("most",), "noise": ("noise_before", "noise_after")}
POLE = " pole"  # An integrator with a bandwidth is a state, which a summer of one input then follows.


class Traits(NamedTuple):
    """The parameters of one block's law, those of its output stage or its motion, and those that differ by lane."""

    law: tuple[str, ...]
    stage: tuple[str, ...]
    varying: frozenset[str]


@dataclass(frozen=True, eq=False)
class Placement:
    """A Plan, with the row of each node, the block that each place of each group stands for, and the index table."""

    plan: Plan
    rows: dict[str, int]
    members: tuple[tuple[str, ...], ...]
    table: NDArray[np.int32]

    def places_of(self, state: str) -> list[int]:
        """Among the states. The last of a group also fills the rest of its pack."""
        names = (name for names in self.members[: len(self.plan.integrators)] for name in names)
        return [k for k, name in enumerate(names) if name == state]


@functools.lru_cache(maxsize=64)
def placement(
    diagram: Diagram,
    traits: tuple[tuple[str, Traits], ...],
    channels: int,
    lanes: int,
    watching: bool,
    probes: tuple[str, ...],
    even: bool,
) -> Placement:
    return _Planner(diagram, dict(traits), channels, lanes, watching).placement(probes, even)


def round_up(count: int, multiple: int) -> int:
    return (count + multiple - 1) // multiple * multiple


class _Planner:
    def __init__(self, diagram: Diagram, traits: dict[str, Traits], channels: int, lanes: int, watching: bool) -> None:
        self.diagram, self.traits, self.lanes, self.paths = diagram, traits, lanes, paths(diagram)
        self.hops = {hop for path in self.paths for hop in path.hops}
        self.looped = {node for node, _ in self.hops}
        self.blocks = dict(diagram.by_name)
        for name in (name.removesuffix(POLE) for name in traits if name.endswith(POLE)):
            self.blocks[name + POLE] = Block(name + POLE, "summer", "weight", (name,))
        self.sets = self._sets()
        widest = max(map(len, self.sets.values()))
        self.pack = min(1 << (widest - 1).bit_length(), _WIDEST_PACK) if lanes == 1 else 1
        self.frames = 4 if any("lag" in each.stage for each in traits.values()) else 1
        self.watching = watching or self.frames > 1  # A pole's error is measured against its node's swing.
        self.rows: dict[str, int] = {}
        self.used = round_up(at.CHANNELS + channels, self.pack)
        self.size, self.table = 0, list[int]()

    def _sets(self) -> dict[tuple[Any, ...], list[str]]:
        """Blocks by the order in which they run, and by what they must share to run together."""
        diagram, levels, sets = self.diagram, dict[str, int](), defaultdict(list)
        feeding, shown = diagram.upstream(diagram.feedback), diagram.upstream(diagram.outputs)
        poles = [block for name, block in self.blocks.items() if name.endswith(POLE)]
        order = sorted(diagram.order, key=lambda block: block.name not in feeding)
        for block in (*diagram.states, *poles, *order):
            name, integrates, traits = block.name, KINDS[block.kind].integrates, self.traits[block.name]
            phase = at.FEEDING if name in feeding or name.endswith(POLE) else at.SHOWN if name in shown else at.LEARNING
            phase = -1 if integrates else at.LOOPED if name in self.looped else phase
            before = [node for node in block.inputs if name not in self.looped or node not in diagram.feedback]
            levels[name] = (
                0 if integrates or name.endswith(POLE) else 1 + max((levels.get(node, 0) for node in before), default=0)
            )
            # A pack takes blocks that differ, and gives each the parameters that it lacks at their ideal values.
            form = (len(block.reads), traits) if self.lanes > 1 else ("reset_rate" in traits.stage, block.switches)
            kind = "input" if block.kind == "control" else block.kind
            sets[phase, levels[name], kind, block.curve, name in diagram.feedback, form].append(name)
        return {key: sets[key] for key in sorted(sets, key=lambda key: key[:2])}

    def _take_rows(self, count: int) -> int:
        first, self.used = self.used, self.used + round_up(count, self.pack)
        return first

    def _field(self, count: int, varies: bool = True) -> Field:
        varies = varies or self.lanes == 1
        start = round_up(self.size, min(self.lanes * self.pack, _ALIGNMENT) if varies else 1)
        self.size = start + count * (self.lanes if varies else 1)
        return Field(start, varies)

    def _tabled(self, rows: Any) -> int:
        start = len(self.table)
        self.table += rows
        return start

    def placement(self, probes: tuple[str, ...], even: bool) -> Placement:
        diagram, first_state = self.diagram, self.used
        members = [(*names, *names[-1:] * (-len(names) % self.pack)) for names in self.sets.values()]
        firsts = [self._take_rows(len(names)) for names in members]
        for first, names in zip(firsts, self.sets.values(), strict=True):
            self.rows |= {name: row for row, name in enumerate(names, first)}
        states = range(
            first_state,
            first_state + sum(len(names) for key, names in zip(self.sets, members, strict=True) if key[0] < 0),
        )
        nodes = range(first_state, self.used)
        self.states = dict(self.rows)
        self.rows |= {name.removesuffix(POLE): row for name, row in self.rows.items() if name.endswith(POLE)}
        self.guesses = dict(
            zip(diagram.feedback, range(self._take_rows(len(diagram.feedback)), self.used), strict=False)
        )
        self.slopes: dict[tuple[str, int], int] = {}
        slopes = [self._slopes(names) for names in members]
        rows = round_up(self.used, _ALIGNMENT // min(self.lanes, _ALIGNMENT))
        self.size = self.frames * rows * self.lanes
        fields = {name: self._field(1) for name in at.STATUS}
        fields |= {name: self._field(len(states)) for name in at.ADAMS}
        fields |= {name: self._field(len(diagram.feedback)) for name in ("solution", "earlier")}
        groups = [self._group(*each) for each in zip(self.sets, members, firsts, slopes, strict=True)]
        fields |= {name: self._field(len(nodes)) for name in at.WATCH if self.watching}
        fields |= {
            name: self._field(len(nodes), False) for name in ("lag", "slew", "least", "closes") if self.frames > 1
        }

        depth = max((len(path.hops) for path in self.paths), default=0)
        walks = tuple(
            (path.end, path.start, *(self.slopes[hop] for hop in path.hops), *[at.UNITY] * (depth - len(path.hops)))
            for path in self.paths
        )
        feedback = tuple((self.guesses[node], self.rows[node]) for node in diagram.feedback)
        weights = [self.rows[node] if node else -1 for row in diagram.weights for node in row]
        tables = {
            "outputs": self._tabled([self.rows[node] for node in diagram.sampled]),
            "weights": self._tabled(weights),
            "feedback": self._tabled([row for _, row in feedback]),
            "paths": self._tabled([each for walk in walks for each in walk]),
            "probes": self._tabled([self.rows[node] for node in probes]),
        }
        plan = Plan(
            lanes=self.lanes,
            pack=self.pack,
            unrolled=len(nodes) // self.pack + len(walks) // 8 <= _MOST_UNROLLED,
            rows=rows,
            frames=self.frames,
            states=states,
            nodes=nodes,
            groups=tuple(group for group in groups if group.phase >= 0),
            integrators=tuple(group for group in groups if group.phase < 0),
            fields=fields,
            tables=tables,
            outputs=len(diagram.sampled),
            weights=len(weights),
            weight_rows=tuple(weights),
            probes=len(probes),
            feedback=feedback,
            paths=walks,
            loop_is_linear=not any(
                _CURVING & {*self.traits[node].law, *self.traits[node].stage} for node in self.looped
            ),
            even=even,
            watching=self.watching,
            limited=any("low" in each.stage for each in self.traits.values()),
            size=round_up(self.size, _ALIGNMENT),
        )
        return Placement(plan, self.rows, tuple(members), np.array(self.table, np.int32))

    def _slopes(self, names: tuple[str, ...]) -> tuple[tuple[int, int], ...]:
        pins = sorted(
            {pin for name in names for pin in range(len(self.blocks[name].inputs)) if (name, pin) in self.hops}
        )
        firsts = {pin: self._take_rows(len(names)) for pin in pins}
        self.slopes |= {(name, pin): firsts[pin] + names.index(name) for name in names for pin in pins}
        return tuple(firsts.items())

    def _sources(self, block: Block, pins: int) -> list[int]:
        """Inside the loop, a feedback node is read from the guess that Newton's method is improving."""
        if not block.inputs:
            return [{ONE: at.UNITY, ANNEAL: at.GATE}.get(block.name, at.CHANNELS + block.channel)]
        rows = self.states if block.name.endswith(POLE) else self.rows
        guessed = self.guesses if block.name in self.looped else {}
        return [guessed.get(node) or rows[node] for node in block.reads] + [at.UNITY] * (pins - len(block.reads))

    def _group(
        self, key: tuple[Any, ...], names: tuple[str, ...], first: int, slopes: tuple[tuple[int, int], ...]
    ) -> Group:
        phase, _, kind, curve, closes_loop, _ = key
        traits, blocks = [self.traits[name] for name in names], [self.blocks[name] for name in names]
        law, stage = (tuple(dict.fromkeys(name for each in traits for name in each[k])) for k in (0, 1))
        fields = {name: self._field(len(names), name in traits[0].varying) for name in (*law, *stage)}
        for name in stage:
            fields |= {each: self._field(len(names), fields[name].varies) for each in _DERIVED.get(name, ())}
        if curve == "sign":
            fields["argument"] = self._field(len(names))
        pins = max(len(block.reads) for block in blocks)
        inputs = tuple(zip(*(self._sources(block, pins) for block in blocks), strict=True))
        table = self._tabled([*(row for rows in inputs for row in rows), *map(noise.delay, names)])
        return Group(
            kind, curve, phase, first, len(names), inputs, table, law, tuple(fields.items()), slopes, closes_loop
        )
