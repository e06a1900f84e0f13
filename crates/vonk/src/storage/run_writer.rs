//! Writes a [`Run`].

use std::cell::RefCell;
use std::fs::File;
use std::io::Write;
use std::rc::Rc;
use std::sync::Arc;

use serde::Serialize;

use super::run::{Block, RunData};
use super::{Run, Scratch, ScratchFile, Storage};
use crate::Result;
use crate::codec::Encoder;
use crate::error::IoContext;
use crate::memory::Reservation;

/// The usual size of a block.
pub(crate) const BLOCK: usize = 64 << 10;
const SMALLEST_BLOCK: usize = 512;

/// Where a run goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Medium {
    /// In memory while the pool has room, and otherwise on disk.
    Pool,
    Disk,
}

/// Encodes rows into segments. Their blocks are appended as they fill, so nothing needs merging.
pub(crate) struct RunWriter {
    appender: Rc<RefCell<Appender>>,
    encoders: Vec<Encoder<'static>>,
}

impl RunWriter {
    /// A writer whose unfinished blocks take about `buffer_bytes` at most.
    pub fn new(store: &Storage, medium: Medium, segments: usize, buffer_bytes: usize) -> Self {
        let appender = Rc::new(RefCell::new(Appender {
            index: Vec::new(),
            length: 0,
            buffer: Vec::new(),
            reservation: (medium == Medium::Pool).then(|| Reservation::empty(&store.budget.pool)),
            file: None,
            scratch: store.scratch.clone(),
        }));
        let block_size = (buffer_bytes / segments.max(1) / 2).clamp(SMALLEST_BLOCK, BLOCK);
        let encoders =
            (0..segments).map(|segment| encoder(&appender, segment, block_size)).collect();
        Self { appender, encoders }
    }

    /// A writer with one segment open at a time, at first segment 0.
    pub fn sequential(store: &Storage, medium: Medium) -> Self {
        Self::new(store, medium, 1, usize::MAX)
    }

    /// Makes `push(0, ..)` of a sequential writer go to `segment`.
    pub fn switch_to(&mut self, segment: usize) -> Result<()> {
        self.encoders[0].flush()?;
        self.encoders[0] = encoder(&self.appender, segment, BLOCK);
        Ok(())
    }

    /// Makes room for about so many more bytes, if the run is in memory.
    pub fn expect(&mut self, bytes: usize) {
        let mut appender = self.appender.borrow_mut();
        if appender.reservation.is_some() {
            appender.buffer.reserve(bytes);
        }
    }

    /// The bytes that a sequential writer has encoded.
    pub fn position(&self) -> u64 {
        self.appender.borrow().length + self.encoders[0].pending() as u64
    }

    #[inline]
    pub fn push<T: Serialize + ?Sized>(&mut self, segment: usize, row: &T) -> Result<()> {
        self.encoders[segment].push(row)
    }

    /// The encoder of a sequential writer.
    #[inline]
    pub fn encoder(&mut self) -> &mut Encoder<'static> {
        &mut self.encoders[0]
    }

    pub fn finish(self) -> Result<Arc<Run>> {
        for mut encoder in self.encoders {
            encoder.flush()?;
        }
        self.appender.borrow_mut().finish().map(Arc::new)
    }
}

fn encoder(
    appender: &Rc<RefCell<Appender>>,
    segment: usize,
    block_size: usize,
) -> Encoder<'static> {
    let appender = appender.clone();
    Encoder::new(block_size, move |block| appender.borrow_mut().append(segment, block))
}

struct Appender {
    index: Vec<Block>,
    length: u64,
    /// The whole run while there is a reservation, and after that what awaits writing.
    buffer: Vec<u8>,
    reservation: Option<Reservation>,
    file: Option<(ScratchFile, File)>,
    scratch: Arc<Scratch>,
}

impl Appender {
    fn append(&mut self, segment: usize, block: &[u8]) -> Result<()> {
        let length = block.len() as u64;
        self.index.push(Block(segment as u32, self.length, length, crc32fast::hash(block)));
        self.length += length;
        self.buffer.extend_from_slice(block);
        if self.reservation.as_mut().is_some_and(|held| held.try_grow(block.len())) {
            return Ok(());
        }
        if self.reservation.is_some() || self.buffer.len() >= 4 * BLOCK {
            self.write_buffer()?;
            self.reservation = None;
        }
        Ok(())
    }

    fn write_buffer(&mut self) -> Result<()> {
        let (owner, file) = match &mut self.file {
            Some(open) => open,
            None => self.file.insert(self.scratch.create_file()?),
        };
        file.write_all(&self.buffer).doing("write", &owner.path)?;
        self.buffer.clear();
        self.buffer.shrink_to(8 * BLOCK);
        Ok(())
    }

    fn finish(&mut self) -> Result<Run> {
        let place = match self.reservation.take() {
            Some(reservation) => RunData::Memory(
                std::mem::take(&mut self.buffer).into_boxed_slice().into(),
                reservation,
            ),
            None => {
                self.write_buffer()?;
                RunData::Disk(self.file.take().expect("writing makes the file").0)
            }
        };
        Ok(Run::new(std::mem::take(&mut self.index), place))
    }
}
