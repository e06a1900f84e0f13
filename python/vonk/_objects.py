"""What the engine asks about live objects: whether they can change, and how large they are."""

from __future__ import annotations

import enum
import gc
import sys
import weakref
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

_CONSTANT_TYPES = {
    "builtins.complex",
    "builtins.range",
    "datetime.date",
    "datetime.datetime",
    "datetime.time",
    "datetime.timedelta",
    "decimal.Decimal",
    "fractions.Fraction",
    "uuid.UUID",
    "numpy.bool",
    "numpy.str_",
}


class _ConstantTypes(dict[type, bool]):
    """For each class, whether its instances never change."""

    def __missing__(self, cls: type) -> bool:
        number = getattr(sys.modules.get("numpy"), "number", enum.Enum)
        is_known = f"{cls.__module__}.{cls.__qualname__}" in _CONSTANT_TYPES
        self[cls] = is_known or issubclass(cls, (enum.Enum, number))
        return self[cls]


is_constant_type = _ConstantTypes()
# The arrays of which a view has been measured, by their ids.
_seen: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def measure(value: Any) -> tuple[int, list[Any]]:
    """The bytes that `value` keeps alive by itself, and the objects that it refers to."""
    if isinstance(value, type | ModuleType | BuiltinFunctionType):
        return 0, []
    if isinstance(value, FunctionType):
        return 0, [value.__closure__, value.__defaults__]
    if (numpy := sys.modules.get("numpy")) and isinstance(value, numpy.ndarray | numpy.void):
        return _measure_array(value)
    # A tensor's memory lies outside Python's heap.
    outside = value.nbytes if hasattr(type(value), "data_ptr") else 0
    return sys.getsizeof(value) + outside, gc.get_referents(value)


def _measure_array(array: Any) -> tuple[int, list[Any]]:
    """NumPy tells the collector nothing, and a view's own size leaves out what it keeps alive."""
    items = list(array.flat) if array.dtype == object else []
    size, view = sys.getsizeof(array), array
    while (base := getattr(view, "base", None)) is not None:
        # The holders of a base share it. Two more references are this function's own.
        holders = max(sys.getrefcount(base) - 2, 1)
        if holders > 1 and isinstance(base, sys.modules["numpy"].ndarray) and id(base) not in _seen:
            # Other views may be about to go, so the first pays in full until it is measured again.
            _seen[id(base)] = base
            holders = 1
        size += _whole_size(base) // holders
        view = base
    return size, items


def _whole_size(base: Any) -> int:
    return sys.getsizeof(base.obj if isinstance(base, memoryview) else base)
