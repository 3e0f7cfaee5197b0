"""Measures an op-amp in an ideal feedback loop, which neither loads it nor carries its bias current."""

import functools
import math

from analogbss.analysis.characterize.bench import Bench, Measurement, lag_of, slew_of, swing_of
from analogbss.circuit.vendor import VendorModel
from analogbss.errors import InputError
from analogbss.quantities import show
from analogbss.spice import models
from analogbss.spice.deck import Deck

_LOW_GAIN = 1e4  # Below it, a summer's gain is off by more than its resistors' tolerance may be.


def measure(model: VendorModel, supply: float, load: float) -> Measurement:
    def wire(deck: Deck, feedback: float) -> None:
        """The output follows `a`, with an error at the inputs of `feedback` times the difference."""
        deck.VCVS("loop", "loop", deck.gnd, "out", "a", feedback)
        deck.V("bias", "loop", "minus", "DC 0")
        deck.B("bias", "bias", deck.gnd, v="{i(Vbias)}")
        models.add_opamp(deck, "chip", model, "0", "minus", "out")

    low_feedback, inverter = (
        Bench(model, supply, load, functools.partial(wire, feedback=share)) for share in (0.1, 0.5)
    )
    small, beyond = 0.003 * supply, 1.2 * supply
    # Each rail ends a run, since ngspice may fail to follow a model out of an overload.
    rest, up, down, high = low_feedback.levels(
        [(level, 0) for level in (0, small, -small, beyond)], ["minus", "bias", "drawn"]
    )
    (low,) = low_feedback.levels([(-beyond, 0)])
    followed = (up[0] - down[0]) / (2 * small)
    if not (0.5 < followed < 1.1 and low[0] < 0 < high[0] and low[0] < rest[0] < high[0]):
        raise InputError(
            f"{model.subcircuit} does not follow its input on ±{show(supply, 'V')} into {show(load, 'Ω')}. "
            "Check the order of the pins, the supply and the load."
        )
    swing = swing_of(low[0], high[0], supply)
    limit, inverse_gain = min(-swing[0], swing[1]), (down[1] - up[1]) / (up[0] - down[0])
    lag, slew = lag_of(*low_feedback.steps([0, small])[0]), slew_of(inverter, 0.7 * limit)
    figures = {
        "limit": limit,
        "input_offset": rest[1] + rest[0] * inverse_gain,
        "bias_current": round(rest[2], 15) + 0.0,
        "gain_bandwidth": followed / 0.1 / (2 * math.pi * lag) if lag else None,
        "slew_rate": slew,
        "supply_current": rest[3] if rest[3] > 1e-9 else None,
    }
    notes = []
    if inverse_gain > 1 / _LOW_GAIN:
        notes.append(f"Its open-loop gain is only {1 / inverse_gain:.0f}, which `blocks` takes as infinite.")
    return Measurement({key: float(value) for key, value in figures.items() if value is not None}, swing, notes)
