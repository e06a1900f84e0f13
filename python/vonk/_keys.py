"""Keys, and pairs, that the engine has no form for.

Python's own `hash` will not do across processes: before 3.12 that of `None` is its address, and so
is that of a class. Known containers are hashed by their structure instead.
"""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import functools
import hashlib
import math
import sys
from collections import UserString, defaultdict
from collections.abc import Callable
from typing import Any, NoReturn

from vonk import _process
from vonk._classes import dump_row
from vonk._native import portable_hash, probe_hash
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
_PROBES_PER_TYPE = 32
_UNSTABLE = "its __hash__ differs between processes. Hash only numbers and strings in it"

# The number of an operation, and the indexes that lead to a part of its key.
_Position = tuple[int, ...]
_SCALARS = {str, int, float, bool, bytes, type(None)}

probed_in_task: defaultdict[type, set[int]] = defaultdict(set)
noted_in_task: set[tuple[type, type, _Position]] = set()


def stand_in(key: object) -> object:
    """What hashes alike for equal keys: a scalar, a hash itself in a list, or a tuple of those."""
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


def _is_like(cls: type, base: type) -> bool:
    comparer = next(owner for owner in cls.__mro__ if "__eq__" in vars(owner))
    return issubclass(cls, base) and comparer.__module__ in _STABLE_MODULES


def _rule_of_container(cls: type) -> Callable[[Any], object] | None:
    is_like = functools.partial(_is_like, cls)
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
    if dataclasses.is_dataclass(cls) and _is_generated(cls.__hash__):
        # Whatever `__eq__` a subclass has, keys meet only if the fields that are hashed agree.
        hashed = [own for own in cls.__mro__ if _code(own.__hash__) == _code(cls.__hash__)][-1]
        names = [f.name for f in dataclasses.fields(hashed) if f.compare and f.hash is not False]
        return lambda key: tuple([stand_in(getattr(key, name)) for name in names])
    return None


def _has_generated_equality(cls: Any) -> bool:
    """A method that the user wrote may compare anything."""
    return dataclasses.is_dataclass(cls) and all(map(_is_generated, (cls.__eq__, cls.__hash__)))


def _code(method: object) -> Any:
    return getattr(method, "__code__", None)


def _is_generated(method: object) -> bool:
    return _code(method) is not None and _code(method).co_qualname.startswith("__create_fn__")


def _rule_of_hash(cls: type) -> Callable[[Any], object]:
    hasher = next(owner for owner in cls.__mro__ if "__hash__" in vars(owner))
    if hasher.__module__.partition(".")[0] in _STABLE_MODULES:
        # Only NaN and its kin differ from themselves, and Python hashes those by address.
        return lambda key: [hash(key)] if key == key else 0

    def checked_hash(key: object) -> list[int]:
        own, probed = hash(key), probed_in_task[cls]
        if len(probed) < _PROBES_PER_TYPE and own not in probed and _process.is_worker:
            probed.add(own)
            # A reducer checks each hash that it is sent, but with few keys it may get only its own.
            probe_hash(_fingerprint(dump_row(key)[0]), own, _complaint(cls, _UNSTABLE))
        return [own]

    return checked_hash


def _fingerprint(data: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), "little")


def note_kind(key: Any, position: _Position) -> bool:
    """Has the driver fail if `position` has both plain containers and keys that may equal them.

    Containers are hashed by structure, and other keys by their `__hash__`, so those would not meet.
    The answer is whether other keys of this type need noting too.
    """
    cls: Any = type(key)
    depends_on_key = cls.__eq__ is tuple.__eq__
    for index, part in enumerate(key if depends_on_key else ()):
        if type(part) not in _SCALARS:
            note_kind(part, (*position, index))
    for base in (tuple, frozenset):
        if (cls, base, position) in noted_in_task:
            continue
        is_plain = _is_like(cls, base)
        may_equal = issubclass(cls, base) or _looks_into(key, base)
        if may_equal is None:
            depends_on_key = True
            continue
        noted_in_task.add((cls, base, position))
        if may_equal:
            reason = f"its __eq__ takes a {base.__name__}, and other keys are such. Use one type"
            complaint = "" if is_plain else _complaint(cls, reason)
            probe_hash(_fingerprint(f"{position} {base}".encode()), is_plain, complaint)
    return depends_on_key


def _looks_into(key: object, base: type) -> bool | None:
    """Whether the `__eq__` of `key` compares it with what a container of type `base` holds.

    It is `None` if that hands the question to a part, which in another key may be a container.
    """
    if type(key).__module__.partition(".")[0] in _STABLE_MODULES:
        return False
    spy = _spy_class(base)()
    spy.calls = []
    with contextlib.suppress(Exception):
        type(key).__eq__(key, spy)
    looks = any(name != "__eq__" or isinstance(given[0], base) for name, given in spy.calls)
    return looks or (None if spy.calls else False)


@functools.cache
def _spy_class(base: type) -> Any:
    """An empty container that lists in `calls` what it is asked."""

    def noting(name: str) -> Callable[..., object]:
        def method(spy: Any, *given: object) -> object:
            spy.calls.append((name, given))
            return getattr(base, name)(spy, *given)

        return method

    names = {"__eq__", "__hash__", "__iter__", "__len__", "__getitem__"} & vars(base).keys()
    return type("Spy", (base,), {name: noting(name) for name in names})


def refuse_unstable(key: object) -> NoReturn:
    _refuse(type(key), _UNSTABLE)


def _complaint(cls: type, reason: str) -> str:
    return f"a key cannot be or hold a {cls.__qualname__!r}: {reason}"


def _refuse(cls: type, reason: str) -> NoReturn:
    raise PySparkTypeError(_complaint(cls, reason))


def are_equal(a: Any, b: Any) -> bool:
    """As `==`, except that NaN is one key, and so is pandas's `NA`, wherever they lie."""
    if a is b:
        return True
    # `NA` compared with anything gives `NA`, which is neither true nor false.
    if (pandas := sys.modules.get("pandas")) and (a is pandas.NA or b is pandas.NA):
        return False
    try:
        if a == b:
            return True
    except TypeError:
        if _parts(a) is None:
            raise
    ours, theirs = _parts(a), _parts(b)
    if ours is None or theirs is None:
        return ours is theirs and bool(a != a and b != b)
    return len(ours) == len(theirs) and all(map(are_equal, ours, theirs))


def with_one_nan(key: Any) -> Any:
    """`key` with the same object for each NaN, so that a dict finds it again."""
    if type(key) is tuple:
        return tuple(map(with_one_nan, key))
    return math.nan if isinstance(key, float) and key != key else key


def _parts(key: Any) -> tuple[Any, ...] | None:
    """What decides the equality of a tuple or a dataclass, which compare part by part."""
    cls: Any = type(key)
    if cls.__eq__ is tuple.__eq__:
        return tuple, *key
    if _has_generated_equality(cls):
        return cls, *(getattr(key, f.name) for f in dataclasses.fields(key) if f.compare)
    return None


def unpack(row: Any, exactly: bool) -> tuple[object, object]:
    """A row's key and value. As in PySpark, joins pass over any further items."""
    try:
        key, value = row if exactly else (row[0], row[1])
    except (TypeError, ValueError, LookupError):
        raise PySparkTypeError(f"a row must be a (key, value) pair, not {row!r:.80}") from None
    return key, value
