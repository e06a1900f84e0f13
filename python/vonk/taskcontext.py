"""What a running task knows about itself."""

from __future__ import annotations

from vonk import _native, _unsupported


class TaskContext:
    """Get one with `TaskContext.get()`."""

    def __init__(self, stage: int, partition: int, attempt: int, task: int) -> None:
        self._stage, self._partition, self._attempt, self._task = stage, partition, attempt, task

    @classmethod
    def get(cls) -> TaskContext | None:
        """The task that this thread is running, if any."""
        task = _native.current_task()
        return cls(*task) if task else None

    def stageId(self) -> int:
        """The number of the task's stage."""
        return self._stage

    def partitionId(self) -> int:
        """The partition that the task's stage computes."""
        return self._partition

    def attemptNumber(self) -> int:
        """How many attempts at this partition came before."""
        return self._attempt

    def taskAttemptId(self) -> int:
        """A number that no other attempt in this application has."""
        return self._task

    def getLocalProperty(self, key: str) -> str | None:
        """A local property of the thread that started the job."""
        return _native.task_property(key)

    def cpus(self) -> int:
        """The cores of a task."""
        return 1

    def cpuAmount(self) -> float:
        """The cores of a task, as a float."""
        return 1.0

    def resources(self) -> dict[str, object]:
        """A task is given no GPUs or the like."""
        return {}

    from_json = _unsupported.method(
        "TaskContext.from_json", "only the JVM writes that. Use TaskContext.get"
    )
