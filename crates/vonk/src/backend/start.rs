//! Starts the back end that the master names.

use std::sync::Arc;

use super::process::{ExecutorSpec, Processes};
use super::ray::Ray;
use super::simulated::Simulated;
use super::threads::Threads;
use super::{Backend, Launcher, RaySettings, Reporter};
use crate::Result;
use crate::memory::Budget;
use crate::storage::{Scratch, Storage};

/// What tasks run on.
pub(crate) enum Executors {
    Threads,
    /// This number of child processes.
    Processes(usize),
    Ray(RaySettings),
    /// This number of executors that run nothing.
    Simulated(usize),
}

/// The executors of one context.
pub(crate) struct Deployment {
    pub executors: Executors,
    /// The cores of all executors. A cluster's cores are known once it has been reached.
    pub cores: usize,
    pub memory: usize,
}

impl Deployment {
    pub fn is_cluster(&self) -> bool {
        matches!(self.executors, Executors::Ray(_))
    }

    /// `workers` starts the executors of a front in another language, which have one core each.
    pub fn start(
        &mut self,
        workers: Option<Launcher>,
        check_interrupt: fn() -> Result<()>,
        scratch: Arc<Scratch>,
        reporter: Reporter,
    ) -> Result<Arc<dyn Backend>> {
        let Self { cores, memory, .. } = *self;
        let (launcher, executors) = match (&self.executors, workers) {
            (Executors::Ray(settings), workers) => {
                let is_executable = workers.is_none();
                let launcher = workers.map_or_else(Launcher::of_this_program, Ok)?;
                let ray =
                    Ray::start(settings, &launcher, is_executable, &scratch.shared()?, reporter)?;
                self.cores = ray.wait_until_ready(check_interrupt).inspect_err(|_| ray.stop())?;
                return Ok(Arc::new(ray));
            }
            (&Executors::Simulated(executors), _) => {
                return Ok(Arc::new(Simulated::start(executors, reporter)));
            }
            (Executors::Threads | Executors::Processes(_), Some(workers)) => (workers, cores),
            (&Executors::Processes(executors), None) => (Launcher::of_this_program()?, executors),
            (Executors::Threads, None) => {
                let storage = Storage::new(Budget::new(memory, cores), scratch);
                return Ok(Arc::new(Threads::start(storage, cores, reporter)?));
            }
        };
        let spec = ExecutorSpec {
            launcher,
            cores: cores / executors,
            memory: memory / executors,
            scratch,
        };
        Ok(Arc::new(Processes::start(spec, executors, reporter)?))
    }
}
