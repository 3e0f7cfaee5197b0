"""Blocks that take several components: the value of each, and the errors that they make together.

`blocks` takes those errors for the block's own, and the pin-level circuit places the very same components.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from analogbss.circuit.blocks.base import Drawn, Resistor
from analogbss.circuit.draws import Value

RESISTOR = 20e3  # The value of every resistor that sets no gain.
SWITCHED_RESISTOR = 100e3  # A closed switch leaves a thousandth of the signal behind this.
TAIL = 200e-6  # Both halves of a REF200.
BETA = 400.0
MOST_LEVEL = 0.95  # Of the reference, for a comparator's output.
_GAINS = (0.1, 20.0)  # Of an input stage. A sensor that needs another has an amplifier of its own.


class Errors(NamedTuple):
    """`gain` and `steepness` are over their ideal values."""

    gain: Value = 1.0
    steepness: Value = 1.0
    input_offset: Value = 0.0
    offset: Value = 0.0
    lag: Value = 0.0


class Composite(NamedTuple):
    """`offsets` are those of its amplifiers, by their roles."""

    resistors: dict[str, Resistor]
    offsets: dict[str, Value]
    errors: Errors


def errors_of(composite: Callable[..., Composite], drawn: Drawn, *arguments: Any) -> Errors:
    """None, where the parts describe such a block only as a whole."""
    return composite(drawn, *arguments).errors if drawn.components else Errors()


def _values(resistors: dict[str, Resistor]) -> list[Any]:
    return [each.actual for each in resistors.values()]


def input_gain(scale: float) -> float:
    """From the connector to the node."""
    return abs(scale) if _GAINS[0] <= abs(scale) <= _GAINS[1] else 1.0


def attenuator(drawn: Drawn, share: float) -> tuple[dict[str, Resistor], Value]:
    """With the share that it really passes."""
    if share > 0.998:
        return {}, 1.0
    total = RESISTOR / max(share, 1 - share)  # The larger of the two has the common value.
    resistors = {"top": drawn.resistor("top", total * (1 - share)), "bottom": drawn.resistor("bottom", total * share)}
    top, bottom = _values(resistors)
    return resistors, bottom / (top + bottom)


def input_stage(drawn: Drawn) -> Composite:
    """A non-inverting amplifier, or a follower after an attenuator."""
    wanted = input_gain(drawn.scales[drawn.block.name])
    resistors, share = attenuator(drawn, wanted if wanted < 1 else 1 / wanted)
    noise_gain, vos = 1.0 if wanted < 1 else 1 / share, drawn.amplifier_offset("amp")
    gain = (share if wanted < 1 else noise_gain) / wanted
    return Composite(
        resistors, {"amp": vos}, Errors(gain, offset=noise_gain * vos, lag=noise_gain * drawn.amplifier_lag)
    )


def tanh(drawn: Drawn, height: float, steepness: float) -> Composite:
    """An inverting amplifier drives one base of a pair, and a difference amplifier reads the two collectors.

    The collector currents differ by α · tail · tanh(v / 2 Vt). Their four equal resistors lie in a bridge across the
    supply, where a mismatch of 1% would be a tenth of a volt, so they are precision parts.
    """
    wanted, current = 2 * drawn.thermal_voltage * abs(steepness), TAIL * BETA / (BETA + 1)
    resistors = {"in": drawn.resistor("in", RESISTOR), "steepness": drawn.resistor("steepness", RESISTOR * wanted)}
    for name in ("load_plus", "load_minus", "balance", "feedback"):
        resistors[name] = drawn.resistor(name, abs(height) / current, precise=True)
    offsets = {role: drawn.amplifier_offset(role) for role in ("driver", "amp")} | {"pair": drawn.figure("pair_offset")}
    first, steep, load_plus, load_minus, balance, feedback = _values(resistors)

    def out(share: float) -> Any:
        plus = (drawn.supply / load_plus - (1 - share) * current) / (1 / load_plus + 1 / balance) + offsets["amp"]
        return plus + feedback * ((plus - drawn.supply) / load_minus + share * current)

    k = steep / first
    return Composite(
        resistors,
        offsets,
        Errors(
            (out(1) - out(0)) / 2 / abs(height),
            k / wanted,
            -((1 + k) * offsets["driver"] + offsets["pair"]) / k,
            out(0.5),
            (3 + wanted) * drawn.amplifier_lag,
        ),
    )


def rectifier(drawn: Drawn, gain: float, which: str = "") -> Composite:
    """A half-wave rectifier, added twice over to the input itself. `which` tells several in one block apart."""
    ohms = {"in": 1.0, "half": 1.0, "direct": 1.0, "doubled": 0.5, "feedback": gain}
    resistors = {name: drawn.resistor(name + which, RESISTOR * size, precise=True) for name, size in ohms.items()}
    offsets = {role: drawn.amplifier_offset(role + which) for role in ("rectifier", "amp")}
    first, half, _, doubled, feedback = _values(resistors)
    offset = (1 + 3 * gain) * offsets["amp"] - 3 * gain * offsets["rectifier"]
    mean = feedback / doubled * half / first / 2  # Of the gains on the two sides.
    return Composite(
        resistors,
        offsets,
        Errors(mean / gain, 1.0, -offsets["rectifier"], offset, (1 + 3 * gain) * drawn.amplifier_lag),
    )


def comparator(drawn: Drawn, height: float) -> Composite:
    """The comparator works a switch, which gives an amplifier of the reference a gain of +k or −k."""
    k, reference = abs(height) / drawn.reference, drawn.reference
    ohms = {
        "in": RESISTOR,
        "feedback": RESISTOR * k,
        "top": SWITCHED_RESISTOR,
        "bottom": SWITCHED_RESISTOR * 2 * k / (1 - k),
    }
    resistors = {name: drawn.resistor(name, each) for name, each in ohms.items()}
    offsets = {role: drawn.amplifier_offset(role) for role in ("comparator", "amp")}
    first, feedback, top, bottom = _values(resistors)
    high, low = (
        (1 + feedback / first) * (reference * shunt / (top + shunt) + offsets["amp"]) - reference * feedback / first
        for shunt in (bottom, drawn.on_resistance)
    )
    errors = Errors(
        (high - low) / 2 / abs(height), 1.0, offsets["comparator"], (high + low) / 2, (1 + k) * drawn.amplifier_lag
    )
    return Composite(resistors, offsets, errors)


def shaper(drawn: Drawn) -> Composite:
    block, height = drawn.block, drawn.scales[drawn.block.name]
    steepness = block.gains[0] / drawn.scales[block.inputs[0]]
    if block.curve == "sign":
        return comparator(drawn, height)
    return tanh(drawn, height, steepness) if block.curve == "tanh" else rectifier(drawn, abs(height * steepness))


def divider_ratio(drawn: Drawn) -> float:
    """The multiplier's output over the numerator, with the sign of the quotient over the numerator."""
    (a, b), scales = drawn.block.inputs, drawn.scales
    gain = scales[drawn.block.name] * abs(scales[b]) / scales[a]
    return gain / (drawn.figures["unit"] or abs(gain))


def divider(drawn: Drawn) -> Composite:
    """An op-amp makes a multiplier's output equal to the numerator. The larger of the two is attenuated first."""
    wanted = divider_ratio(drawn)
    resistors, share = attenuator(drawn, min(abs(wanted), 1 / abs(wanted)))
    ratio, vos = share if abs(wanted) < 1 else 1 / share, drawn.amplifier_offset("amp")
    offset = math.copysign(1, wanted) * vos / (share if abs(wanted) < 1 else 1.0)
    return Composite(resistors, {"amp": vos}, Errors(ratio / abs(wanted), input_offset=offset))
