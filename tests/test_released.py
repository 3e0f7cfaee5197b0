"""Files of format 1 open whole.

The files in released/ were shipped or saved by version 0.1.0, and between them use every key that it had.
expected.json holds what that version read from each file, defaults included, and what it computed. Never regenerate it.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import analogbss as ab
from analogbss.circuit.parts import load_parts
from analogbss.design.storage import to_toml
from analogbss.learners.model import Model

FOLDER = Path(__file__).with_name("released")
EXPECTED = json.loads((FOLDER / "expected.json").read_text(encoding="utf-8"))


def leaves(value, key=""):
    """Each plain value by its dotted key, with a file's name in place of its path."""
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value, 1)
        return {name: leaf for step, each in items for name, leaf in leaves(each, f"{key}.{step}").items()}
    return {key: Path(value).name if ".path" in key or key == ".hardware.parts" else value}


def assert_holds(table, expected):
    found, wanted = leaves(table.model_dump(mode="json", exclude_none=True)), leaves(expected)
    assert {key: found.get(key) for key in wanted} == wanted


@pytest.mark.parametrize("name", EXPECTED["designs"])
def test_a_design_keeps_its_keys_its_nodes_and_its_inputs(name, tmp_path):
    design, expected = ab.load(FOLDER / "designs" / f"{name}.toml"), EXPECTED["designs"][name]
    assert_holds(design, expected["keys"])
    assert set(expected["nodes"].split()) <= design.diagram.by_name.keys()
    if name != "noise":  # Each seed now gives another waveform, as the changelog says.
        t = design.stimulus.duration * np.array([0.137, 0.411, 0.873])
        np.testing.assert_allclose(design.stimulus.inputs(t), expected["inputs"], rtol=1e-7, atol=1e-9)

    (tmp_path / "again.toml").write_text(to_toml(design, tmp_path), encoding="utf-8")
    assert_holds(ab.load(tmp_path / "again.toml"), expected["keys"])


@pytest.mark.parametrize("name", EXPECTED["parts"])
def test_a_parts_file_keeps_its_values(name):
    assert_holds(load_parts(str(FOLDER / "parts" / f"{name}.toml")), EXPECTED["parts"][name])


@pytest.mark.parametrize("name", EXPECTED["models"])
def test_a_model_gives_the_same_outputs_and_is_saved_as_it_was(name, tmp_path):
    path, expected = FOLDER / "models" / f"{name}.json", EXPECTED["models"][name]
    model = Model.load(path)
    np.testing.assert_allclose(model.run(expected["inputs"]), expected["outputs"], rtol=1e-10)
    model.save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_bytes()) == json.loads(path.read_bytes())
