"""Checks the arguments of a public function against its annotations, so that a slip is named where it is made."""

import functools
import inspect
import numbers
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, ParamSpec, TypeVar, get_args, get_origin

from analogbss import quantities
from analogbss.errors import InputError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_WANTED = {int: "a whole number", float: "a number", str: "text", Path: "a path", Mapping: "a dictionary"}
_MADE_BY = {"Design": "ab.load", "Trace": "ab.simulate", "Verdict": "ab.check"}


def checked(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Refuse an argument of the wrong type with an InputError. 2.0 is taken for an int, and "95%" for a float.

    Flags, sequences and arrays come in too many forms, and are left to the function.
    """
    signature = inspect.signature(function)
    accepted = {name: _types_of(parameter.annotation) for name, parameter in signature.parameters.items()}

    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        bound = signature.bind(*args, **kwargs)
        for name, value in bound.arguments.items():
            bound.arguments[name] = converted(name, value, *accepted[name]) if accepted[name] else value
        return function(*bound.args, **bound.kwargs)

    return call


def converted(name: str, value: Any, *types: type) -> Any:
    """The value as one of these types."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        if int in types and (isinstance(value, numbers.Integral) or float(value).is_integer()):
            return int(value)  # type: ignore[call-overload]
        if float in types:
            return float(value)
    elif not isinstance(value, bool) and isinstance(value, types):
        return value
    elif Path in types and isinstance(value, os.PathLike):
        return Path(value)
    elif float in types and isinstance(value, str):
        try:
            return quantities.parse(value)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    wanted = " or ".join(_WANTED.get(each, _named(each)) for each in types if each is not NoneType)
    given = f"{value!r:.60}" if isinstance(value, str | numbers.Number | None) else _named(type(value))
    maker = _MADE_BY.get(types[0].__name__)
    raise InputError(f"{name} must be {wanted}, not {given}." + (f" {maker} gives one." if maker else ""))


def _named(kind: type) -> str:
    return f"{'an' if kind.__name__[0].lower() in 'aeiou' else 'a'} {kind.__name__}"


def _types_of(annotation: Any) -> tuple[type, ...]:
    """Those of a union, or none if any of them cannot be checked."""
    members = get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)
    types = tuple(Mapping if get_origin(each) is Mapping else each for each in members)
    plain = all(isinstance(each, type) and each not in (Any, bool, inspect.Parameter.empty) for each in types)
    return types if plain else ()
