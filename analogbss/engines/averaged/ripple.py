"""What averaging leaves out: how far the weights stray from their mean, to first order.

With J the Jacobian of the mean slope, a harmonic c of the slope at ω moves the weights by (iω − J)⁻¹ c.
That one formula covers ripple, slow beats between tones, and the wandering that noise or speech causes.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import expm, schur, solve_continuous_lyapunov

from analogbss.circuit import noise
from analogbss.engines.averaged.field import LEARNING, Field
from analogbss.signals.waves import Floats


@dataclass(frozen=True, eq=False)
class Ripple:
    """The ripple about one state. `spectrum` (bin, integrator) and `jitter`, the covariance from noise, are in volts.

    `peak` is the largest excursion of a weight, in units. `strength` is the rms change that ripple makes to
    the worst output, over that output's own rms, and `frequency` is where it is strongest.
    `ranges` are those of `Circuit.ranges`, with the ripple on the weights. A rail cuts off one side of
    the ripple, which holds a state's mean inside it: `insets` says by how much, in volts.
    """

    spectrum: np.ndarray
    jitter: Floats
    peak: float
    strength: float
    frequency: float
    ranges: Floats
    insets: Floats

    def at(self, field: Field, t: Floats) -> Floats:
        random = np.random.default_rng(0).multivariate_normal(
            np.zeros(len(self.jitter)), self.jitter, len(t), check_valid="ignore"
        )
        return field.ensemble.course.at(self.spectrum, t) + random


def ripple_about(field: Field, t: float, state: Floats, sizes: Floats) -> Ripple:
    """An output that is still small is judged against its final rms, in `sizes`."""
    stimulus, course, circuit = field.stimulus, field.ensemble.course, field.circuit
    inputs = field.inputs(course, t)
    quiet = circuit.respond(state, inputs, LEARNING)
    # Opposite noises part its bias, which is even, from its jitter, which is odd.
    up, down = (circuit.respond(state, inputs, LEARNING, sign) if circuit.noisy else quiet for sign in (1, -1))
    fluctuation = np.nan_to_num((up.slopes + down.slopes) / 2 - field.slope(t, state, LEARNING))
    odd = np.nan_to_num(up.slopes - down.slopes) / 2

    # Nothing grows for longer than the run, so each mode is taken to decay, and at least that fast.
    triangle, basis = schur(field.jacobian(t, state, LEARNING), output="complex")
    decays = np.maximum(np.abs(triangle.diagonal().real), 1 / stimulus.duration)
    np.fill_diagonal(triangle, -decays + 1j * triangle.diagonal().imag)
    jacobian = (basis @ triangle @ basis.conj().T).real
    harmonics, omega = np.fft.fft(fluctuation, axis=0, norm="forward") @ basis.conj(), 2 * np.pi * course.frequencies

    spectrum = _forced_response(triangle, harmonics, omega, 1.0) @ basis.T
    density = odd.T @ odd / len(odd) * 1.5 * stimulus.period / noise.SAMPLES_PER_PERIOD
    jitter = solve_continuous_lyapunov(jacobian, -density)
    if (gate := field.controls(t).gate) < 1:
        # Annealing fades the ripple, but freezes in what is slower than itself, and a kick from its own start.
        start, tau = stimulus.gate.shape, 1 / stimulus.gate.rate
        kick = course.at(spectrum / (1 - 1j * omega * tau)[:, None], np.array([start]))[0]
        spectrum = (
            _forced_response(triangle, harmonics, omega, np.maximum(gate, np.exp(-np.abs(omega) * tau))) @ basis.T
        )
        spectrum[0] += expm(jacobian * tau * (1 - gate)) @ kick
        jitter *= max(gate, min(1.0, 1 / (tau * decays.min())))

    deviation = np.fft.ifft(spectrum, axis=0, norm="forward").real
    with_ripple = np.clip(state + deviation, field.low, field.high)
    moved = circuit.respond(with_ripple, inputs, LEARNING).outputs
    peak = np.abs(deviation).max(axis=0) + 3 * np.sqrt(np.abs(jitter.diagonal()))
    return Ripple(
        spectrum,
        jitter,
        float((peak / field.scales).max()),
        change_of(quiet.outputs, moved, sizes),
        float(abs(course.frequencies[np.abs(spectrum / field.scales).sum(axis=1).argmax()])),
        circuit.ranges(with_ripple, inputs, field.controls(t)),
        _insets(field, state, deviation, np.nan_to_num(quiet.slopes)),
    )


def change_of(outputs: Floats, moved: Floats, sizes: Floats | float = 0.0) -> float:
    """For the worst of the outputs (point, output), the rms of its change over its own."""
    change = rms(moved - outputs) / (np.maximum(rms(outputs), sizes) + 1e-150)
    return float(np.nan_to_num(change, nan=1.0).max())


def rms(values: Floats) -> Floats:
    return np.sqrt(np.mean(values**2, axis=0))


def _insets(field: Field, state: Floats, deviation: Floats, slopes: Floats) -> Floats:
    """The ripple's height where the mean slope barely leans on the rail, and nothing where it never turns inward."""
    side = np.where(field.high - state < state - field.low, 1.0, -1.0)
    height, outward = 2**0.5 * deviation.std(axis=0), side * slopes
    out, back = np.maximum(outward, 0).mean(axis=0), np.maximum(-outward, 0).mean(axis=0)
    touching = np.minimum(field.high - state, state - field.low) < (side * deviation).max(axis=0)
    return np.where(touching, height * back / (np.maximum(out, back) + 1e-300), 0.0)


def _forced_response(triangle: np.ndarray, harmonics: np.ndarray, omega: Floats, gate: float | Floats) -> np.ndarray:
    """(iω − gJ)⁻¹ g c for each row c, by back substitution in J's Schur form."""
    modes = harmonics.copy()
    for k in reversed(range(len(triangle))):
        drive = modes[:, k] + modes[:, k + 1 :] @ triangle[k, k + 1 :]
        modes[:, k] = gate * drive / (1j * omega - gate * triangle[k, k])
    return modes
