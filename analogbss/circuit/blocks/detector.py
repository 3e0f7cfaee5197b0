"""The peak detector: a precision full-wave rectifier for each input, whose diodes charge one capacitor."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from analogbss.circuit import composites
from analogbss.circuit import expression as ex
from analogbss.circuit.blocks.base import Block, Curve, Drawn, Kind, Parameter, Stage
from analogbss.circuit.draws import Value
from analogbss.circuit.expression import Expression
from analogbss.circuit.passives import CAPACITORS, nearest_value

_FLOOR_OHMS = 1e3
_ATTACK_OHMS = (100.0, 500.0)  # At the least, a step from rail to ground takes most of its transistor's 200 mA.
_RELEASE_OHMS = 5e6


def hold_capacitor(block: Block) -> float:
    """Larger than usual, where the resistor that drains it could not otherwise be bought."""
    attack = min(max(_RELEASE_OHMS * block.gains[0], _ATTACK_OHMS[0]), _ATTACK_OHMS[1])
    return min(nearest_value(1 / (block.rate * attack), "e6"), CAPACITORS[1])


def release_ohms(block: Block) -> tuple[float, float]:
    """Those of the resistor that drains the capacitor, and of the divider behind it that sets the floor."""
    total = 1 / (block.rate * block.gains[0] * hold_capacitor(block))
    divider = min(_FLOOR_OHMS, total / 2) * bool(block.floor)
    return total - divider, divider


class Detector(Kind):
    """d out/dt = attack · Σ max(|gₖ · inₖ + offsetₖ| + biasₖ − out, 0) − release · (out − floor).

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
        rate, gains, offsets, biases = block.rate / drawn.stray("capacitor", "hold"), [], [], []
        for k, (node, gain) in enumerate(zip(block.inputs[1:], block.gains[1:], strict=True), 1):
            gain = scale * gain / drawn.scales[node]
            made = composites.errors_of(composites.rectifier, drawn, abs(gain), str(k))
            gains.append(gain * made.gain)
            offsets.append(gain * made.input_offset)
            biases.append(made.offset + drawn.amplifier_offset(f"charger{k}") + drawn.amplifier_offset("buffer"))
        own, divider = release_ohms(block)
        release = rate * block.gains[0] * (own + divider) / (drawn.resistor("release", own).actual + divider)
        return {
            "gains": (rate, release, *gains),
            "input_offsets": (*offsets, *biases),
            "offset": scale * block.floor + drawn.amplifier_offset("buffer"),
            "noise": 0.0,
            "lag": 0.0,
            "slew": math.inf,
        }

    def parameters(self, stage: Stage) -> dict[str, Value]:
        attack, release, *gains = stage.gains
        found = {"attack": attack, "release": release, "lowest": stage.offset}
        found |= {f"g{k}": gain for k, gain in enumerate(gains, 1)}
        names = (f"{stem}{k}" for stem in ("offset", "bias") for k in range(1, len(gains) + 1))
        return found | dict(zip(names, stage.input_offsets, strict=True))

    def law(self, pins: Sequence[Expression], parameter: Parameter, curve: Curve | None) -> Expression:
        held, rise = pins[0], ex.number(0.0)
        for k, pin in enumerate(pins[1:], 1):
            over = ex.apply("abs", parameter(f"g{k}") * pin + parameter(f"offset{k}")) + parameter(f"bias{k}") - held
            rise += ex.apply("ramp", over)
        return parameter("attack") * rise - parameter("release") * (held - parameter("lowest"))

    def peak(self, block: Block, inputs: Sequence[float]) -> float:
        return max(block.initial, *(gain * each for gain, each in zip(block.gains, inputs, strict=True)))
