"""Plots as plain data, which the page's script draws."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

# Okabe and Ito's, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#000000", "#D55E00", "#777777")
WARNING, GREY = "#B34700", "#777777"

Look = Literal["solid", "dashed", "dotted", "dotdash", "dots", "rings", "joined", "band", "bars"]

_DIGITS = 4  # Of a curve's peak.


@dataclass(frozen=True, eq=False)
class Series:
    """A band or bars lie between `base` and y. `notes` say more of each point. `key` is its entry in the legend."""

    name: str
    x: ArrayLike
    y: ArrayLike
    colour: str = COLOURS[0]
    look: Look = "solid"
    base: ArrayLike | None = None
    notes: Sequence[str] | None = None
    key: str | None = None


@dataclass(frozen=True, eq=False)
class Chart:
    title: str
    x: str
    y: str
    curves: Sequence[Series]
    log: str = ""  # The axes that are logarithmic, as in "xy".


@dataclass
class Packer:
    """Turns charts into JSON's types. Curves refer to `arrays` by number, since many share their times."""

    arrays: list[list[float | None]] = field(default_factory=list)
    _known: dict[bytes, int] = field(default_factory=dict)

    def chart(self, chart: Chart) -> dict[str, Any]:
        return vars(chart) | {"curves": [self._curve(curve, "y" in chart.log) for curve in chart.curves]}

    def _curve(self, curve: Series, exact: bool) -> dict[str, Any]:
        heights = {name: values for name, values in (("y", curve.y), ("base", curve.base)) if values is not None}
        return (
            vars(curve)
            | {"x": self._array(curve.x, 10), "key": curve.name if curve.key is None else curve.key}
            | {name: self._array(values, None if exact else _DIGITS) for name, values in heights.items()}
        )

    def _array(self, given: ArrayLike, digits: int | None) -> int:
        values = np.asarray(given, float)
        finite = np.isfinite(values)
        if digits and (peak := np.abs(values[finite]).max(initial=0)) > 1e-100:
            values = values.round(digits - math.floor(math.log10(peak)))
        if (key := values.tobytes()) not in self._known:
            self._known[key] = len(self.arrays)
            self.arrays.append((values if finite.all() else np.where(finite, values, np.array(None))).tolist())
        return self._known[key]


def time_axis(end: float) -> tuple[float, str]:
    """What to multiply seconds by, and the axis's label."""
    factor, unit = (1.0, "s") if end > 1 else (1e3, "ms") if end > 1e-3 else (1e6, "µs")
    return factor, f"time ({unit})"
