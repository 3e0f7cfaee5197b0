"""Verdicts on random designs, against a judge that shares only the solver with them.

The judge reruns each board until `spec.lasts`, stores it densely, and scores it with plain least squares.
It does so at several points of any conditions, and fits delayed copies of the sources where the paths have delays.

    python benchmarks/verdicts.py [DESIGNS] [FIRST SEED] [PROCESSES]
"""

import faulthandler
import os
import sys
import traceback
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import permutations
from multiprocessing import get_context
from queue import SimpleQueue
from typing import Any

import numpy as np

import analogbss as ab
from analogbss.analysis.simulate import run_engine
from analogbss.circuit.ambient import ROOM, Ambient

BORDERLINE_DB = 0.5
SAMPLES = 300_007  # A prime, so that it keeps step with no source.
RULES = ("herault-jutten", "feedforward", "recurrent")
EQUATIONS = (
    "W(0) = I\ny = W @ x\ndW/dt = eta * (I - outer(y, y) - outer(f(y), y) + outer(y, f(y))) @ W",  # EASI
    "W(0) = I\ny = W @ x\ndW/dt = eta * (I - outer(f(y), y)) @ W",  # The natural gradient
    "W(0) = I\ny = W @ x\ndW/dt = eta * (I - outer(f(y), sign(y))) @ W",
    "W(0) = 0 * I\ny = x - W @ y\ndW/dt = eta * offdiag(outer(f(y), y))",
)
CORNERS, INSIDE = 3, 2  # The judge's own points among the conditions.
TIME_LIMIT = 120  # Seconds for one design with all its remedies.

Point = dict[str, Any]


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
    return ab.Design(duration=duration, seed=seed, **with_features(keys, seed, hertz))


def with_features(keys: dict[str, Any], seed: int, hertz: float) -> dict[str, Any]:
    """Conditions, delays and equations have a generator of their own, so a seed that gets none keeps its design."""
    random, keys = np.random.default_rng([seed, 34]), dict(keys)
    conditions, delays, equations = random.random(3) < [0.3, 0.25, 0.3]
    if conditions:
        ranges = {
            "level": [-round(random.uniform(0, 5), 1), round(random.uniform(0.1, 3), 1)],
            "balance": round(random.uniform(0.2, 2), 1),
            "mixing": round(random.uniform(0.01, 0.15), 2),
            "temperature": [int(random.integers(-40, 20)), int(random.integers(30, 100))],
        }
        keys["conditions"] = {str(key): ranges[key] for key in random.permutation([*ranges])[: random.integers(1, 5)]}
    if delays:
        shape, longest = keys["mixing"]["matrix"].shape, 10 ** random.uniform(-3, -1.3) / hertz
        direct = np.eye(*shape) * (random.random() < 0.5)
        keys["mixing"] = keys["mixing"] | {"delay": longest * random.random(shape) * (1 - direct)}
    if equations:
        keys["network"] = keys["network"] | {"rule": "custom", "equations": EQUATIONS[random.integers(len(EQUATIONS))]}
        keys["network"].pop("g", None)
    return keys


def features(design: ab.Design) -> list[str]:
    present = {"conditions": design.varied, "delays": design.mixing.delay, "equations": design.network.rule == "custom"}
    return [name for name, has in present.items() if has] or ["plain"]


def copies(design: ab.Design, t: np.ndarray) -> np.ndarray:
    """Each source as it reaches each sensor, as (time, source, copy)."""
    values = design.stimulus.source_values
    if not design.mixing.delay:
        return values(t)[..., None]
    return np.transpose([[values(t - delay)[:, j] for j, delay in enumerate(row)] for row in design.mixing.delay])


def separation(y: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """In dB, for each (output, source), from one fit to all the copies of all the sources."""
    y, sources = y - y.mean(axis=0), sources - sources.mean(axis=0)
    gains = np.linalg.lstsq(sources.reshape(len(y), -1), y)[0].reshape(*sources.shape[1:], -1)
    own = (sources.transpose(1, 0, 2) @ gains).transpose(1, 2, 0)
    return 10 * np.log10((own.var(axis=0) + 1e-300) / ((y[:, :, None] - own).var(axis=0) + 1e-300))


def score(trace: ab.Trace, start: float, end: float, delays: list[float]) -> float:
    """The worst output of the best pairing. A spare output must not repeat a source."""
    inside = (trace.t >= start) & (trace.t <= end)
    t, y = trace.t[inside], trace.y[inside]
    table = np.max([separation(y, copies(trace.design, t - delay)) for delay in set(delays)], axis=0)
    if table.shape[0] <= table.shape[1]:
        return max(table[range(len(table)), each].min() for each in permutations(range(table.shape[1]), len(table)))
    scores = []
    for outputs in permutations(range(len(table)), table.shape[1]):
        spare = np.delete(y, outputs, axis=1)
        sources = np.column_stack([copies(trace.design, t).reshape(len(y), -1), np.ones(len(y))])
        repeated = (sources @ np.linalg.lstsq(sources, spare)[0]).var(axis=0).max() + 1e-300
        quiet = 10 * np.log10(y[:, outputs].var(axis=0).min() / repeated + 1e-300)
        scores.append(min(table[outputs, range(len(outputs))].min(), quiet))
    return max(scores)


def judge(design: ab.Design, board: Any, trial: int = 0) -> float:
    """The least margin over the spec, in dB; minus infinity for a board that clips, stops or cannot be scored."""
    duration, lasts = design.stimulus.duration, 4 * design.stimulus.duration
    tones = sorted(source.frequency for source in design.source if hasattr(source, "frequency"))
    if tones and 0.2 * duration * tones[0] < 1:
        return -np.inf
    driven = design.until(lasts).for_trial(trial)
    trace = run_engine(driven, "blocks", board, np.linspace(0, lasts, SAMPLES), "behavioral")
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


def points(design: ab.Design) -> Iterator[Point]:
    """Random corners of the conditions, and then random points inside them."""
    random, shape = np.random.default_rng([design.seed, 1]), np.shape(design.mixing.matrix)
    shapes, ranges = {"balance": shape[1:], "mixing": shape}, {key: ends for key, ends in design.conditions if ends}
    for draw in [random.choice] * CORNERS + [lambda ends, size: random.uniform(*ends, size)] * INSIDE:
        yield {key: draw(ends, shapes.get(key, ())) for key, ends in ranges.items()}


def judge_at(design: ab.Design, board: Any, trial: int, point: Point) -> float:
    """The same components at one point, whose mixture is worked out here."""
    for key, value in point.items():
        low, high = getattr(design.conditions, key)
        assert low <= np.min(value) and np.max(value) <= high, f"{key} is outside its range"
    gains = 10 ** (np.add(point.get("level", 0), point.get("balance", 0)) / 20) * np.add(1, point.get("mixing", 0))
    held = design.changed({"conditions": {}, "mixing.matrix": gains * np.array(design.mixing.matrix)})
    return judge(held, board.schematic.drawn(design.seed, trial, Ambient(float(point.get("temperature", ROOM)))), trial)


def judge_verdict(design: ab.Design, verdict: ab.Verdict) -> float:
    """A FAIL needs only one point in the ranges to bear it out, so those that it names are tried first."""
    if not design.varied:
        return judge(design, verdict.board)
    least = np.inf
    for point in [*verdict.worst.points[: 1 if verdict.passed else None], *points(design)]:
        if (least := min(least, judge_at(design, verdict.board, 0, point))) <= -BORDERLINE_DB:
            break
    return least


def trial(seed: int, with_montecarlo: bool = False) -> list[str]:
    """What happened to one design. Whatever is in capitals is a fault."""
    design = random_design(seed)
    try:
        verdict = ab.check(design, spice=False)
    except ab.RunError:
        return ["out of work"]
    margin, kinds = judge_verdict(design, verdict), [finding.kind for finding in verdict.findings]
    events = ["passed" if verdict.passed else "failed"]
    if abs(margin) < BORDERLINE_DB:
        events.append("borderline")
    elif margin > 0 and set(kinds) == {"electrical"}:
        events.append("electrical rule, which the judge does not know")
    elif verdict.passed != (margin > 0):
        events.append("WRONG PASS" if verdict.passed else f"WRONG FAIL, {' and '.join(kinds)}")
    for remedy in {repr(finding.remedy): finding.remedy for finding in verdict.findings if finding.remedy}.values():
        left = {finding.kind for finding in ab.check(design.changed(remedy), spice=False).findings}
        served = [finding.kind for finding in verdict.findings if finding.remedy == remedy]
        events += ["REMEDY THAT FAILS" if kind in left else "remedy that works" for kind in served]
    events += ["no remedy" for finding in verdict.findings if not finding.remedy]
    if with_montecarlo:
        number = 1 + seed % 100
        point = design.space.at(design.point(number))
        alone = ab.check(design, trial=number, spice=False, at=point or None)
        same = alone.passed == ab.montecarlo(design, number + 1, workers=1).passed[number]
        near = same or abs(judge_at(design, alone.board, number, point)) < BORDERLINE_DB
        events.append("trial agrees" if same else "trial borderline" if near else "TRIAL DISAGREES")
    return events


def limited_trial(seed: int) -> list[str]:
    """Compiled code hears no signal, so at the time limit a watchdog prints where it is and ends the process."""
    faulthandler.dump_traceback_later(TIME_LIMIT, exit=True)
    try:
        return trial(seed, seed % 10 == 0)
    except Exception as error:
        traceback.print_exc()
        return [f"CRASH, {type(error).__name__}"]
    finally:
        faulthandler.cancel_dump_traceback_later()


def campaign(seeds: Sequence[int], processes: int) -> Iterator[list[str]]:
    """Each process has a pool to itself, so that its death is laid to the right seed."""
    idle = SimpleQueue[ProcessPoolExecutor | None]()
    for _ in range(processes):
        idle.put(None)

    def run(seed: int) -> list[str]:
        pool: ProcessPoolExecutor | None = idle.get() or ProcessPoolExecutor(1, get_context("spawn"))
        try:
            return pool.submit(limited_trial, seed).result()
        except BrokenProcessPool:
            pool = None
            return ["CRASH OR HANG"]
        finally:
            idle.put(pool)

    with ThreadPoolExecutor(processes) as threads:
        yield from threads.map(run, seeds)


def main(count: int = 2000, first: int = 0, processes: int = os.cpu_count() or 1) -> None:
    seeds, tally = range(first, first + count), Counter[tuple[str, str]]()
    for seed, events in zip(seeds, campaign(seeds, processes), strict=True):
        tally.update((kind, event) for kind in ["all", *features(random_design(seed))] for event in events)
        for event in (event for event in events if event[:5].isupper()):
            print(f"seed {seed}: {event}", flush=True)
    for (kind, event), times in sorted(tally.items()):
        print(f"{kind:10} {times:6}  {event}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
