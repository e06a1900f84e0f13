//! A worker: the ordinary executor process, inside a Python interpreter.

use std::path::Path;
use std::sync::OnceLock;

use pyo3::prelude::*;
use vonk::TaskContext;
use vonk::embed::{HashProbe, Image};

use crate::interpreter::{class, fork, functions, partition_iterator};

static IMAGE: OnceLock<vonk::Result<Image>> = OnceLock::new();

/// Takes hold of this library's file as it is imported, before an upgrade can replace it.
pub fn hold_image(path: &Path) {
    IMAGE.get_or_init(|| Image::open(path));
}

/// This library, as it was loaded.
pub fn image() -> vonk::Result<Image> {
    IMAGE.get().expect("importing the module takes hold of it").clone()
}

/// Serves the driver until it goes away.
#[pyfunction]
pub fn serve(py: Python<'_>) {
    py.detach(|| vonk::embed::serve(image(), around_task))
}

/// Holds the GIL for the whole of `task`, which [`partition_iterator`] relies on.
fn around_task(shared: &Path, task: &mut dyn FnMut()) {
    Python::attach(|py| {
        let hook = |name| {
            if let Err(error) = py
                .import("vonk._worker")
                .and_then(|worker| worker.call_method1(name, (shared.as_os_str(),)))
            {
                error.print(py);
                std::process::exit(1);
            }
        };
        hook("before_task");
        class::expect_changes();
        task();
        fork::end_if_child(None);
        partition_iterator::close_all(py);
        functions::forget_loaded();
        hook("after_task");
    });
}

/// The stage, partition, attempt and number of the task that this thread runs.
#[pyfunction]
pub fn current_task() -> Option<(u64, usize, u32, u64)> {
    TaskContext::get().map(|task| {
        (task.stage_id(), task.partition_id(), task.attempt_number(), task.task_attempt_id())
    })
}

/// A local property of the job whose task this thread runs.
#[pyfunction]
pub fn task_property(key: &str) -> Option<String> {
    TaskContext::get()?.local_property(key).map(String::from)
}

/// Has the driver compare a key's hash with that of other workers, and else fail with `complaint`.
#[pyfunction]
pub fn probe_hash(fingerprint: u64, hash: i64, complaint: String) {
    HashProbe(fingerprint, hash, complaint).submit();
}
