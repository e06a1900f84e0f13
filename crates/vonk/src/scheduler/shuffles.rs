//! Where each map output is: Spark's `MapOutputTracker`.
//!
//! This outlives jobs, which is how a later one skips a stage.

use std::collections::{BTreeMap, BTreeSet};

use vonk_events::{ExecutorId, RddId};

use crate::executor::Location;
use crate::lineage::StagePlan;

#[derive(Default)]
pub(super) struct Shuffles(pub BTreeMap<RddId, Shuffle>);

pub(super) struct Shuffle {
    pub outputs: Vec<Slot>,
    missing: usize,
    /// The shuffles that its stage reads.
    reads: Vec<RddId>,
    /// The sinks of the stages that read it, and the cached RDDs in those stages.
    pub readers: BTreeSet<RddId>,
    pub cached_by_readers: BTreeSet<RddId>,
    /// How often an output has come back different.
    changes: u64,
}

#[derive(Clone, Default)]
pub(super) struct Slot {
    pub location: Option<Location>,
    /// Of the output that readers may have seen, even if that is lost.
    digest: Option<u64>,
    /// Whether some task has computed it, and so has had its accumulator updates counted.
    was_computed: bool,
}

/// How a new map output stands to earlier ones for its partition.
pub(super) struct Arrival {
    pub is_first: bool,
    pub differs: bool,
}

impl Shuffles {
    /// Notes what `stage` reads, and if it `writes` a shuffle, that too.
    pub fn register(&mut self, stage: &StagePlan, writes: bool) {
        for shuffle in &stage.shuffles {
            let shuffle = self.get(*shuffle);
            shuffle.readers.insert(stage.sink);
            let cached = stage.pipeline.steps.iter().filter(|step| step.is_cached);
            shuffle.cached_by_readers.extend(cached.map(|step| step.rdd));
        }
        if writes {
            self.0.entry(stage.sink).or_insert_with(|| Shuffle {
                outputs: vec![Slot::default(); stage.partitions],
                missing: stage.partitions,
                reads: stage.shuffles.clone(),
                readers: BTreeSet::new(),
                cached_by_readers: BTreeSet::new(),
                changes: 0,
            });
        }
    }

    /// Says whether there was such a shuffle.
    pub fn remove(&mut self, id: RddId) -> bool {
        self.0.remove(&id).map(|shuffle| self.remove_reader(id, &shuffle.reads)).is_some()
    }

    pub fn remove_reader(&mut self, reader: RddId, shuffles: &[RddId]) {
        for id in shuffles {
            self.0.get_mut(id).map(|shuffle| shuffle.readers.remove(&reader));
        }
    }

    pub fn get(&mut self, id: RddId) -> &mut Shuffle {
        self.0.get_mut(&id).expect("a shuffle is registered before its readers")
    }

    pub fn is_whole(&self, id: RddId) -> bool {
        self.0[&id].missing == 0
    }

    pub fn missing(&self, id: RddId) -> Vec<usize> {
        let outputs = self.0[&id].outputs.iter().enumerate();
        outputs
            .filter(|(_, slot)| slot.location.is_none())
            .map(|(partition, _)| partition)
            .collect()
    }

    pub fn locations(&self, id: RddId) -> Vec<Location> {
        self.0[&id]
            .outputs
            .iter()
            .map(|slot| slot.location.expect("the shuffle is whole"))
            .collect()
    }

    pub fn changes(&self, id: RddId) -> u64 {
        self.0.get(&id).map_or(0, |shuffle| shuffle.changes)
    }

    pub fn lose_executor(&mut self, executor: ExecutorId) {
        for shuffle in self.0.values_mut() {
            for partition in 0..shuffle.outputs.len() {
                shuffle.lose_if(partition, |location| location.executor == executor);
            }
        }
    }
}

impl Shuffle {
    pub fn add(&mut self, partition: usize, location: Location, digest: u64) -> Arrival {
        let new = Slot { location: Some(location), digest: Some(digest), was_computed: true };
        let old = std::mem::replace(&mut self.outputs[partition], new);
        let differs = old.digest.is_some_and(|old| old != digest);
        self.missing -= 1;
        self.changes += u64::from(differs);
        Arrival { is_first: !old.was_computed, differs }
    }

    /// Forgets an output if it `is_lost`, and says where it was.
    pub fn lose_if(
        &mut self,
        partition: usize,
        is_lost: impl Fn(&Location) -> bool,
    ) -> Option<Location> {
        let location = self.outputs[partition].location.take_if(|location| is_lost(location))?;
        self.missing += 1;
        Some(location)
    }

    /// Forgets all outputs, and that anyone has read them. Says where they were.
    pub fn invalidate(&mut self) -> Vec<Location> {
        self.outputs.iter_mut().for_each(|slot| slot.digest = None);
        (0..self.outputs.len()).filter_map(|partition| self.lose_if(partition, |_| true)).collect()
    }
}
