//! Reading map outputs, which may be in this process, on this machine, or on another node.

use std::cell::RefCell;
use std::ops::RangeInclusive;
use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use vonk_events::RddId;

use super::fetcher::Fetcher;
use super::{MapOutputLocation, ShuffleManager};
use crate::Result;
use crate::error::LostBlock;
use crate::storage::Run;
use crate::stream::Stream;

/// Reads the map outputs of one shuffle, for one task.
pub(crate) struct ShuffleReader<'a> {
    pub manager: &'a Arc<ShuffleManager>,
    pub shuffle: RddId,
    /// The location of each map task's output.
    pub locations: &'a [MapOutputLocation],
    pub on_block: BlockHook,
}

/// A function that is told each block's length. Its error, such as a cancellation, ends the reading.
type BlockHook = Rc<dyn Fn(usize) -> Result<()>>;

/// How several outputs will be read, which decides what to fetch ahead.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ReadOrder {
    InTurn,
    SideBySide,
}

/// Some segments of one map task's output. They can be read once, in order.
#[derive(Clone)]
pub(crate) struct MapOutput {
    source: BlockSource,
    origin: LostBlock,
    on_block: BlockHook,
}

#[derive(Clone)]
enum BlockSource {
    Local(Arc<Run>),
    /// The fetcher, and the number by which it knows this output.
    Remote(Rc<RefCell<Fetcher>>, usize),
}

impl ShuffleReader<'_> {
    /// The rows in one segment of every output, in map order.
    pub fn rows<T: DeserializeOwned + 'static>(&self, segment: usize) -> Result<Stream<T>> {
        let blocks =
            self.open_all(segment)?.into_iter().flat_map(move |output| output.blocks(segment));
        Ok(Stream::decode(Box::new(blocks)))
    }

    /// One segment of every output, to read in map order.
    pub fn open_all(&self, segment: usize) -> Result<Vec<MapOutput>> {
        self.open((0..self.locations.len()).map(|map| (map, segment..=segment)), ReadOrder::InTurn)
    }

    /// For each of `wanted`, those segments of that map task's output.
    pub fn open(
        &self,
        wanted: impl Iterator<Item = (usize, RangeInclusive<usize>)>,
        order: ReadOrder,
    ) -> Result<Vec<MapOutput>> {
        let fetcher = Rc::new(RefCell::new(Fetcher::new(self.manager.clone(), order)));
        let open = |(partition, segments)| {
            let location: MapOutputLocation = self.locations[partition];
            let origin = LostBlock { rdd: self.shuffle, partition, writer: Some(location.task) };
            let source =
                match self.manager.open_local(self.shuffle, location).map_err(origin.blame())? {
                    Some(run) => BlockSource::Local(run),
                    None => BlockSource::Remote(
                        fetcher.clone(),
                        fetcher.borrow_mut().add(location, segments),
                    ),
                };
            Ok(MapOutput { source, origin, on_block: self.on_block.clone() })
        };
        wanted.map(open).collect()
    }
}

impl MapOutput {
    fn blocks(self, segment: usize) -> impl Iterator<Item = Result<Bytes>> {
        let (local, remote) = match self.source {
            BlockSource::Local(run) => (Some(run.blocks(segment)), None),
            BlockSource::Remote(fetcher, number) => {
                let next = move || fetcher.borrow_mut().next(number, segment).transpose();
                (None, Some(std::iter::from_fn(next)))
            }
        };
        local.into_iter().flatten().chain(remote.into_iter().flatten()).map(move |block| {
            (self.on_block)(block.as_ref().map_or(0, Bytes::len))?;
            block.map_err(self.origin.blame())
        })
    }

    pub fn rows<T: DeserializeOwned + 'static>(&self, segment: usize) -> Stream<T> {
        Stream::decode(Box::new(self.clone().blocks(segment)))
    }
}
