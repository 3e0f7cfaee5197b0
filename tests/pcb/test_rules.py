import numpy as np
import pytest

import analogbss as ab
from analogbss.circuit.passives import CAPACITORS, RESISTORS
from analogbss.hardware.electrical import breaches, electrical_problems
from analogbss.hardware.scaling import schematic_of
from analogbss.pcb.circuit import circuit_of
from tests.designs import tones


def real(**changes):
    return tones("herault-jutten", duration=0.3, **{"hardware__parts": "ad633-tl072"} | changes)


def electrical(design):
    return " ".join(electrical_problems(design, [ab.simulate(design)]))


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"hardware__multiplier": {"input_range": "8V"}}, "hardware.scale."),
        ({"hardware__integrator": {"limit": [-1, 10]}}, "hardware.integrator.limit"),
        ({"network__reset": {"start": 0.001, "width": 6e-5}}, "network.reset.width"),
    ],
)
def test_a_broken_rule_fails_the_check_with_a_remedy_that_cures_it(changes, key):
    design = real(spec__separation=10, **changes)
    (finding,) = ab.check(design, spice=False).findings
    assert finding.kind == "electrical"
    assert all(each.startswith(key) for each in finding.remedy)
    assert electrical(design.changed(finding.remedy)) == ""


def test_every_job_fails_a_board_that_breaks_a_rule():
    design = real(spec__separation=10, hardware__summer={"output_current": "10uA"})
    assert ab.montecarlo(design, 8).failure_shares == {"electrical": 1.0}
    currents = {"hardware.summer.output_current": ["10uA", "6mA"]}
    assert [row["findings"] for row in ab.sweep(design, currents).rows] == ["electrical", None]
    assert [row["yield"] for row in ab.sweep(design, currents, trials=8).rows] == [0, 1]
    for trials in (0, 8):
        found = ab.budget(design, trials=trials)
        assert (found.present.yield_, found.trim) == (0, None)
        assert "electrical" in " ".join(found.notes)


def test_each_trial_is_judged_at_its_own_level_and_supply():
    design = real(conditions={"level": [-2, 0], "supply": "5%"}, hardware__multiplier={"input_range": "9.5V"})
    alone = [bool(electrical_problems(design, [ab.simulate(design, trial=trial)])) for trial in range(10)]
    assert ab.montecarlo(design, 10).failures["electrical"].tolist() == alone
    assert 0 < sum(alone) < len(alone)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"hardware__summer": {"output_current": "10uA"}}, "where its swing holds to 10 µA"),
        ({"hardware__input": {"input_range": "0.5V"}}, "past its common-mode range of ±0.5 V"),
        ({"hardware__multiplier": {"input_range": "2V"}}, "past its input range of ±2 V"),
        ({"network__g": "sign", "hardware__scale": {"shape": 1}}, "needs 2.4 V to switch"),
        ({"network__g": "sign", "hardware__scale": {"shape": 11}}, "which is not made"),
        ({"hardware__integrator": {"limit": [-1, 10]}}, "under 2.4 V"),
        ({"network__rate": 1e-4}, "which is over 10 MΩ"),
        ({"network__reset": {"start": 0.001, "width": 2e-5}}, "which is over 10 MΩ"),
    ],
)
def test_a_broken_rule_is_a_finding(changes, words):
    assert words in electrical(real(**changes))


def test_a_clamp_leaks_just_under_its_knee():
    peak = ab.simulate(real(network__rate=5)).nodes["w2_1"]
    near = {"w2_1": 11.8 / peak.peak}
    assert "drags the weight" in electrical(real(network__rate=5, hardware__scale=near))


@pytest.mark.parametrize("rate", [0.2, 20, 200])
def test_usual_rates_keep_every_rule(rate):
    design = real(network__rate=rate)
    assert electrical(design) == ""
    for item in ab.parts_list(design).items:
        if bounds := {"resistor": RESISTORS, "capacitor": CAPACITORS}.get(item.kind):
            assert bounds[0] <= item.value <= bounds[1]


def slow_detector(**changes):
    """It is too slow to reach the peaks that its rectifiers pass."""
    return real(frontend={"agc": {"attack": "20ms", "release": "50ms"}}, **changes).changed({"duration": 0.05})


def test_a_peak_detector_is_scaled_for_the_peaks_that_it_misses():
    assert electrical(slow_detector(conditions={"level": [0, 6]}).held_at({"level": 6})) == ""


def test_a_rectifier_past_its_range_is_blamed_on_its_detector():
    design = slow_detector(hardware__scale={"envelope": 14})
    found = breaches(design, ab.simulate(design))
    assert {(each.limit.rule, each.limit.subject) for each in found} == {("range", "envelope")}


@pytest.mark.parametrize("trim", [[], ["x1.resistor.top"]])
def test_the_small_resistor_of_a_gain_near_one_is_no_load(trim):
    source = [{"kind": "sine", "frequency": hertz, "amplitude": 4} for hertz in (310, 127)]
    assert electrical(real(source=source, network__rate=0.1, hardware__scale={"x1": 1.02}, hardware__trim=trim)) == ""


def test_the_capacitor_that_slows_a_summer_is_a_standard_one_within_its_tolerance():
    design = real(hardware__summer={"bandwidth": "30kHz"})
    boards = schematic_of(design).drawn(0, np.arange(400))
    farads = 1 / (2 * np.pi * boards["y1"].figures["bandwidth"] * boards["y1"].feedback)
    circuit = circuit_of(schematic_of(design).nominal, design.stimulus)
    (marked,) = [
        unit.goods.value
        for unit in circuit.slots
        if unit.pins == {"a": "y1__sum", "b": "y1"} and unit.goods.kind == "capacitor"
    ]
    assert round(marked / 10 ** np.floor(np.log10(marked)), 3) * 10 % 1 == 0
    assert (farads.min() / marked, farads.max() / marked) == pytest.approx((0.95, 1.05), abs=0.002)
