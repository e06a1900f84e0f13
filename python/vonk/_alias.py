"""Makes `import pyspark` give vonk, within this process and its workers."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

from vonk.errors import PySparkRuntimeError

# Scripts import this only to catch the errors of jobs.
_PY4J = {"py4j": "vonk", "py4j.protocol": "vonk.errors"}


def _own_name(name: str) -> str:
    return _PY4J.get(name) or "vonk" + name.removeprefix("pyspark").removeprefix(".core")


class _Finder:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] != "pyspark" and name not in _PY4J:
            return None
        if importlib.util.find_spec(_own_name(name)) is None:
            raise ModuleNotFoundError(
                f"vonk has PySpark's RDD API, and not {name}. DataFrames, SQL, streaming and MLlib "
                "need Spark itself",
                name=name,
            )
        return ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        # An import gives whatever is in this place when the module has run.
        sys.modules[module.__name__] = importlib.import_module(_own_name(module.__name__))


_FINDER = _Finder()


def is_installed() -> bool:
    return _FINDER in sys.meta_path


def install() -> None:
    """Makes `import pyspark` give vonk from now on. No file is changed."""
    if is_installed():
        return
    if "pyspark" in sys.modules:
        raise PySparkRuntimeError("call vonk.install() before anything imports pyspark")
    sys.meta_path.insert(0, _FINDER)
