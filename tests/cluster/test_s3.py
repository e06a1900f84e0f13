"""Every source and sink on a real S3 server, and what happens when that goes wrong."""

import contextlib
import gzip
import http.client
import http.server
import itertools
import json
import os
import signal
import subprocess
import sys
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import VONK
from servers import ACCESS_KEY, S3_PORT, SECRET_KEY, wait_until

from vonk import TaskContext
from vonk.errors import InputMissingError, JobError, OutputExistsError, PySparkValueError

S3A = "spark.hadoop.fs.s3a."


@contextlib.contextmanager
def proxy(interfere, other_headers=None):
    """Stands before the server. `interfere` may give a status and a body in place of its answer."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def relay(self):
            self.sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers, (status, body) = [], interfere(self) or (None, None)
            if status is None:
                server = http.client.HTTPConnection("127.0.0.1", S3_PORT)
                server.request(self.command, self.path, self.sent, dict(self.headers))
                answer = server.getresponse()
                status, body = answer.status, answer.read()
                headers = [h for h in answer.getheaders() if h[0] != "Transfer-Encoding"]
            self.send_response_only(status)
            for header in (dict(headers) | (other_headers or {})).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield {f"{S3A}endpoint": f"http://127.0.0.1:{server.server_port}"}
        server.shutdown()


def test_each_source_reads_what_it_would_from_a_disk(start, bucket, tmp_path):
    files = {
        "text/a b+c%20 世界.txt": "\ufeffone\r\ntwo\rthree".encode(),
        "text/big": "".join(f"line {n}\r\n" for n in range(50_000)).encode(),
        "text/empty": b"",
        "text/wide": "un\ndeux\n".encode("utf-16"),
        "text/z.GZ": gzip.compress(b"packed\n"),
        "text/_hidden": b"never",
        "days/1/x": b"aabb",
        "days/2/x": b"cc",
        "days/2/y": b"dd",
    }
    for name, contents in files.items():
        bucket.put(name, contents)
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(contents)
    for marker in ("text/", "text/emptied/", "text/old_$folder$"):
        bucket.put(marker, b"")
    sc = start()

    def without_root(rdd):
        return [(url.rpartition(tmp_path.name)[2], contents) for url, contents in rdd.collect()]

    for read in [
        lambda root: sc.textFile(f"{root}/text", 7).glom().collect(),
        lambda root: sc.textFile(f"{root}/days/*/x,{root}/text/{{wide,z.GZ}}").collect(),
        lambda root: sc.textFile(f"{root}/days/*/").collect(),
        lambda root: sc.binaryRecords(f"{root}/days/?", 2).collect(),
        lambda root: without_root(sc.wholeTextFiles(f"{root}/text/")),
        lambda root: without_root(sc.binaryFiles(f"{root}/text")),
    ]:
        assert read(bucket.url) == read(bucket.url.replace("s3:", "s3a:")) == read(tmp_path) != []

    for missing in ["tex", "text/none", "none/*", "days/*/z"]:
        with pytest.raises(InputMissingError, match=bucket.url):
            sc.textFile(f"{bucket.url}/{missing}").count()
    with pytest.raises(JobError, match="folder inside the input folder"):
        sc.textFile(f"{bucket.url}/days").count()


def test_a_listing_of_more_than_one_page(start, bucket):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda n: bucket.put(f"many/{n:04}", str(n)), range(1010)))
    texts = start().wholeTextFiles(f"{bucket.url}/many").values()
    assert texts.map(int).collect() == list(range(1010))


def test_large_objects_go_in_parts_and_come_back_in_ranges(start, bucket):
    ranges = []
    with proxy(lambda request: ranges.append(request.headers["Range"])) as settings:
        sc = start(**settings)
        lines = sc.range(200_000, numSlices=1).map(lambda n: f"{n:099}")
        lines.saveAsTextFile(f"{bucket.url}/out")
        assert bucket.objects("out")["part-00000"]["ETag"].endswith('-3"')
        assert sc.textFile(f"{bucket.url}/out", 3).map(int).collect() == list(range(200_000))
    assert len(set(ranges)) > 10


def test_each_sink_and_checkpoints(start, bucket):
    sc = start()
    rows = sc.parallelize([(1, "a"), (2, {3.0})], 3)
    rows.saveAsTextFile(f"{bucket.url}/text")
    assert bucket.saved("text") == ["(1, 'a')", "(2, {3.0})"]
    rows.keys().saveAsTextFile(f"{bucket.url}/gzip", "org.apache.hadoop.io.compress.GzipCodec")
    assert gzip.decompress(bucket.get("gzip/part-00002.gz")) == b"2\n"
    rows.saveAsPickleFile(f"{bucket.url}/pickle")
    assert sc.pickleFile(f"{bucket.url}/pickle").collect() == rows.collect()

    sc.setCheckpointDir(f"{bucket.url}/checkpoints")
    doubled = rows.keys().map(lambda n: 2 * n)
    doubled.checkpoint()
    assert doubled.collect() == [2, 4] and doubled.getCheckpointFile().startswith(bucket.url)
    assert sc.pickleFile(doubled.getCheckpointFile()).collect() == [2, 4]


def test_event_logs_are_written_and_read_there(start, bucket):
    sc = start(**{"spark.eventLog.enabled": True, "spark.eventLog.dir": f"{bucket.url}/logs"})
    sc.range(9).count()
    assert list(bucket.objects("logs")) == [f"{sc.applicationId}.inprogress"]
    sc.stop()
    assert list(bucket.objects("logs")) == [sc.applicationId]
    report = [VONK, "report", f"{bucket.url}/logs/{sc.applicationId}", "--format=json"]
    assert json.loads(subprocess.check_output(report))["has_ended"]

    with subprocess.Popen(
        [VONK, "history", f"{bucket.url}/logs"], stdout=subprocess.PIPE
    ) as server:
        address = server.stdout.readline().decode().strip()
        with urllib.request.urlopen(address + sc.applicationId.encode().hex()) as page:
            assert b"sc.range(9).count()" in page.read()
        server.kill()


def test_an_output_is_never_replaced_unasked(start, bucket):
    sc, out = start(), f"{bucket.url}/out"
    sc.range(3, numSlices=3).saveAsTextFile(out)
    for taken in (out, f"{out}/part-00000"):
        with pytest.raises(OutputExistsError):
            sc.range(1).map(lambda n: 1 / n).saveAsTextFile(taken)
    with pytest.raises(JobError, match="whole bucket"):
        sc.range(1).saveAsTextFile("s3://data/", overwrite=True)
    with pytest.raises(JobError, match="ZeroDivisionError"):
        sc.parallelize([1, 1, 1, 0], 4).map(lambda n: 1 / n).saveAsTextFile(out, overwrite=True)
    wait_until(lambda: len(bucket.objects("out")) == 4)
    assert bucket.saved("out") == ["0", "1", "2"]

    sc.textFile(out).map(lambda n: n * 2).coalesce(2).saveAsTextFile(out, overwrite=True)
    assert bucket.saved("out") == ["00", "11", "22"]


def test_retried_and_killed_attempts_leave_each_partition_once(start, bucket):
    def flaky(rows):
        attempt = TaskContext.get().attemptNumber()
        yield from (f"{row} of attempt {attempt}" for row in rows)
        if attempt == 0:
            raise ValueError
        if attempt == 1:
            os.kill(os.getpid(), signal.SIGKILL)

    requests = []
    with proxy(lambda request: requests.append((request.command, request.path))) as settings:
        sc = start("local[2,3]", **settings)
        sc.range(3, numSlices=3).mapPartitions(flaky).saveAsTextFile(f"{bucket.url}/out")
    assert bucket.saved("out") == [f"{n} of attempt 2" for n in range(3)]
    writes = [path for method, path in requests if method in ("PUT", "POST") and "/out/" in path]
    assert writes[-1].endswith("/_SUCCESS")


def test_a_killed_driver_leaves_nothing_that_shows_or_blocks(start, bucket, tmp_path):
    script = tmp_path / "hangs.py"
    script.write_text(
        "import sys, time, vonk\n"
        "vonk.SparkContext().parallelize([0, 60], 2).map(time.sleep).saveAsTextFile(sys.argv[1])"
    )
    with subprocess.Popen([VONK, "submit", script, f"{bucket.url}/out"]) as driver:
        wait_until(lambda: len(bucket.objects("out")) == 2)
        driver.kill()
    assert len(bucket.unfinished_uploads()) == 2
    sc = start()
    assert sc.textFile(f"{bucket.url}/out").collect() == []
    sc.range(2).saveAsTextFile(f"{bucket.url}/out")
    assert bucket.saved("out") == ["0", "1"]


def test_a_commit_that_loses_a_race_or_a_part_fails(start, bucket):
    def rival(request):
        if request.path.endswith("/raced/_vonk-staging/commit"):
            bucket.put("raced/theirs", b"kept")
        if request.command == "POST" and "/lossy/part-00001?uploadId" in request.path:
            done = b"<CompleteMultipartUploadResult><ETag>x</ETag></CompleteMultipartUploadResult>"
            return 200, done

    with proxy(rival) as settings:
        rows = start(**settings).range(2)
        with pytest.raises(OutputExistsError):
            rows.saveAsTextFile(f"{bucket.url}/raced")
        with pytest.raises(JobError, match="part-00001 was written, but is not there"):
            rows.saveAsTextFile(f"{bucket.url}/lossy")
        bucket.put("locked/_vonk-staging/commit", b"")
        with pytest.raises(JobError, match="another job is committing"):
            rows.saveAsTextFile(f"{bucket.url}/locked")
    assert list(bucket.objects()) == ["locked/_vonk-staging/commit", "raced/theirs"]
    assert bucket.unfinished_uploads() == []


def test_a_save_that_was_overtaken_leaves_the_winners_output_whole(start, bucket, tmp_path):
    out = f"{bucket.url}/out"
    rival = f"import vonk; vonk.SparkContext('local').parallelize('ab', 2).saveAsTextFile({out!r})"

    def overtaken(number):
        if number == 1:
            subprocess.run([sys.executable, "-c", rival], check=True)
        return number

    with pytest.raises(JobError):
        start("local").range(3, numSlices=3).map(overtaken).saveAsTextFile(out, overwrite=True)
    assert bucket.saved("out") == ["a", "b"]


def test_a_lock_whose_reply_was_lost_is_still_ours(start, bucket):
    def loses_one_reply(request):
        if request.command == "PUT" and request.path.endswith("/commit") and not lost:
            lost.append(bucket.put("out/_vonk-staging/commit", request.sent))
            return 500, b""

    lost = []
    with proxy(loses_one_reply) as settings:
        start(**settings).range(2).saveAsTextFile(f"{bucket.url}/out")
    assert lost and bucket.saved("out") == ["0", "1"]


def test_a_lock_whose_reply_was_a_refusal_is_not_left_behind(start, bucket):
    def refuses_late(request):
        if request.command == "PUT" and request.path.endswith("/commit") and not lost:
            lost.append(bucket.put("out/_vonk-staging/commit", request.sent))
            return 403, b""

    lost = []
    with proxy(refuses_late) as settings, pytest.raises(JobError):
        start(**settings).range(2).saveAsTextFile(f"{bucket.url}/out")
    assert lost and not bucket.objects("out")


def test_an_overwrite_aborts_the_uploads_that_were_left_in_a_folder_inside(start, bucket):
    def refuses(request):
        return (403, b"") if "uploadId" in request.path and request.command != "PUT" else None

    with proxy(refuses) as settings, pytest.raises(JobError):
        start(**settings).range(2).saveAsTextFile(f"{bucket.url}/out/day=1")
    assert bucket.unfinished_uploads()
    start().range(2).saveAsTextFile(f"{bucket.url}/out", overwrite=True)
    assert bucket.saved("out") == ["0", "1"] and bucket.unfinished_uploads() == []


def test_a_busy_server_is_asked_again(start, bucket):
    counter = itertools.count()
    with proxy(lambda _: (503, b"") if next(counter) % 3 == 0 else None) as settings:
        sc = start(**settings)
        sc.range(4).saveAsTextFile(f"{bucket.url}/out")
        assert sc.textFile(f"{bucket.url}/out").collect() == bucket.saved("out") == list("0123")


def test_an_object_that_changes_is_not_mixed_with_its_old_self(start, bucket):
    lines = start().textFile(bucket.put("file", b"old\nold\n"))
    assert lines.count() == 2
    bucket.put("file", b"new\nnew\n")
    with pytest.raises(JobError, match="changed since it was listed"):
        lines.count()


def test_settings_win_over_variables_and_a_buckets_over_both(start, bucket, monkeypatch):
    url = bucket.put("file", b"x")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    monkeypatch.setenv("AWS_SESSION_TOKEN", "of-another-key")
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:1")
    right = {"access.key": ACCESS_KEY, "secret.key": SECRET_KEY, "connection.ssl.enabled": "false"}
    right["endpoint"] = f"127.0.0.1:{S3_PORT}"
    general = {S3A + key: value for key, value in right.items()}
    own = {f"{S3A}bucket.data.{key}": value for key, value in right.items()}
    for settings in (general, own | {f"{S3A}access.key": "wrong"}):
        assert start(**settings).textFile(url).collect() == ["x"]
    sc = start()
    for key, value in right.items():
        sc._jsc.hadoopConfiguration().set(f"fs.s3a.{key}", value)
    assert sc.textFile(url).collect() == ["x"]


@pytest.mark.parametrize(
    ("settings", "url", "cause"),
    [
        ({"access.key": ACCESS_KEY, "secret.key": "wrong"}, "s3://data/x", "SignatureDoesNotMatch"),
        ({}, "s3://nowhere/x", "NoSuchBucket"),
        ({"endpoint": "http://127.0.0.1:1", "attempts.maximum": 1}, "s3://data/x", "refused"),
        ({"endpoint": "http://127.0.0.1:not a port"}, "s3://data/x", "endpoint must be a URL"),
        ({"encryption.algorithm": "SSE-KMS"}, "s3://data/x", "AWS_SERVER_SIDE_ENCRYPTION"),
        ({}, "s3://data/../x", "illegal"),
        ({}, "s3:///x", "name of a bucket"),
    ],
)
def test_an_error_names_its_cause(start, s3, settings, url, cause):
    sc = start(**{S3A + key: value for key, value in settings.items()})
    for use in (sc.textFile(url).count, lambda: sc.range(1).saveAsTextFile(url)):
        with pytest.raises((JobError, PySparkValueError), match=cause):
            use()


def test_no_secret_reaches_a_log_or_a_message(start, bucket, tmp_path):
    url, messages = bucket.put("file", b"x"), []

    def quotes_the_request(request):
        if request.headers["Range"]:
            return 403, f"{request.headers} {SECRET_KEY}".encode()

    with proxy(quotes_the_request) as settings:
        keys = {"access.key": ACCESS_KEY, "secret.key": SECRET_KEY, "session.token": ""}
        settings |= {S3A + key: value for key, value in keys.items()}
        sc = start(**settings, **{"spark.eventLog.enabled": True, "spark.eventLog.dir": tmp_path})
        for rdd in (
            sc.textFile(url, len("the/test+secret-key")),
            sc.textFile("s3a://id:hunter/2@b"),
        ):
            with pytest.raises((JobError, PySparkValueError)) as failure:
                rdd.count()
            messages.append(str(failure.value))
        sc.stop()
    shown = " ".join([*messages, (tmp_path / sc.applicationId).read_text()])
    assert "403" in shown and "sc.textFile(url" in shown
    assert [secret for secret in (ACCESS_KEY, SECRET_KEY, "hunter") if secret in shown] == []


def test_a_folder_whose_commit_failed_is_refused_until_it_is_saved_again(start, bucket):
    def fails_one_part(request):
        if request.command == "POST" and "/part-00001?uploadId" in request.path:
            return 403, b""

    out = f"{bucket.url}/out"
    start().parallelize(["old"] * 2, 2).saveAsTextFile(out)
    with proxy(fails_one_part) as settings, pytest.raises(JobError, match="cannot commit"):
        start(**settings).parallelize(["new"] * 2, 2).saveAsTextFile(out, overwrite=True)
    assert [bucket.get(f"out/part-0000{n}") for n in (0, 1)] == [b"new\n", b"old\n"]
    sc = start()
    for path in (out, f"{out}/part-*"):
        with pytest.raises(JobError, match="not one whole output"):
            sc.textFile(path).count()
    sc.parallelize(["new"] * 2, 2).saveAsTextFile(out, overwrite=True)
    assert sc.textFile(out).collect() == bucket.saved("out") == ["new"] * 2


def test_an_abort_that_fails_is_reported_and_tried_again(start, bucket, capfd):
    out = f"{bucket.url}/out"
    with proxy(lambda request: (403, b"") if request.command == "DELETE" else None) as settings:
        rows = start("local", **settings).parallelize([1, 0], 2).map(lambda n: 1 / n)
        with pytest.raises(JobError, match="ZeroDivisionError"):
            rows.saveAsTextFile(out)
    assert len(bucket.unfinished_uploads()) == 2
    assert f"cannot clear the unfinished uploads to {out}" in capfd.readouterr().err
    start().range(2).saveAsTextFile(out)
    assert bucket.saved("out") == ["0", "1"]


def test_a_lock_that_cannot_be_deleted_is_reported_and_taken_over(start, bucket, capfd):
    out = f"{bucket.url}/out"
    with proxy(lambda request: (403, b"") if b"/commit<" in request.sent else None) as settings:
        start(**settings).range(2).saveAsTextFile(out)
    assert "cannot delete the lock" in capfd.readouterr().err
    assert "_vonk-staging/commit" in bucket.objects("out")
    start().range(2, 4).saveAsTextFile(out, overwrite=True)
    assert bucket.saved("out") == ["2", "3"]


def test_the_lock_of_a_driver_that_died_long_ago_is_taken_over(start, bucket):
    bucket.put("out/_vonk-staging/commit", b"of another job")
    with proxy(lambda _: None, {"Last-Modified": "Wed, 01 Jan 2025 00:00:00 GMT"}) as settings:
        start(**settings).range(2).saveAsTextFile(f"{bucket.url}/out")
    assert bucket.saved("out") == ["0", "1"]


def test_sparks_setting_replaces_the_parts_and_keeps_all_else(start, bucket):
    for name in ("notes.txt", "day=1/x", "part-00000"):
        bucket.put(f"out/{name}", b"old")
    sc = start(**{"spark.hadoop.validateOutputSpecs": "false"})
    sc.range(1, numSlices=1).saveAsTextFile(f"{bucket.url}/out")
    assert list(bucket.objects("out")) == ["_SUCCESS", "day=1/x", "notes.txt", "part-00000"]
    assert bucket.get("out/part-00000") == b"0\n"


@pytest.mark.parametrize("key", ["acl.default", "bucket.data.create.storage.class"])
def test_a_setting_for_new_objects_refuses_saves_and_not_reads(start, bucket, key):
    lines = start(**{S3A + key: "other"}).textFile(bucket.put("file", b"x"))
    assert lines.collect() == ["x"]
    with pytest.raises(JobError, match=key):
        lines.saveAsTextFile(f"{bucket.url}/out")
    assert list(bucket.objects()) == ["file"]
