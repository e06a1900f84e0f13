"""Random samples. With a seed, an RDD sampled without replacement has the rows of PySpark's."""

from __future__ import annotations

import random
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from vonk._native import Sample, check_fraction, oversample, split_weights
from vonk._rdd.typing import K, T, V
from vonk._scopes import operation

if TYPE_CHECKING:
    from vonk.rdd import RDD

# So many rows would not fit in the driver's memory anyway.
_LARGEST_SAMPLE = 2**40


def _fixed(seed: int | None) -> int:
    """The seed is chosen once, so that a partition that is computed again gives the same rows."""
    return random.randint(0, sys.maxsize) if seed is None else int(seed)


def _generator(seed: int, partition: int) -> random.Random:
    generator = random.Random(seed ^ partition)
    # PySpark spends these draws, to part the streams of seeds that lie close together.
    for _ in range(10):
        generator.randint(0, 1)
    return generator


def _sample(
    self: RDD[T],
    with_replacement: bool,
    share: float | Mapping[Any, float] | tuple[float, float],
    seed: int,
) -> RDD[T]:
    """`share` is the fraction of all rows, that of each key, or a range of draws."""

    def draw(partition: int, rows: Iterator[T]) -> Iterator[T]:
        return Sample(rows, _generator(seed, partition).random, with_replacement, share)

    return self.mapPartitionsWithIndex(draw, True)


@operation
def sample(self: RDD[T], withReplacement: bool, fraction: float, seed: int | None = None) -> RDD[T]:
    """Gives each row on average `fraction` times; without replacement, at most once."""
    check_fraction(bool(withReplacement), fraction)
    return _sample(self, bool(withReplacement), fraction, _fixed(seed))


@operation
def sampleByKey(
    self: RDD[tuple[K, V]],
    withReplacement: bool,
    fractions: Mapping[K, float],
    seed: int | None = None,
) -> RDD[tuple[K, V]]:
    """Like `sample`, with a fraction for each key."""
    for fraction in fractions.values():
        check_fraction(bool(withReplacement), fraction)
    return _sample(self, bool(withReplacement), fractions, _fixed(seed))


@operation
def randomSplit(self: RDD[T], weights: Sequence[float], seed: int | None = None) -> list[RDD[T]]:
    """Deals each row to exactly one of several RDDs, with chances in proportion to `weights`."""
    fixed = _fixed(seed)
    return [_sample(self, False, draws, fixed) for draws in split_weights(list(weights))]


@operation
def takeSample(self: RDD[T], withReplacement: bool, num: int, seed: int | None = None) -> list[T]:
    """Exactly `num` random rows in random order; without replacement, all if there are fewer."""
    if num < 0:
        raise ValueError("Sample size cannot be negative")
    if num > _LARGEST_SAMPLE:
        raise ValueError(f"Sample size cannot be greater than {_LARGEST_SAMPLE}")
    fixed = _fixed(seed)

    def draw(fraction: float, attempt: int) -> list[T]:
        return self.sample(withReplacement, fraction, fixed + attempt).collect()

    rows = oversample(bool(withReplacement), num, self.count, draw)
    # PySpark shuffles with the seed itself, and so with the numbers that chose the first rows.
    random.Random(f"shuffle {fixed}").shuffle(rows)
    return rows[:num]
