"""Conditions: what heat and the supply do to each part, the search for the worst point, and the level range."""

import json

import numpy as np
import pytest

import analogbss as ab
from tests.designs import bench, tones

CONDITIONS = {"level": ["-6dB", "1dB"], "balance": "2dB", "mixing": "5%", "temperature": [0, 70], "supply": "5%"}
LEVELS = [("blocks", "behavioral"), ("spice", "behavioral"), ("spice", "opamp")]


def board(**changes):
    return tones("recurrent", duration=0.3, hardware__parts="ad633-tl072", conditions=CONDITIONS, **changes)


@pytest.fixture
def supplied(tmp_path):
    (tmp_path / "parts.toml").write_text('style = "opamp"\nsupply = "15V"\n')
    return {"parts": str(tmp_path / "parts.toml"), "scale": {"auto": False}}


@pytest.mark.parametrize(("engine", "level"), LEVELS)
@pytest.mark.parametrize(
    ("output", "errors", "at", "expected"),
    [
        ("square", {"multiplier": {"offset_drift": "1mV/°C"}}, {"temperature": 75}, 0.25 + 0.05),
        ("square", {"multiplier": {"input_offset_drift": "1mV/°C"}}, {"temperature": -25}, 0.45**2),
        ("square", {"multiplier": {"gain_drift": "1000ppm/°C"}}, {"temperature": 125}, 0.25 * 1.1),
        ("square", {"multiplier": {"supply_rejection": "10mV/V"}}, {"supply": "16V"}, 0.52**2),
        ("curve", {}, {"temperature": 125}, np.tanh(298.15 / 398.15)),
        ("y1", {"summer": {"limit": 6.4}}, {"supply": "9V"}, 0.4),
    ],
)
def test_a_block_follows_its_temperature_and_its_supply(supplied, engine, level, output, errors, at, expected, ngspice):
    design = bench([{"kind": "constant", "amplitude": 0.5}], 0.01, supplied | errors, output=output)
    assert ab.simulate(design, engine, level=level, at=at).y[-1, 0] == pytest.approx(expected, rel=3e-3)


def test_a_transistor_pair_flattens_with_heat_in_the_simulator_too(supplied, ngspice):
    design = bench([{"kind": "constant", "amplitude": 0.25}], 0.01, supplied, output="curve")
    cool, hot = (ab.simulate(design, "spice", level="transistor", at={"temperature": t}).y[-1, 0] for t in (25, 70))
    assert hot / cool == pytest.approx(np.tanh(0.5 * 298.15 / 343.15) / np.tanh(0.5), rel=0.02)


@pytest.mark.parametrize(("engine", "level"), LEVELS)
@pytest.mark.parametrize(
    ("errors", "expected"),
    [
        ({"integrator": {"bias_current": "10nA", "bias_doubling": 10}}, 0.5 + 16 * 1e-8 / 1e-6),
        ({"integrator": {"leakage": 0.05, "leakage_doubling": 20}}, 0.5 * (1 - np.exp(-0.2)) / 0.2),
        ({"capacitor": {"temperature_coefficient": "2500ppm/°C"}}, 0.5 / 1.1),
        ({"resistor": {"temperature_coefficient": "-0.25%/°C"}}, 0.5 / 0.9),
    ],
)
def test_an_integrator_follows_its_temperature(supplied, engine, level, errors, expected, ngspice):
    design = bench([{"kind": "constant", "amplitude": 0.5}], 1, supplied | errors)
    trace = ab.simulate(design, engine, level=level, at={"temperature": "65°C"})
    assert trace.final_weights[0, 0] == pytest.approx(expected, rel=3e-3)


def test_a_clamp_stays_until_the_supply_comes_down_to_it(supplied):
    design = bench([{"kind": "constant", "amplitude": 50}], 1, supplied | {"integrator": {"limit": 12, "dropout": 1.5}})
    finals = [ab.simulate(design, at={"supply": volts}).final_weights[0, 0] for volts in ("18V", "14V", "9V")]
    assert finals == pytest.approx([12, 12, 7.5])


def test_a_point_scales_the_sources_and_not_the_sensors():
    design, t = tones(mixing__offset=[0.2, 0]), np.linspace(0, 0.2, 50)
    at = {"level": "-20dB", "balance": [20, 0], "mixing": [[0, "10%"], [0, 0]]}
    expected = design.changed({"mixing.matrix": [[1, 0.066], [0.7, 0.1]]}).stimulus.inputs(t)
    assert ab.simulate(design, at=at).design.stimulus.inputs(t) == pytest.approx(expected)


def test_a_corner_never_redesigns_the_circuit():
    design = board()
    usual, corner = (ab.simulate(design, at=at).board for at in (None, {"level": 12, "supply": "9V"}))
    assert usual.schematic.scales == corner.schematic.scales
    assert usual["y1"].resistors == corner["y1"].resistors
    loud = ab.sweep(design, {"at.level": ["0dB", "12dB"]})
    assert [row["first_clipped"] is None for row in loud.rows] == [True, False]


def test_each_trial_has_its_own_point_which_a_single_run_repeats():
    design = board(mixing__noise="1mV", spec__lasts=0.3)
    result = ab.montecarlo(design, 200)
    levels = [point["level"] for point in result.points]
    assert (min(levels), np.mean(levels), max(levels)) == pytest.approx((-6, -2.5, 1), abs=0.4)
    assert not result.any_clipped.any()
    for trial in (0, 7, 150):
        assert ab.simulate(design, trial=trial).separation_db == pytest.approx(result.separation_db[trial], abs=0.1)
        again = ab.simulate(design, trial=trial, at=result.points[trial])
        assert again.separation_db == pytest.approx(result.separation_db[trial], abs=0.1)
    assert ab.montecarlo(design, 4, at={"level": 12}).any_clipped.all()


def test_the_search_is_at_least_as_bad_as_random_points_and_its_points_can_be_passed_back(ngspice):
    design, random = board(), np.random.default_rng(0)
    verdict = ab.check(design)
    worst = json.loads(json.dumps(verdict.to_json()))["worst"]
    for point in design.space.within(random.random((60, len(design.space.free))).round(0)):
        trace = ab.simulate(design, at=design.space.at(point))
        assert trace.separation_db > worst["score"]["value"] - 0.1
        assert min(node.headroom for node in trace.nodes.values()) > worst["headroom"]["volts"] - 0.02
    assert ab.simulate(design, at=worst["score"]["at"]).separation_db == pytest.approx(worst["score"]["value"], abs=0.1)
    tightest = ab.simulate(design, at=worst["headroom"]["at"]).nodes[worst["headroom"]["node"]]
    assert (tightest.headroom, worst["headroom"]["spice"]) == pytest.approx([worst["headroom"]["volts"]] * 2, abs=0.03)
    assert worst["score"]["spice"] == pytest.approx(worst["score"]["value"], abs=0.2)


def test_a_board_that_is_sound_at_its_usual_point_fails_at_both_ends_of_its_levels():
    design = tones("herault-jutten", duration=0.5, hardware__parts="rails")
    assert ab.check(design, spice=False).passed
    verdict = ab.check(design.changed({"conditions.level": [-20, 12]}), spice=False)
    found = {finding.kind: finding.message for finding in verdict.findings}
    assert "not-separated" in found
    assert found["saturation"].startswith("At level +")
    held = ab.check(verdict.design, spice=False, at={"level": 0})
    assert held.headline.startswith("PASS at level +0 dB only")


def test_a_remedy_holds_at_every_point():
    design = tones("herault-jutten", duration=0.5, hardware__parts="rails", conditions={"level": [-8, 0]})
    (finding,) = ab.check(design, spice=False).findings
    assert ab.check(design.changed(finding.remedy), spice=False).passed


@pytest.mark.parametrize("rule", ["herault-jutten", "feedforward"])
def test_the_level_range_ends_where_a_single_run_starts_to_fail(rule):
    design = tones(rule, duration=0.5, hardware__parts="rails")
    low, high = ab.check(design, spice=False).level_range_db
    rows = ab.sweep(design, {"at.level": [low - 0.3, low + 0.1, high - 0.1, high + 0.3]}).rows
    assert [row["passed"] for row in rows] == [False, True, True, False]


def test_the_command_takes_a_point_and_prints_the_level_range(command):
    status, out, _ = command("check", "recurrent", "--no-spice", "--at", "level=30dB", "--at", "temperature=70")
    assert status == 1
    assert "Input level: clips from +" in out


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"conditions.supply": 5}, 'conditions.supply: .* such as "5%"'),
        ({"conditions.level": [1, 2, 3]}, r"conditions.level: must be \[lowest, highest\]"),
        ({"conditions.level": "-3dB"}, "conditions.level: must be a width"),
        ({"at.supply": "9V"}, "at.supply: is in volts"),
        ({"at.balance": [1]}, "at.balance: needs 2 entries"),
        ({"at.temprature": 1}, "Did you mean temperature"),
    ],
)
def test_a_mistake_names_its_key(changes, words):
    with pytest.raises(ab.InputError, match=words):
        tones().changed(changes)


def test_a_score_that_reads_the_inputs_reads_those_of_its_own_point():
    converter = ab.load("hopfield-adc", {"conditions.level": [-0.25, 0]})
    assert not ab.check(converter, spice=False).passed
    pool, at = ab.load("pooling-lms", {"duration": 0.03}), {"level": -6}
    assert ab.montecarlo(pool, 1, at=at).figures["error"][0] == pytest.approx(
        ab.simulate(pool, at=at).figures["error"], rel=0.02
    )


def test_a_sweep_passes_a_point_only_over_all_its_conditions():
    design = tones("herault-jutten", duration=0.5, hardware__parts="rails", conditions={"level": [-20, 0]})
    assert [row["passed"] for row in ab.sweep(design, {"conditions.level.1": [-20, -1]}).rows] == [False, True]


def test_budget_takes_a_front_end_and_works_at_the_nominal_point():
    changes = {"conditions": {"level": [-20, -15]}, "frontend": {"agc": {"release": 0.02}, "gate": -40}}
    design = tones("herault-jutten", duration=0.3, hardware__parts="ad633-tl072").changed(changes)
    result = ab.budget(design, 0.1, trials=64)
    assert result.present.predicted.crosstalk_db == pytest.approx(result.present.measured.crosstalk_db, abs=4)


def test_one_entry_of_a_point_can_be_given():
    assert tones().held_at({"balance.2": "3dB"}).at.balance == (0, 3)
