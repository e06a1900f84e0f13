"""The methods of `SparkContext` that label jobs, and cancel them by their labels."""

from __future__ import annotations

from typing import TYPE_CHECKING

from vonk.errors import PySparkValueError

if TYPE_CHECKING:
    from vonk.context import SparkContext

_JOB_TAGS = "spark.job.tags"


def setLocalProperty(self: SparkContext, key: str, value: str | None) -> None:
    """Sets a property of this thread, or with `None` removes it. Tasks can read it."""
    self._engine.set_property(key, value)


def getLocalProperty(self: SparkContext, key: str) -> str | None:
    """A property of this thread."""
    return self._engine.get_property(key)


def setJobDescription(self: SparkContext, value: str | None) -> None:
    """Describes the jobs that this thread starts from now on."""
    self.setLocalProperty("spark.job.description", value)


def setJobGroup(
    self: SparkContext, groupId: str, description: str, interruptOnCancel: bool = False
) -> None:
    """Puts the jobs that this thread starts from now on in a group, to cancel together."""
    self.setLocalProperty("spark.jobGroup.id", groupId)
    self.setJobDescription(description)
    self.setInterruptOnCancel(interruptOnCancel)


def setInterruptOnCancel(self: SparkContext, interruptOnCancel: bool) -> None:
    """Kept, and without effect: a cancelled task is always stopped."""
    self.setLocalProperty("spark.job.interruptOnCancel", str(interruptOnCancel).lower())


def getJobTags(self: SparkContext) -> set[str]:
    """The tags of the jobs that this thread starts."""
    return set(filter(None, (self.getLocalProperty(_JOB_TAGS) or "").split(",")))


def addJobTag(self: SparkContext, tag: str) -> None:
    """Tags the jobs that this thread starts from now on."""
    if not tag or "," in tag:
        raise PySparkValueError(f"a job tag cannot be empty or have a comma: {tag!r}")
    self.setLocalProperty(_JOB_TAGS, ",".join(sorted(self.getJobTags() | {tag})))


def removeJobTag(self: SparkContext, tag: str) -> None:
    """Stops giving jobs this tag."""
    self.setLocalProperty(_JOB_TAGS, ",".join(sorted(self.getJobTags() - {tag})))


def clearJobTags(self: SparkContext) -> None:
    """Stops giving jobs any tag."""
    self.setLocalProperty(_JOB_TAGS, None)


def cancelJobGroup(self: SparkContext, groupId: str) -> None:
    """Cancels the running jobs of a group."""
    self._engine.cancel_group(groupId)


def cancelJobsWithTag(self: SparkContext, tag: str) -> None:
    """Cancels the running jobs that have a tag."""
    self._engine.cancel_tagged(_JOB_TAGS, tag)


def cancelAllJobs(self: SparkContext) -> None:
    """Cancels every running job."""
    self._engine.cancel_all()
