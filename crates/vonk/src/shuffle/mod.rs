//! Map output: writing it, keeping it, locating it, fetching it and reading it.
//!
//! A map task writes one [`Run`](crate::storage::Run), with a segment for each reducer. Its
//! executor's [`ShuffleManager`] keeps that, and the driver's [`MapOutputTracker`] knows where.
//! Nothing here knows of keys; `keyed` decides what goes in which segment.

mod fetcher;
mod files;
mod manager;
mod reader;
mod tracker;
mod writer;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use vonk_events::{ExecutorId, RddId, TaskId};

pub(crate) use fetcher::FetchSockets;
pub use files::MapOutputFiles;
pub(crate) use manager::{ShuffleManager, ShufflePeers};
pub(crate) use reader::{ReadOrder, ShuffleReader};
pub(crate) use tracker::MapOutputTracker;
pub(crate) use writer::{write_in_turn, write_one_each, write_partitioned};

/// Names a machine's scratch folder. A node that comes back after it was lost has a new one.
pub(crate) type NodeId = u32;

/// Where one map task's output is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct MapOutputLocation {
    pub node: NodeId,
    pub executor: ExecutorId,
    pub task: TaskId,
}

/// What a map task tells the driver of its output.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct MapStatus {
    pub node: NodeId,
    /// Equal digests mean equal contents.
    pub digest: u64,
}

/// For each shuffle that a stage reads, where each map output is.
pub(crate) type ShuffleInputs = HashMap<RddId, Vec<MapOutputLocation>>;
