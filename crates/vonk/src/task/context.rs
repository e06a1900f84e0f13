//! What users' closures can ask about their task.

use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use super::running::{CURRENT, RunningTask};

/// What a running task knows about itself.
///
/// ```
/// # let sc = vonk::Context::new(vonk::Conf::new())?;
/// let partitions = sc.range_in(0..2, 2).map(|_| vonk::TaskContext::get().map(|task| task.partition_id()));
/// assert_eq!(partitions.collect()?, [Some(0), Some(1)]);
/// # Ok::<(), vonk::Error>(())
/// ```
#[derive(Clone)]
pub struct TaskContext(pub(super) Rc<RunningTask>);

impl TaskContext {
    /// The task that this thread is running, if any.
    pub fn get() -> Option<Self> {
        CURRENT.with_borrow(Clone::clone).map(Self)
    }

    /// The partition that the task's stage computes.
    pub fn partition_id(&self) -> usize {
        self.0.spec.pipeline.partition_of(self.0.spec.info.partition)
    }

    /// The number of the task's stage.
    pub fn stage_id(&self) -> u64 {
        self.0.spec.info.stage
    }

    /// How many attempts at this partition came before.
    pub fn attempt_number(&self) -> u32 {
        self.0.spec.info.attempt
    }

    /// A number that no other attempt in this application has.
    pub fn task_attempt_id(&self) -> u64 {
        self.0.spec.info.id
    }

    /// A local property of the thread that started the job.
    pub fn local_property(&self, key: &str) -> Option<&str> {
        self.0.spec.properties.get(key).map(String::as_str)
    }

    /// Whether the task's result is no longer wanted. A long closure can ask, and return early.
    pub fn is_cancelled(&self) -> bool {
        self.0.cancelled.load(Relaxed)
    }
}
