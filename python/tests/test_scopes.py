import sys
import time
from operator import add

from conftest import report

from vonk import InheritableThread


def profile(sc):
    """For each operation: its path of names, its call site, its rows and its seconds."""
    scopes = {scope["id"]: scope for scope in report(sc)["scopes"]}
    parents = {scope["parent"] for scope in scopes.values()}

    def path(scope):
        return (
            f"{path(scopes[scope['parent']])} > " if scope["parent"] is not None else ""
        ) + scope["name"]

    return [
        (path(s), s["call_site"], s["rows_out"], s["self_seconds"])
        for s in scopes.values()
        if s["id"] not in parents
    ]


def test_each_operation_has_its_scope_line_and_rows(start):
    sc = start()

    @sc.scope("count")
    def count(words):
        return words.map(lambda word: (word, 1)).reduceByKey(add)

    line = sys._getframe().f_lineno
    with sc.scope("outer"):
        counts = count(sc.parallelize(["a b", "b c", ""]).flatMap(str.split))
    counts.sortBy(lambda row: row[1]).filter(lambda row: row[1] > 1).collect()
    found = [(path, site.removeprefix(f"{__file__}:"), rows) for path, site, rows, _ in profile(sc)]
    assert [(path, int(site) - line, rows) for path, site, rows in found] == [
        ("outer > parallelize", 2, 3),
        ("outer > flatMap", 2, 4),
        ("outer > count > map", -2, 4),
        ("outer > count > reduceByKey", -2, 3),
        ("sortBy", 3, 3),
        ("filter", 3, 1),
        ("collect", 3, 1),
    ]


def test_time_goes_to_the_function_that_spent_it(start):
    sc = start()
    rows = sc.range(40).map(abs).filter(lambda n: not time.sleep(0.01)).mapPartitions(list)
    rows.flatMap(lambda n: [n]).sum()
    times = {path: seconds for path, _, _, seconds in profile(sc)}
    assert max(times, key=times.get) == "filter" and times["filter"] > 0.35


def test_a_notebook_cell_and_an_inheriting_thread_keep_their_scopes(start):
    sc = start()
    cell = compile("\nsc.range(3).count()", "<cell 7>", "exec")
    with sc.scope("outer"):
        thread = InheritableThread(target=lambda: exec(cell, {"sc": sc}))
        thread.start()
    thread.join()
    assert [scope[:2] for scope in profile(sc)] == [
        ("outer > range", "<cell 7>:2"),
        ("outer > count", "<cell 7>:2"),
    ]


def test_a_busy_function_among_quick_ones_gets_its_share(start):
    def spin(row, turns):
        for _ in range(turns):
            pass
        return row

    sc = start(**{"vonk.python.native": "off"})
    rows = sc.range(20_000).map(lambda n: spin(n, 100))
    rows = rows.filter(lambda n: spin(True, 100))
    rows = rows.map(lambda n: spin(n, 3600))
    rows = rows.flatMap(lambda n: [spin(n, 100)])
    rows.map(lambda n: spin(n, 100)).count()
    assert "spin(n, 3600)" in sc.report()
    lines = report(sc)["lines"]
    assert [line["rows_out"] for line in lines] == [20_000] * 5
    assert 0.8 < lines[2]["share"] < 1 and "spin(n, 3600)" in lines[2]["text"]
