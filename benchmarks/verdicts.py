"""Verdicts on random designs, against a judge that shares only the solver with them.

The judge reruns each board until `spec.lasts`, stores it densely, and scores it with plain least squares.

    python benchmarks/verdicts.py [DESIGNS] [FIRST SEED]
"""

import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from itertools import permutations
from typing import Any

import numpy as np

import analogbss as ab
from analogbss.analysis.simulate import run_engine

BORDERLINE_DB = 0.5
SAMPLES = 300_007  # A prime, so that it keeps step with no source.
RULES = ("herault-jutten", "feedforward", "recurrent")


def random_design(seed: int) -> ab.Design:
    random = np.random.default_rng([seed, 11])

    def chance(share: float) -> bool:
        return bool(random.random() < share)

    def between(low: float, high: float) -> float:
        return float(f"{np.exp(random.uniform(np.log(low), np.log(high))):.4g}")

    hertz, count = between(30, 3000), 3 if chance(0.2) else 2
    tones = [hertz, *(hertz * between(0.25, 0.9) for _ in range(count - 1))]
    if chance(0.12):
        tones[1] = hertz / random.choice([1, 1, 2, 3, 1.5, 1.002])
    family = random.choice(["tones", "pulses", "noise"], p=[0.75, 0.2, 0.05])
    sources: list[dict[str, Any]] = []
    for tone in tones:
        if family == "noise":
            sources.append({"kind": "noise", "distribution": "uniform", "bandwidth": hertz, "rms": 0.7})
        elif family == "pulses" or (len(sources) == 2 and chance(0.3)):
            pulse = {"duty": between(0.004, 0.1), "delay": random.random() / tone, "amplitude": between(0.5, 2)}
            sources.append({"kind": "pulse", "frequency": tone, **pulse})
        else:
            kind = random.choice(["sine", "sine", "sine", "square", "triangle", "sawtooth"])
            sources.append({"kind": str(kind), "frequency": tone, "phase": random.uniform(0, 360)})

    sensors = max(count + int(random.choice([0, 1, -1], p=[0.84, 0.08, 0.08])), 2)
    matrix = np.eye(sensors, count) + random.choice([0.003, 0.3, 0.6], p=[0.1, 0.5, 0.4]) * random.uniform(
        -1, 1, (sensors, count)
    )
    rate = hertz * between(0.015, 0.08) * (8 if family == "pulses" else 1)
    duration = (between(0.02, 3) if chance(0.12) else between(6, 14)) / rate * (8 if family == "pulses" else 1)
    network: dict[str, Any] = {"rule": RULES[random.integers(3)], "rate": rate}
    if (family == "pulses") != chance(0.1):
        network |= {"f": "tanh", "g": "linear"}
    if chance(0.15):
        network["anneal"] = {"start": duration * between(0.3, 0.8), "tau": duration * between(0.05, 0.3)}
    if chance(0.15):
        network["hold"] = duration * between(0.5, 1.5)
    parts = random.choice(["ideal", "rails", "ad633-tl072", "mpy634-opa2277"], p=[0.3, 0.3, 0.3, 0.1])
    hardware = {"parts": str(parts)} | ({"scale": "auto"} if parts == "rails" and chance(0.4) else {})
    spec = {"separation": float(random.choice([15, 20, 20, 25]))}
    keys = {"network": network, "source": sources, "mixing": {"matrix": matrix}, "hardware": hardware, "spec": spec}
    return ab.Design(duration=duration, seed=seed, **keys)


def separation(y: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """In dB, for each (output, source), from one fit to all the sources."""
    y, sources = y - y.mean(axis=0), sources - sources.mean(axis=0)
    gains = np.linalg.lstsq(sources, y)[0]
    own = gains.T[None] * sources[:, None]
    return 10 * np.log10((own.var(axis=0) + 1e-300) / ((y[:, :, None] - own).var(axis=0) + 1e-300))


def score(trace: ab.Trace, start: float, end: float, delays: list[float]) -> float:
    """The worst output of the best pairing. A spare output must not repeat a source."""
    inside = (trace.t >= start) & (trace.t <= end)
    y, stimulus = trace.y[inside], trace.design.stimulus
    table = np.max([separation(y, stimulus.source_values(trace.t[inside] - delay)) for delay in delays], axis=0)
    if table.shape[0] <= table.shape[1]:
        return max(table[range(len(table)), each].min() for each in permutations(range(table.shape[1]), len(table)))
    scores = []
    for outputs in permutations(range(len(table)), table.shape[1]):
        spare = np.delete(y, outputs, axis=1)
        sources = np.column_stack([stimulus.source_values(trace.t[inside]), np.ones(len(y))])
        repeated = (sources @ np.linalg.lstsq(sources, spare)[0]).var(axis=0).max() + 1e-300
        quiet = 10 * np.log10(y[:, outputs].var(axis=0).min() / repeated + 1e-300)
        scores.append(min(table[outputs, range(len(outputs))].min(), quiet))
    return max(scores)


def judge(design: ab.Design, board: Any) -> float:
    """The least margin over the spec, in dB; minus infinity for a board that clips, stops or cannot be scored."""
    duration, lasts = design.stimulus.duration, 4 * design.stimulus.duration
    tones = sorted(source.frequency for source in design.source if hasattr(source, "frequency"))
    if tones and 0.2 * duration * tones[0] < 1:
        return -np.inf
    trace = run_engine(design.until(lasts), "blocks", board, np.linspace(0, lasts, SAMPLES), "behavioral")
    if not trace.completed or trace.saturation:
        return -np.inf
    real = design.parts.style != "ideal"
    if design.diagram.feedback and not real and np.linalg.eigvals(trace.weights[::7]).real.min() <= -1:
        return -np.inf
    ends = [duration, *(lasts * 0.8**k for k in range(7))]
    delays = [0, 1e-7, 2e-7, 4e-7, 8e-7] if real else [0.0]
    delays += [
        delay + max(float(board[block.name].lag) for block in design.diagram.of_kind("input")) for delay in delays
    ]
    return min(score(trace, 0.8 * end, end, delays) for end in ends) - design.spec.separation


def trial(seed: int, with_montecarlo: bool = False) -> list[str]:
    """What happened to one design. Whatever is in capitals is a fault."""
    design = random_design(seed)
    try:
        verdict = ab.check(design, spice=False)
    except ab.RunError:
        return ["out of work"]
    margin, kinds = judge(design, verdict.board), [finding.kind for finding in verdict.findings]
    events = ["passed" if verdict.passed else "failed"]
    if abs(margin) < BORDERLINE_DB:
        events.append("borderline")
    elif verdict.passed != (margin > 0):
        events.append("WRONG PASS" if verdict.passed else f"WRONG FAIL, {' and '.join(kinds)}")
    for remedy in {repr(finding.remedy): finding.remedy for finding in verdict.findings if finding.remedy}.values():
        left = {finding.kind for finding in ab.check(design.changed(remedy), spice=False).findings}
        served = [finding.kind for finding in verdict.findings if finding.remedy == remedy]
        events += ["REMEDY THAT FAILS" if kind in left else "remedy that works" for kind in served]
    events += ["no remedy" for finding in verdict.findings if not finding.remedy]
    if with_montecarlo:
        number = 1 + seed % 100
        alone = ab.check(design, trial=number, spice=False)
        same = alone.passed == ab.montecarlo(design, number + 1, workers=1).passed[number]
        near = same or abs(judge(design.for_trial(number), alone.board)) < BORDERLINE_DB
        events.append("trial agrees" if same else "trial borderline" if near else "TRIAL DISAGREES")
    return events


def main(count: int = 2000, first: int = 0) -> None:
    seeds, tally = range(first, first + count), Counter[str]()
    with ProcessPoolExecutor() as pool:
        for seed, events in zip(seeds, pool.map(trial, seeds, [seed % 10 == 0 for seed in seeds]), strict=True):
            tally.update(events)
            for event in (event for event in events if event[:5].isupper()):
                print(f"seed {seed}: {event}", flush=True)
    for event, times in sorted(tally.items()):
        print(f"{times:6}  {event}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
