//! The fields that are read from a log's lines, under Spark's names.

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::{CachedPartition, CallSite, FunctionMetrics, Millis, StepMetrics};

/// The fields of all the events that matter. Whatever else a line has is passed over.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct LineFields {
    #[serde(rename = "Event")]
    pub event: String,
    #[serde(rename = "Timestamp", alias = "Submission Time", alias = "Completion Time")]
    pub time: Millis,
    #[serde(rename = "App ID")]
    pub app_id: String,
    #[serde(rename = "App Name")]
    pub app_name: String,
    #[serde(rename = "User")]
    pub user: String,
    #[serde(rename = "Properties", alias = "Spark Properties")]
    pub properties: Option<HashMap<String, Option<String>>>,
    #[serde(rename = "Executor ID")]
    pub executor: String,
    #[serde(rename = "Executor Info")]
    pub executor_info: Details,
    #[serde(rename = "Removed Reason")]
    pub reason: Option<String>,
    #[serde(rename = "Job ID", alias = "Stage ID", alias = "RDD ID")]
    pub id: u64,
    #[serde(rename = "Stage Attempt ID")]
    pub stage_attempt: u32,
    #[serde(rename = "Stage Infos")]
    pub stages: Vec<StageFields>,
    #[serde(rename = "Stage Info")]
    pub stage: StageFields,
    #[serde(rename = "Job Result", alias = "Task End Reason")]
    pub ending: Details,
    #[serde(rename = "Task Type")]
    pub task_type: String,
    #[serde(rename = "Task Info")]
    pub task: TaskFields,
    #[serde(rename = "Task Metrics")]
    pub metrics: Option<Metrics>,
    #[serde(rename = "Vonk Format")]
    pub format: u32,
    #[serde(rename = "Vonk Source")]
    pub source: Option<(CallSite, String)>,
}

/// The small objects within a line.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Details {
    #[serde(rename = "Result", alias = "Reason")]
    pub outcome: String,
    #[serde(rename = "Message", alias = "Description", alias = "Loss Reason")]
    pub message: Option<String>,
    #[serde(rename = "Exception")]
    pub exception: Option<Box<Details>>,
    #[serde(rename = "Host")]
    pub host: String,
    #[serde(rename = "Total Cores")]
    pub cores: usize,
    #[serde(rename = "Use Disk")]
    pub uses_disk: bool,
    #[serde(rename = "Use Memory")]
    pub uses_memory: bool,
    #[serde(
        rename = "Bytes Read",
        alias = "Bytes Written",
        alias = "Shuffle Bytes Written",
        alias = "Local Bytes Read"
    )]
    pub bytes: u64,
    #[serde(rename = "Remote Bytes Read")]
    pub remote_bytes: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct StageFields {
    #[serde(rename = "Stage ID")]
    pub id: u64,
    #[serde(rename = "Stage Attempt ID")]
    pub attempt: u32,
    #[serde(rename = "Stage Name")]
    pub name: String,
    #[serde(rename = "Number of Tasks")]
    pub tasks: usize,
    #[serde(rename = "Parent IDs")]
    pub parents: Vec<u64>,
    #[serde(rename = "RDD Info")]
    pub rdds: Vec<RddFields>,
    #[serde(rename = "Vonk Sink")]
    pub sink: Option<RddFields>,
    #[serde(rename = "Shuffle Dependency ID")]
    pub shuffle: Option<IgnoredAny>,
    #[serde(rename = "Submission Time")]
    pub submitted: Millis,
    #[serde(rename = "Completion Time")]
    pub completed: Millis,
    #[serde(rename = "Failure Reason")]
    pub failure: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct RddFields {
    #[serde(rename = "RDD ID")]
    pub id: u64,
    #[serde(rename = "Name")]
    pub name: String,
    #[serde(rename = "Scope")]
    pub scope: Option<String>,
    #[serde(rename = "Callsite")]
    pub call_site: String,
    #[serde(rename = "Vonk Call Sites")]
    pub call_sites: Vec<String>,
    #[serde(rename = "Parent IDs")]
    pub parents: Vec<u64>,
    #[serde(rename = "Number of Partitions")]
    pub partitions: usize,
    #[serde(rename = "Storage Level")]
    pub storage: Details,
}

#[derive(Deserialize)]
pub(super) struct SparkScope {
    pub id: String,
    pub name: String,
    pub parent: Option<Box<SparkScope>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct TaskFields {
    #[serde(rename = "Task ID")]
    pub id: u64,
    #[serde(rename = "Index")]
    pub index: i64,
    #[serde(rename = "Attempt")]
    pub attempt: u32,
    #[serde(rename = "Executor ID")]
    pub executor: String,
    #[serde(rename = "Launch Time")]
    pub launched: Millis,
    #[serde(rename = "Finish Time")]
    pub finished: Millis,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Metrics {
    #[serde(rename = "Executor Run Time")]
    pub run_millis: u64,
    #[serde(rename = "Vonk Run Nanos")]
    pub run_nanos: Option<u64>,
    #[serde(rename = "Peak Execution Memory")]
    pub peak_memory: u64,
    #[serde(rename = "Disk Bytes Spilled")]
    pub spilled: u64,
    #[serde(rename = "Input Metrics")]
    pub input: Details,
    #[serde(rename = "Output Metrics")]
    pub output: Details,
    #[serde(rename = "Shuffle Read Metrics")]
    pub shuffle_read: Details,
    #[serde(rename = "Shuffle Write Metrics")]
    pub shuffle_write: Details,
    #[serde(rename = "Vonk Steps")]
    pub steps: Vec<StepMetrics>,
    #[serde(rename = "Vonk Cached")]
    pub cached: Vec<CachedPartition>,
    #[serde(rename = "Vonk Functions")]
    pub functions: Vec<FunctionMetrics>,
}
