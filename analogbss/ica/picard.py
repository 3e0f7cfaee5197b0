"""Learning fixed weights: the rule's own update searches, and Newton's method lands on the rule's equilibrium.

With a constant gain the update never stops rippling, and a falling gain gets to the end slowly. The point that it
circles is where the mean of f(y) g(y)ᵀ is diagonal, and that can be solved for. The solver is Picard (Ablin, Cardoso
and Gramfort, 2018): L-BFGS, preconditioned by the Hessian that independent outputs would have.
Signals here are (output, time).
"""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from analogbss import progress
from analogbss.ica import rules, shaping
from analogbss.networks.score import kurtosis
from analogbss.networks.shapes import Shape
from analogbss.signals.waves import Floats

MOST_ROUNDS, MOST_NEWTON_STEPS = 60, 300
_PATIENCE = 3
_ROUND = 10  # Time constants 1/η.
_LARGEST_UPDATE = 0.1
_PERTURBATION = 0.3  # Of each output, from the others: several times the ripple of a rule at rest.
_AVERAGED_STATES = 64  # Their mean has little of that ripple.
_SETTLED = 0.003  # Of a mean's own sampling error.
_MOST_RESHAPINGS = 5
_LOW_KURTOSIS, _MOST_ROTATED = 1.6, 6  # Kurtosis, and outputs.
_ENTROPY_SAMPLES = 8192
_LEAST_ENTROPY_GAIN = 1.0  # Entropy gained, times the root of the number of samples.
_ROTATIONS = np.array([[[np.cos(a), np.sin(a)], [-np.sin(a), np.cos(a)]] for a in np.radians(range(0, 90, 10))])


@dataclass(frozen=True, eq=False)
class Learnt:
    """`matrix` unmixes the whitened inputs into outputs of unit variance. `gain` is the ηT of the search."""

    matrix: Floats
    shapes: list[Shape]
    gain: float
    updates: int
    settled: bool


@dataclass(frozen=True, eq=False)
class Moments:
    """The means over some outputs of f yᵀ, of f′ (y²)ᵀ, and of f² (y²)ᵀ, with each row over its λ."""

    products: Floats
    hessian: Floats
    spread: Floats

    @classmethod
    def of(cls, y: Floats, shapes: Sequence[Shape], levels: Floats) -> "Moments":
        (f, slope), square, scale = shaping.responses(shapes, y), y * y, levels[:, None]
        count = y.shape[1]
        return cls(f @ y.T / count / scale, slope @ square.T / count / scale, (f * f) @ square.T / count / scale**2)

    @property
    def error(self) -> Floats:
        """The mean of the rule's −E, which is zero at equilibrium."""
        return self.products - np.eye(len(self.products))

    def solve(self, error: Floats, softest: float = 0.01) -> Floats:
        """The change of the outputs that makes such an error. Each pair is taken alone, and held to be stable."""
        a = self.hessian
        least = (a + a.T - np.sqrt((a - a.T) ** 2 + 4)) / 2
        a = a + np.maximum(softest - least, 0)
        change = (a.T * error - error.T) / (a * a.T - 1)
        np.fill_diagonal(change, error.diagonal() / (self.hessian.diagonal() + 1))
        return change


def learn(z: Floats, size: int, rule: str, random: np.random.Generator) -> Learnt:
    """Unmix whitened inputs, of which `size` samples are distinct."""
    matrix, gain, updates = _search(z, rule, random)
    y = matrix @ z
    shapes = shaping.safest(kurtosis(y))
    rotations = 2 + len(z) // 4
    for _ in range(rotations + _MOST_RESHAPINGS):
        matrix, settled = _solve_equilibrium(matrix, z, shapes, size)
        y, used = matrix @ z, shapes
        if rotations and (rotation := _least_entropy_rotation(y)) is not None:
            matrix, rotations = _unit(rotation @ matrix), rotations - 1
            y = matrix @ z
            shapes = shaping.sharpest(y, shaping.safest(kurtosis(y)))
            continue
        excess = kurtosis(y)
        wrong_kind = (excess > 0) != [shape in shaping.PEAKY for shape in used]
        suited = not (wrong_kind & (np.abs(excess) >= shaping.MILD)).any()
        shapes = shaping.sharpest(y, used) if suited else shaping.safest(excess)
        if shapes == used:
            break
    return Learnt(matrix, used, gain, updates, settled and suited)


def is_stable_under(
    rule: str, y: Floats, gaussian: NDArray[np.bool_], gain: float, random: np.random.Generator
) -> bool:
    """Whether a rule separates these outputs again once they are mixed a little, at least half as well as the default.

    Picard finds them whichever rule searched, so that alone says nothing of the rule. They are mixed once by a
    symmetric matrix, which whitening undoes, and once by a rotation, which it does not. No rule can tell
    `gaussian` outputs apart, so crosstalk among those is not counted.
    """
    n, shapes = len(y), shaping.safest(kurtosis(y))
    counted = ~np.outer(gaussian, gaussian) & ~np.eye(n, dtype=bool)
    sources = y.T[random.integers(y.shape[1], size=round(2 * _ROUND / gain))]
    late = np.linspace(len(sources) // 2, len(sources) - 1, _AVERAGED_STATES).astype(np.int64)

    def crosstalk(performance: Floats) -> Floats:
        return np.linalg.norm(performance / performance.diagonal()[:, None] * counted, axis=1)

    def share_left(name: str, mixing: Floats) -> float:
        system, x = rules.adjustable(name, n), sources @ mixing.T
        rules.set_shapes(system, shapes, levels_of(y, shapes))
        gains = gain / np.maximum(1, gain * (x**4).sum(axis=1) / _LARGEST_UPDATE)
        done, states = system.euler(x, gains, 1.0, system.initial.copy(), np.empty_like(x), late)
        if done < len(x):
            return np.inf
        return float((crosstalk(system.evaluate(mixing.T, states.mean(axis=0))[0].T) / crosstalk(mixing)).max())

    upper = _PERTURBATION / (n - 1) ** 0.5 * np.triu(random.choice([-1.0, 1.0], (n, n)), 1)
    for mixing in (np.eye(n) + upper + upper.T, np.eye(n) + upper - upper.T):
        default = min(share_left(rules.DEFAULT_RULE, mixing), 1.0)
        if not share_left(rule, mixing) <= (1 + default) / 2:
            return False
    return True


def levels_of(y: Floats, shapes: Sequence[Shape]) -> Floats:
    """The Λ at which these outputs keep their size."""
    return np.einsum("it,it->i", shaping.responses(shapes, y)[0], y) / y.shape[1]


def polish(y: Floats, shapes: Sequence[Shape], blocks: Iterable[Floats]) -> Floats:
    """A last Newton step, from the outputs for a sample to the equilibrium of all the blocks of a long recording."""
    levels = levels_of(y, shapes)
    sample, total, count = Moments.of(y, shapes, levels), np.zeros((len(y), len(y))), 0
    for block in blocks:
        total += shaping.responses(shapes, block)[0] @ block.T
        count += block.shape[1]
    error = total / count / levels[:, None] - np.eye(len(y))
    # What lies far outside the sample's own scatter comes from clicks.
    plausible = np.abs(error) < 6 * np.sqrt(sample.spread / y.shape[1])
    return np.eye(len(y)) - sample.solve(error * (plausible & plausible.T), softest=0.05)


def _unit(matrix: Floats) -> Floats:
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


def _search(z: Floats, rule: str, random: np.random.Generator) -> tuple[Floats, float, int]:
    """Rounds of updates on shuffled samples, until the outputs stop growing less Gaussian.

    Each round starts the network from rest, on the last round's outputs. The rules are equivariant, so this
    carries on from where they were, and it keeps I + W far from singular.
    """
    n, rows = len(z), np.ascontiguousarray(z.T)
    system, gain = rules.adjustable(rule, n), min(0.002, 0.02 / n)
    matrix = np.linalg.qr(random.standard_normal((n, n)))[0]  # Whitening may land exactly on a saddle.
    updates, best, stale = 0, -np.inf, 0
    probe = z[:, random.permutation(len(rows))[: 1 << 14]]
    for number in range(MOST_ROUNDS):
        y = matrix @ probe
        excess = kurtosis(y)
        contrast = np.abs(np.log(excess / 3 + 1)).sum()
        best, stale = (contrast, 0) if contrast > 1.02 * best else (best, stale + 1)
        if stale == _PATIENCE:
            break
        shapes = shaping.safest(excess)
        rules.set_shapes(system, shapes, levels_of(y, shapes))
        x = rows[random.integers(len(rows), size=round(_ROUND / gain))] @ matrix.T
        power = x * x
        weight = np.where(excess > 0, power, power * power).sum(axis=1)
        gains, w = gain / np.maximum(1, gain * weight / _LARGEST_UPDATE), system.initial.copy()
        done, _ = system.euler(x, gains, 1.0, w, np.empty_like(x))
        updates += done
        moved = _unit(system.evaluate(np.eye(n), w)[0].T @ matrix) if done == len(x) else None
        if moved is not None and np.isfinite(moved).all() and np.linalg.cond(moved) < 100:
            matrix = moved
        else:
            gain /= 2
        progress.report("learning", number / MOST_ROUNDS)
    return matrix, gain, updates


def _least_entropy_rotation(y: Floats) -> Floats | None:
    """A rotation of two outputs that makes them much less Gaussian, if there is one.

    Kurtosis misses some mixtures: a peaky source and a flat one cancel, and a modulated tone has none to begin with.
    So outputs of mild kurtosis are judged by their entropy, which is least where they are independent.
    """
    excess = np.abs(kurtosis(y))
    mild = [k for k in np.argsort(excess)[:_MOST_ROTATED] if excess[k] < _LOW_KURTOSIS]
    probe = y[:, np.random.default_rng(0).permutation(y.shape[1])[:_ENTROPY_SAMPLES]]
    best, most = None, _LEAST_ENTROPY_GAIN / np.sqrt(probe.shape[1])
    for pair in map(list, combinations(mild, 2)):
        entropies = _entropy((_ROTATIONS @ probe[pair]).reshape(2 * len(_ROTATIONS), -1)).reshape(-1, 2).sum(axis=1)
        if (gained := entropies[0] - entropies.min()) > most:
            best, most = np.eye(len(y)), gained
            best[np.ix_(pair, pair)] = _ROTATIONS[entropies.argmin()]
    return best


def _entropy(y: Floats) -> Floats:
    """Of each row, up to a constant. The spacing of sorted values judges the body, and kurtosis the tails."""
    ordered, apart = np.sort(y), round(y.shape[1] ** 0.5)
    return np.log(ordered[:, apart:] - ordered[:, :-apart] + 0.01).mean(axis=1) - kurtosis(y) ** 2 / 48


def _solve_equilibrium(matrix: Floats, z: Floats, shapes: Sequence[Shape], size: int) -> tuple[Floats, bool]:
    """The mean error is the gradient of a likelihood, so L-BFGS can make up for what `Moments.solve` leaves out."""
    y, identity = matrix @ z, np.eye(len(z))
    levels = levels_of(y, shapes)
    moments, memory = Moments.of(y, shapes, levels), deque[tuple[Floats, Floats]](maxlen=8)
    for number in range(MOST_NEWTON_STEPS):
        moving = _moving(moments, shaping.gaussian(kurtosis(y), size), size)
        if not moving.any():
            return _unit(matrix), True
        step = -_lbfgs_direction(moments, memory, moving)
        step *= min(1.0, 0.5 / float(np.linalg.norm(step, 2)))
        for _ in range(10):
            y = (identity + step) @ matrix @ z
            reached = Moments.of(y, shapes, levels)
            before, after = float(np.vdot(moments.error, step)), float(np.vdot(reached.error, step))
            if after < -0.5 * before:
                break
            step *= max(before / (before - after), 0.1)
        if after > before:
            memory.append((step, reached.error - moments.error))
        else:
            memory.clear()
        matrix, moments = (identity + step) @ matrix, reached
        progress.report("settling", number / MOST_NEWTON_STEPS)
    return _unit(matrix), False


def _moving(moments: Moments, gaussian: NDArray[np.bool_], size: int) -> NDArray[np.bool_]:
    """Which pairs of outputs take the next step: none, once all are settled.

    Gaussian outputs have no equilibrium worth finding, and their endless turning would unsettle the others.
    So they stop where they are as near as chance allows.
    """
    among = np.outer(gaussian, gaussian) & ~np.eye(len(gaussian), dtype=bool)
    chance = np.clip(gaussian.sum() / 2, 1, 4)  # Standard errors. Among many pairs, some lie far out.
    unsettled = ~(np.abs(moments.error) < np.where(among, chance, _SETTLED) * np.sqrt(moments.spread / size) + 1e-9)
    return (~among | unsettled | unsettled.T) & unsettled.any()


def _lbfgs_direction(moments: Moments, memory: Sequence[tuple[Floats, Floats]], moving: NDArray[np.bool_]) -> Floats:
    """The two-loop recursion, over past steps and the changes of error that they made."""
    error, shares = moments.error * moving, []
    for step, change in reversed(memory):
        shares.append(np.vdot(step, error) / np.vdot(step, change))
        error = error - shares[-1] * change
    result = moments.solve(error)
    for step, change in memory:
        result += (shares.pop() - np.vdot(change, result) / np.vdot(step, change)) * step
    return result * moving
