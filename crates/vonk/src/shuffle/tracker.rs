//! Where each map output is. The scheduler keeps this, on the driver.
//!
//! The tracker outlives jobs, which is how a later job skips a stage.

use std::collections::{BTreeMap, BTreeSet};

use vonk_events::{ExecutorId, RddId};

use super::MapOutputLocation;

#[derive(Default)]
pub(crate) struct MapOutputTracker(pub BTreeMap<RddId, ShuffleStatus>);

pub(crate) struct ShuffleStatus {
    pub outputs: Vec<MapOutputSlot>,
    missing: usize,
    /// The shuffles that this shuffle's stage reads.
    reads: Vec<RddId>,
    /// The sinks of the stages that read this shuffle, and the cached RDDs in those stages.
    pub readers: BTreeSet<RddId>,
    pub cached_by_readers: BTreeSet<RddId>,
    /// How often an output has come back different.
    changes: u64,
}

#[derive(Clone, Default)]
pub(crate) struct MapOutputSlot {
    pub location: Option<MapOutputLocation>,
    /// The checksum of the output that readers may have seen, even if that output is lost.
    digest: Option<u64>,
    /// Whether some task has computed this partition, and so has had its accumulator updates counted.
    was_computed: bool,
}

/// How a new map output stands to earlier ones for its partition.
pub(crate) struct MapOutputChange {
    pub is_first: bool,
    pub differs: bool,
}

impl MapOutputTracker {
    /// Notes that the stage which ends in `reader` reads these `shuffles`, and has these `cached` RDDs.
    pub fn add_reader(&mut self, reader: RddId, shuffles: &[RddId], cached: &[RddId]) {
        for &shuffle in shuffles {
            let shuffle = self.get(shuffle);
            shuffle.readers.insert(reader);
            shuffle.cached_by_readers.extend(cached);
        }
    }

    /// Notes a shuffle with this number of `maps`, whose stage `reads` others, unless it is known.
    pub fn register(&mut self, id: RddId, maps: usize, reads: &[RddId]) {
        self.0.entry(id).or_insert_with(|| ShuffleStatus {
            outputs: vec![MapOutputSlot::default(); maps],
            missing: maps,
            reads: reads.to_vec(),
            readers: BTreeSet::new(),
            cached_by_readers: BTreeSet::new(),
            changes: 0,
        });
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

    pub fn get(&mut self, id: RddId) -> &mut ShuffleStatus {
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

    pub fn locations(&self, id: RddId) -> Vec<MapOutputLocation> {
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

impl ShuffleStatus {
    pub fn add(
        &mut self,
        partition: usize,
        location: MapOutputLocation,
        digest: u64,
    ) -> MapOutputChange {
        let new =
            MapOutputSlot { location: Some(location), digest: Some(digest), was_computed: true };
        let old = std::mem::replace(&mut self.outputs[partition], new);
        let differs = old.digest.is_some_and(|old| old != digest);
        self.missing -= 1;
        self.changes += u64::from(differs);
        MapOutputChange { is_first: !old.was_computed, differs }
    }

    /// Forgets an output if it `is_lost`, and says where it was.
    pub fn lose_if(
        &mut self,
        partition: usize,
        is_lost: impl Fn(&MapOutputLocation) -> bool,
    ) -> Option<MapOutputLocation> {
        let location = self.outputs[partition].location.take_if(|location| is_lost(location))?;
        self.missing += 1;
        Some(location)
    }

    /// Forgets all outputs, and that anyone has read them. Says where they were.
    pub fn invalidate(&mut self) -> Vec<MapOutputLocation> {
        self.outputs.iter_mut().for_each(|slot| slot.digest = None);
        (0..self.outputs.len()).filter_map(|partition| self.lose_if(partition, |_| true)).collect()
    }
}
