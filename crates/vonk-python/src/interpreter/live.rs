//! Objects that stay live inside the engine, because the user's functions combine them.

use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use vonk::embed::{is_sizer, report_footprint};

use super::convert::{freeze, thaw};
use super::ffi::{Object, release};
use super::mutability::may_change;
use super::size::size_of_object;
use crate::value::Value;

/// Numbers are kept unboxed: in a large table, following the pointer would miss the cache.
pub enum Live {
    Int(i64),
    Float(f64),
    Object(Py<PyAny>),
}

impl Clone for Live {
    fn clone(&self) -> Self {
        match self {
            Self::Int(number) => Self::Int(*number),
            Self::Float(number) => Self::Float(*number),
            Self::Object(object) => Self::Object(Python::attach(|py| object.clone_ref(py))),
        }
    }
}

impl Live {
    #[inline(always)]
    pub fn of(object: Object<'_>) -> Self {
        let Some(number) = Self::number(&object) else { return Self::Object(object.unbind()) };
        release(object);
        number
    }

    /// Like [`Self::of`], for an object that something else holds.
    #[inline(always)]
    pub fn seen(object: &Object<'_>) -> Self {
        Self::number(object).unwrap_or_else(|| Self::Object(object.clone().unbind()))
    }

    #[inline]
    pub fn thawed_from(value: &Value) -> PyResult<Self> {
        match value {
            Value::Int(number) => Ok(Self::Int(*number)),
            Value::Float(number) => Ok(Self::Float(*number)),
            other => Python::attach(|py| Ok(Self::Object(thaw(py, other)?.unbind()))),
        }
    }

    #[inline(always)]
    fn number(object: &Object<'_>) -> Option<Self> {
        if object.is_exact_instance_of::<PyInt>() {
            return object.extract().ok().map(Self::Int);
        }
        object.cast_exact::<PyFloat>().ok().map(|number| Self::Float(number.value()))
    }

    #[inline(always)]
    pub fn into_object(self, py: Python<'_>) -> Object<'_> {
        match self {
            Self::Int(number) => PyInt::new(py, number).into_any(),
            Self::Float(number) => PyFloat::new(py, number).into_any(),
            Self::Object(object) => object.into_bound(py),
        }
    }

    #[inline]
    pub fn freeze(&self) -> PyResult<Value> {
        match self {
            Self::Int(number) => Ok(Value::Int(*number)),
            Self::Float(number) => Ok(Value::Float(*number)),
            Self::Object(object) => Python::attach(|py| freeze(object.bind(py))),
        }
    }

    /// Whether someone else, such as a generator, could still change the object.
    #[inline(always)]
    pub fn may_change(&self, py: Python<'_>) -> bool {
        matches!(self, Self::Object(object) if may_change(object.bind(py)))
    }
}

impl Serialize for Live {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            _ if !is_sizer::<S>() => {
                self.freeze().map_err(ser::Error::custom)?.serialize(serializer)
            }
            Self::Object(object) => {
                report_footprint(serializer, Python::attach(|py| size_of_object(object.bind(py))))
            }
            _ => report_footprint(serializer, size_of::<Self>()),
        }
    }
}

impl<'de> Deserialize<'de> for Live {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::thawed_from(&Value::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
