"""From a separation to a design that plays the same recording through the circuit."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from analogbss.design.design import Design
from analogbss.engines.accuracy import LIMITS
from analogbss.ica import picard, rules, shaping
from analogbss.ica.separate import Separation
from analogbss.networks.shapes import Shape
from analogbss.signals.waves import Floats

MOST_CHANNELS = LIMITS["blocks"][0]
_MOST_VALUES = 4_000_000  # `check` reads a recording whole, so a longer one is handed on as an excerpt.
_MOST_PLAYED, _MOST_WORK = 16_000, 250_000  # Samples, and samples times weights.
_LARGEST_GAIN = 1e-4


@dataclass(frozen=True, eq=False)
class CircuitJob:
    """`excerpt` is (time, time and channels), to be saved before `design` is called, if it is not None."""

    keys: dict[str, Any]
    excerpt: Floats | None

    def design(self, excerpt_path: Path) -> Design:
        recording = ({} if self.excerpt is None else {"path": [excerpt_path], "time_unit": "s"}) | self.keys[
            "recording"
        ]
        return Design(**self.keys | {"recording": recording})


def circuit_job(result: Separation) -> CircuitJob:
    """The network starts at the weights that were learnt, and goes on learning slowly."""
    samples, columns, n = result.recording, list(result.independent), result.rank
    played = min(samples.length, _MOST_PLAYED, _MOST_WORK // n**2)
    start = samples.length - played if result.online else _first_sound(result, played)
    t, x = samples.times(start, start + played), samples.read(start, start + played)[:, columns]
    gains = 1 / np.linalg.norm(result.mixing[columns], axis=1)
    mixing = gains[:, None] * result.mixing[columns]

    recording: dict[str, Any] = {"gain": _rounded(gains), "coupling": "ac"}
    whole = result.paths and not start and samples.length * len(samples.names) <= _MOST_VALUES
    if whole:
        recording |= {"path": result.paths, "channels": [samples.names[k] for k in columns]}
        recording |= {key: value for key, value in result.given_timing.items() if value is not None}
    y = np.linalg.solve(mixing, ((x - result.mean[columns]) * gains).T)
    if result.online:
        scale = np.maximum(y.std(axis=1), 1e-300)
        gains = 1 / np.linalg.norm(result.mixing[columns] * scale, axis=1)
        mixing, y = gains[:, None] * result.mixing[columns] * scale, y / scale[:, None]
        recording["gain"] = _rounded(gains)

    # A design has one pair of shapes. A power would run away on a peaky source, while a tanh merely drifts.
    kinds = {output.kind for output in result.outputs}
    f = Shape(kind="tanh", gain=3) if "peaky" in kinds else shaping.FLAT[0]
    duration = float(t[-1] - t[0])
    rate = min(_LARGEST_GAIN * played, 0.1 if kinds >= {"peaky", "flat"} else 2.0) / duration / n * 2
    network: dict[str, Any] = {"rate": float(f"{rate:.2g}"), "f": f.model_dump(exclude_none=True), "g": "linear"}
    levels = np.maximum(picard.levels_of(y, [f] * n), 0.1)
    # Where the rule's loop would not hold this mixing, the default rule stands in.
    network |= rules.keys_at(result.rule, mixing, levels) or rules.keys_at(rules.DEFAULT_RULE, mixing, levels) or {}
    network["initial"] = _rounded(network["initial"])
    keys = {
        "description": "The circuit, from the weights that `analogbss separate` learnt",
        "duration": duration,
        "network": network,
        "recording": recording,
        "hardware": {"parts": "rails", "scale": "auto"},
    }
    return CircuitJob(keys, None if whole else np.column_stack([t, x]))


def _first_sound(result: Separation, played: int) -> int:
    """0, unless the recording opens with a silence that would fill most of the run."""
    samples, columns = result.recording, list(result.independent)
    spread = np.linalg.norm(result.mixing[columns], axis=1)
    for start in range(0, samples.length - played + 1, played // 2):
        if (samples.read(start, start + played // 2)[:, columns].std(axis=0) > 0.1 * spread).any():
            return start
    return 0


def _rounded(values: Floats) -> list[Any]:
    return np.vectorize(lambda value: float(f"{value:.10g}"))(values).tolist()
