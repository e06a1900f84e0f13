//! The shuffle of a total sort, which computes its input once.
//!
//! 1. Each map task writes sorted runs, cut into segments, and an index of their first keys.
//! 2. One task reads all indexes. They are a weighted sample, from which it chooses range bounds
//!    and tells each reducer which segments hold its range.
//! 3. Each reducer merges its part of every run.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Workspace;
use super::sort::merge;
use super::strategy::Sorting;
use crate::codec::{ValueArena, ValueSlot, footprint};
use crate::memory::LARGEST_REUSED;
use crate::shuffle::ReadOrder;
use crate::storage::{BLOCK, Run, RunWriter};
use crate::stream::{BATCH, Cursor, Stream};
use crate::task::PartitionContext;
use crate::{Data, Result};

/// The segment of a map output that holds an [`Index`] for each of its sorted runs.
const INDEXES: usize = 0;
/// How many rows ahead a value is prefetched.
const LOOKAHEAD: usize = 12;

#[derive(Serialize, Deserialize)]
struct Index<K> {
    first_segment: usize,
    /// The first key and the number of rows of each segment.
    segments: Vec<(K, u64)>,
    largest_row: usize,
}

/// What one reducer is to read: the keys from `lower` to just before `upper`.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Assignment<K> {
    lower: Option<K>,
    upper: Option<K>,
    /// For each sorted run: its map task, and the segments in which the range begins and ends.
    runs: Vec<(usize, usize, usize)>,
    largest_row: usize,
}

/// As many rows as fit in a workspace, sorted.
struct Chunk<K, V> {
    rows: Vec<(K, ValueSlot)>,
    values: ValueArena<V>,
    largest_row: usize,
    is_last: bool,
}

impl<K: Data, V: Data> Chunk<K, V> {
    fn read<S: Sorting<K>>(input: &mut Cursor<(K, V)>, workspace: &Workspace) -> Result<Self> {
        let mut values = ValueArena::with_room(workspace.limit.min(LARGEST_REUSED));
        let mut rows = Vec::new();
        let mut key_bytes = 0;
        let mut largest_row = 0;
        let mut is_last = false;
        while !is_last && key_bytes + values.bytes() <= workspace.limit {
            match input.next_of(BATCH)? {
                Some((key, value)) => {
                    let size = footprint(&key);
                    let slot = values.insert(value);
                    largest_row = largest_row.max(size + values.size_of(slot));
                    // A stable sort needs a second place for rows.
                    key_bytes += size + size_of::<ValueSlot>() + size_of::<(K, ValueSlot)>();
                    rows.push((key, slot));
                }
                None => is_last = true,
            }
        }
        workspace.note_use(key_bytes + values.bytes());
        S::sort(&mut rows)?;
        Ok(Self { rows, values, largest_row, is_last })
    }
}

pub(crate) fn write_runs<S: Sorting<K>, K: Data, V: Data>(
    rows: Stream<(K, V)>,
    reducers: usize,
    mut writer: RunWriter,
    workspace: &Workspace,
) -> Result<Arc<Run>> {
    let mut input = Cursor::new(rows);
    let mut indexes = Vec::new();
    let mut next_segment = INDEXES + 1;
    loop {
        let chunk = Chunk::read::<S>(&mut input, workspace)?;
        let is_last = chunk.is_last;
        if !chunk.rows.is_empty() {
            let index = write_run(chunk, next_segment, reducers, &mut writer)?;
            next_segment += index.segments.len();
            indexes.push(index);
        }
        if is_last {
            writer.switch_to(INDEXES)?;
            indexes.iter().try_for_each(|index| writer.push(0, index))?;
            return writer.finish();
        }
    }
}

/// Short segments make a good sample and save reducers reading, but the index must stay small.
fn write_run<K: Data, V: Data>(
    Chunk { rows, values, largest_row, .. }: Chunk<K, V>,
    first_segment: usize,
    reducers: usize,
    writer: &mut RunWriter,
) -> Result<Index<K>> {
    writer.expect(values.bytes() + rows.len() * size_of::<K>());
    let sample_every = rows.len().div_ceil((2 * reducers).max(64)) as u64;
    let mut segments: Vec<(K, u64)> = Vec::new();
    let mut index_bytes = 0;
    let mut full_at = 0;
    for (at, row) in rows.iter().enumerate() {
        rows.get(at + LOOKAHEAD).inspect(|&&(_, later)| values.prefetch(later));
        let sampled = |&(_, rows): &(K, u64)| rows >= sample_every && index_bytes < BLOCK;
        if segments.last().is_none_or(sampled) || writer.position() >= full_at {
            writer.switch_to(first_segment + segments.len())?;
            let key_bytes = footprint(&row.0);
            index_bytes += key_bytes;
            full_at = writer.position() + BLOCK.max(256 * key_bytes) as u64;
            segments.push((row.0.clone(), 0));
        }
        values.write_pair(&row.0, row.1, writer.encoder())?;
        segments.last_mut().expect("a segment is open").1 += 1;
    }
    Ok(Index { first_segment, segments, largest_row })
}

pub(crate) fn assign<S: Sorting<K>, K: Data>(
    part: &PartitionContext,
    reducers: usize,
) -> Result<Stream<Assignment<K>>> {
    let mut indexes = Vec::new();
    for (map, output) in part.shuffle_reader(0).open_all(INDEXES)?.iter().enumerate() {
        indexes.extend(output.rows::<Index<K>>(INDEXES).map(move |index| (map, index)).collect()?);
    }
    let sample = indexes.iter().flat_map(|(_, index)| index.segments.iter().cloned()).collect();
    let mut bounds = choose_bounds::<S, K>(sample, reducers)?.into_iter();
    let largest_row = indexes.iter().map(|(_, index)| index.largest_row).max().unwrap_or(0);

    let mut lower = None;
    let mut starts = vec![0; indexes.len()];
    Ok(Stream::of(0..reducers).try_map(move |_| {
        let upper = bounds.next();
        let mut runs = Vec::new();
        for ((map, Index { first_segment, segments, .. }), at) in indexes.iter().zip(&mut starts) {
            let start = *at;
            while let Some((key, _)) = segments.get(*at + 1)
                && is_below::<S, K>(key, &upper)?
            {
                *at += 1;
            }
            runs.push((*map, first_segment + start, first_segment + *at));
        }
        if upper.is_none() {
            // Few distinct keys give few bounds, and the reducers after this one get nothing.
            indexes.clear();
        }
        let lower = std::mem::replace(&mut lower, upper.clone());
        Ok(Assignment { lower, upper, runs, largest_row })
    }))
}

/// Up to `parts - 1` rising keys that cut a weighted sample into parts of about equal weight.
pub(crate) fn choose_bounds<S: Sorting<K>, K>(
    mut sample: Vec<(K, u64)>,
    parts: usize,
) -> Result<Vec<K>> {
    S::sort(&mut sample)?;
    let total: u64 = sample.iter().map(|(_, weight)| weight).sum();
    let mut bounds = Vec::new();
    let mut before = 0;
    for (key, weight) in sample {
        let due = (total as u128 * (bounds.len() as u128 + 1) / parts as u128).max(1);
        if u128::from(before) >= due
            && bounds
                .last()
                .map_or(Ok(true), |last| S::compare(last, &key).map(|order| order.is_lt()))?
        {
            bounds.push(key);
        }
        before += weight;
    }
    Ok(bounds)
}

#[inline]
fn is_below<S: Sorting<K>, K>(key: &K, bound: &Option<K>) -> Result<bool> {
    bound.as_ref().map_or(Ok(true), |bound| Ok(S::compare(key, bound)?.is_lt()))
}

pub(crate) fn read_range<S: Sorting<K>, K: Data, V: Data>(
    part: &PartitionContext,
    Assignment { lower, upper, runs, largest_row }: Assignment<K>,
) -> Result<Stream<(K, V)>> {
    let wanted = runs.iter().map(|&(map, first, last)| (map, first..=last));
    let outputs = part.shuffle_reader(0).open(wanted, ReadOrder::SideBySide)?;
    let bounds = Arc::new((lower, upper));
    let streams = runs.into_iter().zip(outputs).map(|((_, first, last), output)| {
        let bounds = bounds.clone();
        Stream::concat((first..=last).map(move |segment| {
            let trim_start = segment == first && bounds.0.is_some();
            let trim_end = segment == last;
            Ok(trim::<S, K, V>(output.rows(segment), bounds.clone(), trim_start, trim_end))
        }))
    });
    merge::<S, K, V>(streams.collect(), largest_row, &Workspace::of(part))
}

/// A bound cuts its segment at the first key that is not below it. The reducers on both sides
/// find the same place, so no row is lost or repeated even if keys are only partly ordered.
fn trim<S: Sorting<K>, K: Data, V: Data>(
    rows: Stream<(K, V)>,
    bounds: Arc<(Option<K>, Option<K>)>,
    mut before_start: bool,
    trim_end: bool,
) -> Stream<(K, V)> {
    if !before_start && !trim_end {
        return rows;
    }
    let mut rows = Cursor::new(rows);
    Stream::generate(move || {
        while let Some(row) = rows.next_of(16)? {
            before_start = before_start && is_below::<S, K>(&row.0, &bounds.0)?;
            if !before_start {
                return Ok((!trim_end || is_below::<S, K>(&row.0, &bounds.1)?).then_some(row));
            }
        }
        Ok(None)
    })
}
