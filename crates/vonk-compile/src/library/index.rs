//! Python's indexes and slices.

use std::ops::Range;

/// The place of `index` among so many items. A negative index counts from the end.
#[inline(always)]
pub fn place(index: i64, length: usize) -> Option<usize> {
    let index = if index < 0 { index + length as i64 } else { index };
    usize::try_from(index).ok().filter(|&index| index < length)
}

/// A bound of a slice that goes forward.
#[inline(always)]
pub fn bound(index: i64, length: usize) -> usize {
    let length = length as i64;
    (if index < 0 { index + length } else { index }).clamp(0, length) as usize
}

/// The places that `[start:stop]` picks.
#[inline(always)]
pub fn span(start: Option<i64>, stop: Option<i64>, length: usize) -> Range<usize> {
    let start = start.map_or(0, |start| bound(start, length));
    start..stop.map_or(length, |stop| bound(stop, length)).max(start)
}

/// How many items `[start:stop:step]` picks, and the place of each.
#[inline]
pub fn stride(
    [start, stop, step]: [Option<i64>; 3],
    length: usize,
) -> Option<(usize, impl Fn(usize) -> usize)> {
    let step = step.unwrap_or(1);
    let (first, distance) = match step {
        0 => return None,
        1.. => {
            let span = span(start, stop, length);
            (span.start as i64, span.len())
        }
        _ => {
            let length = length as i64;
            let bound =
                |index: i64| (if index < 0 { index + length } else { index }).clamp(-1, length - 1);
            let first = start.map_or(length - 1, bound);
            (first, (first - stop.map_or(-1, bound)).max(0) as usize)
        }
    };
    let count = distance.div_ceil(step.unsigned_abs() as usize);
    Some((count, move |number: usize| (first + number as i64 * step) as usize))
}
