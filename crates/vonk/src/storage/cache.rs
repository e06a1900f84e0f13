//! Cached partitions: reading them, storing them, and evicting the least recently used.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use vonk_events::{CachedPartition, RddId, StorageLevel};

use super::{Medium, Run, RunWriter, Storage};
use crate::codec::footprint;
use crate::error::LostBlock;
use crate::memory::Reservation;
use crate::stream::{BATCH, Stream, extend_in_time};
use crate::{Data, Result};

/// One cached partition.
#[derive(Clone)]
pub(crate) enum CacheEntry {
    Values(Arc<dyn CachedPartitionData>, StorageLevel),
    OnDisk(Arc<Run>),
}

pub(crate) trait CachedPartitionData: Any + Send + Sync {
    fn bytes(&self) -> usize;
    fn write_to(&self, writer: &mut RunWriter) -> Result<()>;
}

struct CachedRows<T> {
    rows: Vec<T>,
    reservation: Reservation,
}

impl<T: Data> CachedPartitionData for CachedRows<T> {
    fn bytes(&self) -> usize {
        self.reservation.bytes()
    }

    fn write_to(&self, writer: &mut RunWriter) -> Result<()> {
        self.rows.iter().try_for_each(|row| writer.push(0, row))
    }
}

impl CacheEntry {
    fn memory_bytes(&self) -> usize {
        match self {
            Self::Values(held, _) => held.bytes(),
            Self::OnDisk(_) => 0,
        }
    }

    pub fn describe(&self, rdd: RddId, partition: usize) -> CachedPartition {
        let memory_bytes = self.memory_bytes() as u64;
        let disk_bytes = match self {
            Self::OnDisk(run) => run.bytes(),
            Self::Values(..) => 0,
        };
        CachedPartition { rdd, partition, memory_bytes, disk_bytes }
    }

    pub fn rows<T: Data>(self, rdd: RddId, partition: usize) -> Stream<T> {
        match self {
            Self::Values(held, _) => {
                let held: Arc<dyn Any + Send + Sync> = held;
                let held = held.downcast::<CachedRows<T>>().expect("an RDD has one row type");
                Stream::cloned_from(held, |held| &held.rows)
            }
            Self::OnDisk(run) => {
                let block = LostBlock { rdd, partition, writer: None };
                Stream::decode(Box::new(run.blocks(0).map(move |read| read.map_err(block.blame()))))
            }
        }
    }
}

impl<T: Clone + 'static> Stream<T> {
    /// Clones of the rows that `owner` holds.
    pub fn cloned_from<O: 'static>(owner: O, rows_of: fn(&O) -> &Vec<T>) -> Self {
        let mut at = 0;
        Self::new(move |batch, want| {
            let rest = &rows_of(&owner)[at..];
            let next = &rest[..want.min(rest.len())];
            match std::mem::needs_drop::<T>() {
                true => extend_in_time(batch, next.iter().cloned()),
                false => batch.extend_from_slice(next),
            }
            at += batch.len();
            Ok(())
        })
    }
}

/// An executor's cached partitions, each with the time of its last use.
#[derive(Default)]
pub(crate) struct Cache(Mutex<HashMap<(RddId, usize), (CacheEntry, Instant)>>);

impl Cache {
    pub fn get(&self, rdd: RddId, partition: usize) -> Option<CacheEntry> {
        let mut entries = self.0.lock();
        let (entry, last_used) = entries.get_mut(&(rdd, partition))?;
        *last_used = Instant::now();
        Some(entry.clone())
    }

    /// Adds `new` if it is still `wanted`, which is asked under the lock that removal takes.
    pub fn add(&self, new: HashMap<(RddId, usize), CacheEntry>, wanted: impl FnOnce() -> bool) {
        let mut entries = self.0.lock();
        if wanted() {
            entries.extend(new.into_iter().map(|(key, entry)| (key, (entry, Instant::now()))));
        }
    }

    pub fn remove(&self, rdd: RddId, partition: usize) {
        self.0.lock().remove(&(rdd, partition));
    }

    pub fn retain(&self, keep: impl Fn(RddId) -> bool) {
        self.0.lock().retain(|&(rdd, _), _| keep(rdd));
    }

    /// Takes one partition of an RDD other than `spared` out of memory, if there is any.
    fn evict_one(&self, spared: RddId, store: &Storage) -> Result<bool> {
        let mut entries = self.0.lock();
        let candidates = entries.iter_mut();
        let candidates =
            candidates.filter(|(key, (held, _))| key.0 != spared && held.memory_bytes() > 0);
        let Some((&key, (entry, _))) = candidates.min_by_key(|(_, (_, last_used))| *last_used)
        else {
            return Ok(false);
        };
        match entry {
            CacheEntry::Values(held, level) if level.uses_disk() => {
                let mut writer = RunWriter::sequential(store, Medium::Disk);
                held.write_to(&mut writer)?;
                *entry = CacheEntry::OnDisk(writer.finish()?);
            }
            _ => drop(entries.remove(&key)),
        }
        Ok(true)
    }
}

/// Stores a partition of `rdd`. If `level` has no room for it, the rows are given back.
///
/// `spill_other` frees some memory that is not the cache's, and says whether there was any.
pub(crate) fn keep<T: Data>(
    mut rows: Stream<T>,
    rdd: RddId,
    level: StorageLevel,
    store: &Storage,
    spill_other: &dyn Fn() -> Result<bool>,
) -> Result<Result<CacheEntry, Stream<T>>> {
    if level.uses_memory() {
        let (held, whole) = unroll(&mut rows, store, rdd, spill_other)?;
        if whole {
            return Ok(Ok(CacheEntry::Values(Arc::new(held), level)));
        }
        rows = Stream::concat([Ok(held.into_stream()), Ok(rows)]);
        if !level.uses_disk() {
            return Ok(Err(rows));
        }
    }
    let mut writer = RunWriter::sequential(store, Medium::Disk);
    rows.for_each(|row| writer.push(0, &row))?;
    Ok(Ok(CacheEntry::OnDisk(writer.finish()?)))
}

/// Reads rows into memory while there is room, and says whether that was all of them.
fn unroll<T: Data>(
    rows: &mut Stream<T>,
    store: &Storage,
    rdd: RddId,
    spill_other: &dyn Fn() -> Result<bool>,
) -> Result<(CachedRows<T>, bool)> {
    let mut held =
        CachedRows { rows: Vec::new(), reservation: Reservation::empty(&store.budget.pool) };
    let mut batch = Vec::new();
    loop {
        rows.fill(&mut batch, BATCH)?;
        if batch.is_empty() {
            held.rows.shrink_to_fit();
            return Ok((held, true));
        }
        let bytes = batch.iter().map(footprint).sum();
        held.rows.append(&mut batch);
        if held.reservation.bytes() + bytes > store.budget.pool.capacity() {
            return Ok((held, false));
        }
        // Shuffle output goes to disk first, since reading it back is cheap. Then other RDDs leave
        // the cache. An RDD never evicts itself, or a scan of it would find nothing cached.
        while !held.reservation.try_grow(bytes) {
            if !spill_other()? && !store.cache.evict_one(rdd, store)? {
                return Ok((held, false));
            }
        }
    }
}

impl<T: 'static> CachedRows<T> {
    /// The rows, with their memory reserved until the last has gone.
    fn into_stream(self) -> Stream<T> {
        let Self { rows, reservation } = self;
        Stream::of(rows.into_iter().inspect(move |_| _ = &reservation))
    }
}
