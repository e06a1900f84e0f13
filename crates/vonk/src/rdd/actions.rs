//! Running jobs, and the actions that bring rows to the driver.

use std::cell::Cell;
use std::marker::PhantomData;

use super::{Rdd, Rows};
use crate::context::{JobOptions, NodeRef};
use crate::lineage::Layout;
use crate::stream::Stream;
use crate::task::{PartitionContext, TaskResult};
use crate::{BoxError, Data, Error, Portable, Result, capture};

/// The sink of a result stage, whose tasks each give an `R`.
pub(super) struct Action<R> {
    node: NodeRef,
    /// Of the data that earlier jobs of the same call have seen.
    generation: Cell<Option<u64>>,
    result: PhantomData<fn() -> R>,
}

impl<R: Data> Action<R> {
    pub fn run(&self, options: JobOptions) -> Result<Vec<R>> {
        let (results, generation) = self.node.context.run(&self.node, options)?;
        if self.generation.replace(Some(generation)).is_some_and(|before| before != generation) {
            return Err(Error::Changed);
        }
        results.into_iter().map(TaskResult::open).collect()
    }

    fn row_wise(self) -> Self {
        self.node.with(|node| node.is_row_wise = true);
        self
    }

    fn run_on(&self, partitions: impl IntoIterator<Item = usize>) -> Result<Vec<R>> {
        self.run(JobOptions {
            partitions: Some(partitions.into_iter().collect()),
            has_effects: false,
        })
    }
}

impl<T: 'static> Rdd<T> {
    pub(super) fn action<R: Data>(
        &self,
        f: impl Fn(Stream<T>, &PartitionContext) -> Result<R> + Portable,
    ) -> Action<R> {
        let node = self.child("Action", Layout::Same, move |part| {
            f(part.parent(0)?, part).map(TaskResult::new)
        });
        Action {
            node: self.context().add_node(node),
            generation: Cell::new(None),
            result: PhantomData,
        }
    }

    /// What `f` gives for each partition.
    pub(super) fn each_partition<R: Data>(
        &self,
        f: impl Fn(Stream<T>) -> Result<R> + Portable,
    ) -> Result<Vec<R>> {
        self.action(move |rows, _| f(rows)).run(JobOptions::default())
    }

    /// What `f` gives for each of some stretches of the rows, in order, for an action that cannot
    /// tell where those begin.
    pub(crate) fn each_piece<R: Data>(
        &self,
        f: impl Fn(Stream<T>) -> Result<R> + Portable,
    ) -> Result<Vec<R>> {
        self.action(move |rows, _| f(rows)).row_wise().run(JobOptions::default())
    }

    /// Runs `f` on each of `partitions`, and gives the results in that order.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.range_in(0..6, 3).run_job([2, 0], |rows| rows.sum::<i32>())?, [9, 1]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn run_job<R: Data>(
        &self,
        partitions: impl IntoIterator<Item = usize>,
        f: impl Fn(Rows<T>) -> R + Portable,
    ) -> Result<Vec<R>> {
        let _scope = self.operation("run_job");
        self.run_job_with(partitions.into_iter().collect(), move |rows| Ok(f(Rows::new(rows))))
    }

    pub(crate) fn run_job_with<R: Data>(
        &self,
        asked: Vec<usize>,
        f: impl Fn(Stream<T>) -> Result<R> + Portable,
    ) -> Result<Vec<R>> {
        let mut partitions = asked.clone();
        partitions.sort_unstable();
        partitions.dedup();
        let results = self.action(move |rows, _| f(rows)).run_on(partitions.clone())?;
        if asked == partitions {
            return Ok(results);
        }
        Ok(asked
            .iter()
            .map(|asked| results[partitions.partition_point(|at| at < asked)].clone())
            .collect())
    }

    /// How many rows there are.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.range(0..9).count()?, 9);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn count(&self) -> Result<u64> {
        let _scope = self.operation("count");
        Ok(self.each_piece(|rows| rows.fold(0, |count, _| count + 1))?.iter().sum())
    }

    /// Whether there are no rows. It stops at the first.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert!(sc.range(0..9).filter(|&n| n > 9).is_empty()?);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn is_empty(&self) -> Result<bool> {
        let _scope = self.operation("is_empty");
        Ok(self.map(drop).take(1)?.is_empty())
    }

    /// Calls `f` on each row, in the tasks. A task that is retried calls it again.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// sc.range(0..3).for_each(|n| println!("{n}"))?;
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn for_each(&self, f: impl Fn(T) + Portable) -> Result<()> {
        let _scope = self.operation("for_each");
        let action = self.action(move |rows, _| rows.fold((), |(), row| f(row))).row_wise();
        action.run(JobOptions { partitions: None, has_effects: true }).map(drop)
    }

    /// Calls `f` on the rows of each partition, in the tasks.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// sc.range(0..3).for_each_partition(|rows| println!("{} rows", rows.count()))?;
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn for_each_partition(&self, f: impl Fn(Rows<T>) + Portable) -> Result<()> {
        let _scope = self.operation("for_each_partition");
        self.try_for_each_partition(move |rows| {
            f(rows);
            Ok::<(), Error>(())
        })
    }

    /// Like [`for_each_partition`](Self::for_each_partition), but an error fails the task.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// use std::io::Write;
    /// sc.range(0..3).try_for_each_partition(|mut rows| rows.try_for_each(|n| writeln!(std::io::sink(), "{n}")))?;
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn try_for_each_partition<E: Into<BoxError>>(
        &self,
        f: impl Fn(Rows<T>) -> Result<(), E> + Portable,
    ) -> Result<()> {
        let _scope = self.operation("try_for_each_partition");
        let action = self.action(move |rows, _| f(Rows::new(rows)).map_err(Error::user));
        action.run(JobOptions { partitions: None, has_effects: true }).map(drop)
    }
}

impl<T: Data> Rdd<T> {
    /// All the rows, in order. They must fit in the driver's memory.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.range(0..3).collect()?, [0, 1, 2]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn collect(&self) -> Result<Vec<T>> {
        let _scope = self.operation("collect");
        let partitions = self.each_piece(Stream::collect)?;
        let mut rows = Vec::with_capacity(partitions.iter().map(Vec::len).sum());
        partitions.into_iter().for_each(|partition| rows.extend(partition));
        Ok(rows)
    }

    /// The first `count` rows. It tries one partition, and then ever more, until it has enough.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.range(0..u64::MAX).take(3)?, [0, 1, 2]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn take(&self, count: usize) -> Result<Vec<T>> {
        let _scope = self.operation("take");
        let partitions = self.num_partitions()?;
        let mut rows = Vec::new();
        let mut tried = 0;
        let mut generation = None;
        while rows.len() < count && tried < partitions {
            let missing = count - rows.len();
            let until = (tried * 4).clamp(1, partitions);
            let action = self
                .action(capture!([missing], move |rows: Stream<T>, _: &PartitionContext| rows
                    .take(*missing)));
            action.generation.set(generation);
            rows.extend(action.run_on(tried..until)?.into_iter().flatten().take(missing));
            (tried, generation) = (until, action.generation.get());
        }
        Ok(rows)
    }

    /// The first row. It is an error if there is none.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.range(5..9).first()?, 5);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn first(&self) -> Result<T> {
        let _scope = self.operation("first");
        self.take(1)?.pop().ok_or_else(|| self.no_rows())
    }

    /// All the rows, with a job for each partition, so that the driver holds one at a time.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// for row in sc.range(0..3).to_local_iterator() {
    ///     println!("{}", row?);
    /// }
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn to_local_iterator(&self) -> LocalIterator<T> {
        let _scope = self.operation("to_local_iterator");
        LocalIterator {
            action: self.action(|rows, _| rows.collect()),
            next_partition: Some(0),
            rows: Vec::new().into_iter(),
        }
    }
}

impl<T: 'static> Rdd<T> {
    pub(super) fn no_rows(&self) -> Error {
        Error::Empty(self.context().current_scope().to_string())
    }
}

/// The iterator of [`Rdd::to_local_iterator`]. It ends after an error.
pub struct LocalIterator<T> {
    action: Action<Vec<T>>,
    next_partition: Option<usize>,
    rows: std::vec::IntoIter<T>,
}

impl<T: Data> LocalIterator<T> {
    fn try_next(&mut self) -> Result<Option<T>> {
        while self.rows.len() == 0
            && let Some(partition) = self.next_partition.take()
            && partition < self.action.node.shape()?.partitions
        {
            self.rows = self.action.run_on([partition])?.remove(0).into_iter();
            self.next_partition = Some(partition + 1);
        }
        Ok(self.rows.next())
    }
}

impl<T: Data> Iterator for LocalIterator<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        self.try_next().transpose()
    }
}
