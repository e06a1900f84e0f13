//! Python's order of keys.

use std::cmp::Ordering;

use pyo3::prelude::*;
use vonk::Result;
use vonk::engine::Sorting;

use crate::errors::OrError;
use crate::key::Key;
use crate::value::Value;

/// The order of two plain keys, where it is simple. `None` leaves it, or its error, to Python.
#[inline]
pub fn compare_plain(a: &Value, b: &Value) -> Option<Ordering> {
    match (a, b) {
        // UTF-8 sorts as its code points do.
        (Value::Str(a), Value::Str(b)) => Some(a.cmp(b)),
        (Value::Int(a), Value::Int(b)) => Some(a.cmp(b)),
        (Value::Float(a), Value::Float(b)) => a.partial_cmp(b),
        (Value::Bool(a), Value::Bool(b)) => Some(a.cmp(b)),
        (Value::Bytes(a), Value::Bytes(b)) => Some(a.cmp(b)),
        (Value::Tuple(a), Value::Tuple(b)) => compare_tuples(a, b),
        _ => None,
    }
}

fn compare_tuples(a: &[Value], b: &[Value]) -> Option<Ordering> {
    let pairs = a.iter().zip(b).filter(|pair| !matches!(pair, (Value::None, Value::None)));
    let mut orders = pairs.map(|(a, b)| compare_plain(a, b));
    orders.find(|order| *order != Some(Ordering::Equal)).unwrap_or(Some(a.len().cmp(&b.len())))
}

fn compare_in_python(a: &Key, b: &Key) -> Result<Ordering> {
    let (a, b) = (a.to_object()?, b.to_object()?);
    Ok(match a.lt(&b).or_error()? {
        true => Ordering::Less,
        false if b.lt(&a).or_error()? => Ordering::Greater,
        false => Ordering::Equal,
    })
}

/// Rising or falling. Either way, rows with equal keys keep their order, as with `sorted`.
pub struct Order<const RISING: bool>;

impl<const RISING: bool> Sorting<Key> for Order<RISING> {
    #[inline]
    fn compare(a: &Key, b: &Key) -> Result<Ordering> {
        let (a, b) = if RISING { (a, b) } else { (b, a) };
        match (a, b) {
            (Key::Plain(x), Key::Plain(y)) => {
                compare_plain(x, y).map_or_else(|| compare_in_python(a, b), Ok)
            }
            _ => compare_in_python(a, b),
        }
    }

    fn sort<V>(rows: &mut Vec<(Key, V)>) -> Result<()> {
        let shaped_like = |first| move |(key, _): &(Key, V)| matches!(key, Key::Plain(key) if same_shape(key, first));
        if let Some((Key::Plain(first), _)) = rows.first()
            && rows.iter().all(shaped_like(first))
        {
            rows.sort_by(|a, b| match if RISING { (&a.0, &b.0) } else { (&b.0, &a.0) } {
                (Key::Plain(a), Key::Plain(b)) => compare_plain(a, b).unwrap_or(Ordering::Equal),
                _ => Ordering::Equal,
            });
            return Ok(());
        }
        *rows = merge_sort::<Self, V>(std::mem::take(rows))?;
        Ok(())
    }
}

/// Keys of one shape have a total order that needs no Python, which the standard sort demands.
fn same_shape(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Tuple(a), Value::Tuple(b)) => {
            a.len() == b.len() && a.iter().zip(&**b).all(|(a, b)| same_shape(a, b))
        }
        (Value::Str(_), Value::Str(_)) => true,
        _ => compare_plain(a, b).is_some(),
    }
}

/// A stable sort whose comparisons may fail, or contradict each other.
fn merge_sort<S: Sorting<Key>, V>(mut rows: Vec<(Key, V)>) -> Result<Vec<(Key, V)>> {
    if rows.len() < 2 {
        return Ok(rows);
    }
    let mut merged = Vec::with_capacity(rows.len());
    let mut later = merge_sort::<S, V>(rows.split_off(rows.len() / 2))?.into_iter().peekable();
    for earlier in merge_sort::<S, V>(rows)? {
        while let Some(next) = later.peek()
            && S::compare(&next.0, &earlier.0)?.is_lt()
        {
            merged.extend(later.next());
        }
        merged.push(earlier);
    }
    merged.extend(later);
    Ok(merged)
}
