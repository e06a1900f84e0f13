"""No secret reaches the log, the page or a job's error."""

import stat
import subprocess

import pytest
from conftest import VONK, log_of, render

from vonk import SparkSession
from vonk.errors import JobError


def test_secrets_stay_out_of_tracebacks_descriptions_and_names(start, monkeypatch):
    monkeypatch.setenv("VAULT_TOKEN", "of-the-environment")
    settings = {"spark.db.password": "hunter2", "spark.executorEnv.DB_PASS": "q7"}
    sc = start("local", **settings, **{"spark.redaction.string.regex": r"\d{4}-\d{4}"})
    sc._jsc.hadoopConfiguration().set("fs.azure.account.key", "of-hadoop")
    SparkSession(sc).conf.set("api.token", "of-the-session")
    sc.setLocalProperty("jdbc.pwd", "of-the-thread")
    sc.setJobGroup("q7", "load --password of-the-command where key=7, card 1234-5678")

    def log_in(_):
        raise PermissionError("hunter2", "q7", "of-hadoop", "of-the-session", "of-the-thread")

    with sc.scope("with of-the-environment"), pytest.raises(JobError) as failure:
        sc.range(1).setName("scott/of-the-name@db").map(log_in).count()
    assert failure.value.__cause__.args[0] == "hunter2"
    assert sc.statusTracker().getJobIdsForGroup("q7") == [0]

    live = sc.report()
    log = log_of(sc)
    shown = [str(failure.value), live, log.read_text(), *(render(log, f) for f in ("html", "json"))]
    for text in shown:
        assert [
            own for own in ("hunter2", "q7", "of-the-", "of-hadoop", "1234-") if own in text
        ] == []
    assert "raise PermissionError(" in shown[2] and "where key=7" in shown[2]
    assert log.stat().st_mode & stat.S_IRWXO == 0


def test_an_uncaught_failure_keeps_secrets_out_of_standard_error(write):
    script = write(
        "job.py",
        """
        from pyspark import SparkContext
        with SparkContext("local") as sc:
            sc.range(1).map(lambda _: int("hunter2xyz")).count()
        """,
    )
    command = [VONK, "submit", "--conf", "spark.db.password=hunter2xyz", script]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    assert ended.returncode == 1
    assert "invalid literal" in ended.stderr and "hunter2xyz" not in ended.stderr
