//! Python's equality and order. `None` leaves the answer, or the error, to CPython.

use std::cmp::Ordering;

use super::{Container, Datum, Tag, View};

/// Values may share their parts, so a deeper comparison could take very long.
const DEEPEST: u32 = 8;

/// The exact order of an integer and a float, which a cast would round.
fn int_against_float(whole: i64, real: f64) -> Option<Ordering> {
    match (whole as f64).partial_cmp(&real)? {
        Ordering::Equal => Some(i128::from(whole).cmp(&(real as i128))),
        order => Some(order),
    }
}

/// The order of two numbers, which a NaN does not have.
#[inline(always)]
fn compare_numbers<'h>(a: View<'h>, b: View<'h>) -> Option<Option<Ordering>> {
    let widen = |view| if let View::Bool(truth) = view { View::Int(truth.into()) } else { view };
    Some(match (widen(a), widen(b)) {
        (View::Int(a), View::Int(b)) => Some(a.cmp(&b)),
        (View::Float(a), View::Float(b)) => a.partial_cmp(&b),
        (View::Int(a), View::Float(b)) => int_against_float(a, b),
        (View::Float(a), View::Int(b)) => int_against_float(b, a).map(Ordering::reverse),
        _ => return None,
    })
}

/// `a == b`.
#[inline]
pub(crate) fn equal<'h>(a: Datum<'h>, b: Datum<'h>) -> Option<bool> {
    match compare_numbers(a.view(), b.view()) {
        Some(order) => Some(order == Some(Ordering::Equal)),
        None => equal_items(a, b),
    }
}

/// Equality as containers test it: an object equals itself, so two NaNs may or may not.
#[inline(always)]
pub(crate) fn equal_items<'h>(a: Datum<'h>, b: Datum<'h>) -> Option<bool> {
    match (a.view(), b.view()) {
        (View::Str(a), View::Str(b)) => Some(a == b),
        (View::Int(a), View::Int(b)) => Some(a == b),
        _ => equal_at(a, b, 0),
    }
}

fn equal_at<'h>(a: Datum<'h>, b: Datum<'h>, depth: u32) -> Option<bool> {
    use View::{Bytes, Dict, Float, Group, List, Opaque, Set, Str, Tuple};
    match (a.view(), b.view()) {
        _ if depth > DEEPEST => None,
        (Opaque(_) | Group(_), _) | (_, Opaque(_) | Group(_)) => None,
        (Float(a), Float(b)) if a.is_nan() && b.is_nan() => None,
        (View::None, View::None) => Some(true),
        (Str(a), Str(b)) => Some(a == b),
        (Bytes(a), Bytes(b)) => Some(a == b),
        (Tuple(_), Tuple(_)) | (List(_), List(_)) => {
            let (a, b) = (a.items()?, b.items()?);
            Some(first_difference(a, b, depth)?.is_none() && a.len() == b.len())
        }
        (Dict(a), Dict(b)) | (Set(a), Set(b)) => equal_tables(a, b, depth),
        (a, b) => Some(compare_numbers(a, b) == Some(Some(Ordering::Equal))),
    }
}

fn equal_tables<'h>(a: &Container<'h>, b: &Container<'h>, depth: u32) -> Option<bool> {
    let mut are_equal = a.items().len() == b.items().len();
    for &[key, value] in a.entries().iter().take(if are_equal { usize::MAX } else { 0 }) {
        are_equal &= b.get(key)?.map_or(Some(false), |other| equal_at(value, other, depth + 1))?;
    }
    Some(are_equal)
}

type Pair<'h> = (Datum<'h>, Datum<'h>);

fn first_difference<'h>(a: &[Datum<'h>], b: &[Datum<'h>], depth: u32) -> Option<Option<Pair<'h>>> {
    for (&a, &b) in a.iter().zip(b) {
        if !equal_at(a, b, depth + 1)? {
            return Some(Some((a, b)));
        }
    }
    Some(None)
}

/// The order of `a` and `b`. The inner `None` is for a NaN, with which every comparison is false.
#[inline]
pub(crate) fn compare<'h>(a: Datum<'h>, b: Datum<'h>) -> Option<Option<Ordering>> {
    match (a.view(), b.view()) {
        // UTF-8 sorts as its code points do.
        (View::Str(a), View::Str(b)) => Some(Some(a.cmp(b))),
        (View::Bytes(a), View::Bytes(b)) => Some(Some(a.cmp(b))),
        (View::Tuple(_), View::Tuple(_)) | (View::List(_), View::List(_)) => {
            let (a, b) = (a.items()?, b.items()?);
            match first_difference(a, b, 0)? {
                Some((a, b)) => compare(a, b),
                None => Some(Some(a.len().cmp(&b.len()))),
            }
        }
        (a, b) => compare_numbers(a, b),
    }
}

/// A total order, as the standard sort demands, that agrees with [`compare`] wherever that answers.
pub(crate) fn sort_order<'h>(a: Datum<'h>, b: Datum<'h>, depth: u32) -> Ordering {
    let rank = |own: Datum<'h>| match own.view() {
        View::Float(number) if number.is_nan() => Tag::Float as u8,
        View::Bool(_) | View::Float(_) => Tag::Int as u8,
        _ => own.tag() as u8,
    };
    rank(a).cmp(&rank(b)).then_with(|| match (a.items(), b.items()) {
        (Some(a), Some(b)) if depth <= DEEPEST => {
            let mut orders = a.iter().zip(b).map(|(&a, &b)| sort_order(a, b, depth + 1));
            orders.find(|order| order.is_ne()).unwrap_or(a.len().cmp(&b.len()))
        }
        (Some(_), _) => Ordering::Equal,
        _ => compare(a, b).flatten().unwrap_or(Ordering::Equal),
    })
}
