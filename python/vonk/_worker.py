"""A worker process: what the engine calls around each task."""

import contextlib
import gc
import importlib
import io
import os
import pickle
import sys
from typing import Any, NoReturn

from vonk import _alias, _classes, _keys, _native, _pickling, _process, accumulators, broadcast

# The file in which the driver keeps what workers must have as it does.
SETUP = "setup"

_setup = b""
_own_paths = list(sys.path)
# What each task starts with, whatever the one before has done. Saves depend on both.
_working_folder = os.sep
_umask = 0o022


def command() -> list[str]:
    start = "import sys; sys.path[:] = sys.argv[1:]; from vonk._worker import main; main()"
    return [sys.executable, "-c", start, *map(os.path.abspath, sys.path)]


def main() -> None:
    global _working_folder
    with contextlib.suppress(OSError):
        _working_folder = os.getcwd()
    os.register_at_fork(after_in_child=_native.note_fork)
    _process.is_worker = True
    del sys.argv[1:]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    # Tables hold very many live containers, which frequent collections would walk again and again.
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
    _native.serve()


def before_task(folder: str) -> None:
    global _setup, _working_folder, _umask
    _process.folder = folder
    with open(os.path.join(folder, SETUP), "rb") as file:
        setup = file.read()
    if setup != _setup:
        _setup = setup
        paths, working_folder, _umask, has_alias, _ = pickle.loads(setup)
        # Added files are named from the shared folder. On a cluster, a node has its own packages.
        sys.path[:] = dict.fromkeys([os.path.join(folder, path) for path in paths] + _own_paths)
        importlib.invalidate_caches()
        if os.path.isdir(working_folder):
            _working_folder = working_folder
        if has_alias:
            _alias.install()
    with contextlib.suppress(OSError):
        os.chdir(_working_folder)
    os.umask(_umask)
    broadcast._forget_destroyed()
    _classes.refresh()


def after_task(folder: str) -> None:
    accumulators._added_in_task.clear()
    broadcast._in_rows.clear()
    _process.functions_in_task.clear()
    _keys.probed_in_task.clear()
    _keys.noted_in_task.clear()
    _flush()


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()


def end_child(error: BaseException | None) -> NoReturn:
    """Ends a child that a task has forked, with the status that Python would give it."""
    code = error.code if isinstance(error, SystemExit) else error
    try:
        if isinstance(code, BaseException):
            sys.excepthook(type(code), code, code.__traceback__)
        elif not isinstance(code, int | None):
            print(code, file=sys.stderr)
        _flush()
    finally:
        os._exit(code & 0xFF if isinstance(code, int) else code is not None)


def load_functions(pickled: bytes) -> Any:
    functions, state = _pickling.load(pickled)
    _classes.assume(state)
    _process.functions_in_task += functions
    return functions


def take_updates() -> bytes | None:
    updates = accumulators._added_in_task, broadcast._in_rows
    return _classes.dump_with_classes(updates) if any(updates) else None
