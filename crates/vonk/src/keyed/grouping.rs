//! Gathers the values of each key.

use std::collections::HashMap;
use std::mem::take;

use super::buckets::{self, Depth};
use super::group::{Spilled, Values};
use super::strategy::Hashing;
use super::table::{Found, HashedPairs, Table};
use super::{Group, Workspace};
use crate::codec::footprint;
use crate::stream::Stream;
use crate::{Data, Result};

/// Gives each key once, with its values in the order of their arrival.
pub(crate) fn group<S: Hashing<K>, K: Data, V: Data>(
    rows: Stream<(K, V)>,
    workspace: Workspace,
) -> Result<Stream<(K, Group<V>)>> {
    group_at::<S, K, V>(Depth::default(), rows, workspace)
}

fn group_at<S: Hashing<K>, K: Data, V: Data>(
    depth: Depth,
    rows: Stream<(K, V)>,
    workspace: Workspace,
) -> Result<Stream<(K, Group<V>)>> {
    Ok(match gather::<S, K, V>(rows, depth, &workspace)? {
        Gathered::Whole(groups) => Stream::of(groups.into_groups()),
        Gathered::Cut(buckets) => Stream::concat(
            buckets
                .map(move |bucket| group_at::<S, K, V>(depth.deeper(), bucket, workspace.clone())),
        ),
    })
}

pub(super) enum Gathered<K, V> {
    Whole(Groups<K, V>),
    Cut(Box<dyn Iterator<Item = Stream<(K, V)>>>),
}

/// Reads all `rows` into a table or, if there are too many keys for one, into buckets.
pub(super) fn gather<S: Hashing<K>, K: Data, V: Data>(
    rows: Stream<(K, V)>,
    depth: Depth,
    workspace: &Workspace,
) -> Result<Gathered<K, V>> {
    let mut rows = HashedPairs::<S, K, V>::new(rows);
    let mut groups = Groups { table: Table::new(), hot: HashMap::new() };
    let mut bytes = 0;
    let mut limit = workspace.limit;
    let mut later = Vec::new();
    while let Some((found, key, value)) = rows.next(&groups.table)? {
        bytes += value_bytes(&value);
        match found {
            Found::At(index) => later.push((index as u32, value)),
            Found::Vacant(vacancy) => {
                bytes += Table::<K, V>::SLOT_BYTES + size_of::<Values<V>>() + footprint(&key);
                groups.table.insert(vacancy, key, Values::from([value]));
            }
        }
        if bytes <= limit {
            continue;
        }
        workspace.note_use(bytes);
        groups.add(take(&mut later));
        if let Some(freed) = groups.spill_hot_key(bytes / 4, workspace)? {
            bytes -= freed;
        } else if depth.can_cut(groups.table.entries.len()) {
            let all = [groups.into_rows(), rows.into_rest()];
            return Ok(Gathered::Cut(Box::new(buckets::cut::<S, K, V>(all, depth, workspace)?)));
        } else {
            limit = bytes * 2;
        }
    }
    workspace.note_use(bytes);
    groups.add(later);
    Ok(Gathered::Whole(groups))
}

/// For a moment a value has two places: among the later values, and in its group.
#[inline]
fn value_bytes<V: Data>(value: &V) -> usize {
    footprint(value) + size_of::<(u32, V)>()
}

pub(super) struct Groups<K, V> {
    pub table: Table<K, Values<V>>,
    /// The earlier values of hot keys, by the index of their entry.
    pub hot: HashMap<usize, Spilled>,
}

impl<K: Data, V: Data> Groups<K, V> {
    /// Adds values, each with the index of its entry. Counting them first saves growing each group
    /// step by step, which took most of the time.
    fn add(&mut self, values: Vec<(u32, V)>) {
        let entries = &mut self.table.entries;
        let mut counts = vec![0; if values.is_empty() { 0 } else { entries.len() }];
        values.iter().for_each(|&(index, _)| counts[index as usize] += 1);
        entries.iter_mut().zip(counts).for_each(|((_, group), count)| group.reserve_exact(count));
        let mut values = values.into_iter();
        while let Some((index, value)) = values.next() {
            if let Some(&(soon, _)) = values.as_slice().get(16) {
                prefetch_index::prefetch_index(&entries[..], soon as usize);
            }
            entries[index as usize].1.push(value);
        }
    }

    /// If one key's values take `worthwhile` bytes, moves them to disk and gives their size.
    /// Cutting into buckets could never make such a key smaller.
    #[cold]
    fn spill_hot_key(&mut self, worthwhile: usize, workspace: &Workspace) -> Result<Option<usize>> {
        let sizes =
            self.table.entries.iter().map(|(_, values)| values.iter().map(value_bytes).sum());
        let largest = sizes.enumerate().max_by_key(|&(_, bytes): &(usize, usize)| bytes);
        let Some((index, bytes)) = largest.filter(|&(_, bytes)| bytes > worthwhile) else {
            return Ok(None);
        };
        let values = take(&mut self.table.entries[index].1);
        self.hot.entry(index).or_default().append(values, workspace)?;
        Ok(Some(bytes))
    }

    pub fn into_groups(self) -> impl Iterator<Item = (K, Group<V>)> {
        let Self { table, mut hot } = self;
        table.entries.into_iter().enumerate().map(move |(index, (key, values))| {
            let spilled = if hot.is_empty() { None } else { hot.remove(&index) };
            (key, Group::new(spilled, values))
        })
    }

    pub fn into_rows(self) -> Stream<(K, V)> {
        Stream::of(self.into_groups()).flat_map(rows_of)
    }
}

pub(super) fn rows_of<K: Data, V: Data>(
    (key, values): (K, Group<V>),
) -> impl Iterator<Item = (K, V)> {
    values.into_iter().map(move |value| (key.clone(), value))
}
