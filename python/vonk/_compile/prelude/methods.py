"""The methods of builtin types."""

from __future__ import annotations

from typing import Any

from vonk._compile.prelude.base import MISSING, defines, primitive, require


@defines("range.__len__")
def _range_length(self: Any, /) -> Any:
    start, stop, step = primitive.bounds(self)
    return max(0, -((start - stop) // step))


@defines("range.__contains__")
def _range_contains(self: Any, number: Any, /) -> Any:
    require(primitive.is_a(number, int))
    start, stop, step = primitive.bounds(self)
    is_within = start <= number < stop if step > 0 else stop < number <= start
    return is_within and (number - start) % step == 0


@defines("str.split")
def _split(self: str, /, sep: Any = None, maxsplit: int = -1) -> Any:
    return primitive.split(self, sep, maxsplit)


@defines("str.rsplit")
def _rsplit(self: str, /, sep: Any = None, maxsplit: int = -1) -> Any:
    return primitive.rsplit(self, sep, maxsplit)


@defines("str.join")
def _join(self: str, items: Any, /) -> Any:
    return primitive.join(self, primitive.items(items))


@defines("str.format")
def _format(self: str, /, *values: Any, **named: Any) -> Any:
    return primitive.format(self, values, named)


def _padding(text: str, width: int, fill: str) -> str:
    require(primitive.is_a(width, int) and primitive.is_a(fill, str) and len(fill) == 1)
    return fill * (width - len(text))


@defines("str.ljust")
def _ljust(self: str, width: int, fill: Any = MISSING, /) -> str:
    return self + _padding(self, width, " " if primitive.is_missing(fill) else fill)


@defines("str.rjust")
def _rjust(self: str, width: int, fill: Any = MISSING, /) -> str:
    return _padding(self, width, " " if primitive.is_missing(fill) else fill) + self


@defines("str.zfill")
def _zfill(self: str, width: int, /) -> str:
    signs = 1 if self.startswith("+") or self.startswith("-") else 0
    return self[:signs] + _padding(self, width, "0") + self[signs:]


@defines("list.extend")
def _extend(self: Any, items: Any, /) -> None:
    if primitive.has_items(items):
        primitive.list_extend(self, items)
    else:
        for item in items:
            self.append(item)


@defines("list.__iadd__")
def _list_add_in_place(self: Any, items: Any, /) -> Any:
    self.extend(items)
    return self


@defines("list.sort")
def _sort(self: Any, /, *, key: Any = None, reverse: bool = False) -> None:
    # As in CPython, `key` sees an empty list, and must leave it so.
    items = self.copy()
    self.clear()
    items = sorted(items, key=key, reverse=reverse)
    require(not self)
    primitive.list_refill(self, items)


@defines("dict")
def _dict(source: Any = MISSING, /, **named: Any) -> Any:
    if primitive.is_missing(source):
        return named
    made: Any = {}
    made.update(source)
    primitive.merge(made, named)
    return made


@defines("primitive.keyed_dict")
def _keyed_dict(values_then_keys: Any) -> Any:
    made = {}
    for index, key in enumerate(values_then_keys[-1]):
        made[key] = values_then_keys[index]
    return made


@defines("primitive.merge")
def _merge(self: Any, other: Any) -> None:
    require(primitive.is_a(other, dict))
    for key, value in other.items():
        self[key] = value


@defines("dict.update")
def _update(self: Any, source: Any, /) -> None:
    if primitive.is_a(source, dict):
        _merge(self, source)
    else:
        for key, value in source:
            self[key] = value


@defines("dict.__or__")
def _dict_or(self: Any, other: Any, /) -> Any:
    return {**self, **other}


@defines("set")
def _set(items: Any = (), /) -> Any:
    made = primitive.set(())
    made.update(items)
    return made


@defines("set.update")
def _set_update(self: Any, items: Any, /) -> None:
    # CPython sizes the set at once for these, which changes its order.
    require(not primitive.is_a(items, dict))
    items = primitive.thawed(items)
    if primitive.is_a(items, set):
        self |= items
    else:
        for item in items:
            self.add(item)


@defines("set.union")
def _union(self: Any, items: Any, /) -> Any:
    made = self.copy()
    made.update(items)
    return made


@defines("set.__or__")
def _set_or(self: Any, other: Any, /) -> Any:
    made = self.copy()
    made |= other
    return made


@defines("set.intersection")
def _intersection(self: Any, items: Any, /) -> Any:
    # CPython may stop before the end of an iterator.
    require(not primitive.is_iterator(items))
    return self & set(items)


@defines("set.difference")
def _difference(self: Any, items: Any, /) -> Any:
    return self - set(items)
