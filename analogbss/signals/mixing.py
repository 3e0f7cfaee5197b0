"""The `[mixing]` and `[recording]` tables: the two ways to make a network's inputs."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from analogbss import quantities
from analogbss.errors import InputError
from analogbss.quantities import show
from analogbss.schema import AnyCase, Hertz, KeyProblem, Matrix, Number, Seconds, Table, Volts, matrix_rows, plain_keys
from analogbss.signals import sources
from analogbss.signals.paths import SignalPath
from analogbss.signals.recording import Recording
from analogbss.signals.samples import Samples, recording_of
from analogbss.signals.sources import File, Noise, Source, Span
from analogbss.signals.stimulus import Stimulus
from analogbss.signals.waves import SAMPLES_PER_PERIOD, Floats, Form, Wave

OneOrMore = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])

# Streams of random numbers, so that adding noise or a source changes no other waveform.
SOURCE_STREAM, SENSOR_STREAM, NETWORK_STREAM = range(3)

MOST_SOURCES = 128
MOST_FILTERED = 8  # Each such path is a wave of its own, so work grows as the square of this.
MOST_SAMPLES_IN_ALL = 100_000_000


def _for_each_path(value: Any) -> Any:
    """One value stands for a matrix of one entry, which is then that of every path."""
    return matrix_rows(value) if isinstance(value, list | tuple | np.ndarray) else [[value]]


def _pole(value: Any) -> Any:
    return 0.0 if str(value).strip().lower() == "none" else quantities.parse(value, "Hz")


ForEachPath = BeforeValidator(_for_each_path)


class Mixing(Table):
    """A path has its gain in `matrix`, and may have a delay, a pole and an impulse response as well."""

    matrix: Matrix
    """The gains A of x = A s, with a row for each sensor and a column for each source."""
    final: Matrix | None = None
    """A second matrix. The gains drift to it in a straight line over the run."""
    offset: tuple[Volts, ...] | None = None
    """A list with a constant for each sensor, in volts."""
    noise: Annotated[Volts, Field(ge=0)] = 0.0
    """The rms noise of each sensor, in volts. Every engine sees the same waveform, and each trial has its own."""
    noise_bandwidth: Hertz | None = None
    """The bandwidth of that noise, in Hz. By default it is 8 times the fastest tone, or half a file's sample rate."""
    delay: Annotated[tuple[tuple[Seconds, ...], ...], ForEachPath] | None = None
    """The delay from a source to a sensor, in seconds: one value, or a matrix with one for each path."""
    bandwidth: (
        Annotated[tuple[tuple[Annotated[float, BeforeValidator(_pole), Field(ge=0)], ...], ...], ForEachPath] | None
    ) = None
    """The corner of a low-pass pole, in Hz: one value, or a matrix with one for each path. `"none"` leaves it out."""
    response: Annotated[tuple[tuple[Path, ...], ...], ForEachPath] | None = None
    """A recording of an impulse response: one file, or a matrix with one for each path."""
    response_rate: Hertz | None = None
    """The sample rate of responses whose files state none, in Hz."""

    @classmethod
    def expand(cls, value: Any) -> Any:
        """Impulse responses carry gains of their own."""
        if isinstance(value, Mapping) and "response" in (table := plain_keys(value)) and "matrix" not in table:
            return table | {"matrix": [[1] * len(row) for row in _for_each_path(table["response"])]}
        return value

    @property
    def files(self) -> list[Path]:
        return [path for row in self.response or () for path in row]

    def _paths(self) -> dict[tuple[int, int], SignalPath]:
        """Those that do more than scale their source, by sensor and source."""
        shape, given = np.shape(self.matrix), {}
        for key in ("delay", "bandwidth", "response"):
            given[key] = np.array(getattr(self, key) or [[0]], object)
            if given[key].shape not in ((1, 1), shape):
                raise KeyProblem(f"mixing.{key}", f"must be one value, or {shape[0]} by {shape[1]} like mixing.matrix.")
        paths = {}
        for at in np.ndindex(shape):
            delay, hertz, file = (np.broadcast_to(each, shape).item(at) for each in given.values())
            if delay or hertz or file:
                with _blaming(f"mixing.response.{at[0] + 1}.{at[1] + 1}"):
                    response = self._response(file) if file else ()
                paths[at] = SignalPath(delay, hertz and 1 / (2 * np.pi * hertz), *response)
        if paths and max(shape) > MOST_FILTERED:
            raise KeyProblem("mixing", f"takes delays and filters up to {MOST_FILTERED} channels. Use fewer.")
        return paths

    def _response(self, file: Path) -> tuple[Floats, float]:
        recording = sources.read_once((file,), None, self.response_rate)
        if len(recording.names) > 1 or not recording.uniform:
            raise InputError(f"{file} must hold one channel of evenly spaced samples. Save each path on its own.")
        return recording.values[:, 0], 1 / recording.sample_rate

    def stimulus(self, signals: Sequence[Source], duration: float | None, seed: int, end: float = 0) -> Stimulus:
        """The waves reach to `end`, if that comes after the duration."""
        if len(signals) > MOST_SOURCES:
            raise KeyProblem("source", f"there are {len(signals):,}, and the limit is {MOST_SOURCES}. Use fewer.")
        matrix = np.array(self.matrix)
        final = matrix if self.final is None else np.array(self.final)
        channels, columns = matrix.shape
        if columns != len(signals):
            raise KeyProblem(
                "mixing.matrix",
                f"has {columns} columns for {len(signals)} sources. Give each source a column.",
            )
        if final.shape != matrix.shape:
            raise KeyProblem("mixing.final", f"must be {channels} by {columns}, like mixing.matrix.")
        if self.offset is not None and len(self.offset) != channels:
            raise KeyProblem("mixing.offset", f"needs {channels} entries, one for each row of the matrix.")

        for number, source in enumerate(signals, 1):
            with _blaming(f"source.{number}"):
                length = source.length()
            _refuse_overrun(duration, end, length, f"source {number}", ", or give that source repeat = true")
        duration = duration or min(source.length() for source in signals)
        if duration == np.inf:
            raise KeyProblem("duration", 'is missing. Generated sources need one, such as duration = "1s".')

        waves, span = [], Span(duration, max(duration, end))
        for number, source in enumerate(signals, 1):
            with _blaming(f"source.{number}"):
                waves.append(source.wave(span, np.random.default_rng([seed, SOURCE_STREAM, number])))
                span.refuse_many(sum(len(wave.times) for wave in waves), MOST_SAMPLES_IN_ALL)
        notes = tuple(note for source in signals if isinstance(source, File) for note in source.recording().notes)
        stimulus = Stimulus(span, tuple(waves), matrix, (final - matrix) / duration, columns, notes=notes)
        if paths := self._paths():
            with _blaming("mixing"):
                stimulus = stimulus.through(paths)
        if self.offset is not None:
            stimulus = stimulus.plus((Wave(Form.CONSTANT),), np.array(self.offset)[:, None])
        return self._with_noise(stimulus, seed) if self.noise else stimulus

    def _with_noise(self, stimulus: Stimulus, seed: int) -> Stimulus:
        # By default as wide as it can be without making any engine take shorter steps.
        bandwidth = self.noise_bandwidth or SAMPLES_PER_PERIOD / 2 / stimulus.period
        noise = Noise(kind="noise", bandwidth=bandwidth, rms=self.noise)
        with _blaming("mixing.noise"):
            stimulus.span.refuse_many(round(2 * bandwidth * stimulus.duration * stimulus.channels), MOST_SAMPLES_IN_ALL)
            waves = tuple(
                noise.wave(stimulus.span, np.random.default_rng([seed, SENSOR_STREAM, sensor]))
                for sensor in range(stimulus.channels)
            )
        return stimulus.plus(waves, np.eye(stimulus.channels))


class Recorded(Table):
    """Mixtures measured on a bench. The run starts at their first sample."""

    path: Annotated[tuple[Path, ...], OneOrMore] = ()
    """The recording, or a list with one file for each channel."""
    values: Samples | None = None
    """In place of a path, an array with a column for each channel. It needs a `sample_rate`."""
    channels: Annotated[tuple[int | str, ...], OneOrMore] | None = None
    """Which channels to use, by their names or by their numbers from 1. By default all are used."""
    sample_rate: Hertz | None = None
    """The rate of samples that have no time axis, in Hz."""
    gain: Annotated[tuple[Number, ...], OneOrMore] = (1.0,)
    """A factor on the samples: one value, or one for each channel."""
    coupling: Annotated[Literal["ac", "dc"], AnyCase] = "dc"
    """`ac` removes the mean of each channel."""
    repeat: bool = False
    """Whether the recording plays over and over."""

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if bool(self.path) == (self.values is not None):
            raise KeyProblem("path", "or else values must hold the mixtures. Give one of the two.")
        if self.values is not None and (self.channels or not self.sample_rate):
            raise KeyProblem("values", "needs a sample_rate, and takes no channels.")
        return self

    @functools.cached_property
    def _held(self) -> Recording:
        return recording_of(np.asarray(self.values), self.sample_rate or 1.0)

    def read(self) -> Recording:
        with _blaming("recording.path"):
            return sources.read_once(self.path, self.channels, self.sample_rate) if self.path else self._held

    def stimulus(self, duration: float | None, end: float = 0) -> Stimulus:
        recording = self.read()
        length, count = sources.length_of(recording), len(recording.names)
        _refuse_overrun(duration, end, np.inf if self.repeat else length, "the recording", ", or set repeat = true")
        if len(self.gain) not in (1, count):
            raise KeyProblem("recording.gain", f"needs one value, or {count}: one for each channel.")
        span, times = Span(duration or length, max(duration or length, end)), recording.t - recording.t[0]
        waves = []
        for k, gain in enumerate(np.broadcast_to(self.gain, count).tolist()):
            mean = np.trapezoid(recording.values[:, k], times) / times[-1] if self.coupling == "ac" else 0.0
            with _blaming("recording.path"):
                waves.append(sources.excerpt(recording, k, span, 0.0, self.repeat, gain, -float(gain * mean)))
        return Stimulus(span, tuple(waves), np.eye(count), np.zeros((count, count)), 0, notes=recording.notes)


def _refuse_overrun(duration: float | None, end: float, length: float, what: str, other_remedy: str) -> None:
    for key, time in (("duration", duration or 0), ("spec.lasts", end)):
        if time > length * (1 + 1e-9):
            problem = f"is longer than {what}, which ends at {show(length, 's', 6)}. Shorten it{other_remedy}."
            raise KeyProblem(key, problem)


@contextmanager
def _blaming(key: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise KeyProblem(key, str(error)) from None
