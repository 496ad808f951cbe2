"""Checking a call against its annotations, so that a slip in a notebook is named where it is made."""

import difflib
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, timedelta
from functools import wraps
from inspect import Parameter, signature
from os import PathLike
from types import NoneType, UnionType
from typing import Any, ForwardRef, Literal, ParamSpec, TypeVar, Union, Unpack, get_args, get_origin

import numpy as np

from ledger.errors import WrongArgument

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

Texts = str | Iterable[str] | None  # for an option that the command lets one repeat

_WORDS: dict[Any, str] = {
    str: "text",
    int: "an integer",
    bool: "True or False",
    date: "a date",
    timedelta: "a timedelta",
    PathLike: "a path",
    Mapping: "a dict",
    Sequence: "a list",
    Iterable: "a list",
}


def checked(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Refuse an unknown keyword or a wrong type before any work is done."""
    verb, declared = function.__qualname__.removesuffix(".__init__"), signature(function)
    keywords = _keywords(declared.parameters.values())

    @wraps(function)
    def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Returned:
        for name in options:
            if name not in keywords and "**" not in keywords:
                raise _unknown(verb, name, keywords)
        try:
            bound = declared.bind(*arguments, **options)
        except TypeError as error:
            raise WrongArgument(f"{verb}() was called wrongly: {error}.") from None
        for name, value in bound.arguments.items():
            parameter = declared.parameters[name]
            if parameter.kind is Parameter.VAR_POSITIONAL:
                value = tuple(_fitted(each, parameter.annotation, f"Each of the {name} of {verb}()") for each in value)
            elif parameter.kind is Parameter.VAR_KEYWORD:
                value = {
                    key: _fitted(each, keywords.get(key, Any), f"`{key}` of {verb}()") for key, each in value.items()
                }
            else:
                value = _fitted(value, parameter.annotation, f"`{name}` of {verb}()")
            bound.arguments[name] = value
        return function(*bound.args, **bound.kwargs)

    return call


def as_list(texts: Texts) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts or ())


def at_least_one(texts: Texts, keyword: str) -> list[str]:
    """For an option whose absence means all, or the defaults. A list that came out empty must not pass for that."""
    given = as_list(texts)
    if texts is not None and not given:
        raise WrongArgument(f"`{keyword}=` was given an empty list. Leave it out, or name at least one.")
    return given


def _keywords(parameters: Iterable[Parameter]) -> dict[str, Any]:
    """The annotation of each keyword that a function takes. It has `**` if any keyword will do."""
    keywords: dict[str, Any] = {}
    for parameter in parameters:
        if get_origin(parameter.annotation) is Unpack:
            keywords |= get_args(parameter.annotation)[0].__annotations__
        elif parameter.kind is Parameter.VAR_KEYWORD:
            keywords["**"] = Any
        elif parameter.kind is not Parameter.VAR_POSITIONAL and parameter.name not in ("self", "cls"):
            keywords[parameter.name] = parameter.annotation
    return keywords


def _unknown(verb: str, name: str, keywords: Iterable[str]) -> WrongArgument:
    close = difflib.get_close_matches(name, keywords, n=1)
    guess = f" Did you mean `{close[0]}`?" if close else ""
    return WrongArgument(f"{verb}() has no keyword `{name}`.{guess} It takes: {', '.join(keywords) or 'none'}.")


def _fitted(value: object, annotation: Any, place: str) -> object:
    """The value, with NumPy's scalars as Python's and an iterable as a list, which can be read twice."""
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]")  # any finer, and it would become an integer
    if isinstance(value, np.generic):
        value = value.item()
    choices = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    for choice in choices:
        kind = get_origin(choice) or choice
        if kind in (Iterable, Sequence):
            if isinstance(value, Iterable) and not isinstance(value, str | bytes):
                return _items(value, get_args(choice)[0], place)
        elif _fits(value, choice):
            if kind in (int, timedelta) and value < kind(0):
                raise WrongArgument(f"{place} cannot be negative.")
            return value
    *others, last = dict.fromkeys(_in_words(choice) for choice in choices if choice is not NoneType)
    wanted = f"{', '.join(others)} or {last}" if others else last
    if any(get_origin(choice) is Literal for choice in choices):
        raise WrongArgument(f"{place} must be {wanted}.")
    raise WrongArgument(f"{place} must be {wanted}, not {type(value).__name__}.")  # a value may be a secret


def _fits(value: object, annotation: Any) -> bool:
    kind = get_origin(annotation) or annotation
    if kind in (Any, Parameter.empty) or isinstance(kind, str | ForwardRef):
        return True
    if kind is Literal:
        return isinstance(value, str) and value in get_args(annotation)
    return isinstance(value, kind) and not (kind is int and isinstance(value, bool))


def _items(values: Iterable[object], annotation: Any, place: str) -> list[object]:
    if hasattr(values, "columns"):  # a DataFrame would give its column names
        raise WrongArgument(f"{place} must be a list, not a whole table. Give one column of it.")
    return [_fitted(each, annotation, f"Each item in {place}") for each in values]


def _in_words(annotation: Any) -> str:
    kind = get_origin(annotation) or annotation
    if kind is Literal:
        return " or ".join(map(repr, get_args(annotation)))
    return _WORDS.get(kind) or f"{'an' if kind.__name__[0] in 'AEIOU' else 'a'} {kind.__name__}"
