"""Turns `<!-- keys: CLASS ... -->` into a table of the keys that those classes declare.

A key's description is the docstring under its field. That is read from the source here, so the product never loads it.
"""

import ast
import inspect
import json
import re
from collections.abc import Iterator
from itertools import pairwise, takewhile
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

import analogbss.design.design  # noqa: F401  Defines every table.
from analogbss.schema import Table

MARKER = re.compile(r"<!-- keys: (.+) -->")
BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}


def on_page_markdown(markdown: str, **_: Any) -> str:
    return MARKER.sub(lambda marker: key_table(marker[1].split()), markdown)


def tables(base: type[Table] = Table) -> dict[str, type[Table]]:
    found = {}
    for table in base.__subclasses__():
        if table.__module__.startswith("analogbss."):
            found |= {table.__name__: table} | tables(table)
    return found


def descriptions(table: type[Table]) -> dict[str, str]:
    """Of the keys that the class itself declares."""
    return {
        field.target.id: " ".join(text.value.value.split())
        for field, text in pairwise(ast.parse(inspect.getsource(table)).body[0].body)
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr) and field.target.id in table.model_fields
    }


def key_table(names: list[str]) -> str:
    rows = ["| Key | Default | Meaning |", "|---|---|---|"]
    for table in (tables()[name] for name in names):
        for key, description in descriptions(table).items():
            field = table.model_fields[key]
            meaning = " ".join([description.replace("|", "&#124;"), *allowed(field)])
            rows.append(f"| `{key}` | {default(field)} | {meaning} |")
    return "\n".join(rows)


def default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = getattr(field.default, "kind", field.default)
    if getattr(field.default, "gain", None):
        return f'`{{ kind = "{value}", gain = {field.default.gain:g} }}`'
    if field.default_factory or value in (None, "", ()):
        return ""
    value = value[0] if isinstance(value, tuple) else value
    return f"`{value:g}`" if isinstance(value, float) else f"`{json.dumps(value)}`"


def allowed(field: FieldInfo) -> Iterator[str]:
    """Sentences on the words and the range that a key takes."""
    parts = list(parts_of(field))
    words = [f"`{word}`" for part in parts if get_origin(part) is Literal for word in get_args(part)]
    if len(words) > 1:
        yield f"Choose from {', '.join(words)}."
    # The grades of a table of prices have a range too, which is not that of a price.
    parts = list(takewhile(lambda part: get_origin(part) is not dict, parts))
    bounds = {side: getattr(part, side) for part in parts for side in BOUNDS if hasattr(part, side)}
    # The widest bounds only keep the arithmetic finite.
    limits = [f"{BOUNDS[side]} {bound:,.10g}" for side, bound in bounds.items() if not bound or 1e-9 < abs(bound) < 1e9]
    if limits:
        yield f"It must be {' and '.join(limits)}."


def parts_of(annotation: Any) -> Iterator[Any]:
    """Every type and constraint within an annotation."""
    yield annotation
    is_field = isinstance(annotation, FieldInfo)
    for part in [annotation.annotation, *annotation.metadata] if is_field else get_args(annotation):
        yield from parts_of(part)
