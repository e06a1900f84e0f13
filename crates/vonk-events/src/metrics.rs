//! The numbers that every task reports.

use serde::{Deserialize, Serialize};

use crate::RddId;

/// What one task did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskMetrics {
    /// The time from the task's start to its end.
    pub run_nanos: u64,
    /// Rows and time for each step that ran.
    pub steps: Vec<StepMetrics>,
    /// Bytes read from input files, as they are stored.
    pub input_bytes: u64,
    /// Bytes written to output files, as they are stored.
    pub output_bytes: u64,
    /// Encoded bytes read from earlier stages.
    pub shuffle_read_bytes: u64,
    /// Encoded bytes written for later stages.
    pub shuffle_write_bytes: u64,
    /// Encoded bytes put on disk because the task's share of memory was full.
    pub spilled_bytes: u64,
    /// The most that any one table or sort buffer held, as estimated.
    pub peak_memory_bytes: u64,
    /// The partitions that this task put in the cache.
    pub cached: Vec<CachedPartition>,
    /// How each of the user's Python functions ran.
    pub functions: Vec<FunctionMetrics>,
}

/// The calls of the Python functions of one operation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FunctionMetrics {
    /// The id of the operation's scope.
    pub scope: u64,
    /// The calls that ran as native code.
    pub native_calls: u64,
    /// The calls that ran on CPython.
    pub interpreted_calls: u64,
    /// Why the latest of those did.
    pub interpreted_because: Option<String>,
}

impl FunctionMetrics {
    /// The reason for a task's first calls, which are interpreted whatever the function does.
    pub const TOO_FEW_ROWS: &str = "too few rows to be worth compiling";
}

/// One step of a task: an RDD, or the shuffle write or action that ends the stage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepMetrics {
    /// The step's place in the lineage.
    pub rdd: RddId,
    /// The rows that it gave. For the last step of a stage, the rows that it took.
    pub rows: u64,
    /// Its own time, without the steps that feed it.
    pub self_nanos: u64,
    /// Whether the rows came from the cache.
    pub from_cache: bool,
}

/// A partition in the cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CachedPartition {
    /// The RDD that it belongs to.
    pub rdd: RddId,
    /// Its index.
    pub partition: usize,
    /// Its size in memory when it was stored.
    pub memory_bytes: u64,
    /// Its size on disk when it was stored.
    pub disk_bytes: u64,
}
