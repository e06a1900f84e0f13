"""What a function's bytecode could do to things that outlast its call. Any doubt counts."""

from __future__ import annotations

import dis
import functools
import itertools
from types import CodeType

# The methods, and the functions of the standard library, that change a list, a dict or a set.
CHANGING_NAMES = {
    *("append", "extend", "insert", "pop", "remove", "clear", "sort", "reverse", "popitem"),
    *("update", "setdefault", "add", "discard", "difference_update", "intersection_update"),
    *("symmetric_difference_update", "shuffle", "insort", "insort_left", "insort_right"),
    *("getattr", "methodcaller", "ChainMap"),
    *(
        form.format(name)
        for name in ("setitem", "delitem", "iadd", "iconcat", "imul", "ior", "iand", "isub", "ixor")
        for form in ("{}", "__{}__")
    ),
    *(
        f"heap{name}{order}"
        for name in ("push", "pop", "ify", "replace", "pushpop")
        for order in ("", "_max")
    ),
}
_CHANGING_INSTRUCTIONS = {"STORE_SUBSCR", "DELETE_SUBSCR", "STORE_SLICE"}
_BINDING_INSTRUCTIONS = {"STORE_GLOBAL", "DELETE_GLOBAL", "STORE_ATTR", "DELETE_ATTR"}
# With these names, code can bind any other.
_BINDING_NAMES = {
    "setattr",
    "delattr",
    "__setattr__",
    "__dict__",
    "vars",
    "globals",
    "exec",
    "eval",
}
_IDENTITY_NAMES = {"id", "is_", "is_not"}
_CONSTRUCTORS = {"__init__", "__post_init__", "__setstate__"}
# What these push is new, or cannot change.
_MAKERS = ("LOAD_CONST", "LOAD_SMALL_INT", "LOAD_COMMON_CONSTANT", "BUILD_", "LIST_EXTEND")


class Effects:
    def __init__(self) -> None:
        # The globals, free variables and attributes that it sets.
        self.binds: set[str] = set()
        self.binds_any = False
        # The attributes that a constructor sets on `self`, which is new unless code `reconstructs`.
        self.constructs: set[str] = set()
        self.reconstructs = False
        self.changes_containers = False
        # Whether it could tell a number, a string or a tuple from its copy.
        self.compares_identities = False
        # The globals and free variables that it compares with `is`, which matters if they are data.
        self.compared: set[str] = set()

    def add(self, other: Effects) -> None:
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) | value)


def _last_name(own: dis.Instruction) -> object:
    """From 3.13, one instruction may name two variables."""
    return own.argval[-1] if isinstance(own.argval, tuple) and "_FAST" in own.opname else own.argval


def _loads(own: dis.Instruction, names: set[str]) -> bool:
    return "LOAD_FAST" in own.opname and _last_name(own) in names


def _stored_names(own: dis.Instruction) -> tuple[str, ...]:
    names = own.argval if isinstance(own.argval, tuple) else (own.argval,)
    return names[: own.opname.count("STORE_FAST")]


def _is_in_place(own: dis.Instruction) -> bool:
    return own.opname == "BINARY_OP" and own.argrepr.endswith("=")


def _fresh_variables(code: CodeType, instructions: list[dis.Instruction]) -> set[str]:
    """The local variables that only ever hold what the call itself has made."""
    parameters = code.co_argcount + code.co_kwonlyargcount + (code.co_flags >> 2 & 3).bit_count()
    fresh = set(code.co_varnames[parameters:])
    for before, own in itertools.pairwise(instructions):
        is_made = before.opname.startswith(_MAKERS) or _is_in_place(before)
        # A jump could bring another value, and the second of two names gets one from further down.
        fresh -= set(_stored_names(own)[1 if is_made and not own.is_jump_target else 0 :])
    return fresh


def _changes_containers(code: CodeType, instructions: list[dis.Instruction]) -> bool:
    fresh = _fresh_variables(code, instructions)
    for before, own, after in zip(instructions, instructions[1:], instructions[2:]):
        if _is_in_place(own):
            is_harmless = not fresh.isdisjoint(_stored_names(after)[:1])
        elif own.opcode in dis.hasname and own.argval in CHANGING_NAMES:
            is_method = own.opname in ("LOAD_METHOD", "LOAD_ATTR") and not own.is_jump_target
            is_harmless = is_method and _loads(before, fresh)
        else:
            is_harmless = own.opname not in _CHANGING_INSTRUCTIONS
        if not is_harmless:
            return True
    return False


def _loads_singleton(own: dis.Instruction) -> bool:
    is_constant = own.opname == "LOAD_CONST" and (own.argval is None or type(own.argval) is bool)
    return is_constant or own.opname == "LOAD_COMMON_CONSTANT" or own.argval == "__class__"


def _is_outer(own: dis.Instruction, outer_names: frozenset[str]) -> bool:
    return own.opname == "LOAD_GLOBAL" or (own.opname == "LOAD_DEREF" and own.argval in outer_names)


@functools.lru_cache(maxsize=1024)
def of(code: CodeType, outer_names: frozenset[str]) -> Effects:
    """`outer_names` are the free variables that outlast a call of the outermost function."""
    instructions = list(dis.get_instructions(code))
    outer_names &= set(code.co_freevars)
    is_constructor = code.co_name in _CONSTRUCTORS
    effects = Effects()
    effects.reconstructs = not is_constructor and not _CONSTRUCTORS.isdisjoint(code.co_names)
    effects.binds_any = not _BINDING_NAMES.isdisjoint(code.co_names)
    effects.changes_containers = _changes_containers(code, instructions)
    for before, own in itertools.pairwise(instructions):
        if own.opname in _BINDING_INSTRUCTIONS:
            is_new = (
                is_constructor
                and "ATTR" in own.opname
                and _loads(before, set(code.co_varnames[:1]))
            )
            (effects.constructs if is_new else effects.binds).add(own.argval)
        elif own.opname in ("STORE_DEREF", "DELETE_DEREF") and own.argval in outer_names:
            effects.binds.add(own.argval)
        elif own.opname == "IS_OP" and not own.is_jump_target and _is_outer(before, outer_names):
            effects.compared.add(before.argval)
        elif own.opname == "IS_OP":
            effects.compares_identities |= own.is_jump_target or not _loads_singleton(before)
        elif own.opcode in dis.hasname and own.argval in _IDENTITY_NAMES:
            # An attribute `id` is just a field.
            effects.compares_identities |= own.argval != "id" or own.opname == "LOAD_GLOBAL"
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            effects.add(of(constant, outer_names))
    return effects
