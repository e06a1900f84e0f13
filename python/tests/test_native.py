"""Native and interpreted calls together: order, effects, totals, settings and reports."""

import functools
import math
import operator
import random
import sys
import threading
import time

import pytest
from conftest import log_of, on_vonk, render, report

from vonk._compile.verify import are_same
from vonk.errors import JobError, PySparkValueError

MANY = 20_000


def with_mode(start, mode, **settings):
    return start(**{"vonk.python.native": mode, "spark.task.maxFailures": 1}, **settings)


@pytest.fixture
def auto(start):
    return with_mode(start, "auto")


def scopes(sc, name):
    return [scope for scope in report(sc)["scopes"] if scope["name"] == name]


def test_the_report_and_the_page_say_how_each_function_ran(auto):
    def noisy(n):
        if n < 0:
            return n
        print(end="")
        time.sleep(n % 40 == 0 and 0.0005)
        return n

    line = noisy.__code__.co_firstlineno + 3
    numbers = auto.range(MANY, numSlices=1).map(lambda n: n * 2)
    noted = numbers.map(noisy)
    kept = noted.filter(lambda n: n % 3 == 0)
    assert kept.count() == len(range(0, 2 * MANY, 6))
    assert auto.range(9).keyBy(abs).count() == 9
    log = log_of(auto)
    found = report(auto)
    doubled, interpreted = (scope for scope in found["scopes"] if scope["name"] == "map")
    by_name = {scope["name"]: scope for scope in found["scopes"]}
    for scope in doubled, by_name["filter"]:
        assert scope["native_share"] > 0.9 and scope["interpreted_because"] is None
    assert (doubled["rows_out"], by_name["filter"]["rows_out"]) == (MANY, 6667)
    assert interpreted["native_share"] == 0
    assert interpreted["interpreted_because"] == f"calls print, line {line}"
    assert "too few rows" in by_name["keyBy"]["interpreted_because"]
    assert by_name["count"]["native_share"] is None
    for form in "text", "html":
        assert f"interpreted: calls print, line {line}" in render(log, form)
    [finding] = [own for own in found["findings"] if own["kind"] == "interpreted"]
    assert "calls print" in finding["problem"]


def test_each_native_function_has_its_own_time(auto):
    def slow(n):
        for _ in range(3000):
            n = (n * 31 + 7) % 1000003
        return n

    auto.range(MANY).map(lambda n: n + 1).map(slow).map(lambda n: n - 1).count()
    before, own, after = (scope["self_seconds"] for scope in scopes(auto, "map"))
    assert own > 3 * (before + after)


def test_the_setting_has_four_values(start):
    with pytest.raises(PySparkValueError, match="auto, off, require or verify"):
        with_mode(start, "fast")
    off = with_mode(start, "off")
    assert off.range(MANY).map(abs).sum() == sum(range(MANY))
    assert [scope["native_share"] for scope in scopes(off, "map")] == [0]

    strict = with_mode(start, "require")
    with pytest.raises(JobError, match=r"interpreted: calls print, line \d+"):
        strict.range(3).map(lambda n: print(n)).count()
    assert strict.parallelize([1, 2**62], 1).map(lambda n: n * 4).collect() == [4, 2**64]
    assert strict.parallelize([(1, 2)]).lookup(1) == [2]


def test_verify_fails_on_a_difference(start):
    def misleading(rows):
        from vonk._compile import prelude

        prelude.DEFINITIONS["divmod"] = prelude.DEFINITIONS["min"]
        return rows

    rows = with_mode(start, "verify").parallelize([7], 1).mapPartitions(misleading)
    with pytest.raises(JobError, match=r"native code gave 2, but CPython gave \(3, 1\)"):
        rows.map(lambda n: divmod(n, 2)).collect()


def test_effects_keep_their_order_row_by_row(start, tmp_path):
    def trace(mode):
        path = tmp_path / mode

        def note(step, n):
            with open(path, "a") as file:
                print(step, n, file=file)

        def first(n):
            if n % 211 == 0:
                note("first", n)
            return [n, n + 1]

        def last(n):
            if n % 97 == 0:
                note("last", n)
            return n

        rows = with_mode(start, mode).range(6000, numSlices=1).flatMap(first)
        assert rows.filter(lambda n: n % 5).map(last).count() == 9600
        return path.read_text()

    assert trace("auto") == trace("off") != ""


def test_the_first_error_is_cpythons_with_its_traceback(auto):
    def later(n):
        return n + 0 // (n - 9001)

    def earlier(n):
        return [n][n == 9000]

    with pytest.raises(JobError, match="IndexError") as raised:
        auto.range(MANY, numSlices=1).map(later).map(earlier).count()
    assert "in earlier" in str(raised.value) and "[n][n == 9000]" in str(raised.value)


def test_a_change_to_a_row_is_undone_before_cpython_takes_it(auto):
    def grow(row):
        row.append(row[0])
        row[0] = row[0] * 2**50
        return row

    rows = auto.range(MANY).map(lambda n: [n if n % 50 == 0 else 1]).map(grow).collect()
    assert rows == [grow([n if n % 50 == 0 else 1]) for n in range(MANY)]
    assert scopes(auto, "map")[1]["native_share"] > 0.8


def test_captured_values_are_read_anew_for_each_job(auto):
    table, factor = {}, 1
    names = auto.broadcast({n: str(n) for n in range(10)})
    for factor in 2, 0.5, "ab":
        table[3] = factor
        rows = auto.range(MANY).map(lambda n: (table.get(n % 5, 0) * 2, names.value[n % 10]))
        assert rows.collect()[-7:] == [(table.get(n % 5, 0) * 2, str(n)) for n in range(3, 10)]
    assert min(scope["native_share"] for scope in scopes(auto, "map")) > 0.8


def test_a_builtin_is_known_by_what_it_is(auto):
    len = abs
    assert auto.range(MANY).map(lambda n: len(-n)).sum() == sum(range(MANY))
    assert scopes(auto, "map")[0]["native_share"] > 0.8


def test_a_tracer_sees_every_call(auto):
    def increment(n):
        return n + 1

    def count_calls(rows):
        calls = []
        sys.setprofile(
            lambda frame, event, _: event == "call" and calls.append(frame.f_code.co_name)
        )
        sum(1 for _ in rows)
        sys.setprofile(None)
        yield calls.count("increment")

    assert auto.range(MANY, numSlices=1).map(increment).mapPartitions(count_calls).sum() == MANY


def append(total, value):
    total.append(value)
    return total


def count_in(counts, value):
    counts[value % 23] = counts.get(value % 23, 0) + 1
    # After that change, this leaves the fast path now and then.
    counts["last"] = (value % 499 == 0) * 2**62 * 4 % 7
    return counts


def add_to(members, value):
    members.add(value * 37 % 101)
    return members


def latest(window, value):
    window.append(value)
    if len(window) > 300:
        window.pop(0 if value % 200 else 7)
    return window


def mirrored(total, value):
    own = total[0] if total else []
    own.append(value)
    return own, own


COMBINERS = [
    ([], append),
    ({}, count_in),
    (set(), add_to),
    ((), mirrored),
    ([], latest),
    ([], lambda total, value: [total[-1:], value]),
    ("", lambda text, value: text[-900:] + str(value)),
    (0, lambda total, value: total + (0.1 if value > 3000 else 1)),
    (1, lambda total, value: total * 3 % 2**80),
    ((0, 0), lambda total, value: (total[0] + value, total[1] + 1)),
]


@pytest.mark.parametrize("mode", ["auto", "require"])
def test_totals_are_cpythons_whatever_their_function_does_to_them(start, mode):
    sc = with_mode(start, mode)
    numbers = sc.range(6000, numSlices=1)
    for zero, add in COMBINERS:
        fresh = functools.partial(eval, repr(zero))
        by_key = numbers.keyBy(lambda n: n % 3).aggregateByKey(zero, add, max).collectAsMap()
        for key, total in by_key.items():
            assert total == functools.reduce(add, range(key, 6000, 3), fresh())
        whole = numbers.aggregate(zero, add, lambda _, total: total)
        expected = functools.reduce(add, range(6000), fresh())
        assert whole == expected if zero == set() else are_same(whole, expected)
    shares = [scope["native_share"] for scope in scopes(sc, "aggregate")]
    assert shares[0] > 0.8 and shares[1] > 0.7


def test_native_totals_spill(start):
    sc = with_mode(start, "require", **{"vonk.memory": "1m"})
    pairs = sc.range(200_000, numSlices=2).map(lambda n: (n % 2000, str(n)))
    lists = pairs.aggregateByKey([], append, operator.iadd).collectAsMap()
    assert lists == {key: [str(n) for n in range(key, 200_000, 2000)] for key in range(2000)}
    assert any(stage["spilled_bytes"] for stage in report(sc)["stages"])


def test_equal_numbers_are_one_key_and_keep_the_first_type(auto):
    keys = [1.0, 1, True, 0, -0.0, False]
    pairs = auto.range(MANY, numSlices=1).map(lambda n: (keys[n % 6], 1))
    counts = pairs.reduceByKey(operator.add).collect()
    assert are_same(sorted(counts), [(0, 9999), (1.0, 10001)])


def test_a_sum_is_the_builtin_sum(sc):
    class Whole(int):
        pass

    rng = random.Random(1)
    awkward = [1, True, 2**63 - 1, 2**70, 0.1, 1e100, -1e100, -0.0, math.inf, 3, 0.3, Whole(2), 1j]
    parts = [rng.choices(awkward[: rng.randint(1, 13)], k=rng.randint(1, 9)) for _ in range(200)]
    for part in parts:
        assert are_same(sc.parallelize(part, 1).sum(), sum([sum(part)])), part


def test_an_endless_generator_can_be_taken_from(start):
    def count_from(n):
        while True:
            yield n
            n += 1

    assert with_mode(start, "require").range(1).flatMap(count_from).take(3) == [0, 1, 2]


def test_an_endless_loop_can_be_cancelled(start):
    def spin(n):
        while n >= 0:
            n = (n + 1) % 7
        return n

    sc = with_mode(start, "require")
    workers = set(sc.range(2).mapPartitions(lambda _: [__import__("os").getpid()]).collect())
    threading.Timer(0.3, sc.cancelAllJobs).start()
    with pytest.raises(JobError, match="cancelled"):
        sc.range(2).map(spin).count()
    # The loops have ended by themselves, so their workers were not killed.
    assert (
        set(sc.range(2).mapPartitions(lambda _: [__import__("os").getpid()]).collect()) <= workers
    )


def test_a_function_that_calls_its_helpers_in_a_script_is_native(write):
    script = write(
        "job.py",
        """
        import math
        from pyspark import SparkContext

        STOP = {"a", "the"}

        class Scorer:
            def __init__(self, weight):
                self.weight = weight

            def score(self, line):
                words = [word.strip(".").lower() for word in line.split() if word not in STOP]
                return f"{max(words, key=len)}:{self.weight * math.log(len(words)):.2f}"

        lines = SparkContext().parallelize(["the Quick brown fox.", "a dog"])
        print(*lines.map(Scorer(2).score).collect())
        """,
    )
    assert on_vonk("--conf", "vonk.python.native=require", script) == "quick:2.20 dog:0.00\n"
