"""The separation paper's measures of a run: the residuals (18a, b), and the cost functions (6) and (П6)."""

from dataclasses import dataclass, field
from itertools import cycle

import numpy as np

from analogbss.arguments import checked
from analogbss.display import Columns, Displayed
from analogbss.engines.trace import Trace
from analogbss.errors import InputError
from analogbss.networks.separator import Separator
from analogbss.signals.waves import Floats

_FEWEST_SAMPLES = 16  # In a window.


@dataclass(frozen=True, eq=False)
class Measures(Displayed):
    """The separation paper's measures of a run, each averaged over equal windows of time.

    Attributes:
        t: The middle of each window, in seconds.
        residuals: E[f(y) g(y)ᵀ] − Λ as (window, row, column), which is zero at equilibrium. The entries off its
            diagonal are the paper's condition (18a), and those on it are (18b).
        power_cost: The cost (6), Σ E|yᵢ|ᵖ / p.
        correlation_cost: The cost (П6), ¼ ‖E[y yᵀ] − Λ‖² in the Frobenius norm.
    """

    t: Floats = field(repr=False)
    residuals: Floats = field(repr=False)
    power_cost: Floats = field(repr=False)
    correlation_cost: Floats = field(repr=False)

    @property
    def cross_residual(self) -> Floats:
        """The largest magnitude of a residual off the diagonal, in each window."""
        return np.abs(self.residuals * (1 - np.eye(self.residuals.shape[1]))).max(axis=(1, 2))

    @property
    def level_residual(self) -> Floats:
        """The largest magnitude of a residual on the diagonal, in each window."""
        return np.abs(self.residuals.diagonal(axis1=1, axis2=2)).max(axis=1)

    def columns(self) -> Columns:
        """A table with a row for each window."""
        names = "cross_residual", "level_residual", "power_cost", "correlation_cost"
        entries = {f"residual{i + 1}_{j + 1}": self.residuals[:, i, j] for i, j in np.ndindex(self.residuals.shape[1:])}
        return {"time": self.t, **{name: getattr(self, name) for name in names}, **entries}

    def __repr__(self) -> str:
        last = (f"{name}={values[-1]:.3g}" for name, values in list(self.columns().items())[:5])
        return f"Measures(last of {len(self.t)} windows: {', '.join(last)})"


@checked
def measures(trace: Trace, windows: int = 20, p: float = 3) -> Measures:
    """Compute how far a separator is from equilibrium along a run, and its cost functions.

    Args:
        trace: A run of a separating rule, on any engine.
        windows: How many equal parts to cut the run into. Each should hold many cycles of every source.
        p: The exponent of the cost (6), which the paper sets to 3.

    Returns:
        The residuals and the costs in each window.
    """
    network, n = trace.design.network, trace.y.shape[1]
    if not isinstance(network, Separator):
        raise InputError(f"These measures are of a separator with shapes f and g, which {network.name} is not.")
    if not 0 < p < np.inf:
        raise InputError(f"The exponent p must be above 0, not {p:g}.")
    if not 1 <= windows <= len(trace.t) // _FEWEST_SAMPLES:
        raise InputError(
            f"{len(trace.t):,} samples do not make {windows} windows of {_FEWEST_SAMPLES} or more. "
            "Ask for 1 or more that fit, or raise solver.samples."
        )
    target = np.diag(np.resize(network.target or 1.0, n))
    f, g = (np.column_stack([shape(y) for shape, y in zip(cycle(each), trace.y.T)]) for each in network.shapes.values())
    parts = np.array_split(np.arange(len(trace.t)), windows)

    def moments(left: Floats, right: Floats) -> Floats:
        return np.array([left[part].T @ right[part] / len(part) for part in parts]) - target

    power = (np.abs(trace.y) ** p).sum(axis=1) / p
    t, power_cost = (np.array([values[part].mean() for part in parts]) for values in (trace.t, power))
    return Measures(t, moments(f, g), power_cost, (moments(trace.y, trace.y) ** 2).sum(axis=(1, 2)) / 4)
