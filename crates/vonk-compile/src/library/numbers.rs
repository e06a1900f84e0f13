//! Making numbers, and the arithmetic that is too long to inline.

use super::bytes::trim_ascii_space;
use super::typed::{Argument, Real};
use crate::runtime::{Datum, Runtime, View};

helpers! {
    "int" |_| -> i64 { Some(0) }
    "int" |_, value: Datum<'h>| -> i64 {
        match value.view() {
            View::Str(text) => parse_int(text, 10),
            View::Float(number) => whole(number.trunc()),
            View::Int(number) => Some(number),
            View::Bool(truth) => Some(truth.into()),
            _ => None,
        }
    }
    "int" |_, text: &'h str, base: i64| -> i64 {
        parse_int(text, (2..=36).contains(&base).then_some(base as u32)?)
    }
    "float" |_| -> f64 { Some(0.0) }
    "float" |_, value: Datum<'h>| -> f64 {
        match value.view() {
            View::Str(text) => text.parse().ok().or_else(|| trimmed(text)?.parse().ok()),
            _ => Argument::of(value).map(|Real(number)| number),
        }
    }
    "round" |_, value: Datum<'h>| -> i64 { round_with(value, f64::round_ties_even) }
    "round" |_, value: Datum<'h>, digits: i64| -> Datum<'h> {
        match value.view() {
            View::Int(_) if digits >= 0 => Some(value),
            View::Float(number) if (0..=22).contains(&digits) => {
                Some(round_to(number, digits as usize)?.into())
            }
            _ => None,
        }
    }
    "math.floor" |_, value: Datum<'h>| -> i64 { round_with(value, f64::floor) }
    "math.ceil" |_, value: Datum<'h>| -> i64 { round_with(value, f64::ceil) }
    "math.trunc" |_, value: Datum<'h>| -> i64 { round_with(value, f64::trunc) }
    "float.is_integer" |_, own: f64| -> bool { Some(own.is_finite() && own.fract() == 0.0) }
    "int.bit_length" |_, own: i64| -> i64 { Some((64 - own.unsigned_abs().leading_zeros()).into()) }
    "int.bit_count" |_, own: i64| -> i64 { Some(own.unsigned_abs().count_ones().into()) }

    "primitive.int_pow" |_, base: i64, exponent: i64| -> Datum<'h> {
        Some(match exponent {
            ..0 => power(base as f64, exponent as f64)?.into(),
            _ => base.checked_pow(exponent.try_into().ok()?)?.into(),
        })
    }
    "primitive.int_lshift" |_, own: i64, count: i64| -> i64 {
        own.checked_shl(count.try_into().ok()?).filter(|shifted| shifted >> count == own)
    }
    "primitive.int_rshift" |_, own: i64, count: i64| -> i64 {
        (count >= 0).then(|| own >> count.min(63))
    }
    "primitive.pow_mod" |_, base: i64, exponent: i64, modulus: i64| -> i64 {
        let modulus = i128::from(Some(modulus).filter(|&modulus| modulus > 0 && exponent >= 0)?);
        let factor = |bit: u32| if exponent >> bit & 1 == 1 { base.into() } else { 1 };
        let square = |own: i128, bit| (own * own % modulus * factor(bit)).rem_euclid(modulus);
        Some((0..63).rev().fold(1, square) as i64)
    }
    "primitive.float_pow" |_, base: f64, exponent: f64| -> f64 { power(base, exponent) }
    "primitive.float_mod" |_, a: f64, b: f64| -> f64 { Some(divide(a, b)?.1) }
    "primitive.float_floordiv" |_, a: f64, b: f64| -> f64 { Some(divide(a, b)?.0) }
}

fn trimmed(text: &str) -> Option<&str> {
    str::from_utf8(trim_ascii_space(text.as_bytes())).ok()
}

#[inline(always)]
fn parse_int(text: &str, base: u32) -> Option<i64> {
    // CPython refuses very many digits, though they be zeros.
    let text = Some(text).filter(|text| text.len() < 640)?;
    let digits = text.as_bytes();
    if base == 10 && (1..19).contains(&digits.len()) {
        let add = |number: i64, digit: &u8| {
            digit.is_ascii_digit().then(|| number * 10 + i64::from(digit - b'0'))
        };
        if let Some(number) = digits.iter().try_fold(0, add) {
            return Some(number);
        }
    }
    i64::from_str_radix(text, base).ok().or_else(|| i64::from_str_radix(trimmed(text)?, base).ok())
}

fn whole(number: f64) -> Option<i64> {
    (number.abs() < i64::MAX as f64).then_some(number as i64)
}

fn round_with(value: Datum<'_>, round: fn(f64) -> f64) -> Option<i64> {
    match value.view() {
        View::Int(number) => Some(number),
        View::Float(number) => whole(round(number)),
        _ => None,
    }
}

/// The float nearest to the decimal that is nearest to `number`'s exact value.
fn round_to(number: f64, digits: usize) -> Option<f64> {
    let scale = (0..digits).fold(1.0, |scale, _| scale * 10.0);
    let scaled = number * scale;
    // The product was rounded, which matters only beside a tie.
    if scaled.abs() < 1e9 && (scaled.abs().fract() - 0.5).abs() > 1e-6 {
        return Some(scaled.round() / scale);
    }
    format!("{number:.digits$}").parse().ok()
}

/// The process's own `pow`, where its result is an ordinary number.
pub fn power(base: f64, exponent: f64) -> Option<f64> {
    Some(base.powf(exponent))
        .filter(|result| [base, exponent, *result].iter().all(|own| own.is_finite()))
}

/// Python's `divmod`. The quotient follows from the exact remainder, so `1 // 0.1` is 9.
fn divide(a: f64, b: f64) -> Option<(f64, f64)> {
    let rest = Some(a % b).filter(|rest| !rest.is_nan() && b.is_finite())?;
    let has_crossed = rest != 0.0 && (rest < 0.0) != (b < 0.0);
    let near = (a - rest) / b - f64::from(has_crossed);
    let quotient = match near.floor() {
        _ if near == 0.0 => 0f64.copysign(a / b),
        floor if near - floor > 0.5 => floor + 1.0,
        floor => floor,
    };
    Some((quotient, if has_crossed { rest + b } else { rest.copysign(b) }))
}
