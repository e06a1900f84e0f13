"""Pickles of functions and broadcasts, which carry the script's own classes by value.

Each such class has a token, by which all processes know it.
"""

from __future__ import annotations

import contextlib
import io
import marshal
import os
import pickle
import random
import sys
from collections.abc import Iterable, Iterator, Sequence
from types import CodeType, FunctionType
from typing import Any

import cloudpickle

from vonk._native import OwnedFile
from vonk.broadcast import Broadcast
from vonk.errors import PySparkPicklingError

TOKEN_LENGTH = 16

# The attributes of some classes, as they were at one time.
State = dict[type, dict[str, object]]

classes: dict[str, type] = {}
_tokens: dict[type, str] = {}


def token_of(cls: type) -> str:
    if cls not in _tokens:
        _adopt(os.urandom(TOKEN_LENGTH // 2).hex(), cls)
    return _tokens[cls]


def _adopt(token: str, cls: type) -> None:
    classes.setdefault(token[:TOKEN_LENGTH], cls)
    _tokens.setdefault(cls, token[:TOKEN_LENGTH])


def _class(token: str) -> type:
    """Stored rows call this by its name."""
    return classes[token[:TOKEN_LENGTH]]


def _state_of(some: Iterable[type]) -> State:
    return {cls: dict(vars(cls)) for cls in some}


def restore(state: State) -> None:
    for cls, attributes in state.items():
        present = vars(cls)
        for name, value in attributes.items():
            if name not in present or present[name] is not value:
                setattr(cls, name, value)


def _own_generator(module: str, name: str) -> object:
    __import__(module)
    return getattr(sys.modules[module], name)


class ByValue(cloudpickle.CloudPickler):  # type: ignore[misc]
    """Pickles what a worker cannot import, such as the script's functions, by value."""

    def __init__(self) -> None:
        self.buffer = io.BytesIO()
        super().__init__(self.buffer, protocol=5)

    def reducer_override(self, value: object) -> Any:
        # cloudpickle leaves out the file's name, which a traceback needs. Marshal's formats after
        # 2 depend on reference counts, so equal code would get different digests. Format 2 has no
        # slices, which are constants from Python 3.14, so the constants are pickled instead.
        if type(value) is CodeType:
            bare = value.replace(co_consts=(None,) * len(value.co_consts))
            return _code, (sys.version_info[:2], marshal.dumps(bare, 2), value.co_consts)
        return super().reducer_override(value)


def is_importable(definition: object) -> bool:
    """Whether a class or a function is pickled by its name."""
    return ByValue().reducer_override(definition) is NotImplemented


def _code(version: tuple[int, int], marshalled: bytes, constants: tuple[object, ...] = ()) -> Any:
    """Stored rows call this by its name. Some have their constants inside `marshalled`."""
    if version != sys.version_info[:2]:
        raise PySparkPicklingError("this holds code for Python {}.{}".format(*version))
    code = marshal.loads(marshalled)
    return code.replace(co_consts=constants) if constants else code


class _Pickler(ByValue):
    """Notes the classes and broadcasts that it meets."""

    def __init__(self) -> None:
        super().__init__()
        self.classes: list[type] = []
        self.broadcasts: list[Broadcast[Any]] = []

    def reducer_override(self, value: object) -> Any:
        # `from random import random` binds the global generator. A copy of the driver's would give
        # every task the same numbers.
        if value is random._inst:
            return _own_generator, ("random", "_inst")
        if (numpy := sys.modules.get("numpy.random.mtrand")) and value is numpy._rand:
            return _own_generator, ("numpy.random.mtrand", "_rand")
        if isinstance(value, Broadcast):
            self.broadcasts.append(value)
        reduced = super().reducer_override(value)
        if isinstance(value, type) and reduced is not NotImplemented:
            self.classes.append(value)
        return reduced


def dump(value: object) -> tuple[bytes, list[Broadcast[Any]]]:
    """A pickle that stands alone, and the broadcasts that it refers to."""
    pickler = _Pickler()
    pickler.dump(value)
    pickler.dump([(token_of(cls), cls) for cls in list(pickler.classes)])
    return pickler.buffer.getvalue(), pickler.broadcasts


def load(pickled: bytes) -> tuple[Any, State]:
    """The value, and the state that came for its classes. Known ones keep the state they have."""
    before = _state_of(list(_tokens))
    unpickler = pickle.Unpickler(io.BytesIO(pickled))
    value, carried = unpickler.load(), unpickler.load()
    for token, cls in carried:
        _adopt(token, cls)
    state = _state_of(cls for _, cls in carried)
    restore({cls: before[cls] for cls in state.keys() & before.keys()})
    return value, state


def dump_functions(
    functions: Sequence[tuple[object, object]],
) -> tuple[bytes, list[OwnedFile]]:
    """Pickles functions together. Each comes with its operation and line, for an error to name.

    The files are those of the broadcasts that must outlive the pickle.
    """
    try:
        pickled, broadcasts = dump([function for function, _ in functions])
        return pickled, [broadcast._file for broadcast in broadcasts if broadcast._file]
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
    for name, value in captured(function):
        if id(value) not in seen and not _can_pickle(value):
            return _culprit(value, seen) or f"the variable {name!r}"
    return None


def captured(function: object) -> Iterator[tuple[str, object]]:
    """The values that `function` takes along when it is pickled, each with its name."""
    if hasattr(function, "__self__") and hasattr(function, "__func__"):
        attributes = getattr(function.__self__, "__dict__", {})
        yield from ((f"self.{name}", value) for name, value in attributes.items())
    if isinstance(function, FunctionType):
        code = function.__code__
        for name, cell in zip(code.co_freevars, function.__closure__ or ()):
            # A cell is empty until its variable has been assigned.
            with contextlib.suppress(ValueError):
                yield name, cell.cell_contents
        yield from (function.__kwdefaults__ or {}).items()
        yield from zip(
            reversed(code.co_varnames[: code.co_argcount]), reversed(function.__defaults__ or ())
        )
        yield from ((name, function.__globals__.get(name)) for name in names(code))


def names(code: CodeType) -> Iterator[str]:
    """The globals and attributes that `code` and the code inside it name."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names(constant)
