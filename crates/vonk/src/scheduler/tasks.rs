//! Launching tasks, and taking their results.

use std::ops::Bound::{Excluded, Unbounded};

use vonk_events::{CachedPartition, Event, ExecutorId, RddId, TaskEnd, TaskId, TaskInfo};

use super::{Running, Scheduler, SchedulerAction};
use crate::backend::ExecutorCommand;
use crate::shuffle::MapOutputLocation;
use crate::shuffle::MapStatus;
use crate::task::{Pipeline, TaskOutput, TaskReport, TaskSpec, Update};
use crate::{Error, TaskFailure};

impl Scheduler {
    /// Fills free cores from the oldest job's stages first.
    pub(super) fn launch_tasks(&mut self) {
        let mut after = Unbounded;
        while !self.executors.idle.is_empty()
            && let Some(&(job, sink)) = self.open.range((after, Unbounded)).next()
        {
            while self.offer_to_each_idle(sink) {}
            after = Excluded((job, sink));
        }
    }

    /// One task for each executor at a time spreads a small stage. Says whether any was taken.
    fn offer_to_each_idle(&mut self, sink: RddId) -> bool {
        let mut after = Unbounded;
        let mut launched = false;
        while let Some(&executor) = self.executors.idle.range((after, Unbounded)).next()
            && let Some(attempt) = self.stage(sink).attempt.as_mut().filter(|a| a.queue.len() > 0)
        {
            if let Some(partition) = attempt.queue.pop_for(executor) {
                self.launch(sink, partition, executor);
                launched = true;
            }
            after = Excluded(executor);
        }
        launched
    }

    fn launch(&mut self, sink: RddId, partition: usize, executor: ExecutorId) {
        let id = self.next_task;
        let launched = self.now;
        self.next_task += 1;
        self.executors.take_core(executor);

        let stage = self.stage(sink);
        stage.running.insert(partition, id);
        let tries = stage.tries.entry(partition).or_default();
        tries.launched += 1;
        let attempt = stage.attempt.as_ref().expect("it is open");
        let pipeline = &stage.plan.pipeline;
        let info = TaskInfo {
            id,
            stage: stage.info.id,
            stage_attempt: attempt.number,
            writes_shuffle: stage.results.is_none(),
            partition,
            attempt: tries.launched - 1,
            executor,
            launched,
        };
        let slice = |(step, at)| Some(((step, at), pipeline.slice(step, at)?.clone()));
        let task = TaskSpec {
            info,
            pipeline: pipeline.clone(),
            inputs: attempt.inputs.clone(),
            properties: attempt.properties.clone(),
            slices: pipeline.reached_by(partition).into_iter().filter_map(slice).collect(),
        };
        self.running.insert(id, Running { info, sink, is_wanted: true });
        self.emit(Event::TaskStart(info));
        self.actions.push(SchedulerAction::Send(executor, ExecutorCommand::Launch(task)));
    }

    pub(super) fn task_ended(
        &mut self,
        TaskReport { task, outcome, metrics, updates }: TaskReport,
    ) {
        // A report may still arrive from an executor that has been given up for lost.
        let Some(Running { info, sink, is_wanted }) = self.running.remove(&task) else { return };
        self.executors.return_core(info.executor);
        let cached = metrics.as_ref().map_or(&[][..], |metrics| &metrics.cached);
        if !is_wanted {
            self.take_back(sink, info, outcome.is_ok(), cached);
            return self.emit(Event::TaskEnd { task: info, end: TaskEnd::Killed, metrics });
        }

        self.executors.note_cached(info.executor, cached);
        self.stage(sink).running.remove(&info.partition);
        let end =
            outcome.as_ref().map_or_else(|e| TaskEnd::Failed(e.to_string()), |_| TaskEnd::Success);
        self.emit(Event::TaskEnd { task: info, end, metrics });
        match outcome {
            Ok(output) => self.task_succeeded(sink, info, output, updates),
            Err(failure) => self.task_failed(sink, info.partition, failure),
        }
    }

    /// Frees what a task stored after its result stopped being wanted.
    fn take_back(
        &mut self,
        sink: RddId,
        task: TaskInfo,
        succeeded: bool,
        cached: &[CachedPartition],
    ) {
        if succeeded && task.writes_shuffle {
            let discard = ExecutorCommand::Discard { shuffle: sink, task: task.id };
            self.actions.push(SchedulerAction::Send(task.executor, discard));
        }
        for &CachedPartition { rdd, partition, .. } in cached {
            self.actions.push(SchedulerAction::Send(
                task.executor,
                ExecutorCommand::Uncache { rdd, partition },
            ));
        }
    }

    /// Fails a task that will send no report of its own.
    pub(super) fn task_vanished(&mut self, task: TaskId, cause: impl FnOnce(&Pipeline) -> Error) {
        let Some(&Running { info, sink, is_wanted }) = self.running.get(&task) else { return };
        if !is_wanted {
            self.running.remove(&task);
            self.executors.return_core(info.executor);
            return self.emit(Event::TaskEnd { task: info, end: TaskEnd::Killed, metrics: None });
        }
        let pipeline = &self.stages[&sink].plan.pipeline;
        let operation = pipeline.sink().scope.clone();
        let cause = cause(pipeline);
        let partition = pipeline.partition_of(info.partition);
        let outcome = Err(TaskFailure { operation, partition, attempts: 1, cause });
        self.task_ended(TaskReport { task, outcome, metrics: None, updates: Vec::new() });
    }

    fn task_succeeded(
        &mut self,
        sink: RddId,
        task: TaskInfo,
        output: TaskOutput,
        updates: Vec<Update>,
    ) {
        let stage = self.stage(sink);
        stage.tries.remove(&task.partition);
        match output {
            TaskOutput::Result(result) => {
                let results = stage.results.as_mut().expect("only a result stage gives results");
                results.done.insert(task.partition, (result, updates));
                if results.is_complete() {
                    let job = *stage.jobs.first().expect("a result stage has its job");
                    self.finish(job, Ok(()));
                }
            }
            TaskOutput::Map(MapStatus { node, digest }) => {
                let location = MapOutputLocation { node, executor: task.executor, task: task.id };
                let arrival = self.shuffles.get(sink).add(task.partition, location, digest);
                if arrival.is_first && !updates.is_empty() {
                    self.stage(sink).updates.insert(task.partition, updates);
                }
                if arrival.differs {
                    self.redo_consumers(sink);
                } else if self.shuffles.is_whole(sink) {
                    self.close(sink, None);
                    for reader in self.shuffles.get(sink).readers.clone() {
                        self.open_or_close(reader, "it is no longer needed");
                    }
                }
            }
        }
    }

    /// Kills a stage's tasks. Each keeps its core until it reports.
    pub(super) fn abandon_tasks(&mut self, sink: RddId) {
        for task in std::mem::take(&mut self.stage(sink).running).into_values() {
            let running = self.running.get_mut(&task).expect("a stage lists running tasks only");
            running.is_wanted = false;
            self.actions
                .push(SchedulerAction::Send(running.info.executor, ExecutorCommand::Kill(task)));
        }
    }

    pub(super) fn discard(
        &mut self,
        shuffle: RddId,
        MapOutputLocation { executor, task, .. }: MapOutputLocation,
    ) {
        self.actions
            .push(SchedulerAction::Send(executor, ExecutorCommand::Discard { shuffle, task }));
    }
}
