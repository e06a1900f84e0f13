//! Objects that stay live inside the engine, because the user's functions combine them.

use std::collections::HashSet;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{
    PyBool, PyDict, PyFloat, PyInt, PyList, PyModule, PySet, PyString, PyTuple, PyType,
};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use vonk::engine::{is_sizer, report_footprint};

use crate::convert::{freeze, scalar, thaw};
use crate::gil::{InTask, Object, py, references, release};
use crate::value::Value;

/// Numbers are kept unboxed: in a large table, following the pointer would miss the cache.
#[derive(Clone)]
pub enum Live {
    Int(i64),
    Float(f64),
    Object(InTask<Object>),
}

impl Live {
    #[inline(always)]
    pub fn of(object: Object) -> Self {
        let Some(number) = Self::number(&object) else { return Self::Object(InTask(object)) };
        release(object);
        number
    }

    /// Like [`Self::of`], for an object that something else holds.
    #[inline(always)]
    pub fn seen(object: &Object) -> Self {
        Self::number(object).unwrap_or_else(|| Self::Object(InTask(object.clone())))
    }

    #[inline(always)]
    fn number(object: &Object) -> Option<Self> {
        if object.is_exact_instance_of::<PyInt>() {
            return object.extract().ok().map(Self::Int);
        }
        object.cast_exact::<PyFloat>().ok().map(|number| Self::Float(number.value()))
    }

    #[inline(always)]
    pub fn into_object(self) -> Object {
        match self {
            Self::Int(number) => PyInt::new(py(), number).into_any(),
            Self::Float(number) => PyFloat::new(py(), number).into_any(),
            Self::Object(InTask(object)) => object,
        }
    }

    #[inline]
    pub fn freeze(&self) -> PyResult<Value> {
        match self {
            Self::Int(number) => Ok(Value::Int(*number)),
            Self::Float(number) => Ok(Value::Float(*number)),
            Self::Object(InTask(object)) => freeze(object),
        }
    }

    /// Whether someone else, such as a generator, could still change it.
    #[inline(always)]
    pub fn may_change(&self) -> bool {
        let Self::Object(InTask(object)) = self else { return false };
        references(object) > 1 && scalar(object).is_none()
    }
}

impl Serialize for Live {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            _ if !is_sizer::<S>() => {
                self.freeze().map_err(ser::Error::custom)?.serialize(serializer)
            }
            Self::Object(InTask(object)) => report_footprint(serializer, size_of_object(object)),
            _ => report_footprint(serializer, size_of::<Self>()),
        }
    }
}

impl<'de> Deserialize<'de> for Live {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match Value::deserialize(deserializer)? {
            Value::Int(number) => Self::Int(number),
            Value::Float(number) => Self::Float(number),
            other => Self::Object(InTask(thaw(py(), &other).map_err(de::Error::custom)?)),
        })
    }
}

const POINTER: usize = size_of::<usize>();
const NUMBER: usize = POINTER + 32;

#[inline(always)]
fn is_number(object: &Object) -> bool {
    object.is_exact_instance_of::<PyInt>() || object.is_exact_instance_of::<PyFloat>()
}

/// About how much memory an object takes, with all that it refers to.
pub fn size_of_object(object: &Object) -> usize {
    Walk::default().size(object, 0)
}

#[derive(Default)]
struct Walk {
    /// Only what lies deep is remembered, which ends cycles and costs ordinary rows nothing.
    seen: HashSet<usize>,
}

impl Walk {
    fn size(&mut self, object: &Object, depth: u32) -> usize {
        if is_number(object) {
            return NUMBER;
        }
        if object.is_none() || object.is_exact_instance_of::<PyBool>() {
            return POINTER;
        }
        if let Ok(text) = object.cast_exact::<PyString>() {
            return POINTER + 56 + text.len().unwrap_or(0);
        }
        if depth > 100 || (depth > 2 && !self.seen.insert(object.as_ptr().addr())) {
            return POINTER;
        }
        let mut size = |item: Object| self.size(&item, depth + 1);
        if let Ok(tuple) = object.cast::<PyTuple>() {
            56 + tuple.iter().map(size).sum::<usize>()
        } else if let Ok(list) = object.cast_exact::<PyList>() {
            96 + list.iter().map(size).sum::<usize>()
        } else if let Ok(set) = object.cast_exact::<PySet>() {
            224 + set.iter().map(|item| 48 + size(item)).sum::<usize>()
        } else if let Ok(dict) = object.cast_exact::<PyDict>() {
            192 + dict.iter().map(|(key, value)| 24 + size(key) + size(value)).sum::<usize>()
        } else if object.is_instance_of::<PyType>()
            || object.is_instance_of::<PyModule>()
            || object.is_callable()
        {
            POINTER
        } else {
            ask_python(object)
                .map_or(POINTER, |(own, parts)| own + parts.into_iter().map(size).sum::<usize>())
        }
    }
}

fn ask_python(object: &Object) -> PyResult<(usize, Vec<Object>)> {
    static SIZE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    static PARTS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let own = SIZE.import(py(), "sys", "getsizeof")?.call1((object,))?.extract()?;
    Ok((own, PARTS.import(py(), "gc", "get_referents")?.call1((object,))?.extract()?))
}
