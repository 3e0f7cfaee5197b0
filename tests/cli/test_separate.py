import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

import analogbss as ab
from analogbss.cli import main
from analogbss.report.separate import next_step

T = np.arange(1500) / 8000
SOURCES = np.column_stack([np.sin(2 * np.pi * 310 * T), np.sign(np.sin(2 * np.pi * 127 * T + 1))])
MIXTURES = SOURCES @ np.array([[1, 0.7], [0.6, 1]]) / 4


def run(*arguments):
    with pytest.raises(SystemExit) as ending:
        main(["separate", *map(str, arguments)])
    return ending.value.code


def likeness(y):
    return np.corrcoef(y.T, SOURCES.T).diagonal(2).min()


@pytest.fixture
def sound(tmp_path):
    soundfile.write(tmp_path / "mix.wav", MIXTURES, 8000)
    return tmp_path / "mix.wav"


@pytest.mark.parametrize("rule", ["feedforward", "recurrent", "herault-jutten"])
def test_sound_weights_plot_and_a_design_that_passes(sound, tmp_path, rule, capsys):
    out = tmp_path / "results" / "out.wav"
    assert run(sound, "--out", out, "--rule", rule, "--json") == 0
    assert json.loads(capsys.readouterr().out)["converged"]
    y, rate = soundfile.read(out)
    assert rate == 8000
    assert likeness(y) > 0.999
    np.testing.assert_allclose(np.abs(y).max(axis=0), 0.9, atol=1e-6)
    weights = np.loadtxt(out.with_suffix(".weights.csv"), delimiter=",", skiprows=1, usecols=(1, 2, 3))
    assert likeness(MIXTURES @ weights[:, :2].T) > 0.999
    assert out.with_suffix(".plot.png").read_bytes().startswith(b"\x89PNG")

    verdict = ab.check(ab.load(out.with_suffix(".design.toml")), spice=False)
    board = verdict.engines["blocks"]
    assert verdict.passed
    assert verdict.design.network.rule == rule
    assert likeness(np.column_stack([np.interp(T, board.t, y) for y in board.y.T])) > 0.99


def test_a_table_with_dc_and_no_times(tmp_path, capsys):
    np.savetxt(tmp_path / "scope.csv", np.column_stack([MIXTURES + np.array([5, 0]), T]), delimiter=",")
    arguments = (tmp_path / "scope.csv", "--out", tmp_path / "out.csv", "--channels", "1,2")
    assert run(*arguments) == 2
    assert run(*arguments, "--sample-rate", "8kHz") == 0
    table = np.loadtxt(tmp_path / "out.csv", delimiter=",", skiprows=1)
    np.testing.assert_allclose(table[:, 0], T)
    assert likeness(table[:, 1:]) > 0.999
    assert abs(table[:, 1:].mean()) < 1e-6
    assert ab.load(tmp_path / "out.design.toml").stimulus.channels == 2
    assert f"analogbss check {tmp_path / 'out.design.toml'}\n" in capsys.readouterr().out


def test_a_silent_opening_is_handed_on_as_an_excerpt(tmp_path):
    soundfile.write(tmp_path / "mix.wav", np.vstack([np.zeros((40_000, 2)), *[MIXTURES] * 12]), 8000)
    assert run(tmp_path / "mix.wav", "--out", tmp_path / "out.flac") == 0
    design = ab.load(tmp_path / "out.design.toml")
    assert [path.name for path in design.files] == ["out.excerpt.csv"]
    assert design.stimulus.inputs(T).std() > 0.5


def test_uneven_times_are_kept_in_csv_and_evened_in_sound(tmp_path, capsys):
    kept = np.r_[:700, 720:1500]
    np.savetxt(
        tmp_path / "gap.csv", np.column_stack([T, MIXTURES])[kept], delimiter=",", header="time,a,b", comments=""
    )
    assert run(tmp_path / "gap.csv", "--out", tmp_path / "out.csv") == 0
    assert "gap" in capsys.readouterr().out
    np.testing.assert_allclose(ab.read(tmp_path / "out.csv").t, T[kept])
    assert run(tmp_path / "gap.csv", "--out", tmp_path / "out.wav") == 0
    assert likeness(soundfile.read(tmp_path / "out.wav")[0]) > 0.98


def test_a_failure_is_plain_and_leaves_no_result(tmp_path, capsys):
    soundfile.write(tmp_path / "noise.wav", np.random.default_rng(0).normal(0, 0.1, (9000, 2)), 8000)
    assert run(tmp_path / "noise.wav", "--out", tmp_path / "out.wav") == 1
    assert "Not converged" in capsys.readouterr().out
    assert all(".stopped." in path.name for path in tmp_path.glob("out.*"))


@pytest.mark.parametrize("name", ["mix.wav", "out.mp4"])
def test_a_bad_output_is_refused_before_any_work(sound, name):
    before = sound.read_bytes()
    assert run(sound, "--out", sound.with_name(name)) == 2
    assert [path.read_bytes() for path in sound.parent.iterdir()] == [before]


@pytest.mark.parametrize(
    ("rank", "ending"),
    [(16, "check 'my out.design.toml'"), (17, "'my out.design.toml' --no-spice"), (33, "up to 32 channels.")],
)
def test_the_hint_suits_the_number_of_sources(rank, ending):
    result = SimpleNamespace(converged=True, rank=rank)
    assert next_step(result, [Path("my out.wav")]).endswith(ending)
