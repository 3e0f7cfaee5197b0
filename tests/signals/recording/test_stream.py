import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

from analogbss.errors import InputError
from analogbss.signals.recording import read, stream

TONE = 0.5 * np.sin(2 * np.pi * np.arange(8000) / 16)


@pytest.fixture
def sound(tmp_path):
    def save(values, name="a.wav", rate=8000, subtype=None, container=None):
        soundfile.write(tmp_path / name, values, rate, subtype, format=container)
        return tmp_path / name

    return save


@pytest.mark.parametrize("container", ["WAV", "WAVEX"])
@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
def test_a_half_scale_tone(sound, subtype, container):
    tone = read(sound(TONE, subtype=subtype, container=container))
    assert_allclose([tone.values.min(), tone.values.max()], [-0.5, 0.5])
    assert abs(tone.values.mean()) < (2**-8 if subtype == "PCM_U8" else 2**-16)  # under half a step
    assert (tone.sample_rate, tone.t[8], tone.notes) == (8000, 0.001, ())


@pytest.mark.parametrize("name", ["a.wav", "A.FLAC", "a b é.aiff", "a.npy"])
def test_any_part_equals_that_part_of_the_whole(sound, tmp_path, name):
    noise = np.random.default_rng(0).uniform(-1, 1, (20_000, 3))
    np.save(tmp_path / name, noise) if name.endswith("npy") else sound(noise, name)
    options = {"channels": [3, 1], "sample_rate": 8000}
    whole, parts = read(tmp_path / name, **options), stream(tmp_path / name, **options)
    assert_allclose(whole.values, noise[:, [2, 0]], atol=2**-15)
    assert (parts.length, parts.names) == (20_000, ("ch3", "ch1"))
    for start, stop in [(15_001, 17_000), (3, 4), (19_990, 30_000), (7, 7), (20_000, 20_010)]:
        assert_array_equal(parts.read(start, stop), whole.values[start:stop])
        assert_array_equal(parts.times(start, stop), whole.t[start:stop])


@pytest.mark.parametrize(("name", "subtype"), [("a.ogg", "VORBIS"), ("a.wav", "GSM610")])
def test_parts_of_lossy_sound_join_up(sound, name, subtype):
    path = sound(np.random.default_rng(0).uniform(-0.3, 0.3, 200_000), name, 48000, subtype)
    parts = stream(path)
    joined = np.concatenate([parts.read(start, start + 5000) for start in range(0, parts.length, 5000)])
    assert_array_equal(joined[:, 0], soundfile.read(path, parts.length)[0])


def test_sound_stays_on_disk(sound):
    path = sound(np.zeros((10**6, 2), np.int16))
    tracemalloc.start()
    parts = stream(path)
    for start in range(0, parts.length, 10**4):
        parts.read(start, start + 10**4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**6


def test_nan_is_named_by_its_place_in_the_whole(sound):
    values = np.zeros((100, 2))
    values[60, 1] = np.nan
    with pytest.raises(InputError, match="channel ch2 is NaN at sample 61"):
        stream(sound(values, subtype="FLOAT")).read(50, 70)


@pytest.mark.parametrize("name", ["a.wav", "a.aiff", "a.au", "a.flac"])
def test_cut_off_sound_is_refused(sound, name):
    path = sound(TONE, name)
    path.write_bytes(path.read_bytes()[:-1000])
    with pytest.raises(InputError, match=r"cut off after sample 7500|cannot be read"):
        read(path)


def test_sound_written_to_a_pipe_is_not_cut_off(sound):
    path = sound(TONE)
    whole = path.read_bytes()
    path.write_bytes(whole[:40] + b"\xff" * 4 + whole[44:])
    assert len(read(path).t) == 8000


def test_files_side_by_side(sound):
    pair = read([sound(TONE), sound(-TONE[:5000], "b.wav")])
    assert_allclose(pair.values, np.column_stack([TONE, -TONE])[:5000], atol=2**-15)
    assert pair.notes == ("All files are cut to the 5000 samples of b.wav.",)
    with pytest.raises(InputError, match=r"8 kHz.*16 kHz.*not sampled at the same times"):
        read([sound(TONE), sound(TONE, "b.wav", rate=16000)])


def test_tables_side_by_side(saved):
    first = saved("time,v\n0,1\n1,2\n", "a.csv")
    assert read([first, saved("time,V\n0,3\n1,4\n")]).names == ("v #1", "V #2")
    with pytest.raises(InputError, match="not sampled at the same times"):
        read([first, saved("time (s),v\n0.5,3\n1.5,4\n")])


def test_choosing_channels(saved):
    path = saved("time,Left,3,Right\n0,10,20,30\n1,10,20,30\n")
    assert read(path, channels=["RIGHT", np.int64(1), 3, "3", "2"]).values[0].tolist() == [30, 10, 30, 20, 20]
    for channels in ([0], [4], ["time"], [True], []):
        with pytest.raises(InputError, match="from 1 to 3, or names: Left, 3, Right"):
            read(path, channels=channels)


def test_paths_that_are_no_recording(tmp_path, saved):
    for path, cause in [
        (tmp_path / "lost.csv", "no such file"),
        (tmp_path, "not a file"),
        ([], "No recording"),
        (saved("text", "a.wav"), "cannot be read"),
    ]:
        with pytest.raises(InputError, match=cause):
            read(path)


def test_size_limits(saved, sound, monkeypatch):
    monkeypatch.setattr("analogbss.signals.recording._contents.MOST_VALUES", 1000)
    monkeypatch.setattr("analogbss.signals.recording._stream.MOST_BYTES", 10_000)
    for path in (saved("1.5\n" * 2000), saved(" " * 10_001, "a.raw"), sound(TONE)):
        with pytest.raises(InputError, match="over the limit"):
            read(path, sample_rate=8000)
    assert len(stream(sound(TONE)).read(0, 1000)) == 1000


def test_importing_loads_no_heavy_library():
    libraries = {"scipy", "soundfile", "edfio", "nptdms", "pymatreader", "h5py", "python_calamine"}
    code = f"import sys, analogbss.signals.recording; sys.exit(bool({libraries} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
