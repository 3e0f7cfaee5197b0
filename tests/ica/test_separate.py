import tracemalloc

import numpy as np
import pytest
import soundfile
from scipy.optimize import linear_sum_assignment
from scipy.signal import find_peaks, sawtooth, square
from sklearn.decomposition import FastICA

import analogbss as ab
from analogbss.ica import picard

RULES = ("feedforward", "recurrent", "herault-jutten")
MIXING = np.array([[1, 0.6], [0.7, 1]])


def decibels(y, s):
    """The worst output's share of its own source, over the rest."""
    likeness = np.corrcoef(y.T, s.T)[: y.shape[1], y.shape[1] :] ** 2
    worst = likeness[linear_sum_assignment(-likeness)].min()
    return 10 * np.log10(worst / max(1 - worst, 1e-15))


def waves(count, *frequencies, form=np.sin):
    return form(2 * np.pi * np.outer(np.arange(count) / 16_000, frequencies) + frequencies)


def assorted(n, count, seed=0):
    random = np.random.default_rng(seed)
    kinds = (
        lambda k: random.laplace(size=count),
        lambda k: waves(count, 100 + 137.3 * k**1.1)[:, 0],
        lambda k: random.uniform(-1, 1, count),
        lambda k: waves(count, 24.1 * k**1.2, form=lambda t: square(t, 0.1))[:, 0],
    )
    return np.column_stack([kinds[k % 4](k) for k in range(n)])


@pytest.fixture(scope="module")
def voices(data):
    pair = [soundfile.read(data / "audio" / f"arctic_{name}.wav")[0] for name in ("aew_a0001", "axb_a0006")]
    return np.column_stack([voice[: len(pair[1])] / voice.std() for voice in pair])


@pytest.mark.parametrize("rule", RULES)
def test_two_voices_come_apart(voices, rule):
    result = ab.separate(voices @ MIXING.T, rule=rule)
    assert result.converged
    assert decibels(result.sources, voices) > 35


def test_two_voices_and_a_tone(voices):
    s = np.column_stack([voices, waves(len(voices), 440)])
    result = ab.separate(s @ np.array([[1, 0.6, 0.3], [0.7, 1, 0.5], [0.2, 0.4, 1]]).T)
    assert decibels(result.sources, s) > 35
    assert [output.kind for output in result.outputs] == ["peaky", "peaky", "flat"]


@pytest.mark.parametrize("name", ["foetal_ecg.dat", "foetal_ecg_gaps.dat"])
def test_the_foetus_and_the_mother(data, name):
    result, beats = ab.separate(data / "ecg" / name), []
    for y in result.sources.T:
        upright = y * np.sign((y**3).mean())
        gaps = np.diff(result.t[find_peaks(upright, height=upright.max() / 2, distance=60)[0]])
        beats += [60 / gaps.mean()] if len(gaps) > 10 and gaps.std() < 0.1 * gaps.mean() else []
    assert result.converged
    assert all(np.abs(np.array(beats) - wanted).min() < 3 for wanted in (134, 81))
    assert sorted(map(len, result.dependent)) == [2, 5]  # The foetus and the mother.
    assert any("gap" in note for note in result.notes) == ("gaps" in name)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("n", [2, 4, 12])
def test_mixed_kinds_through_a_hostile_mixing(rule, n):
    """Nearly equal rows, channels from microvolts to kilovolts, and DC."""
    random, s = np.random.default_rng(n), assorted(n, 20_000)
    x = (s @ (1 + 0.01 * random.standard_normal((n, n))) + 5) * 10 ** random.uniform(-6, 3, n)
    result = ab.separate(x, rule=rule)
    assert (result.converged, result.rank) == (True, n)
    assert decibels(result.sources, s) > 28
    np.testing.assert_allclose(result.sources.mean(axis=0), 0, atol=1e-6)
    np.testing.assert_allclose(result.sources @ result.mixing.T + result.mean, x, rtol=1e-4, atol=1e-6 * x.std())


def test_the_weights_are_at_the_equilibrium_of_the_rule():
    result = ab.separate(assorted(3, 5000) @ np.random.default_rng(0).standard_normal((3, 3)))
    y, shapes = result.sources.T, [output.f for output in result.outputs]
    f = np.array(
        [np.tanh(f.gain * row) if f.gain else row ** (f.exponent or 3) for f, row in zip(shapes, y, strict=True)]
    )
    products = f @ y.T
    np.testing.assert_allclose(products / products.diagonal()[:, None], np.eye(3), atol=2e-4)


def test_outputs_keep_the_order_and_polarity_of_their_channels():
    s = assorted(2, 5000)
    assert np.corrcoef(ab.separate(s @ MIXING.T).sources.T, s.T).diagonal(2).min() > 0.99


def test_a_short_capture():
    s = np.column_stack([waves(600, 310, form=sawtooth), waves(600, 127, form=square)])
    assert decibels(ab.separate(s @ MIXING.T).sources, s) > 25


@pytest.mark.parametrize("shared", [0.6, 0.999])
def test_slow_square_waves_are_neither_silence_nor_left_on_a_saddle(shared):
    s = square(2 * np.pi * np.outer((np.arange(4000) + 0.5) / 4000, [2, 8]))
    assert decibels(ab.separate(s @ [[1, shared], [shared, 1]]).sources, s) > 60


@pytest.mark.parametrize(("lead", "offset"), [(12_000, 0), (12_000, 5), (300, 5)])
def test_silence_does_not_make_tones_look_peaky(lead, offset):
    s = waves(8000, 310, 127)
    result = ab.separate(np.vstack([np.zeros((lead, 2)), s @ MIXING.T + offset]))
    assert decibels(result.sources[lead:], s) > 35


def test_a_peaky_and_a_flat_source_do_not_hide_as_two_gaussians():
    random = np.random.default_rng(0)
    s = np.array([random.laplace(size=20_000), np.sign(random.standard_normal(20_000))])
    s = (s - s.mean(axis=1, keepdims=True)) / s.std(axis=1, keepdims=True)
    hidden = np.array([[1, 1], [1, -1]]) / np.sqrt(2)
    assert decibels((picard._least_entropy_rotation(hidden @ s) @ hidden @ s).T, s.T) > 20
    assert picard._least_entropy_rotation(random.standard_normal((4, 20_000))) is None


def test_a_click_does_not_spoil_tones():
    s = waves(20_000, 310, 127)
    x = s @ MIXING.T
    x[7] = 40, -25
    assert decibels(ab.separate(x).sources[8:], s[8:]) > 40


def test_uneven_steps_count_by_their_time():
    """Nine rows in ten fall in a hundredth of the time, as when a simulator crawls."""
    t = np.union1d(np.linspace(0, 1, 3000), np.linspace(0.5, 0.51, 27_000))
    s = np.sin(2 * np.pi * np.outer(t, [31, 12.7]))
    result = ab.separate(ab.Recording(t, s @ MIXING.T, ("a", "b"), 3000, False, ()))
    np.testing.assert_array_equal(result.t, t)
    assert decibels(result.sources[t < 0.5], s[t < 0.5]) > 35


@pytest.mark.parametrize("step", [0, 2**-15, 2**-7])
@pytest.mark.parametrize("online", [False, True])
def test_a_channel_that_is_a_sum_of_others_adds_no_source(step, online):
    s = assorted(2, 30_000)
    x = s @ np.array([[1, 0.7, 1.7], [0.6, 1, 1.6]]) / 4
    result = ab.separate(np.round(x / step) * step if step else x, online=online)
    assert "3 channels, rank 2" in result.notes[0]
    assert result.sources.shape == s.shape
    assert decibels(result.sources[20_000:], s[20_000:]) > 25


def test_a_faint_source_is_not_taken_for_noise_nor_a_dead_channel_for_a_source():
    s = waves(8000, 310, 127)
    result = ab.separate(np.column_stack([np.full(8000, 0.1), s @ (MIXING * [1, 1e-3]).T]))
    assert result.rank == 2
    assert decibels(result.sources, s) > 40


def test_gaussian_sources_do_not_converge():
    assert "Gaussian" in ab.separate(np.random.default_rng(0).standard_normal((20_000, 2)) @ MIXING).problem


def test_running_out_of_steps_is_not_convergence(monkeypatch):
    monkeypatch.setattr(picard, "MOST_NEWTON_STEPS", 1)
    assert "did not settle" in ab.separate(assorted(3, 5000)).problem


def test_online_beats_one_fixed_matrix_when_the_mixing_drifts():
    s = np.column_stack([assorted(1, 60_000), waves(60_000, 127)])
    share = np.linspace(0, 1, len(s))[:, None]
    x, late = (1 - share) * (s @ MIXING.T) + share * (s @ [[1, 0.2], [0.1, 1]]), slice(30_000, None)
    result, fixed = ab.separate(x, online=True), FastICA(random_state=0).fit_transform(x)
    assert result.converged
    assert decibels(result.sources[late], s[late]) > decibels(fixed[late], s[late]) + 10
    np.testing.assert_array_equal(ab.separate(x[:9000], online=True).sources, result.sources[:9000])


def test_online_on_too_short_a_recording_does_not_converge():
    assert not ab.separate(waves(600, 310, 127) @ MIXING, online=True).converged


def test_a_long_file_is_learnt_from_whole_and_never_held(tmp_path):
    s = waves(3_000_000, 310.1, 127.3)
    soundfile.write(tmp_path / "long.wav", s @ MIXING.T / 2, 16_000, "FLOAT")
    ab.separate(s[:1000])
    tracemalloc.start()
    result = ab.separate(tmp_path / "long.wav")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < s.nbytes
    # The sample alone would leave about 60 dB.
    assert decibels(result.sources, s) > 80


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (np.ones((100, 2)), {}, "silent or constant"),
        (waves(100, 310, 310), {}, "2 channels, rank 1"),
        (waves(100, 310), {}, "2 to 64 channels"),
        (waves(100, 310, 127).T, {}, r"Give \(time, channel\)"),
        (waves(9, 310, 127), {}, "too few"),
        (np.where(np.arange(200).reshape(-1, 2) == 9, np.nan, 1), {}, "Channel 2 is nan at row 5"),
        (waves(100, 310, 127) * 1j, {}, "real numbers"),
        (waves(100, 310, 127), {"rule": "recurent"}, "Did you mean recurrent"),
        (waves(100, 310, 127), {"sources": 3}, "rank 2"),
        (waves(100, 310, 127), {"rate": 5}, "online"),
    ],
)
def test_bad_input_is_named(x, options, message):
    with pytest.raises(ab.InputError, match=message):
        ab.separate(x, **options)


@pytest.mark.parametrize("seed", range(4))
def test_a_source_with_no_kurtosis_is_still_found(seed):
    """A fully modulated tone is far from Gaussian, and its fourth moment is a Gaussian's."""
    random = np.random.default_rng(seed)
    modulated = waves(8000, 700)[:, 0] * (1 + waves(8000, 31)[:, 0])
    s = np.column_stack([modulated, waves(8000, 313)[:, 0] * (1 + 0.8 * waves(8000, 47)[:, 0])])
    assert decibels(ab.separate(s @ (np.eye(2) + random.uniform(0, 0.7, (2, 2)))).sources, s) > 25


@pytest.mark.parametrize("delay", [1, 30, 300])
def test_a_mixing_with_delays_is_not_passed_off_as_separated(delay):
    s = np.random.default_rng(0).laplace(size=(20_000, 2))
    result = ab.separate(s + 0.7 * np.roll(s[:, ::-1], delay, axis=0))
    assert not result.converged
    assert "delays" in result.problem


def test_clipping_is_named_and_coarse_or_square_waves_are_not_taken_for_it():
    x = assorted(2, 20_000) @ MIXING.T
    clipped = np.column_stack([x[:, 0], np.minimum(x[:, 1], np.quantile(x[:, 1], 0.98))])
    assert any(note.startswith("2% of the samples look clipped, in ch2.") for note in ab.separate(clipped).notes)
    for form in (np.sin, square):
        coarse = np.round(60 * waves(20_000, 310.1, 127.3, form=form) @ [[1, 0.6], [0, 1]])
        assert not ab.separate(coarse).notes


def test_clipping_that_dominates_an_output_is_a_failure():
    x = np.random.default_rng(0).laplace(size=(20_000, 2)) @ [[1, 0.9], [0.8, 0.8]]
    assert "clipped" in ab.separate(np.column_stack([x[:, 0], np.clip(x[:, 1], -3, 3)])).problem


def test_a_rate_out_of_range_is_refused_in_its_own_units():
    with pytest.raises(ab.InputError, match=r"--rate is 5000/s\. Choose one above 0 and up to 1600"):
        ab.separate(assorted(2, 1000), online=True, rate=5000, sample_rate=16_000)


def test_many_gaussian_sources_do_not_keep_the_others_from_settling():
    random = np.random.default_rng(8)
    s = np.column_stack([random.laplace(size=(100_000, 4)), random.normal(size=(100_000, 8))])
    result = ab.separate(s @ (np.eye(12) + random.uniform(0, 0.5, (12, 12))))
    assert result.converged
    assert sorted(output.kind for output in result.outputs) == ["gaussian"] * 8 + ["peaky"] * 4
    assert decibels(result.sources, s[:, :4]) > 28
