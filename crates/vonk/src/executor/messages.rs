//! What the scheduler and executors say to each other.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use vonk_events::{ExecutorId, Properties, RddId, TaskId, TaskInfo, TaskMetrics};

use super::{Parcel, Pipeline};
use crate::closure::{AnyHandle, Handle};
use crate::{Captured, Error, TaskFailure};

#[derive(Serialize, Deserialize)]
pub(crate) enum Order<T = TaskSpec> {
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

pub(crate) struct TaskSpec {
    pub info: TaskInfo,
    pub pipeline: Handle<Pipeline>,
    pub inputs: Captured<ShuffleInputs>,
    pub properties: Captured<Properties>,
    /// The slices that it reads, by step and partition.
    pub slices: HashMap<(usize, usize), AnyHandle>,
}

/// For each shuffle that a stage reads, where each map output is.
pub(crate) type ShuffleInputs = HashMap<RddId, Vec<Location>>;

/// Names a machine's scratch folder. A node that comes back after it was lost has a new one.
pub(crate) type NodeId = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Location {
    pub node: NodeId,
    pub executor: ExecutorId,
    pub task: TaskId,
}

pub(crate) enum Report {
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
    /// No executor could be started, so the running jobs fail. A later job has them tried again.
    NoExecutors(Error),
    /// The back end is gone for good, so no job can run.
    Broken(Error),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TaskReport {
    pub task: TaskId,
    pub outcome: Result<Output, TaskFailure>,
    pub metrics: Option<TaskMetrics>,
    pub updates: Vec<Update>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Output {
    /// The executor keeps the map output. Equal digests mean equal contents.
    Map {
        node: NodeId,
        digest: u64,
    },
    Result(Parcel),
}

/// An accumulator's id, and what one task added to it.
pub(crate) type Update = (u64, Parcel);
