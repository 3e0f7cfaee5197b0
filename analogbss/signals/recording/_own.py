"""The tables that analogbss itself writes. Their `time` states no unit, and is in seconds however slowly it steps."""

import re

import numpy as np

from analogbss.signals.recording._contents import Contents

_DIGITS = 10  # to which traces and separated sources are printed
_GLANCE = 100


def is_own_table(contents: Contents) -> bool:
    """A logger may also title its columns `time,x1,x2`, but it has no weights, and hardly ever just these digits."""
    names = [column.name for column in contents.columns]
    if names[:2] not in (["time", "x1"], ["time", "y1"]) or any(column.unit for column in contents.columns[:2]):
        return False
    values = contents.rows[:: max(contents.rows.shape[0] // _GLANCE, 1)][:, 1:_GLANCE]
    weights = "y1" in names and any(re.fullmatch(r"w1_?[12]", name) for name in names)
    return weights or (_fit_in(values, _DIGITS) and not _fit_in(values, _DIGITS - 1))


def _fit_in(values: np.ndarray, digits: int) -> bool:
    return all(float(f"{value:.{digits}g}") == value for value in values.flat)
