"""A worker process: what the engine calls around each task."""

import contextlib
import gc
import importlib
import io
import os
import pickle
import sys
from typing import Any

from vonk import _alias, _classes, _keys, _native, _pickling, _process, accumulators, broadcast

# The file in which the driver keeps what workers must have as it does.
SETUP = "setup"

_setup = b""
_own_paths = list(sys.path)


def command() -> list[str]:
    start = "import sys; sys.path[:] = sys.argv[1:]; from vonk._worker import main; main()"
    return [sys.executable, "-c", start, *map(os.path.abspath, sys.path)]


def main() -> None:
    _process.is_worker = True
    del sys.argv[1:]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    # Tables hold very many live containers, which frequent collections would walk again and again.
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
    _native.serve(_native.__file__)


def before_task(folder: str) -> None:
    global _setup
    _process.folder = folder
    with open(os.path.join(folder, SETUP), "rb") as file:
        setup = file.read()
    if setup != _setup:
        _setup = setup
        paths, working_folder, has_alias, _ = pickle.loads(setup)
        # Added files are named from the shared folder. On a cluster, a node has its own packages.
        sys.path[:] = dict.fromkeys([os.path.join(folder, path) for path in paths] + _own_paths)
        importlib.invalidate_caches()
        with contextlib.suppress(OSError):
            os.chdir(working_folder)
        if has_alias:
            _alias.install()
    broadcast._forget_destroyed()
    _classes.refresh()


def after_task(folder: str) -> None:
    accumulators._added_in_task.clear()
    broadcast._in_rows.clear()
    _keys.witnessed_in_task.clear()
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()


def load_functions(pickled: bytes) -> Any:
    functions, state = _pickling.load(pickled)
    _classes.assume(state)
    return functions


def take_updates() -> bytes | None:
    updates = accumulators._added_in_task, broadcast._in_rows
    return _classes.dump_with_classes(updates) if any(updates) else None
