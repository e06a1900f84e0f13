//! Taking a row apart into its key and its value, in each form that a row can have.

#![allow(unsafe_code)]

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyTuple;
use vonk::Result;
use vonk_compile::View;

use super::boxing::to_value;
use super::chain::Borrows;
use super::convert::{freeze, thaw};
use super::errors::OrError;
use super::ffi::{Object, release};
use super::key::Key;
use super::live::{Lent, Live};
use super::unboxed::Row;
use crate::value::Value;

/// A batch that borrows must end with its rows' own, which does not pay for fewer than these.
const WORTH_LENDING: usize = 16;

/// The first item of a row as a key, and what `value` makes of the second. With `exactly`, the row
/// may have no more.
#[inline(always)]
pub fn split<'py, V>(
    row: Object<'py>,
    exactly: bool,
    value: impl FnOnce(&Object<'py>) -> PyResult<V>,
) -> Result<(Key, V)> {
    static UNPACK: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let unpacked;
    let pair = match row.cast_exact::<PyTuple>() {
        Ok(pair) if pair.len() == 2 => pair,
        _ => {
            let unpack = UNPACK.import(row.py(), "vonk._keys", "unpack");
            unpacked =
                unpack.and_then(|f| Ok(f.call1((&row, exactly))?.cast_into()?)).or_error()?;
            &unpacked
        }
    };
    let item = |index| pair.get_borrowed_item(index).or_error();
    let parts = (Key::of(&*item(0)?), value(&*item(1)?).or_error()?);
    release(row);
    Ok(parts)
}

#[inline(always)]
pub fn split_frozen(row: Value, exactly: bool) -> Result<(Key, Value)> {
    match &row {
        Value::Tuple(pair) if let [key, value] = &**pair => {
            Ok((Key::thawed_from(key.clone())?, value.clone()))
        }
        other => Python::attach(|py| split(thaw(py, other).or_error()?, exactly, freeze)),
    }
}

/// What a keyed primitive holds beside each key.
pub trait Held: From<Value> {
    fn int(number: i64) -> Self;
    fn float(number: f64) -> Self;
    fn boxed(row: Row) -> Result<Self>;

    /// The value without a copy, if the primitive is done with each batch before it takes the next.
    fn lent(_: &'static Row) -> Option<Self> {
        None
    }
}

impl Held for Value {
    fn int(number: i64) -> Self {
        Self::Int(number)
    }

    fn float(number: f64) -> Self {
        Self::Float(number)
    }

    #[inline(always)]
    fn boxed(row: Row) -> Result<Self> {
        to_value(row)
    }
}

impl Held for Live {
    fn int(number: i64) -> Self {
        Self::Int(number)
    }

    fn float(number: f64) -> Self {
        Self::Float(number)
    }

    fn boxed(row: Row) -> Result<Self> {
        Live::boxed(row)
    }

    fn lent(row: &'static Row) -> Option<Self> {
        Some(Self::Lent(Lent(row)))
    }
}

#[inline(always)]
pub fn split_unboxed<V: Held>(
    rows: &[Row],
    exactly: bool,
    batch: &mut Vec<(Key, V)>,
) -> Result<Borrows> {
    let may_lend = rows.len() >= WORTH_LENDING;
    let mut borrows = false;
    batch.reserve(rows.len());
    for &row in rows {
        let View::Tuple([key, value]) = row.view() else {
            let (key, value) = split_frozen(to_value(row)?, exactly)?;
            batch.push((key, value.into()));
            continue;
        };
        // Each part is written straight to its place. A pair that is put together first is then
        // copied, and the processor stalls on reading what it has only just stored in pieces.
        let place = batch.spare_capacity_mut()[0].as_mut_ptr();
        // SAFETY: the place is reserved, and counts only once both parts are written.
        unsafe {
            let (own_key, own_value) = (&raw mut (*place).0, &raw mut (*place).1);
            match key.view() {
                View::Int(number) => own_key.write(Key::Plain(Value::Int(number))),
                View::Str(text) => own_key.write(Key::Plain(Value::Str(text.into()))),
                _ => own_key.write(Key::thawed_from(to_value(*key)?)?),
            }
            match value.view() {
                View::Int(number) => own_value.write(V::int(number)),
                View::Float(number) => own_value.write(V::float(number)),
                _ if may_lend && let Some(lent) = V::lent(value) => {
                    borrows = true;
                    own_value.write(lent);
                }
                _ => own_value.write(V::boxed(*value)?),
            }
            batch.set_len(batch.len() + 1);
        }
    }
    Ok(borrows)
}
