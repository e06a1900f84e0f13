"""What is compiled for each kind of step: a function of one row, or of a total and a row."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple

from vonk import _process
from vonk._compile import bytecode, sharing
from vonk._compile.describe import Description
from vonk._compile.prelude import functions

Function = Callable[..., Any]


class Prepared(NamedTuple):
    description: str
    data: tuple[object, ...]
    is_volatile: bool
    is_exposed: bool
    is_users: bool


def _wrap(kind: str, f: Function, items: Function) -> Function:
    wrappers: dict[str, Function] = {
        "map": lambda row: f(row),
        "mapValues": lambda row: (row[0], f(row[1])),
        "keyBy": lambda row: (f(row), row),
        "filter": lambda row: not not f(row),  # noqa: SIM208
        "flatMap": lambda row: items(f(row)),
        "flatMapValues": lambda row: _with_key(row[0], items(f(row[1]))),
        "create": lambda _, value: f(value),
        "combine": lambda total, value: f(total, value),
    }
    return wrappers[kind]


def _with_key(key: object, values: Any) -> list[object]:
    return [(key, value) for value in values]


def interpretable(kind: str, function: Function) -> Function:
    """The same function of a row, for CPython."""
    wrapper = _wrap(kind, function, iter)
    return (lambda row: tuple(wrapper(row))) if kind.startswith("flatMap") else wrapper


def _is_watched() -> bool:
    """A debugger, a profiler or coverage would miss compiled calls."""
    monitoring = getattr(sys, "monitoring", None)
    is_monitored = monitoring and any(monitoring.get_tool(number) for number in range(6))
    return bool(is_monitored or sys.gettrace() or sys.getprofile())


def _others(kind: str, function: Function) -> list[object]:
    """The task's other functions. One that is in two steps is its own neighbour."""
    loaded = _process.functions_in_task
    # A fold has a pair of functions.
    everything = [each for own in loaded for each in (own if type(own) is tuple else [own])]
    others = [each for each in everything if each is not function]
    is_repeated = kind != "combine" and len(everything) - len(others) > 1
    return [*others, function] if is_repeated else others


def prepare(kind: str, function: Function, most_objects: int) -> Prepared | str | None:
    """What the compiler needs of `function`, or else why it must be interpreted.

    `None` means that to find out, more than `most_objects` would have to be looked at.
    """
    if not bytecode.IS_KNOWN:
        return f"the compiler does not know Python 3.{bytecode.VERSION}"
    if _is_watched():
        return "a debugger, a profiler or coverage is at work"
    try:
        description = Description(_wrap(kind, function, functions.drain))
        risks = sharing.judge(description, function, _others(kind, function), most_objects)
    except sharing.TooMuchData:
        return None
    except sharing.Refusal as refusal:
        return str(refusal)
    is_vonks = isinstance(function, FunctionType) and not description.packages
    return Prepared(description.json, tuple(description.data), *risks, not is_vonks)


def character(code: str) -> tuple[list[str], list[bool]]:
    """The fields of `vonk-compile`'s `Character`."""
    tests = (str.isalpha, str.isdecimal, str.isdigit, str.isnumeric)
    cases = (str.islower, str.isupper, str.istitle, str.isprintable)
    forms = [code.lower(), code.upper(), code.title(), code.casefold()]
    return forms, [test(code) for test in (*tests, *cases)]
