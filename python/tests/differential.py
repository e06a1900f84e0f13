"""Runs seeded random pipelines on whichever engine `pyspark` is, and prints each result."""

import dataclasses
import random
import sys
from collections import namedtuple
from decimal import Decimal
from operator import add

from pyspark import SparkContext

Point = namedtuple("Point", "x y")


@dataclasses.dataclass
class Box:
    content: object


KEYS = [
    None,
    0,
    -1,
    7,
    2**70,
    0.5,
    "",
    "a",
    "世界",
    b"a",
    (1, "a"),
    (None, (2,)),
    Decimal("1.5"),
    Point(3, 4),
    frozenset([1]),
]
VALUES = [
    *KEYS,
    True,
    1.0,
    -0.0,
    "\ud800",
    [],
    [1, [None]],
    {"k": (1,)},
    {3},
    Box([1]),
    1j,
    "x" * 200,
]


def text(value):
    """Shows exact types. The order within a group is not promised, so that is sorted."""
    if type(value).__name__ == "ResultIterable":
        return f"group{sorted(map(text, value))}"
    return f"({', '.join(map(text, value))})" if type(value) is tuple else ascii(value)


def source(sc, rng):
    rows = [(rng.choice(KEYS), rng.choice(VALUES)) for _ in range(rng.choice([0, 3, 25, 25]))]
    return sc.parallelize(rows, rng.randint(1, 3))


# These keep rows in an order that both engines promise.
NARROW = [
    lambda rdd, other: rdd.map(lambda row: (row[0], (row[1], 1))),
    lambda rdd, other: rdd.filter(lambda row: len(text(row)) % 3),
    lambda rdd, other: rdd.flatMap(lambda row: [row] * (len(text(row)) % 3)),
    lambda rdd, other: rdd.flatMapValues(lambda value: [value, None]),
    lambda rdd, other: rdd.mapValues(text).cache(),
    lambda rdd, other: rdd.keyBy(lambda row: len(text(row)) % 4),
    lambda rdd, other: rdd.union(other),
]
# These depend on which rows each partition has, and in what order.
PLACED = [
    lambda rdd: rdd.glom().map(lambda rows: (len(rows), text(tuple(rows)))),
    lambda rdd: rdd.mapPartitionsWithIndex(lambda index, rows: ((index, row) for row in rows)),
    lambda rdd: rdd.zipWithIndex().map(lambda row: row[::-1]),
    lambda rdd: rdd.zipWithUniqueId().map(lambda row: row[::-1]),
    lambda rdd: rdd.zip(rdd.map(text)).map(lambda row: row[::-1]),
    lambda rdd: rdd.sample(False, 0.5, 11),
    lambda rdd: rdd.randomSplit([1, 2], 5)[1],
    lambda rdd: (
        rdd.map(lambda row: (text(row), 1))
        .partitionBy(3)
        .mapPartitionsWithIndex(lambda at, rows: ((at, r) for r in rows))
    ),
]
WIDE = [
    lambda rdd, other: rdd.mapValues(lambda v: len(text(v))).reduceByKey(add),
    lambda rdd, other: rdd.mapValues(lambda v: len(text(v))).foldByKey(0, max, 2),
    lambda rdd, other: rdd.aggregateByKey([], lambda a, v: [*a, text(v)], add).mapValues(sorted),
    lambda rdd, other: rdd.groupByKey(),
    lambda rdd, other: rdd.groupBy(lambda row: len(text(row)) % 3, 2),
    lambda rdd, other: rdd.mapValues(text).distinct(),
    lambda rdd, other: rdd.join(other, 2),
    lambda rdd, other: rdd.leftOuterJoin(other, 2),
    lambda rdd, other: rdd.rightOuterJoin(other, 1),
    lambda rdd, other: rdd.fullOuterJoin(other, 2),
    lambda rdd, other: rdd.cogroup(other, 2),
    lambda rdd, other: rdd.groupWith(other, other.filter(lambda row: row[0])),
    lambda rdd, other: rdd.subtractByKey(other, 2),
    lambda rdd, other: rdd.keys().subtract(other.keys(), 2).keyBy(text),
    lambda rdd, other: rdd.keys().intersection(other.keys()).keyBy(text),
    lambda rdd, other: rdd.repartition(2).coalesce(1),
    lambda rdd, other: rdd.cartesian(other.keys().coalesce(1)).map(lambda row: row[::-1]),
]
ACTIONS = [
    lambda rdd: sorted(map(text, rdd.collect())),
    lambda rdd: sorted(map(text, rdd.toLocalIterator())),
    lambda rdd: rdd.sortBy(text, ascending=False, numPartitions=2).map(text).collect(),
    lambda rdd: rdd.map(lambda row: ((len(text(row)), text(row)), 0)).sortByKey().take(30),
    lambda rdd: (rdd.map(text).top(3), rdd.map(text).takeOrdered(9, key=lambda row: row[::-1])),
    lambda rdd: (
        sorted(map(text, rdd.countByKey().items())),
        rdd.map(text).map(len).histogram([0, 9, 20, 999]),
    ),
    lambda rdd: rdd.map(text).treeAggregate(
        [], lambda a, row: sorted([*a, row]), lambda a, b: sorted(a + b)
    ),
]


def main(pipelines):
    with SparkContext() as sc:
        for seed in range(pipelines):
            rng = random.Random(seed)
            rdd = rng.choice(NARROW)(source(sc, rng), source(sc, rng))
            if seed % 3 == 0:
                rdd = PLACED[seed // 3 % len(PLACED)](rdd)
            rdd = WIDE[seed % len(WIDE)](rdd, source(sc, rng))
            rdd = rng.choice(NARROW + WIDE)(rdd, source(sc, rng))
            print(seed, ascii(ACTIONS[seed % len(ACTIONS)](rdd)))


if __name__ == "__main__":
    main(int(sys.argv[1]))
