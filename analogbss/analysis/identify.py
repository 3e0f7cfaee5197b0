"""Fit a recurrent model to a circuit's recorded input and output, and judge it beside a linear one.

Every error here is free-running: a model hears the input alone, and never the recorded output.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.fft import dct
from scipy.signal import lfilter

from analogbss import quantities
from analogbss.arguments import checked
from analogbss.display import Columns, Displayed
from analogbss.errors import InputError, RunError
from analogbss.learners.filters import delay_line
from analogbss.learners.model import MOST_INPUTS, MOST_LAGS, Channel, Model, lagged
from analogbss.learners.search import search, warm_up
from analogbss.signals.recording import Recording, read, stream

Source = str | Path | Sequence[str | Path]

HELD_OUT = 0.25
FEWEST_SAMPLES = 100
MOST_VALUES = 20_000_000  # Samples times the network's inputs; about 2 GB at the peak.
MOST_TAPS = 72  # Of all inputs together.


@dataclass(frozen=True, eq=False)
class Identified(Displayed):
    """A fitted model, and how it does on samples that it was not fitted on. Signals are in the recording's units.

    Attributes:
        model: The recurrent model, which can be run, saved, or written as a SPICE subcircuit.
        fitted_samples: How many samples it was fitted on.
        t: The times of the held-out samples, in seconds.
        measured: The recorded output at those times.
        predicted: The model's output there, from the input alone.
        arx_predicted: The output of a linear ARX model, fitted on the same samples for comparison.
        notes: Remarks on the recording and on the fit.
    """

    model: Model
    fitted_samples: int
    t: np.ndarray
    measured: np.ndarray
    predicted: np.ndarray
    arx_predicted: np.ndarray
    notes: tuple[str, ...]

    @property
    def rmse(self) -> float:
        """The model's rms error on the held-out samples."""
        return _rms(self.predicted - self.measured)

    @property
    def arx_rmse(self) -> float:
        """The linear model's rms error on the held-out samples. It is infinite if that model is unstable."""
        return _rms(self.arx_predicted - self.measured)

    @property
    def winner(self) -> str:
        """Which model has the smaller error: "network" or "arx"."""
        return "network" if self.rmse < self.arx_rmse else "arx"

    def summary(self) -> dict[str, Any]:
        """The data that `analogbss identify --json` prints. A relative error is over the output's deviation."""
        model = self.model

        def score(rmse: float) -> dict[str, float | None]:
            known = math.isfinite(rmse)
            return {"rmse": rmse if known else None, "relative": rmse / model.output.scale if known else None}

        return {
            "inputs": [channel.name for channel in model.inputs],
            "output": model.output.name,
            "sample_rate": model.sample_rate,
            "lags": model.lags,
            "weights": model.network.sizes.weights,
            "fitted_samples": self.fitted_samples,
            "held_out_samples": len(self.t),
            "prediction": "free-running",
            "network": score(self.rmse),
            "arx": score(self.arx_rmse),
            "winner": self.winner,
            "notes": list(self.notes),
        }

    def columns(self) -> Columns:
        """The held-out samples."""
        return {"time": self.t, **{name: getattr(self, name) for name in ("measured", "predicted", "arx_predicted")}}

    def __repr__(self) -> str:
        return f"Identified(winner={self.winner!r}, rmse={self.rmse:.3g}, arx_rmse={self.arx_rmse:.3g})"


@checked
def identify(
    recording: Source,
    *,
    inputs: Sequence[int | str] | int | str = (),
    output: int | str | None = None,
    sample_rate: float | str | None = None,
    time: int | str | None = None,
    time_unit: str | None = None,
    clock: float | str | None = None,
    lags: int = 4,
    test: Source | None = None,
    seed: int = 0,
) -> Identified:
    """Fit a recurrent model to a circuit's recorded input and output.

    Args:
        recording: A file, or several files side by side.
        inputs: The input channels, by name or by number from 1. By default they are found from their names.
        output: The output channel, in the same way. Of just two channels, the second is the output.
        sample_rate: The recording's rate in Hz, for a file that has no times.
        time, time_unit: As for `read`. They hold for `test` too, as `sample_rate` does.
        clock: The model's own sample rate in Hz. By default it is chosen to suit the signals.
        lags: How many past samples of each input the model reads.
        test: Another recording to test the model on. Without it, the last quarter of `recording` is held out.
        seed: Chooses the networks that the search starts from.

    Returns:
        The model, with its error on the held-out samples beside that of a linear model.

    Raises:
        RunError: If the model does no better than a constant.
    """
    timing: dict[str, Any] = {"sample_rate": sample_rate, "time": time, "time_unit": time_unit}
    chosen = [inputs] if isinstance(inputs, int | str) else list(inputs)
    if not chosen or output is None:
        chosen, output = _guess_channels(recording, timing, chosen, output)
    main = read(recording, channels=[*chosen, output], **timing)
    other = None if test is None else read(test, channels=main.names, **timing)
    return fit(main, clock=clock, lags=lags, test=other, seed=seed)


def fit(
    recording: Recording,
    *,
    clock: float | str | None = None,
    lags: int = 4,
    test: Recording | None = None,
    seed: int = 0,
) -> Identified:
    """`identify`, for recordings in memory whose last channel is the output."""
    taps = _count_taps(recording.names, lags)
    if seed < 0:
        raise InputError(f"The seed is {seed}. Give 0 or more.")
    rate = _natural_rate(recording) if clock is None else quantities.parse(clock, "Hz")
    t, values = _resample(recording, rate, taps)
    fitted = len(t) if test else round((1 - HELD_OUT) * len(t))
    training = values[:fitted]
    if test:
        t, values = _resample(test, rate, taps)
    held = slice(warm_up(len(t)) if test else fitted, None)

    *inputs, output = channels = list(map(_channel, recording.names, training.T))
    x, y = lagged(tuple(inputs), training[:, :-1], lags), output.scaled(training[:, -1])
    model = Model(rate, tuple(inputs), output, lags, search(x, y, seed))
    linear = _arx(x, y, lags, lagged(model.inputs, values[:, :-1], lags)) * output.scale + output.offset

    notes = [*recording.notes, *(f"Test recording: {note}" for note in (test.notes if test else ()))]
    if not recording.uniform or rate != recording.sample_rate:
        notes.append(f"The recording is resampled at {quantities.show(rate, 'Hz', 6)}; --clock sets that rate.")
    notes += [
        f"The held-out {channel.name} goes beyond the levels that were fitted, where the model can only guess."
        for channel, seen, unseen in zip(channels[:-1], training.T, values[held].T, strict=False)
        if max(seen.min() - unseen.min(), unseen.max() - seen.max()) > 0.1 * np.ptp(seen)
    ]
    predicted = model.run(values[:, :-1])
    result = Identified(model, fitted, t[held], values[held, -1], predicted[held], linear[held], tuple(notes))
    _refuse_a_failed_fit(result)
    return result


def _guess_channels(
    recording: Source, timing: dict[str, Any], inputs: list[int | str], output: int | str | None
) -> tuple[list[int | str], int | str]:
    """Names such as v(in) and Vout speak for themselves. Of two channels, the input comes first."""

    def names(channels: list[int | str] | None) -> list[int | str]:
        return list(stream(recording, channels=channels, **timing).names)

    def called(word: str) -> list[int | str]:
        pattern = rf"(v\(|v_?)?{word}(put)?\d*\)?"
        return [name for name in free if re.fullmatch(pattern, str(name), re.IGNORECASE)]

    every, given = names(None), inputs if output is None else [output]
    taken = names(given) if given else []
    free = [name for name in every if name not in taken]
    inputs, outputs = inputs or called("in"), called("out") if output is None else [output]
    if len(every) == 2:
        rest = [name for name in free if name not in inputs + outputs]
        outputs = outputs or rest[-1:]
        inputs = inputs or rest[:1]
    if not inputs or len(outputs) != 1:
        remedy = "Choose with --input and --output" if every[1:] else "Record the input and the output together"
        listed = ", ".join(map(str, every[:20])) + ", …" * (len(every) > 20)
        raise InputError(f"Cannot tell the circuit's input and output among the channels: {listed}. {remedy}.")
    return inputs, outputs[0]


def _count_taps(names: Sequence[str], lags: int) -> int:
    inputs = len(names) - 1
    if len(set(names)) < len(names):
        raise InputError(f"A channel is chosen twice: {', '.join(names)}. Give each one role.")
    if not 1 <= inputs <= MOST_INPUTS:
        raise InputError(f"There are {inputs} inputs. Choose from 1 to {MOST_INPUTS}.")
    most = min(MOST_LAGS, MOST_TAPS // inputs - 1)
    if not 1 <= lags <= most:
        raise InputError(f"{lags} lags are out of range. Give from 1 to {most}.")
    return inputs * (lags + 1)


def _natural_rate(recording: Recording) -> float:
    """The recording's own rate, divided down if that is far more than its signals need.

    A sample that barely differs from the last puts the model's poles so near 1 that training stalls.
    """
    rate = recording.sample_rate
    if not recording.uniform:
        # A simulator's steps crowd around edges, so the typical step may be far below the mean.
        rate = float(f"{min(rate, 4 * len(recording.t) / np.ptp(recording.t)):.3g}")
    _, values = _resample(recording, rate, taps=1)
    fastest = max(_bandwidth(channel) for channel in values.T)
    samples_a_cycle, samples_kept = 10, 1500
    return rate / max(1, int(min(1 / (samples_a_cycle * fastest), len(values) / samples_kept)))


def _bandwidth(signal: np.ndarray) -> float:
    """In cycles a sample, the frequency below which 99.8% of the power lies, a modest white noise aside."""
    power = dct(signal)[1:] ** 2
    noise = min(power[len(power) // 2 :].mean(), 0.02 * power.mean())
    below = np.cumsum(power - noise)
    return float(np.argmax(below >= 0.998 * below[-1]) + 1) / (2 * len(signal))


def _resample(recording: Recording, rate: float, taps: int) -> tuple[np.ndarray, np.ndarray]:
    """What a sample-and-hold would see. An anti-alias filter would change a nonlinear circuit's law."""
    t = recording.t
    if recording.uniform:  # Printed times are rounded.
        t = t[0] + np.arange(len(t)) / recording.sample_rate
    count, fewest = np.floor((t[-1] - t[0]) * rate + 1e-6) + 1, max(FEWEST_SAMPLES, 10 * taps)
    found = f"At {quantities.show(rate, 'Hz')} the recording has {max(count, 0):,.0f} samples"
    if count < fewest:
        raise InputError(f"{found}, and the fit needs {fewest}. Record for longer, or raise --clock.")
    if count > MOST_VALUES // taps:
        raise InputError(f"{found}, over the limit of {MOST_VALUES // taps:,}. Cut it, or lower --clock.")
    ticks = t[0] + np.arange(count) / rate
    return ticks, np.column_stack([np.interp(ticks, t, channel) for channel in recording.values.T])


def _channel(name: str, values: np.ndarray) -> Channel:
    if not values.std() > 1e-12 * np.abs(values).max():
        raise InputError(f"{name} is constant in the part that is fitted. Drive the circuit, or choose another.")
    return Channel(name=name, offset=float(values.mean()), scale=float(values.std()))


def _arx(x: np.ndarray, y: np.ndarray, lags: int, new_x: np.ndarray) -> np.ndarray:
    """Fit y(k) = Σ aᵢ y(k−i) + bᵀx(k) + c by least squares, and let it run free on `new_x`.

    On clean data plain least squares puts spare poles anywhere, unstable places included. So that the
    network has a fair rival, ridges are tried too, and the one that runs best on the fitted data is kept.
    """
    warm = slice(max(lags, warm_up(len(y))), None)
    regressors = np.column_stack([delay_line(y, lags + 1)[:, 1:], x, np.ones(len(y))])[warm]
    left, singular, right = np.linalg.svd(regressors, full_matrices=False)
    projected = left.T @ y[warm]

    def run(ridge: float, inputs: np.ndarray) -> np.ndarray:
        gains = singular / (singular**2 + (ridge * singular[0]) ** 2)
        a, b, c = np.split(gains * projected @ right, [lags, -1])
        return lfilter([1], [1, *-a], inputs @ b + c)

    return run(min(np.logspace(-12, -1, 12), key=lambda ridge: _rms((run(ridge, x) - y)[warm])), new_x)


def _refuse_a_failed_fit(result: Identified) -> None:
    output = result.model.output
    constant = max(_rms(result.measured - output.offset), 0.1 * output.scale)
    # An output that drifts ends far from its fitted mean, which any model would beat by holding its last value.
    constant = min(constant, max(float(result.measured.std()), 0.5 * output.scale))
    if result.rmse > 0.9 * constant:
        raise RunError(
            f"No model was found: on held-out data the network misses {output.name} by {result.rmse:.3g} rms, "
            f"a linear model by {result.arx_rmse:.3g} and a constant by {constant:.3g}. Check --input and "
            "--output. For a circuit with a delay, raise --lags; for a slow one, lower --clock."
        )


def _rms(errors: np.ndarray) -> float:
    with np.errstate(over="ignore", invalid="ignore"):
        return float(np.nan_to_num(np.sqrt(np.mean(errors**2)), nan=np.inf, posinf=np.inf))
