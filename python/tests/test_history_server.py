"""Event logs, as vonk and as real Spark's History Server read them."""

import contextlib
import html
import json
import os
import re
import shutil
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest
from conftest import log_of, render, require

# Logs of older Sparks, where someone has put them beside the checkout.
OTHER_LOGS = Path(__file__).parents[3] / "shared" / "fixtures"
STATUSES = {"COMPLETE": "succeeded", "SKIPPED": "skipped", "FAILED": "failed"}


@contextlib.contextmanager
def history_server(pyspark_home, folder, applications):
    """Gives a function that fetches a page, once the server has found so many applications."""
    require(shutil.which("java"), "Java")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"-Dspark.history.fs.logDirectory={folder} -Dspark.history.ui.port={port}"
    variables = {
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_HOME": str(pyspark_home),
        "SPARK_HISTORY_OPTS": options,
    }
    command = [
        pyspark_home / "bin" / "spark-class",
        "org.apache.spark.deploy.history.HistoryServer",
    ]

    def fetch(path):
        with urllib.request.urlopen(f"http://127.0.0.1:{port}{path}") as answer:
            return answer.read().decode()

    with subprocess.Popen(command, env=os.environ | variables, stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(900):
                with contextlib.suppress(OSError, ValueError):
                    if len(json.loads(fetch("/api/v1/applications"))) == applications:
                        break
                time.sleep(0.1)
            yield fetch
        finally:
            server.terminate()


def test_both_read_each_others_logs_alike(pyspark_home, on_spark, start, write):
    sc = start()
    with sc.scope("outer"), sc.scope("inner"):
        sums = sc.range(9).keyBy(bool).reduceByKey(max)
    sums.count()
    with pytest.raises(Exception, match="ZeroDivisionError"):
        sums.map(lambda _: 1 / 0).count()
    folder = log_of(sc).parent

    program = """
        import pyspark, sys
        conf = pyspark.SparkConf().set("spark.eventLog.enabled", True)
        conf.set("spark.eventLog.dir", sys.argv[1])
        with pyspark.SparkContext(conf=conf) as sc:
            sc.range(9).keyBy(bool).reduceByKey(max).sortByKey().collect()
        """
    on_spark(write("job.py", program), folder)
    for log in [
        *OTHER_LOGS.glob("spark-logs/*eventlog*"),
        *OTHER_LOGS.glob("*/spark-events.jsonl"),
    ]:
        (shutil.copytree if log.is_dir() else shutil.copy)(
            log, folder / log.name.removesuffix(".jsonl")
        )

    reports = [json.loads(render(log, "json")) for log in folder.iterdir()]
    with history_server(pyspark_home, folder, len(reports)) as fetch:
        for report in reports:
            api = f"/api/v1/applications/{report['id']}"
            attempt = json.loads(fetch(api))["attempts"][0].get("attemptId")
            jobs, stages = (
                json.loads(fetch(f"{api}{f'/{attempt}' if attempt else ''}/{kind}"))
                for kind in ("jobs", "stages")
            )
            assert {
                job["id"]: (job["status"], sorted(job["stages"])) for job in report["jobs"]
            } == {job["jobId"]: (job["status"].lower(), sorted(job["stageIds"])) for job in jobs}
            assert {
                s["id"]: (
                    s["status"].replace("not_run", "skipped"),
                    s["succeeded_tasks"],
                    s["shuffle_write_bytes"] or 0,
                )
                for s in report["stages"]
            } == {
                s["stageId"]: (STATUSES[s["status"]], s["numCompleteTasks"], s["shuffleWriteBytes"])
                for s in stages
            }
            has_rows = {scope["rows_out"] is not None for scope in report["scopes"]}
            assert (True in has_rows) == (report["id"] == sc.applicationId), (
                "Spark's logs have no rows, and none are made up"
            )

        page = html.unescape(fetch(f"/history/{sc.applicationId}/jobs/job/?id=0"))
        # Each cluster is opened within the one before, and none is closed in between.
        assert re.search(
            r'label="outer";\s+subgraph [^}]+label="inner";\s+subgraph [^}]+label="range"', page
        )
