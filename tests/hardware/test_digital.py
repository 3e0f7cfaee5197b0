"""The exported C and Verilog, built and run against the fixed-point engine's vectors."""

import dataclasses
import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import analogbss as ab
from analogbss.engines import datapath, fixed
from analogbss.hardware import digital
from tests.designs import RULES, tones

LANGUAGES = ("c", "verilog")
STRICT = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror"]
SANITIZED = ["-fsanitize=undefined", "-fno-sanitize-recover=all"]
CONTROLS = {
    "anneal": {"tau": 0.03, "floor": 0.2},
    "hold": {"start": 0.005, "end": 0.009},
    "reset": {"start": 0.02, "width": 5e-3},
}
# Its names are keywords of C and of Verilog, and one of its inputs goes unused.
CANCELLER = """
wire(0) = zeros(2)
int(0) = 0
dint/dt = (x[2] - int) / 0.001
mode = [x[2], int]
y = x[1] - wire @ mode
dwire/dt = eta * (sign(y) * mode + 0.01 * abs(y) - 0.003)
"""


def design_of(rule, channels=2, network=(), description="", **discrete):
    return ab.Design(
        description=description,
        duration=0.04,
        network={"rule": rule, **dict(network)},
        source=[{"kind": "sine", "frequency": f, "phase": f, "amplitude": 0.8} for f in (310, 127, 211)[:channels]],
        mixing={"matrix": np.array([[1, 0.6, 0.2], [0.7, 1, -0.3], [0.1, 0.4, 1]])[:channels, :channels]},
        discrete={"step": 2e-4, **discrete},
    )


def call(folder, *words):
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, timeout=120, check=False)
    return done.returncode, done.stdout + done.stderr


@pytest.fixture(params=LANGUAGES)
def language(request):
    return request.param


@pytest.fixture
def build(language, installed, tmp_path):
    """Builds what is in the folder, with no warning, and gives a function that runs the bench."""

    def built():
        if language == "c":
            words, bench = [installed("cc"), *STRICT, *SANITIZED, *tmp_path.glob("*.c")], ["./a.out"]
        else:
            words, bench = [installed("iverilog"), "-g2012", *tmp_path.glob("*.v")], [installed("vvp"), "a.out"]
        assert call(tmp_path, *words) == (0, "")
        return lambda: call(tmp_path, *bench)

    return built


@pytest.fixture
def matches(language, build, tmp_path):
    def check(design):
        result = ab.export(design, language, tmp_path)
        assert build()() == (0, "PASS: 201 steps match bit for bit\n")
        rows = np.array([line.split() for line in result.files["vectors.hex"].splitlines()[1:]])
        assert len(set(rows[:, -2])) > 5
        return result, rows

    return check


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(("channels", "rounding"), [(2, "nearest"), (3, "truncate")])
def test_every_rule_matches_through_overflow_hold_reset_and_annealing(rule, channels, rounding, matches):
    design = design_of(rule, channels, CONTROLS, bits=14, guard_bits=3, rounding=rounding, range=1)
    result, rows = matches(design)
    assert {int(mode) for mode in rows[:, 0]} == {0, 1, 2}
    assert any("saturates" in note for note in result.notes)


def test_a_rule_from_equations_matches(matches):
    controls = CONTROLS | {"anneal": {"tau": 0.03, "by": "switch"}, "equations": CANCELLER, "rate": 200}
    matches(design_of("custom", 3, controls, bits=12, rounding="truncate", range=1))


def test_the_longest_words_match_in_a_loop_that_swaps_rows(matches):
    matches(design_of("recurrent", network={"initial": [[-0.6, -0.9], [1.1, 0]]}, bits=32, guard_bits=12))


def test_words_that_differ_by_role_match_and_text_stays_text(matches):
    text = 'µ */ x /* `include "a" \n#error\r synthesis translate_off \u202e {{ 1 }} ??/\\'
    result, _ = matches(design_of("recurrent", 3, description=text, bits=18, input_bits=12, update_bits=9))
    for name, source in result.files.items():
        assert [line[:11] for line in source.splitlines() if "#error" in line] == ["// Design: "] * ("hex" not in name)


def test_a_bench_fails_on_any_fault_in_its_vectors(language, build, tmp_path):
    ab.export(design_of("feedforward", network={"g": "linear"}, bits=14), language, tmp_path)
    bench, path = build(), tmp_path / "vectors.hex"
    header, *rows = [line.split() for line in path.read_text().splitlines()]

    def status(rows):
        path.write_text("".join(" ".join(row) + "\n" for row in [header, *rows]))
        return bench()[0]

    def flipped(step, column, bit):
        changed = [list(row) for row in rows]
        changed[step][column] = f"{int(rows[step][column], 16) ^ 1 << bit:04x}"
        return changed

    assert status(rows) == 0
    faults = [flipped(step, column, 0) for step in (0, -1) for column in range(3, 9)]
    faults += [flipped(9, 0, 0), flipped(9, 1, 9), flipped(9, 3, 13), flipped(9, 3, 15)]
    faults += [rows[:-1], [], [*rows, rows[0][:2]], [*rows, ["oops"]], [*rows[:-1], [*rows[-1][:-1], "xxxx"]]]
    assert [status(fault) for fault in faults] == [1] * len(faults)
    path.unlink()
    assert bench()[0] == 1


def test_an_unstable_loop_is_flagged_at_the_engines_step(language, build, tmp_path):
    design = design_of("herault-jutten", network={"rate": 3000, "g": "linear"}, bits=10, range=4)
    vectors = fixed.vectors(design, datapath.build(design, 2e-4, 10, datapath.node_peaks(design)), 200)
    assert 0 < len(vectors.values) < 200
    longer = dataclasses.replace(vectors, values=np.vstack([vectors.values, vectors.values[-1]]))
    for name, text in digital.sources(design, longer, language).items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    status, said = build()()
    assert (status, f"step {len(vectors.values)}: the loop is unstable" in said) == (1, True)


def test_yosys_makes_no_latch_and_its_netlist_passes_the_bench(installed, tmp_path):
    design = design_of("herault-jutten", network={"f": "linear", "g": "sign"}, bits=4, guard_bits=4, step=2e-3)
    ab.export(design, "verilog", tmp_path)
    # The netlist is kept while its cells are still whole words, since single gates are slow to simulate.
    synth = "synth -top network -noabc -noalumacc -run"
    script = f"read_verilog network.v bench.v; {synth} :fine; write_verilog cells.v; {synth} fine:; check -assert"
    status, log = call(tmp_path, installed("yosys"), "-p", script)
    assert (status, "$_DLATCH" in log) == (0, False)
    assert sum(map(int, re.findall(r"\$_S?DFF\w+ +(\d+)", log))) == 2 * 8
    assert call(tmp_path, installed("iverilog"), "-g2012", "cells.v", "bench.v")[0] == 0
    assert call(tmp_path, installed("vvp"), "a.out") == (0, "PASS: 21 steps match bit for bit\n")


def test_a_design_with_no_bits_is_told_what_it_got(command):
    status, out, _ = command("export", "feedforward", "--set", "duration=0.05", "--to", "C", "--out", "dsp", "--json")
    result = json.loads(out)
    assert (status, sorted(result["files"])) == (0, sorted(path.name for path in Path("dsp").iterdir()))
    bits = re.search(r"no discrete.bits, so words have (\d+) bits", " ".join(result["notes"]))[1]
    assert "no discrete.step" in result["notes"][0]
    assert f"NETWORK_X1_BITS = {bits}," in Path("dsp/network.h").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["feedforward", "--to", "vhdl"], "verilog"),
        (["feedforward", "--to", "c", "--set", "frontend.agc=true"], "gain control"),
        (["feedforward", "--to", "c", "--set", "discrete.input_bits=12"], "needs discrete.bits"),
    ],
)
def test_what_cannot_be_exported_writes_nothing(command, words, message):
    status, _, err = command("export", *words, "--out", "dsp")
    assert (status, message in err, Path("dsp").exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("settings", "cause", "keys"),
    [
        (["spec.agreement=1e-6"], "Even a step of", "discrete.step and discrete.bits"),
        (["discrete.step=1ms"], "The step of 1 ms misses", "discrete.bits"),
        (["discrete.step=100us", "discrete.range=0.25"], "No word length meets", "discrete.bits"),
        (["discrete.bits=6"], "words miss the spec", "discrete.step"),
        (["discrete.bits=18", "discrete.weight_bits=6"], "words miss the spec", "discrete.step"),
    ],
)
def test_a_search_that_fails_writes_nothing(command, settings, cause, keys):
    words = [f"--set={each}" for each in ("duration=0.02", *settings)]
    status, _, err = command("export", "feedforward", *words, "--to", "c", "--out", "dsp")
    said = " ".join(err.split())
    assert (status, Path("dsp").exists()) == (1, False)
    assert cause in said
    assert said.endswith(f"To export it even so, set {keys}.")


def test_words_that_are_long_enough_get_a_step():
    notes = ab.export(tones(duration=0.02, discrete={"bits": 18}), "c").notes
    assert [note for note in notes if "sets no" in note] == [notes[0]]
    assert "no discrete.step" in notes[0]


def test_one_file_that_cannot_be_written_stops_them_all(tmp_path):
    (tmp_path / "vectors.hex").mkdir()
    with pytest.raises(ab.InputError, match="is a folder"):
        ab.export(tones(duration=0.02, discrete={"step": 2e-4, "bits": 12}), "c", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["vectors.hex"]
