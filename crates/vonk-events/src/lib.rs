//! What a vonk application says about itself: scopes, metrics and events.
//!
//! The engine emits one stream of [`Event`]s. Progress bars, the event log and tests all read that
//! stream, and none of them looks inside the scheduler.
//!
//! This is a part of `vonk`. Only what that crate re-exports is stable.

mod escapes;
mod event;
mod metrics;
mod redactor;
mod scope;
mod secrets;
pub mod spark_log;

pub use event::{Event, Listener, Properties, RddInfo, StageInfo, StorageLevel, TaskEnd, TaskInfo};
pub use metrics::{CachedPartition, FunctionMetrics, StepMetrics, TaskMetrics};
pub use redactor::{REDACTED, Redactor};
pub use scope::{CallSite, Scope};

/// Numbers a job within its application.
pub type JobId = u64;
/// Numbers a stage within its application.
pub type StageId = u64;
/// Numbers one attempt at one partition within its application.
pub type TaskId = u64;
/// Numbers an RDD within its application.
pub type RddId = u64;
/// Numbers an executor within its application. A replacement gets a new number.
pub type ExecutorId = u64;
/// Milliseconds since the Unix epoch.
pub type Millis = u64;
