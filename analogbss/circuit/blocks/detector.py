"""The peak detector: a precision full-wave rectifier for each input, whose diodes charge one capacitor."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from analogbss.circuit import expression as ex
from analogbss.circuit.blocks.base import Block, Curve, Drawn, Kind, Parameter, Stage
from analogbss.circuit.draws import Value
from analogbss.circuit.expression import Expression


class Detector(Kind):
    """d out/dt = attack · Σ max(|gₖ · inₖ + offsetₖ| − out, 0) − release · (out − floor).

    Its first input is its own output. A block's rate is the attack, and its first gain the release over that.
    """

    name = "detector"
    table = "integrator"
    about = "A peak detector: its inputs' magnitudes charge it at the rate attack, and it falls to floor at release"
    text = "peak"
    integrates = True

    def pins(self, inputs: int) -> list[str]:
        return ["held", *(f"in{k}" for k in range(1, inputs))]

    def built(self, drawn: Drawn, common: Mapping[str, Value]) -> dict[str, Any]:
        block, scale = drawn.block, drawn.scales[drawn.block.name]
        rate = block.rate / drawn.stray("capacitor", "hold")
        inputs = list(zip(block.inputs, block.gains, strict=True))[1:]
        gains = [scale * gain / drawn.scales[node] / drawn.stray("resistor", node) for node, gain in inputs]
        return {
            "gains": (rate, rate * block.gains[0] / drawn.stray("resistor", "release"), *gains),
            "input_offsets": tuple(2 * drawn.figure("input_offset", f".{node}") for node, _ in inputs),
            "offset": scale * block.floor,
            "noise": 0.0,
            "lag": 0.0,
            "slew": math.inf,
        }

    def parameters(self, stage: Stage) -> dict[str, Value]:
        attack, release, *gains = stage.gains
        found = {"attack": attack, "release": release, "lowest": stage.offset}
        found |= {f"g{k}": gain for k, gain in enumerate(gains, 1)}
        return found | {f"offset{k}": offset for k, offset in enumerate(stage.input_offsets, 1)}

    def law(self, pins: Sequence[Expression], parameter: Parameter, curve: Curve | None) -> Expression:
        held, rise = pins[0], ex.number(0.0)
        for k, pin in enumerate(pins[1:], 1):
            over = ex.apply("abs", parameter(f"g{k}") * pin + parameter(f"offset{k}")) - held
            rise += ex.apply("ramp", over)
        return parameter("attack") * rise - parameter("release") * (held - parameter("lowest"))

    def peak(self, block: Block, inputs: Sequence[float]) -> float:
        return max(block.initial, *(gain * each for gain, each in zip(block.gains, inputs, strict=True)))
