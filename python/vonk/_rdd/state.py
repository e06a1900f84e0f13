"""Whether a function could remember one row at the next.

Each task gets its own copy of a function and of all that it captures. One that remembers, say to
skip a header, can so tell where a partition begins. Any doubt counts as state.
"""

from __future__ import annotations

import functools
import opcode
import operator
import re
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
        if changes.isdisjoint(_operations(value.__code__)):
            return [captured for _, captured in _pickling.captured(value)]
    return None


def _operations(code: CodeType) -> bytes:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return code.co_code[::2] + b"".join(map(_operations, inner))
