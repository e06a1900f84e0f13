"""No function can tell that another is compiled, by state that they share or by a copy."""

import copy
import functools
import math
import shlex
import sys
import types

import pytest

from vonk._compile.verify import are_same

ROWS = 7000
PAIRS = []


def pair(make):
    """`make` gives a function for `flatMap`, and one for the `map` after it."""
    PAIRS.append(make)
    return make


def same(row):
    return row


@pair
def a_container():
    seen = []
    return (lambda n: [len(seen)]), (lambda size: seen.append(0) or size)


@pair
def a_global():
    names = {"count": 0}
    exec("def bump(value):\n global count\n count += 1\n return value", names)
    return eval("lambda n: [count]", names), names["bump"]


@pair
def a_change_on_a_rare_path():
    seen = set()
    return (lambda n: [seen.add(n) if n % 3000 == 0 else len(seen)]), same


@pair
def a_change_through_a_local():
    seen = []

    def count(n):
        own = [] if n % 3000 else seen
        own += [n]
        return [len(seen)]

    return count, same


@pair
def a_change_by_a_function_deep_in_data():
    seen = []
    rules = {"all": [[same] * 20, [*[same] * 20, lambda n: seen.append(n), *[same] * 20]]}

    def count(n):
        if n % 3000 == 0:
            [rule(n) for rule in rules["all"][1]]
        return [len(seen)]

    return count, same


@pair
def a_container_that_is_given_out():
    shared = []

    def read(n):
        return [shared if n % 3000 == 0 else len(shared)]

    return read, (lambda own: own if type(own) is int else own.append(0))


@pair
def an_attribute():
    counter = types.SimpleNamespace(count=0)
    return (lambda n: [counter.count]), (
        lambda count: setattr(counter, "count", count + 1) or count
    )


@pair
def an_attribute_that_a_library_sets():
    class Lexer(shlex.shlex):
        def __reduce__(self):
            return shlex.shlex, ("a\n" * 100,)

    lexer = Lexer("a\n" * 100)
    return (lambda n: [n % 500 or lexer.get_token(), lexer.lineno]), same


@pair
def a_constructor_that_is_called_again():
    class Latest:
        def __init__(self, n):
            self.n = n

        def read(self, n):
            if n % 3000 == 0:
                self.__init__(n)
            return [self.n]

    return Latest(0).read, same


@pair
def one_list_twice():
    return (lambda n: [[[n]] * 2]), (lambda both: both[0].append(print) or len(both[1]))


@pair
def an_item_that_its_generator_changes():
    def twice(n):
        record = {"kind": "open"}
        yield record
        record["kind"] = "close"
        yield dict(record)

    return twice, (lambda record: record["kind"])


@pair
def an_item_that_its_generator_reads_again():
    def twice(n):
        record = [n]
        yield record
        yield [len(record)]

    return twice, (lambda record: record.append(0) or record[0])


@pair
def a_sentinel():
    missing = " ".join(["no", "value"])
    return (lambda n: [missing if n % 2 else "a"]), (lambda text: text is missing)


@pair
def one_nan_twice():
    return (lambda n: [[math.nan, math.nan]]), (lambda both: len(set(both)))


@pair
def a_copy_of_a_set():
    return (lambda n: [copy.deepcopy({7 + n * 0, 15})]), list


@pair
def a_partials_keywords():
    return functools.partial(lambda n, **named: named, z=1, a=2), same


@pair
def a_partials_placeholder():
    # Before 3.14, there is none.
    def pick(a, b, c=0):
        return [b if a is None else c]

    return functools.partial(pick, getattr(functools, "Placeholder", None), 1), same


@pair
def an_iterator_that_is_not_read_to_its_end():
    def left(n):
        numbers = iter([1, 2, 3])
        {1}.intersection(numbers)
        return list(numbers)

    return left, same


@pair
def a_getattr_that_raises():
    class Settings:
        __slots__ = ()

        def __getattr__(self, name):
            return {"step": 1}[name]

        def __reduce__(self):
            return type(self), ()

    settings = Settings()
    return (lambda n: [n + settings.step]), same


@pair
def tuples_and_functions_that_a_loop_nests():
    def nest(n):
        linked, call = (), abs
        for index in range(n % 4):
            linked = index, linked, linked
        for _ in range(n % 3):
            call = (lambda inner: lambda m: inner(m) + 1)(call)
        return [linked, call(n)]

    return nest, same


@pytest.mark.parametrize("make", PAIRS, ids=lambda make: make.__name__)
def test_two_functions_give_what_they_give_on_cpython(sc, make):
    first, second = make()
    rows = sc.range(ROWS, numSlices=1).flatMap(first).map(second).collect()
    first, second = make()
    expected = [second(item) for n in range(ROWS) for item in first(n)]
    assert len(rows) == len(expected) and all(map(are_same, rows, expected))


def test_state_in_a_module_of_a_package_is_shared_too(start, write, monkeypatch):
    write("counting/__init__.py", "")
    state = write("counting/state.py", "N = 0\ndef bump():\n    global N\n    N += 1\n")
    monkeypatch.syspath_prepend(state.parents[1])
    import counting.state

    rows = start().range(ROWS, numSlices=1).map(lambda n: counting.state.bump())
    assert rows.map(lambda _: counting.state.N).max() == ROWS
    del sys.modules["counting"], sys.modules["counting.state"]


def test_a_row_that_is_not_needed_does_not_hold_up_those_that_are(sc):
    def steps(n):
        count = 0
        while n != 1:
            n, count = n // 2 if n % 2 == 0 else 3 * n + 1, count + 1
        return count

    rows = sc.parallelize([*range(1, 2001), 0], 1)
    assert rows.map(steps).take(2000) == [*map(steps, range(1, 2001))]
    lazily = rows.flatMap(lambda n: (m for m in range(1 if n else 10**15) if m < 1))
    assert lazily.take(2001) == [0] * 2001
