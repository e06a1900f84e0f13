//! Operators on one RDD of keys and values.

use std::collections::HashMap;

use super::{KeyPrimitives, PairPrimitives, Rdd};
use crate::closure::clean;
use crate::context::JobOptions;
use crate::keyed::Closures;
use crate::keyed::strategy::Native;
use crate::stream::Stream;
use crate::{Captured, Data, Group, Key, Partitioner, Portable, Result, capture};

impl<K: 'static, V: 'static> Rdd<(K, V)> {
    /// The key of each row.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.parallelize([(1, 'a'), (2, 'b')]).keys().collect()?, [1, 2]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn keys(&self) -> Rdd<K> {
        let _scope = self.operation("keys");
        self.map(|(key, _)| key)
    }

    /// The value of each row.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.parallelize([(1, 'a'), (2, 'b')]).values().collect()?, ['a', 'b']);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn values(&self) -> Rdd<V> {
        let _scope = self.operation("values");
        self.map(|(_, value)| value)
    }

    /// Applies `f` to each value. The partitioner is kept.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.parallelize([('a', 1)]).map_values(|n| n * 10).collect()?, [('a', 10)]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn map_values<U: 'static>(&self, f: impl Fn(V) -> U + Portable) -> Rdd<(K, U)> {
        let _scope = self.operation("map_values");
        self.map(move |(key, value)| (key, f(value))).preserves_partitioning()
    }

    /// Applies `f` to each value, and pairs each item of the result with the key. The partitioner
    /// is kept.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.parallelize([('a', 2)]).flat_map_values(|n| 0..n).collect()?, [('a', 0), ('a', 1)]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn flat_map_values<I>(&self, f: impl Fn(V) -> I + Portable) -> Rdd<(K, I::Item)>
    where
        K: Clone,
        I: IntoIterator<Item: 'static, IntoIter: 'static> + 'static,
    {
        let _scope = self.operation("flat_map_values");
        let spread =
            move |(key, value): (K, V)| f(value).into_iter().map(move |item| (key.clone(), item));
        self.flat_map(spread).preserves_partitioning()
    }
}

impl<K: Key, V: Data> Rdd<(K, V)> {
    /// Combines each key's values: `create` begins with one, `add` takes in another, and `merge`
    /// joins two partial results. Most of that happens before the shuffle, which so stays small.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let scores = sc.parallelize([('a', 1), ('a', 4)]);
    /// let totals = scores.combine_by_key(|n| (n, 1), |(sum, count), n| (sum + n, count + 1), |a, b| (a.0 + b.0, a.1 + b.1));
    /// assert_eq!(totals.collect()?, [('a', (5, 2))]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn combine_by_key<C: Data>(
        &self,
        create: impl Fn(V) -> C + Portable,
        add: impl Fn(C, V) -> C + Portable,
        merge: impl Fn(C, C) -> C + Portable,
    ) -> Rdd<(K, C)> {
        let _scope = self.operation("combine_by_key");
        let combiner = clean(Closures(create, add, merge));
        self.combine_with::<Native, C, _>(
            &self.default_partitioner(),
            move |_| Ok(combiner.clone()),
        )
    }

    /// Reduces each key's values with `f`, which must be associative. It takes a shuffle.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let sums = sc.parallelize([('a', 1), ('a', 4)]).reduce_by_key(|a, b| a + b);
    /// assert_eq!(sums.collect()?, [('a', 5)]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn reduce_by_key(&self, f: impl Fn(V, V) -> V + Portable) -> Self {
        let _scope = self.operation("reduce_by_key");
        self.combine_by_key(|value| value, f.clone(), f)
    }

    /// Adds each key's values to copies of `zero`, and merges those. A key may get several copies,
    /// so `zero` must be neutral.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let letters = sc.parallelize([(1, 'a'), (1, 'b')]);
    /// let words = letters.aggregate_by_key(String::new(), |word, c| format!("{word}{c}"), |a, b| a + &b);
    /// assert_eq!(words.collect()?, [(1, "ab".to_string())]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn aggregate_by_key<C: Data>(
        &self,
        zero: C,
        add: impl Fn(C, V) -> C + Portable,
        merge: impl Fn(C, C) -> C + Portable,
    ) -> Rdd<(K, C)> {
        let _scope = self.operation("aggregate_by_key");
        let zero = Captured::new(zero);
        let add_first = add.clone();
        self.combine_by_key(move |value| add_first(zero.value().clone(), value), add, merge)
    }

    /// Like [`aggregate_by_key`](Self::aggregate_by_key), with one function for both steps.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let products = sc.parallelize([('a', 2), ('a', 4)]).fold_by_key(1, |a, b| a * b);
    /// assert_eq!(products.collect()?, [('a', 8)]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn fold_by_key(&self, zero: V, f: impl Fn(V, V) -> V + Portable) -> Self {
        let _scope = self.operation("fold_by_key");
        self.aggregate_by_key(zero, f.clone(), f)
    }

    /// Gathers each key's values. All of them are shuffled, so where they are only to be summed or
    /// the like, [`reduce_by_key`](Self::reduce_by_key) is far cheaper.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let groups = sc.parallelize([('a', 1), ('a', 4)]).group_by_key();
    /// assert_eq!(groups.map_values(vonk::Group::into_vec).collect()?, [('a', vec![1, 4])]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn group_by_key(&self) -> Rdd<(K, Group<V>)> {
        let _scope = self.operation("group_by_key");
        self.group_with::<Native>(&self.default_partitioner())
    }

    /// How many rows each key has, on the driver.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.parallelize([('a', 1), ('a', 4)]).count_by_key()?[&'a'], 2);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn count_by_key(&self) -> Result<HashMap<K, u64>> {
        let _scope = self.operation("count_by_key");
        self.map_values(|_| 1).reduce_by_key(|a, b| a + b).collect_as_map()
    }

    /// The rows as a map on the driver. Of a key's values, the last one stays.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.parallelize([('a', 1), ('a', 4)]).collect_as_map()?[&'a'], 4);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn collect_as_map(&self) -> Result<HashMap<K, V>> {
        let _scope = self.operation("collect_as_map");
        // There may be far fewer keys than rows, so no room is made beforehand.
        let mut map = HashMap::new();
        for (key, value) in self.each_piece(Stream::collect)?.into_iter().flatten() {
            map.insert(key, value);
        }
        Ok(map)
    }

    /// The values of `key`. With a partitioner, only one partition is read.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.parallelize([('a', 1), ('b', 2), ('a', 4)]).lookup(&'a')?, [1, 4]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn lookup(&self, key: &K) -> Result<Vec<V>> {
        let _scope = self.operation("lookup");
        let partition =
            self.partitioner().map(|partitioner| partitioner.partition_of(key)).transpose()?;
        let values = self.filter(capture!([key], move |row: &(K, V)| row.0 == *key)).values();
        let options =
            JobOptions { partitions: partition.map(|only| vec![only]), ..JobOptions::default() };
        Ok(values.action(|rows, _| rows.collect()).run(options)?.into_iter().flatten().collect())
    }
}

impl<T: Data> Rdd<T> {
    /// Gathers the rows that `key` gives the same key.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let sizes = sc.range(0..5).group_by(|n| n % 2).map_values(|group| group.len());
    /// assert_eq!(sizes.collect_as_map()?, [(0, 3), (1, 2)].into());
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn group_by<K: Key>(&self, key: impl Fn(&T) -> K + Portable) -> Rdd<(K, Group<T>)> {
        let _scope = self.operation("group_by");
        self.key_by(key).group_by_key()
    }
}

impl<T: Key> Rdd<T> {
    /// Each different row once. It takes a shuffle.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.parallelize([7, 7, 8]).distinct().count()?, 2);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn distinct(&self) -> Self {
        let _scope = self.operation("distinct");
        self.map(|row| (row, ()))
            .distinct_with::<Native>(&Partitioner::hash(self.reducers()))
            .keys()
    }

    /// How often each row occurs, on the driver.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.parallelize([7, 7, 8]).count_by_value()?, [(7, 2), (8, 1)].into());
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn count_by_value(&self) -> Result<HashMap<T, u64>> {
        let _scope = self.operation("count_by_value");
        self.map(|row| (row, ())).count_by_key()
    }
}
