//! The back end of `local`: one executor on threads of the driver.

use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::Receiver;
use vonk_events::ExecutorId;

use super::{
    Backend, Executor, ExecutorCommand, ExecutorReport, LOCALHOST, Reporter, spawn_worker,
};
use crate::Result;
use crate::closure::Destination;
use crate::storage::Storage;
use crate::task::ExecutorEnv;

/// How long stopping waits for cancelled tasks. A thread cannot be made to leave a closure.
const PATIENCE: Duration = Duration::from_secs(1);

pub(crate) struct Threads {
    executor: Arc<Executor>,
    cores: usize,
    /// Each worker holds a sender, so the channel disconnects when the last worker has ended.
    workers_alive: Receiver<()>,
}

impl Threads {
    pub fn start(store: Storage, cores: usize, report: Reporter) -> Result<Self> {
        let (alive, workers_alive) = crossbeam_channel::bounded(0);
        let threads =
            Self { executor: Executor::new(ExecutorEnv::new(store, None)), cores, workers_alive };
        for _ in 0..cores {
            let executor = threads.executor.clone();
            let report = report.clone();
            let alive = alive.clone();
            let started = spawn_worker(move || {
                while let Some(task) = executor.next_task() {
                    report(ExecutorReport::TaskEnded(executor.run(task)));
                }
                drop((executor, report, alive));
            });
            started.inspect_err(|_| threads.stop())?;
        }
        report(ExecutorReport::Added { executor: 0, host: LOCALHOST.into(), cores });
        Ok(threads)
    }
}

impl Backend for Threads {
    fn send(&self, _: ExecutorId, command: ExecutorCommand) {
        self.executor.handle(command);
    }

    fn destination(&self) -> Destination {
        Destination::Thread
    }

    fn memory_used(&self) -> Option<usize> {
        Some(self.executor.env.storage.budget.pool.used())
    }

    fn stop(&self) {
        (0..self.cores).for_each(|_| self.executor.dismiss_worker());
        let _ = self.workers_alive.recv_timeout(PATIENCE);
        self.executor.clear();
    }
}
