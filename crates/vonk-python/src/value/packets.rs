//! Rows between the driver and a task, encoded a batch at a time.
//!
//! Neither side then holds them all as values too, which would take several times the memory.

use serde::{Deserialize, Serialize};
use vonk::embed::{Stream, footprint, from_bytes, to_bytes};
use vonk::{Bytes, Result};

use super::Value;

/// About how much memory the rows of one of the driver's packets take as values.
const PACKET_BYTES: usize = 128 << 10;

#[derive(Clone, Serialize, Deserialize)]
pub struct Packets(Vec<Bytes>);

impl Packets {
    pub fn of(rows: Stream<Value>) -> Result<Self> {
        let mut packets = Vec::new();
        rows.for_each_batch(|batch| {
            packets.push(to_bytes(batch.as_slice())?.into());
            Ok(())
        })?;
        Ok(Self(packets))
    }

    /// Packs the driver's `rows`.
    pub fn of_each(rows: impl Iterator<Item = Value>) -> Result<Self> {
        let mut rows = rows.peekable();
        let mut packets = Vec::new();
        while rows.peek().is_some() {
            let mut batch = Vec::new();
            let mut bytes = 0;
            while bytes < PACKET_BYTES
                && let Some(row) = rows.next()
            {
                bytes += footprint(batch.push_mut(row));
            }
            packets.push(to_bytes(&batch)?.into());
        }
        Ok(Self(packets))
    }

    pub fn into_batches(self) -> impl Iterator<Item = Result<Vec<Value>>> {
        self.0.into_iter().map(from_bytes)
    }

    pub fn rows(&self) -> Stream<Value> {
        Stream::concat(self.clone().into_batches().map(|batch| batch.map(Stream::of)))
    }
}
