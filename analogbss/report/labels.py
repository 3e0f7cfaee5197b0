"""Names in the right margin, each joined to the end of its own curve by a leader."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.text import Annotation
from scipy.optimize import isotonic_regression

_LEADER, _SPACING = 14.0, 1.1  # In points, and in font sizes.


class _EndLabel(Annotation):
    """It finds its height as it is drawn, since only then are the size and the limits of its axes known."""

    ends: np.ndarray
    place: int
    full_size: float

    def update_positions(self, renderer: Any) -> None:
        assert self.axes
        box, points = self.axes.bbox, 72 / self.axes.figure.dpi
        wanted = (self.axes.transData.transform(self.ends)[:, 1] - box.y0) / box.height
        line = min(_SPACING * self.full_size / (points * box.height), 1 / len(wanted))
        order, apart = np.argsort(wanted, kind="stable"), line * np.arange(len(wanted))
        heights = np.clip(isotonic_regression(wanted[order] - apart).x, line / 2, 1 - apart[-1] - line / 2) + apart
        self.set_fontsize(round(line * points * box.height / _SPACING, 6))  # Smaller only if they cannot all fit.
        self.xyann = 1 + _LEADER / (points * box.width), heights[order.argsort()[self.place]]
        super().update_positions(renderer)


def label_ends(lines: Sequence[Line2D], names: Sequence[str]) -> None:
    ends = np.nan_to_num([np.asarray(line.get_xydata())[-1] for line in lines])
    coloured = len({str(line.get_color()) for line in lines}) > 1
    for place, (line, name) in enumerate(zip(lines, names, strict=True)):
        colour = line.get_color() if coloured else "0.45"
        leader = {"arrowstyle": "-", "color": colour, "linewidth": 0.5, "relpos": (0, 0.5), "patchA": None}
        label = _EndLabel(
            name,
            tuple(ends[place]),
            (1, 0.5),
            textcoords="axes fraction",
            arrowprops=leader | {"shrinkA": 0, "shrinkB": 0},
            annotation_clip=False,
            va="center",
            clip_on=False,
        )
        label.ends, label.place, label.full_size = ends, place, float(label.get_fontsize())
        assert line.axes
        line.axes.add_artist(label)
