"""How a result shows itself in a notebook. Reports lie far above results, so the package hands their renderer down."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

Columns = dict[str, Any]  # Sequences of one length, as pandas.DataFrame takes them.

renderers: list[Callable[[Any], str]] = []


class Displayed:
    def _repr_html_(self) -> str:
        return renderers[-1](self)


def columns_of(rows: Iterable[Mapping[str, Any]]) -> Columns:
    """A row that lacks a key has None there."""
    listed = list(rows)
    return {key: [row.get(key) for row in listed] for key in dict.fromkeys(key for row in listed for key in row)}
