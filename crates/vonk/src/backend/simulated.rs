//! Executors that succeed at once without running anything, for measuring the scheduler.

use crossbeam_channel::Sender;
use vonk_events::{ExecutorId, TaskMetrics};

use super::{Backend, ExecutorCommand, ExecutorReport, Reporter};
use crate::closure::Destination;
use crate::shuffle::MapStatus;
use crate::task::{TaskOutput, TaskReport, TaskResult, TaskSpec};

/// Each result is `()`, so the action has to be `for_each`.
pub(crate) struct Simulated(Sender<TaskSpec>);

impl Simulated {
    pub fn start(executors: usize, report: Reporter) -> Self {
        for executor in 0..executors as ExecutorId {
            report(ExecutorReport::Added { executor, host: "simulated".into(), cores: 1 });
        }
        let (launched, tasks) = crossbeam_channel::unbounded();
        std::thread::spawn(move || {
            for TaskSpec { info, .. } in tasks {
                let outcome = Ok(match info.writes_shuffle {
                    true => TaskOutput::Map(MapStatus::default()),
                    false => TaskOutput::Result(TaskResult::new(())),
                });
                let metrics = Some(TaskMetrics::default());
                let updates = Vec::new();
                report(ExecutorReport::TaskEnded(TaskReport {
                    task: info.id,
                    outcome,
                    metrics,
                    updates,
                }));
            }
        });
        Self(launched)
    }
}

impl Backend for Simulated {
    fn send(&self, _: ExecutorId, command: ExecutorCommand) {
        if let ExecutorCommand::Launch(task) = command {
            let _ = self.0.send(task);
        }
    }

    fn destination(&self) -> Destination {
        Destination::Process
    }

    fn stop(&self) {}
}
