"""Actions that bring rows to the driver, save them, or reduce them.

Each function that takes a partition is a generator. A `StopIteration` from the user's own function
then fails the job, where it could otherwise end a partition early and unseen.
"""

from __future__ import annotations

import collections
import functools
import heapq
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from vonk._keys import are_equal, with_one_nan
from vonk._rdd.base import Base
from vonk._rdd.pairs import copier
from vonk._rdd.typing import K, Path, T, U, V
from vonk._scopes import operation
from vonk.errors import PySparkValueError

if TYPE_CHECKING:
    from vonk.rdd import RDD

_CODECS = {
    "GzipCodec": "gzip",
    "BZip2Codec": "bzip2",
    "ZStandardCodec": "zstd",
    "DefaultCodec": "deflate",
    "DeflateCodec": "deflate",
}


def _if_any(summarize: Callable[[Iterator[T]], U], _: int, rows: Iterator[T]) -> Iterator[U]:
    for first in rows:
        yield summarize(itertools.chain([first], rows))


def summaries(rdd: RDD[T], summarize: Callable[[Iterator[T]], U]) -> RDD[U]:
    """One row for each partition that has any."""
    return rdd.mapPartitionsWithIndex(functools.partial(_if_any, summarize))


def at_least_one(rows: list[T], action: str) -> list[T]:
    if not rows:
        raise ValueError(f"{action} needs at least one row, but the RDD is empty")
    return rows


@operation
def collect(self: RDD[T]) -> list[T]:
    """All the rows, in order. They must fit in the driver's memory."""
    return self._collect()


@operation
def collectWithJobGroup(
    self: RDD[T], groupId: str, description: str, interruptOnCancel: bool = False
) -> list[T]:
    """`SparkContext.setJobGroup`, and then `collect`."""
    self.ctx.setJobGroup(groupId, description, interruptOnCancel)
    return self.collect()


@operation
def collectAsMap(self: RDD[tuple[K, V]]) -> dict[K, V]:
    """The rows as a dict. Of a key's values, the last one stays."""
    return dict(self.collect())


@operation
def toLocalIterator(self: RDD[T], prefetchPartitions: bool = False) -> Iterator[T]:
    """All the rows, with a job for each partition, so that the driver holds one at a time."""
    partitions = self._native.local_iterator()

    def next_partition() -> list[T] | None:
        with self.ctx._job():
            return partitions.next()

    return itertools.chain.from_iterable(iter(next_partition, None))


@operation
def take(self: RDD[T], num: int) -> list[T]:
    """The first `num` rows. It tries one partition, and then ever more, until it has enough."""
    rdd = self._afresh()
    with self.ctx._job():
        return rdd._native.take(min(max(num, 0), sys.maxsize))


@operation
def first(self: RDD[T]) -> T:
    """The first row. It is a `ValueError` if there is none."""
    rows: list[T] = self.take(1)
    if not rows:
        raise ValueError("RDD is empty")
    return rows[0]


@operation
def isEmpty(self: RDD[T]) -> bool:
    """Whether there are no rows. It stops at the first."""
    return not self.map(lambda _: None).take(1)


@operation
def count(self: RDD[T]) -> int:
    """How many rows there are."""
    rdd = self._afresh()
    with self.ctx._job():
        return rdd._native.count()


@operation
def lookup(self: RDD[tuple[K, V]], key: K) -> list[V]:
    """The values of `key`."""
    # Most keys are plainly unequal to a string or an integer, which is quicker to see.
    is_simple = type(key) in (str, int)
    rows = self.filter(lambda row: (row[0] == key) is not False) if is_simple else self
    return rows.filter(lambda row: are_equal(row[0], key)).values().collect()


@operation
def foreach(self: RDD[T], f: Callable[[T], object]) -> None:
    """Calls `f` on each row, in the tasks."""
    _run(self.map(f))


@operation
def foreachPartition(self: RDD[T], f: Callable[[Iterator[T]], object]) -> None:
    """Calls `f` on an iterator over each partition's rows. If it is a generator, it is run."""

    def run(rows: Iterator[T]) -> Iterator[None]:
        result = f(rows)
        yield from collections.deque(result if isinstance(result, Iterable) else (), maxlen=0)

    _run(self.mapPartitions(run))


def _run(rdd: RDD[Any]) -> None:
    with rdd.ctx._job():
        rdd._native.run()


def _to_save(rdd: RDD[Any]) -> Base:
    """Spark reads this setting at each save, and scripts change it through `sc._conf`."""
    key = "spark.hadoop.validateOutputSpecs"
    rdd._engine.set_file_setting(key, rdd.ctx._conf.get(key, "true"))
    return rdd._afresh()


@operation
def saveAsTextFile(
    self: RDD[T], path: Path, compressionCodecClass: str | None = None, *, overwrite: bool = False
) -> None:
    """Saves each row as a line, in a folder that appears whole or not at all.

    The codec is the name of Hadoop's class, or `gzip`, `bzip2`, `zstd` or `deflate`.
    """
    codec = compressionCodecClass and _CODECS.get(
        compressionCodecClass.rpartition(".")[2], compressionCodecClass
    )
    rdd = _to_save(self)
    with self.ctx._job():
        rdd._native.save_text(path, codec or None, bool(overwrite))


@operation
def saveAsPickleFile(
    self: RDD[T], path: Path, batchSize: int = 10, *, overwrite: bool = False
) -> None:
    """Saves the rows for `SparkContext.pickleFile`, in vonk's own format."""
    rdd = _to_save(self)
    with self.ctx._job():
        rdd._native.save_objects(path, bool(overwrite))


@operation
def reduce(self: RDD[T], f: Callable[[T, T], T]) -> T:
    """Reduces the rows with `f`, which must be associative."""
    partials: list[T] = self._then("reduce", f).collect()
    return functools.reduce(f, at_least_one(partials, "reduce"))


def _folds(rdd: RDD[T], zero: Callable[[], U], add: Callable[[U, T], U]) -> RDD[U]:
    return rdd._then("fold", (zero, add))


@operation
def aggregate(
    self: RDD[T], zeroValue: U, seqOp: Callable[[U, T], U], combOp: Callable[[U, U], U]
) -> U:
    """Adds each partition's rows to a copy of `zeroValue`, and merges those into one more copy."""
    zero = copier(zeroValue)
    return functools.reduce(combOp, _folds(self, zero, seqOp).collect(), zero())


@operation
def fold(self: RDD[T], zeroValue: T, op: Callable[[T, T], T]) -> T:
    """Like `aggregate`, with one function for both steps."""
    return self.aggregate(zeroValue, op, op)


def _merge_in_tree(partials: RDD[T], merge: Callable[[T, T], T], depth: int) -> list[T]:
    """The few results that are left for the driver to merge."""
    if depth < 1:
        raise PySparkValueError(f"a tree's depth must be at least 1, not {depth}")
    shipped = partials._ship([(merge, partials._engine.properties())])
    return partials._wrap(partials._native.tree(depth, shipped)).collect()


@operation
def treeAggregate(
    self: RDD[T],
    zeroValue: U,
    seqOp: Callable[[U, T], U],
    combOp: Callable[[U, U], U],
    depth: int = 2,
) -> U:
    """Like `aggregate`, but partial results are merged in a tree, so the driver gets few."""
    partials = _merge_in_tree(_folds(self, copier(zeroValue), seqOp), combOp, depth)
    return functools.reduce(combOp, partials) if partials else zeroValue


@operation
def treeReduce(self: RDD[T], f: Callable[[T, T], T], depth: int = 2) -> T:
    """Like `reduce`, in a tree as `treeAggregate` has."""
    partials: list[T] = _merge_in_tree(self._then("reduce", f), f, depth)
    return functools.reduce(f, at_least_one(partials, "treeReduce"))


@operation
def reduceByKeyLocally(self: RDD[tuple[K, V]], func: Callable[[V, V], V]) -> dict[K, V]:
    """Reduces each key's values, into a dict on the driver."""
    # One reducer keeps the keys in the order in which they first occur.
    return self.reduceByKey(func, 1).collectAsMap()


@operation
def countByValue(self: RDD[K]) -> dict[K, int]:
    """How often each row occurs. As in PySpark, the dict gives 0 for any other."""
    totals: dict[K, int] = collections.defaultdict(int)
    for counts in summaries(self, lambda rows: dict(collections.Counter(rows))).collect():
        for row, times in counts.items():
            totals[with_one_nan(row)] += times
    return totals


@operation
def countByKey(self: RDD[tuple[K, V]]) -> dict[K, int]:
    """How many rows each key has."""
    return self.keys().countByValue()


def _best(rdd: RDD[T], choose: Callable[[Iterable[T]], list[T]]) -> list[T]:
    return choose(itertools.chain.from_iterable(summaries(rdd, choose).collect()))


@operation
def top(self: RDD[T], num: int, key: Callable[[T], Any] | None = None) -> list[T]:
    """The `num` greatest rows, falling, without a shuffle."""
    return _best(self, functools.partial(heapq.nlargest, num, key=key))


@operation
def takeOrdered(self: RDD[T], num: int, key: Callable[[T], Any] | None = None) -> list[T]:
    """The `num` least rows, rising, without a shuffle."""
    if num < 0:
        raise PySparkValueError(f"cannot take {num} rows")
    return _best(self, functools.partial(heapq.nsmallest, num, key=key))
