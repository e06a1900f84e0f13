//! Whether an object can still change after a function has given it to the engine.
//!
//! A generator may fill one buffer again and again. Rows that share it must be consumed one at a
//! time, and all others can wait in a batch.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PySet, PyString, PyTuple};

use super::ffi::{Object, references};

/// A larger object is taken to change. For such a row, a batch of its own costs little.
const MOST_PARTS: u32 = 64;

/// Whether anyone but its holder, who has one reference, can change `object` or a part of it.
#[inline]
pub fn may_change(object: &Object<'_>) -> bool {
    MutabilityWalk { parts_left: MOST_PARTS }.may_change(object, references(object) > 1)
}

struct MutabilityWalk {
    parts_left: u32,
}

impl MutabilityWalk {
    #[inline]
    fn may_change(&mut self, object: &Object<'_>, is_shared: bool) -> bool {
        let is_scalar = object.is_exact_instance_of::<PyInt>()
            || object.is_exact_instance_of::<PyFloat>()
            || object.is_exact_instance_of::<PyString>()
            || object.is_exact_instance_of::<PyBytes>()
            || object.is_exact_instance_of::<PyBool>()
            || object.is_none();
        !is_scalar && self.container_may_change(object, is_shared)
    }

    fn container_may_change(&mut self, object: &Object<'_>, is_shared: bool) -> bool {
        if let Ok(tuple) = object.cast_exact::<PyTuple>() {
            self.any(tuple.iter(), is_shared)
        } else if let Ok(list) = object.cast_exact::<PyList>() {
            is_shared || self.any(list.iter(), false)
        } else if let Ok(set) = object.cast_exact::<PySet>() {
            is_shared || self.any(set.iter(), false)
        } else if let Ok(dict) = object.cast_exact::<PyDict>() {
            is_shared || self.any(dict.iter().flat_map(<[_; 2]>::from), false)
        } else {
            // An object that nobody else holds may still be a view of memory that somebody does.
            !is_constant(object).unwrap_or(false)
        }
    }

    fn any<'py>(&mut self, mut parts: impl Iterator<Item = Object<'py>>, is_shared: bool) -> bool {
        parts.any(|part| {
            self.parts_left = self.parts_left.saturating_sub(1);
            // The part's container has one reference to it, and this walk another.
            self.parts_left == 0 || self.may_change(&part, is_shared || references(&part) > 2)
        })
    }
}

fn is_constant(object: &Object<'_>) -> PyResult<bool> {
    static CONSTANT_TYPES: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let types = CONSTANT_TYPES.import(object.py(), "vonk._objects", "is_constant_type")?;
    types.get_item(object.get_type())?.is_truthy()
}
