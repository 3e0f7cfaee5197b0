import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import analogbss as ab

RULES = ("feedforward", "recurrent", "herault-jutten")
MIXING = np.array([[1, 0.6], [0.7, 1]])


def sources(count):
    return np.column_stack([np.random.default_rng(0).laplace(size=count), np.sin(0.05 * np.arange(count))])


def crosstalk_db(separator, mixing):
    product = np.sort(np.abs(separator.components_ @ mixing), axis=1)
    return 20 * np.log10((product[:, -1] / product[:, -2]).min())


@pytest.mark.parametrize("rule", RULES)
def test_chunks_and_pickling_change_no_bit(rule):
    x = np.vstack([np.zeros((700, 2)), sources(20_000) @ MIXING.T + 3])
    whole, parts, outputs = ab.StreamingSeparator(rule), ab.StreamingSeparator(rule), []
    cuts = np.sort([0, 1, 1, 2, 700, 701, *np.random.default_rng(1).integers(len(x), size=60)])
    for chunk in np.split(x, cuts):
        outputs.append(parts.process(chunk))
        parts = pickle.loads(pickle.dumps(parts))
    np.testing.assert_array_equal(np.vstack(outputs), whole.process(x))
    np.testing.assert_array_equal(parts.components_, whole.components_)
    assert crosstalk_db(whole, MIXING) > 25


@pytest.mark.parametrize(("rule", "n"), [*((rule, 2) for rule in RULES), ("feedforward", 11), ("recurrent", 11)])
def test_with_shapes_it_is_the_discrete_engine(rule, n):
    design = ab.Design(
        duration=0.05,
        network={"rule": rule, "rate": 10},
        source=[{"kind": "sine", "frequency": 127 + 183 * k} for k in range(n)],
        mixing={"matrix": np.eye(n) + 0.5 / n},
        discrete={"step": 1e-4},
    )
    trace = ab.simulate(design, "discrete")
    y = ab.StreamingSeparator(rule, gain=1e-3, f="cube", g="tanh").process(trace.x)
    np.testing.assert_allclose(y, trace.y, atol=1e-11, rtol=0)


def test_nearly_equal_channels_of_very_different_sizes():
    mixing = np.array([[1e-4, 0.999e-4], [998, 1000]])
    assert crosstalk_db(ab.StreamingSeparator().fit(sources(40_000) @ mixing.T), mixing) > 25


def test_a_long_pause_neither_pumps_nor_unlearns():
    x = sources(40_000) @ MIXING.T
    separator = ab.StreamingSeparator().fit(x)
    separator.partial_fit(np.zeros((500_000, 2)))
    y = separator.process(x[:2000])
    assert crosstalk_db(separator, MIXING) > 25
    assert 0.5 < y.std() / x.std() < 2


def test_a_sudden_change_of_mixing_is_followed():
    s, other = sources(100_000), np.array([[1, -0.5], [0.2, 1]])
    assert crosstalk_db(ab.StreamingSeparator().fit(s @ MIXING.T).partial_fit(s @ other.T), other) > 25


@pytest.mark.parametrize("second", [0, 1])
def test_a_dead_or_copied_channel_stays_finite(second):
    x = np.outer(sources(200_000)[:, 0], [1, second])
    assert np.abs(ab.StreamingSeparator().process(x)).max() < 3 * np.abs(x).max()


def test_the_habits_of_scikit_learn():
    x, separator = sources(20_000) @ MIXING.T, ab.StreamingSeparator(gain=5e-4)
    assert not hasattr(separator, "components_")
    y = separator.fit_transform(x)
    np.testing.assert_allclose(separator.inverse_transform(y), x, atol=1e-9)
    np.testing.assert_array_equal(separator.fit(x).transform(x), y)
    assert clone(separator).set_params(rule="recurrent").get_params()["gain"] == 5e-4
    assert make_pipeline(StandardScaler(), clone(separator)).fit(x).transform(x).shape == x.shape


@pytest.mark.filterwarnings("ignore:Estimator StreamingSeparator does not inherit", "ignore:Skipping check")
def test_it_passes_scikit_learns_own_checks():
    check_estimator(ab.StreamingSeparator())


def test_bad_chunks_are_refused_and_teach_nothing():
    separator = ab.StreamingSeparator().fit(sources(1000))
    before = separator.components_
    for chunk, message in (([[0, 1], [np.inf, 1]], "Channel 1 is inf at row 2"), (np.ones((5, 3)), "3 channels")):
        with pytest.raises(ab.InputError, match=message):
            separator.partial_fit(chunk)
    np.testing.assert_array_equal(separator.components_, before)


def test_the_bare_rule_says_when_it_diverges():
    with pytest.raises(ab.RunError, match="diverge"):
        ab.StreamingSeparator(gain=0.1, f="cube", g="linear").fit(100 * sources(1000))
