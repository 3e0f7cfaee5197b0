"""Whatever the bytes, the result is a sound recording or a one-line InputError, in little time and memory."""

import os
import tracemalloc

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from analogbss.errors import InputError
from analogbss.signals.recording import read

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")

# The deadline is some thousand times the usual time: it catches a hang, not a busy machine.
fuzz = settings(
    max_examples=int(os.environ.get("ANALOGBSS_FUZZ_EXAMPLES", 200)),
    deadline=5000,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)

RAW = (
    "Title: t\nPlotname: Transient Analysis\nFlags: real stepped\nNo. Variables: 2\nNo. Points: 3\n"
    "Offset: 0\nVariables:\n\t0\ttime\ttime\n\t1\tv(a)\tvoltage\n"
)
RAWS = [
    (RAW + "Binary:\n").encode() + np.arange(6.0).tobytes(),
    (RAW + "Binary:\n").encode("utf-16-le") + np.array([(0, 1), (1, 2), (2, 3)], "<f8,<f4").tobytes(),
    2 * (RAW + "Values:\n0\t0\n\t1\n1\t1e-3\n\t2\n2\t2e-3\n\t3\n").encode(),
]
TABLES = [
    b"Bench 3\ntime (ms),a,b\n0,1.5,2\n1,2.5,3\n2,0.5,1\n3,1.5,0\n",
    b"X;CH1;Start;Increment;\r\nSequence;Volt;-1e-3;1e-6\r\n0;1,5;\r\n1;2,5;\r\n2;0,5;\r\n",
    b"Length,3,,0.1,5,\nSource,CH1,,0.2,4,\n,,,0.3,6,\n,,,0.4,5,\n",
    b"# t a t b\n0 1 0 2\n0.5 2 0.5 1\nStep Information\n0.7 1 0.7 1\n1 1 1 1\n",
    b"10:11:12.000 -> a:1,b:5\n10:11:12.002 -> a:7,b:2\n10:11:12.004 -> a:3,b:4\n10:11:12.006 -> a:1,b:0\n",
    b"% fs = 250 Hz\nUnits,mV,V\nn,a,stamp,date\n0,1.5,1.7e9,2025-03-04 10:11:12\n1,0.5,1.7e9,2025-03-04 10:11:13\n",
]
NUMBERS = "0 1 2 -1 0.5 1,5 1e308 -1e308 1e-320 99999999999999 nan inf ∞ ² ٣"
TITLES = "time t x (ms) V complex fastaccess"
WORDS = ["", *NUMBERS.split(), *TITLES.split(), *',;\t |\n\r"#\0\x0c\x1a\x85\ufeff']


@st.composite
def damaged(draw, originals):
    content = draw(st.sampled_from(originals))
    for _ in range(draw(st.integers(1, 4))):
        at = draw(st.integers(0, len(content)))
        patch = draw(st.sampled_from(WORDS).map(str.encode) | st.binary(max_size=8))
        content = content[:at] + patch + content[at + draw(st.sampled_from([0, 1, 2, 8, 999])) :]
    return content


grids = st.builds(
    lambda rows, delimiter: "\n".join(map(delimiter.join, rows)).encode(),
    st.lists(st.lists(st.sampled_from(WORDS), min_size=1, max_size=4), max_size=8),
    st.sampled_from(",;\t "),
)


def survives(path, rate=None):
    tracemalloc.start()
    try:
        recording = read(path, sample_rate=rate)
    except InputError as error:
        assert str(error).startswith(str(path)) and str(error).endswith(".") and "\n" not in str(error)
    else:
        assert recording.values.shape == (len(recording.t), len(set(recording.names)))
        assert np.isfinite(recording.values).all() and np.isfinite(recording.t).all()
        assert (np.diff(recording.t) > 0).all() and 0 < recording.sample_rate < np.inf
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 20e6


@fuzz
@given(damaged(TABLES) | grids | st.binary(), st.sampled_from([None, 1000]))
def test_any_table(saved, content, rate):
    survives(saved(content), rate)


@fuzz
@given(damaged(RAWS))
def test_any_raw_file(saved, content):
    survives(saved(content, "a.raw"))


@fuzz
@given(
    st.integers(1, 4).flatmap(
        lambda n: st.lists(st.lists(st.floats(-1e30, 1e30), min_size=n, max_size=n), min_size=2, max_size=8)
    ),
    st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", " ,"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "\ufeff", "Run 7\n\n", "Gain,10\nOffset,0.5\n"]),
)
def test_a_sound_table_reads_exactly(saved, values, marks, ending, above):
    delimiter, decimal = marks
    titles = ["time", *"abcd"[: len(values[0])]]
    rows = [[repr(x).replace(".", decimal) for x in [k / 8, *row]] for k, row in enumerate(values)]
    recording = read(saved(above + ending.join(map(delimiter.join, [titles, *rows]))))
    assert (recording.names, recording.sample_rate) == (tuple(titles[1:]), 8)
    assert_array_equal(recording.values, values)
