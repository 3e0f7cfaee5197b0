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
from analogbss.analysis.rule_equivalence import EquivalenceGap, equivalence_gaps
from analogbss.arguments import checked
from analogbss.design.design import Design
from analogbss.design.settings import FEWEST_BITS, MOST_BITS, WORD_ROLES
from analogbss.display import Columns, Displayed, columns_of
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
    """One run of the discrete update, compared with the ODE.

    Attributes:
        step: The step, in seconds.
        outcome: "completed", "diverged" or "loop-unstable".
        error: `weight_error` over the ODE's peak weight, which `spec.agreement` limits.
        weight_error: The largest gap to the ODE in any weight. Both errors are None if the run did not complete.
        meets_spec: Whether it agrees with the ODE and, if the ODE meets the design's spec, does so too.
        figures: Its score, by the name of each metric.
        bits: The word length, or None in floating point.
        stalled: Whether most updates of some weight were under one least significant bit.
        saturated: Whether some value overflowed its word.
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
    """How the discrete update compares with the ODE, over steps and over word lengths.

    Attributes:
        design: The design that was compared.
        order: The fitted order of convergence, which is about 1 for Euler's update.
        largest_step: The largest step up to which every step meets the spec, in seconds, or None.
        unstable_step: The smallest step at which the run does not complete, or None.
        fewest_bits: The shortest word that meets the spec at `word_step`, or None.
        word_step: The step at which word lengths were tried.
        steps: The runs in floating point, from the finest step to the coarsest.
        words: The runs in fixed point, from the shortest word to the longest.
        twins: The gaps between the updates of the feed-forward and the recurrent rule, which share one ODE.
        notes: Remarks, such as why short words fail.
        role_bits: A word length for each role. Together they meet the spec, and with one bit less in any they do not.
    """

    design: Design = field(repr=False)
    order: float | None
    largest_step: float | None
    unstable_step: float | None
    fewest_bits: int | None
    word_step: float | None
    steps: tuple[DiscreteRun, ...] = field(repr=False)
    words: tuple[DiscreteRun, ...] = field(repr=False)
    twins: tuple[EquivalenceGap, ...] = field(repr=False)
    notes: tuple[str, ...]
    role_bits: Mapping[str, int] = field(default_factory=dict)

    @property
    def twin_orders(self) -> tuple[float | None, float | None]:
        """The order at which the gaps in `twins` grow with the step: after one update, and over the whole run."""
        return (
            fitted_order([(twin.step, twin.one_update) for twin in self.twins], 1e-13),
            fitted_order([(twin.step, twin.whole_run) for twin in self.twins], 1e-10),
        )

    @checked
    def vectors(self, steps: int = 10_000) -> fixed.Vectors:
        """Make integer test vectors for an HDL bench.

        They use the design's own `discrete.bits` and `discrete.step`, or else `fewest_bits` and `word_step`.

        Args:
            steps: The most steps that they should hold.

        Returns:
            The inputs, outputs and weights of each step, with the datapath that gave them.
        """
        design, bits = self.design, self.design.discrete.bits or self.fewest_bits
        step = design.discrete.step if design.discrete.bits and design.discrete.step else self.word_step
        if not (bits and step):
            raise RunError("No word length meets the spec. For test vectors, set discrete.step and discrete.bits.")
        path = datapath.build(design, step, bits, datapath.node_peaks(design))
        return fixed.vectors(design, path, min(steps, stepping.step_count(design, step) + 1))

    def columns(self) -> Columns:
        """A row for each of `steps`, whose `bits` is None, and then for each of `words`."""
        rows = [run.to_json() for run in (*self.steps, *self.words)]
        return columns_of({"step": None, "bits": None} | row for row in rows)

    def to_json(self) -> dict[str, Any]:
        """The data that `analogbss compare --json` prints."""
        headline = ("order", "largest_step", "unstable_step", "fewest_bits", "word_step")
        orders = dict(zip(("one_update_order", "whole_run_order"), self.twin_orders, strict=True))
        return {
            **{key: getattr(self, key) for key in headline},
            "role_bits": dict(self.role_bits),
            "steps": [run.to_json() for run in self.steps],
            "words": [run.to_json() for run in self.words],
            "twins": orders | {"gaps": [asdict(twin) for twin in self.twins]} if self.twins else None,
            "notes": list(self.notes),
        }


@checked
def compare(design: Design, steps: Sequence[float | str] | None = None, *, by_role: bool = True) -> Comparison:
    """Find the largest step and the fewest bits at which the discrete update still follows the ODE.

    Args:
        design: The design to compare. Its hardware is ignored.
        steps: The steps to try, in seconds or as text such as "10us". By default there are ten to a decade, until
            the update fails.
        by_role: Whether to find the fewest bits for inputs, signals, weights and updates separately as well.

    Returns:
        The error at each step and word length, with the largest step and the fewest bits that meet the spec.
    """
    for engine in ("ode", "discrete"):
        accuracy.refuse_oversized(design, engine)
    given = {quantities.parse(step, "s") for step in np.array([] if steps is None else steps, object).ravel()}
    ladder = sorted(given) or _default_steps(design)
    if len(ladder) > MOST_STEPS_COMPARED or ladder[0] <= 0:
        raise InputError(f"Give up to {MOST_STEPS_COMPARED} steps, each above zero.")
    reference = _Reference(design, ladder)
    notes = [*design.stimulus.notes]
    if not reference.trace.meets_spec:
        notes.append("The ODE itself misses the spec, so only agreement with it is asked of the updates.")

    runs: list[DiscreteRun] = []
    for step in ladder:
        runs.append(reference.judge(discrete.run_with(design, step, reference.times)))
        if not given and runs[-1].error is None and any(run.error is not None for run in runs):
            break
    good = list(takewhile(lambda run: run.meets_spec, runs))
    unstable = next((run.step for run in runs if run.error is None), None)
    order = fitted_order([(run.step, run.error) for run in runs], 5 * REFERENCE_TOLERANCE)
    if not good:
        remedy = "Try a finer one, or leave the steps to the ladder." if given else "Lower network.rate."
        notes.append(f"Even a step of {quantities.show(ladder[0], 's')} misses the spec. {remedy}")

    word_step, own = _word_step(design, good), design.discrete.step
    if word_step and own and own > good[-1].step and own in ladder:
        notes.append(
            f"The design's own step of {quantities.show(own, 's')} is over the largest that meets the spec, "
            f"so word lengths were tried at {quantities.show(word_step, 's')}."
        )
    words, fewest = _word_lengths(reference, word_step, notes) if word_step else ((), None)
    roles = _role_lengths(reference, word_step, fewest) if by_role and word_step and fewest else {}
    twins = equivalence_gaps(design, [run.step for run in good or runs[:1]], reference.times)
    largest = good[-1].step if good else None
    return Comparison(
        design, order, largest, unstable, fewest, word_step, tuple(runs), words, twins, tuple(notes), roles
    )


def run_in_own_words(design: Design, step: float) -> DiscreteRun:
    """The update at that step, with the word lengths that the design itself sets, compared with the ODE."""
    reference = _Reference(design, [step])
    return reference.judge(discrete.run(design.changed({"discrete.step": step}), reference.times))


def fitted_order(points: Sequence[tuple[float, float | None]], floor: float) -> float | None:
    """The slope of log error on log step, at the fine end. Errors under `floor` are not the step's own."""
    clear = [(step, error) for step, error in points if error and error > floor]
    fine = [point for k, point in enumerate(clear) if k < 3 or point[0] <= 4 * clear[0][0]]
    logs = np.log(fine)
    return float(np.polyfit(logs[:, 0], logs[:, 1], 1)[0]) if len(fine) > 1 else None


def _default_steps(design: Design) -> list[float]:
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
    if any(run.step == design.discrete.step for run in good):
        return design.discrete.step
    return max((run.step for run in good if run.step <= good[-1].step / 2), default=good[0].step) if good else None


def _word_lengths(reference: "_Reference", step: float, notes: list[str]) -> tuple[tuple[DiscreteRun, ...], int | None]:
    """Lengthen the word until several in a row meet the spec, since a short one can do so by luck."""
    runs, causes, fewest = list[DiscreteRun](), dict[str, str](), None
    for bits in range(FEWEST_BITS, MOST_BITS + 1):
        try:
            trace = reference.in_integers(step, bits, {})
        except InputError as refusal:
            causes |= {} if fewest else {"refusal": str(refusal)}
            break
        runs.append(reference.judge(trace))
        fewest = (fewest or bits) if runs[-1].meets_spec else None
        if not fewest:
            causes |= fixed.troubles(trace.details)  # Each kind is named at the longest word that it spoils.
        elif bits == fewest + _FURTHER_WORDS:
            break
    notes += causes.values()
    return tuple(runs), fewest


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
