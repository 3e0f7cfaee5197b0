"""Makers' models in a deck. Those written here have closed forms."""

import re
import subprocess

import numpy as np
import pytest

import analogbss as ab
from analogbss.analysis.check import weight_gap
from analogbss.analysis.simulate import board_of
from analogbss.circuit.vendor import VendorModel
from analogbss.engines.spice import deck_of
from analogbss.spice import models
from analogbss.spice import ngspice as runner
from analogbss.spice.deck import Deck
from analogbss.spice.dialects import DIALECTS
from tests.designs import tones

PSPICE = """.SUBCKT AMP P N VP VN OUT PARAMS: GM=1m
G1 0 A VALUE={LIMIT(GM*V(P,N)*(1+0*TEMP),-1m,1m)}
R1 A 0 QUIET 100MEG
C1 A 0 50p
E1 OUT 0 VALUE={IF(V(A)>V(VP),V(VP),IF(V(A)<V(VN),V(VN),V(A)))}
S1 A VP A VP CLAMP
.MODEL QUIET RES(T_ABS=-273.15)
.MODEL CLAMP VSWITCH(RON=1 ROFF=1E12 VON=0.2 VOFF=0.1)
.ENDS
"""
# out = trim * k * x * y * r / 1k, through a helper of each kind.
NAMESAKE = """.param k={k} r={r}
.func times(a,b) {{a*b}}
.model r r(r={{r}})
.subckt core a b p
B1 0 p i={{times(v(a),v(b))*k/1k}}
R1 p 0 r
.ends core
.subckt mul a b p params: trim=1
X1 a b q core
E1 p 0 q 0 {{trim}}
.ends mul
"""


def model(folder, text, name="mul", pins="x1 y1 out", file="part.lib", **keys):
    (folder / file).write_bytes(text if isinstance(text, bytes) else text.encode())
    return {"path": str(folder / file), "name": name, "pins": pins, **keys}


def products(*chips):
    """What each chip makes of 2 V and 3 V."""
    deck = Deck("products")
    deck.V("x", "x", 0, 2)
    deck.V("y", "y", 0, 3)
    for k, (chip, inverts) in enumerate(chips):
        models.add_multiplier(deck, f"m{k}", VendorModel(**chip), "x", "y", f"out{k}", inverts)
    deck.commands.append(".tran 1 2")
    return runner.simulate(deck, [f"out{k}" for k in range(len(chips))], 2)[-1, 1:]


def test_namesakes_parameters_and_a_single_ended_multiplier(tmp_path, ngspice):
    first = model(tmp_path, NAMESAKE.format(k=0.1, r=1000))
    second = model(tmp_path, NAMESAKE.format(k=0.2, r=3000), file="other.lib")
    chips = (first, False), (second, False), (first, True), (second | {"parameters": {"TRIM": "500m"}}, True)
    assert products(*chips) == pytest.approx([0.6, 3.6, -0.6, -1.8], rel=1e-3)


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_one_subcircuit_comes_out_of_a_library_with_faults_elsewhere(tmp_path, ngspice, encoding):
    others = ".subckt bad a b\nR1 a b 1k\xb0\nA1 a b d_process\n.ends\n\xff\x00\n.model odd d(is=1\xa7)\n"
    many = "".join(f".subckt part{k} a b\nR1 a b 1k\n.ends\n" for k in range(500))
    text = others + many + NAMESAKE.format(k="100000\xb5", r=1000) + ".subckt cut a b\n"
    chip = model(tmp_path, text.encode(encoding))
    assert products((chip, False)) == pytest.approx([0.6], rel=1e-3)
    deck = str(ab.netlist(tones(hardware__multiplier__model=chip), level="opamp"))
    assert not re.search("part1|bad|odd|d_process", deck)
    with pytest.raises(ab.InputError, match=r"Line 2 of .* strange characters"):
        tones(hardware__multiplier__model=chip | {"name": "bad"})


@pytest.mark.parametrize("line", [".control", "A1 a b m\n.model m d_process(process_file=prog)", ".tran 1 2"])
def test_a_helper_that_does_more_than_define_is_refused(tmp_path, line):
    text = NAMESAKE.format(k=1, r=1).replace(".ends core", f"{line}\n.ends core")
    with pytest.raises(ab.InputError, match="Remove"):
        tones(hardware__multiplier__model=model(tmp_path, text))


@pytest.mark.parametrize(("parameters", "message"), [({"trm": 1}, "Did you mean trim"), ({"trim": "{x}"}, "quantity")])
def test_a_wrong_parameter_is_named(tmp_path, parameters, message):
    with pytest.raises(ab.InputError, match=message):
        tones(hardware__multiplier__model=model(tmp_path, NAMESAKE.format(k=1, r=1), parameters=parameters))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_no_dialect_rewrites_a_model(tmp_path, dialect):
    text = ".subckt mul a b p\nB1 p 0 V={0.04+0.06}*V(a)*V(b)\n.ends\n"
    design = tones(hardware__multiplier__model=model(tmp_path, text))
    assert text in str(ab.netlist(design, level="opamp", dialect=dialect))


def test_pspice_syntax_runs_from_power_on_and_by_the_command_in_the_header(tmp_path, ngspice):
    amp = model(tmp_path, PSPICE, "amp", "in+ in- vcc vee out")
    design = tones(duration=0.02, hardware__summer__model=amp, hardware__integrator__model=amp)
    assert weight_gap(ab.simulate(design), ab.simulate(design, "spice", level="opamp")) < 0.01
    ab.netlist(design.changed({"duration": 0.002}), level="opamp").save(tmp_path / "deck.cir")
    _, *words = re.search("Run it with: (.*)", (tmp_path / "deck.cir").read_text())[1].split()
    subprocess.run([ngspice, *words[:-1], "deck.cir"], cwd=tmp_path, check=True, capture_output=True, timeout=60)
    for plain in ab.netlist(design), ab.netlist(tones(), level="opamp"):
        assert not re.search("ngbehavior|uic", str(plain))


@pytest.mark.parametrize("most_inline", [10, 100_000])
def test_the_rest_of_a_deck_means_the_same_to_pspice(ngspice, monkeypatch, most_inline):
    kinds = ["square", "triangle", "sawtooth"]
    sources = [{"kind": kind, "frequency": 300 + 70 * k} for k, kind in enumerate(kinds)]
    sources += [{"kind": "chirp", "frequency": 100, "final_frequency": 300}, {"kind": "noise", "bandwidth": "30kHz"}]
    design = tones(
        "recurrent",
        duration=0.0008,
        source=sources,
        mixing__matrix=np.random.default_rng(0).uniform(0, 0.4, (2, 5)).tolist(),
        hardware__parts="ad633-tl072",
        hardware__scale={"auto": False},
        network__hold=0.0006,
        network__reset=0.0002,
        network__anneal={"tau": 0.01},
    )
    deck = deck_of(design, board_of(design, level="opamp"), "opamp", most_inline)
    usual = runner.simulate(deck, ["w1_1", "w1_2", "y1"], 0.0008)[-1]
    monkeypatch.setattr(Deck, "holds_models", True)
    assert runner.simulate(deck, ["w1_1", "w1_2", "y1"], 0.0008)[-1] == pytest.approx(usual, rel=1e-6)


def test_a_present_day_model_runs_in_an_integrator(data, ngspice):
    amp = {"path": str(data / "models" / "OPA171.txt"), "name": "OPA171", "pins": "in+ in- vcc vee out"}
    design = tones(duration=0.005, hardware__integrator__model=amp)
    deck = ab.simulate(design, "spice", level="opamp")
    assert weight_gap(ab.simulate(design), deck) < 0.01
    assert not deck.saturation
