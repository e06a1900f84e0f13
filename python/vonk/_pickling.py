"""Pickles of functions, and of rows that the engine has no form for.

A class from the user's script has to be pickled by value, and is far larger than an instance. So
each such class has a token. A row names its classes by token, and the engine carries their
definitions beside the rows, once for many.

A definition is the token, a digest of the pickle, and the pickle. One class has several if it, or a
variable that its methods read, has changed. As in PySpark, a task gives a class the state that came
with its rows.
"""

from __future__ import annotations

import hashlib
import io
import marshal
import os
import pickle
import random
import sys
import threading
from collections.abc import Iterator, Sequence
from types import CodeType, FunctionType
from typing import Any

import cloudpickle

from vonk import _process
from vonk.broadcast import Broadcast
from vonk.errors import PySparkPicklingError

_TOKEN_LENGTH = 16
_HEADER_LENGTH = 32
# Begins the token of a class that can be imported. Other tokens are all hexadecimal.
_BY_NAME = "="

_classes: dict[str, type] = {}
_tokens: dict[type, str] = {}
# Each class's present definition, as far as it is known.
_definitions: dict[type, str] = {}


def _token(cls: type) -> str:
    if cls not in _tokens:
        _adopt(os.urandom(_TOKEN_LENGTH // 2).hex(), cls)
    return _tokens[cls]


def _adopt(token: str, cls: type) -> None:
    token = token[:_TOKEN_LENGTH]
    _classes.setdefault(token, cls)
    _tokens.setdefault(cls, token)


def _class(token: str) -> type:
    return _classes[token[:_TOKEN_LENGTH]]


def define(definition: str) -> type:
    """The driver's own classes stay as they are: unpickling would replace methods with copies."""
    token = definition[:_TOKEN_LENGTH]
    known = _classes.get(token)
    can_change = _process.is_worker and not is_by_name(definition)
    if known is None or (can_change and _definitions.get(known) != definition):
        _adopt(token, load(definition[_HEADER_LENGTH:].encode("latin-1")))
        if can_change:
            _definitions[_classes[token]] = definition
    return _classes[token]


def definition_of(cls: type) -> str:
    """One that can be imported has the same token in every process."""
    if cls not in _definitions:
        pickled = dump(cls)[0]
        token = _BY_NAME if _is_importable(cls) else _token(cls)
        header = (token + hashlib.sha256(pickled).hexdigest())[:_HEADER_LENGTH]
        _definitions[cls] = header + pickled.decode("latin-1")
    return _definitions[cls]


def forget_definitions() -> list[type]:
    """Has the classes that may have changed pickled afresh when next met, and gives them."""
    by_value = [cls for cls, own in list(_definitions.items()) if not is_by_name(own)]
    for cls in by_value:
        _definitions.pop(cls, None)
    return by_value


def is_by_name(definition: str) -> bool:
    return definition.startswith(_BY_NAME)


def _is_importable(cls: type) -> bool:
    return _ByValue().reducer_override(cls) is NotImplemented


def _own_generator(module: str, name: str) -> object:
    __import__(module)
    return getattr(sys.modules[module], name)


class _ByValue(cloudpickle.CloudPickler):  # type: ignore[misc]
    """Pickles what a worker cannot import, such as the script's functions, by value."""

    def __init__(self) -> None:
        self.buffer = io.BytesIO()
        super().__init__(self.buffer, protocol=5)

    def reducer_override(self, value: object) -> Any:
        # cloudpickle leaves out the file's name, which a traceback needs. Later versions of the
        # format depend on reference counts, so that equal code would get different digests.
        if type(value) is CodeType:
            return _code, (sys.version_info[:2], marshal.dumps(value, 2))
        return super().reducer_override(value)


def _code(version: tuple[int, int], marshalled: bytes) -> Any:
    if version != sys.version_info[:2]:
        raise PySparkPicklingError("this holds code for Python {}.{}".format(*version))
    return marshal.loads(marshalled)


class _Pickler(_ByValue):
    """Notes the classes and broadcasts that it meets."""

    def __init__(self) -> None:
        super().__init__()
        self.classes: list[type] = []
        self.broadcasts: set[Broadcast[Any]] = set()

    def reducer_override(self, value: object) -> Any:
        # `from random import random` binds the global generator. A copy of the driver's would give
        # every task the same numbers.
        if value is random._inst:
            return _own_generator, ("random", "_inst")
        if (numpy := sys.modules.get("numpy.random.mtrand")) and value is numpy._rand:
            return _own_generator, ("numpy.random.mtrand", "_rand")
        if isinstance(value, Broadcast):
            self.broadcasts.add(value)
        reduced = super().reducer_override(value)
        if isinstance(value, type) and reduced is not NotImplemented:
            self.classes.append(value)
        return reduced


def dump(value: object) -> tuple[bytes, frozenset[Broadcast[Any]]]:
    """A pickle that stands alone, and the broadcasts that must outlive it."""
    pickler = _Pickler()
    pickler.dump(value)
    pickler.dump([(_token(cls), cls) for cls in list(pickler.classes)])
    return pickler.buffer.getvalue(), frozenset(pickler.broadcasts)


def load(pickled: bytes) -> Any:
    unpickler = pickle.Unpickler(io.BytesIO(pickled))
    value = unpickler.load()
    for token, cls in unpickler.load():
        _adopt(token, cls)
    return value


class _RowPickler(_ByValue):
    def __init__(self) -> None:
        super().__init__()
        self.definitions: list[str] = []

    def reducer_override(self, value: object) -> Any:
        if not isinstance(value, type):
            is_code = type(value) in (FunctionType, CodeType) and value is not _class
            return super().reducer_override(value) if is_code else NotImplemented
        definition = definition_of(value)
        if is_by_name(definition):
            return NotImplemented
        self.definitions.append(definition)
        return _class, (definition[:_TOKEN_LENGTH],)


_idle_picklers = threading.local()


def dump_row(row: object) -> tuple[bytes, list[str]]:
    """A pickle, and the definitions of the classes that it names."""
    # Making a pickler costs more than pickling a row. One that has failed is not used again.
    pickler = vars(_idle_picklers).pop("pickler", None) or _RowPickler()
    pickler.dump(row)
    dumped = pickler.buffer.getvalue(), pickler.definitions
    pickler.definitions = []
    pickler.clear_memo()
    pickler.buffer.seek(0)
    pickler.buffer.truncate()
    _idle_picklers.pickler = pickler
    return dumped


def dump_with_classes(value: object) -> bytes:
    """For what goes back to the driver, whose own classes must stay as they are."""
    return pickle.dumps(dump_row(value))


def load_with_classes(dumped: bytes) -> Any:
    pickled, definitions = pickle.loads(dumped)
    for definition in definitions:
        define(definition)
    return pickle.loads(pickled)


def dump_functions(
    functions: Sequence[tuple[object, object]],
) -> tuple[bytes, frozenset[Broadcast[Any]]]:
    """Pickles functions together. Each comes with its operation and line, for an error to name."""
    try:
        return dump([function for function, _ in functions])
    except Exception as error:
        for function, operation in functions:
            if not _can_pickle(function):
                culprit = _culprit(function, set()) or "its function"
                raise PySparkPicklingError(
                    f"{operation} cannot pickle {culprit}: {error}"
                ) from error
        raise


def _can_pickle(value: object) -> bool:
    try:
        dump(value)
    except Exception:
        return False
    return True


def _culprit(function: object, seen: set[int]) -> str | None:
    seen.add(id(function))
    for name, value in _captured(function):
        if id(value) not in seen and not _can_pickle(value):
            return _culprit(value, seen) or f"the variable {name!r}"
    return None


def _captured(function: object) -> Iterator[tuple[str, object]]:
    if hasattr(function, "__self__") and hasattr(function, "__func__"):
        attributes = getattr(function.__self__, "__dict__", {})
        yield from ((f"self.{name}", value) for name, value in attributes.items())
    if isinstance(function, FunctionType):
        code = function.__code__
        for name, cell in zip(code.co_freevars, function.__closure__ or ()):
            yield name, cell.cell_contents
        yield from zip(
            reversed(code.co_varnames[: code.co_argcount]), reversed(function.__defaults__ or ())
        )
        yield from ((name, function.__globals__.get(name)) for name in _names(code))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
