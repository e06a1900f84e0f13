//! Actions that reduce the rows to a few values. Partial results are merged in partition order.

use std::cmp::Reverse;
use std::iter::Sum;

use itertools::Itertools;

use super::{Rdd, Rows};
use crate::task::catch;
use crate::{Captured, Data, Error, Partitioner, Portable, Result, capture};

impl<T: 'static> Rdd<T> {
    /// Merges partial results. A panic there is an error, as it would be in a task.
    fn on_driver<R>(&self, merge: impl FnOnce() -> R) -> Result<R> {
        let operation = self.context().current_scope();
        catch(|| Ok(merge()))
            .map_err(|cause| Error::Invalid(format!("{operation} failed on the driver: {cause}")))
    }

    /// Adds each partition's rows to a copy of `zero`, and merges those into one more copy.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let (sum, count) = sc.range(1..5).aggregate((0, 0), |(sum, count), n| (sum + n, count + 1), |a, b| (a.0 + b.0, a.1 + b.1))?;
    /// assert_eq!((sum, count), (10, 4));
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn aggregate<A: Data>(
        &self,
        zero: A,
        add: impl Fn(A, T) -> A + Portable,
        merge: impl Fn(A, A) -> A,
    ) -> Result<A> {
        let _scope = self.operation("aggregate");
        let start = Captured::new(zero.clone());
        let partials = self.each_partition(move |rows| rows.fold(start.value().clone(), &add))?;
        self.on_driver(|| partials.into_iter().fold(zero, merge))
    }

    /// Like [`aggregate`](Self::aggregate), but partial results are merged in a tree of `depth`
    /// levels, so that the driver gets few of them.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.range_in(1..101, 20).tree_aggregate(0, |a, n| a + n, |a, b| a + b, 2)?, 5050);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn tree_aggregate<A: Data>(
        &self,
        zero: A,
        add: impl Fn(A, T) -> A + Portable,
        merge: impl Fn(A, A) -> A + Portable,
        depth: u32,
    ) -> Result<A> {
        let _scope = self.operation("tree_aggregate");
        let start = Captured::new(zero.clone());
        let partials = self.map_partitions(move |rows| [rows.fold(start.value().clone(), &add)]);
        Ok(partials.merge_in_tree(merge, depth)?.unwrap_or(zero))
    }
}

impl<T: Data> Rdd<T> {
    /// Reduces the rows with `f`, which must be associative. It is an error if there are none.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.range(1..5).reduce(|a, b| a * b)?, 24);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn reduce(&self, f: impl Fn(T, T) -> T + Portable) -> Result<T> {
        let _scope = self.operation("reduce");
        self.reduce_if_any(f)?.ok_or_else(|| self.no_rows())
    }

    fn reduce_if_any(&self, f: impl Fn(T, T) -> T + Portable) -> Result<Option<T>> {
        let in_tasks = f.clone();
        let partials = self.each_partition(move |rows| Ok(Rows::new(rows).reduce(&in_tasks)))?;
        self.on_driver(|| partials.into_iter().flatten().reduce(f))
    }

    /// Like [`reduce`](Self::reduce), in a tree as [`tree_aggregate`](Self::tree_aggregate) has.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.range_in(1..101, 20).tree_reduce(|a, b| a + b, 2)?, 5050);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn tree_reduce(&self, f: impl Fn(T, T) -> T + Portable, depth: u32) -> Result<T> {
        let _scope = self.operation("tree_reduce");
        let in_tasks = f.clone();
        let partials = self.map_partitions(move |rows| rows.reduce(&in_tasks));
        partials.merge_in_tree(f, depth)?.ok_or_else(|| self.no_rows())
    }

    pub(super) fn merge_in_tree(
        self,
        merge: impl Fn(T, T) -> T + Portable,
        depth: u32,
    ) -> Result<Option<T>> {
        let merge_each = |level: Self| {
            let merge = merge.clone();
            level.map_partitions(move |rows| rows.reduce(&merge))
        };
        self.tree_with(depth, merge_each)?.reduce_if_any(merge)
    }

    /// Joins neighbouring partitions, level by level, while that saves the driver work.
    /// `merge_each` reduces each joined partition to at most one row.
    pub(crate) fn tree_with(
        mut self,
        depth: u32,
        merge_each: impl Fn(Self) -> Self,
    ) -> Result<Self> {
        let mut partitions = self.num_partitions()?;
        let root = (partitions as f64).powf(1.0 / f64::from(depth.max(1)));
        let fan_in = (root.ceil() as usize).max(2);
        while partitions > fan_in + partitions.div_ceil(fan_in) {
            partitions = partitions.div_ceil(fan_in);
            let address = capture!([fan_in], move |index: usize, rows: Rows<T>| {
                let parent = index / *fan_in;
                rows.map(move |row| (parent, row))
            });
            let by_key = Partitioner::custom(partitions, |&parent: &usize| parent);
            self =
                merge_each(self.map_partitions_with_index(address).partition_by(&by_key).values());
        }
        Ok(self)
    }

    /// Like [`aggregate`](Self::aggregate), with one function for both steps.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.range(1..5).fold(1, |a, b| a * b)?, 24);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn fold(&self, zero: T, f: impl Fn(T, T) -> T + Portable) -> Result<T> {
        let _scope = self.operation("fold");
        self.aggregate(zero, f.clone(), f)
    }

    /// The sum of the rows.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.parallelize([0.5, 2.0]).sum()?, 2.5);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn sum(&self) -> Result<T>
    where
        T: Sum,
    {
        let _scope = self.operation("sum");
        let partials = self.each_partition(|rows| Ok(Rows::new(rows).sum::<T>()))?;
        self.on_driver(|| partials.into_iter().sum())
    }
}

impl<T: Data + Ord> Rdd<T> {
    /// The least row. It is an error if there is none.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.parallelize([3, 1, 2]).min()?, 1);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn min(&self) -> Result<T> {
        let _scope = self.operation("min");
        self.reduce(T::min)
    }

    /// The greatest row. It is an error if there is none.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.parallelize([3, 1, 2]).max()?, 3);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn max(&self) -> Result<T> {
        let _scope = self.operation("max");
        self.reduce(T::max)
    }

    /// The `count` least rows, rising, without a shuffle.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.parallelize([3, 1, 2]).take_ordered(2)?, [1, 2]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn take_ordered(&self, count: usize) -> Result<Vec<T>> {
        let _scope = self.operation("take_ordered");
        let least = capture!([count], move |rows| Ok(Rows::new(rows).k_smallest(*count).collect()));
        let partials: Vec<Vec<T>> = self.each_partition(least)?;
        self.on_driver(|| partials.into_iter().flatten().k_smallest(count).collect())
    }

    /// The `count` greatest rows, falling, without a shuffle.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.parallelize([3, 1, 2]).top(2)?, [3, 2]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn top(&self, count: usize) -> Result<Vec<T>> {
        let _scope = self.operation("top");
        Ok(self.map(Reverse).take_ordered(count)?.into_iter().map(|Reverse(row)| row).collect())
    }
}
