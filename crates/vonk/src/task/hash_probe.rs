//! Checks that all executors hash a key alike, for a language in which users write the hash.
//!
//! If they did not, equal keys would go to different reducers, and a result would be wrong with
//! no sign of it. So tasks report a few of their hashes, and the driver compares them.

use std::cell::RefCell;
use std::collections::HashMap;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const MOST_KEPT: usize = 100_000;

/// A key's fingerprint, its hash, and what to say if another executor has another hash for it.
/// A probe with an empty message leaves the message to the other probe.
#[derive(Serialize, Deserialize)]
pub struct HashProbe(pub u64, pub i64, pub String);

thread_local! {
    static OF_TASK: RefCell<Vec<HashProbe>> = const { RefCell::new(Vec::new()) };
}

impl HashProbe {
    /// Sends this probe with the report of this thread's task, which fails if the driver knows better.
    pub fn submit(self) {
        OF_TASK.with_borrow_mut(|all| all.push(self));
    }

    pub(crate) fn take_all() -> Vec<Self> {
        OF_TASK.take()
    }
}

/// The first hash that the driver has heard of for each key.
#[derive(Default)]
pub(crate) struct KnownHashes(Mutex<HashMap<u64, (i64, String)>>);

impl KnownHashes {
    pub fn compare(&self, probes: Vec<HashProbe>) -> Result<()> {
        let mut known = self.0.lock();
        if known.len() > MOST_KEPT {
            known.clear();
        }
        probes.into_iter().try_for_each(|HashProbe(key, hash, complaint)| {
            let (first, first_complaint) =
                known.entry(key).or_insert_with(|| (hash, complaint.clone()));
            let complaint = if complaint.is_empty() { first_complaint.clone() } else { complaint };
            if *first == hash { Ok(()) } else { Err(Error::Invalid(complaint)) }
        })
    }
}
