"""The RDD. Its operations are in `vonk._rdd`, by subject."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Generic, TypeVar

from vonk import _unsupported
from vonk._native import portable_hash
from vonk._rdd import actions, numeric, pairs, sampling, transformations
from vonk._rdd.base import Base, Partitioner
from vonk._rdd.numeric import BoundedFloat
from vonk._scopes import call_site
from vonk.errors import JobError, PySparkException
from vonk.files import as_url
from vonk.storagelevel import StorageLevel

if TYPE_CHECKING:
    from vonk.context import SparkContext

__all__ = ["RDD", "BoundedFloat", "Partitioner", "PipelinedRDD", "portable_hash"]

T_co = TypeVar("T_co", covariant=True)


class RDD(Base, Generic[T_co]):
    """Rows in partitions, and how to compute them. Transformations are lazy; actions run a job."""

    _level = StorageLevel.NONE
    _is_local = False

    @property
    def context(self) -> SparkContext:
        """The context that it belongs to."""
        return self.ctx

    def __repr__(self) -> str:
        return self._afresh()._native.describe()

    def _repr_svg_(self) -> str | None:
        """The lineage, for a notebook. Missing input is left for an action to report."""
        with contextlib.suppress(PySparkException):
            return self._afresh()._native.svg()
        return None

    def id(self) -> int:
        """Its number within the context."""
        return self._native.id()

    def name(self) -> str | None:
        """The name that it has been given."""
        return self._native.name()

    def setName(self, name: str) -> RDD[T_co]:
        """Gives it a name to be shown by."""
        self._native.set_name(name)
        return self

    def getNumPartitions(self) -> int:
        """How many partitions it has."""
        return self._chain()[0].partitions()

    def toDebugString(self) -> bytes:
        """Its lineage, with a line for each RDD and a deeper level across each shuffle."""
        return self._native.debug_string().encode()

    def cache(self) -> RDD[T_co]:
        """Keeps it in memory once it has been computed."""
        return self.persist()

    def persist(self, storageLevel: StorageLevel = StorageLevel.MEMORY_ONLY) -> RDD[T_co]:
        """Keeps its partitions once they have been computed. Tasks get copies of the rows."""
        if self._level not in (StorageLevel.NONE, storageLevel):
            raise JobError("an RDD's storage level cannot change until it is unpersisted")
        self._settle().persist(storageLevel.useMemory, storageLevel.useDisk)
        self._level, self.is_cached = storageLevel, True
        return self

    def unpersist(self, blocking: bool = False) -> RDD[T_co]:
        """Takes it out of the cache."""
        # On Ray, a local checkpoint is kept in the cache.
        if self.is_cached or self._is_local:
            self._native.persist(False, False)
        self._level, self.is_cached = StorageLevel.NONE, False
        return self

    def getStorageLevel(self) -> StorageLevel:
        """Where it is kept."""
        return self._level

    def checkpoint(self) -> None:
        """Has the first job that needs it save it, and forget how it was made."""
        self._settle().checkpoint(False, *call_site())
        self.is_checkpointed = True

    def localCheckpoint(self) -> None:
        """Like `checkpoint`, in scratch files that go when the RDD does."""
        self._settle().checkpoint(True, *call_site())
        self.is_checkpointed = self._is_local = True

    def isCheckpointed(self) -> bool:
        """Whether a checkpoint has taken the place of its lineage."""
        return self.is_checkpointed and self._native.is_checkpointed()

    def isLocallyCheckpointed(self) -> bool:
        """Whether `localCheckpoint` has been called."""
        return self._is_local

    def getCheckpointFile(self) -> str | None:
        """The URI of its checkpoint, which `SparkContext.pickleFile` can read."""
        return as_url(self._native.checkpoint_file())

    def cleanShuffleDependencies(self, blocking: bool = False) -> None:
        """Without effect: a shuffle is freed as soon as no RDD needs it."""

    map = transformations.map
    flatMap = transformations.flatMap
    filter = transformations.filter
    mapPartitions = transformations.mapPartitions
    mapPartitionsWithIndex = transformations.mapPartitionsWithIndex
    glom = transformations.glom
    keyBy = transformations.keyBy
    union = transformations.union
    cartesian = transformations.cartesian
    coalesce = transformations.coalesce
    repartition = transformations.repartition
    zip = transformations.zip
    zipWithIndex = transformations.zipWithIndex
    zipWithUniqueId = transformations.zipWithUniqueId
    pipe = transformations.pipe
    mapPartitionsWithSplit = mapPartitionsWithIndex
    __add__ = union

    keys = pairs.keys
    values = pairs.values
    mapValues = pairs.mapValues
    flatMapValues = pairs.flatMapValues
    partitionBy = pairs.partitionBy
    combineByKey = pairs.combineByKey
    reduceByKey = pairs.reduceByKey
    aggregateByKey = pairs.aggregateByKey
    foldByKey = pairs.foldByKey
    groupByKey = pairs.groupByKey
    groupBy = pairs.groupBy
    distinct = pairs.distinct
    join = pairs.join
    leftOuterJoin = pairs.leftOuterJoin
    rightOuterJoin = pairs.rightOuterJoin
    fullOuterJoin = pairs.fullOuterJoin
    cogroup = pairs.cogroup
    groupWith = pairs.groupWith
    subtractByKey = pairs.subtractByKey
    subtract = pairs.subtract
    intersection = pairs.intersection
    sortBy = pairs.sortBy
    sortByKey = pairs.sortByKey
    repartitionAndSortWithinPartitions = pairs.repartitionAndSortWithinPartitions

    sample = sampling.sample
    sampleByKey = sampling.sampleByKey
    randomSplit = sampling.randomSplit
    takeSample = sampling.takeSample

    collect = actions.collect
    collectWithJobGroup = actions.collectWithJobGroup
    collectAsMap = actions.collectAsMap
    toLocalIterator = actions.toLocalIterator
    take = actions.take
    first = actions.first
    isEmpty = actions.isEmpty
    count = actions.count
    lookup = actions.lookup
    foreach = actions.foreach
    foreachPartition = actions.foreachPartition
    saveAsTextFile = actions.saveAsTextFile
    saveAsPickleFile = actions.saveAsPickleFile
    reduce = actions.reduce
    aggregate = actions.aggregate
    fold = actions.fold
    treeAggregate = actions.treeAggregate
    treeReduce = actions.treeReduce
    reduceByKeyLocally = actions.reduceByKeyLocally
    countByValue = actions.countByValue
    countByKey = actions.countByKey
    top = actions.top
    takeOrdered = actions.takeOrdered

    sum = numeric.sum
    min = numeric.min
    max = numeric.max
    stats = numeric.stats
    mean = numeric.mean
    variance = numeric.variance
    sampleVariance = numeric.sampleVariance
    stdev = numeric.stdev
    sampleStdev = numeric.sampleStdev
    histogram = numeric.histogram
    countApprox = numeric.countApprox
    sumApprox = numeric.sumApprox
    meanApprox = numeric.meanApprox
    countApproxDistinct = numeric.countApproxDistinct

    saveAsHadoopDataset = _unsupported.method("saveAsHadoopDataset", _unsupported.HADOOP)
    saveAsHadoopFile = _unsupported.method("saveAsHadoopFile", _unsupported.HADOOP)
    saveAsNewAPIHadoopDataset = _unsupported.method(
        "saveAsNewAPIHadoopDataset", _unsupported.HADOOP
    )
    saveAsNewAPIHadoopFile = _unsupported.method("saveAsNewAPIHadoopFile", _unsupported.HADOOP)
    saveAsSequenceFile = _unsupported.method("saveAsSequenceFile", _unsupported.HADOOP)
    toDF = _unsupported.method("toDF", _unsupported.SQL)
    barrier = _unsupported.method("barrier", _unsupported.BARRIER)
    getResourceProfile = _unsupported.method("getResourceProfile", _unsupported.RESOURCES)
    withResources = _unsupported.method("withResources", _unsupported.RESOURCES)


PipelinedRDD = RDD
