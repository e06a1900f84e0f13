"""These tests run under `--vonk`, so here `pyspark` is vonk. Real PySpark gets its own process."""

import importlib.metadata
import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from vonk import SparkConf, SparkContext

VONK = Path(sys.executable).with_name("vonk")


_native_lines = []


def pytest_addoption(parser):
    parser.addoption(
        "--verify", action="store_true", help="compare each native call with CPython's"
    )


@pytest.fixture(scope="session", autouse=True)
def verifying(request):
    """With --verify, every context and script has that setting, and native code must have run."""
    if not request.config.getoption("--verify"):
        yield
        return
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VONK_CONF", json.dumps({"vonk.python.native": "verify"}))
        yield
    stop_context()
    assert _native_lines, "no function ran as native code"


def require(is_there, what):
    if not is_there:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


@pytest.fixture(scope="session")
def pyspark_home():
    found = list(importlib.metadata.distributions(name="pyspark"))
    require(found, "pyspark")
    return Path(found[0].locate_file("pyspark"))


@pytest.fixture(scope="session")
def on_spark(pyspark_home):
    """Runs a script on real PySpark, and gives what it prints."""
    require(shutil.which("java"), "Java")

    def run(script, *arguments):
        command = [pyspark_home / "bin" / "spark-submit", "--master", "local[2]"]
        command += ["--conf", "spark.ui.enabled=false", script, *arguments]
        variables = {
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_HOME": str(pyspark_home),
            "PYSPARK_PYTHON": sys.executable,
            # PySpark warns of the version of pandas, on standard output.
            "PYTHONWARNINGS": "ignore",
        }
        ended = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
        assert ended.returncode == 0, ended.stderr[-3000:]
        return ended.stdout

    return run


@pytest.fixture(scope="session")
def with_own_mounts():
    """Runs a shell script, with arguments, where what it mounts is seen by nobody else."""
    command = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    works = shutil.which("unshare") and subprocess.run([*command, "true"]).returncode == 0
    require(works, "unshare, with leave to make a mount namespace,")

    def run(script, *arguments):
        words = [*command, "sh", "-ec", script, "sh", *map(str, arguments)]
        ended = subprocess.run(words, capture_output=True, text=True, timeout=120)
        assert ended.returncode == 0, ended.stderr
        return ended.stdout

    return run


def submit(*arguments, **options):
    command = [VONK, "submit", "--master", "local[2]", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def on_vonk(*arguments, **options):
    ended = submit(*arguments, **options)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    return write


@pytest.fixture
def start(tmp_path):
    """Starts a context with its own settings, in place of the shared one."""

    def start(master="local[2]", **settings):
        stop_context()
        conf = (
            SparkConf()
            .set("spark.eventLog.enabled", True)
            .set("spark.eventLog.dir", tmp_path / "logs")
        )
        return SparkContext(master, conf=conf.setAll(settings.items()))

    stop_context()
    yield start
    stop_context()


def stop_context():
    if active := SparkContext._active_spark_context:
        _native_lines.extend(re.findall(r"(?m)^ +native$", active.report()))
        active.stop()


@pytest.fixture
def sc():
    return SparkContext.getOrCreate(SparkConf().setMaster("local[2]"))


def log_of(sc):
    """Stops a context from `start`, and gives its event log."""
    sc.stop()
    return Path(sc.getConf().get("spark.eventLog.dir"), sc.applicationId)


def render(log, form):
    return subprocess.run(
        [VONK, "report", log, "--format", form], capture_output=True, text=True, check=True
    ).stdout


def report(sc):
    return json.loads(render(log_of(sc), "json"))
