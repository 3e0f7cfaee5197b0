"""The times of the samples: from the user's word, a column of the file, or a sample rate."""

import math
import re
from dataclasses import dataclass, replace

import numpy as np

from analogbss.errors import InputError
from analogbss.quantities import show
from analogbss.signals.recording import _steps, _titles
from analogbss.signals.recording._contents import Contents
from analogbss.signals.recording._own import is_own_table
from analogbss.signals.recording._roles import Role, epoch_unit, find_roles, unit_at
from analogbss.signals.recording.raw import last_run_note

NO_TIME = "none"
RATE_OPTION = "sample_rate, or --sample-rate"
_GIVE_RATE = f"Give the sample rate ({RATE_OPTION})"
_NO_TIME = f'time="{NO_TIME}", or --time {NO_TIME}'
_SAME_RATE = 0.01
_NEAR_RATE = 0.1  # A loop that waits between samples runs a little under its nominal rate.
_LONGEST_PLAIN_STEP = 0.11  # Under 10 samples a second, the steps are as likely to be milliseconds.
_SHORTEST_DOUBTFUL_STEP = 0.99e-3  # As milliseconds, shorter steps would be over 1 MHz, and scopes state their unit.
_FIRST_DATE = 25569  # 1970, in a spreadsheet's days
_ROLE_NOTES = {
    Role.TIME: "holds times, and is not a channel",
    Role.COUNT: "counts the samples, and is not a channel",
    Role.RISING: "only rises, but is read as a channel",
}


@dataclass(frozen=True)
class Given:
    """What the user says of the times."""

    rate: float | None = None
    time: str | None = None  # a title in lower case, or a number
    unit: str = ""


@dataclass(frozen=True)
class Axis:
    """The times of the samples: the file's own, or else even steps from `start`."""

    rate: float
    start: float = 0.0
    own: np.ndarray | None = None
    uniform: bool = True
    origin: float = 0.0  # what a clock read at time 0

    def times(self, start: int, stop: int) -> np.ndarray:
        return self.start + np.arange(start, stop) / self.rate if self.own is None else self.own[start:stop]


def find_axis(contents: Contents, given: Given) -> tuple[Contents, Axis, list[Role]]:
    """The contents with notes added and unused rows dropped, their axis, and the role of each column."""
    if contents.rows.shape[0] < 2:
        raise InputError("there are fewer than two samples. Save a longer recording.")
    roles = find_roles(contents)
    time = _find_time(contents, roles, given) if given.time is None else _named_time(contents, given.time)
    if time is None:
        contents, axis = _by_rate(contents, roles, given)
    else:
        if roles[time] != Role.TIME and given.time is None:
            contents = contents.noting(_describe_guess(contents, time, given))
        roles[time] = Role.TIME
        contents, axis = _by_column(_last_run(contents, time, roles), time, given)

    for k, column in enumerate(contents.columns):
        # ngspice's wrdata, and some scopes, repeat the time beside every channel.
        if time is not None and _repeats(contents, k, time):
            roles[k] = Role.TIME
            continue
        if roles[k] == Role.RISING and given.time != NO_TIME and _is_timer(contents, k, axis.rate):
            roles[k] = Role.TIME
        if roles[k] in _ROLE_NOTES and column.unit != "sequence":
            contents = contents.noting(f"{_sentence(column)} {_ROLE_NOTES[roles[k]]}.")

    if given.rate and not math.isclose(given.rate, axis.rate, rel_tol=_SAME_RATE if time is not None else 0):
        if not axis.uniform:
            raise InputError(
                f"it has an uneven time axis of its own. Leave out the sample rate, "
                f"or to ignore its times add {_NO_TIME}."
            )
        note = f"The given sample rate, {show(given.rate, 'Hz', 6)}, replaces the file's {show(axis.rate, 'Hz', 6)}."
        contents, axis = contents.noting(note), Axis(given.rate)
    return contents, axis, roles


def _named_time(contents: Contents, time: str) -> int | None:
    if time == NO_TIME:
        return None
    if contents.only_signals:
        raise InputError("sound has no column of times. Leave out time.")
    known = {column.name.casefold(): k for k, column in reversed(list(enumerate(contents.columns))) if column.name}
    known |= {str(column.number): k for k, column in enumerate(contents.columns)}
    for name in (time, _titles.split_title(time)[0]):
        if name in known:
            return known[name]
    listing = ", ".join(map(str, contents.columns[:20]))
    raise InputError(f'time is {time!r}, but the numbers are in {listing}. Give a title, a number, or "{NO_TIME}".')


def _find_time(contents: Contents, roles: list[Role], given: Given) -> int | None:
    titled, rising = ([k for k, role in enumerate(roles) if role == wanted] for wanted in (Role.TIME, Role.RISING))
    if titled:
        best = min(titled, key=lambda k: _doubt_about(contents, k, given, first=k == titled[0]))
        _refuse_second_time(contents, best, titled)
        return best

    columns, rate = contents.columns, given.rate or contents.stated.rate
    if rate:
        for k in rising:
            if unit_at(rate, contents.column(k), _NEAR_RATE):
                return k
        if rising[:1] == [0] and not _titles.hints_at_signal(columns[0].name) and _steps.is_steady(contents.column(0)):
            raise InputError(
                f"{columns[0]} rises like time, but not at {show(rate, 'Hz', 6)}. If it is time, give "
                f"{_time_is(contents, 0)}. If it is a signal, give {_NO_TIME}."
            )
        return None
    if given.unit and roles[0] == Role.COUNT and not columns[0].name:
        return 0
    if rising and (given.unit or (set(roles[: rising[0]]) <= {Role.COUNT} and not columns[rising[0]].name)):
        return rising[0]
    if rising:
        raise InputError(
            f"no column is titled as time. {_GIVE_RATE}, or if {columns[rising[0]]} is time, "
            f"give {_time_is(contents, rising[0])}."
        )
    return 0 if roles[0] == Role.COUNT and _is_series(contents) else None


def _doubt_about(contents: Contents, k: int, given: Given, first: bool) -> tuple[bool, ...]:
    """Sorts the columns of times, the most trustworthy first. Disorder in the first is refused, not passed over."""
    values, stamp = contents.column(k), _is_stamp(contents, k)
    unsure = not _unit(contents, k, replace(given, rate=None))
    disordered = not first and bool((np.diff(values) < 0).any())
    return disordered, not np.ptp(values), stamp and _steps.in_bursts(values), unsure and not given.rate, stamp


def _refuse_second_time(contents: Contents, time: int, titled: list[int]) -> None:
    """Times under one title, such as `time` and `time.1`, each belong to a channel of their own."""
    columns = contents.columns
    stems = {k: (re.sub(r"[\d._ ]+$", "", columns[k].name.casefold()), columns[k].unit) for k in titled}
    for k in titled:
        if stems[k] == stems[time] and not _is_stamp(contents, k) and not _repeats(contents, k, time):
            raise InputError(
                f"{contents.columns[k]} is a second, different time. Save one axis in each file, "
                f"or use one for all channels with {_time_is(contents, time)}."
            )


def _repeats(contents: Contents, k: int, time: int) -> bool:
    column, own = contents.columns[k], contents.columns[time]
    signal = _titles.is_measured(column.name, column.unit) or _titles.hints_at_signal(column.name)
    alike = column.name == own.name or not signal
    return alike and all(np.array_equal(contents.column(k)[:n], contents.column(time)[:n], True) for n in (9, None))


def _is_timer(contents: Contents, k: int, rate: float) -> bool:
    """Whether a column that rises, beside the time axis, keeps step with it or counts the ticks of some clock."""
    values = contents.column(k)
    ticks = _steps.rises(values) and _steps.is_steady(values) and _steps.is_whole(values)
    return not _titles.hints_at_signal(contents.columns[k].name) and bool(ticks or unit_at(rate, values, _NEAR_RATE))


def _is_stamp(contents: Contents, k: int) -> bool:
    """Whether a computer's clock gave these times, and not the converter's."""
    column = contents.columns[k]
    return column.unit == _titles.CLOCK or "stamp" in column.name.lower() or bool(epoch_unit(contents.column(k)))


def _unit(contents: Contents, k: int, given: Given) -> str:
    """The unit of a column of times, or "" where it would be a guess."""
    assumed = not contents.columns[k].unit and _may_be_seconds(contents, contents.column(k))
    return _known_unit(contents, k, given) or ("s" if assumed else "")


def _known_unit(contents: Contents, k: int, given: Given) -> str:
    column, values = contents.columns[k], contents.column(k)
    if column.unit == _titles.CLOCK:
        return "s"
    if unit := given.unit or _titles.time_unit_in(column.name, column.unit):
        return unit
    rates = [rate for rate in (contents.stated.rate, given.rate) if rate]
    implied = [epoch_unit(values), *(unit_at(rate, values, _NEAR_RATE) for rate in rates), contents.stated.time_unit]
    if unit := next(filter(None, implied), ""):
        return unit
    # SPICE and analogbss have no other unit of time.
    return "s" if not column.unit and (_is_from_spice(contents) or is_own_table(contents)) else ""


def _is_from_spice(contents: Contents) -> bool:
    return any(_titles.is_probe(column.name) for column in contents.columns)


def _may_be_seconds(contents: Contents, values: np.ndarray) -> bool:
    step = _steps.typical_step(values)
    if len(values) < _steps.FEWEST_TO_JUDGE:  # Typed by hand, and not logged.
        return not step > 1 and not (values[0] > 1 and _steps.is_whole(values))
    if _is_series(contents):
        return True
    return step < _LONGEST_PLAIN_STEP and not _steps.is_whole(values) and not _may_be_dates(values)


def _may_be_dates(values: np.ndarray) -> bool:
    """A spreadsheet's dates are days. They are large, and their steps are tiny or go evenly into an hour."""
    if not (step := _steps.mean_step(values)) > 0:
        return False
    each_hour = 1 / (24 * step)
    even = values[0] > _FIRST_DATE and math.isclose(each_hour, np.round(each_hour), abs_tol=0.02)
    return bool(even or 1e9 * step < abs(values[0]))


def _is_series(contents: Contents) -> bool:
    """Two bare columns, of which the first is 0, 1, 2 and so on: the usual form of a computed series."""
    first, bare = contents.column(0), [column.name for column in contents.columns] == ["", ""]
    return bare and first[0] in (0, 1) and bool((np.diff(first) == 1).all())


def _describe_guess(contents: Contents, k: int, given: Given) -> str:
    column = "The first column" if k == 0 else _sentence(contents.columns[k])
    if given.rate or contents.stated.rate:
        return f"{column} rises at the sample rate, and is read as time in {_unit(contents, k, given)}."
    other = " If it counts samples, give the sample rate." * _steps.is_count(contents.column(k), titled=False)
    return f"{column} only rises, and is read as time in {given.unit or 'seconds'}.{other}"


def _by_rate(contents: Contents, roles: list[Role], given: Given) -> tuple[Contents, Axis]:
    if not (rate := contents.stated.rate or given.rate):
        other = "" if given.time else ", or name the column of times (time, or --time)"
        raise InputError(" ".join(["there is no time axis.", *contents.notes[:3], f"{_GIVE_RATE}{other}."]))
    if given.unit:
        raise InputError("time_unit is given, but no column is read as time. Name it with time, or leave out the unit.")
    start = contents.stated.start
    if Role.COUNT in roles:
        count = contents.column(k := roles.index(Role.COUNT))
        if contents.columns[k].unit == "sequence":
            start += count[0] / rate
        if _steps.is_count(count, titled=False) and (skips := np.flatnonzero(np.diff(count) > 1)).size:
            contents = contents.noting(f"The count skips after {contents.place(skips[0])}, so samples may be lost.")
    return contents, Axis(rate, start)


def _last_run(contents: Contents, time: int, roles: list[Role]) -> Contents:
    """A stepped simulation prints its runs one under the other, each over the same times."""
    t = contents.column(time)
    starts = np.flatnonzero(np.diff(t) < 0) + 1
    simulated = roles[0] == Role.COUNT or _is_from_spice(contents)
    if starts.size and simulated and (t[starts] == t[0]).all() and (t[starts - 1] == t[-1]).all():
        return contents.keeping(np.arange(starts[-1], len(t))).noting(last_run_note(starts.size + 1))
    return contents


def _by_column(contents: Contents, time: int, given: Given) -> tuple[Contents, Axis]:
    column, values, stamp = contents.columns[time], contents.column(time), _is_stamp(contents, time)
    rate = given.rate or contents.stated.rate
    if not (usable := np.abs(values) < 1e30).all():
        row = int(np.argmin(usable))
        found = "unreadable" if column.unit == _titles.CLOCK else "NaN" if np.isnan(values[row]) else values[row]
        raise InputError(f"the time is {found} at {contents.place(row)}. Correct it, or remove the row.")
    if not (unit := _unit(contents, time, given)):
        if rate:
            note = f"{_sentence(column)} holds times of no known unit, so the rate of {show(rate, 'Hz', 6)} is used."
            return contents.noting(note), Axis(rate)
        cause = (
            f"{column.unit!r}, is unknown"
            if column.unit
            else f"which steps by {_steps.typical_step(values):g}, is not stated"
        )
        raise InputError(
            f"the unit of time in {column}, {cause}. Give it (time_unit, or --time-unit) as s, ms, us, ns, min, h or d."
        )

    t, origin = values * _titles.SECONDS[unit], 0.0
    if column.unit == _titles.CLOCK or epoch_unit(values):
        # From 1970, a float64 holds microseconds and no more.
        digits = 9 if column.unit == _titles.CLOCK else 6
        t, origin = np.round((values - values[0]) * _titles.SECONDS[unit], digits), t[0]
        contents = contents.noting(f"{_sentence(column)} is the time of a clock, and is counted from the first sample.")
    if stamp and rate and (given.time is None or _steps.in_bursts(t)) and not _keeps_to(rate, t):
        note = f"The stamps do not keep to the sample rate of {show(rate, 'Hz', 6)}, which is used in their place."
        return contents.noting(note + _average(t)), Axis(rate, origin=origin)

    _check_order(contents, t)
    if stamp and _steps.in_bursts(t) and (given.time is None or not np.diff(t).all()):
        raise InputError(f"the stamps in {column} repeat or come in bursts.{_average(t)} {_GIVE_RATE}.")
    assumed = column.name and not _known_unit(contents, time, given)
    contents, axis = _own_axis(contents, t, rate)
    if assumed and not rate and 1 / axis.rate > _SHORTEST_DOUBTFUL_STEP:
        contents = contents.noting(
            f"{_sentence(column)} states no unit, and is read as seconds, which gives {show(axis.rate, 'Hz', 6)}. "
            "If it has another, give time_unit, or --time-unit."
        )
    if (stated := contents.stated.rate) and axis.uniform and not math.isclose(stated, axis.rate, rel_tol=_SAME_RATE):
        contents = contents.noting(f"It states a sample rate of {show(stated, 'Hz', 6)}, but its own times are used.")
    return contents, replace(axis, origin=origin)


def _keeps_to(rate: float, t: np.ndarray) -> bool:
    """Such stamps are worth keeping, since they show where samples were lost."""
    if not (np.diff(t) > 0).all() or unit_at(rate, t, 3 * _SAME_RATE) != "s":
        return False
    return _steps.is_even(t) or bool(_steps.gaps_in(t).size)


def _average(t: np.ndarray) -> str:
    return f" They average {show(1 / _steps.mean_step(t), 'Hz', 4)}." if t[-1] > t[0] else ""


def _check_order(contents: Contents, t: np.ndarray) -> None:
    if (backward := np.diff(t) < 0).any():
        row = int(np.argmax(backward)) + 1
        raise InputError(
            f"time runs backward at {contents.place(row)}, from {t[row - 1]:.9g} s to {t[row]:.9g} s. Save one run, "
            f"with its channels side by side. If these are not the times, name their column (time, or --time), "
            f"or give a sample rate with {_NO_TIME}."
        )


def _own_axis(contents: Contents, t: np.ndarray, rate: float | None) -> tuple[Contents, Axis]:
    repeats = np.flatnonzero(np.diff(t) == 0) + 1
    if repeats.size:
        first = contents.place(repeats[0])
        # A simulator repeats a time at a few breakpoints. Any more, and the rows are samples in their own right.
        if _steps.off_line(t) <= _steps.rounding(t) or repeats.size > len(t) / 5:
            if not rate:
                raise InputError(f"the time repeats at {first}. {_GIVE_RATE}, or save the times with more digits.")
            note = "The times have too few digits to tell the samples apart, so the sample rate is used."
            return contents.noting(note), Axis(rate, t[0])
        kept = np.delete(np.arange(len(t)), repeats - 1)
        contents = contents.keeping(kept).noting(f"Of rows with the same time, as at {first}, only the last is read.")
        t = t[kept]

    if not (step := _steps.typical_step(t)) > 1e-30:
        raise InputError(f"its samples are {step:g} s apart. Check the column of times.")
    if _steps.is_even(t):
        return contents, Axis(_steps.roundest(1 / _steps.mean_step(t), 2 * _steps.off_line(t) / np.ptp(t)), t[0], t)
    if rate and _steps.is_rounded_from(t, rate):
        return contents, Axis(rate, t[0])
    contents = contents.noting(_steps.describe_uneven(t, step, contents.place))
    return contents, Axis(_steps.roundest(1 / step, 0), t[0], t, uniform=False)


def _time_is(contents: Contents, k: int) -> str:
    number = contents.columns[k].number
    return f"time={number}, or --time {number}"


def _sentence(column: object) -> str:
    return str(column)[0].upper() + str(column)[1:]
