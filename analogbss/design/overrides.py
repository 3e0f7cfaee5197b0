"""Changing a design's keys by their dotted names, as `--set` and sweeps do."""

import copy
import re
import tomllib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from analogbss import quantities
from analogbss.errors import InputError
from analogbss.schema import plain_key

_BETWEEN_BOUNDS = 12  # Values, where no count is given.
# The key that a bare value stands for, in each table that has a short form. In a part's parameter it is the mean.
_SHORT_FORMS = {"f": "kind", "g": "kind", "node": "kind", "step_law": "kind", "hold": "start", "reset": "start"}


def parse_value(text: str) -> Any:
    """A TOML value, or else the text itself, so that words and quantities need no quotes."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        return text.strip()


def parse_setting(setting: str) -> tuple[str, Any]:
    key, equals, text = setting.partition("=")
    if not equals or not key.strip():
        raise InputError(f"{setting!r} is not KEY=VALUE. Write it as in network.rate=5.")
    return key.strip(), parse_value(text)


def parse_variations(variations: Iterable[str]) -> dict[str, list[Any]]:
    """From KEY=A,B,C, whose values may be lists or tables, or from KEY=FIRST:LAST[:COUNT[:log]]."""
    axes: dict[str, list[Any]] = {}
    for variation in variations:
        key, _, text = (part.strip() for part in variation.partition("="))
        if not key or not text or key in axes:
            raise InputError(f"{variation!r} must give one more key its values, as in network.rate=5,10,20.")
        ends = (
            None if text.lower().endswith(".toml") else re.fullmatch(r"([^:,]+):([^:,]+)(?::(\d{1,5})(:log)?)?", text)
        )
        axes[key] = _spaced(key, *ends.groups()) if ends else [parse_value(part) for part in _split(text)]
    return axes


def _split(text: str) -> list[str]:
    """At the commas that are outside all brackets."""
    parts, depth = [""], 0
    for letter in text:
        depth += (letter in "[{") - (letter in "]}")
        parts[-1:] = [parts[-1], ""] if letter == "," and not depth else [parts[-1] + letter]
    return [part for part in parts if part.strip()]


def _spaced(key: str, first: str, last: str, count: str | None, log: str | None) -> list[Any]:
    ends, _ = quantities.parse_alike([first, last])
    if count is None:
        ratios = np.geomspace if min(ends) > 0 else np.linspace
        inner = [float(f"{value:.3g}") for value in ratios(ends[0], ends[1], _BETWEEN_BOUNDS)]
        values = sorted({*ends, *(value for value in inner[1:-1] if min(ends) < value < max(ends))})
        return [int(value) if value.is_integer() else value for value in values]
    if log and min(ends) <= 0:
        raise InputError(f"{key}: a logarithmic range needs both ends above zero.")
    values = [float(f"{value:.10g}") for value in (np.geomspace if log else np.linspace)(ends[0], ends[1], int(count))]
    return [int(value) for value in values] if all(value.is_integer() for value in values) else values


def override(table: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Entries of lists count from 1, as in source.2.frequency and mixing.matrix.1.2."""
    changed = copy.deepcopy(dict(table))
    for key, value in changes.items():
        *way, last = re.sub(r"\[(\d+)\]", r".\1", key).split(".")
        here: Any = changed
        name = ""
        for step in way:
            slot = _slot(here, step, key)
            name = plain_key(slot) if isinstance(slot, str) else name  # An entry of a list goes by the list's name.
            inner = here[slot] if isinstance(here, list) else here.get(slot)
            here[slot] = here = _opened(inner, name)
        slot = _slot(here, last, key)
        if value is not None:
            here[slot] = copy.deepcopy(value)
        elif isinstance(here, list) or slot in here:
            del here[slot]
    return changed


def _opened(value: Any, name: str) -> dict | list:
    """A table or list to descend into. A short form keeps its meaning."""
    if isinstance(value, dict | list):
        return value
    if value is None or isinstance(value, bool):
        return {}
    return {"auto": True} if name == "scale" else {_SHORT_FORMS.get(name, "mean"): value}


def _slot(container: dict | list, step: str, key: str) -> Any:
    if isinstance(container, dict):
        return next((name for name in container if plain_key(name) == plain_key(step)), plain_key(step))
    if not step.isdecimal() or not 1 <= int(step) <= len(container):
        raise InputError(f"{key}: {step!r} must be a position in a list, from 1 to {len(container)}.")
    return int(step) - 1
