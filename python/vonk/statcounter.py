"""Running statistics."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable
from typing import Any


def _extreme(a: Any, b: Any, name: str) -> Any:
    """The `maximum` or `minimum`, which for arrays is taken item by item."""
    if hasattr(a, "shape") or hasattr(b, "shape"):
        import numpy

        return getattr(numpy, name)(a, b)
    return float(b if b != b or (b > a if name == "maximum" else b < a) else a)


class StatCounter:
    """The count, mean, spread and extremes of numbers, or of NumPy arrays."""

    def __init__(self, values: Iterable[float] | None = None) -> None:
        self.n = 0
        self.mu = 0.0
        # The sum of the squared distances from the mean.
        self.m2 = 0.0
        self.maxValue, self.minValue = -math.inf, math.inf
        for value in () if values is None else values:
            self.merge(value)

    def _absorb(
        self, count: int, mean: float, squares: float, least: float, most: float
    ) -> StatCounter:
        if count and not self.n:
            self.n, self.mu, self.m2 = count, mean + 0.0, squares
        elif count:
            distance, total = mean - self.mu, self.n + count
            self.m2 = self.m2 + squares + distance * distance * (self.n * count / total)
            self.mu, self.n = self.mu + distance * count / total, total
        if count:
            self.minValue = _extreme(self.minValue, least, "minimum")
            self.maxValue = _extreme(self.maxValue, most, "maximum")
        return self

    def merge(self, value: float) -> StatCounter:
        """Takes in one value."""
        return self._absorb(1, value, 0.0, value, value)

    def mergeStats(self, other: StatCounter) -> StatCounter:
        """Takes in all that `other` has seen."""
        return self._absorb(other.n, other.mu, other.m2, other.minValue, other.maxValue)

    def copy(self) -> StatCounter:
        """An independent copy."""
        return copy.deepcopy(self)

    def count(self) -> int:
        """How many values there are."""
        return self.n

    def mean(self) -> float:
        """Their mean."""
        return self.mu

    def sum(self) -> float:
        """Their sum."""
        return self.n * self.mu

    def min(self) -> float:
        """The least."""
        return self.minValue

    def max(self) -> float:
        """The greatest."""
        return self.maxValue

    def variance(self) -> float:
        """The variance of a whole population."""
        return self.m2 / self.n if self.n else math.nan

    def sampleVariance(self) -> float:
        """The variance as estimated from a sample."""
        return self.m2 / (self.n - 1) if self.n > 1 else math.nan

    def stdev(self) -> float:
        """The standard deviation of a whole population."""
        deviation: float = self.variance() ** 0.5
        return deviation

    def sampleStdev(self) -> float:
        """The standard deviation as estimated from a sample."""
        deviation: float = self.sampleVariance() ** 0.5
        return deviation

    def asDict(self, sample: bool = False) -> dict[str, float]:
        """All the figures. As in PySpark, the spread is a sample's unless `sample` is true."""
        return {
            "count": self.count(),
            "mean": self.mean(),
            "sum": self.sum(),
            "min": self.min(),
            "max": self.max(),
            "stdev": self.stdev() if sample else self.sampleStdev(),
            "variance": self.variance() if sample else self.sampleVariance(),
        }

    def __repr__(self) -> str:
        figures = self.n, self.mu, self.stdev(), self.max(), self.min()
        return "(count: {}, mean: {}, stdev: {}, max: {}, min: {})".format(*figures)
