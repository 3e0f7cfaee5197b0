"""The hybrid paper's experiment: how many steps each method needs on 1200 samples of two engine sounds.

The paper claims about 240, 100 and 20 for a fixed step, the adaptive step and the hybrid network. Here each
method also gets the same search for its best settings, and is then judged on cases that the search never saw.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from analogbss import progress
from analogbss.networks.catalogue import network_of
from analogbss.networks.hybrid import Hybrid, whitening
from analogbss.networks.separator import Separator
from analogbss.networks.step_law import StepLaw
from analogbss.signals.sources import Engine
from analogbss.signals.waves import Floats

SAMPLES = 1200
GOAL = -15.0  # dB of crosstalk
_SOUNDS = Engine(kind="engine"), Engine(kind="engine", frequency=520, firing=83, misfire=0)
_TUNING, _JUDGING = range(2)  # Streams of random numbers.


@dataclass(frozen=True)
class Method:
    """The step at sample t is `step` (μ or β) times the law's share, over 1 + t / `decay`. Time is in samples."""

    step: float
    law: str = "fixed"
    alpha: float = 10.0
    smoothing: float = 0.01
    hybrid: bool = False
    decay: float = np.inf


STATED = {
    "fixed": Method(0.01),
    "adaptive": Method(0.1, "proposed"),
    "hybrid": Method(0.1, "proposed", hybrid=True),
}
# What `tune` finds with its defaults.
TUNED = {
    "fixed": Method(0.0021),
    "sigmoid": Method(0.028, "sigmoid", 0.64, 0.01),
    "adaptive": Method(0.18, "proposed", 0.12, 0.0055),
    "hybrid": Method(0.0093, "proposed", 0.43, 0.0078, hybrid=True),
    "decaying": Method(0.15, decay=6.2),
}


@dataclass(frozen=True, eq=False)
class Case:
    """Signals are (sample, 2). The whitened mixtures are `sources` @ `matrix`ᵀ."""

    sources: Floats
    mixtures: Floats
    whitened: Floats
    matrix: Floats


@dataclass(frozen=True, eq=False)
class Convergence:
    """`crosstalk` (case, step) is the worse output's unwanted over wanted power, in dB; inf once it diverges."""

    steps: Floats
    crosstalk: Floats

    @property
    def crosstalk_db(self) -> Floats:
        """Wanted over unwanted power, as in a run's score: higher is better."""
        return -self.crosstalk

    @property
    def first_crossing(self) -> Floats:
        """For each case, the first step below the goal, or inf."""
        return np.where(self.crosstalk < GOAL, self.steps, np.inf).min(axis=1)

    @property
    def settled(self) -> Floats:
        """For each case, the step from which it stays below the goal, or inf."""
        return np.where(self.crosstalk < GOAL, 0, np.append(self.steps[1:], np.inf)).max(axis=1)

    @property
    def diverged(self) -> float:
        return float(np.mean(np.isinf(self.crosstalk[:, -1])))

    @property
    def final_db(self) -> float:
        return float(np.median(self.crosstalk[:, -1]))


def cases(count: int, seed: int = 0, stream: int = _JUDGING) -> list[Case]:
    """Fresh sounds for each, mixed by a matrix that is uniform in ±1 with a condition number under 10."""
    made = []
    for random in np.random.default_rng([seed, stream]).spawn(count):
        s = np.column_stack([sound.sound(SAMPLES / sound.sample_rate, random)[:SAMPLES] for sound in _SOUNDS])
        while np.linalg.cond(mixing := random.uniform(-1, 1, (2, 2))) >= 10:
            pass
        x = s @ mixing.T
        q, offset = whitening(x)
        made.append(Case(s, x, x @ q.T + offset, q @ mixing))
    return made


def unmixing(method: Method, among: list[Case], every: int = 1) -> Floats:
    """B in y = B z as (case, step, 2, 2), at steps 0, `every` … 1200. It is NaN once a run has diverged."""
    shapes = Hybrid()
    law = StepLaw.model_validate({"kind": method.law, "alpha": method.alpha, "smoothing": method.smoothing})
    keys = {"rate": method.step, "f": shapes.f, "g": shapes.g, "step_law": law}
    network = network_of(keys | ({"rule": "hybrid", "whiten": False} if method.hybrid else {"rule": "feedforward"}))
    assert isinstance(network, Separator)
    system = network.equation_for(2).system()
    gains, marks = method.step / (1 + np.arange(SAMPLES) / method.decay), np.arange(0, SAMPLES, every)
    states, y = np.empty((len(among), len(marks) + 1, len(system.initial))), np.empty((SAMPLES, 2))
    for case, kept in zip(among, states, strict=True):
        kept[-1] = system.initial
        done, kept[:-1] = system.euler(case.whitened, gains, 1.0, kept[-1], y, marks)
        kept[done // every + 1 :] = np.nan
    w, v = np.split(system.weights(states), [2], axis=-2)
    with np.errstate(all="ignore"):
        return _inverse(np.eye(2) + w @ v) @ w if method.hybrid else w


def _inverse(m: Floats) -> Floats:
    """Of 2 × 2 matrices, with no complaint about those of runs that diverge."""
    (a, b), (c, d) = np.moveaxis(m, (-2, -1), (0, 1))
    return np.moveaxis(np.array([[d, -b], [-c, a]]) / (a * d - b * c), (0, 1), (-2, -1))


def converge(method: Method, among: list[Case], every: int = 1) -> Convergence:
    matrices = np.array([case.matrix for case in among])[:, None]
    with np.errstate(all="ignore"):
        (a, b), (c, d) = np.moveaxis((unmixing(method, among, every) @ matrices) ** 2, (-2, -1), (0, 1))
        crosstalk = 10 * np.log10(np.minimum(np.maximum(b / a, c / d), np.maximum(a / b, d / c)))
    return Convergence(np.arange(0.0, SAMPLES + 1, every), np.where(np.isnan(crosstalk), np.inf, crosstalk))


def compare_methods(methods: Mapping[str, Method], count: int = 200, seed: int = 0) -> dict[str, Convergence]:
    """All on the same cases. Try STATED and TUNED."""
    among = cases(count, seed)
    return {name: converge(method, among) for name, method in methods.items()}


def tune(method: Method, settings: int = 400, count: int = 100, seed: int = 0) -> Method:
    """The method of this kind that settles soonest on average. A case that never does counts as 1200 steps.

    Half of the `settings` are drawn over wide logarithmic ranges, and the rest near the best so far.
    """
    among, random = cases(count, seed, _TUNING), np.random.default_rng(seed)
    ranges = {"step": (5e-4, 0.3)}
    ranges |= {"alpha": (0.1, 30), "smoothing": (1e-3, 0.1)} if method.law != "fixed" else {}
    ranges |= {"decay": (2, 2000)} if method.decay < np.inf else {}
    best, least = method, np.inf
    for number in range(settings):
        if 2 * number < settings:
            drawn = [np.exp(random.uniform(*np.log(span))) for span in ranges.values()]
        else:
            drawn = [getattr(best, key) * random.lognormal(0, 0.25) for key in ranges]
        rounded: dict = {key: float(f"{value:.2g}") for key, value in zip(ranges, drawn, strict=True)}
        candidate = replace(method, **rounded)
        if (steps := np.minimum(converge(candidate, among, 10).settled, SAMPLES).mean()) < least:
            best, least = candidate, steps
        progress.report("tuning", (number + 1) / settings)
    return best
