//! What a node's `compute` works with: its inputs, its memory, and the task's metrics.

use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use serde::de::DeserializeOwned;
use vonk_events::{FunctionMetrics, RddId, StorageLevel, TaskMetrics};

use super::meter::{BatchSizer, MeterSlot};
use super::running::{CURRENT, RunningTask};
use super::{Compute, PipelineStep, TaskContext, panics};
use crate::closure::Encoded;
use crate::shuffle::ShuffleReader;
use crate::storage::{RunWriter, Storage, cache};
use crate::stream::Stream;
use crate::{Captured, Data, Error, Result};

/// One partition of one node, within a running task.
#[derive(Clone)]
pub struct PartitionContext {
    task: Rc<RunningTask>,
    step: usize,
    index: usize,
    /// For a fused step, the step on whose clock it runs.
    host: Option<MeterSlot>,
}

impl PartitionContext {
    pub(super) fn sink_of(task: Rc<RunningTask>) -> Self {
        Self {
            step: task.spec.pipeline.steps.len() - 1,
            index: task.spec.info.partition,
            task,
            host: None,
        }
    }

    /// The sink of the task that this thread is running.
    pub fn current() -> Option<Self> {
        CURRENT.with_borrow(Clone::clone).map(Self::sink_of)
    }

    /// The number of the partition.
    pub fn index(&self) -> usize {
        self.index
    }

    /// How many partitions the node has.
    pub fn partitions(&self) -> usize {
        self.step().partitions
    }

    /// The task that computes this partition.
    pub fn task(&self) -> TaskContext {
        TaskContext(self.task.clone())
    }

    pub(crate) fn rdd(&self) -> RddId {
        self.step().rdd
    }

    fn step(&self) -> &PipelineStep {
        &self.task.spec.pipeline.steps[self.step]
    }

    /// The partitions of its parents that this one is computed from.
    pub fn inputs(&self) -> Vec<Self> {
        let part = |(step, index)| Self { task: self.task.clone(), step, index, host: None };
        self.step().inputs(self.index).map(part).collect()
    }

    /// The rows of input number `input`.
    pub fn parent<T: 'static>(&self, input: usize) -> Result<Stream<T>> {
        self.inputs()[input].rows()
    }

    /// The rows of this partition, from the cache if they are there, counted and timed.
    pub fn rows<T: 'static>(&self) -> Result<Stream<T>> {
        let part = self.clone();
        let pipeline = &self.task.spec.pipeline;
        let slot = self.slot();
        let code = pipeline.cache(self.step).unwrap_or(pipeline.compute(self.step));
        let mut rows = Some(self.timed(slot, || self.call::<T>(code))?.0);
        let mut pace = BatchSizer::of::<T>();
        Ok(Stream::new(move |batch, want| {
            let Some(stream) = &mut rows else { return Ok(()) };
            let ((), nanos) = part.timed(slot, || stream.fill(batch, want.min(pace.rows)))?;
            part.task.meter.borrow_mut().metrics(slot).rows += batch.len() as u64;
            pace.observe(batch.len(), nanos);
            if batch.is_empty() {
                // What fed this step is freed now, and not when the task ends.
                part.timed(slot, || Ok(rows.take().map(drop)))?;
            }
            Ok(())
        }))
    }

    /// The rows of this partition in its node's own form `P`, if it has one and is not cached.
    /// Fused rows are neither batched nor measured: the node calls [`Self::report`].
    pub fn fused<P: 'static>(&self) -> Option<Result<P>> {
        self.step().is_fusible.then(|| {
            self.slot();
            let fused = Self { host: Some(self.task.meter.borrow().running()), ..self.clone() };
            let rows = self.task.spec.pipeline.compute(self.step).call(&fused)?;
            Ok(*rows.downcast().expect("a host language has one form of rows"))
        })
    }

    pub(crate) fn is_fused(&self) -> bool {
        self.host.is_some()
    }

    /// Adds to the metrics of a fused step, and takes the time from the step that it ran in.
    pub fn report(&self, rows: u64, nanos: u64) {
        if let Some(host) = self.host {
            let slot = self.slot();
            self.task.meter.borrow_mut().transfer(host, slot, rows, nanos);
        }
    }

    /// Tells the driver how one of the front's functions ran in this task.
    pub fn report_function(&self, calls: FunctionMetrics) {
        self.record(|metrics| metrics.functions.push(calls));
    }

    /// Runs `hook` once the task has done its work, and before it reports success.
    pub fn on_success(&self, hook: impl FnOnce() -> Result<()> + 'static) {
        self.task.on_success.borrow_mut().push(Box::new(hook));
    }

    fn call<T: 'static>(&self, code: &Compute) -> Result<Stream<T>> {
        Ok(*code.call(self)?.downcast().expect("a node gives the rows that its RDD's type names"))
    }

    fn slot(&self) -> MeterSlot {
        self.task.meter.borrow_mut().slot(self.step, self.rdd())
    }

    /// Does `work` on this step's clock, and gives the step's own share of the time.
    /// A panic fails the task here, so a later step that catches it cannot go on with half a batch.
    #[inline]
    fn timed<R>(&self, slot: MeterSlot, work: impl FnOnce() -> Result<R>) -> Result<(R, u64)> {
        self.check_cancelled()?;
        let meter = &self.task.meter;
        let outer = meter.borrow_mut().switch_to(slot);
        let before = meter.borrow_mut().metrics(slot).self_nanos;
        let result = panics::catch(work).inspect_err(|error| self.fail(error));
        let mut meter = meter.borrow_mut();
        meter.switch_to(outer);
        Ok((result?, meter.metrics(slot).self_nanos - before))
    }

    /// An error if the task has been cancelled, or has already failed.
    #[inline]
    pub fn check_cancelled(&self) -> Result<()> {
        match self.task.failure.get() {
            Some((_, error)) => Err(error.clone()),
            None if self.task.cancelled.load(Relaxed) => {
                Err(Error::Cancelled("task killed".into()))
            }
            None => Ok(()),
        }
    }

    /// Fails the task in this step, whatever its code does next.
    pub fn fail(&self, error: &Error) {
        self.task.failure.get_or_init(|| (self.step, error.clone()));
    }

    pub(crate) fn record(&self, change: impl FnOnce(&mut TaskMetrics)) {
        change(&mut self.task.metrics.borrow_mut());
    }

    /// What a source listed for this partition.
    pub(crate) fn slice<T: Data>(&self) -> Captured<T> {
        let slice = self.task.spec.slices[&(self.step, self.index)].downcast::<Encoded<T>>();
        Captured(slice.expect("a source reads the type that it lists"))
    }

    pub(crate) fn store(&self) -> &Storage {
        &self.task.env.storage
    }

    /// An equal part of the task's memory for each table or buffer of its pipeline.
    pub(crate) fn working_memory(&self) -> usize {
        self.store().budget.task_share / self.task.spec.pipeline.workspaces.max(1)
    }

    /// The rows from the cache. If they are not there, they are computed and stored.
    pub(crate) fn get_or_compute<T: Data>(&self, level: StorageLevel) -> Result<Stream<T>> {
        let rdd = self.rdd();
        let index = self.index;
        let own = self.task.newly_cached.borrow().get(&(rdd, index)).cloned();
        if let Some(entry) = own.or_else(|| self.store().cache.get(rdd, index)) {
            let slot = self.slot();
            self.task.meter.borrow_mut().metrics(slot).from_cache = true;
            return Ok(entry.rows(rdd, index));
        }
        let rows = self.call::<T>(self.task.spec.pipeline.compute(self.step))?;
        let spill_output = || self.task.env.shuffles.spill_one();
        Ok(match cache::keep(rows, rdd, level, self.store(), &spill_output)? {
            Ok(entry) => {
                self.task.newly_cached.borrow_mut().insert((rdd, index), entry.clone());
                entry.rows(rdd, index)
            }
            Err(too_many) => too_many,
        })
    }

    /// A writer for this task's map output.
    pub(crate) fn shuffle_writer(&self, segments: usize) -> RunWriter {
        self.task.env.shuffles.writer(segments)
    }

    /// A reader for this node's shuffle number `shuffle`.
    pub(crate) fn shuffle_reader(&self, shuffle: usize) -> ShuffleReader<'_> {
        let shuffle = self.step().shuffles[shuffle];
        let part = self.clone();
        let on_block = Rc::new(move |bytes: usize| {
            part.record(|metrics| metrics.shuffle_read_bytes += bytes as u64);
            part.check_cancelled()
        });
        let locations = &self.task.spec.inputs[&shuffle];
        ShuffleReader { manager: &self.task.env.shuffles, shuffle, locations, on_block }
    }

    /// This partition's rows of shuffle number `shuffle`, in map order.
    pub(crate) fn fetch<T: DeserializeOwned + 'static>(&self, shuffle: usize) -> Result<Stream<T>> {
        self.shuffle_reader(shuffle).rows(self.index)
    }
}
