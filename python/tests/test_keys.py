import dataclasses
import datetime
import enum
import random
import sys
from collections import UserString, namedtuple
from decimal import Decimal
from fractions import Fraction
from operator import add

import numpy as np
import pandas as pd
import pytest

from vonk import Row
from vonk.errors import JobError
from vonk.rdd import portable_hash

Pair = namedtuple("Pair", "a b")
Color = enum.Enum("Color", "RED BLUE")
Level = enum.IntEnum("Level", "LOW")
Word = enum.Enum("Word", {"A": "a"}, type=str)


@dataclasses.dataclass(frozen=True)
class Frozen:
    value: object
    note: str = dataclasses.field(default="", compare=False)


class Folded:
    def __init__(self, text):
        self.text = text

    def __eq__(self, other):
        return isinstance(other, Folded) and self.text.lower() == other.text.lower()

    def __hash__(self):
        return hash(self.text.lower())


class Like:
    """Equal to what it holds."""

    def __init__(self, value):
        self.value = value

    def __eq__(self, other):
        return self.value == getattr(other, "value", other)

    def __hash__(self):
        return hash(self.value)


EQUAL_KEYS = [
    [None],
    [
        1,
        1.0,
        True,
        np.int64(1),
        np.float32(1),
        np.bool_(True),
        Decimal(1),
        Fraction(1),
        1 + 0j,
        Level.LOW,
    ],
    [0, -0.0, False],
    [-1, -1.0, np.int8(-1)],
    [-2],
    [0.5, Fraction(1, 2), Decimal("0.5"), np.float64(0.5)],
    [2**62, float(2**62), np.uint64(2**62)],
    [2**62 + 1],
    [2**80, float(2**80)],
    ["a", np.str_("a"), Word.A, UserString("a")],
    [b"a", np.bytes_(b"a")],
    ["\ud800"],
    [(1, None), (1.0, None), Pair(True, None), (np.int32(1), None), Row(a=1, b=None)],
    [((), "a"), Pair((), Word.A)],
    [frozenset([None, 1, "a"]), frozenset(["a", 1.0, None])],
    [Color.RED],
    [Color.BLUE],
    [Frozen(None, "x"), Frozen(None, "y")],
    [Frozen((Color.RED, 1)), Frozen((Color.RED, 1.0))],
    [datetime.date(2027, 1, 1)],
    [int],
    [Folded("Ab"), Folded("aB")],
    [float("nan"), np.float64("nan")],
    [Frozen(float("nan"))],
    [pd.NA],
    [(pd.NA, 1), Pair(pd.NA, 1.0)],
    [Frozen(pd.NA)],
    [pd.NaT],
]


def test_equal_keys_meet_and_no_others(sc):
    rows = [(key, {kind}) for kind, keys in enumerate(EQUAL_KEYS) for key in keys] * 4
    random.Random(0).shuffle(rows)
    rdd, expected = sc.parallelize(rows, 8), [[kind] for kind in range(len(EQUAL_KEYS))]
    assert sorted(rdd.reduceByKey(set.union, 7).values().map(list).collect()) == expected
    assert sorted(rdd.groupByKey(5).map(lambda row: list(set.union(*row[1]))).collect()) == expected
    assert rdd.keys().distinct().count() == len(EQUAL_KEYS)
    assert rdd.join(rdd.repartition(3)).count() == sum((4 * len(keys)) ** 2 for keys in EQUAL_KEYS)
    assert rdd.partitionBy(5).lookup(Frozen(None)) == [{17}] * 8


def test_a_dataclass_of_the_script_is_hashed_by_its_fields(sc):
    @dataclasses.dataclass(frozen=True)
    class Local:
        value: object

    keys = sc.range(80, numSlices=8).map(lambda n: Local((None, Local, n % 5)))
    assert keys.distinct().count() == 5


@pytest.mark.parametrize(
    ("key", "name"),
    [
        ([1], "list"),
        ((1, {}), "dict"),
        (np.zeros(2), "ndarray"),
        (object(), "object"),
        (Frozen([]), "list"),
    ],
)
def test_keys_that_cannot_meet_fail_with_their_type_and_line(sc, key, name):
    rdd = sc.parallelize([(key, 1)])
    shuffles = [rdd.reduceByKey(add), rdd.groupByKey(), rdd.distinct()]
    line = sys._getframe().f_lineno - 1
    for shuffled in shuffles:
        with pytest.raises(JobError, match=rf"test_keys.py:{line} failed .*'{name}'") as failure:
            shuffled.count()
        assert isinstance(failure.value.__cause__, TypeError)


@pytest.mark.parametrize("keys", [1, 200])
def test_a_hash_that_differs_between_processes_fails_the_job(start, keys):
    class Fickle(Folded):
        def __hash__(self):
            import os

            return hash((self.text, os.getpid()))

    rdd = start().parallelize([(Fickle(str(n)), 1) for n in range(keys)] * 2, 2)
    with pytest.raises(JobError, match=r"Fickle.*differs between processes"):
        rdd.reduceByKey(add).count()


@pytest.mark.parametrize(
    "keys",
    [
        [0, 1, True, 1.0, -2.5, 2**53 + 1, float(2**53), 2**70, Decimal("0.1"), Fraction(1, 3)],
        ["", "a", "a\0", "é", "\uffff", "😀", "\ud800", "a" * 30, "a" * 31],
        [(), (1,), (1, "b"), (1.0, "a"), Pair(0, "z"), (2, None), (2, None, 1)],
        [[1], [1, 2], [], [0.5]],
        [b"", b"\xff", b"a"],
        [(1, "a"), (0, "b"), (1, "B")],
    ],
)
@pytest.mark.parametrize("ascending", [True, False])
def test_sorting_is_pythons(sc, keys, ascending):
    rows = list(zip(random.Random(1).choices(keys, k=300), range(300)))
    found = sc.parallelize(rows, 3).sortByKey(ascending, 4).collect()
    assert repr(found) == repr(sorted(rows, key=lambda row: row[0], reverse=not ascending))


def test_keys_without_an_order_fail_and_nan_loses_no_row(sc):
    with pytest.raises(JobError, match=r"sortBy at .*'<' not supported"):
        sc.parallelize([1, "a", None]).sortBy(lambda row: row).collect()
    rows = sc.range(3000, numSlices=3).sortBy(
        lambda n: n * 7 % 100 or float("nan"), numPartitions=9
    )
    assert sorted(rows.collect()) == list(range(3000))


def test_the_users_partition_function_places_keys(sc):
    placed = sc.parallelize(["a", "bb", "ccc", "dd"]).keyBy(str)
    placed = placed.partitionBy(2, lambda key: -len(key))
    assert placed.keys().glom().collect() == [["bb", "dd"], ["a", "ccc"]]
    assert placed.join(sc.parallelize([("a", 1), ("dd", 2)]), 2).count() == 2


def test_a_dataclass_keeps_its_own_equality_even_without_a_source_file(sc):
    source = """
@dataclasses.dataclass(frozen=True)
class Name:
    text: str
    __eq__ = lambda self, other: self.text.lower() == other.text.lower()
    __hash__ = lambda self: hash(self.text.lower())
"""
    names = {"dataclasses": dataclasses, "__name__": "__main__"}
    exec(source, names)
    assert sc.parallelize(map(names["Name"], ["ab", "Ab", "aB", "AB"]), 4).distinct().count() == 1


def test_a_key_meets_the_plain_one_that_its_own_equality_takes(sc):
    plain = ["", "a", "é", "世界", "😀", "long " * 9, b"bytes", 7, 0.5]
    keys = [*plain, *map(Like, plain)]
    keys += [(key, 1) for key in keys]
    rdd = sc.parallelize([(key, 1) for key in keys] * 2, 3)
    expected = [4] * 2 * len(plain)
    assert rdd.reduceByKey(add, 5).values().collect() == expected
    assert rdd.groupByKey(5).values().map(len).collect() == expected
    assert rdd.keys().distinct().count() == len(expected)
    likes = sc.parallelize(map(Like, plain)).keyBy(lambda key: key)
    assert likes.join(sc.parallelize(plain).keyBy(lambda key: key)).count() == len(plain)


def test_strings_are_hashed_as_python_hashes_them(sc):
    def differs(text):
        return any(portable_hash(own) != hash(own) for own in (text, text.encode()))

    rng = random.Random(0)
    alphabets = ["ab", "aé\xff", "a\u0100世\uffff", "aé世😀"]
    texts = ["".join(rng.choices(own, k=length)) for own in alphabets for length in range(40)]
    assert sc.parallelize(texts).filter(differs).collect() == []


@pytest.mark.parametrize("plain", [(1, "a"), frozenset([1])])
def test_a_key_that_may_equal_a_container_is_refused_only_beside_one(sc, plain):
    likes, others = (sc.parallelize([(key, 1)] * 2) for key in (Like(plain), plain))
    assert likes.reduceByKey(add).values().collect() == [2]
    for mixed in ((likes + others).reduceByKey(add), others.join(likes)):
        with pytest.raises(JobError, match=rf"'Like'.*{type(plain).__name__}"):
            mixed.count()


def test_such_a_key_is_refused_inside_a_tuple_too(sc):
    likes, others = (sc.parallelize([((key, 3), 1)] * 2) for key in (Like((1, 2)), (1, 2)))
    assert likes.reduceByKey(add).values().collect() == [2]
    with pytest.raises(JobError, match=r"'Like'.*tuple"):
        (sc.parallelize([((0, 3), 1)]) + others + likes).coalesce(1).reduceByKey(add).count()


def test_a_dataclass_meets_a_subclass_that_shares_its_hash(sc):
    @dataclasses.dataclass(frozen=True)
    class Name:
        text: str

    class Alias(Name):
        __hash__ = Name.__hash__

        def __eq__(self, other):
            return self.text == other.text

    assert sc.parallelize([Name("a"), Alias("a"), Alias("b")], 3).distinct().count() == 2


def test_missing_values_are_one_key_in_actions_too(sc):
    keys = [float("nan"), float("nan"), pd.NA, "a", (1, float("nan")), (1, float("nan"))]
    rdd = sc.parallelize([(key, index) for index, key in enumerate(keys)], 6)
    assert [rdd.lookup(key) for key in keys[1:5]] == [[0, 1], [2], [3], [4, 5]]
    assert list(rdd.countByKey().values()) == [2, 1, 1, 2]
