"""Single seeds fail now and then, so each figure must be reached on most of ten."""

from itertools import islice

import numpy as np
from scipy.integrate import solve_ivp

from analogbss.papers import multifeedback as experiments


def on_most_seeds(reached):
    """Whether six of the first ten seeds do. It stops at the sixth."""
    return len(list(islice(filter(reached, range(10)), 6))) == 6


def test_series_matches_the_method_of_steps():
    past, x = (lambda t: 0), [1.2]
    for start in range(0, 170, 17):

        def slope(t, now, past=past):
            return 0.2 * past(t - 17) / (1 + past(t - 17) ** 10) - 0.1 * now

        past = solve_ivp(slope, (start, start + 17), x[-1:], dense_output=True, rtol=1e-9, atol=1e-12).sol
        x.extend(past(start + np.arange(1, 18))[0])
    np.testing.assert_allclose(experiments.mackey_glass(170), x, atol=2e-4)


def test_plant_settles_on_a_root_of_its_equation():
    y = experiments.plant(np.full(200, 0.5))[-1]
    assert abs(y * (1 + 2 * y**2) - (y**3 * 0.5 * (y - 1) + 0.5)) < 1e-12


def test_mackey_glass_from_lags():
    assert on_most_seeds(lambda seed: experiments.predict_mackey_glass(seed).rmse < 5e-4)


def test_mackey_glass_from_the_current_input_alone():
    assert on_most_seeds(lambda seed: experiments.predict_mackey_glass(seed, (5, 5, 5, 5), (0,), stride=6).rmse < 3e-3)


def test_plant():
    assert on_most_seeds(lambda seed: experiments.identify_plant(seed).rmse < 0.03)


def test_online_learning_follows_a_change():
    assert on_most_seeds(lambda seed: (run := experiments.track_plant(seed)).online_rmse < run.frozen_rmse / 2)
