"""`time` and `time_unit` reach every place that reads a recording."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import analogbss as ab
from analogbss.cli import app
from analogbss.ica.to_design import circuit_job

MS = 1200 + 2 * np.arange(2000)
X = np.column_stack([np.sin(MS / 7), np.sign(np.sin(MS / 23))]) @ [[1, 0.6], [0.5, 1]]
TIMING = {"time": "when", "time_unit": "ms"}


@pytest.fixture
def log(tmp_path):
    np.savetxt(tmp_path / "log.csv", np.column_stack([X, MS]), delimiter=",", header="in,out,when", comments="")
    return tmp_path / "log.csv"


def test_recorded_mixtures(log):
    design = ab.Design(network={"rule": "recurrent"}, recording={"path": log, **TIMING})
    assert_allclose(design.stimulus.inputs([0.02]), X[[10]])


def test_recorded_sources(log):
    sources = [{"kind": "file", "path": log, "channel": k, **TIMING} for k in (1, 2)]
    design = ab.Design(network={"rule": "recurrent"}, source=sources, mixing={"matrix": np.eye(2)})
    assert_allclose(design.stimulus.inputs([0.02]), X[[10]])


def test_impulse_responses(tmp_path):
    (path := tmp_path / "h.csv").write_text("when,h\n0,0\n2,0\n4,1\n")
    keys = {"duration": 0.1, "network": {"rule": "recurrent"}}
    keys["source"] = [{"kind": "sine", "frequency": hertz} for hertz in (10, 17)]
    with pytest.raises(ab.InputError, match="response_rate"):
        ab.Design(**keys, mixing={"matrix": np.eye(2), "response": path})
    design = ab.Design(**keys, mixing={"matrix": np.eye(2), "response": path, **TIMING})
    assert_allclose(design.stimulus.inputs([0.024]), [np.sin(2 * np.pi * 0.02 * np.array([10, 17]))])


def test_a_separation_hands_them_on_to_its_design(log):
    design = circuit_job(ab.separate(log, **TIMING)).design(log)
    assert design.recording.read().sample_rate == 500


def test_data_in_memory_has_no_column_of_times():
    with pytest.raises(ab.InputError, match="describe a file"):
        ab.separate(X, time=1)


def test_separate_command(log):
    result = CliRunner().invoke(app, ["separate", str(log), "--time", "3", "--time-unit", "ms", "--json"])
    assert json.loads(result.stdout)["sample_rate"] == 500


def test_identify_command(log, monkeypatch):
    fitted = []
    monkeypatch.setattr("analogbss.analysis.identify.fit", lambda main, test, **_: fitted.extend([main, test]))
    CliRunner().invoke(app, ["identify", str(log), "--test", str(log), "--time", "when", "--time-unit", "ms"])
    assert [(each.names, each.sample_rate) for each in fitted] == 2 * [(("in", "out"), 500)]
