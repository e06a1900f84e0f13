"""Comparing what compiled code gave with what CPython gives."""

from __future__ import annotations

import math
import reprlib
from typing import Any

from vonk._compile.steps import interpretable
from vonk._native import ResultIterable


def are_same(a: Any, b: Any, partners: dict[int, int] | None = None) -> bool:
    """Equal in their types, the bits of their floats, their order, and which containers are one."""
    partners = {} if partners is None else partners
    kind = type(a)
    if kind is not type(b):
        return False
    if kind is float:
        # Not even CPython defines which NaN an operation gives.
        return (math.isnan(a) and math.isnan(b)) or a.hex() == b.hex()
    if a is None or kind in (bool, int, str, bytes):
        return bool(a == b)
    if kind in (list, dict, set):
        if id(a) in partners or id(b) in partners:
            return partners.get(id(a)) == id(b)
        partners |= {id(a): id(b), id(b): id(a)}
    elif kind not in (tuple, ResultIterable):
        # Compiled code only passes other objects on.
        return True
    ours, theirs = ([*own, *own.values()] if kind is dict else [*own] for own in (a, b))
    return len(ours) == len(theirs) and all(are_same(*pair, partners) for pair in zip(ours, theirs))


def check(kind: str, function: Any, arguments: tuple[object, ...], native: object) -> None:
    """Fails unless `function`, in a step of this `kind`, gives `native` for `arguments`."""
    shown = reprlib.repr(arguments)
    try:
        expected = interpretable(kind, function)(*arguments)
    except Exception as error:
        raise AssertionError(
            f"for {shown}, native code gave {native!r:.300}, but CPython raised"
        ) from error
    if not are_same(native, expected):
        raise AssertionError(
            f"for {shown}, native code gave {native!r:.300}, but CPython gave {expected!r:.300}"
        )
