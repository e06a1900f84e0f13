//! Executors that succeed at once without running anything, for measuring the scheduler.

use crossbeam_channel::Sender;
use vonk_events::{ExecutorId, TaskMetrics};

use super::{Backend, Order, Output, Parcel, Report, Reporter, TaskReport, TaskSpec};
use crate::closure::Destination;

/// Each result is `()`, so the action has to be `for_each`.
pub(crate) struct Simulated(Sender<TaskSpec>);

impl Simulated {
    pub fn start(executors: usize, report: Reporter) -> Self {
        for executor in 0..executors as ExecutorId {
            report(Report::Added { executor, host: "simulated".into(), cores: 1 });
        }
        let (launched, tasks) = crossbeam_channel::unbounded();
        std::thread::spawn(move || {
            for TaskSpec { info, .. } in tasks {
                let outcome = Ok(match info.writes_shuffle {
                    true => Output::Map { node: 0, digest: 0 },
                    false => Output::Result(Parcel::new(())),
                });
                let (metrics, updates) = (Some(TaskMetrics::default()), Vec::new());
                report(Report::TaskEnded(TaskReport { task: info.id, outcome, metrics, updates }));
            }
        });
        Self(launched)
    }
}

impl Backend for Simulated {
    fn send(&self, _: ExecutorId, order: Order) {
        if let Order::Launch(task) = order {
            let _ = self.0.send(task);
        }
    }

    fn destination(&self) -> Destination {
        Destination::Process
    }

    fn stop(&self) {}
}
