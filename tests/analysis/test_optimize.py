"""`optimize`: its answer against enumeration and against boards of another seed, and the file that it writes."""

import itertools
import json
import tomllib
from pathlib import Path

import numpy as np
import pytest
import soundfile

import analogbss as ab
from analogbss.analysis.optimize import race
from analogbss.analysis.optimize.space import Space
from analogbss.design.editing import edited
from analogbss.engines import accuracy
from tests.designs import tones

NARROW = {"keep": ["network.anneal", "hardware.trim", "hardware.capacitor", "network.wiring"], "spice": False}


def job(**changes):
    return tones(duration=0.4, hardware__parts="ad633-tl072", spec__separation=32, **changes)


@pytest.fixture(scope="module")
def found(ngspice):
    return ab.optimize(job(), workers=2)


def test_a_failing_design_becomes_a_cheaper_one_that_passes_on_another_seed(found):
    assert found.passed
    assert found.start.yield_ < 0.5
    assert found.best.yield_interval[0] >= 0.95
    assert found.best.cost == pytest.approx(ab.parts_list(found.design).price)
    assert found.best.cost < found.start.cost / 3
    assert ab.montecarlo(found.design, 500, seed=9).yield_interval[1] > 0.95
    assert found.spice[1] == pytest.approx(found.spice[0], abs=0.5)
    assert {key.partition(".")[0] for key in found.best.changes} <= {"network", "hardware", "frontend"}
    assert sorted(key for effect in found.effects for key in effect.changes) == sorted(found.best.changes)


def test_the_answer_does_not_depend_on_the_workers(found):
    alone = ab.optimize(job(), workers=1, spice=False)
    assert (alone.best.to_json(), len(alone.tried)) == (found.best.to_json(), len(found.tried))


def test_it_finds_the_least_cost_of_a_space_that_can_be_enumerated():
    axes = {"network.rule": ["feedforward", "recurrent"], "network.rate": [12, 17, 30]}
    axes["hardware.resistor.tolerance"] = ["1%", "0.1%"]
    design = job().changed({"spec.separation": 29})
    every = (design.changed(dict(zip(axes, values, strict=True))) for values in itertools.product(*axes.values()))
    prices = [ab.parts_list(each).price for each in every if ab.montecarlo(each, 256).yield_ >= 0.97]
    kept = [*NARROW["keep"], "network.f", "network.g", "hardware.parts"]
    result = ab.optimize(design, vary=axes, keep=kept, spice=False)
    assert 0 < len(prices) < 12
    assert result.passed
    assert result.best.cost <= 1.02 * min(prices)
    assert result.best.changes.keys() <= axes.keys()


def test_it_trims_when_nothing_else_is_left():
    design = job(hardware__node={"fg1_2": {"offset": {"sigma": "0.3V"}}}, network__rule="herault-jutten")
    result = ab.optimize(
        design.changed({"spec.separation": 28}),
        keep=["network", "hardware.parts", "hardware.resistor", "hardware.capacitor"],
        spice=False,
    )
    assert result.passed
    assert result.best.changes == {"hardware.trim": ["fg1_2.offset"]}
    assert 4 < result.best.cost - result.start.cost < 6  # Its setting, its trimmer, and the reference that feeds that.


def test_a_space_keeps_what_the_user_said():
    design = job(network__g={"kind": "tanh", "gain": 3})
    space = Space.of(design, ["hardware.multiplier"], {"network.g": [{"kind": "tanh", "gain": 5}]})
    changes = {"network.g": "tanh", "network.g.gain": 3, "hardware.multiplier.offset": 0}
    assert space.simplified(changes) == changes
    assert space.gain_keys(design) == []
    assert not any("hardware.parts" in upgrade for upgrade in space.upgrades(design))
    with pytest.raises(ab.InputError, match="belongs to the job"):
        Space.of(design, [], {"source[1].frequency": [300]})
    with pytest.raises(ab.InputError, match="the limit is"):
        ab.optimize(design, vary={f"hardware.{kind}.offset": range(20) for kind in ("summer", "shaper", "input")})


def test_a_file_that_is_varied_is_never_overwritten(command):
    Path("mine.toml").write_text(text := command("rules", "herault-jutten")[1], encoding="utf-8")
    assert command("optimize", "board", "--vary", "network.rule=mine.toml", "--out", "mine.toml")[0] == 2
    assert Path("mine.toml").read_text(encoding="utf-8") == text


def test_editing_keeps_the_comment_of_the_next_table_and_reads_any_case(tmp_path):
    (tmp_path / "d.toml").write_text('[network]\nG = "tanh"\n\n[network.anneal]\ntau = 1\n\n# Mine.\n[spec]\n')
    text = edited(tmp_path / "d.toml", [{"network.anneal": None, "network.g.gain": 3}], tmp_path)
    assert "# Mine.\n[spec]" in text
    assert 'G = {kind = "tanh", gain = 3}' in text


def test_it_takes_a_network_that_does_not_separate():
    design = ab.load("pooling-lms", {"network.rate": ab.load("pooling-lms").network.rate / 25})
    result = ab.optimize(design, spice=False)
    assert (result.start.yield_ < 0.5, result.passed, result.measure) == (True, True, "count")


def test_an_impossible_spec_ends_with_the_reason_and_no_design_that_looks_like_a_result(command):
    Path("best.toml").write_text("# An earlier result\n")
    narrowed = ["--keep", "network.rule", "--keep", "network.anneal"]
    status, out, _ = command(
        "optimize", "board", "--set", "spec.separation=90", *narrowed, "--out", "best.toml", "--json"
    )
    result = json.loads(out)
    assert (status, result["passed"]) == (1, False)
    assert "Even with ideal parts" in result["limit"]
    assert not Path("best.toml").exists()
    assert ab.load("best.nearest.toml") == ab.load("board", {"spec.separation": 90} | result["best"]["changes"])


def test_the_file_keeps_its_comments_and_its_paths_still_lead_to_their_files(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.random.default_rng(0).uniform(-1, 1, (800, 2)), 8000)
    text = '# Mine\n[Network]\nRule = "recurrent"  # why\nrate = "20/s"\n\n[recording]\npath = "a.wav"  # bench\n'
    (tmp_path / "mine.toml").write_text(text)
    assert edited(tmp_path / "mine.toml", [{}], tmp_path) == text
    changes = {"network.rule": "feedforward", "network.g": "tanh", "network.g.gain": 3, "frontend.agc": True}
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "best.toml").write_text(moved := edited(tmp_path / "mine.toml", [changes], tmp_path / "out"))
    assert all(kept in moved for kept in ("# Mine", "# why", "# bench", '"20/s"'))
    assert tomllib.loads(moved)["recording"]["path"] == "../a.wav"
    assert ab.load(tmp_path / "out" / "best.toml").network == ab.load(tmp_path / "mine.toml", changes).network


def test_an_interrupted_search_resumes(tmp_path, found):
    from analogbss import progress

    def interrupt(task, share):
        if task == "trials":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), progress.listening(interrupt):
        ab.optimize(job(), resume=tmp_path, spice=False)
    again = ab.optimize(job(), resume=tmp_path, spice=False)
    assert again.best.to_json() == found.best.to_json()
    assert any(note.startswith("Resumed") for note in again.notes)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"target": 95}, "The target is a yield"),
        ({"cost": "prize"}, "Did you mean price"),
        ({"keep": ["network.rul"]}, "Did you mean rule"),
        ({"vary": {"spec.separation": [10]}}, "belongs to the job"),
        ({"vary": {"network.rate": ["fast"]}}, "network.rate"),
        ({"vary": {"network.rate": [1]}, "keep": ["network"]}, "do not keep it"),
    ],
)
def test_a_mistake_is_refused_at_once(options, words):
    with pytest.raises(ab.InputError, match=words):
        ab.optimize(job(), **options)


def test_parts_with_no_prices_are_counted():
    with pytest.raises(ab.InputError, match="gives no price"):
        ab.optimize(tones(), cost="price")


def test_a_loop_through_a_filter_alone_keeps_error_control():
    equations = "W(0) = zeros(n, n)\ny = x - W @ lowpass(y, 2000)\ndW/dt = eta * offdiag(outer(f(y), g(y)))"
    assert not accuracy.coarse_step(tones(network={"rule": "custom", "equations": equations}))
    assert accuracy.coarse_step(tones("herault-jutten", frontend={"highpass": 5}))


def test_a_race_agrees_with_monte_carlo_on_a_loop_with_taps():
    taps = {"network__taps": {"count": 2, "corner": "1kHz"}, "mixing__delay": [[0, 1e-4], [1e-4, 0]]}
    design = tones("herault-jutten", hardware__parts="ad633-tl072", **taps)
    scores = race.race(design, "count", 0.0, race.FIRST)["scores"]
    np.testing.assert_allclose(scores, ab.montecarlo(design, race.FIRST).separation_db, atol=0.3)
