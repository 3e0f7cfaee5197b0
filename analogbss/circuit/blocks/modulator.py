"""The polarity switch, or balanced modulator: an op-amp whose gain a comparator switches between +1 and −1."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from analogbss.circuit import expression as ex
from analogbss.circuit.blocks.base import LOGIC_GAIN, Block, Curve, Drawn, Kind, Parameter, Stage
from analogbss.circuit.draws import Value
from analogbss.circuit.expression import Expression

NOISE_GAIN = 2.0


class Modulator(Kind):
    """out = gain · a · sign b + offset, for a comparator's output b, whose exact height does not matter."""

    name = "modulator"
    table = "summer"
    about = "A polarity switch: out = gain * a while b is high, and -gain * a while it is low"
    text = "±"

    def built(self, drawn: Drawn, common: Mapping[str, Value]) -> dict[str, Any]:
        (a, b), scales = drawn.block.inputs, drawn.scales
        # Only the gain of −1 depends on the resistors, so the mean of the two gains has half of their error.
        mismatch = (1 + drawn.stray("resistor", "feedback") / drawn.stray("resistor", a)) / 2
        return {
            "gains": ((1 + drawn.figure("gain_error")) * mismatch * scales[drawn.block.name] / scales[a],),
            "steepness": LOGIC_GAIN / scales[b],
            "offset": common["offset"] + NOISE_GAIN * drawn.figure("input_offset"),
            "lag": common["lag"] + NOISE_GAIN / (2 * math.pi * drawn.positive("gain_bandwidth", math.inf)),
        }

    def parameters(self, stage: Stage) -> dict[str, Value]:
        return super().parameters(stage) | {"steepness": stage.steepness}

    def law(self, pins: Sequence[Expression], parameter: Parameter, curve: Curve | None) -> Expression:
        polarity = ex.apply("saturate", parameter("steepness") * pins[1])
        return parameter("gain") * pins[0] * polarity + parameter("offset")

    def peak(self, block: Block, inputs: Sequence[float]) -> float:
        return inputs[0]
