"""The figures of docs/conditions.md and docs/two-microphones.md.

python benchmarks/conditions.py search | cost | talkers FILE FILE | delays FILE FILE | room FILE FILE

Each FILE is a recording of one talker at 16 kHz.
"""

import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from harness import best_of, report

import analogbss as ab
from analogbss.analysis import workers, worst
from analogbss.analysis.survey import Survey
from analogbss.hardware.scaling import schematic_of

RATE = 16_000
TAPPED = {"network.rule": "herault-jutten", "network.f": "tanh", "network.g": "linear", "network.rate": 3}
TAPPED |= {"network.anneal": {"start": 4, "tau": 1, "floor": 0.05}, "solver.tolerance": 1e-3, "spec.lasts": 10}


def varied(seed: int) -> ab.Design:
    random, n = np.random.default_rng(seed), 3 if seed % 5 == 4 else 2
    kinds = random.choice(["sine", "triangle", "sine"], n, replace=False).tolist()
    ranges = {"level": [-random.uniform(2, 9), random.uniform(0, 3)], "mixing": random.uniform(0.02, 0.1)}
    ranges |= {"temperature": [0, 70], "supply": "5%"} | ({"balance": random.uniform(1, 3)} if n == 2 else {})
    return ab.Design(
        duration=0.4,
        seed=seed,
        network={"rule": ("recurrent", "feedforward", "herault-jutten")[seed % 3]},
        source=[
            {"kind": kind, "frequency": hertz * random.uniform(0.9, 1.1)}
            for kind, hertz in zip(kinds, (310, 127, 211), strict=False)
        ],
        mixing={"matrix": (np.eye(n) + random.uniform(0.2, 0.6, (n, n)) * (1 - np.eye(n))).tolist()},
        frontend={"agc": {"release": 0.1}} if seed % 4 == 3 else {},
        conditions=ranges,
        hardware={"parts": ("ad633-tl072", "mpy634-opa2277", "ota-c")[seed // 2 % 3], "calibrate": True},
    )


def bisected(design: ab.Design, inside: float, outside: float) -> float:
    while abs(outside - inside) > 0.05:
        middle = (inside + outside) / 2
        passed = ab.sweep(design, {"at.level": [middle]}).rows[0]["passed"]
        inside, outside = (middle, outside) if passed else (inside, middle)
    return inside


def searched(seed: int) -> list[object]:
    design = varied(seed)
    space, schematic = design.space, schematic_of(design)
    found = worst.search(design, schematic, 0)
    corners = np.array(list(itertools.product([0, 1], repeat=len(space.free))))
    points = space.within(np.vstack([np.random.default_rng(seed).random((20_000, len(space.free))), corners]))
    with workers.pool() as pool:
        every = Survey(design, schematic, 0, pool, points).run(points)
    rail = float(schematic.nominal["y1"].high)
    low, high = ab.check(design.held_at({}), spice=False).level_range_db
    ends = [bisected(design, (low + high) / 2, bound) for bound in (-60, 40)]
    return [
        seed,
        f"{found.runs:,} of {len(points):,}",
        f"{(found.volts - np.nanmin(every['volts'])) / rail:+.2%}",
        f"{found.score - np.nanmin(every['figure separation_db']):+.2f} dB",
        f"{max(abs(low - ends[0]), abs(high - ends[1])):.2f} dB",
    ]


def search() -> None:
    header = ["Design", "Runs", "Headroom, over the rail", "Score", "Level range against a bisection"]
    report("The search, less the worst of 20,000 random points and all corners", header, map(searched, range(10)))


def cost() -> None:
    rows = []
    for name, design, trials in (("tones", varied(0), 4096), ("two-microphones", ab.load("two-microphones"), 256)):
        design = design.changed({"spec.lasts": design.duration})
        design = design.changed({"hardware.scale": schematic_of(design).scales})
        both = (design, design.changed({"conditions": None}))
        times = [best_of(lambda each=each, trials=trials: ab.montecarlo(each, trials, workers=1), 2) for each in both]
        rows.append([name, *(f"{1e3 * each / trials:.2f} ms" for each in times), f"{times[0] / times[1]:.2f}"])
    report("A trial", ["Design", "With conditions", "Without", "Ratio"], rows)


def voices(paths: list[str]) -> list[dict[str, object]]:
    return [{"kind": "file", "path": path, "rms": 1, "repeat": True} for path in paths]


def talkers(*paths: str) -> None:
    example, rows = ab.load("two-microphones"), []
    others = [{"kind": "speech", "pitch": hertz, "seed": hertz} for hertz in (95, 150)]
    for name, sources in (
        ("The example", example.source),
        ("Other synthetic talkers", others),
        ("Recorded", voices([*paths])),
    ):
        result = ab.montecarlo(example.changed({"source": list(sources)}), 256)
        rows.append(
            [name, f"{result.yield_:.1%}", *(f"{each:.1f} dB" for each in np.percentile(result.separation_db, [5, 50]))]
        )
    report("Yield", ["Talkers", "Yield", "5% are under", "Median"], rows)

    # Ten seconds of talk, a minute of silence, and then the same board as it stands, on the first second of more talk.
    talk = example.changed({"source": voices([*paths])}).stimulus.source_values(np.arange(10 * RATE) / RATE)
    sound, rows = np.vstack([talk, np.zeros((60 * RATE, 2)), talk[: 2 * RATE]]), []
    paused = example.changed(
        {"source": [{"kind": "array", "values": each, "sample_rate": RATE} for each in sound.T], "duration": 70}
    )
    cases = {"With the gate": {}, "Without": {"frontend.gate": None}, "At 25 °C": {"conditions.temperature": None}}
    for name, changes in cases.items():
        design = paused.changed(changes)
        weights, points = ab.montecarlo(design, 64).final_weights, design.points(np.arange(64))
        mixing = design.stimulus.matrix * design.space.factors(points, design.stimulus)
        gains = np.abs(np.linalg.solve(np.eye(2) + weights, mixing))
        crosstalk = 20 * np.log10(np.minimum(gains[:, 0, 0] / gains[:, 0, 1], gains[:, 1, 1] / gains[:, 1, 0]))
        heard = ab.montecarlo(design.changed({"duration": 71, "network.hold": 70}), 64).crosstalk_db
        rows.append([name, *(f"{each:.1f} dB" for of in (crosstalk, heard) for each in (np.median(of), of.min()))])
    header = ["After a pause of 60 s", "From the weights: median", "Worst", "From the waveforms: median", "Worst"]
    report("Crosstalk", header, rows)


def spaced(paths: list[str]) -> ab.Design:
    plain = ab.load("two-microphones", {"source": voices(paths), "frontend": None, "conditions": None})
    return plain.changed(TAPPED)


def bss_eval(design: ab.Design, trace: ab.Trace) -> float:
    import fast_bss_eval

    late = trace.t > 8
    return float(
        fast_bss_eval.bss_eval_sources(design.stimulus.source_values(trace.t[late]).T, trace.y[late].T)[1].min()
    )


def delays(*paths: str) -> None:
    rows = []
    for pair, taps in (((50, 70), {"count": 2, "corner": 6000}), ((150, 210), {"count": 4, "corner": 4500})):
        for changes in ({}, {"network.taps": taps}):
            delay = [[0, pair[0] * 1e-6], [pair[1] * 1e-6, 0]]
            design = spaced([*paths]).changed({"mixing.delay": delay, "solver.samples": 10 * RATE + 1} | changes)
            median, trace = np.nanmedian(ab.montecarlo(design, 32).separation_db), ab.simulate(design)
            rows.append(
                [pair, changes, f"{median:.1f} dB", f"{trace.crosstalk_db:.1f} dB", f"{bss_eval(design, trace):.1f} dB"]
            )
    report("Delays", ["µs", "Taps", "Median separation", "Board 0: crosstalk", "fast_bss_eval"], rows)


def room(*paths: str) -> None:
    import fast_bss_eval
    import pyroomacoustics as pra

    rows, size = [], [5, 4, 2.7]
    for reverberation in (0.0, 0.15, 0.3):
        absorption, order = pra.inverse_sabine(reverberation, size) if reverberation else (1.0, 0)
        shoebox = pra.ShoeBox(size, RATE, materials=pra.Material(absorption), max_order=order)
        for place in ([1.8, 2.6, 1.4], [3.2, 2.7, 1.4]):
            shoebox.add_source(place)
        shoebox.add_microphone_array(np.transpose([[2.475, 2, 1.4], [2.525, 2, 1.4]]))
        shoebox.compute_rir()
        with tempfile.TemporaryDirectory() as folder:
            names = [[str(Path(folder, f"h{i}{j}.wav")) for j in range(2)] for i in range(2)]
            for i, j in np.ndindex(2, 2):
                soundfile.write(names[i][j], shoebox.rir[i][j] / np.abs(shoebox.rir[0][0]).max(), RATE, "FLOAT")
            changes = {"mixing": {"response": names}, "network.taps": {"count": 4, "corner": 4500}, "network.rate": 0.3}
            design = spaced([*paths]).changed(changes | {"solver.samples": 10 * RATE + 1})
            trace, t = ab.simulate(design), np.arange(10 * RATE) / RATE
            x, sources = design.stimulus.inputs(t), design.stimulus.source_values(t)
        window = pra.hann(2048)
        spectra = pra.bss.auxiva(pra.transform.stft.analysis(x, 2048, 512, win=window), n_iter=30)
        synthesis = pra.transform.stft.compute_synthesis_window(window, 512)
        y = pra.transform.stft.synthesis(spectra, 2048, 512, win=synthesis)[2048 - 512 :]
        late = slice(8 * RATE, len(y))
        sensed, auxiva = (fast_bss_eval.bss_eval_sources(sources[late].T, each[late].T)[1].min() for each in (x, y))
        board = f"{bss_eval(design, trace):.1f} dB" if trace.completed else trace.outcome
        rows.append(
            [
                reverberation,
                f"{sensed:.1f} dB",
                board,
                trace.crosstalk_db and f"{trace.crosstalk_db:.1f} dB",
                f"{auxiva:.1f} dB",
            ]
        )
    report("A room, by fast_bss_eval", ["RT60 in s", "Microphones", "Board", "Its own score", "AuxIVA"], rows)


if __name__ == "__main__":
    {job.__name__: job for job in (search, cost, talkers, delays, room)}[sys.argv[1]](*sys.argv[2:])
