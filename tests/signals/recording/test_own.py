"""What analogbss saves, it reads back with no option, however slowly its time steps."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import analogbss as ab
from analogbss.report.outputs import write_trace
from analogbss.report.separate import _write_table


@pytest.mark.parametrize("titles", ["y1,y2", "x1,x2"])
@pytest.mark.parametrize("step", [0.004, 0.5, 1, 60])
def test_separated_sources_and_excerpts(tmp_path, titles, step):
    t, values = 1200 + step * np.arange(300), np.random.default_rng(0).normal(size=(300, 2))
    _write_table(tmp_path / "own.csv", ["time", *titles.split(",")], iter([np.column_stack([t, values])]))
    recording = ab.read(tmp_path / "own.csv")
    assert_allclose(recording.t, t)
    assert_allclose(recording.values, values, rtol=1e-9)
    assert recording.notes == ()


def test_a_slow_trace(tmp_path):
    tones = [{"kind": "sine", "frequency": frequency} for frequency in (1e-4, 1.7e-4)]
    network, mixing = {"rule": "feedforward", "rate": 1e-5}, {"matrix": [[1, 0.5], [0.4, 1]]}
    design = ab.Design(duration=20_000, source=tones, network=network, mixing=mixing)
    trace = ab.simulate(design, engine="ode")
    columns, recording = trace.columns(), ab.read(write_trace(trace, tmp_path / "trace.csv"))
    assert recording.sample_rate < 1
    assert ("time", *recording.names) == tuple(columns)
    assert_allclose(np.column_stack([recording.t, recording.values]).T, list(columns.values()), rtol=1e-9)


def test_a_weight_that_rises_like_a_count_is_a_channel(saved):
    recording = ab.read(saved("time,x1,y1,w1_1\n" + "".join(f"{2 * k},0,0,{k}\n" for k in range(50))))
    assert (recording.names, recording.sample_rate) == (("x1", "y1", "w1_1"), 0.5)
