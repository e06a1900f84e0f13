//! A run: encoded rows in numbered segments, in memory or in one file.
//!
//! Map outputs, spills, large groups and cached partitions on disk are all runs. In a map output,
//! each reducer has a segment.

use std::fs::{File, OpenOptions};
use std::hash::BuildHasher;
use std::io::Write;
use std::ops::{Range, RangeInclusive};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::RwLock;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Scratch, ScratchFile};
use crate::codec::{self, Blocks, Decoder};
use crate::error::IoContext;
use crate::memory::Reservation;
use crate::stream::Stream;
use crate::{Error, Result};

pub(crate) struct Run {
    /// Sorted by segment, and within one in the order of writing. An empty segment has no entry.
    index: Vec<Block>,
    place: RwLock<RunData>,
}

#[derive(Clone, Copy, Hash, Serialize, Deserialize)]
pub(super) struct Block(pub Segment, pub Offset, pub Length, pub Checksum);

type Segment = u32;
type Offset = u64;
type Length = u64;
type Checksum = u32;

pub(super) enum RunData {
    Memory(Bytes, Reservation),
    Disk(ScratchFile),
    /// A file of another executor's.
    Published(PathBuf),
}

/// A published file ends with its index, and then that index's offset and checksum.
const FOOTER: usize = size_of::<Offset>() + size_of::<Checksum>();

impl Run {
    pub(super) fn new(mut index: Vec<Block>, place: RunData) -> Self {
        index.sort_by_key(|&Block(segment, ..)| segment);
        index.shrink_to_fit();
        Self { index, place: RwLock::new(place) }
    }

    pub fn bytes(&self) -> u64 {
        self.index.iter().map(|&Block(_, _, length, _)| length).sum()
    }

    pub fn memory_bytes(&self) -> usize {
        match &*self.place.read() {
            RunData::Memory(_, reservation) => reservation.bytes(),
            RunData::Disk(_) | RunData::Published(_) => 0,
        }
    }

    /// Equal for runs with the same contents. It shows whether a recomputed output has changed.
    pub fn digest(&self) -> u64 {
        foldhash::quality::FixedState::default().hash_one(&self.index)
    }

    /// The blocks of one segment.
    pub fn blocks(self: Arc<Self>, segment: usize) -> impl Iterator<Item = Result<Bytes>> {
        self.positions(segment..=segment).map(move |position| Ok(self.block(position)?.1))
    }

    /// The places in the index of the blocks of `segments`.
    pub fn positions(&self, segments: RangeInclusive<usize>) -> Range<usize> {
        let before = |segment| self.index.partition_point(|block| (block.0 as usize) < segment);
        before(*segments.start())..before(segments.end() + 1)
    }

    /// The block at `position`, and its segment.
    pub fn block(&self, position: usize) -> Result<(usize, Bytes)> {
        let block = self.index[position];
        Ok((block.0 as usize, self.read(block)?))
    }

    /// The rows of one segment.
    pub fn rows<T: DeserializeOwned + 'static>(self: Arc<Self>, segment: usize) -> Stream<T> {
        Stream::decode(Box::new(self.blocks(segment)))
    }

    fn read(&self, block: Block) -> Result<Bytes> {
        let Block(_, offset, length, _) = block;
        match &*self.place.read() {
            RunData::Memory(bytes, _) => {
                Ok(bytes.slice(offset as usize..(offset + length) as usize))
            }
            RunData::Disk(ScratchFile { path, .. }) | RunData::Published(path) => {
                read_checked(&File::open(path).doing("open", path)?, path, block)
            }
        }
    }

    pub fn move_to_disk(&self, scratch: &Arc<Scratch>) -> Result<()> {
        let mut place = self.place.write();
        if let RunData::Memory(bytes, _) = &*place {
            let (owner, mut file) = scratch.create_file()?;
            file.write_all(bytes).doing("write", &owner.path)?;
            *place = RunData::Disk(owner);
        }
        Ok(())
    }

    /// Makes the run a file at `path`, which other processes can [`open`](Self::open).
    pub fn publish(&self, path: PathBuf, scratch: &Arc<Scratch>) -> Result<()> {
        self.move_to_disk(scratch)?;
        let RunData::Disk(owner) = &mut *self.place.write() else { return Ok(()) };
        let mut tail = codec::to_bytes(&self.index)?;
        let checksum = crc32fast::hash(&tail);
        tail.extend(self.bytes().to_le_bytes().into_iter().chain(checksum.to_le_bytes()));
        let file = OpenOptions::new().append(true).open(&owner.path);
        file.and_then(|mut file| file.write_all(&tail)).doing("write", &owner.path)?;
        std::fs::rename(&owner.path, &path).doing("publish", &path)?;
        owner.path = path;
        Ok(())
    }

    pub fn open(path: PathBuf) -> Result<Self> {
        let file = File::open(&path).doing("open", &path)?;
        let end = file.metadata().doing("read", &path)?.len().saturating_sub(FOOTER as u64);
        let mut footer = [0; FOOTER];
        file.read_exact_at(&mut footer, end).doing("read", &path)?;
        let [offset @ .., a, b, c, d] = footer;
        let offset = u64::from_le_bytes(offset);
        let checksum = u32::from_le_bytes([a, b, c, d]);
        let length = end.checked_sub(offset).ok_or_else(|| damaged(&path))?;
        let index = read_checked(&file, &path, Block(0, offset, length, checksum))?;
        Ok(Self::new(codec::from_bytes(index)?, RunData::Published(path)))
    }
}

fn read_checked(file: &File, path: &Path, Block(_, offset, length, sum): Block) -> Result<Bytes> {
    let mut bytes = vec![0; length as usize];
    file.read_exact_at(&mut bytes, offset).doing("read", path)?;
    if crc32fast::hash(&bytes) == sum { Ok(bytes.into()) } else { Err(damaged(path)) }
}

fn damaged(path: &Path) -> Error {
    Error::io("read", path, "a block fails its checksum")
}

impl<T: DeserializeOwned + 'static> Stream<T> {
    pub(crate) fn decode(blocks: Blocks) -> Self {
        let mut decoder = Decoder::new(blocks);
        Self::new(move |batch, want| decoder.read_batch(batch, want))
    }
}
