import pytest

import analogbss as ab
from analogbss.analysis.check import weight_gap
from analogbss.design.storage import to_toml
from tests.designs import tones

OPAMP = """* A made-up op-amp; its pins are in an order of its own.
.SUBCKT MyAmp out vp vn
+ minus plus trim  ; continued
.include "inner part.lib"
G1 0 mid plus minus 1
R1 mid 0 1e6
C1 mid 0 10n
E1 out 0 mid 0 1
Rt trim 0 1k
.ENDS
.end
"""
MULTIPLIER = ".subckt mul w a b c d params: k={k}\nB1 w 0 v={{k*v(a,b)*v(c,d)}}\n.ends\n"
PINS = ["out", "vcc", "vee", "in-", "in+", "nc"]


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "vendor models"
    folder.mkdir()
    (folder / "my amp.lib").write_text(OPAMP)
    (folder / "inner part.lib").write_text("Rs vp vn 30k\n")
    return folder


def with_amp(folder, **keys):
    return tones(hardware__summer__model={"path": str(folder / "my amp.lib"), "name": "myamp", "pins": PINS} | keys)


@pytest.mark.parametrize(("k", "agrees"), [(1, True), (0.8, False)])
def test_the_vendors_models_are_what_is_simulated(folder, ngspice, k, agrees):
    (folder / "mul.cir").write_text(MULTIPLIER.format(k=k))
    amp = {"path": str(folder / "my amp.lib"), "name": "MYAMP", "pins": PINS}
    design = tones(
        duration=0.05,
        hardware__multiplier__model={"path": str(folder / "mul.cir"), "name": "mul", "pins": "out x1 x2 y1 y2"},
        **{f"hardware__{kind}__model": amp for kind in ("summer", "integrator", "shaper")},
    )
    assert str(ab.netlist(design, level="opamp")).upper().count(" MYAMP") > 16
    assert (weight_gap(ab.simulate(design), ab.simulate(design, "spice", level="opamp")) < 0.01) == agrees


def test_paths_count_from_the_file_that_names_them_and_are_never_overwritten(folder, command):
    (folder / "parts.toml").write_text(f'[summer]\nmodel = {{ path = "my amp.lib", name = "myamp", pins = {PINS} }}')
    for design in tones(hardware__parts=str(folder / "parts.toml")), with_amp(folder):
        (folder.parent / "d.toml").write_text(to_toml(design, folder.parent))
        assert {"my amp.lib", "inner part.lib"} <= {path.name for path in ab.load(folder.parent / "d.toml").files}
        status, _, error = command("netlist", folder.parent / "d.toml", "--out", folder / "inner part.lib")
        assert status == 2
        assert "is an input" in error


@pytest.mark.parametrize("file", ["my amp.lib", "inner part.lib"])
@pytest.mark.parametrize(
    "line",
    [
        ".control\necho hello\n.endc",
        "  .CONTROL",
        "* note\r.control",
        ".controls",
        ".lib unused\n.control\n.endl",
        '.model m filesource(file="data.txt")',
        ".model m d_process(process_file=prog)",
        ".tran 1 2",
        ".include missing.lib",
        ".include .",
        '.include "my amp.lib"',
    ],
)
def test_a_file_that_does_more_than_define_is_refused(folder, file, line):
    (folder / file).write_text(f"{line}\n{(folder / file).read_text()}")
    with pytest.raises(ab.InputError, match=r"hardware\.summer\.model\.path"):
        with_amp(folder)


def test_no_comment_path_or_name_reaches_the_deck(folder):
    path = folder / "odd\n.end.lib"
    path.write_text("*# echo hello\n" + OPAMP)
    deck = str(ab.netlist(with_amp(folder, path=str(path)), level="opamp"))
    assert "hello" not in deck
    assert "odd" not in deck
    assert deck.count(".end\n") == 1


def test_a_section_of_a_library_is_taken_alone(folder):
    (folder / "corners.lib").write_text(".lib slow\nRs vp vn 11k\n.endl\n.lib fast\nRs vp vn 22k\n.endl\n")
    (folder / "inner part.lib").write_text(".lib corners.lib fast\n")
    deck = str(ab.netlist(with_amp(folder), level="opamp"))
    assert "22k" in deck
    assert "11k" not in deck


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"name": "myamp\n.end"}, "Did you mean myamp"),
        ({"pins": PINS[:-1]}, "has 6 pins: out vp vn minus plus trim"),
        ({"pins": ["x1", *PINS[1:]]}, "must name in"),
        ({"pins": ["out\n.end", *PINS[1:]]}, "pins.1"),
    ],
)
def test_a_wrong_name_or_pin_is_named(folder, keys, message):
    with pytest.raises(ab.InputError, match=message):
        with_amp(folder, **keys)
