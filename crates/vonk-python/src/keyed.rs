//! Python's rows as keys and values, for the engine's keyed primitives.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyTuple;
use vonk::engine::Combiner;
use vonk::{Portable, Rdd, Result, capture};

use crate::chain::Input;
use crate::convert::{freeze, thaw};
use crate::errors::OrError;
use crate::fork;
use crate::functions::Functions;
use crate::gil::{Object, call, consume, py, release};
use crate::key::Key;
use crate::live::Live;
use crate::value::Value;

/// Puts a key in the partition that its hash, or the user's function of it, leaves as a remainder.
#[pyclass(frozen)]
pub struct Partitioner(pub vonk::Partitioner<Key>);

#[pymethods]
impl Partitioner {
    #[new]
    fn new(partitions: usize, function: Option<&Functions>) -> Self {
        Self(match function.cloned() {
            None => vonk::Partitioner::try_custom(
                partitions,
                capture!([partitions], move |key: &Key| {
                    Ok(key.portable_hash()?.rem_euclid(*partitions as i64) as usize)
                }),
            ),
            Some(function) => vonk::Partitioner::try_custom(
                partitions,
                capture!([partitions], move |key: &Key| {
                    let (function, key) = (function.get(0)?, key.to_object()?);
                    let number = fork::contain(|| call(&function, [&key]));
                    number.and_then(|number| number.rem(*partitions)?.extract()).or_error()
                }),
            ),
        })
    }
}

/// The first item of a row as a key, and what `value` makes of the second. With `exactly`, the row
/// may have no more.
#[inline(always)]
fn split<V>(
    row: Object,
    exactly: bool,
    value: impl FnOnce(&Object) -> PyResult<V>,
) -> Result<(Key, V)> {
    static UNPACK: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let unpack = |row: &Object| {
        let pair = UNPACK.import(py(), "vonk._keys", "unpack")?.call1((row, exactly))?;
        Ok::<_, PyErr>(pair.cast_into::<PyTuple>()?)
    };
    let unpacked;
    let pair = match row.cast_exact::<PyTuple>() {
        Ok(pair) if pair.len() == 2 => pair,
        _ => {
            unpacked = unpack(&row).or_error()?;
            &unpacked
        }
    };
    let item = |index| pair.get_borrowed_item(index).or_error();
    let parts = (Key::of(&*item(0)?), value(&*item(1)?).or_error()?);
    release(row);
    Ok(parts)
}

/// Has `vonk._keys` look at each kind of key in a partition, for kinds that could not meet.
struct KeyKinds {
    /// The scope of the keyed operation, which both sides of a join share.
    operation: u64,
    has_plain_tuple: bool,
    /// The address of the latest type whose keys need no more reporting.
    settled_type: usize,
}

impl KeyKinds {
    fn new(operation: u64) -> Self {
        Self { operation, has_plain_tuple: false, settled_type: 0 }
    }

    #[inline(always)]
    fn note(&mut self, key: &Key) -> Result<()> {
        match key.object().map(|object| object.get_type_ptr().addr()) {
            Some(own) if own != self.settled_type => {
                self.settled_type = if self.report(key)? { 0 } else { own };
            }
            None if !self.has_plain_tuple && matches!(key, Key::Plain(Value::Tuple(_))) => {
                self.has_plain_tuple = true;
                self.report(key)?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Says whether more keys of its type are to be reported.
    #[cold]
    fn report(&self, key: &Key) -> Result<bool> {
        static NOTE_KIND: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let note = NOTE_KIND.import(py(), "vonk._keys", "note_kind").or_error()?;
        note.call1((key.to_object()?, self.operation)).and_then(|more| more.extract()).or_error()
    }
}

/// The rows as `live` or `frozen` makes them. They have keys to be hashed, which `key_of` finds.
fn to_hash<T: 'static>(
    rows: &Rdd<Value>,
    live: impl Fn(Object) -> Result<T> + Portable,
    frozen: impl Fn(Value) -> Result<T> + Portable,
    key_of: impl Fn(&T) -> &Key + Portable,
    value_may_change: impl Fn(&T) -> bool + Portable,
) -> Rdd<T> {
    let operation = rows.context().local_properties().scope().map_or(0, |scope| scope.id);
    let keyed = rows.derive(capture!([operation], move |part| {
        let mut kinds = KeyKinds::new(*operation);
        let key = key_of.clone();
        let mut noted = move |row: T| kinds.note(key(&row)).map(|()| row);
        Ok(match Input::of(part)? {
            Input::Live(chain) => {
                let (live, key_of, value_may_change) =
                    (live.clone(), key_of.clone(), value_may_change.clone());
                chain.batches(
                    move |row| noted(live(row)?),
                    move |row| key_of(row).may_change() || value_may_change(row),
                )
            }
            Input::Frozen(rows) => {
                let frozen = frozen.clone();
                rows.try_map(move |row| noted(frozen(row)?))
            }
        })
    }));
    keyed.row_wise(true)
}

fn split_frozen(row: Value, exactly: bool) -> Result<(Key, Value)> {
    match &row {
        Value::Tuple(pair) if let [key, value] = &**pair => {
            Ok((Key::thawed_from(key.clone())?, value.clone()))
        }
        other => split(thaw(py(), other).or_error()?, exactly, freeze),
    }
}

/// The rows as keys and frozen values. They stay in their partitions.
pub fn pairs<const EXACTLY: bool>(rows: &Rdd<Value>) -> Rdd<(Key, Value)> {
    let live = |row| split(row, EXACTLY, freeze);
    to_hash(rows, live, |row| split_frozen(row, EXACTLY), |(key, _)| key, |_| false)
        .preserves_partitioning()
}

/// Like [`pairs`], for a sort. That holds its keys, so one that may change is copied.
pub fn pairs_to_sort(rows: &Rdd<Value>) -> Rdd<(Key, Value)> {
    let live = |row| {
        let (key, value) = split(row, true, freeze)?;
        Ok((if key.may_change() { Key::thawed_from(key.into_value()?)? } else { key }, value))
    };
    let pairs =
        rows.derive(move |part| Ok(Input::of(part)?.map(live, |row| split_frozen(row, true))));
    pairs.row_wise(true).preserves_partitioning()
}

/// A row of two items as a tuple, as PySpark's shuffles make it.
pub fn as_pair(row: Value) -> Result<Value> {
    match row {
        Value::List(items) if items.len() == 2 => Ok(Value::Tuple(items)),
        Value::Tuple(_) | Value::List(_) => Ok(row),
        other => {
            let row = thaw(py(), &other).or_error()?;
            if row.len().ok() != Some(2) {
                return Ok(other);
            }
            let (key, value) = split(row, true, freeze)?;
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
        _ => {
            let key = thaw(py(), &row).and_then(|row| row.get_item(0)).or_error()?;
            Ok((Key::of(&key), (row, true)))
        }
    };
    rows.try_map::<_, vonk::Error>(frozen).preserves_partitioning()
}

pub fn whole_row((key, (rest, is_whole)): (Key, Rest)) -> Result<Value> {
    Ok(if is_whole { rest } else { Value::pair(key.into_value()?, rest) })
}

/// The rows as keys and live values.
pub fn live_pairs(rows: &Rdd<Value>) -> Rdd<(Key, Live)> {
    let live = |row| split(row, true, |value| Ok(Live::seen(value)));
    let frozen = move |row| live(thaw(py(), &row).or_error()?);
    to_hash(rows, live, frozen, |(key, _)| key, |(_, value)| value.may_change())
        .preserves_partitioning()
}

/// Each whole row as a key.
pub fn keys(rows: &Rdd<Value>) -> Rdd<Key> {
    to_hash(rows, |row| Ok(Key::of(&row)), Key::thawed_from, |key| key, |_| false)
}

/// Keys and values as Python's pairs again.
pub fn rows<V: 'static>(
    pairs: &Rdd<(Key, V)>,
    value: impl Fn(V) -> Result<Value> + Portable,
) -> Rdd<Value> {
    pairs
        .try_map(move |(key, own)| {
            Ok::<_, vonk::Error>(Value::pair(key.into_value()?, value(own)?))
        })
        .preserves_partitioning()
}

/// The three functions of `combineByKey`. In place of the first, `None` keeps the value.
impl Combiner<Live, Live> for Functions {
    #[inline]
    fn create(&self, value: Live) -> Result<Live> {
        match self.get(0)? {
            keep if keep.is_none() => Ok(value),
            create => {
                fork::contain(|| consume(&create, [value.into_object()])).map(Live::of).or_error()
            }
        }
    }

    #[inline(always)]
    fn add(&self, combined: Live, value: Live) -> Result<Live> {
        apply(self.get(1)?, combined, value)
    }

    #[inline(always)]
    fn merge(&self, earlier: Live, later: Live) -> Result<Live> {
        apply(self.get(2)?, earlier, later)
    }
}

#[inline(always)]
fn apply(function: Object, a: Live, b: Live) -> Result<Live> {
    let combined = fork::contain(|| consume(&function, [a.into_object(), b.into_object()]));
    release(function);
    combined.map(Live::of).or_error()
}
