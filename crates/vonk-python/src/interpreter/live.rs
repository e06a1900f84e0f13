//! Values that the user's functions combine, inside the engine.

use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt};
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};
use vonk::embed::{footprint, is_sizer, report_footprint};
use vonk_compile::{Datum, Total, View};

use super::boxing::{to_object, to_plain_value, to_value};
use super::convert::{freeze, thaw};
use super::errors::attached;
use super::ffi::{Object, release};
use super::mutability::may_change;
use super::size::size_of_object;
use super::unboxed::Row;
use crate::value::Value;

/// A value stays in the form that its last user left it in.
/// Numbers are kept unboxed: in a large table, following the pointer would miss the cache.
pub enum Live {
    Int(i64),
    Float(f64),
    Object(Py<PyAny>),
    Frozen(Box<Value>),
    /// A large total, which native code changes in place.
    Total(Box<Total>),
    Lent(Lent),
}

/// A part of a step's unboxed row, on its way to the combiner that follows the step in its task.
/// It must be combined, or else [`Live::boxed`], before the step is pulled again.
pub struct Lent(pub &'static Row);

#[allow(unsafe_code)]
// SAFETY: a task's rows go to other threads only once they are combined and encoded.
unsafe impl Send for Lent {}
#[allow(unsafe_code)]
// SAFETY: as above.
unsafe impl Sync for Lent {}

impl Clone for Live {
    fn clone(&self) -> Self {
        match self {
            Self::Int(number) => Self::Int(*number),
            Self::Float(number) => Self::Float(*number),
            Self::Frozen(value) => Self::Frozen(value.clone()),
            _ => Self::Object(Python::attach(|py| {
                self.to_object(py).expect("a total is plain data").unbind()
            })),
        }
    }
}

impl From<Value> for Live {
    #[inline(always)]
    fn from(value: Value) -> Self {
        match value {
            Value::Int(number) => Self::Int(number),
            Value::Float(number) => Self::Float(number),
            other => Self::Frozen(Box::new(other)),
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

    #[inline(always)]
    pub fn boxed(row: Datum<'_>) -> vonk::Result<Self> {
        match Self::of_number(row).or_else(|| to_plain_value(row).map(Self::from)) {
            Some(plain) => Ok(plain),
            // A pickle would not keep the order of a set.
            None => attached(|py| Ok(Self::Object(to_object(py, row)?.unbind()))),
        }
    }

    #[inline(always)]
    pub fn of_number(row: Datum<'_>) -> Option<Self> {
        match row.view() {
            View::Int(number) => Some(Self::Int(number)),
            View::Float(number) => Some(Self::Float(number)),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn as_number<'h>(&self) -> Option<Datum<'h>> {
        match *self {
            Self::Int(number) => Some(number.into()),
            Self::Float(number) => Some(number.into()),
            _ => None,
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
    pub fn to_object<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        match self {
            Self::Int(number) => Ok(PyInt::new(py, *number).into_any()),
            Self::Float(number) => Ok(PyFloat::new(py, *number).into_any()),
            Self::Object(object) => Ok(object.bind(py).clone()),
            Self::Frozen(value) => thaw(py, value),
            Self::Total(total) => to_object(py, total.value()),
            Self::Lent(Lent(row)) => to_object(py, **row),
        }
    }

    #[inline(always)]
    pub fn into_object(self, py: Python<'_>) -> PyResult<Object<'_>> {
        if let Self::Object(object) = self { Ok(object.into_bound(py)) } else { self.to_object(py) }
    }

    #[inline]
    pub fn freeze(&self) -> vonk::Result<Value> {
        match self {
            Self::Int(number) => Ok(Value::Int(*number)),
            Self::Float(number) => Ok(Value::Float(*number)),
            Self::Frozen(value) => Ok(Value::clone(value)),
            Self::Total(total) if total.is_tree() => to_value(total.value()),
            _ => attached(|py| freeze(&self.to_object(py)?)),
        }
    }

    /// Whether someone else, such as a generator, could still change the object.
    #[inline(always)]
    pub fn may_change(&self, py: Python<'_>) -> bool {
        matches!(self, Self::Object(object) if may_change(object.bind(py)))
    }

    #[inline(always)]
    fn bytes(&self) -> usize {
        match self {
            Self::Int(_) | Self::Float(_) | Self::Lent(_) => size_of::<Self>(),
            Self::Object(object) => Python::attach(|py| size_of_object(object.bind(py))),
            Self::Frozen(value) => size_of::<Self>() + footprint(&**value),
            Self::Total(total) => size_of::<Self>() + total.bytes(),
        }
    }
}

impl Serialize for Live {
    #[inline(always)]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            _ if is_sizer::<S>() => report_footprint(serializer, self.bytes()),
            Self::Int(number) => serializer.serialize_i64(*number),
            Self::Float(number) => serializer.serialize_f64(*number),
            _ => self.freeze().map_err(ser::Error::custom)?.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Live {
    #[inline(always)]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(Self::from)
    }
}
