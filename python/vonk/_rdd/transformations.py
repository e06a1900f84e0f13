"""Transformations that need no keys."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from vonk._rdd.typing import K, T, U
from vonk._scopes import operation
from vonk.errors import PySparkValueError

if TYPE_CHECKING:
    from vonk.rdd import RDD


@operation
def map(self: RDD[T], f: Callable[[T], U], preservesPartitioning: bool = False) -> RDD[U]:
    """Applies `f` to each row."""
    return self._then("map", f, preservesPartitioning)


@operation
def flatMap(
    self: RDD[T], f: Callable[[T], Iterable[U]], preservesPartitioning: bool = False
) -> RDD[U]:
    """Applies `f` to each row, and gives the items of each result."""
    return self._then("flatMap", f, preservesPartitioning)


@operation
def filter(self: RDD[T], f: Callable[[T], object]) -> RDD[T]:
    """Keeps the rows for which `f` is true."""
    return self._then("filter", bool if f is None else f, keeps_keys=True)


@operation
def mapPartitions(
    self: RDD[T], f: Callable[[Iterator[T]], Iterable[U]], preservesPartitioning: bool = False
) -> RDD[U]:
    """Applies `f` to an iterator over each partition's rows."""
    return self._then("partitions", lambda _, rows: f(rows), preservesPartitioning)


@operation
def mapPartitionsWithIndex(
    self: RDD[T], f: Callable[[int, Iterator[T]], Iterable[U]], preservesPartitioning: bool = False
) -> RDD[U]:
    """Like `mapPartitions`, with the partition's number first."""
    return self._then("partitions", f, preservesPartitioning)


@operation
def glom(self: RDD[T]) -> RDD[list[T]]:
    """Each partition as one list, which must fit in memory."""
    return self.mapPartitions(lambda rows: [list(rows)])


@operation
def keyBy(self: RDD[T], f: Callable[[T], K]) -> RDD[tuple[K, T]]:
    """Pairs each row with the key that `f` gives it."""
    return self._then("keyBy", f)


@operation
def union(self: RDD[T], other: RDD[U]) -> RDD[T | U]:
    """The rows of both, repeats included."""
    both: list[RDD[Any]] = [self, other]
    return self.ctx.union(both)


@operation
def cartesian(self: RDD[T], other: RDD[U]) -> RDD[tuple[T, U]]:
    """Every pair of a row of this and a row of `other`."""
    return self._wrap(self._native.cartesian(other._native))


@operation
def coalesce(self: RDD[T], numPartitions: int, shuffle: bool = False) -> RDD[T]:
    """Joins neighbouring partitions until there are at most so many, or else repartitions."""
    change = self._native.repartition if shuffle else self._native.coalesce
    return self._wrap(change(self._reducers(numPartitions)))


@operation
def repartition(self: RDD[T], numPartitions: int) -> RDD[T]:
    """Deals the rows out evenly over so many partitions, in a shuffle."""
    return self.coalesce(numPartitions, shuffle=True)


@operation
def zip(self: RDD[T], other: RDD[U]) -> RDD[tuple[T, U]]:
    """Pairs the rows by position. Both need as many partitions, and as many rows in each."""
    if self.getNumPartitions() != other.getNumPartitions():
        raise PySparkValueError("only RDDs with as many partitions can be zipped")
    return self._wrap(self._native.zip(other._native))


@operation
def zipWithIndex(self: RDD[T]) -> RDD[tuple[T, int]]:
    """Pairs each row with its position. This RDD is computed twice unless it is cached."""
    return self._wrap(self._native.zip_with_index())


@operation
def zipWithUniqueId(self: RDD[T]) -> RDD[tuple[T, int]]:
    """Pairs each row with a number that no other has, without an extra stage."""
    return self._wrap(self._native.zip_with_unique_id())


@operation
def pipe(
    self: RDD[T], command: str, env: dict[str, str] | None = None, checkCode: bool = False
) -> RDD[str]:
    """Runs a program for each partition, writes the rows to it as lines, and gives its lines."""
    return self._wrap(self._native.pipe(shlex.split(command), list((env or {}).items()), checkCode))
