import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import analogbss as ab
from analogbss.design import examples
from analogbss.design.storage import to_toml
from tests.designs import tones


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"network.rat": 5}, "network.rat: unknown key. Did you mean rate?"),
        ({"netwrk.rate": 5}, "netwrk: unknown key. Did you mean network?"),
        ({"network.rule": "recurent"}, "network.rule: 'recurent' is unknown. Did you mean recurrent?"),
        ({"network.rule": None}, "network.rule: is missing. Choose from"),
        ({"network.rate": 0}, "network.rate: must be above zero"),
        ({"network.f": "cubic"}, "network.f: 'cubic' is not a shape. Did you mean cube?"),
        ({"network.f.exponent": 2}, "network.f.kind: is missing"),
        ({"network.f": {"kind": "power", "exponent": 9}}, "network.f.exponent: must be less than or equal to 5"),
        ({"network.target": [1]}, "network.target: needs 2 entries"),
        ({"network.initial": [[1]]}, "network.initial: must be 2 by 2"),
        ({"duration": None}, "duration: is missing"),
        ({"source.2.frequency": "10V"}, "source.2.frequency: '10V' has the wrong unit"),
        ({"source.2.frequency": None}, "source.2.frequency: is missing"),
        ({"source.3.frequency": 1}, "from 1 to 2"),
        ({"source.1": {"kind": "file", "path": "none.wav"}}, "source.1: "),
        ({"mixing.matrix.2.1": float("nan")}, "mixing.matrix.2.1: nan is not a finite number"),
        ({"mixing.matrix": [[1, 2], [3]]}, "mixing.matrix: row 2 has 1 entries"),
        ({"mixing.matrix": [[1], [2]]}, "mixing.matrix: has 1 columns for 2 sources"),
        ({"mixing": None}, "mixing.matrix: is missing"),
        ({"recording.path": "a.csv"}, "recording: stands in place of"),
        (
            {"hardware.parts": "rail"},
            "hardware.parts: 'rail' is neither a shipped set nor a .toml file. Did you mean rails?",
        ),
        ({"hardware.integrator.limit": [1, 5]}, "hardware.integrator.limit: must be [low, high], with 0 V between"),
        ({"hardware.summer.bandwidth": "1M"}, "hardware.summer.bandwidth: '1M' is ambiguous"),
        ({"hardware.summer.offset": {"sigma": "5%"}}, "hardware.summer.offset.sigma: is a share of the mean"),
        ({"hardware.node.w12.limit": 1}, "hardware.node.w12: this network has no such block. Did you mean w1_2?"),
        ({"hardware.node.y1.leakage": 1}, "hardware.node.y1.leakage: is not a figure of summers"),
        ({"hardware.scale": 3}, 'hardware.scale: must be "auto", or a table'),
        ({"format": 2}, "format: must be 1"),
    ],
)
def test_a_fault_names_its_key_and_remedy(changes, message):
    with pytest.raises(ab.InputError) as fault:
        tones().changed(changes)
    assert message in str(fault.value)


def test_a_file_as_windows_saves_it_and_in_any_case(tmp_path):
    text = examples.example("recurrent").read_text()
    text = (
        text.replace("[network]", "[Network]")
        .replace('rule = "recurrent"', 'RULE = "Recurrent"')
        .replace("sine", "Sine")
    )
    (tmp_path / "mine.toml").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    assert ab.load(tmp_path / "mine.toml", {"network.rate": 5}) == ab.load("recurrent", {"network.rate": 5})


@pytest.mark.parametrize("name", examples.names())
def test_a_design_survives_being_written_and_sent(name, tmp_path):
    design = ab.load(name)
    (tmp_path / "copy.toml").write_text(to_toml(design), encoding="utf-8")
    assert ab.load(tmp_path / "copy.toml") == design == pickle.loads(pickle.dumps(design))


def test_paths_count_from_the_design_file(tmp_path):
    (tmp_path / "parts.toml").write_text("[summer]\nlimit = 3\n")
    (tmp_path / "a.csv").write_text("time,a,b\n0,1,2\n1,3,4\n2,5,0\n")
    text = '[network]\nrule = "recurrent"\n[recording]\npath = "a.csv"\ngain = 2\n[hardware]\nparts = "parts.toml"\n'
    (tmp_path / "d.toml").write_text(text)
    design = ab.load(tmp_path / "d.toml")
    assert design.parts.summer.limit[1].mean == 3
    np.testing.assert_array_equal(design.stimulus.inputs([0.5]), [[4, 6]])


@pytest.mark.parametrize(
    ("line", "cause"),
    [('duration =\xa0"1s"', "no-break space"), ("duration = “1s”", "quotation mark"), ("```toml", "backticks")],
)
def test_a_pasted_character_is_named(tmp_path, line, cause):
    (tmp_path / "d.toml").write_text(line + "\n", encoding="utf-8")
    with pytest.raises(ab.InputError, match=cause):
        ab.load(tmp_path / "d.toml")


@pytest.mark.parametrize(
    ("short", "changes", "long"),
    [
        ({"hold": 0.1}, {"network.hold.end": 0.2}, {"hold": {"start": 0.1, "end": 0.2}}),
        ({"reset": 0.1}, {"network.reset.every": 0.2}, {"reset": {"start": 0.1, "every": 0.2}}),
        ({"f": ["tanh", "cube"]}, {"network.f.1.gain": 2}, {"f": [{"kind": "tanh", "gain": 2}, "cube"]}),
    ],
)
def test_a_short_form_keeps_its_meaning_when_a_key_is_set_inside_it(short, changes, long):
    def loaded(keys, more):
        return ab.load("recurrent", {f"network.{key}": value for key, value in keys.items()} | more)

    assert loaded(short, changes) == loaded(long, {})


def test_a_rules_parameter_is_never_taken_for_a_file(tmp_path):
    equations = "W(0) = I\ny = W @ x\ndW/dt = -eta * response * W"
    text = to_toml(tones(network={"rule": "custom", "equations": equations, "parameters": {"response": 0.125}}))
    (tmp_path / "d.toml").write_text(text.replace("0.125", '"2ms"'))
    assert ab.load(tmp_path / "d.toml").network.parameters == {"response": 0.002}


def test_a_design_cannot_be_changed_in_place():
    with pytest.raises(ValueError, match="frozen"):
        tones().network.rate = 3


KEYS = ["duration", "seed", "network", "network.f", "network.anneal", "network.initial", "network.hold", "source"]
KEYS += ["source.1", "source.1.phase", "mixing.matrix", "mixing.noise", "hardware.scale", "hardware.summer.limit"]
KEYS += ["hardware.multiplier.offset", "hardware.node", "hardware.parts", "discrete.step", "network.reset", "spec"]
ANYTHING = st.recursive(
    st.booleans() | st.integers() | st.floats() | st.text(max_size=6) | st.sampled_from(["1ms", "auto", "tanh", "5%"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["kind", "mean", "sigma", "tau", "y1"]), inner)
    ),
    max_leaves=5,
)


@settings(max_examples=400, deadline=None, derandomize=True)
@given(st.sampled_from(KEYS), ANYTHING)
def test_any_value_gives_a_design_or_an_error_that_names_a_key(key, value):
    try:
        assert tones().changed({key: value}).stimulus.period > 0
    except ab.InputError as error:
        assert str(error).startswith(
            ("duration", "seed", "network", "source", "mixing", "hardware", "discrete", "spec")
        )
