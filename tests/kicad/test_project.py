"""KiCad itself reads each project, and what it finds there is held to the circuit, the BOM and the deck."""

import csv
import re
import subprocess
import xml.etree.ElementTree as ET

import numpy as np
import pytest

import analogbss as ab
from analogbss.analysis.simulate import board_of
from analogbss.pcb.circuit import circuit_of
from analogbss.pcb.support import HOLD, RESET
from tests.designs import tones

REAL = {"hardware__parts": "ad633-tl072", "duration": 0.01}
TRIMS = [
    "g1.offset",
    "g1.input_offset",
    "fu1_1.offset",
    "fu1_1.input_offset.x",
    "y1.resistor.wx1_1",
    "w1_1.input_offset",
    "f1_sq.gain_error",
    "g2.gain_error",
    "w1_2.capacitor.feedback",
    "x1.input_offset.amp",
]
BOARDS = {
    "feedforward": lambda: tones("feedforward", **REAL, hardware__trim=TRIMS),
    "recurrent": lambda: tones("recurrent", **REAL, network__f="signed-square", network__g="sign"),
    "herault-jutten": lambda: tones(
        "herault-jutten",
        **REAL | {"hardware__parts": "mpy634-opa2277"},
        network__hold={"start": 0.002, "end": 0.004},
        network__reset={"start": 0.005, "width": 0.004},
    ),
    "four": lambda: tones(
        "herault-jutten",
        np.eye(4) * 0.8 + 0.2,
        **REAL,
        source=[{"kind": "sine", "frequency": hertz} for hertz in (310, 127, 203, 471)],
    ),
    "two-microphones": lambda: ab.load("two-microphones").changed({"duration": 0.5}),
}


@pytest.fixture(scope="module", params=BOARDS)
def project(request, installed, tmp_path_factory):
    design, folder = BOARDS[request.param](), tmp_path_factory.mktemp("kicad")
    ab.export(design, "kicad", folder)
    (root,) = folder.glob("*.kicad_pro")

    def kicad(*words):
        command = [installed("kicad-cli"), "sch", *words, root.with_suffix(".kicad_sch").name]
        return subprocess.run(command, cwd=folder, capture_output=True, check=False).returncode

    return design, folder, kicad


def test_kicads_rule_check_finds_no_error(project):
    _, folder, kicad = project
    assert kicad("erc", "--severity-error", "--exit-code-violations", "-o", "erc.txt") == 0, (
        folder / "erc.txt"
    ).read_text()


def test_kicad_the_bom_and_the_deck_hold_the_same_circuit(project):
    design, folder, kicad = project
    assert kicad("export", "netlist", "--format", "kicadxml", "-o", "nets.xml") == 0
    found, circuit = ET.parse(folder / "nets.xml"), circuit_of(board_of(design, level="opamp"), design.stimulus)
    nets = [net for net in found.iter("net") if not net.get("name").startswith("unconnected")]
    pins = {frozenset((node.get("ref"), node.get("pin")) for node in net) for net in nets}
    assert pins == set(map(frozenset, circuit.nets.values()))

    drawn = {each.get("ref"): each for each in found.iter("comp")}
    with (folder / "bom.csv").open(encoding="utf-8") as file:
        bill = {name: row for row in csv.DictReader(file) for name in row["references"].split()}
    assert drawn.keys() == bill.keys()
    for name, row in bill.items():
        assert drawn[name].findtext("value").split()[0] == row["value"].split()[0]
        assert drawn[name].findtext("footprint") == row["footprint"] != ""
    deck = re.sub(r"(?ms)^\.subckt.*?^\.ends", "", str(ab.netlist(design, level="opamp")))
    assert set(re.findall(r"(?m)^(?:\* |[XIVR]??)((?:RV|JP|[RCDQUJ])\d+)[A-Dab]?:? ", deck)) == bill.keys()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"hardware__parts": "ideal"}, "ad633-tl072"),
        ({"hardware__parts": "ota-c"}, "cells on a chip"),
        ({"hardware__multiplier": {"part": "AD633JRZ"}}, "pins of 'AD633JRZ' are not known"),
        ({"hardware__summer": {"part": "TL074"}}, "summer.per_package"),
    ],
)
def test_what_cannot_be_ordered_is_refused(changes, words):
    with pytest.raises(ab.InputError, match=words):
        ab.export(tones("feedforward", **REAL | changes), "kicad")


def test_a_description_stays_text():
    files = ab.export(tones("feedforward", **REAL, description='") (wire ${HOME}\n'), "kicad").files
    assert '") (wire' not in files["feedforward.kicad_sch"].replace('\\"', "")
    assert "${HOME}" not in files["feedforward.kicad_sch"]


def test_the_export_says_what_the_board_needs_from_outside():
    quiet = tones("herault-jutten", [[0.01, 0.006], [0.007, 0.01]], **REAL, hardware__scale={"x1": 400})
    annealed = quiet.changed({"network.anneal": {"start": "2ms", "tau": "3ms", "floor": 0.2}})
    notes = " ".join(ab.export(annealed, "kicad").notes)
    assert "X1_IN has only a follower, so the sensor needs a gain of 400" in notes
    assert "100% until 2 ms and then falls towards 20% with a time constant of 3 ms" in notes


def test_no_logic_input_floats_at_an_open_connector():
    design = BOARDS["herault-jutten"]()
    circuit = circuit_of(board_of(design, level="opamp"), design.stimulus)
    resistors = [set(unit.pins.values()) for unit in circuit.slots if unit.goods.kind == "resistor"]
    assert {HOLD, "0"} in resistors and {RESET, "0"} in resistors
