"""Neither LTspice nor Xyce is run. Their decks are held to the syntax of their manuals, and to ngspice's circuit."""

import re

import numpy as np
import pytest

import analogbss as ab
from analogbss.analysis.simulate import board_of
from analogbss.engines.spice import deck_of
from analogbss.spice import ngspice as runner
from analogbss.spice.levels import LEVELS
from tests.designs import tones

FUNCTIONS = {"v", "i", "abs", "exp", "floor", "max", "min", "sgn", "sin", "sqrt", "tanh"}
COMMANDS = {".title", ".subckt", ".ends", ".model", ".param", ".global", ".ic", ".options", ".tran", ".end"}
SOURCES = [
    {"kind": "sine", "frequency": 310},
    {"kind": "square", "frequency": 127},
    {"kind": "triangle", "frequency": 211},
    {"kind": "sawtooth", "frequency": 53},
    {"kind": "pulse", "delay": 0.001, "width": 0.002},
    {"kind": "am", "frequency": 271, "modulation": 20},
    {"kind": "chirp", "frequency": 100, "final_frequency": 300},
    {"kind": "noise", "bandwidth": "20kHz"},
]


@pytest.fixture(scope="module")
def design():
    matrix = np.random.default_rng(0).uniform(0, 0.3, (2, len(SOURCES))).tolist()
    controls = {"network__hold": 0.008, "network__reset": 0.004, "network__anneal": {"tau": 0.01}}
    return tones("recurrent", duration=0.01, source=SOURCES, mixing__matrix=matrix, **controls)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("dialect", ["ltspice", "xyce"])
def test_a_deck_keeps_to_what_the_manual_has(design, dialect, level):
    parts = "ota-c" if level == "transistor" else "ad633-tl072"
    text = str(ab.netlist(design.changed({"hardware.parts": parts}), level=level, dialect=dialect)).replace("\n+", " ")
    lines = [line for line in text.lower().splitlines() if line and line[0] != "*"]
    assert {line.split()[0] for line in lines if line[0] == "."} <= COMMANDS
    assert {line[0] for line in lines} <= set(".bcdefgimqrvx")
    for expression in (line.partition("=")[2] for line in lines if line[0] == "b"):
        assert set(re.findall(r"([a-z_]+)\(", expression)) <= FUNCTIONS
        assert not re.search(r"\^|\*\*", expression)
        assert bool(re.fullmatch(r"\{[^{}]*\}", expression)) if dialect == "xyce" else "{" not in expression
    assert not any(re.match(r"\.ic v\([^)]*\.", line) for line in lines)
    options = [line for line in lines if line.startswith(".options")]
    if dialect == "xyce":
        assert all(line.split()[1] in ("timeint", "device") for line in options)
        assert "PWL(" not in text
    else:
        assert "plotwinsize=0" in options[0]
        assert "SIN(" not in text


def test_the_ltspice_deck_is_the_same_circuit(design, ngspice):
    """ngspice reads this dialect too."""
    finals = [
        runner.simulate(ab.netlist(design, level="opamp", dialect=dialect), ["w1_1", "w1_2"], 0.01)[-1]
        for dialect in ("ngspice", "ltspice")
    ]
    assert finals[1] == pytest.approx(finals[0], rel=0.01)


@pytest.mark.parametrize(("dialect", "pattern"), [("ltspice", r"PWL file=(\S+)"), ("xyce", r'PWL FILE "(\S+)"')])
def test_a_long_wave_is_read_from_a_file_beside_the_deck(design, tmp_path, dialect, pattern):
    deck_of(design, board_of(design), "behavioral", 100, dialect).save(tmp_path / "deck.cir")
    times, values = np.loadtxt(tmp_path / re.search(pattern, (tmp_path / "deck.cir").read_text())[1]).T
    inside = times < 0.01
    assert values[inside] == pytest.approx(design.stimulus.source_values(times[inside])[:, -1], abs=1e-6)


def test_the_command_takes_a_dialect(command):
    assert ".options timeint" in command("netlist", "feedforward", "--dialect", "Xyce")[1]
    status, _, error = command("netlist", "feedforward", "--dialect", "ltspise")
    assert status == 2
    assert "Did you mean ltspice" in error
