"""Whether a function could remember one row at the next.

Each task gets its own copy of a function and of all that it captures. One that remembers, say to
skip a header, can thus tell where a partition begins. Any doubt counts as state.
"""

from __future__ import annotations

import functools
import opcode
import operator
import re
from collections.abc import Iterator
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    MethodDescriptorType,
    ModuleType,
    WrapperDescriptorType,
)

from vonk import _pickling
from vonk.accumulators import Accumulator
from vonk.broadcast import Broadcast

_CONSTANTS = (
    *(type(None), bool, int, float, complex, str, bytes, range, re.Pattern, ModuleType),
    *(MethodDescriptorType, WrapperDescriptorType, operator.itemgetter, operator.attrgetter),
    *(Accumulator, Broadcast),
)
_STORES = {opcode.opmap[name] for name in ("STORE_GLOBAL", "DELETE_GLOBAL", "STORE_ATTR")}
# With these names, code can store without one of those operations, or tell its tasks apart.
_TELLING_NAMES = {
    *("setattr", "delattr", "__setattr__", "__dict__", "vars", "globals", "exec", "eval"),
    "taskAttemptId",
}
_STORE_IN_CELL = opcode.opmap["STORE_DEREF"]


def is_stateless(function: object) -> bool:
    pending, seen = [function], set()
    while pending:
        value = pending.pop()
        if type(value) in _CONSTANTS or id(value) in seen:
            continue
        seen.add(id(value))
        parts = _parts(value)
        if parts is None:
            return False
        pending += parts
    return True


def _parts(value: object) -> list[object] | None:
    """What `value` holds, or `None` if it can change by itself."""
    if isinstance(value, tuple | frozenset):
        return list(value)
    if isinstance(value, BuiltinFunctionType):
        return [value.__self__]
    if isinstance(value, functools.partial):
        return [value.func, *value.args, *value.keywords.values()]
    if isinstance(value, type | FunctionType) and _pickling.is_importable(value):
        # What a module holds lasts as long as its worker, whatever the partitions are.
        return []
    if isinstance(value, FunctionType) and not vars(value):
        changes = _STORES | {_STORE_IN_CELL} if value.__closure__ else _STORES
        if all(_is_harmless(code, changes) for code in _with_inner(value.__code__)):
            return [captured for _, captured in _pickling.captured(value)]
    return None


def _is_harmless(code: CodeType, changes: set[int]) -> bool:
    return changes.isdisjoint(code.co_code[::2]) and _TELLING_NAMES.isdisjoint(code.co_names)


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)
