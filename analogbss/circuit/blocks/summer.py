"""The summing amplifier."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from analogbss.circuit.blocks.base import Block, Curve, Drawn, Kind, Parameter, Stage
from analogbss.circuit.draws import Value
from analogbss.circuit.expression import Expression


class Summer(Kind):
    """out = Σ gₖ · inₖ + offset. An op-amp's input offset and its gain-bandwidth both act through the noise gain."""

    name = "summer"
    table: ClassVar[str | None] = "summer"
    about = "out = g1 * in1 + g2 * in2 + ..."
    text = "Σ"
    sums = True

    def pins(self, inputs: int) -> list[str]:
        return [f"in{k}" for k in range(1, inputs + 1)]

    def built(self, drawn: Drawn, common: Mapping[str, Value]) -> dict[str, Any]:
        resistors, feedback, wanted = drawn.resistors()
        # From a current at the summing point.
        transfer = (1 / feedback if self.integrates else feedback) * (1 + drawn.figure("gain_error"))
        closed = drawn.on_resistance * (len(drawn.block.switches) + drawn.block.learns)  # They carry all the currents.
        passed = 1 / (1 + closed * sum(1 / ohms for ohms in resistors)) if closed else 1.0
        gains: tuple[Any, ...] = tuple(
            math.copysign(1, sign) * passed * transfer / ohms for sign, ohms in zip(wanted, resistors, strict=True)
        )
        noise_gain = sum(abs(gain) for gain in gains) + (not self.integrates)
        offset = drawn.block.rate * common["offset"] + noise_gain * drawn.figure("input_offset")
        bias = transfer * drawn.figure("bias_current")
        return {
            "gains": gains,
            "offset": offset if self.integrates else offset + bias,
            "droop": bias if self.integrates else 0.0,
            "noise": drawn.block.rate * common["noise"],
            "lag": common["lag"] + noise_gain / (2 * math.pi * drawn.positive("gain_bandwidth", math.inf)),
            "leakage": drawn.positive("leakage", 0.0),
            "resistors": resistors,
            "feedback": feedback,
        }

    def parameters(self, stage: Stage) -> dict[str, Value]:
        return {f"g{k}": gain for k, gain in enumerate(stage.gains, 1)} | {"offset": stage.offset}

    def law(self, pins: Sequence[Expression], parameter: Parameter, curve: Curve | None) -> Expression:
        return sum((parameter(f"g{k}") * pin for k, pin in enumerate(pins, 1)), parameter("offset"))

    def peak(self, block: Block, inputs: Sequence[float]) -> float:
        return sum(abs(gain) * each for gain, each in zip(block.gains, inputs, strict=True))
