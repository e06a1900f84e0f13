//! The back end of `local-cluster`: executors in child processes.
//!
//! A child inherits one end of a socket pair as its standard input. Nothing listens, and what tasks
//! print cannot reach the protocol. Map outputs are files in the driver's scratch folder, which any
//! executor can open. A child that dies is replaced.

mod child;
mod launch;
mod link;
mod ship;
pub(super) mod wire;

use std::collections::HashMap;
use std::sync::Arc;
use std::thread::JoinHandle;

use parking_lot::Mutex;
use vonk_events::ExecutorId;

pub use child::serve;
pub use launch::{Launcher, init, own_build};
pub(super) use ship::{Depot, Shipper, Turn, turns};

use self::link::{Link, Remote};
use super::witness::Hashes;
use super::{Backend, LOCALHOST, Order, Published, Report, Reporter};
use crate::Result;
use crate::closure::Destination;
use crate::storage::Scratch;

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
    report: Reporter,
    members: Mutex<Members>,
    depot: Arc<Depot>,
    hashes: Hashes,
}

#[derive(Default)]
struct Members {
    live: HashMap<ExecutorId, Remote>,
    started: ExecutorId,
    is_stopped: bool,
}

impl Processes {
    /// Returns as soon as the children exist. Orders are queued until they are ready.
    pub fn start(recipe: Recipe, executors: usize, report: Reporter) -> Result<Self> {
        let (depot, (members, hashes)) = (Depot::new(recipe.scratch.shared()?), Default::default());
        let fleet = Arc::new(Fleet { report, members, depot, hashes });
        let (processes, recipe) = (Self { fleet, supervisors: Mutex::default() }, Arc::new(recipe));
        for _ in 0..executors {
            let (fleet, recipe) = (processes.fleet.clone(), recipe.clone());
            let first = fleet.enlist(&recipe).inspect_err(|_| processes.stop())?;
            processes.supervisors.lock().push(std::thread::spawn(move || {
                if let Err(error) = fleet.supervise(first, &recipe) {
                    (fleet.report)(Report::Broken(error));
                }
            }));
        }
        Ok(processes)
    }
}

impl Fleet {
    /// Starts one executor, unless the back end has been stopped.
    fn enlist(&self, recipe: &Recipe) -> Result<Option<Link>> {
        let mut members = self.members.lock();
        if members.is_stopped {
            return Ok(None);
        }
        members.started += 1;
        let executor = members.started;
        let (link, remote) = Link::spawn(executor, recipe)?;
        members.live.insert(executor, remote);
        drop(members);
        (self.report)(Report::Added { executor, host: LOCALHOST.into(), cores: recipe.cores });
        Ok(Some(link))
    }

    /// Keeps one place in the fleet filled.
    fn supervise(&self, mut next: Option<Link>, recipe: &Recipe) -> Result<()> {
        while let Some(link) = next {
            let executor = link.executor;
            let ended = link.serve(self, || drop(self.members.lock().live.remove(&executor)));
            if self.members.lock().is_stopped {
                break;
            }
            let reason = ended?;
            tracing::warn!(executor, reason, "replacing an executor");
            (self.report)(Report::Lost { executor, reason });
            Published::new(recipe.scratch.path()?).remove(executor);
            next = self.enlist(recipe)?;
        }
        Ok(())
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

    fn stop(&self) {
        let mut members = self.fleet.members.lock();
        members.is_stopped = true;
        members.live.values().for_each(Remote::kill);
        drop(members);
        for supervisor in std::mem::take(&mut *self.supervisors.lock()) {
            let _ = supervisor.join();
        }
    }
}
