"""Every source, transformation, action and sink: DATA OUTPUT ROWS ONLY. Both engines run this."""

import collections
import itertools
import json
import sys
import time
from operator import add

import numpy as np
from pyspark import SparkContext, StorageLevel

data, output, rows, only = sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4]
keys, sc = rows // 10, SparkContext(appName="operators")
Wide = collections.namedtuple(
    "Wide", "id parent created updated price tax weight is_open is_paid name city note"
)


def case(name, work):
    if only in name:
        started = time.perf_counter()
        answer = int(work())
        print(json.dumps([name, time.perf_counter() - started, answer]), flush=True)


def held(rdd):
    rdd.cache().count()
    return rdd


def shuffled(partitions):
    return sc.range(rows, numSlices=partitions).map(lambda n: n * 7919 % rows)


def total(pairs):
    return pairs.map(sum).sum()


def about(count, wanted):
    return abs(count - wanted) < wanted / 5


def twice(rdd, mark):
    mark(rdd)
    return rdd.sum() + rdd.sum()


def ordered(rdd):
    """The number of rows, if all are in order."""

    def span(rows):
        rows = list(rows)
        return [(rows[0], rows[-1], len(rows))] if rows and rows == sorted(rows) else []

    spans = rdd.mapPartitions(span).collect()
    return all(a[1] <= b[0] for a, b in itertools.pairwise(spans)) * sum(s[2] for s in spans)


def text(name):
    return sc.textFile(f"{data}/{name}").map(len).sum()


def saved(name, codec=None):
    lines.saveAsTextFile(f"{output}/{name}", codec)
    return len(sc.textFile(f"{output}/{name}/part-00000*").first())


def pickled():
    pairs.saveAsPickleFile(f"{output}/saved")
    return sc.pickleFile(f"{output}/saved/part-00000").first()[1]


def looked_up():
    table = sc.broadcast(everything)
    return numbers.map(lambda n: table.value[n]).sum()


def accumulated():
    accumulator = sc.accumulator(0)
    numbers.foreach(lambda n: accumulator.add(n))
    return accumulator.value


def appended(items, item):
    items.append(item)
    return items


numbers = held(shuffled(2))
evens, floats = held(numbers.map(lambda n: n * 2)), held(numbers.map(float))
pairs = held(numbers.map(lambda n: (n % keys, n)))
others = held(sc.range(keys // 2, keys * 3 // 2, numSlices=2).map(lambda key: (key, key % 7)))
lines, everything, half = held(sc.textFile(f"{data}/lines.txt")), list(range(rows)), rows // 2
sc.setCheckpointDir(f"{output}/checkpoints")
pairs.saveAsPickleFile(f"{output}/objects")

CASES = {
    "parallelize": lambda: sc.parallelize(everything).sum(),
    "range": lambda: sc.range(rows).sum(),
    "textFile": lambda: text("lines.txt"),
    "textFile, gzip": lambda: text("lines.txt.gz"),
    "textFile, many small files": lambda: text("many"),
    "wholeTextFiles": lambda: sc.wholeTextFiles(f"{data}/many").values().map(len).sum(),
    "binaryFiles": lambda: sc.binaryFiles(f"{data}/many").values().map(len).sum(),
    "binaryRecords": lambda: sc.binaryRecords(f"{data}/lines.txt", 10).map(lambda r: r[0]).sum(),
    "pickleFile": lambda: total(sc.pickleFile(f"{output}/objects")),
    "map": lambda: numbers.map(lambda n: n + 1).sum(),
    "filter": lambda: numbers.filter(lambda n: n % 3 == 0).sum(),
    "flatMap": lambda: numbers.flatMap(lambda n: (n, 1)).sum(),
    "flatMap, words": lambda: lines.flatMap(lambda line: line.split()).count(),
    "mapPartitions": lambda: numbers.mapPartitions(lambda rows: (n + 1 for n in rows)).sum(),
    "mapPartitionsWithIndex": lambda: numbers.mapPartitionsWithIndex(
        lambda at, rows: (n + at for n in rows)
    ).sum(),
    "glom": lambda: numbers.glom().map(len).sum(),
    "keyBy": lambda: total(numbers.keyBy(lambda n: n % 9)),
    "union": lambda: numbers.union(evens).sum(),
    "distinct": lambda: pairs.keys().distinct().sum(),
    "intersection": lambda: numbers.intersection(evens).sum(),
    "subtract": lambda: numbers.subtract(evens).sum(),
    "cartesian": lambda: total(others.keys().cartesian(sc.range(10))),
    "coalesce": lambda: numbers.coalesce(1).sum(),
    "repartition": lambda: numbers.repartition(4).sum(),
    "sample": lambda: numbers.sample(False, 0.5, 1).count(),
    "sample, with replacement": lambda: about(numbers.sample(True, 0.5, 1).count(), half),
    "randomSplit": lambda: numbers.randomSplit([1, 1], 1)[0].count(),
    "zip": lambda: total(numbers.zip(evens)),
    "zipWithIndex": lambda: numbers.zipWithIndex().map(lambda row: row[0] ^ row[1]).sum(),
    "zipWithUniqueId": lambda: numbers.zipWithUniqueId().map(lambda row: row[0] ^ row[1]).sum(),
    "groupBy": lambda: numbers.groupBy(lambda n: n % 100).map(lambda g: g[0] * len(g[1])).sum(),
    "sortBy": lambda: ordered(numbers.sortBy(lambda n: -n).map(lambda n: -n)),
    "pipe": lambda: lines.pipe("cat").count(),
    "keys and values": lambda: pairs.keys().sum() + pairs.values().sum(),
    "mapValues": lambda: total(pairs.mapValues(lambda n: n + 1)),
    "flatMapValues": lambda: total(pairs.flatMapValues(lambda n: (n, 1))),
    "partitionBy": lambda: total(pairs.partitionBy(4)),
    "reduceByKey": lambda: total(pairs.reduceByKey(add)),
    "reduceByKeyLocally": lambda: len(pairs.reduceByKeyLocally(add)),
    "foldByKey": lambda: total(pairs.foldByKey(0, add)),
    "aggregateByKey": lambda: total(pairs.aggregateByKey(0, lambda count, _: count + 1, add)),
    "combineByKey": lambda: total(pairs.combineByKey(lambda n: [n], appended, add).mapValues(len)),
    "groupByKey": lambda: total(pairs.groupByKey().mapValues(sum)),
    "cogroup": lambda: total(pairs.cogroup(others).mapValues(lambda g: len(g[0]) * len(g[1]))),
    "groupWith": lambda: pairs.groupWith(others, others).count(),
    "join": lambda: total(pairs.join(others).values()),
    "leftOuterJoin": lambda: pairs.leftOuterJoin(others).count(),
    "rightOuterJoin": lambda: pairs.rightOuterJoin(others).count(),
    "fullOuterJoin": lambda: pairs.fullOuterJoin(others).count(),
    "subtractByKey": lambda: total(pairs.subtractByKey(others)),
    "sampleByKey": lambda: (
        numbers.keyBy(lambda n: n % 2).sampleByKey(False, {0: 0.25, 1: 0.75}, 1).count()
    ),
    "sortByKey": lambda: ordered(pairs.sortByKey().keys()),
    "repartitionAndSortWithinPartitions": lambda: total(
        pairs.repartitionAndSortWithinPartitions(2)
    ),
    "cache": lambda: twice(numbers.map(abs), lambda rdd: rdd.cache()),
    "persist, on disk": lambda: twice(
        numbers.map(abs), lambda rdd: rdd.persist(StorageLevel.DISK_ONLY)
    ),
    "checkpoint": lambda: twice(numbers.map(abs), lambda rdd: rdd.checkpoint()),
    "localCheckpoint": lambda: twice(numbers.map(abs), lambda rdd: rdd.localCheckpoint()),
    "broadcast": looked_up,
    "foreach, with an accumulator": accumulated,
    "collect": lambda: len(pairs.collect()),
    "collectAsMap": lambda: len(pairs.collectAsMap()),
    "toLocalIterator": lambda: sum(numbers.toLocalIterator()),
    "take": lambda: sum(numbers.take(100)),
    "first and isEmpty": lambda: numbers.first() + numbers.isEmpty(),
    "count": numbers.count,
    "reduce": lambda: numbers.reduce(add),
    "fold": lambda: numbers.fold(0, add),
    "aggregate": lambda: numbers.aggregate(0, lambda count, _: count + 1, add),
    "treeReduce": lambda: numbers.treeReduce(add),
    "treeAggregate": lambda: numbers.treeAggregate(0, add, add),
    "sum": floats.sum,
    "min and max": lambda: numbers.min() + numbers.max(),
    "top": lambda: sum(numbers.top(100)),
    "takeOrdered": lambda: sum(numbers.takeOrdered(100)),
    "takeSample": lambda: len(numbers.takeSample(False, 100, 1)),
    "countByKey": lambda: len(pairs.countByKey()),
    "countByValue": lambda: len(pairs.keys().countByValue()),
    "countApproxDistinct": lambda: about(numbers.countApproxDistinct(0.02), rows),
    "stats": floats.stdev,
    "histogram": lambda: floats.histogram(20)[1][3],
    "lookup": lambda: sum(pairs.lookup(7)),
    "foreachPartition": lambda: numbers.foreachPartition(list) or 0,
    "runJob": lambda: sc.runJob(numbers, lambda rows: [len(list(rows))], [1])[0],
    "saveAsTextFile": lambda: saved("text"),
    "saveAsTextFile, gzip": lambda: saved("gzip", "org.apache.hadoop.io.compress.GzipCodec"),
    "saveAsPickleFile": pickled,
}


def wide(n):
    figures = n, n // 2, n + 1_700_000_000, n + 1_800_000_000, n / 4, n / 20, 1.5
    return Wide(*figures, n % 2 == 0, True, f"name{n}", f"city{n % 99}", None)


def shaped(change, partitions=2):
    return shuffled(partitions).map(lambda n: change(n % keys, n))


SHAPES = {
    "long keys": shaped(lambda key, n: (f"{key}{'-and-so-on' * 20}", n)),
    "shared prefixes": shaped(
        lambda key, n: (f"https://www.example.org/catalogue/items/by-id/{key}", n)
    ),
    "strings": shaped(lambda key, n: (f"user{key}", f"v{n}")),
    "tuple keys": shaped(lambda key, n: ((key % 100, key // 100), n)),
    "distinct keys": shaped(lambda key, n: (n, key)),
    "one hot key": shaped(lambda key, n: (0 if n % 10 else key, n)),
    "sorted input": sc.range(rows, numSlices=2).map(lambda n: (n // 10, n)),
    "wide records": shaped(lambda key, n: (key, wide(n))),
    "JSON values": shaped(
        lambda key, n: (key, {"id": n, "tags": ["a", "b"], "owner": {"name": f"n{n}"}})
    ),
    "arrays": shaped(lambda key, n: (key, np.full(16, float(n)))),
    "200 partitions": shaped(lambda key, n: (key, n), 200),
}


def primitives(shape, rdd):
    work = {
        "combine": lambda: rdd.reduceByKey(lambda _, later: later).count(),
        "group": lambda: rdd.groupByKey().map(lambda row: len(row[1]) ** 2).sum(),
        "join": lambda: rdd.join(distinct).map(lambda row: row[1][1]).sum(),
        "sort": lambda: ordered(rdd.sortByKey().keys()),
    }
    if any(only in f"{name}, {shape}" for name in work):
        distinct = held(held(rdd).keys().distinct().map(lambda key: (key, 1)))
        for name, run in work.items():
            case(f"{name}, {shape}", run)
        rdd.unpersist()
        distinct.unpersist()


for name, work in CASES.items():
    case(name, work)
for shape, rdd in SHAPES.items():
    primitives(shape, rdd)
