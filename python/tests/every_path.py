"""A short program through each place where the extension is unsafe, for valgrind to watch."""

import contextlib
from operator import add

from vonk import SparkConf, SparkContext
from vonk.errors import JobError


def tally(counts, word):
    counts[word] = counts.get(word, 0) + 1
    # This overflows now and then, after the change.
    counts["size"] = counts.get("size", 1) % 2**40 * 2**30 + 1
    return counts


with SparkContext("local", conf=SparkConf().set("vonk.python.native", "verify")) as sc:
    texts = [f"{n % 7} {'long ' * n}é" for n in range(40)]
    words = sc.parallelize(texts, 2).flatMap(str.split).filter(lambda word: word != "long")
    pairs = words.keyBy(lambda word: (word, frozenset(word))).mapValues(lambda word: [word, None])
    lengths = pairs.reduceByKey(add).mapValues(len).cache()
    joined = lengths.join(pairs.groupByKey()).flatMapValues(lambda sides: sides[1])
    assert joined.sortBy(lambda row: row[1][:1]).mapPartitions(list).count() == 80
    assert lengths.values().collect().count(80) == 1
    with contextlib.suppress(JobError):
        words.map(int).mapPartitions(list).count()
    known = {"é": [1, 2]}
    marked = words.map(lambda word: (len(known.get(word, ())), word * 9))
    assert marked.aggregateByKey({}, tally, lambda a, b: a | b).count() == 2
    assert sc.range(3000).filter(lambda n: n % 3).map(lambda n: n // 2).sum() == 1499500
    assert words.sample(True, 2.0, 1).distinct().count() == 8
