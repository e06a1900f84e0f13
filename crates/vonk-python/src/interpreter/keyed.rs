//! Python's rows as keys and values, for the engine's keyed primitives.

use std::convert::identity;

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use vonk::embed::{RddExt, Stream};
use vonk::{Portable, Rdd, Result, capture};

use super::boxing::to_value;
use super::chain::{Borrows, ParentRows, push_each, thawable};
use super::convert::{freeze, thaw};
use super::errors::attached;
use super::ffi::Object;
use super::frozen::Frozen;
use super::key::Key;
use super::live::Live;
use super::split::{split, split_frozen, split_unboxed};
use super::unboxed::Row;
use crate::value::Value;

/// Has `vonk._keys` look at each kind of key in a partition, for kinds that could not meet.
struct KeyKinds {
    /// The scope of the keyed operation, which both sides of a join share.
    operation: u64,
    /// The [`tuple_positions`] of the plain keys so far.
    plain_tuples: u64,
    /// The address of the latest type whose keys need no more reporting.
    settled_type: usize,
}

impl KeyKinds {
    fn new(operation: u64) -> Self {
        Self { operation, plain_tuples: 0, settled_type: 0 }
    }

    #[inline(always)]
    fn note(&mut self, key: &Key) -> Result<()> {
        match key {
            Key::Object(_) => attached(|py| self.note_object(&key.to_object(py)?)),
            Key::Plain(Value::Tuple(items))
                if let positions = tuple_positions(items, 0)
                    && positions & !self.plain_tuples != 0 =>
            {
                self.plain_tuples |= positions;
                attached(|py| self.report(&key.to_object(py)?).map(drop))
            }
            Key::Plain(_) => Ok(()),
        }
    }

    fn note_object(&mut self, key: &Object<'_>) -> PyResult<()> {
        let own = key.get_type_ptr().addr();
        if own != self.settled_type {
            self.settled_type = if self.report(key)? { 0 } else { own };
        }
        Ok(())
    }

    /// Says whether more keys of this key's type are to be reported.
    #[cold]
    fn report(&self, key: &Object<'_>) -> PyResult<bool> {
        static NOTE_KIND: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let note = NOTE_KIND.import(key.py(), "vonk._keys", "note_kind")?;
        note.call1((key, (self.operation,)))?.extract()
    }
}

/// A bit for the tuple of `items`, which lies at `position`, and for each tuple inside it.
#[inline]
fn tuple_positions(items: &[Value], position: u32) -> u64 {
    let inner = items.iter().zip(1..).map(|(item, index)| match item {
        Value::Tuple(items) => tuple_positions(items, position.wrapping_mul(7).wrapping_add(index)),
        _ => 0,
    });
    inner.fold(1u64.rotate_left(position), |all, own| all | own)
}

/// The rows as `live`, `unboxed` or `frozen` makes them.
/// They have keys to be hashed, which `key_of` finds.
fn to_hash<T: 'static>(
    rows: &Rdd<Value>,
    live: impl Fn(Object<'_>) -> Result<T> + Portable,
    unboxed: impl Fn(&[Row], &mut Vec<T>) -> Result<Borrows> + Portable,
    frozen: impl Fn(Value) -> Result<T> + Portable,
    key_of: impl Fn(&T) -> &Key + Portable,
    value_may_change: impl Fn(Python<'_>, &T) -> bool + Portable,
) -> Rdd<T> {
    let operation = rows.context().local_properties().scope().map_or(0, |scope| scope.id);
    let keyed = rows.derive(capture!([operation], move |part| {
        let mut kinds = KeyKinds::new(*operation);
        let key_of = key_of.clone();
        Ok(match ParentRows::of(part)? {
            ParentRows::Fused(chain) => {
                let value_may_change = value_may_change.clone();
                let unboxed = unboxed.clone();
                let mut own_kinds = KeyKinds::new(*operation);
                let own_key_of = key_of.clone();
                let unboxed = move |rows: &[Row], batch: &mut Vec<T>| {
                    let borrows = unboxed(rows, batch)?;
                    batch[batch.len() - rows.len()..]
                        .iter()
                        .try_for_each(|row| own_kinds.note(own_key_of(row)))?;
                    Ok(borrows)
                };
                chain.batches(live.clone(), unboxed, move |py, row| {
                    kinds.note(key_of(row))?;
                    Ok(key_of(row).may_change(py) || value_may_change(py, row))
                })
            }
            ParentRows::Frozen(rows) => {
                let frozen = frozen.clone();
                rows.into_values().try_map(move |row| {
                    let row = frozen(row)?;
                    kinds.note(key_of(&row)).map(|()| row)
                })
            }
        })
    }));
    keyed.row_wise(true)
}

/// The rows as keys and frozen values. They stay in their partitions.
pub fn pairs<const EXACTLY: bool>(rows: &Rdd<Value>) -> Rdd<(Key, Value)> {
    let live = |row: Object<'_>| split(row, EXACTLY, freeze);
    let unboxed = |rows: &[Row], batch: &mut _| split_unboxed(rows, EXACTLY, batch);
    to_hash(rows, live, unboxed, |row| split_frozen(row, EXACTLY), |(key, _)| key, |_, _| false)
        .preserves_partitioning()
}

/// Like [`pairs`], for a sort. A sort holds its keys, so a key that may change is copied.
pub fn pairs_to_sort(rows: &Rdd<Value>) -> Rdd<(Key, Value)> {
    let live = |row: Object<'_>| {
        let py = row.py();
        let (key, value) = split(row, true, freeze)?;
        Ok((if key.may_change(py) { Key::thawed_from(key.into_value()?)? } else { key }, value))
    };
    let unboxed = |rows: &[Row], batch: &mut _| split_unboxed(rows, true, batch);
    let frozen = |row| split_frozen(row, true);
    let pairs = rows.derive(move |part| {
        Ok(match ParentRows::of(part)? {
            ParentRows::Fused(chain) => chain.batches(live, unboxed, |_, _| Ok(false)),
            ParentRows::Frozen(rows) => rows.into_values().try_map(frozen),
        })
    });
    pairs.row_wise(true).preserves_partitioning()
}

/// A row of two items as a tuple, as PySpark's shuffles make it.
pub fn as_pair(row: Value) -> Result<Value> {
    match row {
        Value::List(items) if items.len() == 2 => Ok(Value::Tuple(items)),
        Value::Tuple(_) | Value::List(_) => Ok(row),
        other if !attached(|py| Ok(thaw(py, &other)?.len().ok() == Some(2)))? => Ok(other),
        other => {
            let (key, value) = split_frozen(other, true)?;
            Ok(Value::pair(key.into_value()?, value))
        }
    }
}

/// What a row has beside its first item: the second of a plain pair, or else the whole row.
type Rest = (Value, IsWhole);
type IsWhole = bool;

/// The rows by their first items. A long key is then not held twice.
pub fn by_first(rows: &Rdd<Value>) -> Rdd<(Key, Rest)> {
    let frozen = |row: Value| match &row {
        Value::Tuple(pair) if pair.len() == 2 => {
            Ok((Key::thawed_from(pair[0].clone())?, (pair[1].clone(), false)))
        }
        _ => Ok((attached(|py| Ok(Key::of(&thaw(py, &row)?.get_item(0)?)))?, (row, true))),
    };
    rows.try_map::<_, vonk::Error>(frozen).preserves_partitioning()
}

pub fn whole_row((key, (rest, is_whole)): (Key, Rest)) -> Result<Value> {
    Ok(if is_whole { rest } else { Value::pair(key.into_value()?, rest) })
}

/// The rows as keys and live values.
pub fn live_pairs(rows: &Rdd<Value>) -> Rdd<(Key, Live)> {
    let live = |row: Object<'_>| split(row, true, |value| Ok(Live::seen(value)));
    let frozen = |row| {
        let (key, value) = split_frozen(row, true)?;
        Ok((key, value.into()))
    };
    let unboxed = |rows: &[Row], batch: &mut _| split_unboxed(rows, true, batch);
    to_hash(rows, live, unboxed, frozen, |(key, _)| key, |py, (_, value)| value.may_change(py))
        .preserves_partitioning()
}

/// Each whole row as a key.
pub fn keys(rows: &Rdd<Value>) -> Rdd<Key> {
    let unboxed = |rows: &[Row], batch: &mut _| {
        push_each(rows, batch, |row| Key::thawed_from(to_value(row)?))
    };
    to_hash(rows, |row| Ok(Key::of(&row)), unboxed, Key::thawed_from, |key| key, |_, _| false)
}

/// Keys and values as Python's pairs again.
pub fn rows<V: Frozen>(pairs: &Rdd<(Key, V)>) -> Rdd<Value> {
    thawable(pairs, identity).preserves_partitioning()
}

/// Like [`rows`], for values that `convert` must first turn into Python's.
pub fn converted_rows<V: 'static, F: Frozen>(
    pairs: &Rdd<(Key, V)>,
    convert: impl Fn(V) -> F + Portable,
) -> Rdd<Value> {
    let convert_all = move |rows: Stream<(Key, V)>| {
        let convert = convert.clone();
        rows.map(move |(key, value)| (key, convert(value)))
    };
    thawable(pairs, convert_all).preserves_partitioning()
}
