"""The classes of rows, and pickles of the rows that the engine has no form for.

A class from the user's script is far larger than an instance. So a row names it by its token, and
the engine carries its definition beside the rows, once for many.

A definition is the token, a digest of the pickle, and the pickle. One class has several if it, or a
variable that its methods read, has changed. As in PySpark, a task gives a class the state that came
with the row at hand. The driver's own classes stay as they are.
"""

from __future__ import annotations

import hashlib
import pickle
import threading
from types import CodeType, FunctionType
from typing import Any

from vonk import _pickling, _process
from vonk._pickling import TOKEN_LENGTH, State, _class
from vonk.broadcast import Broadcast, _keep_for_rows

_HEADER_LENGTH = 32
# In place of the token of a class that can be imported.
_BY_NAME = "="


class _Definitions(dict[type, str]):
    """Each class's definition as it is now."""

    def __missing__(self, cls: type) -> str:
        pickled, broadcasts = _pickling.dump(cls)
        for broadcast in broadcasts:
            _keep_for_rows(broadcast._name)
        token = _BY_NAME if _pickling.is_importable(cls) else _pickling.token_of(cls)
        header = (token + hashlib.sha256(pickled).hexdigest())[:_HEADER_LENGTH]
        self[cls] = definition = header + pickled.decode("latin-1")
        return definition


definitions = _Definitions()
# What this task has loaded, by header, so that rows of two states can take turns cheaply.
_states: dict[str, State] = {}
_have_state: set[type] = set()


def is_by_name(definition: str) -> bool:
    return definition.startswith(_BY_NAME)


def refresh() -> None:
    """Has classes pickled and loaded afresh, since they may have changed."""
    _states.clear()
    _have_state.clear()
    for cls, definition in definitions.copy().items():
        if not is_by_name(definition):
            definitions.pop(cls, None)


def assume(state: State, *, only_new: bool = False) -> None:
    """Gives classes a state: in a task, and with `only_new` only those that have had none in it."""
    if _process.is_worker:
        _pickling.restore(
            {c: own for c, own in state.items() if not only_new or c not in _have_state}
        )
        _have_state.update(state)


def define(definition: str) -> bool:
    """Makes a class ready for its rows, and says whether its state has changed for that."""
    token, header = definition[:TOKEN_LENGTH], definition[:_HEADER_LENGTH]
    can_change = _process.is_worker and not is_by_name(definition)
    known = _pickling.classes.get(token)
    if known is not None and (not can_change or definitions.get(known, "").startswith(header)):
        return False
    state = _states.get(header)
    if state is None:
        cls, state = _pickling.load(definition[_HEADER_LENGTH:].encode("latin-1"))
        _pickling.classes.setdefault(token, cls)
    if can_change:
        assume(state)
        _states[header], definitions[_class(token)] = state, definition
    return can_change


class _RowPickler(_pickling.ByValue):
    def __init__(self) -> None:
        super().__init__()
        self.needed: list[str] = []

    def reducer_override(self, value: object) -> Any:
        if type(value) is Broadcast:
            _keep_for_rows(value._name)
        if not isinstance(value, type):
            is_code = type(value) in (FunctionType, CodeType) and value is not _class
            return super().reducer_override(value) if is_code else NotImplemented
        definition = definitions[value]
        if is_by_name(definition):
            return NotImplemented
        self.needed.append(definition)
        return _class, (definition[:TOKEN_LENGTH],)


_idle_picklers = threading.local()


def dump_row(row: object) -> tuple[bytes, list[str]]:
    """A pickle, and the definitions of the classes that it names."""
    # Making a pickler costs more than pickling a row. One that has failed is not used again.
    pickler = vars(_idle_picklers).pop("pickler", None) or _RowPickler()
    pickler.dump(row)
    dumped = pickler.buffer.getvalue(), pickler.needed
    pickler.needed = []
    pickler.clear_memo()
    pickler.buffer.seek(0)
    pickler.buffer.truncate()
    _idle_picklers.pickler = pickler
    return dumped


def dump_with_classes(value: object) -> bytes:
    """For what goes back to the driver, whose own classes must stay as they are."""
    return pickle.dumps(dump_row(value))


def load_with_classes(dumped: bytes) -> Any:
    pickled, needed = pickle.loads(dumped)
    for definition in needed:
        define(definition)
    return pickle.loads(pickled)
