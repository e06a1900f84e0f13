//! What the events have said so far.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use vonk_events::{
    CachedPartition, CallSite, Event, ExecutorId, JobId, Listener, Millis, Properties, RddId,
    StageId, StageInfo, TaskEnd, TaskInfo, TaskMetrics,
};

use crate::report::Executor;
use crate::report::native::Calls;
use crate::{Report, Status};

/// A live history forgets its oldest jobs beyond any of these.
const MOST_JOBS: usize = 500;
const MOST_WEIGHT: usize = 200_000;
/// How many different messages a stage keeps.
const MOST_ERRORS: usize = 5;

/// A listener that keeps what a [`Report`] is made from.
#[derive(Default)]
pub struct History {
    pub(crate) application: Option<(String, String, Properties)>,
    pub(crate) span: Option<(Millis, Millis)>,
    pub(crate) has_ended: bool,
    pub(crate) executors: BTreeMap<ExecutorId, Executor>,
    pub(crate) jobs: BTreeMap<JobId, JobRecord>,
    pub(crate) stages: BTreeMap<StageId, StageRecord>,
    pub(crate) sources: HashMap<CallSite, String>,
    pub(crate) forgotten_jobs: usize,
    /// The tasks and steps that are kept.
    weight: usize,
}

pub(crate) struct JobRecord {
    pub stages: Vec<StageId>,
    pub description: Option<String>,
    pub started: Millis,
    pub ended: Option<Millis>,
    pub failure: Option<String>,
}

pub(crate) struct StageRecord {
    pub info: Arc<StageInfo>,
    pub status: Status,
    pub span: Option<(Millis, Millis)>,
    pub tasks: Vec<TaskRecord>,
    pub steps: HashMap<RddId, StepTotals>,
    /// By the id of their scope.
    pub calls: HashMap<u64, Calls>,
    /// Summed over the tasks that reported any. The peak is the highest.
    pub metrics: Option<TaskMetrics>,
    pub errors: Vec<String>,
    jobs: usize,
}

pub(crate) struct TaskRecord {
    pub info: TaskInfo,
    pub ended: Millis,
    pub status: Status,
    pub seconds: f64,
    pub bytes_read: Option<u64>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct StepTotals {
    pub rows: u64,
    pub seconds: f64,
    /// In how many tasks it was computed, and in how many it came from the cache.
    pub computed: usize,
    pub from_cache: usize,
}

impl History {
    fn stage(&mut self, info: &Arc<StageInfo>) -> &mut StageRecord {
        self.stages.entry(info.id).or_insert_with(|| {
            self.weight += info.rdds.len() + 1;
            StageRecord {
                info: info.clone(),
                status: Status::Pending,
                span: None,
                tasks: Vec::new(),
                steps: HashMap::new(),
                calls: HashMap::new(),
                metrics: None,
                errors: Vec::new(),
                jobs: 0,
            }
        })
    }

    fn job_ended(&mut self, job: JobId, time: Millis, failure: Option<String>) -> Option<()> {
        let job = self.jobs.get_mut(&job)?;
        (job.ended, job.failure) = (Some(time), failure);
        for id in &job.stages {
            let stage = self.stages.get_mut(id)?;
            if stage.status == Status::Pending {
                stage.status = if job.failure.is_some() { Status::NotRun } else { Status::Skipped };
            }
        }
        Some(())
    }

    /// A stage is about to run, so whatever it reads is there, without having run in this job.
    fn skip_pending(&mut self, mut ancestors: Vec<StageId>) {
        while let Some(id) = ancestors.pop() {
            if let Some(stage) =
                self.stages.get_mut(&id).filter(|stage| stage.status == Status::Pending)
            {
                stage.status = Status::Skipped;
                ancestors.extend(&stage.info.parents);
            }
        }
    }

    fn forget_old_jobs(&mut self) {
        while (self.jobs.len() > MOST_JOBS || self.weight > MOST_WEIGHT)
            && let Some((&oldest, _)) =
                self.jobs.iter().take(self.jobs.len() - 1).find(|(_, job)| job.ended.is_some())
        {
            self.forgotten_jobs += 1;
            for id in self.jobs.remove(&oldest).into_iter().flat_map(|job| job.stages) {
                let Some(stage) = self.stages.get_mut(&id) else { continue };
                stage.jobs -= 1;
                if stage.jobs == 0 {
                    self.weight -= stage.info.rdds.len() + 1 + stage.tasks.len();
                    self.stages.remove(&id);
                }
            }
        }
    }
}

impl StageRecord {
    fn note_error(&mut self, message: &String) {
        if self.errors.len() < MOST_ERRORS && !self.errors.contains(message) {
            self.errors.push(message.clone());
        }
    }

    fn task_ended(
        &mut self,
        info: TaskInfo,
        ended: Millis,
        end: &TaskEnd,
        metrics: Option<&TaskMetrics>,
    ) {
        let status = match end {
            TaskEnd::Success => Status::Succeeded,
            TaskEnd::Killed => Status::NotRun,
            TaskEnd::Failed(message) => {
                self.note_error(message);
                Status::Failed
            }
        };
        let seconds = metrics
            .map_or(ended.saturating_sub(info.launched) as f64 / 1e3, |m| m.run_nanos as f64 / 1e9);
        let bytes_read = metrics.map(|m| m.input_bytes.saturating_add(m.shuffle_read_bytes));
        self.tasks.push(TaskRecord { info, ended, status, seconds, bytes_read });

        let Some(metrics) = metrics else { return };
        for step in &metrics.steps {
            let totals = self.steps.entry(step.rdd).or_default();
            totals.seconds += step.self_nanos as f64 / 1e9;
            if status == Status::Succeeded {
                totals.rows = totals.rows.saturating_add(step.rows);
                *if step.from_cache { &mut totals.from_cache } else { &mut totals.computed } += 1;
            }
        }
        let sum = self.metrics.get_or_insert_default();
        sum.peak_memory_bytes = sum.peak_memory_bytes.max(metrics.peak_memory_bytes);
        sum.spilled_bytes = sum.spilled_bytes.saturating_add(metrics.spilled_bytes);
        if status == Status::Succeeded {
            sum.input_bytes = sum.input_bytes.saturating_add(metrics.input_bytes);
            sum.output_bytes = sum.output_bytes.saturating_add(metrics.output_bytes);
            sum.shuffle_read_bytes =
                sum.shuffle_read_bytes.saturating_add(metrics.shuffle_read_bytes);
            sum.shuffle_write_bytes =
                sum.shuffle_write_bytes.saturating_add(metrics.shuffle_write_bytes);
            sum.cached.extend::<&[CachedPartition]>(&metrics.cached);
            for function in &metrics.functions {
                self.calls.entry(function.scope).or_default().add(&function.into());
            }
        }
    }
}

impl Listener for History {
    fn on_event(&mut self, time: Millis, event: &Event) {
        if time > 0 {
            widen(&mut self.span, time);
        }
        match event {
            Event::ApplicationStart { id, name, settings, .. } => {
                self.application = Some((id.clone(), name.clone(), settings.clone()));
            }
            Event::ApplicationEnd => self.has_ended = true,
            Event::SourceLine { call_site, text } => {
                drop(self.sources.insert(call_site.clone(), text.clone()))
            }
            &Event::ExecutorAdded { executor: id, ref host, cores } => {
                let executor = Executor { id, host: host.clone(), cores, lost_because: None };
                self.executors.insert(id, executor);
            }
            Event::ExecutorRemoved { executor, reason } => {
                if let Some(executor) = self.executors.get_mut(executor) {
                    executor.lost_because = Some(reason.clone());
                }
            }
            Event::JobStart { job, stages, properties } => {
                stages.iter().for_each(|stage| self.stage(stage).jobs += 1);
                let stages = stages.iter().map(|stage| stage.id).collect();
                let description = properties.get("spark.job.description").cloned();
                self.jobs.insert(
                    *job,
                    JobRecord { stages, description, started: time, ended: None, failure: None },
                );
            }
            Event::JobEnd { job, failure } => _ = self.job_ended(*job, time, failure.clone()),
            Event::StageSubmitted { stage, .. } => {
                self.skip_pending(stage.parents.clone());
                let stage = self.stage(stage);
                stage.status = Status::Running;
                if time > 0 {
                    widen(&mut stage.span, time);
                }
            }
            Event::StageCompleted { stage, since, failure, .. } => {
                let stage = self.stage(stage);
                stage.status = if failure.is_some() { Status::Failed } else { Status::Succeeded };
                [*since, time]
                    .into_iter()
                    .filter(|&time| time > 0)
                    .for_each(|time| widen(&mut stage.span, time));
            }
            Event::TaskEnd { task, end, metrics } => {
                if let Some(stage) = self.stages.get_mut(&task.stage) {
                    stage.task_ended(*task, time, end, metrics.as_ref());
                    self.weight += 1;
                }
            }
            Event::Unpersist { rdd } => {
                let metrics = self.stages.values_mut().filter_map(|stage| stage.metrics.as_mut());
                metrics
                    .for_each(|metrics| metrics.cached.retain(|partition| partition.rdd != *rdd));
            }
            Event::TaskStart(_) => {}
        }
    }
}

fn widen(span: &mut Option<(Millis, Millis)>, time: Millis) {
    *span = Some(span.map_or((time, time), |(start, end)| (start.min(time), end.max(time))));
}

/// The bounded history of a running application. Clones are the same history.
#[derive(Clone, Default)]
pub struct LiveHistory(Arc<Shared>);

#[derive(Default)]
struct Shared {
    history: Mutex<History>,
    /// What came while a report was being made. The scheduler never waits for a viewer.
    waiting: Mutex<Vec<(Millis, Event)>>,
}

impl LiveHistory {
    /// The application as it stands.
    pub fn report(&self) -> Report {
        let mut history = self.0.history.lock();
        self.catch_up(&mut history);
        history.report()
    }

    fn catch_up(&self, history: &mut History) {
        let waiting = std::mem::take(&mut *self.0.waiting.lock());
        waiting.iter().for_each(|(time, event)| history.on_event(*time, event));
    }
}

impl Listener for LiveHistory {
    fn on_event(&mut self, time: Millis, event: &Event) {
        let Some(mut history) = self.0.history.try_lock() else {
            return self.0.waiting.lock().push((time, event.clone()));
        };
        self.catch_up(&mut history);
        history.on_event(time, event);
        history.forget_old_jobs();
    }
}
