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
use super::{Executor, Location, Output, Parcel, Part, TaskReport, TaskSpec, Update, panics};
use crate::storage::{Run, cache};
use crate::{Data, Error, Result, TaskFailure, clock};

/// The stack that each step of a pipeline may need, and what is left for the user's code.
const STACK_PER_STEP: usize = if cfg!(debug_assertions) { 16 << 10 } else { 4 << 10 };
const STACK_FOR_USER: usize = 4 << 20;

pub(super) struct Task {
    pub spec: TaskSpec,
    pub executor: Arc<Executor>,
    pub cancelled: Arc<AtomicBool>,
    pub meter: RefCell<Meter>,
    pub metrics: RefCell<TaskMetrics>,
    /// The first error, and the step that it arose in.
    pub failure: OnceCell<(usize, Error)>,
    /// These enter the cache only if the task succeeds. Otherwise a retry would read them, and
    /// the accumulator updates made while computing them would never count.
    pub newly_cached: RefCell<HashMap<(RddId, usize), cache::Entry>>,
    pub on_success: RefCell<Vec<Box<dyn FnOnce() -> Result<()>>>>,
    updates: RefCell<Vec<Update>>,
}

thread_local! {
    pub(super) static CURRENT: RefCell<Option<Rc<Task>>> = const { RefCell::new(None) };
}

pub(super) fn run(
    spec: TaskSpec,
    executor: Arc<Executor>,
    cancelled: Arc<AtomicBool>,
) -> TaskReport {
    let (started, steps) = (Instant::now(), spec.pipeline.steps.len());
    let task = Rc::new(Task {
        meter: RefCell::new(Meter::start(steps - 1, spec.pipeline.sink().rdd)),
        spec,
        executor,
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

impl Task {
    fn compute(self: &Rc<Self>) -> Result<Output> {
        let sink = Part::sink_of(self.clone());
        sink.check_cancelled()?;
        let made = self.spec.pipeline.compute(self.spec.pipeline.steps.len() - 1).call(&sink)?;
        self.on_success.take().into_iter().try_for_each(|hook| hook())?;
        sink.check_cancelled()?;
        if self.executor.peers.is_some() {
            self.updates.borrow_mut().iter_mut().try_for_each(|(_, update)| update.seal())?;
        }
        let output = self.deliver(made)?;

        let cached = self.newly_cached.take();
        let described =
            cached.iter().map(|(&(rdd, partition), entry)| entry.describe(rdd, partition));
        self.metrics.borrow_mut().cached = described.collect();
        self.executor.store.cache.add(cached, || !self.cancelled.load(Relaxed));
        Ok(output)
    }

    /// Keeps a map output, or readies a result for the driver.
    fn deliver(&self, made: Box<dyn Any>) -> Result<Output> {
        let (Executor { store, peers, .. }, info) = (&*self.executor, self.spec.info);
        match made.downcast::<Arc<Run>>() {
            Ok(run) => {
                let node = peers.as_ref().map_or(0, |peers| peers.node);
                if let Some(peers) = peers {
                    let location = Location { node, executor: info.executor, task: info.id };
                    run.publish(peers.published.path(location), &store.scratch)?;
                }
                self.metrics.borrow_mut().shuffle_write_bytes = run.bytes();
                let digest = run.digest();
                store.put_output(self.spec.pipeline.sink().rdd, info.id, *run);
                Ok(Output::Map { node, digest })
            }
            Err(other) => {
                let mut result =
                    *other.downcast::<Parcel>().expect("a sink gives a run or a parcel");
                if peers.is_some() {
                    result.seal()?;
                }
                Ok(Output::Result(result))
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
            self.executor.store.cache.remove(block.rdd, block.partition);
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
            updates.push((accumulator, Parcel::new(T::default())));
            updates.len() - 1
        });
        change(updates[at].1.value_mut());
        None
    })
}

/// What a running task knows about itself.
///
/// ```
/// # let sc = vonk::Context::new(vonk::Conf::new())?;
/// let partitions = sc.range_in(0..2, 2).map(|_| vonk::TaskContext::get().map(|task| task.partition_id()));
/// assert_eq!(partitions.collect()?, [Some(0), Some(1)]);
/// # Ok::<(), vonk::Error>(())
/// ```
#[derive(Clone)]
pub struct TaskContext(pub(super) Rc<Task>);

impl TaskContext {
    /// The task that this thread is running, if any.
    pub fn get() -> Option<Self> {
        CURRENT.with_borrow(Clone::clone).map(Self)
    }

    /// The partition that the task's stage computes.
    pub fn partition_id(&self) -> usize {
        self.0.spec.pipeline.partition_of(self.0.spec.info.partition)
    }

    /// The number of the task's stage.
    pub fn stage_id(&self) -> u64 {
        self.0.spec.info.stage
    }

    /// How many attempts at this partition came before.
    pub fn attempt_number(&self) -> u32 {
        self.0.spec.info.attempt
    }

    /// A number that no other attempt in this application has.
    pub fn task_attempt_id(&self) -> u64 {
        self.0.spec.info.id
    }

    /// A local property of the thread that started the job.
    pub fn local_property(&self, key: &str) -> Option<&str> {
        self.0.spec.properties.get(key).map(String::as_str)
    }

    /// Whether the task's result is no longer wanted. A long closure can ask, and return early.
    pub fn is_cancelled(&self) -> bool {
        self.0.cancelled.load(Relaxed)
    }
}
