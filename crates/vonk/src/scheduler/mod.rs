//! The DAG scheduler, as a pure state machine: an [`SchedulerEvent`] goes in and [`SchedulerAction`]s come out.
//!
//! It has no threads, clock or I/O. A stage runs when some job wants it and the shuffles that it
//! reads are whole. Recovery is nothing more than forgetting what was lost and asking that again.

mod placement;
mod recovery;
mod stage;
mod tasks;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use vonk_events::{Event, ExecutorId, JobId, Millis, Properties, RddId, StageId, TaskId, TaskInfo};

use self::placement::FreeCores;
use self::stage::Stage;
use crate::backend::{ExecutorCommand, ExecutorReport};
use crate::lineage::Plan;
use crate::shuffle::MapOutputTracker;
use crate::task::{TaskResult, Update};
use crate::{Captured, Error, Result};

pub(crate) enum SchedulerEvent {
    Submit(JobId, Job),
    Cancel(JobId, Error),
    ExecutorReport(ExecutorReport),
    /// A node has left the lineage.
    Release(RddId),
    Unpersist(RddId),
}

pub(crate) enum SchedulerAction {
    Send(ExecutorId, ExecutorCommand),
    Emit(Event),
    Finish(JobId, Outcome),
}

pub(crate) struct Job {
    pub plan: Plan,
    /// The partitions of the result stage that are wanted, rising.
    pub partitions: Vec<usize>,
    pub properties: Captured<Properties>,
    /// Whether a finished task has done something that cannot be taken back.
    pub has_effects: bool,
}

pub(crate) struct Outcome {
    /// One for each wanted partition.
    pub results: Result<Vec<TaskResult>>,
    /// Accumulator updates that are now to count, in an order that does not depend on timing.
    pub updates: Vec<Update>,
    /// Two jobs on one RDD saw the same data if their generations are equal.
    pub generation: u64,
}

/// A task that an executor has been given and has not reported on.
struct Running {
    info: TaskInfo,
    sink: RddId,
    is_wanted: bool,
}

#[derive(Default)]
pub(crate) struct Scheduler {
    max_failures: u32,
    jobs: BTreeMap<JobId, Job>,
    /// The stages of all running jobs, by their sinks.
    stages: BTreeMap<RddId, Stage>,
    /// The stages that are running, the oldest job's first.
    open: BTreeSet<(JobId, RddId)>,
    running: BTreeMap<TaskId, Running>,
    shuffles: MapOutputTracker,
    executors: FreeCores,
    broken: Option<Error>,
    next_stage: StageId,
    next_task: TaskId,
    now: Millis,
    actions: Vec<SchedulerAction>,
}

impl Scheduler {
    /// A job fails when one partition has failed `max_failures` times.
    pub fn new(max_failures: u32) -> Self {
        Self { max_failures, ..Self::default() }
    }

    pub fn handle(&mut self, input: SchedulerEvent, now: Millis) -> Vec<SchedulerAction> {
        self.now = now;
        match input {
            SchedulerEvent::Submit(id, job) => self.submit(id, job),
            SchedulerEvent::Cancel(job, reason) => self.finish(job, Err(reason)),
            SchedulerEvent::Release(node) => self.release(node),
            SchedulerEvent::Unpersist(rdd) => {
                self.release(rdd);
                self.emit(Event::Unpersist { rdd });
            }
            SchedulerEvent::ExecutorReport(ExecutorReport::TaskEnded(report)) => {
                self.task_ended(report)
            }
            SchedulerEvent::ExecutorReport(ExecutorReport::TaskRefused(task, cause)) => {
                self.task_vanished(task, |_| cause)
            }
            SchedulerEvent::ExecutorReport(ExecutorReport::Lost { executor, reason }) => {
                self.executor_lost(executor, reason)
            }
            SchedulerEvent::ExecutorReport(ExecutorReport::FailedToStart { executor, reason }) => {
                self.recall_tasks(executor);
                self.executor_lost(executor, reason);
            }
            SchedulerEvent::ExecutorReport(ExecutorReport::Added { executor, host, cores }) => {
                self.executors.add(executor, cores);
                self.emit(Event::ExecutorAdded { executor, host, cores });
            }
            SchedulerEvent::ExecutorReport(ExecutorReport::Broken(error)) => {
                self.broken = Some(error.clone());
                self.fail_all_jobs(&error);
            }
            SchedulerEvent::ExecutorReport(ExecutorReport::NoExecutors(error)) => {
                self.fail_all_jobs(&error)
            }
        }
        self.launch_tasks();
        std::mem::take(&mut self.actions)
    }

    fn emit(&mut self, event: Event) {
        self.actions.push(SchedulerAction::Emit(event));
    }

    fn submit(&mut self, id: JobId, job: Job) {
        let mut infos = Vec::new();
        for plan in &job.plan {
            let is_result = std::ptr::eq(plan, job.result_stage());
            let cached = plan.pipeline.steps.iter().filter(|step| step.is_cached);
            let cached: Vec<_> = cached.map(|step| step.rdd).collect();
            self.shuffles.add_reader(plan.sink, &plan.shuffles, &cached);
            if !is_result {
                self.shuffles.register(plan.sink, plan.partitions, &plan.shuffles);
            }
            if !self.stages.contains_key(&plan.sink) {
                let parents =
                    plan.shuffles.iter().map(|shuffle| self.stages[shuffle].info.id).collect();
                let wanted = is_result.then(|| job.partitions.clone());
                self.stages.insert(plan.sink, Stage::new(self.next_stage, plan, parents, wanted));
                self.next_stage += 1;
            }
            let stage = self.stage(plan.sink);
            stage.jobs.insert(id);
            infos.push(Arc::clone(&stage.info));
        }
        let properties = job.properties.value().clone();
        self.emit(Event::JobStart { job: id, stages: infos, properties });

        let is_empty = job.partitions.is_empty();
        self.jobs.insert(id, job);
        match self.broken.clone() {
            Some(error) => self.finish(id, Err(error)),
            None if is_empty => self.finish(id, Ok(())),
            None => self.reconcile("it is no longer needed"),
        }
    }

    fn stage(&mut self, sink: RddId) -> &mut Stage {
        self.stages.get_mut(&sink).expect("a running job keeps its stages")
    }

    fn is_complete(&self, stage: &Stage) -> bool {
        match &stage.results {
            Some(results) => results.is_complete(),
            None => self.shuffles.is_whole(stage.plan.sink),
        }
    }

    /// Works out afresh which jobs want which stages. Those that must stop get `reason`.
    fn reconcile(&mut self, reason: &str) {
        self.stages.values_mut().for_each(|stage| stage.wanted_by.clear());
        let roots = self.jobs.iter().map(|(&id, job)| (id, job.result_stage().sink));
        let mut stack: Vec<_> = roots.collect();
        while let Some((job, sink)) = stack.pop() {
            if !self.is_complete(&self.stages[&sink]) && self.stage(sink).wanted_by.insert(job) {
                stack.extend(self.stages[&sink].plan.shuffles.iter().map(|&parent| (job, parent)));
            }
        }
        let sinks: Vec<_> = self.stages.keys().copied().collect();
        sinks.into_iter().for_each(|sink| self.open_or_close(sink, reason));
    }

    fn open_or_close(&mut self, sink: RddId, reason: &str) {
        let Some(stage) = self.stages.get(&sink) else { return };
        let is_ready = stage.plan.shuffles.iter().all(|&shuffle| self.shuffles.is_whole(shuffle));
        match stage.wanted_by.first() {
            _ if self.is_complete(stage) => self.close(sink, None),
            Some(&job) if is_ready => self.open(sink, job),
            Some(_) => self.close(sink, Some(reason)),
            None => {
                self.abandon_tasks(sink);
                self.close(sink, Some(reason));
            }
        }
    }

    fn finish(&mut self, id: JobId, ending: Result<()>) {
        let Some(job) = self.jobs.remove(&id) else { return };
        let failure = ending.as_ref().err().map(Error::to_string);
        self.reconcile(failure.as_deref().unwrap_or("it is no longer needed"));

        let sink = job.result_stage().sink;
        let results = self.stage(sink).results.take().expect("a job ends in a result stage");
        let of_maps =
            job.plan.iter().map(|plan| std::mem::take(&mut self.stage(plan.sink).updates));
        let mut updates: Vec<_> = of_maps.flat_map(BTreeMap::into_values).flatten().collect();
        let results = results.into_values(&mut updates);
        self.shuffles.remove_reader(sink, &job.result_stage().shuffles);
        for plan in &job.plan {
            let jobs = &mut self.stage(plan.sink).jobs;
            jobs.remove(&id);
            if jobs.is_empty() {
                self.stages.remove(&plan.sink);
            }
        }

        let generation = job.plan.iter().map(|plan| self.shuffles.changes(plan.sink)).sum();
        self.emit(Event::JobEnd { job: id, failure });
        let outcome = Outcome { results: ending.map(|()| results), updates, generation };
        self.actions.push(SchedulerAction::Finish(id, outcome));
    }

    fn fail_all_jobs(&mut self, error: &Error) {
        let jobs: Vec<_> = self.jobs.keys().copied().collect();
        jobs.into_iter().for_each(|job| self.finish(job, Err(error.clone())));
    }

    fn release(&mut self, node: RddId) {
        if self.shuffles.remove(node) | self.executors.forget_cached(node) {
            self.tell_all(|| ExecutorCommand::Release(node));
        }
    }

    fn tell_all(&mut self, command: impl Fn() -> ExecutorCommand) {
        self.actions.extend(
            self.executors.ids().map(|executor| SchedulerAction::Send(executor, command())),
        );
    }
}

impl Job {
    fn result_stage(&self) -> &crate::lineage::StagePlan {
        self.plan.last().expect("a job has a result stage")
    }
}
