"""Which columns are time, which only count the samples, and which are signals."""

from enum import Enum, auto

import numpy as np

from analogbss.signals.recording import _steps, _titles
from analogbss.signals.recording._contents import Column, Contents
from analogbss.signals.recording._own import is_own_table

UNITS = ("s", "ms", "us", "ns")  # in which an untitled column may count time
_EPOCH = (0.9e9, 4.3e9)  # Seconds since 1970 from the year 1998 on, and since 1900 or 1904 up to the 2030s.
_LONGEST_EPOCH_STEP = 60  # A timer that has counted 1.7e9 µs steps by thousands.
_GLANCE = 64  # Rows that show most signals for what they are, before the whole column is looked at.


class Role(Enum):
    TIME = auto()
    RISING = auto()  # It runs like time, but no title says that it is.
    COUNT = auto()
    SIGNAL = auto()


def find_roles(contents: Contents) -> list[Role]:
    if contents.only_signals:
        return [Role.SIGNAL] * len(contents.columns)
    if is_own_table(contents):  # A weight may rise as steadily as a clock.
        return [Role.TIME] + [Role.SIGNAL] * (len(contents.columns) - 1)
    roles: list[Role] = []
    for k, column in enumerate(contents.columns):
        leading = all(role == Role.COUNT for role in roles)
        roles.append(_role(column, contents.column(k), leading, alone=len(contents.columns) == 1))
    return roles


def _role(column: Column, values: np.ndarray, leading: bool, alone: bool) -> Role:
    name, unit = column.name, column.unit
    if _titles.is_time(name, unit):
        return Role.TIME
    if alone or _titles.is_measured(name, unit):
        return Role.SIGNAL
    if unit in _titles.COUNTS and _steps.is_count(values, titled=True):
        return Role.COUNT
    if (np.diff(values[:_GLANCE]) < 0).sum() > _GLANCE / 3:
        return Role.SIGNAL

    judged = len(values) >= _steps.FEWEST_TO_JUDGE
    steady = judged and _steps.is_steady(values)
    if _titles.hints_at_time(name, unit):
        steps = np.diff(values)
        # Rows that are out of order are refused later. Further to the right, `T` is more often a temperature.
        onward = (steps > 0).sum() > 2 * (steps < 0).sum()
        if steady or (onward and (leading or name == "t" or len(name) > 1)):
            return Role.TIME
    if epoch_unit(values) and not _titles.hints_at_signal(name) and (np.diff(values) >= 0).all():
        return Role.TIME
    titled = bool(name) and _titles.hints_at_count(name)
    doubtful = titled or not _titles.hints_at_signal(name)
    if doubtful and (titled or leading or judged) and _steps.is_count(values, titled and len(name) > 1):
        return Role.COUNT
    return Role.RISING if (steady and (doubtful or leading)) or (leading and _steps.rises(values)) else Role.SIGNAL


def epoch_unit(values: np.ndarray) -> str:
    """The unit in which the values are the dates of a recording, counted from 1970; or ""."""
    for unit in UNITS:
        first, step = _titles.SECONDS[unit] * values[0], _titles.SECONDS[unit] * _steps.mean_step(values)
        if _EPOCH[0] < first < _EPOCH[1] and 0 <= step <= _LONGEST_EPOCH_STEP:
            return unit
    return ""


def unit_at(rate: float, values: np.ndarray, tolerance: float) -> str:
    """The unit in which the values are times at this sample rate; or ""."""
    steps = _steps.mean_step(values), _steps.typical_step(values)  # Gaps spoil the one, and rounding the other.
    fitting = (unit for unit in UNITS for step in steps if abs(step * _titles.SECONDS[unit] * rate - 1) < tolerance)
    return next(fitting, "")
