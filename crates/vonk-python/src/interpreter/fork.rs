//! A child that a task forks has a copy of the engine, whose sockets and files are the parent's.
//! So the child ends as soon as it leaves the user's function, by returning or by raising.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use pyo3::prelude::*;

/// How many forks lie between the worker and this process.
static FORKS: AtomicU32 = AtomicU32::new(0);

/// Python calls this in each child that a worker forks.
#[pyfunction]
pub fn note_fork() {
    FORKS.fetch_add(1, Relaxed);
}

/// Runs code of the user's. A child that it has forked does not return.
#[inline(always)]
pub fn contain<T>(work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    let before = FORKS.load(Relaxed);
    let result = work();
    if FORKS.load(Relaxed) != before {
        end_child(result.as_ref().err());
    }
    result
}

/// Ends this process if it is a forked child.
pub fn end_if_child(error: Option<&PyErr>) {
    if FORKS.load(Relaxed) > 0 {
        end_child(error);
    }
}

#[cold]
fn end_child(error: Option<&PyErr>) -> ! {
    Python::attach(|py| {
        let error = error.map(|error| error.clone_ref(py).into_value(py));
        let _ =
            py.import("vonk._worker").and_then(|worker| worker.call_method1("end_child", (error,)));
    });
    std::process::abort()
}
