//! A stage of a running job, and the attempts at it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use vonk_events::{Event, JobId, Millis, Properties, RddId, StageId, StageInfo, TaskId};

use super::Scheduler;
use super::placement::Queue;
use crate::Captured;
use crate::lineage::StagePlan;
use crate::shuffle::ShuffleInputs;
use crate::task::{TaskResult, Update};

pub(super) struct Stage {
    pub plan: StagePlan,
    pub info: Arc<StageInfo>,
    /// The jobs whose plans have it, and those of them that still need it to run.
    pub jobs: BTreeSet<JobId>,
    pub wanted_by: BTreeSet<JobId>,
    /// Only a result stage has these. A map stage's progress outlives it, in its shuffle.
    pub results: Option<Results>,
    /// What its map tasks added to accumulators, by partition. The first job to end takes it along.
    pub updates: BTreeMap<usize, Vec<Update>>,
    pub attempt: Option<Attempt>,
    attempts_made: u32,
    /// The task at work on each partition.
    pub running: BTreeMap<usize, TaskId>,
    /// Only for partitions that have been tried and are not yet done.
    pub tries: HashMap<usize, AttemptCounts>,
    /// How often each stored partition that it reads has turned out to be lost.
    pub losses: HashMap<(RddId, usize), u32>,
}

#[derive(Default)]
pub(super) struct AttemptCounts {
    pub launched: u32,
    pub failed: u32,
}

/// A stretch of time in which a stage's inputs stay where they are.
pub(super) struct Attempt {
    pub number: u32,
    pub queue: Queue,
    pub inputs: Captured<ShuffleInputs>,
    pub properties: Captured<Properties>,
    job: JobId,
    since: Millis,
}

/// Results are held until the job ends, so that they can still be taken back.
pub(super) struct Results {
    wanted: Vec<usize>,
    pub done: BTreeMap<usize, (TaskResult, Vec<Update>)>,
}

impl Results {
    pub fn is_complete(&self) -> bool {
        self.done.len() == self.wanted.len()
    }

    pub fn into_values(self, updates: &mut Vec<Update>) -> Vec<TaskResult> {
        let split = |(result, own): (TaskResult, Vec<Update>)| {
            updates.extend(own);
            result
        };
        self.done.into_values().map(split).collect()
    }
}

impl Stage {
    /// `wanted` is the partitions of a result stage, and `None` for a map stage.
    pub fn new(
        id: StageId,
        plan: &StagePlan,
        parents: Vec<StageId>,
        wanted: Option<Vec<usize>>,
    ) -> Self {
        let info = plan.describe(id, parents, wanted.as_ref().map(Vec::len));
        Self {
            plan: plan.clone(),
            info,
            jobs: BTreeSet::new(),
            wanted_by: BTreeSet::new(),
            results: wanted.map(|wanted| Results { wanted, done: BTreeMap::new() }),
            updates: BTreeMap::new(),
            attempt: None,
            attempts_made: 0,
            running: BTreeMap::new(),
            tries: HashMap::new(),
            losses: HashMap::new(),
        }
    }
}

impl Scheduler {
    /// Begins an attempt on behalf of `job`, unless one is under way.
    pub(super) fn open(&mut self, sink: RddId, job: JobId) {
        let stage = &self.stages[&sink];
        if stage.attempt.is_some() {
            return;
        }
        let locations = |&shuffle| (shuffle, self.shuffles.locations(shuffle));
        let attempt = Attempt {
            number: stage.attempts_made,
            queue: self.queue_for(stage),
            inputs: Captured::new(stage.plan.shuffles.iter().map(locations).collect()),
            properties: self.jobs[&job].properties.clone(),
            job,
            since: self.now,
        };
        let tasks = attempt.queue.len() + stage.running.len();
        self.emit(Event::StageSubmitted {
            stage: stage.info.clone(),
            attempt: attempt.number,
            tasks,
        });
        self.open.insert((job, sink));
        let stage = self.stage(sink);
        stage.attempts_made += 1;
        stage.attempt = Some(attempt);
    }

    /// Ends the attempt that is under way, if any. Its running tasks may still succeed.
    pub(super) fn close(&mut self, sink: RddId, failure: Option<&str>) {
        let stage = self.stage(sink);
        let Some(Attempt { number: attempt, job, since, .. }) = stage.attempt.take() else {
            return;
        };
        let stage = stage.info.clone();
        let failure = failure.map(String::from);
        self.open.remove(&(job, sink));
        self.emit(Event::StageCompleted { stage, attempt, since, failure });
    }

    /// The partitions that are neither done nor running.
    pub(super) fn queue_for(&self, stage: &Stage) -> Queue {
        let missing = match &stage.results {
            Some(Results { wanted, done }) => {
                wanted.iter().copied().filter(|partition| !done.contains_key(partition)).collect()
            }
            None => self.shuffles.missing(stage.plan.sink),
        };
        let waiting =
            missing.into_iter().filter(|partition| !stage.running.contains_key(partition));
        self.executors.queue(&stage.plan.pipeline, waiting)
    }
}
