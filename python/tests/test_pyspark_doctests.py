"""The examples in the installed PySpark's docstrings, run against vonk."""

import ast
import contextlib
import doctest
import importlib
import textwrap

import pytest

from vonk import SparkSession

MODULES = ["core.rdd", "core.context", "core.broadcast", "accumulators", "conf", "core.files"]
HADOOP = "it needs Hadoop's formats"
EXPECTED_FAILURES = {
    "RDD.saveAsHadoopDataset": HADOOP,
    "RDD.saveAsHadoopFile": HADOOP,
    "RDD.saveAsNewAPIHadoopDataset": HADOOP,
    "RDD.saveAsNewAPIHadoopFile": HADOOP,
    "RDD.saveAsSequenceFile": HADOOP,
    "SparkContext.hadoopFile": HADOOP,
    "SparkContext.hadoopRDD": HADOOP,
    "SparkContext.newAPIHadoopFile": HADOOP,
    "SparkContext.newAPIHadoopRDD": HADOOP,
    "SparkContext.sequenceFile": HADOOP,
    "SparkContext.getSystemProperty": "it reads a property of the JVM",
    "SparkConf": "one statement calls the JVM through `_jconf`",
    "RDDBarrier.mapPartitions": "it needs barrier mode",
    "RDDBarrier.mapPartitionsWithIndex": "it needs barrier mode",
}


def docstrings(node, prefix=""):
    for child in node.body:
        if isinstance(child, ast.ClassDef | ast.FunctionDef):
            if ">>>" in (text := ast.get_docstring(child) or ""):
                yield prefix + child.name, text
            yield from docstrings(child, f"{prefix}{child.name}.")


class Checker(doctest.OutputChecker):
    def check_output(self, want, got, optionflags):
        """The order in which a set of strings prints differs from process to process."""
        with contextlib.suppress(ValueError, SyntaxError):
            expected = ast.literal_eval(want)
            if isinstance(expected, set) and ast.literal_eval(got) == expected:
                return True
        return super().check_output(want, got, optionflags)


def expect_by_type(example):
    """An exception may be of a subclass, and have its own words."""
    expected = example.exc_msg.partition(":")[0].rpartition(".")[2]
    example.source = f"with raises({expected}):\n{textwrap.indent(example.source, '    ')}"
    example.want, example.exc_msg = "", None


@pytest.mark.parametrize("module", MODULES)
def test_examples_pass_but_for_those_listed(module, pyspark_home, start, tmp_path, monkeypatch):
    from py4j.protocol import Py4JJavaError

    monkeypatch.chdir(tmp_path)
    names = vars(importlib.import_module(f"pyspark.{module}"))
    names = names | {
        "__name__": "__main__",
        "raises": pytest.raises,
        "Py4JJavaError": Py4JJavaError,
    }
    source = ast.parse((pyspark_home / f"{module.replace('.', '/')}.py").read_text())

    sc, failures, tried = None, {}, dict(docstrings(source))
    for name, text in tried.items():
        # That one makes contexts of its own.
        if sc is None and name != "SparkContext":
            sc = start("local[4]", **{"spark.app.name": "PythonTest"})
            sc.setCheckpointDir(tmp_path)
            names |= {"sc": sc, "spark": SparkSession(sc)}
        test = doctest.DocTestParser().get_doctest(text, dict(names), name, module, 0)
        for example in test.examples:
            if example.exc_msg:
                expect_by_type(example)
        report = []
        runner = doctest.DocTestRunner(Checker(), optionflags=doctest.ELLIPSIS)
        if runner.run(test, out=report.append).failed:
            failures[name] = "".join(report)
    assert tried
    unexpected = [report for name, report in failures.items() if name not in EXPECTED_FAILURES]
    assert not unexpected, "\n".join(unexpected)
    assert failures.keys() == tried.keys() & EXPECTED_FAILURES.keys()
