"""The Python side of the benchmark: WORKLOAD DATA OUTPUT SCALE. Both engines run this script."""

import json
import math
import shutil
import sys
import time
from operator import add

from pyspark import SparkContext


def order(line):
    _, user, cents = line.split(",")
    return int(user), int(cents)


def wordcount(sc, data, output, scale):
    counts = sc.textFile(data).flatMap(lambda line: line.split(",")).map(lambda word: (word, 1))
    counts = counts.reduceByKey(lambda a, b: a + b).sortBy(lambda pair: pair[1], ascending=False)
    counts.map(lambda pair: f"({pair[0]},{pair[1]})").saveAsTextFile(output)
    return []


def chain(sc, data, output, scale):
    numbers = sc.range(int(20e6 * scale))
    return [numbers.map(lambda n: n * 3).filter(lambda n: n % 7 < 3).map(lambda n: n % 1000).sum()]


def sort(sc, data, output, scale):
    sc.textFile(f"{data}/records.txt").sortBy(lambda line: line[:10]).saveAsTextFile(output)
    return []


def join(sc, data, output, scale):
    users = sc.textFile(f"{data}/users.txt").map(lambda line: line.split(","))
    countries = users.map(lambda fields: (int(fields[0]), fields[2]))
    joined = sc.textFile(f"{data}/orders.txt").map(order).join(countries)
    totals = joined.map(lambda row: (row[1][1], row[1][0])).reduceByKey(add)
    return [total for _, total in sorted(totals.collect())]


def group(sc, data, output, scale):
    groups = sc.textFile(f"{data}/orders.txt").map(order).groupByKey()
    return [groups.map(lambda row: sorted(row[1])[len(row[1]) // 2]).sum()]


def pagerank(sc, data, output, scale):
    def shares(row):
        targets, rank = row[1]
        share = rank / len(targets)
        return [(target, share) for target in targets]

    edges = sc.textFile(f"{data}/edges.txt").map(lambda line: tuple(map(int, line.split())))
    links = edges.groupByKey().cache()
    ranks = links.mapValues(lambda _: 1.0)
    for _ in range(10):
        sums = links.join(ranks).flatMap(shares).reduceByKey(add)
        ranks = sums.mapValues(lambda total: 0.15 + 0.85 * total)
    return [ranks.values().map(lambda rank: rank * rank).sum()]


def nearest_by_dist(centers, point):
    return min(range(len(centers)), key=lambda index: math.dist(centers[index], point))


def nearest_by_loops(centers, point):
    best, least = 0, math.inf
    for index, center in enumerate(centers):
        distance = 0.0
        for a, b in zip(center, point):
            distance += (a - b) * (a - b)
        if distance < least:
            best, least = index, distance
    return best


def plus(a, b):
    return [x + y for x, y in zip(a[0], b[0])], a[1] + b[1]


def kmeans_loops(sc, data, output, scale):
    return kmeans(sc, data, output, scale, nearest_by_loops)


def kmeans(sc, data, output, scale, nearest=nearest_by_dist):
    def assign(point):
        return nearest(centers, point), (point, 1)

    lines = sc.textFile(f"{data}/few-points.txt")
    points = lines.map(lambda line: [float(x) for x in line.split()]).cache()
    centers = points.take(16)
    for _ in range(10):
        for center, (total, count) in points.map(assign).reduceByKey(plus).collect():
            centers[center] = [x / count for x in total]
    return [x for center in centers for x in center]


def tiny(sc, data, output, scale):
    for _ in range(20):
        sums = sc.parallelize(range(1000), 4).map(lambda n: (n % 10, n)).reduceByKey(add).collect()
    return [total for _, total in sorted(sums)]


def hello(sc, data, output, scale):
    return [sc.parallelize(range(100)).count()]


def large_sort(sc, data, output, scale):
    def totals(rows):
        count, total, last = 0, 0, ""
        for key, payload in rows:
            assert last <= key, "a partition is out of order"
            count, total, last = count + 1, total + int(payload[:10]), key
        yield count, total

    pairs = sc.textFile(data).map(lambda line: tuple(line.split("\t")))
    return [sum(column) for column in zip(*pairs.sortByKey().mapPartitions(totals).collect())]


def large_group(sc, data, output, scale):
    groups = sc.textFile(data).map(lambda line: tuple(line.split("\t"))).groupByKey()
    totals = groups.map(lambda row: (1, sum(int(payload[:10]) for payload in row[1])))
    return totals.reduce(lambda a, b: (a[0] + b[0], a[1] + b[1]))


if __name__ == "__main__":
    workload, data, output, scale = sys.argv[1:]
    with SparkContext(appName=workload) as context:
        # Neither engine's start-up is part of a job's time.
        if workload != "hello":
            context.parallelize(range(100)).count()
        times = []
        for _ in range(int(context.getConf().get("spark.bench.rounds", "1"))):
            shutil.rmtree(output, ignore_errors=True)
            started = time.perf_counter()
            answer = globals()[workload.replace("-", "_")](context, data, output, float(scale))
            times.append(time.perf_counter() - started)
        print(json.dumps({"seconds": min(times), "answer": answer}))
