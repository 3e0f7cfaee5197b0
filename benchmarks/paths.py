"""Every command and its public function, on a usual input and on one ten times the size.

"First" is the command with an empty cache of compiled code, as just after installing; "command" is a later run, from
the start of the process; "Python" is a warm call, with the design loaded afresh. None of these inputs was tuned to.

    python benchmarks/paths.py [NAME...]
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import scipy.signal
import soundfile
from harness import best_of, report

import analogbss as ab

DESIGN = """
duration = {duration}
network = {{ rule = "recurrent", rate = 15 }}
source = [{{ kind = "sine", frequency = 263 }}, {{ kind = "triangle", frequency = 101, amplitude = 1.3 }}]
mixing.matrix = [[0.9, 0.45], [0.55, 1.1]]
hardware.parts = "{parts}"
"""


def write_inputs(size: int) -> None:
    """A second of two tones, ten seconds of sound, and 4,000 samples of a clipping amplifier; or ten times each."""
    for name, parts in (("ideal", "rails"), ("real", "ad633-tl072")):
        Path(f"{name}.toml").write_text(DESIGN.format(duration=size, parts=parts))
    Path("ranges.toml").write_text(Path("real.toml").read_text() + 'conditions = { level = "3dB", supply = "5%" }')
    random = np.random.default_rng(size)
    sources = random.laplace(size=(480_000 * size, 2)) * 0.03
    soundfile.write("sound.wav", sources @ [[1, 0.5], [0.6, 1]], 48_000)
    drive = np.repeat(random.uniform(-2, 2, 500 * size), 8)
    table = np.column_stack(
        [np.arange(len(drive)) / 1e4, drive, np.tanh(scipy.signal.lfilter([0, 0.3], [1, -0.7], drive))]
    )
    np.savetxt("amplifier.csv", table, "%.6g", ",", header="time,in,out", comments="")


def on(name: str, function: str, *arguments: object) -> Callable[[], object]:
    return lambda: getattr(ab, function)(ab.load(f"{name}.toml"), *arguments)


RATES = [5, 10, 15, 20, 25, 30, 35, 40]
PATHS: dict[str, tuple[str, Callable[[], object] | None]] = {
    "--help": ("--help", None),
    "examples": ("examples", None),
    "check": ("check ideal.toml", on("ideal", "check")),
    "check --out": ("check ideal.toml --out report", None),
    "check, real parts": ("check real.toml", on("real", "check")),
    "check, conditions, no SPICE": (
        "check ranges.toml --no-spice",
        lambda: ab.check(ab.load("ranges.toml"), spice=False),
    ),
    **{
        f"simulate, {engine}": (f"simulate ideal.toml --engine {engine}", on("ideal", "simulate", engine))
        for engine in ("blocks", "ode", "discrete", "spice", "averaged")
    },
    "simulate, real parts": ("simulate real.toml", on("real", "simulate")),
    "netlist, opamp and parts list": (
        "netlist real.toml --level opamp --parts-list parts.csv",
        on("real", "parts_list"),
    ),
    "montecarlo, 1,000 real boards": ("montecarlo real.toml", on("real", "montecarlo")),
    "sweep, 8 points": (
        f"sweep ideal.toml --vary network.rate={','.join(map(str, RATES))}",
        on("ideal", "sweep", {"network.rate": RATES}),
    ),
    "budget": ("budget real.toml", on("real", "budget")),
    "optimize, no SPICE": ("optimize real.toml --no-spice", lambda: ab.optimize(ab.load("real.toml"), spice=False)),
    "export, kicad": ("export real.toml --to kicad --out board", on("real", "export", "kicad")),
    "export, verilog": ("export ideal.toml --to verilog --out fpga", on("ideal", "export", "verilog")),
    "compare": ("compare ideal.toml", on("ideal", "compare")),
    "draw": ("draw ideal.toml --out diagram.svg", on("ideal", "diagram_figure")),
    "separate": ("separate sound.wav --out apart.wav", lambda: ab.separate("sound.wav").sources),
    "identify": ("identify amplifier.csv --out model.json", lambda: ab.identify("amplifier.csv")),
}


def command_time(line: str, cache: str) -> float:
    command, environment = (
        [sys.executable, "-m", "analogbss", *line.split()],
        os.environ | {"NUMBA_CACHE_DIR": cache, "XDG_CACHE_HOME": cache},
    )
    return best_of(lambda: subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL), 1)


def row(name: str) -> list[str]:
    line, function = PATHS[name]
    with tempfile.TemporaryDirectory() as cache:
        write_inputs(1)
        first, command = command_time(line, cache), command_time(line, cache)
        python = function and best_of(function, 2)
        write_inputs(10)
        larger = command_time(line, cache)
        # Slow paths cost the same through either door, and are timed once.
        larger_python = function and larger < 10 and best_of(function, 1)
    return [name, *(f"{seconds:.2g}" if seconds else "" for seconds in (first, command, python, larger, larger_python))]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        header = ["path", "first", "command", "Python", "command, 10x", "Python, 10x"]
        names = [name for name in PATHS if name.startswith(tuple(sys.argv[1:] or [""]))]
        report("Seconds", header, map(row, names))
