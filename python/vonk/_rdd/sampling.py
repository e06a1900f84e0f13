"""Random samples. With a seed, those without replacement pick the rows that PySpark picks."""

from __future__ import annotations

import bisect
import collections
import itertools
import math
import operator
import random
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from vonk._rdd.typing import K, T, V
from vonk._scopes import operation
from vonk.errors import PySparkValueError

if TYPE_CHECKING:
    from vonk.rdd import RDD

# So many positions would not fit in the driver's memory anyway.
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


def _repeat(rows: Iterator[T], means: Iterator[float], generator: random.Random) -> Iterator[T]:
    """Each row is a stretch of time, given once for each event of a Poisson process in it."""
    wait, lot, log = generator.expovariate(1.0), generator.random, math.log
    for row, mean in zip(rows, means):
        wait -= mean
        while wait < 0.0:
            yield row
            wait -= log(1.0 - lot())


def _sample(
    self: RDD[T], with_replacement: bool, fraction: float | Mapping[Any, float], seed: int | None
) -> RDD[T]:
    """`fraction` is that of all rows, or has one for each key."""
    fixed = _fixed(seed)

    def draw(partition: int, rows: Iterator[Any]) -> Iterator[T]:
        generator = _generator(fixed, partition)
        fractions: Iterator[float]
        if isinstance(fraction, Mapping):
            rows, pairs = itertools.tee(rows)
            fractions = map(fraction.__getitem__, map(operator.itemgetter(0), pairs))
        else:
            fractions = itertools.repeat(fraction)
        if with_replacement:
            return _repeat(rows, fractions, generator)
        lots = itertools.starmap(generator.random, itertools.repeat(()))
        return itertools.compress(rows, map(operator.lt, lots, fractions))

    return self.mapPartitionsWithIndex(draw, True)


def _length(rows: Iterator[object]) -> Iterator[int]:
    last = collections.deque(enumerate(rows, 1), maxlen=1)
    yield last[0][0] if last else 0


def _check(*fractions: float) -> None:
    if not all(0 <= fraction < math.inf for fraction in fractions):
        raise PySparkValueError(f"fractions and weights must be 0 or more, not {fractions}")


@operation
def sample(self: RDD[T], withReplacement: bool, fraction: float, seed: int | None = None) -> RDD[T]:
    """Gives each row on average `fraction` times; without replacement, at most once."""
    _check(fraction)
    return _sample(self, withReplacement, fraction, seed)


@operation
def sampleByKey(
    self: RDD[tuple[K, V]],
    withReplacement: bool,
    fractions: Mapping[K, float],
    seed: int | None = None,
) -> RDD[tuple[K, V]]:
    """Like `sample`, with a fraction for each key."""
    _check(*fractions.values())
    return _sample(self, withReplacement, fractions, seed)


@operation
def randomSplit(self: RDD[T], weights: Sequence[float], seed: int | None = None) -> list[RDD[T]]:
    """Deals each row to exactly one of several RDDs, with chances in proportion to `weights`."""
    _check(*weights)
    fixed, edges = _fixed(seed), [0, *itertools.accumulate(weights)]
    if edges[-1] == 0:
        raise PySparkValueError("the weights cannot all be zero")

    def between(low: float, high: float) -> RDD[T]:
        def draw(partition: int, rows: Iterator[T]) -> Iterator[T]:
            lot = _generator(fixed, partition).random
            return (row for row in rows if low <= lot() < high)

        return self.mapPartitionsWithIndex(draw, True)

    return [between(low / edges[-1], high / edges[-1]) for low, high in itertools.pairwise(edges)]


@operation
def takeSample(self: RDD[T], withReplacement: bool, num: int, seed: int | None = None) -> list[T]:
    """Exactly `num` random rows in random order; without replacement, all if there are fewer."""
    if num < 0:
        raise ValueError("Sample size cannot be negative")
    if num > _LARGEST_SAMPLE:
        raise ValueError(f"Sample size cannot be greater than {_LARGEST_SAMPLE}")
    sizes = self.mapPartitions(_length).collect()
    starts, generator = [0, *itertools.accumulate(sizes)], random.Random(seed)
    everything = range(starts[-1])
    if withReplacement and everything:
        positions = generator.choices(everything, k=num)
    else:
        positions = generator.sample(everything, min(num, len(everything)))
    wanted = collections.defaultdict(set)
    for position in positions:
        wanted[bisect.bisect_right(starts, position) - 1].add(position)

    def pick(partition: int, rows: Iterator[T]) -> Iterator[tuple[int, Any]]:
        before = starts[partition] - 1
        for position in sorted(wanted[partition]):
            yield from (
                (position, row)
                for row in itertools.islice(rows, position - before - 1, position - before)
            )
            before = position

    found = dict(self.mapPartitionsWithIndex(pick)._collect(sorted(wanted)))
    return [found[position] for position in positions if position in found]
