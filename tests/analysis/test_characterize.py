"""The models here are written from their figures, which `characterize` must find again."""

import json
import math

import pytest

import analogbss as ab
from analogbss.analysis.check import weight_gap
from analogbss.circuit.parts import load_parts

LIBRARY = f""".subckt amp p n vp vn out params: vos=2m
Bin 0 a i={{max(-150u,min(150u,{2 * math.pi * 2e6 * 30e-12}*(v(p,n)+vos)))}}
Ca a 0 30p
Ra a 0 1G
Brail a 0 i={{v(a)-max(v(vn)+1.5,min(v(vp)-2,v(a)))}}
Eout out 0 a 0 1
Ib n 0 80n
Iq vp vn 1.2m
.ends
.subckt mul x y w
Bx a 0 v={{v(x)+30m}}
By b 0 v={{v(y)+30m}}
Bp p 0 v={{max(-9,min(9,(v(a)-0.01*v(a)*v(a)*v(a)/64)*(v(b)+0.005*v(b)*v(b)*v(b)/64)/8-50m))}}
Bs 0 s i={{max(-3m,min(3m,{2 * math.pi * 500e3 * 1e-9}*v(p,s)))}}
Cs s 0 1n
Ew w 0 s 0 1
.ends
* Five transistors. Their gain-bandwidth is gm / (2 pi C), where gm = sqrt(KP W/L Itail).
.subckt ota p n vp vn out
M1 d p t vn nm w=10u l=1u
M2 o n t vn nm w=10u l=1u
M3 d d vp vp pm w=10u l=1u
M4 o d vp vp pm w=10u l=1u
M5 t g vn vn nm w=10u l=1u
Vg g vn 0.7
C1 o 0 10p
E1 out 0 o 0 1
.ends
.model nm nmos(kp=100u vto=0.5 lambda=0.002)
.model pm pmos(kp=50u vto=-0.5 lambda=0.002)
"""
PINS = "in+,in-,vcc,vee,out"
AMP = {"input_offset": 2e-3, "bias_current": 80e-9, "gain_bandwidth": 2e6, "slew_rate": 5e6, "supply_current": 1.2e-3}
MUL = {"unit": 8, "offset": -0.05, "input_offset": 0.03, "nonlinearity": 0.01, "nonlinearity_y": -0.005}


@pytest.fixture
def library(tmp_path, ngspice):
    (tmp_path / "parts.lib").write_text(LIBRARY)
    return tmp_path / "parts.lib"


def test_an_opamp_from_the_command_line(library, command):
    words = "--name", "amp", "--pins", PINS, "--as", "opamp", "--supply", "12V", "--parameter", "vos=-3m"
    status, out, _ = command("characterize", library, *words, "--out", "sets/amp.toml", "--json")
    result = json.loads(out)
    assert status == 0
    assert result["figures"] == pytest.approx(AMP | {"input_offset": -3e-3, "limit": 10}, rel=0.02)
    assert "datasheet" in result["notes"][0]
    parts = load_parts("sets/amp.toml")
    assert (parts.style, parts.supply, parts.integrator.model.parameters) == ("opamp", 12, {"vos": -3e-3})
    assert [rail.mean for rail in parts.summer.limit] == pytest.approx([-10.5, 10], rel=0.01)
    assert parts.input.limit == parts.shaper.limit == parts.summer.limit
    assert ab.simulate(ab.load("board", {"duration": 0.02, "hardware.parts": "sets/amp.toml"})).completed


def test_a_multiplier_and_an_opamp_make_a_board_that_agrees_with_their_deck(library):
    out = library.with_name("both.toml")
    ab.characterize(library, "amp", PINS, "opamp", base="ad633-tl072", out=library.with_name("amp.toml"))
    result = ab.characterize(library, "mul", "x1 y1 out", "multiplier", base=library.with_name("amp.toml"), out=out)
    assert result.figures == pytest.approx(MUL | {"limit": 9, "bandwidth": 500e3, "slew_rate": 3e6}, rel=0.02)
    design = ab.load("board", {"duration": 0.03, "hardware.parts": str(out)})
    assert design.parts.resistor.tolerance == 0.01
    assert weight_gap(ab.simulate(design), ab.simulate(design, "spice", level="opamp")) < 0.004


def test_a_transistor_cell_on_a_low_supply(library):
    tail = 100e-6 / 2 * 10 * 0.2**2
    result = ab.characterize(library, "ota", PINS, "opamp", supply="1.65V")
    wanted = {"gain_bandwidth": math.sqrt(1e-3 * tail) / (2 * math.pi * 10e-12), "slew_rate": tail / 10e-12}
    assert {key: result.figures[key] for key in wanted} == pytest.approx(wanted, rel=0.05)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--pins", "in-,in+,vcc,vee,out"], "order of the pins"),
        (["--pins", "in+,in-,out"], "has 5 pins"),
        (["--name", "ampp"], "Did you mean amp"),
        (["--as", "opam"], "Did you mean opamp"),
        (["--supply", "-5V"], "above zero"),
        (["--supply", "5V", "--from", "ad633-tl072"], "one supply"),
        (["--from", "ota-c"], "opamp style"),
        (["--parameter", "vos"], "a name and a value"),
        (["--out", "parts.lib"], "is an input"),
        (["--out", "parts.txt"], "ends in .toml"),
    ],
)
def test_bad_input_is_explained(library, command, words, message):
    status, _, error = command("characterize", library, "--name", "amp", "--pins", PINS, "--as", "opamp", *words)
    assert (status, library.read_text()) == (2, LIBRARY)
    assert message in error
