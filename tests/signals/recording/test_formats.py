"""Formats that a library reads, each written here by a library or byte by byte."""

import datetime

import edfio
import h5py
import nptdms
import numpy as np
import openpyxl
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat

from analogbss.errors import InputError
from analogbss.signals.recording import read

X = np.random.default_rng(0).uniform(-0.9, 0.9, (200, 2))


def edf(path, *more):
    kind, signal = (edfio.Bdf, edfio.BdfSignal) if path.suffix == ".bdf" else (edfio.Edf, edfio.EdfSignal)
    scale = {"physical_dimension": "uV", "physical_range": (-100, 100)}
    signals = [signal(100 * x, 100, label=label, **scale) for label, x in zip(("Fp1", "T3"), X.T, strict=True)]
    kind([*signals, *more], annotations=[edfio.EdfAnnotation(0.5, None, "blink")]).write(path)
    return path


def tdms(path):
    properties = {"wf_increment": 0.01, "wf_start_offset": -0.5, "unit_string": "mV"}
    with nptdms.TdmsWriter(path) as writer:
        for part in np.split(1e3 * X, 2):
            writer.write_segment([nptdms.ChannelObject("run", f"ai{k}", part[:, k].copy(), properties) for k in (0, 1)])
    return path


def workbook(path, times=None, title="Time (ms)"):
    book = openpyxl.Workbook()
    book.active.append(["Settings of bench 3"])
    sheet = book.create_sheet("Data")
    for row in [["Run 7"], [], [None, title, "a", "b"]]:
        sheet.append(row)
    for time, (a, b) in zip(times or range(0, 2000, 10), X, strict=True):
        sheet.append([None, time, a, b])
    book.save(path)
    return path


@pytest.mark.parametrize(("name", "step"), [("a.edf", 2e-4 / 2**16), ("a.bdf", 2e-4 / 2**24)])
def test_edf_is_in_volts(tmp_path, name, step):
    recording = read(edf(tmp_path / name))
    assert (recording.names, recording.sample_rate) == (("Fp1", "T3"), 100)
    assert_allclose(recording.values, 1e-4 * X, atol=step)


def test_channels_at_another_rate_are_named_and_can_be_chosen(tmp_path):
    path = edf(tmp_path / "a.edf", edfio.EdfSignal(X[:20, 0], 10, label="Breath"))
    assert "Breath (20 samples at 10 Hz)" in " ".join(read(path).notes)
    assert read(path, channels=["breath"]).sample_rate == 10


def test_edf_with_a_pause_is_refused(tmp_path):
    path = edf(tmp_path / "a.edf")
    path.write_bytes(path.read_bytes().replace(b"EDF+C", b"EDF+D").replace(b"+1\x14\x14", b"+7\x14\x14"))
    with pytest.raises(InputError, match="pauses"):
        read(path)


def test_tdms(tmp_path):
    recording = read(tdms(tmp_path / "a.tdms"))
    assert (recording.names, recording.sample_rate, recording.t[0]) == (("ai0", "ai1"), 100, -0.5)
    assert_allclose(recording.values, X)


def test_tdms_with_a_channel_of_dates(tmp_path):
    dates = np.datetime64("2025-03-04T10:11:12", "us") + np.arange(200) * np.timedelta64(10, "ms")
    with nptdms.TdmsWriter(tmp_path / "a.tdms") as writer:
        writer.write_segment([nptdms.ChannelObject("run", *each) for each in [("when", dates), ("a", X[:, 0].copy())]])
    recording = read(tmp_path / "a.tdms")
    assert (recording.names, recording.sample_rate) == (("a",), 100)


@pytest.mark.parametrize(
    ("key", "first", "second", "names"),
    [
        ("wf_start_offset", 0.0, 1e-4, ("a", "b")),
        ("wf_start_offset", 0.0, 1.0, ("a",)),
        ("wf_start_time", np.datetime64("2025-03-04T10:00:00"), np.datetime64("2025-03-04T11:00:00"), ("a",)),
    ],
)
def test_channels_that_start_apart_are_not_one_recording(tmp_path, key, first, second, names):
    step = {"wf_increment": 0.5, "wf_xunit_string": "ms"}
    channels = zip("ab", X.T.copy(), [step | {key: first}, step | {key: second}], strict=True)
    with nptdms.TdmsWriter(tmp_path / "a.tdms") as writer:
        writer.write_segment([nptdms.ChannelObject("run", *each) for each in channels])
    recording = read(tmp_path / "a.tdms")
    assert (recording.names, recording.sample_rate) == (names, 2000)
    assert ("start differs: b" in " ".join(recording.notes)) == ("b" not in names)


@pytest.mark.parametrize(
    "timing",
    [{"dt": 0.5, "dt_unit": "ms"}, {"fs": 2, "fs_units": "kHz"}, {"t": (500 * np.arange(200)).astype("m8[us]")}],
)
def test_the_unit_of_a_variable(tmp_path, timing):
    np.savez(tmp_path / "a.npz", x=X, **timing)
    assert read(tmp_path / "a.npz").sample_rate == 2000


DATES = [datetime.datetime(2025, 3, 4, 23, 59, 59) + datetime.timedelta(milliseconds=10 * k) for k in range(200)]


@pytest.mark.parametrize("times", [(), (DATES, "When"), ([date.time() for date in DATES], "Time")])
def test_workbook(tmp_path, times):
    recording = read(workbook(tmp_path / "a.xlsx", *times))
    assert (recording.names, recording.sample_rate, recording.uniform) == (("a", "b"), 100, True)
    assert_allclose(recording.values, X)
    assert recording.notes[0] == "The sheet Data is read, and not Sheet."


def test_a_bad_cell_of_a_workbook_is_named(tmp_path):
    with pytest.raises(InputError, match=r"row 13, column 2 \(Time\), is empty"):
        read(workbook(tmp_path / "a.xlsx", [None if k == 9 else k for k in range(200)]))


def test_text_that_is_named_as_a_workbook(saved):
    assert read(saved("time\ta\n0\t1\n0.5\t3\n", "log.xls")).sample_rate == 2


@pytest.mark.parametrize(("write", "name"), [(edf, "a.edf"), (tdms, "a.tdms"), (workbook, "a.xlsx")])
@pytest.mark.parametrize("kept", [0, 30, 300, -100])
def test_a_cut_off_file_is_refused(tmp_path, write, name, kept):
    path = write(tmp_path / name)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError):
        read(path)


def test_matlab_7_3(tmp_path):
    with h5py.File(path := tmp_path / "a.mat", "w", userblock_size=512) as file:
        for name, value in {"x": X.T, "Fs": [[100.0]]}.items():  # MATLAB stores its arrays transposed.
            file.create_dataset(name, data=value).attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    recording = read(path)
    assert (recording.names, recording.sample_rate) == (("x1", "x2"), 100)
    assert_array_equal(recording.values, X)


EEG = {"data": X.T, "times": 1.0 * np.arange(200), "srate": 1000, "nbchan": 2}
TRACE = {"XInc": 1e-3, "XOrg": -0.2, "YUnits": "mV"}


@pytest.mark.parametrize(
    ("variables", "start"),
    [
        (EEG, 0),
        ({"EEG": EEG | {"setname": "rest", "icaweights": np.eye(2)}}, 0),
        ({"A": X[:, :1], "B": X[:, 1:], "Tstart": -0.2, "Tinterval": float(np.float32(1e-3)), "Length": 200}, -0.2),
        ({f"Channel_{k + 1}": TRACE | {"Data": 1e3 * X[:, k]} for k in (0, 1)}, -0.2),
    ],
    ids=["times in ms", "a struct", "a start and a step", "a struct for each channel"],
)
def test_matlab_variables_state_the_rate(tmp_path, variables, start):
    savemat(tmp_path / "a.mat", variables)
    recording = read(tmp_path / "a.mat")
    assert (recording.sample_rate, recording.t[0]) == (1000, start)
    assert_allclose(recording.values, X)


def test_npz(tmp_path):
    np.savez(tmp_path / "a.npz", x=X, fs=100)
    assert read(tmp_path / "a.npz").sample_rate == 100


@pytest.mark.parametrize("riff_size", [0, 36])
def test_a_wav_file_that_declares_no_samples(tmp_path, riff_size):
    soundfile.write(path := tmp_path / "a.wav", X, 1000, "PCM_16")
    whole = path.read_bytes()
    path.write_bytes(whole[:4] + riff_size.to_bytes(4, "little") + whole[8:40] + bytes(4) + whole[44:])
    assert_allclose(read(path).values, X, atol=2**-15)


def test_qspice(saved):
    header = (
        "Title: t\nPlotname: Transient Analysis\nFlags: real\nNo. Variables: 3\nNo. Points: 200\nCommand: QSPICE64\n"
        ".param temp=27\nVariables:\n\t0\tTime\ttime\n\t1\tV(a)\tvoltage\n\t2\tV(b)\tvoltage\nBinary:\n"
    )
    recording = read(saved(header.encode() + np.column_stack([2.0 * np.arange(200), X]).tobytes(), "a.qraw"))
    assert recording.sample_rate == 0.5
    assert_array_equal(recording.values, X)
