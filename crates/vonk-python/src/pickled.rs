//! Objects of other types, as records or as pickles.
//!
//! A class from the user's script has to travel with its instances, and is far larger than one of
//! them. So a row's pickle only names the class. The class's own pickle is written as the name of
//! a variant, which the codec spells once in each block.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyBytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use vonk::Bytes;

use crate::convert::thaw;
use crate::gil::call;
use crate::value::Value;

#[derive(Serialize, Deserialize)]
pub struct Pickled(Bytes, Vec<Class>);

impl Pickled {
    pub fn of(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        static DUMP: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let dumped = DUMP.import(object.py(), "vonk._pickling", "dump_row")?.call1((object,))?;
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
        let splitters = SPLITTERS.import(object.py(), "vonk._records", "splitters")?;
        let splitter: Option<(PyBackedStr, Bound<'py, PyAny>)> =
            splitters.get_item(object.get_type())?.extract()?;
        let Some((definition, split)) = splitter else { return Ok(None) };
        let parts = call(&split, [object])?;
        Ok((!parts.is_none()).then(|| (Class::of(&definition), parts)))
    }

    pub fn build<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let Self(Class(class), parts) = self;
        self.0.define(py)?;
        let find = || py.import("vonk._records")?.call_method1("builder", (class.definition,));
        let build = class.build.get_or_try_init(py, || find().map(Bound::unbind))?;
        call(build.bind(py), [&thaw(py, parts)?])
    }
}

/// Kept for the life of the process, as Python's classes mostly are.
pub struct Class(&'static Known);

struct Known {
    definition: &'static str,
    /// The last [`TASK`] that has defined it.
    defined_in: AtomicU64,
    build: PyOnceLock<Py<PyAny>>,
}

static TASK: AtomicU64 = AtomicU64::new(1);

/// Has classes defined again, since the last task may have given them another state.
pub fn begin_task() {
    TASK.fetch_add(1, Relaxed);
}

impl Class {
    #[inline]
    fn define(&self, py: Python<'_>) -> PyResult<()> {
        let task = TASK.load(Relaxed);
        if self.0.defined_in.load(Relaxed) != task {
            py.import("vonk._pickling")?.call_method1("define", (self.0.definition,))?;
            self.0.defined_in.store(task, Relaxed);
        }
        Ok(())
    }

    fn of(definition: &str) -> Self {
        /// A definition begins with a token and a digest.
        const DISTINCT_PREFIX: usize = 32;
        static KNOWN: LazyLock<Mutex<HashMap<&[u8], &Known>>> = LazyLock::new(Mutex::default);
        let prefix =
            |definition| &str::as_bytes(definition)[..DISTINCT_PREFIX.min(definition.len())];
        let mut known = KNOWN.lock();
        if let Some(class) = known.get(prefix(definition)) {
            return Self(class);
        }
        let definition: &'static str = definition.to_owned().leak();
        let class = Box::leak(Box::new(Known {
            definition,
            defined_in: 0.into(),
            build: PyOnceLock::new(),
        }));
        known.insert(&definition.as_bytes()[..prefix(definition).len()], class);
        Self(class)
    }
}

impl Serialize for Class {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_unit_variant("Class", 0, self.0.definition)
    }
}

impl<'de> Deserialize<'de> for Class {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl de::Visitor<'_> for Visitor {
            type Value = Class;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("the definition of a class")
            }

            fn visit_str<E>(self, definition: &str) -> Result<Class, E> {
                Ok(Class::of(definition))
            }
        }

        deserializer.deserialize_identifier(Visitor)
    }
}
