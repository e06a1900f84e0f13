//! The user's functions, from their pickle in the driver to their calls in a task.

use std::cell::RefCell;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use serde::{Deserialize, Serialize};
use vonk::embed::{NativeMode, PartitionContext};
use vonk::{Accumulator, Bytes, Captured};

use super::errors::attached;
use super::ffi::Object;
use super::owned_file::OwnedFile;

/// A pickled list of functions. They are pickled together so that they share what they capture.
#[pyclass(frozen)]
#[derive(Clone)]
pub struct Functions {
    pub pickle: Captured<Pickle>,
    /// Where each task leaves what the driver must learn, such as its accumulators' updates, pickled.
    pub updates: Accumulator<Vec<Bytes>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Pickle {
    pub bytes: Bytes,
    pub mode: NativeMode,
    /// The scope in which the functions were shipped.
    pub scope: u64,
    /// In the driver, the lineage keeps the files of the broadcasts that its functions read.
    #[serde(skip)]
    pub _broadcasts: Vec<OwnedFile>,
}

type Loaded = Vec<Py<PyAny>>;

thread_local! {
    /// Each task unpickles its own copies, so no task sees what another did to them.
    static LOADED: RefCell<Vec<(*const Pickle, Loaded)>> = const { RefCell::new(Vec::new()) };
}

pub fn forget_loaded() {
    LOADED.take();
}

impl Functions {
    /// Function number `index`, in a task.
    #[inline]
    pub fn get<'py>(&self, py: Python<'py>, index: usize) -> PyResult<Object<'py>> {
        let id = std::ptr::from_ref(self.pickle.value());
        let find = |all: &Vec<(_, Loaded)>| {
            Some(all.iter().find(|(own, _)| *own == id)?.1[index].bind(py).clone())
        };
        LOADED.with_borrow(find).map_or_else(|| self.load(py, index), Ok)
    }

    #[cold]
    fn load<'py>(&self, py: Python<'py>, index: usize) -> PyResult<Object<'py>> {
        let pickle = PyBytes::new(py, &self.pickle.bytes);
        let functions: Loaded =
            py.import("vonk._worker")?.call_method1("load_functions", (pickle,))?.extract()?;
        let function = functions[index].bind(py).clone();
        let is_first = LOADED.with_borrow_mut(|all| {
            all.push((self.pickle.value(), functions));
            all.len() == 1
        });
        if let Some(task) = PartitionContext::current().filter(|_| is_first) {
            let updates = self.updates.clone();
            task.on_success(move || {
                let pickle: Option<Vec<u8>> = attached(|py| {
                    py.import("vonk._worker")?.call_method0("take_updates")?.extract()
                })?;
                pickle.into_iter().for_each(|pickle| updates.add(pickle.into()));
                Ok(())
            });
        }
        Ok(function)
    }
}
