import collections
import dataclasses
import datetime
import decimal
import gc
import importlib
import os
import pickle
import random
import typing
from concurrent.futures import ThreadPoolExecutor
from operator import add

import numpy as np
import psutil
import pytest
from cloudpickle import dumps
from conftest import on_vonk, report

from vonk import AccumulatorParam, Row, StorageLevel
from vonk.statcounter import StatCounter


class Untouchable:
    def __eq__(self, other):
        raise AssertionError("a value was compared")

    def __bool__(self):
        raise AssertionError("a value was truth-tested")


def routes(sc, rdd, folder):
    """The same rows, by every way through the engine."""
    keyed = rdd.zipWithIndex().map(lambda row: row[::-1])
    rdd.saveAsPickleFile(folder)
    yield rdd.map(lambda row: row).cache()
    yield rdd.map(lambda row: row).persist(StorageLevel.DISK_ONLY)
    yield sc.pickleFile(folder)
    for shuffled in (
        keyed.reduceByKey(add),
        keyed.groupByKey().flatMapValues(list),
        keyed.fullOuterJoin(keyed).mapValues(lambda both: both[1]),
    ):
        yield shuffled.sortByKey().values()


def test_values_keep_their_exact_types(sc, tmp_path):
    class Text(str):
        pass

    looped = [1]
    looped.append(looped)
    values = [
        None,
        True,
        1,
        1.0,
        -0.0,
        float("inf"),
        -(2**63),
        2**63,
        "",
        "\udc80",
        b"",
        bytearray(b"x"),
        Text("t"),
        (),
        [],
        {},
        {1: [(2,)], "b": {}},
        {1},
        collections.OrderedDict(a=1),
        collections.defaultdict(list),
        Row(a=[1]),
        np.arange(3),
        np.float64(1),
        range(3),
        looped,
    ]
    for rdd in routes(sc, sc.parallelize(values, 3), tmp_path / "saved"):
        assert [(type(value), repr(value)) for value in rdd.collect()] == [
            (type(value), repr(value)) for value in values
        ]


def test_a_value_that_holds_one_object_many_times_keeps_that_shape(sc):
    lists, tuples = [1], (1,)
    for _ in range(50):
        lists, tuples = [lists, lists], (tuples, tuples)
    shuffled = sc.parallelize([lists, tuples]).repartition(1)
    assert shuffled.map(lambda row: row[0][0][0][0] is row[0][0][0][1]).collect() == [True, True]


def test_values_are_never_compared_or_truth_tested(sc, tmp_path):
    rdd = sc.parallelize([Untouchable(), Untouchable()], 2)
    assert [len(rows.collect()) for rows in routes(sc, rdd, tmp_path / "saved")] == [2] * 6
    pairs = rdd.map(lambda value: (1, value))
    assert pairs.sortByKey().count() == pairs.subtractByKey(sc.emptyRDD()).count() == 2
    assert (
        type(rdd.first())
        is type(rdd.reduce(lambda a, b: a))
        is type(rdd.treeReduce(lambda a, b: a))
        is Untouchable
    )


def test_a_class_of_the_script_is_the_same_class_when_it_comes_back(sc):
    factor = [2]

    @dataclasses.dataclass
    class Scaled:
        value: int

        def get(self):
            return self.value * factor[0]

    [back] = sc.range(3, 4).map(Scaled).repartition(2).collect()
    factor[0] = 10
    assert (type(back), back.get()) == (Scaled, 30)


def test_a_pickle_file_carries_its_classes(write, tmp_path):
    start = "import collections, sys, pyspark; sc = pyspark.SparkContext(); "
    save = "Point = collections.namedtuple('Point', 'x'); "
    save += "sc.range(2000).map(Point).saveAsPickleFile(sys.argv[1])"
    on_vonk(write("save.py", start + save), tmp_path / "points")
    assert (
        on_vonk(
            write("load.py", start + "print(sc.pickleFile(sys.argv[1]).max())"), tmp_path / "points"
        )
        == "Point(x=1999)\n"
    )
    assert sum(part.stat().st_size for part in (tmp_path / "points").iterdir()) < 2000 * 200


def test_zero_values_are_copied(sc):
    def grow(rows, row):
        rows[0].append(row)
        return rows

    def join(a, b):
        a[0].extend(b[0])
        return a

    zero, rdd = [[]], sc.range(4, numSlices=4)
    assert rdd.aggregate(zero, grow, join) == rdd.treeAggregate(zero, grow, join) == [[0, 1, 2, 3]]
    by_key = rdd.coalesce(1).keyBy(lambda n: n % 2).aggregateByKey(zero, grow, join)
    assert (by_key.collectAsMap(), zero) == ({0: [[0, 2]], 1: [[1, 3]]}, [[]])


def test_a_task_that_changes_its_input_cannot_damage_the_cache(sc):
    original = [(1, [np.zeros(1)])]
    rdd = sc.parallelize(original).cache()
    groups = rdd.groupByKey().cache()
    original[0][1].clear()
    for _ in range(2):
        assert rdd.map(lambda row: row[1].pop().__iadd__(1)[0]).collect() == [1]
        assert groups.map(lambda row: next(iter(row[1])).pop()[0]).collect() == [0]


def test_workers_draw_different_numbers_and_seeded_samples_repeat(sc):
    for draw in (random.random, np.random.rand, lambda: random.random()):
        assert len(set(sc.range(6, numSlices=6).map(lambda _, draw=draw: draw()).collect())) == 6
    rdd = sc.range(2000)
    for replacing, fraction in [(False, 0.25), (True, 3)]:
        sample = rdd.sample(replacing, fraction, 7).collect()
        assert sample == rdd.sample(replacing, fraction, 7).collect()
        assert 0.8 < len(sample) / 2000 / fraction < 1.2
    assert rdd.takeSample(False, 9, 1) == rdd.takeSample(False, 9, 1) != rdd.takeSample(False, 9, 2)


@pytest.mark.parametrize("replacing", [False, True])
def test_a_sample_has_its_size_though_the_rows_change_between_jobs(sc, tmp_path, replacing):
    def fewer_after_the_first_job(rows):
        seen = (tmp_path / "seen").exists()
        (tmp_path / "seen").touch()
        return list(rows)[:100] if seen else rows

    rdd = sc.range(5000, numSlices=1).mapPartitions(fewer_after_the_first_job)
    assert len(rdd.takeSample(replacing, 50, 1)) == 50


def test_a_tree_of_merges_keeps_the_order_of_partitions(sc):
    letters, suffix = sc.parallelize("abcdefghijkl", 30), sc.broadcast("")
    for depth in (1, 2, 5):
        assert letters.treeReduce(lambda a, b: a + b + suffix.value, depth) == "abcdefghijkl"


def test_bad_fractions_and_weights_are_refused_at_once(sc):
    rdd = sc.range(3)
    for bad in (-1, float("nan"), float("inf")):
        for replacing in (False, True):
            with pytest.raises(ValueError, match="cannot give each row"):
                rdd.sample(replacing, bad)
            with pytest.raises(ValueError, match="cannot give each row"):
                rdd.sampleByKey(replacing, {0: bad})
        with pytest.raises(ValueError, match="are no weights"):
            rdd.randomSplit([1, bad])


def test_broadcasts_load_once_and_outlive_their_variable(sc):
    class Lists(AccumulatorParam):
        def zero(self, value):
            return []

        def addInPlace(self, a, b):
            a.extend(b)
            return a

    table, seen = sc.broadcast([]), sc.accumulator([], Lists())
    # The list grows only if it is the same one from task to task.
    rdd = (
        sc.range(8, numSlices=8)
        .map(lambda n: table.value.append(seen.add([n])) or len(table.value))
        .cache()
    )
    table = None
    assert rdd.max() >= 4 and rdd.count() == 8
    assert seen.value == list(range(8))


def test_a_checkpoint_frees_the_broadcasts_behind_it(sc):
    def left():
        return [os.path.exists(path) for path in paths]

    rdd, paths = sc.range(2), []
    for step in (1, 2, 3):
        inner = sc.broadcast(step)
        outer = sc.broadcast([inner])
        paths += [inner._path, outer._path]
        rdd = rdd.map(lambda n, outer=outer: n + outer.value[0].value).repartition(1)
    del inner, outer
    assert rdd.sum() == 13 and all(left())
    rdd.localCheckpoint()
    assert rdd.sum() == 13 and not any(left())


def test_a_broadcast_stays_for_the_rows_that_refer_to_it(sc):
    def made():
        in_row, in_class, in_list = map(sc.broadcast, (1, 10, 100))

        class Reader:
            value = property(lambda self: in_class.value)

        return sc.range(1).flatMap(lambda _: [in_row, Reader()]) + sc.parallelize([in_list])

    rdd = made()
    rdd.localCheckpoint()
    assert rdd.count() == 3
    gc.collect()
    assert rdd.map(lambda row: row.value).sum() == 111


def test_a_subclass_of_statcounter_sees_each_value():
    class Sizes(StatCounter):
        def merge(self, value):
            return super().merge(abs(value))

    assert Sizes([-1, -3]).mean() == 2


def test_an_unpersisted_broadcast_is_loaded_again_and_a_destroyed_one_is_refused(start):
    sc = start("local")
    table = sc.broadcast([])
    uses = sc.range(1).map(lambda n: table.value.append(n) or len(table.value))
    assert uses.sum() == 1
    table.unpersist()
    assert [uses.sum(), uses.sum()] == [1, 2]
    table.destroy()
    with pytest.raises(Exception, match="destroyed"):
        uses.sum()


def test_python_objects_spill_within_the_budget(start):
    sc = start(**{"vonk.memory": "2m"})
    pairs = sc.range(60_000, numSlices=3).map(lambda n: (n % 2 * n, {"n": n}))
    total = sum(range(60_000))
    groups = pairs.groupByKey().cache()
    assert groups.join(sc.parallelize([(0, 0)])).map(
        lambda row: (len(row[1][0]), len(list(row[1][0])))
    ).collect() == [(30_000, 30_000)]
    assert groups.flatMap(lambda row: row[1]).map(lambda value: value["n"]).sum() == total
    assert pairs.sortBy(lambda row: -row[1]["n"]).keys().take(3) == [59_999, 0, 59_997]
    lists = pairs.map(lambda row: (row[1]["n"] % 20_000, [row[1]["n"]])).reduceByKey(add)
    assert lists.values().map(sum).sum() == total
    assert sum(stage["spilled_bytes"] > 0 for stage in report(sc)["stages"] if stage["tasks"]) >= 3


def test_objects_that_are_taken_apart_come_back_as_pickle_gives_them(sc, tmp_path):
    Pair = collections.namedtuple("Pair", "left right")

    class Derived(Pair):
        def __new__(cls, left, right):
            return super().__new__(cls, left, right)

    @dataclasses.dataclass(frozen=True)
    class Box:
        inside: object

    @dataclasses.dataclass
    class Forgetful:
        kept: int

        def __getstate__(self):
            return {"kept": 0}

    shared, looped, fixed = [1], Box([]), np.ones(2)
    looped.inside.append(looped)
    fixed.flags.writeable = False
    grid = np.arange(6.0).reshape(2, 3)
    arrays = [grid, grid.T, grid[:, ::2], grid[:0], np.array(7), grid > 2, grid.astype(">i2")]
    arrays += [np.array(["a"]), np.array([None]), np.ma.array([1], mask=[True]), fixed]
    rows = [Pair(1, Pair([], "")), Derived(1, 2), Box(Box(None)), *arrays]
    special = [Forgetful(5), Pair(shared, shared), looped]
    for rdd in routes(sc, sc.parallelize(rows + special, 2), tmp_path / "saved"):
        *back, forgetful, twins, loop = rdd.collect()
        assert repr(back) == repr(rows) and list(map(type, back)) == list(map(type, rows))
        assert back[3].flags.writeable and back[4].flags.f_contiguous
        assert forgetful.kept == 0 and twins.left is twins.right and loop.inside[0] is loop


def test_sorting_by_key_gives_tuples_unless_it_is_into_one_partition(sc):
    Pair = collections.namedtuple("Pair", "key value")
    rows = [(3, "plain"), [1, "list"], Pair(2.0, "named"), (0, "of", "three")]
    expected = sorted(rows, key=lambda row: row[0])
    assert repr(sc.parallelize(rows).sortByKey(True, 1).collect()) == repr(expected)
    assert repr(sc.parallelize(rows).sortByKey().collect()) == repr(list(map(tuple, expected)))


def test_what_points_back_into_an_object_still_does(sc):
    class Counter:
        def __init__(self):
            self.count, self.step, self.peers = 0, self.add, collections.deque([self])

        def add(self):
            self.count += 1

    class Listed(typing.NamedTuple):
        name: str
        items: list

        def __iter__(self):
            return iter(self.items)

    [counter] = sc.parallelize([Counter()]).collect()
    counter.step()
    assert counter.count == 1 and counter.peers[0] is counter
    assert sc.parallelize([Listed("n", [8, 9])]).collect() == [
        pickle.loads(dumps(Listed("n", [8, 9])))
    ]


def test_times_decimals_and_sets_keep_their_details(sc, tmp_path):
    offset = datetime.timedelta(hours=-3, microseconds=1)
    zones = [None, datetime.UTC, datetime.timezone(offset), datetime.timezone(offset, "X")]
    rows = [datetime.datetime(2027, 1, 2, 3, 4, 5, 6, zone, fold=1) for zone in zones]
    rows += [datetime.date.max, datetime.time(1, fold=1), offset, decimal.Decimal("1.50")]
    rows += [{(1, 2)}, frozenset([frozenset()]), set()]
    for rdd in routes(sc, sc.parallelize(rows, 2), tmp_path / "saved"):
        assert repr(rdd.collect()) == repr(rows)


def test_collected_rows_have_the_class_of_a_reloaded_module(sc, write, monkeypatch):
    monkeypatch.syspath_prepend(write("reloaded.py", "class Thing: pass").parent)
    module = importlib.import_module("reloaded")
    for _ in range(2):
        assert type(sc.parallelize([module.Thing()]).first()) is module.Thing
        importlib.reload(module)


def test_rows_of_one_class_in_two_states_keep_them_through_a_cache_and_a_shuffle(sc):
    class Tagged:
        def get(self):
            return self.tag

    made = []
    for Tagged.tag in "ab":
        made.append(sc.parallelize([Tagged()] * 50, 1))
    kept = sc.union(made).coalesce(1).map(lambda row: row).cache()
    mixed = kept.zipWithIndex().sortBy(lambda row: row[1] % 50).keys()
    assert "".join(mixed.map(lambda row: row.get()).collect()) == "ab" * 50


def test_a_broadcast_changes_no_class_that_the_driver_or_a_function_has(sc):
    factor = [1]

    class Scaled:
        def get(self):
            return factor[0]

    shared, tasks = sc.broadcast(Scaled()), sc.range(6, numSlices=6)
    assert shared.value.get() == 1
    factor[0] = 2
    assert Scaled().get() == 2
    assert set(tasks.map(lambda _: (shared.value.get(), Scaled().get())).collect()) == {(2, 2)}
    assert set(tasks.map(lambda _: shared.value.get()).collect()) == {1}


def test_the_states_of_a_class_are_freed_with_their_rows(sc):
    class Model:
        pass

    def grown_megabytes(rounds):
        before = psutil.Process().memory_info().rss
        for _ in range(rounds):
            Model.weights = os.urandom(1 << 20).hex()
            assert sc.parallelize([Model()], 1).count() == 1
        return (psutil.Process().memory_info().rss - before) >> 20

    grown_megabytes(20)
    assert grown_megabytes(60) < 60


def test_a_job_that_reads_all_cached_partitions_in_one_task_leaves_them_spread(start):
    kept = start("local[2]").range(2, numSlices=2).cache()
    workers = kept.map(lambda _: os.getpid()).collect()
    kept.coalesce(1).count()
    assert kept.map(lambda _: os.getpid()).collect() == workers and len(set(workers)) == 2


def test_functions_with_any_constant_are_shipped(sc):
    def cut(text, grid):
        return text[1:], grid[1:, ...].tolist(), [own[:1] for own in text if own in {"a", "c"}], 1j

    grid = np.eye(2)
    assert sc.parallelize(["abc"]).map(lambda text: cut(text, grid)).first() == cut("abc", grid)


def test_a_seeded_sample_favours_no_row(sc):
    rdd = sc.range(1000, numSlices=1).cache()
    picks = [rdd.takeSample(False, 10, seed) for seed in range(1000)]
    assert picks[:20] == [rdd.takeSample(False, 10, seed) for seed in range(20)]
    # Of the 100 that are expected, PySpark's shuffle gives about 40.
    assert 75 < sum(row < 10 for rows in picks for row in rows) < 125


def test_accumulators_are_whole_when_each_threads_action_returns(sc):
    def job(_):
        calls = sc.accumulator(0)
        pairs = sc.range(20, numSlices=2).keyBy(lambda n: calls.add(1) or n % 2)
        pairs.reduceByKey(max).count()
        return calls.value

    with ThreadPoolExecutor(32) as threads:
        assert set(threads.map(job, range(500))) == {20}
