"""What a board costs: the price, the supply current or the count of the parts on its list."""

import math

from analogbss.design.design import Design
from analogbss.errors import InputError
from analogbss.hardware.parts_list import PartsList, listed
from analogbss.hardware.scaling import unscaled_schematic
from analogbss.schema import suggest

MEASURES = ("price", "current", "count")


def cost_of(parts: PartsList, measure: str) -> float:
    """In the parts file's money, in amperes, or in packages. Infinite where a part does not say."""
    cost = {"price": parts.price, "current": parts.supply_current, "count": sum(item.packages for item in parts.items)}
    return math.inf if cost[measure] is None else float(f"{cost[measure]:.6g}")


def least_cost(design: Design, measure: str) -> float:
    """With no run to find its scales. Those add only a resistor here and there, in series with another."""
    return cost_of(listed(design, unscaled_schematic(design)), measure)


def trim_cost(design: Design, measure: str) -> float:
    return {"price": design.parts.prices.get("trim", 0.0), "current": 0.0, "count": 1.0}[measure]


def measure_for(design: Design, wanted: str | None) -> str:
    """By default the price, or the count where there is none."""
    if wanted is None:
        return "price" if math.isfinite(least_cost(design, "price")) else "count"
    if (measure := wanted.strip().lower()) not in MEASURES:
        raise InputError(f"{wanted!r} is not a cost. {suggest(measure, MEASURES)}")
    if not math.isfinite(least_cost(design, measure)):
        raise InputError(
            f"hardware.parts: {design.hardware.parts} gives no {measure} for some parts. Add it, or use the count."
        )
    return measure
