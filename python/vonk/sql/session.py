"""A session that holds a context, and reads text."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar, NoReturn

from vonk import _native, _unsupported
from vonk._scopes import operation
from vonk.conf import SparkConf
from vonk.context import SparkContext
from vonk.errors import PySparkRuntimeError, PySparkValueError
from vonk.rdd import RDD
from vonk.sql.types import Row, _row

_MISSING: Any = object()


class _WithoutSQL:
    """Whatever else PySpark's class has needs SQL."""

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        raise _unsupported.refusal(f"{type(self).__name__}.{name}", _unsupported.SQL)


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


class Builder:
    """Gathers settings for `getOrCreate`. Each method returns the same builder."""

    def __init__(self) -> None:
        self._settings: dict[str, str] = {}

    def __get__(self, instance: object, owner: type) -> Builder:
        return Builder()

    def config(
        self,
        key: str | None = None,
        value: object = None,
        conf: SparkConf | None = None,
        *,
        map: Mapping[str, object] | None = None,
    ) -> Builder:
        """Sets one key, or all of `conf` or of `map`."""
        pairs = conf.getAll() if conf else map.items() if map is not None else [(str(key), value)]
        self._settings.update((name, _text(setting)) for name, setting in pairs)
        return self

    def master(self, master: str) -> Builder:
        """Says where tasks run, as in `local[4]`."""
        return self.config("spark.master", master)

    def appName(self, name: str) -> Builder:
        """Names the application."""
        return self.config("spark.app.name", name)

    def enableHiveSupport(self) -> Builder:
        """Without effect."""
        return self

    def getOrCreate(self) -> SparkSession:
        """The session of the running context, which is started if there is none."""
        context = SparkContext.getOrCreate(SparkConf().setAll(self._settings.items()))
        session = SparkSession.getActiveSession() or SparkSession(context)
        for key, value in self._settings.items():
            if session.conf.get(key, None) != value:
                session.conf.set(key, value)
        return session


class RuntimeConfig:
    """The session's settings. Changes hold for `spark.read`, and not for the context."""

    def __init__(self, context: SparkContext) -> None:
        self._context = context
        self._values = dict(context.getConf().getAll())
        self._changed: set[str] = set()

    def _for_reading(self) -> dict[str, str]:
        """As in Spark, Hadoop's settings can be given here without their prefix."""
        changed = {key: value for key, value in self._values.items() if key in self._changed}
        return changed | {f"spark.hadoop.{key}": value for key, value in changed.items()}

    def get(self, key: str, default: str | None = _MISSING) -> str | None:
        """The value of `key`. Without a default, it must have one."""
        if default is _MISSING and key not in self._values:
            raise PySparkValueError(f"the setting {key} has no value")
        return self._values.get(key, default)

    def set(self, key: str, value: object) -> None:
        """Sets `key`."""
        if key.startswith("vonk."):
            raise PySparkValueError(f"{key} must be set before the session starts")
        self._values[key] = _text(value)
        self._changed.add(key)
        self._context._engine.note_setting(key, _text(value))

    def unset(self, key: str) -> None:
        """Removes `key`."""
        self._values.pop(key, None)

    @property
    def getAll(self) -> dict[str, str]:
        """Every key and value."""
        return dict(self._values)


class DataFrame(_WithoutSQL):
    """What `spark.read.text` gives. It has nothing but `rdd`."""

    def __init__(self, rdd: RDD[Row]) -> None:
        self.rdd = rdd


class DataFrameReader(_WithoutSQL):
    """What `spark.read` gives. It has nothing but `text`."""

    def __init__(self, session: SparkSession) -> None:
        self._session = session

    @property
    def _engine(self) -> _native.Context:
        return self._session.sparkContext._engine

    @operation
    def text(self, paths: str | list[str], wholetext: bool = False) -> DataFrame:
        """A row with the field `value` for each line, or for each whole file."""
        sc = self._session.sparkContext
        listed = paths if isinstance(paths, list) else [paths]
        if not listed:
            return DataFrame(sc.emptyRDD())
        settings = self._session.conf._for_reading()
        lines = self._engine.text_table(listed[0], listed[1:], bool(wholetext), settings)
        return DataFrame(RDD[str](sc, lines).map(lambda line: _row(["value"], (line,))))


class SparkSession(_WithoutSQL):
    """The way into most PySpark programs. Get one from `SparkSession.builder`."""

    Builder = Builder
    builder = Builder()
    _latest: ClassVar[SparkSession | None] = None

    def __init__(self, sparkContext: SparkContext) -> None:
        self.sparkContext, self.version = sparkContext, sparkContext.version
        self.conf = RuntimeConfig(sparkContext)
        self.read = DataFrameReader(self)
        SparkSession._latest = self

    @classmethod
    def getActiveSession(cls) -> SparkSession | None:
        """The session of the running context, if there is one."""
        is_live = cls._latest and cls._latest.sparkContext is SparkContext._active_spark_context
        return cls._latest if is_live else None

    @classmethod
    def active(cls) -> SparkSession:
        """The session of the running context. It is an error if there is none."""
        if session := cls.getActiveSession():
            return session
        raise PySparkRuntimeError("there is no active session")

    def stop(self) -> None:
        """Stops the context."""
        self.sparkContext.stop()

    def __enter__(self) -> SparkSession:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
