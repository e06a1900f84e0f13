//! `vonk._native`: the engine, for the Python package.
//!
//! A Python RDD is an `Rdd<Value>`. Between Python functions, rows are unboxed batches for native
//! code, or live objects that go through the whole chain one at a time. Wherever the engine holds
//! them, they are frozen into [`Value`]s, which are compact, need no interpreter, and cannot be
//! changed by a task.
//!
//! [`Value`]: value::Value

mod bindings;
mod interpreter;
mod native;
mod value;

use pyo3::prelude::*;

/// Frozen rows are many small allocations. This library has a heap of its own, so it can choose.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
mod _native {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use pyo3::prelude::*;

    use crate::interpreter::errors::blocking;

    #[pymodule_export]
    use crate::bindings::{
        context::PyContext,
        node::NodeFolder,
        numbers::{add_to_stats, merge_stats, tally},
        partitioner::PyPartitioner,
        rdd::{Partitions, PyRdd},
        sample::{Sample, check_fraction, oversample, split_weights},
        scopes::{OpenScope, ScopeProperties},
        worker::{current_task, probe_hash, serve, task_property},
    };

    #[pymodule_export]
    use crate::interpreter::{
        fork::note_fork, functions::Functions, group::ResultIterable, key::portable_hash,
        owned_file::OwnedFile,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        crate::bindings::worker::hold_image(&module.filename()?.extract::<PathBuf>()?);
        Ok(())
    }

    /// The settings that `vonk submit` was given.
    #[pyfunction]
    fn submitted() -> Vec<(String, String)> {
        vonk::Conf::new().iter().map(|(key, value)| (key.into(), value.into())).collect()
    }

    /// The absolute path that a path or a `file:` URI names.
    #[pyfunction]
    fn local_path(py: Python<'_>, path: PathBuf) -> PyResult<OsString> {
        blocking(py, || vonk::embed::local_path(path)).map(PathBuf::into)
    }

    /// What the driver and its executors must agree on, of this library's file.
    #[pyfunction]
    fn build(py: Python<'_>) -> PyResult<String> {
        blocking(py, || crate::bindings::worker::image()?.build()).map(|build| build.to_string())
    }

    /// Runs the `vonk` command.
    #[pyfunction]
    fn command(arguments: Vec<OsString>, python: PathBuf) -> i32 {
        vonk_cli::run(arguments, Some(python))
    }
}
