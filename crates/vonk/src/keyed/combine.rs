//! Combines the values of each key into one.

use std::marker::PhantomData;
use std::mem::needs_drop;
use std::ops::Deref;

use super::Workspace;
use super::buckets::{self, Depth};
use super::strategy::Hashing;
use super::table::{Found, HashedPairs, Table};
use crate::codec::footprint;
use crate::stream::Stream;
use crate::{Data, Result};

/// The three functions of Spark's `combineByKey`, for values `V` and their combination `C`.
pub trait Combiner<V, C> {
    /// Begins with a key's first value.
    fn create(&self, value: V) -> Result<C>;
    /// Adds a later value.
    fn add(&self, combined: C, value: V) -> Result<C>;
    /// Joins two partial results, the earlier first.
    fn merge(&self, earlier: C, later: C) -> Result<C>;

    /// A short cut for [`Self::add`], where the combination keeps its size. Gives whether it applied.
    #[inline(always)]
    fn add_in_place(&self, _combined: &mut C, _value: &V) -> bool {
        false
    }

    /// The same short cut for [`Self::merge`].
    #[inline(always)]
    fn merge_in_place(&self, _earlier: &mut C, _later: &C) -> bool {
        false
    }
}

/// A [`Combiner`] made of three closures.
#[derive(Clone)]
pub(crate) struct Closures<Create, Add, Merge>(pub Create, pub Add, pub Merge);

impl<V, C, Create, Add, Merge> Combiner<V, C> for Closures<Create, Add, Merge>
where
    Create: Fn(V) -> C,
    Add: Fn(C, V) -> C,
    Merge: Fn(C, C) -> C,
{
    #[inline]
    fn create(&self, value: V) -> Result<C> {
        Ok(self.0(value))
    }

    #[inline]
    fn add(&self, combined: C, value: V) -> Result<C> {
        Ok(self.1(combined, value))
    }

    #[inline]
    fn merge(&self, earlier: C, later: C) -> Result<C> {
        Ok(self.2(earlier, later))
    }
}

/// The strategy `S`, with its quick hash.
struct Quick<S>(PhantomData<S>);

impl<K, S: Hashing<K>> Hashing<K> for Quick<S> {
    #[inline(always)]
    fn hash(key: &K) -> Result<u64> {
        S::quick_hash(key)
    }

    #[inline(always)]
    fn equal(a: &K, b: &K) -> Result<bool> {
        S::equal(a, b)
    }
}

/// Combines as much as fits, gives that, and starts again. A key may thus come out more than once.
pub(crate) fn precombine<S: Hashing<K>, K: Data, V: Data, C: Data>(
    rows: Stream<(K, V)>,
    combiner: impl Deref<Target: Combiner<V, C>> + 'static,
    workspace: Workspace,
) -> Stream<(K, C)> {
    let mut rows = HashedPairs::<Quick<S>, K, V>::new(rows);
    let mut ended = false;
    Stream::concat(std::iter::from_fn(move || {
        (!ended).then(|| {
            let mut table = Combined::new(&workspace);
            ended = table.load(
                &mut rows,
                |v| combiner.create(v),
                |c, v| combiner.add(c, v),
                |c, v| combiner.add_in_place(c, v),
            )?;
            Ok(table.into_stream())
        })
    }))
}

/// Gives each key once, with its partial results merged in the order of their arrival.
pub(crate) fn combine<S: Hashing<K>, K: Data, V, C: Data>(
    rows: Stream<(K, C)>,
    combiner: impl Deref<Target: Combiner<V, C>> + Clone + 'static,
    workspace: Workspace,
) -> Result<Stream<(K, C)>> {
    combine_at::<S, K, V, C>(Depth::default(), rows, combiner, workspace)
}

fn combine_at<S: Hashing<K>, K: Data, V, C: Data>(
    depth: Depth,
    rows: Stream<(K, C)>,
    combiner: impl Deref<Target: Combiner<V, C>> + Clone + 'static,
    workspace: Workspace,
) -> Result<Stream<(K, C)>> {
    let mut rows = HashedPairs::<S, K, C>::new(rows);
    let mut table = Combined::new(&workspace);
    while !table.load(
        &mut rows,
        Ok,
        |a, b| combiner.merge(a, b),
        |a, b| combiner.merge_in_place(a, b),
    )? {
        if depth.can_cut(table.table.entries.len()) {
            let all = [table.into_stream(), rows.into_rest()];
            let buckets = buckets::cut::<S, K, C>(all, depth, &workspace)?;
            return Ok(Stream::concat(buckets.map(move |bucket| {
                combine_at::<S, K, V, C>(
                    depth.deeper(),
                    bucket,
                    combiner.clone(),
                    workspace.clone(),
                )
            })));
        }
        table.limit = table.bytes * 2;
    }
    Ok(table.into_stream())
}

/// One update in this many is measured, and stands for all of them.
const SAMPLE_EVERY: usize = 31;

/// A table and its size. A value is `None` only while the user's function has it.
struct Combined<'a, K, C> {
    table: Table<K, Option<C>>,
    /// Assumes that each value added since the last measurement is still held.
    bytes: usize,
    limit: usize,
    updates: usize,
    /// The update at which a total's growth is measured next.
    next_sample: usize,
    workspace: &'a Workspace,
}

impl<'a, K: Data, C: Data> Combined<'a, K, C> {
    const ENTRY_OVERHEAD: usize =
        Table::<K, C>::SLOT_BYTES + size_of::<(K, Option<C>)>() - size_of::<K>() - size_of::<C>();

    fn new(workspace: &'a Workspace) -> Self {
        Self {
            table: Table::new(),
            bytes: 0,
            limit: workspace.limit,
            updates: 0,
            next_sample: 0,
            workspace,
        }
    }

    /// Takes rows until they end, which gives true, or until the table is full.
    fn load<S: Hashing<K>, V: Data>(
        &mut self,
        rows: &mut HashedPairs<S, K, V>,
        create: impl Fn(V) -> Result<C>,
        add: impl Fn(C, V) -> Result<C>,
        add_in_place: impl Fn(&mut C, &V) -> bool,
    ) -> Result<bool> {
        while let Some((found, key, value)) = rows.next(&self.table)? {
            match found {
                Found::Vacant(vacancy) => {
                    let combined = create(value)?;
                    self.bytes += Self::entry_bytes(&key, &combined);
                    self.table.insert(vacancy, key, Some(combined));
                }
                Found::At(index)
                    if let Some(total) = &mut self.table.entries[index].1
                        && add_in_place(total, &value) =>
                {
                    continue;
                }
                Found::At(index) if !needs_drop::<C>() => {
                    let place = &mut self.table.entries[index].1;
                    *place = Some(add(place.take().expect("values are put back"), value)?);
                }
                Found::At(index) => {
                    self.bytes += footprint(&value);
                    self.updates += 1;
                    let place = &mut self.table.entries[index].1;
                    let total = place.take().expect("values are put back");
                    // The user's function may make far more of a value than the value itself.
                    let sampled = (self.updates >= self.next_sample).then(|| footprint(&total));
                    let total = place.insert(add(total, value)?);
                    if let Some(before) = sampled {
                        self.bytes += footprint(total).saturating_sub(before) * SAMPLE_EVERY;
                        // A large total is slow to measure, so the next sample waits longer.
                        self.next_sample = self.updates + SAMPLE_EVERY.max(before / 16);
                    }
                    if self.updates.is_power_of_two() && self.updates > self.table.entries.len() {
                        self.measure();
                    }
                }
            }
            if self.bytes > self.limit && self.is_full() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    #[inline]
    fn entry_bytes(key: &K, combined: &C) -> usize {
        Self::ENTRY_OVERHEAD + footprint(key) + footprint(combined)
    }

    /// Calling three quarters full keeps the measurements far enough apart to be cheap.
    #[cold]
    fn is_full(&mut self) -> bool {
        self.measure();
        self.bytes > self.limit / 4 * 3
    }

    #[cold]
    fn measure(&mut self) {
        let entries = self.table.entries.iter();
        self.bytes = entries.flat_map(|(key, c)| Some(Self::entry_bytes(key, c.as_ref()?))).sum();
    }

    fn into_stream(self) -> Stream<(K, C)> {
        self.workspace.note_use(self.bytes);
        Stream::of(self.table.entries.into_iter().filter_map(|(key, c)| Some((key, c?))))
    }
}
