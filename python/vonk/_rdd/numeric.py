"""Sums, extremes, statistics and histograms."""

from __future__ import annotations

import builtins
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from vonk._native import tally
from vonk._rdd.actions import at_least_one, summaries
from vonk._rdd.typing import T
from vonk._scopes import operation
from vonk.errors import PySparkTypeError, PySparkValueError
from vonk.statcounter import StatCounter

if TYPE_CHECKING:
    from vonk.rdd import RDD


class BoundedFloat(float):
    """A result with its bounds. vonk always finishes the job, so its own are exact."""

    confidence: float
    low: float
    high: float

    def __new__(cls, mean: float, confidence: float, low: float, high: float) -> BoundedFloat:
        bounded = super().__new__(cls, mean)
        bounded.confidence, bounded.low, bounded.high = confidence, low, high
        return bounded


def _exactly(value: float) -> BoundedFloat:
    return BoundedFloat(value, 1.0, value, value)


def _go_on_summing(total: Any, row: Any, rest: Iterator[Any]) -> Any:
    return builtins.sum(itertools.chain([row], rest), total)


@operation
def sum(self: RDD[Any]) -> Any:
    """The sum of the rows."""
    return builtins.sum(self._then("sum", _go_on_summing).collect())


@operation
def min(self: RDD[T], key: Callable[[T], Any] | None = None) -> T:
    """The least row."""
    return at_least_one(self.takeOrdered(1, key), "min")[0]


@operation
def max(self: RDD[T], key: Callable[[T], Any] | None = None) -> T:
    """The greatest row."""
    return at_least_one(self.top(1, key), "max")[0]


@operation
def stats(self: RDD[Any]) -> StatCounter:
    """The count, mean, spread and extremes, in one pass."""
    partials = summaries(self, lambda rows: StatCounter()._merge_all(rows)).collect()
    return functools.reduce(StatCounter.mergeStats, partials, StatCounter())


@operation
def mean(self: RDD[Any]) -> float:
    """The mean of the rows."""
    return self.stats().mean()


@operation
def variance(self: RDD[Any]) -> float:
    """The variance of a whole population."""
    return self.stats().variance()


@operation
def sampleVariance(self: RDD[Any]) -> float:
    """The variance as estimated from a sample."""
    return self.stats().sampleVariance()


@operation
def stdev(self: RDD[Any]) -> float:
    """The standard deviation of a whole population."""
    return self.stats().stdev()


@operation
def sampleStdev(self: RDD[Any]) -> float:
    """The standard deviation as estimated from a sample."""
    return self.stats().sampleStdev()


@operation
def histogram(self: RDD[Any], buckets: int | Sequence[Any]) -> tuple[Sequence[Any], list[int]]:
    """The edges and counts of so many equal buckets, or of those between the edges given.

    Each bucket has its lower edge, and the last has both. `None` and NaN are not counted.
    """
    known = self.filter(lambda row: row is not None and row == row)
    if not isinstance(buckets, int | list | tuple):
        raise PySparkTypeError("buckets must be a number, a list or a tuple")
    edges = buckets
    if isinstance(edges, int):
        edges = _equal_edges(known, edges)
    elif len(edges) < 2 or None in edges or not all(a < b for a, b in itertools.pairwise(edges)):
        raise PySparkValueError(f"a histogram needs two or more rising edges, not {edges}")
    partials = summaries(known, lambda rows: tally(edges, rows)).collect()
    return edges, list(map(builtins.sum, zip([0] * (len(edges) - 1), *partials)))


def _equal_edges(rdd: RDD[Any], buckets: int) -> list[Any]:
    """PySpark's edges, in the arithmetic of the rows' own type."""
    if buckets < 1:
        raise PySparkValueError(f"a histogram needs at least 1 bucket, not {buckets}")

    def ends(rows: Iterator[Any]) -> Iterator[Any]:
        found: list[Any] = []
        while some := list(itertools.islice(rows, 4096)):
            found = [builtins.min(found + some), builtins.max(found + some)]
        yield from found

    found = at_least_one(rdd.mapPartitions(ends).collect(), "histogram")
    low, high = builtins.min(found), builtins.max(found)
    if low == high or buckets == 1:
        return [low, high]
    width = (high - low) / buckets
    if math.isinf(width):
        raise PySparkValueError(f"{low} to {high} cannot be cut into equal buckets")
    # Whole numbers stay whole where they can.
    width = int(width) if int(width) * buckets == high - low else width
    return [low + index * width for index in range(buckets)] + [high]


@operation
def countApprox(self: RDD[T], timeout: int, confidence: float = 0.95) -> int:
    """The exact count, however long it takes."""
    return self.count()


@operation
def sumApprox(self: RDD[Any], timeout: int, confidence: float = 0.95) -> BoundedFloat:
    """The exact sum, however long it takes."""
    return _exactly(self.map(float).sum())


@operation
def meanApprox(self: RDD[Any], timeout: int, confidence: float = 0.95) -> BoundedFloat:
    """The exact mean, however long it takes."""
    return _exactly(self.map(float).mean())


@operation
def countApproxDistinct(self: RDD[T], relativeSD: float = 0.05) -> int:
    """About how many different rows there are, by HyperLogLog, with that standard error."""
    rdd = self._afresh()
    with self.ctx._job():
        return rdd._native.count_approx_distinct(relativeSD)
