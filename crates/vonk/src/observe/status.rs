//! How jobs and stages are getting on, as the events tell it.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use vonk_events::{Event, JobId, Listener, Millis, StageId, TaskEnd};

/// The local property that holds the group of a job.
pub(crate) const JOB_GROUP: &str = "spark.jobGroup.id";

/// How many jobs that have ended are remembered, and how many of their stages.
const HISTORY: usize = 1000;

/// Answers questions about running and recent jobs. See [`Context::status_tracker`](crate::Context::status_tracker).
///
/// ```
/// # let sc = vonk::Context::new(vonk::Conf::new())?;
/// sc.range_in(0..9, 3).count()?;
/// let status = sc.status_tracker();
/// assert_eq!(status.job_info(0).map(|job| job.status), Some(vonk::JobStatus::Succeeded));
/// assert_eq!(status.stage_info(0).map(|stage| stage.completed_tasks), Some(3));
/// # Ok::<(), vonk::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct StatusTracker(Arc<Mutex<AppStatus>>);

#[derive(Default)]
struct AppStatus {
    jobs: BTreeMap<JobId, JobInfo>,
    stages: BTreeMap<StageId, StageProgress>,
}

/// A job.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct JobInfo {
    /// Whether the job has ended, and how.
    pub status: JobStatus,
    /// The job's stages, skipped ones included.
    pub stage_ids: Vec<StageId>,
    /// The group that the job was started in.
    pub group: Option<String>,
}

/// Whether a job has ended, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum JobStatus {
    Running,
    Succeeded,
    Failed,
}

/// The latest attempt at a stage.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct StageProgress {
    /// The operation that the stage ends in, with its line.
    pub name: String,
    /// The attempt, from 0.
    pub attempt: u32,
    /// Whether the attempt is under way.
    pub is_active: bool,
    /// The tasks that the stage has to run.
    pub tasks: usize,
    /// The tasks that are running.
    pub active_tasks: usize,
    /// The tasks that have succeeded.
    pub completed_tasks: usize,
    /// The tasks that have failed.
    pub failed_tasks: usize,
}

fn ids_where<T>(all: &BTreeMap<u64, T>, chosen: impl Fn(&T) -> bool) -> Vec<u64> {
    all.iter().filter(|(_, item)| chosen(item)).map(|(&id, _)| id).collect()
}

impl StatusTracker {
    /// The jobs that are running.
    pub fn active_job_ids(&self) -> Vec<JobId> {
        ids_where(&self.0.lock().jobs, |job| job.status == JobStatus::Running)
    }

    /// The stages that are running.
    pub fn active_stage_ids(&self) -> Vec<StageId> {
        ids_where(&self.0.lock().stages, |stage| stage.is_active)
    }

    /// The jobs of a group or, with `None`, those of no group.
    pub fn job_ids_for_group(&self, group: Option<&str>) -> Vec<JobId> {
        ids_where(&self.0.lock().jobs, |job| job.group.as_deref() == group)
    }

    /// A job, unless it is unknown or long past.
    pub fn job_info(&self, job: JobId) -> Option<JobInfo> {
        self.0.lock().jobs.get(&job).cloned()
    }

    /// A stage, unless it has not run or is long past.
    pub fn stage_info(&self, stage: StageId) -> Option<StageProgress> {
        self.0.lock().stages.get(&stage).cloned()
    }
}

/// Drops the oldest entry that `has_ended`, if there are too many.
fn trim<T>(all: &mut BTreeMap<u64, T>, has_ended: impl Fn(&T) -> bool) {
    if all.len() > HISTORY
        && let Some((&oldest, _)) = all.iter().find(|(_, item)| has_ended(item))
    {
        all.remove(&oldest);
    }
}

impl AppStatus {
    fn note(&mut self, event: &Event) -> Option<()> {
        match event {
            Event::JobStart { job, stages, properties } => {
                let stage_ids = stages.iter().map(|stage| stage.id).collect();
                let group = properties.get(JOB_GROUP).cloned();
                self.jobs.insert(*job, JobInfo { status: JobStatus::Running, stage_ids, group });
                trim(&mut self.jobs, |job| job.status != JobStatus::Running);
            }
            Event::JobEnd { job, failure } => {
                let status =
                    if failure.is_some() { JobStatus::Failed } else { JobStatus::Succeeded };
                self.jobs.get_mut(job)?.status = status;
            }
            &Event::StageSubmitted { ref stage, attempt, tasks } => {
                let name = stage.name.clone();
                let active_tasks = self.stages.get(&stage.id).map_or(0, |stage| stage.active_tasks);
                let progress = StageProgress {
                    name,
                    attempt,
                    is_active: true,
                    tasks,
                    active_tasks,
                    ..Default::default()
                };
                self.stages.insert(stage.id, progress);
                trim(&mut self.stages, |stage| !stage.is_active);
            }
            Event::StageCompleted { stage, .. } => {
                self.stages.get_mut(&stage.id)?.is_active = false
            }
            Event::TaskStart(task) => self.stages.get_mut(&task.stage)?.active_tasks += 1,
            Event::TaskEnd { task, end, .. } => {
                let stage = self.stages.get_mut(&task.stage)?;
                stage.active_tasks = stage.active_tasks.saturating_sub(1);
                stage.completed_tasks += usize::from(*end == TaskEnd::Success);
                stage.failed_tasks += usize::from(matches!(end, TaskEnd::Failed(_)));
            }
            _ => {}
        }
        Some(())
    }
}

impl Listener for StatusTracker {
    fn on_event(&mut self, _: Millis, event: &Event) {
        self.0.lock().note(event);
    }
}
