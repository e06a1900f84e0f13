//! Transformations that put RDDs or partitions together, or number rows.

use super::{Rdd, Rows, two_contexts};
use crate::closure::clean;
use crate::keyed::strategy::Native;
use crate::keyed::{self, Group, Workspace};
use crate::lineage::{Layout, Node};
use crate::stream::{BATCH, Cursor, Stream};
use crate::task::PartitionContext;
use crate::{Context, Data, Error, Portable, Result};

/// The rows of all a partition's inputs, one input after another.
fn concatenate<T: 'static>(part: &PartitionContext) -> Result<Stream<T>> {
    Ok(Stream::concat(part.inputs().into_iter().map(|input| input.rows())))
}

impl Context {
    /// The rows of all `rdds`. See [`Rdd::union`].
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.union(&[sc.range(0..2), sc.range(0..1), sc.range(5..6)]).collect()?, [0, 1, 0, 5]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn union<T: 'static>(&self, rdds: &[Rdd<T>]) -> Rdd<T> {
        let _scope = self.operation("union");
        let Some(first) = rdds.first() else { return self.empty() };
        if !rdds.iter().all(|rdd| self.is(rdd.context())) {
            return self.failing(two_contexts(&self.current_scope()));
        }
        let partitioning = first
            .partitioning()
            .filter(|own| rdds.iter().all(|rdd| rdd.partitioning().as_ref() == Some(own)));
        let node = match partitioning {
            Some(_) => {
                self.node("PartitionerAwareUnionRDD", Layout::AlignedUnion, concatenate::<T>)
            }
            None => self.node("UnionRDD", Layout::Union, |part| part.parent::<T>(0)),
        };
        first.narrow(Node { parents: rdds.iter().map(Rdd::id).collect(), partitioning, ..node })
    }
}

impl<T: 'static> Rdd<T> {
    /// The rows of both, repeats included. The partitions add up, unless both are partitioned alike.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.range(0..2).union(&sc.range(1..3)).collect()?, [0, 1, 1, 2]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn union(&self, other: &Self) -> Self {
        self.context().union(&[self.clone(), other.clone()])
    }

    /// Joins neighbouring partitions until there are at most `partitions`, without a shuffle.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.range_in(0..4, 4).coalesce(2).glom().collect()?, [[0, 1], [2, 3]]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn coalesce(&self, partitions: usize) -> Self {
        let _scope = self.operation("coalesce");
        self.narrow(self.child("CoalescedRDD", Layout::Coalesce(partitions), concatenate::<T>))
    }

    /// Every pair of a row of this and a row of `other`.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let pairs = sc.range_in(0..2, 1).cartesian(&sc.range_in(5..7, 1));
    /// assert_eq!(pairs.collect()?, [(0, 5), (0, 6), (1, 5), (1, 6)]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn cartesian<U: Data>(&self, other: &Rdd<U>) -> Rdd<(T, U)>
    where
        T: Clone,
    {
        let _scope = self.operation("cartesian");
        let pair_up = |part: &PartitionContext| {
            // As one group, the right side can be read again and again, and need not fit in memory.
            let right = part.parent::<U>(1)?.map(|row| ((), row));
            let right = keyed::group::<Native, (), U>(right, Workspace::of(part))?.collect()?.pop();
            let right: Group<U> = right.map(|((), rows)| rows).unwrap_or_default();
            Ok(part
                .parent::<T>(0)?
                .flat_map(move |left| right.iter().map(move |right| (left.clone(), right))))
        };
        self.narrow_with(other, self.child("CartesianRDD", Layout::Cartesian, pair_up))
            .with_workspaces(1)
    }

    /// Pairs the rows by position. Both need as many partitions, and as many rows in each.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.range(0..2).zip(&sc.range(5..7)).collect()?, [(0, 5), (1, 6)]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn zip<U: 'static>(&self, other: &Rdd<U>) -> Rdd<(T, U)> {
        let _scope = self.operation("zip");
        let pair_up = |part: &PartitionContext| {
            let (mut left, mut right) =
                (Cursor::new(part.parent::<T>(0)?), Cursor::new(part.parent::<U>(1)?));
            Ok(Stream::generate(move || match (left.next_of(BATCH)?, right.next_of(BATCH)?) {
                (Some(left), Some(right)) => Ok(Some((left, right))),
                (None, None) => Ok(None),
                _ => Err(Error::invalid(
                    "the two RDDs have different numbers of rows in this partition",
                )),
            }))
        };
        self.narrow_with(other, self.child("ZippedPartitionsRDD", Layout::Same, pair_up))
    }

    /// Applies `f` to each partition and the same partition of `other`, which needs as many.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let (a, b) = (sc.range_in(0..2, 2), sc.range_in(5..7, 2));
    /// assert_eq!(a.zip_partitions(&b, |a, b| a.chain(b)).collect()?, [0, 5, 1, 6]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn zip_partitions<U: 'static, I>(
        &self,
        other: &Rdd<U>,
        f: impl Fn(Rows<T>, Rows<U>) -> I + Portable,
    ) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: 'static, IntoIter: 'static>,
    {
        let _scope = self.operation("zip_partitions");
        let f = clean(f);
        let apply = move |part: &PartitionContext| {
            Ok(Stream::of(f(Rows::new(part.parent(0)?), Rows::new(part.parent(1)?))))
        };
        self.narrow_with(other, self.child("ZippedPartitionsRDD", Layout::Same, apply))
    }

    /// Pairs each row with its position. A stage of its own counts the partitions first, so this
    /// RDD is computed twice unless it is cached.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.parallelize(['a', 'b']).zip_with_index().collect()?, [('a', 0), ('b', 1)]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn zip_with_index(&self) -> Rdd<(T, u64)> {
        let _scope = self.operation("zip_with_index");
        let counts = self.shuffle_write(0, |rows, part| {
            let mut writer = part.shuffle_writer(1);
            writer.push(0, &rows.fold(0u64, |count, _| count + 1)?)?;
            writer.finish()
        });
        counts.with(|node| node.is_row_wise = false);
        let starts = counts.summarize("PartitionOffsetsRDD", |part| {
            let mut next = 0;
            Ok(part.fetch(0)?.map(move |count: u64| {
                next += count;
                next - count
            }))
        });
        let number = |part: &PartitionContext| {
            Ok(numbered(part.parent::<T>(0)?, part.fetch(0)?.collect()?[0], 1))
        };
        self.narrow(Node {
            shuffles: vec![starts.id],
            ..self.child("ZippedWithIndexRDD", Layout::Same, number)
        })
    }

    /// Pairs each row with a number that no other has, without an extra stage. Of `n` partitions,
    /// partition `k` uses `k`, `n + k`, `2n + k` and so on.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let ids = sc.range_in(0..4, 2).zip_with_unique_id().values();
    /// assert_eq!(ids.collect()?, [0, 2, 1, 3]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn zip_with_unique_id(&self) -> Rdd<(T, u64)> {
        let _scope = self.operation("zip_with_unique_id");
        self.map_part((), |rows, _, part| {
            Ok(numbered(rows, part.index() as u64, part.partitions() as u64))
        })
    }
}

fn numbered<T: 'static>(rows: Stream<T>, mut next: u64, step: u64) -> Stream<(T, u64)> {
    rows.map(move |row| {
        next += step;
        (row, next - step)
    })
}
