"""Where a recorder clipped. The weights survive that well, but no matrix can unmix those samples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from analogbss.quantities import percent
from analogbss.signals.waves import Floats

_FEWEST, _PILE = 8, 4  # Samples at an end of the range, and their count over that at any level near it.
_DOMINANT_SHARE = 0.2  # Of an output's power.


@dataclass(frozen=True)
class Clipping:
    """`dominates` says that the clipped samples give some output far more than their share of its power."""

    message: str
    dominates: bool


def clipping(x: Floats, y: Floats, names: Sequence[str]) -> Clipping | None:
    """For channels x (time, channel) and outputs y (output, time) of unit variance."""
    clipped, surplus, culprits = np.zeros(len(x), bool), np.zeros(len(y)), []
    for name, column in zip(names, x.T, strict=True):
        for rows in (_piled(column.max() - column), _piled(column - column.min())):
            # Where every channel rests, the sources have flat tops of their own.
            if len(rows) and (x[rows] != x[rows[0]]).any():
                culprits.append(name)
                if len(fresh := rows[~clipped[rows]]):
                    surplus += len(fresh) / len(x) * (y[:, fresh].var(axis=1) - 1)
                clipped[rows] = True
    if not culprits:
        return None
    return Clipping(
        f"{percent(clipped.mean())} of the samples look clipped, in {', '.join(dict.fromkeys(culprits))}. "
        "The sources cannot be told apart there, and leak into each other. Record with less gain.",
        bool(surplus.max() > _DOMINANT_SHARE),
    )


def _piled(distance: Floats) -> NDArray[np.intp]:
    """The rows at no distance from an end of the range, if they are far more than at the levels beside it."""
    rows = np.flatnonzero(distance == 0)
    if len(rows) < _FEWEST:
        return rows[:0]
    counts = np.unique(distance[distance < 0.1 * distance.max()], return_counts=True)[1]
    return rows if len(counts) > 3 and counts[0] > _PILE * counts[1:].max() else rows[:0]
