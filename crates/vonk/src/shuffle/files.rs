//! The map outputs on one machine's disk, for its own executors and for those of other nodes.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use vonk_events::ExecutorId;

use super::MapOutputLocation;
use crate::storage::Run;
use crate::{Result, codec};

/// The files that a machine's executors have written under its scratch folder.
pub struct MapOutputFiles {
    root: PathBuf,
    opened: Mutex<HashMap<MapOutputLocation, Arc<Run>>>,
}

/// Blocks of several outputs, in that order and as far as the limits allow.
#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    pub wanted: Vec<OutputRequest>,
    /// Limits in bytes, for one output and for all. The block that passes a limit is still sent.
    pub each: usize,
    pub all: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct OutputRequest {
    pub location: MapOutputLocation,
    pub segments: RangeInclusive<usize>,
    /// How many of their blocks have been sent before.
    pub skipped: usize,
}

/// What there is of each wanted output, up to the one that passed the limit.
pub(super) type Reply<Block = Bytes> = Vec<Result<FetchedBlocks<Block>>>;

#[derive(Serialize, Deserialize)]
pub(super) struct FetchedBlocks<Block = Bytes> {
    /// The blocks, each with its segment.
    pub blocks: Vec<(usize, Block)>,
    pub is_last: bool,
}

fn map_blocks<A, B>(reply: Reply<A>, mut change: impl FnMut(A) -> B) -> Reply<B> {
    let mut piece = |FetchedBlocks { blocks, is_last }: FetchedBlocks<A>| {
        let blocks = blocks.into_iter().map(|(segment, block)| (segment, change(block))).collect();
        FetchedBlocks { blocks, is_last }
    };
    reply.into_iter().map(|own| own.map(&mut piece)).collect()
}

/// A reply is sent as its blocks, then itself with their lengths in their place, then the length
/// of that. So neither side copies a block to encode or decode it.
fn encode(reply: Reply) -> Result<Vec<Bytes>> {
    let mut parts = Vec::new();
    let outline = map_blocks(reply, |block| {
        parts.push(block.clone());
        block.len()
    });
    let mut outline = codec::to_bytes(&outline)?;
    outline.extend((outline.len() as u64).to_le_bytes());
    parts.push(outline.into());
    Ok(parts)
}

pub(super) fn decode(mut bytes: Bytes) -> Result<Reply> {
    let length = bytes.split_off(bytes.len() - size_of::<u64>()).get_u64_le() as usize;
    let outline = codec::from_bytes(bytes.split_off(bytes.len() - length))?;
    Ok(map_blocks(outline, |length| bytes.split_to(length)))
}

impl MapOutputFiles {
    /// `root` holds a folder for each executor.
    pub fn new(root: PathBuf) -> Self {
        Self { root, opened: Mutex::default() }
    }

    /// Where an executor keeps its files.
    pub fn folder(&self, executor: ExecutorId) -> PathBuf {
        self.root.join(format!("executor-{executor}"))
    }

    /// Frees the files of an executor that has died.
    pub fn remove(&self, executor: ExecutorId) {
        let _ = std::fs::remove_dir_all(self.folder(executor));
    }

    pub(super) fn path(&self, location: MapOutputLocation) -> PathBuf {
        self.folder(location.executor).join(format!("map-{}", location.task))
    }

    pub(super) fn open(&self, location: MapOutputLocation) -> Result<Arc<Run>> {
        if let Some(run) = self.opened.lock().get(&location) {
            return Ok(run.clone());
        }
        let run = Arc::new(Run::open(self.path(location))?);
        let mut opened = self.opened.lock();
        // Writers remove their files, and tell no one. The indexes of such files go when room runs out.
        if opened.len() == opened.capacity() {
            opened.retain(|&location, _| self.path(location).exists());
            let kept = opened.len();
            opened.reserve(kept);
        }
        opened.insert(location, run.clone());
        Ok(run)
    }

    /// Answers a request from an executor on another node, in parts to send one after another.
    pub fn serve(&self, request: Bytes) -> Result<Vec<Bytes>> {
        let Request { wanted, each, mut all } = codec::from_bytes(request)?;
        let mut reply = Reply::new();
        for wanted in wanted {
            let piece = self.read(wanted, each.min(all));
            let blocks = piece.iter().flat_map(|piece| &piece.blocks);
            all = all.saturating_sub(blocks.map(|(_, block)| block.len()).sum());
            reply.push(piece);
            if all == 0 {
                break;
            }
        }
        encode(reply)
    }

    fn read(
        &self,
        OutputRequest { location, segments, skipped }: OutputRequest,
        limit: usize,
    ) -> Result<FetchedBlocks> {
        let run = self.open(location)?;
        let mut rest = run.positions(segments);
        rest.start += skipped;
        let mut blocks = Vec::new();
        let mut bytes = 0;
        while bytes < limit.max(1)
            && let Some(position) = rest.next()
        {
            let (segment, block) = run.block(position)?;
            bytes += block.len();
            blocks.push((segment, block));
        }
        Ok(FetchedBlocks { blocks, is_last: rest.is_empty() })
    }
}
