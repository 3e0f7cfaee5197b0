"""Which f suits an output of unit variance. g is always linear, so that any mixture of kinds is stable.

Two outputs hold apart when κ_i κ_j > 1, where κ = E[f′] / E[f y]. A tanh has κ > 1 for a peaky source, and a
power has for a flat one.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from analogbss.circuit import expression as ex
from analogbss.codegen.arrays import scalar
from analogbss.jit.functions import where
from analogbss.jit.kernel import Kernel
from analogbss.jit.library import generated
from analogbss.jit.values import DOUBLE
from analogbss.networks.score import kurtosis
from analogbss.networks.shapes import Shape, shaped
from analogbss.signals.waves import Floats

# Each runs from the safest to the sharpest.
PEAKY = tuple(Shape(kind="tanh", gain=gain) for gain in (1, 0.3, 3, 10))
FLAT = (Shape(kind="cube"), Shape(kind="power", exponent=5))
_WORTH_CHANGING = 0.8
_SIGNIFICANCE = 2  # Standard errors.
MILD = 1.0  # A kurtosis too small to say which kind of shape suits.


def gaussian(excess: Floats, size: int) -> NDArray[np.bool_]:
    """Which kurtoses cannot be told from a Gaussian's, in `size` samples that learning has searched for extremes."""
    least, most = 0.15, 0.7
    searched = max((np.abs(excess) < most).sum(), 4)  # The more directions, the further out the extremes.
    return np.abs(excess) < np.clip(2 * np.sqrt(24 * searched / size), least, most)


def safest(excess: Floats) -> list[Shape]:
    return [PEAKY[0] if each > 0 else FLAT[0] for each in excess]


def sharpest(y: Floats, otherwise: Sequence[Shape]) -> list[Shape]:
    """The shapes that leave least error. They suit only outputs that are nearly apart: they can hold a mixture."""
    chosen = []
    for row, excess, best in zip(y, kurtosis(y), otherwise, strict=True):
        own, other = (PEAKY, FLAT) if excess > 0 else (FLAT, PEAKY)
        least = np.inf
        for shape in own + other if abs(excess) < MILD else own:
            if (error := _error_left(shape, row)) < _WORTH_CHANGING * least:
                best, least = shape, error
        chosen.append(best)
    return chosen


def _error_left(shape: Shape, row: Floats) -> float:
    """In proportion to the crosstalk's power. Infinite unless κ passes 1 by more than chance."""
    f, slope = (each[0] for each in responses([shape], row[None]))
    level, pull = f @ row / len(row), slope - f * row
    if pull.mean() <= _SIGNIFICANCE * pull.std() / len(row) ** 0.5:
        return np.inf
    stiffness, noise = pull.mean() / level, f @ f / len(row) / level**2 - 1
    return (noise + 1e-6) / stiffness**2


def responses(shapes: Sequence[Shape], y: Floats) -> tuple[Floats, Floats]:
    """f(y) and f′(y), for outputs (output, time)."""
    f, slope = np.empty(y.shape), np.empty(y.shape)
    for i, shape in enumerate(shapes):
        _respond(shape.power)(np.ascontiguousarray(y[i], float), f[i], slope[i], y.shape[1], shape.steepness)
    return f, slope


@generated
def _respond(kernel: Kernel, power: int | None) -> None:
    y, f, slope = (kernel.array_argument() for _ in range(3))
    count, steepness, law = kernel.argument(), kernel.argument(DOUBLE), shaped("f", ex.symbol("y"), [power], 1)
    for start, stop, width in ((0, count // 8 * 8, 8), (count // 8 * 8, count, 1)):
        for k in kernel.range(start, stop, width):
            value = scalar(law, {"y": (x := y.load(k, width)), "f.steepness": steepness, f"f.{power}": 1.0})
            f.store(k, value, width)
            slope.store(
                k,
                steepness * (1.0 - value * value) if power is None else where(x.equals(0.0), 0.0, power * value / x),
                width,
            )
