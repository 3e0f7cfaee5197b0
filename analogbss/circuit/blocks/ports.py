"""What comes from outside: a channel of the stimulus through its input stage, and the controls."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from analogbss.circuit import composites
from analogbss.circuit.blocks.base import Curve, Drawn, Kind, Parameter
from analogbss.circuit.draws import Value
from analogbss.circuit.expression import Expression


class Input(Kind):
    """out = gain · a + offset, where a is the channel in the equation's units."""

    name = "input"
    about = "An input stage: out = gain * in"
    table: ClassVar[str | None] = "input"

    def built(self, drawn: Drawn, common: Mapping[str, Value]) -> dict[str, Any]:
        scale, made = drawn.scales[drawn.block.name], composites.errors_of(composites.input_stage, drawn)
        return {
            "gains": ((1 + drawn.figure("gain_error")) * made.gain * scale,),
            "offset": common["offset"] + scale * drawn.figure("input_offset") + made.offset,
            "lag": common["lag"] + made.lag,
        }

    def law(self, pins: Sequence[Expression], parameter: Parameter, curve: Curve | None) -> Expression:
        return parameter("gain") * pins[0] + parameter("offset")


class Control(Input):
    """The constant 1, or η(t)/η, from a perfect source."""

    name = "control"
    table = None

    def built(self, drawn: Drawn, common: Mapping[str, Value]) -> dict[str, Any]:
        return {"gains": (drawn.scales[drawn.block.name],)}
