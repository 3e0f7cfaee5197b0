"""The `[[source]]` tables: each kind of source, and the wave that it stands for."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self, cast

import numpy as np
from pydantic import Field, SerializeAsAny, model_validator

from analogbss.errors import InputError
from analogbss.quantities import show
from analogbss.schema import (
    AnyCase,
    Duration,
    Hertz,
    KeyProblem,
    Moderate,
    Number,
    PositiveVolts,
    Seconds,
    Table,
    Volts,
    chosen_by,
    in_unit,
)
from analogbss.signals import heartbeat, speech
from analogbss.signals.recording import Recording, read
from analogbss.signals.samples import Samples, recording_of
from analogbss.signals.waves import SAMPLES_PER_PERIOD, Floats, Form, Wave, pulse, sampled

MOST_SAMPLES = 20_000_000
LASTING = 4  # By default a result must last for this many durations.

_MEASURED = 160_000  # Samples that set the rms of a lifelike source, so that the duration changes none of them.
_CHORDS = 4  # Between two samples of noise. Its rms then stays within 1.3% at every instant.

Degrees = Annotated[float, in_unit("deg"), Moderate]
Distribution = Literal["gaussian", "uniform", "laplace"]


class Span(NamedTuple):
    """The design's own duration, and how far the waves must reach: further, where a result has to last."""

    duration: float
    end: float

    def sample_times(self, sample_rate: float) -> Floats:
        count = math.ceil(self.end * sample_rate) + 2
        self.refuse_many(count)
        return np.arange(count) / sample_rate

    def refuse_many(self, count: int, most: int = MOST_SAMPLES) -> None:
        if count > (most := round(most * min(self.end / self.duration, LASTING))):
            raise InputError(
                f"needs {count:,} samples, and the limit is {most:,}. Shorten the duration or lower the bandwidth."
            )


class Source(Table):
    kind: str
    """Which waveform this is. It decides which other keys the table takes."""
    offset: Volts = 0.0
    """A constant that is added to the source, in volts."""

    def length(self) -> float:
        """How long this source can play."""
        return math.inf

    @property
    def endless(self) -> bool:
        """Whether it goes on in the same manner after the run."""
        return self.length() == math.inf

    def wave(self, span: Span, random: np.random.Generator) -> Wave:
        raise NotImplementedError


class Constant(Source):
    amplitude: Volts = 1.0
    """The value, in volts."""

    def wave(self, span: Span, random: np.random.Generator) -> Wave:
        return Wave(Form.CONSTANT, self.amplitude, self.offset)


class Periodic(Source):
    """A sine, square, triangle or sawtooth."""

    frequency: Hertz
    """The frequency, in Hz."""
    amplitude: Volts = 1.0
    """The peak value, in volts."""
    phase: Degrees = 0.0
    """The phase at time 0, in degrees."""

    def wave(self, span: Span, random: np.random.Generator) -> Wave:
        return self._carrier(Form[self.kind.upper()])

    def _carrier(self, form: Form, shape: float = 0.0, rate: float = 0.0) -> Wave:
        return Wave(form, self.amplitude, self.offset, self.frequency, self.phase / 360 % 1, shape, rate)


class Modulated(Periodic):
    modulation: Hertz
    """The frequency of the envelope, in Hz."""
    depth: Number = 0.5
    """The share by which the envelope swings either way."""

    def wave(self, span: Span, random: np.random.Generator) -> Wave:
        return self._carrier(Form.AM, self.depth, self.modulation)


class Chirp(Periodic):
    final_frequency: Hertz
    """The frequency at the end of the run, in Hz."""

    @property
    def endless(self) -> bool:
        return False

    def wave(self, span: Span, random: np.random.Generator) -> Wave:
        return self._carrier(Form.CHIRP, span.duration, (self.final_frequency - self.frequency) / span.duration)


class Pulse(Source):
    """One pulse of a `width`, or with a `frequency`, a train of them."""

    amplitude: Volts = 1.0
    """The height of a pulse above zero, in volts."""
    delay: Seconds = 0.0
    """When the first pulse begins, in seconds."""
    frequency: Hertz | None = None
    """How many pulses come each second. Without it there is only one."""
    width: Duration | None = None
    """The length of a pulse, in seconds."""
    duty: Annotated[Number, Field(gt=0, lt=1)] | None = None
    """In place of `width`, the share of a train's period that each pulse fills. By default it is 0.1."""

    @model_validator(mode="after")
    def _one_width(self) -> Self:
        if self.width is None and self.frequency is None:
            raise KeyProblem("width", "is missing. Give a width for one pulse, or a frequency for a train.")
        if self.width is not None and self.duty is not None:
            raise KeyProblem("duty", "says the same as width. Remove one of them.")
        if (self.width or 0) * (self.frequency or 0) >= 1:
            raise KeyProblem("width", "fills the whole period. Shorten it, or lower the frequency.")
        return self

    def wave(self, span: Span, random: np.random.Generator) -> Wave:
        every = 1 / self.frequency if self.frequency else 2 * (span.end + (self.width or 0))
        return pulse(self.delay, self.width or (self.duty or 0.1) * every, every, self.amplitude, self.offset)


class Noise(Source):
    """Independent samples at twice the bandwidth. With `hold`, each is held until the next.

    Otherwise a Gaussian process passes from each to the next along a quarter of a circle, which keeps its variance,
    and is then bent to the distribution. So the distribution holds between the samples as well as on them.
    """

    bandwidth: Hertz = 1000.0
    """Half the rate at which independent samples are drawn, in Hz."""
    rms: PositiveVolts = 1.0
    """The rms value, in volts."""
    distribution: Annotated[Distribution, AnyCase] = "gaussian"
    """The distribution of its values."""
    hold: bool = False
    """Whether each sample is held until the next, in place of being joined to it smoothly."""

    def wave(self, span: Span, random: np.random.Generator) -> Wave:
        count, spacing = len(span.sample_times(2 * self.bandwidth)), 0.5 / self.bandwidth
        draw = functools.partial(self._values, count)
        if self.hold:
            return _random(held(np.zeros(count), spacing, self.rms, self.offset), draw, random)
        times = np.arange(_CHORDS * (count - 1)) * (spacing / _CHORDS)
        # Chords lose a little of the power of their arc.
        wave = sampled(times, times, self.rms * math.sqrt(3 / (2 + math.cos(math.pi / 2 / _CHORDS))), self.offset)
        return _random(replace(wave, stated_period=SAMPLES_PER_PERIOD * spacing), draw, random)

    def _values(self, count: int, random: np.random.Generator) -> Floats:
        normal, angles = random.standard_normal(count), np.arange(_CHORDS) * (math.pi / 2 / _CHORDS)
        if self.hold:
            return _twice(self._bent(normal))
        return self._bent((normal[:-1, None] * np.cos(angles) + normal[1:, None] * np.sin(angles)).ravel())

    def _bent(self, normal: Floats) -> Floats:
        if self.distribution == "gaussian":
            return normal
        from scipy.special import erfc

        tail = erfc(np.abs(normal) / math.sqrt(2))
        size = math.sqrt(3) * (1 - tail) if self.distribution == "uniform" else -np.log(tail) / math.sqrt(2)
        return np.copysign(size, normal)


class Lifelike(Source):
    """Stands in for a recording, so it is the same in every trial. `seed` picks it, or else its place does."""

    rms: PositiveVolts = 1.0
    """The rms value, in volts."""
    seed: Annotated[int, Field(ge=0)] | None = None
    """Picks one such signal. By default it is the source's place among the sources."""

    @property
    def sample_rate(self) -> float:
        raise NotImplementedError

    def samples(self, count: int, random: np.random.Generator) -> Floats:
        raise NotImplementedError

    def wave(self, span: Span, random: np.random.Generator) -> Wave:
        t, stream = span.sample_times(self.sample_rate), cast(Any, random.bit_generator.seed_seq).entropy
        values = _lifelike(self, max(len(t), _MEASURED), stream[-1] if self.seed is None else self.seed)
        return sampled(t, values[: len(t)], self.rms / float(values[:_MEASURED].std()), self.offset)


@functools.lru_cache(maxsize=8)
def _lifelike(source: Lifelike, count: int, seed: int) -> Floats:
    return source.samples(count, np.random.default_rng(seed))


class Speech(Lifelike):
    pitch: Annotated[Hertz, Field(ge=50, le=500)] = 120.0
    """The pitch of the voice, in Hz."""

    @property
    def sample_rate(self) -> float:
        return speech.SAMPLE_RATE

    def samples(self, count: int, random: np.random.Generator) -> Floats:
        return speech.utterance(count, self.pitch, random)


class Heartbeat(Lifelike):
    frequency: Hertz = 1.2
    """How many beats come each second."""

    @property
    def sample_rate(self) -> float:
        return heartbeat.SAMPLES_PER_BEAT * self.frequency

    def samples(self, count: int, random: np.random.Generator) -> Floats:
        return heartbeat.heartbeats(count, random)


class Steps(Source):
    """Each of the `levels` in turn for the time `dwell`, over and over."""

    levels: Annotated[tuple[Volts, ...], Field(min_length=1)]
    """The values that it takes in turn, in volts."""
    dwell: Duration
    """How long each level lasts, in seconds."""

    def wave(self, span: Span, random: np.random.Generator) -> Wave:
        count = len(span.sample_times(1 / self.dwell))
        return held(np.resize(self.levels, count), self.dwell, offset=self.offset)


class Engine(Source):
    """The sound of an engine: each firing rings at `frequency` and dies away with the time constant `decay`.

    Firings vary by 2% in time and 10% in size, under 5% of noise. With `misfire = 4`, every fourth is missing;
    with 0, none is.
    """

    frequency: Hertz = 600.0
    """The frequency at which each firing rings, in Hz."""
    firing: Hertz = 100.0
    """How many firings come each second."""
    decay: Duration = 2e-3
    """The time constant with which a firing dies away, in seconds."""
    misfire: Annotated[int, Field(ge=0, le=1000)] = 4
    """One firing in this many is missing. With 0, none is."""
    rms: PositiveVolts = 1.0
    """The rms value, in volts."""
    sample_rate: Hertz = 8000.0
    """The rate at which the sound is generated, in Hz."""

    @model_validator(mode="after")
    def _audible(self) -> Self:
        if self.misfire == 1:
            raise KeyProblem("misfire", "of 1 leaves no firing. Give the number of cylinders, or 0 for a sound engine.")
        if 2 * max(self.frequency, self.firing) >= self.sample_rate:
            raise KeyProblem("sample_rate", "must be over twice the frequency and the firing rate. Raise it.")
        if self.decay * self.firing > 10:
            raise KeyProblem("decay", "spans more than 10 firings, which then merge into a tone. Shorten it.")
        return self

    def wave(self, span: Span, random: np.random.Generator) -> Wave:
        t = span.sample_times(self.sample_rate)
        return _random(sampled(t, t, self.rms, self.offset), functools.partial(self._values, span), random)

    def _values(self, span: Span, random: np.random.Generator) -> Floats:
        """A duration at a time, so that looking further ahead leaves the run itself as it was."""
        laps = [self.sound(span.duration, random) for _ in range(math.ceil(span.end / span.duration))]
        return np.concatenate(laps)[: len(span.sample_times(self.sample_rate))]

    def sound(self, duration: float, random: np.random.Generator) -> Floats:
        t = Span(duration, duration).sample_times(self.sample_rate)
        numbers = np.arange(-1, math.ceil(duration * self.firing) + 1)
        starts = (numbers + random.random() + 0.02 * random.standard_normal(len(numbers))) / self.firing
        sizes, phases = random.normal(1, 0.1, len(numbers)), random.uniform(0, 2 * np.pi, len(numbers))
        if self.misfire:
            sizes[numbers % self.misfire == random.integers(self.misfire)] = 0
        sound = np.zeros(len(t))
        for start, size, phase in zip(starts, sizes, phases, strict=True):
            ringing = slice(*np.searchsorted(t, [start, start + 12 * self.decay]))
            age = t[ringing] - start
            sound[ringing] += size * np.exp(-age / self.decay) * np.sin(2 * np.pi * self.frequency * age + phase)
        sound = sound / (sound.std() or 1.0) + 0.05 * random.standard_normal(len(t))
        return (sound - sound.mean()) / sound.std()


class Played(Source):
    """One channel of samples, with straight lines between them."""

    rms: PositiveVolts | None = None
    """Rescales the whole signal to this rms value, in volts."""
    gain: Number = 1.0
    """A factor on the samples, which applies after `rms`."""
    start: Seconds = 0.0
    """How far into the signal the run begins, in seconds."""
    repeat: bool = False
    """Whether the signal plays over and over."""

    def recording(self) -> Recording:
        raise NotImplementedError

    def length(self) -> float:
        if self.start >= (length := length_of(self.recording())):
            raise InputError(f"start is past its end, at {show(length, 's')}. Start earlier.")
        return math.inf if self.repeat else length - self.start

    def wave(self, span: Span, random: np.random.Generator) -> Wave:
        recording, gain = self.recording(), self.gain
        if self.rms:
            if not recording.values.any():
                raise InputError("is silent, so it cannot be scaled to an rms. Remove rms.")
            gain *= self.rms / math.sqrt(np.mean(recording.values**2))
        return excerpt(recording, 0, span, self.start, self.repeat, gain, self.offset)


class File(Played):
    """Anything that `read` opens."""

    path: Path
    """The recording to play."""
    channel: int | str | None = None
    """Which channel of the file to play, by its name or by its number from 1."""
    sample_rate: Hertz | None = None
    """The sample rate of a file that has no time axis, in Hz."""

    def recording(self) -> Recording:
        channels = None if self.channel is None else (self.channel,)
        recording = read_once((self.path,), channels, self.sample_rate)
        if len(recording.names) > 1:
            raise InputError(
                f"{self.path} has {len(recording.names)} channels. Pick one with channel = 1, "
                "or use [recording] if they are the mixtures."
            )
        return recording


class Array(Played):
    values: Samples
    """The samples, as a list or a NumPy array."""
    sample_rate: Hertz
    """Their rate, in Hz."""

    def recording(self) -> Recording:
        if (count := self.values.shape[1]) > 1:
            raise InputError(f"values has {count} columns. Give each source one, or use [recording] for mixtures.")
        return recording_of(self.values, self.sample_rate)


SOURCES: dict[str, type[Table]] = {
    **dict.fromkeys(["sine", "square", "triangle", "sawtooth"], Periodic),
    "pulse": Pulse,
    "am": Modulated,
    "chirp": Chirp,
    "noise": Noise,
    "steps": Steps,
    "engine": Engine,
    "speech": Speech,
    "heartbeat": Heartbeat,
    "file": File,
    "array": Array,
    "constant": Constant,
}
AnySource = Annotated[SerializeAsAny[Source], chosen_by("kind", SOURCES)]


def _random(wave: Wave, draw: Callable[[np.random.Generator], Floats], random: np.random.Generator) -> Wave:
    """The wave with the values of trial 0, and the means to draw those of any other."""
    redraw = functools.partial(_drawn, draw, random.bit_generator.seed_seq)
    return replace(wave, values=redraw(0), redraw=redraw)


def _drawn(draw: Callable[[np.random.Generator], Floats], seed: Any, trial: int) -> Floats:
    own = np.random.SeedSequence(seed.entropy, spawn_key=(*seed.spawn_key, trial)) if trial else seed
    return draw(np.random.default_rng(own))


def held(values: Floats, dwell: float, amplitude: float = 1.0, offset: float = 0.0) -> Wave:
    """values[k] from k · dwell on. Each edge takes the last thousandth of the dwell before it."""
    times = dwell * np.add.outer(np.arange(len(values)), [0, 0.999]).ravel()
    return replace(sampled(times[:-1], _twice(values), amplitude, offset), held=True)


def _twice(levels: Floats) -> Floats:
    return np.repeat(levels, 2)[:-1].astype(float)


def length_of(recording: Recording) -> float:
    """The last sample lasts for one period, like the others."""
    return float(recording.t[-1] - recording.t[0]) + 1 / recording.sample_rate


def excerpt(
    recording: Recording, channel: int, span: Span, start: float, repeat: bool, gain: float, offset: float
) -> Wave:
    """The wave through those of a channel's samples that cover the run, from `start` on."""
    times, values = recording.t - recording.t[0] - start, recording.values[:, channel]
    if repeat:
        length = length_of(recording)
        laps = math.ceil((span.end + start) / length) + 1
        span.refuse_many(laps * len(times))
        times, values = (times + length * np.arange(laps)[:, None]).ravel(), np.tile(values, laps)
    if len(times) < 2:
        raise InputError("has a single sample. A signal needs two or more.")
    first = min(max(int(np.searchsorted(times, 0, "right")) - 1, 0), len(times) - 2)
    kept = slice(first, int(np.searchsorted(times, span.end)) + 2)
    return sampled(times[kept], values[kept], gain, offset)


def read_once(paths: tuple[Path, ...], channels: tuple[int | str, ...] | None, sample_rate: float | None) -> Recording:
    """`read`, remembered while the files stay unchanged, since a sweep builds many designs from them."""
    versions = tuple((path.stat().st_mtime_ns, path.stat().st_size) for path in paths if path.is_file())
    return _read(paths, channels, sample_rate, versions)


@functools.lru_cache(maxsize=16)
def _read(
    paths: tuple[Path, ...],
    channels: tuple[int | str, ...] | None,
    sample_rate: float | None,
    _versions: object,
) -> Recording:
    return read(paths if len(paths) > 1 else paths[0], channels=channels, sample_rate=sample_rate)
