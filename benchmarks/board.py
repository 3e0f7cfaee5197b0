"""The figures of docs/board.md.

    python benchmarks/board.py agreement | bounds | schematic FOLDER

FOLDER holds the makers' files, which this repository does not: ad633.sub, tl072.mod and zeners.lib.
"""

import subprocess
import sys
import tempfile
import xml.etree.ElementTree as ET
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import report

import analogbss as ab
from analogbss.analysis.check import weight_gap
from analogbss.circuit.passives import CAPACITORS, RESISTORS
from analogbss.hardware.electrical import electrical_problems
from analogbss.spice import ngspice

RULES = ("herault-jutten", "feedforward", "recurrent")
TONES = (310, 127, 211, 53)
STAND_INS = """
.model diode d(is=2.5n n=1.75 cjo=2p)
.model npn npn(is=1e-14 bf=400 cje=20p cjc=10p)
.model closes sw(vt=1.4 vh=0.2 ron=50 roff=1e12)
.model opens sw(vt=1.4 vh=0.2 ron=1e12 roff=50)
.model collector sw(vt=0 vh=5m ron=50 roff=1e10)
"""


def tones(rule: str, n: int = 2, **keys: object) -> ab.Design:
    matrix = [[1, 0.6], [0.7, 1]] if n == 2 else (0.8 * np.eye(n) + 0.2).tolist()
    source = [{"kind": "sine", "frequency": hertz} for hertz in TONES[:n]]
    plain = {"network": {"rule": rule}, "mixing": {"matrix": matrix}, "hardware": {"parts": "ad633-tl072"}}
    return ab.Design(duration=0.15, source=source, **plain).changed(keys)


def agreement() -> None:
    corner = {"level": "-20dB", "temperature": 70, "supply": "-5%"}
    front = {"frontend": {"agc": True, "gate": -40, "highpass": 5}, "conditions.level": [-20, 3], "at": corner}
    front["duration"] = 0.05
    taps = {"network.taps": {"count": 2, "corner": 1000}, "mixing.delay": [[0, "50us"], ["70us", 0]]}
    designs = {f"`{rule}`": tones(rule) for rule in RULES} | {
        "`feedforward`, four channels": tones("feedforward", 4),
        "`feedforward`, clipping": tones("feedforward", **{"hardware.scale": {"weight": 6, "signal": 4}}),
        "`herault-jutten` with a front end and taps, quiet and hot": tones("herault-jutten", **front, **taps),
    }

    def row(name: str) -> list[str]:
        traces = [ab.simulate(designs[name], engine, level="opamp") for engine in ("blocks", "spice")]
        return [name, f"{weight_gap(*traces):.2%}", *(f"{trace.separation_db:.2f} dB" for trace in traces)]

    report("The same board", ["Design", "Weight gap", "`blocks`", "`opamp` deck"], map(row, designs))


def random_design(seed: int) -> ab.Design:
    random = np.random.default_rng(seed)
    speed, size = 10 ** random.uniform(-2, 1.3), 10 ** random.uniform(-0.7, 0.5)
    f, g = (("cube", "tanh"), ("signed-square", "sign"), ("linear", "sign"))[random.integers(3)]
    network = {"rule": RULES[seed % 3], "rate": speed * 10 ** random.uniform(-1.5, 1.5), "f": f, "g": g}
    if random.random() < 0.3:
        network["reset"] = {"start": 0.05 / speed, "width": 10 ** random.uniform(-5, -2) / speed}
    return ab.Design(
        duration=0.1 / speed,
        network=network,
        source=[{"kind": "sine", "frequency": hertz * speed, "amplitude": size} for hertz in TONES[:2]],
        mixing={"matrix": (np.eye(2) + random.uniform(0.05, 0.8, (2, 2)) * (1 - np.eye(2))).tolist()},
        hardware={"parts": ("ad633-tl072", "mpy634-opa2277")[seed // 3 % 2]},
    )


def bounds() -> None:
    counts, limits = Counter[tuple[bool, bool]](), {"resistor": RESISTORS, "capacitor": CAPACITORS}
    for design in map(random_design, range(200)):
        values = [(item.value, *limits[item.kind]) for item in ab.parts_list(design).items if item.kind in limits]
        said = any("would be" in problem for problem in electrical_problems(design, [ab.simulate(design)]))
        counts[all(least <= value <= most for value, least, most in values), said] += 1
    report("200 random designs", ["Within bounds", "A finding", "Designs"], ([*key, n] for key, n in counts.items()))


def elements(netlist: ET.Element) -> Iterator[str]:
    """From KiCad's netlist alone, by the pin numbers of each part's datasheet."""
    pins: dict[str, dict[int, str]] = defaultdict(dict)
    for net in netlist.iter("net"):
        name = net.attrib["name"]
        for node in net:
            plain = name if name.replace("_", "").isalnum() else f"n{net.attrib['code']}"
            pins[node.attrib["ref"]][int(node.attrib["pin"])] = "0" if name == "GND" else plain
    for comp in netlist.iter("comp"):
        ref, value = comp.attrib["ref"], comp.findtext("value", "").split()[0]
        units = {
            "TL072": ["X{r}a {3} {2} {8} {4} {1} TL072", "X{r}b {5} {6} {8} {4} {7} TL072"],
            "AD633": ["X{r} {1} {2} {3} {4} {5} {6} {7} {8} AD633"],
            "BZX84C12": ["X{r} {1} {3} DI_BZX84C12"],
            "1N4148W": ["{r} {2} {1} diode"],
            "SSM2212": ["{r}a {1} {2} {3} npn", "{r}b {8} {7} {6} npn"],
            "REF200": ["B{r}a {8} {1} i=100u*tanh(v({8},{1}))", "B{r}b {7} {2} i=100u*tanh(v({7},{2}))"],
            "REF5010": ["B{r} {6} {4} v=min(10,v({2},{4}))"],
            "LM311": ["S{r} {7} {1} {3} {2} collector", "C{r} {7} {1} 10p"],
            "header,": [],
        }
        for part, model in (("DG442", "closes"), ("DG441", "opens")):
            switches = ((2, 3, 1), (15, 14, 16), (10, 11, 9), (7, 6, 8))
            units[part] = [f"S{{r}}_{c} {{{a}}} {{{b}}} {{{c}}} {{5}} {model}" for a, b, c in switches]
        if value not in units:
            units[value] = ["{r} {1} {2} " + value.replace("M", "Meg")]
        yield from (line.format(*map(pins[ref].get, range(17)), r=ref) for line in units[value])


def separation(t: np.ndarray, y: np.ndarray) -> float:
    """Each output's own tone over all that is left, in the last fifth. It shares nothing with the product's score."""
    even = np.linspace(0.8 * t[-1], t[-1], 4000)
    scores = []
    for output, hertz in zip(y.T, TONES, strict=False):
        wave, phase = np.interp(even, t, output), 2 * np.pi * hertz * even
        basis = np.column_stack([np.sin(phase), np.cos(phase), np.ones_like(even)])
        fit = basis @ np.linalg.lstsq(basis, wave, rcond=None)[0]
        scores.append(10 * np.log10(fit.var() / (wave - fit).var()))
    return min(scores)


def schematic(folder: str) -> None:
    models = Path(folder).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        first, parts = Path(scratch, "first.toml"), Path(scratch, "parts.toml")
        pins = "x1 x2 y1 y2 vee z out vcc"
        ab.characterize(models / "ad633.sub", "AD633", pins, "multiplier", base="ad633-tl072", out=first)
        ab.characterize(models / "tl072.mod", "TL072", "in+ in- vcc vee out", "opamp", base=str(first), out=parts)
        design = tones("recurrent", **{"hardware.parts": str(parts), "duration": 0.4, "solver.samples": 20_001})
        ab.export(design, "kicad", scratch)
        command = ["kicad-cli", "sch", "export", "netlist", "--format", "kicadxml", "-o", "nets.xml"]
        subprocess.run([*command, "recurrent.kicad_sch"], cwd=scratch, check=True, capture_output=True)
        lines = list(elements(ET.parse(Path(scratch, "nets.xml")).getroot()))
        blocks = ab.simulate(design, level="opamp", trial=None)
    for k, row in enumerate(design.stimulus.matrix, 1):
        mixture = "+".join(f"{gain}*sin({2 * np.pi * hertz}*time)" for gain, hertz in zip(row, TONES, strict=False))
        lines.append(f"Bin{k} X{k}_IN 0 v={mixture}")
    lines += ["Vcc VCC 0 15", "Vee VEE 0 -15"]  # With uic they come on at time 0, and every capacitor is empty.
    lines += [f'.include "{models / name}"' for name in ("ad633.sub", "tl072.mod", "zeners.lib")]
    stop = design.stimulus.duration + 0.02
    lines += [
        STAND_INS,
        ".options method=gear cshunt=1e-15 chgtol=1e-9 abstol=1e-8 vntol=1e-5 pivrel=0.5",
        f".tran 2e-7 {stop} 0 20u uic",
    ]
    rows = ngspice.simulate("\n".join(["From KiCad", *lines, ".end", ""]), ["y1", "y2", "run"], stop)
    released = rows[rows[:, 3] < 1.4, 0][-1]
    scores = separation(blocks.t, blocks.y), separation(rows[:, 0], rows[:, 1:3])
    header = ["Reset ends at", "`blocks`", "KiCad's netlist"]
    report("From power-on", header, [[f"{1e3 * released:.1f} ms", *(f"{score:.2f} dB" for score in scores)]])


if __name__ == "__main__":
    {job.__name__: job for job in (agreement, bounds, schematic)}[sys.argv[1]](*sys.argv[2:])
