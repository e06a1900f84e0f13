"""Counts the words of INPUT, which have commas between them, and saves the counts in OUTPUT."""

import sys

from pyspark import SparkContext

source, output = sys.argv[1:]
with SparkContext(appName="WordCount") as sc:
    words = sc.textFile(source).flatMap(lambda line: line.split(","))
    counts = words.map(lambda word: (word, 1)).reduceByKey(lambda a, b: a + b)
    commonest_first = counts.sortBy(lambda pair: pair[1], ascending=False)
    commonest_first.map(lambda pair: f"({pair[0]},{pair[1]})").saveAsTextFile(output)
