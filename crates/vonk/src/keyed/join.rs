//! A hash join: the right side is gathered, and the left side streams past it.

use serde::{Deserialize, Serialize};

use super::buckets::{self, Depth};
use super::grouping::{Gathered, Groups, gather, rows_of};
use super::strategy::Hashing;
use super::table::{Found, HashedPairs};
use super::{Group, GroupIter, Workspace};
use crate::clock::BatchTimer;
use crate::stream::Stream;
use crate::{Data, Result};

/// Which sides keep their rows that have no partner.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Unmatched {
    /// As in a left outer join.
    pub left: bool,
    /// As in a right outer join.
    pub right: bool,
}

type Joined<K, V, W> = (K, (Option<V>, Option<W>));

pub(crate) fn join<S: Hashing<K>, K: Data, V: Data, W: Data>(
    left: Stream<(K, V)>,
    right: Stream<(K, W)>,
    keep: Unmatched,
    workspace: Workspace,
) -> Result<Stream<Joined<K, V, W>>> {
    join_at::<S, K, V, W>(Depth::default(), (left, right), keep, workspace)
}

fn join_at<S: Hashing<K>, K: Data, V: Data, W: Data>(
    depth: Depth,
    (left, right): (Stream<(K, V)>, Stream<(K, W)>),
    keep: Unmatched,
    workspace: Workspace,
) -> Result<Stream<Joined<K, V, W>>> {
    match gather::<S, K, W>(right, depth, &workspace)? {
        Gathered::Whole(right) => Ok(probe::<S, K, V, W>(left, right, keep)),
        Gathered::Cut(right) => {
            let left = buckets::cut::<S, K, V>([left, Stream::of([])], depth, &workspace)?;
            Ok(Stream::concat(left.zip(right).map(move |sides| {
                join_at::<S, K, V, W>(depth.deeper(), sides, keep, workspace.clone())
            })))
        }
    }
}

fn probe<S: Hashing<K>, K: Data, V: Data, W: Data>(
    left: Stream<(K, V)>,
    right: Groups<K, W>,
    keep: Unmatched,
) -> Stream<Joined<K, V, W>> {
    let matched = vec![false; if keep.right { right.table.entries.len() } else { 0 }];
    let left = HashedPairs::<S, K, V>::new(left);
    let mut probe = Some(HashJoin { left, right, keep, matched, fanning_out: None });
    let mut leftovers = Stream::of([]);
    Stream::new(move |batch, want| {
        if let Some(running) = &mut probe {
            running.fill(batch, want)?;
        }
        if let Some(done) = probe.take_if(|_| batch.is_empty()) {
            leftovers = done.into_leftovers();
        }
        if batch.is_empty() { leftovers.fill(batch, want) } else { Ok(()) }
    })
}

struct HashJoin<S, K, V, W> {
    left: HashedPairs<S, K, V>,
    right: Groups<K, W>,
    keep: Unmatched,
    /// Whether each right key has been met, if right rows are kept without a partner.
    matched: Vec<bool>,
    /// A left row, its right entry, and the partners that it has yet to meet.
    fanning_out: Option<(K, V, usize, Matches<W>)>,
}

struct Matches<W> {
    on_disk: Option<GroupIter<W>>,
    next_in_memory: usize,
}

impl<S: Hashing<K>, K: Data, V: Data, W: Data> HashJoin<S, K, V, W> {
    fn fill(&mut self, batch: &mut Vec<Joined<K, V, W>>, want: usize) -> Result<()> {
        let timer = BatchTimer::start();
        while batch.len() < want && (batch.is_empty() || !timer.is_up()) {
            if self.fanning_out.is_some() {
                batch.extend(self.next_partner()?);
                continue;
            }
            if self.left.between_batches() && !batch.is_empty() {
                break;
            }
            match self.left.next(&self.right.table)? {
                None => break,
                Some((Found::Vacant(_), key, value)) if self.keep.left => {
                    batch.push((key, (Some(value), None)));
                }
                Some((Found::Vacant(_), ..)) => {}
                Some((Found::At(index), key, value)) => {
                    if let Some(matched) = self.matched.get_mut(index) {
                        *matched = true;
                    }
                    let hot = &self.right.hot;
                    let spilled = if hot.is_empty() { None } else { hot.get(&index) };
                    if let (None, [only]) = (spilled, &self.right.table.entries[index].1[..]) {
                        batch.push((key, (Some(value), Some(only.clone()))));
                        continue;
                    }
                    let on_disk = spilled
                        .map(|s| Group::new(Some(s.clone()), [].into_iter().collect()).iter());
                    self.fanning_out =
                        Some((key, value, index, Matches { on_disk, next_in_memory: 0 }));
                }
            }
        }
        Ok(())
    }

    fn next_partner(&mut self) -> Result<Option<Joined<K, V, W>>> {
        let Some((key, value, index, partners)) = &mut self.fanning_out else { return Ok(None) };
        let from_disk = partners.on_disk.as_mut().map(GroupIter::try_next).transpose()?.flatten();
        let partner = from_disk.or_else(|| {
            partners.next_in_memory += 1;
            self.right.table.entries[*index].1.get(partners.next_in_memory - 1).cloned()
        });
        let joined = partner.map(|partner| (key.clone(), (Some(value.clone()), Some(partner))));
        if joined.is_none() {
            self.fanning_out = None;
        }
        Ok(joined)
    }

    fn into_leftovers(self) -> Stream<Joined<K, V, W>> {
        let groups = self.matched.into_iter().zip(self.right.into_groups());
        Stream::of(groups.filter_map(|(matched, group)| (!matched).then_some(group)))
            .flat_map(rows_of)
            .map(|(key, value)| (key, (None, Some(value))))
    }
}
