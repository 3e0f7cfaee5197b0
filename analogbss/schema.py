"""What every table of a design file shares: immutability, quantities, and errors that name the key."""

import difflib
import re
import tomllib
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from analogbss import quantities
from analogbss.errors import InputError

LARGEST_FILE = 1_000_000
_ROW = list | tuple | np.ndarray


def in_unit(unit: str) -> BeforeValidator:
    return BeforeValidator(lambda value: quantities.parse(value, unit))


def matrix_rows(matrix: Any) -> Any:
    if isinstance(matrix, np.ndarray):
        return matrix.tolist()
    if not isinstance(matrix, list | tuple) or not matrix or not all(isinstance(row, _ROW) for row in matrix):
        raise InputError("is not a matrix. Write a list of rows, such as [[1, 0.6], [0.7, 1]].")
    for number, row in enumerate(matrix, 1):
        if len(row) != len(matrix[0]):
            raise InputError(f"row {number} has {len(row)} entries and row 1 has {len(matrix[0])}. Make them equal.")
    return matrix


# Physical ranges are far inside these bounds, which keep products and reciprocals finite.
Moderate = Field(ge=-1e15, le=1e15)
Positive = Field(ge=1e-18, le=1e15)

Number = Annotated[float, in_unit(""), Moderate]
PositiveNumber = Annotated[float, in_unit(""), Positive]
Volts = Annotated[float, in_unit("V"), Moderate]
PositiveVolts = Annotated[float, in_unit("V"), Positive]
Seconds = Annotated[float, in_unit("s"), Field(ge=0, le=1e15)]
Duration = Annotated[float, in_unit("s"), Positive]
Hertz = Annotated[float, in_unit("Hz"), Positive]
Rate = Annotated[float, in_unit("1/s"), Positive]
Matrix = Annotated[tuple[tuple[Number, ...], ...], BeforeValidator(matrix_rows)]
AnyCase = BeforeValidator(lambda word: plain_word(word) if isinstance(word, str) else word)


class KeyProblem(InputError):
    """A fault that a table finds in one of its own keys."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key}: {problem}")
        self.key, self.problem = key, problem

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return type(self), (self.key, self.problem)


class Table(BaseModel):
    """A table of a design or parts file. Keys are read in any letter case."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @classmethod
    def expand(cls, value: Any) -> Any:
        """Turn a short form, such as a bare word, into the table that it stands for."""
        return value

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: Any) -> Any:
        table = value if isinstance(value, cls) else cls.expand(value)
        if not isinstance(table, Mapping):
            return table
        table, known = plain_keys(table), cls.model_fields
        for key in table:
            if key not in known:
                raise KeyProblem(key, f"unknown key. {suggest(key, known)}")
        return table


def plain_word(word: object) -> str:
    """A value such as a rule's name as it is spelt here, from any letter case and with _ for -."""
    return str(word).strip().lower().replace("_", "-")


def plain_key(key: object) -> str:
    return str(key).strip().lower().replace("-", "_")


def plain_keys(table: Mapping[Any, Any]) -> dict[str, Any]:
    plain: dict[str, Any] = {}
    for key, value in table.items():
        if plain_key(key) in plain:
            raise KeyProblem(plain_key(key), "is given twice, in different spellings. Remove one.")
        plain[plain_key(key)] = value
    return plain


def suggest(word: object, choices: Iterable[str]) -> str:
    known = list(choices)
    nearest = difflib.get_close_matches(str(word), known, n=1)
    listed = ", ".join(known[:24]) + (", …" if len(known) > 24 else "")
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from {listed}."


def chosen_by(key: str, tables: Mapping[str, type[Table]]) -> BeforeValidator:
    """Validate a table as whichever of `tables` its `key` names."""

    def choose(value: Any) -> Any:
        if isinstance(value, Table):
            return value
        if not isinstance(value, Mapping):
            raise InputError(f"must be a table, with a {key}: one of {', '.join(tables)}.")
        table = plain_keys(value)
        if key not in table:
            raise KeyProblem(key, f"is missing. Choose from {', '.join(tables)}.")
        name = plain_word(table[key])
        if name not in tables:
            raise KeyProblem(key, f"{table[key]!r} is unknown. {suggest(name, tables)}")
        return tables[name].model_validate(table | {key: name})

    return BeforeValidator(choose)


@contextmanager
def readable_errors(prefix: str = "") -> Iterator[None]:
    """Turn pydantic's report into one line for each faulty key."""
    try:
        yield
    except ValidationError as report:
        faults = report.errors(include_url=False)
        raise InputError("\n".join(prefix + _describe(fault) for fault in faults[:5])) from None


def _describe(fault: Mapping[str, Any]) -> str:
    path, cause = list(fault["loc"]), fault.get("ctx", {}).get("error")
    if isinstance(cause, KeyProblem):
        path, problem = [*path, cause.key], cause.problem
    elif cause is not None:
        problem = str(cause)
    elif fault["type"] == "missing":
        problem = "is missing. Add it."
    elif fault["type"] in ("model_type", "dict_type"):
        problem = f"must be a table of keys, not {fault['input']!r:.60}."
    elif fault["type"] == "greater_than_equal" and fault["ctx"]["ge"] == 1e-18:
        problem = f"must be above zero, not {fault['input']!r:.60}."
    else:
        wanted = fault["msg"].replace("Input should", "must").replace("valid tuple", "list")
        problem = f"{wanted}, not {fault['input']!r:.60}."
    key = ".".join(str(step + 1) if isinstance(step, int) else step for step in path)
    return f"{key}: {problem}" if key else problem


def _toml_remedy(text: str, error: Exception) -> str:
    """Text that is pasted from a page or a word processor brings characters that look like plain ones."""
    if place := re.search(r"line (\d+), column (\d+)", str(error)):
        found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
        if found == "`":
            return "Remove the lines of backticks, which belong to the page that it was copied from."
        if not found.isascii() and not found.isalnum():
            return f"The character there is a {unicodedata.name(found, 'symbol').lower()}. Type a plain one instead."
    return 'Words and values with units need quotes, as in step = "10us".'


def read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(LARGEST_FILE + 1)
        if len(text) > LARGEST_FILE:
            raise InputError(f"{path} is over the limit of 1 MB. Keep long signals in files of their own.")
        return tomllib.loads(text)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. {_toml_remedy(text, error)}") from None
