"""Settings."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import overload

from vonk._native import submitted
from vonk.errors import PySparkValueError


class SparkConf:
    """Keys and values for a `SparkContext`. Each setter returns the same object."""

    # A running context's own settings tell it of each change, which may bring a secret.
    _on_change: Callable[[str, str], None] | None = None

    def __init__(self, loadDefaults: bool = True, _jvm: None = None, _jconf: None = None) -> None:
        """With `loadDefaults`, it starts from what `vonk submit` was given."""
        self._values = dict(submitted() if loadDefaults else ())

    def set(self, key: str, value: object) -> SparkConf:
        """Sets `key` to the text of `value`."""
        self._values[key] = str(value)
        if self._on_change:
            self._on_change(key, str(value))
        return self

    def setIfMissing(self, key: str, value: object) -> SparkConf:
        """Sets `key` unless it has a value."""
        return self if self.contains(key) else self.set(key, value)

    def setAll(self, pairs: Iterable[tuple[str, object]]) -> SparkConf:
        """Sets each key to its value."""
        for key, value in pairs:
            self.set(key, value)
        return self

    def setMaster(self, value: str) -> SparkConf:
        """Says where tasks run, as in `local[4]`."""
        return self.set("spark.master", value)

    def setAppName(self, value: str) -> SparkConf:
        """Names the application."""
        return self.set("spark.app.name", value)

    def setSparkHome(self, value: str) -> SparkConf:
        """Kept, and without effect."""
        return self.set("spark.home", value)

    def setExecutorEnv(
        self,
        key: str | None = None,
        value: str | None = None,
        pairs: Iterable[tuple[str, str]] | None = None,
    ) -> SparkConf:
        """Sets one environment variable of the workers, or several."""
        if (key is None) == (pairs is None):
            raise PySparkValueError("give either a key and a value, or pairs")
        return self.setAll(
            (f"spark.executorEnv.{k}", v)
            for k, v in (pairs if pairs is not None else [(key, value)])
        )

    @overload
    def get(self, key: str, defaultValue: None = None) -> str | None: ...
    @overload
    def get(self, key: str, defaultValue: str) -> str: ...
    def get(self, key: str, defaultValue: str | None = None) -> str | None:
        """The value of `key`, or the default."""
        return self._values.get(key, defaultValue)

    def getAll(self) -> list[tuple[str, str]]:
        """Every key and value."""
        return list(self._values.items())

    def contains(self, key: str) -> bool:
        """Whether `key` has a value."""
        return key in self._values

    def toDebugString(self) -> str:
        """A line of `key=value` for each setting."""
        return "\n".join(f"{key}={value}" for key, value in self._values.items())
