//! Values that wait, encoded, to be written in another order.
//!
//! A sort's map task would otherwise hold each value's allocations, then read and free them in
//! random order. That costs several times the sorting itself.

use serde::Serialize;

use super::{Encoder, footprint};
use crate::{Error, Result};

/// A value may be a group that does not fit in memory. A value past this size is not encoded.
const LARGEST: usize = 1 << 20;
const LENGTH_BITS: u32 = 24;

pub(crate) struct ValueArena<V> {
    encoder: Encoder<'static>,
    large: Vec<V>,
    large_bytes: usize,
}

/// Where a value's bytes are, and how many. With a length of 0, the start is an index into `large`.
#[derive(Clone, Copy)]
pub(crate) struct ValueSlot(u64);

impl ValueSlot {
    #[inline]
    fn open(self) -> (usize, usize) {
        ((self.0 >> LENGTH_BITS) as usize, self.0 as usize & ((1 << LENGTH_BITS) - 1))
    }
}

impl<V: Serialize> ValueArena<V> {
    /// Room that is never filled costs nothing, and growing would copy.
    pub fn with_room(bytes: usize) -> Self {
        let mut encoder = Encoder::new(0, |_| Err(Error::Stopped));
        encoder.reserve(bytes);
        Self { encoder, large: Vec::new(), large_bytes: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.encoder.pending() + self.large_bytes
    }

    /// A value that cannot be encoded gets its error when it is written.
    #[inline]
    pub fn insert(&mut self, value: V) -> ValueSlot {
        let start = self.encoder.pending();
        if self.encoder.push_within(&value, LARGEST) {
            return ValueSlot((start << LENGTH_BITS | (self.encoder.pending() - start)) as u64);
        }
        self.large_bytes += footprint(&value);
        self.large.push(value);
        ValueSlot((self.large.len() as u64 - 1) << LENGTH_BITS)
    }

    /// About how many bytes the slot's value takes, encoded or not.
    #[inline]
    pub fn size_of(&self, slot: ValueSlot) -> usize {
        match slot.open() {
            (place, 0) => footprint(&self.large[place]),
            (_, length) => length,
        }
    }

    #[inline]
    pub fn prefetch(&self, slot: ValueSlot) {
        let (start, length) = slot.open();
        for at in [start, start + length / 2, start + length] {
            prefetch_index::prefetch_index(self.encoder.bytes(), at);
        }
    }

    /// Writes what `out.push(&(key, value))` would. `out` must hold no other rows.
    #[inline]
    pub fn write_pair(
        &self,
        key: &impl Serialize,
        slot: ValueSlot,
        out: &mut Encoder<'_>,
    ) -> Result<()> {
        match slot.open() {
            (place, 0) => out.push(&(key, &self.large[place])).and_then(|()| out.flush()),
            (start, length) => out.push_pair_from(key, &self.encoder, start..start + length),
        }
    }
}
