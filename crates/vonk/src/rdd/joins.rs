//! Operators on two RDDs that meet by key. All of them are one hash join.

use super::{KeyPrimitives, PairPrimitives, Rdd};
use crate::keyed::Unmatched;
use crate::keyed::strategy::Native;
use crate::{Data, Group, Key, Partitioner};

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
        self.subtract_with::<Native, W>(other, &self.common_partitioner(other))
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
        left.intersect_with::<Native>(&right, &left.common_partitioner(&right))
    }
}

#[inline]
fn present<V>(side: Option<V>) -> V {
    side.expect("a side is missing only if the other keeps its unmatched rows")
}
