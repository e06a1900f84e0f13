"""The names that need Hadoop, SQL, the JVM or barrier mode. They can be imported, but not used."""

from collections.abc import Callable
from typing import Any, NoReturn

from vonk.errors import UnsupportedError

HADOOP = "Hadoop's formats need the JVM. Use text, binary or pickle files, or a Python library"
SQL = "DataFrames and SQL need Spark itself. Use RDDs, or collect the rows for pandas or DuckDB"
BARRIER = "there is no barrier mode. Use mapPartitions, with a job for each phase"
RESOURCES = "each task has one core. Choose their number in the master, as in local[4]"
JVM = "there is no JVM. Use SparkConf for settings"
PROFILERS = "each operation is always timed. Print sc.report()"


def refusal(name: str, advice: str) -> UnsupportedError:
    return UnsupportedError(f"vonk has no {name}: {advice}")


def method(name: str, advice: str) -> Callable[..., NoReturn]:
    def refuse(*arguments: object, **keywords: object) -> NoReturn:
        raise refusal(name, advice)

    refuse.__doc__ = f"Not supported: {advice}."
    return refuse


def named_class(name: str, advice: str) -> Any:
    refuse = method(name, advice)
    return type(name, (), {"__init__": refuse, "get": refuse, "getOrCreate": refuse})


BarrierTaskContext = named_class("BarrierTaskContext", BARRIER)
BasicProfiler = named_class("BasicProfiler", PROFILERS)
Profiler = named_class("Profiler", PROFILERS)
SQLContext = named_class("SQLContext", SQL)
