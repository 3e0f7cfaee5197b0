"""Unmixing a recording, with nothing to choose."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import scipy.linalg
from scipy.optimize import linear_sum_assignment

from analogbss import blas, progress, quantities
from analogbss.arguments import checked
from analogbss.display import Columns, Displayed
from analogbss.errors import InputError
from analogbss.ica import diagnostics, picard, rules, shaping
from analogbss.ica.clipping import clipping
from analogbss.ica.online import Guided
from analogbss.ica.samples import Samples, evenly, opened, paths_in, spans
from analogbss.ica.streaming import HIGHEST_GAIN, StreamingSeparator
from analogbss.ica.subsample import Subsample, subsample, whitening
from analogbss.networks.rules import is_rule_file
from analogbss.networks.score import kurtosis
from analogbss.networks.shapes import Shape
from analogbss.signals.waves import Floats

# An output's largest share of any channel's power. The smaller, the less it takes to call it the recorder's noise.
_FAINT, _FAINTER, _NEGLIGIBLE = 1e-3, 1e-6, 1e-9

_ACQUISITION = 0.25  # Of a recording: the online outputs are judged after it.

_ALL_GAUSSIAN = "Every output is nearly Gaussian, and no rule of this kind can tell such sources apart."
_UNSETTLED = "The weights did not settle. Record for longer, or use --online if the mixing moves."
_SWINGING = "The weights are still swinging at the end. Record for longer, change --rate, or leave out --online."


@dataclass(frozen=True)
class Output:
    """What kind of signal one separated output is.

    Attributes:
        kind: "peaky" like speech, "flat" like a tone, or "gaussian".
        kurtosis: Its excess kurtosis, which decides the kind.
        f: The shape f that it was learnt with.
    """

    kind: str
    kurtosis: float
    f: Shape


@dataclass(frozen=True, eq=False)
class Separation(Displayed):
    """The sources that were found in a recording, and the matrices that give them.

    With fixed weights, `sources` is (x − mean) @ unmixing.T, at unit variance. Online, the sources are causal and in
    the recording's units, and the matrices are those at the end.

    Attributes:
        recording: The samples that were separated.
        paths: The files that they came from, if any.
        rule: The rule that was used.
        online: Whether the weights tracked the recording, and were not fixed.
        rate: The last learning rate η, in 1/s.
        updates: How many updates the rule made.
        outputs: The kind of each output.
        mean: The mean of each channel.
        unmixing: The matrix from channels to sources, as (source, channel).
        mixing: The matrix from sources back to channels, as (channel, source).
        independent: As many independent channels as there are sources, by their numbers from 0.
        problem: Why the result should not be used, or None if it converged.
        notes: Remarks on the recording and on the outputs.
    """

    recording: Samples = field(repr=False)
    paths: tuple[Path, ...]
    rule: str
    online: bool
    rate: float
    updates: int
    outputs: tuple[Output, ...]
    mean: Floats = field(repr=False)
    unmixing: Floats = field(repr=False)
    mixing: Floats = field(repr=False)
    independent: tuple[int, ...] = field(repr=False)
    problem: str | None
    notes: tuple[str, ...]
    diagnosis: diagnostics.Diagnosis = field(repr=False)
    given_timing: dict[str, Any] = field(default_factory=dict, repr=False)
    fixed_gain: float | None = field(default=None, repr=False)

    @property
    def converged(self) -> bool:
        """Whether the outputs can be taken for the sources. If not, `problem` says why."""
        return self.problem is None

    @property
    def dependent(self) -> list[list[str]]:
        """The groups of outputs that depend on each other, by name."""
        return [list(group) for group in self.diagnosis.dependent]

    @property
    def rank(self) -> int:
        """The number of sources."""
        return len(self.outputs)

    @property
    def t(self) -> Floats:
        """The time of each sample, in seconds."""
        return self.recording.times(0, self.recording.length)

    @cached_property
    def sources(self) -> Floats:
        """The sources as one array (time, source). For a long recording, `blocks` gives them a part at a time."""
        sources = np.empty((self.recording.length, self.rank))
        for start, block in self.blocks():
            sources[start : start + len(block)] = block
        return sources

    def blocks(self) -> Iterator[tuple[int, Floats]]:
        """Give the sources a part at a time, each as the number of its first sample and an array (time, source)."""
        if self.online:
            return _tracked(StreamingSeparator(self.rule, self.fixed_gain), self.recording, self.independent)
        return self._unmixed()

    def _unmixed(self) -> Iterator[tuple[int, Floats]]:
        parts, matrix = list(spans(self.recording)), self.unmixing.T.copy()
        means = np.tile(self.mean, (parts[0][1], 1))  # NumPy broadcasts slowly over a few columns.
        for start, stop in parts:
            yield start, (self.recording.read(start, stop) - means[: stop - start]) @ matrix

    def columns(self) -> Columns:
        """The sources against time."""
        return {"time": self.t, **{f"y{k}": source for k, source in enumerate(self.sources.T, 1)}}

    def to_json(self) -> dict[str, Any]:
        """The data that `analogbss separate --json` prints."""
        plain = ("converged", "problem", "rule", "online", "rank", "rate", "updates", "notes", "dependent")
        return {
            **{key: getattr(self, key) for key in plain},
            "channels": self.recording.names,
            "samples": self.recording.length,
            "sample_rate": self.recording.sample_rate,
            "outputs": [
                {"kind": each.kind, "kurtosis": each.kurtosis, "f": each.f.model_dump(exclude_none=True), "g": "linear"}
                for each in self.outputs
            ],
            **{key: getattr(self, key).tolist() for key in ("mean", "unmixing", "mixing")},
        }


@blas.one_thread()
@checked
def separate(
    recording: Any,
    *,
    rule: str | Path = rules.DEFAULT_RULE,
    online: bool = False,
    rate: float | str | None = None,
    sources: int | None = None,
    channels: Sequence[int | str] | None = None,
    sample_rate: float | str | None = None,
    time: int | str | None = None,
    time_unit: str | None = None,
    seed: int = 0,
) -> Separation:
    """Unmix a recording, with no design file.

    Args:
        recording: A file, several files side by side, a Recording, or an array (time, channel).
        rule: A shipped separating rule, or the path of a rule file.
        online: Give the causal output, which tracks a mixing that moves.
        rate: Fixes η for an online run, in 1/s.
        sources: How many to look for, if not the rank.
        channels: Those to use, by name or by number from 1.
        sample_rate: In Hz, for samples that have no times.
        time: The column of a file that holds the times, by its title or its number from 1; or "none".
        time_unit: The unit of that column, such as "ms".
        seed: Chooses the order in which samples are learnt from.

    Returns:
        The `sources` (time, source), and the `unmixing` (source, channel). Use them only if it `converged`.
    """
    rule = rules.rule_named(rule)
    if seed < 0:
        raise InputError(f"The seed is {seed}. Give 0 or more.")
    if rate is not None and not online:
        raise InputError("A rate sets how fast --online tracks, and fixed weights have none. Remove it, or go online.")
    timing: dict[str, Any] = {"sample_rate": sample_rate, "time": time, "time_unit": time_unit}
    samples = opened(recording, channels, **timing)
    # The rank is a property of the whole recording, so an online run takes it from a fixed fit.
    fixed = _fit(samples, rules.DEFAULT_RULE if online else rule, sources, np.random.default_rng(seed), not online)
    result = replace(fixed, paths=paths_in(recording), rule=rule, given_timing=timing)
    return _follow(result, None if rate is None else quantities.parse(rate, "1/s")) if online else result


def _fit(samples: Samples, rule: str, wanted: int | None, random: np.random.Generator, final: bool) -> Separation:
    """Fixed weights. Unless they are `final`, they serve only to find the rank, and are not polished or tested."""
    seen, count = subsample(samples, random), len(samples.names)
    white = whitening(seen.x)
    if wanted is not None and not 2 <= wanted <= len(white):
        raise InputError(f"{count} channels, rank {len(white)}: ask for 2 to {len(white)} sources, not {wanted}.")
    rank, spread = wanted or len(white), np.where((deviation := seen.x.std(axis=0)) > 0, deviation, np.inf)
    while True:
        if rank < 2:
            raise InputError(
                f"{count} channels, rank 1: they all carry one signal, so there is nothing to separate. "
                "Record with sensors that mix the sources differently."
            )
        learnt = picard.learn(white[:rank] @ seen.x.T, seen.size, rule, random)
        unmixing = learnt.matrix @ white[:rank]
        y = unmixing @ seen.x.T
        mixing = np.linalg.solve(y @ y.T, y @ seen.x).T
        relative = mixing / spread[:, None] * np.any(white, axis=0)[:, None]
        if wanted or not (noises := _noises(seen, y, unmixing, relative)):
            break
        rank -= noises

    if seen.unseen and final:
        unmixing = picard.polish(y, learnt.shapes, _outputs(samples, seen, unmixing)) @ unmixing
        unmixing /= (unmixing @ seen.x.T).std(axis=1)[:, None]
        y = unmixing @ seen.x.T
        mixing = np.linalg.solve(y @ y.T, y @ seen.x).T

    # Each output goes with the channel that hears it best, and keeps that channel's polarity.
    independent = np.sort(scipy.linalg.qr(relative.T, mode="r", pivoting=True)[1][:rank])
    order = linear_sum_assignment(np.log(np.abs(relative[independent]) + 1e-300), maximize=True)[1]
    signs = np.where(mixing[independent, order] < 0, -1.0, 1.0)
    outputs = _described(kurtosis(y)[order], [learnt.shapes[k] for k in order], seen.size)
    notes = [*samples.notes, *(seen.notes if final else ())]
    if rank < count and not wanted:
        notes.append(
            f"{count} channels, rank {rank}: the others repeat these to within the recording's noise, "
            f"so there are {rank} sources. --sources sets another number."
        )
    unmixing, kinds = unmixing[order] * signs[:, None], [output.kind for output in outputs]
    problem, found = _ALL_GAUSSIAN if set(kinds) == {"gaussian"} else None, diagnostics.Diagnosis()
    if final:
        parts = (unmixing @ (samples.read(*bounds) - seen.mean).T for bounds in diagnostics.excerpts(samples, rank))
        found = diagnostics.diagnose(parts, kinds, samples.sample_rate)
        notes += found.notes
        problem = found.problem or problem or (None if learnt.settled else _UNSETTLED)
        gaussian = shaping.gaussian(kurtosis(y), seen.size)
        if not problem and is_rule_file(rule) and not picard.is_stable_under(rule, y, gaussian, learnt.gain, random):
            problem = f"The sources can be separated, but {rule} does not hold them apart. Check its equations."
    if clipped := clipping(seen.x, y, samples.names):
        problem, notes = (clipped.message, notes) if clipped.dominates else (problem, [*notes, clipped.message])
    return Separation(
        recording=samples,
        paths=(),
        rule=rule,
        online=False,
        rate=learnt.gain * samples.sample_rate,
        updates=learnt.updates,
        outputs=outputs,
        mean=seen.mean,
        unmixing=unmixing,
        mixing=mixing[:, order] * signs,
        independent=tuple(independent.tolist()),
        problem=problem,
        notes=tuple(notes),
        diagnosis=found,
    )


def _outputs(samples: Samples, seen: Subsample, unmixing: Floats) -> Iterator[Floats]:
    offset = unmixing @ seen.mean[:, None]
    for bounds in seen.unseen:
        for start, stop in spans(samples, *bounds):
            y = unmixing @ samples.read(start, stop).T
            y -= offset
            yield y
        progress.report("settling", bounds[1] / samples.length)


def _noises(seen: Subsample, y: Floats, unmixing: Floats, relative: Floats) -> int:
    """How many outputs are rounding or sensor noise: faint in every channel, and with no form of their own.

    A small singular value would not do as the sign, since nearly equal mixtures of loud sources have one too.
    """
    share, excess = (relative**2).max(axis=0), kurtosis(y)
    white = np.abs((unmixing @ seen.steps.T).var(axis=1) - 2) < 0.6
    formless = shaping.gaussian(excess, seen.size) | (white & ((excess < 1.5) | (share < _FAINTER)))
    return int((formless & (share < _FAINT) | (share < _NEGLIGIBLE)).sum())


def _described(excess: Floats, shapes: Sequence[Shape], size: int) -> tuple[Output, ...]:
    kinds = np.where(shaping.gaussian(excess, size), "gaussian", np.where(excess > 0, "peaky", "flat"))
    return tuple(map(Output, kinds.tolist(), excess.tolist(), shapes))


def _tracked(separator: StreamingSeparator, samples: Samples, columns: Sequence[int]) -> Iterator[tuple[int, Floats]]:
    for start, stop in spans(samples):
        yield start, separator.process(samples.read(start, stop).take(columns, axis=1))


def _track(separator: StreamingSeparator, samples: Samples, columns: Sequence[int]) -> list[Floats]:
    """Run through the recording. Gives excerpts (output, time) of the causal outputs."""
    n, first = len(columns), int(_ACQUISITION * samples.length)
    parts = {low: np.empty((n, high - low)) for low, high in diagnostics.excerpts(samples, n, first)}
    for start, y in _tracked(separator, samples, columns):
        for low, part in parts.items():
            begin, end = max(low, start), min(low + part.shape[1], start + len(y))
            if begin < end:
                part[:, begin - low : end - low] = y[begin - start : end - start].T
        progress.report("tracking", start / samples.length)
    return list(parts.values())


def _follow(fixed: Separation, rate: float | None) -> Separation:
    samples, columns = evenly(fixed.recording), list(fixed.independent)
    gain = None if rate is None else rate / samples.sample_rate
    if gain is not None and not 0 < gain <= HIGHEST_GAIN:
        highest, usual = HIGHEST_GAIN * samples.sample_rate, 1e-3 * samples.sample_rate
        raise InputError(f"--rate is {rate:g}/s. Choose one above 0 and up to {highest:g}, such as {usual:.2g}.")
    separator = StreamingSeparator(fixed.rule, gain)
    parts = _track(separator, samples, columns)

    state = separator.state_
    assert isinstance(state, Guided)
    outputs = _described(state.excess, state.shapes, len(state.history) * len(state.places) + 1)
    unmixing, mean = np.zeros_like(fixed.unmixing), fixed.mean.copy()
    unmixing[:, columns], mean[columns] = separator.components_, separator.mean_
    mixing = fixed.mixing @ np.linalg.solve(fixed.mixing[columns], separator.mixing_)
    found = diagnostics.diagnose(parts, [output.kind for output in outputs], samples.sample_rate)
    # Echoes explain outputs that look Gaussian, but not clipping.
    problem = (found.problem or fixed.problem) if fixed.problem in (None, _ALL_GAUSSIAN) else fixed.problem
    return replace(
        fixed,
        recording=samples,
        online=True,
        rate=separator.gain_ * samples.sample_rate,
        updates=samples.length,
        outputs=outputs,
        mean=mean,
        unmixing=unmixing,
        mixing=mixing,
        problem=problem or (None if state.caught_up else _SWINGING),
        notes=tuple(dict.fromkeys([*samples.notes, *fixed.notes, *found.notes])),
        diagnosis=found,
        fixed_gain=gain,
    )
