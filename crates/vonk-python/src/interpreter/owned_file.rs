//! The file of a broadcast, which lasts as long as anything that may read it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use pyo3::prelude::*;

static LIVE: Mutex<BTreeMap<PathBuf, Weak<Owner>>> = Mutex::new(BTreeMap::new());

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
        let owner = Arc::new(Owner { path, process: std::process::id(), _needs: needs });
        LIVE.lock().insert(owner.path.clone(), Arc::downgrade(&owner));
        Self { _owner: owner }
    }

    /// Each file that is owned now.
    #[staticmethod]
    fn all() -> Vec<Self> {
        LIVE.lock().values().filter_map(|live| Some(Self { _owner: live.upgrade()? })).collect()
    }

    /// Leaves the file at `path` to go with the context's scratch folder.
    #[staticmethod]
    fn keep(path: PathBuf) {
        std::mem::forget(LIVE.lock().remove(&path).and_then(|live| live.upgrade()));
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        // A forked child has a copy too.
        if std::process::id() == self.process {
            LIVE.lock().remove(&self.path);
            let _ = std::fs::remove_file(&self.path);
        }
    }
}
