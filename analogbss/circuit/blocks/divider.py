"""The divider, which is a multiplier in the feedback of an amplifier, and has a multiplier's errors."""

from collections.abc import Mapping, Sequence
from typing import Any

from analogbss.circuit import composites
from analogbss.circuit.blocks.base import Block, Curve, Drawn, Kind, Parameter
from analogbss.circuit.draws import Value
from analogbss.circuit.expression import Expression

_LEAST_DENOMINATOR = 0.1  # Of its peak. Analog dividers are specified over about that range.


class Divider(Kind):
    """out = gain · (a + offset_a) / (b + offset_b) + offset. A denominator that nears zero takes it to a rail."""

    name = "divider"
    table = "multiplier"
    about = "out = gain * a / b"
    text = "a÷b"

    def built(self, drawn: Drawn, common: Mapping[str, Value]) -> dict[str, Any]:
        """The multiplier's output is compared with a, so its offset is one of a, and grows as b falls."""
        (a, b), scales = drawn.block.inputs, drawn.scales
        made = composites.errors_of(composites.divider, drawn)
        offset = made.input_offset - common["offset"] / abs(composites.divider_ratio(drawn))
        return {
            "gains": (made.gain * scales[drawn.block.name] * scales[b] / scales[a] / (1 + drawn.figure("gain_error")),),
            "input_offsets": (offset, drawn.figure("input_offset", ".y")),
            "offset": -drawn.figure("input_offset", ".x"),
        }

    def law(self, pins: Sequence[Expression], parameter: Parameter, curve: Curve | None) -> Expression:
        above, below = pins[0] + parameter("offset_a"), pins[1] + parameter("offset_b")
        return parameter("gain") * above / below + parameter("offset")

    def peak(self, block: Block, inputs: Sequence[float]) -> float:
        return inputs[0] / (_LEAST_DENOMINATOR * inputs[1] or 1.0)
