//! Which executor gets which task.
//!
//! A task whose input is cached waits for the executor that holds it. Running it elsewhere would
//! compute that input again, which is what the user cached it to avoid.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use vonk_events::{CachedPartition, ExecutorId, RddId};

use crate::task::Pipeline;

#[derive(Default)]
pub(super) struct FreeCores {
    pub free_cores: BTreeMap<ExecutorId, usize>,
    /// Those with a free core.
    pub idle: BTreeSet<ExecutorId>,
    /// Who first stored each cached partition. It may since have been evicted.
    pub cached: HashMap<RddId, HashMap<usize, ExecutorId>>,
}

impl FreeCores {
    pub fn add(&mut self, executor: ExecutorId, cores: usize) {
        self.free_cores.insert(executor, cores);
        self.idle.insert(executor);
    }

    pub fn remove(&mut self, executor: ExecutorId) {
        self.free_cores.remove(&executor);
        self.idle.remove(&executor);
        self.cached
            .values_mut()
            .for_each(|holders| holders.retain(|_, holder| *holder != executor));
    }

    pub fn ids(&self) -> impl Iterator<Item = ExecutorId> {
        self.free_cores.keys().copied()
    }

    pub fn take_core(&mut self, executor: ExecutorId) {
        let free = self.free_cores.get_mut(&executor).expect("only live executors are idle");
        *free -= 1;
        if *free == 0 {
            self.idle.remove(&executor);
        }
    }

    pub fn return_core(&mut self, executor: ExecutorId) {
        if let Some(free) = self.free_cores.get_mut(&executor) {
            *free += 1;
            self.idle.insert(executor);
        }
    }

    /// A second copy does not count, or one `coalesce` would draw all later tasks to its executor.
    pub fn note_cached(&mut self, executor: ExecutorId, cached: &[CachedPartition]) {
        for &CachedPartition { rdd, partition, .. } in cached {
            self.cached.entry(rdd).or_default().entry(partition).or_insert(executor);
        }
    }

    /// Says whether any executor has cached part of `rdd`.
    pub fn forget_cached(&mut self, rdd: RddId) -> bool {
        self.cached.remove(&rdd).is_some()
    }

    pub fn queue(&self, pipeline: &Pipeline, partitions: impl Iterator<Item = usize>) -> Queue {
        let has_choice =
            self.free_cores.len() > 1 && pipeline.steps.iter().any(|step| step.is_cached);
        let mut queue = Queue::default();
        for partition in partitions {
            queue.push(partition, has_choice.then(|| self.holder(pipeline, partition)).flatten());
        }
        queue
    }

    /// The executor with the nearest cached input of the task for `partition`.
    pub fn holder(&self, pipeline: &Pipeline, partition: usize) -> Option<ExecutorId> {
        let holder =
            |(step, at): (usize, usize)| self.cached.get(&pipeline.steps[step].rdd)?.get(&at);
        pipeline.reached_by(partition).into_iter().find_map(holder).copied()
    }
}

/// The partitions of one stage that wait for a core, by the executor that they wait for.
#[derive(Default)]
pub(super) struct Queue {
    pub waiting: HashMap<Option<ExecutorId>, VecDeque<usize>>,
    len: usize,
}

impl Queue {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push(&mut self, partition: usize, executor: Option<ExecutorId>) {
        self.waiting.entry(executor).or_default().push_back(partition);
        self.len += 1;
    }

    pub fn pop_for(&mut self, executor: ExecutorId) -> Option<usize> {
        let pop = |whose| self.waiting.get_mut(&whose)?.pop_front();
        let partition = [Some(executor), None].into_iter().find_map(pop)?;
        self.len -= 1;
        Some(partition)
    }
}
