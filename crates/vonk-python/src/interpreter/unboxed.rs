//! Unboxed rows, which compiled code works on: making them from values and objects.

#![allow(unsafe_code)]

use pyo3::prelude::*;
use pyo3::types::{
    PyBool, PyBytes, PyDict, PyFloat, PyFrozenSet, PyInt, PyList, PySet, PyString, PyTuple,
};
use vonk_compile::{Access, Container, DEEPEST, Datum, Runtime, View};

use super::ffi::{Object, references};
use crate::value::Value;

/// A row in the arena of some step. It lasts until that step is pulled again.
pub type Row = Datum<'static>;

/// # Safety
/// The result must not be used once the arena, or a value that was lent to it, is gone.
#[inline(always)]
pub unsafe fn unbind<'t>(row: Datum<'_>) -> Datum<'t> {
    // SAFETY: only the lifetime changes.
    unsafe { std::mem::transmute(row) }
}

/// The value that a group or an opaque object stands for.
pub fn origin<'h>(container: &Container<'h>) -> &'h Value {
    // SAFETY: `lend` has borrowed it for `'h`.
    // What is captured has no origin, and is never given out.
    unsafe { std::ptr::with_exposed_provenance::<Value>(container.origin).as_ref() }
        .expect("it is a row's")
}

/// `value` for compiled code, without a copy of its text.
#[inline(always)]
pub fn lend<'h>(rt: &Runtime<'h>, value: &'h Value) -> Option<Datum<'h>> {
    lend_at(rt, value, Access::Owned)
}

#[inline(always)]
fn lend_at<'h>(rt: &Runtime<'h>, value: &'h Value, access: Access) -> Option<Datum<'h>> {
    match value {
        Value::Int(number) => Some((*number).into()),
        Value::Str(text) => Some(text.as_str().into()),
        Value::Float(number) => Some((*number).into()),
        other => lend_other(rt, other, access),
    }
}

fn lend_other<'h>(rt: &Runtime<'h>, value: &'h Value, access: Access) -> Option<Datum<'h>> {
    let all = |items: &'h [Value], access| {
        rt.slice_with(items.len(), |at| lend_at(rt, &items[at], access))
    };
    let origin = std::ptr::from_ref(value).expose_provenance();
    let opaque = || rt.container(&mut [], Access::Fixed, origin).map(View::Opaque);
    let view = match value {
        Value::None => View::None,
        Value::Bool(truth) => View::Bool(*truth),
        Value::Bytes(bytes) => View::Bytes(bytes),
        Value::Tuple(items) => View::Tuple(all(items, access)?),
        Value::List(items) => View::List(rt.container(all(items, access)?, access, 0)?),
        Value::Dict(items) => {
            rt.table(all(items, access)?, access).map(View::Dict).or_else(opaque)?
        }
        // A group goes on as the value that it came from, so nothing in it may change.
        Value::Group(group)
            if let Some(items) = group.as_slice().filter(|items| items.len() < 1 << 20) =>
        {
            let own = if items.iter().all(Value::is_plain) { Access::Fixed } else { Access::Owned };
            View::Group(rt.container(all(items, Access::Fixed)?, own, origin)?)
        }
        _ => opaque()?,
    };
    Some(view.into())
}

/// A copy of `value`, if it is plain data, with nothing borrowed.
#[inline(always)]
pub fn adopt<'h>(rt: &Runtime<'h>, value: &Value) -> Option<Datum<'h>> {
    match value {
        Value::Int(number) => Some((*number).into()),
        Value::Float(number) => Some((*number).into()),
        other => adopt_other(rt, other),
    }
}

fn adopt_other<'h>(rt: &Runtime<'h>, value: &Value) -> Option<Datum<'h>> {
    let all = |items: &[Value]| rt.slice_with(items.len(), |at| adopt(rt, &items[at]));
    let view = match value {
        Value::None => View::None,
        Value::Bool(truth) => View::Bool(*truth),
        Value::Str(text) => View::Str(rt.text(text)?),
        Value::Bytes(bytes) => View::Bytes(rt.concat(&[bytes])?),
        Value::Tuple(items) => View::Tuple(all(items)?),
        Value::List(items) => View::List(rt.container(all(items)?, Access::Owned, 0)?),
        Value::Dict(items) => View::Dict(rt.table(all(items)?, Access::Owned)?),
        _ => return None,
    };
    Some(view.into())
}

/// Copies live objects for compiled code, up to a number of values.
pub struct Importer<'h> {
    rt: Runtime<'h>,
    access: Access,
    pub values_left: usize,
}

impl<'h> Importer<'h> {
    /// For rows.
    /// It refuses a container that something else refers to, and all that is not plain data.
    pub fn of_rows(rt: Runtime<'h>, values_left: usize) -> Self {
        Self { rt, access: Access::Owned, values_left }
    }

    /// For captured data, in which anything that is not plain data is opaque.
    pub fn of_captures(rt: Runtime<'h>, values_left: usize) -> Self {
        Self { rt, access: Access::Captured, values_left }
    }

    /// The caller has one reference to `object`.
    #[inline]
    pub fn import(&mut self, object: &Object<'_>) -> Option<Datum<'h>> {
        self.import_at(object, references(object) > 1, 0)
    }

    fn import_at(&mut self, object: &Object<'_>, is_shared: bool, depth: u32) -> Option<Datum<'h>> {
        let is_captured = self.access == Access::Captured;
        let plain = self
            .scalar(object)
            .or_else(|| self.container(object, is_shared && !is_captured, depth));
        let opaque = || self.rt.container(&mut [], Access::Captured, 0).map(View::Opaque);
        Some(plain.or_else(|| (is_captured && self.values_left > 0).then(opaque)?)?.into())
    }

    #[inline(always)]
    fn scalar(&self, object: &Object<'_>) -> Option<View<'h>> {
        if object.is_exact_instance_of::<PyInt>() {
            object.extract().ok().map(View::Int)
        } else if let Ok(text) = object.cast_exact::<PyString>() {
            self.rt.text(text.to_str().ok()?).map(View::Str)
        } else if let Ok(number) = object.cast_exact::<PyFloat>() {
            // A filter would pass on a copy of a NaN, which CPython could tell from the original.
            Some(number.value())
                .filter(|own| !own.is_nan() || self.access == Access::Captured)
                .map(View::Float)
        } else if let Ok(truth) = object.cast_exact::<PyBool>() {
            Some(View::Bool(truth.is_true()))
        } else if let Ok(bytes) = object.cast_exact::<PyBytes>() {
            Some(View::Bytes(self.rt.concat(&[bytes.as_bytes()])?))
        } else {
            object.is_none().then_some(View::None)
        }
    }

    fn container(&mut self, object: &Object<'_>, is_shared: bool, depth: u32) -> Option<View<'h>> {
        let (rt, access) = (self.rt, self.access);
        let is_set = object.is_exact_instance_of::<PySet>()
            || depth == 0 && object.is_exact_instance_of::<PyFrozenSet>();
        if let Ok(tuple) = object.cast_exact::<PyTuple>() {
            Some(View::Tuple(self.all(tuple.len(), tuple.iter(), is_shared, depth)?))
        } else if is_shared {
            None
        } else if let Ok(list) = object.cast_exact::<PyList>() {
            rt.container(self.all(list.len(), list.iter(), false, depth)?, access, 0)
                .map(View::List)
        } else if let Ok(dict) = object.cast_exact::<PyDict>() {
            let items =
                self.all(dict.len() * 2, dict.iter().flat_map(<[_; 2]>::from), false, depth)?;
            rt.table(items, access).map(View::Dict)
        } else if is_set && access == Access::Captured {
            let count = object.len().ok()?;
            let members = object.try_iter().ok()?.flatten();
            let items =
                members.flat_map(|member| [member, object.py().None().into_bound(object.py())]);
            let set = rt.table(self.all(count * 2, items, false, depth)?, access)?;
            if count > 0 {
                rt.lose_order(set)?;
            }
            Some(View::Set(set))
        } else {
            None
        }
    }

    fn all<'py>(
        &mut self,
        count: usize,
        mut items: impl Iterator<Item = Object<'py>>,
        is_shared: bool,
        depth: u32,
    ) -> Option<&'h mut [Datum<'h>]> {
        self.values_left = self.values_left.saturating_sub(count);
        let rt = (self.values_left > 0 && depth < DEEPEST).then_some(self.rt)?;
        rt.slice_with(count, |_| {
            let item = items.next()?;
            // The item's container has one reference to it, and this walk another.
            self.import_at(&item, is_shared || references(&item) > 2, depth + 1)
        })
    }
}
