//! Shared variables: broadcasts go to tasks, and accumulators come back from them.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use vonk_events::JobId;

use super::Context;
use crate::closure::{Handle, Packed, Shippable};
use crate::driver::Driver;
use crate::task::{PartitionContext, TaskResult, Update, catch, with_update};
use crate::{Captured, Data, Error, Result, codec};

/// A read-only value that each executor receives once. It derefs to the value.
pub type Broadcast<T> = Captured<T>;

/// A total that can be built up in parts. The default value is its zero.
///
/// ```
/// # let sc = vonk::Context::new(vonk::Conf::new())?;
/// #[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
/// struct Longest(usize);
///
/// impl vonk::Accumulate for Longest {
///     type Item = usize;
///     fn add(&mut self, length: usize) {
///         self.0 = self.0.max(length);
///     }
///     fn merge(&mut self, other: Self) {
///         self.add(other.0);
///     }
/// }
///
/// let longest = sc.accumulator(Longest(0));
/// let seen = longest.clone();
/// sc.parallelize([3, 8, 5]).for_each(move |length| seen.add(length))?;
/// assert_eq!(longest.value().0, 8);
/// # Ok::<(), vonk::Error>(())
/// ```
pub trait Accumulate: Data + Default {
    /// What is added to it.
    type Item;

    /// Adds one item.
    fn add(&mut self, item: Self::Item);

    /// Adds what one task has gathered.
    fn merge(&mut self, other: Self);
}

macro_rules! sums {
    ($($number:ty),*) => {$(
        impl Accumulate for $number {
            type Item = Self;

            fn add(&mut self, item: Self) {
                *self += item;
            }

            fn merge(&mut self, other: Self) {
                *self += other;
            }
        }
    )*};
}

sums!(i32, i64, u32, u64, usize, f32, f64);

impl<T: Data> Accumulate for Vec<T> {
    type Item = T;

    fn add(&mut self, item: T) {
        self.push(item);
    }

    fn merge(&mut self, other: Self) {
        self.extend(other);
    }
}

/// A total that tasks add to and the driver reads.
///
/// Each task's additions count once, when its job ends, whatever was retried. An RDD that is not
/// cached is computed by each action, and adds each time.
#[derive(Clone)]
pub struct Accumulator<T: Accumulate>(Handle<AccumulatorState<T>>);

struct AccumulatorState<T> {
    id: u64,
    /// `None` in an executor process.
    total: Option<Arc<Mutex<T>>>,
}

impl<T: Accumulate> Accumulator<T> {
    /// Adds `item`. In a task, call it from the task's own thread.
    #[inline]
    pub fn add(&self, item: T::Item) {
        if let Some(add) = with_update(self.0.id, |total: &mut T| total.add(item)) {
            add(&mut self.total("added to from a thread that a task started").lock());
        }
    }

    /// The total so far. Panics inside a task, where it is not known.
    #[track_caller]
    pub fn value(&self) -> T {
        assert!(
            PartitionContext::current().is_none(),
            "an accumulator cannot be read inside a task"
        );
        self.total("read in an executor").lock().clone()
    }

    /// Sets the total to zero, and gives what it was.
    #[track_caller]
    pub fn reset(&self) -> T {
        assert!(
            PartitionContext::current().is_none(),
            "an accumulator cannot be reset inside a task"
        );
        std::mem::take(&mut self.total("reset in an executor").lock())
    }

    #[track_caller]
    fn total(&self, misuse: &str) -> &Mutex<T> {
        self.0.total.as_ref().unwrap_or_else(|| panic!("an accumulator cannot be {misuse}"))
    }
}

impl<T: Accumulate> Shippable for AccumulatorState<T> {
    fn pack(&self) -> Result<Packed> {
        Ok(Packed { bytes: codec::to_bytes(&self.id)?.into(), ..Packed::default() })
    }

    fn unpack(packed: Packed) -> Result<Self> {
        Ok(Self { id: codec::from_bytes(packed.bytes)?, total: None })
    }
}

trait Total: Send + Sync {
    fn merge(&self, update: TaskResult) -> Result<()>;
}

impl<T: Accumulate> Total for Mutex<T> {
    fn merge(&self, update: TaskResult) -> Result<()> {
        update.open().map(|update| self.lock().merge(update))
    }
}

/// A context's accumulators, by id.
#[derive(Default)]
pub(super) struct Accumulators {
    totals: Mutex<HashMap<u64, Weak<dyn Total>>>,
    /// Held while updates are applied. It keeps a failure for the job whose updates those were.
    failures: Mutex<HashMap<JobId, Error>>,
}

impl Accumulators {
    /// Applies the updates of all jobs that have ended. `job` may have shared a stage with an
    /// earlier one, which then took that stage's updates along.
    pub fn apply(&self, driver: &Driver, job: JobId) -> Result<()> {
        let mut failures = self.failures.lock();
        let next = || driver.updates.lock().pop_front();
        while let Some((owner, updates)) = next() {
            let applied = catch(|| updates.into_iter().try_for_each(|update| self.merge(update)));
            failures.extend(applied.err().map(|error| (owner, error)));
        }
        failures.remove(&job).map_or(Ok(()), Err)
    }

    fn merge(&self, (id, update): Update) -> Result<()> {
        let total = self.totals.lock().get(&id).cloned();
        let foreign = || Error::invalid("a task added to an accumulator of another context");
        total.ok_or_else(foreign)?.upgrade().map_or(Ok(()), |total| total.merge(update))
    }
}

impl Context {
    /// Shares `value` with tasks. It is freed when the last clone and the last RDD that uses it go.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let names = sc.broadcast(vec!["zero".to_string(), "one".to_string()]);
    /// let spelled = sc.parallelize([1, 0]).map(move |n: usize| names[n].clone());
    /// assert_eq!(spelled.collect()?, ["one", "zero"]);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    pub fn broadcast<T: Data>(&self, value: T) -> Broadcast<T> {
        Captured::new(value)
    }

    /// An accumulator that starts at `initial`.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let total = sc.accumulator(0);
    /// let seen = total.clone();
    /// sc.range(1..5).for_each(move |n| seen.add(n))?;
    /// assert_eq!(total.value(), 10);
    /// # Ok::<(), vonk::Error>(())
    /// ```
    pub fn accumulator<T: Accumulate>(&self, initial: T) -> Accumulator<T> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Relaxed);
        let total = Arc::new(Mutex::new(initial));
        let mut all = self.0.accumulators.totals.lock();
        if all.len() == all.capacity() {
            all.retain(|_, total| total.strong_count() > 0);
        }
        all.insert(id, Arc::downgrade(&total) as Weak<dyn Total>);
        Accumulator(Handle::new(AccumulatorState { id, total: Some(total) }))
    }
}
