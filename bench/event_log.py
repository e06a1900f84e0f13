"""Opens a Spark event log of 100,000 tasks in vonk, and in Spark's History Server."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import engines
import psutil
from engines import ROOT, WORK, Run

TASKS = 100_000


def large_log() -> Path:
    """A real log of Spark's, with its first task's events repeated."""
    folder = WORK / "logs"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    settings = ["enabled=true", f"dir={folder}", "compress=false", "rolling.enabled=false"]
    flags: list[object] = [f"--conf=spark.eventLog.{setting}" for setting in settings]
    engines.spark_submit([*flags, ROOT / "bench" / "workloads.py", "hello", "", "", 1], False)
    [log] = folder.glob("local-*")
    events = [json.loads(line) for line in log.read_text().splitlines()]
    pair = [
        next(e for e in events if e["Event"] == f"SparkListenerTask{end}")
        for end in ("Start", "End")
    ]
    with log.open("w") as out:
        for event in events:
            for number in range(TASKS) if event is pair[0] else ():
                for own in pair:
                    own["Task Info"] |= {"Task ID": number, "Index": number}
                    print(json.dumps(own, separators=(",", ":")), file=out)
            if "Task Info" not in event:
                print(json.dumps(event, separators=(",", ":")), file=out)
    for checksum in folder.glob(".*"):
        checksum.unlink()
    return log


def in_vonk(log: Path) -> Run:
    page = WORK / "report.html"
    run = engines.measure(
        [Path(sys.executable).with_name("vonk"), "report", log, "--output", page], {}
    )
    if f"{TASKS:,} tasks" not in page.read_text():
        sys.exit("vonk's report lacks tasks")
    return run


def in_spark(log: Path) -> Run:
    """The first page of the application, once the server has started and listed it."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    home, url = engines.spark_home(), f"http://127.0.0.1:{port}"
    options = f"-Dspark.history.fs.logDirectory={log.parent} -Dspark.history.ui.port={port}"
    variables = {
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_HOME": str(home),
        "SPARK_HISTORY_OPTS": options,
    }
    command = [f"{home}/bin/spark-class", "org.apache.spark.deploy.history.HistoryServer"]
    with subprocess.Popen(command, env=os.environ | variables, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                time.sleep(0.2)
                with contextlib.suppress(OSError, ValueError):
                    if json.load(urllib.request.urlopen(f"{url}/api/v1/applications")):
                        break
            started = time.perf_counter()
            urllib.request.urlopen(f"{url}/history/{log.name}/jobs/").read()
            seconds = time.perf_counter() - started
            return Run(seconds, seconds, psutil.Process(server.pid).memory_info().rss / 1e6, [])
        finally:
            server.terminate()
