"""A short program through each place where the extension is unsafe, for valgrind to watch."""

import contextlib
from operator import add

from vonk import SparkContext
from vonk.errors import JobError

with SparkContext("local") as sc:
    texts = [f"{n % 7} {'long ' * n}é" for n in range(40)]
    words = sc.parallelize(texts, 2).flatMap(str.split).filter(lambda word: word != "long")
    pairs = words.keyBy(lambda word: (word, frozenset(word))).mapValues(lambda word: [word, None])
    lengths = pairs.reduceByKey(add).mapValues(len).cache()
    joined = lengths.join(pairs.groupByKey()).flatMapValues(lambda sides: sides[1])
    assert joined.sortBy(lambda row: row[1][:1]).mapPartitions(list).count() == 80
    assert lengths.values().collect().count(80) == 1
    with contextlib.suppress(JobError):
        words.map(int).mapPartitions(list).count()
    assert words.sample(True, 2.0, 1).distinct().count() == 8
