"""Objects that can be taken apart into plain values, and built again as `pickle` would build them.

Named tuples, plain objects such as dataclasses, and NumPy arrays are common rows. Pickling each by
itself takes several microseconds.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

import cloudpickle

from vonk import _pickling

_CUSTOM_PICKLING = (
    *("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__getnewargs_ex__"),
    *("__getattr__", "__getattribute__"),
)


def _split_array(array: Any) -> tuple[object, ...] | None:
    dtype = array.dtype
    is_plain = dtype.isbuiltin == 1 and dtype.kind in "biufc" and array.flags.carray
    return (array.shape, dtype.str, array.tobytes()) if is_plain else None


def _split_tuple(row: Any) -> tuple[object, ...] | None:
    """cloudpickle's copy of a named tuple's class has a dictionary, which is mostly empty."""
    return None if row.__dict__ else tuple(row)


def _is_array(cls: type) -> bool:
    return cls is getattr(sys.modules.get("numpy"), "ndarray", None)


def _split_of(cls: Any) -> Callable[[Any], object] | None:
    """What gives the parts of an instance, or `None` for one that has to be pickled."""
    if _is_array(cls):
        return _split_array
    own = {name for base in cls.__mro__ if base not in (tuple, object) for name in vars(base)}
    if cls in cloudpickle.CloudPickler.dispatch_table or own.intersection(_CUSTOM_PICKLING):
        return None
    if cls.__bases__ == (tuple,) and "_fields" in own:
        return _split_tuple if "__dict__" in own else tuple
    is_plain = cls.__new__ is object.__new__ and not own & {"__slots__", "__getnewargs__"}
    # A class that is written in C may have state beside its dictionary.
    return vars if is_plain and "__dict__" in own and _has_only_a_dictionary(cls) else None


def _has_only_a_dictionary(cls: type) -> bool:
    return cls.__basicsize__ == type("Bare", (), {}).__basicsize__


class _Splitters(dict[type, "tuple[str, Callable[[Any], object]] | None"]):
    """For each class, its definition and what splits its instances."""

    def __missing__(self, cls: type) -> tuple[str, Callable[[Any], object]] | None:
        split = _split_of(cls)
        self[cls] = (_pickling.definition_of(cls), split) if split else None
        return self[cls]


splitters = _Splitters()


def builder(definition: str) -> Callable[[Any], object]:
    """What builds an instance of a class from its parts."""
    cls: Any = _pickling.define(definition)
    if _is_array(cls):
        return lambda parts: cls(*parts).copy()
    if issubclass(cls, tuple):
        return functools.partial(tuple.__new__, cls)

    def build(attributes: dict[str, object]) -> object:
        new = object.__new__(cls)
        vars(new).update(attributes)
        return new

    return build
