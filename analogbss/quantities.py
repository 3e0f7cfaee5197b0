"""Numbers as circuit designers type and read them: `4k7`, `10 µs`, `1Meg`, `2%`."""

import contextlib
import math
import numbers
import re
import unicodedata
from collections.abc import Sequence

from analogbss.errors import InputError

_EXPONENTS = {"f": -15, "p": -12, "n": -9, "u": -6, "μ": -6, "m": -3, "": 0, "k": 3, "K": 3, "M": 6, "G": 9}
_SYMBOLS = {-15: "f", -12: "p", -9: "n", -6: "µ", -3: "m", 0: "", 3: "k", 6: "M", 9: "G"}

# Other spellings of a unit, in lower case, and the power of ten that each stands for.
_SPELLINGS: dict[str, dict[str, int]] = {
    "": {"%": -2, "ppm": -6},
    "s": {"sec": 0},
    "Ω": {"ohm": 0, "ohms": 0, "r": 0},
    "1/s": {"/s": 0, "hz": 0},
    "V/s": {"v/ms": 3, "v/us": 6, "v/μs": 6, "v/ns": 9},
    "deg": {"°": 0},
    "°C": {"c": 0, "degc": 0},
    "V/°C": {"v/c": 0, "v/k": 0},
    "1/°C": {f"{share}{per}": power for share, power in (("ppm", -6), ("%", -2)) for per in ("", "/°c", "/c", "/k")},
}

_NUMBER = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+))(?:[eE]([+-]?\d{1,3}))?\s*(.*)", re.ASCII | re.DOTALL)
_PREFIX_AS_POINT = re.compile(r"^([+-]?\d+)((?i:meg)|[pnuμmkKMGR])(\d+)")
_LONGEST = 64


def parse(value: object, unit: str = "") -> float:
    """A finite number in base units, from a number or from text with an SI prefix and optional `unit`."""
    if isinstance(value, str) and len(value) <= _LONGEST:
        number = _parse_text(value, unit)
    elif isinstance(value, numbers.Real) and not isinstance(value, bool):
        number = math.inf if isinstance(value, int) and value.bit_length() > 1000 else float(value)
    else:
        raise InputError(f'{value!r:.{_LONGEST}} is not a quantity. Write a number, or text such as "2m{unit}".')
    if not math.isfinite(number):
        raise InputError(f"{value!r:.{_LONGEST}} is not a finite number. Write the value that is meant.")
    return number


def parse_alike(values: Sequence[object]) -> tuple[list[float], str]:
    """Quantities in whichever unit they all share, and that unit."""
    for unit in ("", "Hz", "V", "s", "A", "V/s", "1/s", "dB", "°C"):
        with contextlib.suppress(InputError):
            return [parse(value, unit) for value in values], unit
    raise InputError(f"{', '.join(map(str, values))} are not quantities of one kind. Give them the same unit.")


def _parse_text(typed: str, unit: str) -> float:
    text = unicodedata.normalize("NFKC", typed).strip().replace("−", "-")
    if "," in text:
        raise InputError(f"{typed!r} is ambiguous. Write a decimal point, and no thousands separator.")
    match = _NUMBER.fullmatch(_PREFIX_AS_POINT.sub(r"\1.\3\2", text))
    if not match:
        raise InputError(f'{typed!r} is not a quantity. Write a number, or text such as "2m{unit}".')
    digits, exponent, suffix = match.groups()
    if suffix == "M":
        raise InputError(f"{typed!r} is ambiguous: SPICE reads M as milli. Write {digits}Meg or {digits}m.")
    if suffix == "mhz":
        raise InputError(f"{typed!r} is ambiguous. Write {digits}MHz or {digits}mHz.")
    spellings = {"": 0, unit.lower(): 0} | _SPELLINGS.get(unit, {})
    prefixes = {suffix[:3]: 6} if suffix[:3].lower() == "meg" else _EXPONENTS
    for prefix in sorted(prefixes, key=len):
        rest = suffix.removeprefix(prefix).strip().lower()
        if suffix.startswith(prefix) and rest in spellings:
            return float(f"{digits}e{int(exponent or 0) + prefixes[prefix] + spellings[rest]}")
    wanted = f"a value in {unit}" if unit else "a plain number or a percentage"
    raise InputError(f"{typed!r} has the wrong unit. Write {wanted}, with a prefix such as m, k or Meg if needed.")


def show(value: float, unit: str = "", digits: int = 3) -> str:
    """Text such as `148 ms`, which `parse` reads back."""
    rounded = float(f"{value:.{digits}g}")
    exponent = 3 * math.floor(math.log10(abs(rounded)) / 3) if rounded and math.isfinite(rounded) else 0
    if exponent not in _SYMBOLS:
        return f"{rounded:g} {unit}".rstrip()
    symbol = "Meg" if exponent == 6 and not unit else _SYMBOLS[exponent]
    return f"{rounded / 10.0**exponent:.{max(digits, 3)}g} {symbol}{unit}".rstrip()


def percent(share: float) -> str:
    """Two digits, and never an exponent."""
    return "<0.001%" if 0 < share < 1e-5 else f"{float(f'{100 * share:.2g}'):g}%"


def round_down(value: float) -> float:
    """To two digits."""
    power = math.floor(math.log10(value)) - 1
    return float(f"{math.floor(value / 10.0**power * (1 + 1e-12))}e{power}")
