//! Operators on two RDDs that meet by key. All of them are one hash join.

use super::Rdd;
use crate::executor::Part;
use crate::lineage::Layout;
use crate::shuffle::strategy::{Hashing, Native};
use crate::shuffle::{self, Unmatched};
use crate::{Data, Group, Key, Partitioner, capture};

impl<K: Data, V: Data> Rdd<(K, V)> {
    /// The primitive under the joins. A side is shuffled only if it does not follow `partitioner`.
    #[doc(hidden)]
    pub fn join_with<S: Hashing<K>, W: Data>(
        &self,
        other: &Rdd<(K, W)>,
        partitioner: &Partitioner<K>,
        keep: Unmatched,
    ) -> Rdd<(K, (Option<V>, Option<W>))> {
        let (left, right) =
            (self.partition_by(partitioner), self.beside(other).partition_by(partitioner));
        let join = capture!([keep], move |part: &Part| {
            // The left side may fill a table of its own, which need not be held while the right is read.
            let left = crate::stream::Stream::concat(
                [part.clone()].into_iter().map(|part| part.parent(0)),
            );
            shuffle::join::<S, K, V, W>(left, part.parent(1)?, *keep, part.workspace())
        });
        left.narrow_with(&right, left.child("JoinedRDD", Layout::Same, join))
            .with_workspaces(1)
            .preserves_partitioning()
    }

    /// The primitive under `cogroup`: each side is grouped, and the groups are joined.
    #[doc(hidden)]
    pub fn cogroup_with<S: Hashing<K>, W: Data>(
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
}

impl<K: Key, V: Data> Rdd<(K, V)> {
    /// The larger partitioner that either side has, unless it is far too small for the other.
    fn common_partitioner<W: Data>(&self, other: &Rdd<(K, W)>) -> Partitioner<K> {
        let asked = self.shuffle_partitions.or(other.shuffle_partitions);
        let reducers = asked.unwrap_or_else(|| self.reducers().max(other.reducers()));
        let will_do = |own: &Partitioner<K>| match asked {
            Some(asked) => own.partitions() == asked,
            None => own.partitions() * 10 > reducers,
        };
        let existing =
            [other.partitioner(), self.partitioner()].into_iter().flatten().filter(will_do);
        existing.max_by_key(Partitioner::partitions).unwrap_or_else(|| Partitioner::hash(reducers))
    }

    fn join_keeping<W: Data>(
        &self,
        other: &Rdd<(K, W)>,
        left: bool,
        right: bool,
    ) -> Rdd<(K, (Option<V>, Option<W>))> {
        self.join_with::<Native, W>(
            other,
            &self.common_partitioner(other),
            Unmatched { left, right },
        )
    }

    /// Each pair of values that have the same key.
    ///
    /// `other` is gathered in a table and this side streams past, so put the smaller one second.
    /// A side is not shuffled if it is already partitioned.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let (orders, names) = (sc.parallelize([(1, 9.5), (2, 3.0)]), sc.parallelize([(1, 'a')]));
    /// assert_eq!(orders.join(&names).collect()?, [(1, (9.5, 'a'))]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn join<W: Data>(&self, other: &Rdd<(K, W)>) -> Rdd<(K, (V, W))> {
        let _scope = self.operation("join");
        self.join_keeping(other, false, false)
            .map_values(|(left, right)| (present(left), present(right)))
    }

    /// Like [`join`](Self::join), and keeps this side's rows that have no partner.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let (orders, names) = (sc.parallelize([(2, 3.0)]), sc.parallelize([(1, 'a')]));
    /// assert_eq!(orders.left_outer_join(&names).collect()?, [(2, (3.0, None))]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn left_outer_join<W: Data>(&self, other: &Rdd<(K, W)>) -> Rdd<(K, (V, Option<W>))> {
        let _scope = self.operation("left_outer_join");
        self.join_keeping(other, true, false).map_values(|(left, right)| (present(left), right))
    }

    /// Like [`join`](Self::join), and keeps the rows of `other` that have no partner.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let (orders, names) = (sc.parallelize([(2, 3.0)]), sc.parallelize([(1, 'a')]));
    /// assert_eq!(orders.right_outer_join(&names).collect()?, [(1, (None, 'a'))]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn right_outer_join<W: Data>(&self, other: &Rdd<(K, W)>) -> Rdd<(K, (Option<V>, W))> {
        let _scope = self.operation("right_outer_join");
        self.join_keeping(other, false, true).map_values(|(left, right)| (left, present(right)))
    }

    /// Like [`join`](Self::join), and keeps the rows of both sides that have no partner.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let (orders, names) = (sc.parallelize([(2, 3.0)]), sc.parallelize([(1, 'a')]));
    /// let joined = orders.full_outer_join(&names).sort_by_key();
    /// assert_eq!(joined.collect()?, [(1, (None, Some('a'))), (2, (Some(3.0), None))]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn full_outer_join<W: Data>(
        &self,
        other: &Rdd<(K, W)>,
    ) -> Rdd<(K, (Option<V>, Option<W>))> {
        let _scope = self.operation("full_outer_join");
        self.join_keeping(other, true, true)
    }

    /// Each key of either side, with its values from both.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let (orders, names) = (sc.parallelize([(1, 9.5), (1, 3.0)]), sc.parallelize([(1, 'a')]));
    /// let sizes = orders.cogroup(&names).map_values(|(orders, names)| (orders.len(), names.len()));
    /// assert_eq!(sizes.collect()?, [(1, (2, 1))]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn cogroup<W: Data>(&self, other: &Rdd<(K, W)>) -> Rdd<(K, (Group<V>, Group<W>))> {
        let _scope = self.operation("cogroup");
        self.cogroup_with::<Native, W>(other, &self.common_partitioner(other))
    }

    /// The rows whose key `other` does not have.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let (orders, banned) = (sc.parallelize([(1, 9.5), (2, 3.0)]), sc.parallelize([(1, 'x')]));
    /// assert_eq!(orders.subtract_by_key(&banned).collect()?, [(2, 3.0)]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn subtract_by_key<W: Data>(&self, other: &Rdd<(K, W)>) -> Self {
        let _scope = self.operation("subtract_by_key");
        let partitioner = self.common_partitioner(other);
        let keys = self.beside(other).map_values(drop).distinct_keys_with::<Native>(&partitioner);
        let joined = self.join_with::<Native, ()>(
            &keys,
            &partitioner,
            Unmatched { left: true, right: false },
        );
        let unmatched = |(key, (left, right)): (K, (_, Option<()>))| {
            right.is_none().then(|| (key, present(left)))
        };
        joined.filter_map(unmatched).preserves_partitioning()
    }
}

impl<T: Key> Rdd<T> {
    /// The rows that `other` does not have, repeats included.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.parallelize([1, 1, 2]).subtract(&sc.parallelize([2, 3])).collect()?, [1, 1]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn subtract(&self, other: &Self) -> Self {
        let _scope = self.operation("subtract");
        self.map(|row| (row, ())).subtract_by_key(&self.beside(other).map(|row| (row, ()))).keys()
    }

    /// Each row that both have, once.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.parallelize([1, 2, 2]).intersection(&sc.parallelize([2, 3])).collect()?, [2]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn intersection(&self, other: &Self) -> Self {
        let _scope = self.operation("intersection");
        let (left, right) = (self.map(|row| (row, ())), self.beside(other).map(|row| (row, ())));
        let partitioner = left.common_partitioner(&right);
        left.distinct_keys_with::<Native>(&partitioner)
            .join(&right.distinct_keys_with::<Native>(&partitioner))
            .keys()
    }
}

#[inline]
fn present<V>(side: Option<V>) -> V {
    side.expect("a side is missing only if the other keeps its unmatched rows")
}
