"""A function, with all that it calls, as the JSON of `vonk-compile`'s `Object`.

Names are resolved as they stand in the task. Captured data is listed beside the description, so
that a function which has captured other values of it has the same code.
"""

from __future__ import annotations

import functools
import json
import operator
import os
import struct
import sys
from collections.abc import Iterable, Mapping
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    MethodDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any, cast

from vonk import _pickling
from vonk._compile import bytecode, prelude
from vonk.broadcast import Broadcast

_DATA = (int, float, str, bytes, tuple, list, dict, set)
_TYPES = (*_DATA, bool, type(None), type, range, enumerate, zip, map, filter, reversed)
_MODULES = {"builtins": "", "math": "math.", "_operator": "operator.", "_functools": "functools."}
_MODULES |= {"math.integer": "math."}
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
# Beyond these, functions and namespaces are not followed.
_MOST_OBJECTS = 400
_DEEPEST = 12
_ABSENT = object()
_PLACEHOLDER = getattr(functools, "Placeholder", _ABSENT)
# The classes of these modules set no attributes by themselves, as others of the library do.
_PASSIVE_MODULES = {"builtins", "types", "argparse", "abc", "typing"}


def _variant(name: str, value: str) -> str:
    return f'{{"{name}":{value}}}'


def _named(variant: str, name: str) -> str:
    return _variant(variant, json.dumps(name))


def _array(items: Iterable[str]) -> str:
    return f"[{','.join(items)}]"


def _map(items: Mapping[str, str]) -> str:
    return f"{{{','.join(f'{json.dumps(key)}:{value}' for key, value in items.items())}}}"


def _partial(function: str, arguments: Iterable[str], keywords: Mapping[str, str]) -> str:
    named = (_array([json.dumps(name), value]) for name, value in keywords.items())
    return _variant("Partial", _array([function, _array(arguments), _array(named)]))


def package_of(module: object) -> str:
    return str(module).partition(".")[0]


def is_standard(function: FunctionType) -> bool:
    return package_of(function.__globals__.get("__name__")) in sys.stdlib_module_names


def is_own(code: CodeType) -> bool:
    """Whether `code` is vonk's, whose lines mean nothing to users."""
    return code.co_filename.startswith(_PACKAGE)


def builtin_name(value: Any) -> str | None:
    """The name of one of Python's own, by what it is and not by what the user's code calls it."""
    kind = type(value)
    if kind is type and value in _TYPES:
        return str(value.__name__)
    if value is operator.itemgetter:
        return "operator.itemgetter"
    if kind is MethodDescriptorType and value.__objclass__ in _DATA:
        return str(value.__qualname__)
    if kind is BuiltinFunctionType and type(value.__self__) is ModuleType:
        prefix = _MODULES.get(value.__module__)
        return None if prefix is None else prefix + value.__name__
    if kind is FunctionType and is_standard(value) and value.__code__.co_name == "deepcopy":
        return "copy.deepcopy"
    return None


class Description:
    def __init__(self, function: object) -> None:
        self.data: list[object] = []
        # The globals, free variables and attributes that the description has read.
        self.names: set[str] = set()
        # The packages, other than vonk, whose functions and modules it has read.
        self.packages: set[str] = set()
        self._open: list[object] = []
        self._objects = 0
        self.json = self._value(function, "the function", frozenset())

    def _value(self, value: Any, name: str, attributes: frozenset[str]) -> str:
        """`attributes` are all that the code at hand could ask of `value`."""
        kind = type(value)
        if value is None or kind is bool:
            return self._constant(value, name, attributes)
        if builtin := builtin_name(value):
            return _named("Builtin", builtin)
        if kind is tuple and 0 < len(value) <= 16 and any(map(callable, value)):
            return _variant("Tuple", _array(self._value(own, name, attributes) for own in value))
        if kind in _DATA or kind is frozenset:
            return self._datum(value)
        if value is prelude.primitive:
            return _named("Builtin", "primitive")
        if value is prelude.MISSING:
            return '"Missing"'
        self._objects += 1
        if self._objects > _MOST_OBJECTS or len(self._open) > _DEEPEST:
            return _named("Unknown", name)
        if kind is FunctionType and value in self._open:
            return _named("Unknown", f"{name} recursively")
        self._open.append(value if kind is FunctionType else None)
        described = self._callable(value, name) or self._namespace(value, name, attributes)
        self._open.pop()
        return described or _named("Unknown", name)

    def _datum(self, value: object) -> str:
        self.data.append(value)
        return _variant("Frozen" if type(value) is frozenset else "Data", str(len(self.data) - 1))

    def _constant(self, value: Any, name: str, attributes: frozenset[str]) -> str:
        kind = type(value)
        if value is None:
            return '"None"'
        if kind is bool or (kind is int and abs(value) < 2**63):
            return _variant(kind.__name__.title(), json.dumps(value))
        if kind is float:
            return _variant("Float", str(struct.unpack("Q", struct.pack("d", value))[0]))
        if kind is slice:
            bounds = value.start, value.stop, value.step
            return _variant(
                "Slice", _array(self._constant(own, name, attributes) for own in bounds)
            )
        if kind is tuple and len(value) <= 16:
            return _variant("Tuple", _array(self._constant(own, name, attributes) for own in value))
        return self._value(value, name, attributes)

    def _callable(self, value: Any, name: str) -> str | None:
        kind = type(value)
        if kind is FunctionType and not is_standard(value):
            return self._function(value)
        if kind is MethodType and type(value.__func__) is FunctionType:
            owner = self._value(value.__self__, "self", _names(value.__func__))
            return _partial(self._value(value.__func__, name, frozenset()), [owner], {})
        if kind is BuiltinFunctionType and type(value.__self__) in _DATA:
            method = _named("Builtin", f"{type(value.__self__).__name__}.{value.__name__}")
            return _partial(method, [self._value(value.__self__, name, frozenset())], {})
        if kind is functools.partial and not any(own is _PLACEHOLDER for own in value.args):
            own = functools.partial(self._value, name=name, attributes=_names(value.func))
            keywords = {key: own(argument) for key, argument in value.keywords.items()}
            return _partial(own(value.func), map(own, value.args), keywords)
        if kind is operator.itemgetter:
            items = self._constant(value.__reduce__()[1], name, frozenset())
            return _partial(_named("Builtin", "primitive.pick"), [items], {})
        return None

    def _function(self, function: FunctionType) -> str:
        code = function.__code__
        own = functools.partial(self._value, attributes=_names(function))
        if not is_own(code):
            self.names.update(code.co_freevars)
            self.packages.add(package_of(function.__globals__.get("__name__")))
        closure = []
        for name, cell in zip(code.co_freevars, function.__closure__ or ()):
            try:
                captured = cell.cell_contents
            except ValueError:
                return _named("Unknown", f"{code.co_name}, whose {name} has no value")
            closure.append(own(captured, name))
        keywords = (function.__kwdefaults__ or {}).items()
        parts = {
            "code": self._code(code, function),
            "defaults": _array(own(value, "a default") for value in function.__defaults__ or ()),
            "keyword_defaults": _map({name: own(value, name) for name, value in keywords}),
            "closure": _array(closure),
        }
        return _variant("Function", _map(parts))

    def _code(self, code: CodeType, function: FunctionType) -> str:
        body = bytecode.read(code, not is_own(code))
        objects = (self._object(own, function) for own in body.objects)
        return _map({"objects": _array(objects), "body": body.json})

    def _object(self, own: object, function: FunctionType) -> str:
        attributes = _names(function)
        if isinstance(own, CodeType):
            return _variant("Code", self._code(own, function))
        if isinstance(own, bytecode.Module):
            value = sys.modules.get(own.name) or _ABSENT
        elif isinstance(own, bytecode.Global):
            self.names.update(() if is_own(function.__code__) else [own.name])
            builtins = cast(Any, function).__builtins__
            value = function.__globals__.get(own.name, builtins.get(own.name, _ABSENT))
        else:
            return self._constant(own, getattr(own, "__name__", type(own).__name__), attributes)
        if value is _ABSENT:
            return _named("Undefined", own.name)
        return self._value(value, own.name, attributes)

    def _namespace(self, owner: Any, name: str, attributes: frozenset[str]) -> str | None:
        """A module, a broadcast or an instance, with the attributes that take no code to read."""
        kind: Any = type(owner)
        if kind is Broadcast:
            found = value_of(owner)
        elif kind is ModuleType:
            self.packages |= {package_of(owner.__name__)} - sys.stdlib_module_names
            found = {key: vars(owner)[key] for key in sorted(attributes & vars(owner).keys())}
        elif kind.__getattribute__ is object.__getattribute__ and not callable(owner):
            packages = {package_of(own.__module__) for own in kind.__mro__} - _PASSIVE_MODULES
            if not packages.isdisjoint({*sys.stdlib_module_names, "vonk"}):
                return None
            self.packages |= packages
            found = {key: _attribute(owner, key) for key in sorted(attributes)}
        else:
            return None
        found = {key: value for key, value in found.items() if value is not _ABSENT}
        self.names.update(found)
        described = {
            key: self._value(value, f"{name}.{key}", attributes - {key})
            for key, value in found.items()
        }
        return _variant(
            "Namespace", _map({"name": json.dumps(name), "attributes": _map(described)})
        )


def value_of(broadcast: Broadcast[Any]) -> dict[str, object]:
    """If the value cannot be read, the row that needs it raises the error."""
    try:
        return {"value": broadcast.value}
    except Exception:
        return {}


def _attribute(owner: object, name: str) -> object:
    inherited = next((vars(own)[name] for own in type(owner).__mro__ if name in vars(own)), _ABSENT)
    is_method = type(inherited) is FunctionType
    if hasattr(type(inherited), "__get__") and not is_method:
        return _ABSENT
    default = MethodType(inherited, owner) if is_method else inherited  # type: ignore[arg-type]
    own = object.__getattribute__(owner, "__dict__") if type(owner).__dictoffset__ else {}
    return own.get(name, default)


def _names(function: object) -> frozenset[str]:
    return _names_in(function.__code__) if isinstance(function, FunctionType) else frozenset()


@functools.lru_cache(maxsize=1024)
def _names_in(code: CodeType) -> frozenset[str]:
    return frozenset(_pickling.names(code))


class _PreludeDescription(Description):
    """The prelude is shared by all functions, so it has constants in place of data."""

    def _datum(self, value: object) -> str:
        return (
            _named("Str", value) if type(value) is str else self._constant(value, "", frozenset())
        )


def describe_builtin(name: str) -> str | None:
    """The prelude's function for the builtin `name`."""
    function = prelude.DEFINITIONS.get(name)
    return function and _PreludeDescription(function).json
