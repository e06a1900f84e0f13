//! Rows that come from the engine, in its own types. A Python function that takes them gets each in
//! the form that it needs, with no `Value` made on the way.

use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};
use vonk::embed::{BATCH, Stream};
use vonk::{Result, Text};
use vonk_compile::{Datum, Runtime};

use super::convert::{freeze, thaw};
use super::ffi::{Object, untrack_flat_tuple};
use super::key::Key;
use super::live::Live;
use super::unboxed::{Row, lend, unbind};
use crate::value::Value;

/// Something that stands for a Python value.
pub trait Frozen: 'static {
    fn into_value(self) -> Result<Value>;
    fn thaw<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>>;
    /// `None` if only an object can stand for it.
    fn lend<'h>(&'h self, rt: &Runtime<'h>) -> Option<Datum<'h>>;
    fn is_scalar(&self) -> bool {
        false
    }
}

impl Frozen for Value {
    #[inline(always)]
    fn into_value(self) -> Result<Value> {
        Ok(self)
    }

    #[inline(always)]
    fn thaw<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        thaw(py, self)
    }

    #[inline(always)]
    fn lend<'h>(&'h self, rt: &Runtime<'h>) -> Option<Datum<'h>> {
        lend(rt, self)
    }

    fn is_scalar(&self) -> bool {
        Value::is_scalar(self)
    }
}

impl Frozen for Text {
    #[inline(always)]
    fn into_value(self) -> Result<Value> {
        Ok(Value::Str(self))
    }

    #[inline(always)]
    fn thaw<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        Ok(PyString::new(py, self).into_any())
    }

    #[inline(always)]
    fn lend<'h>(&'h self, _: &Runtime<'h>) -> Option<Datum<'h>> {
        Some(self.as_str().into())
    }
}

/// The side of an outer join that may be missing.
impl Frozen for Option<Value> {
    #[inline(always)]
    fn into_value(self) -> Result<Value> {
        Ok(self.into())
    }

    #[inline(always)]
    fn thaw<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        thaw(py, self.as_ref().unwrap_or(&Value::None))
    }

    #[inline(always)]
    fn lend<'h>(&'h self, rt: &Runtime<'h>) -> Option<Datum<'h>> {
        match self {
            Some(value) => lend(rt, value),
            None => Some(Datum::NONE),
        }
    }

    fn is_scalar(&self) -> bool {
        self.as_ref().is_none_or(Value::is_scalar)
    }
}

impl Frozen for Key {
    #[inline(always)]
    fn into_value(self) -> Result<Value> {
        Key::into_value(self)
    }

    /// A key that is an object may be in several rows, each of which gets its own copy.
    #[inline(always)]
    fn thaw<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        match self {
            Self::Plain(value) => thaw(py, value),
            Self::Object(_) => thaw(py, &freeze(&self.to_object(py)?)?),
        }
    }

    #[inline(always)]
    fn lend<'h>(&'h self, rt: &Runtime<'h>) -> Option<Datum<'h>> {
        if let Self::Plain(value) = self { lend(rt, value) } else { None }
    }

    fn is_scalar(&self) -> bool {
        matches!(self, Self::Plain(value) if value.is_scalar())
    }
}

impl Frozen for Live {
    #[inline(always)]
    fn into_value(self) -> Result<Value> {
        self.freeze()
    }

    /// An object may be one that the combiner has captured, so the row gets a copy.
    #[inline(always)]
    fn thaw<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        match self {
            Self::Object(object) => thaw(py, &freeze(object.bind(py))?),
            _ => self.to_object(py),
        }
    }

    #[inline(always)]
    fn lend<'h>(&'h self, rt: &Runtime<'h>) -> Option<Datum<'h>> {
        match self {
            Self::Int(number) => Some((*number).into()),
            Self::Float(number) => Some((*number).into()),
            Self::Frozen(value) => lend(rt, value),
            Self::Total(total) if total.is_tree() => rt.copy(total.value()),
            Self::Total(_) | Self::Object(_) | Self::Lent(_) => None,
        }
    }

    fn is_scalar(&self) -> bool {
        matches!(self, Self::Int(_) | Self::Float(_))
    }
}

impl<A: Frozen, B: Frozen> Frozen for (A, B) {
    #[inline(always)]
    fn into_value(self) -> Result<Value> {
        Ok(Value::pair(self.0.into_value()?, self.1.into_value()?))
    }

    #[inline(always)]
    fn thaw<'py>(&self, py: Python<'py>) -> PyResult<Object<'py>> {
        let pair = PyTuple::new(py, [self.0.thaw(py)?, self.1.thaw(py)?])?;
        if self.0.is_scalar() && self.1.is_scalar() {
            untrack_flat_tuple(&pair);
        }
        Ok(pair.into_any())
    }

    #[inline(always)]
    fn lend<'h>(&'h self, rt: &Runtime<'h>) -> Option<Datum<'h>> {
        rt.pair(self.0.lend(rt)?, self.1.lend(rt)?)
    }
}

/// A stream of some [`Frozen`] type, and its latest batch.
pub trait FrozenRows {
    /// Drops the batch, reads another, and gives its length. That is 0 at the end.
    fn refill(&mut self) -> Result<usize>;
    fn thaw<'py>(&self, py: Python<'py>, index: usize) -> PyResult<Object<'py>>;
    /// Adds rows from `index` on to `rows`, until one cannot be lent, or many are.
    ///
    /// # Safety
    /// The rows must not be used after the next `refill`, or once `rt`'s arena is reset.
    #[allow(unsafe_code)]
    unsafe fn lend(&self, rt: &Runtime<'_>, index: usize, rows: &mut Vec<Row>);
    fn into_values(self: Box<Self>) -> Stream<Value>;
}

/// Lending stops once the arena uses so many bytes.
const MOST_LENT_BYTES: usize = 128 << 10;

struct Batched<T> {
    rows: Stream<T>,
    batch: Vec<T>,
    into_values: fn(Stream<T>) -> Stream<Value>,
}

pub fn of_values(rows: Stream<Value>) -> Box<dyn FrozenRows> {
    Box::new(Batched { rows, batch: Vec::new(), into_values: |rows| rows })
}

pub fn of<T: Frozen>(rows: Stream<T>) -> Box<dyn FrozenRows> {
    Box::new(Batched { rows, batch: Vec::new(), into_values: |rows| rows.try_map(T::into_value) })
}

impl<T: Frozen> FrozenRows for Batched<T> {
    fn refill(&mut self) -> Result<usize> {
        self.batch.clear();
        self.rows.fill(&mut self.batch, BATCH).map(|()| self.batch.len())
    }

    fn thaw<'py>(&self, py: Python<'py>, index: usize) -> PyResult<Object<'py>> {
        self.batch[index].thaw(py)
    }

    #[allow(unsafe_code)]
    unsafe fn lend(&self, rt: &Runtime<'_>, index: usize, rows: &mut Vec<Row>) {
        for row in &self.batch[index..] {
            // SAFETY: the caller keeps the batch and the arena for as long as it uses the rows.
            let Some(row) = unsafe { &*std::ptr::from_ref(row) }.lend(rt) else { break };
            // SAFETY: as above.
            rows.push(unsafe { unbind(row) });
            if rt.used() > MOST_LENT_BYTES {
                break;
            }
        }
    }

    fn into_values(self: Box<Self>) -> Stream<Value> {
        (self.into_values)(self.rows)
    }
}
