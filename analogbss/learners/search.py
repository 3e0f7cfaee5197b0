"""Finding a multi-feedback network that generalises, without asking for a size or a lucky seed.

Networks of several sizes start at random and compete in rounds. Each is validated on samples that it is
never trained on, and only the best go on to the longer rounds.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from analogbss import blas, progress
from analogbss.learners.marquardt import Episode, descend
from analogbss.learners.multifeedback import Network, Sizes

LAYERS = (2, 1, 1, 1), (4, 3, 1, 1), (7, 4, 2, 2)
_SAMPLES_A_WEIGHT = 4
_ROUNDS = (9, 40), (4, 80), (2, 200)  # How many networks go on, and for how many iterations.
_DECAY = 10  # Times the mean squared error: a noisy record is held to small weights, and a clean one is not.
_MOST_SAMPLES = 12_000
_STRETCHES = 3


@dataclass(frozen=True, eq=False)
class _Candidate:
    latest: Network
    best: Network
    training_mse: float = 0.01
    best_mse: float = np.inf


def warm_up(samples: int) -> int:
    """How long a model may take to forget that it started from rest while the circuit did not."""
    return min(samples // 20, 500)


def search(inputs: np.ndarray, targets: np.ndarray, seed: int = 0) -> Network:
    """The best free-running model of `targets` (time,) from `inputs` (time, x), both of about unit size."""
    episodes, validation = _split(inputs, targets)
    every_size = [Sizes(*layers, x=inputs.shape[1]) for layers in LAYERS]
    sizes = [size for size in every_size if _SAMPLES_A_WEIGHT * size.weights <= len(targets)] or every_size[:1]
    count = _ROUNDS[0][0]
    starts = [Network.random(sizes[n % len(sizes)], seed * count + n) for n in range(count)]
    candidates = [_Candidate(network, network) for network in starts]
    done, total = 0, sum(places * iterations for places, iterations in _ROUNDS)
    with blas.one_thread():
        for places, iterations in _ROUNDS:
            candidates = candidates[:places]
            for n, candidate in enumerate(candidates):
                candidates[n] = _advance(candidate, episodes, validation, iterations)
                done += iterations
                progress.report("Fitting", done / total)
            candidates.sort(key=lambda candidate: candidate.best_mse)
    return candidates[0].best


def _advance(
    candidate: _Candidate, episodes: Sequence[Episode], validation: Sequence[np.ndarray], iterations: int
) -> _Candidate:
    for point in islice(descend(candidate.latest, episodes, _DECAY * candidate.training_mse), iterations + 1):
        errors = [
            point.network.outputs(signals)[rows, 0] - episode.targets[rows]
            for signals, episode, rows in zip(point.signals, episodes, validation, strict=True)
        ]
        candidate = replace(candidate, latest=point.network, training_mse=point.rmse**2)
        if (mse := float(np.mean(np.concatenate(errors) ** 2))) < candidate.best_mse:
            candidate = replace(candidate, best=point.network, best_mse=mse)
    return candidate


def _split(inputs: np.ndarray, targets: np.ndarray) -> tuple[list[Episode], list[np.ndarray]]:
    """Episodes to learn from, and the rows of each that are held out for validation.

    The validation rows are a fifth, in blocks spread over the record, so that a sweep is validated at every level.
    One is the very end, which exposes a network that has learnt to tell the time.
    A long record is represented by a few evenly spaced stretches.
    """
    stretches = 1 if len(targets) <= _MOST_SAMPLES else _STRETCHES
    length = min(len(targets), _MOST_SAMPLES // stretches)
    k = np.arange(length)
    warm, held_out = k >= warm_up(length), (25 * k // length) % 5 == 4
    starts = np.linspace(0, len(targets) - length, stretches).astype(int)
    episodes = [Episode(inputs[start + k], targets[start + k], warm & ~held_out) for start in starts]
    return episodes, [warm & held_out] * stretches
