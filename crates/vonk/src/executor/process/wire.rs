//! The protocol between the driver and an executor process: encoded messages, each after its length.

use std::io::{self, Read, Write};
use std::os::fd::RawFd;
use std::path::{Path, PathBuf};

use bytes::{Bytes, BytesMut};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use vonk_events::{ExecutorId, TaskId, TaskInfo};

use crate::closure::{Code, HandleId};
use crate::executor::witness::{Hashes, Witness};
use crate::executor::{NodeId, Order, Report, TaskReport};
use crate::{Error, codec};

const LENGTH: usize = size_of::<u64>();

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
pub(in crate::executor) struct Setup {
    pub executor: ExecutorId,
    pub node: NodeId,
    pub cores: usize,
    pub memory: usize,
    /// The scratch folder of its machine.
    pub root: PathBuf,
    /// The sockets that it has inherited for fetching from other nodes.
    pub lines: Vec<RawFd>,
}

#[derive(Serialize, Deserialize)]
pub(in crate::executor) enum ToExecutor {
    /// A handle's value. Its parts have been defined before.
    Define {
        id: HandleId,
        contents: Contents,
        parts: Vec<HandleId>,
        code: Vec<Code>,
    },
    /// The driver no longer has these handles.
    Forget(Vec<HandleId>),
    Order(Order<ShippedTask>),
}

#[derive(Serialize, Deserialize)]
pub(in crate::executor) enum Contents {
    Inline(Bytes),
    /// In the shared folder, at [`value_path`].
    Shared,
}

pub(super) fn value_path(shared: &Path, id: HandleId) -> PathBuf {
    shared.join(format!("value-{id}"))
}

/// A [`TaskSpec`](crate::executor::TaskSpec), with ids for its handles.
#[derive(Serialize, Deserialize)]
pub(in crate::executor) struct ShippedTask {
    pub info: TaskInfo,
    pub pipeline: HandleId,
    pub inputs: HandleId,
    pub properties: HandleId,
    pub slices: Vec<((usize, usize), HandleId)>,
}

#[derive(Serialize, Deserialize)]
pub(in crate::executor) enum ToDriver {
    Ended(Box<TaskReport>, Vec<Witness>),
    /// Something that the task needs could not be decoded.
    Refused(TaskId, Error),
}

impl ToDriver {
    pub fn into_report(self, hashes: &Hashes) -> Report {
        match self {
            Self::Ended(ended, witnesses) => match hashes.compare(witnesses) {
                Ok(()) => Report::TaskEnded(*ended),
                Err(cause) => Report::TaskRefused(ended.task, cause),
            },
            Self::Refused(task, cause) => Report::TaskRefused(task, cause),
        }
    }
}

pub(in crate::executor) fn send(out: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    send_frame(out, &codec::to_bytes(message).map_err(io::Error::other)?)
}

pub(super) fn receive<T: DeserializeOwned>(from: &mut impl Read) -> io::Result<T> {
    codec::from_bytes(receive_frame(from)?).map_err(io::Error::other)
}

pub(in crate::executor) fn send_frame(out: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    out.write_all(&(bytes.len() as u64).to_le_bytes())?;
    out.write_all(bytes)
}

pub(in crate::executor) fn receive_frame(mut from: impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; LENGTH];
    from.read_exact(&mut length)?;
    // Past this, the buffer grows with what arrives, since a stranger's length may be anything.
    let length = u64::from_le_bytes(length);
    let mut bytes = Vec::with_capacity(length.min(8 << 20) as usize);
    let is_whole = from.take(length).read_to_end(&mut bytes)? as u64 == length;
    if is_whole { Ok(bytes) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

/// Takes the first frame from `bytes`, if all of it is there.
pub(in crate::executor) fn split_frame(bytes: &mut BytesMut) -> Option<Bytes> {
    let (length, rest) = bytes.split_first_chunk()?;
    let length = rest.get(..u64::from_le_bytes(*length) as usize)?.len();
    Some(bytes.split_to(LENGTH + length).freeze().slice(LENGTH..))
}

impl<T> Order<T> {
    /// The task to launch, or else the same order for another form of task.
    pub(in crate::executor) fn into_task<U>(self) -> Result<T, Order<U>> {
        match self {
            Self::Launch(task) => Ok(task),
            Self::Kill(task) => Err(Order::Kill(task)),
            Self::Release(node) => Err(Order::Release(node)),
            Self::Uncache { rdd, partition } => Err(Order::Uncache { rdd, partition }),
            Self::Discard { shuffle, task } => Err(Order::Discard { shuffle, task }),
        }
    }
}
