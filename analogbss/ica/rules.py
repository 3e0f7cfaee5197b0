"""A separating rule, shipped or the user's own, set up to learn from samples that come from no design."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from analogbss.circuit import expression as ex
from analogbss.circuit.rules.rule import OUTPUTS, TARGET
from analogbss.codegen.laws import GraphLaw
from analogbss.codegen.system import System
from analogbss.errors import InputError
from analogbss.networks import rules
from analogbss.networks.catalogue import network_of
from analogbss.networks.equation import Text
from analogbss.networks.separator import Separator
from analogbss.networks.shapes import Shape, shape_values
from analogbss.schema import plain_word, readable_errors, suggest
from analogbss.signals.waves import Floats

DEFAULT_RULE = "feedforward"
_POWERS = (None, 3)  # The curves among which each output's f is chosen as learning goes.


def rule_named(name: Any) -> str:
    """A shipped rule's name as it is spelt, or the path of a rule file."""
    rule = plain_word(name)
    if rule not in rules.names() and not rules.is_rule_file(name):
        raise InputError(f"{name!r} is not a separating rule, nor a .toml file. {suggest(rule, rules.names())}")
    return str(name) if rules.is_rule_file(name) else rule


def network_for(rule: str, **keys: Any) -> Separator:
    with readable_errors():
        network = network_of({"rule": rule_named(rule), "step_law": "fixed", **keys})
    assert isinstance(network, Separator)
    return network


def _text(rule: str, n: int, **keys: Any) -> Text:
    text = network_for(rule, **keys).equation_for(n)
    system, random = text.plain_system, np.random.default_rng(0)
    x, state = random.standard_normal((2, n)), system.initial + 0.1 / n * random.random(len(system.initial))
    y = system.evaluate(np.vstack([x, 2 * x[0] - 3 * x[1]]), state)[0]
    if text.rule.outputs.shape != (n,) or not system.learns.all() or not np.allclose(y[2], 2 * y[0] - 3 * y[1]):
        raise InputError(
            f"{rule} must give an output for each channel, linear in x and with no filter. Use it in a design."
        )
    return text


def bare(rule: str, n: int, f: Any, g: Any) -> System:
    """The rule as it is written, with any shapes that are given in place of its own."""
    return _text(rule, n, **{name: shape for name, shape in (("f", f), ("g", g)) if shape}).system()


def adjustable(rule: str, n: int, free_levels: bool = False) -> System:
    """With g linear, and an f for each output that `set_shapes` chooses. The law measures a sample by f · g.

    With `free_levels`, Λ is the diagonal of f gᵀ at each sample, so that the rule sets no output's level.
    """
    text = _text(rule, n, f=["tanh"] * n, g="linear")
    own, y = text.rule, text.rule.node(OUTPUTS)
    products = ex.apply("shape", y, "f") * y
    if free_levels:
        nodes, slopes = (
            {name: ex.substituted(law, {TARGET: products}) for name, law in each.items()}
            for each in (own.nodes, own.slopes)
        )
        text = replace(text, rule=replace(own, nodes=nodes, slopes=slopes))
    return text.system({"f": _POWERS}, ex.total(products))


def set_shapes(system: System, shapes: Sequence[Shape], levels: Floats | None = None) -> None:
    """In place. `levels` are the diagonal of Λ."""
    assert isinstance(system.law, GraphLaw)
    for name, values in (shape_values("f", shapes, _POWERS) | ({} if levels is None else {TARGET: levels})).items():
        system.constants[system.law.place_of(name)] = values


def keys_at(rule: str, mixing: Floats, levels: Floats) -> dict[str, Any] | None:
    """The keys of a network that starts by unmixing this, if its weights are the unmixing or a stable feedback."""
    n, text = len(mixing), _text(rule, len(mixing))
    system, identity = text.system(), np.eye(n)
    for start in (np.linalg.inv(mixing), mixing - identity, mixing / mixing.diagonal() - identity):
        if system.grid.shape != start.shape or (
            system.has_loop and np.linalg.eigvals(identity + start).real.min() <= 0
        ):
            continue
        through = system.evaluate(mixing.T, system.states(start))[0]
        if np.allclose(system.weights(system.states(start)), start) and np.allclose(
            through * (1 - identity), 0, atol=1e-6
        ):
            target = {"target": [float(f"{level:.3g}") for level in levels]} if TARGET in text.rule.symbols else {}
            # A rule file's text goes into the design, which then needs no other file.
            own = network_for(rule).model_dump(include={"equations", "circuit", "parameters"}, exclude_defaults=True)
            named = {"rule": rules.CUSTOM, **own} if rules.is_rule_file(rule) else {"rule": rule}
            return {**named, **target, "initial": start}
    return None
