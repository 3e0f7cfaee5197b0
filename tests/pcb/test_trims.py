import re

import numpy as np
import pytest

import analogbss as ab
from analogbss.analysis.check import weight_gap
from analogbss.circuit.ambient import Ambient
from analogbss.hardware.costs import MEASURES, cost_of, least_cost
from analogbss.hardware.electrical import breaches, electrical_problems
from analogbss.hardware.scaling import schematic_of
from analogbss.pcb.circuit import circuit_of
from analogbss.spice import ngspice as runner
from tests.designs import tones

BOARDS = {
    "tanh": {"network__rule": "herault-jutten"},
    "sign and abs": {"network__rule": "recurrent", "network__f": "signed-square", "network__g": "sign"},
    "front end": {"network__rule": "herault-jutten", "frontend": {"agc": {"release": 0.1}, "gate": -40}},
}


def real(board="tanh", **changes):
    return tones(duration=0.003, hardware__parts="ad633-tl072", network__rate=60, **BOARDS[board] | changes)


def with_every_trim(design):
    return design.changed({"hardware.trim": [".".join(error) for error in schematic_of(design).trimmable()]})


@pytest.mark.parametrize("board", BOARDS)
def test_every_trim_has_a_trimmer_and_a_step(board):
    design = with_every_trim(real(board))
    files = ab.export(design, "kicad").files
    steps = [line.partition(" ")[2].partition(": ") for line in files["trims.txt"].splitlines()[1:]]
    assert {error for errors, _, _ in steps for error in errors.split(", ")} == set(design.hardware.trim)
    assert sorted(re.search(r"turn (RV\d+)", how)[1] for _, _, how in steps) == sorted(
        re.findall(r"RV\d+", files["bom.csv"])
    )
    assert set(re.findall(r"JP\d+", files["trims.txt"])) == set(re.findall(r"JP\d+", files["bom.csv"]))
    assert electrical_problems(design, [ab.simulate(design)]) == []
    assert all(least_cost(design, each) <= cost_of(ab.parts_list(design), each) for each in MEASURES)


@pytest.mark.parametrize("board", ["sign and abs", "front end"])
def test_the_trimmers_networks_add_no_error(board, ngspice):
    design = with_every_trim(real(board))
    blocks, spice = (ab.simulate(design, engine, level="opamp", trial=1) for engine in ("blocks", "spice"))
    assert weight_gap(blocks, spice) < 0.01


def test_a_multipliers_trimmer_moves_its_gain_past_its_spread_either_way(ngspice):
    design = real(hardware__trim=["f1_sq.gain_error"], hardware__multiplier={"noise": 0})
    deck, gains = str(ab.netlist(design, level="opamp", trial=None)), []
    (line,) = re.findall(r"(?m)^RV1a .*$", deck)
    for ohms in (1e-3, float(line.split()[-1]), 1e3):
        turned = deck.replace(line, f"{line.rpartition(' ')[0]} {ohms}")
        _, y, square = runner.simulate(turned, ["y1", "f1_sq"], 0.003).T
        gains.append(10 * np.abs(square).max() / np.abs(y).max() ** 2)
    assert gains[1] == pytest.approx(1, abs=5e-4)
    assert gains[0] < 1 - 5 * 0.0025 and gains[2] > 1 + 5 * 0.0025


def test_a_package_is_listed_as_it_is_given():
    listed = ab.parts_list(real(hardware__multiplier={"package": "PDIP"}, hardware__resistor={"package": "axial"}))
    assert {item.package for item in listed.items if item.kind == "multiplier"} == {"PDIP"}
    assert "axial" in {item.package for item in listed.items if item.kind == "resistor"}


def bipolar(*trims, **changes):
    """Its integrators draw a current, and have no other offset."""
    parts = {"bias_current": "2uA", "input_offset": 0, "input_offset_drift": 0, "leakage": 0}
    return real(hardware__integrator=parts, hardware__trim=list(trims), **changes)


def test_a_null_reaches_a_large_bias_current():
    design = bipolar("w1_2.bias_current")
    ohms = {unit.name: unit.goods.value for unit in circuit_of(schematic_of(design).nominal, design.stimulus).slots}.get
    reach = 10 * ohms("w1_2__null_shunt") / (ohms("w1_2__null_shunt") + ohms("w1_2__null_series"))
    assert 0.02 < 2e-6 * ohms("w1_2__in1") < reach


def test_a_nulled_bias_current_still_grows_with_heat():
    plain, trimmed = (schematic_of(bipolar(*trims)) for trims in ((), ["w1_2.bias_current"]))
    cool, hot = (trimmed.drawn(0, 1, Ambient(temperature=degrees))["w1_2"] for degrees in (25.0, 35.0))
    untrimmed = plain.drawn(0, 1)["w1_2"].droop
    assert (cool.offset + cool.droop) / untrimmed == pytest.approx(0, abs=0.005)
    assert (hot.offset + hot.droop) / untrimmed == pytest.approx(1, abs=0.01)


def test_a_nulled_bias_current_still_drains_a_held_weight(ngspice):
    """The null acts through the input resistors, which a hold cuts off."""
    design = bipolar("w1_2.bias_current", network__hold={"start": 0.002})
    blocks, spice = (ab.simulate(design, engine, level="opamp") for engine in ("blocks", "spice"))
    weight, held = blocks.board["w1_2"], blocks.t > 0.0022
    slope = np.polyfit(spice.t[held], spice.weights[held, 0, 1] * weight.scale, 1)[0]
    assert abs(slope) == pytest.approx(2e-6 / weight.feedback, rel=0.02)
    assert weight_gap(blocks, spice) < 0.01


def test_a_trimmed_feedback_resistor_still_loads_its_amplifier():
    design = real(hardware__node={"y1": {"output_current": "10uA"}})
    plain, trimmed = (
        breaches(each, ab.simulate(each))[0].allowed
        for each in (design, design.changed({"hardware.trim": ["y1.resistor.feedback"]}))
    )
    assert 0.85 * plain < trimmed <= plain
