//! An executor's memory and scratch files, and the cached partitions in them.

pub(crate) mod cache;
mod owned_dir;
mod run;
mod run_writer;
mod scratch;

use std::sync::Arc;

pub(crate) use owned_dir::OwnedDir;
pub(crate) use run::Run;
pub(crate) use run_writer::{BLOCK, Medium, RunWriter};
pub use scratch::Scratch;
pub(crate) use scratch::ScratchFile;

use crate::memory::Budget;

/// One executor's budget, scratch folder and cache.
pub(crate) struct Storage {
    pub budget: Budget,
    pub scratch: Arc<Scratch>,
    pub cache: cache::Cache,
}

impl Storage {
    pub fn new(budget: Budget, scratch: Arc<Scratch>) -> Self {
        Self { budget, scratch, cache: cache::Cache::default() }
    }
}
