//! What the scheduler and executors say to each other.

use serde::{Deserialize, Serialize};
use vonk_events::{ExecutorId, RddId, TaskId};

use crate::Error;
use crate::task::{TaskReport, TaskSpec};

#[derive(Serialize, Deserialize)]
pub(crate) enum ExecutorCommand<T = TaskSpec> {
    Launch(T),
    Kill(TaskId),
    /// Frees the map outputs or cached partitions of a node.
    Release(RddId),
    /// Frees one cached partition.
    Uncache {
        rdd: RddId,
        partition: usize,
    },
    /// Frees one map output.
    Discard {
        shuffle: RddId,
        task: TaskId,
    },
}

pub(crate) enum ExecutorReport {
    Added {
        executor: ExecutorId,
        host: String,
        cores: usize,
    },
    TaskEnded(TaskReport),
    /// Something that the task needs could not be sent to its executor.
    TaskRefused(TaskId, Error),
    Lost {
        executor: ExecutorId,
        reason: String,
    },
    /// An executor that had been added ended before it could take a task.
    FailedToStart {
        executor: ExecutorId,
        reason: String,
    },
    /// No executor could be started, so the running jobs fail. For a later job, the start is tried again.
    NoExecutors(Error),
    /// The back end is gone for good, so no job can run.
    Broken(Error),
}
