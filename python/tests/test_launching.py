"""The ways into vonk: submit, the shell, pytest, and a plain import."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from conftest import VONK, on_vonk, submit

from vonk import SparkFiles, SparkSession

WHO = "(lambda _: __import__('pyspark').SparkContext.__module__)"


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)


def test_submit_passes_flags_files_and_the_exit_status(write, tmp_path):
    with zipfile.ZipFile(tmp_path / "more.zip", "w") as archive:
        archive.writestr("zipped/__init__.py", "VALUE = 'zipped'")
    write("app/beside.py", "from pyspark.rdd import RDD\ndef who(_): return RDD.__module__")
    script = write(
        "app/main.py",
        """
        import os, sys, beside, extra, zipped
        from pyspark import SparkConf, SparkContext, SparkFiles
        from pyspark.core.rdd import RDD
        sc = SparkContext(conf=SparkConf().set("b", "program").setExecutorEnv("PLACE", "worker"))
        def read(n):
            data = open(SparkFiles.get("data")).read()
            return beside.who(n), extra.VALUE, zipped.VALUE, data, os.environ["PLACE"]
        settings = [sc.getConf().get(key) for key in "ab"]
        print(sc.appName, sc.master, sys.argv[1:], settings, sc.range(1).map(read).first())
        sys.exit(5)
        """,
    )
    modules = f"{write('lib/extra.py', 'VALUE = 1')},{tmp_path / 'more.zip'}"
    flags = [
        "--name",
        "N",
        "--py-files",
        modules,
        "--files",
        write("data", "D"),
        "--driver-memory",
        "4g",
    ]
    ended = submit(
        *flags, "--properties-file", write("conf", "a file\nb file"), script, "--name", "x"
    )
    expected = (
        "N local[2] ['--name', 'x'] ['file', 'program'] ('vonk.rdd', 1, 'zipped', 'D', 'worker')\n"
    )
    assert (ended.stdout, ended.stderr, ended.returncode) == (expected, "", 5)


def test_added_files_are_found_as_inputs_are(start, write, tmp_path):
    sc, data = start("local"), write("real/data", "right")
    write("real/inner/other", ""), write("data", "wrong")
    (tmp_path / "link").symlink_to(tmp_path / "real/inner")
    for path in (tmp_path / "link/../data", f"file://localhost{data}"):
        sc.addFile(path)
        assert sc.textFile(path).first() == Path(SparkFiles.get("data")).read_text() == "right"

    sc.addFile(tmp_path / "link/..", recursive=True)
    assert Path(SparkFiles.get("real/data")).read_text() == "right"

    with zipfile.ZipFile(tmp_path / "wheeled.whl", "w") as archive:
        archive.writestr("wheeled.py", "VALUE = 7")
    sc.addPyFile(f"local://{tmp_path}/wheeled.whl")
    assert sc.range(1).map(lambda _: __import__("wheeled").VALUE).first() == 7


def test_a_setting_that_comes_too_late_is_refused(start):
    start("local", **{"vonk.memory": "64m"})
    SparkSession.builder.config("vonk.memory", "64m").getOrCreate()
    with pytest.raises(ValueError, match=r"vonk\.memory"):
        SparkSession.builder.config("vonk.memory", "1g").getOrCreate()


def test_overwriting_can_be_chosen_after_the_start(start, tmp_path):
    sc = start("local")
    sc._conf.set("spark.hadoop.validateOutputSpecs", "false")
    for count in (5, 3):
        sc.range(count).saveAsTextFile(tmp_path / "out")
    assert sc.textFile(tmp_path / "out").count() == 3


def test_a_failing_script_shows_its_own_traceback_and_leaves_no_scratch(write, tmp_path):
    script = write(
        "fails.py", "import pyspark\npyspark.SparkContext().range(2).map(lambda n: 1 / n).collect()"
    )
    ended = submit("--conf", f"spark.local.dir={tmp_path / 'scratch'}", script)
    assert (
        ended.returncode == 1
        and "_launch" not in ended.stderr
        and len(ended.stderr.splitlines()) < 25
    )
    assert (
        "ZeroDivisionError: division by zero" in ended.stderr
        and "fails.py:2 failed in partition 0" in ended.stderr
    )
    assert not list((tmp_path / "scratch").iterdir())


def test_prints_and_logs_of_tasks_reach_the_terminal(write):
    script = write(
        "chatty.py",
        """
        import logging
        from pyspark.sql import SparkSession
        with SparkSession.builder.config("a", True).getOrCreate() as spark:
            assert SparkSession.builder.getOrCreate() is spark and spark.conf.get("a") == "true"
            spark.read.text(__file__).rdd.filter(lambda row: row.value == "import logging").foreach(
                lambda row: print(row, end="") or logging.warning("logged")
            )
        """,
    )
    ended = submit(script)
    assert (ended.stdout, ended.stderr) == ("Row(value='import logging')", "WARNING:root:logged\n")


def test_a_submitted_driver_hashes_strings_as_its_workers_do(write, monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    program = "import pyspark\nrows = pyspark.SparkContext().parallelize('a')\n"
    program += "print(rows.map(hash).first() == hash('a'))"
    assert on_vonk(write("hashes.py", program)) == "True\n"


def test_a_plain_import_needs_no_guard_and_leaves_pyspark_alone(write):
    script = write(
        "plain.py",
        """
        import sys
        from vonk import SparkContext
        sc = SparkContext("local[2]")
        print("top", sc.range(4).map(lambda n: n * n).sum(), "pyspark" in sys.modules)
        """,
    )
    assert python(script).stdout == "top 14 False\n"


def test_a_forked_child_leaves_the_parents_workers_and_files_alone(write):
    script = write(
        "forks.py",
        """
        import os, sys, pyspark
        sc = pyspark.SparkContext()
        pids = sc.range(2).map(lambda _: os.getpid())
        before = pids.collect()
        pids.localCheckpoint()
        pids.count()
        if os.fork() == 0:
            sys.exit(0)
        print(os.wait()[1], set(pids.collect()) == set(before))
        print(set(sc.range(2).map(lambda _: os.getpid()).collect()) == set(before))
        """,
    )
    assert on_vonk(script) == "0 True\nTrue\n"


def test_install_makes_pyspark_vonk_in_workers_that_already_run():
    program = "import vonk; sc = vonk.SparkContext(); sc.range(9).sum(); vonk.install(); "
    program += f"print(sc.range(1).map({WHO}).first())"
    assert python("-c", program).stdout == "vonk.context\n"


def test_the_shell_has_a_context_ready():
    typed = f"print(sc.master, sc.range(1).map({WHO}).first(), spark.version)\n"
    ended = subprocess.run(
        [VONK, "shell", "--master", "local[1]"], input=typed, capture_output=True, text=True
    )
    assert ended.stdout.splitlines()[1] == "local[1] vonk.context 4.3.0"


def test_pytest_with_the_flag_runs_pyspark_tests_on_vonk(write, tmp_path):
    write(
        "conftest.py",
        "import pyspark, pytest\nsc = pytest.fixture(lambda: pyspark.SparkContext(), name='sc')",
    )
    write(
        "test_job.py",
        f"def who(n): return {WHO}(n)\n"
        "def test(sc): assert sc.range(1).map(who).first() == 'vonk.context'",
    )
    assert "1 passed" in python("-m", "pytest", "--vonk", cwd=tmp_path).stdout


def test_text_files_take_an_encoding_and_a_codec(sc, tmp_path, write):
    (tmp_path / "gbk").write_bytes("你好\r\n".encode("gbk"))
    lines = sc.textFile(tmp_path / "gbk", encoding="gbk")
    lines.union(sc.parallelize([None, b"b", ("a", 1)])).saveAsTextFile(tmp_path / "out", "zstd")
    assert sc.textFile(tmp_path / "out").collect() == ["你好", "None", "b", "('a', 1)"]
    lines.saveAsTextFile(tmp_path / "out", overwrite=True)
    script = write(
        "read.py",
        "import sys, pyspark; "
        "print(pyspark.SparkContext().textFile(sys.argv[1], use_unicode=False).collect())",
    )
    assert on_vonk(script, tmp_path / "out") == f"{['你好'.encode()]}\n"
