"""Ties each operation to the user's line."""

from __future__ import annotations

import functools
import linecache
import os
import sys
from collections.abc import Callable
from types import FrameType
from typing import TYPE_CHECKING, Any, TypeVar, cast

from vonk.errors import PySparkException

if TYPE_CHECKING:
    from vonk._native import OpenScope
    from vonk.context import SparkContext

F = TypeVar("F", bound=Callable[..., Any])

_PACKAGE = os.path.dirname(__file__) + os.sep


def is_own_file(path: str) -> bool:
    return path.startswith(_PACKAGE)


def call_site() -> tuple[str, int]:
    """The innermost line that is not vonk's."""
    frame: FrameType = sys._getframe(1)
    while frame.f_back is not None and is_own_file(frame.f_code.co_filename):
        frame = frame.f_back
    return _cell_or_file(frame.f_code.co_filename), frame.f_lineno or 0


def _cell_or_file(path: str) -> str:
    """A notebook's cell is compiled as a temporary file, but its user knows it as `In[3]`."""
    shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    named = getattr(getattr(shell, "compile", None), "format_code_name", lambda _: None)(path)
    if not named or path not in linecache.cache:
        return path
    linecache.cache[named[1]] = linecache.cache[path]
    return str(named[1])


def operation(method: F) -> F:
    """Runs a method of an RDD or a context in a scope of its name. Calls inside open none."""

    @functools.wraps(method)
    def scoped(self: Any, *arguments: Any, **keywords: Any) -> Any:
        scope = self._engine.open_scope(method.__name__, *call_site(), False)
        try:
            return method(self, *arguments, **keywords)
        except PySparkException as error:
            # The frames inside vonk tell the user nothing.
            error.__traceback__ = None
            raise
        finally:
            scope.close()

    return cast(F, scoped)


class Scope:
    """A scope of the user's own, for a `with` block or as a decorator."""

    def __init__(self, context: SparkContext, name: str) -> None:
        self._context, self._name, self._site = context, name, call_site()
        self._open: list[OpenScope] = []

    def _begin(self) -> OpenScope:
        engine = self._context._engine
        return engine.open_scope(engine.redact(self._name), *self._site, True)

    def __enter__(self) -> None:
        self._open.append(self._begin())

    def __exit__(self, *exception: object) -> None:
        self._open.pop().close()

    def __call__(self, function: F) -> F:
        @functools.wraps(function)
        def scoped(*arguments: Any, **keywords: Any) -> Any:
            scope = self._begin()
            try:
                return function(*arguments, **keywords)
            finally:
                scope.close()

        return cast(F, scoped)
