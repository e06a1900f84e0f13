"""The context: it starts workers, makes RDDs and runs their jobs."""

from __future__ import annotations

import atexit
import contextlib
import getpass
import itertools
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, NoReturn

from vonk import (
    _alias,
    _classes,
    _jobs,
    _native,
    _process,
    _sources,
    _unsupported,
    _worker,
    accumulators,
)
from vonk._hadoop import HadoopSettings
from vonk._rdd.typing import Path, T, U
from vonk._scopes import Scope, call_site, operation
from vonk.accumulators import Accumulator, AccumulatorParam, AddingAccumulatorParam
from vonk.broadcast import Broadcast, _keep_for_rows
from vonk.conf import SparkConf
from vonk.errors import JobError, PySparkRuntimeError, PySparkTypeError, PySparkValueError
from vonk.files import PACKAGE_EXTENSIONS, _AddedFiles, as_url, import_entry
from vonk.rdd import RDD
from vonk.status import StatusTracker
from vonk.version import __version__

_ENVIRONMENT = "spark.executorEnv."
_LOG_LEVELS = ("ALL", "DEBUG", "ERROR", "FATAL", "INFO", "OFF", "TRACE", "WARN")


class SparkContext:
    """The way into vonk. One can be running at a time, and any thread may use it."""

    PACKAGE_EXTENSIONS = PACKAGE_EXTENSIONS
    version = __version__

    _active_spark_context: ClassVar[SparkContext | None] = None
    _lock = threading.RLock()
    _site: str

    def __init__(
        self,
        master: str | None = None,
        appName: str | None = None,
        sparkHome: str | None = None,
        pyFiles: Iterable[str] | None = None,
        environment: dict[str, Any] | None = None,
        batchSize: int = 0,
        serializer: object = None,
        conf: SparkConf | None = None,
        gateway: None = None,
        jsc: None = None,
        profiler_cls: object = None,
        udf_profiler_cls: object = None,
        memory_profiler_cls: object = None,
    ) -> None:
        """Arguments win over `conf`, and that over what `vonk submit` was given."""
        if _process.is_worker:
            raise PySparkRuntimeError("a SparkContext can only be made on the driver")
        self._conf = SparkConf().setAll(conf.getAll() if conf else ())
        given = {"spark.master": master, "spark.app.name": appName, "spark.home": sparkHome}
        self._conf.setAll((key, value) for key, value in given.items() if value)
        self._conf.setExecutorEnv(pairs=(environment or {}).items())
        self._conf.setIfMissing("spark.master", "local[*]").setIfMissing("spark.app.name", "vonk")

        self.master, self.appName, self.sparkHome = map(self._conf.get, given)
        self.pythonVer = "{}.{}".format(*sys.version_info)
        self.pythonExec = sys.executable
        self._started = int(time.time() * 1000)
        variables = [pair for pair in self._conf.getAll() if pair[0].startswith(_ENVIRONMENT)]
        self.environment = {key.removeprefix(_ENVIRONMENT): value for key, value in variables}
        with self._lock:
            self._start()
        try:
            self._add_submitted_files(pyFiles or ())
        except BaseException:
            self.stop()
            raise

    def _start(self) -> None:
        if active := SparkContext._active_spark_context:
            raise PySparkValueError(
                f"a SparkContext has been running since {active._site}. Stop it, or use getOrCreate"
            )
        # A worker is one core, so numeric libraries should not each start a thread for all.
        threads = {"OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", "1")}
        variables = list((threads | self.environment | {"PYTHONHASHSEED": "0"}).items())
        settings = dict(self._conf.getAll())
        if self.master == "ray":
            settings.setdefault("vonk.ray.python", sys.executable)
        self._running = _native.Context(settings, _worker.command(), variables)
        self._conf._on_change = self._running.note_setting
        _process.redact = self._running.redact
        self._jsc = HadoopSettings(self)
        self._site, self._pid = "{}:{}".format(*call_site()), os.getpid()
        self._conf.set("spark.app.id", self.applicationId)
        self._folder = _process.folder = self._running.shared_folder()
        self._files = _AddedFiles()
        self._setup = b""
        self._broadcast_ids = itertools.count()
        self._hash_partitioners: dict[int, _native.Partitioner] = {}
        SparkContext._active_spark_context = self
        atexit.register(self.stop)

    def _add_submitted_files(self, py_files: Iterable[str]) -> None:
        adders: dict[str, Callable[[str], None]] = {
            "spark.files": self.addFile,
            "spark.archives": self.addArchive,
            "spark.submit.pyFiles": self.addPyFile,
        }
        for key, add in adders.items():
            for path in filter(None, self._conf.get(key, "").split(",")):
                add(path)
        for path in py_files:
            self.addPyFile(path)

    @classmethod
    def getOrCreate(cls, conf: SparkConf | None = None) -> SparkContext:
        """The running context, or a new one with `conf`."""
        with cls._lock:
            return cls._active_spark_context or cls(conf=conf)

    def stop(self) -> None:
        """Fails running jobs, ends the workers, and frees memory and scratch files."""
        with self._lock:
            # A forked child has a copy of the context, but the workers are not its own.
            if SparkContext._active_spark_context is not self or os.getpid() != self._pid:
                return
            SparkContext._active_spark_context = _process.folder = None
            atexit.unregister(self.stop)
            sys.path[:] = [path for path in sys.path if not path.startswith(self._folder)]
            self._running.stop()

    def __enter__(self) -> SparkContext:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"<SparkContext master={self.master} appName={self.appName}>"

    def __reduce__(self) -> NoReturn:
        raise PySparkRuntimeError(
            "a SparkContext can only be used on the driver, not inside a task"
        )

    @property
    def _engine(self) -> _native.Context:
        if SparkContext._active_spark_context is not self:
            raise PySparkRuntimeError("the SparkContext has been stopped")
        if os.getpid() != self._pid:
            raise PySparkRuntimeError(
                "a SparkContext cannot be used in a forked process; use threads"
            )
        return self._running

    @contextlib.contextmanager
    def _job(self) -> Iterator[None]:
        """Brings workers up to date before a job, and the driver after it."""
        engine, shared = self._engine, self._folder + os.sep
        paths = [os.path.abspath(path).removeprefix(shared) for path in sys.path]
        with self._lock:
            umask = _process.read_umask(os.path.dirname(self._folder))
            setup = pickle.dumps(
                (paths, os.getcwd(), umask, _alias.is_installed(), len(self._files.files))
            )
            if setup != self._setup:
                path = os.path.join(self._folder, _worker.SETUP)
                with open(f"{path}.new", "wb") as file:
                    file.write(setup)
                os.replace(file.name, path)
                self._setup = setup
        # A checkpoint may let go of a broadcast before it is known that rows refer to it.
        broadcasts = _native.OwnedFile.all()
        try:
            yield
        except JobError as error:
            # Its traceback has the user's source lines, and it ends up in their logs.
            error.args = (engine.redact(str(error)),)
            raise
        finally:
            self._apply_updates(engine)
            broadcasts.clear()

    def _apply_updates(self, engine: _native.Context) -> None:
        """Some may be of other threads' jobs, so all are applied even if one raises."""

        def apply(updates: bytes) -> None:
            added, in_rows = _classes.load_with_classes(updates)
            for name in in_rows:
                _keep_for_rows(name)
            accumulators._apply(added)

        with self._lock, contextlib.ExitStack() as pending:
            for updates in reversed(engine.take_updates()):
                pending.callback(apply, updates)

    def scope(self, name: str) -> Scope:
        """A scope of your own, for a `with` block or as a decorator. Operations nest under it."""
        return Scope(self, name)

    def report(self) -> str:
        """Where the time of recent jobs went, as a table of your own lines."""
        return self._running.report()

    @property
    def uiWebUrl(self) -> str | None:
        """The address of the live page, unless `spark.ui.enabled` is false."""
        return self._running.ui_url()

    def getConf(self) -> SparkConf:
        """A copy of the settings."""
        return SparkConf(loadDefaults=False).setAll(self._conf.getAll())

    @property
    def applicationId(self) -> str:
        """The name of this run, which its event log has too."""
        return self._running.application_id()

    @property
    def startTime(self) -> int:
        """When it started, in milliseconds since the epoch."""
        return self._started

    @property
    def defaultParallelism(self) -> int:
        """`spark.default.parallelism`, or else the number of workers."""
        return self._running.default_parallelism()

    @property
    def defaultMinPartitions(self) -> int:
        """How many partitions a small file gets."""
        return min(self.defaultParallelism, 2)

    def sparkUser(self) -> str:
        """The user that runs the application."""
        return os.environ.get("SPARK_USER") or getpass.getuser()

    def setLogLevel(self, logLevel: str) -> None:
        """Checks the level, and has no effect: vonk prints no log."""
        if logLevel.upper() not in _LOG_LEVELS:
            raise PySparkValueError(f"the log level must be one of {', '.join(_LOG_LEVELS)}")

    @operation
    def runJob(
        self,
        rdd: RDD[T],
        partitionFunc: Callable[[Iterable[T]], Iterable[U]],
        partitions: Sequence[int] | None = None,
        allowLocal: bool = False,
    ) -> list[U]:
        """The items that `partitionFunc` gives for each of `partitions`, by default all."""
        return rdd.mapPartitions(partitionFunc)._collect(
            None if partitions is None else list(partitions)
        )

    def broadcast(self, value: T) -> Broadcast[T]:
        """Shares a copy of `value` with tasks. Each worker loads it once."""
        name = f"broadcast-{next(self._broadcast_ids)}"
        return Broadcast._create(self._engine.shared_folder(), name, value)

    def accumulator(
        self, value: T, accum_param: AccumulatorParam[T] | None = None
    ) -> Accumulator[T]:
        """A total that starts at `value`. Anything but a number needs an `accum_param`."""
        if accum_param is None:
            kinds = [kind for kind in (int, float, complex) if isinstance(value, kind)]
            if not kinds:
                raise PySparkTypeError(
                    f"an accumulator of {type(value).__name__} needs an accum_param"
                )
            accum_param = AddingAccumulatorParam(kinds[0]())
        return Accumulator(next(accumulators._ids), value, accum_param)

    def addFile(self, path: Path, recursive: bool = False) -> None:
        """Copies a file, or with `recursive` a folder, for tasks to find through `SparkFiles`."""
        self._files.add(path, recursive)

    def addPyFile(self, path: Path) -> None:
        """Adds a `.py` file, or a zip of them, for the driver and tasks to import."""
        entry = import_entry(self._files.add(path, recursive=False))
        if entry not in sys.path:
            sys.path.insert(1, entry)
        sys.path_importer_cache.pop(entry, None)

    def addArchive(self, path: Path) -> None:
        """Unpacks a zip or tar file into a folder of its name, for `SparkFiles` to find."""
        self._files.unpack(path)

    @property
    def listFiles(self) -> list[str]:
        """The files that have been added."""
        return list(self._files.files)

    @property
    def listArchives(self) -> list[str]:
        """The archives that have been added."""
        return list(self._files.archives)

    def setCheckpointDir(self, dirName: Path) -> None:
        """Makes a folder of this application's own under `dirName`, for `RDD.checkpoint`."""
        self._engine.set_checkpoint_dir(dirName)

    def getCheckpointDir(self) -> str | None:
        """The URI of the folder that checkpoints go to."""
        return as_url(self._engine.checkpoint_dir())

    def statusTracker(self) -> StatusTracker:
        """How jobs and stages are getting on."""
        return StatusTracker(self._engine)

    parallelize = _sources.parallelize
    range = _sources.range
    emptyRDD = _sources.emptyRDD
    union = _sources.union
    textFile = _sources.textFile
    wholeTextFiles = _sources.wholeTextFiles
    binaryFiles = _sources.binaryFiles
    binaryRecords = _sources.binaryRecords
    pickleFile = _sources.pickleFile

    setLocalProperty = _jobs.setLocalProperty
    getLocalProperty = _jobs.getLocalProperty
    setJobDescription = _jobs.setJobDescription
    setJobGroup = _jobs.setJobGroup
    setInterruptOnCancel = _jobs.setInterruptOnCancel
    getJobTags = _jobs.getJobTags
    addJobTag = _jobs.addJobTag
    removeJobTag = _jobs.removeJobTag
    clearJobTags = _jobs.clearJobTags
    cancelJobGroup = _jobs.cancelJobGroup
    cancelJobsWithTag = _jobs.cancelJobsWithTag
    cancelAllJobs = _jobs.cancelAllJobs

    show_profiles = _unsupported.method("show_profiles", _unsupported.PROFILERS)
    dump_profiles = _unsupported.method("dump_profiles", _unsupported.PROFILERS)
    hadoopFile = _unsupported.method("hadoopFile", _unsupported.HADOOP)
    hadoopRDD = _unsupported.method("hadoopRDD", _unsupported.HADOOP)
    newAPIHadoopFile = _unsupported.method("newAPIHadoopFile", _unsupported.HADOOP)
    newAPIHadoopRDD = _unsupported.method("newAPIHadoopRDD", _unsupported.HADOOP)
    sequenceFile = _unsupported.method("sequenceFile", _unsupported.HADOOP)
    getSystemProperty = _unsupported.method("getSystemProperty", _unsupported.JVM)
    setSystemProperty = _unsupported.method("setSystemProperty", _unsupported.JVM)
    resources = property(_unsupported.method("resources", _unsupported.RESOURCES))
