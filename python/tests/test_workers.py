"""What a task does to its worker, or what befalls a worker, does not reach later jobs."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from conftest import VONK

import vonk
from vonk.errors import JobError


@pytest.mark.parametrize(
    ("leave", "status"),
    [(lambda: 1 / 0, 1), (lambda: sys.exit(3), 3), (sys.exit, 0), (lambda: "returns", 0)],
)
def test_a_forked_child_just_ends(sc, write, leave, status):
    def fork(*_):
        pid = os.fork()
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) if pid else leave()

    def fork_for_each(rows):
        for _ in rows:
            yield fork()

    rows = sc.textFile(write("lines", "a\nb\nc\n"), 1)
    assert rows.map(fork).collect() == rows.mapPartitions(fork_for_each).collect() == [status] * 3
    assert rows.keyBy(bool).reduceByKey(fork).collect() == [(True, status)]


def test_each_task_starts_in_the_drivers_folder_with_its_umask(start, tmp_path):
    one = start("local").range(1)
    usual = one.map(lambda _: (os.chdir(tmp_path), os.umask(0o077))[1]).first()
    assert one.map(lambda _: (os.getcwd(), os.umask(0o077))).first() == (os.getcwd(), usual)
    os.umask(0o027)
    try:
        assert one.map(lambda _: os.umask(0o077)).first() == 0o027
    finally:
        os.umask(usual)


@pytest.fixture
def failing_starts(write, tmp_path):
    """Settings under which a worker dies as it starts, and takes a file out of a folder if any."""
    (tmp_path / "failures").mkdir()
    write(
        "site/sitecustomize.py",
        f"""
        import glob, os
        for path in glob.glob({str(tmp_path / "failures" / "*")!r}):
            try:
                os.remove(path)
            except FileNotFoundError:
                continue
            os._exit(9)
        """,
    )

    def fail(times):
        for number in range(times):
            write(f"failures/{number}", "")
        return {"spark.executorEnv.PYTHONPATH": tmp_path / "site"}

    return fail


def workers_of(sc):
    return set(sc.range(8, numSlices=8).map(lambda _: time.sleep(0.02) or os.getpid()).collect())


def test_a_worker_that_dies_as_it_starts_is_tried_again(start, failing_starts):
    sc = start(**failing_starts(1))
    assert sc.range(4, numSlices=4).count() == 4
    failing_starts(4)
    with pytest.raises(JobError, match="SIGKILL"):
        sc.range(1, numSlices=1).foreach(lambda _: os.kill(os.getpid(), signal.SIGKILL))
    deadline = time.monotonic() + 30
    while len(workers_of(sc)) < 2:
        assert time.monotonic() < deadline


def test_jobs_fail_while_no_worker_can_start_and_run_once_one_can(start, failing_starts, tmp_path):
    sc = start(**failing_starts(100))
    with pytest.raises(JobError, match=r"before it was ready.*9"):
        sc.range(4).count()
    shutil.rmtree(tmp_path / "failures")
    assert sc.range(4).count() == 4


@pytest.mark.parametrize("has_started", [False, True])
def test_an_upgrade_under_a_running_driver_is_refused(write, tmp_path, has_started):
    package = shutil.copytree(Path(vonk.__file__).parent, tmp_path / "vonk")
    script = write(
        "upgrade.py",
        f"""
        import os, shutil
        from vonk import SparkContext, _native
        assert _native.__file__.startswith({str(package)!r})
        if {has_started}:
            SparkContext("local").range(1).count()
        shutil.copy(_native.__file__, "new")
        with open("new", "ab") as new:
            new.write(b"a later build")
        os.replace("new", _native.__file__)
        sc = SparkContext.getOrCreate()
        try:
            sc.range(1).foreach(os._exit)
        finally:
            sc.range(1).count()
        """,
    )
    ended = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert "another build than the driver" in ended.stderr.splitlines()[-1]


def test_free_threaded_python_is_refused():
    program = "import sys; sys.abiflags = 't'; import vonk._native"
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "ImportError: vonk does not run on free-threaded Python" in ended.stderr


def test_what_a_full_disk_refused_leaves_room_for_later_jobs(with_own_mounts, write, tmp_path):
    write("large", "x" * 3_000_000)
    script = write(
        "full.py",
        """
        import sys
        from pyspark import SparkContext
        sc, large = SparkContext(), bytes(3_000_000)
        for attempt in (
            lambda: sc.broadcast(large),
            lambda: sc.addFile(sys.argv[1]),
            lambda: sc.range(1).map(lambda _: len(large)).count(),
        ):
            try:
                attempt()
            except Exception as error:
                print("No space left" in str(error), sc.range(99).distinct().count())
        """,
    )
    (tmp_path / "disk").mkdir()
    run = 'mount -t tmpfs -o size=1m none "$1"; "$2" submit -c "spark.local.dir=$1" "$3" "$4"'
    printed = with_own_mounts(run, tmp_path / "disk", VONK, script, tmp_path / "large")
    assert printed == "True 99\n" * 3


def test_a_partitions_iterator_ends_with_its_task():
    def keep(rows):
        sys.kept_rows = rows
        return [next(rows)]

    with vonk.SparkContext("local[1]") as sc:
        assert sc.range(5, numSlices=1).mapPartitions(keep).collect() == [0]
        later = sc.range(1, numSlices=1).map(lambda _: next(sys.kept_rows))
        with pytest.raises(Exception, match="belongs to a task that has ended"):
            later.collect()
