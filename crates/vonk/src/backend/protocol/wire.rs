//! The messages between the driver and an executor process, each of which is sent as one frame.

use std::os::fd::RawFd;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use vonk_events::{ExecutorId, TaskId, TaskInfo};

use super::{ExecutorCommand, ExecutorReport};
use crate::Error;
use crate::closure::{Code, HandleId};
use crate::shuffle::NodeId;
use crate::task::{HashProbe, KnownHashes, TaskReport};

/// The first message each way. It is all that is read from an executor of another build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Build(pub u64, pub u64);

impl std::fmt::Display for Build {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:x}-{:x}", self.0, self.1)
    }
}

/// The second message to an executor.
#[derive(Serialize, Deserialize)]
pub(in crate::backend) struct Setup {
    pub executor: ExecutorId,
    pub node: NodeId,
    pub cores: usize,
    pub memory: usize,
    /// The scratch folder of the executor's machine.
    pub root: PathBuf,
    /// The sockets that the executor has inherited for fetching from other nodes.
    pub lines: Vec<RawFd>,
}

#[derive(Serialize, Deserialize)]
pub(in crate::backend) enum ToExecutor {
    /// A handle's value. Its parts have been defined before.
    Define {
        id: HandleId,
        contents: Contents,
        parts: Vec<HandleId>,
        code: Vec<Code>,
    },
    /// The driver no longer has these handles.
    Forget(Vec<HandleId>),
    ExecutorCommand(ExecutorCommand<ShippedTask>),
}

#[derive(Serialize, Deserialize)]
pub(in crate::backend) enum Contents {
    Inline(Bytes),
    /// In the shared folder, at [`value_path`].
    Shared,
}

pub(in crate::backend) fn value_path(shared: &Path, id: HandleId) -> PathBuf {
    shared.join(format!("value-{id}"))
}

/// A [`TaskSpec`](crate::task::TaskSpec), with ids for its handles.
#[derive(Serialize, Deserialize)]
pub(in crate::backend) struct ShippedTask {
    pub info: TaskInfo,
    pub pipeline: HandleId,
    pub inputs: HandleId,
    pub properties: HandleId,
    pub slices: Vec<((usize, usize), HandleId)>,
}

#[derive(Serialize, Deserialize)]
pub(in crate::backend) enum ToDriver {
    Ended(Box<TaskReport>, Vec<HashProbe>),
    /// Something that the task needs could not be decoded.
    Refused(TaskId, Error),
}

impl ToDriver {
    pub fn into_report(self, hashes: &KnownHashes) -> ExecutorReport {
        match self {
            Self::Ended(ended, probes) => match hashes.compare(probes) {
                Ok(()) => ExecutorReport::TaskEnded(*ended),
                Err(cause) => ExecutorReport::TaskRefused(ended.task, cause),
            },
            Self::Refused(task, cause) => ExecutorReport::TaskRefused(task, cause),
        }
    }
}

impl<T> ExecutorCommand<T> {
    /// The task to launch, or else the same order for another form of task.
    pub(in crate::backend) fn into_task<U>(self) -> Result<T, ExecutorCommand<U>> {
        match self {
            Self::Launch(task) => Ok(task),
            Self::Kill(task) => Err(ExecutorCommand::Kill(task)),
            Self::Release(node) => Err(ExecutorCommand::Release(node)),
            Self::Uncache { rdd, partition } => Err(ExecutorCommand::Uncache { rdd, partition }),
            Self::Discard { shuffle, task } => Err(ExecutorCommand::Discard { shuffle, task }),
        }
    }
}
