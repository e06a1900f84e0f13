//! Fetches map outputs from other nodes: many ranges in one call, all nodes at once, and no more
//! ahead of the reader than a part of the task's memory. Spark's is `ShuffleBlockFetcherIterator`.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io::{self, BufWriter, Write};
use std::ops::RangeInclusive;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;

use super::files::{self, FetchedBlocks, OutputRequest, Reply, Request};
use super::{MapOutputLocation, NodeId, ReadOrder, ShuffleManager};
use crate::codec::frames;
use crate::storage::BLOCK;
use crate::{Error, Result};

const LARGEST_REPLY: usize = 4 << 20;
const MOST_RANGES: usize = 1024;

/// Sockets to the actor that hosts this executor, one for each core. The actor passes requests to
/// the nodes that they name.
pub(crate) struct FetchSockets(pub Mutex<Vec<UnixStream>>);

impl FetchSockets {
    fn ask(&self, requests: &[(NodeId, Request)]) -> io::Result<Vec<Result<Reply>>> {
        let socket = self.0.lock().pop().ok_or(io::ErrorKind::NotConnected)?;
        let mut out = BufWriter::new(&socket);
        for (node, request) in requests {
            frames::send_frame(&mut out, &node.to_le_bytes())?;
            frames::send(&mut out, request)?;
        }
        out.flush()?;
        drop(out);
        let reply = |_| {
            let failure = frames::receive_frame(&socket)?;
            let reply = frames::receive_frame(&socket)?;
            Ok(match failure.is_empty() {
                true => files::decode(reply.into()),
                false => Err(Error::Executor(String::from_utf8_lossy(&failure).into())),
            })
        };
        let replies = requests.iter().map(reply).collect::<io::Result<_>>()?;
        self.0.lock().push(socket);
        Ok(replies)
    }
}

pub(super) struct Fetcher {
    manager: Arc<ShuffleManager>,
    reading: ReadOrder,
    outputs: Vec<RemoteOutput>,
    nodes: BTreeMap<NodeId, RemoteNode>,
}

struct RemoteOutput {
    wanted: OutputRequest,
    arrived: VecDeque<(usize, Bytes)>,
    /// `None` while there is more to fetch.
    end: Option<Result<()>>,
}

#[derive(Default)]
struct RemoteNode {
    outputs: usize,
    /// The node's outputs that have more to fetch, and nothing left to read.
    empty: BTreeSet<usize>,
    unread_bytes: usize,
}

impl Fetcher {
    pub fn new(manager: Arc<ShuffleManager>, reading: ReadOrder) -> Self {
        Self { manager, reading, outputs: Vec::new(), nodes: BTreeMap::new() }
    }

    /// Adds an output to fetch, and gives the number by which to read it.
    pub fn add(&mut self, location: MapOutputLocation, segments: RangeInclusive<usize>) -> usize {
        let number = self.outputs.len();
        let node = self.nodes.entry(location.node).or_default();
        node.outputs += 1;
        node.empty.insert(number);
        let wanted = OutputRequest { location, segments, skipped: 0 };
        self.outputs.push(RemoteOutput { wanted, arrived: VecDeque::new(), end: None });
        number
    }

    /// The next block of output `number`, if that belongs to `segment`.
    pub fn next(&mut self, number: usize, segment: usize) -> Result<Option<Bytes>> {
        if let RemoteOutput { arrived, end: None, .. } = &self.outputs[number]
            && arrived.is_empty()
        {
            self.fetch_for(number)?;
        }
        let RemoteOutput { wanted, arrived, end } = &mut self.outputs[number];
        end.clone().transpose()?;
        if arrived.front().is_none_or(|(own, _)| *own != segment) {
            return Ok(None);
        }
        let (_, block) = arrived.pop_front().expect("it was just seen");
        let node = self.nodes.get_mut(&wanted.location.node).expect("it was added");
        node.unread_bytes -= block.len();
        if arrived.is_empty() && end.is_none() {
            node.empty.insert(number);
        }
        Ok(Some(block))
    }

    /// Asks the node of the `needed` output, and any other of which nothing is left to read.
    fn fetch_for(&mut self, needed: usize) -> Result<()> {
        let budget = self.manager.storage.budget.task_share / 4;
        let share = (budget / self.nodes.len()).clamp(BLOCK, LARGEST_REPLY);
        let mut requests = Vec::new();
        let mut asked = Vec::new();
        for (&id, node) in &self.nodes {
            let first = node.empty.contains(&needed).then_some(needed);
            if first.is_none() && (node.unread_bytes > 0 || node.empty.is_empty()) {
                continue;
            }
            let others = node.empty.iter().copied().filter(|&number| number != needed);
            let numbers: Vec<_> = first.into_iter().chain(others).take(MOST_RANGES).collect();
            let wanted =
                numbers.iter().map(|&number| self.outputs[number].wanted.clone()).collect();
            let each = if self.reading == ReadOrder::InTurn { share } else { share / node.outputs };
            let all = share.saturating_sub(node.unread_bytes);
            requests.push((id, Request { wanted, each, all }));
            asked.push(numbers);
        }

        let sockets =
            &self.manager.peers.as_ref().expect("only a process has remote peers").sockets;
        let replies = sockets.ask(&requests).map_err(|error| Error::Executor(error.to_string()))?;
        for (numbers, reply) in asked.into_iter().zip(replies) {
            let failed = |error: Error| numbers.iter().map(|_| Err(error.clone())).collect();
            for (piece, &number) in reply.unwrap_or_else(failed).into_iter().zip(&numbers) {
                self.receive(number, piece);
            }
        }
        Ok(())
    }

    fn receive(&mut self, number: usize, piece: Result<FetchedBlocks>) {
        let output = &mut self.outputs[number];
        let node = self.nodes.get_mut(&output.wanted.location.node).expect("it was added");
        node.empty.remove(&number);
        match piece {
            Ok(FetchedBlocks { blocks, is_last }) => {
                node.unread_bytes += blocks.iter().map(|(_, block)| block.len()).sum::<usize>();
                output.wanted.skipped += blocks.len();
                (output.arrived, output.end) = (blocks.into(), is_last.then_some(Ok(())));
            }
            Err(error) => output.end = Some(Err(error)),
        }
    }
}
