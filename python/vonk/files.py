"""Files that the driver hands to tasks."""

import contextlib
import filecmp
import os
import re
import shutil
from collections.abc import Iterator

from vonk import _native, _process
from vonk.errors import InputMissingError, PySparkRuntimeError, PySparkValueError

PACKAGE_EXTENSIONS = (".zip", ".egg", ".jar")


class SparkFiles:
    """Finds what `SparkContext.addFile` and its kin have added, in the driver and in tasks."""

    @classmethod
    def getRootDirectory(cls) -> str:
        """The folder that holds the files."""
        if _process.folder is None:
            raise PySparkRuntimeError("SparkFiles needs a running SparkContext")
        return os.path.join(_process.folder, "files")

    @classmethod
    def get(cls, filename: str) -> str:
        """The absolute path of an added file."""
        return os.path.abspath(os.path.join(cls.getRootDirectory(), filename))


def local_path(path: str | os.PathLike[str]) -> str:
    text = os.fspath(path)
    if re.match(r"(?!file:|local:)\w+://", text):
        raise PySparkValueError(f"only local files can be added, and not {text}")
    absolute = _native.local_path(re.sub("^local:", "file:", text))
    # A copy is named after the path's last part, which `..` cannot be.
    return re.sub(r"(?s)^.*/\.\.(?=/|$)", lambda upward: os.path.realpath(upward[0]), absolute)


def import_entry(path: str) -> str:
    """What `sys.path` needs for a module, or an archive of them, to be imported."""
    is_archive = path.lower().endswith((*PACKAGE_EXTENSIONS, ".whl"))
    return path if is_archive else os.path.dirname(path)


def as_url(place: str | None) -> str | None:
    """What the engine gives is an absolute path, or a URL already."""
    return f"file:{place}" if place and os.path.isabs(place) else place


@contextlib.contextmanager
def removed_on_failure(path: str) -> Iterator[None]:
    """Half a copy would pass for a whole one, and on a full disk leave no room for later jobs."""
    try:
        yield
    except BaseException:
        with contextlib.suppress(OSError):
            (shutil.rmtree if os.path.isdir(path) else os.remove)(path)
        raise


class _AddedFiles:
    """The driver's side. Each file is copied when it is added, so later changes do not show."""

    def __init__(self) -> None:
        os.mkdir(SparkFiles.getRootDirectory())
        self.files: list[str] = []
        self.archives: list[str] = []

    def add(self, path: str | os.PathLike[str], recursive: bool) -> str:
        source, target = self._locate(path)
        if os.path.isdir(source) and not recursive:
            raise PySparkValueError(f"{source} is a folder; add it with recursive=True")
        if f"file:{source}" in self.files:
            return target
        if not os.path.exists(target):
            with removed_on_failure(target):
                (shutil.copytree if os.path.isdir(source) else shutil.copy)(source, target)
        elif not filecmp.cmp(source, target, shallow=False):
            raise PySparkValueError(
                f"another file called {os.path.basename(target)} has been added"
            )
        self.files.append(f"file:{source}")
        return target

    def unpack(self, path: str | os.PathLike[str]) -> None:
        source, target = self._locate(path)
        if f"file:{source}" in self.archives:
            return
        if os.path.exists(target):
            raise PySparkValueError(
                f"another file called {os.path.basename(target)} has been added"
            )
        with removed_on_failure(target):
            if source.lower().endswith((".zip", ".jar")):
                shutil.unpack_archive(source, target, "zip")
            else:
                shutil.unpack_archive(source, target, "tar", filter="data")
        self.archives.append(f"file:{source}")

    @staticmethod
    def _locate(path: str | os.PathLike[str]) -> tuple[str, str]:
        """As in Spark, `path#name` gives the copy another name."""
        source, name = local_path(path), ""
        if not os.path.exists(source) and "#" in source:
            source, _, name = source.rpartition("#")
        if not os.path.exists(source):
            raise InputMissingError(f"cannot add {source}: it does not exist")
        return source, SparkFiles.get(os.path.basename(name or source))
