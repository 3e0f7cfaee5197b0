import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat

from analogbss.errors import InputError
from analogbss.signals.recording import read

T = np.arange(30) / 100
X = np.random.default_rng(0).normal(size=(30, 2))


@pytest.mark.parametrize("array", [X, X.T, np.asfortranarray(X), X.astype(">f8"), np.column_stack([T, X])])
def test_npy(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    recording = read(tmp_path / "a.npy", sample_rate=100)
    assert_array_equal(recording.values, X)
    assert_array_equal(recording.t, T)


def test_fields_name_the_channels(tmp_path):
    np.save(tmp_path / "a.npy", np.rec.fromarrays([T, *X.T], names="time,a,b"))
    recording = read(tmp_path / "a.npy")
    assert (recording.names, recording.sample_rate) == (("a", "b"), 100)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (X, "Give the sample rate"),
        (X * 1j, "complex128"),
        (np.zeros((3, 3, 3)), r"\(3, 3, 3\)"),
        (np.zeros((0, 2)), r"\(0, 2\)"),
        (np.float64(1), "Save real numbers"),
        (np.array([print, print]), "cannot be read"),
    ],
)
def test_npy_refusals(tmp_path, array, cause):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "a.npy")


@pytest.mark.parametrize(
    "variables",
    [
        {"x": X, "Fs": 100, "remark": "bench 3"},
        {"t": T, "x": X.T},
        {"x": X, "t": T},
        {"x1": X[:, 0], "x2": X[:, 1:], "time": T, "A": np.eye(2)},
    ],
)
def test_mat(tmp_path, variables):
    savemat(tmp_path / "a.mat", variables, do_compression=True)
    recording = read(tmp_path / "a.mat")
    assert (recording.names, recording.sample_rate) == (("x1", "x2"), 100)
    assert_array_equal(recording.values, X)


@pytest.mark.parametrize(
    ("variables", "cause"),
    [({"x": X}, "Give the sample rate"), ({"s": "text"}, "no array"), ({"x": X, "fs": 0}, "rate is 0")],
)
def test_mat_refusals(tmp_path, variables, cause):
    savemat(tmp_path / "a.mat", variables)
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "a.mat")


@pytest.mark.parametrize("name", ["a.npy", "a.mat"])
def test_cut_off_arrays_are_refused(tmp_path, name):
    path = tmp_path / name
    np.save(path, X) if name == "a.npy" else savemat(path, {"x": X})
    whole = path.read_bytes()
    for length in range(0, len(whole), 23 if name == "a.npy" else 115):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError):
            read(path, sample_rate=1)


def test_a_corrupt_number_type_does_not_crash_the_process(tmp_path):
    savemat(path := tmp_path / "a.mat", {"x": X})
    content = bytearray(path.read_bytes())
    content[-X.nbytes - 8] = 0  # The tag before the numbers.
    path.write_bytes(content)
    with pytest.raises(InputError, match="corrupt"):
        read(path, sample_rate=1)


def test_a_list_of_units_beside_a_matrix_scales_each_column(tmp_path):
    savemat(tmp_path / "a.mat", {"data": X, "units": ["mV", "Volts"], "isi": 2.0, "isi_units": "ms"})
    recording = read(tmp_path / "a.mat")
    np.testing.assert_allclose(recording.values, X * [1e-3, 1])
    assert recording.sample_rate == pytest.approx(500)
