import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import analogbss as ab
from analogbss.design import examples

SHORT = ("--set", "duration=0.5")
SPREAD = ("--set", "hardware.multiplier.offset={sigma='0.5mV'}")


LONG = ("heartbeats", "two-microphones")  # A whole check takes a minute, and .ci/run makes it.
PLAIN_SEPARATORS = ("feedforward", "recurrent", "herault-jutten", "saturation", "board", "chip")


@pytest.mark.parametrize("name", PLAIN_SEPARATORS)
def test_every_plain_separator_passes_but_the_one_that_shows_saturation(name, ngspice):
    verdict = ab.check(ab.load(name))
    assert verdict.passed == (name != "saturation")
    assert verdict.agreement["blocks-spice"] < 0.01


@pytest.mark.parametrize("name", [name for name in examples.names() if name not in LONG + PLAIN_SEPARATORS])
def test_every_other_example_passes_and_gets_its_range_of_levels(name, command, ngspice):
    status, out, err = command("check", name, "--json")
    verdict = json.loads(out)
    assert (status, verdict["findings"], err) == (0, [], "") and verdict["level_range_db"]
    assert verdict["agreement"]["blocks-spice"] < 0.01


def test_check_writes_its_files_and_no_stale_ones(command, ngspice):
    status, out, _ = command("check", "saturation", "--set", "duration=0.15", "--out", "a b/é")
    assert status == 1
    assert "saturation: wx1_1 reaches" in out
    assert out.endswith("FAIL\n")
    folder = Path("a b/é")
    assert {"ode.csv", "discrete.csv", "blocks.csv", "spice.csv", "netlist.cir", "check.png"} <= set(os.listdir(folder))  # noqa: PTH208
    command("check", "saturation", "--set", "duration=0.15", "--no-spice", "--out", folder)
    assert not (folder / "spice.csv").exists()


def test_simulate_writes_the_trace_that_python_gives(command):
    status, out, _ = command("simulate", "herault-jutten", "--engine", "ode", *SHORT, "--out", "t.csv", "--json")
    trace, table = (
        ab.simulate(ab.load("herault-jutten", {"duration": 0.5}), "ode"),
        np.genfromtxt("t.csv", delimiter=",", names=True),
    )
    assert table.dtype.names == ("time", "x1", "x2", "y1", "y2", "w1_1", "w1_2", "w2_1", "w2_2")
    np.testing.assert_allclose(table["w1_2"], trace.weights[:, 0, 1], rtol=1e-9)
    assert (status, json.loads(out)["final_weights"]) == (0, trace.final_weights.tolist())


@pytest.mark.parametrize("engine", ["ode", "discrete", "blocks"])
@pytest.mark.parametrize("change", ["mixing.matrix=[[1,0.99],[0.985,1]]", "network.initial=[[0,1.1],[1.1,0]]"])
def test_a_run_that_failed_is_not_written_as_a_result(change, engine, command):
    status, out, err = command("simulate", "herault-jutten", "--engine", engine, "--set", change, "--out", "t.csv")
    assert status == 1
    assert "loop" in out
    assert "t.csv was not written" in err
    assert [path.name for path in Path().iterdir()] == ["t.stopped.csv"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check", "recurent"], "Did you mean recurrent?"),
        (["check", "missing.toml"], "Cannot read missing.toml"),
        (["check", "recurrent", "--set", "network.rat=5"], "network.rat: unknown key. Did you mean rate?"),
        (["check", "recurrent", "--set", "rate"], "not KEY=VALUE"),
        (["check", "recurrent", "--set", "duration=1e6"], "the limit of the ode engine"),
        (["check", "recurrent", "--level", "gate"], "not a netlist level"),
        (["check", "recurrent", "--trial", "1", "--nominal"], "Give one of them"),
        (["simulate", "recurrent", "--engine", "spise"], "Did you mean spice?"),
        (["simulate", "recurrent", "--engine", "discrete", "--set", "discrete.step=1ps"], "discrete.step"),
        (["simulate", "recurrent", "--out", "."], "is a folder"),
        (["montecarlo", "recurrent", "--trials", "1000000000"], "trials must be"),
        (["montecarlo", "recurrent", "--workers", "0"], "workers must be"),
        (["sweep", "recurrent", "--vary", "network.rate"], "network.rate=5,10,20"),
        (["sweep", "recurrent", "--vary", "seed=1:200:200", "--vary", "network.rate=1:200:200"], "1 to 10,000 points"),
    ],
)
def test_bad_input_exits_with_2_and_a_remedy(arguments, message, command):
    status, out, err = command(*arguments)
    assert (status, out) == (2, "")
    assert message in err


def test_missing_ngspice_exits_with_3(command, monkeypatch):
    monkeypatch.setenv("ANALOGBSS_NGSPICE", "no-such-program")
    status, _, err = command("simulate", "recurrent", "--engine", "spice")
    assert status == 3
    assert "apt install ngspice" in err


@pytest.mark.parametrize("name", ["simulate", "netlist"])
def test_an_input_is_never_overwritten(name, command):
    text = command("examples", "recurrent")[1]
    Path("mine.toml").write_text(text)
    Path("link.csv").symlink_to("mine.toml")
    assert command(name, "mine.toml", "--out", "link.csv")[0] == 2
    assert Path("mine.toml").read_text() == text


def test_a_full_disk_leaves_the_old_file_and_no_draft(tmp_path):
    (tmp_path / "t.csv").write_text("old")
    program = (
        "import resource, analogbss as ab; from analogbss.cli import main; ab.simulate(ab.load('recurrent'));"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)); main(['simulate', 'recurrent', '--out', 't.csv'])"
    )
    ended = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert (ended.returncode, ended.stderr.startswith("Error: Cannot write t.csv")) == (1, True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("t.csv", "old")]


def test_montecarlo_and_one_of_its_trials(command):
    status, out, _ = command(
        "montecarlo", "recurrent", *SHORT, *SPREAD, "--trials", 20, "--seed", 5, "--json", "--out", "mc"
    )
    batch = json.loads(out)
    alone = json.loads(command("simulate", "recurrent", *SHORT, *SPREAD, "--set", "seed=5", "--trial", 7, "--json")[1])
    assert (status, batch["trials"]) == (0, 20)
    assert batch["separation_db"][7] == pytest.approx(alone["separation_db"], abs=0.05)
    np.testing.assert_allclose(
        np.genfromtxt("mc/trials.csv", delimiter=",", names=True)["separation_db"], batch["separation_db"]
    )
    assert Path("mc/montecarlo.png").stat().st_size > 5000
    assert "Yield" in command("montecarlo", "recurrent", *SHORT, *SPREAD, "--trials", 20)[1]


@pytest.mark.parametrize("second", ["network.rule=recurrent,herault-jutten", "seed=1:7:7"])
def test_sweep_writes_a_table_and_a_plot(second, command):
    status, out, _ = command(
        "sweep", "recurrent", "--set", "duration=0.2", "--vary", "network.rate=5:40:7", "--vary", second, "--out", "s"
    )
    assert status == 0
    assert len(Path("s/sweep.csv").read_text().splitlines()[1:]) == len(out.rpartition("─\n")[2].splitlines())
    assert out.startswith(f"Wrote {Path('s/sweep.csv')} and ")
    assert Path("s/sweep.png").stat().st_size > 5000


def test_users_text_stays_text(command):
    hostile = ("--set", 'description="x\\n.control\\nshell touch pwned\\n.endc"')
    assert not any(line.startswith(".control") for line in command("netlist", "recurrent", *hostile)[1].splitlines())
    command("sweep", "recurrent", "--set", "duration=0.01", "--vary", "description==1+1,@a", "--out", "s.csv")
    assert [line.split(",")[0] for line in Path("s.csv").read_text().splitlines()[1:]] == ["'=1+1", "'@a"]


def test_help_loads_no_heavy_library():
    program = "import sys, atexit; atexit.register(lambda: print(*sys.modules));"
    program += "from analogbss.cli import main; main(['--help'])"
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "typer" in modules
    assert not {"numba", "matplotlib", "numpy", "scipy", "pydantic"} & set(modules)


def test_it_runs_with_nowhere_to_keep_a_cache(tmp_path):
    # A file in each cache folder's place stops even root from writing there.
    package = shutil.copytree(
        Path(ab.__file__).parent, tmp_path / "analogbss", ignore=shutil.ignore_patterns("__pycache__")
    )
    for folder in {path.parent for path in package.rglob("*.py")}:
        (folder / "__pycache__").touch()
    (tmp_path / "home").touch()
    environment = {"HOME": str(tmp_path / "home"), "PYTHONPATH": str(tmp_path), "PATH": os.environ["PATH"]}
    arguments = [sys.executable, "-m", "analogbss", "simulate", "recurrent", "--engine", "discrete", "--json"]
    ended = subprocess.run(arguments, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (ended.stderr, json.loads(ended.stdout)["outcome"]) == ("", "completed")
    assert not list(tmp_path.rglob("*.nbi"))


def test_no_line_of_the_help_is_cut_short(command):
    status, out, _ = command("--help")
    assert status == 0
    assert "..." not in out.partition("Commands:")[2]


@pytest.mark.parametrize("job", [["montecarlo", "--trials", "8"], ["sweep", "--vary", "seed=1,2"], ["budget"]])
def test_out_means_the_same_to_each_command_that_writes_a_table(job, command):
    assert command(*job, "feedforward", "--out", "table.csv")[0] == 0
    assert sorted(path.name for path in Path().glob("table.*")) == ["table.csv", "table.png"]
    assert command(*job, "feedforward", "--out", "plot.png")[0] == 2


def test_a_trace_is_not_written_under_a_picture_s_name(command):
    status, _, error = command("simulate", "feedforward", "--out", "trace.png")
    assert status == 2
    assert "trace.csv" in error


def test_standard_output_may_be_narrow_or_full():
    line = [sys.executable, "-m", "analogbss", "parts"]
    narrow = subprocess.run(line, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True, check=True)
    assert b"?15 V" in narrow.stdout
    if not Path("/dev/full").exists():
        pytest.skip("There is no /dev/full.")
    with Path("/dev/full").open("w") as full:
        ended = subprocess.run(line, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (ended.returncode, len(ended.stderr.splitlines())) == (1, 1)
