//! Python's order of keys.

use std::cmp::Ordering;

use pyo3::prelude::*;
use vonk::Result;
use vonk::embed::Sorting;

use super::errors::attached;
use super::key::Key;
use crate::value::{compare_plain, prefix, same_shape};

fn compare_in_python(a: &Key, b: &Key) -> Result<Ordering> {
    let compare = |py: Python<'_>| {
        let (a, b) = (a.to_object(py)?, b.to_object(py)?);
        Ok(match a.lt(&b)? {
            true => Ordering::Less,
            false if b.lt(&a)? => Ordering::Greater,
            false => Ordering::Equal,
        })
    };
    attached(compare)
}

/// Ascending or descending. Either way, rows with equal keys keep their order, as with `sorted`.
pub struct KeyOrder<const ASCENDING: bool>;

impl<const ASCENDING: bool> Sorting<Key> for KeyOrder<ASCENDING> {
    #[inline(always)]
    fn compare(a: &Key, b: &Key) -> Result<Ordering> {
        let (a, b) = if ASCENDING { (a, b) } else { (b, a) };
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
            let order = |a: &(Key, V), b: &(Key, V)| match (&a.0, &b.0) {
                (Key::Plain(a), Key::Plain(b)) if ASCENDING => {
                    compare_plain(a, b).unwrap_or(Ordering::Equal)
                }
                (Key::Plain(a), Key::Plain(b)) => compare_plain(b, a).unwrap_or(Ordering::Equal),
                _ => Ordering::Equal,
            };
            let rank = |(key, _): &(Key, V)| match key {
                Key::Plain(key) if ASCENDING => prefix(key),
                Key::Plain(key) => !prefix(key),
                Key::Object(_) => 0,
            };
            // Sorting one word for each row is far quicker, and leaves few rows to compare in full.
            rows.sort_by_cached_key(rank);
            rows.chunk_by_mut(|a, b| rank(a) == rank(b)).for_each(|tied| tied.sort_by(order));
            return Ok(());
        }
        *rows = merge_sort::<Self, V>(std::mem::take(rows))?;
        Ok(())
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
