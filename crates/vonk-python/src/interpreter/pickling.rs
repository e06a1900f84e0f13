//! Objects that have no form of their own as a value: they are taken apart, or pickled.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyBytes;
use vonk::Bytes;

use super::class;
use super::ffi::{Object, call};
use crate::value::{Class, Pickled};

pub fn pickle(object: &Object<'_>) -> PyResult<Pickled> {
    static DUMP: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let dumped = DUMP.import(object.py(), "vonk._classes", "dump_row")?.call1((object,))?;
    let (pickle, classes): (Bound<'_, PyBytes>, Vec<PyBackedStr>) = dumped.extract()?;
    let classes = classes.iter().map(|definition| Class::of(definition)).collect();
    Ok(Pickled(Bytes::copy_from_slice(pickle.as_bytes()), classes))
}

pub fn unpickle<'py>(py: Python<'py>, Pickled(pickle, classes): &Pickled) -> PyResult<Object<'py>> {
    static LOADS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    classes.iter().try_for_each(|class| class::define(py, class))?;
    LOADS.import(py, "pickle", "loads")?.call1((PyBytes::new(py, pickle),))
}

/// The class of `object` and a tuple of its parts, if `vonk._records` can take it apart.
pub fn split_record<'py>(object: &Object<'py>) -> PyResult<Option<(Class, Object<'py>)>> {
    static SPLITTERS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    static DEFINITIONS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = object.py();
    let class = object.get_type();
    let split = SPLITTERS.import(py, "vonk._records", "splitters")?.get_item(&class)?;
    let parts = if split.is_none() { split } else { call(&split, [object])? };
    if parts.is_none() {
        return Ok(None);
    }
    let definition = DEFINITIONS.import(py, "vonk._classes", "definitions")?.get_item(class)?;
    Ok(Some((Class::of(definition.extract()?), parts)))
}
