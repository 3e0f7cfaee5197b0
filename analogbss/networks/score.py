"""How well outputs are separated, judged on their waveforms and never on a product of matrices."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from analogbss.circuit.lag import Lag
from analogbss.jit.kernel import Kernel
from analogbss.jit.library import generated
from analogbss.jit.values import DOUBLE, kind_of
from analogbss.networks.base import Figures
from analogbss.quantities import show
from analogbss.signals.quadrature import Window, importance_window
from analogbss.signals.stimulus import Stimulus
from analogbss.signals.waves import SAMPLES_PER_PERIOD, Floats, Form

_FLOOR = 1e-15  # Rounding hides smaller shares, so scores stay within ±150 dB.
_COLUMNS_AT_ONCE, _MOST_UNROLLED = 16, 12  # Their sums then fit the registers.
_CLEAN = 40.0  # dB
_TAPS = 2.0 ** np.arange(-2, 6, 0.5)  # Delays, in lags. They follow the transient after a jump to 1% of its energy.
_MOST_CORRELATION = 0.75  # A sawtooth and a sine of one frequency have 0.78; a square and its third harmonic 0.3.
_MOST_TAPS = 48  # 3 ms of speech at 16 kHz, which outlasts the memory of a chain of analog taps.
_NODES_PER_TAP = 24  # Or the fit would explain much of anything.
_FAINTEST_FILTERING = 1e-8  # Of a source's power. A fainter one is rounding.
_LEAST_PRESENCE = 0.01  # Of a source's power over the whole run.


class SeparationScorer:
    """Fits every output to all the sources at once, by weighted least squares over a window.

    An output's own source is set against the other sources in `crosstalk_db`, and against all else in
    `separation_db`, which therefore cannot be the larger. Gain and DC are free. So is as much lag as the circuit
    can cause: the output may be turned from its source by the angle that the delay of its poles would make, and by
    what the weights' ripple can add. Ripple makes two equal sidebands, of which one may fall on the source itself
    and turn it, so that part is forgiven up to the size of the distortion that is counted.
    Where the paths delay or filter the sources, any blend of the images of an output's own source is free, and if the
    network is `filtering`, so is any short filtering of them.
    With `wanted`, only the sources of those numbers can be an output's own.
    """

    def __init__(
        self,
        stimulus: Stimulus,
        window: Window,
        lag: Lag,
        wanted: Collection[int] | None = None,
        filtering: bool = False,
    ) -> None:
        self._lag, self._weights = lag, window.weights
        spans = source_spans(stimulus, window, lag.path, filtering)
        self._wanted = np.array([wanted is None or j + 1 in wanted for j in range(len(spans))])[:, None, None]
        self._angles = np.array([span.angle for span in spans])[:, None, None]
        self._jumping = np.array([span.jumping for span in spans])[:, None, None]
        self._firsts = np.cumsum([0, *(len(span.basis) for span in spans[:-1])])
        self._direct = np.concatenate([np.arange(len(span.basis)) < span.direct for span in spans])[:, None]
        basis, root = np.vstack([span.basis for span in spans]), np.sqrt(window.weights)
        self._basis, self._gram = np.ascontiguousarray((np.vstack([basis, root]) * root).T), basis @ basis.T
        self._inverse = np.linalg.pinv(self._gram, 1e-10, hermitian=True)

    def __call__(self, y: Floats, weights: Floats, scales: Floats | float = 1.0) -> Figures:
        """Score outputs (time, output, trial), each trial by its worst. They are `scales` times their values."""
        moments, columns = np.empty((self._basis.shape[1] + 1, *y.shape[1:])), y[0].size
        width = min(columns & -columns, _COLUMNS_AT_ONCE)
        _moments(len(moments) - 1, width, kind_of(y.dtype))(
            self._basis, self._weights, np.ascontiguousarray(y), len(y), columns, moments
        )
        moments /= np.reshape(scales, (-1, 1))
        moments[-1] /= np.reshape(scales, (-1, 1))
        projections, power = moments[:-1].reshape(-1, columns), moments[-1].ravel()
        joint = self._inverse @ projections[:-1]

        def by_source(terms: Floats) -> Floats:
            return np.add.reduceat(terms, self._firsts).reshape(-1, *y.shape[1:])

        parts, overlaps = by_source(joint**2), by_source(joint * (self._gram @ joint))
        explained, tiny = overlaps.sum(axis=0), (_FLOOR * power + 1e-300).reshape(y.shape[1:])
        others = np.maximum(explained - 2 * overlaps + parts, 0)
        unexplained = np.maximum((power - projections[-1] ** 2).reshape(y.shape[1:]) - explained, 0)

        unturned = np.sqrt(by_source(joint**2 * self._direct))
        turn = np.arctan2(np.sqrt(np.maximum(parts - unturned**2, 0)), unturned)
        slowing, ripple = self._lag.magnification(weights), np.arctan2(unexplained**0.5, unturned)
        smooth = np.sin(np.maximum(turn - self._angles * slowing - ripple, 0)) ** 2
        # After a jump it is the error's energy that grows with the delay, and a pole leaves half of a delay's.
        # Ripple is too slow to round an edge, so it excuses none of that.
        jumping = np.maximum(np.sin(turn) ** 2 - 0.5 * self._angles**2 * slowing, 0)
        excess = parts * np.where(self._jumping, np.maximum(jumping, smooth), smooth)
        own = (parts - excess) * self._wanted
        separation = _decibels(own, others + unexplained + excess, tiny)

        # Of two clean outputs that carry one source, the fainter is the spare.
        spares = y.shape[1] > len(own)
        source_of = pairing(np.minimum(separation, _CLEAN) + 10 * np.log10(own + tiny) if spares else separation)
        paired, chosen = source_of >= 0, np.maximum(source_of, 0)[None]
        # A spare output may not repeat a source, so what it carries of them counts against the weakest of the rest.
        weakest = np.where(paired, np.take_along_axis(own, chosen, 0)[0], np.inf).min(axis=0)
        spare = _decibels(weakest, explained, _FLOOR * weakest + 1e-300)
        return {
            name: np.where(paired, np.take_along_axis(table, chosen, 0)[0], spare).min(axis=0)
            for name, table in (("separation_db", separation), ("crosstalk_db", _decibels(own, others, tiny)))
        }


@generated
def _moments(kernel: Kernel, count: int, width: int, kind: str) -> None:
    """For each column of y (time, column): its products with `count` vectors of a basis, then its weighted power."""
    basis, weights, y = kernel.array_argument(), kernel.array_argument(), kernel.array_argument(kind)
    times, columns, found = kernel.argument(), kernel.argument(), kernel.array_argument()
    for column in kernel.range(0, columns, width):
        sums = kernel.array((count + 1) * width)
        for k in kernel.each(0, count + 1, most_unrolled=_MOST_UNROLLED):
            sums.store(k * width, 0.0, width)
        for t in kernel.range(0, times):
            value = y.load(t * columns + column, width).to(DOUBLE)
            for k in kernel.each(0, count, most_unrolled=_MOST_UNROLLED):
                sums.store(k * width, sums.load(k * width, width) + basis[t * count + k] * value, width)
            sums.store(count * width, sums.load(count * width, width) + weights[t] * value * value, width)
        for k in kernel.each(0, count + 1, most_unrolled=_MOST_UNROLLED):
            found.store(k * columns + column, sums.load(k * width, width), width)


class SourceSpan(NamedTuple):
    """An orthonormal `basis` (row, node) of a source and its copies, times the roots of the weights.

    The first `direct` rows count as the source itself, and the rest as its lag. `angle` is that between the source and
    its copy at the circuit's lag. If it is `jumping`, its edges are held against that lag.
    """

    basis: Floats
    direct: int
    angle: float = 0.0
    jumping: bool = False


def source_spans(stimulus: Stimulus, window: Window, lag: float, filtering: bool) -> list[SourceSpan]:
    """A filter can give a periodic source any shape, so one is free only to a network that is `filtering`."""
    if stimulus.images and filtering:
        return [SourceSpan(basis, len(basis)) for basis in _filter_spans(stimulus, window)]

    def at(delay: float) -> list[Floats]:
        return [images.T for images in stimulus.references(window.t - delay)]

    root, now = np.sqrt(window.weights), at(0.0)
    jumping = [wave.discontinuous for wave in stimulus.signals] if stimulus.sources else [False] * len(now)
    # With no lag the slope is still fitted, so that a leak in quadrature counts as crosstalk.
    delayed = at(lag or 1e-4 * stimulus.period)
    reach = lag * _TAPS[(lag * _TAPS < stimulus.period / 4) & any(jumping) & bool(lag)]
    tapped = [at(delay) for delay in reach]
    spans = []
    for j, images in enumerate(now):
        copies = [each[j] for each in ([delayed] * bool(lag) + tapped if jumping[j] else [delayed])]
        rows, direct = np.vstack([images, *(images - copy for copy in copies)]), len(images)
        sizes = np.sqrt(rows**2 @ window.weights)
        rows = (rows - (rows @ window.weights)[:, None]) * root
        distance = np.linalg.norm(rows[direct : 2 * direct]) / (np.linalg.norm(rows[:direct]) + 1e-300) if lag else 0.0
        spans.append(SourceSpan(_orthonormal(rows, sizes), direct, 2 * np.arcsin(min(distance / 2, 1.0)), jumping[j]))
    return spans


def _filter_spans(stimulus: Stimulus, window: Window) -> list[Floats]:
    """Of every short filtering of each source's images, as in BSS Eval (Vincent, Gribonval and Févotte, 2006)."""
    edged = any(wave.discontinuous for wave in stimulus.signals)
    step = stimulus.period / SAMPLES_PER_PERIOD / (4 if edged else 1)
    count = min(_MOST_TAPS, max(len(window.t) // _NODES_PER_TAP // (stimulus.channels * stimulus.sources), 4))
    copies, spans = [stimulus.references(window.t - k * step) for k in range(count)], []
    for j in range(stimulus.sources):
        rows = np.vstack([each[j].T for each in copies])
        size = np.sqrt(rows**2 @ window.weights).max()
        rows = (rows - (rows @ window.weights)[:, None]) * np.sqrt(window.weights)
        powers, axes = np.linalg.eigh(rows @ rows.T)
        kept = powers > _FAINTEST_FILTERING * size**2
        spans.append((axes[:, kept] / np.sqrt(powers[kept])).T[::-1] @ rows if kept.any() else 0 * rows[:1])
    return spans


def _orthonormal(rows: Floats, sizes: Floats) -> Floats:
    """By Gram and Schmidt, in place. A row with nothing new in it, such as a constant's, becomes zero."""
    for k, size in enumerate(sizes):
        for _ in range(2):  # One pass leaves nearly equal rows far from orthogonal.
            rows[k] -= (rows[:k] @ rows[k]) @ rows[:k]
        norm = np.linalg.norm(rows[k])
        rows[k] /= norm if norm > 1e-7 * size else np.inf
    return rows


def why_unscorable(stimulus: Stimulus, window: Window, filtering: bool) -> str:
    """Why no score over this window could tell the sources apart. Empty if one can."""
    length, where = window.end - window.start, f"from {show(window.start, 's')} to {show(window.end, 's')}"
    for number, wave in enumerate(stimulus.waves[: stimulus.sources], 1):
        cyclic = wave.repeats_within(stimulus.duration) or wave.form == Form.SAMPLED
        if cyclic and length < wave.period * (1 - 1e-9):
            return f"The score is taken {where}, which holds only {length / wave.period:.2g} cycles of source {number}."
    whole = importance_window(stimulus, 0, stimulus.duration, 0.0, len(window.t))
    here, overall = (_variances(stimulus, each) for each in (window, whole))
    paused = here < _LEAST_PRESENCE * overall
    if (overall > 0).sum() - paused.sum() < min(stimulus.channels, (overall > 0).sum()):
        return f"Source {paused.argmax() + 1} is silent {where}, where the score is taken."
    spans = [span.basis for span in source_spans(stimulus, window, 0.0, filtering)]
    owner, basis = np.repeat(np.arange(len(spans)), [len(span) for span in spans]), np.vstack(spans)
    overlap = np.where(owner[:, None] == owner, 0, basis @ basis.T)
    # The diagonal of the inverse holds the variance inflation factors, 1 / (1 − R²).
    inflation = np.linalg.inv(overlap + (1 + 1e-9) * np.eye(len(owner))).diagonal()
    if (correlation := np.sqrt(max(1 - 1 / inflation.max(), 0))) <= _MOST_CORRELATION:
        return ""
    first, second = sorted(owner[[inflation.argmax(), np.abs(overlap[inflation.argmax()]).argmax()]] + 1)
    return (
        f"Sources {first} and {second} are not independent: {where}, where the score is taken, one has a correlation "
        f"of {correlation:.2f} with the other sources and their slopes."
    )


def _variances(stimulus: Stimulus, window: Window) -> Floats:
    sources = stimulus.source_values(window.t)
    variances = window.weights @ (sources - window.weights @ sources) ** 2
    return np.where(variances > _FLOOR * (window.weights @ sources**2), variances, 0.0)


def pairing(scores: Floats) -> np.ndarray:
    """The source (output, trial) that each output is paired with, from scores (source, output, trial).

    No source is taken twice. Where there are more outputs than sources, the spare ones get −1.
    """
    best = scores.argmax(axis=0)
    clashing = (np.diff(np.sort(best, axis=0), axis=0) == 0).any(axis=0)
    for trial in np.flatnonzero(clashing):
        from scipy.optimize import linear_sum_assignment

        outputs, sources = linear_sum_assignment(np.nan_to_num(scores[:, :, trial].T), maximize=True)
        best[:, trial] = -1
        best[outputs, trial] = sources
    return best


def kurtosis(y: Floats) -> Floats:
    """The excess of each centred row: above zero for peaky signals, and below for flat ones."""
    square = y * y
    return np.einsum("it,it->i", square, square) / np.maximum(square.sum(axis=1) ** 2, 1e-300) * y.shape[1] - 3


def _decibels(wanted: Floats, unwanted: Floats, tiny: Floats) -> Floats:
    """An output with nothing of the source in it, a silent one too, gets the lowest score."""
    ratio = wanted / np.maximum(unwanted, tiny)
    return 10 * np.log10(np.where(wanted > tiny, np.maximum(ratio, _FLOOR), _FLOOR))
