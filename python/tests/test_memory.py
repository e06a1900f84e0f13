"""Workers stay within the budget, whatever the rows are like."""

import os
import sys
from operator import add
from pathlib import Path

import numpy as np
import pytest
from conftest import VONK

from vonk import StorageLevel

MEGABYTE = 1 << 20

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


def peak_megabytes(sc):
    """Of the only worker."""
    status = Path(f"/proc/{sc.range(1).map(lambda _: os.getpid()).first()}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) // 1024


def small_then_large(number):
    return b"x" * (MEGABYTE if number >= 50_000 else 1)


@pytest.mark.parametrize(
    "job",
    [
        lambda rows: rows.persist(StorageLevel.DISK_ONLY).count(),
        lambda rows: rows.cache().count(),
        lambda rows: rows.repartition(1).count(),
        lambda rows: rows.keyBy(bool).aggregateByKey(0, lambda n, _: n + 1, add).values().sum(),
        lambda rows: rows.zipWithUniqueId().count(),
    ],
)
def test_large_rows_after_small_ones_come_in_short_batches(start, job):
    sc = start("local", **{"vonk.memory": "40m"})
    assert job(sc.range(50_400).map(small_then_large)) == 50_400
    assert peak_megabytes(sc) < 200


@pytest.mark.parametrize(
    "view",
    [
        lambda: np.ones(20_000)[:2],
        lambda: (np.ones(20_000).reshape(100, -1).T[0, :2], 1),
        lambda: np.frombuffer(b"x" * 160_000, count=2),
        lambda: np.array(["x" * 160_000 + str(os.getpid())], dtype=object),
    ],
)
def test_what_an_array_keeps_alive_counts(start, view):
    sc = start("local", **{"vonk.memory": "40m"})
    assert sc.range(2500).map(lambda n: (n, view())).reduceByKey(add).count() == 2500
    assert peak_megabytes(sc) < 200


def holding(data):
    return lambda: data


@pytest.mark.parametrize(
    "values",
    [
        lambda: np.split(np.ones(1 << 17), 64),
        lambda: [np.ones(1 << 17, dtype=[("x", "f8")])[0]],
        lambda: [holding(np.ones(1 << 17))],
    ],
)
def test_a_small_value_pays_for_the_megabyte_that_it_holds(start, values):
    sc = start("local", **{"vonk.memory": "40m"})
    numbered = sc.range(400).flatMap(lambda n: enumerate(values(), 1000 * n))
    firsts = numbered.filter(lambda row: row[0] % 1000 == 0)
    assert firsts.reduceByKey(lambda a, _: a).count() == 400
    assert peak_megabytes(sc) < 200


def test_totals_that_grow_suddenly_are_noticed(start):
    sc = start("local", **{"vonk.memory": "40m"})
    sizes = sc.range(20_400).map(lambda n: (n % 20_000, n // 20_000 * MEGABYTE))
    totals = sizes.aggregateByKey(b"", lambda total, size: total + b"x" * size, add)
    assert totals.values().map(len).sum() == 400 * MEGABYTE
    assert peak_megabytes(sc) < 250


@pytest.mark.parametrize(
    ("membership", "limit"),
    [("0::", "slurm/memory.max"), ("4:cpu,memory:", "memory/slurm/memory.limit_in_bytes")],
)
def test_a_nested_control_groups_limit_is_honoured(
    with_own_mounts, write, tmp_path, membership, limit
):
    write("groups/slurm/job/memory.max", "max\n")
    write(f"groups/{limit}", f"{4 * MEGABYTE}\n")
    write("cgroup", f"{membership}/slurm/job/task\n")
    script = write(
        "spill.py",
        """
        from pyspark import SparkContext
        sc = SparkContext("local")
        sc.range(200_000).groupBy(str).count()
        print("spilled" in sc.report())
        """,
    )
    pretend = 'mount --bind "$1/cgroup" /proc/$$/cgroup; mount --bind "$1/groups" /sys/fs/cgroup; '
    run = 'exec "$2" submit "$3"'
    printed = [with_own_mounts(own, tmp_path, VONK, script) for own in (run, pretend + run)]
    assert printed == ["False\n", "True\n"]
