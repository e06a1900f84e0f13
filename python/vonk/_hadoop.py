"""`sc._jsc.hadoopConfiguration()`, through which many scripts give their keys for S3."""

from __future__ import annotations

from typing import TYPE_CHECKING, NoReturn

from vonk import _unsupported

if TYPE_CHECKING:
    from vonk.context import SparkContext

_PREFIX = "spark.hadoop."


class HadoopSettings:
    def __init__(self, sc: SparkContext) -> None:
        self._sc = sc

    def hadoopConfiguration(self) -> HadoopSettings:
        return self

    def set(self, key: str, value: str) -> None:
        self._sc._conf.set(_PREFIX + key, value)
        self._sc._engine.set_file_setting(_PREFIX + key, str(value))

    def unset(self, key: str) -> None:
        self._sc._conf._values.pop(_PREFIX + key, None)
        self._sc._engine.set_file_setting(_PREFIX + key, None)

    def get(self, key: str, default: str | None = None) -> str | None:
        return self._sc._conf.get(_PREFIX + key, default)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise _unsupported.refusal(f"_jsc.{name}", _unsupported.JVM)
