"""Settings for files, and what a save leaves on the disk."""

import re
import shutil
import subprocess

import pytest
from conftest import VONK, require

from vonk import SparkSession, TaskContext
from vonk.errors import PySparkException, PySparkValueError


@pytest.mark.parametrize(
    ("key", "value", "harmless"),
    [
        ("textinputformat.record.delimiter", ";", None),
        ("mapreduce.input.linerecordreader.line.maxlength", "9", "2147483647"),
        ("mapreduce.input.pathFilter.class", "org.example.Filter", ""),
        ("mapreduce.output.fileoutputformat.compress", "true", "false"),
        ("mapred.output.compress", "True", "False"),
        ("mapreduce.fileoutputcommitter.marksuccessfuljobs", "false", "true"),
        ("fs.permissions.umask-mode", "077", "022"),
        ("fs.defaultFS", "hdfs://cluster", "file:///"),
    ],
)
@pytest.mark.parametrize("is_late", [False, True])
def test_a_setting_that_would_change_the_result_is_refused(
    start, write, tmp_path, key, value, harmless, is_late
):
    sc = start("local", **({} if is_late else {f"spark.hadoop.{key}": value}))
    lines = sc.textFile(write("lines", "a;b"))
    if is_late:
        sc._jsc.hadoopConfiguration().set(key, value)
    with pytest.raises(PySparkValueError, match=key):
        lines.saveAsTextFile(tmp_path / "out")
    if harmless is not None:
        sc._jsc.hadoopConfiguration().set(key, harmless)
        lines.saveAsTextFile(tmp_path / "out")
        assert sc.textFile(tmp_path / "out").collect() == ["a;b"]


def test_such_settings_leave_alone_what_they_do_not_change(start, write, tmp_path):
    hadoop = {"fs.defaultFS": "hdfs://cluster", "mapred.output.compress": "true"}
    settings = {f"spark.hadoop.{key}": value for key, value in hadoop.items()}
    sc = start("local", **settings, **{"spark.checkpoint.dir": f"file:{tmp_path}/checkpoints"})
    lines = sc.textFile(f"file:{write('lines', 'a')}")
    lines.checkpoint()
    lines.saveAsTextFile(f"file:{tmp_path}/out", "gzip")
    assert lines.getCheckpointFile().startswith(f"file:{tmp_path}/checkpoints")
    assert sc.textFile(f"file:{tmp_path}/out").collect() == ["a"]


def test_a_sessions_settings_hold_for_its_reader(start, write):
    spark = SparkSession(start("local"))
    spark.conf.set("spark.sql.files.ignoreCorruptFiles", True)
    with pytest.raises(PySparkValueError, match="ignoreCorruptFiles"):
        spark.read.text(str(write("lines", "a"))).rdd.count()


def test_recursion_can_be_chosen_after_the_start(start, write, tmp_path):
    write("in/top", "a")
    write("in/day=1/deep", "b")
    sc = start("local")
    sc._jsc.hadoopConfiguration().set("mapreduce.input.fileinputformat.input.dir.recursive", "true")
    assert sc.textFile(tmp_path / "in").collect() == ["b", "a"]
    assert sc.wholeTextFiles(tmp_path / "in").values().collect() == ["b", "a"]


@pytest.mark.parametrize("syncs", [True, False])
def test_parts_and_folders_are_synced_around_the_commit(write, tmp_path, syncs):
    require(shutil.which("strace"), "strace")
    script = write(
        "save.py",
        """
        from pyspark import SparkContext
        sc = SparkContext("local")
        sc.setCheckpointDir("checkpoints")
        rows = sc.range(2, numSlices=2)
        rows.checkpoint()
        rows.saveAsTextFile("new/out")
        """,
    )
    trace = ["strace", "-fyo", "calls", "-e", "trace=fsync,fdatasync,renameat2"]
    settings = [] if syncs else ["--conf", "vonk.output.sync=false"]
    subprocess.run([*trace, VONK, "submit", *settings, script], cwd=tmp_path, check=True)
    calls = (tmp_path / "calls").read_text()
    found = re.findall(r"sync\(\d+<.*?([^/]+)>|(renameat2)\(", calls)
    steps = " ".join(name.partition("-")[0] or rename for name, rename in found)
    synced = "part part ready renameat2 local checkpoints .*part part ready renameat2 new test_.*"
    assert re.fullmatch(synced if syncs else "renameat2 renameat2", steps), calls


def test_a_setting_can_be_removed_after_the_start(start, write):
    sc = start("local")
    settings, path = sc._jsc.hadoopConfiguration(), str(write("lines", "a"))
    settings.set("textinputformat.record.delimiter", ";")
    with pytest.raises(PySparkException, match="delimiter"):
        sc.textFile(path).count()
    settings.unset("textinputformat.record.delimiter")
    assert sc.textFile(path).collect() == ["a"]


def test_functions_that_can_tell_see_sparks_partitions(start, write, tmp_path):
    for name in "ab":
        write(f"in/{name}", ("x" * 999 + "\n") * 9000)
    lines = start("local[2]").textFile(str(tmp_path / "in"))
    firsts = [0]
    placed = lines.keyBy(len).partitionBy(2, lambda _: firsts.pop() if firsts else 1)
    assert placed.glom().map(len).collect() == [2, 17998]

    def is_first(_):
        return globals().setdefault("seen", token := object()) is token

    assert lines.filter(is_first).count() == 2
    assert lines.map(lambda _: TaskContext.get().taskAttemptId()).distinct().count() == 2


def test_a_file_that_is_swapped_for_its_like_is_an_error(start, write):
    path, other = write("log", "old"), write("other", "new")
    shutil.copystat(path, other)
    lines = start("local").textFile(str(path))
    assert lines.collect() == ["old"]
    path.chmod(0o400)
    assert lines.collect() == ["old"]
    other.replace(path)
    with pytest.raises(PySparkException, match="changed"):
        lines.collect()


def test_a_glob_does_not_read_a_part_of_an_unfinished_commit(start, write, tmp_path):
    write("day=1/part-00000", "a")
    write("day=1/_vonk-unfinished", "")
    with pytest.raises(PySparkException, match="being committed"):
        start("local").textFile(f"{tmp_path}/day=*/part-00000").count()
