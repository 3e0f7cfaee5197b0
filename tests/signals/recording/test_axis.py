import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from analogbss.errors import InputError
from analogbss.signals.recording import read


@pytest.fixture
def table(tmp_path):
    """A file whose first column is given, with a channel beside it."""

    def save(first, titles="time,a", digits="%.17g"):
        columns = np.column_stack([first, np.cos(np.arange(len(first)))])
        np.savetxt(tmp_path / "a.csv", columns, [digits, "%.3f"], ",", header=titles, comments="")
        return tmp_path / "a.csv"

    return save


@pytest.mark.parametrize("digits", ["%.5f", "%.6f", "%.5g", "%.9e"])
@pytest.mark.parametrize("rate", [8000, 44100, 48000])
def test_printed_rounding_is_still_uniform(table, rate, digits):
    recording = read(table(np.arange(3000) / rate, digits=digits))
    assert (recording.uniform, recording.sample_rate, recording.notes) == (True, rate, ())


def test_float32_times_are_still_uniform(table):
    recording = read(table((20 + np.arange(3000) / 48000).astype(np.float32)))
    assert (recording.uniform, recording.sample_rate) == (True, 48000)


@pytest.mark.parametrize("lost", [1, 500, 998])
def test_one_lost_sample_is_a_gap(table, lost):
    recording = read(table(np.delete(np.arange(1000), lost) / 1000, digits="%.3f"))
    assert (recording.uniform, recording.sample_rate) == (False, 1000)
    assert f"gap after {(lost - 1) / 1000:g} s (row {lost + 1})" in recording.notes[0]


def test_uneven_times_are_kept(table):
    t = (np.arange(200) + np.random.default_rng(0).uniform(-0.1, 0.1, 200)) / 10
    recording = read(table(t))
    assert not recording.uniform
    assert_array_equal(recording.t, t)
    with pytest.raises(InputError, match="Leave out the sample rate"):
        read(table(t), sample_rate=50)


def test_a_simulator_may_repeat_a_time(saved):
    recording = read(saved("time,a\n0,0\n1e-9,0\n0.125,1\n0.125,2\n0.25,3\n0.875,4\n"))
    assert recording.values[:, 0].tolist() == [0, 0, 2, 3, 4]
    assert "row 5" in recording.notes[0]


def test_times_with_too_few_digits_need_the_rate(table):
    path = table(np.arange(500) / 8000, digits="%.3f")
    with pytest.raises(InputError, match=r"repeats at row 3\. Give the sample rate"):
        read(path)
    assert_allclose(read(path, sample_rate=8000).t, np.arange(500) / 8000)


@pytest.mark.parametrize("title", ["index", "Sample", "n", "", "#", "time (samples)"])
def test_an_index_is_neither_time_nor_a_channel(table, title):
    path = table(np.arange(50), f"{title},a")
    with pytest.raises(InputError, match="Give the sample rate"):
        read(path)
    recording = read(path, sample_rate=100)
    assert (recording.names, recording.t[1]) == (("a",), 0.01)


def test_a_rising_channel_is_not_time(table):
    path = table(1 - np.exp(-np.arange(50) / 10), "out,a")
    with pytest.raises(InputError, match="Give the sample rate"):
        read(path)
    assert read(path, sample_rate=1000).names == ("out", "a")


def test_an_untitled_logic_edge_is_not_time(table):
    with pytest.raises(InputError, match="Give the sample rate"):
        read(table(np.arange(50) > 20, ""))


@pytest.mark.parametrize("step", [1, 0.004, 4])
def test_the_rate_explains_an_untitled_first_column(table, step):
    recording = read(table(np.arange(50) * step, ""), sample_rate=250)
    assert (recording.names, len(recording.notes)) == (("ch1",), 1)
    assert_allclose(recording.t, np.arange(50) / 250)


def test_a_given_rate_replaces_the_files_only_if_they_differ(table):
    path = table(np.arange(-10, 40) / 1000)
    assert read(path, sample_rate="1k").t[0] == -0.01
    faster = read(path, sample_rate="2kHz")
    assert faster.t[1] == 0.0005
    assert "replaces the file's 1 kHz" in faster.notes[0]


@pytest.mark.parametrize("rate", [0, -1, float("nan"), "10V"])
def test_a_bad_rate_is_refused(table, rate):
    with pytest.raises(InputError):
        read(table(np.arange(5)), sample_rate=rate)
