"""Times as a clock shows them, such as 10:11:12.5 or 2025-03-04T10:11:12Z."""

import datetime
import re

import numpy as np

_DATE = r"\d{1,4}[-/.](?:\d\d?|[A-Za-z]{3})[-/.]\d{1,4}"
_TIME_OF_DAY = r"(?:(\d{1,3}):)?(\d\d?):(\d\d)(?:[.,:](\d{1,12}))?(?: ?([APap][Mm]))?"
STAMP = rf"(?:{_DATE}[ T_]+)?{_TIME_OF_DAY}(?: ?(?:Z|UTC|[+-]\d\d:?\d\d))?(?: {_DATE})?"
_CELL = re.compile(rf"\[?(?:(\d{{1,5}}) days?,? )?{STAMP}\]?")  # Python prints a duration as 1 day, 0:00:05.
_DATE_IN_ROW = re.compile(r"(?<![\d.])(\d{1,4})([-/.])(\d\d?)\2(\d{1,4})(?![\d.])")
_DAY = 86400


def is_clock(cell: str) -> bool:
    return not np.isnan(time_of_day(cell))


def time_of_day(cell: str) -> float:
    """In seconds, or NaN. 10:11 is hours and minutes beside a date, and 10:11.5 is minutes and seconds."""
    if not (match := _CELL.fullmatch(cell)):
        return np.nan
    days, hours, minutes, seconds, fraction, half = match.groups()
    if hours is None and fraction is None:
        if not _DATE_IN_ROW.search(cell):
            return np.nan
        hours, minutes, seconds = minutes, seconds, "0"
    hour = int(hours or 0)
    if half:
        hour = hour % 12 + 12 * (half.lower() == "pm")
    return _DAY * int(days or 0) + 3600 * hour + 60 * int(minutes) + float(f"{seconds}.{fraction or 0}")


def date_in(line: str) -> str:
    match = _DATE_IN_ROW.search(line)
    return match[0] if match else ""


def elapsed(times_of_day: np.ndarray, dates: list[str]) -> np.ndarray:
    """Seconds from the first row's midnight. Without dates, a fall of over 12 hours is taken as a new day."""
    readings = [days for order in ("ymd", "dmy", "mdy") if (days := _days(dates, order)) is not None]
    if readings:  # From 03/04 to 04/04 is a day or a month. A recording more likely runs on than waits.
        return times_of_day + _DAY * min(readings, key=np.ptp)
    return times_of_day + _DAY * np.cumsum(np.diff(times_of_day, prepend=times_of_day[:1]) < -_DAY / 2)


def _days(dates: list[str], order: str) -> np.ndarray | None:
    ordinals = {}
    for date in set(dates):
        try:
            parts = dict(zip(order, map(int, re.split("[-/.]", date)), strict=True))
            ordinals[date] = datetime.date(parts["y"] or 2000, parts["m"], parts["d"]).toordinal()
        except ValueError:
            return None
    return np.array([ordinals[date] - ordinals[dates[0]] for date in dates]) if dates else None
