"""What a designer asks of the Hopfield converter: its transfer curve, and its yield as the resistors spread."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from analogbss import quantities
from analogbss.analysis.findings import why_stopped
from analogbss.analysis.montecarlo import MonteCarlo, montecarlo
from analogbss.analysis.simulate import simulate_at
from analogbss.arguments import checked
from analogbss.design.design import Design
from analogbss.display import Columns, Displayed
from analogbss.errors import InputError, RunError
from analogbss.networks.hopfield import Converter
from analogbss.signals.waves import Floats


@dataclass(frozen=True, eq=False)
class Transfer(Displayed):
    """The transfer curve of a Hopfield converter.

    Attributes:
        levels: The input levels, in volts.
        codes: The code that each level gave.
        errors: Each code less its level, in LSB. A level outside the converter's range counts as the nearest end.
    """

    levels: Floats
    codes: NDArray[np.int64]
    errors: Floats

    @property
    def rounded(self) -> float:
        """The share of levels that got the nearest code."""
        return float(np.mean(np.abs(self.errors) <= 0.5 + 1e-9))

    def columns(self) -> Columns:
        """A table with a row for each level."""
        return {"level": self.levels, "code": self.codes, "error": self.errors}


@checked
def transfer_curve(
    design: Design, levels: ArrayLike | None = None, engine: str = "blocks", trial: int | None = 0
) -> Transfer:
    """Measure the transfer curve of a Hopfield converter, by converting each level in turn.

    Args:
        design: A design whose rule is `hopfield-adc`. The levels take the place of its input.
        levels: The input levels, in volts. By default there are 20 to each code.
        engine: The engine to run, as in `simulate`.
        trial: The number of the drawn board. None puts every part at its mean.

    Returns:
        The code and the error at each level.
    """
    converter = design.network
    if not isinstance(converter, Converter):
        raise InputError(f'A transfer curve needs network.rule = "hopfield-adc", not {converter.rule}.')
    top, each = 2**converter.bits - 1, converter.conversion_time
    levels = converter.lsb * (np.arange(20 * top) + 0.5) / 20 if levels is None else levels
    volts = np.array([quantities.parse(level, "V") for level in np.array(levels, object).ravel()])
    source = {"kind": "steps", "levels": volts.tolist(), "dwell": each}
    stepped = design.changed({"source": [source], "mixing": None, "recording": None, "duration": len(volts) * each})
    trace = simulate_at(stepped, engine, converter.reading_times(len(volts) * each), trial=trial)
    if not trace.completed:
        raise RunError(why_stopped(trace))
    codes = converter.codes(trace.y)
    return Transfer(volts, codes, codes - np.clip(volts / converter.lsb, 0, top))


def yield_by_tolerance(design: Design, tolerances: Iterable[float], trials: int = 1000) -> dict[float, MonteCarlo]:
    """Boards whose resistors each lie anywhere within a tolerance, given as a share."""
    return {each: montecarlo(design.changed({"hardware.resistor.tolerance": each}), trials) for each in tolerances}
