"""A sound with the statistics of speech, by Fant's source and filter model: voiced syllables, hiss, and pauses."""

import numpy as np

from analogbss.signals.waves import Floats

SAMPLE_RATE = 16_000.0

# The lowest and highest of each of three formants and its bandwidth, in Hz, over the vowels of an adult.
_FORMANTS = ((280, 780, 90), (850, 2200, 120), (2300, 3000, 170))
_GLOTTAL_CORNER = 250.0  # Hz. Above it the voice falls by 6 dB an octave, once the lips have radiated it.
_BREATH = 0.003  # The floor in pauses, beside syllables of about 1.
_HISSING = 0.25  # The share of syllables that a fricative follows.


def utterance(count: int, pitch: float, random: np.random.Generator) -> Floats:
    """`count` samples. A longer one starts with the same samples as a shorter one."""
    pieces, length = list[Floats](), 0
    while length < count:
        phrase = [part for _ in range(random.integers(3, 9)) for part in _syllable(pitch, random)]
        sound = np.concatenate([_silence(0.1, 0.5, random), *phrase])
        pieces.append(sound + _BREATH * random.standard_normal(len(sound)))
        length += len(sound)
    return np.concatenate(pieces)[:count]


def _silence(shortest: float, longest: float, random: np.random.Generator) -> Floats:
    return np.zeros(round(random.uniform(shortest, longest) * SAMPLE_RATE))


def _syllable(pitch: float, random: np.random.Generator) -> list[Floats]:
    count = round(random.uniform(0.1, 0.28) * SAMPLE_RATE)
    contour = pitch * np.geomspace(random.uniform(0.82, 1.22), random.uniform(0.82, 1.22), count)
    pulses = np.diff(np.floor(np.cumsum(contour) / SAMPLE_RATE), prepend=0)
    hertz = np.fft.rfftfreq(count, 1 / SAMPLE_RATE)
    tract = 1j * hertz / (_GLOTTAL_CORNER + 1j * hertz) ** 2
    for lowest, highest, width in _FORMANTS:
        centre = random.uniform(lowest, highest)
        tract *= centre**2 / (centre**2 - hertz**2 + 1j * width * hertz)
    vowel = np.fft.irfft(np.fft.rfft(pulses) * tract, count)
    parts = [vowel / vowel.std() * np.hanning(count) * 10 ** random.uniform(-0.25, 0.25)]
    if random.random() < _HISSING:
        hiss = np.diff(random.standard_normal(count // 2))
        parts.append(0.06 * hiss * np.hanning(len(hiss)))
    return [*parts, _silence(0.01, 0.08, random)]
