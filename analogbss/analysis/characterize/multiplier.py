"""Measures a multiplier, by fitting the law of its block to a grid of levels."""

import itertools
import math

import numpy as np
from scipy.optimize import least_squares

from analogbss.analysis.characterize.bench import Bench, Measurement, lag_of, slew_of, swing_of
from analogbss.circuit.vendor import VendorModel
from analogbss.errors import InputError
from analogbss.quantities import percent, show
from analogbss.signals.waves import Floats
from analogbss.spice import models

_FAIR_FIT = 0.005  # Of the largest output.


def measure(model: VendorModel, supply: float, load: float) -> Measurement:
    # Steps go to Y, which carries the signal where X carries a weight.
    bench = Bench(model, supply, load, lambda deck: models.add_multiplier(deck, "chip", model, "b", "a", "out"))
    unit, swing, drawn = _gain_and_swing(bench)
    limit = min(-swing[0], swing[1])
    reach = min(unit, math.sqrt(0.8 * limit * unit), 0.8 * supply)
    figures, notes = _fit(bench, reach, unit)
    lag = lag_of(*bench.steps([0, reach / 100], reach)[0])
    speeds = {"bandwidth": 1 / (2 * math.pi * lag) if lag else None, "slew_rate": slew_of(bench, reach, reach)}
    rest = {"limit": limit, **speeds, "supply_current": drawn if drawn > 1e-9 else None}
    return Measurement(figures | {key: value for key, value in rest.items() if value is not None}, swing, notes)


def _gain_and_swing(bench: Bench) -> tuple[float, tuple[float, float], float]:
    """Its unit for small signals, its swing, and its supply current."""
    small = 0.005 * bench.supply
    corners = list(itertools.product((small, -small), repeat=2))
    large = [(side * size, size) for side in (1, -1) for size in bench.supply * np.array([0.1, 0.3, 0.6, 0.9])]
    out, drawn = bench.levels([(0, 0), *corners, *large], ["drawn"]).T
    gain = float(out[1:5] @ [1, -1, -1, 1]) / (4 * small**2)
    if abs(gain) * bench.supply < 1e-3 or not out.min() < 0 < out.max():
        raise InputError(
            f"{bench.model.subcircuit} does not multiply about 0 V on ±{show(bench.supply, 'V')}. "
            "Check the order of the pins, the supply and the load."
        )
    if gain < 0:
        raise InputError(
            f"{bench.model.subcircuit} gives the product with its sign turned. "
            "Swap x1 and x2 in the pins, or wrap it in a subcircuit that inverts."
        )
    return 1 / gain, swing_of(out.min(), out.max(), bench.supply), float(drawn[0])


def _fit(bench: Bench, reach: float, guess: float) -> tuple[dict[str, float], list[str]]:
    grid = list(itertools.product(np.linspace(-reach, reach, 5).tolist(), repeat=2))
    out, (y, x) = bench.levels(grid)[:, 0], np.array(grid).T

    def residuals(figures: Floats) -> Floats:
        unit, offset, offset_x, offset_y, bend_x, bend_y = figures
        a, b = (x + offset_x) / unit, (y + offset_y) / unit
        return (unit * (a - bend_x * a**3) * (b - bend_y * b**3) + offset - out) / np.abs(out).max()

    fit = least_squares(residuals, [guess, 0, 0, 0, 0, 0], method="lm", xtol=1e-12, ftol=1e-12)
    unit, offset, offset_x, offset_y, bend_x, bend_y = (fit.x.round(9) + 0.0).tolist()
    notes = []
    if (miss := float(np.abs(fit.fun).max())) > _FAIR_FIT:
        notes.append(f"The law of `blocks` misses it by up to {percent(miss)}, for inputs within ±{show(reach, 'V')}.")
    if abs(offset_x - offset_y) > 0.1 * max(abs(offset_x), abs(offset_y)) + 1e-5 * unit:
        notes.append(
            f"Its input offsets are {show(offset_x, 'V')} at X and {show(offset_y, 'V')} at Y. "
            "A parts file has one figure for both, so it gets their mean."
        )
    figures = {"unit": unit, "offset": offset, "input_offset": (offset_x + offset_y) / 2}
    return figures | {"nonlinearity": bend_x, "nonlinearity_y": bend_y}, notes
