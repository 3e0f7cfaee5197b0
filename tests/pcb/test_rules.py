import pytest

import analogbss as ab
from analogbss.circuit.passives import CAPACITORS, RESISTORS
from analogbss.hardware.electrical import electrical_problems
from tests.designs import tones


def real(**changes):
    return tones("herault-jutten", duration=0.3, **{"hardware__parts": "ad633-tl072"} | changes)


def electrical(design):
    return " ".join(electrical_problems(design, [ab.simulate(design)]))


def test_a_broken_rule_fails_the_check():
    verdict = ab.check(real(hardware__summer={"output_current": "10uA"}), spice=False)
    assert not verdict.passed
    assert [each.kind for each in verdict.findings] == ["electrical"]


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
        ({"network__reset": {"start": 0.001, "width": 2e-5}}, "lengthen a short reset"),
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
