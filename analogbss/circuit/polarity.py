"""Signs for op-amps, whose summers and integrators all invert.

Multipliers and shapers have differential inputs, so they can put out either polarity. Inputs, outputs and
weights are kept upright. Where a sum needs a node in the polarity that it does not have, it gets an inverter.
"""

from collections.abc import Collection
from dataclasses import replace

from analogbss.circuit.blocks import KINDS, Block
from analogbss.circuit.diagram import Diagram

INVERTED = "_inv"


def sign_products(diagram: Diagram) -> set[str]:
    """The multipliers that a comparator feeds."""
    multipliers = diagram.of_kind("multiplier")
    return {block.name for block in multipliers if any(diagram[node].curve == "sign" for node in block.inputs)}


def with_modulators(diagram: Diagram, kept: Collection[str] = ()) -> Diagram:
    """With a polarity switch for each of those, but for the ones that are to be `kept`."""
    switched = sign_products(diagram).difference(kept)

    def built(block: Block) -> Block:
        order = 1 if diagram[block.inputs[1]].curve == "sign" else -1
        return replace(block, kind="modulator", inputs=block.inputs[::order])

    return replace(diagram, blocks=tuple(built(block) if block.name in switched else block for block in diagram.blocks))


def with_inverters(diagram: Diagram) -> tuple[Diagram, dict[str, int]]:
    """An equal diagram, and a sign for each node's scale that makes every summing gain negative."""
    upright = (*diagram.of_kind("input"), *diagram.states)
    signs = dict.fromkeys([*(block.name for block in upright), *diagram.outputs], 1)
    rewired: dict[str, Block] = {}
    inverters: dict[str, Block] = {}
    for block in (*diagram.of_kind("integrator"), *reversed(diagram.order)):
        if not KINDS[block.kind].sums:
            continue
        needs = [-1 if gain > 0 else 1 for gain in block.gains]
        votes = sum(need * signs.get(node, 0) for node, need in zip(block.inputs, needs, strict=True))
        sign = signs.setdefault(block.name, -1 if votes < 0 else 1)
        inputs = []
        for node, need in zip(block.inputs, needs, strict=True):
            if signs.setdefault(node, sign * need) == sign * need:
                inputs.append(node)
                continue
            inverters[node] = Block(node + INVERTED, "summer", diagram[node].role, (node,), (1.0,))
            signs[node + INVERTED] = -signs[node]
            inputs.append(node + INVERTED)
        rewired[block.name] = replace(block, inputs=tuple(inputs))
    blocks = [each for block in diagram.blocks for each in (rewired.get(block.name, block), inverters.get(block.name))]
    rebuilt = replace(diagram, blocks=tuple(filter(None, blocks)))
    return rebuilt, {block.name: signs.get(block.name, 1) for block in rebuilt.blocks}
