"""KiCad's S-expressions, and the pieces that its files share. Places are in steps of its grid, right and down."""

import uuid
from typing import Any

GRID = 2.54  # mm
FONT = 1.27
LETTER = 0.47  # The width of a letter of that font, in steps.
VERSION = 20231120  # Of KiCad 8, whose files later versions open.

Form = list[Any]


class Word(str):
    """A keyword, which is written without quotes."""


YES, NO = Word("yes"), Word("no")


def written(form: Form, depth: int = 0) -> str:
    head, *rest = form
    nested = depth < 1 or (head in ("symbol", "lib_symbols", "sheet") and len(rest) > 2)
    pieces = (
        ("\n" + "  " * (depth + 1) if nested and isinstance(each, list) else " ") + _atom(each, depth) for each in rest
    )
    return f"({head}{''.join(pieces)})" + "\n" * (depth == 0)


def _atom(value: Any, depth: int) -> str:
    if isinstance(value, list):
        return written(value, depth + 1)
    if isinstance(value, Word):
        return value
    if isinstance(value, str):
        return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
    return f"{round(value, 4) + 0:.10g}"


def plain(text: str) -> str:
    """Users' text on one line, with nothing that KiCad would expand or take for markup."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return " ".join(text.replace("{", "(").replace("}", ")").split())


def identity(*names: object) -> Form:
    """The same for the same circuit, so that a layout made from an earlier export still matches."""
    return ["uuid", str(uuid.uuid5(uuid.NAMESPACE_OID, repr(names)))]


def xy(x: float, y: float, head: str = "xy") -> Form:
    return [head, GRID * x, GRID * y]


def effects(size: float = FONT, justify: str = "", hidden: bool = False) -> Form:
    sides = [["justify", *map(Word, justify.split())]] * bool(justify)
    return ["effects", ["font", ["size", size, size]], *sides, *[["hide", YES]] * hidden]


def field(
    name: str, value: str, x: float = 0, y: float = 0, angle: int = 0, hidden: bool = False, justify: str = ""
) -> Form:
    return ["property", name, value, [*xy(x, y, "at"), angle], effects(justify=justify, hidden=hidden)]


def stroke(width: float = 0.0) -> Form:
    return ["stroke", ["width", width], ["type", Word("default")]]
