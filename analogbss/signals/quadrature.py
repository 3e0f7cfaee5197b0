"""Nodes and weights with which to average over a stretch of a run. They depend on the stimulus, never on storage."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from analogbss.signals.stimulus import Stimulus
from analogbss.signals.waves import Floats, Form

FEWEST_NODES, MOST_NODES = 1024, 16384
# Multiples of the golden ratio, so that no harmonic of a tone, and no file's clock, keeps step with the nodes.
_PER_PERIOD, _PER_SAMPLED_PERIOD = 12.36068, 39.55418
_FEWEST_RANDOM_NODES = 4096  # These estimate a power to about 0.1 dB.
_SETTLING = np.array([0, 1, 4, 16])  # Time constants after a jump, between which a transient is resolved.


@dataclass(frozen=True, eq=False)
class Window:
    """The mean of a signal v from `start` to `end` is `weights` @ v(t)."""

    start: float
    end: float
    t: Floats
    weights: Floats


def uniform_window(stimulus: Stimulus, start: float, end: float, most: int = MOST_NODES) -> Window:
    """With equal weights: the midpoint rule, or one random node in each cell where that would alias."""
    wanted = _nodes_needed(stimulus, start, end)
    count = min(max(wanted, FEWEST_NODES), most)
    return Window(start, end, start + (end - start) * _strata(count, wanted > most), np.full(count, 1 / count))


def importance_window(stimulus: Stimulus, start: float, end: float, lag: float, most: int = MOST_NODES) -> Window:
    """Stratified importance sampling. Each pulse train, each transient after a jump, the gaps between a jump's delayed
    copies, and the loud parts of a long file get as many nodes as all the rest of the time, so that none can fall
    between the nodes."""
    wanted = _nodes_needed(stimulus, start, end)
    features = list(_features(stimulus, start, end, lag, sparse=wanted > most))
    if not features:
        return uniform_window(stimulus, start, end, most)
    edges = np.unique(np.concatenate([edges for edges, _ in features]))
    cumulative = (edges - start) / (end - start) + sum(np.interp(edges, *feature) for feature in features)
    count = min(max(wanted * (1 + len(features)), _FEWEST_RANDOM_NODES), most)
    levels = cumulative[-1] * _strata(count, jittered=True)
    cells = np.searchsorted(cumulative, levels, "right") - 1
    weights = np.diff(edges)[cells] / np.diff(cumulative)[cells]
    return Window(start, end, np.interp(levels, cumulative, edges), weights / weights.sum())


def _nodes_needed(stimulus: Stimulus, start: float, end: float) -> int:
    sampled = any(wave.form == Form.SAMPLED for wave in stimulus.waves)
    needed = round((_PER_SAMPLED_PERIOD if sampled else _PER_PERIOD) * (end - start) / stimulus.period)
    return max(needed, _FEWEST_RANDOM_NODES) if stimulus.images else needed  # Their filters have many taps to fit.


def _strata(count: int, jittered: bool) -> Floats:
    return (np.arange(count) + (np.random.default_rng(0).random(count) if jittered else 0.5)) / count


def _features(
    stimulus: Stimulus, start: float, end: float, lag: float, sparse: bool
) -> Iterator[tuple[Floats, Floats]]:
    """Distributions of nodes, each as the edges of its cells and the share of its nodes before each edge."""
    for wave in stimulus.signals:
        if wave.form == Form.PULSE or (lag and wave.discontinuous):
            inner = np.add.outer(wave.jumps(start, end), lag * _SETTLING if lag else [0]).ravel()
            edges = np.unique(np.append(inner[inner < end], [start, end]))
            yield edges, np.linspace(0, 1, len(edges))
        elif sparse and wave.form == Form.SAMPLED and not wave.redraw:  # Random waves differ from trial to trial.
            edges = np.concatenate([[start], wave.times[(start < wave.times) & (wave.times < end)], [end]])
            values = np.interp(edges, wave.times, wave.values)
            power = (values - values.mean()) ** 2
            energy = np.cumsum(np.append(0, (power[1:] + power[:-1]) * np.diff(edges)))
            yield edges, energy / (energy[-1] or 1.0)
    # Where a jump reaches the sensors at different times, what no weight can cancel lies between its arrivals.
    for source in sorted({source for _, source in stimulus.images}):
        images = (wave for wave, origin in zip(stimulus.waves, stimulus.origins, strict=False) if origin == source)
        if jumps := [wave.jumps(start, end) for wave in images if wave.discontinuous]:
            edges = np.unique(np.concatenate([*jumps, [start, end]]))
            yield edges, np.linspace(0, 1, len(edges))
