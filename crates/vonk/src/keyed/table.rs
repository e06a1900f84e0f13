//! The hash table under combine, group and join.
//!
//! Cache misses are most of a table's cost. Rows are hashed a batch at a time, and the memory that a row
//! will need is prefetched some rows ahead. Entries lie in the order of their arrival, which puts
//! frequent keys close together and makes the output's order the input's.

use std::collections::VecDeque;
use std::marker::PhantomData;

use super::strategy::Hashing;
use crate::Result;
use crate::stream::{BATCH, Stream};

/// Below this many entries the table fits in the processor's cache, and prefetching only costs.
const CACHED_ENTRIES: usize = 1 << 12;
/// How many rows ahead an entry is prefetched. Its slot is prefetched twice as early.
const LOOKAHEAD: usize = 20;

pub(super) struct Table<K, V> {
    /// Open addressing, at most half full.
    slots: Vec<Slot>,
    pub entries: Vec<(K, V)>,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    hash: u32,
    /// The entry's index plus one, or zero for none.
    entry: u32,
}

pub(super) enum Found {
    At(usize),
    Vacant(Vacancy),
}

pub(super) struct Vacancy {
    slot: usize,
    hash: u32,
}

impl<K, V> Table<K, V> {
    /// What each entry takes in slots, with room for their doubling.
    pub const SLOT_BYTES: usize = 4 * size_of::<Slot>();

    pub fn new() -> Self {
        Self { slots: vec![Slot::default(); 16], entries: Vec::new() }
    }

    #[inline(always)]
    pub fn find<S: Hashing<K>>(&self, key: &K, hash: u32) -> Result<Found> {
        let mask = self.slots.len() - 1;
        let mut at = hash as usize & mask;
        loop {
            let slot = self.slots[at];
            let Some(index) = (slot.entry as usize).checked_sub(1) else {
                return Ok(Found::Vacant(Vacancy { slot: at, hash }));
            };
            if slot.hash == hash && S::equal(&self.entries[index].0, key)? {
                return Ok(Found::At(index));
            }
            at = (at + 1) & mask;
        }
    }

    #[inline]
    pub fn insert(&mut self, Vacancy { slot, hash }: Vacancy, key: K, value: V) {
        self.entries.push((key, value));
        self.slots[slot] = Slot { hash, entry: self.entries.len() as u32 };
        // A collision is a mispredicted branch, so a table that is cheap to keep sparse is kept sparse.
        let slots_per_entry = match self.entries.len() {
            ..CACHED_ENTRIES => 16,
            count if count < 8 * CACHED_ENTRIES => 4,
            _ => 2,
        };
        if self.entries.len() * slots_per_entry > self.slots.len() {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        let mut slots = vec![Slot::default(); self.slots.len() * 2];
        let mask = slots.len() - 1;
        // Half are empty, at random. Moving the others to the front needs no branch.
        let old = &mut self.slots[..];
        let mut taken = 0;
        for at in 0..old.len() {
            old[taken] = old[at];
            taken += usize::from(old[taken].entry != 0);
        }
        for &slot in &old[..taken] {
            let mut at = slot.hash as usize & mask;
            while slots[at].entry != 0 {
                at = (at + 1) & mask;
            }
            slots[at] = slot;
        }
        self.slots = slots;
    }

    #[inline(always)]
    fn prefetch_for(&self, hashes: &[u32]) {
        if self.entries.len() < CACHED_ENTRIES {
            return;
        }
        let mask = self.slots.len() - 1;
        if let Some(&later) = hashes.get(2 * LOOKAHEAD) {
            prefetch_index::prefetch_index(&self.slots, later as usize & mask);
        }
        if let Some(&soon) = hashes.get(LOOKAHEAD) {
            let [first, second] = [0, 1].map(|step| self.slots[(soon as usize + step) & mask]);
            let entry = if first.hash == soon { first.entry } else { second.entry };
            // Half of all entries end in another cache line, which is where the next one begins.
            for index in [entry.saturating_sub(1), entry] {
                prefetch_index::prefetch_index(&self.entries, index as usize);
            }
        }
    }
}

/// Reads pairs with their hashes, and prefetches for the table that they will be looked up in.
pub(super) struct HashedPairs<S, K, V> {
    input: Stream<(K, V)>,
    batch: VecDeque<(K, V)>,
    hashes: Vec<u32>,
    strategy: PhantomData<S>,
}

impl<S: Hashing<K>, K: 'static, V: 'static> HashedPairs<S, K, V> {
    pub fn new(input: Stream<(K, V)>) -> Self {
        Self { input, batch: VecDeque::new(), hashes: Vec::new(), strategy: PhantomData }
    }

    /// The next pair, and where its key is in `table`.
    #[inline(always)]
    pub fn next<C>(&mut self, table: &Table<K, C>) -> Result<Option<(Found, K, V)>> {
        if self.batch.is_empty() {
            self.refill()?;
        }
        let hashes = &self.hashes[self.hashes.len() - self.batch.len()..];
        let Some((key, value)) = self.batch.pop_front() else { return Ok(None) };
        table.prefetch_for(hashes);
        Ok(Some((table.find::<S>(&key, hashes[0])?, key, value)))
    }

    #[inline(never)]
    fn refill(&mut self) -> Result<()> {
        let mut batch = Vec::from(std::mem::take(&mut self.batch));
        self.input.fill(&mut batch, BATCH)?;
        self.hashes.resize(batch.len(), 0);
        for (hash, (key, _)) in self.hashes.iter_mut().zip(&batch) {
            *hash = S::hash(key)? as u32;
        }
        self.batch = batch.into();
        Ok(())
    }

    /// Whether the next pair needs a new batch.
    pub fn between_batches(&self) -> bool {
        self.batch.is_empty()
    }

    pub fn into_rest(self) -> Stream<(K, V)> {
        Stream::concat([Ok(Stream::of(self.batch)), Ok(self.input)])
    }
}
