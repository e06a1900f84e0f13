//! The back end of `local-cluster`: executors in child processes.
//!
//! A child inherits one end of a socket pair as its standard input. Nothing listens, and what tasks
//! print cannot reach the protocol. Map outputs are files in the driver's scratch folder, which any
//! executor can open. A child that dies is replaced.

mod child;
mod image;
mod launch;
mod link;

use std::collections::HashMap;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use vonk_events::ExecutorId;

pub use child::serve;
pub use image::Image;
pub use launch::{Launcher, init};

use self::link::{ExecutorHandle, Link};
use super::protocol::SharedValues;
use super::{Backend, ExecutorCommand, ExecutorReport, LOCALHOST, Reporter};
use crate::closure::Destination;
use crate::shuffle::MapOutputFiles;
use crate::storage::Scratch;
use crate::task::KnownHashes;
use crate::{Error, Result};

/// The pauses between the tries of one round at starting an executor.
const PAUSES: [Duration; 3] =
    [Duration::ZERO, Duration::from_millis(100), Duration::from_millis(500)];
/// After a round has failed, the next one comes with the next job, or after this long.
const NEXT_ROUND: Duration = Duration::from_mins(1);

/// What each executor is started with.
pub(crate) struct ExecutorSpec {
    pub launcher: Launcher,
    pub cores: usize,
    pub memory: usize,
    pub scratch: Arc<Scratch>,
}

pub(crate) struct Processes {
    pool: Arc<ExecutorPool>,
    supervisors: Mutex<Vec<JoinHandle<()>>>,
}

struct ExecutorPool {
    spec: ExecutorSpec,
    size: usize,
    report: Reporter,
    state: Mutex<PoolState>,
    /// Signals a new job, and the end.
    news: Condvar,
    values: Arc<SharedValues>,
    hashes: KnownHashes,
}

#[derive(Default)]
struct PoolState {
    live: HashMap<ExecutorId, ExecutorHandle>,
    started: ExecutorId,
    /// How many places stay empty until the next round.
    vacancies: usize,
    jobs_submitted: u64,
    is_stopped: bool,
}

impl Processes {
    /// Returns as soon as the children exist. Commands are queued until the children are ready.
    pub fn start(spec: ExecutorSpec, executors: usize, report: Reporter) -> Result<Self> {
        let pool = Arc::new(ExecutorPool {
            values: SharedValues::new(spec.scratch.shared()?),
            spec,
            size: executors,
            report,
            state: Mutex::default(),
            news: Condvar::new(),
            hashes: KnownHashes::default(),
        });
        let processes = Self { pool, supervisors: Mutex::default() };
        for _ in 0..executors {
            let pool = processes.pool.clone();
            let first = pool.spawn().inspect_err(|_| processes.stop())?;
            // The first job is thus spread over all executors, and not given to the quickest.
            pool.announce(first.executor);
            processes.supervisors.lock().push(std::thread::spawn(move || pool.supervise(first)));
        }
        Ok(processes)
    }
}

impl ExecutorPool {
    fn spawn(&self) -> Result<Link> {
        let mut state = self.state.lock();
        if state.is_stopped {
            return Err(Error::Stopped);
        }
        state.started += 1;
        let (link, remote) = Link::spawn(state.started, &self.spec)?;
        state.live.insert(link.executor, remote);
        Ok(link)
    }

    fn announce(&self, executor: ExecutorId) {
        (self.report)(ExecutorReport::Added {
            executor,
            host: LOCALHOST.into(),
            cores: self.spec.cores,
        });
    }

    /// Keeps one place in the pool filled.
    fn supervise(&self, first: Link) {
        let executor = first.executor;
        if let Err(error) = self.serve(first, || ()) {
            (self.report)(ExecutorReport::FailedToStart { executor, reason: error.to_string() });
        }
        while !self.state.lock().is_stopped {
            let jobs_before = self.state.lock().jobs_submitted;
            if let Err(error) = self.replace() {
                self.await_next_round(error, jobs_before);
            }
        }
    }

    /// Serves one more executor to its end. It is an error if none of a round's tries got ready.
    fn replace(&self) -> Result<()> {
        let mut served = Ok(());
        for pause in PAUSES {
            self.news.wait_while_for(&mut self.state.lock(), |state| !state.is_stopped, pause);
            served = self.spawn().and_then(|link| {
                let executor = link.executor;
                self.serve(link, || self.announce(executor))
            });
            match &served {
                Ok(()) | Err(Error::Stopped) => break,
                Err(error) => tracing::warn!(%error, "an executor could not start"),
            }
        }
        served
    }

    /// Carries an executor's messages until it dies. It is an error if it never got ready.
    fn serve(&self, link: Link, on_ready: impl FnOnce() + Send) -> Result<()> {
        let executor = link.executor;
        let reason =
            link.serve(self, on_ready, || drop(self.state.lock().live.remove(&executor)))?;
        if !self.state.lock().is_stopped {
            tracing::warn!(executor, reason, "replacing an executor");
            (self.report)(ExecutorReport::Lost { executor, reason });
            let _ = self.spec.scratch.path().map(|root| MapOutputFiles::new(root).remove(executor));
        }
        Ok(())
    }

    /// Leaves the place empty for now. Other executors go on. With no executor left, jobs must not wait.
    fn await_next_round(&self, error: Error, jobs_before: u64) {
        let mut state = self.state.lock();
        state.vacancies += 1;
        if state.vacancies == self.size {
            MutexGuard::unlocked(&mut state, || (self.report)(ExecutorReport::NoExecutors(error)));
        }
        let is_quiet =
            |state: &mut PoolState| !state.is_stopped && state.jobs_submitted == jobs_before;
        self.news.wait_while_for(&mut state, is_quiet, NEXT_ROUND);
        state.vacancies -= 1;
    }
}

impl Backend for Processes {
    fn send(&self, executor: ExecutorId, command: ExecutorCommand) {
        if let Some(remote) = self.pool.state.lock().live.get(&executor) {
            remote.send(command);
        }
    }

    fn destination(&self) -> Destination {
        Destination::Process
    }

    fn revive(&self) {
        self.pool.state.lock().jobs_submitted += 1;
        self.pool.news.notify_all();
    }

    fn stop(&self) {
        let mut state = self.pool.state.lock();
        state.is_stopped = true;
        state.live.values().for_each(ExecutorHandle::kill);
        drop(state);
        self.pool.news.notify_all();
        for supervisor in std::mem::take(&mut *self.supervisors.lock()) {
            let _ = supervisor.join();
        }
    }
}
