import importlib.util
import os
import shutil
import sys
from pathlib import Path

import pytest
from servers import is_isolated, s3_server

from vonk import SparkConf, SparkContext

VONK = Path(sys.executable).with_name("vonk")


def require(is_there, problem):
    if not is_there:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(problem)


@pytest.fixture(scope="session", autouse=True)
def isolation():
    require(is_isolated(), "these tests run only under scripts/isolated")
    require(importlib.util.find_spec("ray"), "Ray is not installed")


class Bucket:
    """A folder of one test's own."""

    def __init__(self, client, prefix):
        self.client, self.prefix, self.url = client, prefix, f"s3://data/{prefix}"

    def put(self, name, contents):
        self.client.put_object(Bucket="data", Key=f"{self.prefix}/{name}", Body=contents)
        return f"{self.url}/{name}"

    def objects(self, folder=""):
        prefix = f"{self.prefix}/{folder}/" if folder else f"{self.prefix}/"
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket="data", Prefix=prefix)
        found = (entry for page in pages for entry in page.get("Contents", ()))
        return {entry["Key"].removeprefix(prefix): entry for entry in found}

    def get(self, name):
        return self.client.get_object(Bucket="data", Key=f"{self.prefix}/{name}")["Body"].read()

    def saved(self, folder):
        """The lines of an output, which must be whole and hold nothing else."""
        names = sorted(self.objects(folder))
        assert names == ["_SUCCESS"] + [f"part-{n:05}" for n in range(len(names) - 1)]
        assert self.unfinished_uploads() == []
        return b"".join(self.get(f"{folder}/{name}") for name in names).decode().splitlines()

    def unfinished_uploads(self):
        uploads = self.client.list_multipart_uploads(Bucket="data").get("Uploads", ())
        return [upload["Key"] for upload in uploads if upload["Key"].startswith(self.prefix)]


@pytest.fixture(scope="session")
def s3(isolation, tmp_path_factory):
    require(shutil.which("weed"), "SeaweedFS is not installed")
    with s3_server(tmp_path_factory.mktemp("s3")) as client:
        yield client


@pytest.fixture
def bucket(s3, tmp_path):
    return Bucket(s3, tmp_path.name)


@pytest.fixture
def start():
    """Starts a context, which stops when the test ends."""

    def stop():
        if SparkContext._active_spark_context:
            SparkContext._active_spark_context.stop()

    def start(master="local[2]", **settings):
        stop()
        return SparkContext(master, conf=SparkConf().setAll(settings.items()))

    yield start
    stop()
