//! Rows on their way from one step of a task to the next.
//!
//! They move in batches, so dispatch, counting, the clock and cancellation are paid once a batch.
//! Each step that makes rows ends a batch early if that is growing large; see [`BatchTimer`].

use std::collections::VecDeque;
use std::mem::{DropGuard, needs_drop, take};

use crate::Result;
use crate::clock::BatchTimer;

/// The most rows in a batch.
pub const BATCH: usize = 4096;

/// The rows of one partition, pulled a batch at a time.
pub struct Stream<T>(Box<dyn FnMut(&mut Vec<T>, usize) -> Result<()>>);

impl<T: 'static> Stream<T> {
    /// A stream that does what [`Self::fill`] promises by calling `fill`.
    pub fn new(fill: impl FnMut(&mut Vec<T>, usize) -> Result<()> + 'static) -> Self {
        Self(Box::new(fill))
    }

    /// Puts up to `want` rows in the empty `batch`. It stays empty only at the end.
    #[inline]
    pub fn fill(&mut self, batch: &mut Vec<T>, want: usize) -> Result<()> {
        (self.0)(batch, want)
    }

    /// The rows of an iterator.
    pub fn of(rows: impl IntoIterator<Item = T, IntoIter: 'static>) -> Self {
        let mut rows = rows.into_iter().fuse();
        Self::new(move |batch, want| {
            extend_in_time(batch, rows.by_ref().take(want));
            Ok(())
        })
    }

    /// The rows that `next` gives before its first `None`.
    pub fn generate(mut next: impl FnMut() -> Result<Option<T>> + 'static) -> Self {
        let mut ended = false;
        Self::new(move |batch, want| {
            let timer = BatchTimer::start();
            while !ended && batch.len() < want {
                match next()? {
                    Some(row) => batch.push(row),
                    None => ended = true,
                }
                if timer.is_up() {
                    break;
                }
            }
            Ok(())
        })
    }

    /// One stream after another. Each is opened when the one before has ended and been dropped.
    pub fn concat(streams: impl IntoIterator<Item = Result<Self>, IntoIter: 'static>) -> Self {
        let mut streams = streams.into_iter().fuse();
        let mut current = None::<Self>;
        Self::new(move |batch, want| {
            loop {
                if let Some(stream) = &mut current {
                    stream.fill(batch, want)?;
                    if !batch.is_empty() {
                        return Ok(());
                    }
                    current = None;
                }
                let Some(next) = streams.next() else { return Ok(()) };
                current = Some(next?);
            }
        })
    }

    /// A stream that calls `sift` until a batch has rows. That reads so many rows of input, gives
    /// those that it keeps, and says whether it found any to read.
    #[inline]
    fn sifted(mut sift: impl FnMut(&mut Vec<T>, usize) -> Result<bool> + 'static) -> Self {
        let mut surplus = VecDeque::new();
        Self::new(move |batch, want| {
            batch.extend(surplus.drain(..want.min(surplus.len())));
            let mut asked = want;
            while batch.is_empty() && sift(batch, asked)? {
                surplus.extend(batch.drain(want.min(batch.len())..));
                asked = more_after_nothing(asked);
            }
            Ok(())
        })
    }

    /// Applies `f` to each row.
    #[allow(clippy::redundant_closure)] // Passed as `&mut f`, it is not inlined.
    pub fn map<U: 'static>(mut self, mut f: impl FnMut(T) -> U + 'static) -> Stream<U> {
        if needs_drop::<U>() {
            let mut rows = Cursor::new(self);
            return Stream::new(move |batch, want| {
                rows.ensure_batch(want)?;
                extend_in_time(
                    batch,
                    std::iter::from_fn(|| rows.batch.pop_front()).take(want).map(|row| f(row)),
                );
                Ok(())
            });
        }
        // Rows that own nothing are no larger than their type, and their loop can be vectorised.
        let mut input = Vec::new();
        Stream::new(move |batch, want| {
            if const { size_of::<T>() == size_of::<U>() && align_of::<T>() == align_of::<U>() } {
                // `collect` works in place here, so one buffer serves both sides and stays cached.
                let mut input = take(batch).into_iter().filter_map(|_| None).collect();
                self.fill(&mut input, want)?;
                *batch = input.into_iter().map(|row| f(row)).collect();
            } else {
                self.fill(&mut input, want)?;
                batch.extend(input.drain(..).map(|row| f(row)));
            }
            Ok(())
        })
    }

    /// Applies `f` to each row, and keeps what is `Some`.
    pub fn try_filter_map<U: 'static>(
        self,
        mut f: impl FnMut(T) -> Result<Option<U>> + 'static,
    ) -> Stream<U> {
        let mut rows = Cursor::new(self);
        Stream::sifted(move |batch, want| {
            rows.ensure_batch(want)?;
            let found = !rows.batch.is_empty();
            let timer = BatchTimer::start();
            while let Some(row) = rows.batch.pop_front() {
                batch.extend(f(row)?);
                if timer.is_up() {
                    break;
                }
            }
            Ok(found)
        })
    }

    /// Applies `f` to each row, and stops at its first error.
    pub fn try_map<U: 'static>(self, mut f: impl FnMut(T) -> Result<U> + 'static) -> Stream<U> {
        self.try_filter_map(move |row| f(row).map(Some))
    }

    /// Keeps the rows for which `keep` holds.
    pub fn filter(mut self, mut keep: impl FnMut(&T) -> bool + 'static) -> Self {
        Self::sifted(move |batch, want| {
            self.fill(batch, want)?;
            let found = !batch.is_empty();
            retain(batch, &mut keep);
            Ok(found)
        })
    }

    /// Applies `f` to each row, and gives the items of each result.
    pub fn flat_map<I>(self, mut f: impl FnMut(T) -> I + 'static) -> Stream<I::Item>
    where
        I: IntoIterator<Item: 'static, IntoIter: 'static>,
    {
        let mut rows = Cursor::new(self);
        let mut unfinished = None::<I::IntoIter>;
        Stream::new(move |batch, want| {
            let mut asked = want;
            let mut timer = BatchTimer::start();
            loop {
                // As a local, the iterator can live in registers.
                let mut items = match unfinished.take() {
                    Some(items) => items,
                    // Input that came in short batches is large or slow, so the output follows suit.
                    None if rows.batch.is_empty() && !batch.is_empty() => return Ok(()),
                    None => {
                        if rows.batch.is_empty() {
                            rows.refill(asked)?;
                            asked = more_after_nothing(asked);
                            timer = BatchTimer::start();
                        }
                        let Some(row) = rows.batch.pop_front() else { return Ok(()) };
                        f(row).into_iter()
                    }
                };
                while let Some(item) = items.next() {
                    batch.push(item);
                    if batch.len() == want || needs_drop::<I::Item>() && timer.is_up() {
                        unfinished = Some(items);
                        return Ok(());
                    }
                }
            }
        })
    }

    /// Gives each batch to `consume`, to the end.
    pub fn for_each_batch(
        mut self,
        mut consume: impl FnMut(std::vec::Drain<'_, T>) -> Result<()>,
    ) -> Result<()> {
        let mut batch = Vec::new();
        loop {
            self.fill(&mut batch, BATCH)?;
            if batch.is_empty() {
                return Ok(());
            }
            consume(batch.drain(..))?;
        }
    }

    /// Gives each row to `consume`, to the end.
    pub fn for_each(self, mut consume: impl FnMut(T) -> Result<()>) -> Result<()> {
        self.for_each_batch(|batch| {
            for row in batch {
                consume(row)?;
            }
            Ok(())
        })
    }

    /// Folds the rows into one value.
    pub fn fold<A>(mut self, mut total: A, mut add: impl FnMut(A, T) -> A) -> Result<A> {
        let mut batch = Vec::new();
        loop {
            self.fill(&mut batch, BATCH)?;
            if batch.is_empty() {
                return Ok(total);
            }
            total = batch.drain(..).fold(total, &mut add);
        }
    }

    /// The first `limit` rows. No more than that are asked for.
    pub fn take(mut self, limit: usize) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        let mut batch = Vec::new();
        while rows.len() < limit {
            self.fill(&mut batch, BATCH.min(limit - rows.len()))?;
            if batch.is_empty() {
                break;
            }
            rows.append(&mut batch);
        }
        Ok(rows)
    }

    /// All the rows.
    pub fn collect(self) -> Result<Vec<T>> {
        self.take(usize::MAX)
    }
}

/// Adds `rows` to `batch` until they end, or its time is up.
#[inline(always)]
pub(crate) fn extend_in_time<T>(batch: &mut Vec<T>, rows: impl Iterator<Item = T>) {
    if !needs_drop::<T>() {
        return batch.extend(rows);
    }
    let timer = BatchTimer::start();
    for row in rows {
        batch.push(row);
        if timer.is_up() {
            std::hint::cold_path();
            break;
        }
    }
}

/// A step that gives nothing for long, such as a search, would otherwise read a row at a time.
fn more_after_nothing(asked: usize) -> usize {
    (asked * 2).min(BATCH)
}

/// Moving every row, kept or not, leaves no branch to mispredict.
#[inline]
fn retain<T>(rows: &mut Vec<T>, mut keep: impl FnMut(&T) -> bool) {
    let start = rows.as_mut_ptr();
    let length = rows.len();
    // If `keep` panics, the copies of rows that have moved must not stay in the batch.
    let mut kept = DropGuard::new(0, |kept| rows.truncate(kept));
    for at in 0..length {
        #[allow(unsafe_code)]
        // SAFETY: `kept <= at < length`. A row that owns nothing may be overwritten, and its old
        // copy is cut off unseen; any other is swapped, so that each is dropped once.
        unsafe {
            let row = start.add(at);
            let place = start.add(*kept);
            *kept += usize::from(keep(&*row));
            if needs_drop::<T>() { place.swap(row) } else { place.copy_from(row, 1) }
        }
    }
}

/// Reads a stream row by row.
pub struct Cursor<T> {
    stream: Stream<T>,
    batch: VecDeque<T>,
}

impl<T: 'static> Cursor<T> {
    /// A cursor before the first row.
    pub fn new(stream: Stream<T>) -> Self {
        Self { stream, batch: VecDeque::new() }
    }

    /// The next row. If a batch has to be pulled for it, that has at most `want` rows.
    #[inline]
    pub fn next_of(&mut self, want: usize) -> Result<Option<T>> {
        self.ensure_batch(want)?;
        Ok(self.batch.pop_front())
    }

    #[inline]
    fn ensure_batch(&mut self, want: usize) -> Result<()> {
        if self.batch.is_empty() { self.refill(want) } else { Ok(()) }
    }

    #[inline(never)]
    fn refill(&mut self, want: usize) -> Result<()> {
        let mut batch = Vec::from(take(&mut self.batch));
        self.stream.fill(&mut batch, want)?;
        self.batch = batch.into();
        Ok(())
    }

    /// Puts the next rows in the empty `batch`, and says whether there were any.
    pub fn next_batch(&mut self, batch: &mut Vec<T>) -> Result<bool> {
        batch.extend(self.batch.drain(..));
        if batch.is_empty() {
            self.stream.fill(batch, BATCH)?;
        }
        Ok(!batch.is_empty())
    }

    /// The rows that have not been read.
    pub fn into_rest(self) -> Stream<T> {
        Stream::concat([Ok(Stream::of(self.batch)), Ok(self.stream)])
    }
}
