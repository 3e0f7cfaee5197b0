"""Adaptive linear filters, sample by sample: LMS, RLS with forgetting, and the DCT-domain canceller."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from analogbss.compiled import compiled
from analogbss.errors import InputError, RunError


@dataclass(frozen=True, eq=False)
class Filtered:
    """`errors[k]` is d(k) − wᵀy(k) before the update, and `weights[k]` is that w. Weights start at zero."""

    errors: np.ndarray
    weights: np.ndarray
    final_weights: np.ndarray


def lms(regressors: ArrayLike, desired: ArrayLike, step: float) -> Filtered:
    """w ← w + μ ε y, over regressors y of shape (time, N)."""
    y, d = _checked(regressors, desired)
    return _run_lms(y, y, d, step)


def rls(regressors: ArrayLike, desired: ArrayLike, forgetting: float = 1, initial: float = 100) -> Filtered:
    """k = P y / (λ + yᵀP y), w ← w + k ε, P ← (P − k yᵀP) / λ, from P = `initial` I."""
    y, d = _checked(regressors, desired)
    if not (0 < forgetting <= 1 and initial > 0):
        raise InputError(f"RLS needs 0 < forgetting ≤ 1 and initial > 0, not {forgetting} and {initial}.")
    errors, weights = np.empty(len(d)), np.zeros((len(d) + 1, y.shape[1]))
    _rls(y, d, float(forgetting), initial * np.eye(y.shape[1]), errors, weights)
    remedy = "P grows in directions that the input never excites: add noise, or set forgetting nearer 1"
    return _finished(errors, weights, d, remedy)


def cancel(primary: ArrayLike, reference: ArrayLike, taps: int = 16, step: float = 0.005) -> Filtered:
    """Remove from `primary` what a filter of `reference` explains; `errors` is the cleaned signal.

    LMS in the cosine domain: u = DCT(taps), D ← 0.99 D + 0.01 u², w ← w + 2μ ε u / D. Dividing by each
    bin's power makes a coloured reference learn almost as fast as a white one. The weights come back as taps.
    """
    from scipy.fft import dct, idct
    from scipy.signal import lfilter

    line, d = _checked(delay_line(reference, taps), primary)
    u = dct(line, norm="ortho")
    level = np.mean(line[:, 0] ** 2) or 1.0
    power, _ = lfilter([0.01], [1, -0.99], u**2, axis=0, zi=np.full((1, taps), 0.99 * level))
    directions = u / (power + 1e-6 * level)
    # D is stale when the reference returns from silence. No update may overshoot its own sample.
    directions /= np.maximum(1, 2 * step * np.sum(directions * u, axis=1, keepdims=True))
    result = _run_lms(u, directions, d, 2 * step)
    return Filtered(result.errors, idct(result.weights, norm="ortho"), idct(result.final_weights, norm="ortho"))


def delay_line(signal: ArrayLike, taps: int) -> np.ndarray:
    """Row k holds signal[k], signal[k−1] … signal[k−taps+1], with zeros before the start. It is a view."""
    signal = np.asarray(signal, float)
    if taps < 1 or signal.ndim != 1 or not len(signal):
        raise InputError(f"A delay line needs one series and at least 1 tap, not {signal.shape} and {taps}.")
    return sliding_window_view(np.concatenate([np.zeros(taps - 1), signal]), taps)[:, ::-1]


def _run_lms(y: np.ndarray, directions: np.ndarray, d: np.ndarray, step: float) -> Filtered:
    if not step > 0:
        raise InputError(f"The step is {step}. Give one above 0.")
    errors, weights = np.empty(len(d)), np.zeros((len(d) + 1, y.shape[1]))
    _lms(y, directions, d, float(step), errors, weights)
    return _finished(errors, weights, d, "Use a smaller step")


def _checked(regressors: ArrayLike, desired: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    y, d = np.ascontiguousarray(regressors, float), np.ascontiguousarray(desired, float)
    if y.ndim != 2 or d.shape != y.shape[:1] or not y.size:
        raise InputError(f"Give regressors as (time, N) and the signal as (time,), not {y.shape} and {d.shape}.")
    if not (np.isfinite(y).all() and np.isfinite(d).all()):
        row = np.argmin(np.isfinite(y).all(axis=1) & np.isfinite(d))
        raise InputError(f"Sample {row} is not finite. Remove or repair it.")
    return y, d


def _finished(errors: np.ndarray, weights: np.ndarray, d: np.ndarray, remedy: str) -> Filtered:
    bounded = np.abs(errors) <= 1e6 * np.abs(d).max()
    bounded[-1] &= np.isfinite(weights[-1]).all()
    if not bounded.all():
        raise RunError(f"The filter diverged at sample {np.argmin(bounded)}. {remedy}.")
    return Filtered(errors, weights[:-1], weights[-1])


@compiled
def _lms(y: np.ndarray, directions: np.ndarray, d: np.ndarray, step: float, errors: np.ndarray, w: np.ndarray) -> None:
    for k in range(len(d)):
        error = d[k]
        for i in range(y.shape[1]):
            error -= w[k, i] * y[k, i]
        errors[k] = error
        for i in range(y.shape[1]):
            w[k + 1, i] = w[k, i] + step * error * directions[k, i]


@compiled
def _rls(y: np.ndarray, d: np.ndarray, forgetting: float, p: np.ndarray, errors: np.ndarray, w: np.ndarray) -> None:
    size, growth = y.shape[1], 1 / forgetting
    g = np.zeros(size)
    for k in range(len(d)):
        error, norm = d[k], forgetting
        for i in range(size):
            total = 0.0
            for j in range(size):
                total += p[i, j] * y[k, j]
            g[i] = total
            norm += total * y[k, i]
            error -= w[k, i] * y[k, i]
        errors[k] = error
        # With g = P y / √norm the update is P − g gᵀ, which stays symmetric to the last bit.
        root = 1 / np.sqrt(norm)
        for i in range(size):
            g[i] *= root
            w[k + 1, i] = w[k, i] + g[i] * root * error
        for i in range(size):
            gi = g[i]
            for j in range(size):
                p[i, j] = (p[i, j] - gi * g[j]) * growth
