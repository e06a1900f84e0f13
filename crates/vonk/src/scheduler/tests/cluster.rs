//! A scheduler with pretend executors. A task's output is a hash of what it read, so a result
//! shows exactly which versions of its ancestors went into it.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::BuildHasher;
use std::sync::Arc;

use parking_lot::Mutex;
use vonk_events::{
    CachedPartition, CallSite, Event, ExecutorId, RddId, Scope, StorageLevel, TaskId, TaskMetrics,
};

use crate::backend::{ExecutorCommand, ExecutorReport};
use crate::error::LostBlock;
use crate::lineage::{Layout, Lineage, Listing, Node};
use crate::scheduler::{Job, Scheduler, SchedulerAction, SchedulerEvent};
use crate::task::{TaskOutput, TaskReport, TaskResult, TaskSpec, compute};
use crate::{Captured, Error, Result, TaskFailure};

pub struct Task {
    pub spec: TaskSpec,
    pub is_killed: bool,
    /// What it read, if it got to its inputs before they were lost.
    read_early: Option<u64>,
}

#[derive(Default)]
pub struct Cluster {
    pub scheduler: Scheduler,
    lineage: Mutex<Lineage>,
    nodes: Vec<RddId>,
    random: BTreeSet<RddId>,
    pub cores: usize,
    pub executors: BTreeSet<ExecutorId>,
    next_executor: ExecutorId,
    pub tasks: BTreeMap<TaskId, Task>,
    /// By writer: the executor, the shuffle, the partition and the contents.
    pub outputs: BTreeMap<TaskId, (ExecutorId, RddId, usize, u64)>,
    /// The contents that the scheduler last accepted for each map output.
    accepted: BTreeMap<(RddId, usize), u64>,
    /// A job goes by the id of its sink.
    results: BTreeMap<RddId, Result<Vec<u64>>>,
    pub updates: BTreeMap<(RddId, usize), u32>,
    pub events: Vec<Event>,
    pub launches: usize,
}

fn hash(value: impl std::hash::Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}

fn scope() -> Arc<Scope> {
    Arc::new(Scope { id: 0, name: "step".into(), parent: None, call_site: CallSite::caller() })
}

impl Cluster {
    pub fn new(executors: usize, cores: usize, max_failures: u32) -> Self {
        let mut cluster =
            Self { scheduler: Scheduler::new(max_failures), cores, ..Self::default() };
        (0..executors).for_each(|_| cluster.add_executor());
        cluster
    }

    fn add(&mut self, layout: Layout, parents: Vec<RddId>, shuffles: &[RddId]) -> RddId {
        let node = Node::new("Pretend", scope(), layout, compute(|_| Ok(())));
        let id = self.lineage.get_mut().add(Node { parents, shuffles: shuffles.to_vec(), ..node });
        self.nodes.push(id);
        id
    }

    fn rdd(&mut self, partitions: usize, reads: &[RddId]) -> RddId {
        let none = Layout::Source(Arc::new(|| Ok(Listing::default())));
        self.add(if partitions == 0 { none } else { Layout::Fixed(partitions) }, Vec::new(), reads)
    }

    pub fn cached(&mut self, partitions: usize, reads: &[RddId]) -> RddId {
        let rdd = self.rdd(partitions, reads);
        self.lineage.get_mut()[rdd].cache = Some((StorageLevel::Memory, compute(|_| Ok(()))));
        rdd
    }

    pub fn shuffle(&mut self, partitions: usize, reads: &[RddId]) -> RddId {
        let rdd = self.rdd(partitions, reads);
        self.add(Layout::Same, vec![rdd], &[])
    }

    /// A shuffle whose every attempt writes something else.
    pub fn random_shuffle(&mut self, partitions: usize, reads: &[RddId]) -> RddId {
        let shuffle = self.shuffle(partitions, reads);
        self.random.insert(shuffle);
        shuffle
    }

    pub fn submit(&mut self, partitions: usize, reads: &[RddId]) -> RddId {
        self.submit_with(partitions, reads, false)
    }

    pub fn submit_with(&mut self, partitions: usize, reads: &[RddId], has_effects: bool) -> RddId {
        let rdd = self.rdd(partitions, reads);
        self.submit_on(rdd, has_effects)
    }

    pub fn submit_on(&mut self, rdd: RddId, has_effects: bool) -> RddId {
        let sink = self.add(Layout::Same, vec![rdd], &[]);
        let partitions = (0..Lineage::resolve(&self.lineage, sink).unwrap().partitions).collect();
        let (plan, properties) = (
            self.lineage.get_mut().plan(sink, &Default::default()),
            Captured::new(Default::default()),
        );
        self.handle(SchedulerEvent::Submit(
            sink,
            Job { plan, partitions, properties, has_effects },
        ));
        sink
    }

    pub fn cancel(&mut self, job: RddId) {
        self.handle(SchedulerEvent::Cancel(job, Error::Cancelled("by the test".into())));
    }

    pub fn result(&self, job: RddId) -> Result<Vec<u64>> {
        self.results[&job].clone()
    }

    /// The sink and partition of each task whose result is wanted, the oldest first.
    pub fn running(&self) -> Vec<(RddId, usize)> {
        let wanted = self.tasks.values().filter(|task| !task.is_killed);
        wanted.map(|task| (task.spec.pipeline.sink().rdd, task.spec.info.partition)).collect()
    }

    fn find(&self, sink: RddId, partition: usize) -> TaskId {
        let is_it = |Task { spec, is_killed, .. }: &&Task| {
            !is_killed && (spec.pipeline.sink().rdd, spec.info.partition) == (sink, partition)
        };
        self.tasks.values().find(is_it).expect("no such task is running").spec.info.id
    }

    pub fn succeed(&mut self, sink: RddId, partition: usize) {
        self.end(self.find(sink, partition), false);
    }

    pub fn fail(&mut self, sink: RddId, partition: usize) {
        self.end(self.find(sink, partition), true);
    }

    pub fn run_to_end(&mut self) {
        while let Some(&task) = self.tasks.keys().next() {
            self.end(task, false);
        }
    }

    pub fn damage(&mut self, shuffle: RddId, partition: usize) {
        self.outputs.retain(|_, &mut (_, rdd, at, _)| (rdd, at) != (shuffle, partition));
    }

    fn add_executor(&mut self) {
        let executor = self.next_executor;
        self.next_executor += 1;
        self.executors.insert(executor);
        self.handle(SchedulerEvent::ExecutorReport(ExecutorReport::Added {
            executor,
            host: String::new(),
            cores: self.cores,
        }));
    }

    /// Gives the reports that its tasks would have sent, which may yet arrive.
    pub fn replace_executor(&mut self, executor: ExecutorId) -> Vec<TaskReport> {
        let orphans: Vec<_> =
            self.tasks.extract_if(.., |_, task| task.spec.info.executor == executor).collect();
        let late = orphans.iter().map(|(_, task)| self.report(task, false)).collect();
        self.executors.remove(&executor);
        self.outputs.retain(|_, &mut (holder, ..)| holder != executor);
        self.handle(SchedulerEvent::ExecutorReport(ExecutorReport::Lost {
            executor,
            reason: "it was killed".into(),
        }));
        self.add_executor();
        late
    }

    fn read(&self, spec: &TaskSpec) -> Result<u64> {
        let mut read = Vec::new();
        for &rdd in &spec.pipeline.steps[0].shuffles {
            for (partition, location) in spec.inputs[&rdd].iter().enumerate() {
                let lost = LostBlock { rdd, partition, writer: Some(location.task) }.blame();
                read.push(self.outputs.get(&location.task).ok_or_else(|| lost(Error::Stopped))?.3);
            }
        }
        Ok(hash(read))
    }

    /// Lets a task read its inputs now, and end later.
    pub fn read_early(&mut self, task: TaskId) {
        let read = self.read(&self.tasks[&task].spec).ok();
        self.tasks.entry(task).and_modify(|task| task.read_early = task.read_early.or(read));
    }

    fn report(&mut self, Task { spec, read_early, .. }: &Task, fails: bool) -> TaskReport {
        let (info, sink, first) = (spec.info, spec.pipeline.sink().rdd, &spec.pipeline.steps[0]);
        let read = if fails {
            Err(Error::invalid("it was told to fail"))
        } else {
            read_early.map_or_else(|| self.read(spec), Ok)
        };
        let mut metrics = TaskMetrics::default();
        let outcome = read.map(|read| {
            let cached = CachedPartition {
                rdd: first.rdd,
                partition: info.partition,
                memory_bytes: 1,
                disk_bytes: 0,
            };
            metrics.cached.extend(first.is_cached.then_some(cached));
            let contents = hash((read, self.random.contains(&sink).then_some(info.id)));
            if !info.writes_shuffle {
                return TaskOutput::Result(TaskResult::new(contents));
            }
            self.outputs.insert(info.id, (info.executor, sink, info.partition, contents));
            TaskOutput::Map(crate::shuffle::MapStatus { node: 0, digest: contents })
        });
        let blame = |cause| TaskFailure {
            operation: scope(),
            partition: info.partition,
            attempts: 1,
            cause,
        };
        let updates = vec![(sink, TaskResult::new(info.partition))];
        TaskReport {
            task: info.id,
            outcome: outcome.map_err(blame),
            metrics: Some(metrics),
            updates,
        }
    }

    /// A killed task may succeed all the same: the order can come too late.
    pub fn end(&mut self, task: TaskId, fails: bool) {
        let task = self.tasks.remove(&task).unwrap();
        let report = self.report(&task, fails);
        if let (Ok(TaskOutput::Map(crate::shuffle::MapStatus { digest, .. })), false) =
            (&report.outcome, task.is_killed)
        {
            self.accepted
                .insert((task.spec.pipeline.sink().rdd, task.spec.info.partition), *digest);
        }
        self.handle(SchedulerEvent::ExecutorReport(ExecutorReport::TaskEnded(report)));
    }

    pub fn handle(&mut self, input: SchedulerEvent) {
        for action in self.scheduler.handle(input, 0) {
            match action {
                SchedulerAction::Emit(event) => self.events.push(event),
                SchedulerAction::Send(executor, ExecutorCommand::Launch(spec)) => {
                    assert!(self.executors.contains(&executor), "a task went to a dead executor");
                    self.launches += 1;
                    self.tasks
                        .insert(spec.info.id, Task { spec, is_killed: false, read_early: None });
                }
                SchedulerAction::Send(_, ExecutorCommand::Kill(task)) => {
                    self.tasks.entry(task).and_modify(|task| task.is_killed = true);
                }
                SchedulerAction::Send(_, ExecutorCommand::Discard { task, .. }) => {
                    self.outputs.remove(&task);
                }
                SchedulerAction::Send(_, ExecutorCommand::Uncache { .. }) => {}
                SchedulerAction::Send(to, ExecutorCommand::Release(node)) => {
                    self.outputs.retain(|_, &mut (holder, rdd, ..)| (holder, rdd) != (to, node));
                }
                SchedulerAction::Finish(job, outcome) => {
                    for (sink, partition) in outcome.updates {
                        *self.updates.entry((sink, partition.open().unwrap())).or_default() += 1;
                    }
                    let results = outcome
                        .results
                        .and_then(|all| all.into_iter().map(TaskResult::open).collect());
                    results.iter().for_each(|results: &Vec<u64>| self.assert_unmixed(job, results));
                    assert!(self.results.insert(job, results).is_none(), "a job ended twice");
                }
            }
        }
    }

    /// Every result, and every map output behind it, was made from the latest of what it reads.
    fn assert_unmixed(&mut self, job: RddId, results: &[u64]) {
        if results.is_empty() {
            return;
        }
        let plan = self.lineage.get_mut().plan(job, &Default::default());
        for stage in &plan {
            let inputs = stage.pipeline.steps[0].shuffles.iter();
            let inputs = inputs.flat_map(|&rdd| self.accepted.range((rdd, 0)..(rdd + 1, 0)));
            let expected =
                hash((hash(Vec::from_iter(inputs.map(|(_, &contents)| contents))), None::<TaskId>));
            let outputs = self
                .accepted
                .range((stage.sink, 0)..(stage.sink + 1, 0))
                .map(|(_, contents)| contents);
            let is_read = |id| {
                plan.iter().any(|reader| reader.partitions > 0 && reader.shuffles.contains(&id))
            };
            if stage.sink == job {
                assert!(
                    results.iter().all(|&result| result == expected),
                    "results mix old and new data"
                );
            } else if !self.random.contains(&stage.sink)
                && is_read(stage.sink)
                && plan.iter().all(|s| s.partitions > 0)
            {
                assert!(
                    outputs.into_iter().all(|&output| output == expected),
                    "outputs mix old and new data"
                );
            }
        }
    }

    /// Drops the whole lineage, and checks that nothing is kept anywhere.
    pub fn assert_nothing_left(mut self) {
        let nodes = std::mem::take(&mut self.nodes);
        for (node, _) in self.lineage.get_mut().release(nodes) {
            self.handle(SchedulerEvent::Release(node));
        }
        let Scheduler { jobs, stages, open, running, shuffles, executors, .. } = &self.scheduler;
        assert!(jobs.is_empty() && stages.is_empty() && open.is_empty() && running.is_empty());
        assert!(shuffles.0.is_empty() && executors.cached.is_empty() && self.outputs.is_empty());
        assert!(executors.free_cores.values().all(|&free| free == self.cores));
    }
}
