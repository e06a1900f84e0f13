//! One process's part of `vonk.memory`.
//!
//! Half is working memory, in equal and fixed shares for the tasks that can run at once. Fixed
//! shares make spills, and so the order of results, the same on every run. The other half is a
//! [`Pool`] for the cache and for finished shuffle output, whose eviction changes no result.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use sysinfo::{MemoryRefreshKind, System};

use crate::{Error, Result};

/// A larger block always comes fresh from the system.
pub(crate) const LARGEST_REUSED: usize = 31 << 20;

/// How a process's budget is divided.
pub(crate) struct Budget {
    /// The working memory of one task.
    pub task_share: usize,
    pub pool: Arc<Pool>,
}

impl Budget {
    pub fn new(bytes: usize, cores: usize) -> Self {
        let pool = Arc::new(Pool { capacity: bytes / 2, used: AtomicUsize::new(0) });
        let task_share = bytes / 2 / cores;
        have_allocator_reuse(task_share / 8);
        Self { task_share, pool }
    }
}

/// Each task builds large tables, and fresh pages for them cost up to a third of a job. glibc hands
/// freed blocks back to the system unless it has seen a larger one freed (`mallopt(3)`, on the
/// dynamic threshold), so it is shown one. The block is never touched.
fn have_allocator_reuse(bytes: usize) {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(bytes.min(LARGEST_REUSED + 4096))));
}

/// Memory that is handed out first come, first served.
pub(crate) struct Pool {
    capacity: usize,
    used: AtomicUsize,
}

impl Pool {
    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }
}

/// Bytes taken from a pool. They go back when this is dropped.
pub(crate) struct Reservation {
    pool: Arc<Pool>,
    bytes: usize,
}

impl Reservation {
    pub fn empty(pool: &Arc<Pool>) -> Self {
        Self { pool: pool.clone(), bytes: 0 }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Takes `more` bytes, unless the pool would be overdrawn.
    pub fn try_grow(&mut self, more: usize) -> bool {
        let fits = |used: usize| used.checked_add(more).filter(|&sum| sum <= self.pool.capacity);
        let granted = self.pool.used.try_update(Relaxed, Relaxed, fits).is_ok();
        self.bytes += if granted { more } else { 0 };
        granted
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.pool.used.fetch_sub(self.bytes, Relaxed);
    }
}

/// The smaller of the machine's memory and the limit of this process's control group.
pub(crate) fn available() -> Result<u64> {
    let mut system = System::new().map_err(|error| Error::Setting {
        key: "vonk.memory".into(),
        problem: format!("it must be set, as this machine's memory is unknown: {error}"),
    })?;
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    Ok(cgroup_limits().into_iter().fold(system.total_memory(), u64::min))
}

/// The limits of this process's group and of those above it, where Slurm and systemd set theirs.
/// `sysinfo` finds none if the innermost group has no memory controller of its own.
fn cgroup_limits() -> Vec<u64> {
    let mut limits = Vec::new();
    for line in fs::read_to_string("/proc/self/cgroup").unwrap_or_default().lines() {
        let (root, files, group): (_, &[_], _) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("/sys/fs/cgroup", &["memory.max", "memory.high"], group),
            [_, controllers, group] if controllers.split(',').any(|name| name == "memory") => {
                ("/sys/fs/cgroup/memory", &["memory.limit_in_bytes"], group)
            }
            _ => continue,
        };
        for folder in Path::new(group.trim_start_matches('/')).ancestors() {
            let read = |file| fs::read_to_string(Path::new(root).join(folder).join(file)).ok();
            limits.extend(files.iter().filter_map(|file| read(file)?.trim().parse::<u64>().ok()));
        }
    }
    limits
}
