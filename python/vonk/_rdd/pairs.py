"""Transformations that bring equal keys together, or sort."""

from __future__ import annotations

import copy
import functools
import operator
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from vonk._native import ResultIterable, portable_hash
from vonk._rdd.state import is_stateless
from vonk._rdd.typing import K, T, U, V
from vonk._scopes import operation

if TYPE_CHECKING:
    from vonk.rdd import RDD


def copier(zero: U) -> Callable[[], U]:
    """Gives a zero value of its own to each caller."""
    if type(zero) in (int, float, str, bool, type(None)):
        return lambda: zero
    return functools.partial(copy.deepcopy, zero)


@operation
def keys(self: RDD[tuple[K, V]]) -> RDD[K]:
    """The key of each row."""
    return self.map(operator.itemgetter(0))


@operation
def values(self: RDD[tuple[K, V]]) -> RDD[V]:
    """The value of each row."""
    return self.map(operator.itemgetter(1))


@operation
def mapValues(self: RDD[tuple[K, V]], f: Callable[[V], U]) -> RDD[tuple[K, U]]:
    """Applies `f` to each value. The partitioner is kept."""
    return self._then("mapValues", f, keeps_keys=True)


@operation
def flatMapValues(self: RDD[tuple[K, V]], f: Callable[[V], Iterable[U]]) -> RDD[tuple[K, U]]:
    """Applies `f` to each value, and pairs each item with the key. The partitioner is kept."""
    return self._then("flatMapValues", f, keeps_keys=True)


@operation
def partitionBy(
    self: RDD[tuple[K, V]],
    numPartitions: int | None,
    partitionFunc: Callable[[K], int] = portable_hash,
) -> RDD[tuple[K, V]]:
    """Moves each row to the partition `partitionFunc(key) % numPartitions`."""
    by = self._partitioner(numPartitions, partitionFunc)
    return (
        self if by == self.partitioner else self._wrap(self._native.partition_by(by._native), by=by)
    )


def _combine(
    self: RDD[Any], functions: list[object], count: int | None, place: Callable[[Any], int]
) -> RDD[Any]:
    by, scope = self._partitioner(count, place), self._engine.properties()
    shipped = self._ship([(function, scope) for function in functions])
    # A total's start, such as a zero that is not neutral, counts once in each partition.
    row_wise = functions[0] is None and is_stateless(functions[1])
    return self._wrap(self._native.combine(by._native, shipped, row_wise), by=by)


@operation
def combineByKey(
    self: RDD[tuple[K, V]],
    createCombiner: Callable[[V], U],
    mergeValue: Callable[[U, V], U],
    mergeCombiners: Callable[[U, U], U],
    numPartitions: int | None = None,
    partitionFunc: Callable[[K], int] = portable_hash,
) -> RDD[tuple[K, U]]:
    """Combines each key's values, mostly before the shuffle."""
    return _combine(
        self, [createCombiner, mergeValue, mergeCombiners], numPartitions, partitionFunc
    )


@operation
def reduceByKey(
    self: RDD[tuple[K, V]],
    func: Callable[[V, V], V],
    numPartitions: int | None = None,
    partitionFunc: Callable[[K], int] = portable_hash,
) -> RDD[tuple[K, V]]:
    """Reduces each key's values with `func`, which must be associative."""
    return _combine(self, [None, func, func], numPartitions, partitionFunc)


@operation
def aggregateByKey(
    self: RDD[tuple[K, V]],
    zeroValue: U,
    seqFunc: Callable[[U, V], U],
    combFunc: Callable[[U, U], U],
    numPartitions: int | None = None,
    partitionFunc: Callable[[K], int] = portable_hash,
) -> RDD[tuple[K, U]]:
    """Adds each key's values to copies of `zeroValue`, and merges those."""
    zero = copier(zeroValue)
    return self.combineByKey(
        lambda value: seqFunc(zero(), value), seqFunc, combFunc, numPartitions, partitionFunc
    )


@operation
def foldByKey(
    self: RDD[tuple[K, V]],
    zeroValue: V,
    func: Callable[[V, V], V],
    numPartitions: int | None = None,
    partitionFunc: Callable[[K], int] = portable_hash,
) -> RDD[tuple[K, V]]:
    """Like `aggregateByKey`, with one function for both steps."""
    return self.aggregateByKey(zeroValue, func, func, numPartitions, partitionFunc)


@operation
def groupByKey(
    self: RDD[tuple[K, V]],
    numPartitions: int | None = None,
    partitionFunc: Callable[[K], int] = portable_hash,
) -> RDD[tuple[K, ResultIterable[V]]]:
    """Gathers each key's values. A large group is kept on disk."""
    by = self._partitioner(numPartitions, partitionFunc)
    return self._wrap(self._native.group(by._native), by=by)


@operation
def groupBy(
    self: RDD[T],
    f: Callable[[T], K],
    numPartitions: int | None = None,
    partitionFunc: Callable[[K], int] = portable_hash,
) -> RDD[tuple[K, ResultIterable[T]]]:
    """Gathers the rows that `f` gives the same key."""
    return self.keyBy(f).groupByKey(numPartitions, partitionFunc)


@operation
def distinct(self: RDD[T], numPartitions: int | None = None) -> RDD[T]:
    """Each different row once."""
    return self._wrap(
        self._native.distinct(self._partitioner(numPartitions, portable_hash)._native)
    )


def _join(self: RDD[Any], other: RDD[Any], count: int | None, left: bool, right: bool) -> RDD[Any]:
    by = self._partitioner(count, portable_hash, other)
    return self._wrap(self._native.join(other._native, by._native, left, right), by=by)


@operation
def join(
    self: RDD[tuple[K, V]], other: RDD[tuple[K, U]], numPartitions: int | None = None
) -> RDD[tuple[K, tuple[V, U]]]:
    """Each pair of values that have the same key. It is quickest with the smaller RDD second."""
    return _join(self, other, numPartitions, left=False, right=False)


@operation
def leftOuterJoin(
    self: RDD[tuple[K, V]], other: RDD[tuple[K, U]], numPartitions: int | None = None
) -> RDD[tuple[K, tuple[V, U | None]]]:
    """Like `join`, and keeps this side's rows that have no partner."""
    return _join(self, other, numPartitions, left=True, right=False)


@operation
def rightOuterJoin(
    self: RDD[tuple[K, V]], other: RDD[tuple[K, U]], numPartitions: int | None = None
) -> RDD[tuple[K, tuple[V | None, U]]]:
    """Like `join`, and keeps the rows of `other` that have no partner."""
    return _join(self, other, numPartitions, left=False, right=True)


@operation
def fullOuterJoin(
    self: RDD[tuple[K, V]], other: RDD[tuple[K, U]], numPartitions: int | None = None
) -> RDD[tuple[K, tuple[V | None, U | None]]]:
    """Like `join`, and keeps the rows of both sides that have no partner."""
    return _join(self, other, numPartitions, left=True, right=True)


@operation
def cogroup(
    self: RDD[tuple[K, V]], other: RDD[tuple[K, U]], numPartitions: int | None = None
) -> RDD[tuple[K, tuple[ResultIterable[V], ResultIterable[U]]]]:
    """Each key of either side, with its values from both."""
    by = self._partitioner(numPartitions, portable_hash, other)
    return self._wrap(self._native.cogroup(other._native, by._native), by=by)


@operation
def groupWith(
    self: RDD[tuple[K, Any]], other: RDD[tuple[K, Any]], *others: RDD[tuple[K, Any]]
) -> RDD[tuple[K, tuple[ResultIterable[Any], ...]]]:
    """Like `cogroup`, for any number of RDDs."""
    count = self._reducers(None, other, *others)
    groups: RDD[Any] = self.cogroup(other, count)
    for width, further in enumerate(others, start=2):

        def flatten(sides: Any, width: int = width) -> tuple[object, ...]:
            earlier = sides[0] or [ResultIterable[Any](()) for _ in range(width)]
            return (*earlier, ResultIterable(()) if sides[1] is None else sides[1])

        groups = groups.fullOuterJoin(further.groupByKey(count), count).mapValues(flatten)
    return groups


@operation
def subtractByKey(
    self: RDD[tuple[K, V]], other: RDD[tuple[K, Any]], numPartitions: int | None = None
) -> RDD[tuple[K, V]]:
    """The rows whose key `other` does not have."""
    by = self._partitioner(numPartitions, portable_hash, other)
    return self._wrap(self._native.subtract_by_key(other._native, by._native), by=by)


@operation
def subtract(self: RDD[T], other: RDD[T], numPartitions: int | None = None) -> RDD[T]:
    """The rows that `other` does not have, repeats included."""
    by = self._partitioner(numPartitions, portable_hash, other)
    return self._wrap(self._native.subtract(other._native, by._native))


@operation
def intersection(self: RDD[T], other: RDD[T]) -> RDD[T]:
    """Each row that both have, once."""
    by = self._partitioner(None, portable_hash, other)
    return self._wrap(self._native.intersection(other._native, by._native))


def _sort_pairs(
    rdd: RDD[Any], keyfunc: Callable[[Any], Any] | None, ascending: bool, partitions: int | None
) -> RDD[Any]:
    """Across so many partitions, or else within each."""
    by = None if partitions else rdd.partitioner
    if keyfunc is None:
        rows = rdd._afresh()._native.sorted_rows(bool(ascending), partitions)
    else:
        keyed = rdd._then("keyBy", lambda row: keyfunc(row[0]), keeps_keys=True)
        rows = keyed._native.sorted_values(bool(ascending), partitions)
    # PySpark's shuffle makes tuples of the rows, and a sort into one partition has none.
    return rdd._wrap(rows if partitions in (None, 1) else rows.as_pairs(), by=by)


@operation
def sortBy(
    self: RDD[T],
    keyfunc: Callable[[T], Any],
    ascending: bool = True,
    numPartitions: int | None = None,
) -> RDD[T]:
    """Sorts the rows by `keyfunc`, across all partitions. Equal keys keep their order."""
    keyed = self.keyBy(keyfunc)
    return keyed._wrap(keyed._native.sorted_values(bool(ascending), self._reducers(numPartitions)))


@operation
def sortByKey(
    self: RDD[tuple[K, V]],
    ascending: bool = True,
    numPartitions: int | None = None,
    keyfunc: Callable[[K], Any] | None = None,
) -> RDD[tuple[K, V]]:
    """Sorts the rows by their keys, or by `keyfunc` of those."""
    return _sort_pairs(self, keyfunc, ascending, self._reducers(numPartitions))


@operation
def repartitionAndSortWithinPartitions(
    self: RDD[tuple[K, V]],
    numPartitions: int | None = None,
    partitionFunc: Callable[[K], int] = portable_hash,
    ascending: bool = True,
    keyfunc: Callable[[K], Any] | None = None,
) -> RDD[tuple[K, V]]:
    """Moves the rows as `partitionBy` does, and sorts each partition by key."""
    return _sort_pairs(self.partitionBy(numPartitions, partitionFunc), keyfunc, ascending, None)
