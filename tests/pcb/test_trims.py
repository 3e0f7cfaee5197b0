import re

import numpy as np
import pytest

import analogbss as ab
from analogbss.analysis.check import weight_gap
from analogbss.hardware.costs import MEASURES, cost_of, least_cost
from analogbss.hardware.electrical import electrical_problems
from analogbss.hardware.scaling import schematic_of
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
