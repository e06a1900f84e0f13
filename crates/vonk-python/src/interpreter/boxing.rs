//! From unboxed rows back to values and to objects.

use std::collections::HashMap;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PySet, PyString, PyTuple};
use vonk::Result;
use vonk_compile::{Container, Datum, View};

use super::convert::{freeze, thaw};
use super::errors::attached;
use super::ffi::{Object, untrack_flat_tuple};
use super::unboxed::origin;
use crate::value::Value;

/// `row` must be a tree, as every step's rows are.
#[inline(always)]
pub fn to_value(row: Datum<'_>) -> Result<Value> {
    match to_plain_value(row) {
        Some(value) => Ok(value),
        None => attached(|py| freeze(&to_object(py, row)?)),
    }
}

/// `None` if `row` holds a set, which only a pickle can.
#[inline(always)]
pub fn to_plain_value(row: Datum<'_>) -> Option<Value> {
    match row.view() {
        View::Int(number) => Some(Value::Int(number)),
        View::Str(text) => Some(Value::Str(text.into())),
        View::Float(number) => Some(Value::Float(number)),
        _ => to_other_value(row),
    }
}

fn to_other_value(row: Datum<'_>) -> Option<Value> {
    Some(match row.view() {
        View::Bool(truth) => Value::Bool(truth),
        View::Bytes(bytes) => Value::Bytes(bytes.into()),
        View::Tuple(&[first, second]) => {
            Value::pair(to_plain_value(first)?, to_plain_value(second)?)
        }
        View::Tuple(items) => Value::Tuple(to_values(items)?),
        View::List(list) => Value::List(to_values(list.items())?),
        View::Dict(dict) => Value::Dict(to_values(dict.items())?),
        View::Group(own) | View::Opaque(own) => origin(own).clone(),
        View::Set(_) => return None,
        _ => Value::None,
    })
}

/// Each number is written straight to its place. Collecting would first put it on the stack.
#[allow(unsafe_code)]
fn to_values(items: &[Datum<'_>]) -> Option<Arc<[Value]>> {
    let mut are_plain = true;
    let mut values = Arc::new_uninit_slice(items.len());
    for (place, &item) in Arc::get_mut(&mut values)?.iter_mut().zip(items) {
        match item.view() {
            View::Int(number) => place.write(Value::Int(number)),
            View::Float(number) => place.write(Value::Float(number)),
            _ => place.write(to_plain_value(item).unwrap_or_else(|| {
                are_plain = false;
                Value::None
            })),
        };
    }
    // SAFETY: the loop has written every place.
    are_plain.then_some(unsafe { values.assume_init() })
}

/// A container that occurs twice in `row` becomes one object.
#[inline(always)]
pub fn to_object<'py>(py: Python<'py>, row: Datum<'_>) -> PyResult<Object<'py>> {
    match row.view() {
        View::Int(number) => Ok(PyInt::new(py, number).into_any()),
        View::Str(text) => Ok(PyString::new(py, text).into_any()),
        _ => export(py, row),
    }
}

fn export<'py>(py: Python<'py>, row: Datum<'_>) -> PyResult<Object<'py>> {
    let mut exporter = Exporter { py, made: None, unfilled: Vec::new() };
    let object = exporter.begin(row)?;
    while let Some((container, object)) = exporter.unfilled.pop() {
        exporter.fill(container, &object)?;
    }
    Ok(object)
}

struct Exporter<'py, 'h> {
    py: Python<'py>,
    made: Option<HashMap<*const Container<'h>, Object<'py>>>,
    /// Containers are filled later, so that no nesting of them can overflow the stack.
    unfilled: Vec<(&'h Container<'h>, Object<'py>)>,
}

impl<'py, 'h> Exporter<'py, 'h> {
    #[inline]
    fn begin(&mut self, value: Datum<'h>) -> PyResult<Object<'py>> {
        let py = self.py;
        Ok(match value.view() {
            View::None => py.None().into_bound(py),
            View::Bool(truth) => PyBool::new(py, truth).to_owned().into_any(),
            View::Int(number) => PyInt::new(py, number).into_any(),
            View::Float(number) => PyFloat::new(py, number).into_any(),
            View::Str(text) => PyString::new(py, text).into_any(),
            View::Bytes(bytes) => PyBytes::new(py, bytes).into_any(),
            View::Tuple(items) => self.tuple(items)?,
            View::Group(own) | View::Opaque(own) => thaw(py, origin(own))?,
            View::List(own) => self.once(own, PyList::empty(py).into_any()),
            View::Dict(own) => self.once(own, PyDict::new(py).into_any()),
            View::Set(own) => self.once(own, PySet::empty(py)?.into_any()),
        })
    }

    fn tuple(&mut self, items: &[Datum<'h>]) -> PyResult<Object<'py>> {
        let tuple = match *items {
            [first, second] => PyTuple::new(self.py, [self.begin(first)?, self.begin(second)?])?,
            _ => PyTuple::new(
                self.py,
                items.iter().map(|&item| self.begin(item)).collect::<PyResult<Vec<_>>>()?,
            )?,
        };
        if !items.is_empty() && items.iter().all(|item| item.is_scalar()) {
            untrack_flat_tuple(&tuple);
        }
        Ok(tuple.into_any())
    }

    fn once(&mut self, container: &'h Container<'h>, empty: Object<'py>) -> Object<'py> {
        let made = self.made.get_or_insert_default().entry(container);
        made.or_insert_with(|| self.unfilled.push_mut((container, empty)).1.clone()).clone()
    }

    fn fill(&mut self, container: &Container<'h>, object: &Object<'py>) -> PyResult<()> {
        let mut entries = container.entries().iter();
        if let Ok(list) = object.cast_exact::<PyList>() {
            container.items().iter().try_for_each(|&item| list.append(self.begin(item)?))
        } else if let Ok(set) = object.cast_exact::<PySet>() {
            entries.try_for_each(|&[member, _]| set.add(self.begin(member)?))
        } else {
            entries
                .try_for_each(|&[key, value]| object.set_item(self.begin(key)?, self.begin(value)?))
        }
    }
}
