"""PySpark's RDD API on an engine in Rust, with no JVM."""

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
