//! The file of a broadcast, which lasts as long as anything that may read it.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;

/// Removes a file when its last clone goes. It holds no Python object, so the engine may drop it on
/// any thread and under any lock.
#[pyclass(frozen, from_py_object)]
#[derive(Clone)]
pub struct OwnedFile {
    _owner: Arc<Owner>,
}

struct Owner {
    path: PathBuf,
    process: u32,
    _needs: Vec<OwnedFile>,
}

#[pymethods]
impl OwnedFile {
    /// `needs` are the files that this one refers to.
    #[new]
    fn new(path: PathBuf, needs: Vec<Self>) -> Self {
        Self { _owner: Arc::new(Owner { path, process: std::process::id(), _needs: needs }) }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        // A forked child has a copy too.
        if std::process::id() == self.process {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}
