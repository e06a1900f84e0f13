//! Running a job and waiting for it; job groups and cancellation.

use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError};
use vonk_events::{JobId, Properties};

use super::{Context, NodeRef, refuse_inside_task};
use crate::closure::Shippable;
use crate::observe::{JOB_GROUP, ProgressBar};
use crate::scheduler::{Job, Outcome, SchedulerEvent};
use crate::task::TaskResult;
use crate::{Captured, Error, Result};

const JOB_DESCRIPTION: &str = "spark.job.description";

/// How often a waiting thread looks for an interrupt and draws the progress bar.
const TICK: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(crate) struct JobOptions {
    /// Rising. With `None`, all.
    pub partitions: Option<Vec<usize>>,
    pub has_effects: bool,
}

impl Context {
    /// Gives the result of each partition, and the generation of the data that they came from.
    pub(crate) fn run(
        &self,
        action: &NodeRef,
        options: JobOptions,
    ) -> Result<(Vec<TaskResult>, u64)> {
        refuse_inside_task()?;
        let backend = self.0.driver.backend().ok_or(Error::Stopped)?;
        let count = action.shape()?.partitions;
        if let Some(last) =
            options.partitions.iter().flatten().last().filter(|&&last| last >= count)
        {
            return Err(Error::Invalid(format!(
                "there is no partition {last}; the RDD has {count}"
            )));
        }
        self.run_due_checkpoints(action.id)?;

        let mut lineage = self.0.lineage.lock();
        let plan = lineage.plan(action.id, &self.0.driver.redactor.read());
        lineage.fix_tasks(&plan);
        let tasks = plan.last().expect("a job has a result stage").partitions;
        let partitions = options.partitions.unwrap_or_else(|| (0..tasks).collect());
        // Another thread's checkpoint may cut these from the lineage while the job needs them.
        let sinks: Vec<_> = plan.iter().map(|stage| stage.sink).collect();
        sinks.iter().for_each(|&sink| lineage.retain(sink));
        drop(lineage);

        let outcome = plan.iter().try_for_each(|stage| stage.pipeline.check(backend.destination()));
        let outcome = outcome.and_then(|()| {
            let properties = Captured::new(self.local_properties().for_job());
            // A secret among the properties may stand on one of the lines.
            properties.iter().for_each(|(name, value)| self.note_setting(name, value));
            let lines = self.0.source_lines.new_in(&plan, |text| self.redact(text));
            lines.into_iter().for_each(|line| self.0.driver.announce(line));
            backend.share_files();
            let job = Job {
                plan: plan.clone(),
                partitions,
                properties,
                has_effects: options.has_effects,
            };
            let (job, outcome) = self.0.driver.submit(job)?;
            backend.revive();
            let outcome = self.wait(job, &outcome)?;
            self.0.accumulators.apply(&self.0.driver, job).map(|()| outcome)
        });
        self.0.release(sinks);

        let Outcome { results, generation, .. } = outcome?;
        Ok((results?, generation))
    }

    fn wait(&self, job: JobId, outcome: &Receiver<Outcome>) -> Result<Outcome> {
        let mut bar = ProgressBar::new(self.0.settings.shows_progress);
        loop {
            match outcome.recv_timeout(TICK) {
                Ok(outcome) => return Ok(outcome),
                Err(RecvTimeoutError::Disconnected) => return Err(Error::Stopped),
                Err(RecvTimeoutError::Timeout) => bar.draw(&self.0.status, job),
            }
            if let Err(interrupt) = (self.0.check_interrupt)() {
                self.0.driver.handle(SchedulerEvent::Cancel(job, interrupt.clone()));
                let ended = outcome.recv().map_err(|_| Error::Stopped)?;
                return Ok(Outcome { results: Err(interrupt), ..ended });
            }
        }
    }

    /// Puts the jobs that this thread starts from now on in a group, to cancel or track together.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// sc.set_job_group("nightly", "count the visits");
    /// sc.range(0..9).count()?;
    /// assert_eq!(sc.status_tracker().job_ids_for_group(Some("nightly")), [0]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    pub fn set_job_group(&self, group: &str, description: &str) {
        self.set_local_property(JOB_GROUP, Some(group));
        self.set_job_description(description);
    }

    /// Describes the jobs that this thread starts from now on.
    pub fn set_job_description(&self, description: &str) {
        self.set_local_property(JOB_DESCRIPTION, Some(description));
    }

    /// Cancels the running jobs of a group. Their actions return [`Error::Cancelled`] at once.
    pub fn cancel_job_group(&self, group: &str) {
        let in_group = |job: &Properties| job.get(JOB_GROUP).is_some_and(|own| own == group);
        self.cancel_jobs_where(in_group, &format!("its group {group:?} was cancelled"));
    }

    /// Cancels every running job.
    pub fn cancel_all_jobs(&self) {
        self.cancel_jobs_where(|_| true, "all jobs were cancelled");
    }

    /// Cancels the running jobs whose local properties are `chosen`.
    pub(crate) fn cancel_jobs_where(&self, chosen: impl Fn(&Properties) -> bool, reason: &str) {
        self.0.driver.cancel(chosen, &Error::Cancelled(reason.into()));
    }
}
