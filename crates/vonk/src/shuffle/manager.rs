//! The map outputs that one executor has written, and its access to those of others.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;
use vonk_events::{RddId, TaskId, TaskInfo};

use super::{FetchSockets, MapOutputFiles, MapOutputLocation, MapStatus, NodeId};
use crate::storage::{Medium, Run, RunWriter, Storage};
use crate::{Error, Result};

pub(crate) struct ShuffleManager {
    pub(super) storage: Arc<Storage>,
    /// `None` for the only executor, inside the driver. Its outputs may then stay in memory.
    pub(super) peers: Option<ShufflePeers>,
    /// The outputs, by shuffle and by the task that wrote them.
    outputs: RwLock<HashMap<RddId, HashMap<TaskId, Arc<Run>>>>,
}

/// How an executor process reaches the outputs of others.
pub(crate) struct ShufflePeers {
    pub node: NodeId,
    pub files: MapOutputFiles,
    pub sockets: FetchSockets,
}

impl ShuffleManager {
    pub fn new(storage: Arc<Storage>, peers: Option<ShufflePeers>) -> Self {
        Self { storage, peers, outputs: RwLock::default() }
    }

    /// A writer for one task's map output.
    pub fn writer(&self, segments: usize) -> RunWriter {
        let medium = if self.peers.is_some() { Medium::Disk } else { Medium::Pool };
        RunWriter::new(&self.storage, medium, segments, self.storage.budget.task_share / 4)
    }

    /// Keeps the output of `task`, where the other executors can find it too.
    pub fn register(&self, shuffle: RddId, task: &TaskInfo, run: Arc<Run>) -> Result<MapStatus> {
        let node = self.peers.as_ref().map_or(0, |peers| peers.node);
        if let Some(peers) = &self.peers {
            let location = MapOutputLocation { node, executor: task.executor, task: task.id };
            run.publish(peers.files.path(location), &self.storage.scratch)?;
        }
        let status = MapStatus { node, digest: run.digest() };
        self.outputs.write().entry(shuffle).or_default().insert(task.id, run);
        Ok(status)
    }

    /// The output at `location`, or `None` if that is on another node.
    pub(super) fn open_local(
        &self,
        shuffle: RddId,
        location: MapOutputLocation,
    ) -> Result<Option<Arc<Run>>> {
        let own =
            self.outputs.read().get(&shuffle).and_then(|all| all.get(&location.task).cloned());
        match (own, &self.peers) {
            (Some(own), _) => Ok(Some(own)),
            (None, None) => Err(Error::invalid("it has been discarded")),
            (None, Some(peers)) => {
                (peers.node == location.node).then(|| peers.files.open(location)).transpose()
            }
        }
    }

    /// Moves one output from memory to disk, and says whether there was any.
    pub fn spill_one(&self) -> Result<bool> {
        let in_memory = |run: &&Arc<Run>| run.memory_bytes() > 0;
        let output =
            self.outputs.read().values().flat_map(HashMap::values).find(in_memory).cloned();
        output.map_or(Ok(false), |run| run.move_to_disk(&self.storage.scratch).map(|()| true))
    }

    pub fn discard(&self, shuffle: RddId, task: TaskId) {
        self.outputs.write().get_mut(&shuffle).map(|outputs| outputs.remove(&task));
    }

    pub fn release(&self, shuffle: RddId) {
        // The files are removed after the lock has been released.
        let _outputs = self.outputs.write().remove(&shuffle);
    }

    pub fn clear(&self) {
        self.outputs.write().clear();
    }
}
