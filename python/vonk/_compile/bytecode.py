"""Each Python's bytecode, as the operations of `vonk-compile`'s `Op`."""

from __future__ import annotations

import dis
import functools
import inspect
import json
import opcode
import sys
from collections.abc import Callable
from types import CodeType
from typing import Any, NamedTuple

VERSION = sys.version_info.minor
IS_KNOWN = VERSION in range(11, 16) and sys.implementation.name == "cpython"

# What differs between versions under one name. Other differences have names of their own.
_ITERATOR_SLOTS = 2 if VERSION >= 15 else 1
_POPS_AT_LOOP_END = 1 if VERSION == 11 else 0
_POPS_AT_END_FOR = 1 if VERSION == 12 else 0
_HAS_METHOD_BIT = VERSION >= 12
_HAS_FILLER_FIRST = VERSION <= 12
_HAS_KEYWORDS_SLOT = VERSION >= 14

Op = str | dict[str, Any]


class Global(NamedTuple):
    name: str


class Module(NamedTuple):
    name: str


class Body(NamedTuple):
    json: str
    # What `Object` operations refer to: constants, a `Global` or a `Module`.
    objects: list[object]


def _apply(name: str, count: int) -> Op:
    return {"Apply": [name, count]}


def _swap(depth: int) -> Op:
    return {"Swap": depth}


def _unsupported(what: str) -> list[Op]:
    return [{"Unsupported": what}]


_OPERATORS = {
    **{"+": "add", "-": "sub", "*": "mul", "/": "truediv", "//": "floordiv", "%": "mod"},
    **{"**": "pow", "<<": "lshift", ">>": "rshift", "&": "and", "|": "or", "^": "xor"},
    **{"@": "matmul", "[]": "getitem"},
}
_COMPARISONS = {"<": "lt", "<=": "le", "==": "eq", "!=": "ne", ">": "gt", ">=": "ge"}
_CONVERSIONS: list[list[Op]] = [[], *([_apply(name, 1)] for name in ("str", "repr", "ascii"))]
_NOT = _apply("operator.not_", 1)
_GET_ITEM = _apply("operator.getitem", 2)

# The instructions that take no argument.
_FIXED: dict[str, list[Op]] = {
    **{name: [] for name in ("NOP", "RESUME", "PRECALL", "NOT_TAKEN", "EXTENDED_ARG", "KW_NAMES")},
    "COPY_FREE_VARS": [],
    "POP_TOP": ["Pop"],
    "PUSH_NULL": ["Null"],
    "END_FOR": ["Pop"] * _POPS_AT_END_FOR,
    "POP_ITER": ["Pop"] * _ITERATOR_SLOTS,
    "GET_ITER": [_apply("iter", 1), *["Null"] * (_ITERATOR_SLOTS - 1)],
    "RETURN_VALUE": ["Return"],
    "RETURN_GENERATOR": ["Generator"],
    "YIELD_VALUE": ["Yield"],
    "TO_BOOL": [_apply("operator.truth", 1)],
    "UNARY_NOT": [_NOT],
    "UNARY_NEGATIVE": [_apply("operator.neg", 1)],
    "UNARY_INVERT": [_apply("operator.invert", 1)],
    "UNARY_POSITIVE": [_apply("operator.pos", 1)],
    "INTRINSIC_UNARY_POSITIVE": [_apply("operator.pos", 1)],
    "LIST_TO_TUPLE": [_apply("tuple", 1)],
    "INTRINSIC_LIST_TO_TUPLE": [_apply("tuple", 1)],
    "BINARY_SUBSCR": [_GET_ITEM],
    "STORE_SUBSCR": [_swap(2), _swap(3), _apply("operator.setitem", 3), "Pop"],
    "DELETE_SUBSCR": [_apply("operator.delitem", 2), "Pop"],
    "FORMAT_SIMPLE": [_apply("format", 1)],
    "FORMAT_WITH_SPEC": [_apply("format", 2)],
    "STORE_GLOBAL": _unsupported("changes a global"),
    "STORE_ATTR": _unsupported("sets an attribute"),
    "STORE_SLICE": _unsupported("assigns to a slice"),
    **dict.fromkeys(("RAISE_VARARGS", "LOAD_ASSERTION_ERROR"), _unsupported("raises")),
    **dict.fromkeys(("BEFORE_WITH", "LOAD_SPECIAL"), _unsupported("has a with statement")),
    **dict.fromkeys(("GET_YIELD_FROM_ITER", "SEND"), _unsupported("uses yield from")),
}

# The instructions that need nothing but their number.
_NUMBERED: dict[str, Callable[[int], list[Op]]] = {
    **dict.fromkeys(("LOAD_FAST", "LOAD_FAST_CHECK", "LOAD_CLOSURE"), lambda n: [{"Load": n}]),
    "LOAD_FAST_AND_CLEAR": lambda n: [{"Take": n}],
    "LOAD_FAST_LOAD_FAST": lambda n: [{"Load": n >> 4}, {"Load": n & 15}],
    "STORE_FAST": lambda n: [{"Store": n}],
    "STORE_FAST_LOAD_FAST": lambda n: [{"Store": n >> 4}, {"Load": n & 15}],
    "STORE_FAST_STORE_FAST": lambda n: [{"Store": n >> 4}, {"Store": n & 15}],
    "DELETE_FAST": lambda n: [{"Load": n}, {"Take": n}, "Pop", "Pop"],
    "MAKE_CELL": lambda n: [{"MakeCell": n}],
    "LOAD_DEREF": lambda n: [{"LoadCell": n}],
    "STORE_DEREF": lambda n: [{"StoreCell": n}],
    "COPY": lambda n: [{"Copy": n}],
    "SWAP": lambda n: [_swap(n)],
    "IS_OP": lambda n: [_apply("operator.is_not" if n else "operator.is_", 2)],
    "CONTAINS_OP": lambda n: [_swap(2), _apply("operator.contains", 2), *[_NOT] * n],
    "UNPACK_SEQUENCE": lambda n: [_apply("primitive.items", 1), {"Unpack": n}],
    "BUILD_TUPLE": lambda n: [{"Tuple": n}],
    "BUILD_LIST": lambda n: (
        [{"Tuple": n}, _apply("primitive.list", 1)] if n else [_apply("primitive.list", 0)]
    ),
    "BUILD_SET": lambda n: [{"Tuple": n}, _apply("primitive.set", 1)],
    "BUILD_MAP": lambda n: [{"Tuple": 2 * n}, _apply("primitive.dict", 1)],
    "BUILD_STRING": lambda n: [{"Tuple": n}, _apply("primitive.concat", 1)],
    "BUILD_CONST_KEY_MAP": lambda n: [{"Tuple": n + 1}, _apply("primitive.keyed_dict", 1)],
    "LIST_APPEND": lambda n: _add_to(n, "primitive.collect"),
    "LIST_EXTEND": lambda n: _add_to(n, "list.extend"),
    "SET_ADD": lambda n: _add_to(n, "set.add"),
    "SET_UPDATE": lambda n: _add_to(n, "set.update"),
    "DICT_UPDATE": lambda n: _add_to(n, "primitive.merge"),
    "MAP_ADD": lambda n: [
        {"Copy": n + 2},
        _swap(3),
        _swap(2),
        _apply("operator.setitem", 3),
        "Pop",
    ],
    "CONVERT_VALUE": lambda n: _CONVERSIONS[n],
    "FORMAT_VALUE": lambda n: (
        [_swap(2), *_CONVERSIONS[n & 3], _swap(2), _apply("format", 2)]
        if n & 4
        else [*_CONVERSIONS[n & 3], _apply("format", 1)]
    ),
    "MAKE_FUNCTION": lambda n: ["MakeFunction", *_set_on_function(n)],
    "SET_FUNCTION_ATTRIBUTE": lambda n: _set_on_function(n),
}


def _add_to(depth: int, method: str) -> list[Op]:
    return [{"Copy": depth + 1}, _swap(2), _apply(method, 2), "Pop"]


def _set_on_function(flags: int) -> list[Op]:
    """Annotations, which have the flags 4 and 16, are dropped."""
    drop: list[Op] = [_swap(2), "Pop"]
    keywords = _unsupported("makes a function with keyword-only defaults")
    by_flag: dict[int, list[Op]]
    by_flag = {16: drop, 8: ["SetClosure"], 4: drop, 2: keywords, 1: ["SetDefaults"]}
    return [op for flag, ops in by_flag.items() if flags & flag for op in ops]


class _Reader:
    def __init__(self, code: CodeType) -> None:
        self.code = code
        self.objects: list[object] = []
        self.before: list[dis.Instruction] = []

    def object(self, value: object) -> Op:
        self.objects.append(value)
        return {"Object": len(self.objects) - 1}

    def read(self, own: dis.Instruction) -> list[Op]:
        """Jumps still name the offsets of their targets."""
        name = own.argrepr if own.opname == "CALL_INTRINSIC_1" else own.opname
        for variant in ("_BORROW", "_FORWARD", "_BACKWARD", "_NO_INTERRUPT"):
            name = name.replace(variant, "")
        if name in _FIXED:
            return _FIXED[name]
        if name in _NUMBERED:
            return _NUMBERED[name](own.arg or 0)
        ops = self.jump(name, own.argval) or self.load(name, own) or self.operate(name, own)
        return ops or _unsupported(f"needs the instruction {name}")

    def jump(self, name: str, target: int) -> list[Op] | None:
        match name:
            case "JUMP":
                return [{"Jump": target}]
            case "POP_JUMP_IF_TRUE" | "POP_JUMP_IF_FALSE":
                return [{"JumpIf": ["TRUE" in name, target]}]
            case "POP_JUMP_IF_NONE" | "POP_JUMP_IF_NOT_NONE":
                is_none = [self.object(None), _apply("operator.is_", 2)]
                return [*is_none, {"JumpIf": ["NOT" not in name, target]}]
            case "JUMP_IF_TRUE_OR_POP" | "JUMP_IF_FALSE_OR_POP":
                return [{"Copy": 1}, {"JumpIf": ["TRUE" in name, target]}, "Pop"]
            case "FOR_ITER":
                return [{"Next": [_ITERATOR_SLOTS, _POPS_AT_LOOP_END, target]}]
        return None

    def load(self, name: str, own: dis.Instruction) -> list[Op] | None:
        filler: list[Op] = ["Null"] * ((own.arg or 0) & 1)
        match name:
            case "LOAD_CONST" | "LOAD_SMALL_INT":
                return [self.object(own.argval)]
            case "RETURN_CONST":
                return [self.object(own.argval), "Return"]
            case "LOAD_COMMON_CONSTANT":
                return [self.object(vars(opcode)["_common_constants"][own.arg])]
            case "LOAD_GLOBAL":
                value = self.object(Global(own.argval))
                return [*filler, value] if _HAS_FILLER_FIRST else [value, *filler]
            case "LOAD_ATTR":
                return [{"Attribute": own.argval}, *filler * _HAS_METHOD_BIT]
            case "LOAD_METHOD":
                return [{"Attribute": own.argval}, "Null"]
            case "IMPORT_NAME" if self.before[-2].argval == 0 and "." not in own.argval:
                return ["Pop", "Pop", self.object(Module(own.argval))]
            case "IMPORT_FROM":
                return [{"Copy": 1}, {"Attribute": own.argval}]
        return None

    def operate(self, name: str, own: dis.Instruction) -> list[Op] | None:
        number = own.arg or 0
        match name:
            case "BINARY_OP":
                prefix = "i" if own.argrepr.endswith("=") else ""
                return [_apply(f"operator.{prefix}{_OPERATORS[own.argrepr.rstrip('=')]}", 2)]
            case "COMPARE_OP":
                return [_apply(f"operator.{_COMPARISONS[own.argval]}", 2)]
            case "BUILD_SLICE":
                return [*[self.object(None)] * (3 - number), _apply("slice", 3)]
            case "BINARY_SLICE":
                return [self.object(None), _apply("slice", 3), _GET_ITEM]
            case "UNPACK_EX":
                counts = number & 255, number >> 8
                starred = [*map(self.object, counts), _apply("primitive.starred", 3)]
                return [*starred, {"Unpack": sum(counts) + 1}]
            case "CALL":
                given = next(own for own in reversed(self.before) if own.opname != "PRECALL")
                names = self.code.co_consts[given.arg or 0] if given.opname == "KW_NAMES" else ()
                return [{"Call": [number, names]}]
            case "CALL_KW":
                return ["Pop", {"Call": [number, self.before[-1].argval]}]
            case "CALL_FUNCTION_EX":
                has_keywords = (
                    self.before[-1].opname != "PUSH_NULL" if _HAS_KEYWORDS_SLOT else number
                )
                if has_keywords:
                    return _unsupported("calls with * and keywords")
                return [*["Pop"] * _HAS_KEYWORDS_SLOT, "CallUnpacked"]
        return None


def _retarget(op: Op, indexes: dict[int, int]) -> Op:
    match op:
        case {"Jump": int(offset)}:
            return {"Jump": indexes[offset]}
        case {"JumpIf": [truth, int(offset)]}:
            return {"JumpIf": [truth, indexes[offset]]}
        case {"Next": [depth, pops, int(offset)]}:
            return {"Next": [depth, pops, indexes[offset]]}
    return op


def _refusal(code: CodeType, instructions: list[dis.Instruction]) -> str | None:
    """Compiled code never raises, so handlers are ignored. But closing a generator runs them."""
    if code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        return "is async"
    has_handlers = any(own.opname == "PUSH_EXC_INFO" for own in instructions)
    if has_handlers and code.co_flags & inspect.CO_GENERATOR:
        return "has a try statement in a generator"
    return None


@functools.lru_cache(maxsize=1024)
def read(code: CodeType, has_lines: bool) -> Body:
    reader = _Reader(code)
    instructions = list(dis.get_instructions(code))
    ops: list[tuple[Op, int]] = []
    if refusal := _refusal(code, instructions):
        ops.append(({"Unsupported": refusal}, code.co_firstlineno))
    indexes = {}
    for own in instructions:
        indexes[own.offset] = len(ops)
        line = (own.positions and own.positions.lineno) or code.co_firstlineno
        ops += [(op, line) for op in reader.read(own)]
        if own.opname != "EXTENDED_ARG":
            reader.before.append(own)
    ops.append(({"Unsupported": "runs past its end"}, code.co_firstlineno))
    cells = [name for name in code.co_cellvars if name not in code.co_varnames]
    body = {
        "variables": [*code.co_varnames, *cells, *code.co_freevars],
        "positional_only": code.co_posonlyargcount,
        "positional": code.co_argcount,
        "keyword_only": code.co_kwonlyargcount,
        "has_varargs": bool(code.co_flags & inspect.CO_VARARGS),
        "has_varkeywords": bool(code.co_flags & inspect.CO_VARKEYWORDS),
        "ops": [(_retarget(op, indexes), line * has_lines) for op, line in ops],
    }
    return Body(json.dumps(body), reader.objects)
