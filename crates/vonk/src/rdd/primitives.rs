//! The few keyed primitives that all other keyed operators are made of, in both languages.
//!
//! Each takes a strategy `S` for its keys: Rust's traits, or Python's rules.

use std::ops::Deref;

use easy_ext::ext;

use super::Rdd;
use super::shuffles::write_by_key;
use crate::keyed::strategy::{Hashing, Sorting};
use crate::keyed::{self, Closures, Combiner, Unmatched, Workspace, range_sort};
use crate::lineage::Layout;
use crate::stream::Stream;
use crate::task::PartitionContext;
use crate::{Data, Group, Partitioner, Portable, capture};

/// Combine, group, join and sort, for keys that a strategy `S` hashes or orders.
#[ext(PairPrimitives)]
pub impl<K: Data, V: Data> Rdd<(K, V)> {
    /// The primitive under `reduce_by_key` and its kin. Values are combined before the shuffle too.
    /// `start` gives each task its combiner.
    fn combine_with<S: Hashing<K>, C: Data, B: Deref<Target: Combiner<V, C>> + Clone + 'static>(
        &self,
        partitioner: &Partitioner<K>,
        start: impl Fn(&PartitionContext) -> crate::Result<B> + Portable,
    ) -> Rdd<(K, C)> {
        let to = partitioner.clone();
        let for_maps = start.clone();
        let before = move |rows, part: &PartitionContext| -> crate::Result<_> {
            Ok(keyed::precombine::<S, K, V, C>(rows, for_maps(part)?, Workspace::of(part)))
        };
        let after = move |rows, part: &PartitionContext| {
            keyed::combine::<S, K, V, C>(rows, start(part)?, Workspace::of(part))
        };
        if self.partitioner().as_ref() == Some(partitioner) {
            let combined = self
                .partition_by(partitioner)
                .map_part((), move |rows, _, part| after(before(rows, part)?, part));
            return combined.with_workspaces(2).preserves_partitioning();
        }
        let writer =
            self.shuffle_write(1, move |rows, part| write_by_key(before(rows, part)?, &to, part));
        Rdd::shuffled(&writer, partitioner, move |part| after(part.fetch(0)?, part))
            .with_workspaces(1)
    }

    /// The primitive under `group_by_key` and `cogroup`.
    fn group_with<S: Hashing<K>>(&self, partitioner: &Partitioner<K>) -> Rdd<(K, Group<V>)> {
        let partitioned = self.partition_by(partitioner);
        let groups = partitioned
            .map_part((), |rows, _, part| keyed::group::<S, K, V>(rows, Workspace::of(part)));
        groups.with_workspaces(1).preserves_partitioning()
    }

    /// The primitive under the joins. A side is shuffled only if it does not follow `partitioner`.
    fn join_with<S: Hashing<K>, W: Data>(
        &self,
        other: &Rdd<(K, W)>,
        partitioner: &Partitioner<K>,
        keep: Unmatched,
    ) -> Rdd<(K, (Option<V>, Option<W>))> {
        let (left, right) =
            (self.partition_by(partitioner), self.beside(other).partition_by(partitioner));
        let join = capture!([keep], move |part: &PartitionContext| {
            // The left side may fill a table of its own, which need not be held while the right is read.
            let left = Stream::concat([part.clone()].into_iter().map(|part| part.parent(0)));
            keyed::join::<S, K, V, W>(left, part.parent(1)?, *keep, Workspace::of(part))
        });
        left.narrow_with(&right, left.child("JoinedRDD", Layout::Same, join))
            .with_workspaces(1)
            .preserves_partitioning()
    }

    /// The primitive under `cogroup`: each side is grouped, and the groups are joined.
    fn cogroup_with<S: Hashing<K>, W: Data>(
        &self,
        other: &Rdd<(K, W)>,
        partitioner: &Partitioner<K>,
    ) -> Rdd<(K, (Group<V>, Group<W>))> {
        let (left, right) =
            (self.group_with::<S>(partitioner), self.beside(other).group_with::<S>(partitioner));
        let joined =
            left.join_with::<S, _>(&right, partitioner, Unmatched { left: true, right: true });
        joined.map_values(|(left, right)| (left.unwrap_or_default(), right.unwrap_or_default()))
    }

    /// The primitive under `subtract` and `subtract_by_key`.
    fn subtract_with<S: Hashing<K>, W: Data>(
        &self,
        other: &Rdd<(K, W)>,
        partitioner: &Partitioner<K>,
    ) -> Rdd<(K, V)> {
        let keys = self.beside(other).map_values(drop).distinct_with::<S>(partitioner);
        self.join_with::<S, ()>(&keys, partitioner, Unmatched { left: true, right: false })
            .filter_map(|(key, (left, right))| Some((key, left.filter(|_| right.is_none())?)))
            .preserves_partitioning()
    }

    /// The primitive under `sort_by`. `keyed::range_sort` has its three stages.
    fn sort_with<S: Sorting<K>>(&self) -> Rdd<(K, V)> {
        let reducers = self.reducers();
        let runs = self.shuffle_write(
            1,
            capture!([reducers], move |rows, part: &PartitionContext| {
                range_sort::write_runs::<S, K, V>(
                    rows,
                    *reducers,
                    part.shuffle_writer(1),
                    &Workspace::of(part),
                )
            }),
        );
        let assignments = runs.summarize(
            "RangeBoundsRDD",
            capture!([reducers], move |part: &PartitionContext| {
                range_sort::assign::<S, K>(part, *reducers)
            }),
        );
        let mut merged = runs.reader("ShuffledRDD", reducers, |part| {
            let assignment = part.fetch(1)?.collect()?.pop().expect("each reducer has one");
            range_sort::read_range::<S, K, V>(part, assignment)
        });
        merged.shuffles.push(assignments.id);
        Rdd::of(self.context().add_node(merged)).with_workspaces(1)
    }

    /// Sorts each partition by key.
    fn sort_within_with<S: Sorting<K>>(&self) -> Rdd<(K, V)> {
        let sorted =
            self.map_part((), |rows, _, part| keyed::sort::<S, K, V>(rows, Workspace::of(part)));
        sorted.with_workspaces(1).preserves_partitioning()
    }
}

/// Set operations on bare keys, which a strategy `S` hashes.
#[ext(KeyPrimitives)]
pub impl<K: Data> Rdd<(K, ())> {
    /// Each key once.
    fn distinct_with<S: Hashing<K>>(&self, partitioner: &Partitioner<K>) -> Rdd<(K, ())> {
        self.combine_with::<S, (), _>(partitioner, |_| {
            Ok(&Closures(|()| (), |(), ()| (), |(), ()| ()))
        })
    }

    /// Each key that both have, once.
    fn intersect_with<S: Hashing<K>>(&self, other: &Self, by: &Partitioner<K>) -> Rdd<K> {
        let (left, right) = (self.distinct_with::<S>(by), other.distinct_with::<S>(by));
        left.join_with::<S, ()>(&right, by, Unmatched { left: false, right: false }).keys()
    }
}
