"""Read-only values that each worker loads once."""

from __future__ import annotations

import contextlib
import functools
import os
from typing import Any, BinaryIO, Generic, TypeVar, cast

from vonk import _process
from vonk._native import OwnedFile
from vonk.errors import PySparkRuntimeError
from vonk.files import removed_on_failure

T = TypeVar("T")

# A worker's values, by their files, each with the time that its file had when it was read.
_loaded: dict[str, tuple[int | None, Any]] = {}
# The names of those that this task has put in its rows.
_in_rows: set[str] = set()


class Broadcast(Generic[T]):
    """A copy of a value, as it was when `SparkContext.broadcast` was called."""

    def __init__(self, name: str, folder: str | None = None) -> None:
        self._name, self._path = name, os.path.join(folder or _process.folder or "", name)
        self._file: OwnedFile | None = None

    @classmethod
    def _create(cls, folder: str, name: str, value: T) -> Broadcast[T]:
        from vonk._pickling import dump_functions

        new = cls(name, folder)
        pickled, inner = dump_functions([(value, "broadcast")])
        with removed_on_failure(new._path), open(new._path, "xb") as file:
            file.write(pickled)
        new._file = OwnedFile(new._path, inner)
        return new

    def __reduce__(self) -> tuple[object, ...]:
        self._require_file()
        return Broadcast, (self._name,)

    def _require_file(self) -> None:
        if not os.path.exists(self._path):
            raise PySparkRuntimeError("the broadcast has been destroyed, or its context stopped")

    @functools.cached_property
    def value(self) -> T:
        """The value. Tasks must not change it."""
        from vonk import _classes, _pickling

        if self._path not in _loaded:
            self._require_file()
            with open(self._path, "rb") as file:
                _loaded[self._path] = _modified(self._path), _pickling.load(file.read())
        _, ([value], state) = _loaded[self._path] if _process.is_worker else _loaded.pop(self._path)
        _classes.assume(state, only_new=True)
        return cast(T, value)

    def unpersist(self, blocking: bool = False) -> None:
        """Frees the copies in workers. They load it again if they need it."""
        _require_driver()
        with contextlib.suppress(FileNotFoundError):
            os.utime(self._path, ns=(0, os.stat(self._path).st_mtime_ns + 10**9))

    def destroy(self, blocking: bool = False) -> None:
        """Frees the value everywhere. It cannot be used again."""
        _require_driver()
        with contextlib.suppress(FileNotFoundError):
            os.remove(self._path)

    def dump(self, value: T, f: BinaryIO) -> None:
        """Writes `value` to `f` as a broadcast is stored, and closes `f`."""
        from vonk._pickling import dump

        with f:
            f.write(dump([value])[0])

    def load(self, file: BinaryIO) -> T:
        """Reads what `dump` wrote."""
        from vonk._pickling import load

        [value], _ = load(file.read())
        return cast(T, value)

    def load_from_path(self, path: str) -> T:
        """Reads the file that `dump` wrote."""
        with open(path, "rb") as file:
            return self.load(file)


def _keep_for_rows(name: str) -> None:
    """Rows can outlast the functions that made them, so theirs stays until it is destroyed."""
    if _process.is_worker:
        _in_rows.add(name)
    else:
        OwnedFile.keep(os.path.join(_process.folder or "", name))


def _require_driver() -> None:
    if _process.is_worker:
        raise PySparkRuntimeError("only the driver can free a broadcast")


def _modified(path: str) -> int | None:
    try:
        return os.stat(path).st_mtime_ns
    except FileNotFoundError:
        return None


def _forget_destroyed() -> None:
    """Drops a worker's values whose files have gone, or have been touched by `unpersist`."""
    for path, (modified, _) in list(_loaded.items()):
        if _modified(path) != modified:
            del _loaded[path]
