"""Settings that a file states in words, such as `Sample Rate = 250 Hz`: in a header, or as variables."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator

from analogbss.signals.recording._contents import Stated
from analogbss.signals.recording._steps import roundest
from analogbss.signals.recording._titles import SECONDS, VOLTS_OR_AMPERES, unit_of, words_of

# A name, perhaps a unit in brackets, a number that is no part of a date or a fraction, and perhaps a unit,
# which may stand in the next cell.
_SETTING = re.compile(
    r"(?<!\w)(?P<name>[^\W\d][\w .-]{0,60}?) ?(?:[(\[](?P<before>[^()\[\]]{1,12})[)\]])?[\"']?"
    r"(?P<gap>[\s:=,;|][\s:=,;|\"']{0,40})"
    r"(?P<number>[+-]?(?:\d+\.?\d*|\.\d+)(?:,\d+)?(?:[eE][+-]?\d+)?)(?![\d/:-]|\.\d| \d{3}\b)"
    r"(?=(?: ?[(\[]?(?P<after>[^\W\d_][\w/]*)|[ \t,;\"]{1,4}(?P<next>[^\W\d_][\w/]*)|)(?P<rest>.{0,12}))"
)
# The value goes on, as in 10'000, 48*1000, 10 samples per minute or 1 min 30 s.
_UNFINISHED = re.compile(r"['’_]\d| ?[*×^] ?\d| ?/ ?(?!s)\w| per (?!s|ch)| \d+ ?(?:m?s|sec|min)\b")
_PER_SAMPLE = re.compile(r"(?<![\d,.])([\d.]{1,20} ?[^\W\d]{1,12}) ?/ ?sample\b", re.IGNORECASE)
_PER_SECOND = re.compile(r"(?<![\d,.])([\d.]{1,20} ?[kMG]?)(?i:sps|samples? ?(?:/|per) ?s(?:ec(?:ond)?)?)\b")
_RATE = re.compile(
    r"(?!.*\bmax)(?:.* )?(?:(?:sampl(?:e|es|ing)|scan|acquisition) ?(?:rate|freq|frequency)|s ?rate|sfreq"
    r"|abtastrate|abtastfrequenz|samples per sec(?:ond)?|(?:sampled|recorded) at)(?: hz)?"
    r"|rate(?: hz)?|f ?s(?: hz)?|sr|sps|sampling"
)
_STEP = re.compile(
    r"(?:.* )?(?:sampl(?:e|ing) ?(?:interval|period|time|step)|delta ?[tx]|h ?resolution"
    r"|(?:time|wf|[txh]) ?(?:interval|increment|incr?|step|delta))|interval|increment|d ?t|ts|isi"
)
_START = re.compile(r"(?:[tx] ?)?start|[tx] ?0|x ?(?:org|origin|zero)|h ?offset|wf start offset")
_HERTZ = re.compile(r"([kKMG]?)(?i:hz|sa?/s(?:ec)?|sps|samples(?:/s(?:ec(?:ond)?)?)?|)")
_UNIT = re.compile(
    r"(?P<name>[\w ]{0,30}?)units?(?:[ _]?(?:label|string))?[\"']?[\s:=,;|]+(?P<units>.*)", re.IGNORECASE
)
_TIME_IN = re.compile(r"\btime(?:s|stamps?)?(?: is| are)? in (\w+)", re.IGNORECASE)
_OF_TIME = re.compile(r"(?:time|horizontal|(?:wf )?[txh])\b")


def stated_in(lines: Iterable[str], decimal_comma: bool = False) -> tuple[Stated, list[str]]:
    """What the lines state, and notes. A setting that is stated twice, in two ways, is not used."""
    lines = [re.sub("  +", " ", unicodedata.normalize("NFKC", line[:2000])).strip('#%/;* \t\n"') for line in lines]
    time_unit, unit, of_settings = _units(lines)
    rates, starts = [], []
    for name, number, own in _settings(lines, decimal_comma):
        own = own or of_settings.get(name, "")
        seconds = SECONDS.get(unit_of(own) or time_unit)
        is_rate = _RATE.fullmatch(name) or (own and name == "data rate")  # With no unit, that may be a baud rate.
        if is_rate and (hertz := _HERTZ.fullmatch(own)):
            rates.append(number * {"": 1, "k": 1e3, "m": 1e6, "g": 1e9}[hertz[1].lower()])
        elif _STEP.fullmatch(name) and number > 0 and (seconds or (not own and number < 1)):
            rates.append(roundest(1 / (number * (seconds or 1)), 6e-8))  # It may have been a float32.
        elif _START.fullmatch(name) and abs(number) < 1e6:
            starts.append(number * (seconds or 1))

    notes = [f"Its stated sample rate is {rate:g} Hz, which is not used." for rate in rates if not 1e-30 < rate < 1e30]
    rates = [rate for rate in rates if 1e-30 < rate < 1e30]
    if rates and not math.isclose(min(rates), max(rates), rel_tol=0.01):
        notes.append(f"It states sample rates of both {min(rates):g} Hz and {max(rates):g} Hz, so neither is used.")
        rates = []
    rate = min(rates, key=lambda rate: len(repr(rate)), default=None)  # A printed step is the more often rounded.
    return Stated(rate, next(filter(None, starts), 0.0), time_unit, unit), notes


def _settings(lines: list[str], decimal_comma: bool) -> Iterator[tuple[str, float, str]]:
    """The name, number and unit of each."""
    for line in lines:
        named = _PER_SECOND.sub(r"; rate = \1Hz;", _PER_SAMPLE.sub(r"; interval = \1;", line))
        for match in _SETTING.finditer(named):
            number, beside = _number(match["number"], "," in match["gap"], decimal_comma), match["next"] or ""
            if number is None or _UNFINISHED.match(match["rest"]):
                continue
            unit = match["before"] or match["after"] or (beside if _is_of_timing(beside) else "")
            name, _, last = (words := words_of(match["name"])).rpartition(" ")
            if not unit and last in SECONDS and _STEP.fullmatch(name):
                words, unit = name, last
            yield words, number, unit


def _number(digits: str, between_commas: bool, decimal_comma: bool) -> float | None:
    """None where it can be read in two ways, as 44,100 can. Between commas, 250,250 is one value for each channel."""
    first, _, second = digits.partition(",")
    grouped = re.fullmatch(r"[1-9]\d{0,2}[,.]\d{3}", digits) and (second or decimal_comma)
    if between_commas and float(first) == float(second or first):
        digits = first
    elif between_commas or grouped or (second and "." in first):
        return None
    number = float(digits.replace(",", "."))
    return number if not number or 1e-30 < abs(number) < 1e30 else None


def _is_of_timing(word: str) -> bool:
    """Whether the cell after a number is its unit, and not the name of the next setting."""
    return unit_of(word) in SECONDS or "/" in word or word.lower().endswith(("hz", "sps"))


def _units(lines: list[str]) -> tuple[str, str, dict[str, str]]:
    """That of time, that of the channels if they all have the same, and those of settings, as in `dt_unit = ms`."""
    of_time = {unit_of(word) for line in lines for word in _TIME_IN.findall(line)} & set(SECONDS)
    of_channels, of_settings = set(), {}
    for match in filter(None, map(_UNIT.fullmatch, lines)):
        units = {unit_of(cell) for cell in re.findall(r"[^\s,;|\"']+", match["units"])}
        if _RATE.fullmatch(name := words_of(match["name"])) or _STEP.fullmatch(name):
            of_settings[name] = match["units"].strip(",;|\"' \t")
        elif _OF_TIME.match(name):
            of_time |= units
        else:
            of_channels |= units - set(SECONDS)
    return _only(of_time, SECONDS), _only(of_channels, VOLTS_OR_AMPERES), of_settings


def _only(units: set[str], known: dict[str, float]) -> str:
    return min(units) if len(units) == 1 and min(units) in known else ""
