"""The least of a ladder of remedies that reaches a yield, in few runs. `optimize` and `budget` both search by it."""

import functools
import math
from collections.abc import Callable, Sequence

from analogbss.analysis.sensitivity.ladders import Remedy
from analogbss.analysis.sensitivity.model import SensitivityModel

_CORRECTIONS = 2
_SURE = 1.645  # Standard errors: 95% on one side.


def sampling_margin(target: float, boards: int) -> float:
    """How far a yield must pass `target` on this many boards, for other boards to reach it too."""
    return min(_SURE * math.sqrt(target * (1 - target) / boards), 1 - target) if boards > 1 else 0.0


def least_remedy(
    ladder: Sequence[Remedy],
    model: SensitivityModel,
    spec: float,
    measure: Callable[[Remedy], float],
    target: float,
    margin: float,
    slow: bool = False,
) -> int | None:
    """The place of one whose yield, by `measure`, passes the target by `margin`, or else just reaches it.

    The model says where to look. Each measurement corrects it, and a measurement has the last word. Where those are
    `slow`, the answer may be a sixth higher than the least.
    """
    modelled = functools.cache(lambda k: float((model.scores(model.sums(ladder[k].factors))[1] >= spec).mean()))
    measured, last = functools.cache(lambda k: measure(ladder[k])), len(ladder) - 1

    def promised(least: float) -> int:
        found = first_passing(lambda k: modelled(k) >= least, 0, last)
        return last if found is None else found

    def reaching(aim: float) -> int | None:
        guess = promised(aim)
        for _ in range(_CORRECTIONS):
            corrected = promised(aim + modelled(guess) - measured(guess))
            near = measured(guess) <= aim + margin < 1  # A yield of 1 may be any distance past.
            if measured(guess) >= aim and (corrected >= guess or near):
                return guess
            guess = corrected
        return first_passing(lambda k: measured(k) >= aim, guess, last, max(guess // 6, 1) if slow else 1)

    found = reaching(target + margin)
    return reaching(target) if found is None else found


def first_passing(passes: Callable[[int], bool], guess: int, last: int, resolution: int = 1) -> int | None:
    """The lowest index from 0 to `last` that passes, to within `resolution`: by strides from `guess`, then halving."""
    low, high, index, stride = -1, last + 1, guess, resolution
    while high - low > (resolution if low >= 0 and high <= last else 1):
        low, high = (low, index) if passes(index) else (index, high)
        if high > last:
            index = min(low + stride, last)
        elif low < 0:
            index = max(high - stride, 0)
        else:
            index = (low + high) // 2
        stride *= 3
    return high if high <= last else None
