import numpy as np
import pytest

import analogbss as ab
from tests.designs import tones

SAMPLES = np.random.default_rng(0).uniform(size=(200, 2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ab.learning_curves(tones(), trials=2.5), "trials must be a whole number, not 2.5."),
        (lambda: ab.montecarlo(tones(), "many"), "trials must be a whole number, not 'many'."),
        (lambda: ab.simulate(tones(), trial=True), "trial must be a whole number, not True."),
        (lambda: ab.simulate(tones(), None), "engine must be text, not None."),
        (lambda: ab.simulate(tones(), at="level=3"), "at must be a dictionary"),
        (lambda: ab.check("recurrent"), "design must be a Design, not 'recurrent'. ab.load gives one."),
        (lambda: ab.measures(tones()), "trace must be a Trace, not a Design. ab.simulate gives one."),
        (lambda: ab.plot_weights(tones()), "traces must be a Trace"),
        (lambda: ab.plot_weights([]), "There is no run to plot."),
        (lambda: ab.plot_budget(tones()), "budget must be a Budget, not a Design."),
        (lambda: ab.plot_front(tones()), "Optimum, not a Design."),
        (lambda: ab.budget(tones(), "most"), "target: 'most' is not a quantity."),
        (lambda: ab.load(3), "design must be text or a path, not 3."),
        (lambda: tones().changed(["seed"]), "changes must be a dictionary, not a list."),
        (lambda: ab.Pool(2.5), "nodes must be a whole number"),
        (lambda: ab.separate(SAMPLES, seed=-1), "The seed is -1."),
        (lambda: ab.StreamingSeparator(gain=[0.01]).fit(SAMPLES), "gain must be a number, not a list."),
        (lambda: ab.transfer_curve(ab.load("hopfield-adc"), ["1Hz"]), "'1Hz' has the wrong unit."),
        (lambda: ab.plot_sweep(ab.sweep(tones(duration=0.01), {"seed": [1]}), column="seeds"), "Did you mean seed?"),
    ],
)
def test_a_wrong_argument_is_named(call, message):
    with pytest.raises(ab.InputError) as refusal:
        call()
    assert message in str(refusal.value)


@pytest.mark.parametrize("trials", [2.0, np.int32(2), np.float64(2)])
def test_a_whole_number_may_come_as_any_kind_of_number(trials):
    assert len(ab.learning_curves(tones(duration=0.01), trials).amari_index) == 2
