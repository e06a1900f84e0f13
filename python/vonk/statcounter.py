"""Running statistics."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable

from vonk._native import add_to_stats, merge_stats

_State = tuple[int, float, float, float, float]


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

    def _merge_all(self, values: Iterable[float]) -> StatCounter:
        return self._become(add_to_stats(self._state(), iter(values)))

    def _state(self) -> _State:
        return self.n, self.mu, self.m2, self.minValue, self.maxValue

    def _become(self, state: _State) -> StatCounter:
        self.n, self.mu, self.m2, self.minValue, self.maxValue = state
        return self

    def merge(self, value: float) -> StatCounter:
        """Takes in one value."""
        return self._merge_all([value])

    def mergeStats(self, other: StatCounter) -> StatCounter:
        """Takes in all that `other` has seen."""
        return self._become(merge_stats(self._state(), other._state()))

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
