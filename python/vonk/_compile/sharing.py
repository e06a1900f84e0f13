"""Whether what a function has captured could change under it.

Compiled code reads a copy of that, and works some rows ahead of the steps after it. Any doubt
counts as a change.
"""

from __future__ import annotations

import builtins
import dis
import functools
import gc
import itertools
import operator
import sys
from collections.abc import Iterable
from types import BuiltinFunctionType, CodeType, FunctionType, MethodDescriptorType, ModuleType
from typing import Any, NamedTuple

from vonk import _pickling
from vonk._compile.describe import Description, package_of, value_of
from vonk.accumulators import Accumulator
from vonk.broadcast import Broadcast

_SCALARS = {type(None), bool, int, float, complex, str, bytes, range}
_MUTABLE = (list, dict, set)
# The methods, and the functions of the standard library, that change a list, a dict or a set.
_CHANGING_NAMES = {
    *("append", "extend", "insert", "pop", "remove", "clear", "sort", "reverse", "popitem"),
    *("update", "setdefault", "add", "discard", "difference_update", "intersection_update"),
    *("symmetric_difference_update", "__setitem__", "__delitem__", "__iadd__", "__ior__"),
    *("setitem", "delitem", "iadd", "iconcat", "imul", "ior", "iand", "isub", "ixor"),
    *("heappush", "heappop", "heapify", "heapreplace", "heappushpop", "shuffle"),
    *("insort", "insort_left", "insort_right", "getattr", "methodcaller", "ChainMap"),
}
_CHANGING_INSTRUCTIONS = {"STORE_SUBSCR", "DELETE_SUBSCR", "STORE_SLICE"}
_BINDING_INSTRUCTIONS = {"STORE_GLOBAL", "DELETE_GLOBAL", "STORE_ATTR", "DELETE_ATTR"}
# With these names, code can bind any other.
_BINDING_NAMES = {
    "setattr",
    "delattr",
    "__setattr__",
    "__dict__",
    "vars",
    "globals",
    "exec",
    "eval",
}
_OWN_PACKAGES = {*sys.stdlib_module_names, "vonk"}
_MOST_OBJECTS = 200_000
# In search of code, only so many items of a container are looked at, by its depth in other data.
_SAMPLES = (1024, 8, 4)


class _Effects(NamedTuple):
    binds: frozenset[str]
    binds_any: bool
    changes_containers: bool


def _fills_new_object(code: CodeType, before: dis.Instruction) -> bool:
    """Whether the instruction after `before` sets an attribute of `self` in a constructor."""
    is_constructor = code.co_name in ("__init__", "__post_init__", "__setstate__")
    # From 3.13, one instruction may load two variables.
    loaded = before.argval[-1:] if isinstance(before.argval, tuple) else (before.argval,)
    return is_constructor and "LOAD_FAST" in before.opname and loaded == code.co_varnames[:1]


@functools.lru_cache(maxsize=1024)
def _effects(code: CodeType, outer_names: frozenset[str]) -> _Effects:
    """`outer_names` are the free variables that outlast a call of the outermost function."""
    instructions = list(dis.get_instructions(code))
    outer_names &= set(code.co_freevars)
    inner = [_effects(own, outer_names) for own in code.co_consts if isinstance(own, CodeType)]
    binds = {
        own.argval
        for before, own in itertools.pairwise(instructions)
        if own.opname in _BINDING_INSTRUCTIONS and not _fills_new_object(code, before)
    }
    binds |= outer_names & {
        own.argval for own in instructions if own.opname in ("STORE_DEREF", "DELETE_DEREF")
    }
    changes = not _CHANGING_NAMES.isdisjoint(code.co_names) or any(
        own.opname in _CHANGING_INSTRUCTIONS or (own.opname == "BINARY_OP" and "=" in own.argrepr)
        for own in instructions
    )
    return _Effects(
        frozenset(binds.union(*(own.binds for own in inner))),
        not _BINDING_NAMES.isdisjoint(code.co_names) or any(own.binds_any for own in inner),
        changes or any(own.changes_containers for own in inner),
    )


class _Reach:
    """The containers that some objects lead to, and what the code among them could do."""

    def __init__(self, roots: Iterable[object], packages: set[str], is_sampled: bool) -> None:
        self.containers: set[int] = set()
        self.binds: set[str] = set()
        self.binds_any = self.changes_containers = self.is_cut_short = False
        self._packages = packages
        pending, seen = [(root, 0) for root in roots], {}
        while pending and len(seen) < _MOST_OBJECTS:
            value, depth = pending.pop()
            if type(value) in _SCALARS or id(value) in seen:
                continue
            seen[id(value)] = value
            parts = list(self._parts(value))
            is_data = type(value) in (tuple, *_MUTABLE)
            most = _SAMPLES[min(depth, 2)] if is_sampled and is_data else len(parts)
            self.is_cut_short |= len(parts) > most
            pending += [(part, depth + 1 if is_data else 0) for part in parts[:most]]
        if pending:
            self.binds_any = self.changes_containers = self.is_cut_short = True

    def _is_followed(self, module: object) -> bool:
        """A library binds no names but its own, so it matters only if compiled code reads those."""
        package = package_of(module)
        path = getattr(sys.modules.get(package), "__file__", None) or ""
        is_library = package in _OWN_PACKAGES or "-packages" in path
        return package in self._packages or not is_library

    def _parts(self, value: Any) -> Iterable[object]:
        kind = type(value)
        if kind is FunctionType:
            return self._function_parts(value)
        if kind in (BuiltinFunctionType, MethodDescriptorType):
            is_addition = value is operator.add
            self.changes_containers |= value.__name__ in _CHANGING_NAMES and not is_addition
            return [getattr(value, "__self__", None)]
        if issubclass(kind, ModuleType | Accumulator):
            return ()
        if kind is Broadcast:
            return value_of(value).values()
        if issubclass(kind, type):
            is_followed = self._is_followed(value.__module__)
            return [*vars(value).values(), *value.__bases__] if is_followed else ()
        if issubclass(kind, _MUTABLE):
            self.containers.add(id(value))
        return gc.get_referents(value)

    def _function_parts(self, function: FunctionType) -> Iterable[object]:
        code, module = function.__code__, function.__globals__.get("__name__")
        if not self._is_followed(module):
            is_known = package_of(module) in _OWN_PACKAGES and code.co_name not in _CHANGING_NAMES
            self.changes_containers |= not is_known
            return function.__closure__ or ()
        effects = _effects(code, frozenset(code.co_freevars))
        self.binds |= effects.binds
        self.binds_any |= effects.binds_any
        self.changes_containers |= effects.changes_containers
        parts = [value for _, value in _pickling.captured(function)]
        names = set(_pickling.names(code))
        modules = [own for own in (*parts, *map(sys.modules.get, names)) if type(own) is ModuleType]
        return parts + [vars(module).get(name) for module in modules for name in names]


def judge(description: Description, own: object, others: list[object]) -> str | bool:
    """Why the function `own` must be interpreted, beside the task's `others`.

    Or else, whether a call of it on CPython could change its data.
    """
    reach = functools.partial(_Reach, packages=description.packages)
    everything = reach([own, *others], is_sampled=True)
    if changed := everything.binds & description.names:
        return f"reads {min(changed)}, which is changed as the task runs"
    if everything.binds_any and description.names - vars(builtins).keys():
        return "reads variables that could be changed as the task runs"
    data = reach(description.data, is_sampled=True)
    if not everything.changes_containers or not (data.containers or data.is_cut_short):
        return False
    theirs = reach(others, is_sampled=False)
    if theirs.containers and theirs.containers.isdisjoint(data.containers):
        data = reach(description.data, is_sampled=False)
    is_unknown = theirs.is_cut_short or (theirs.containers and data.is_cut_short)
    if is_unknown or theirs.containers & data.containers:
        return "shares a container with another function, and one of them may change it"
    return True
