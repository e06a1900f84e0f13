"""Builtin functions."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from typing import Any

from vonk._compile.prelude.base import MISSING, defines, primitive, require


@defines("primitive.gather")
def _gather(items: Any) -> Any:
    gathered: Any = []
    for item in items:
        primitive.collect(gathered, item)
    return gathered


def drain(items: Any) -> Any:
    """The items of a flat map. CPython would use each before it makes the next."""
    if primitive.has_items(items):
        return items
    primitive.begin_drain()
    drained: Any = []
    for item in items:
        primitive.seal(item)
        primitive.collect(drained, item)
    return drained


@defines("primitive.starred")
def _starred(items: Any, before: int, after: int) -> Any:
    items = list(items)
    end = len(items) - after
    require(end >= before)
    return [*items[:before], items[before:end], *items[end:]]


@defines("list")
def _list(items: Any = (), /) -> Any:
    return primitive.list(items) if primitive.has_items(items) else _gather(items)


@defines("tuple")
def _tuple(items: Any = (), /) -> Any:
    return primitive.tuple(primitive.items(items))


@defines("next")
def _next(iterator: Any, default: Any = MISSING, /) -> Any:
    require(primitive.is_iterator(iterator))
    for item in iterator:
        return item
    require(not primitive.is_missing(default))
    return default


@defines("enumerate")
def _enumerate(iterable: Any, start: int = 0) -> Any:
    def numbered(items: Any, number: int) -> Iterator[Any]:
        for item in items:
            yield number, item
            number += 1

    require(primitive.is_a(start, int))
    return numbered(iter(iterable), start)


def _pairs(firsts: Any, seconds: Any) -> Iterator[Any]:
    for first in firsts:
        for second in seconds:
            yield first, second
            break
        else:
            return


@defines("zip")
def _zip(first: Any, second: Any, third: Any = MISSING, /) -> Any:
    pairs = _pairs(iter(first), iter(second))
    if primitive.is_missing(third):
        return pairs
    return ((a, b, c) for (a, b), c in _pairs(pairs, iter(third)))


@defines("map")
def _map(function: Any, items: Any, others: Any = MISSING, /) -> Any:
    if primitive.is_missing(others):
        return (function(item) for item in iter(items))
    return (function(item, other) for item, other in zip(items, others))


@defines("filter")
def _filter(keeps: Any, items: Any, /) -> Any:
    return (item for item in iter(items) if (item if keeps is None else keeps(item)))


@defines("reversed")
def _reversed(items: Any, /) -> Any:
    if primitive.is_a(items, range):
        start, _, step = primitive.bounds(items)
        return iter(range(start + (len(items) - 1) * step, start - step, -step))
    require(isinstance(items, (list, tuple, str, bytes)))
    return (items[index] for index in range(len(items) - 1, -1, -1))


@defines("any")
def _any(items: Any, /) -> bool:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


@defines("all")
def _all(items: Any, /) -> bool:
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


@defines("sum")
def _sum(items: Any, /, start: Any = 0) -> Any:
    if primitive.has_items(start):
        return _reduce(operator.add, items, start)
    return primitive.sum(primitive.items(items), start)


@defines("functools.reduce")
def _reduce(function: Any, items: Any, total: Any = MISSING, /) -> Any:
    items = iter(items)
    if primitive.is_missing(total):
        total = next(items)
    for item in items:
        total = function(total, item)
    return total


def _best(is_better: Any, arguments: Any, key: Any, default: Any) -> Any:
    if len(arguments) != 1:
        require(primitive.is_missing(default))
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
    require(not primitive.is_missing(default))
    return default


@defines("min")
def _min(*arguments: Any, key: Any = None, default: Any = MISSING) -> Any:
    return _best(operator.lt, arguments, key, default)


@defines("max")
def _max(*arguments: Any, key: Any = None, default: Any = MISSING) -> Any:
    return _best(operator.gt, arguments, key, default)


@defines("sorted")
def _sorted(items: Any, /, *, key: Any = None, reverse: bool = False) -> Any:
    if key is not None:
        items = list(items)
        return primitive.sorted(items, [key(item) for item in items], reverse)
    # No two members of a set are equal, so their order cannot show.
    is_set = primitive.is_a(items, set)
    return primitive.sorted(primitive.members(items) if is_set else primitive.items(items), reverse)


@defines("divmod")
def _divmod(a: Any, b: Any, /) -> Any:
    return a // b, a % b


@defines("math.hypot")
def _hypot(*sides: Any) -> Any:
    return primitive.hypot(sides)


@defines("operator.itemgetter")
def _itemgetter(*keys: Any) -> Any:
    require(len(keys) != 0)
    return lambda owner, /: _pick(keys, owner)


@defines("primitive.pick")
def _pick(keys: Any, owner: Any, /) -> Any:
    if len(keys) == 1:
        return owner[keys[0]]
    if len(keys) == 2:
        return owner[keys[0]], owner[keys[1]]
    return tuple([owner[key] for key in keys])
