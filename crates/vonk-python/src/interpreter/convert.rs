//! Freezing live objects into values, and thawing them again.

use std::collections::BTreeSet;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use super::class;
use super::errors::to_exception;
use super::ffi::{call, references, untrack_flat_tuple, without_collector};
use super::group::ResultIterable;
use super::pickling::{pickle, split_record, unpickle};
use crate::value::{Packets, Record, Value};

/// Anything deeper is pickled whole.
const DEEPEST: u32 = 64;
/// Nearer the top, copies of a shared tuple are harmless, and cannot multiply far.
const SHARED_TUPLES_FROM: u32 = 3;

enum Stop {
    /// The object is too deep, or holds one container twice. Only a pickle keeps such a shape.
    NoTree,
    Raised(PyErr),
}

#[inline]
pub fn freeze(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    match scalar(object) {
        Some(value) => Ok(value),
        None => freeze_at(object, 0, &mut BTreeSet::new()).or_else(|stop| match stop {
            Stop::NoTree => Ok(Value::Pickled(Arc::new(pickle(object)?))),
            Stop::Raised(error) => Err(error),
        }),
    }
}

/// A huge integer is no scalar, nor is a string with a lone surrogate.
#[inline(always)]
pub fn scalar(object: &Bound<'_, PyAny>) -> Option<Value> {
    if let Ok(text) = object.cast_exact::<PyString>() {
        text.to_str().ok().map(|text| Value::Str(text.into()))
    } else if object.is_exact_instance_of::<PyInt>() {
        object.extract().ok().map(Value::Int)
    } else if let Ok(number) = object.cast_exact::<PyFloat>() {
        Some(Value::Float(number.value()))
    } else if let Ok(truth) = object.cast_exact::<PyBool>() {
        Some(Value::Bool(truth.is_true()))
    } else if let Ok(bytes) = object.cast_exact::<PyBytes>() {
        Some(Value::Bytes(bytes.as_bytes().into()))
    } else {
        object.is_none().then_some(Value::None)
    }
}

fn freeze_at(
    object: &Bound<'_, PyAny>,
    depth: u32,
    seen: &mut BTreeSet<usize>,
) -> Result<Value, Stop> {
    // The object's container has one reference to it, and this walk another.
    let may_recur = depth > 0 && references(object) > 2;
    let matters = || depth >= SHARED_TUPLES_FROM || !object.is_exact_instance_of::<PyTuple>();
    // A group may be too large to pickle, and is shared for free.
    let recurs = may_recur
        && matters()
        && !object.is_exact_instance_of::<ResultIterable>()
        && !seen.insert(object.as_ptr().addr());
    let item = |item: Bound<'_, PyAny>| {
        scalar(&item).map_or_else(|| freeze_at(&item, depth + 1, seen), Ok)
    };
    Ok(if recurs || depth > DEEPEST {
        return Err(Stop::NoTree);
    } else if let Ok(tuple) = object.cast_exact::<PyTuple>() {
        Value::Tuple(gather(tuple.iter().map(item))?)
    } else if let Ok(list) = object.cast_exact::<PyList>() {
        Value::List(gather(list.iter().map(item))?)
    } else if let Ok(dict) = object.cast_exact::<PyDict>() {
        Value::Dict(dict.iter().flat_map(<[_; 2]>::from).map(item).collect::<Result<_, _>>()?)
    } else if let Ok(group) = object.cast_exact::<ResultIterable>() {
        Value::Group(group.get().freeze(object.py(), item)?)
    } else if let Some((class, parts)) = split_record(object).map_err(Stop::Raised)?
        && let parts = freeze_at(&parts, depth + 1, seen)?
        && !holds_pickle(&parts)
    {
        Value::Record(Arc::new(Record(class, parts)))
    } else {
        Value::Pickled(Arc::new(pickle(object).map_err(Stop::Raised)?))
    })
}

/// A part that is pickled by itself would no longer point back at its object, as a bound method does.
fn holds_pickle(value: &Value) -> bool {
    match value {
        Value::Tuple(items) | Value::List(items) | Value::Dict(items) => {
            items.iter().any(holds_pickle)
        }
        other => matches!(other, Value::Pickled(_)),
    }
}

/// Collects with one allocation, which collecting into a `Result` does not.
#[inline]
fn gather(
    mut items: impl ExactSizeIterator<Item = Result<Value, Stop>>,
) -> Result<Arc<[Value]>, Stop> {
    let length = items.len();
    let mut stopped = None;
    let next = |_| match stopped {
        None => {
            items.next().unwrap_or(Ok(Value::None)).map_err(|stop| stopped = Some(stop)).ok().into()
        }
        Some(_) => Value::None,
    };
    let all = (0..length).map(next).collect();
    stopped.map_or(Ok(all), Err)
}

pub fn thaw<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    Ok(match value {
        Value::None => py.None().into_bound(py),
        Value::Bool(truth) => PyBool::new(py, *truth).to_owned().into_any(),
        Value::Int(number) => PyInt::new(py, *number).into_any(),
        Value::Float(number) => PyFloat::new(py, *number).into_any(),
        Value::Str(text) => PyString::new(py, text).into_any(),
        Value::Bytes(bytes) => PyBytes::new(py, bytes).into_any(),
        Value::Tuple(items) => {
            let tuple = PyTuple::new(py, &**items)?;
            if items.iter().all(Value::is_scalar) {
                untrack_flat_tuple(&tuple);
            }
            tuple.into_any()
        }
        Value::List(items) => PyList::new(py, &**items)?.into_any(),
        Value::Dict(items) => {
            let dict = PyDict::new(py);
            items.as_chunks().0.iter().try_for_each(|[key, value]| dict.set_item(key, value))?;
            dict.into_any()
        }
        Value::Group(group) => Bound::new(py, ResultIterable::of(group.clone()))?.into_any(),
        Value::Record(record) => call(class::builder(py, &record.0)?, [&thaw(py, &record.1)?])?,
        Value::Pickled(pickled) => unpickle(py, pickled)?,
    })
}

pub fn freeze_rows(rows: &Bound<'_, PyList>) -> PyResult<Packets> {
    let mut raised = None;
    let values = rows.iter().map_while(|row| freeze(&row).map_err(|e| raised = Some(e)).ok());
    let packets = Packets::of_each(values.fuse());
    raised.map_or_else(|| packets.map_err(|error| to_exception(rows.py(), error)), Err)
}

pub fn thaw_rows(
    py: Python<'_>,
    all: impl IntoIterator<Item = Packets>,
) -> PyResult<Bound<'_, PyList>> {
    let rows = PyList::empty(py);
    let append = |batch: vonk::Result<Vec<Value>>| {
        let batch = batch.map_err(|error| to_exception(py, error))?;
        batch.into_iter().try_for_each(|row| rows.append(row))
    };
    without_collector(py, || all.into_iter().flat_map(Packets::into_batches).try_for_each(append))?;
    Ok(rows)
}

macro_rules! thaws {
    ($($value:ty),*) => {$(
        impl<'py> IntoPyObject<'py> for $value {
            type Target = PyAny;
            type Output = Bound<'py, PyAny>;
            type Error = PyErr;

            #[inline]
            fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
                thaw(py, &self)
            }
        }
    )*};
}

thaws!(Value, &Value);

impl<'py> FromPyObject<'_, 'py> for Value {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        freeze(&object)
    }
}
