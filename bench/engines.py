"""Runs one workload on one engine, and measures it."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from subprocess import PIPE

import psutil

ROOT = Path(__file__).resolve().parent.parent
RELEASE = ROOT / "target" / "release"
WORK = ROOT / "target" / "bench"
OUTPUT = WORK / "output"
VONK = Path(sys.executable).with_name("vonk")
MASTER = f"local[{os.cpu_count()}]"
ROUNDS = 3


@dataclass
class Run:
    seconds: float
    process_seconds: float
    peak_megabytes: float
    answer: list[float]


def measure(
    command: list[object], environment: dict[str, str], watch_children: bool = False
) -> Run:
    """A program that prints no time of its own is timed as a whole process."""
    shutil.rmtree(OUTPUT, ignore_errors=True)
    timed = [sys.executable, "-S", str(ROOT / "bench" / "stopwatch.py"), *map(str, command)]
    process = subprocess.Popen(
        timed, env=os.environ | environment, stdout=PIPE, stderr=PIPE, text=True
    )
    together = [0]
    if watch_children:
        threading.Thread(target=watch, args=(process.pid, together), daemon=True).start()
    out, errors = process.communicate()
    if process.returncode != 0:
        sys.exit(f"{command} failed:\n{errors[-3000:]}")
    *lines, last = out.splitlines()
    printed, (elapsed, peak) = json.loads("".join(lines) or "{}"), map(float, last.split())
    megabytes = max(peak, together[0]) / 1e6
    return Run(printed.get("seconds", elapsed), elapsed, megabytes, printed.get("answer", []))


def watch(pid: int, peak: list[int]) -> None:
    """Keeps the highest sum of the resident sizes of the processes below `pid`."""
    while psutil.pid_exists(pid):
        try:
            family = psutil.Process(pid).children(recursive=True)
            peak[0] = max(peak[0], sum(member.memory_info().rss for member in family))
        except psutil.Error:
            pass
        time.sleep(0.05)


def best_of(
    command: list[object], settings: dict[str, str], rounds: int, watch_children: bool = False
) -> Run:
    environment = {"VONK_CONF": json.dumps({"spark.master": MASTER} | settings)}
    runs = [measure(command, environment, watch_children) for _ in range(rounds)]
    best = min(runs, key=lambda run: run.seconds)
    best.peak_megabytes = max(run.peak_megabytes for run in runs)
    return best


def rust(
    workload: str,
    data: Path,
    scale: float,
    settings: dict[str, str] | None = None,
    rounds: int = ROUNDS,
) -> Run:
    command: list[object] = [RELEASE / "vonk-bench", workload, data, OUTPUT, scale]
    if workload == "wordcount":
        command = [RELEASE / "examples" / "word_count", data, OUTPUT]
    return best_of(command, settings or {}, rounds)


def python(
    workload: str, data: Path, scale: float, settings: dict[str, str] | None = None, rounds: int = 1
) -> Run:
    command: list[object] = [VONK, "submit"]
    settings = {"spark.master": MASTER} | (settings or {})
    command += [f"--conf={key}={value}" for key, value in settings.items()]
    command += [ROOT / "bench" / "workloads.py", workload, data, OUTPUT, scale]
    return best_of(command, {}, rounds, watch_children=workload != "hello")


def spark_home() -> Path:
    found = find_spec("pyspark")
    if not (found and found.origin and shutil.which("java")):
        sys.exit("The benchmark needs Java 17 and `pip install pyspark`.")
    return Path(found.origin).parent


def spark_command() -> list[object]:
    command: list[object] = [spark_home() / "bin" / "spark-submit", "--master", MASTER]
    return [*command, "--driver-memory", "8g", "--conf", "spark.ui.enabled=false"]


def spark_variables() -> dict[str, str]:
    return {
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_HOME": str(spark_home()),
        "PYSPARK_PYTHON": sys.executable,
        # PySpark warns of the version of pandas, on standard output.
        "PYTHONWARNINGS": "ignore",
    }


def spark_submit(arguments: list[object], watch_children: bool) -> Run:
    return measure(spark_command() + arguments, spark_variables(), watch_children)


@cache
def scala_jar() -> Path:
    jar = WORK / "workloads.jar"
    compiler = ["java", "-cp", f"{spark_home()}/jars/*", "scala.tools.nsc.Main", "-usejavacp"]
    subprocess.run([*compiler, "-d", jar, *(ROOT / "bench").glob("*.scala")], check=True)
    return jar


def scala(workload: str, data: Path, scale: float) -> Run:
    rounds = 1 if workload == "hello" else ROUNDS
    return spark_submit(
        ["--class", "Workloads", scala_jar(), workload, data, OUTPUT, scale, rounds], False
    )


def pyspark(workload: str, data: Path, scale: float) -> Run:
    return spark_submit(
        [ROOT / "bench" / "workloads.py", workload, data, OUTPUT, scale], workload != "hello"
    )


def script(name: str) -> Callable[[str, Path, float], Run]:
    """An engine that is a Python script of this folder."""
    return lambda workload, data, scale: best_of(
        [sys.executable, ROOT / "bench" / name, workload, data, OUTPUT, scale], {}, ROUNDS
    )
