"""Why a separator's own mathematics misses the spec, worked out from its inputs."""

from fractions import Fraction
from itertools import combinations

import numpy as np

from analogbss.networks.score import kurtosis
from analogbss.networks.shapes import Shape
from analogbss.quantities import show
from analogbss.signals.stimulus import Stimulus
from analogbss.signals.waves import Floats, Form

FOR_PEAKY = {"network.f": "tanh", "network.g": "linear"}
FOR_FLAT = {"network.f": "cube", "network.g": "tanh"}
_SMALL_INPUT = 0.03  # V rms. The usual rates suit about 1 V, and learning slows at least in proportion.
_QUIET_DB = 30  # Noise further down than this is less than the usual ripple.
_PERIODIC = (Form.SINE, Form.SQUARE, Form.TRIANGLE, Form.SAWTOOTH, Form.PULSE)


def separation_advice(stimulus: Stimulus, pair: tuple[Shape, Shape] | None, rate: float) -> str:
    s = stimulus.source_values(_scattered(stimulus))
    if (silent := np.flatnonzero(s.std(axis=0) <= 1e-12 * np.abs(s).max(axis=0))).size:
        return f"Source {silent[0] + 1} is silent or constant."
    if s.shape[1] > stimulus.channels:
        return f"{stimulus.channels} channels cannot separate {s.shape[1]} sources."
    mixing = stimulus.mixing if stimulus.sources else s
    if stimulus.images:
        filtered = "The paths delay or filter the sources, which only network.taps can undo, and then only in part."
        return f"{_shapes(s, pair)[0]} {filtered}".strip()
    if (rank := np.linalg.matrix_rank(mixing)) < stimulus.channels:
        return f"The mixing has {stimulus.channels} channels, rank {rank}, so an output has no source of its own."
    causes = [offset_caution(stimulus), _shapes(s, pair)[0]]
    if not stimulus.sources:
        return " ".join(filter(None, causes)) or _pace(stimulus, rate)
    causes += [_harmonics(stimulus), _singular_drift(stimulus)]
    return " ".join(filter(None, causes)) or f"{_noise(stimulus, s)}{_pace(stimulus, rate)}"


def better_shapes(stimulus: Stimulus, pair: tuple[Shape, Shape] | None) -> dict[str, str]:
    """The pair that suits the sources, if theirs does not."""
    s = stimulus.source_values(_scattered(stimulus))
    return _shapes(s, pair)[1] if s.size else {}


def source_kinds(stimulus: Stimulus) -> tuple[bool, bool]:
    """Whether any source is flat, and whether any is peaky."""
    flat, peaky = _flat_and_peaky(stimulus.source_values(_scattered(stimulus)))
    return bool(flat.any()), bool(peaky.any())


def _flat_and_peaky(s: Floats) -> tuple[np.ndarray, np.ndarray]:
    excess = kurtosis((s - s.mean(axis=0)).T)
    return excess < -0.4, excess > 0.4


def _scattered(stimulus: Stimulus) -> Floats:
    return np.random.default_rng(0).uniform(0, stimulus.duration, 20_000)


def offset_caution(stimulus: Stimulus) -> str:
    if stimulus.coupling:
        return ""
    x = stimulus.inputs(_scattered(stimulus))
    channel = int(np.argmax(np.abs(x.mean(axis=0)) - 0.1 * x.std(axis=0)))
    mean = float(x[:, channel].mean())
    if abs(mean) <= 0.1 * x[:, channel].std():
        return ""
    return f"x{channel + 1} carries {mean:.2g} V of DC, which the rule takes for signal: it has no AC coupling."


def _shapes(s: Floats, pair: tuple[Shape, Shape] | None) -> tuple[str, dict[str, str]]:
    if pair is None:
        return "", {}
    flat, peaky = _flat_and_peaky(s)
    # A pair suits flat sources when f grows faster than g, and a tanh lies between sign and linear.
    growth_f, growth_g = (1 / (1 + shape.steepness) if shape.power is None else shape.power for shape in pair)
    if (~flat & ~peaky).sum() > 1:
        return "Two or more sources are nearly Gaussian, and no rule of this kind can tell those apart.", {}
    if flat.any() and peaky.any():
        return "Some sources are flat and some peaky, so no one pair f, g suits all. Give f a list of shapes.", {}
    if peaky.any() and growth_f >= growth_g:
        return "The sources are peaky, like speech, and f and g suit flat ones.", FOR_PEAKY
    if flat.any() and growth_f <= growth_g:
        return "The sources are flat, like tones, and f and g suit peaky ones.", FOR_FLAT
    return "", {}


def _harmonics(stimulus: Stimulus) -> str:
    tones = [wave.frequency for wave in stimulus.waves[: stimulus.sources] if wave.form in _PERIODIC]
    for low, high in combinations(sorted(tones), 2):
        ratio = Fraction(high / low).limit_denominator(3)
        if ratio.numerator <= 5 and abs(low * ratio - high) < min(1 / stimulus.duration, 0.005 * high):
            pair = f"{show(low, 'Hz')} and {show(high, 'Hz')}"
            return f"Tones at {pair} are harmonically related, so they are not independent."
    return ""


def _mixing_at(stimulus: Stimulus, t: Floats) -> Floats:
    return (stimulus.matrix + t[:, None, None] * stimulus.drift)[..., : stimulus.sources]


def _singular_drift(stimulus: Stimulus) -> str:
    t = np.linspace(0, stimulus.duration, 500)
    signs = np.sign(np.linalg.det(_mixing_at(stimulus, t)))
    if not (changed := np.flatnonzero(signs != signs[0])).size:
        return ""
    return f"The mixing drifts through a singular matrix at {show(t[changed[0]], 's', 2)}."


def _noise(stimulus: Stimulus, s: Floats) -> str:
    """What is left of the sensors' noise after the exact inverse of the mixing."""
    t = _scattered(stimulus)
    late = t > 0.8 * stimulus.duration
    unmixed = np.linalg.solve(_mixing_at(stimulus, t[late]), stimulus.inputs(t[late])[..., None])[..., 0]
    ceiling = -10 * np.log10(((unmixed - s[late]).var(axis=0) / s.var(axis=0)).max() + 1e-30)
    if ceiling > _QUIET_DB:
        return ""
    return f"Sensor noise alone allows about {ceiling:.0f} dB. "


def _pace(stimulus: Stimulus, rate: float) -> str:
    _, gate, _ = stimulus.inputs_and_controls(np.linspace(0, 0.8 * stimulus.duration, 200))
    learning = rate * 0.8 * stimulus.duration * float(gate.mean())
    if learning < 10:
        return f"It learns for only {learning:.2g}/η" + ("." if gate[-1] > 0.5 else ", before annealing or a hold.")
    if (size := float(stimulus.inputs(_scattered(stimulus)).std())) < _SMALL_INPUT:
        return f"The inputs are only {show(size, 'V', 2)} rms, and small signals need a far higher rate."
    if stimulus.drift.any():
        return "A low rate lags the drifting mixing, and a high one ripples."
    return "Ripple on the weights grows by 6 dB each time that the rate is doubled, and a low rate is slow to arrive."
