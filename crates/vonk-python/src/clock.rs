//! A clock that costs one load to read, for timing each call of a user's function.
//!
//! A thread advances it every millisecond. Most calls see no change, and the rare one that spans a
//! tick is charged all of it, so over many calls each function gets its true share.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

static NANOS: AtomicU64 = AtomicU64::new(0);
static IS_RUNNING: AtomicBool = AtomicBool::new(false);
static TICKER: LazyLock<Thread> = LazyLock::new(|| thread::spawn(tick).thread().clone());

fn tick() {
    loop {
        thread::park();
        let mut last = Instant::now();
        while IS_RUNNING.load(Relaxed) {
            thread::sleep(Duration::from_millis(1));
            let now = Instant::now();
            NANOS.fetch_add((now - std::mem::replace(&mut last, now)).as_nanos() as u64, Relaxed);
        }
    }
}

/// Keeps the clock going during `work`. An idle worker does not wake for it.
pub fn during(work: impl FnOnce()) {
    IS_RUNNING.store(true, Relaxed);
    TICKER.unpark();
    work();
    IS_RUNNING.store(false, Relaxed);
}

#[inline(always)]
pub fn nanos() -> u64 {
    NANOS.load(Relaxed)
}
