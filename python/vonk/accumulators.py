"""Totals that tasks add to and the driver reads."""

from __future__ import annotations

import copy
import itertools
import weakref
from typing import Any, Generic, TypeVar

from vonk import _process
from vonk.errors import PySparkRuntimeError

T = TypeVar("T")

_ids = itertools.count()
_in_driver: weakref.WeakValueDictionary[int, Accumulator[Any]] = weakref.WeakValueDictionary()
_added_in_task: dict[int, Any] = {}


class AccumulatorParam(Generic[T]):
    """Says how values of a type are added up."""

    def zero(self, value: T) -> T:
        """The value that changes nothing, of the same shape as `value`."""
        raise NotImplementedError

    def addInPlace(self, value1: T, value2: T) -> T:
        """The sum. It may be `value1`, changed."""
        raise NotImplementedError


class AddingAccumulatorParam(AccumulatorParam[Any]):
    """Adds with `+=`."""

    def __init__(self, zero_value: object) -> None:
        self.zero_value = zero_value

    def zero(self, value: object) -> Any:
        return self.zero_value

    def addInPlace(self, value1: Any, value2: Any) -> Any:
        value1 += value2
        return value1


class Accumulator(Generic[T]):
    """Each task's additions count once, when its job ends. See `SparkContext.accumulator`."""

    def __init__(self, aid: int, value: T, accum_param: AccumulatorParam[T]) -> None:
        # In a worker, the value is the zero that each task starts from.
        self.aid, self._value, self.accum_param = aid, value, accum_param
        self._only_adds = type(accum_param) is AddingAccumulatorParam
        if not _process.is_worker:
            _in_driver.setdefault(aid, self)

    def __reduce__(self) -> tuple[object, ...]:
        return _revive, (self.aid, self.accum_param.zero(self._value), self.accum_param)

    @property
    def value(self) -> T:
        """The total so far. Only the driver can read or set it."""
        _require_driver()
        return self._value

    @value.setter
    def value(self, value: T) -> None:
        _require_driver()
        self._value = value

    def add(self, term: T) -> None:
        """Adds `term`, as `+=` does."""
        if self._only_adds and self.aid in _added_in_task:
            _added_in_task[self.aid] += term
        elif _process.is_worker:
            if self.aid not in _added_in_task:
                _added_in_task[self.aid] = copy.deepcopy(self._value)
            _added_in_task[self.aid] = self.accum_param.addInPlace(_added_in_task[self.aid], term)
        else:
            self._value = self.accum_param.addInPlace(self._value, term)

    def __iadd__(self, term: T) -> Accumulator[T]:
        self.add(term)
        return self

    def __str__(self) -> str:
        return str(self._value)

    def __repr__(self) -> str:
        return f"Accumulator<id={self.aid}, value={self._value}>"


def _revive(aid: int, zero: T, accum_param: AccumulatorParam[T]) -> Accumulator[T]:
    return _in_driver.get(aid) or Accumulator(aid, zero, accum_param)


def _require_driver() -> None:
    if _process.is_worker:
        raise PySparkRuntimeError("an accumulator's value cannot be used inside a task")


def _apply(updates: dict[int, Any]) -> None:
    for aid, term in updates.items():
        if accumulator := _in_driver.get(aid):
            accumulator.add(term)
