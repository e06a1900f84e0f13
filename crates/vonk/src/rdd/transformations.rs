//! Transformations that work on each partition alone.

use super::{Rdd, Rows};
use crate::stream::Stream;
use crate::{BoxError, Error, Portable};

impl<T: 'static> Rdd<T> {
    /// Applies `f` to each row.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.range(1..4).map(|n| n * 10).collect()?, [10, 20, 30]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn map<U: 'static>(&self, f: impl Fn(T) -> U + Portable) -> Rdd<U> {
        let _scope = self.operation("map");
        self.map_stream(f, |rows, f| rows.map(move |row| (*f)(row)))
    }

    /// Applies `f` to each row. An error fails the job, with this operation's line.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let numbers = sc.parallelize(["7".to_string(), "x".to_string()]).try_map(|text| text.parse::<u8>());
    /// assert!(numbers.collect().unwrap_err().to_string().contains("invalid digit"));
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn try_map<U: 'static, E: Into<BoxError>>(
        &self,
        f: impl Fn(T) -> Result<U, E> + Portable,
    ) -> Rdd<U> {
        let _scope = self.operation("try_map");
        self.try_filter_map(move |row| f(row).map(Some))
    }

    /// Applies `f` to each row, and gives the items of each result.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.range(1..4).flat_map(|n| 0..n).collect()?, [0, 0, 1, 0, 1, 2]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn flat_map<I>(&self, f: impl Fn(T) -> I + Portable) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: 'static, IntoIter: 'static>,
    {
        let _scope = self.operation("flat_map");
        self.map_stream(f, |rows, f| rows.flat_map(move |row| (*f)(row)))
    }

    /// Like [`flat_map`](Self::flat_map), but an error fails the job.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let below = sc.parallelize(["2".to_string()]).try_flat_map(|text| text.parse().map(|n: u8| 0..n));
    /// assert_eq!(below.collect()?, [0, 1]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn try_flat_map<I, E: Into<BoxError>>(
        &self,
        f: impl Fn(T) -> Result<I, E> + Portable,
    ) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: 'static, IntoIter: 'static> + 'static,
    {
        let _scope = self.operation("try_flat_map");
        self.try_map(f).flat_map(|items| items)
    }

    /// Keeps the rows for which `keep` holds.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.range(0..5).filter(|n| n % 2 == 1).collect()?, [1, 3]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn filter(&self, keep: impl Fn(&T) -> bool + Portable) -> Self {
        let _scope = self.operation("filter");
        self.map_stream(keep, |rows, keep| rows.filter(move |row| keep(row)))
            .preserves_partitioning()
    }

    /// Applies `f` to each row, and keeps what is `Some`.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.range(0..4u8).filter_map(|n| n.checked_sub(2)).collect()?, [0, 1]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn filter_map<U: 'static>(&self, f: impl Fn(T) -> Option<U> + Portable) -> Rdd<U> {
        let _scope = self.operation("filter_map");
        self.map_stream(f, |rows, f| rows.try_filter_map(move |row| Ok(f(row))))
    }

    /// Like [`filter_map`](Self::filter_map), but an error fails the job.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let lines = sc.parallelize(["7".to_string(), String::new()]);
    /// let numbers = lines.try_filter_map(|line| (!line.is_empty()).then(|| line.parse::<u8>()).transpose());
    /// assert_eq!(numbers.collect()?, [7]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn try_filter_map<U: 'static, E: Into<BoxError>>(
        &self,
        f: impl Fn(T) -> Result<Option<U>, E> + Portable,
    ) -> Rdd<U> {
        let _scope = self.operation("try_filter_map");
        self.map_stream(f, |rows, f| rows.try_filter_map(move |row| f(row).map_err(Error::user)))
    }

    /// Applies `f` to the rows of each partition, which suits work with a costly set-up.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let sums = sc.range_in(0..4, 2).map_partitions(|rows| [rows.sum::<i32>()]);
    /// assert_eq!(sums.collect()?, [1, 5]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn map_partitions<I>(&self, f: impl Fn(Rows<T>) -> I + Portable) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: 'static, IntoIter: 'static>,
    {
        let _scope = self.operation("map_partitions");
        self.map_partitions_with_index(move |_, rows| f(rows))
    }

    /// Like [`map_partitions`](Self::map_partitions), with the partition's number. For more about
    /// the task, see [`TaskContext`](crate::TaskContext).
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let placed = sc.range_in(7..9, 2).map_partitions_with_index(|index, rows| rows.map(move |n| (index, n)));
    /// assert_eq!(placed.collect()?, [(0, 7), (1, 8)]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn map_partitions_with_index<I>(
        &self,
        f: impl Fn(usize, Rows<T>) -> I + Portable,
    ) -> Rdd<I::Item>
    where
        I: IntoIterator<Item: 'static, IntoIter: 'static>,
    {
        let _scope = self.operation("map_partitions_with_index");
        self.map_part(f, |rows, f, part| Ok(Stream::of(f(part.index(), Rows::new(rows)))))
    }

    /// Promises that the operation just before left each key in its partition. Its input's
    /// partitioner then holds for it too, which can save a shuffle.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let sums = sc.parallelize([(1, 2)]).reduce_by_key(|a, b| a + b);
    /// let halves = sums.map_partitions(|rows| rows.map(|(key, sum)| (key, sum / 2))).preserves_partitioning();
    /// assert!(halves.partitioner() == sums.partitioner());
    /// # Ok::<(), vonk::Error>(())
    /// ```
    pub fn preserves_partitioning(self) -> Self {
        let mut lineage = self.context().0.lineage.lock();
        let node = &lineage[self.id()];
        if let (crate::lineage::Layout::Same, Some(&parent)) = (&node.layout, node.parents.first())
        {
            lineage[self.id()].partitioning =
                node.partitioning.clone().or(lineage[parent].partitioning.clone());
        }
        drop(lineage);
        self
    }

    /// Each partition as one row, which must fit in memory.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.range_in(0..4, 2).glom().collect()?, [[0, 1], [2, 3]]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn glom(&self) -> Rdd<Vec<T>> {
        let _scope = self.operation("glom");
        self.map_partitions(|rows| [rows.collect()])
    }

    /// Pairs each row with the key that `key` gives it.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.range(4..6).key_by(|n| n % 2).collect()?, [(0, 4), (1, 5)]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn key_by<K: 'static>(&self, key: impl Fn(&T) -> K + Portable) -> Rdd<(K, T)> {
        let _scope = self.operation("key_by");
        self.map(move |row| (key(&row), row))
    }
}
