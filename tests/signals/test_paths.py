"""Delays, poles and impulse responses in the mixing, against scripts that share no code with them."""

import numpy as np
import pytest
import soundfile
from scipy.integrate import solve_ivp
from scipy.signal import lfilter
from scipy.stats import kurtosis

import analogbss as ab
from tests.designs import EASY, gap, tones

DELAYS = np.array([[0, 150e-6], [210e-6, 30e-6]])
OTHER = {"kind": "sine", "frequency": 127}
FORMS = [
    {"kind": "sine", "frequency": 310, "phase": 20, "offset": 0.1},
    {"kind": "square", "frequency": 310, "phase": 20},
    {"kind": "triangle", "frequency": 310, "phase": 50},
    {"kind": "sawtooth", "frequency": 310},
    {"kind": "pulse", "frequency": 200, "delay": 0.002},
    {"kind": "am", "frequency": 310, "modulation": 400},
    {"kind": "chirp", "frequency": 100, "final_frequency": 900},
    {"kind": "noise", "bandwidth": 700},
    {"kind": "noise", "bandwidth": 700, "hold": True},
    {"kind": "speech"},
]


def sensed(source, duration=0.05, **mixing):
    design = tones(duration=duration, source=[source, OTHER], matrix=[[1, 0], [0, 1]])
    return design.changed({f"mixing.{key}": value for key, value in mixing.items()}).stimulus


@pytest.mark.parametrize("source", FORMS, ids=lambda source: source["kind"])
def test_a_delay_is_the_same_wave_later(source):
    t = np.random.default_rng(0).uniform(0.004, 0.05, 3000)
    assert sensed(source, delay="1.37ms").inputs(t) == pytest.approx(sensed(source).inputs(t - 1.37e-3), abs=1e-8)


@pytest.mark.parametrize("hertz", [400, 20_000])
@pytest.mark.parametrize("source", FORMS, ids=lambda source: source["kind"])
def test_a_pole_follows_its_equation(source, hertz):
    duration = 0.4 if source["kind"] == "speech" else 0.02
    t = np.linspace(0, duration, 1_000_001)
    kept = np.exp(-2 * np.pi * hertz * t[1])
    expected = lfilter([1 - kept], [1, -kept], sensed(source, duration).inputs(t + t[1] / -2)[:, 0])
    late, found = t > duration / 2, sensed(source, duration, bandwidth=hertz).inputs(t)[:, 0]
    assert np.std((found - expected)[late]) < 4e-3 * np.std(expected[late])


def test_an_impulse_response_is_a_convolution(tmp_path):
    random = np.random.default_rng(1)
    responses, samples = random.uniform(-0.5, 0.5, (2, 2, 40)), random.standard_normal((2, 900)) * (np.arange(900) > 0)
    names = [[str(tmp_path / f"h{i}{j}.wav") for j in range(2)] for i in range(2)]
    for i, j in np.ndindex(2, 2):
        soundfile.write(names[i][j], responses[i, j], 8000, "DOUBLE")
    sources = [{"kind": "array", "values": each, "sample_rate": 8000} for each in samples]
    design = tones(duration=0.1, source=sources, mixing={"response": names})
    expected = [sum(np.convolve(responses[i, j], samples[j])[:800] for j in range(2)) for i in range(2)]
    assert pytest.approx(np.array(expected), abs=1e-9) == design.stimulus.inputs(np.arange(800) / 8000).T
    assert len(design.files) == 4


def test_delayed_mixing_with_taps_matches_a_script(run):
    design = tones("herault-jutten", mixing__delay=DELAYS, network__taps={"count": 2, "corner": 500}, duration=0.1)
    omega, off = 2 * np.pi * 500, 1 - np.eye(2)

    def slopes(t, state):
        weights, (low, second) = state[:12].reshape(3, 2, 2), state[12:].reshape(2, 2)
        x = (EASY * np.sin(2 * np.pi * np.array([310, 127]) * (t - DELAYS) + [0, np.pi / 3])).sum(axis=1)
        y = np.linalg.solve(np.eye(2) + weights[0], x - weights[1] @ low - weights[2] @ (2 * second - low))
        learning = [20 * off * np.outer(y**3, np.tanh(10 * tap)) for tap in (y, low, 2 * second - low)]
        return np.concatenate([np.ravel(learning), omega * (y - low), omega * (low - second)])

    final = solve_ivp(slopes, (0, 0.1), np.zeros(16), "DOP853", rtol=1e-9, atol=1e-11).y[:12, -1].reshape(6, 2)
    traces = {engine: run(design, engine) for engine in ("ode", "blocks", "spice")}
    for engine in ("ode", "blocks"):
        assert traces[engine].final_weights == pytest.approx(final, abs=1e-4)
    assert gap(traces["ode"], traces["spice"]) < 1e-3


def test_the_score_forgives_a_filter_and_no_other_source():
    """With no learning the outputs are the sensors, whose ratio of powers is known."""
    talkers = [{"kind": "speech"}, {"kind": "speech", "pitch": 200}]
    paths = {"mixing__delay": DELAYS, "mixing__bandwidth": [[500, "none"], ["none", "none"]]}
    design = tones(source=talkers, matrix=[[1, 0.01], [0.01, 1]], duration=2, network__rate=1e-9, **paths)
    t = np.linspace(1.6, 2, 50_000)
    alone = [
        design.changed({"mixing.matrix": only}).stimulus.inputs(t) for only in (np.eye(2), 0.01 - 0.01 * np.eye(2))
    ]
    expected = 10 * np.log10((alone[0].var(axis=0) / alone[1].var(axis=0)).min())
    trace = ab.simulate(design)
    assert (trace.separation_db, trace.crosstalk_db) == pytest.approx((expected, expected), abs=0.5)


def test_taps_undo_what_a_plain_rule_cannot():
    design = tones("herault-jutten", mixing__delay=[[0, "150us"], ["210us", 0]], duration=2, network__rate=5)
    assert ab.simulate(design).separation_db < 15
    assert ab.simulate(design.changed({"network.taps": {"count": 1, "corner": 300}})).separation_db > 30


@pytest.mark.parametrize(("weight", "stable"), [(0.9, True), (1.1, False)])
def test_the_poles_of_the_taps_are_judged(weight, stable):
    """Through one low-pass each way, the loop's poles are at −ω (1 ± v)."""
    design = tones("herault-jutten", network__taps={"count": 1, "corner": 100})
    poles = design.system.filter_poles(np.array([[[0, 0], [0, 0], [0, weight], [weight, 0]]]))[0]
    assert np.sort(poles.real) == pytest.approx(-200 * np.pi * np.array([1 + weight, 1 - weight]), rel=1e-5)
    assert (poles.real.max() < 0) == stable


def test_taps_that_learn_their_way_into_instability_stop_the_run():
    changes = {"network__taps": {"count": 2, "corner": 200}, "mixing__delay": [[0, 1e-3], [2e-3, 0]]}
    design = tones("herault-jutten", [[1, 0.9], [0.9, 1]], 0.3, network__rate=300, **changes)
    assert {ab.simulate(design, engine).outcome for engine in ("ode", "blocks")} == {"loop-unstable"}
    assert ab.montecarlo(design, 1).failure_shares["loop-unstable"] == 1


@pytest.mark.parametrize(("distribution", "excess"), [("gaussian", 0), ("uniform", -1.2), ("laplace", 3)])
def test_noise_has_its_distribution_at_every_instant(distribution, excess):
    stimulus = sensed({"kind": "noise", "distribution": distribution, "rms": 2}, 200)
    for share in (0, 0.125, 0.3, 0.5):
        values = stimulus.inputs((np.arange(399_000) + share) / 2000)[:, 0]
        assert values.std() == pytest.approx(2, rel=0.02)
        assert kurtosis(values) == pytest.approx(excess, abs=0.05 + 0.07 * abs(excess))


@pytest.mark.parametrize("kind", ["speech", "heartbeat"])
def test_a_lifelike_source_is_peaky_and_does_not_depend_on_the_duration(kind):
    t = np.linspace(0, 10, 100_000)
    short, long = (sensed({"kind": kind, "rms": 0.5}, duration).inputs(t)[:, 0] for duration in (10, 30))
    assert (short == long).all()
    assert short.std() == pytest.approx(0.5, rel=0.06)
    assert kurtosis(short) > 3
    assert (sensed({"kind": kind, "seed": 7}, 10).inputs(t)[:, 0] != 2 * short).any()


def test_arrays_are_copied_and_a_recording_repeats():
    values = np.random.default_rng(0).standard_normal((100, 2))
    design = ab.Design(
        network={"rule": "feedforward"}, recording={"values": values, "sample_rate": 100, "repeat": True}
    )
    expected, values[:] = values[:50].copy(), 0
    longer = design.changed({"duration": 3})
    assert longer.stimulus.inputs(2 + np.arange(50) / 100) == pytest.approx(expected)
    assert longer.lasts == 12
    assert longer != longer.changed({"recording.values": values + 1})


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"mixing.delay": [[0, 1e-4]]}, "mixing.delay: must be one value, or 2 by 2"),
        ({"mixing.delay": [[0, -1e-4], [0, 0]]}, "mixing.delay.1.2"),
        ({"mixing.response": "nowhere.wav"}, "mixing.response.1.1"),
        ({"network.taps": {"count": 2}}, "network.taps: go with"),
        ({"source.1": {"kind": "array", "values": [1, float("nan")], "sample_rate": 1}}, "sample 2 is not a finite"),
    ],
)
def test_a_mistake_names_its_key(changes, words):
    with pytest.raises(ab.InputError, match=words):
        tones().changed(changes)
