"""The performance matrix P, which takes sources to outputs, and its Amari index."""

import numpy as np

from analogbss.codegen.system import System
from analogbss.design.design import Design
from analogbss.networks.separator import Separator
from analogbss.signals.waves import Floats


def performance(design: Design, t: Floats, weights: Floats, gain: Floats | None = None) -> Floats | None:
    """P as (time, output, source): the matrix of the network's equation at these weights, times the mixing's.

    None where the sources are unknown, a path delays or filters them, or the network is no matrix.
    """
    stimulus, system, network = design.stimulus, design.system, design.network
    if not stimulus.sources or stimulus.images or not isinstance(network, Separator):
        return None
    # The front end's states are common to the channels, and so are no reason to refuse.
    plain = network.equation(stimulus).plain_system
    if not all(_is_matrix(plain, each) for each in weights[len(t) // 2 :][:1]):
        return None
    states = system.states(weights)
    if gain is not None:
        states[:, system.envelope] = 1 / gain
    moved = np.minimum(t, stimulus.span.duration)[:, None, None] * stimulus.drift[:, : stimulus.sources]
    mixing = stimulus.matrix[:, : stimulus.sources] + moved
    rest = system.evaluate(np.zeros((len(t), stimulus.channels)), states)[0]
    return np.stack([system.evaluate(column, states)[0] - rest for column in np.moveaxis(mixing, 2, 0)], axis=2)


def _is_matrix(system: System, weights: Floats) -> bool:
    """Whether the outputs are linear in the inputs, but for an offset, and read no state besides the weights."""
    random, state = np.random.default_rng(0), system.states(weights)
    a, b = random.normal(size=(2, 8, system.law.channels))
    nudge = random.random(len(state))
    nudge[system.grid[system.grid >= 0]] = 0
    # A state that never moves, as on the diagonal of rule (5), is a constant.
    moves = ~system.learns | system.evaluate(a, state)[1].any(axis=0)
    at_a, at_b, between = (system.evaluate(x, state)[0] for x in (a, b, 0.3 * a + 0.7 * b))
    gaps = between - 0.3 * at_a - 0.7 * at_b, system.evaluate(a, state + nudge * moves)[0] - at_a
    return not np.abs(gaps).max() > 1e-9 * np.abs(at_a).max()  # A loop with no solution gives NaN, and no answer.


def amari_index(matrices: Floats | None) -> Floats | None:
    """The Amari index over 2n(n − 1), for matrices (…, n, n) with n > 1; else None.

    It is 0 for a scaled permutation and 1 where all entries have one size. A row or column of zeros counts in full.
    Amari, Cichocki and Yang, "A new learning algorithm for blind signal separation", Advances in Neural Information
    Processing Systems 8, 757–763, 1996.
    """
    if matrices is None or not (n := matrices.shape[-1]) == matrices.shape[-2] > 1:
        return None
    sizes = np.abs(matrices)

    def excess(axis: int) -> Floats:
        total, largest = sizes.sum(axis), sizes.max(axis)
        return (np.divide(total, largest, out=np.full(total.shape, float(n)), where=largest != 0) - 1).sum(-1)

    return (excess(-1) + excess(-2)) / (2 * n * (n - 1))
