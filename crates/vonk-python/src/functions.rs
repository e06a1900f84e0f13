//! The user's functions, from their pickle in the driver to their calls in a task.

use std::cell::RefCell;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use serde::{Deserialize, Serialize};
use vonk::engine::Part;
use vonk::{Accumulator, Bytes, Captured, Result};

use crate::errors::OrError;
use crate::gil::{Object, py};
use crate::owned_file::OwnedFile;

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
    /// In the driver, the lineage keeps the files of the broadcasts that its functions read.
    #[serde(skip)]
    pub _broadcasts: Vec<OwnedFile>,
}

thread_local! {
    /// Each task unpickles its own copies, so no task sees what another did to them.
    static LOADED: RefCell<Vec<(*const Pickle, Vec<Object>)>> = const { RefCell::new(Vec::new()) };
}

pub fn forget_loaded() {
    LOADED.take();
}

impl Functions {
    /// Function number `index`, in a task.
    #[inline]
    pub fn get(&self, index: usize) -> Result<Object> {
        let id = std::ptr::from_ref(self.pickle.value());
        let find = |all: &Vec<(_, Vec<Object>)>| {
            Some(all.iter().find(|(own, _)| *own == id)?.1[index].clone())
        };
        LOADED.with_borrow(find).map_or_else(|| self.load(index), Ok)
    }

    #[cold]
    fn load(&self, index: usize) -> Result<Object> {
        let worker = py().import("vonk._worker").or_error()?;
        let loaded =
            worker.call_method1("load_functions", (PyBytes::new(py(), &self.pickle.bytes),));
        let functions: Vec<Object> = loaded.and_then(|list| list.extract()).or_error()?;
        let function = functions[index].clone();
        let is_first = LOADED.with_borrow_mut(|all| {
            all.push((self.pickle.value(), functions));
            all.len() == 1
        });
        if let Some(task) = Part::current().filter(|_| is_first) {
            let updates = self.updates.clone();
            task.on_success(move || {
                let pickle: Option<Vec<u8>> =
                    worker.call_method0("take_updates").and_then(|p| p.extract()).or_error()?;
                pickle.into_iter().for_each(|pickle| updates.add(pickle.into()));
                Ok(())
            });
        }
        Ok(function)
    }
}
