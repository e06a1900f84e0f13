//! Python's order of plain values, as far as it needs no interpreter.

use std::cmp::Ordering;

use super::Value;

/// The order of two plain keys, where it is simple. `None` leaves the order, or its error, to Python.
#[inline(always)]
pub fn compare_plain(a: &Value, b: &Value) -> Option<Ordering> {
    match (a, b) {
        // UTF-8 sorts as its code points do.
        (Value::Str(a), Value::Str(b)) => Some(a.cmp(b)),
        (Value::Int(a), Value::Int(b)) => Some(a.cmp(b)),
        _ => compare_others(a, b),
    }
}

fn compare_others(a: &Value, b: &Value) -> Option<Ordering> {
    match (a, b) {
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

/// Keys of one shape have a total order that needs no Python, which the standard sort demands.
pub fn same_shape(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Tuple(a), Value::Tuple(b)) => {
            a.len() == b.len() && a.iter().zip(&**b).all(|(a, b)| same_shape(a, b))
        }
        (Value::Str(_), Value::Str(_)) => true,
        _ => compare_plain(a, b).is_some(),
    }
}

/// A word that sorts as keys of one shape do, except that unequal keys may have the same.
pub fn prefix(key: &Value) -> u64 {
    const SIGN: u64 = 1 << 63;
    let first_bytes = |bytes: &[u8]| match bytes.first_chunk() {
        Some(&word) => u64::from_be_bytes(word),
        None => bytes.iter().rfold(0, |word, &byte| word >> 8 | u64::from(byte) << 56),
    };
    match key {
        Value::Int(number) => number.cast_unsigned() ^ SIGN,
        // Adding zero makes the two zeros one.
        Value::Float(number) if *number >= 0.0 => (number + 0.0).to_bits() | SIGN,
        Value::Float(number) => !number.to_bits(),
        Value::Str(text) => first_bytes(text.as_bytes()),
        Value::Bytes(bytes) => first_bytes(bytes),
        Value::Tuple(items) => items.first().map_or(0, prefix),
        _ => 0,
    }
}
