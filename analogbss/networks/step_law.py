"""Steps that shrink as a separator converges: a key of the design file, and the equations that it adds.

The error e = ‖Ḡ‖ is the size of a running mean of the rule's own error matrix G, since only the mean of G
vanishes. A law turns e into the share of `network.rate` that is in force.
"""

import functools
from dataclasses import replace
from itertools import product
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from analogbss.circuit import expression as ex
from analogbss.circuit.blocks import Role
from analogbss.circuit.expression import Expression
from analogbss.circuit.rules.rule import RATE, Rule, split_by_rate
from analogbss.networks.equation import Text
from analogbss.schema import AnyCase, KeyProblem, Number, PositiveNumber, Rate, Table
from analogbss.signals.waves import Floats

ERROR, STEP = "E", "step"  # The rule's node that is G, and the node that carries the share.

_FIT = 0.005  # How near the blocks come to a law, as a share of its largest step.


class StepLaw(Table):
    """The share of the rate that is used, as a function of e, the size of the smoothed error matrix Ḡ."""

    kind: Annotated[Literal["fixed", "sigmoid", "proposed"], AnyCase] = "proposed"
    """The share is 1 for `fixed`, 1/(1 + exp(−αe)) − ½ for `sigmoid`, and 1 − exp(−α e^(1+γ)) for `proposed`."""
    alpha: PositiveNumber = 10.0
    """α, which sets how steeply the share rises with the error."""
    gamma: Annotated[Number, Field(ge=0.5, le=2)] = 1.0
    """γ, which sets the power of the error in the `proposed` law."""
    smoothing: Rate | None = None
    """The r of the error's running mean, dḠ/dt = r (G − Ḡ), in 1/s. By default it is a tenth of the network's rate."""

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"kind": value} if isinstance(value, str) else value

    @property
    def adaptive(self) -> bool:
        return self.kind != "fixed"

    def share(self, error: Floats) -> Floats:
        if self.kind == "sigmoid":
            return np.tanh(self.alpha * np.abs(error) / 2) / 2
        return -np.expm1(-self.alpha * np.abs(error) ** (1 + self.gamma)) if self.adaptive else np.ones_like(error)

    def smoothing_at(self, rate: float) -> float:
        return self.smoothing or 0.1 * rate

    def applied(self, text: Text, built: bool) -> Text:
        """The rule with each weight's motion scaled by the share, and with Ḡ as a hidden weight.

        Roots and exponentials are no blocks, so where it is `built`, a bank of tanh stands in for them.
        """
        rule, binding = text.rule, text.binding
        if ERROR not in rule.nodes:
            raise KeyProblem("network.step_law", f"follows the mean of the rule's error. Define that as {ERROR} = ….")
        error, own = rule.nodes[ERROR], {"mean", "mean_sq", "e_sq", "knee", STEP}
        own |= {stem + state for stem in "sm" for state in rule.weights}
        if clash := {name.lower() for name in own} & {name.lower() for name in (*rule.nodes, *rule.slopes)}:
            raise KeyProblem("network.step_law", f"needs the name {min(clash)}. Rename that in the equations.")
        rate = self.smoothing_at(binding.rate)
        live = ex.evaluate(rule.solved(error), binding.values) != 0
        values: dict[str, Any] = {"step.smoothing": rate / binding.rate, "step.live": live}
        if built:
            values["step.steepness"], values["step.gains"] = np.transpose(bank(self))
        else:
            values |= {"step.alpha": self.alpha, "step.power": (1 + self.gamma) / 2 if self.kind == "proposed" else 0.5}
        values = {name: np.asarray(value, float) for name, value in values.items()}
        given = {name.removeprefix("step."): ex.symbol(name, value.shape) for name, value in values.items()}
        nodes, slopes, eta, mean = dict(rule.nodes), dict(rule.slopes), ex.symbol(RATE), ex.symbol("mean", error.shape)

        def named(name: str, law: Expression) -> Expression:
            nodes[name] = law
            return ex.symbol(name, law.shape)

        square = named("e_sq", ex.total(named("mean_sq", mean * mean)))
        if built:
            share = given["gains"] @ named("knee", ex.apply("tanh", given["steepness"] * square))
        else:
            size = given["alpha"] * Expression("power", (square, given["power"]), ())
            share = 1.0 - ex.apply("exp", -size) if self.kind == "proposed" else 0.5 * ex.apply("tanh", 0.5 * size)
        step = named(STEP, share)
        for state in rule.weights:
            learning, steady = split_by_rate(state, rule.slopes[state])
            slopes[state] = eta * named(f"m{state}", step * named(f"s{state}", ex.apply("node", learning))) + steady
        slopes["mean"] = eta * given["smoothing"] * (error - given["live"] * mean)
        roles: dict[str, Role] = {
            name: "shape" if name in ("mean_sq", "e_sq", STEP) else "weight" for name in own - {"knee"}
        }
        return Text(
            Rule(rule.channels, nodes, {**rule.starts, "mean": ex.number(0.0, error.shape)}, slopes),
            replace(
                binding,
                values={**binding.values, **values},
                starts={**binding.starts, "mean": np.zeros(error.shape)},
                hidden=(*binding.hidden, "mean"),
                roles=roles,
                rates={"mean": rate},
            ),
        )


@functools.lru_cache(maxsize=16)
def bank(law: StepLaw) -> list[tuple[float, float]]:
    """The fewest pairs (a, c), with a in geometric steps, for which Σ c tanh(a e²) follows the law."""
    knee = 2 / law.alpha if law.kind == "sigmoid" else law.alpha ** (-1 / (1 + law.gamma))
    error = knee * np.geomspace(0.003, 30, 300)
    wanted = law.share(error)
    weight = 1 / (wanted + 0.05 * wanted[-1])  # Small steps matter most, since a separator ends on them.
    for size, (first, ratio) in product(range(3, 16), [(0.25, 3.0), (0.5, 1.7), (0.4, 2.0)]):
        steepness = first * ratio ** np.arange(size) / knee**2
        curves = np.tanh(np.outer(error**2, steepness))
        gains = np.linalg.lstsq(curves * weight[:, None], wanted * weight)[0]
        if np.abs(curves @ gains - wanted).max() <= _FIT * wanted[-1]:
            break
    return list(zip(steepness.tolist(), gains.tolist(), strict=True))
