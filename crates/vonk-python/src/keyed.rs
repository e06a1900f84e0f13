//! Python's rows as keys and values, for the engine's keyed primitives.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyTuple;
use vonk::engine::{Combiner, Stream};
use vonk::{Rdd, Result, capture};

use crate::chain::Input;
use crate::convert::{freeze, thaw};
use crate::errors::OrError;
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
                    let number = call(&function.get(0)?, [&key.to_object()?]);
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

/// The rows as keys and frozen values. They stay in their partitions.
pub fn pairs(rows: &Rdd<Value>, exactly: bool) -> Rdd<(Key, Value)> {
    let pairs = rows.derive(capture!([exactly], move |part| {
        let exactly = *exactly;
        let live = move |row| split(row, exactly, freeze);
        let frozen = move |row| match &row {
            Value::Tuple(pair) if pair.len() == 2 => {
                Ok((Key::thawed_from(pair[0].clone())?, pair[1].clone()))
            }
            other => live(thaw(py(), other).or_error()?),
        };
        Ok(Input::of(part)?.map(live, frozen))
    }));
    pairs.preserves_partitioning()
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
    let pairs = rows.derive(|part| {
        let mut rows = Input::of(part)?.into_chain(part);
        Ok(Stream::new(move |batch, want| {
            while batch.len() < want
                && let Some(row) = rows.next()?
            {
                let (key, value) = split(row, true, |value| Ok(Live::seen(value)))?;
                let may_change = value.may_change();
                batch.push((key, value));
                if may_change {
                    break;
                }
            }
            Ok(())
        }))
    });
    pairs.preserves_partitioning()
}

/// Each whole row as a key.
pub fn keys(rows: &Rdd<Value>) -> Rdd<Key> {
    rows.derive(|part| Ok(Input::of(part)?.map(|row| Ok(Key::of(&row)), Key::thawed_from)))
}

/// Keys and values as Python's pairs again.
pub fn rows<V: 'static>(
    pairs: &Rdd<(Key, V)>,
    value: impl Fn(V) -> Result<Value> + vonk::Portable,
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
            create => consume(&create, [value.into_object()]).map(Live::of).or_error(),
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
    let combined = consume(&function, [a.into_object(), b.into_object()]);
    release(function);
    combined.map(Live::of).or_error()
}
