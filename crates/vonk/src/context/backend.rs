//! Starts the back end that the master names.

use std::sync::Arc;

use super::Host;
use super::settings::{Executors, Settings};
use crate::Result;
use crate::executor::process::{Launcher, Processes, Recipe};
use crate::executor::ray::Ray;
use crate::executor::simulated::Simulated;
use crate::executor::threads::Threads;
use crate::executor::{Backend, Reporter};
use crate::memory::Budget;
use crate::storage::{Scratch, Store};

/// On a cluster, `settings` learns the number of cores.
pub(super) fn start(
    settings: &mut Settings,
    host: Option<Host>,
    scratch: Arc<Scratch>,
    reporter: Reporter,
) -> Result<Arc<dyn Backend>> {
    let Settings { cores, memory, .. } = *settings;
    let (launcher, executors) = match (&settings.executors, host) {
        (Executors::Ray(demands), host) => {
            let (is_executable, check_interrupt) =
                (host.is_none(), Host::interrupt_of(host.as_ref()));
            let launcher = host.map_or_else(Launcher::of_this_program, |host| Ok(host.launcher))?;
            let ray = Ray::start(demands, &launcher, is_executable, &scratch.shared()?, reporter)?;
            settings.cores = ray.wait_until_ready(check_interrupt).inspect_err(|_| ray.stop())?;
            return Ok(Arc::new(ray));
        }
        (&Executors::Simulated(executors), _) => {
            return Ok(Arc::new(Simulated::start(executors, reporter)));
        }
        (_, Some(host)) => (host.launcher, cores),
        (&Executors::Processes(executors), None) => (Launcher::of_this_program()?, executors),
        (Executors::Threads, None) => {
            let store = Store::new(Budget::new(memory, cores), scratch);
            return Ok(Arc::new(Threads::start(store, cores, reporter)?));
        }
    };
    let recipe = Recipe { launcher, cores: cores / executors, memory: memory / executors, scratch };
    Ok(Arc::new(Processes::start(recipe, executors, reporter)?))
}
