"""A fixed curve: tanh, sign or abs."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from analogbss.circuit import composites
from analogbss.circuit import expression as ex
from analogbss.circuit.blocks.base import Block, Curve, Drawn, Kind, Parameter, Stage
from analogbss.circuit.draws import Value
from analogbss.circuit.expression import Expression


class Shaper(Kind):
    """out = gain · curve(steepness · (a + offset_a)) + offset. A transistor pair's tanh flattens with kT/q."""

    name = "shaper"
    table: ClassVar[str | None] = "shaper"
    about = "out = gain * curve(steepness * a)"

    def built(self, drawn: Drawn, common: Mapping[str, Value]) -> dict[str, Any]:
        block, scales, made = drawn.block, drawn.scales, composites.errors_of(composites.shaper, drawn)
        heat = drawn.thermal_ratio if block.curve == "tanh" else 1.0
        return {
            "gains": ((1 + drawn.figure("gain_error")) * made.gain * scales[block.name],),
            "steepness": made.steepness * block.gains[0] / scales[block.inputs[0]] / heat,
            "input_offsets": (drawn.figure("input_offset") + made.input_offset,),
            "offset": common["offset"] + made.offset,
            "lag": common["lag"] + made.lag,
        }

    def parameters(self, stage: Stage) -> dict[str, Value]:
        return super().parameters(stage) | {"steepness": stage.steepness}

    def law(self, pins: Sequence[Expression], parameter: Parameter, curve: Curve | None) -> Expression:
        argument = parameter("steepness") * (pins[0] + parameter("offset_a"))
        return parameter("gain") * ex.apply(str(curve), argument) + parameter("offset")

    def peak(self, block: Block, inputs: Sequence[float]) -> float:
        return abs(block.gains[0]) * inputs[0] if block.curve == "abs" else 1.0


class Comparator(Shaper):
    """A sign that works a switch. It takes the summers' figures, and not the larger errors given to shapers."""

    name = "comparator"
    table = "summer"
