//! Sorting, and finding range bounds.

use rand::RngExt;

use super::{PairPrimitives, Rdd};
use crate::context::JobOptions;
use crate::keyed::range_sort;
use crate::keyed::strategy::Native;
use crate::stream::Stream;
use crate::task::PartitionContext;
use crate::{Data, Partitioner, Portable, Result, capture};

impl<T: Data> Rdd<T> {
    /// Sorts the rows by `key`, across all partitions. Rows with equal keys keep their order.
    ///
    /// Wrap the key in [`Reverse`](std::cmp::Reverse) to descend, and a float in
    /// [`OrderedFloat`](crate::OrderedFloat). It takes a shuffle, and computes its input once.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// use std::cmp::Reverse;
    /// let sorted = sc.parallelize([0.5, 2.0, 1.5]).sort_by(|&x| Reverse(vonk::OrderedFloat(x)));
    /// assert_eq!(sorted.collect()?, [2.0, 1.5, 0.5]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn sort_by<K: Data + Ord>(&self, key: impl Fn(&T) -> K + Portable) -> Self {
        let _scope = self.operation("sort_by");
        self.key_by(key).sort_by_key().values()
    }
}

impl<K: Data + Ord, V: Data> Rdd<(K, V)> {
    /// Sorts the rows by their keys, like [`sort_by`](Self::sort_by).
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.parallelize([(2, 'a'), (1, 'b')]).sort_by_key().collect()?, [(1, 'b'), (2, 'a')]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn sort_by_key(&self) -> Self {
        let _scope = self.operation("sort_by_key");
        self.sort_with::<Native>()
    }

    /// Moves the rows as [`partition_by`](Self::partition_by) does, and sorts each partition by key.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let by_parity = vonk::Partitioner::custom(2, |n: &usize| n % 2);
    /// let placed = sc.parallelize([3, 2, 1, 0]).key_by(|&n| n).repartition_and_sort_within_partitions(&by_parity);
    /// assert_eq!(placed.keys().glom().collect()?, [[0, 2], [1, 3]]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn repartition_and_sort_within_partitions(&self, partitioner: &Partitioner<K>) -> Self {
        let _scope = self.operation("repartition_and_sort_within_partitions");
        self.partition_by(partitioner).sort_within_with::<Native>()
    }

    /// A range partitioner that cuts these keys into at most so many parts of about equal size.
    /// It runs a job to sample them.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let pairs = sc.range(0..100).key_by(|&n| n);
    /// let halves = pairs.range_partitioner(2)?;
    /// assert_eq!((halves.partition_of(&10)?, halves.partition_of(&90)?), (0, 1));
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn range_partitioner(&self, partitions: usize) -> Result<Partitioner<K>> {
        let _scope = self.operation("range_partitioner");
        let size = (60 * partitions / self.num_partitions()?.max(1)).max(60);
        let sample = capture!([size], move |rows: Stream<(K, V)>, part: &PartitionContext| {
            let mut random = super::sampling::generator(0, part.index());
            let mut seen = 0;
            let reservoir = rows.fold(Vec::new(), |mut reservoir, (key, _)| {
                seen += 1;
                if reservoir.len() < *size {
                    reservoir.push(key);
                } else if let Some(replaced) = reservoir.get_mut(random.random_range(0..seen)) {
                    *replaced = key;
                }
                reservoir
            })?;
            let weight = (seen / reservoir.len().max(1)) as u64;
            Ok(reservoir.into_iter().map(|key| (key, weight)).collect::<Vec<_>>())
        });
        let sample = self.action(sample).run(JobOptions::default())?.concat();
        Ok(Partitioner::range(range_sort::choose_bounds::<Native, K>(sample, partitions.max(1))?))
    }
}
