"""Objects that can be taken apart into plain values, and built again as `pickle` would build them.

Named tuples, plain objects such as dataclasses, times, sets and NumPy arrays are common in rows.
Pickling each by itself takes several microseconds.
"""

from __future__ import annotations

import datetime
import functools
import operator
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import cloudpickle

from vonk import _classes, _pickling, _process

_CUSTOM_PICKLING = {"__reduce__", "__reduce_ex__", "__getstate__", "__setstate__"}
_CUSTOM_PICKLING |= {"__getnewargs_ex__", "__getattr__", "__getattribute__"}


class _Rule(NamedTuple):
    """Pickle files hold the parts, so `build` must go on taking those that `split` ever gave."""

    # It gives `None` for an instance that has to be pickled after all.
    split: Callable[[Any], object]
    build: Callable[[Any], object]


def _split_array(array: Any) -> object:
    dtype = array.dtype
    is_plain = dtype.isbuiltin == 1 and dtype.kind in "biufc" and array.flags.carray
    return (array.shape, dtype.str, array.tobytes()) if is_plain else None


def _arguments(value: Any) -> Any:
    return value.__reduce_ex__(5)[1]


def _split_time(time: Any) -> object:
    state, *zone = _arguments(time)
    if not zone:
        return (state,)
    if type(zone[0]) is not datetime.timezone:
        return None
    offset, *name = zone[0].__getinitargs__()  # type: ignore[attr-defined]
    return state, offset.total_seconds(), *name


@functools.lru_cache(maxsize=256)
def _zone(seconds: float, *name: str) -> datetime.timezone:
    return datetime.timezone(datetime.timedelta(seconds=seconds), *name)


def _build_object(cls: type, attributes: dict[Any, object]) -> object:
    new: object = object.__new__(cls)
    own = vars(new)
    for name, value in attributes.items():
        own[sys.intern(name) if type(name) is str else name] = value
    return new


def _if_imported(module: str, name: str) -> Any:
    return getattr(sys.modules.get(module), name, None)


def _rule_of_library(cls: Any) -> _Rule | None:
    if cls is _if_imported("numpy", "ndarray"):
        return _Rule(_split_array, lambda parts: cls(*parts).copy())
    if cls in (datetime.datetime, datetime.time):
        return _Rule(_split_time, lambda p: cls(p[0], _zone(*p[1:])) if p[1:] else cls(p[0]))
    if cls in (datetime.date, datetime.timedelta, _if_imported("decimal", "Decimal")):
        return _Rule(_arguments, lambda parts: cls(*parts))
    return _Rule(tuple, cls) if cls in (set, frozenset) else None


@functools.cache
def _rule_of(cls: Any) -> _Rule:
    """By the kind of class alone, since it may have changed since its instances were saved."""
    if rule := _rule_of_library(cls):
        return rule
    if not issubclass(cls, tuple):
        return _Rule(vars, functools.partial(_build_object, cls))
    # cloudpickle's copy of a named tuple's class has a dictionary, which is mostly empty.
    split = (lambda row: None if row.__dict__ else tuple(row)) if cls.__dictoffset__ else tuple
    return _Rule(split, functools.partial(tuple.__new__, cls))


def _can_split(cls: Any) -> bool:
    own = {name for base in cls.__mro__ if base not in (tuple, object) for name in vars(base)}
    if cls in cloudpickle.CloudPickler.dispatch_table or own & _CUSTOM_PICKLING:
        return False
    if cls.__bases__ == (tuple,):
        return own >= {"_fields", "_make", "_asdict"} and "__iter__" not in own
    is_plain = cls.__new__ is object.__new__ and not own & {"__slots__", "__getnewargs__"}
    # A class that is written in C may have state beside its dictionary.
    return (
        is_plain and "__dict__" in own and cls.__basicsize__ == type("Bare", (), {}).__basicsize__
    )


class _Splitters(dict[type, Callable[[Any], object] | None]):
    """For each class, what splits its instances, or `None` to pickle them."""

    def __missing__(self, cls: type) -> Callable[[Any], object] | None:
        self[cls] = _rule_of(cls).split if _rule_of_library(cls) or _can_split(cls) else None
        return self[cls]


splitters = _Splitters()


def builder(definition: str) -> Callable[[Any], object]:
    """What builds an instance of a defined class from its parts."""
    cls = _pickling._class(definition)
    if _process.is_worker or _rule_of_library(cls) or not _classes.is_by_name(definition):
        return _rule_of(cls).build
    # In the driver, its module may be loaded again.
    current = operator.attrgetter(cls.__qualname__)
    return lambda parts: _rule_of(current(sys.modules[cls.__module__])).build(parts)
