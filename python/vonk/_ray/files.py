"""Comparing the driver's files with a node's, and copying the shared folder."""

import contextlib
import hashlib
import os
import stat
import subprocess
from collections.abc import Iterator
from typing import NamedTuple

from vonk._ray.calls import CHUNK


class Status(NamedTuple):
    inode: int
    mode: int
    size: int
    modified: int


def status(path: str) -> Status | None:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return Status(found.st_ino, found.st_mode, found.st_size, found.st_mtime_ns)


def statuses(paths: list[str]) -> list[Status | None]:
    return [status(path) for path in paths]


def chunks(path: str) -> Iterator[bytes]:
    with open(path, "rb") as file:
        while chunk := file.read(CHUNK):
            yield chunk


def digest(path: str) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def contents(folder: str) -> dict[str, Status]:
    """All that is in `folder`, by relative path, and each folder before what it holds."""
    paths = (
        os.path.join(parent, name)
        for parent, folders, files in os.walk(folder)
        for name in folders + files
    )
    return {os.path.relpath(path, folder): found for path in paths if (found := status(path))}


def is_folder(found: Status) -> bool:
    return stat.S_ISDIR(found.mode)


@contextlib.contextmanager
def removed_at_exit(folder: str) -> Iterator[None]:
    """Has `folder` removed when the block is left, or when this process ends, even by a kill.

    Ray kills an actor's children with it, so the shell that waits is nobody's child. Executors
    may still be writing at its first try.
    """
    script = 'exec 3<&0; (read _ <&3; rm -rf -- "$0" || { sleep 2; rm -rf -- "$0"; }) &'
    hangup, held = os.pipe()
    quiet = subprocess.DEVNULL
    command = ["/bin/sh", "-c", script, folder]
    subprocess.run(command, stdin=hangup, stdout=quiet, stderr=quiet, start_new_session=True)
    os.close(hangup)
    try:
        yield
    finally:
        os.close(held)
