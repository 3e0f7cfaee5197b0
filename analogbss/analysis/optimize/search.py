"""Best-first search: the cheapest thing that might still pass is always tried next, so the first to pass is the answer.

A network is screened with ideal parts, and then raced on boards at its best setting. A near miss leads on to its
neighbouring settings, to dearer parts, and to trims. Tries are made in waves of a fixed size, whatever the workers.
"""

import functools
import heapq
import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from analogbss import progress
from analogbss.analysis import workers
from analogbss.analysis.optimize import race
from analogbss.analysis.optimize.race import Candidate
from analogbss.analysis.optimize.screen import Settings, screen
from analogbss.analysis.optimize.space import TRIM, Changes, Space
from analogbss.analysis.optimize.trims import trims
from analogbss.analysis.workers import Task, WorkerPool
from analogbss.design.design import Design
from analogbss.engines import accuracy
from analogbss.engines.blocks.batch import Arrays
from analogbss.errors import InputError, RunError
from analogbss.hardware.costs import least_cost, trim_cost

_WAVE = 4
_MOST_RACES, _MOST_WORK = 400, 1.5e8  # In periods times blocks times banks: a few minutes.
_BANKS = {"screen": 1, "race": 8, "trim": 60}
_SAME_COST = 1.002
_MORE_TRIMS = 1.2  # Times as many, after a list of them has fallen short.
# In dB short of the spec, at the edge of the target: past these, another setting or better parts cannot help.
_TUNABLE, _UPGRADABLE = 3.0, 15.0
_BETTER = 0.15  # dB
_BEST_TRIM = 3.0  # dB. Few trims buy more, which says how soon they are worth looking for.


@dataclass(frozen=True, eq=False)
class Screened:
    settings: Settings
    merit: Any
    meets: Any

    @property
    def best(self) -> tuple[int, ...]:
        """Beside a cliff the next board falls off it, so a setting counts with its worse neighbour in rate."""
        padded = np.pad(np.maximum(self.merit, -1e6), ((0, 0), (1, 1)), "edge")
        steady = 0.8 * padded[:, 1:-1] + 0.2 * np.minimum(padded[:, :-2], padded[:, 2:]).clip(padded[:, 1:-1] - 20)
        place = np.where(self.meets | ~self.meets.any(), steady, -np.inf).argmax()
        return tuple(map(int, np.unravel_index(place, self.merit.shape)))

    def around(self, place: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
        """The rates on either side, and the best rate at each other gain."""
        gain, rate = place
        others = ((k, int(row.argmax())) for k, row in enumerate(self.merit) if k != gain)
        for near in ((gain, rate - 1), (gain, rate + 1), *others):
            if 0 <= near[1] < self.merit.shape[1] and self.meets[near]:
                yield near


@dataclass(frozen=True, eq=False)
class Try:
    """`to_beat` is the margin of the setting that this one neighbours. `raced` is its result, once it has one.
    `trims` are all that its board could have, in the order in which they help."""

    step: Literal["screen", "race", "trim", "offer"]
    network: Changes
    build: Changes = field(default_factory=dict)
    screened: Screened | None = None
    place: tuple[int, ...] = ()
    to_beat: float = -math.inf
    raced: Candidate | None = None
    trims: tuple[str, ...] = ()

    @property
    def changes(self) -> Changes:
        return self.network | (self.screened.settings.changes(self.place) if self.screened else {}) | self.build


class Search:
    """`offers` gives the candidates that may reach the target, cheapest first. All that were raced are in `tried`."""

    def __init__(self, space: Space, measure: str, target: float, pool: WorkerPool) -> None:
        self.space, self.design, self.measure, self.target, self.pool = space, space.design, measure, target, pool
        self.tried: list[Candidate] = []
        self.nearest_ideal: tuple[float, Changes] = (-math.inf, {})
        self.spent = False
        self._queue: list[tuple[float, float, int, Try]] = []
        self._order, self._seen, self._work = itertools.count(), set[str](), 0.0
        self._designs = functools.lru_cache(maxsize=32)(lambda entry: self.design.changed(entry.changes))

    def margin(self, candidate: Candidate) -> float:
        """By how much the boards at the edge of the target beat the spec, in dB."""
        network, spec = self.design.network, self.design.spec
        merits = np.sort(np.nan_to_num(network.merit(candidate.scores), nan=-np.inf))
        edge = float(merits[int(min(1.5 * (1 - self.target), 0.5) * len(merits))])
        if network.separates:
            return edge - spec.separation
        # Other scores have no common scale, so the share of boards that pass stands in for it.
        return 0.9 * _TUNABLE * (candidate.yield_ - 1)

    def offers(self) -> Iterator[Candidate]:
        for network, build in itertools.product(self.space.networks, self.space.builds[:1]):
            self._push(Try("screen", network, build))
        if not self.space.vary:
            self._push(Try("race", {}))  # The design as it is.
        while self._queue:
            self.spent = len(self.tried) >= _MOST_RACES or self._work > _MOST_WORK
            waiting = [each for each in self._queue if each[-1].step != "offer"]
            offered = sorted(each for each in self._queue if each[-1].step == "offer")
            # Among equal costs, the widest margin goes first, once all have been raced.
            if offered and (self.spent or not waiting or min(waiting)[0] > _SAME_COST * offered[0][0]):
                chosen = min(
                    (each for each in offered if each[0] <= _SAME_COST * offered[0][0]), key=lambda each: each[1:3]
                )
                self._queue.remove(chosen)
                assert chosen[-1].raced
                yield chosen[-1].raced
                self._mend(chosen[-1], chosen[-1].raced)  # It was not confirmed after all.
            elif self.spent:
                return
            else:
                wave = [
                    each
                    for each in heapq.nsmallest(_WAVE, waiting)
                    if not offered or each[0] <= _SAME_COST * offered[0][0]
                ]
                self._queue = [each for each in self._queue if each not in wave]
                self._run([each[-1] for each in wave])

    def _push(self, entry: Try, extra: float = 0.0) -> None:
        """At the least that it can cost. One that cannot be built, or was met before, is dropped."""
        name = f"{entry.step} {sorted(self.space.simplified(entry.changes).items())}"
        if name not in self._seen:
            self._seen.add(name)
            try:
                accuracy.refuse_oversized(design := self._designs(entry), "blocks")
                cost = entry.raced.cost if entry.raced else least_cost(design, self.measure)
            except InputError:
                return
            self._queue.append(
                (cost + extra, -self.margin(entry.raced) if entry.raced else 0.0, next(self._order), entry)
            )

    def _run(self, wave: list[Try]) -> None:
        progress.report(
            f"searching, with {len(self.tried)} designs raced",
            max(len(self.tried) / _MOST_RACES, self._work / _MOST_WORK),
        )
        jobs = [(entry, self._designs(entry)) for entry in wave]
        settings = [
            Settings(tuple(self.space.rates(design)), tuple(self.space.gain_keys(design))) for _, design in jobs
        ]
        tasks = [
            task(design, _screened, grid)
            if entry.step == "screen"
            else task(design, race.race if entry.step == "race" else trims, self.measure, self.target)
            for (entry, design), grid in zip(jobs, settings, strict=True)
        ]
        for (entry, design), grid, found in zip(jobs, settings, list(self.pool.results(tasks)), strict=True):
            self._work += work_of(design) * _BANKS[entry.step if found else "screen"]
            if found and entry.step == "screen":
                self._after_screen(entry, Screened(grid, found["merit"], found["meets"]))
            elif found and entry.step == "trim":
                self._trim(replace(entry, trims=tuple(found["order"].tolist())), found["count"].item())
            elif found:
                self._after_race(entry, Candidate.of(self.space.simplified(entry.changes), found))

    def _after_screen(self, entry: Try, screened: Screened) -> None:
        tuned = replace(entry, step="race", screened=screened, place=screened.best)
        if (merit := float(screened.merit[screened.best])) > self.nearest_ideal[0]:
            self.nearest_ideal = merit, self.space.simplified(tuned.changes)
        for build in self.space.builds if screened.meets.any() else ():
            self._push(replace(tuned, build=build))

    def _after_race(self, entry: Try, raced: Candidate) -> None:
        self.tried.append(raced)
        if raced.yield_ >= self.target - 1 / raced.trials and raced.yield_interval[1] >= self.target:
            self._push(replace(entry, step="offer", raced=raced))
        elif self.margin(raced) > entry.to_beat + _BETTER or raced.yield_interval[1] >= self.target:
            self._mend(entry, raced)

    def _mend(self, entry: Try, raced: Candidate) -> None:
        margin, entry = self.margin(raced), replace(entry, step="race", raced=None)
        if entry.trims:
            self._trim(entry, math.ceil(_MORE_TRIMS * len(entry.build[TRIM])))
            return
        # Ripple and drift that come later are matters of the setting, however far short they fall.
        for place in entry.screened.around(entry.place) if entry.screened and margin > -_TUNABLE else ():
            self._push(replace(entry, place=place, to_beat=margin))
        design = self._designs(entry)
        for upgrade in self.space.upgrades(design) if margin > -_UPGRADABLE else ():
            # A better set comes with tolerances of its own.
            own = [key for key in entry.build if key.endswith(".tolerance") and self.space.chooses(key)]
            build = {key: value for key, value in entry.build.items() if key not in own * ("hardware.parts" in upgrade)}
            self._push(replace(entry, build=build | upgrade, to_beat=margin))
        if self.space.chooses(TRIM) and design.network.separates and margin < 0:
            fewest = math.ceil(min(-margin, _UPGRADABLE) / _BEST_TRIM)
            self._push(replace(entry, step="trim", raced=raced), fewest * trim_cost(design, self.measure))

    def _trim(self, entry: Try, count: int) -> None:
        build = entry.build | {TRIM: list(entry.trims[:count])}
        self._push(replace(entry, step="race", build=build, to_beat=-math.inf, raced=None))


def work_of(design: Design) -> float:
    """Of one bank of boards."""
    stimulus = design.stimulus
    return len(design.diagram.blocks) * stimulus.duration / (50 * accuracy.coarse_step(design) or stimulus.period / 8)


def task(design: Design, function: Callable[..., Arrays], *arguments: object) -> Task:
    return Task(
        functools.partial(_with_its_files, function, design.files, design, *arguments),
        lambda: f"{workers.fingerprint(design)} {function.__name__} {arguments}",
    )


def _with_its_files(function: Callable[..., Arrays], files: list[Path], *arguments: object) -> Arrays:
    """On another machine a missing file would pass for a design that cannot be built, and be kept as one."""
    for path in (path for path in files if not path.exists()):
        raise InputError(f"A worker cannot read {path}. Give its whole path, on a disk that the workers share.")
    return function(*arguments)


def _screened(design: Design, settings: Settings) -> Arrays:
    try:
        return screen(design, settings)
    except (InputError, RunError):
        return {}
