"""Design files: loading them and writing them."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from analogbss.arguments import checked
from analogbss.circuit.parts import is_parts_file
from analogbss.design.design import Design
from analogbss.design.examples import locate
from analogbss.design.overrides import override
from analogbss.schema import plain_key, read_toml

_MOST_LISTED = 10_000  # Samples of an array. More would take a design file past its limit.


@checked
def load(design: str | Path, changes: Mapping[str, Any] | None = None) -> Design:
    """Read a design from a file, or a shipped example by its name.

    Args:
        design: The path of a design file, or a name that `analogbss examples` lists.
        changes: New values by their dotted keys, such as `{"network.rate": 5}`. None removes a key. Paths in the
            file count from the file's folder, and paths in `changes` from the current folder.

    Returns:
        The validated design.

    Raises:
        InputError: If the file cannot be read or a key is wrong. The message names the key.
    """
    path = locate(design)
    table = moved(read_toml(path), lambda name: str(path.parent.absolute() / Path(name).expanduser()))
    return Design(**override(table, changes or {}))


def to_toml(design: Design, folder: Path | None = None) -> str:
    """The text of a design file to be kept in `folder`. With no folder, files appear by name alone."""
    import tomli_w

    def place(name: str) -> str:
        return Path(os.path.relpath(Path(name).resolve(), folder.resolve())).as_posix() if folder else Path(name).name

    return tomli_w.dumps({"format": 1} | moved(design.to_table(), place))


def moved(value: Any, move: Callable[[str], str], key: str = "") -> Any:
    """The same table, with every file name passed through `move`."""
    if key == "parameters":  # Their names are the user's, and none is a file.
        return value
    if isinstance(value, dict):
        return {name: moved(inner, move, plain_key(name)) for name, inner in value.items()}
    if isinstance(value, list):
        return [moved(inner, move, key) for inner in value]
    if isinstance(value, np.ndarray):
        return value.squeeze().tolist() if value.size <= _MOST_LISTED else f"{len(value):,} samples, which need a file"
    if isinstance(value, str) and (key in ("path", "response") or (key in ("parts", "rule") and is_parts_file(value))):
        return move(value)
    return value
