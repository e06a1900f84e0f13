//! `vonk._native`: the engine, for the Python package.
//!
//! A Python RDD is an `Rdd<Value>`. Between Python functions, rows are live objects that go through
//! the whole chain one at a time. Wherever the engine holds them, they are frozen into [`Value`]s,
//! which are compact, need no interpreter, and cannot be changed by a task.
//!
//! [`Value`]: value::Value

mod chain;
mod class;
mod clock;
mod context;
mod convert;
mod errors;
mod functions;
mod gil;
mod group;
mod key;
mod keyed;
mod live;
mod node;
mod numbers;
mod order;
mod packets;
mod pickled;
mod rdd;
mod sample;
mod value;
mod worker;

use pyo3::prelude::*;

/// Frozen rows are many small allocations. This library has a heap of its own, so it can choose.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
mod _native {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        context::{Context, OpenScope, Properties},
        functions::Functions,
        group::ResultIterable,
        key::portable_hash,
        keyed::Partitioner,
        node::NodeFolder,
        numbers::{add_to_stats, merge_stats, tally},
        rdd::{Partitions, Rdd},
        sample::{Sample, check_fraction, oversample, split_lots},
        worker::{current_task, serve, task_property, witness},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the `vonk` command.
    #[pyfunction]
    fn command(arguments: Vec<OsString>, python: PathBuf) -> i32 {
        vonk_cli::run(arguments, Some(python))
    }
}
