//! The back end of `local-cluster`: executors in child processes.
//!
//! A child inherits one end of a socket pair as its standard input. Nothing listens, and what tasks
//! print cannot reach the protocol. Map outputs are files in the driver's scratch folder, which any
//! executor can open. A child that dies is replaced.

mod child;
mod image;
mod launch;
mod link;
mod ship;
pub(super) mod wire;

use std::collections::HashMap;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use vonk_events::ExecutorId;

pub use child::serve;
pub use image::Image;
pub use launch::{Launcher, init};
pub(super) use ship::{Depot, Shipper, Turn, turns};

use self::link::{Link, Remote};
use super::witness::Hashes;
use super::{Backend, LOCALHOST, Order, Published, Report, Reporter};
use crate::closure::Destination;
use crate::storage::Scratch;
use crate::{Error, Result};

/// The pauses between the tries of one round at starting an executor.
const PAUSES: [Duration; 3] =
    [Duration::ZERO, Duration::from_millis(100), Duration::from_millis(500)];
/// After a round has failed, the next one comes with the next job, or after this long.
const NEXT_ROUND: Duration = Duration::from_mins(1);

/// What each executor is started with.
pub(crate) struct Recipe {
    pub launcher: Launcher,
    pub cores: usize,
    pub memory: usize,
    pub scratch: Arc<Scratch>,
}

pub(crate) struct Processes {
    fleet: Arc<Fleet>,
    supervisors: Mutex<Vec<JoinHandle<()>>>,
}

struct Fleet {
    recipe: Recipe,
    size: usize,
    report: Reporter,
    members: Mutex<Members>,
    /// Signals a new job, and the end.
    news: Condvar,
    depot: Arc<Depot>,
    hashes: Hashes,
}

#[derive(Default)]
struct Members {
    live: HashMap<ExecutorId, Remote>,
    started: ExecutorId,
    /// How many places stay empty until the next round.
    vacancies: usize,
    jobs_submitted: u64,
    is_stopped: bool,
}

impl Processes {
    /// Returns as soon as the children exist. Orders are queued until they are ready.
    pub fn start(recipe: Recipe, executors: usize, report: Reporter) -> Result<Self> {
        let fleet = Arc::new(Fleet {
            depot: Depot::new(recipe.scratch.shared()?),
            recipe,
            size: executors,
            report,
            members: Mutex::default(),
            news: Condvar::new(),
            hashes: Hashes::default(),
        });
        let processes = Self { fleet, supervisors: Mutex::default() };
        for _ in 0..executors {
            let fleet = processes.fleet.clone();
            let first = fleet.spawn().inspect_err(|_| processes.stop())?;
            // The first job is so spread over all of them, and not given to the quickest.
            fleet.announce(first.executor);
            processes.supervisors.lock().push(std::thread::spawn(move || fleet.supervise(first)));
        }
        Ok(processes)
    }
}

impl Fleet {
    fn spawn(&self) -> Result<Link> {
        let mut members = self.members.lock();
        if members.is_stopped {
            return Err(Error::Stopped);
        }
        members.started += 1;
        let (link, remote) = Link::spawn(members.started, &self.recipe)?;
        members.live.insert(link.executor, remote);
        Ok(link)
    }

    fn announce(&self, executor: ExecutorId) {
        (self.report)(Report::Added { executor, host: LOCALHOST.into(), cores: self.recipe.cores });
    }

    /// Keeps one place in the fleet filled.
    fn supervise(&self, first: Link) {
        let executor = first.executor;
        if let Err(error) = self.serve(first, || ()) {
            (self.report)(Report::FailedToStart { executor, reason: error.to_string() });
        }
        while !self.members.lock().is_stopped {
            let jobs_before = self.members.lock().jobs_submitted;
            if let Err(error) = self.replace() {
                self.await_next_round(error, jobs_before);
            }
        }
    }

    /// Serves one more executor to its end. It is an error if none of a round's tries got ready.
    fn replace(&self) -> Result<()> {
        let mut served = Ok(());
        for pause in PAUSES {
            self.news.wait_while_for(
                &mut self.members.lock(),
                |members| !members.is_stopped,
                pause,
            );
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
            link.serve(self, on_ready, || drop(self.members.lock().live.remove(&executor)))?;
        if !self.members.lock().is_stopped {
            tracing::warn!(executor, reason, "replacing an executor");
            (self.report)(Report::Lost { executor, reason });
            let _ = self.recipe.scratch.path().map(|root| Published::new(root).remove(executor));
        }
        Ok(())
    }

    /// Leaves the place empty for now. The others go on, and if there are none, jobs must not wait.
    fn await_next_round(&self, error: Error, jobs_before: u64) {
        let mut members = self.members.lock();
        members.vacancies += 1;
        if members.vacancies == self.size {
            MutexGuard::unlocked(&mut members, || (self.report)(Report::NoExecutors(error)));
        }
        let is_quiet =
            |members: &mut Members| !members.is_stopped && members.jobs_submitted == jobs_before;
        self.news.wait_while_for(&mut members, is_quiet, NEXT_ROUND);
        members.vacancies -= 1;
    }
}

impl Backend for Processes {
    fn send(&self, executor: ExecutorId, order: Order) {
        if let Some(remote) = self.fleet.members.lock().live.get(&executor) {
            remote.send(order);
        }
    }

    fn destination(&self) -> Destination {
        Destination::Process
    }

    fn revive(&self) {
        self.fleet.members.lock().jobs_submitted += 1;
        self.fleet.news.notify_all();
    }

    fn stop(&self) {
        let mut members = self.fleet.members.lock();
        members.is_stopped = true;
        members.live.values().for_each(Remote::kill);
        drop(members);
        self.fleet.news.notify_all();
        for supervisor in std::mem::take(&mut *self.supervisors.lock()) {
            let _ = supervisor.join();
        }
    }
}
