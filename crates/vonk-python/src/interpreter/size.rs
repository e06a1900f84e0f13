//! About how much memory a live object takes.

use std::collections::HashSet;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PySet, PyString, PyTuple};

use super::ffi::Object;

const POINTER: usize = size_of::<usize>();
const NUMBER: usize = POINTER + 32;
/// A longer string is asked for its size, since its characters may take up to four bytes.
const SHORT_TEXT: usize = 256;

#[inline(always)]
fn is_number(object: &Object<'_>) -> bool {
    object.is_exact_instance_of::<PyFloat>()
        || object.is_exact_instance_of::<PyInt>() && object.extract::<i64>().is_ok()
}

/// About how much memory an object takes, with all that it refers to.
pub fn size_of_object(object: &Object<'_>) -> usize {
    SizeWalk::default().size(object, 0)
}

#[derive(Default)]
struct SizeWalk {
    /// Only what lies deep is remembered, which ends cycles and costs ordinary rows nothing.
    seen: HashSet<usize>,
}

impl SizeWalk {
    fn size(&mut self, object: &Object<'_>, depth: u32) -> usize {
        if is_number(object) {
            return NUMBER;
        }
        if object.is_none() || object.is_exact_instance_of::<PyBool>() {
            return POINTER;
        }
        if let Ok(text) = object.cast_exact::<PyString>()
            && let Ok(length @ ..SHORT_TEXT) = text.len()
        {
            return POINTER + 56 + length;
        }
        if depth > 100 || (depth > 2 && !self.seen.insert(object.as_ptr().addr())) {
            return POINTER;
        }
        let mut size = |item: Object<'_>| self.size(&item, depth + 1);
        if let Ok(tuple) = object.cast::<PyTuple>() {
            56 + tuple.iter().map(size).sum::<usize>()
        } else if let Ok(list) = object.cast_exact::<PyList>() {
            96 + list.iter().map(size).sum::<usize>()
        } else if let Ok(set) = object.cast_exact::<PySet>() {
            224 + set.iter().map(|item| 48 + size(item)).sum::<usize>()
        } else if let Ok(dict) = object.cast_exact::<PyDict>() {
            192 + dict.iter().map(|(key, value)| 24 + size(key) + size(value)).sum::<usize>()
        } else {
            ask_python(object)
                .map_or(POINTER, |(own, parts)| own + parts.into_iter().map(size).sum::<usize>())
        }
    }
}

fn ask_python<'py>(object: &Object<'py>) -> PyResult<(usize, Vec<Object<'py>>)> {
    static MEASURE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    MEASURE.import(object.py(), "vonk._objects", "measure")?.call1((object,))?.extract()
}
