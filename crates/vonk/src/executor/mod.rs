//! Executors run tasks. The same [`Executor`] serves on the driver's threads, in child processes
//! and on Ray; a [`Backend`] only carries orders there and reports back.

mod mapping;
mod messages;
mod meter;
mod outputs;
mod panics;
mod parcel;
mod part;
mod pipeline;
pub(crate) mod process;
pub(crate) mod ray;
mod rows;
pub(crate) mod simulated;
mod task;
pub(crate) mod threads;
mod witness;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crossbeam_channel::{Receiver, Sender};
use parking_lot::Mutex;
use vonk_events::TaskId;

pub(crate) use mapping::Mapping;
pub(crate) use messages::{
    Location, NodeId, Order, Output, Report, ShuffleInputs, TaskReport, TaskSpec, Update,
};
pub use outputs::Published;
pub(crate) use outputs::Reading;
pub(crate) use panics::{abort_task, catch};
pub(crate) use parcel::Parcel;
pub use part::Part;
pub(crate) use pipeline::{Compute, Pipeline, Step, compute};
pub use rows::Rows;
pub use task::TaskContext;
pub(crate) use task::with_update;
pub use witness::Witness;

use self::outputs::Peers;
use crate::closure::Destination;
use crate::storage::Store;

/// What events call the driver's machine.
const LOCALHOST: &str = "localhost";

/// The stack of a thread that runs tasks. A deep pipeline gets more.
const TASK_STACK: usize = 16 << 20;

/// Gets orders to executors.
pub(crate) trait Backend: Send + Sync {
    /// Must not block, nor report from the calling thread.
    fn send(&self, executor: vonk_events::ExecutorId, order: Order);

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
pub(crate) type Reporter = Arc<dyn Fn(Report) + Send + Sync>;

pub(crate) struct Executor {
    store: Store,
    /// `None` if it is the only executor, and inside the driver.
    peers: Option<Peers>,
    /// Each task that is queued or running, with its flag for cancellation.
    tasks: Mutex<HashMap<TaskId, Arc<AtomicBool>>>,
    /// `None` tells one worker to end.
    queue: (Sender<Option<TaskSpec>>, Receiver<Option<TaskSpec>>),
}

impl Executor {
    fn new(store: Store, peers: Option<Peers>) -> Arc<Self> {
        panics::keep_task_panics_quiet();
        let queue = crossbeam_channel::unbounded();
        Arc::new(Self { store, peers, tasks: Mutex::default(), queue })
    }

    fn obey(&self, order: Order) {
        match order {
            Order::Launch(task) => {
                self.tasks.lock().insert(task.info.id, Arc::default());
                let _ = self.queue.0.send(Some(task));
            }
            Order::Kill(task) => {
                self.tasks.lock().get(&task).inspect(|flag| flag.store(true, Relaxed));
            }
            Order::Release(node) => self.store.release(node),
            Order::Uncache { rdd, partition } => self.store.cache.remove(rdd, partition),
            Order::Discard { shuffle, task } => self.store.discard_output(shuffle, task),
        }
    }

    /// Blocks until there is a task, or the worker is to end.
    fn next_task(&self) -> Option<TaskSpec> {
        self.queue.1.recv().ok().flatten()
    }

    fn run(self: &Arc<Self>, spec: TaskSpec) -> TaskReport {
        let id = spec.info.id;
        let cancelled = self.tasks.lock()[&id].clone();
        let report = task::run(spec, self.clone(), cancelled);
        self.tasks.lock().remove(&id);
        report
    }
}

fn spawn_worker(work: impl FnOnce() + Send + 'static) -> crate::Result<()> {
    let builder = std::thread::Builder::new().name("vonk-task".into()).stack_size(TASK_STACK);
    let started = builder.spawn(work).map(drop);
    started.map_err(|error| crate::Error::Executor(format!("cannot start a thread: {error}")))
}
