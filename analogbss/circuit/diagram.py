"""A network's wiring, in the units of its equation: which block feeds which."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from analogbss.circuit.blocks import KINDS, Block, Curve, Role
from analogbss.errors import InputError

Terms = Mapping[str, float]

ONE = "one"
"""The control that is always 1."""
ANNEAL = "anneal"  # The control that follows η(t)/η.

MOST_BLOCKS = 60_000
FEWER_BLOCKS = 'Use fewer channels, or wiring = "factored" in place of "error-first".'

_NAME = re.compile(r"[a-z][a-z0-9_]*")
RESERVED = {"time", "gnd", "temper", "hertz", "pi"}  # SPICE reads these as its own.


class NoWiringError(InputError):
    """The network has an equation, and no circuit."""

    def __init__(self, why: str) -> None:
        super().__init__(f"{why} Without a circuit, a network runs only on the ode and discrete engines.")
        self.why = why

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return type(self), (self.why,)


@dataclass(frozen=True)
class Diagram:
    """A network's block diagram, in the units of its equation. `Wiring` builds one.

    Attributes:
        blocks: The blocks, each named after the node that it drives.
        outputs: The nodes that are the network's outputs.
        weights: The integrators that are its weights, as rows of names. None is a weight fixed at zero.
        feedback: The summers whose outputs come back to them through no integrator. Every such loop must pass
            through one of them.
        envelope: The node by which a gain control divides the inputs, if there is one.
    """

    blocks: tuple[Block, ...]
    outputs: tuple[str, ...]
    weights: tuple[tuple[str | None, ...], ...]
    feedback: tuple[str, ...] = ()
    envelope: str | None = None

    def __post_init__(self) -> None:
        if len(self.by_name) < len(self.blocks):
            twice = next(block.name for block in self.blocks if self.by_name[block.name] is not block)
            raise InputError(f"Two blocks drive the node {twice}. Rename one.")
        for block in self.blocks:
            if not _NAME.fullmatch(block.name) or block.name in RESERVED:
                raise InputError(f"{block.name!r} cannot name a node. Use lower-case letters, digits and _.")
        for node in (
            *(node for block in self.blocks for node in block.reads),
            *self.outputs,
            *self.feedback,
        ):
            if node not in self.by_name:
                raise InputError(f"No block drives the node {node!r}. Add one, or correct the name.")
        for node in self.weight_nodes:
            if node not in self.by_name or self[node].kind != "integrator":
                raise InputError(f"The weight {node!r} is not an integrator. Make it one, or leave it out.")

    def __hash__(self) -> int:
        return hash((len(self.blocks), self.weights))

    @cached_property
    def by_name(self) -> dict[str, Block]:
        return {block.name: block for block in self.blocks}

    def __getitem__(self, node: str) -> Block:
        return self.by_name[node]

    def of_kind(self, kind: str) -> tuple[Block, ...]:
        return tuple(block for block in self.blocks if block.kind == kind)

    @property
    def weight_nodes(self) -> tuple[str, ...]:
        return tuple(node for row in self.weights for node in row if node)

    @property
    def sampled(self) -> tuple[str, ...]:
        """What a score reads: the outputs, and after them any envelope."""
        return (*self.outputs, self.envelope) if self.envelope else self.outputs

    @cached_property
    def states(self) -> tuple[Block, ...]:
        """The blocks whose law is a slope."""
        return tuple(block for block in self.blocks if KINDS[block.kind].integrates)

    @property
    def filters(self) -> tuple[str, ...]:
        """The states that do not learn."""
        return tuple(block.name for block in self.states if not block.learns)

    def annealed(self, clock: float = 0.0) -> "Diagram":
        """With the sum into each weight faded by η(t)/η: through one more multiplier, or through a switch that is
        chopped at a `clock` with that duty cycle."""
        blocks = [] if ANNEAL in self.by_name else [Block(ANNEAL, "control", "shape")]
        for block in self.blocks:
            if block.learns and (count := len(block.inputs) - block.steady):
                if clock:
                    block = replace(block, switches=(ANNEAL, *block.switches), clock=clock)
                else:
                    total, faded = (self.unused(stem + block.name) for stem in "da")
                    blocks.append(Block(total, "summer", "weight", block.inputs[:count], block.gains[:count]))
                    blocks.append(Block(faded, "multiplier", "weight", (ANNEAL, total)))
                    block = replace(block, inputs=(faded, *block.inputs[count:]), gains=(1.0, *block.gains[count:]))
            blocks.append(block)
        return replace(self, blocks=tuple(blocks))

    def unused(self, name: str) -> str:
        return self.unused(f"{name}_b") if name in self.by_name else name

    @cached_property
    def order(self) -> tuple[Block, ...]:
        """All blocks but the integrators, each after those that feed it. Feedback wires do not count."""
        given = {block.name for block in self.states}
        graph = {
            block.name: [node for node in block.inputs if node not in given and node not in self.feedback]
            for block in self.blocks
            if block.name not in given
        }
        try:
            return tuple(self[node] for node in TopologicalSorter(graph).static_order())
        except CycleError as error:
            loop = " → ".join(error.args[1])
            raise InputError(f"The loop {loop} has no integrator. Name one of its summers as feedback.") from None

    @property
    def looped(self) -> set[str]:
        """The nodes that are fed back, and all that follow from them at once."""
        looped = set(self.feedback)
        for block in self.order:
            if looped.intersection(block.inputs):
                looped.add(block.name)
        return looped

    def upstream(self, nodes: Iterable[str]) -> set[str]:
        """These nodes and all that reach them through no integrator."""
        found, waiting = set(), list(nodes)
        while waiting:
            node = waiting.pop()
            if node not in found and not KINDS[self[node].kind].integrates:
                found.add(node)
                waiting += self[node].inputs
        return found


def weighted(nodes: Iterable[str], gains: Iterable[float]) -> dict[str, float]:
    """The terms of a row of fixed resistors. A gain of zero is no resistor."""
    return {node: float(gain) for node, gain in zip(nodes, gains, strict=True) if gain}


class Wiring:
    """Builds a `Diagram`, block by block.

    Each method adds a block that drives the node `name`, and returns that name. A node may be used before its block is
    added. A block's `role` is "signal", "weight" or "shape", and chooses which of `hardware.scale` applies to it.
    """

    def __init__(self) -> None:
        self._blocks: list[Block] = []
        self._nodes: dict[str, Block] = {}
        self._controls: dict[str, Block] = {}

    def __contains__(self, node: str) -> bool:
        return node in self._nodes

    def __getitem__(self, node: str) -> Block:
        return self._nodes[node]

    @property
    def blocks(self) -> tuple[Block, ...]:
        return (*self._controls.values(), *self._blocks)

    def _add(self, block: Block) -> str:
        if len(self._blocks) == MOST_BLOCKS:
            raise InputError(f"network: it has over {MOST_BLOCKS:,} blocks, which is the limit. {FEWER_BLOCKS}")
        self._blocks.append(block)
        self._nodes[block.name] = block
        return block.name

    def inputs(self, count: int) -> list[str]:
        """Add `count` input stages, and return their nodes x1, x2 and so on."""
        return [self._add(Block(f"x{i + 1}", "input", "signal", channel=i)) for i in range(count)]

    def control(self, name: str) -> str:
        """Add a control signal: `ab.ONE`, which is always 1, or "anneal", which follows η(t)/η."""
        self._controls[name] = Block(name, "control", "shape")
        return name

    def multiply(self, name: str, a: str, b: str, role: Role = "signal") -> str:
        """Add a multiplier that gives a · b. If one factor is a weight, make it `a`."""
        return self._add(Block(name, "multiplier", role, (a, b)))

    def divide(self, name: str, a: str, b: str, role: Role = "signal") -> str:
        """Add a divider that gives a / b."""
        return self._add(Block(name, "divider", role, (a, b)))

    def add(self, name: str, terms: Terms, role: Role = "signal") -> str:
        """Add a summer. `terms` maps each of its input nodes to a gain."""
        return self._add(Block(name, "summer", role, tuple(terms), tuple(terms.values())))

    def shape(self, name: str, curve: Curve, a: str, gain: float = 1.0) -> str:
        """Add a shaper that gives curve(gain · a), where `curve` is "tanh", "sign" or "abs"."""
        return self._add(Block(name, "shaper", "shape", (a,), (gain,), curve))

    def integrate(
        self,
        name: str,
        terms: Terms,
        rate: float,
        initial: float = 0.0,
        anneal: bool = False,
        steady: Terms | None = None,
    ) -> str:
        """Add an integrator that gives initial + ∫ rate · (the sum of `terms` and `steady`) dt.

        Args:
            name: The node that it drives.
            terms: The gain of each input node.
            rate: A factor on all of the gains, in 1/s.
            initial: Its value at time 0.
            anneal: Whether the design's anneal, hold and reset act on it. They always act on the grid of weights.
            steady: More inputs, in the form of `terms`, which annealing leaves alone.

        Returns:
            The node's name.
        """
        steady = steady or {}
        inputs, gains = (*terms, *steady), (*terms.values(), *steady.values())
        role: Role = "weight" if anneal else "signal"
        return self._add(Block(name, "integrator", role, inputs, gains, None, rate, initial, 0, anneal, len(steady)))

    def diagram(
        self, outputs: Sequence[str], weights: Sequence[Sequence[str | None]], feedback: Sequence[str] = ()
    ) -> Diagram:
        """Finish the diagram.

        Args:
            outputs: The nodes that are the network's outputs.
            weights: The integrators that are its weights, as rows of names. None is a weight fixed at zero.
            feedback: One summer in each loop that has no integrator.

        Returns:
            The diagram, for `Network.wire` to return.
        """
        shown = {node for row in weights for node in row}
        blocks = (
            replace(b, learns=True, role="weight") if b.name in shown and not b.learns else b for b in self.blocks
        )
        return Diagram(tuple(blocks), tuple(outputs), tuple(map(tuple, weights)), tuple(feedback))
