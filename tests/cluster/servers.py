"""A real Ray cluster and a real S3 server, on loopback. Run under `scripts/isolated`."""

import contextlib
import ctypes
import json
import os
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

ACCESS_KEY, SECRET_KEY = "the-test-access-key", "the/test+secret-key"
S3_PORT = 8333
CLONE_NEWNS = 0x20000


def is_isolated():
    interfaces = [name for name, status in psutil.net_if_stats().items() if status.isup]
    return interfaces == ["lo"] and os.environ.get("RAY_USAGE_STATS_ENABLED") == "0"


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"not within {seconds} s"
        time.sleep(0.05)
    return found


def family(pid):
    process = psutil.Process(pid)
    return [process, *process.children(recursive=True)]


class Node:
    """A node with its own mounts, in which the cluster's `private` folder is another folder."""

    def __init__(self, cluster, number, cpus, variables):
        self.name = variables["NODE"] = f"node-{number}"
        self.folder = cluster.folder / self.name
        self.folder.mkdir()
        # Mounts can differ by thread, and Ray's processes end with the thread that started them.
        self._thread = ThreadPoolExecutor(1)
        self.ray = self._thread.submit(self._start, cluster, cpus, variables).result()
        self.id = self.ray.node_id[:8]

    def _start(self, cluster, cpus, variables):
        assert ctypes.CDLL(None).unshare(CLONE_NEWNS) == 0
        subprocess.run(["mount", "--make-rprivate", "/"], check=True)
        subprocess.run(["mount", "--bind", self.folder, cluster.private], check=True)
        return cluster.start_node(cpus, env_vars=variables)

    def processes(self):
        return family(self.ray.all_processes["raylet"][0].process.pid)

    def actors(self, name=""):
        found = []
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                title = " ".join(process.cmdline())
                if title.startswith(("ray::Host", "ray::FileServer")) and name in title:
                    found.append(process)
        return found

    def scratch(self):
        return list(self.folder.glob("vonk-scratch-*"))

    def signal(self, number):
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                process.send_signal(number)


class RayCluster:
    """A head with no CPUs, and nodes. No two have the same folder for temporary files."""

    def __init__(self, folder):
        from ray.cluster_utils import Cluster

        assert is_isolated()
        self.folder, self.private = folder, folder / "private"
        self.private.mkdir()
        os.environ["TMPDIR"] = str(self.private)
        self._ray, self._started, self.nodes = Cluster(shutdown_at_exit=False), 0, []
        self.start_node(0)
        os.environ["RAY_ADDRESS"] = self._ray.address

    def start_node(self, cpus, **options):
        return self._ray.add_node(
            num_cpus=cpus,
            num_gpus=0,
            node_ip_address="127.0.0.1",
            include_dashboard=False,
            object_store_memory=200 << 20,
            **options,
        )

    def add(self, cpus=1, **variables):
        self._started += 1
        self.nodes.append(Node(self, self._started, cpus, variables))
        return self.nodes[-1]

    def remove(self, node):
        """Takes it out in good order, so that Ray knows at once."""
        self.nodes.remove(node)
        self._ray.remove_node(node.ray, allow_graceful=True)

    def stop(self):
        self._ray.shutdown()
        del os.environ["RAY_ADDRESS"], os.environ["TMPDIR"]


@contextlib.contextmanager
def s3_server(folder):
    """Gives a client of a new server."""
    import boto3

    assert is_isolated()
    keys = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    user = {"name": "tests", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "users.json").write_text(json.dumps({"identities": [user]}))
    command = ["weed", "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3"]
    command += [f"-s3.port={S3_PORT}", f"-s3.config={folder}/users.json", "-volume.max=100"]
    command += ["-master.volumeSizeLimitMB=256"]
    quiet = subprocess.DEVNULL
    server = subprocess.Popen(command, cwd=folder, stdout=quiet, stderr=quiet)
    endpoint = f"http://127.0.0.1:{S3_PORT}"
    client = boto3.client(
        "s3", endpoint_url=endpoint, aws_access_key_id=ACCESS_KEY, aws_secret_access_key=SECRET_KEY
    )

    def is_up():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", S3_PORT)) == 0

    try:
        wait_until(is_up)
        client.create_bucket(Bucket="data")
        variables = {"ENDPOINT_URL": endpoint, "ACCESS_KEY_ID": ACCESS_KEY}
        variables["SECRET_ACCESS_KEY"] = SECRET_KEY
        os.environ.update({f"AWS_{name}": value for name, value in variables.items()})
        yield client
    finally:
        server.kill()
        server.wait()
