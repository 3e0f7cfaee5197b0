"""What drives a network: waves, mixed into its input channels. Every engine reads the same one."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from analogbss.signals import waves
from analogbss.signals.drive import CONTROLS, Drive
from analogbss.signals.paths import SignalPath
from analogbss.signals.source import Span
from analogbss.signals.waves import Floats, Form, Wave

# Even constant inputs are stepped through as if the run held this many periods.
FEWEST_PERIODS = 20
RESET_TIME_CONSTANTS = 20  # How many pass while the reset switch is closed.


@dataclass(frozen=True, eq=False)
class Stimulus:
    """The signals that drive a network: its inputs, and the controls of its learning.

    The inputs are x(t) = (matrix + drift · t) waves(t). While `hold` or `reset` is 1, the integrators of the weights
    are cut off from their inputs.

    Attributes:
        span: The design's own duration and the time at which the run ends, which may be later, in seconds.
        waves: The true sources or the recorded channels, and then any other waves, such as noise and offsets.
        matrix: The gain from each wave to each input at the start, indexed by (channel, wave).
        drift: The change of those gains in a second. It ends with the design's own duration.
        sources: How many of the first waves are true sources. It is 0 for a recording, whose sources are unknown.
        gate: The share of the learning rate that is in use, η(t)/η.
        hold: A wave that is 1 while the weights are held, or None.
        reset: A wave that is 1 while the weights are pulled back to their initial values at `reset_rate`, or None.
        notes: Remarks on the signals.
        unmixing: For a recording, a matrix that estimates its sources, indexed by (source, channel), or None.
        no_unmixing: Why no such matrix could be found.
        images: Where paths delay or filter the sources, the sensor and source of each wave that follows the sources.
        nominal: Where there are such paths, the matrix of gains as the design gives it.
        factors: The factors that `scaled` has applied.
        coupling: The time constant of the circuit's AC coupling, in seconds, or 0. No score counts its effect as error.
    """

    span: Span
    waves: tuple[Wave, ...]
    matrix: Floats
    drift: Floats
    sources: int
    gate: Wave = field(default_factory=lambda: Wave(Form.CONSTANT))
    hold: Wave | None = None
    reset: Wave | None = None
    notes: tuple[str, ...] = ()
    unmixing: Floats | None = None
    no_unmixing: str = ""
    images: tuple[tuple[int, int], ...] = ()
    nominal: Floats | None = None
    factors: Floats | float = 1.0
    coupling: float = 0.0

    @property
    def duration(self) -> float:
        """Where a run of this stimulus ends."""
        return self.span.end

    @property
    def random(self) -> bool:
        """Whether each trial has waves of its own."""
        return any(wave.redraw for wave in self.waves)

    @property
    def signals(self) -> tuple[Wave, ...]:
        """The true sources, or else the recorded channels."""
        return self.waves[: self.sources or None]

    @property
    def mixing(self) -> Floats:
        """The gain (channel, source) of each path at the start."""
        return self.matrix[:, : self.sources] if self.nominal is None else self.nominal

    @property
    def origins(self) -> list[int]:
        """The source or recorded channel that each of the first waves carries. The rest are noise and offsets."""
        return [*range(len(self.signals)), *(source for _, source in self.images)]

    @cached_property
    def condition(self) -> float:
        """The condition number of the inputs: how many times their strongest direction is their weakest."""
        x = self.inputs(np.arange(1, 201) * 0.6180339887498949 % 1 * self.duration)
        spread = np.linalg.svd(x, compute_uv=False)
        return float(spread[0] / max(spread[-1], 1e-16 * spread[0])) if spread[0] else 1.0

    def drawn(self, trial: int) -> "Stimulus":
        return replace(self, waves=tuple(wave.drawn(trial) for wave in self.waves)) if self.random else self

    def frozen(self, trial: int) -> "Stimulus":
        """With that trial's waves for every trial."""
        return replace(self, waves=tuple(replace(wave.drawn(trial), redraw=None) for wave in self.waves))

    @property
    def switched(self) -> bool:
        return bool(self.hold or self.reset)

    @property
    def reset_rate(self) -> float:
        return RESET_TIME_CONSTANTS * self.reset.frequency / self.reset.shape if self.reset else 0.0

    @property
    def channels(self) -> int:
        return len(self.matrix)

    @cached_property
    def period(self) -> float:
        """The fastest time scale, from which every engine sizes its steps."""
        return min(self.span.duration / FEWEST_PERIODS, *(wave.period for wave in self.waves))

    @property
    def briefest(self) -> float:
        """The narrowest pulse, or the time constant of a reset. An engine that ignores edges must resolve it."""
        widths = [wave.shape / wave.frequency for wave in self.waves if wave.form == Form.PULSE]
        return min([self.period, *widths, *([1 / self.reset_rate] if self.reset else [])])

    @cached_property
    def sample_period(self) -> float | None:
        """That of the most finely sampled source or recorded channel, if there is one."""
        periods = [wave.period for wave in self.signals if wave.form == Form.SAMPLED]
        return min(periods) / waves.SAMPLES_PER_PERIOD if periods else None

    @property
    def instant(self) -> float:
        """A time too short to matter, yet long enough to step past an edge despite rounding."""
        return 1e-13 * self.duration

    @cached_property
    def drive(self) -> Drive:
        gate = None if self.gate.form == Form.CONSTANT and self.gate.amplitude + self.gate.offset == 1 else self.gate
        return Drive.of((*self.waves, gate, self.hold, self.reset), self.matrix, self.drift, self.span.duration)

    def plus(self, extra: tuple[Wave, ...], gains: Floats) -> "Stimulus":
        """Add waves through `gains` (channel, wave). Rows beyond today's channels make new channels."""
        grow = ((0, len(gains) - self.channels), (0, 0))
        return replace(
            self,
            waves=self.waves + extra,
            matrix=np.hstack([np.pad(self.matrix, grow), gains]),
            drift=np.hstack([np.pad(self.drift, grow), np.zeros_like(gains)]),
        )

    def through(self, paths: Mapping[tuple[int, int], SignalPath]) -> "Stimulus":
        """With those sources taken to those sensors by paths of their own. It holds nothing but its sources yet."""
        matrix, drift = self.matrix.copy(), self.drift.copy()
        used = [at for at in paths if matrix[at] or drift[at]]
        carried = [(at, wave) for at in used for wave in paths[at].carry(self.waves[at[1]], self.span)]
        extra = np.zeros((2, self.channels, len(carried)))
        for k, (at, _) in enumerate(carried):
            extra[:, at[0], k], matrix[at], drift[at] = (self.matrix[at], self.drift[at]), 0.0, 0.0
        return replace(
            self,
            waves=(*self.waves, *(wave for _, wave in carried)),
            matrix=np.hstack([matrix, extra[0]]),
            drift=np.hstack([drift, extra[1]]),
            images=tuple(at for at, _ in carried),
            nominal=self.matrix,
        )

    def scaled(self, factors: Floats) -> "Stimulus":
        """With each entry of the matrix times its factor, in place of any factors that it had."""
        change = factors / self.factors
        return replace(self, matrix=self.matrix * change, drift=self.drift * change, factors=factors)

    def inputs(self, t: Floats) -> Floats:
        """x as (time, channel)."""
        return self.drive.tabulate(t)[1]

    def wave_values(self, t: Floats) -> Floats:
        """As (time, wave): those that are mixed, and then the gate, the hold and the reset."""
        return self.drive.tabulate(t)[0]

    def source_values(self, t: Floats) -> Floats:
        """The true sources as (time, source), or those estimated for a recording."""
        if self.unmixing is not None:
            return self.inputs(t) @ self.unmixing.T
        return self.drive.tabulate(t)[0][:, : self.sources]

    def references(self, t: Floats) -> list[Floats]:
        """What outputs are scored against, after the AC coupling: each source, as (time, image).

        Its images are the forms in which it reaches the sensors. Without delays or filters there is only itself.
        """
        values = self.wave_values(t)[:, : len(self.waves)]
        if self.coupling:
            values = values - self._blocked.tabulate(t)[1]
        if self.unmixing is not None:
            return list((values @ (self.matrix / self.factors).T @ self.unmixing.T).T[:, :, None])
        found = [[values[:, j]] * bool(not self.images or self.matrix[:, j].any()) for j in range(self.sources)]
        for path in dict.fromkeys(self.images):
            found[path[1]].append(
                values[:, [k for k, at in enumerate(self.images, self.sources) if at == path]].sum(axis=1)
            )
        return [np.column_stack(each or [np.zeros(len(t))]) for each in found]

    @cached_property
    def _blocked(self) -> Drive:
        """What the AC coupling takes out of each wave."""
        pole, count = SignalPath(lag=self.coupling), len(self.origins)
        slow = [(j, each) for j, wave in enumerate(self.waves[:count]) for each in pole.carry(wave, self.span)]
        matrix = 1.0 * (np.arange(len(self.waves))[:, None] == [j for j, _ in slow])
        return Drive.of((*(each for _, each in slow), *[None] * CONTROLS), matrix, 0 * matrix, 0.0)

    def inputs_and_controls(self, t: Floats) -> tuple[Floats, Floats, Floats]:
        """x, the share of the rate η that is in force, and the rate of the pull back to the initial weights."""
        values, x = self.drive.tabulate(t)
        gate, hold, reset = values[:, len(self.waves) :].T
        return x, gate * (1 - hold) * (1 - reset), reset * self.reset_rate
