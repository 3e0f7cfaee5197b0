"""Where ngspice, LTspice and Xyce differ. All else in a deck is in the language that they share."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from analogbss.errors import InputError
from analogbss.schema import suggest


@dataclass(frozen=True)
class Dialect:
    name: str
    command: str  # With a place for `pspice`.
    sine: str  # The keyword of a sine source.
    pwl: str  # A source of inline points, and of points in a file.
    pwl_file: str | None  # ngspice has none, and takes its long waves in other ways.
    inside: str  # Stands between an instance and a node in it.
    options: Callable[[dict[str, str]], list[str]]  # From ngspice's options to the lines that mean the same.
    finish: Callable[[str], str] = str
    pspice: str = ""  # The arguments that make it read a maker's model.


def _line(heading: str, options: dict[str, str], *keys: str) -> list[str]:
    settings = [f"{key}={value}" for key, value in options.items() if not keys or key in keys]
    return [" ".join([heading, *settings])] if settings else []


def _ltspice_options(options: dict[str, str]) -> list[str]:
    """Unless told not to, LTspice compresses its waveforms, which would spoil a measure of crosstalk."""
    known = (
        "method",
        "reltol",
        "abstol",
        "vntol",
        "chgtol",
        "trtol",
        "gmin",
        "cshunt",
        "itl1",
        "itl4",
        "temp",
        "tnom",
        "plotwinsize",
    )
    return _line(".options", options | {"plotwinsize": "0"}, *known)


def _xyce_options(options: dict[str, str]) -> list[str]:
    return _line(".options timeint", options, "method", "reltol") + _line(
        ".options device", options, "gmin", "temp", "tnom"
    )


def _without_braces(deck: str) -> str:
    """To LTspice, braces mean a number that is worked out before the run."""
    return re.sub(r"^(B\S* \S+ \S+ [vi]=)\{([^{}]*)\}", r"\1\2", deck, flags=re.M | re.I)


NGSPICE = Dialect(
    "ngspice",
    "ngspice {}-b -r out.raw THIS_FILE",
    "SIN",
    "PWL({})",
    None,
    ".",
    lambda keys: _line(".options", keys),
    pspice="-D ngbehavior=psa ",
)
LTSPICE = Dialect(
    "ltspice", "LTspice -b THIS_FILE", "SINE", "PWL({})", "PWL file={}", ":", _ltspice_options, _without_braces
)
XYCE = Dialect("xyce", "Xyce -r out.raw THIS_FILE", "SIN", "PWL {}", 'PWL FILE "{}"', ":", _xyce_options)
DIALECTS = {dialect.name: dialect for dialect in (NGSPICE, LTSPICE, XYCE)}


def dialect_named(name: str) -> Dialect:
    if name.lower() not in DIALECTS:
        raise InputError(f"{name!r} is not a dialect. {suggest(name.lower(), DIALECTS)}")
    return DIALECTS[name.lower()]
