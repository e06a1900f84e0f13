//! A clock that costs one load to read, so that it can be read for each row.
//!
//! A thread advances it every millisecond while any task runs. Most rows see no change, and the
//! rare one that spans a tick is charged all of it, so over many rows each step gets its true share.

use std::mem::DropGuard;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(1);

static NANOS: AtomicU64 = AtomicU64::new(0);
static RUNNING_TASKS: AtomicUsize = AtomicUsize::new(0);

fn tick() {
    loop {
        thread::park();
        let mut last = Instant::now();
        while RUNNING_TASKS.load(Relaxed) > 0 {
            thread::sleep(TICK);
            let now = Instant::now();
            NANOS.fetch_add((now - std::mem::replace(&mut last, now)).as_nanos() as u64, Relaxed);
        }
    }
}

/// Keeps the clock going until what this gives is dropped. An idle executor does not wake for it.
pub(crate) fn keep_running() -> impl Drop {
    static TICKER: LazyLock<Thread> = LazyLock::new(|| thread::spawn(tick).thread().clone());
    RUNNING_TASKS.fetch_add(1, Relaxed);
    TICKER.unpark();
    DropGuard::new((), |()| _ = RUNNING_TASKS.fetch_sub(1, Relaxed))
}

/// The time for which tasks have run in this process, to within a millisecond.
#[inline(always)]
pub fn coarse_nanos() -> u64 {
    NANOS.load(Relaxed)
}

/// Bounds the bytes in a batch that is being made.
///
/// A row may be of a type whose size cannot be asked. But memory takes time to fill, so a batch
/// that ends after two ticks holds some megabytes at most, and one more row.
#[derive(Clone, Copy, Debug)]
pub struct BatchTimer(u64);

impl BatchTimer {
    /// Starts to time a batch.
    #[inline(always)]
    pub fn start() -> Self {
        Self(coarse_nanos() + 3 * TICK.as_nanos() as u64 / 2)
    }

    /// Whether the batch should end, once it has a row.
    #[inline(always)]
    pub fn is_up(self) -> bool {
        coarse_nanos() > self.0
    }
}
