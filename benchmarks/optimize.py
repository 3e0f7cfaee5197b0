"""The figures of docs/optimize.md: `optimize` against Optuna's TPE and random search, and on boards of another seed.

python benchmarks/optimize.py peers | jobs | enumerated
"""

import itertools
import math
import sys
import time

import numpy as np
from harness import report

import analogbss as ab
from analogbss.analysis import workers
from analogbss.analysis.optimize import confirmation, race
from analogbss.analysis.optimize.race import Candidate
from analogbss.analysis.optimize.space import Space
from analogbss.hardware import scaling
from analogbss.hardware.costs import least_cost

TARGET = 0.95
PATIENCE = 3  # A peer is stopped after this many times what `optimize` took.


def job(number: int, seed: int = 0) -> ab.Design:
    random, n = np.random.default_rng(number), 3 if number % 5 == 4 else 2
    kinds = random.choice(["sine", "triangle", "sine"], n, replace=False).tolist()
    tones = zip(kinds, (310, 127, 211), strict=False)
    return ab.Design(
        duration=0.5,
        seed=seed,
        network={"rule": "feedforward"},
        source=[
            {"kind": kind, "frequency": hertz * random.uniform(0.8, 1.2), "amplitude": random.uniform(0.5, 2)}
            for kind, hertz in tones
        ],
        mixing={"matrix": (np.eye(n) + random.uniform(0.3, 0.85, (n, n)) * (1 - np.eye(n))).tolist()},
        conditions={"level": "3dB", "temperature": [0, 70]} if number % 2 else {},
        hardware={"parts": "ad633-tl072"},
        spec={"separation": round(random.uniform(22, 33)) - 4 * (n - 2)},
    )


def peer(design: ab.Design, sampler: object, goal: float, seconds: float) -> float:
    """The time until it has a confirmed design of the cost `goal`, on the same space, races and confirmation."""
    import optuna

    space, started = Space.of(design, ["hardware.trim"], {}), time.perf_counter()
    axes, rates = [axis for axis in space.axes if len(axis) > 1], space.rates(design)
    study, best = optuna.create_study(sampler=sampler, pruner=optuna.pruners.MedianPruner()), math.inf
    with workers.pool(1) as pool:
        while time.perf_counter() - started < seconds:
            trial, changes = study.ask(), {}
            for k, axis in enumerate(axes):
                changes |= axis[trial.suggest_categorical(f"axis {k}", range(len(axis)))]
            changes["network.rate"] = float(f"{trial.suggest_float('rate', rates[0], rates[-1], log=True):.2g}")
            changes |= dict.fromkeys(
                space.gain_keys(design.changed(changes)), trial.suggest_categorical("gain", (1, 3, 10))
            )
            changes["hardware.parts"] = trial.suggest_categorical("parts", ("ad633-tl072", "mpy634-opa2277"))
            changes["hardware.resistor.tolerance"] = trial.suggest_categorical("resistors", ("1%", "0.25%", "0.1%"))
            changed = design.changed(changes)
            if (cost := least_cost(changed, "price")) >= best:  # It cannot win, so it is not even run.
                study.tell(trial, math.log(cost))
                continue
            if not (found := race.race(changed, "price", TARGET)):  # The race prunes what is hopeless after 32 boards.
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                continue
            raced = Candidate.of(changes, found)
            short = max(design.spec.separation - np.quantile(np.nan_to_num(raced.scores, nan=-20), 0.1), 0)
            study.tell(trial, math.log(raced.cost) + (raced.yield_ < TARGET) * (1 + short / 5))
            if raced.yield_ >= TARGET:
                best = raced.cost
                if best <= 1.01 * goal:
                    if confirmation.on_boards(changed, raced, TARGET, "price", 1, pool).yield_interval[0] >= TARGET:
                        return time.perf_counter() - started
                    best = math.inf
    return math.inf


def peers() -> None:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)

    def row(number: int) -> list[object]:
        times = []
        for seed in (0, *range(5)):  # The first round fills the cache of machine code, for all three.
            design = job(number, seed)
            scaling._schematic.cache_clear()
            started = time.perf_counter()
            found = ab.optimize(design, keep=["hardware.trim"], spice=False, workers=1)
            own, others = time.perf_counter() - started, []
            for sampler in (optuna.samplers.TPESampler(seed=seed), optuna.samplers.RandomSampler(seed)):
                scaling._schematic.cache_clear()
                others.append(peer(design, sampler, found.best.cost, PATIENCE * own) if found.passed else math.nan)
            times.append([own, *others])
        own, tpe, random = np.median(times[1:], axis=0)
        shown = (f"{each:.1f} s" if each < math.inf else f"over {PATIENCE}x" for each in (own, tpe, random))
        return [number, found.best.cost, *shown, f"{own / min(tpe, random, PATIENCE * own):.2f}"]

    header = ["Job", "Price", "optimize", "TPE", "Random", "Share, at most"]
    report("Median of five seeds, on one core", header, map(row, range(5)))


def jobs() -> None:
    def row(number: int) -> list[object]:
        started = time.perf_counter()
        found = ab.optimize(job(number), spice=False)
        seconds, again = time.perf_counter() - started, ab.montecarlo(found.design, 2000, seed=77)
        return [
            number,
            found.passed,
            found.best.cost,
            f"{found.best.yield_:.1%}",
            f"{again.yield_:.1%}",
            f"{seconds:.0f} s",
            found.best.changes,
        ]

    report(
        "Random jobs",
        ["Job", "Passed", "Price", "Yield", "On another seed", "Time", "Changes"],
        map(row, range(100, 120)),
    )


def enumerated() -> None:
    axes = {"network.rule": ["herault-jutten", "feedforward", "recurrent"], "network.f": ["linear", "cube"]}
    axes |= {
        "network.g": ["sign", "tanh"],
        "network.rate": [3, 6, 12, 24],
        "hardware.resistor.tolerance": ["1%", "0.1%"],
    }
    kept = ["network.anneal", "network.wiring", "hardware.parts", "hardware.trim", "hardware.capacitor"]

    def row(number: int) -> list[object]:
        design = job(number)
        found = ab.optimize(design, vary=axes, keep=kept, spice=False)
        every = [design.changed(dict(zip(axes, values, strict=True))) for values in itertools.product(*axes.values())]
        for each in sorted(every, key=lambda each: least_cost(each, "price")):
            if ab.montecarlo(each, 64).yield_ > 0.8 and ab.montecarlo(each, 2000).yield_interval[0] >= TARGET:
                return [number, found.passed and found.best.cost, round(ab.parts_list(each).price, 2)]
        return [number, found.passed and found.best.cost, False]

    report("Spaces of 96 designs", ["Job", "optimize", "The least"], map(row, (200, 201, 202, 203, 205, 206)))


if __name__ == "__main__":
    {each.__name__: each for each in (peers, jobs, enumerated)}[sys.argv[1]]()
