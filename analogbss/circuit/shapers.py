"""The component values of the shapers that are built from op-amps. A netlist and a parts list both use them."""

from dataclasses import dataclass

from analogbss.circuit.ambient import USUAL, Ambient
from analogbss.circuit.blocks import Stage

RESISTOR = 20e3  # The value of every resistor that sets no gain, or half of it.
BETA = 400.0


@dataclass(frozen=True)
class Trim:
    """What is adjusted on the bench: the resistor that sets the steepness, and a pair's tail current."""

    resistor: float
    tail: float = 0.0


def trim_of(stage: Stage, ambient: Ambient = USUAL) -> Trim:
    gain, steepness = abs(float(stage.gains[0])), abs(float(stage.steepness))
    if stage.block.curve == "abs":
        return Trim(RESISTOR * gain * steepness)
    # The collector currents of a pair differ by α · tail · tanh(v / 2 Vt).
    return Trim(RESISTOR * 2 * float(ambient.thermal_voltage) * steepness, gain / RESISTOR * (1 + 1 / BETA))
