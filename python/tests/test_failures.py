import ctypes
import os
import signal
import sys
import threading
import time

import pytest

from vonk import BarrierTaskContext, SparkContext, SparkSession, TaskContext
from vonk.errors import JobError


def test_an_error_is_short_and_has_the_users_exception_as_its_cause(sc):
    class Refused(Exception):
        pass

    def check(n):
        if n == 3:
            raise Refused("three")

    rdd, line = sc.range(4, numSlices=4).map(abs).map(check), sys._getframe().f_lineno
    with pytest.raises(JobError) as failure:
        rdd.mapPartitions(list).count()
    first, *rest = str(failure.value).splitlines()
    assert first.startswith(f"map at {__file__}:{line} failed in partition 3:") and first.endswith(
        "Refused: three"
    )
    assert 'raise Refused("three")' in rest[2] and len(rest) <= 4
    assert isinstance(failure.value.__cause__, Refused)
    assert sc.range(4).count() == 4


@pytest.mark.parametrize("escape", [StopIteration, SystemExit, KeyboardInterrupt, GeneratorExit])
def test_nothing_that_a_function_raises_ends_a_partition_quietly(sc, escape):
    def leave(*arguments):
        raise escape

    def swallow(rows):
        try:
            return list(rows)
        except BaseException:
            return []

    rdd = sc.range(8, numSlices=2)
    pairs = rdd.keyBy(bool)
    jobs = [
        rdd.map(leave).count,
        rdd.filter(leave).sum,
        rdd.flatMap(leave).collect,
        rdd.mapPartitions(leave).collect,
        rdd.map(leave).mapPartitions(swallow).collect,
        pairs.flatMapValues(leave).collect,
        pairs.reduceByKey(leave).collect,
        rdd.sortBy(leave).collect,
        pairs.partitionBy(2, leave).collect,
        lambda: rdd.reduce(leave),
        lambda: rdd.fold(0, leave),
        lambda: rdd.foreach(leave),
        lambda: rdd.foreachPartition(leave),
        lambda: rdd.top(1, leave),
        lambda: rdd.max(leave),
    ]
    for job in jobs:
        with pytest.raises(JobError):
            job()


def test_what_cannot_be_pickled_is_named_with_its_operation(sc):
    lock, other = threading.Lock(), sc.range(3)

    def helper(n):
        return lock

    rdd, line = sc.range(3).map(lambda n: helper(n)).filter(bool), sys._getframe().f_lineno
    with pytest.raises(
        Exception, match=rf"map at .*test_failures.py:{line} cannot pickle the variable 'lock'"
    ):
        rdd.count()
    with pytest.raises(Exception, match=r"variable 'other'.*only be used on the driver"):
        sc.range(3).map(lambda n: other.count()).count()
    with pytest.raises(JobError, match=r"map at .*cannot pickle"):
        sc.range(3).map(lambda n: threading.Lock()).collect()
    assert sc.range(3).map(lambda n: threading.Lock()).count() == 3


@pytest.mark.parametrize(
    ("crash", "name"),
    [
        (lambda: ctypes.string_at(0), "SIGSEGV"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "SIGKILL"),
        (lambda: os._exit(3), "exit status: 3"),
    ],
)
def test_a_crash_names_the_signal_and_the_partition(sc, crash, name):
    with pytest.raises(JobError, match=rf"partition 1: .*{name}.* map at"):
        sc.range(2, numSlices=2).map(lambda n: n and crash()).count()
    assert sc.range(4).count() == 4


def test_a_dead_worker_is_recovered_from_with_exact_accumulators(start):
    sc = start("local[2,2]")
    calls = sc.accumulator(0)

    def die_once(row):
        if row[0] == 0 and TaskContext.get().attemptNumber() == 0:
            os._exit(1)
        return row

    sums = sc.range(100, numSlices=4).keyBy(lambda n: calls.add(1) or n % 2).reduceByKey(max)
    assert (sums.map(die_once).collectAsMap(), calls.value) == ({0: 98, 1: 99}, 100)


@pytest.mark.parametrize("work", [lambda _: time.sleep(600), lambda _: iter(int, 1)])
def test_ctrl_c_interrupts_and_leaves_the_context_usable(sc, work):
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        sc.range(4).flatMap(work).sum()
    assert sc.range(4).count() == 4


def test_misuse_says_what_to_do(sc, tmp_path):
    total = sc.accumulator(0)
    mistakes = {
        "must be a .key, value. pair, not 0": lambda: sc.range(1).groupByKey().count(),
        "inside a task": lambda: sc.range(1).map(lambda _: total.value).count(),
        "running since .*conftest.py": SparkContext,
        "Hadoop's formats": lambda: sc.sequenceFile("x"),
        "DataFrames and SQL": lambda: SparkSession(sc).createDataFrame([]),
        "no barrier mode": BarrierTaskContext.get,
        "not pyspark.ml": lambda: __import__("pyspark.ml"),
        "no compression .*Lz4Codec": lambda: sc.range(1).saveAsTextFile(
            tmp_path / "x", "org.apache.hadoop.io.compress.Lz4Codec"
        ),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(Exception, match=message):
            mistake()
    with pytest.raises(FileNotFoundError):
        sc.textFile(tmp_path / "missing").count()
    with pytest.raises(FileExistsError):
        sc.range(1).saveAsTextFile(tmp_path)
    rdd = sc.range(1)
    sc.stop()
    with pytest.raises(RuntimeError, match="stopped"):
        rdd.count()
    with pytest.raises(ValueError, match=r"spark\.master"):
        SparkContext("yarn")
