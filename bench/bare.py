"""chain's and kmeans's functions with no engine, on two processes: WORKLOAD DATA OUTPUT SCALE."""

import json
import multiprocessing
import sys
import time
from pathlib import Path

import vonk

vonk.install()
import workloads  # noqa: E402

workload, data, _, scale = sys.argv[1:]


def chain(half):
    count = int(20e6 * float(scale))
    triple, keep, cut = (lambda n: n * 3), (lambda n: n % 7 < 3), (lambda n: n % 1000)
    total = 0
    for n in range(count * half // 2, count * (half + 1) // 2):
        n = triple(n)
        if keep(n):
            total += cut(n)
    return total


def kmeans(half):
    """Each process follows its own half, which is the same work."""
    nearest = workloads.nearest_by_dist if workload == "kmeans" else workloads.nearest_by_loops
    lines = Path(data, "few-points.txt").read_text().splitlines()[half::2]
    points = [[float(x) for x in line.split()] for line in lines]
    centers = points[:16]
    for _ in range(10):
        sums = {}
        for point in points:
            center, value = nearest(centers, point), (point, 1)
            sums[center] = workloads.plus(sums[center], value) if center in sums else value
        for center, (total, count) in sums.items():
            centers[center] = [x / count for x in total]
    return 0


if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool:
        started = time.perf_counter()
        total = sum(pool.map(chain if workload == "chain" else kmeans, range(2)))
        print(json.dumps({"seconds": time.perf_counter() - started, "answer": [total]}))
