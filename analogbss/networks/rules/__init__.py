"""The shipped rules that are nothing but text, which are the TOML files beside this one."""

from pathlib import Path
from typing import Any

from analogbss.errors import InputError
from analogbss.schema import plain_keys, plain_word, read_toml, suggest

FOLDER = Path(__file__).parent
CUSTOM = "custom"


def names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.toml"))


def is_rule_file(name: object) -> bool:
    return str(name).strip().lower().endswith(".toml")


def shipped(name: str) -> Path:
    if (plain := plain_word(name)) not in names():
        raise InputError(f"{name!r} is neither a shipped rule nor a .toml file. {suggest(plain, names())}")
    return FOLDER / f"{plain}.toml"


def keys_of(path: Path) -> dict[str, Any]:
    """Those of a `[network]` table, with or without its heading."""
    table = plain_keys(read_toml(path))
    table = plain_keys(table["network"]) if isinstance(table.get("network"), dict) else table
    if table.pop("rule", CUSTOM) != CUSTOM or "equations" not in table:
        raise InputError(
            f"{path} is no rule file, since it has no equations of its own. `analogbss rules` prints some."
        )
    return {key: value for key, value in table.items() if key != "format"}
