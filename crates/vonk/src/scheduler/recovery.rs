//! What happens when a task fails, an executor dies, or stored data is lost.

use std::collections::BTreeSet;

use vonk_events::{Event, ExecutorId, RddId};

use super::Scheduler;
use crate::backend::ExecutorCommand;
use crate::error::LostBlock;
use crate::{Error, TaskFailure};

/// How often one stored partition may be lost to one stage. More means a disk that keeps failing.
const MAX_LOSSES: u32 = 4;

impl Scheduler {
    pub(super) fn task_failed(&mut self, sink: RddId, partition: usize, mut failure: TaskFailure) {
        let max_failures = self.max_failures;
        let is_hopeless = if let Error::Lost { block, .. } = failure.cause {
            self.block_lost(sink, block)
        } else {
            let tries = self.stage(sink).tries.entry(partition).or_default();
            tries.failed += 1;
            failure.attempts = tries.failed;
            tries.failed >= max_failures
        };

        let stage = self.stages.get_mut(&sink).expect("a failed task's stage is there");
        if let Some(attempt) = &mut stage.attempt {
            attempt.queue.push(partition, self.executors.holder(&stage.plan.pipeline, partition));
        }
        if is_hopeless {
            stage.tries.remove(&partition);
            for job in stage.wanted_by.clone() {
                self.finish(job, Err(Error::Task(Box::new(failure.clone()))));
            }
        }
    }

    /// Spark's `FetchFailed`. The reader is not to blame, so this is not one of its failures.
    /// Says whether to give up.
    fn block_lost(
        &mut self,
        reader: RddId,
        LostBlock { rdd, partition, writer }: LostBlock,
    ) -> bool {
        if let Some(task) = writer {
            // Every reader of a lost output says so, some of them after it has been replaced.
            let lost = self.shuffles.get(rdd).lose_if(partition, |location| location.task == task);
            let Some(location) = lost else { return false };
            self.discard(rdd, location);
            self.reconcile("a map output that it reads was lost");
            self.requeue(rdd);
        }
        let losses = self.stage(reader).losses.entry((rdd, partition)).or_default();
        *losses += 1;
        *losses > MAX_LOSSES
    }

    /// Takes back the tasks of an executor that never ran any, so that none counts as a failure.
    pub(super) fn recall_tasks(&mut self, executor: ExecutorId) {
        for task in self.running.values_mut() {
            if task.info.executor == executor && std::mem::take(&mut task.is_wanted) {
                let stage = self.stages.get_mut(&task.sink).expect("a wanted task has its stage");
                stage.running.remove(&task.info.partition);
                stage.tries.entry(task.info.partition).and_modify(|tries| tries.launched -= 1);
            }
        }
    }

    pub(super) fn executor_lost(&mut self, executor: ExecutorId, reason: String) {
        self.executors.remove(executor);
        self.shuffles.lose_executor(executor);
        self.reconcile(&reason);
        let on_it = self.running.values().filter(|task| task.info.executor == executor);
        for task in on_it.map(|task| task.info.id).collect::<Vec<_>>() {
            self.task_vanished(task, |pipeline| {
                Error::Executor(format!("{reason} while running {}", pipeline.operations()))
            });
        }
        self.open.clone().into_iter().for_each(|(_, sink)| self.requeue(sink));
        self.emit(Event::ExecutorRemoved { executor, reason });
    }

    /// Brings an open stage's queue up to date with what is missing and where things are cached.
    fn requeue(&mut self, sink: RddId) {
        let queue = self.queue_for(&self.stages[&sink]);
        if let Some(attempt) = &mut self.stage(sink).attempt {
            attempt.queue = queue;
        }
    }

    /// An output of `changed` has come back different, so the user's function is random. All that
    /// was made from the old one goes, since a mix of the two could lose or repeat rows.
    pub(super) fn redo_consumers(&mut self, changed: RddId) {
        let mut stack = vec![changed];
        let mut stale = BTreeSet::new();
        let mut caches = BTreeSet::new();
        while let Some(sink) = stack.pop() {
            if let Some(shuffle) = self.shuffles.0.get(&sink) {
                caches.extend(shuffle.cached_by_readers.iter().copied());
                stack.extend(shuffle.readers.iter().filter(|&&reader| stale.insert(reader)));
            }
        }

        let mut doomed = Vec::new();
        for sink in stale {
            if self.stages.contains_key(&sink) {
                self.abandon_tasks(sink);
                self.close(sink, Some("its input changed"));
            }
            if let Some(shuffle) = self.shuffles.0.get_mut(&sink) {
                shuffle.invalidate().into_iter().for_each(|location| self.discard(sink, location));
            } else if let Some(stage) = self.stages.get_mut(&sink)
                && let (Some(results), Some(job)) = (&mut stage.results, stage.jobs.first())
            {
                match self.jobs[job].has_effects && !results.done.is_empty() {
                    true => doomed.push(*job),
                    false => results.done.clear(),
                }
            }
        }
        for rdd in caches {
            self.executors.forget_cached(rdd);
            self.tell_all(|| ExecutorCommand::Release(rdd));
        }
        doomed.into_iter().for_each(|job| self.finish(job, Err(Error::Changed)));
        self.reconcile("its input changed");
    }
}
