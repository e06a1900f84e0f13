"""The builtins that call or iterate, written in Python. They are compiled into their callers.

None of this runs on CPython. `primitive` has what only the translator and its helpers can do, and
`primitive.bail()` leaves the row to the real builtin.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

DEFINITIONS: dict[str, Callable[..., Any]] = {}
# The default of an argument for which `None` is a value like any other.
MISSING: Any = object()
primitive: Any = object()


def _defines(name: str) -> Callable[[F], F]:
    def define(function: F) -> F:
        DEFINITIONS[name] = function
        return function

    return define


def _require(condition: bool) -> None:
    if not condition:
        primitive.bail()


@_defines("primitive.gather")
def _gather(items: Any) -> Any:
    gathered = []
    for item in items:
        gathered.append(item)  # noqa: PERF402
    return gathered


@_defines("primitive.starred")
def _starred(items: Any, before: int, after: int) -> Any:
    items = list(items)
    end = len(items) - after
    _require(end >= before)
    return [*items[:before], items[before:end], *items[end:]]


@_defines("list")
def _list(items: Any = (), /) -> Any:
    return primitive.list(items) if primitive.has_items(items) else _gather(items)


@_defines("tuple")
def _tuple(items: Any = (), /) -> Any:
    return primitive.tuple(primitive.items(items))


@_defines("next")
def _next(iterator: Any, default: Any = MISSING, /) -> Any:
    _require(primitive.is_iterator(iterator))
    for item in iterator:
        return item
    _require(not primitive.is_missing(default))
    return default


@_defines("enumerate")
def _enumerate(iterable: Any, start: int = 0) -> Any:
    def numbered(items: Any, number: int) -> Iterator[Any]:
        for item in items:
            yield number, item
            number += 1

    _require(primitive.is_a(start, int))
    return numbered(iter(iterable), start)


def _pairs(firsts: Any, seconds: Any) -> Iterator[Any]:
    for first in firsts:
        for second in seconds:
            yield first, second
            break
        else:
            return


@_defines("zip")
def _zip(first: Any, second: Any, third: Any = MISSING, /) -> Any:
    pairs = _pairs(iter(first), iter(second))
    if primitive.is_missing(third):
        return pairs
    return ((a, b, c) for (a, b), c in _pairs(pairs, iter(third)))


@_defines("map")
def _map(function: Any, items: Any, others: Any = MISSING, /) -> Any:
    if primitive.is_missing(others):
        return (function(item) for item in iter(items))
    return (function(item, other) for item, other in zip(items, others))


@_defines("filter")
def _filter(keeps: Any, items: Any, /) -> Any:
    return (item for item in iter(items) if (item if keeps is None else keeps(item)))


@_defines("reversed")
def _reversed(items: Any, /) -> Any:
    if primitive.is_a(items, range):
        start, _, step = primitive.bounds(items)
        return iter(range(start + (len(items) - 1) * step, start - step, -step))
    _require(isinstance(items, (list, tuple, str, bytes)))
    return (items[index] for index in range(len(items) - 1, -1, -1))


@_defines("any")
def _any(items: Any, /) -> bool:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


@_defines("all")
def _all(items: Any, /) -> bool:
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


@_defines("sum")
def _sum(items: Any, /, start: Any = 0) -> Any:
    if primitive.has_items(start):
        return _reduce(operator.add, items, start)
    return primitive.sum(primitive.items(items), start)


@_defines("functools.reduce")
def _reduce(function: Any, items: Any, total: Any = MISSING, /) -> Any:
    items = iter(items)
    if primitive.is_missing(total):
        total = next(items)
    for item in items:
        total = function(total, item)
    return total


def _best(is_better: Any, arguments: Any, key: Any, default: Any) -> Any:
    if len(arguments) != 1:
        _require(primitive.is_missing(default))
        if len(arguments) == 2 and key is None:
            return arguments[1] if is_better(arguments[1], arguments[0]) else arguments[0]
    items = iter(arguments[0] if len(arguments) == 1 else arguments)
    for best in items:
        best_key = best if key is None else key(best)
        for item in items:
            item_key = item if key is None else key(item)
            if is_better(item_key, best_key):
                best, best_key = item, item_key
        return best
    _require(not primitive.is_missing(default))
    return default


@_defines("min")
def _min(*arguments: Any, key: Any = None, default: Any = MISSING) -> Any:
    return _best(operator.lt, arguments, key, default)


@_defines("max")
def _max(*arguments: Any, key: Any = None, default: Any = MISSING) -> Any:
    return _best(operator.gt, arguments, key, default)


@_defines("sorted")
def _sorted(items: Any, /, *, key: Any = None, reverse: bool = False) -> Any:
    if key is not None:
        items = list(items)
        return primitive.sorted(items, [key(item) for item in items], reverse)
    # No two members of a set are equal, so their order cannot show.
    is_set = primitive.is_a(items, set)
    return primitive.sorted(primitive.members(items) if is_set else primitive.items(items), reverse)


@_defines("divmod")
def _divmod(a: Any, b: Any, /) -> Any:
    return a // b, a % b


@_defines("math.hypot")
def _hypot(*sides: Any) -> Any:
    return primitive.hypot(sides)


@_defines("operator.itemgetter")
def _itemgetter(*keys: Any) -> Any:
    _require(len(keys) != 0)
    return lambda owner, /: _pick(keys, owner)


@_defines("primitive.pick")
def _pick(keys: Any, owner: Any, /) -> Any:
    if len(keys) == 1:
        return owner[keys[0]]
    if len(keys) == 2:
        return owner[keys[0]], owner[keys[1]]
    return tuple([owner[key] for key in keys])


@_defines("range.__len__")
def _range_length(self: Any, /) -> Any:
    start, stop, step = primitive.bounds(self)
    return max(0, -((start - stop) // step))


@_defines("range.__contains__")
def _range_contains(self: Any, number: Any, /) -> Any:
    _require(primitive.is_a(number, int))
    start, stop, step = primitive.bounds(self)
    is_within = start <= number < stop if step > 0 else stop < number <= start
    return is_within and (number - start) % step == 0


@_defines("str.split")
def _split(self: str, /, sep: Any = None, maxsplit: int = -1) -> Any:
    return primitive.split(self, sep, maxsplit)


@_defines("str.rsplit")
def _rsplit(self: str, /, sep: Any = None, maxsplit: int = -1) -> Any:
    return primitive.rsplit(self, sep, maxsplit)


@_defines("str.join")
def _join(self: str, items: Any, /) -> Any:
    return primitive.join(self, primitive.items(items))


@_defines("str.format")
def _format(self: str, /, *values: Any, **named: Any) -> Any:
    return primitive.format(self, values, named)


def _padding(text: str, width: int, fill: str) -> str:
    _require(primitive.is_a(width, int) and primitive.is_a(fill, str) and len(fill) == 1)
    return fill * (width - len(text))


@_defines("str.ljust")
def _ljust(self: str, width: int, fill: Any = MISSING, /) -> str:
    return self + _padding(self, width, " " if primitive.is_missing(fill) else fill)


@_defines("str.rjust")
def _rjust(self: str, width: int, fill: Any = MISSING, /) -> str:
    return _padding(self, width, " " if primitive.is_missing(fill) else fill) + self


@_defines("str.zfill")
def _zfill(self: str, width: int, /) -> str:
    signs = 1 if self.startswith("+") or self.startswith("-") else 0  # noqa: PIE810
    return self[:signs] + _padding(self, width, "0") + self[signs:]


@_defines("list.extend")
def _extend(self: Any, items: Any, /) -> None:
    if primitive.has_items(items):
        primitive.extend(self, items)
    else:
        for item in items:
            self.append(item)


@_defines("list.__iadd__")
def _list_add_in_place(self: Any, items: Any, /) -> Any:
    self.extend(items)
    return self


@_defines("list.sort")
def _sort(self: Any, /, *, key: Any = None, reverse: bool = False) -> None:
    # As in CPython, `key` sees an empty list, and must leave it so.
    items = self.copy()
    self.clear()
    items = _sorted(items, key=key, reverse=reverse)
    _require(not self)
    primitive.refill(self, items)


@_defines("dict")
def _dict(source: Any = MISSING, /, **named: Any) -> Any:
    if primitive.is_missing(source):
        return named
    made: Any = {}
    made.update(source)
    primitive.merge(made, named)
    return made


@_defines("primitive.keyed_dict")
def _keyed_dict(values_then_keys: Any) -> Any:
    made = {}
    for index, key in enumerate(values_then_keys[-1]):
        made[key] = values_then_keys[index]
    return made


@_defines("primitive.merge")
def _merge(self: Any, other: Any) -> None:
    _require(primitive.is_a(other, dict))
    for key, value in other.items():
        self[key] = value


@_defines("dict.update")
def _update(self: Any, source: Any, /) -> None:
    if primitive.is_a(source, dict):
        _merge(self, source)
    else:
        for key, value in source:
            self[key] = value


@_defines("dict.__or__")
def _dict_or(self: Any, other: Any, /) -> Any:
    return {**self, **other}


@_defines("set")
def _set(items: Any = (), /) -> Any:
    made = primitive.set(())
    made.update(items)
    return made


@_defines("set.update")
def _set_update(self: Any, items: Any, /) -> None:
    # CPython sizes the set at once for these, which changes its order.
    _require(not primitive.is_a(items, dict))
    items = primitive.thawed(items)
    if primitive.is_a(items, set):
        self |= items
    else:
        for item in items:
            self.add(item)


@_defines("set.union")
def _union(self: Any, items: Any, /) -> Any:
    made = self.copy()
    made.update(items)
    return made


@_defines("set.__or__")
def _set_or(self: Any, other: Any, /) -> Any:
    made = self.copy()
    made |= other
    return made


@_defines("set.intersection")
def _intersection(self: Any, items: Any, /) -> Any:
    return self & set(items)


@_defines("set.difference")
def _difference(self: Any, items: Any, /) -> Any:
    return self - set(items)
