//! What runs in a task: its pipeline, the context of each partition, and its meter.
//!
//! A task knows nothing of the back end that brought it here.

mod context;
mod dependency;
mod hash_probe;
mod messages;
mod meter;
mod panics;
mod partition;
mod pipeline;
mod result;
mod rows;
mod running;

use std::sync::Arc;

pub use context::TaskContext;
pub(crate) use dependency::NarrowDependency;
pub use hash_probe::HashProbe;
pub(crate) use hash_probe::KnownHashes;
pub(crate) use messages::{TaskOutput, TaskReport, TaskSpec, Update};
pub(crate) use panics::{abort_task, catch, keep_task_panics_quiet};
pub use partition::PartitionContext;
pub(crate) use pipeline::{Compute, Pipeline, PipelineStep, compute};
pub(crate) use result::TaskResult;
pub use rows::Rows;
pub(crate) use running::{run, with_update};

use crate::shuffle::{ShuffleManager, ShufflePeers};
use crate::storage::Storage;

/// What the tasks of one executor share, and what stays after them: Spark's `SparkEnv`.
pub(crate) struct ExecutorEnv {
    pub storage: Arc<Storage>,
    pub shuffles: Arc<ShuffleManager>,
    /// Results for a driver in another process have to be encoded.
    is_in_driver: bool,
}

impl ExecutorEnv {
    /// `peers` is `None` for an executor inside the driver.
    pub fn new(storage: Storage, peers: Option<ShufflePeers>) -> Self {
        let storage = Arc::new(storage);
        let is_in_driver = peers.is_none();
        Self {
            shuffles: Arc::new(ShuffleManager::new(storage.clone(), peers)),
            storage,
            is_in_driver,
        }
    }
}
