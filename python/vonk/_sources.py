"""The methods of `SparkContext` that make RDDs."""

from __future__ import annotations

import builtins
import itertools
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from vonk import _classes
from vonk._rdd.typing import Path, T
from vonk._scopes import operation
from vonk.errors import PySparkTypeError, PySparkValueError
from vonk.rdd import RDD

if TYPE_CHECKING:
    from vonk.context import SparkContext


@operation
def parallelize(self: SparkContext, c: Iterable[T], numSlices: int | None = None) -> RDD[T]:
    """An RDD of a copy of `c`, sliced as PySpark slices it."""
    slices = self.defaultParallelism if numSlices is None else int(numSlices)
    if slices < 1:
        raise PySparkValueError(f"an RDD needs at least 1 partition, not {slices}")
    rows: Sequence[Any] = c if isinstance(c, builtins.range) else list(c)
    unit = 1 if isinstance(c, builtins.range) else max(1, min(len(rows) // slices, 1024))
    units = -(-len(rows) // unit)
    starts = [index * units // slices * unit for index in builtins.range(slices + 1)]
    parts = [rows[start:end] for start, end in itertools.pairwise(starts)]
    if not isinstance(c, builtins.range):
        _classes.refresh()
        return RDD(self, self._engine.parallelize(parts))
    bounds = [[(part.start, part.stop, part.step)] for part in parts]  # type: ignore[attr-defined]
    return RDD[Any](self, self._engine.parallelize(bounds)).flatMap(_numbers)


@operation
def range(
    self: SparkContext,
    start: int,
    end: int | None = None,
    step: int = 1,
    numSlices: int | None = None,
) -> RDD[int]:
    """The integers of Python's `range`. They are made in the tasks."""
    start, end = (0, start) if end is None else (start, end)
    return self.parallelize(builtins.range(start, end, step), numSlices)


@operation
def emptyRDD(self: SparkContext) -> RDD[Any]:
    """An RDD with no partitions."""
    return RDD(self, self._engine.union([]))


@operation
def union(self: SparkContext, rdds: Sequence[RDD[T]]) -> RDD[T]:
    """The rows of all `rdds`, repeats included."""
    rdds = list(rdds)
    union: RDD[T] = RDD(self, self._engine.union([rdd._native for rdd in rdds]))
    if rdds and all(rdd.partitioner == rdds[0].partitioner for rdd in rdds):
        union.partitioner = rdds[0].partitioner
    return union


@operation
def textFile(
    self: SparkContext,
    name: Path,
    minPartitions: int | None = None,
    use_unicode: bool = True,
    *,
    encoding: str | None = None,
    errors: str | None = None,
) -> RDD[str]:
    """The lines of a file, a folder, a glob, or a list of those with commas between."""
    lines: RDD[Any] = RDD(
        self, self._engine.text_file(_input(name, minPartitions, encoding, errors))
    )
    return lines if use_unicode else lines._then("map", str.encode)


@operation
def wholeTextFiles(
    self: SparkContext,
    path: Path,
    minPartitions: int | None = None,
    use_unicode: bool = True,
    *,
    encoding: str | None = None,
    errors: str | None = None,
) -> RDD[tuple[str, str]]:
    """Each file as its URL and its whole text."""
    files: RDD[Any] = RDD(
        self, self._engine.whole_text_files(_input(path, minPartitions, encoding, errors))
    )
    return files if use_unicode else files._then("map", lambda file: tuple(map(str.encode, file)))


@operation
def binaryFiles(
    self: SparkContext, path: Path, minPartitions: int | None = None
) -> RDD[tuple[str, bytes]]:
    """Each file as its URL and its bytes."""
    return RDD(self, self._engine.binary_files(_input(path, minPartitions)))


@operation
def binaryRecords(self: SparkContext, path: Path, recordLength: int) -> RDD[bytes]:
    """The records of files in which each has the same length."""
    return RDD(self, self._engine.binary_records(_input(path), recordLength))


@operation
def pickleFile(self: SparkContext, name: Path, minPartitions: int | None = None) -> RDD[Any]:
    """The rows that `RDD.saveAsPickleFile` saved, with a partition for each file."""
    return RDD(self, self._engine.object_file(_input(name)))


def _input(
    path: Path,
    partitions: int | None = None,
    encoding: str | None = None,
    errors: str | None = None,
) -> tuple[Path, int | None, str | None, str | None]:
    if not isinstance(path, str | os.PathLike):
        raise PySparkTypeError(f"a path is needed, not {path!r:.80}. Join several with commas")
    return path, partitions, encoding, errors


def _numbers(bounds: tuple[int, int, int]) -> Iterable[Any]:
    return builtins.range(*bounds)
