//! What a task is given, and what it reports.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use vonk_events::{Properties, TaskId, TaskInfo, TaskMetrics};

use super::{Pipeline, TaskResult};
use crate::closure::{AnyHandle, Handle};
use crate::shuffle::{MapStatus, ShuffleInputs};
use crate::{Captured, TaskFailure};

pub(crate) struct TaskSpec {
    pub info: TaskInfo,
    pub pipeline: Handle<Pipeline>,
    pub inputs: Captured<ShuffleInputs>,
    pub properties: Captured<Properties>,
    /// The slices that the task reads, by step and partition.
    pub slices: HashMap<(usize, usize), AnyHandle>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TaskReport {
    pub task: TaskId,
    pub outcome: Result<TaskOutput, TaskFailure>,
    pub metrics: Option<TaskMetrics>,
    pub updates: Vec<Update>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum TaskOutput {
    /// The executor keeps the map output.
    Map(MapStatus),
    Result(TaskResult),
}

/// An accumulator's id, and what one task added to it.
pub(crate) type Update = (u64, TaskResult);
