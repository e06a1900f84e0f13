//! Objects of other types, as records or as pickles.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyBytes;
use serde::{Deserialize, Serialize};
use vonk::Bytes;

use crate::class::Class;
use crate::convert::thaw;
use crate::gil::call;
use crate::value::Value;

#[derive(Serialize, Deserialize)]
pub struct Pickled(Bytes, Vec<Class>);

impl Pickled {
    pub fn of(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        static DUMP: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let dumped = DUMP.import(object.py(), "vonk._classes", "dump_row")?.call1((object,))?;
        let (pickle, classes): (Bound<'_, PyBytes>, Vec<PyBackedStr>) = dumped.extract()?;
        let classes = classes.iter().map(|definition| Class::of(definition)).collect();
        Ok(Self(Bytes::copy_from_slice(pickle.as_bytes()), classes))
    }

    pub fn load<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        static LOADS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        self.1.iter().try_for_each(|class| class.define(py))?;
        LOADS.import(py, "pickle", "loads")?.call1((PyBytes::new(py, &self.0),))
    }
}

/// An object of a class that `vonk._records` can take apart, which is far quicker than pickling it.
#[derive(Serialize, Deserialize)]
pub struct Record(pub Class, pub Value);

impl Record {
    /// The class of `object`, and a tuple of its parts.
    pub fn split<'py>(object: &Bound<'py, PyAny>) -> PyResult<Option<(Class, Bound<'py, PyAny>)>> {
        static SPLITTERS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        static DEFINITIONS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let (py, class) = (object.py(), object.get_type());
        let split = SPLITTERS.import(py, "vonk._records", "splitters")?.get_item(&class)?;
        let parts = if split.is_none() { split } else { call(&split, [object])? };
        if parts.is_none() {
            return Ok(None);
        }
        let definition = DEFINITIONS.import(py, "vonk._classes", "definitions")?.get_item(class)?;
        Ok(Some((Class::of(definition.extract()?), parts)))
    }

    pub fn build<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let Self(class, parts) = self;
        call(class.builder(py)?, [&thaw(py, parts)?])
    }
}
