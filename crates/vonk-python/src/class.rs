//! The class of a row, as `vonk._classes` defines it.
//!
//! A definition is far larger than an instance, so rows share it in memory, and the codec spells it
//! once in each block.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyString;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use vonk::engine::{heading_of, serialize_shared};

/// Definitions that no row has are kept for the next, until they take this much.
const IDLE_BYTES: usize = 8 << 20;

/// Counts the times that a class may have got another state.
static CHANGES: AtomicU64 = AtomicU64::new(1);

/// Has each class defined again before its next row is thawed.
pub fn expect_changes() {
    CHANGES.fetch_add(1, Relaxed);
}

pub struct Class(Arc<Definition>);

struct Definition {
    text: Box<str>,
    /// What [`CHANGES`] was when it was last put in force.
    in_force_at: AtomicU64,
    for_python: PyOnceLock<Py<PyString>>,
    builder: PyOnceLock<Py<PyAny>>,
}

impl Class {
    pub fn of(text: &str) -> Self {
        type Known = HashMap<Box<[u8]>, Arc<Definition>>;
        static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);
        let mut known = KNOWN.lock();
        if let Some(definition) = known.get(heading_of(text)) {
            return Self(definition.clone());
        }
        let is_idle = |definition: &Arc<Definition>| Arc::strong_count(definition) == 1;
        let idle: usize = known.values().filter(|own| is_idle(own)).map(|own| own.text.len()).sum();
        // Dropping a builder may run Python, so that waits until the lock is free.
        let dropped: Vec<_> =
            known.extract_if(|_, own| idle > IDLE_BYTES && is_idle(own)).collect();
        let definition = Arc::new(Definition {
            text: text.into(),
            in_force_at: 0.into(),
            for_python: PyOnceLock::new(),
            builder: PyOnceLock::new(),
        });
        known.insert(heading_of(text).into(), definition.clone());
        drop((known, dropped));
        Self(definition)
    }

    #[inline]
    pub fn define(&self, py: Python<'_>) -> PyResult<()> {
        static DEFINE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        if self.0.in_force_at.load(Relaxed) != CHANGES.load(Relaxed) {
            let define = DEFINE.import(py, "vonk._classes", "define")?;
            if define.call1((self.text(py),))?.is_truthy()? {
                expect_changes();
            }
            self.0.in_force_at.store(CHANGES.load(Relaxed), Relaxed);
        }
        Ok(())
    }

    /// What makes an instance of its parts.
    #[inline]
    pub fn builder<'py>(&self, py: Python<'py>) -> PyResult<&Bound<'py, PyAny>> {
        self.define(py)?;
        let find = || py.import("vonk._records")?.call_method1("builder", (self.text(py),));
        Ok(self.0.builder.get_or_try_init(py, || find().map(Bound::unbind))?.bind(py))
    }

    fn text(&self, py: Python<'_>) -> &Py<PyString> {
        self.0.for_python.get_or_init(py, || PyString::new(py, &self.0.text).unbind())
    }
}

impl Serialize for Class {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize_shared(serializer, &self.0.text)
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
