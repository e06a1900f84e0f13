//! One attempt at one partition, from its start to its report.

use std::any::Any;
use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use vonk_events::{RddId, TaskMetrics};

use super::meter::Meter;
use super::{
    ExecutorEnv, PartitionContext, TaskOutput, TaskReport, TaskResult, TaskSpec, Update, panics,
};
use crate::storage::{Run, cache};
use crate::{Data, Error, Result, TaskFailure, clock};

/// The stack that each step of a pipeline may need, and what is left for the user's code.
const STACK_PER_STEP: usize = if cfg!(debug_assertions) { 16 << 10 } else { 4 << 10 };
const STACK_FOR_USER: usize = 4 << 20;

pub(super) struct RunningTask {
    pub spec: TaskSpec,
    pub env: Arc<ExecutorEnv>,
    pub cancelled: Arc<AtomicBool>,
    pub meter: RefCell<Meter>,
    pub metrics: RefCell<TaskMetrics>,
    /// The first error, and the step that it arose in.
    pub failure: OnceCell<(usize, Error)>,
    /// Partitions enter the cache only if the task succeeds. Otherwise a retry would read them, and
    /// the accumulator updates made while computing them would never count.
    pub newly_cached: RefCell<HashMap<(RddId, usize), cache::CacheEntry>>,
    pub on_success: RefCell<Vec<Box<dyn FnOnce() -> Result<()>>>>,
    updates: RefCell<Vec<Update>>,
}

thread_local! {
    pub(super) static CURRENT: RefCell<Option<Rc<RunningTask>>> = const { RefCell::new(None) };
}

/// Runs one task on this thread. Setting `cancelled` asks it to stop.
pub(crate) fn run(spec: TaskSpec, env: Arc<ExecutorEnv>, cancelled: Arc<AtomicBool>) -> TaskReport {
    let started = Instant::now();
    let steps = spec.pipeline.steps.len();
    let task = Rc::new(RunningTask {
        meter: RefCell::new(Meter::start(steps - 1, spec.pipeline.sink().rdd)),
        spec,
        env,
        cancelled,
        metrics: RefCell::default(),
        failure: OnceCell::new(),
        newly_cached: RefCell::default(),
        on_success: RefCell::default(),
        updates: RefCell::default(),
    });

    let _clock = clock::keep_running();
    CURRENT.set(Some(task.clone()));
    let stack = STACK_FOR_USER + task.spec.pipeline.depth * STACK_PER_STEP;
    let output = stacker::maybe_grow(stack, stack, || panics::catch(|| task.compute()));
    CURRENT.take();
    // Hooks that did not run may hold the task.
    task.on_success.take();

    let outcome = output.map_err(|error| task.blame(&error));
    let mut metrics = task.metrics.take();
    metrics.steps = task.meter.borrow_mut().finish();
    metrics.run_nanos = started.elapsed().as_nanos() as u64;
    let updates = if outcome.is_ok() { task.updates.take() } else { Vec::new() };
    TaskReport { task: task.spec.info.id, outcome, metrics: Some(metrics), updates }
}

impl RunningTask {
    fn compute(self: &Rc<Self>) -> Result<TaskOutput> {
        let sink = PartitionContext::sink_of(self.clone());
        sink.check_cancelled()?;
        let made = self.spec.pipeline.compute(self.spec.pipeline.steps.len() - 1).call(&sink)?;
        self.on_success.take().into_iter().try_for_each(|hook| hook())?;
        sink.check_cancelled()?;
        if !self.env.is_in_driver {
            self.updates.borrow_mut().iter_mut().try_for_each(|(_, update)| update.seal())?;
        }
        let output = self.deliver(made)?;

        let cached = self.newly_cached.take();
        let described =
            cached.iter().map(|(&(rdd, partition), entry)| entry.describe(rdd, partition));
        self.metrics.borrow_mut().cached = described.collect();
        self.env.storage.cache.add(cached, || !self.cancelled.load(Relaxed));
        Ok(output)
    }

    /// Keeps a map output, or readies a result for the driver.
    fn deliver(&self, made: Box<dyn Any>) -> Result<TaskOutput> {
        match made.downcast::<Arc<Run>>() {
            Ok(run) => {
                self.metrics.borrow_mut().shuffle_write_bytes = run.bytes();
                let shuffle = self.spec.pipeline.sink().rdd;
                self.env.shuffles.register(shuffle, &self.spec.info, *run).map(TaskOutput::Map)
            }
            Err(other) => {
                let mut result =
                    *other.downcast::<TaskResult>().expect("a sink gives a run or a result");
                if !self.env.is_in_driver {
                    result.seal()?;
                }
                Ok(TaskOutput::Result(result))
            }
        }
    }

    /// Notes `error` against the running step, unless an earlier one has been noted.
    pub fn fail(&self, error: &Error) -> &(usize, Error) {
        self.failure.get_or_init(|| (self.meter.borrow().running_step(), error.clone()))
    }

    fn blame(&self, error: &Error) -> TaskFailure {
        let (step, cause) = self.fail(error).clone();
        if let Error::Lost { block, .. } = cause
            && block.writer.is_none()
        {
            self.env.storage.cache.remove(block.rdd, block.partition);
        }
        let operation = self.spec.pipeline.steps[step].scope.clone();
        let partition = self.spec.pipeline.partition_of(self.spec.info.partition);
        TaskFailure { operation, partition, attempts: 1, cause }
    }
}

/// Lets `change` work on what the current task has added to an accumulator. Outside a task it is
/// handed back.
#[inline]
pub(crate) fn with_update<T: Data + Default, F: FnOnce(&mut T)>(
    accumulator: u64,
    change: F,
) -> Option<F> {
    CURRENT.with_borrow(|task| {
        let Some(task) = task else { return Some(change) };
        let mut updates = task.updates.borrow_mut();
        let at = updates.iter().position(|&(id, _)| id == accumulator).unwrap_or_else(|| {
            updates.push((accumulator, TaskResult::new(T::default())));
            updates.len() - 1
        });
        change(updates[at].1.value_mut());
        None
    })
}
