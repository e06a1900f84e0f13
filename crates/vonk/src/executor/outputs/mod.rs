//! Reading map outputs, which may be in this process, on this machine, or on another node.

mod fetcher;
mod published;

use std::cell::RefCell;
use std::ops::RangeInclusive;
use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use vonk_events::RddId;

pub(super) use fetcher::Lines;
pub use published::Published;

use self::fetcher::Fetcher;
use super::{Location, NodeId, Part};
use crate::error::LostBlock;
use crate::storage::Run;
use crate::stream::Stream;
use crate::{Error, Result};

/// How an executor process reaches the outputs of others.
pub(super) struct Peers {
    pub node: NodeId,
    pub published: Published,
    pub lines: Lines,
}

/// How several outputs will be read, which decides what to fetch ahead.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reading {
    InTurn,
    SideBySide,
}

/// Some segments of one map task's output. They can be read once, in order.
#[derive(Clone)]
pub(crate) struct MapOutput {
    source: Source,
    origin: LostBlock,
    reader: Part,
}

#[derive(Clone)]
enum Source {
    Here(Arc<Run>),
    /// With its number among what the fetcher has been asked for.
    Remote(Rc<RefCell<Fetcher>>, usize),
}

impl Part {
    /// This partition's segment of every output of shuffle number `shuffle`, in map order.
    pub(crate) fn fetch<T: DeserializeOwned + 'static>(&self, shuffle: usize) -> Result<Stream<T>> {
        let (outputs, segment) = (self.map_outputs(shuffle, self.index())?, self.index());
        let blocks = outputs.into_iter().flat_map(move |output| output.blocks(segment));
        Ok(Stream::decode(Box::new(blocks)))
    }

    /// One segment of every output of this node's shuffle number `shuffle`, to read in map order.
    pub(crate) fn map_outputs(&self, shuffle: usize, segment: usize) -> Result<Vec<MapOutput>> {
        let maps = 0..self.shuffle_input(shuffle).1.len();
        self.open_outputs(shuffle, maps.map(|map| (map, segment..=segment)), Reading::InTurn)
    }

    /// For each of `wanted`, those segments of that map task's output.
    pub(crate) fn open_outputs(
        &self,
        shuffle: usize,
        wanted: impl Iterator<Item = (usize, RangeInclusive<usize>)>,
        reading: Reading,
    ) -> Result<Vec<MapOutput>> {
        let (rdd, locations) = self.shuffle_input(shuffle);
        let fetcher = Rc::new(RefCell::new(Fetcher::new(self.executor().clone(), reading)));
        let open = |(partition, segments)| {
            let location: Location = locations[partition];
            let origin = LostBlock { rdd, partition, writer: Some(location.task) };
            let source = match self.open_here(rdd, location).map_err(origin.blame())? {
                Some(run) => Source::Here(run),
                None => {
                    Source::Remote(fetcher.clone(), fetcher.borrow_mut().add(location, segments))
                }
            };
            Ok(MapOutput { source, origin, reader: self.clone() })
        };
        wanted.map(open).collect()
    }

    /// `None` if it is on another node.
    fn open_here(&self, shuffle: RddId, location: Location) -> Result<Option<Arc<Run>>> {
        match (self.store().output(shuffle, location.task), &self.executor().peers) {
            (Some(own), _) => Ok(Some(own)),
            (None, None) => Err(Error::invalid("it has been discarded")),
            (None, Some(peers)) => {
                (peers.node == location.node).then(|| peers.published.open(location)).transpose()
            }
        }
    }
}

impl MapOutput {
    fn blocks(self, segment: usize) -> impl Iterator<Item = Result<Bytes>> {
        let (here, remote) = match self.source {
            Source::Here(run) => (Some(run.blocks(segment)), None),
            Source::Remote(fetcher, number) => {
                let next = move || fetcher.borrow_mut().next(number, segment).transpose();
                (None, Some(std::iter::from_fn(next)))
            }
        };
        here.into_iter().flatten().chain(remote.into_iter().flatten()).map(move |block| {
            self.reader.check_cancelled()?;
            let block = block.map_err(self.origin.blame())?;
            self.reader.record(|metrics| metrics.shuffle_read_bytes += block.len() as u64);
            Ok(block)
        })
    }

    pub fn rows<T: DeserializeOwned + 'static>(&self, segment: usize) -> Stream<T> {
        Stream::decode(Box::new(self.clone().blocks(segment)))
    }
}
