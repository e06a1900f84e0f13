//! What an executor keeps between tasks: map outputs and cached partitions, in memory or on disk.

pub(crate) mod cache;
mod owned_dir;
mod run;
mod run_writer;
mod scratch;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;
use vonk_events::{RddId, TaskId};

pub(crate) use owned_dir::OwnedDir;
pub(crate) use run::Run;
pub(crate) use run_writer::{BLOCK, Medium, RunWriter};
pub use scratch::Scratch;
pub(crate) use scratch::ScratchFile;

use crate::Result;
use crate::memory::{Budget, Reservation};

/// One executor's memory, scratch folder, and the data in them.
pub(crate) struct Store {
    pub budget: Budget,
    pub scratch: Arc<Scratch>,
    pub cache: cache::Cache,
    /// By shuffle and by the task that wrote them.
    outputs: RwLock<HashMap<RddId, HashMap<TaskId, Arc<Run>>>>,
}

impl Store {
    pub fn new(budget: Budget, scratch: Arc<Scratch>) -> Self {
        Self { budget, scratch, cache: cache::Cache::default(), outputs: RwLock::default() }
    }

    pub fn put_output(&self, shuffle: RddId, task: TaskId, run: Arc<Run>) {
        self.outputs.write().entry(shuffle).or_default().insert(task, run);
    }

    pub fn output(&self, shuffle: RddId, task: TaskId) -> Option<Arc<Run>> {
        self.outputs.read().get(&shuffle)?.get(&task).cloned()
    }

    pub fn discard_output(&self, shuffle: RddId, task: TaskId) {
        self.outputs.write().get_mut(&shuffle).map(|outputs| outputs.remove(&task));
    }

    /// Frees whatever is kept for this node of the lineage.
    pub fn release(&self, node: RddId) {
        let outputs = self.outputs.write().remove(&node);
        drop(outputs);
        self.cache.retain(|rdd| rdd != node);
    }

    pub fn clear(&self) {
        self.outputs.write().clear();
        self.cache.retain(|_| false);
    }

    /// Grows `reservation` for a partition of `rdd`, at the cost of other data if need be.
    ///
    /// Shuffle output goes to disk first, since reading it back is cheap. Then other RDDs leave
    /// the cache. An RDD never evicts itself, or a scan of it would find nothing cached.
    fn make_room(&self, reservation: &mut Reservation, bytes: usize, rdd: RddId) -> Result<bool> {
        if reservation.bytes() + bytes > self.budget.pool.capacity() {
            return Ok(false);
        }
        while !reservation.try_grow(bytes) {
            let in_memory = |run: &&Arc<Run>| run.memory_bytes() > 0;
            let output =
                self.outputs.read().values().flat_map(HashMap::values).find(in_memory).cloned();
            match output {
                Some(run) => run.move_to_disk(&self.scratch)?,
                None if self.cache.evict_one(rdd, self)? => {}
                None => return Ok(false),
            }
        }
        Ok(true)
    }
}
