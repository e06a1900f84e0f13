//! The nodes on both sides of a shuffle, and the operators that only move rows.

use std::sync::Arc;

use super::Rdd;
use crate::context::NodeRef;
use crate::keyed::Partitioning;
use crate::keyed::strategy::Native;
use crate::lineage::{Layout, Node};
use crate::shuffle;
use crate::storage::Run;
use crate::stream::Stream;
use crate::task::PartitionContext;
use crate::{Data, Key, Partitioner, Portable, Result, capture};

impl<T: 'static> Rdd<T> {
    /// Ends this RDD's stage in a node that makes a map output of each partition, or of each piece.
    pub(super) fn shuffle_write(
        &self,
        workspaces: usize,
        write: impl Fn(Stream<T>, &PartitionContext) -> Result<Arc<Run>> + Portable,
    ) -> NodeRef {
        let node =
            self.child("ShuffleWrite", Layout::Same, move |part| write(part.parent(0)?, part));
        self.context().add_node(Node { workspaces, is_row_wise: true, ..node })
    }

    pub(super) fn partitioning(&self) -> Option<Arc<Partitioning>> {
        self.node.with(|node| node.partitioning.clone())
    }

    /// How many partitions a shuffle of this RDD makes.
    pub(crate) fn reducers(&self) -> usize {
        let asked = self.shuffle_partitions.or(self.context().0.settings.default_parallelism);
        // If the input cannot be listed yet, the action will try again, and give the error.
        asked.unwrap_or_else(|| {
            self.node.shape().map_or(self.context().default_parallelism(), |shape| shape.reducers)
        })
    }

    /// Deals the rows out evenly over so many partitions, in a shuffle.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let sizes = sc.range_in(0..9, 1).repartition(3).map_partitions(|rows| [rows.count()]);
    /// assert_eq!(sizes.collect()?, [3, 3, 3]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn repartition(&self, partitions: usize) -> Self
    where
        T: Data,
    {
        let _scope = self.operation("repartition");
        let deal = capture!([partitions], move |rows: Stream<T>, part: &PartitionContext| {
            // Map tasks begin at evenly spaced reducers, so that many short ones spread too.
            let first = part.index() * (*partitions / part.partitions()).max(1);
            shuffle::write_in_turn(rows, part.shuffle_writer(*partitions), *partitions, first)
        });
        let writer = self.shuffle_write(0, deal);
        Rdd::of(
            self.context()
                .add_node(writer.reader("ShuffledRDD", partitions, |part| part.fetch::<T>(0))),
        )
    }
}

impl NodeRef {
    /// A node that reads this shuffle.
    pub(super) fn reader<T: 'static>(
        &self,
        kind: &'static str,
        partitions: usize,
        read: impl Fn(&PartitionContext) -> Result<Stream<T>> + Portable,
    ) -> Node {
        Node { shuffles: vec![self.id], ..self.context.node(kind, Layout::Fixed(partitions), read) }
    }

    /// A stage of one task that reads this shuffle, and writes one for a later stage: row `i` of
    /// `summarize` goes to partition `i`. That is how a stage depends on a small result of another.
    pub(super) fn summarize<T: Data>(
        &self,
        kind: &'static str,
        summarize: impl Fn(&PartitionContext) -> Result<Stream<T>> + Portable,
    ) -> NodeRef {
        let summary = Rdd::<T>::of(self.context.add_node(self.reader(kind, 1, summarize)));
        summary.shuffle_write(0, |rows, part| shuffle::write_one_each(rows, part.shuffle_writer(1)))
    }
}

pub(super) fn write_by_key<K: Data, V: Data>(
    rows: Stream<(K, V)>,
    to: &Partitioner<K>,
    part: &PartitionContext,
) -> Result<Arc<Run>> {
    shuffle::write_partitioned(rows, part.shuffle_writer(to.partitions()), |row| {
        to.partition_of(&row.0)
    })
}

impl<K: Data, V: Data> Rdd<(K, V)> {
    /// The partitioner that its keys are known to follow.
    pub fn partitioner(&self) -> Option<Partitioner<K>> {
        self.partitioning()?.typed()
    }

    /// Moves each row to the partition that `partitioner` gives its key, unless it is known to be
    /// there. Keyed operations after it need no shuffle.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let by_parity = vonk::Partitioner::custom(2, |n: &usize| n % 2);
    /// let placed = sc.range(0..4).key_by(|&n| n).partition_by(&by_parity);
    /// assert_eq!(placed.keys().glom().collect()?, [[0, 2], [1, 3]]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn partition_by(&self, partitioner: &Partitioner<K>) -> Self {
        let _scope = self.operation("partition_by");
        if self.partitioner().as_ref() == Some(partitioner) {
            return Self { shuffle_partitions: None, ..self.clone() };
        }
        let to = partitioner.clone();
        let writer = self.shuffle_write(0, move |rows, part| write_by_key(rows, &to, part));
        Self::shuffled(&writer, partitioner, |part| part.fetch(0))
    }

    pub(super) fn shuffled(
        writer: &NodeRef,
        by: &Partitioner<K>,
        read: impl Fn(&PartitionContext) -> Result<Stream<(K, V)>> + Portable,
    ) -> Self {
        let node = writer.reader("ShuffledRDD", by.partitions(), read);
        Rdd::of(writer.context.add_node(Node { partitioning: Some(by.erase()), ..node }))
    }

    /// Its own partitioner if that will do, and otherwise a hash partitioner.
    pub(super) fn default_partitioner(&self) -> Partitioner<K>
    where
        K: Key,
    {
        let will_do = |own: &Partitioner<K>| {
            self.shuffle_partitions.is_none_or(|asked| asked == own.partitions())
        };
        self.partitioner()
            .filter(will_do)
            .unwrap_or_else(|| Partitioner::hash_with::<Native>(self.reducers()))
    }
}
