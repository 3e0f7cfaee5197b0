"""Experiments on the paper's claims. Each takes a separator's design, changes what it studies, and returns data."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import linalg, stats

from analogbss import progress
from analogbss.analysis.check import Verdict
from analogbss.analysis.simulate import simulate
from analogbss.circuit.lag import Lag
from analogbss.design.design import Design
from analogbss.display import Columns, columns_of
from analogbss.engines import accuracy, blocks
from analogbss.engines.sampling import sample_times, scored
from analogbss.engines.trace import Trace
from analogbss.errors import InputError, RunError
from analogbss.hardware.scaling import schematic_of
from analogbss.networks.score import SeparationScorer
from analogbss.networks.separator import Separator
from analogbss.signals.quadrature import Window
from analogbss.signals.waves import Floats

RULES = {"herault-jutten": 5, "feedforward": 15, "recurrent": 28}  # With their equations' numbers.
FLAWLESS_PARTS, REAL_PARTS = ("ideal", "rails"), "mpy634-opa2277"
LADDER = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)
BOARDS = 21
SHAPE_PAIRS = (("cube", "tanh"), ("tanh", "cube"), ("tanh", "linear"))
TURN = 30.0  # Degrees. Whitening alone then leaves the sources 4.8 dB apart.

# Exponents of the density exp(−|s|ᵇ), from nearly uniform, through Gaussian at 2, to Laplace at 1.
_EXPONENTS = (20, 3.4, 2.4, 2, 1.7, 1.4, 1.15, 1)
_NOISE_SAMPLES, _NOISE_LEARNING = 16_000, 32  # In a run: samples of each source, and time constants 1/η.


@dataclass(frozen=True)
class Point:
    """Separation in dB over the runs at one setting: the median, and the 10th and 90th percentiles.

    Runs that stop early rank last, and a percentile that falls among them is NaN. `completed` and `clipped` are
    shares of the runs. `outcome` is the commonest; "abandoned" is for a run that used up the engine's work budget.
    """

    outcome: str
    separation_db: float = math.nan
    low_db: float = math.nan
    high_db: float = math.nan
    completed: float = 0.0
    clipped: float = 0.0


_ABANDONED = Point("abandoned")


@dataclass(frozen=True, eq=False)
class Study:
    """Separation against one `quantity`: each curve has a point for each of the `values`."""

    quantity: str
    values: tuple[float, ...]
    curves: Mapping[str, tuple[Point, ...]] = field(repr=False)
    parts: str
    spec_db: float

    def rows(self) -> list[dict[str, Any]]:
        return [
            {"quantity": self.quantity, "value": value, "parts": Path(self.parts).stem, "curve": name} | asdict(point)
            for name, curve in self.curves.items()
            for value, point in zip(self.values, curve, strict=True)
        ]

    def columns(self) -> Columns:
        return columns_of(self.rows())


@dataclass(frozen=True, eq=False)
class Breakdown:
    """Rule (5) at some condition numbers. A margin is the least real part of an eigenvalue of I + W, in time."""

    runs: Mapping[float, Trace]
    margins: Mapping[float, Floats] = field(repr=False)

    def columns(self) -> Columns:
        return columns_of(
            {"condition": number, "time": t, "margin": margin}
            for number, run in self.runs.items()
            for t, margin in zip(run.t, self.margins[number], strict=True)
        )


@dataclass(frozen=True, eq=False)
class Decorrelation:
    """Against the mixing's rotation. `clouds` are samples (time, channel) at TURN; a run that stopped has none."""

    study: Study
    input_correlation: Floats
    correlation: Mapping[str, Floats]
    clouds: Mapping[str, Floats] = field(repr=False)

    def columns(self) -> Columns:
        return self.study.columns() | {
            "correlation": np.concatenate([*self.correlation.values()]),
            "input_correlation": np.tile(self.input_correlation, len(self.correlation)),
        }


@dataclass(frozen=True, eq=False)
class Annealing:
    """For each schedule: the rate η in 1/s and the separation in dB, in short windows centred on the times `t`."""

    t: Floats = field(repr=False)
    rates: Mapping[str, Floats] = field(repr=False)
    separation_db: Mapping[str, Floats] = field(repr=False)
    runs: Mapping[str, Trace] = field(repr=False)

    def columns(self) -> Columns:
        tables = {"rate": self.rates, "separation_db": self.separation_db}
        named = {f"{name}_{what}": values for what, table in tables.items() for name, values in table.items()}
        return {"time": self.t} | {name.replace(" ", "_"): values for name, values in named.items()}


def has_errors(design: Design) -> bool:
    return not schematic_of(design).flawless


def real_parts(design: Design) -> str:
    """The design's own part set, or precision parts in place of ideal or rails."""
    return REAL_PARTS if design.hardware.parts in FLAWLESS_PARTS else design.hardware.parts


def conditioning(design: Design, parts: str, numbers: Sequence[float] = LADDER, boards: int = BOARDS) -> Study:
    """The three rules, and the design's own, against the mixing's condition number.

    Its singular vectors and largest gain are kept.
    """
    return _rules_on(
        "condition number", {number: _conditioned(design, number) for number in numbers}, design, parts, boards
    )


def scale_ratio(design: Design, parts: str, ratios: Sequence[float] = LADDER, boards: int = BOARDS) -> Study:
    """The three rules, and the design's own, with the last source made weaker by each ratio."""
    mixing = _mixing(design)
    weakened = {ratio: mixing / np.append(np.ones(len(mixing) - 1), _at_least_one(ratio)) for ratio in ratios}
    return _rules_on("scale ratio", weakened, design, parts, boards)


def saturation(design: Design) -> dict[str, tuple[Trace, Trace]]:
    """Rule (15), or else the user's own, and rule (28): each as its ODE, and with rails of ±10 V at 1 V per unit."""
    rules = _own_or("feedforward", design), "recurrent"
    variants = {_label(rule): _variant(design, rule, "rails", _mixing(design)) for rule in rules}
    return {name: (simulate(variant, "ode"), simulate(variant, "blocks")) for name, variant in variants.items()}


def breakdown(design: Design, numbers: Sequence[float] = (3, 30, 100, 300)) -> Breakdown:
    """Rule (5) with ideal parts, as the mixing nears singularity."""
    runs = {
        number: simulate(_variant(design, "herault-jutten", "ideal", _conditioned(design, number)), "ode")
        for number in numbers
    }
    margins = {number: 1 + np.linalg.eigvals(run.weights).real.min(axis=1) for number, run in runs.items()}
    return Breakdown(runs, margins)


def kurtosis(design: Design, exponents: Sequence[float] = _EXPONENTS, draws: int = 5) -> Study:
    """Rule (15) with each of SHAPE_PAIRS, on noise with the density exp(−|s|ᵇ) in place of the design's sources."""
    duration, steady = _NOISE_LEARNING / design.network.rate, ["network.anneal", "network.hold", "network.reset"]
    base = _variant(design, _own_or("feedforward", design), "ideal", _turned(design, TURN)).changed(
        dict.fromkeys(steady)
    )
    curves: dict[str, list[Point]] = {f"f = {f}, g = {g}": [] for f, g in SHAPE_PAIRS}

    def run(f: str, g: str, noise: Floats) -> Trace:
        sources = [{"kind": "steps", "levels": row.tolist(), "dwell": duration / len(row)} for row in noise]
        return simulate(base.changed({"network.f": f, "network.g": g, "duration": duration, "source": sources}))

    random, size = np.random.default_rng(design.seed), (draws, len(design.source), _NOISE_SAMPLES)
    for done, exponent in enumerate(exponents):
        progress.report("kurtosis", done / len(exponents))
        noises = stats.gennorm.rvs(exponent, size=size, random_state=random) / stats.gennorm.std(exponent)
        for (f, g), curve in zip(SHAPE_PAIRS, curves.values(), strict=True):
            curve.append(_pooled([_attempt(partial(run, f, g, noise)) for noise in noises]))
    values = tuple(float(stats.gennorm.stats(exponent, moments="k")) for exponent in exponents)
    points = {name: tuple(curve) for name, curve in curves.items()}
    return Study("excess kurtosis", values, points, "ideal", design.spec.separation)


def decorrelation(design: Design, angles: Sequence[float] = (5, 10, 15, 20, 25, 30, 35, 40)) -> Decorrelation:
    """Rule (15) with f = g = y, which only whitens, and with the design's own f and g."""
    network = _separator(design)
    shapes: dict[str, dict[str, Any]] = {
        "f = g = y": {"network.f": "linear", "network.g": "linear"},
        ", ".join(f"{name} = {'/'.join(shape.kind for shape in each)}" for name, each in network.shapes.items()): {},
    }

    def run(changes: Mapping[str, Any], angle: float) -> Trace:
        return simulate(
            _variant(design, _own_or("feedforward", design), "ideal", _turned(design, angle)).changed(changes)
        )

    t = sample_times(design)
    runs = {name: {angle: run(changes, angle) for angle in (*angles, TURN)} for name, changes in shapes.items()}
    curves = {name: tuple(_point_of(each[angle]) for angle in angles) for name, each in runs.items()}
    correlation = {name: np.array([_correlation(each[angle]) for angle in angles]) for name, each in runs.items()}
    mixed = np.array([_largest_correlation(runs["f = g = y"][angle].design.stimulus.inputs(t)) for angle in angles])
    shown = {name: each[TURN] for name, each in runs.items()}
    clouds = {name: trace.y[scored(trace.design, trace.t)] for name, trace in shown.items()}
    clouds = {name: cloud if shown[name].completed else cloud[:0] for name, cloud in clouds.items()}
    study = Study("rotation", tuple(angles), curves, "ideal", design.spec.separation)
    return Decorrelation(study, mixed, correlation, clouds)


def annealing(design: Design, windows: int = 25) -> Annealing:
    """The ODE at the design's rate, at a tenth of it, and with the design's decay or else one from 30% of the run."""
    duration, rate = design.stimulus.duration, _separator(design).rate
    decay = design.to_table()["network"].get("anneal") or {"start": 0.3 * duration, "tau": 0.15 * duration}
    schedules: dict[str, dict[str, Any]] = {
        "constant": {"network.anneal": None},
        "a tenth": {"network.anneal": None, "network.rate": rate / 10},
        "annealed": {"network.anneal": decay},
    }
    runs = {name: simulate(design.changed(changes), "ode") for name, changes in schedules.items()}
    edges = np.linspace(0, duration, windows + 1)
    t = (edges[1:] + edges[:-1]) / 2
    rates = {
        name: run.design.network.rate * run.design.stimulus.inputs_and_controls(t)[1] for name, run in runs.items()
    }
    return Annealing(t, rates, {name: separation_between(edges, run) for name, run in runs.items()}, runs)


def gaps_to_ode(verdict: Verdict, windows: int = 50) -> dict[str, tuple[Floats, Floats]]:
    """For each other engine, (t, gap): its largest weight gap to the ODE in each window, over the peak weight."""
    ode, *others = filter(None, verdict.engines.values())
    gaps = {}
    for trace in others:
        _, ours, theirs = np.intersect1d(trace.t.round(12), ode.t.round(12), return_indices=True)
        if len(ours) >= windows and ode.peak_weight:
            gap = np.abs(trace.weights[ours] - ode.weights[theirs]).max(axis=(1, 2)) / ode.peak_weight
            t, gap = (np.array_split(each, windows) for each in (trace.t[ours], gap))
            gaps[trace.engine] = np.array([part.mean() for part in t]), np.array([part.max() for part in gap])
    return gaps


def _separator(design: Design) -> Separator:
    """The design's network, once sure that the studies apply."""
    network = design.network
    if type(network) is not Separator or not network.separates:
        raise InputError(
            f"network.rule: this study is of {', '.join(RULES)} or your own separator, and not of {network.name}."
        )
    if not design.mixing or not len(design.mixing.matrix) == len(design.source) == design.system.law.outputs > 1:
        raise InputError(
            "mixing.matrix: this study needs two or more known sources, and a channel and output for each."
        )
    return network


def _own_or(rule: str, design: Design) -> str:
    """The design's rule if it is the user's own, which then stands in for the paper's."""
    return rule if design.network.rule in RULES else design.network.rule


def _label(rule: str) -> str:
    """A rule file goes by its stem, unless that would pass it off as a shipped rule."""
    path = Path(rule)
    return path.name if path.stem in RULES else path.stem


def _mixing(design: Design) -> Floats:
    _separator(design)
    return design.stimulus.matrix[:, : len(design.source)]


def _at_least_one(value: float) -> float:
    if not 1 <= value < math.inf:
        raise InputError(f"A condition number or a scale ratio is 1 or more, not {value:g}.")
    return value


def _conditioned(design: Design, number: float) -> Floats:
    u, gains, v = np.linalg.svd(_mixing(design))
    return u * np.geomspace(gains[0], gains[0] / _at_least_one(number), len(gains)) @ v


def _turned(design: Design, degrees: float) -> Floats:
    """The mixing's symmetric factor, which whitening undoes, after a rotation of two sources, which it does not."""
    _, stretch = linalg.polar(_mixing(design), "left")
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return stretch @ linalg.block_diag([[cos, -sin], [sin, cos]], np.eye(len(stretch) - 2))


def _variant(design: Design, rule: str, parts: str, mixing: Floats) -> Design:
    """Without the keys that belong to one rule's nodes and weights, so that each rule meets the same terms."""
    own = parts == design.hardware.parts and parts not in FLAWLESS_PARTS
    dropped = ["hardware.scale", "hardware.node", "hardware.trim"] if own else ["hardware"]
    dropped += ["network.initial", "network.target", "mixing.final"]
    changes: dict[str, Any] = {"network.rule": rule, "hardware.parts": parts, "mixing.matrix": mixing.tolist()}
    if rule != design.network.rule:
        dropped += ["network.equations", "network.circuit", "network.parameters"]
        # These may come from the design's rule file, and would be lost with it.
        terms = design.network.model_dump(include={"rate", "f", "g"}, exclude_none=True)
        changes |= {f"network.{key}": value for key, value in terms.items()}
    return design.changed(dict.fromkeys(dropped) | changes)


def _rules_on(quantity: str, mixings: Mapping[float, Floats], design: Design, parts: str, boards: int) -> Study:
    curves: dict[str, list[Point]] = {rule: [] for rule in (*RULES, _separator(design).rule)}
    for done, mixing in enumerate(mixings.values()):
        progress.report(f"{quantity}, {parts}", done / len(mixings))
        for rule, curve in curves.items():
            curve.append(_on_boards(_variant(design, rule, parts, mixing), boards))
    points = {_label(rule): tuple(curve) for rule, curve in curves.items()}
    return Study(quantity, tuple(mixings), points, parts, design.spec.separation)


def _on_boards(design: Design, boards: int) -> Point:
    """Trials 0 to `boards` − 1, each alone: in a batch, one board at the edge of instability holds up all others."""
    accuracy.refuse_oversized(design, "blocks")
    try:
        schematic, times = schematic_of(design), sample_times(design)
    except RunError:
        return _ABANDONED
    drawn = ((design.for_trial(k), schematic.drawn(design.seed, k)) for k in range(boards if schematic.varies else 1))
    return _pooled([_attempt(partial(blocks.run, *trial, times)) for trial in drawn])


def _attempt(run: Callable[[], Trace]) -> Point:
    try:
        return _point_of(run())
    except RunError:
        return _ABANDONED


def _pooled(runs: Sequence[Point]) -> Point:
    if not runs:
        raise InputError("A study needs one run or more at each setting.")
    ranked = np.nan_to_num([run.separation_db for run in runs], nan=-np.inf)
    levels = np.percentile(ranked, [50, 10, 90], method="nearest")
    median, low, high = np.where(np.isfinite(levels), levels, np.nan).tolist()
    completed, clipped = np.mean([(run.completed, run.clipped) for run in runs], axis=0).tolist()
    return Point(Counter(run.outcome for run in runs).most_common(1)[0][0], median, low, high, completed, clipped)


def _point_of(trace: Trace) -> Point:
    score = trace.figures.get("separation_db", math.nan)
    return Point(trace.outcome, score, score, score, float(trace.completed), float(bool(trace.saturation)))


def _correlation(trace: Trace) -> float:
    return _largest_correlation(trace.y[scored(trace.design, trace.t)]) if trace.completed else math.nan


def _largest_correlation(signals: Floats) -> float:
    return float(np.abs(np.triu(np.corrcoef(signals.T), 1)).max())


def separation_between(edges: Floats, trace: Trace) -> Floats:
    """NaN in the windows that the run did not finish."""
    scores = np.full(len(edges) - 1, np.nan)
    for k in np.flatnonzero(edges[1:] <= trace.stop_time):
        window = slice(*np.searchsorted(trace.t, edges[k : k + 2]))
        t = trace.t[window]
        scorer = SeparationScorer(trace.design.stimulus, Window(t[0], t[-1], t, np.full(len(t), 1 / len(t))), Lag())
        scores[k] = scorer(trace.y[window, :, None], trace.weights[-1:])["separation_db"][0]
    return scores
