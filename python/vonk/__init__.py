"""PySpark's RDD API on an engine in Rust, with no JVM."""

import sys

# The extension counts references without atomics, which only the GIL makes safe.
if "t" in getattr(sys, "abiflags", ""):
    raise ImportError("vonk does not run on free-threaded Python. Use a build that has the GIL")

# Names are imported when first used. The command and the workers need few of them, and their
# start-up is most of a small program's time.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from vonk._alias import install
    from vonk._native import VERSION
    from vonk._unsupported import BarrierTaskContext, BasicProfiler, Profiler, SQLContext
    from vonk.accumulators import Accumulator, AccumulatorParam
    from vonk.broadcast import Broadcast
    from vonk.conf import SparkConf
    from vonk.context import SparkContext
    from vonk.files import SparkFiles
    from vonk.rdd import RDD
    from vonk.serializers import CPickleSerializer, MarshalSerializer
    from vonk.sql import Row, SparkSession
    from vonk.status import SparkExecutorInfo, SparkJobInfo, SparkStageInfo, StatusTracker
    from vonk.storagelevel import StorageLevel
    from vonk.taskcontext import TaskContext
    from vonk.util import InheritableThread, inheritable_thread_target
    from vonk.version import __version__

__all__ = [
    "RDD",
    "VERSION",
    "Accumulator",
    "AccumulatorParam",
    "BarrierTaskContext",
    "BasicProfiler",
    "Broadcast",
    "CPickleSerializer",
    "InheritableThread",
    "MarshalSerializer",
    "Profiler",
    "Row",
    "SQLContext",
    "SparkConf",
    "SparkContext",
    "SparkExecutorInfo",
    "SparkFiles",
    "SparkJobInfo",
    "SparkSession",
    "SparkStageInfo",
    "StatusTracker",
    "StorageLevel",
    "TaskContext",
    "__version__",
    "inheritable_thread_target",
    "install",
]

_HOMES = (
    "_alias",
    "_native",
    "version",
    "conf",
    "context",
    "rdd",
    "accumulators",
    "broadcast",
    "files",
    "status",
    "storagelevel",
    "taskcontext",
    "serializers",
    "util",
    "sql",
    "_unsupported",
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        from importlib import import_module
        from importlib.util import find_spec

        if (
            name not in __all__
            and name.isidentifier()
            and name[0] != "_"
            and find_spec(f"vonk.{name}")
        ):
            return import_module(f"vonk.{name}")
        for home in _HOMES if name in __all__ else ():
            if name in (names := vars(import_module(f"vonk.{home}"))):
                globals()[name] = names[name]
                return names[name]
        raise AttributeError(f"vonk has no {name!r}")
