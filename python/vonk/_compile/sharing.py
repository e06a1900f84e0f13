"""Whether the functions of a task could tell that one of them is compiled.

Compiled code reads a copy of what it has captured, gives copies of values, and works some rows
ahead of the steps after it. Any doubt keeps it interpreted.
"""

from __future__ import annotations

import builtins
import functools
import gc
import operator
import sys
from collections.abc import Iterable
from types import BuiltinFunctionType, FunctionType, MethodDescriptorType, ModuleType
from typing import Any, NamedTuple

from vonk import _pickling
from vonk._compile import effects
from vonk._compile.describe import Description, package_of, value_of
from vonk.accumulators import Accumulator
from vonk.broadcast import Broadcast

_SCALARS = {type(None), bool, int, float, complex, str, bytes, range}
_COPIED = {int, float, str, bytes, tuple}
_MUTABLE = (list, dict, set)
_OWN_PACKAGES = {*sys.stdlib_module_names, "vonk"}

# Whether each broadcast is plain data, by its file. A worker finds that out once.
_plain_broadcasts: dict[str, bool] = {}


class Refusal(Exception):
    """Why a function must be interpreted."""


class TooMuchData(Exception):
    """The task's functions lead to more objects than it pays to look at, so far."""


class Risks(NamedTuple):
    # Whether a call of the function on CPython could change its data.
    is_volatile: bool
    # Whether another function could change the rows that it gives.
    is_exposed: bool


def _is_plain(value: object) -> bool:
    """Whether `value` is containers of scalars, a few deep, and so holds no code."""
    level = [value]
    for _ in range(8):
        kinds = set(map(type, level))
        if kinds <= _SCALARS or not kinds <= {*_SCALARS, *_MUTABLE, tuple, frozenset}:
            return kinds <= _SCALARS
        level = gc.get_referents(
            *{id(own): own for own in level if type(own) not in _SCALARS}.values()
        )
    return False


class _Reach:
    """The containers that some objects lead to, and what the code among them could do."""

    def __init__(
        self, roots: Iterable[object], packages: set[str], most_objects: int, whole: set[int]
    ) -> None:
        # The values of plain broadcasts. Nothing else leads into one, so each counts as a whole.
        self._whole = whole
        self.containers: set[int] = set()
        self.effects = effects.Effects()
        self._packages, self._objects_left = packages, most_objects
        self._names: set[str] = set()
        self._modules: list[ModuleType] = []
        self._seen: dict[int, object] = {}
        level = list(roots)
        while level:
            while level:
                level = [part for value in self._unseen(level) for part in self._parts(value)]
            # A module counts with those attributes that any of the code names.
            level = [vars(module).get(name) for module in self._modules for name in self._names]
            level = [
                own for own in level if id(own) not in self._seen and type(own) not in _SCALARS
            ]

    def _unseen(self, level: list[object]) -> Iterable[object]:
        if _SCALARS.issuperset(map(type, level)):
            return
        for value in level:
            if type(value) not in _SCALARS and id(value) not in self._seen:
                self._seen[id(value)] = value
                yield value

    def _is_followed(self, module: object) -> bool:
        """A library binds no names but its own, so it matters only if compiled code reads those."""
        package = package_of(module)
        path = getattr(sys.modules.get(package), "__file__", None) or ""
        is_library = package in _OWN_PACKAGES or "-packages" in path
        return package in self._packages or not is_library

    def _parts(self, value: Any) -> Iterable[object]:
        kind = type(value)
        if id(value) in self._whole:
            self.containers.add(id(value))
            return ()
        self._objects_left -= 1 + (len(value) if kind in (tuple, *_MUTABLE) else 0)
        if self._objects_left < 0:
            raise TooMuchData
        if kind is FunctionType:
            return self._function_parts(value)
        if kind in (BuiltinFunctionType, MethodDescriptorType):
            is_changing = value.__name__ in effects.CHANGING_NAMES and value is not operator.add
            self.effects.changes_containers |= is_changing
            owner = getattr(value, "__self__", None)
            return () if type(owner) is ModuleType else [owner]
        if issubclass(kind, ModuleType):
            self._modules += [value] * (
                package_of(vars(value).get("__name__")) not in _OWN_PACKAGES
            )
            return ()
        if kind is Accumulator:
            return ()
        if kind is Broadcast:
            return self._broadcast_parts(value)
        if issubclass(kind, type):
            is_followed = self._is_followed(value.__module__)
            return [*vars(value).values(), *value.__bases__] if is_followed else ()
        if issubclass(kind, _MUTABLE):
            self.containers.add(id(value))
        return gc.get_referents(value)

    def _broadcast_parts(self, broadcast: Broadcast[Any]) -> Iterable[object]:
        found = value_of(broadcast).values()
        if broadcast._path not in _plain_broadcasts:
            _plain_broadcasts[broadcast._path] = all(map(_is_plain, found))
        self._whole.update(map(id, found) if _plain_broadcasts[broadcast._path] else ())
        return found

    def _function_parts(self, function: FunctionType) -> Iterable[object]:
        code, module = function.__code__, function.__globals__.get("__name__")
        if not self._is_followed(module):
            is_known = package_of(module) in _OWN_PACKAGES
            self.effects.changes_containers |= (
                not is_known or code.co_name in effects.CHANGING_NAMES
            )
            return function.__closure__ or ()
        own, captured = (
            effects.of(code, frozenset(code.co_freevars)),
            list(_pickling.captured(function)),
        )
        self.effects.add(own)
        compared = (type(value) for name, value in captured if name in own.compared)
        self.effects.compares_identities |= not _COPIED.isdisjoint(compared)
        names = set(_pickling.names(code))
        self._names |= names
        # A function may import a module for itself, and then a module of that package.
        imported = [sys.modules.get(key) for name in names for key in (name, package_of(name))]
        return [*(value for _, value in captured), *imported]


def judge(description: Description, own: object, others: list[object], most_objects: int) -> Risks:
    """The risks of compiling the function `own`, beside the task's `others`."""
    reach = functools.partial(
        _Reach, packages=description.packages, most_objects=most_objects, whole=set()
    )
    theirs, everything = reach(others), effects.Effects()
    everything.add(theirs.effects)
    everything.add(reach([own]).effects)
    bound = everything.binds | (everything.constructs if everything.reconstructs else set())
    if changed := bound & description.names:
        raise Refusal(f"reads {min(changed)}, which is changed as the task runs")
    if everything.binds_any and description.names - vars(builtins).keys():
        raise Refusal("reads variables that could be changed as the task runs")
    if everything.compares_identities:
        raise Refusal("is in a task that compares identities, with `is` or `id`")
    containers = reach(description.data).containers if everything.changes_containers else set()
    if containers & theirs.containers:
        raise Refusal("shares a container with another function, and one of them may change it")
    return Risks(bool(containers), theirs.effects.changes_containers)
