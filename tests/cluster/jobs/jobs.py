"""`jobs.py JOB INPUT OUTPUT GATE`: what `main.rs` does, as a PySpark script."""

import sys
import time
from operator import add
from pathlib import Path

from pyspark import SparkContext

job, source, output, gate = sys.argv[1:]
sc = SparkContext()


def gated(rows):
    for number, row in enumerate(rows):
        while number == 0 and not Path(gate, "open").exists():
            Path(gate, "reached").touch()
            time.sleep(0.02)
        yield row


def read(name):
    return sc.textFile(f"{source}/{name}", 6)


def pairs(name):
    return read(name).map(lambda line: tuple(line.split(" ")))


def shares(row):
    _, (targets, rank) = row
    return [(target, rank // len(targets)) for target in targets]


if job == "wordcount":
    words = read("text").flatMap(str.split).map(lambda word: (word, 1))
    totals = words.reduceByKey(add).mapPartitions(gated)
elif job == "join":
    joined = pairs("orders").join(pairs("users")).mapPartitions(gated)
    totals = joined.map(lambda row: (row[1][1], int(row[1][0]))).reduceByKey(add)
else:
    links = pairs("links").groupByKey().cache()
    totals = links.mapValues(lambda _: 1_000_000)
    for step in range(3):
        received = links.join(totals).flatMap(shares).reduceByKey(add)
        totals = received.mapValues(lambda total: 150_000 + total * 85 // 100)
        totals = totals.mapPartitions(gated) if step == 1 else totals
totals.sortByKey().map(lambda row: "{} {}".format(*row)).saveAsTextFile(output)
