//! What listens to events: the log, the status tracker, the progress bar and the live page.
//!
//! No observer looks inside the scheduler.

mod event_log;
mod progress;
mod source_lines;
mod status;
#[cfg(feature = "ui")]
pub(crate) mod ui;

pub(crate) use event_log::EventLog;
pub(crate) use progress::ProgressBar;
pub(crate) use source_lines::SourceLines;
pub(crate) use status::JOB_GROUP;
pub use status::{JobInfo, JobStatus, StageProgress, StatusTracker};
