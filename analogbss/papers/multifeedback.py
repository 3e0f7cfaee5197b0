"""The multi-feedback network on a chaotic series, on a nonlinear plant, and on a plant that changes."""

from dataclasses import dataclass

import numpy as np

from analogbss.learners.marquardt import Episode, track, train
from analogbss.learners.multifeedback import Network, Sizes


@dataclass(frozen=True, eq=False)
class Prediction:
    """A test run, in the series' own units. `training_rmse` has one value an iteration."""

    network: Network
    training_rmse: np.ndarray
    time: np.ndarray
    target: np.ndarray
    predicted: np.ndarray

    @property
    def rmse(self) -> float:
        return _rms(self.predicted - self.target)


@dataclass(frozen=True, eq=False)
class Tracking:
    """One-step predictions. At sample `change` the plant changes and the frozen copy stops learning."""

    change: int
    target: np.ndarray
    online: np.ndarray
    frozen: np.ndarray

    @property
    def online_rmse(self) -> float:
        return _rms((self.online - self.target)[-500:])

    @property
    def frozen_rmse(self) -> float:
        return _rms((self.frozen - self.target)[-500:])


def mackey_glass(duration: int = 1200) -> np.ndarray:
    """x at t = 0, 1 … duration, for ẋ = 0.2 x(t−17) / (1 + x(t−17)¹⁰) − 0.1 x, x(0) = 1.2 and zero before."""
    step, per_unit, delay = 0.1, 10, 170

    def slope(now: float, past: float) -> float:
        return 0.2 * past / (1 + past**10) - 0.1 * now

    x = [1.2]
    for k in range(duration * per_unit):
        early, late = (x[k - delay], x[k - delay + 1]) if k >= delay else (0.0, 0.0)
        k1 = slope(x[k], early)
        k2 = slope(x[k] + step / 2 * k1, (early + late) / 2)
        k3 = slope(x[k] + step / 2 * k2, (early + late) / 2)
        k4 = slope(x[k] + step * k3, late)
        x.append(x[k] + step / 6 * (k1 + 2 * k2 + 2 * k3 + k4))
    return np.array(x[::per_unit])


def predict_mackey_glass(
    seed: int = 0,
    layers: tuple[int, int, int, int] = (4, 4, 2, 2),
    lags: tuple[int, ...] = (0, 6, 12, 18),
    stride: int = 1,
    iterations: int = 300,
) -> Prediction:
    """Predict x(t+6) from x at `lags`: warm up from t = 58, train on 118…617 and test on 618…1117.

    The network steps through time by `stride`, which makes that many interleaved streams.
    """
    x, time = mackey_glass(), np.arange(58, 1118)
    scaled = 2 * (x - 0.9)
    inputs, targets = scaled[time[:, None] - lags], scaled[time + 6]
    streams = [np.arange(offset, len(time), stride) for offset in range(stride)]
    training = [stream[time[stream] < 618] for stream in streams]
    episodes = [Episode(inputs[rows], targets[rows], scored=time[rows] >= 118) for rows in training]
    trained = train(Network.random(Sizes(*layers, x=len(lags)), seed), episodes, iterations)
    predicted = np.empty(len(time))
    for stream in streams:
        predicted[stream] = trained.network.run(inputs[stream])[:, 0] / 2 + 0.9
    test = time >= 618
    return Prediction(trained.network, trained.rmse / 2, time[test] + 6, x[time[test] + 6], predicted[test])


def plant(u: np.ndarray, gain: np.ndarray | float = 1.0) -> np.ndarray:
    """Narendra and Parthasarathy's plant from rest: y(0) … y(len(u)). `gain` scales the additive u(k)."""
    y, earlier = [0.0, 0.0, 0.0], 0.0
    for now, drive in zip(u, gain * u, strict=True):
        y.append((y[-1] * y[-2] * y[-3] * earlier * (y[-3] - 1) + drive) / (1 + y[-2] ** 2 + y[-3] ** 2))
        earlier = now
    return np.array(y[2:])


def identify_plant(
    seed: int = 0, layers: tuple[int, int, int, int] = (5, 5, 2, 2), iterations: int = 200
) -> Prediction:
    """Predict the plant's y(k+1) from the measured y(k) and u(k), and test on four other inputs."""
    k = np.arange(1000)
    noise = np.random.default_rng([seed, 1]).uniform(-1, 1, 450)
    training = _one_step(np.concatenate([noise, 1.05 * np.sin(np.pi * k[450:900] / 45)]))
    slow = np.sin(np.pi * k / 25)
    chord = 0.3 * slow + 0.1 * np.sin(np.pi * k / 32) + 0.6 * np.sin(np.pi * k / 10)
    test = _one_step(np.select([k < 250, k < 500, k < 750], [slow, 1, -1], chord))
    trained = train(Network.random(Sizes(*layers, x=2), seed), [training], iterations, decay=0.1)
    return Prediction(trained.network, trained.rmse, k + 1, test.targets, trained.network.run(test.inputs)[:, 0])


def track_plant(seed: int = 0, window: int = 30, least_damping: float = 10) -> Tracking:
    """Learn the plant online for 3000 samples of held levels. Its input gain falls to 0.6 at sample 2000."""
    samples, change = 3000, 2000
    rng = np.random.default_rng([seed, 1])
    u = np.repeat(rng.uniform(-1, 1, samples), rng.integers(1, 11, samples))[:samples]
    run = _one_step(u, np.where(np.arange(samples) < change, 1, 0.6))
    start = Network.random(Sizes(3, 3, 3, 3, x=2), seed)
    online = track(start, run.inputs, run.targets, window, least_damping).predictions[:, 0]
    frozen = track(start, run.inputs[:change], run.targets[:change], window, least_damping).network
    after = frozen.run(run.inputs)[change:, 0]
    return Tracking(change, run.targets, online, np.concatenate([online[:change], after]))


def _one_step(u: np.ndarray, gain: np.ndarray | float = 1.0) -> Episode:
    y = plant(u, gain)
    return Episode(np.column_stack([y[:-1], u]), y[1:])


def _rms(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(errors**2)))
