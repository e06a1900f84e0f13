//! Objects that stay live inside the engine, because the user's functions combine them.

use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use vonk::engine::{is_sizer, report_footprint};

use crate::convert::{freeze, thaw};
use crate::gil::{InTask, Object, py, release};
use crate::mutability::may_change;
use crate::size::size_of_object;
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
        may_change(object)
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
