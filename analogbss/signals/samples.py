"""Samples that a design holds itself, as a NumPy array or a list, in place of naming a file."""

import hashlib
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, PlainSerializer

from analogbss.errors import InputError
from analogbss.signals.recording import Recording
from analogbss.signals.waves import Floats


def _owned(value: Any) -> Floats:
    """A copy that nothing can change, as (sample, channel)."""
    try:
        given = np.asarray(value)
    except ValueError:
        given = np.empty(0)
    if given.dtype.kind not in "iuf" or given.ndim not in (1, 2) or len(given) < 2 or not given.size:
        raise InputError("must be two or more real numbers, or rows of them with a column for each channel.")
    values = given.astype(float).reshape(len(given), -1)
    if values.shape[1] > len(values):
        raise InputError(f"has {values.shape[1]:,} columns and {len(values)} rows. Give a row for each sample.")
    if not (sound := np.isfinite(values).all(axis=1)).all():
        raise InputError(f"sample {sound.argmin() + 1} is not a finite number. Replace it.")
    values.flags.writeable = False
    return values


def _digest(values: Floats) -> str:
    """Stands for the samples wherever designs are compared."""
    return f"{len(values):,} samples, {hashlib.blake2b(values.tobytes(), digest_size=12).hexdigest()}"


Samples = Annotated[Any, BeforeValidator(_owned), PlainSerializer(_digest)]


def recording_of(values: Floats, sample_rate: float) -> Recording:
    names = tuple(f"channel {k + 1}" for k in range(values.shape[1]))
    return Recording(np.arange(len(values)) / sample_rate, values, names, sample_rate, True, ())
