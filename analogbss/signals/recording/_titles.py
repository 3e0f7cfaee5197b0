"""What the title of a column says: its name, its unit, and whether it is time, a count or a signal."""

import re
import unicodedata

# µ is the one prefix outside ASCII, so it is the one that a Windows code page turns into U+FFFD.
_PREFIXES = {"": 1.0, "k": 1e3, "m": 1e-3, "milli": 1e-3, "n": 1e-9, "nano": 1e-9, "p": 1e-12, "pico": 1e-12}
_PREFIXES |= dict.fromkeys(["u", "μ", "\ufffd", "micro"], 1e-6)


def _prefixed(*words: str) -> dict[str, float]:
    return {prefix + word: factor for prefix, factor in _PREFIXES.items() for word in words}


SECONDS = _prefixed("s", "sec", "secs", "second", "seconds") | {"millis": 1e-3, "micros": 1e-6, "nanos": 1e-9}
SECONDS |= dict.fromkeys(["min", "mins", "minute", "minutes"], 60.0)
SECONDS |= dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600.0) | dict.fromkeys(["d", "day", "days"], 86400.0)
VOLTS_OR_AMPERES = _prefixed("v", "volt", "volts", "a", "amp", "amps", "ampere")
VOLTS_OR_AMPERES |= {unit: k for unit, k in _prefixed("vdc", "vac", "vrms", "vpp", "arms").items() if k != 1}
COUNTS = {"sequence", "sample", "samples", "index", "point", "points"}
DECIBELS = {"db", "dbfs", "dbv", "dbu", "dbm"}
CLOCK = "clock"  # The unit of a column such as 10:11:12.5, once it is turned into seconds.

_TIME = r"time|times|zeit|temps|tiempo|tempo|tijd|tid|czas|время|时间|時間"
_TIME_NAME = re.compile(
    rf"(?:(?:elapsed|relative|sample|unix|system|date) ?)?(?:{_TIME})(?: ?stamps?)?|x value"
    r"|date|year|month|day|hours?|minutes?|dt|delta t(?:ime)?"
    r"|(?:milli|micro|nano)s|(?:milli|micro|nano|[mun])?sec(?:ond)?s?"
)
_TIME_HINT = re.compile(
    rf"t|ts|tt|tout|x axis|.*(?:\b(?:{_TIME}|elapsed|uptime|runtime|epoch|clock|ticks?|utc|millis|micros)\b|stamp).*"
)
_COUNT_NAME = re.compile(
    r"|#|[iknx]|unnamed: 0|.*\b(?:n[or]|num|number|id|idx|row|line|cnt|scan|rec|record|frame|packet|n?seq)\b.*"
    r"|.*(?:index|sample|point|sequence|count).*"
)
_SIGNAL_NAME = re.compile(
    r"(?:ch|chan|channel|ai|adc|v? ?(?:in|out)(?:put)?|signal|ramp|[a-wyz]|x(?=\d))(?: ?\d+| [a-z])?"
)
_PROBE = re.compile(r"[vi][a-z]?\(.*\)", re.IGNORECASE)  # V(a) is a node's voltage, not V in amperes.
_QUANTITY = re.compile(r"[Vv].?\([kmuµμn]?V\)|[Ii].?\([kmuµμn]?A\)|.*\) ?[(\[].*")  # V(mV), or V(a) [mV]
_MANGLED = re.compile(r"\.\.([^._]+)\.$|_([^._]+)_$")  # what R and MATLAB make of `a (mV)`
_BRACKETED = re.compile(r"(.*?)[\s_]*[(\[{<]([^()\[\]]*)[)\]}>]")
_SUFFIXED = re.compile(r"(.+?)(?: in |\s*[/_, -]\s*|(?<=[a-z])(?=[A-Z]))([^/_, -]+)")
_RUN_TOGETHER = re.compile(r"(?:in |(time|timestamp)(?=[mun]s|sec))(\w+)")  # `in s`, and `timems`
_PREFIXED_SECONDS = re.compile(r"((?i:milli|micro|nano)|(?<![a-z])[mMuUμnN](?=S))[ _-]?[Ss](?=ec|(?![a-z]))")
_PREFIXED_SUFFIX = re.compile(r".*[/_,: -]([kmuμ\ufffdnp][VA]|[muμ]v|dB)")


def split_title(title: str) -> tuple[str, str]:
    """`Time (ms)` as ("Time", "ms"). The unit is in lower case, and "" if there is none."""
    title = " ".join(title[:200].split())
    if is_probe(title) and not _QUANTITY.fullmatch(title):
        return title, ""
    plain = unicodedata.normalize("NFKC", title)  # Full-width brackets, and both signs for micro, become the usual.
    plain = _MANGLED.sub(r" (\1\2)", plain)
    if (match := _RUN_TOGETHER.fullmatch(plain.lower())) and match[2] in SECONDS:
        return plain[: len(match[1] or "")], match[2]
    if match := _BRACKETED.fullmatch(plain):
        name, unit = match[1], unit_of(match[2])
        if is_unit(unit) or is_time(name, "") or (hints_at_time(name, "") and len(name) > 1):
            return name, unit
    elif (match := _BRACKETED.match(plain)) and is_unit(unit := unit_of(match[2])) and len(unit) > 1:
        return match[1] + plain[match.end() :], unit  # `Time (ms) Run 1`. One letter may be a label: `In (A) left`.
    elif (
        (match := _SUFFIXED.fullmatch(_joined(plain))) and unit_of(match[2]) in SECONDS and hints_at_time(match[1], "")
    ):
        return match[1], unit_of(match[2])
    elif match := _PREFIXED_SUFFIX.fullmatch(plain):
        return title, unit_of(match[1])
    return title, ""


def split_titles(titles: list[str]) -> list[tuple[str, str]]:
    """I(mA) is a current in milliamperes, but beside V(out) it is SPICE's name for that of the transistor mA."""
    pairs = list(map(split_title, titles))
    spice = any(is_probe(name) and not unit for name, unit in pairs)
    return [
        (title, "") if spice and is_probe(title) and not is_probe(pair[0]) else pair
        for title, pair in zip(titles, pairs, strict=True)
    ]


def _joined(title: str) -> str:
    """`milliSec` and `mS` are one word each, and do not end in the unit `Sec` or `S`."""
    return _PREFIXED_SECONDS.sub(r"\1s", title)


def unit_of(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip("()[] ").lower().removeprefix("in ").replace(" ", "")


def is_unit(unit: str) -> bool:
    return unit in SECONDS or unit in VOLTS_OR_AMPERES or unit in COUNTS or unit in DECIBELS


def words_of(name: str) -> str:
    """`hostTime_2` as "host time 2"."""
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|[_.:/()-](?! )", " ", _joined(name)).lower().split())


def is_time(name: str, unit: str) -> bool:
    """The title alone makes it time, whatever the column holds."""
    return unit == CLOCK or (unit not in COUNTS and bool(_TIME_NAME.fullmatch(words_of(name))))


def hints_at_time(name: str, unit: str) -> bool:
    """`T` may be a temperature, and `(ms)` a measured delay, so the column's values must bear it out."""
    if unit in COUNTS or unit in VOLTS_OR_AMPERES:
        return False
    return is_time(name, unit) or bool(time_unit_in(name, unit)) or bool(_TIME_HINT.fullmatch(words_of(name)))


def time_unit_in(name: str, unit: str) -> str:
    """The unit of time in a title, whose name may be the unit itself, or hold it, as `arduino_millis` does."""
    if unit:
        return unit if unit in SECONDS else ""
    return next((word for word in words_of(name).split()[::-1] if len(word) > 1 and word in SECONDS), "")


def hints_at_count(name: str) -> bool:
    return bool(_COUNT_NAME.fullmatch(words_of(name)))


def is_probe(name: str) -> bool:
    return bool(_PROBE.fullmatch(name))


def is_measured(name: str, unit: str) -> bool:
    """The title gives it volts or amperes, so it is a signal even if it runs like a clock."""
    return unit in VOLTS_OR_AMPERES or is_probe(name)


def hints_at_signal(name: str) -> bool:
    return bool(_SIGNAL_NAME.fullmatch(words_of(name)))
