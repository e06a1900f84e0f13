"""Keys, and pairs, that the engine has no form for.

Python's own `hash` will not do across processes: before 3.12 that of `None` is its address, and so
is that of a class. Known containers are hashed by their structure instead.
"""

from __future__ import annotations

import dataclasses
import enum
import functools
import hashlib
from collections import UserString, defaultdict
from collections.abc import Callable
from typing import Any, NoReturn

from vonk import _process
from vonk._classes import dump_row
from vonk._native import portable_hash, witness
from vonk.errors import PySparkTypeError

# Their `__hash__` is known to be the same in every worker.
_STABLE_MODULES = {
    "builtins",
    "collections",
    "datetime",
    "decimal",
    "fractions",
    "numpy",
    "uuid",
    "pathlib",
}
_WITNESSES_PER_TYPE = 32
_UNSTABLE = "its __hash__ differs between processes. Hash only numbers and strings in it"

witnessed_in_task: defaultdict[type, set[int]] = defaultdict(set)


def stand_in(key: object) -> object:
    """A number, a string, `None` or a tuple of those, which hashes alike for equal keys."""
    return _rule_for(type(key))(key)  # type: ignore[arg-type]


@functools.lru_cache(maxsize=1024)
def _rule_for(cls: type) -> Callable[[Any], object]:
    if cls is type(None):
        return lambda key: None
    hasher: object = cls.__hash__
    if hasher is None:
        _refuse(cls, "it is unhashable. Use a tuple, a frozenset or a frozen dataclass")
    if issubclass(cls, enum.Enum) and cls.__eq__ is object.__eq__:
        return lambda key: stand_in(key.name) if key.name else stand_in(key.value)
    if issubclass(cls, type):
        return lambda key: stand_in(key.__qualname__)
    if hasher is object.__hash__:
        _refuse(cls, "it is hashed by identity, which a copy in another process does not have")
    return _rule_of_container(cls) or _rule_of_hash(cls)


def _rule_of_container(cls: type) -> Callable[[Any], object] | None:
    def is_like(base: type) -> bool:
        comparer = next(owner for owner in cls.__mro__ if "__eq__" in vars(owner))
        return issubclass(cls, base) and comparer.__module__ in _STABLE_MODULES

    if is_like(str):
        return lambda key: str.encode(key, errors="replace").decode()
    if is_like(UserString):
        return lambda key: stand_in(key.data)
    if is_like(bytes) or cls is memoryview:
        return lambda key: bytes(memoryview(key))
    if is_like(tuple):
        return lambda key: tuple(map(stand_in, key))
    if is_like(frozenset):
        return lambda key: hash(sum(map(portable_hash, key)))
    if cls is range:
        return lambda key: (hash(len(key)), *map(hash, key[:2]))
    # A method that the user wrote may compare anything.
    if dataclasses.is_dataclass(cls) and _is_generated(cls.__eq__) and _is_generated(cls.__hash__):
        names = [f.name for f in dataclasses.fields(cls) if f.compare and f.hash is not False]
        return lambda key: tuple([stand_in(getattr(key, name)) for name in names])
    return None


def _is_generated(method: Any) -> bool:
    return hasattr(method, "__code__") and method.__code__.co_qualname.startswith("__create_fn__")


def _rule_of_hash(cls: type) -> Callable[[Any], object]:
    hasher = next(owner for owner in cls.__mro__ if "__hash__" in vars(owner))
    if hasher.__module__.partition(".")[0] in _STABLE_MODULES:
        # Only NaN and its kin differ from themselves, and Python hashes those by address.
        return lambda key: hash(key) if key == key else 0

    def checked_hash(key: object) -> int:
        own, witnessed = hash(key), witnessed_in_task[cls]
        if len(witnessed) < _WITNESSES_PER_TYPE and own not in witnessed and _process.is_worker:
            witnessed.add(own)
            # A reducer checks each hash that it is sent, but with few keys it may get only its own.
            fingerprint = hashlib.blake2b(dump_row(key)[0], digest_size=8).digest()
            witness(int.from_bytes(fingerprint, "little"), own, _complaint(cls, _UNSTABLE))
        return own

    return checked_hash


def refuse_unstable(key: object) -> NoReturn:
    _refuse(type(key), _UNSTABLE)


def _complaint(cls: type, reason: str) -> str:
    return f"a key cannot be or hold a {cls.__qualname__!r}: {reason}"


def _refuse(cls: type, reason: str) -> NoReturn:
    raise PySparkTypeError(_complaint(cls, reason))


def are_equal(a: Any, b: Any) -> bool:
    """As `==`, except that NaN is one key."""
    if isinstance(a, tuple) and isinstance(b, tuple) and a != b:
        is_plain = type(a).__eq__ is type(b).__eq__ is tuple.__eq__
        return is_plain and len(a) == len(b) and all(map(are_equal, a, b))
    return bool(a == b or (a != a and b != b))


def unpack(row: Any, exactly: bool) -> tuple[object, object]:
    """A row's key and value. As in PySpark, joins pass over any further items."""
    try:
        key, value = row if exactly else (row[0], row[1])
    except (TypeError, ValueError, LookupError):
        raise PySparkTypeError(f"a row must be a (key, value) pair, not {row!r:.80}") from None
    return key, value
