"""Whether outputs at the rule's equilibrium can be taken for the sources. Signals here are (output, time)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.fft import rfft
from scipy.sparse.csgraph import connected_components

from analogbss.ica import coherence
from analogbss.ica.samples import Samples
from analogbss.networks.score import kurtosis
from analogbss.signals.waves import Floats

Pairs = NDArray[np.bool_]  # (output, output)

# Shares of two outputs' mean power. Interference 10 dB down in one of them is 0.09, about half of it in quadrature.
_DELAYED = 0.012  # Well under that, since reverberation that outlasts a frame is only partly coherent.
_DEPENDENT = 0.1  # In any phase. Less would name outputs that are over 10 dB apart.
_IN_PHASE = 0.5  # What the part in phase counts for, since sensor noise and weights behind a drift also show there.
_RELATED = 0.5  # The correlation of two envelopes. A quarter of their variance is then in common.
_CORRELATED = 0.5  # Leaks of 11 dB both ways give this. At the rule's equilibrium there is almost none.
_CLICK, _RARE = 2, 0.999  # Times that quantile of the sizes. Past it, one click could outweigh all the rest.
_SILENT = 1e-3  # Of the mean power: 30 dB down.

_EXCERPT, _EXCERPTS = 1 << 17, 4  # Each holds eight frames of a third of a second at 48 kHz.
_MOST_PRODUCTS = 1 << 23  # Samples times pairs of outputs, which bounds the time.
_CANDIDATES = 8  # For each excerpt, so that pauses can be passed over.
_STRIDE = 31  # Enough to tell loud from quiet, and a prime, so seldom in step with a tone.

_TONE = 0.2  # Of an output's power, in one line. A pulse wave of 10% duty has about that in its fundamental.
_PERIODIC = 0.7  # Of an output's power, in a series of harmonics. The rest may be noise.
_FUNDAMENTAL = 1e-3  # Its least share. Without one, two tones at 2:3 are two sources and not one wave.
_SAME_TONE = 0.9  # The coherence of two lines, which falls under it when they are half a bin apart.
_LOBE = 3  # Bins either side of a line that a Hann window spreads it over.
_IN_TUNE = 0.2  # Bins. The centre of a steady line is known better than that.
_HIGHEST_HARMONIC = 6  # That may be a wave's strongest. With more, unrelated tones would fit by chance.

_PULSES, _SHARP_PULSES = 1, 4  # Excess kurtosis: of a heartbeat in noise, and more than mixed square waves reach.
_FEWEST_BEATS = 5  # Fewer may be alike by chance, as syllables are.
_FILLS, _FOLLOWS = 0.5, 0.03  # An output's power in its average beat: most of it, and more than chance gives.


@dataclass(frozen=True)
class Diagnosis:
    """Groups of output names: those that are `dependent`, left `mixed` by delays, or plainly `correlated`.

    A very short recording is not `tested`.
    """

    tested: bool = False
    dependent: tuple[tuple[str, ...], ...] = ()
    mixed: tuple[tuple[str, ...], ...] = ()
    notes: tuple[str, ...] = ()
    correlated: tuple[tuple[str, ...], ...] = ()

    @property
    def problem(self) -> str | None:
        if self.correlated and not self.mixed:
            return (
                f"Outputs are still mixed: {'; '.join(map(_listed, self.correlated))} are correlated. The weights lag "
                "the mixing or were thrown off, as by a click, or the mixing has delays or echoes."
            )
        if not self.mixed:
            return None
        return (
            f"Outputs are still mixed: {'; '.join(map(_listed, self.mixed))} hold delayed or filtered copies of each "
            "other. The mixing seems to have delays or echoes, as between microphones in a room, which no rule here "
            "can undo. Bring the sensors together, and match their filters."
        )


def excerpts(samples: Samples, n: int, first: int = 0) -> list[tuple[int, int]]:
    """Where to test n outputs: all from sample `first` on, or else loud stretches spread over it."""
    most = min(_EXCERPTS * _EXCERPT, _MOST_PRODUCTS // n**2)
    if samples.length - first <= most:
        return [(first, samples.length)]
    length, chosen = min(_EXCERPT, most), []
    edges = np.linspace(first, samples.length, most // length + 1).astype(int).tolist()
    for low, high in pairwise(edges):
        starts = np.linspace(low, high - length, min(_CANDIDATES, (high - low) // length)).astype(int).tolist()
        loudness = np.array([samples.read(start, start + length)[::_STRIDE].var(axis=0) for start in starts])
        start = starts[(loudness / (loudness.max(axis=0) + 1e-300)).sum(axis=1).argmax()]
        chosen.append((start, start + length))
    return chosen


def diagnose(parts: Iterable[Floats], kinds: Sequence[str], sample_rate: float) -> Diagnosis:
    """From excerpts of the outputs, at any scale."""
    gaussian, notes = np.array(kinds) == "gaussian", []
    if 1 < gaussian.sum() < len(kinds):
        notes.append(f"{', '.join(_names(gaussian))} are nearly Gaussian, like noise, and stay mixed with each other.")
    ys = _standardised(list(parts))
    if ys[0].shape[1] < coherence.SHORTEST:
        return Diagnosis(notes=tuple(notes))

    joined = np.hstack(ys)
    energy = (joined**2).sum(axis=1, dtype=float)
    mean = (energy[:, None] + energy) / 2 + coherence.TINY
    shares = np.sum([list(coherence.shared(y, sample_rate)) for y in ys], axis=0) / mean
    total, quadrature, filtered = shares.swapaxes(0, 1)  # Each is (tiling, output, output).
    filtered = np.maximum(filtered, 0) * ~np.outer(
        gaussian, gaussian
    )  # Gaussian sources stay mixed in phase in any case.
    delayed = (quadrature + _IN_PHASE * filtered).max(axis=0) > _DELAYED
    delayed |= sum(map(_leaked_tones, ys)) / mean > _DELAYED
    np.fill_diagonal(delayed, False)
    if delayed.any():
        heart = _heartbeats(joined)
        delayed[heart] = delayed[:, heart] = False
    mixed = _groups(delayed)
    dependent = _groups(delayed | (total.max(axis=0) > _DEPENDENT) | _related(joined))
    if others := [group for group in dependent if group not in mixed]:
        notes.append(
            f"These outputs depend on each other: {'; '.join(map(_listed, others))}. A group may be parts of one "
            "source, as of a heartbeat, or sources that are still mixed, as when the mixing moves."
        )
    correlated = _groups(np.abs(joined @ joined.T) > _CORRELATED * mean)
    return Diagnosis(True, dependent, mixed, tuple(notes), correlated)


def _standardised(parts: list[Floats]) -> list[Floats]:
    """Without clicks, each part centred, and all together at unit variance."""
    parts = [y - np.median(y[:, ::_STRIDE], axis=1, keepdims=True) for y in parts]
    stride = max(sum(y.shape[1] for y in parts) // 20_000, 1) | 1
    limit = _CLICK * np.quantile(np.abs(np.hstack([y[:, ::stride] for y in parts])), _RARE, axis=1, keepdims=True)
    parts = [np.clip(y, -limit, limit) for y in parts]
    parts = [y - y.mean(axis=1, keepdims=True) for y in parts]
    rms = np.sqrt(sum(np.einsum("it,it->i", y, y) for y in parts) / sum(y.shape[1] for y in parts))
    return [(y / np.where(rms > 0, rms, 1)[:, None]).astype(np.float32, order="C") for y in parts]


def _names(chosen: NDArray[np.bool_]) -> tuple[str, ...]:
    return tuple(f"y{k + 1}" for k in np.flatnonzero(chosen))


def _listed(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}"


def _groups(linked: Pairs) -> tuple[tuple[str, ...], ...]:
    count, labels = connected_components(linked, directed=False)
    return tuple(names for label in range(count) if len(names := _names(labels == label)) > 1)


def _related(y: Floats) -> Pairs:
    """Which envelopes rise and fall together, apart from silence that all share."""
    pieces = np.array_split(np.abs(y), min(128, y.shape[1] // 32), axis=1)
    floor = _SILENT * (y**2).mean()
    sizes = np.hstack([piece for piece in pieces if piece.var(axis=1).max() > floor] or pieces)
    sizes -= sizes.mean(axis=1, keepdims=True)
    spread = sizes.std(axis=1) + 0.05  # The size of a square wave barely varies.
    return sizes @ sizes.T / sizes.shape[1] / np.outer(spread, spread) > _RELATED


def _leaked_tones(y: Floats) -> Floats:
    """The energy in each output of another's strongest tone, in quadrature, unless it may be a harmonic of its own.

    Coherence sets all that is periodic aside, and would miss a mixture of tones with shifted phases.
    """
    z = rfft(y * np.hanning(y.shape[1]).astype(y.dtype))
    power, leaks = z.real**2 + z.imag**2, np.zeros((len(y), len(y)))
    totals, energies = power.sum(axis=1) + coherence.TINY, np.einsum("it,it->i", y, y)
    for j, row in enumerate(power):
        lobe, tone = _line(row)
        inside = power[:, lobe].sum(axis=1, dtype=float)
        if inside[j] < _TONE * totals[j]:
            continue
        cross = (z[:, lobe] @ z[j, lobe].conj()).astype(complex)
        for i in np.flatnonzero(np.abs(cross) ** 2 > _SAME_TONE * inside * inside[j]):
            if i != j and not _harmonic(tone, power[i]):
                leaks[i, j] = cross[i].imag ** 2 / max(inside[i], inside[j]) * energies[i] / totals[i]
    return leaks + leaks.T


def _line(power: Floats) -> tuple[slice, float]:
    """The bins of a spectrum's strongest line, and its frequency in bins."""
    peak = int(power.argmax())
    lobe = slice(max(peak - _LOBE, 0), peak + _LOBE + 1)
    return lobe, lobe.start + float(power[lobe] @ np.arange(len(power[lobe])) / (power[lobe].sum() + coherence.TINY))


def _harmonic(tone: float, power: Floats) -> bool:
    """Whether a spectrum is that of one periodic wave, with `tone` among its harmonics."""
    strongest, bins = _line(power)[1], np.arange(len(power))
    for number in range(1, _HIGHEST_HARMONIC + 1):
        fundamental = max(strongest, 1) / number
        if abs(tone - round(tone / fundamental) * fundamental) < _IN_TUNE:
            series = np.abs(bins - np.round(bins / fundamental) * fundamental) <= _LOBE
            lowest = power[np.abs(bins - fundamental) <= _LOBE].sum()
            if power[series].sum() > _PERIODIC * power.sum() and lowest > _FUNDAMENTAL * power.sum():
                return True
    return False


def _heartbeats(y: Floats) -> NDArray[np.bool_]:
    """Which outputs follow a train of pulses, by signal averaging. None do, unless one train fills two of them.

    A heart is a dipole that turns, so it fills several outputs with waves that look like filtered copies.
    """
    excess = kurtosis(y)
    triggers = [row if row.max() >= -row.min() else -row for row in y[excess > _PULSES]]
    locked = np.array([_locked(y, trigger) for trigger in triggers]).reshape(-1, len(y))
    hearts = (locked[excess[excess > _PULSES] > _SHARP_PULSES] > _FILLS).sum(axis=1) > 1
    return (locked > _FOLLOWS).any(axis=0) & hearts.any()


def _locked(y: Floats, trigger: Floats) -> Floats:
    """The share of each output's power that repeats at every pulse of `trigger`."""
    high = np.flatnonzero(trigger > trigger.max() / 2)
    gaps = np.diff(high).astype(float)
    half = int(gaps @ gaps / max(gaps.sum(), 1) / 2)  # Of the period: weighted by length, gaps within a pulse drop out.
    beats = high[1:][gaps > half]
    beats = beats[(beats >= half) & (beats <= len(trigger) - half)]
    if len(beats) < _FEWEST_BEATS or not half:
        return np.zeros(len(y))
    windows = y[:, beats[:, None] + np.arange(-half, half)]
    repeating = (windows.sum(axis=1) ** 2).sum(axis=1) / ((windows**2).sum(axis=(1, 2)) + coherence.TINY)
    return (repeating - 1) / (len(beats) - 1)
