"""How jobs and stages are getting on."""

from typing import NamedTuple

from vonk import _native


class SparkJobInfo(NamedTuple):
    """A job. Its status is `RUNNING`, `SUCCEEDED` or `FAILED`."""

    jobId: int
    stageIds: list[int]
    status: str


class SparkStageInfo(NamedTuple):
    """The latest attempt at a stage."""

    stageId: int
    currentAttemptId: int
    name: str
    numTasks: int
    numActiveTasks: int
    numCompletedTasks: int
    numFailedTasks: int


class SparkExecutorInfo(NamedTuple):
    """All workers together. The driver does not know their memory, and they have no port."""

    host: str
    port: None
    cacheSize: None
    numRunningTasks: int
    usedOnHeapStorageMemory: None = None
    usedOffHeapStorageMemory: None = None
    totalOnHeapStorageMemory: None = None
    totalOffHeapStorageMemory: None = None


class StatusTracker:
    """Answers questions about running jobs and the last thousand."""

    def __init__(self, engine: _native.Context) -> None:
        self._engine = engine

    def getJobIdsForGroup(self, jobGroup: str | None = None) -> list[int]:
        """The jobs of a group or, with `None`, those of no group."""
        return self._engine.jobs_of_group(jobGroup)

    def getActiveJobsIds(self) -> list[int]:
        """The jobs that are running."""
        return self._engine.active_jobs()

    def getActiveStageIds(self) -> list[int]:
        """The stages that are running."""
        return self._engine.active_stages()

    def getJobInfo(self, jobId: int) -> SparkJobInfo | None:
        """A job, unless it is unknown or long past."""
        info = self._engine.job_info(jobId)
        return SparkJobInfo(jobId, *info) if info else None

    def getStageInfo(self, stageId: int) -> SparkStageInfo | None:
        """A stage, unless it has not run or is long past."""
        info = self._engine.stage_info(stageId)
        return SparkStageInfo(stageId, *info) if info else None

    def getExecutorInfos(self) -> list[SparkExecutorInfo]:
        """One entry, as in Spark's local mode."""
        stages = map(self.getStageInfo, self.getActiveStageIds())
        running = sum(stage.numActiveTasks for stage in stages if stage)
        return [SparkExecutorInfo("localhost", None, None, running)]
