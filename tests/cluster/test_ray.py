"""The same programs on a real Ray cluster: a head, and two nodes that share no scratch folder."""

import collections
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import threading
import time
from operator import add
from pathlib import Path

import psutil
import pytest
from conftest import VONK, Bucket, require
from servers import RayCluster, family, wait_until

from vonk import SparkFiles, TaskContext
from vonk.errors import JobError, PySparkValueError

HERE = Path(__file__).parent
PROGRAMS = {"python": HERE / "jobs/jobs.py", "rust": HERE / "../../target/release/cluster-jobs"}


@pytest.fixture(scope="module")
def running(isolation, tmp_path_factory):
    # It starts before any AWS variable is set, so the nodes have no keys of their own.
    keys = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("AWS_")}
    cluster = RayCluster(tmp_path_factory.mktemp("ray"))
    os.environ.update(keys)
    yield cluster
    cluster.stop()


@pytest.fixture
def cluster(running, monkeypatch):
    with monkeypatch.context() as without_keys:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            without_keys.delenv(name)
        while len(running.nodes) < 2:
            running.add()
    yield running
    for node in running.nodes[2:]:
        running.remove(node)


@pytest.fixture(scope="module")
def data(s3):
    """Inputs in a bucket, and for each job the lines that it must save."""
    rng, bucket = random.Random(7), Bucket(s3, "inputs")
    words = [f"w{int(rng.paretovariate(0.2))}" for _ in range(200_000)]
    users = {f"u{n}": f"c{rng.randrange(30)}" for n in range(2000)}
    orders = [(f"u{rng.randrange(2100)}", rng.randrange(999)) for _ in range(60_000)]
    links = [(f"p{rng.randrange(900)}", f"p{rng.randrange(1000)}") for _ in range(9000)]
    bucket.put("text", "\n".join(" ".join(words[n : n + 8]) for n in range(0, len(words), 8)))
    for name, pairs in {"users": users.items(), "orders": orders, "links": links}.items():
        bucket.put(name, "".join(f"{a} {b}\n" for a, b in pairs))

    sales, degrees = collections.Counter(), collections.Counter(page for page, _ in links)
    for user, cents in orders:
        sales.update({users[user]: cents} if user in users else {})
    ranks = dict.fromkeys(degrees, 1_000_000)
    for _ in range(3):
        received = collections.Counter()
        for page, target in links:
            received.update({target: ranks[page] // degrees[page]} if page in ranks else {})
        ranks = {page: 150_000 + total * 85 // 100 for page, total in received.items()}
    totals = {"wordcount": collections.Counter(words), "join": sales, "pagerank": ranks}
    lines = {job: [f"{k} {v}" for k, v in sorted(rows.items())] for job, rows in totals.items()}
    return bucket.url, lines


@pytest.fixture
def submit(data, bucket, tmp_path):
    started = []

    def submit(language, job, *flags, master="ray", output="out", **options):
        require(PROGRAMS[language].exists(), "build vonk-cluster-jobs with --release first")
        log = ["--conf=spark.eventLog.enabled=true", f"--conf=spark.eventLog.dir={tmp_path}/logs"]
        command = [VONK, "submit", "--master", master, *log, *flags, PROGRAMS[language], job]
        command += [data[0], f"{bucket.url}/{output}", tmp_path]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        started.append(subprocess.Popen(command, **pipes, **options))
        return started[-1]

    yield submit
    for driver in started:
        driver.kill()
        driver.communicate()


def succeeds(driver):
    """Ray's notices must not reach the user, so success is silent."""
    assert (driver.communicate(timeout=120)[0], driver.returncode) == ("", 0)


def events(tmp_path, kind):
    lines = max((tmp_path / "logs").iterdir()).read_text().split("\n")[:-1]
    return [event for event in map(json.loads, lines) if event["Event"] == f"SparkListener{kind}"]


def assert_nothing_is_left(cluster):
    wait_until(lambda: not any(node.scratch() or node.actors() for node in cluster.nodes), 15)
    wait_until(lambda: not list(cluster.private.glob("vonk-scratch-*")), 15)


def node_of_task(_):
    time.sleep(0.05)
    return os.environ["NODE"]


@pytest.mark.parametrize("job", ["wordcount", "join", "pagerank"])
@pytest.mark.parametrize("language", PROGRAMS)
def test_the_results_are_those_of_one_machine(
    cluster, submit, data, bucket, tmp_path, language, job
):
    (tmp_path / "open").touch()
    succeeds(submit(language, job, master="local[2]", output="here"))
    # Little memory makes each fetch take several calls.
    succeeds(submit(language, job, "--conf=vonk.memory=512k"))
    assert bucket.saved("out") == bucket.saved("here") == data[1][job]
    hosts = {event["Task Info"]["Host"] for event in events(tmp_path, "TaskEnd")}
    page = subprocess.check_output(
        [VONK, "report", max((tmp_path / "logs").iterdir()), "--format=html"]
    )
    assert all(node.id in str(hosts) and node.id.encode() in page for node in cluster.nodes)
    if (language, job) == ("python", "wordcount"):
        tasks = [event["Task Metrics"] for event in events(tmp_path, "TaskEnd")]
        assert any(own["native_calls"] for task in tasks for own in task["Vonk Functions"])
    assert_nothing_is_left(cluster)


@pytest.mark.parametrize(
    ("language", "job", "mishap"),
    [
        ("rust", "wordcount", "killed"),
        ("rust", "join", "frozen"),
        ("rust", "pagerank", "killed"),
        ("rust", "pagerank", "file server killed"),
        ("python", "wordcount", "frozen"),
        ("python", "join", "killed"),
        ("python", "pagerank", "frozen"),
        ("python", "join", "raylet frozen"),
    ],
)
def test_a_node_fails_mid_shuffle(cluster, submit, data, bucket, tmp_path, language, job, mishap):
    driver, victim = submit(language, job), cluster.nodes[0]
    wait_until((tmp_path / "reached").exists)
    processes = {"file": victim.actors("FileServer"), "raylet": victim.processes()[:1]}
    processes = processes.get(mishap.split()[0], victim.processes())
    for process in processes:
        process.send_signal(signal.SIGKILL if mishap.endswith("killed") else signal.SIGSTOP)
    struck = time.time()
    try:
        # Its actors still answer, so a small job would end before that is noticed.
        wait_until(lambda: mishap != "raylet frozen" or events(tmp_path, "ExecutorRemoved"))
        (tmp_path / "open").touch()
        succeeds(driver)
    finally:
        if mishap == "killed":
            cluster.remove(victim)
        elif mishap.endswith("frozen"):
            for process in processes:
                process.resume()
    assert bucket.saved("out") == data[1][job]
    removal = events(tmp_path, "ExecutorRemoved")[0]
    assert victim.id in removal["Removed Reason"] and removal["Timestamp"] / 1000 - struck < 15
    assert any(e["Stage Info"]["Stage Attempt ID"] for e in events(tmp_path, "StageSubmitted"))
    assert_nothing_is_left(cluster)


@pytest.mark.parametrize("victims", ["driver", "driver and bridge"])
def test_nothing_outlives_a_killed_driver(cluster, submit, tmp_path, victims):
    driver = submit("rust", "wordcount")
    wait_until((tmp_path / "reached").exists)
    assert all(node.scratch() for node in cluster.nodes)
    executors = [child for node in cluster.nodes for child in node.actors("Host")[0].children()]
    for process in family(driver.pid)[: 1 if victims == "driver" else None]:
        process.kill()
    assert_nothing_is_left(cluster)
    assert len(executors) == 2 and psutil.wait_procs(executors, 5)[1] == []


def test_a_frozen_bridge_does_not_hold_up_stop(cluster, start):
    sc = start("ray")
    children = [own for own in psutil.Process().children() if own.status() != psutil.STATUS_ZOMBIE]
    [bridge] = [own for own in children if "vonk._ray.bridge" in " ".join(own.cmdline())]
    bridge.suspend()
    sc.stop()
    assert not bridge.is_running()
    assert_nothing_is_left(cluster)


def test_folders_that_nodes_do_not_share_are_refused(cluster, start, tmp_path):
    sc, private, ran = start("ray"), cluster.private, tmp_path / "ran"
    (private / "in").write_text("driver")
    (cluster.nodes[0].folder / "in").write_text("driver")
    refused = pytest.raises(
        PySparkValueError, match=f"{cluster.nodes[1].id}.* does not see {private}"
    )
    with refused:
        sc.textFile(private / "in").count()
    (cluster.nodes[1].folder / "in").write_text("differ")
    with refused:
        sc.textFile(private / "in").count()
    (cluster.nodes[1].folder / "in").write_text("driver")
    assert sc.textFile(private / "in").collect() == ["driver"]

    before = set(private.iterdir())
    with pytest.raises(PySparkValueError, match="does not see"):
        sc.range(2).map(lambda _: ran.touch()).saveAsTextFile(private / "out")
    with pytest.raises(PySparkValueError, match="does not see"):
        sc.setCheckpointDir(private)
    assert not ran.exists() and set(private.iterdir()) == before

    sc.range(4).saveAsTextFile(tmp_path / "shared")
    lines = sc.textFile(tmp_path / "shared")
    assert lines.collect() == list("0123")
    (tmp_path / "shared/part-00000").write_text("8\n9\n")
    with pytest.raises(JobError, match="changed since it was listed"):
        lines.count()

    def loses_a_part(number):
        if number == 2:
            next(tmp_path.glob(".vonk-staging-*/attempts/*")).unlink()

    with pytest.raises(JobError, match="was written, but is not there"):
        sc.range(3, numSlices=3).map(loses_a_part).saveAsTextFile(tmp_path / "lossy")
    assert not (tmp_path / "lossy").exists()


def test_files_and_broadcasts_reach_each_node_once(cluster, start, tmp_path, capfd):
    wide = cluster.add(cpus=2)
    (cluster.private / "helper.py").write_text("def double(n): return 2 * n")
    (cluster.private / "table").write_text("seven")
    sc = start(
        "ray",
        **{"spark.submit.pyFiles": cluster.private / "helper.py"},
        **{"spark.files": cluster.private / "table"},
    )
    large, count = sc.broadcast(bytes(9 << 20)), sc.accumulator(0)

    def use(_):
        import helper

        count.add(1)
        print("from a task")
        text = Path(SparkFiles.get("table")).read_text()
        return node_of_task(_), os.stat(large._path).st_ino, helper.double(len(large.value)), text

    assert sc.defaultParallelism == 4
    first = set(sc.range(16, numSlices=16).map(use).collect())
    large.unpersist()
    assert set(sc.range(16, numSlices=16).map(use).collect()) == first and len(first) == 3
    assert {row[2:] for row in first} == {(18 << 20, "seven")} and count.value == 32
    assert "from a task" in capfd.readouterr().out
    large.destroy()
    sc.range(16, numSlices=16).map(node_of_task).count()
    assert list(wide.folder.glob("*/shared/broadcast-*")) == []


def test_a_large_rust_broadcast(cluster, submit, bucket):
    succeeds(submit("rust", "broadcast"))
    assert bucket.saved("out") == ["length 2000000"] * 8


def test_a_node_that_joins_gets_work(cluster, start, tmp_path):
    sc, joined = start("ray"), []
    greeting = sc.broadcast("hello")

    def until_three_nodes_have_run(_):
        (tmp_path / node_of_task(_)).write_text(greeting.value)
        while len(list(tmp_path.iterdir())) < 3:
            time.sleep(0.05)

    joining = threading.Timer(0.5, lambda: joined.append(cluster.add()))
    joining.start()
    sc.range(3, numSlices=3).foreach(until_three_nodes_have_run)
    joining.join()
    assert (tmp_path / joined[0].name).read_text() == "hello"


def test_a_given_number_of_executors(cluster, start):
    sc = start("ray", **{"spark.executor.instances": 1})
    assert sc.defaultParallelism == 1
    [used] = set(sc.range(6, numSlices=6).map(node_of_task).collect())
    assert [node.name for node in cluster.nodes if node.actors()] == [used]


def test_what_a_dead_executor_wrote_is_removed(cluster, start):
    def outputs():
        roots = [root for node in cluster.nodes for root in node.scratch()]
        return {path for root in roots for path in Path(root).glob("executor-*/map-*")}

    sc = start("ray", **{"spark.task.maxFailures": 1})
    shuffled = sc.range(8, numSlices=8).keyBy(node_of_task).partitionBy(1)
    assert shuffled.count() == 8 == len(outputs())
    with pytest.raises(JobError, match="SIGKILL"):
        shuffled.foreach(lambda _: os.kill(os.getpid(), signal.SIGKILL))
    wait_until(lambda: len(outputs()) < 8, 5)
    assert shuffled.count() == 8 == len(outputs())


def test_an_executor_that_dies_as_it_starts_is_tried_again(cluster, start, tmp_path, capfd):
    (tmp_path / "sitecustomize.py").write_text(
        "import os\n"
        "first = f'{os.path.dirname(__file__)}/{os.environ[\"NODE\"]}'\n"
        "if not os.path.exists(first):\n"
        "    os.mkdir(first)\n"
        "    os._exit(9)\n"
    )
    sc = start("ray", **{"spark.executorEnv.PYTHONPATH": tmp_path})
    assert len(set(sc.range(8, numSlices=8).map(node_of_task).collect())) == 2
    assert len(list(tmp_path.glob("node-*"))) == 2 and "refused" not in capfd.readouterr().err


def test_recovery_and_checks_hold_across_nodes(cluster, start):
    def crashes_once(number):
        if number == 0 and TaskContext.get().attemptNumber() == 0:
            os.kill(os.getpid(), signal.SIGSEGV)
        return number % 2, number

    class Fickle(str):
        def __hash__(self):
            return os.getpid()

        def __eq__(self, other):
            return True

    sc = start("ray", **{"spark.task.maxFailures": 2})
    sums = sc.range(10).map(crashes_once).reduceByKey(add)
    sums.localCheckpoint()
    assert sums.collectAsMap() == {0: 20, 1: 25}
    with pytest.raises(JobError, match="SIGKILL"):
        sc.range(1).foreach(lambda _: os.kill(os.getpid(), signal.SIGKILL))
    with pytest.raises(JobError, match=f"signal: {signal.SIGRTMIN + 1}"):
        sc.range(1).foreach(lambda _: os.kill(os.getpid(), signal.SIGRTMIN + 1))
    sc = start("ray", **{"spark.task.maxFailures": 1})
    with pytest.raises(JobError, match="differs between processes"):
        sc.parallelize([(Fickle(), 1)] * 2, 2).reduceByKey(add).count()


@pytest.mark.parametrize(
    ("difference", "named"),
    [
        ("import platform; platform.machine = lambda: 'riscv64'", "platform is Linux riscv64"),
        ("import platform; platform.python_version_tuple = lambda: ('3', '9')", "Python is 3.9"),
        ("from vonk import _native; _native.VERSION = '0.0.1'", "vonk is 0.0.1"),
        ("from vonk import _native; _native.build = lambda: 'other'", "build of vonk is"),
    ],
)
def test_a_node_that_differs_is_refused_by_name(cluster, start, tmp_path, capfd, difference, named):
    (tmp_path / "sitecustomize.py").write_text(difference)
    odd = cluster.add(PYTHONPATH=str(tmp_path))
    sc = start("ray")
    assert odd.name not in sc.range(9, numSlices=9).map(node_of_task).collect()
    assert f"{odd.id}) is refused: its {named}" in capfd.readouterr().err


def test_a_driver_that_no_node_matches_gets_an_error(cluster, submit, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import platform; platform.system = lambda: 'Darwin'"
    )
    driver = submit("rust", "join", env=os.environ | {"PYTHONPATH": str(tmp_path)})
    assert "no node can run this application" in driver.communicate(timeout=60)[0]


def test_inside_a_ray_job(cluster, tmp_path):
    """`ray job submit` runs its command with the job's runtime environment in this variable."""
    marker = {"runtime_env": {"env_vars": {"OF_THE_JOB": "yes"}}, "metadata": {}}
    script = tmp_path / "script.py"
    script.write_text(
        "import os, pyspark\n"
        "print(pyspark.SparkContext().range(1).map(lambda _: os.environ['OF_THE_JOB']).first())"
    )
    variables = os.environ | {"RAY_JOB_CONFIG_JSON_ENV_VAR": json.dumps(marker)}
    printed = subprocess.check_output([VONK, "submit", "--master", "ray", script], env=variables)
    assert printed == b"yes\n"

    broken = {"runtime_env": {"py_modules": ["file:///nowhere.zip"]}, "metadata": {}}
    variables["RAY_JOB_CONFIG_JSON_ENV_VAR"] = json.dumps(broken)
    ended = subprocess.run(
        [VONK, "submit", "--master", "ray", script], env=variables, capture_output=True, timeout=60
    )
    assert b"no node can run" in ended.stderr and b"nowhere.zip" in ended.stderr


def test_with_no_ray_or_no_cluster_the_error_says_what_to_do(start, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    for python in (tmp_path / "bare/bin/python", tmp_path / "none"):
        with pytest.raises(JobError, match=r"pip install 'vonk\[ray\]'"):
            start("ray", **{"vonk.ray.python": python})

    # Among processes of its own, it cannot find the cluster of the other tests.
    alone = [shutil.which("unshare"), "--pid", "--fork", "--mount-proc", sys.executable, "-c"]
    variables = os.environ | {"RAY_ADDRESS": "", "RAY_TMPDIR": str(tmp_path)}
    ended = subprocess.run(
        [*alone, "import vonk; vonk.SparkContext('ray')"], env=variables, capture_output=True
    )
    assert b"no Ray cluster can be reached" in ended.stderr and b"ray start" in ended.stderr
