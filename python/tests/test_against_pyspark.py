"""vonk beside real PySpark."""

import ast
import inspect
from pathlib import Path

import pytest
from conftest import on_vonk

import vonk
from vonk.statcounter import StatCounter


def test_random_pipelines_agree(on_spark):
    script = Path(__file__).with_name("differential.py")
    ours = on_vonk(script, "34").splitlines()
    assert ours == on_spark(script, "34").splitlines()
    assert len(ours) == 34 and sum(len(line) > 60 for line in ours) > 17


def test_functions_are_captured_and_run_when_pyspark_would(on_spark, write):
    script = write(
        "timing.py",
        """
        from pyspark import SparkContext
        sc = SparkContext()
        k = 1
        lazy, cached = (sc.parallelize([10], 1).map(lambda n: n + k) for _ in range(2))
        cached.cache()
        shuffled = lazy.keyBy(bool).reduceByKey(max)
        k = 2
        print(lazy.collect(), cached.collect(), shuffled.collect())
        k = 3
        print(lazy.collect(), lazy.sum(), lazy.first(), cached.sum())

        def reusing(_):
            row = []
            for n in range(3):
                row.append(n)
                yield row

        trace = []
        rows = sc.parallelize([0], 1).flatMap(reusing)
        print(rows.map(tuple).collect())
        print(rows.keyBy(bool).aggregateByKey(0, lambda n, row: n + len(row), max).collect())
        traced = rows.map(lambda row: trace.append("a"))
        traced = traced.map(lambda _: trace.append("b") or "".join(trace))
        print(traced.collect(), traced.collect(), trace)
        for n, k in [(10, 4), (5000, 3), (2, 5)]:
            print(sc.parallelize(list(range(n)), k).glom().map(len).collect())
        """,
    )
    assert on_vonk(script) == on_spark(script)


def test_rows_carry_their_class_as_it_was_when_they_were_made(on_spark, write):
    script = write(
        "classes.py",
        """
        from pyspark import SparkContext
        sc = SparkContext()

        class Plain:
            def get(self):
                return k, self.factor

        class Slotted:
            __slots__ = ()
            get = Plain.get

        for cls in (Plain, Slotted):
            made = []
            for k in (1, 2, 3):
                cls.factor = 10 * k
                made.append(sc.parallelize([cls()] * 4, 4))
                made.append(sc.range(4, numSlices=4).map(lambda _: cls()).repartition(4))
                print([rdd.map(lambda row: row.get()).collect() for rdd in made])
            in_one_task = sc.union(made * 2).coalesce(1).map(lambda row: row.get())
            print(sc.union(made).map(lambda row: row.get()).collect(), in_one_task.collect())
        print(sc.parallelize([0.1] * 3, 1).mean())
        """,
    )
    ours = on_vonk(script)
    assert ours == on_spark(script) and "(3, 30)" in ours


def test_statistics_and_samples_agree_to_the_last_digit(on_spark, write):
    script = write(
        "figures.py",
        """
        from decimal import Decimal
        from fractions import Fraction
        import numpy as np
        from pyspark import SparkContext
        sc = SparkContext()

        def show(rdd):
            figures = rdd.stats().asDict().values()
            print([np.asarray(figure).tolist() for figure in figures])

        floats = sc.range(400, numSlices=2).map(lambda n: 1e9 + n * n % 97 / 7)
        few = sc.parallelize([3, 0.1, True, Fraction(1, 3), 2**70], 1)
        for rdd in (floats, few + floats, floats.filter(lambda x: x > 1e9 + 13) + few):
            show(rdd)
        show(floats.map(lambda x: np.array([x, -x])))
        show(sc.parallelize([1.0, float("nan"), 2.0], 2))

        print(floats.histogram(7))
        print(sc.parallelize([2**60 + n for n in range(5)] + [None], 2).histogram(2))
        print(sc.parallelize(map(Decimal, "01345"), 2).histogram([0, 0.5, Decimal(4), 5]))
        print(sc.parallelize([np.int64(2**53 + 1)]).histogram([0, 2**53]))
        numbers = sc.range(500, numSlices=3)
        print([numbers.sample(False, 0.02, seed).collect() for seed in (1, -9)])
        print(numbers.keyBy(lambda n: n % 2).sampleByKey(False, {0: 0.1, 1: 0}, 2**70).collect())
        """,
    )
    ours = on_vonk(script)
    assert ours == on_spark(script) and len(ours.splitlines()) == 11


def test_a_function_that_can_see_partitions_sees_sparks(on_spark, write, tmp_path):
    for name, lines in {
        "two/a": 900_000,
        "two/b": 900_000,
        "mixed/a": 3,
        "mixed/b": 500_000,
    }.items():
        write(name, "".join(f"{n:09}\n" for n in range(lines)))
    script = write(
        "partitions.py",
        """
        import itertools, os, sys
        from operator import add
        from pyspark import TaskContext
        from pyspark.sql import SparkSession
        os.chdir(sys.argv[1])
        spark = SparkSession.builder.getOrCreate()
        sc = spark.sparkContext
        def sizes(rdd):
            return sorted(rdd.mapPartitions(lambda rows: [sum(1 for _ in rows)]).collect())

        two, mixed = (os.path.abspath(name) for name in ("two", "mixed"))
        lines, headers = sc.textFile(two), [1]
        print(lines.mapPartitions(lambda rows: itertools.islice(rows, 1, None)).count())
        print(lines.filter(lambda _: not (headers and headers.pop())).count())
        print(sorted(lines.map(lambda _: TaskContext.get().partitionId()).distinct().collect()))
        print(lines.map(lambda _: (0, 0)).foldByKey(1, add).collect(), lines.getNumPartitions())
        small = f"{mixed}/a"
        print([sizes(sc.binaryRecords(path, 10)) for path in (small, mixed)])
        print([sizes(sc.binaryFiles(path)) for path in (two, mixed)], sizes(sc.wholeTextFiles(two)))
        print([sizes(spark.read.text(paths).rdd) for paths in (small, [small, f"{mixed}/b"])])
        os.makedirs("gaps", exist_ok=True)
        for name, count in enumerate([0, 10, 1000, 5, 0, 300]):
            with open(f"gaps/{name}", "w") as file:
                file.write("line\\n" * count)
        print(sizes(spark.read.text(os.path.abspath("gaps")).rdd))
        spark.conf.set("spark.sql.files.maxPartitionBytes", "2m")
        print(sizes(spark.read.text(mixed).rdd))
        hadoop = sc._jsc.hadoopConfiguration()
        hadoop.set("mapreduce.input.fileinputformat.split.minsize", "4000000")
        print(sizes(sc.textFile(mixed, 9)))
        """,
    )
    ours = on_vonk(script, tmp_path)
    assert ours == on_spark(script, tmp_path) and ours.startswith("1799998\n1799998\n[0, 1]\n")


def test_globs_pipes_pairs_and_saves_agree(on_spark, write, tmp_path, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    names = "log log.1 é.txt a/x a/+ a/x} a/x,y a/[1] a/_h a-b/x b/y _x/a .y/a"
    for name in names.split():
        write(f"files/{name}", name)
    script = write(
        "various.py",
        r"""
        import os, sys, tempfile
        from pyspark import SparkConf, SparkContext
        sc = SparkContext(conf=SparkConf().set("spark.hadoop.validateOutputSpecs", "false"))
        globs = "log{,.1} ?.txt */a {b/y,a/x} {a/x,a/x} {a,a}/x */x */_h _x/* {a/{x,+},log} a/[!x] "
        globs += r"a/\[1\] a/{x a/[x a/[]x] {_x,b} {_x/a,b} a/[^x] a/[+-y] a/*} {a/x\,y,log}"
        for glob in globs.split():
            try:
                print(glob, ascii(sc.textFile(f"{sys.argv[1]}/files/{glob}").collect()))
            except Exception:
                print(glob, "fails")

        print(ascii(sc.parallelize(["a\rb", "c\r", "\ufeffd", b"x"], 4).pipe("cat").collect()))
        lists = sc.parallelize(["b 1", "a 2"], 2).map(str.split)
        print(lists.sortByKey().collect(), lists.sortByKey(keyfunc=str.lower).collect())
        print(lists.sortByKey(numPartitions=1).collect())
        print(lists.sampleByKey(False, {"a": 1, "b": 1}).collect())

        out = tempfile.mkdtemp(dir=sys.argv[1])
        os.mkdir(f"{out}/day=1")
        for name in ("notes.txt", "day=1/x", "part-00000", "part-00007"):
            with open(f"{out}/{name}", "w") as file:
                file.write("old\n")
        sc.range(2, numSlices=2).saveAsTextFile(out)
        print(sorted(name for name in os.listdir(out) if not name.endswith(".crc")))
        print(sc.textFile(f"{out}/part-*,{out}/day=1").collect())
        """,
    )
    ours = on_vonk(script, tmp_path)
    assert ours == on_spark(script, tmp_path) and "['0', '1', 'old', 'old']" in ours


CLASSES = {
    "core/rdd": vonk.RDD,
    "core/context": vonk.SparkContext,
    "conf": vonk.SparkConf,
    "core/broadcast": vonk.Broadcast,
    "accumulators": vonk.Accumulator,
    "taskcontext": vonk.TaskContext,
    "core/files": vonk.SparkFiles,
    "core/status": vonk.StatusTracker,
    "statcounter": StatCounter,
}


@pytest.mark.parametrize(("module", "ours"), CLASSES.items())
def test_every_public_member_is_there_with_its_parameters(pyspark_home, module, ours):
    source = ast.parse((pyspark_home / f"{module}.py").read_text())
    [theirs] = [node for node in source.body if getattr(node, "name", "") == ours.__name__]
    # Of overloads, the last is the real one.
    methods = {node.name: node for node in theirs.body if isinstance(node, ast.FunctionDef)}
    for name, method in methods.items():
        if name.startswith("_") and (name, module) != ("__init__", "core/context"):
            continue
        member = inspect.getattr_static(ours, name)
        if inspect.isfunction(member) and "Not supported" not in member.__doc__:
            found = inspect.getfullargspec(inspect.unwrap(member))
            assert found.args == [argument.arg for argument in method.args.args], name
            assert len(found.defaults or ()) == len(method.args.defaults), name
