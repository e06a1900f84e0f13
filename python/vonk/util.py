"""Threads that inherit local properties and the open scope."""

import functools
import threading
from collections.abc import Callable
from typing import Any

from vonk._native import portable_hash
from vonk.context import SparkContext

__all__ = ["InheritableThread", "inheritable_thread_target", "portable_hash"]


def inheritable_thread_target(f: Any = None) -> Callable[..., Any]:
    """Wraps `f` so that it runs with the local properties that this thread has now."""
    if not callable(f):
        # It was given a session, and is to act as a decorator.
        return inheritable_thread_target
    context = SparkContext._active_spark_context
    if context is None:
        return f  # type: ignore[no-any-return]
    engine = context._engine
    inherited = engine.properties()

    @functools.wraps(f)
    def inheriting(*arguments: object, **keywords: object) -> object:
        own = engine.properties()
        engine.set_properties(inherited)
        try:
            return f(*arguments, **keywords)
        finally:
            engine.set_properties(own)

    return inheriting


class InheritableThread(threading.Thread):
    """A thread that begins with the local properties of the one that starts it."""

    def __init__(
        self, target: Callable[..., object], *args: Any, session: object = None, **kwargs: Any
    ) -> None:
        super().__init__(None, target, *args, **kwargs)

    def start(self) -> None:
        self.run = inheritable_thread_target(self.run)  # type: ignore[method-assign]
        super().start()
