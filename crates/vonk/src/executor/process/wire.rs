//! The protocol between the driver and an executor process: encoded messages, each after its length.

use std::io::{self, Read, Write};
use std::path::PathBuf;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use vonk_events::{ExecutorId, TaskId, TaskInfo};

use crate::closure::{Code, HandleId};
use crate::executor::{Order, TaskReport};
use crate::{Error, codec};

/// The first message each way. It is all that is read from an executor of another build.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Build(pub u64, pub u64);

/// The second message to an executor.
#[derive(Serialize, Deserialize)]
pub(super) struct Setup {
    pub executor: ExecutorId,
    pub cores: usize,
    pub memory: usize,
    pub scratch_root: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub(super) enum ToExecutor {
    /// A handle's value. Its parts have been defined before.
    Define {
        id: HandleId,
        bytes: Bytes,
        parts: Vec<HandleId>,
        code: Vec<Code>,
    },
    /// The driver no longer has these handles.
    Forget(Vec<HandleId>),
    Order(Order<ShippedTask>),
}

/// A [`TaskSpec`](crate::executor::TaskSpec), with ids for its handles.
#[derive(Serialize, Deserialize)]
pub(super) struct ShippedTask {
    pub info: TaskInfo,
    pub pipeline: HandleId,
    pub inputs: HandleId,
    pub properties: HandleId,
    pub slices: Vec<((usize, usize), HandleId)>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum ToDriver {
    Ended(Box<TaskReport>),
    /// Something that the task needs could not be decoded.
    Refused(TaskId, Error),
}

pub(super) fn send(socket: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let bytes = codec::to_bytes(message).map_err(io::Error::other)?;
    socket.write_all(&(bytes.len() as u64).to_le_bytes())?;
    socket.write_all(&bytes)
}

pub(super) fn receive<T: DeserializeOwned>(socket: &mut impl Read) -> io::Result<T> {
    let mut length = [0; 8];
    socket.read_exact(&mut length)?;
    // The buffer grows with what arrives, since a stranger's length may be anything.
    let mut bytes = Vec::new();
    socket.take(u64::from_le_bytes(length)).read_to_end(&mut bytes)?;
    codec::from_bytes(bytes).map_err(io::Error::other)
}

impl<T> Order<T> {
    /// The task to launch, or else the same order for another form of task.
    pub(super) fn into_task<U>(self) -> Result<T, Order<U>> {
        match self {
            Self::Launch(task) => Ok(task),
            Self::Kill(task) => Err(Order::Kill(task)),
            Self::Release(node) => Err(Order::Release(node)),
            Self::Uncache { rdd, partition } => Err(Order::Uncache { rdd, partition }),
            Self::Discard { shuffle, task } => Err(Order::Discard { shuffle, task }),
        }
    }
}
