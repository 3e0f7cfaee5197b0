"""From a chip's measured figures to the tables of a parts file."""

from collections.abc import Mapping
from typing import Any

from analogbss.analysis.characterize.bench import Measurement
from analogbss.quantities import show

_UNITS = {
    "unit": "V",
    "limit": "V",
    "offset": "V",
    "input_offset": "V",
    "bias_current": "A",
    "supply_current": "A",
    "bandwidth": "Hz",
    "gain_bandwidth": "Hz",
}
_CLAMP = 0.9  # An integrator's clamp, as a share of its op-amp's swing.

Derived = dict[str, tuple[Any, str]]  # Each figure, and how it follows from the measured ones.


def tables_of(kind: str, measured: Measurement, name: str, how: str) -> dict[str, dict[str, Any]]:
    """`how` is the source of a figure that is as it was measured."""
    own: Derived = {key: (value, "") for key, value in measured.figures.items()} | {"limit": (measured.swing, "")}
    tables = {"multiplier": own} if kind == "multiplier" else _opamp_tables(own, measured)
    return {
        table: {"part": name}
        | {key: _written(value, key) for key, (value, _) in figures.items()}
        | {"source": {key: how + remark for key, (_, remark) in figures.items()}}
        for table, figures in tables.items()
    }


def _opamp_tables(own: Derived, measured: Measurement) -> Mapping[str, Derived]:
    def taken(*keys: str) -> Derived:
        return {key: own[key] for key in keys if key in own}

    clamp = [_CLAMP * rail for rail in measured.swing], "; a clamp is assumed at 90% of the swing"
    return {
        "input": taken("limit", "supply_current"),
        "summer": own,
        "shaper": taken("limit", "slew_rate", "supply_current"),
        "integrator": {"limit": clamp}
        | taken("input_offset", "bias_current", "slew_rate", "supply_current")
        | ({"bandwidth": (own["gain_bandwidth"][0], "; the gain-bandwidth")} if "gain_bandwidth" in own else {}),
    }


def shown(value: Any, key: str) -> str:
    """A figure in the unit of a datasheet, as text that a parts file takes."""
    if not isinstance(value, float):
        return " to ".join(shown(rail, key) for rail in value)
    if key == "slew_rate":
        return f"{value / 1e6:.4g} V/µs"
    return show(value, _UNITS[key], 5 if key == "unit" else 4) if key in _UNITS else f"{100 * value:.4g}%"


def _written(value: Any, key: str) -> str | list[str]:
    return shown(value, key) if isinstance(value, float) else [shown(rail, key) for rail in value]
