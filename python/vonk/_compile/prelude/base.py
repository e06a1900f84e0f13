"""What the prelude is written with."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

DEFINITIONS: dict[str, Callable[..., Any]] = {}
# The default of an argument for which `None` is a value like any other.
MISSING: Any = object()
primitive: Any = object()


def defines(name: str) -> Callable[[F], F]:
    def define(function: F) -> F:
        DEFINITIONS[name] = function
        return function

    return define


def require(condition: bool) -> None:
    if not condition:
        primitive.bail()
