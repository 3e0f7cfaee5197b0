import csv
import re

import numpy as np
import pytest

import analogbss as ab
from analogbss.spice import ngspice as runner
from tests.designs import tones


@pytest.mark.parametrize("n", [2, 3])
def test_the_wirings_take_their_numbers_of_multipliers(n):
    sources = [{"kind": "sine", "frequency": 100 + 71 * k} for k in range(n)]
    for wiring, count in ("factored", 3 * n**2 + 2 * n), ("error-first", n**3 + 2 * n**2 + 2 * n):
        parts = ab.parts_list(tones(source=sources, mixing__matrix=np.eye(n).tolist(), network__wiring=wiring))
        assert parts.count("multiplier") == count
        assert parts.count("capacitor") == n**2


def test_the_list_is_that_of_the_netlist_and_so_is_its_current(ngspice):
    design = ab.load("board", {"duration": 0.002, "network.f": "signed-square"})
    parts, deck = ab.parts_list(design), ab.netlist(design, level="opamp", trial=None)
    placed = re.sub(r"(?ms)^\.subckt.*?^\.ends", "", str(deck))
    assert parts.count("op-amp") + parts.count("op-amp") % 2 == len(re.findall(r"^X.* builtin_opamp", placed, re.M))
    assert parts.count("diode") == len(re.findall(r"^D", placed, re.M))
    listed = {name: item.value for item in parts.items if item.unit in ("F", "Ω") for name in item.references}
    assert {
        name: float(value) for name, value in re.findall(r"^([RC]\d+) \S+ \S+ (\S+)", placed, re.M)
    } == pytest.approx(listed)

    deck.B("meter", "meter", 0, v="{i(vee)}")
    measured = runner.simulate(deck, ["meter"], 0.002)[-1, 1]
    assert measured == pytest.approx(parts.supply_current, rel=0.06)  # Loads take the rest.
    assert measured > parts.supply_current - 1e-3  # The reference returns its own to ground.


def test_a_chip_lists_its_cells_and_ideal_parts_name_no_chip():
    chip = ab.parts_list(tones(hardware__parts="ota-c"))
    assert (chip.count("multiplier"), chip.count("resistor"), chip.count("op-amp")) == (16, 0, 0)
    assert 1e-4 < chip.supply_current < 1e-2
    ideal = ab.parts_list(tones())
    assert ideal.count("resistor") > 0
    assert ideal.supply_current is None


def test_the_command_writes_csv_and_keeps_text_as_text(command, tmp_path):
    path = tmp_path / "parts.csv"
    assert command("netlist", "board", "--parts-list", path, "--set", "hardware.multiplier.part==1+1")[0] == 0
    first, *_, total = csv.DictReader(path.read_text(encoding="utf-8").splitlines())
    assert (first["part"], first["count"], first["supply_current_mA"]) == ("'=1+1", "16", "64")
    assert float(total["supply_current_mA"]) > 64
    assert command("netlist", "board", "--parts-list", path, "--out", path)[0] == 2


def test_trims_are_listed_with_their_nodes():
    trims = ["vg1_2.offset", "vg2_1.offset", "y1.resistor.feedback"]
    items = ab.parts_list(ab.load("board", {"hardware.trim": trims})).items
    assert {item.part: item.nodes for item in items if item.kind == "trim"} == {
        "offset": ("vg1_2", "vg2_1"),
        "resistor": ("y1",),
    }
