//! The view model. `--format json` is this, as it stands. What is not known is `None`.

pub(crate) mod dag;
mod findings;
pub(crate) mod native;
mod scopes;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::Serialize;
use vonk_events::{ExecutorId, JobId, Millis, Properties, RddId, StageId, StageInfo};

pub use findings::Finding;
pub use scopes::{Line, ScopeTotals};

use crate::History;
use crate::history::{JobRecord, StageRecord};

/// How many of a stage's tasks are listed: the longest, and any that failed.
const LISTED_TASKS: usize = 500;

/// An application: where its time went, and what to do about it. `Display` gives a table.
#[derive(Serialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Report {
    pub id: Option<String>,
    pub name: Option<String>,
    pub seconds: Option<f64>,
    /// False while it runs, and if its log was cut short.
    pub has_ended: bool,
    /// The old jobs of a long-lived context, which no figure here includes.
    pub forgotten_jobs: usize,
    pub findings: Vec<Finding>,
    /// Each parent before its children, and otherwise in the order in which they were opened.
    pub scopes: Vec<ScopeTotals>,
    pub lines: Vec<Line>,
    pub jobs: Vec<Job>,
    pub stages: Vec<Stage>,
    pub executors: Vec<Executor>,
    pub cache: Vec<Cached>,
    pub settings: Properties,
}

/// How a job, stage or task stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Status {
    Pending,
    Running,
    Succeeded,
    Failed,
    /// An earlier job had computed its output.
    Skipped,
    /// Its job failed first.
    NotRun,
}

impl Status {
    pub(crate) fn word(self) -> &'static str {
        ["pending", "running", "succeeded", "failed", "skipped", "not run"][self as usize]
    }
}

/// One action.
#[derive(Serialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Job {
    pub id: JobId,
    pub name: String,
    pub description: Option<String>,
    pub status: Status,
    pub started: Millis,
    pub seconds: Option<f64>,
    pub stages: Vec<StageId>,
    pub failure: Option<String>,
}

/// The steps between two shuffles, over all attempts.
#[derive(Serialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Stage {
    pub id: StageId,
    pub name: String,
    pub status: Status,
    pub parents: Vec<StageId>,
    pub seconds: Option<f64>,
    pub total_tasks: usize,
    pub succeeded_tasks: usize,
    pub failed_tasks: usize,
    /// The least, the median and the most, of the tasks that succeeded.
    pub task_seconds: Option<[f64; 3]>,
    pub task_bytes_read: Option<[u64; 3]>,
    pub input_bytes: Option<u64>,
    pub output_bytes: Option<u64>,
    pub shuffle_read_bytes: Option<u64>,
    pub shuffle_write_bytes: Option<u64>,
    pub spilled_bytes: Option<u64>,
    pub peak_memory_bytes: Option<u64>,
    pub errors: Vec<String>,
    /// At most 500: those that failed, then the longest.
    pub tasks: Vec<Task>,
    #[serde(skip)]
    pub(crate) info: Arc<StageInfo>,
    #[serde(skip)]
    pub(crate) steps: Vec<scopes::Step>,
    #[serde(skip)]
    pub(crate) calls: HashMap<u64, native::Calls>,
}

#[derive(Serialize)]
pub struct Task {
    pub partition: usize,
    pub attempt: u32,
    pub executor: ExecutorId,
    pub status: Status,
    pub started: Millis,
    pub ended: Millis,
}

#[derive(Clone, Serialize)]
pub struct Executor {
    pub id: ExecutorId,
    /// The name of its node.
    pub host: String,
    pub cores: usize,
    pub lost_because: Option<String>,
}

/// What was put in the cache for one RDD. Some of it may since have been evicted.
#[derive(Default, Serialize)]
pub struct Cached {
    pub operation: String,
    pub partitions: usize,
    pub memory_bytes: u64,
    pub disk_bytes: u64,
}

impl History {
    /// The application as far as it has been heard of.
    pub fn report(&self) -> Report {
        let stages: Vec<_> = self.stages.values().map(Stage::of).collect();
        let scopes = scopes::totals(&stages);
        let (id, name, settings) = self
            .application
            .clone()
            .map_or_else(Default::default, |(id, name, all)| (Some(id), Some(name), all));
        let mut report = Report {
            id,
            name,
            seconds: self.span.map(seconds_in),
            has_ended: self.has_ended,
            forgotten_jobs: self.forgotten_jobs,
            findings: Vec::new(),
            lines: scopes::lines(&scopes, &self.sources),
            scopes,
            jobs: self.jobs.iter().map(|(&id, job)| self.job(id, job)).collect(),
            stages,
            executors: self.executors.values().cloned().collect(),
            cache: self.cache(),
            settings,
        };
        report.findings = findings::find(&report);
        report
    }

    fn job(&self, id: JobId, job: &JobRecord) -> Job {
        let last = job.stages.iter().max().and_then(|id| self.stages.get(id));
        Job {
            id,
            name: last.map_or_else(String::new, |stage| stage.info.name.clone()),
            description: job.description.clone(),
            status: match (job.ended, &job.failure) {
                (None, _) => Status::Running,
                (_, None) => Status::Succeeded,
                (_, Some(_)) => Status::Failed,
            },
            started: job.started,
            seconds: job
                .ended
                .filter(|_| job.started > 0)
                .map(|ended| seconds_in((job.started, ended))),
            stages: job.stages.clone(),
            failure: job.failure.clone(),
        }
    }

    fn cache(&self) -> Vec<Cached> {
        let mut latest = BTreeMap::new();
        for stage in self.stages.values() {
            for stored in stage.metrics.iter().flat_map(|metrics| &metrics.cached) {
                latest.insert((stored.rdd, stored.partition), (stored, stage));
            }
        }
        let mut rdds = BTreeMap::<RddId, Cached>::new();
        for (stored, stage) in latest.into_values() {
            let cached = rdds.entry(stored.rdd).or_insert_with(|| {
                let rdd = stage.info.rdds.iter().find(|rdd| rdd.id == stored.rdd);
                Cached {
                    operation: rdd.map(|rdd| rdd.scope.to_string()).unwrap_or_default(),
                    ..Cached::default()
                }
            });
            cached.partitions += 1;
            cached.memory_bytes = cached.memory_bytes.saturating_add(stored.memory_bytes);
            cached.disk_bytes = cached.disk_bytes.saturating_add(stored.disk_bytes);
        }
        rdds.into_values().collect()
    }
}

fn seconds_in((start, end): (Millis, Millis)) -> f64 {
    end.saturating_sub(start) as f64 / 1e3
}

fn spread<T: Copy + PartialOrd>(values: impl Iterator<Item = T>) -> Option<[T; 3]> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
    Some([*values.first()?, values[(values.len() - 1) / 2], *values.last()?])
}

impl Stage {
    fn of(stage: &StageRecord) -> Self {
        let with = |status| stage.tasks.iter().filter(move |task| task.status == status);
        let metrics = stage.metrics.as_ref();
        let mut listed: Vec<_> = stage.tasks.iter().collect();
        listed.sort_by(|a, b| {
            (b.status == Status::Failed)
                .cmp(&(a.status == Status::Failed))
                .then(b.seconds.total_cmp(&a.seconds))
        });
        let tasks = listed.into_iter().take(LISTED_TASKS).map(|task| {
            let vonk_events::TaskInfo { partition, attempt, executor, launched, .. } = task.info;
            Task {
                partition,
                attempt,
                executor,
                status: task.status,
                started: launched,
                ended: task.ended,
            }
        });
        Self {
            id: stage.info.id,
            name: stage.info.name.clone(),
            status: stage.status,
            parents: stage.info.parents.clone(),
            seconds: stage.span.filter(|_| stage.status != Status::Running).map(seconds_in),
            total_tasks: stage.info.tasks,
            succeeded_tasks: with(Status::Succeeded).count(),
            failed_tasks: with(Status::Failed).count(),
            task_seconds: spread(with(Status::Succeeded).map(|task| task.seconds)),
            task_bytes_read: spread(with(Status::Succeeded).filter_map(|task| task.bytes_read)),
            input_bytes: metrics.map(|m| m.input_bytes),
            output_bytes: metrics.map(|m| m.output_bytes),
            shuffle_read_bytes: metrics.map(|m| m.shuffle_read_bytes),
            shuffle_write_bytes: metrics.map(|m| m.shuffle_write_bytes),
            spilled_bytes: metrics.map(|m| m.spilled_bytes),
            peak_memory_bytes: metrics.map(|m| m.peak_memory_bytes),
            errors: stage.errors.clone(),
            tasks: tasks.collect(),
            info: stage.info.clone(),
            steps: scopes::steps(stage),
            calls: stage.calls.clone(),
        }
    }
}

impl Report {
    /// The whole report as JSON.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a report is plain data") + "\n"
    }

    pub(crate) fn stages_of<'a>(&'a self, job: &'a Job) -> impl Iterator<Item = &'a Stage> {
        job.stages.iter().filter_map(|id| {
            Some(&self.stages[self.stages.binary_search_by_key(id, |stage| stage.id).ok()?])
        })
    }
}
