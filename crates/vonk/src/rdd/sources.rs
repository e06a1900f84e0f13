//! RDDs of the driver's own data, and of sources that users write.

use std::ops::Range;
use std::sync::Arc;

use super::Rdd;
use crate::closure::{AnyHandle, clean};
use crate::lineage::{Layout, Listing};
use crate::stream::Stream;
use crate::task::PartitionContext;
use crate::{BoxError, Captured, Context, Data, Error, Portable, Result};

/// A source of rows of the user's own, for [`Context::read`].
///
/// ```
/// # let sc = vonk::Context::new(vonk::Conf::new())?;
/// struct Alphabet;
///
/// impl vonk::Source for Alphabet {
///     type Partition = (char, char);
///     type Row = char;
///
///     fn partitions(&self) -> Result<Vec<(char, char)>, vonk::BoxError> {
///         Ok(vec![('a', 'm'), ('n', 'z')])
///     }
///
///     fn read((first, last): (char, char)) -> Result<impl Iterator<Item = Result<char, vonk::BoxError>>, vonk::BoxError> {
///         Ok((first..=last).map(Ok))
///     }
/// }
///
/// assert_eq!(sc.read(Alphabet).count()?, 26);
/// # Ok::<(), vonk::Error>(())
/// ```
pub trait Source: Send + Sync + 'static {
    /// All that a task needs in order to read one partition.
    type Partition: Data;
    /// What it gives.
    type Row: 'static;

    /// Lists the partitions. It is called on the driver, when they are first needed.
    fn partitions(&self) -> Result<Vec<Self::Partition>, BoxError>;

    /// Reads one partition, in a task. It is called again if the partition has to be recomputed.
    fn read(
        partition: Self::Partition,
    ) -> Result<impl Iterator<Item = Result<Self::Row, BoxError>>, BoxError>;
}

impl Context {
    /// An RDD of `rows`, in [`default_parallelism`](Self::default_parallelism) partitions.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.parallelize([1, 2, 3]).collect()?, [1, 2, 3]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn parallelize<T: Data>(&self, rows: impl IntoIterator<Item = T>) -> Rdd<T> {
        self.parallelize_in(rows, self.default_parallelism())
    }

    /// An RDD of `rows`, in so many partitions.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.parallelize_in([1, 2, 3], 2).glom().collect()?, [vec![1], vec![2, 3]]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn parallelize_in<T: Data>(
        &self,
        rows: impl IntoIterator<Item = T>,
        partitions: usize,
    ) -> Rdd<T> {
        let _scope = self.operation("parallelize");
        let mut rows = rows.into_iter().collect::<Vec<_>>().into_iter();
        let slices = even_slices(rows.len(), partitions)
            .map(|slice| rows.by_ref().take(slice.len()).collect());
        self.collection(slices.collect(), |rows: Captured<Vec<T>>| {
            Ok(Stream::cloned_from(rows, Captured::value))
        })
    }

    /// The integers of `range`. They are made in the tasks, so the range may be huge.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.range(0..101u64).sum()?, 5050);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn range<N: Data>(&self, range: Range<N>) -> Rdd<N>
    where
        Range<N>: Iterator<Item = N>,
    {
        self.range_in(range, self.default_parallelism())
    }

    /// The integers of `range`, in so many partitions.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert_eq!(sc.range_in(0..3, 2).glom().collect()?, [vec![0], vec![1, 2]]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn range_in<N: Data>(&self, mut range: Range<N>, partitions: usize) -> Rdd<N>
    where
        Range<N>: Iterator<Item = N>,
    {
        let _scope = self.operation("range");
        let Some(length) = range.size_hint().1 else {
            return self.failing(Error::invalid("the range has more rows than can be counted"));
        };
        let slices =
            even_slices(length, partitions).map(|slice| split_off(&mut range, slice.len()));
        self.collection(slices.collect(), |slice: Captured<Range<N>>| {
            let mut rest = slice.value().clone();
            Ok(Stream::new(move |batch, want| {
                batch.extend(split_off(&mut rest, want));
                Ok(())
            }))
        })
    }

    /// An RDD with no partitions.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// assert!(sc.empty::<u8>().is_empty()?);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn empty<T: 'static>(&self) -> Rdd<T> {
        let _scope = self.operation("empty");
        self.source("EmptyRDD", || Ok(Listing::default()), |_: Captured<()>, _| Ok(Stream::of([])))
    }

    /// The rows of a [`Source`], which has an example.
    #[track_caller]
    pub fn read<S: Source>(&self, source: S) -> Rdd<S::Row> {
        let _scope = self.operation("read");
        let list = move || Ok(listing(0, source.partitions().map_err(Error::user)?));
        self.source("SourceRDD", list, |partition: Captured<S::Partition>, _| {
            let mut rows = S::read(partition.value().clone()).map_err(Error::user)?;
            Ok(Stream::generate(move || rows.next().transpose().map_err(Error::user)))
        })
    }

    /// An RDD with a partition for each of the driver's `slices`.
    pub(crate) fn collection<P: Data, T: 'static>(
        &self,
        slices: Vec<P>,
        read: impl Fn(Captured<P>) -> Result<Stream<T>> + Portable,
    ) -> Rdd<T> {
        if slices.is_empty() {
            return self.failing(Error::Invalid(format!(
                "{} needs at least 1 partition",
                self.current_scope()
            )));
        }
        let listing = listing(slices.len(), slices);
        self.source(
            "ParallelCollectionRDD",
            move || Ok(listing.clone()),
            move |slice, _| read(slice),
        )
    }

    /// An RDD whose partitions `list` finds when they are first needed. Each slice is a `P`.
    pub(super) fn source<P: Data, T: 'static>(
        &self,
        kind: &'static str,
        list: impl Fn() -> Result<Listing> + Send + Sync + 'static,
        read: impl Fn(Captured<P>, &PartitionContext) -> Result<Stream<T>> + Portable,
    ) -> Rdd<T> {
        let read = clean(read);
        let layout = Layout::Source(Arc::new(list));
        Rdd::of(self.add_node(self.node(kind, layout, move |part| read(part.slice(), part))))
    }

    /// An RDD whose actions fail. Transformations cannot return an error themselves.
    pub(super) fn failing<T: 'static>(&self, error: Error) -> Rdd<T> {
        self.source("EmptyRDD", move || Err(error.clone()), |_: Captured<()>, _| Ok(Stream::of([])))
    }
}

fn listing<P: Data>(reducers: usize, slices: Vec<P>) -> Listing {
    Listing { slices: slices.into_iter().map(erase).collect(), pieces: Vec::new(), reducers }
}

/// A slice in the form that the lineage keeps.
pub(super) fn erase<P: Data>(slice: P) -> AnyHandle {
    Captured::new(slice).0.erase()
}

/// Spark's rule: slice `i` of `k` begins at ⌊i·n/k⌋.
fn even_slices(rows: usize, slices: usize) -> impl Iterator<Item = Range<usize>> {
    let start = move |slice: usize| (slice as u128 * rows as u128 / slices as u128) as usize;
    (0..slices).map(move |slice| start(slice)..start(slice + 1))
}

/// Takes up to `count` numbers off the front of `range`.
#[inline]
fn split_off<N: Clone>(range: &mut Range<N>, count: usize) -> Range<N>
where
    Range<N>: Iterator<Item = N>,
{
    let middle = range.clone().nth(count).unwrap_or_else(|| range.end.clone());
    std::mem::replace(&mut range.start, middle.clone())..middle
}
