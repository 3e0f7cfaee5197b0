import numpy as np
import pytest

import analogbss as ab
from analogbss.learners.multifeedback import MATRICES
from analogbss.papers import functional

SCHEMES = [getattr(functional, name) for name in ("feedforward", "recurrent", "herault_jutten")]


def inputs(sketch, name):
    return [wire for wire in sketch.wires if wire.target == name]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_scheme_computes_its_rule(scheme):
    sketch, system = scheme(), ab.load(scheme.__name__.replace("_", "-")).system
    state = system.initial + 0.3 * np.random.default_rng(0).random(len(system.initial))
    state = system.states(system.weights(state))
    (y,), slopes = system.evaluate(np.array([[0.3, -0.8]]), state)
    known = {"x": np.array([0.3, -0.8]), "y": y, "W": system.weights(state), "Lambda": np.eye(2)}
    laws = {
        "W x": lambda x, W: W @ x,
        "W y": lambda y, W: W @ y,
        "f(·)": lambda y: y**3,
        "g(·)": lambda y: np.tanh(10 * y),
        "f gᵀ": lambda f, g: np.outer(f, g),
        "i ≠ j": lambda product: product * (1 - np.eye(2)),
        "E W": lambda E, W: E @ W,
        "(I + W) E": lambda E, W: (np.eye(2) + W) @ E,
        "η ∫": lambda slope: slope,
        "−η ∫": lambda slope: -slope,
    }

    def output(name):
        given = {w.source: known[w.source] if w.source in known else output(w.source) for w in inputs(sketch, name)}
        if sketch.blocks[name].text == "Σ":
            return sum({"+": 1, "−": -1}[wire.sign] * given[wire.source] for wire in inputs(sketch, name))
        return laws[sketch.blocks[name].text](**given)

    assert output("y") == pytest.approx(y)
    assert output("W") == pytest.approx(system.weights(slopes[0]))


def test_the_multifeedback_network_is_the_one_that_is_trained():
    sketch = functional.multifeedback()
    for name, (layer, source) in MATRICES.items():
        if source != "one":
            assert [wire.source for wire in inputs(sketch, name)] == [source]
            assert [w.target.removeprefix("into ") for w in sketch.wires if w.source == name] == [layer]


def test_the_adjoint_reverses_every_path_between_matrices():
    def paths(sketch):
        def reached(name):
            targets = (wire.target for wire in sketch.wires if wire.source == name)
            return {end for target in targets for end in ({target} if target in MATRICES else reached(target))}

        return {(name, end) for name in sketch.blocks if name in MATRICES and name != "W1" for end in reached(name)}

    assert paths(functional.adjoint()) == {(end, start) for start, end in paths(functional.multifeedback())}


@pytest.mark.parametrize("scheme", [*SCHEMES, functional.pooling, functional.multifeedback, functional.adjoint])
def test_wires_run_across_or_down(scheme):
    sketch = scheme()
    assert all((np.count_nonzero(np.diff(sketch.route(wire), axis=0), axis=1) == 1).all() for wire in sketch.wires)
