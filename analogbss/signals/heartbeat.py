"""An electrocardiogram as five Gaussian waves to a beat, after McSharry, Clifford, Tarassenko and Smith (2003)."""

import numpy as np

from analogbss.signals.waves import Floats

SAMPLES_PER_BEAT = 250

# P, Q, R, S and T: each one's place and width in beats, and its height.
_WAVES = np.array(
    [(-0.19, 0.03, 0.12), (-0.035, 0.012, -0.14), (0, 0.014, 1), (0.035, 0.012, -0.24), (0.28, 0.055, 0.28)]
)
_VARIABILITY = 0.03  # Of the time from one beat to the next.


def heartbeats(count: int, random: np.random.Generator) -> Floats:
    """`count` samples. A longer trace starts with the same samples as a shorter one."""
    start, beats = random.random(), 3 + 2 * count // SAMPLES_PER_BEAT
    peaks = np.cumsum(random.normal(1, _VARIABILITY, beats)) - 1 - start
    phase = (np.interp(np.arange(count) / SAMPLES_PER_BEAT, peaks, np.arange(beats)) + 0.5) % 1 - 0.5
    place, width, height = _WAVES.T
    mean = np.sqrt(2 * np.pi) * height @ width
    return np.exp(-0.5 * ((phase[:, None] - place) / width) ** 2) @ height - mean
