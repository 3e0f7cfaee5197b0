"""The four-quadrant multiplier."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from analogbss.circuit import expression as ex
from analogbss.circuit.blocks.base import DEFAULT_FULL_SCALE, Block, Curve, Drawn, Kind, Parameter, Stage
from analogbss.circuit.draws import Value
from analogbss.circuit.expression import Expression


class Multiplier(Kind):
    """out = gain · a′ · b′ + offset, where a′ = A − bend_a · A³ and A = a + offset_a. A weight is input a."""

    name = table = "multiplier"
    about = "out = gain * a * b"
    text = "×"

    def built(self, drawn: Drawn, common: Mapping[str, Value]) -> dict[str, Any]:
        (a, b), scales = drawn.block.inputs, drawn.scales
        full_scale = drawn.figures["unit"] or DEFAULT_FULL_SCALE
        offsets = [drawn.figure("input_offset", ".x"), drawn.figure("input_offset", ".y")]
        spread, model = drawn.figures["input_offset"], drawn.figures["model"]
        # A factor on an inverting input meets the chip's offset with the other sign. A spread about zero has none.
        if spread and spread.mean and scales[drawn.block.name] * scales[a] * scales[b] < 0:
            side = int(bool(model and model.inverts_y))
            offsets[side] = -offsets[side]
        return {
            "gains": ((1 + drawn.figure("gain_error")) * scales[drawn.block.name] / (scales[a] * scales[b]),),
            "input_offsets": tuple(offsets),
            "bends": (drawn.figure("nonlinearity") / full_scale**2, drawn.figure("nonlinearity_y") / full_scale**2),
        }

    def parameters(self, stage: Stage) -> dict[str, Value]:
        return super().parameters(stage) | {"bend_a": stage.bends[0], "bend_b": stage.bends[1]}

    def law(self, pins: Sequence[Expression], parameter: Parameter, curve: Curve | None) -> Expression:
        def factor(pin: Expression) -> Expression:
            x, bend = pin + parameter(f"offset_{pin.value}"), parameter(f"bend_{pin.value}")
            return x if bend.is_number(0) else ex.apply("node", x - bend * x * (x * x), f"bent_{pin.value}")

        return parameter("gain") * factor(pins[0]) * factor(pins[1]) + parameter("offset")

    def peak(self, block: Block, inputs: Sequence[float]) -> float:
        return math.prod(inputs)
