"""The examples in the installed PySpark's docstrings, run against vonk."""

import ast
import doctest
import importlib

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
    "RDD.persist": "it expects a Py4JJavaError",
}


def docstrings(node, prefix=""):
    for child in node.body:
        if isinstance(child, ast.ClassDef | ast.FunctionDef):
            if ">>>" in (text := ast.get_docstring(child) or ""):
                yield prefix + child.name, text
            yield from docstrings(child, f"{prefix}{child.name}.")


@pytest.mark.parametrize("module", MODULES)
def test_examples_pass_but_for_those_listed(module, pyspark_home, start, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sc = start("local[4]", **{"spark.app.name": "PythonTest"})
    sc.setCheckpointDir(tmp_path)
    names = vars(importlib.import_module(f"pyspark.{module}"))
    names = names | {"__name__": "__main__", "sc": sc, "spark": SparkSession(sc)}
    source = ast.parse((pyspark_home / f"{module.replace('.', '/')}.py").read_text())

    failures, tried = {}, dict(docstrings(source))
    for name, text in tried.items():
        test = doctest.DocTestParser().get_doctest(text, dict(names), name, module, 0)
        report = []
        # Only the type of an exception is compared: its words are PySpark's own.
        runner = doctest.DocTestRunner(
            optionflags=doctest.ELLIPSIS | doctest.IGNORE_EXCEPTION_DETAIL
        )
        if runner.run(test, out=report.append).failed:
            failures[name] = "".join(report)
    assert tried
    unexpected = [report for name, report in failures.items() if name not in EXPECTED_FAILURES]
    assert not unexpected, "\n".join(unexpected)
    assert failures.keys() == tried.keys() & EXPECTED_FAILURES.keys()
