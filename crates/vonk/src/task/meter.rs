//! Counts each step's rows and own time within one task.

use std::collections::HashMap;
use std::time::Instant;

use vonk_events::{RddId, StepMetrics};

use crate::stream::BATCH;

/// The clock always runs for one step, so a step's time leaves out the steps that it pulls from.
pub(super) struct Meter {
    /// Only the steps that the task has reached, which of a wide union are few.
    slots: Vec<(usize, StepMetrics)>,
    slot_of_step: HashMap<usize, MeterSlot, foldhash::fast::FixedState>,
    running: MeterSlot,
    since: Instant,
}

#[derive(Clone, Copy)]
pub(super) struct MeterSlot(usize);

impl Meter {
    /// Starts the clock for the sink.
    pub fn start(sink: usize, rdd: RddId) -> Self {
        let slot_of_step = HashMap::default();
        let mut meter =
            Self { slots: Vec::new(), slot_of_step, running: MeterSlot(0), since: Instant::now() };
        meter.slot(sink, rdd);
        meter
    }

    pub fn slot(&mut self, step: usize, rdd: RddId) -> MeterSlot {
        *self.slot_of_step.entry(step).or_insert_with(|| {
            self.slots.push((step, StepMetrics { rdd, ..StepMetrics::default() }));
            MeterSlot(self.slots.len() - 1)
        })
    }

    #[inline]
    pub fn metrics(&mut self, slot: MeterSlot) -> &mut StepMetrics {
        &mut self.slots[slot.0].1
    }

    /// Runs the clock for `slot` from now on, and gives the slot that it ran for.
    #[inline]
    pub fn switch_to(&mut self, slot: MeterSlot) -> MeterSlot {
        let now = Instant::now();
        self.metrics(self.running).self_nanos += (now - self.since).as_nanos() as u64;
        self.since = now;
        std::mem::replace(&mut self.running, slot)
    }

    /// Gives `to` some rows, and time that the clock ran for `from`.
    pub fn transfer(&mut self, from: MeterSlot, to: MeterSlot, rows: u64, nanos: u64) {
        self.switch_to(self.running);
        let nanos = nanos.min(self.metrics(from).self_nanos);
        self.metrics(from).self_nanos -= nanos;
        self.metrics(to).self_nanos += nanos;
        self.metrics(to).rows += rows;
    }

    pub fn running(&self) -> MeterSlot {
        self.running
    }

    pub fn running_step(&self) -> usize {
        self.slots[self.running.0].0
    }

    /// Stops the clock. The sink's rows are those of the step that feeds it.
    pub fn finish(&mut self) -> Vec<StepMetrics> {
        self.switch_to(MeterSlot(0));
        self.slots[0].1.rows = self.slots.get(1).map_or(0, |(_, feeder)| feeder.rows);
        self.slots.iter().map(|&(_, metrics)| metrics).collect()
    }
}

/// How many rows a step is asked for at once.
///
/// Batches start small and grow only while they are quick to make. A step that wants few rows, such as
/// `take`, then costs little, and a cancelled task stops soon.
pub(super) struct BatchSizer {
    pub rows: usize,
    most: usize,
}

impl BatchSizer {
    const AIM_NANOS: u64 = 500_000;

    /// Plain numbers are so quick that only longer batches pay for the clock.
    pub fn of<T>() -> Self {
        let is_plain = size_of::<T>() <= 16 && !std::mem::needs_drop::<T>();
        Self { rows: 1, most: if is_plain { BATCH } else { BATCH / 4 } }
    }

    #[inline]
    pub fn observe(&mut self, rows: usize, nanos: u64) {
        let affordable = (rows as u64 * Self::AIM_NANOS / nanos.max(1)) as usize;
        self.rows = affordable.clamp(1, (self.rows * 4).min(self.most));
    }
}
