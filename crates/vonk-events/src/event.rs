//! The event model. It follows Spark's listener events.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{CallSite, ExecutorId, JobId, Millis, RddId, Scope, StageId, TaskId, TaskMetrics};

/// Settings, or a thread's local properties.
pub type Properties = BTreeMap<String, String>;

/// Something that happened in an application.
#[derive(Clone, Debug)]
#[allow(missing_docs)] // The variants' docs cover their fields.
pub enum Event {
    /// A context began, with these settings. Secrets among them are redacted.
    ApplicationStart { id: String, name: String, user: String, settings: Properties },
    /// An executor can take `cores` tasks at a time.
    ExecutorAdded { executor: ExecutorId, host: String, cores: usize },
    /// An executor is gone, and what it held with it.
    ExecutorRemoved { executor: ExecutorId, reason: String },
    /// The text of a line that opened a scope. It comes before the first job that has that scope.
    SourceLine { call_site: CallSite, text: String },
    /// An action began. `stages` includes those that will be skipped; the result stage is last.
    JobStart { job: JobId, stages: Vec<Arc<StageInfo>>, properties: Properties },
    /// A stage's inputs are ready, and `tasks` of its partitions need computing.
    StageSubmitted { stage: Arc<StageInfo>, attempt: u32, tasks: usize },
    /// A task was sent to an executor.
    TaskStart(TaskInfo),
    /// A task ended, well or not. One whose executor died has no metrics.
    TaskEnd { task: TaskInfo, end: TaskEnd, metrics: Option<TaskMetrics> },
    /// An attempt at a stage ended.
    StageCompleted { stage: Arc<StageInfo>, attempt: u32, since: Millis, failure: Option<String> },
    /// An action ended.
    JobEnd { job: JobId, failure: Option<String> },
    /// An RDD left the cache.
    Unpersist { rdd: RddId },
    /// The context stopped.
    ApplicationEnd,
}

/// Receives every event, in order.
///
/// Scheduling waits for the listener, so it must be quick, and must not use the context.
pub trait Listener: Send {
    /// Takes note of an event that happened at `time`.
    fn on_event(&mut self, time: Millis, event: &Event);
}

impl<F: FnMut(Millis, &Event) + Send> Listener for F {
    fn on_event(&mut self, time: Millis, event: &Event) {
        self(time, event);
    }
}

/// A stage: the steps between two shuffles.
#[derive(Clone, Debug)]
pub struct StageInfo {
    /// A stage that a later job reuses has a new number there.
    pub id: StageId,
    /// The operation that it ends in, with its line.
    pub name: String,
    /// How many tasks it has.
    pub tasks: usize,
    /// The stages whose output it reads.
    pub parents: Vec<StageId>,
    /// The RDDs that it computes, parents first.
    pub rdds: Vec<Arc<RddInfo>>,
    /// The step that consumes the last RDD: a shuffle write or an action. Spark logs none.
    pub sink: Option<Arc<RddInfo>>,
    /// Whether the sink is a shuffle write.
    pub writes_shuffle: bool,
}

/// One node of the lineage.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RddInfo {
    /// Its number. A parent's is lower, unless the parent is a checkpoint.
    pub id: RddId,
    /// Its kind, such as `MapPartitionsRDD`, or the name that the user gave it.
    pub name: String,
    /// The operation that made it.
    pub scope: Arc<Scope>,
    /// The RDDs that it is computed from, across shuffles too.
    pub parents: Vec<RddId>,
    /// How many partitions it has.
    pub partitions: usize,
    /// Where it is to be cached, if at all.
    pub storage: Option<StorageLevel>,
}

/// Where a persisted RDD is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StorageLevel {
    /// In memory. What does not fit is computed again when it is needed.
    Memory,
    /// In memory, and on disk where it does not fit.
    MemoryAndDisk,
    /// On disk.
    Disk,
}

impl StorageLevel {
    /// Whether partitions may be kept in memory.
    pub fn uses_memory(self) -> bool {
        self != Self::Disk
    }

    /// Whether partitions may be kept on disk.
    pub fn uses_disk(self) -> bool {
        self != Self::Memory
    }
}

impl fmt::Display for StorageLevel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Memory => "Memory",
            Self::MemoryAndDisk => "Disk Memory",
            Self::Disk => "Disk",
        })
    }
}

/// One attempt at one partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskInfo {
    /// Its number.
    pub id: TaskId,
    /// Its stage.
    pub stage: StageId,
    /// The attempt at the stage, from 0.
    pub stage_attempt: u32,
    /// Whether it writes a shuffle, as opposed to giving a result.
    pub writes_shuffle: bool,
    /// The partition that it computes.
    pub partition: usize,
    /// The attempt at the partition, from 0.
    pub attempt: u32,
    /// Where it runs.
    pub executor: ExecutorId,
    /// When it was sent there.
    pub launched: Millis,
}

/// How a task ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TaskEnd {
    /// Its result counts.
    Success,
    /// It failed with this message.
    Failed(String),
    /// Its result was no longer wanted.
    Killed,
}
