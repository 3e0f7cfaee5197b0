import numpy as np
import pytest

import analogbss as ab
from analogbss.circuit.lag import Lag
from analogbss.networks.score import SeparationScorer
from analogbss.signals.quadrature import importance_window
from tests.designs import tones

STIMULUS = tones(duration=1).stimulus
WINDOW = importance_window(STIMULUS, 0, 1, 0.0)
T = WINDOW.t
SOURCES = STIMULUS.source_values(T)


def score(y, lag=0.0, stimulus=STIMULUS, window=WINDOW):
    figures = SeparationScorer(stimulus, window, Lag(lag))(y[:, :, None], np.zeros((1, 2, 2)))
    return figures["separation_db"][0], figures["crosstalk_db"][0]


def test_crosstalk_of_a_known_size_whatever_the_order_gain_and_offset():
    assert score(SOURCES @ np.array([[0.01, -3], [1, 0.003]]) + 5) == pytest.approx((40, 40), abs=0.01)


def test_distortion_costs_separation_and_is_not_crosstalk():
    separation, crosstalk = score(SOURCES + 0.1 * np.sin(2 * np.pi * 93 * T)[:, None] + 1e-3 * SOURCES[:, ::-1])
    assert (separation, crosstalk) == pytest.approx((20, 60), abs=0.01)


@pytest.mark.parametrize("possible", [0, 20e-6, 50e-6])
def test_only_the_lag_that_the_circuit_can_cause_is_forgiven(possible):
    beyond = 2 * np.pi * 310 * (50e-6 - possible)
    expected = -20 * np.log10(np.tan(beyond)) if beyond else 100
    assert min(score(STIMULUS.source_values(T - 50e-6), possible)[0], 100) == pytest.approx(expected, abs=0.05)


def test_two_outputs_cannot_claim_one_source():
    assert score(SOURCES @ np.array([[1, 1], [0.01, 0.1]]))[0] == pytest.approx(-20, abs=0.01)


@pytest.mark.parametrize(("repeated", "expected"), [(1, 0), (0.01, 40)])
def test_a_spare_output_may_not_repeat_a_source(repeated, expected):
    assert score(np.column_stack([SOURCES, repeated * SOURCES[:, 0]])) == pytest.approx((expected,) * 2, abs=0.01)


def test_a_silent_output_gets_the_lowest_score():
    assert score(SOURCES * [1, 0]) == (-150, -150)


@pytest.mark.parametrize("seed", range(20))
def test_separation_never_exceeds_crosstalk(seed):
    random = np.random.default_rng(seed)
    stimulus = tones(source__2__frequency=random.choice([310, 311, 127, 620])).stimulus
    window = importance_window(stimulus, 0, 10 ** random.uniform(-3.5, -1), 0.0)
    y = stimulus.source_values(window.t - 1e-4) @ random.normal(size=(2, 3)) + 1e-3 * random.normal(size=(1024, 3))
    separation, crosstalk = score(y[:, : 1 + seed % 3], 1e-4 * (seed % 2), stimulus, window)
    assert separation <= crosstalk


@pytest.mark.parametrize("duty", [0.1, 0.001])
@pytest.mark.parametrize("duration", [0.5, 400])
def test_pulses_count_for_their_true_power(duty, duration):
    """With fixed weights, y1 is the tone and a third of the pulses."""
    pulse = {"kind": "pulse", "frequency": 100, "duty": duty, "delay": 0.00125}
    stimulus = tones(duration=duration, source__2=pulse).stimulus
    window = importance_window(stimulus, 0.8 * duration, duration, 0.0)
    y = stimulus.source_values(window.t) @ np.array([[1], [1 / 3]])
    expected = 10 * np.log10(0.5 / (duty * (1 - duty) / 9))
    assert score(y, 0, stimulus, window)[0] == pytest.approx(expected, abs=0.2)


@pytest.mark.parametrize("engine", ["ode", "discrete", "blocks", "spice"])
def test_the_score_does_not_depend_on_the_samples_that_are_stored(engine, run):
    pulse = {"kind": "pulse", "frequency": 100, "duty": 0.001, "delay": 0.00125, "amplitude": 5}
    design = tones(matrix=[[1, 0, 1], [0, 1, 0]], duration=0.1, network__hold=0, source=[*tones().source, pulse])
    scores = [run(design.changed({"solver.samples": count}), engine).separation_db for count in (100, 1001, 20_000)]
    assert scores == pytest.approx([10 * np.log10(0.5 / (25 * 0.001))] * 3, abs=0.2)


def test_a_square_wave_is_forgiven_the_poles_that_round_it():
    square = {"kind": "square", "frequency": 127}
    design = tones(matrix=np.eye(2), network__hold=0, source__2=square, hardware__input__bandwidth="20kHz")
    trace = ab.simulate(design.changed({"solver.samples": 200_000}))
    unforgiven = 10 * np.log10(1 / np.mean((trace.y[:, 1] - trace.x[:, 1]) ** 2))
    assert unforgiven < 25 and trace.separation_db > 39


def test_a_delay_too_short_to_matter_leaves_the_score_alone():
    sources = [{"kind": "sine", "frequency": 1693}, {"kind": "square", "frequency": 527}]
    slow = {"hardware__parts": "mpy634-opa2277", "network__rate": 49, "duration": 0.1}
    design = tones("herault-jutten", source=sources, **slow)
    delayed = design.changed({"mixing.delay": [[0, 1e-12], [1e-12, 0]]})
    assert ab.simulate(delayed).separation_db == pytest.approx(ab.simulate(design).separation_db, abs=1.5)


def test_a_filter_that_only_serves_learning_frees_none_in_the_score():
    def filtering(outputs, learning):
        equations = f"W(0) = I\ny = W @ {outputs}\ndW/dt = eta * (I - outer(f(y), {learning})) @ W"
        design = tones(network={"rule": "custom", "equations": equations}, mixing__delay=[[0, 1e-6], [1e-6, 0]])
        return design.network.filtering(design.stimulus)

    assert (filtering("x", "lowpass(y, 2e4)"), filtering("lowpass(x, 2e4)", "y")) == (False, True)


@pytest.mark.parametrize("microseconds", [0.1, 1, 3])
def test_nearly_equal_images_score_as_one(microseconds):
    sources = [{"kind": "triangle", "frequency": hertz} for hertz in (310, 127, 733, 491)]
    design = tones(matrix=0.7 * np.eye(4) + 0.3, source=sources, network__rate=30, duration=0.3)
    delays = 1e-6 * microseconds * np.random.default_rng(0).uniform(0.5, 2, (4, 4)) * (1 - np.eye(4))
    delayed = ab.simulate(design.changed({"mixing.delay": delays}))
    assert delayed.separation_db == pytest.approx(ab.simulate(design).separation_db, abs=1.5)
