//! Back ends get tasks to executors: on the driver's threads, in child processes, or on Ray.
//!
//! The same [`Executor`] serves in each back end. A [`Backend`] only carries commands there, and reports back.

mod executor;
mod process;
mod protocol;
mod ray;
mod simulated;
mod start;
mod threads;

use std::path::Path;
use std::sync::Arc;

pub use process::{Image, Launcher, init, serve};
pub use protocol::Build;
pub(crate) use protocol::{ExecutorCommand, ExecutorReport};
pub(crate) use ray::RaySettings;
pub(crate) use start::{Deployment, Executors};

use self::executor::{Executor, spawn_worker};
use crate::closure::Destination;

/// What events call the driver's machine.
const LOCALHOST: &str = "localhost";

/// Gets commands to executors.
pub(crate) trait Backend: Send + Sync {
    /// Must not block, nor report from the calling thread.
    fn send(&self, executor: vonk_events::ExecutorId, command: ExecutorCommand);

    fn destination(&self) -> Destination;

    /// The bytes that caches and shuffle outputs hold, if they are in this process.
    fn memory_used(&self) -> Option<usize> {
        None
    }

    /// Has later tasks find the driver's shared folder as it is now.
    fn share_files(&self) {}

    /// A job has been submitted, so executors that could not start are worth another try.
    fn revive(&self) {}

    /// An error unless every executor sees these local paths as the driver does.
    fn require_shared(&self, _: &[&Path]) -> crate::Result<()> {
        Ok(())
    }

    /// Ends all executors and frees what they hold.
    fn stop(&self);
}

/// Where a back end sends its reports.
pub(crate) type Reporter = Arc<dyn Fn(ExecutorReport) + Send + Sync>;
