"""The ODE against its discrete update: how coarse a step, and how few bits, still behave like it."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property
from itertools import takewhile
from typing import Any

import numpy as np

from analogbss import quantities
from analogbss.analysis.findings import why_stopped
from analogbss.analysis.rule_equivalence import TwinGap, twin_gaps
from analogbss.design.design import Design
from analogbss.design.settings import FEWEST_BITS, MOST_BITS, WORD_ROLES
from analogbss.display import Displayed
from analogbss.engines import accuracy, datapath, discrete, fixed, ode, stepping
from analogbss.engines.sampling import sample_times
from analogbss.engines.trace import Trace
from analogbss.errors import InputError, RunError
from analogbss.signals.waves import Floats

DECADE = (1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8)
REFERENCE_TOLERANCE = 1e-6
MOST_STEPS_COMPARED = 200
_FINEST_WORK = 5e6  # Steps times weights, in the finest run.
_MOST_COMPARED = 400_000, 20_000_000  # Times, and values, of the reference.
_FURTHER_WORDS = 3


@dataclass(frozen=True)
class DiscreteRun:
    """One discrete run against the ODE. A run that did not complete has no errors.

    `weight_error` is the largest gap in any weight, and `error` is that over the peak weight, as in the spec.
    The last three belong to fixed point.
    """

    step: float
    outcome: str
    error: float | None
    weight_error: float | None
    meets_spec: bool
    figures: Mapping[str, float]
    bits: int | None = None
    stalled: bool = False
    saturated: bool = False

    def to_json(self) -> dict[str, Any]:
        left_out = ("figures",) if self.bits else ("figures", "bits", "stalled", "saturated")
        return {key: value for key, value in asdict(self).items() if key not in left_out} | dict(self.figures)


@dataclass(frozen=True, eq=False)
class Comparison(Displayed):
    """`steps` run from fine to coarse, and `words` from short to long, all at `word_step`.

    `role_bits` holds a length for each role. Together they meet the spec, and with a bit less in any one they do not.
    """

    design: Design = field(repr=False)
    order: float | None
    largest_step: float | None
    unstable_step: float | None
    fewest_bits: int | None
    word_step: float | None
    steps: tuple[DiscreteRun, ...] = field(repr=False)
    words: tuple[DiscreteRun, ...] = field(repr=False)
    twins: tuple[TwinGap, ...] = field(repr=False)
    notes: tuple[str, ...]
    role_bits: Mapping[str, int] = field(default_factory=dict)

    @property
    def twin_orders(self) -> tuple[float | None, float | None]:
        """Of the gap between (17) and (30): after one update, and over the run."""
        return (
            fitted_order([(twin.step, twin.one_update) for twin in self.twins], 1e-13),
            fitted_order([(twin.step, twin.whole_run) for twin in self.twins], 1e-10),
        )

    def vectors(self, steps: int = 10_000) -> fixed.Vectors:
        """Test vectors at `word_step`, with the design's own bits or else the fewest that meet the spec."""
        design, bits = self.design, self.design.discrete.bits or self.fewest_bits
        step = design.discrete.step if design.discrete.bits and design.discrete.step else self.word_step
        if not (bits and step):
            raise RunError("No word length meets the spec. For test vectors, set discrete.step and discrete.bits.")
        path = datapath.build(design, step, bits, datapath.node_peaks(design))
        return fixed.vectors(design, path, min(steps, stepping.step_count(design, step) + 1))

    def columns(self) -> dict[str, list[Any]]:
        """A row for each of `steps`, whose `bits` is None, and then for each of `words`."""
        rows = [rung.to_json() for rung in (*self.steps, *self.words)]
        names = dict.fromkeys(["step", "bits", *(name for row in rows for name in row)])
        return {name: [row.get(name) for row in rows] for name in names}

    def to_json(self) -> dict[str, Any]:
        headline = ("order", "largest_step", "unstable_step", "fewest_bits", "word_step")
        orders = dict(zip(("one_update_order", "whole_run_order"), self.twin_orders, strict=True))
        return {
            **{key: getattr(self, key) for key in headline},
            "role_bits": dict(self.role_bits),
            "steps": [rung.to_json() for rung in self.steps],
            "words": [rung.to_json() for rung in self.words],
            "twins": orders | {"gaps": [asdict(twin) for twin in self.twins]} if self.twins else None,
            "notes": list(self.notes),
        }


def compare(design: Design, steps: Sequence[float | str] | None = None, *, by_role: bool = True) -> Comparison:
    """Run the discrete update against the ODE, over steps and then over word lengths.

    Args:
        steps: In seconds, or as text such as "10us". By default, ten to a decade until the update fails.
        by_role: Whether to go on to the fewest bits for each role.

    Returns:
        The error at each, as a share of the peak weight, with the largest step and the fewest bits that will do.
    """
    for engine in ("ode", "discrete"):
        accuracy.refuse_oversized(design, engine)
    ladder = sorted({quantities.parse(step, "s") for step in steps}) if steps else _ladder(design)
    if len(ladder) > MOST_STEPS_COMPARED or ladder[0] <= 0:
        raise InputError(f"Give up to {MOST_STEPS_COMPARED} steps, each above zero.")
    reference = _Reference(design, ladder)
    notes = [*design.stimulus.notes]
    if not reference.trace.meets_spec:
        notes.append("The ODE itself misses the spec, so only agreement with it is asked of the updates.")

    rungs: list[DiscreteRun] = []
    for step in ladder:
        rungs.append(reference.judge(discrete.run_with(design, step, reference.times)))
        if not steps and rungs[-1].error is None and any(rung.error is not None for rung in rungs):
            break
    good = list(takewhile(lambda rung: rung.meets_spec, rungs))
    unstable = next((rung.step for rung in rungs if rung.error is None), None)
    order = fitted_order([(rung.step, rung.error) for rung in rungs], 5 * REFERENCE_TOLERANCE)
    if not good:
        remedy = "Try a finer one, or leave the steps to the ladder." if steps else "Lower network.rate."
        notes.append(f"Even a step of {quantities.show(ladder[0], 's')} misses the spec. {remedy}")

    word_step = _word_step(design, good)
    words, fewest = _word_lengths(reference, word_step, notes) if word_step else ((), None)
    roles = _role_lengths(reference, word_step, fewest) if by_role and word_step and fewest else {}
    twins = twin_gaps(design, [rung.step for rung in good or rungs[:1]], reference.times)
    largest = good[-1].step if good else None
    return Comparison(
        design, order, largest, unstable, fewest, word_step, tuple(rungs), words, twins, tuple(notes), roles
    )


def fitted_order(points: Sequence[tuple[float, float | None]], floor: float) -> float | None:
    """The slope of log error on log step, at the fine end. Errors under `floor` are not the step's own."""
    clear = [(step, error) for step, error in points if error and error > floor]
    fine = [point for k, point in enumerate(clear) if k < 3 or point[0] <= 4 * clear[0][0]]
    logs = np.log(fine)
    return float(np.polyfit(logs[:, 0], logs[:, 1], 1)[0]) if len(fine) > 1 else None


def _ladder(design: Design) -> list[float]:
    stimulus, rate = design.stimulus, design.network.rate
    affordable = stimulus.duration * design.system.initial.size / _FINEST_WORK
    finest = min(max(min(stimulus.period / 1000, 1e-4 / rate), affordable), stimulus.period / 32, 1e-3 / rate)
    finest, coarsest = max(finest, stimulus.duration / stepping.MOST_STEPS), stimulus.duration / stepping.FEWEST_STEPS
    powers = range(math.floor(math.log10(finest)), math.ceil(math.log10(coarsest)) + 1)
    steps = {float(f"{digits}e{power}") for power in powers for digits in DECADE}
    own = {design.discrete.step} if design.discrete.step else set()
    return sorted({step for step in steps if finest <= step < coarsest} | own)


def _word_step(design: Design, good: Sequence[DiscreteRun]) -> float | None:
    """The design's own step if that will do, or else one that leaves half of the agreement for rounding."""
    if any(rung.step == design.discrete.step for rung in good):
        return design.discrete.step
    return max((rung.step for rung in good if rung.step <= good[-1].step / 2), default=good[0].step) if good else None


def _word_lengths(reference: "_Reference", step: float, notes: list[str]) -> tuple[tuple[DiscreteRun, ...], int | None]:
    """Lengthen the word until several in a row meet the spec, since a short one can do so by luck."""
    rungs, causes, fewest = list[DiscreteRun](), dict[str, str](), None
    for bits in range(FEWEST_BITS, MOST_BITS + 1):
        try:
            trace = reference.in_integers(step, bits, {})
        except InputError as refusal:
            causes |= {} if fewest else {"refusal": str(refusal)}
            break
        rungs.append(reference.judge(trace))
        fewest = (fewest or bits) if rungs[-1].meets_spec else None
        if not fewest:
            causes |= fixed.troubles(trace.details)  # Each kind is named at the longest word that it spoils.
        elif bits == fewest + _FURTHER_WORDS:
            break
    notes += causes.values()
    return tuple(rungs), fewest


def _role_lengths(reference: "_Reference", step: float, bits: int) -> dict[str, int]:
    """Take a bit from each role in turn, so that none spends the whole of the spec's margin before the others."""

    @cache
    def meets_spec(*lengths: int) -> bool:
        try:
            trace = reference.in_integers(step, bits, dict(zip(WORD_ROLES, lengths, strict=True)))
        except InputError:
            return False
        return reference.judge(trace).meets_spec

    lengths, before = dict.fromkeys(WORD_ROLES, bits), None
    while lengths != before:  # A role that could spare no bit may do so once the others have changed.
        before, waiting = lengths, deque(WORD_ROLES)
        while waiting:
            role = waiting.popleft()
            shorter = lengths | {role: lengths[role] - 1}
            if shorter[role] >= FEWEST_BITS and meets_spec(*shorter.values()):
                lengths = shorter
                waiting.append(role)
    return lengths


class _Reference:
    """One tight run of the ODE, stored at every discrete run's own times so that nothing is interpolated."""

    def __init__(self, design: Design, ladder: Sequence[float]) -> None:
        self.design, self.times = design, sample_times(design)
        most = min(_MOST_COMPARED[0], _MOST_COMPARED[1] // design.system.initial.size) // len(ladder)
        self.thinned = self.times
        if len(self.times) > most:  # At random, since a stride could keep in step with the ripple.
            self.thinned = np.sort(np.random.default_rng(0).choice(self.times, most, replace=False))
        own = np.concatenate([self.times, *map(self._times_of, ladder)])
        tight = design.changed({"solver.tolerance": min(design.solver.tolerance, REFERENCE_TOLERANCE)})
        self.trace = ode.run(tight, np.unique(own))
        if not self.trace.completed:
            raise RunError(f"The ODE does not complete, so there is nothing to compare. {why_stopped(self.trace)}")
        self.peak = self.trace.peak_weight

    @cached_property
    def _node_peaks(self) -> dict[str, float]:
        return datapath.node_peaks(self.design)

    def in_integers(self, step: float, bits: int, role_bits: Mapping[str, int]) -> Trace:
        return fixed.run(self.design, datapath.build(self.design, step, bits, self._node_peaks, role_bits), self.times)

    def _times_of(self, step: float) -> Floats:
        return np.minimum(step * stepping.marks(self.design, step, self.thinned), self.times[-1])

    def judge(self, trace: Trace) -> DiscreteRun:
        details, error, weight_error, meets = trace.details, None, None, False
        if trace.completed:
            t = self._times_of(details["step"])
            ours, theirs = (each.weights[np.searchsorted(each.t, t)] for each in (trace, self.trace))
            weight_error = float(np.abs(ours - theirs).max())
            error = weight_error / (self.peak or 1.0)
            meets = error <= self.design.spec.agreement and (trace.meets_spec or not self.trace.meets_spec)
        words = details.get("bits"), bool(details.get("stall")), bool(details.get("saturation"))
        return DiscreteRun(details["step"], trace.outcome, error, weight_error, meets, trace.figures, *words)
