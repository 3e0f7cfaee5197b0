"""The hybrid separator: z = Q (x − mean), y = W (z − V y), dW/dt = η E W and dV/dt = −η (I + V) E.

The weights are W above V. From W = I and V = 0 the rule keeps (I + V) W = I.
"""

from typing import Any

import numpy as np

from analogbss.networks.separator import Separator
from analogbss.networks.shapes import Shape
from analogbss.networks.step_law import StepLaw
from analogbss.schema import KeyProblem
from analogbss.signals.stimulus import Stimulus
from analogbss.signals.waves import Floats

_EQUATIONS = """
W(0) = I
V(0) = zeros(n, n)
z = {whitened}
r = z - V @ y
y = W @ r
E = Lambda - outer(f(y), g(y))
dW/dt = eta * E @ W
dV/dt = -eta * (E + V @ E)
"""
_CIRCUIT = """
u = g(y) @ W
h = f(y) + V @ f(y)
dW/dt = eta * (Lambda @ W - outer(f(y), u))
dV/dt = eta * (outer(h, g(y)) - V @ Lambda - Lambda)
"""

# The rate is the largest step, which a law soon backs away from, and a fixed step never does.
_DEFAULT_RATES = {"proposed": 40.0, "sigmoid": 25.0, "fixed": 3.5}
_NEGLIGIBLE = 0.005  # A term that adds less to a whitened signal would be a resistor that nobody sells.


def whitening(x: Floats) -> tuple[Floats, Floats]:
    """Q = Λ^(−1/2) Uᵀ from the covariance of samples (time, channel), and the offset that centres Q x."""
    powers, axes = np.linalg.eigh(np.atleast_2d(np.cov(x.T)))
    if (rank := int(np.sum(powers > 1e-12 * np.mean(x**2)))) < len(powers):
        raise KeyProblem(
            "network.whiten",
            f"cannot work on {len(powers)} channels, rank {rank}. Drop a silent or dependent one, or set it to false.",
        )
    # An eigenvector's sign is arbitrary, and would differ from one library to the next.
    q = (axes * np.where(axes[0] < 0, -1, 1) / np.sqrt(powers)).T
    return q, -q @ x.mean(axis=0)


class Hybrid(Separator):
    """The default shapes suit peaky sources. `initial` is W's, and V starts at zero."""

    rule: str = "hybrid"
    circuit: str = _CIRCUIT
    f: Shape | tuple[Shape, ...] = Shape(kind="tanh", gain=3)
    """The first shape. The defaults of `f` and `g` suit peaky sources, such as speech."""
    g: Shape | tuple[Shape, ...] = Shape(kind="linear")
    """The second shape."""
    step_law: StepLaw = StepLaw(kind="proposed")
    """Makes the learning rate follow the error. The default `rate` is 40 with `proposed`, 25 with `sigmoid` and 3.5
    with `fixed`."""
    whiten: bool = True
    """Whether a fixed matrix first makes the inputs uncorrelated and equal in power."""

    def model_post_init(self, _: Any) -> None:
        if "equations" in self.model_fields_set:
            raise KeyProblem("equations", 'would replace those of hybrid. Set rule = "custom", or remove them.')
        vars(self)["equations"] = _EQUATIONS.format(whitened="Q @ x + offset" if self.whiten else "x")
        if "rate" not in self.model_fields_set:
            vars(self)["rate"] = _DEFAULT_RATES[self.step_law.kind]

    def front_end(self, stimulus: Stimulus) -> tuple[Floats, Floats]:
        """Q and the offset, which are fixed resistors, chosen for the whole run's inputs."""
        if not self.whiten:
            return np.eye(stimulus.channels), np.zeros(stimulus.channels)
        golden = (np.arange(20_000) * (5**0.5 - 1) / 2) % 1  # Covers the run evenly, and aliases with no tone.
        x = stimulus.inputs(stimulus.duration * np.sort(golden))
        q, offset = whitening(x)
        return q * (np.abs(q) * np.sqrt(np.mean(x**2, axis=0)) > _NEGLIGIBLE), offset * (np.abs(offset) > _NEGLIGIBLE)

    def values(self, stimulus: Stimulus) -> dict[str, Floats]:
        return dict(zip(("Q", "offset"), self.front_end(stimulus), strict=True))

    def cautions(self, stimulus: Stimulus) -> list[str]:
        """Whitening takes out any DC."""
        return [] if self.whiten else super().cautions(stimulus)
