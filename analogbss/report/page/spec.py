"""A design's spec as a limit on one figure, and a run's margin to it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from analogbss.design.design import Design
from analogbss.report.text import figure_label, figure_text

_FAR = 1e9
_HALVINGS = 80


@dataclass(frozen=True)
class Limit:
    """The `figure` must be at least the `value` if it is a `floor`, and otherwise at most that."""

    figure: str
    value: float
    floor: bool

    def __str__(self) -> str:
        value = f"{self.value:g}" + " dB" * self.figure.endswith("_db")
        return f"{figure_label(self.figure)} of at {'least' if self.floor else 'most'} {value}"

    def margin(self, reached: float) -> str:
        spare = (reached - self.value) * (1 if self.floor else -1)
        return f"{figure_text(self.figure, abs(spare))} {'to spare' if spare >= 0 else 'short'}"


def limit_of(design: Design, figures: Mapping[str, float]) -> Limit | None:
    """Found by bisection of the network's own test, so that a page cannot state another limit than was judged."""

    def meets(name: str, value: float) -> bool:
        tried = {each: np.array([value if each == name else given]) for each, given in figures.items()}
        return bool(np.all(design.network.meets(tried, design.spec)))

    for name in figures:
        low, high = -_FAR, _FAR
        if meets(name, low) != (floor := meets(name, high)):
            for _ in range(_HALVINGS):
                middle = (low + high) / 2
                low, high = (low, middle) if meets(name, middle) == floor else (middle, high)
            return Limit(name, float(f"{round(high, 12) + 0.0:.6g}"), floor)
    return None
