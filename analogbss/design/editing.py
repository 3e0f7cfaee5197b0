"""A design file with some keys changed, and its comments, order and spelling left as they are."""

import os
import re
from collections.abc import Iterable, Mapping, MutableMapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from analogbss.design.examples import locate
from analogbss.design.overrides import override
from analogbss.design.storage import moved
from analogbss.schema import plain_key, read_toml


def edited(design: str | Path, changes: Iterable[Mapping[str, Any]], folder: Path) -> str:
    """The text to be kept in `folder`. A relative path is rewritten only if it would lead elsewhere from there."""
    path = locate(design)

    def reached_from(start: Path) -> Any:
        def move(name: str) -> str:
            if Path(name).expanduser().is_absolute() or start.resolve() == folder.resolve():
                return name
            return Path(os.path.relpath((start / name).resolve(), folder.resolve())).as_posix()

        return move

    table = moved(read_toml(path), reached_from(path.parent))
    for each in changes:
        given = {
            key: moved(value, reached_from(Path()), plain_key(key.rpartition(".")[2])) for key, value in each.items()
        }
        table = override(table, given)
    document = tomlkit.parse(before := path.read_text(encoding="utf-8-sig"))
    _update(document, table, 0)
    after = tomlkit.dumps(document)
    # To tomlkit, the comment over a table ends the table before it, and goes if that one does.
    for comment, header in re.findall(r"(?m)^((?:#.*\n)+\n*)(\[.*\n)", before):
        if comment not in after:
            after = after.replace(f"\n{header}", f"\n{comment}{header}", 1)
    return after


def _update(own: Any, wanted: Any, depth: int) -> None:
    """Touches only what differs."""
    keys = range(len(wanted)) if isinstance(wanted, list) else wanted
    for key in [key for key in own if key not in wanted] if isinstance(wanted, dict) else ():
        del own[key]
    for key in keys:
        new, old = wanted[key], own[key] if isinstance(wanted, list) or key in own else None
        tables = isinstance(old, MutableMapping) and isinstance(new, dict)
        if tables or (isinstance(old, list) and isinstance(new, list) and len(old) == len(new)):
            _update(old, new, depth + 1)
        elif old != new:
            own[key] = _inline(new) if isinstance(new, dict) and depth else new


def _inline(table: Mapping[str, Any]) -> InlineTable:
    inline = tomlkit.inline_table()
    inline.update(
        {plain_key(key): _inline(value) if isinstance(value, dict) else value for key, value in table.items()}
    )
    return inline
