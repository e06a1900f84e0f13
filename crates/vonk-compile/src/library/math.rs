//! The module `math`. Rust and CPython call the same C library.

use std::f64::consts::PI;

use super::numbers::power;
use super::typed::{Argument, Items, Real};
use crate::runtime::{Datum, Runtime};

helpers! {
    "math.sqrt" |_, x: Real| -> f64 { ordinary(x, f64::sqrt) }
    "math.exp" |_, x: Real| -> f64 { ordinary(x, f64::exp) }
    "math.expm1" |_, x: Real| -> f64 { ordinary(x, f64::exp_m1) }
    "math.log" |_, x: Real| -> f64 { ordinary(x, f64::ln) }
    "math.log" |_, x: Real, base: Real| -> f64 {
        Some(ordinary(x, f64::ln)? / ordinary(base, f64::ln).filter(|&divisor| divisor != 0.0)?)
    }
    "math.log2" |_, x: Real| -> f64 { ordinary(x, f64::log2) }
    "math.log10" |_, x: Real| -> f64 { ordinary(x, f64::log10) }
    "math.log1p" |_, x: Real| -> f64 { ordinary(x, f64::ln_1p) }
    "math.sin" |_, x: Real| -> f64 { ordinary(x, f64::sin) }
    "math.cos" |_, x: Real| -> f64 { ordinary(x, f64::cos) }
    "math.tan" |_, x: Real| -> f64 { ordinary(x, f64::tan) }
    "math.asin" |_, x: Real| -> f64 { ordinary(x, f64::asin) }
    "math.acos" |_, x: Real| -> f64 { ordinary(x, f64::acos) }
    "math.atan" |_, x: Real| -> f64 { ordinary(x, f64::atan) }
    "math.sinh" |_, x: Real| -> f64 { ordinary(x, f64::sinh) }
    "math.cosh" |_, x: Real| -> f64 { ordinary(x, f64::cosh) }
    "math.tanh" |_, x: Real| -> f64 { ordinary(x, f64::tanh) }
    "math.atan2" |_, y: Real, x: Real| -> f64 {
        ordinary(y, |y| y.atan2(x.0)).filter(|_| x.0.is_finite())
    }
    "math.pow" |_, base: Real, exponent: Real| -> f64 { power(base.0, exponent.0) }
    "math.fmod" |_, a: Real, b: Real| -> f64 { ordinary(a, |a| a % b.0) }
    "math.fabs" |_, x: Real| -> f64 { Some(x.0.abs()) }
    "math.copysign" |_, x: Real, sign: Real| -> f64 {
        (!sign.0.is_nan()).then(|| x.0.copysign(sign.0))
    }
    "math.degrees" |_, x: Real| -> f64 { Some(x.0 * (180.0 / PI)) }
    "math.radians" |_, x: Real| -> f64 { Some(x.0 * (PI / 180.0)) }
    "math.isnan" |_, x: Real| -> bool { Some(x.0.is_nan()) }
    "math.isinf" |_, x: Real| -> bool { Some(x.0.is_infinite()) }
    "math.isfinite" |_, x: Real| -> bool { Some(x.0.is_finite()) }
    "math.isqrt" |_, x: i64| -> i64 { x.checked_isqrt() }
    "math.factorial" |_, x: i64| -> i64 { (0..=20).contains(&x).then(|| (1..=x).product()) }
    "math.gcd" |_, a: i64, b: i64| -> i64 {
        let (mut a, mut b) = (a.unsigned_abs(), b.unsigned_abs());
        while b != 0 {
            (a, b) = (b, a % b);
        }
        a.try_into().ok()
    }
    "primitive.hypot" |_, sides: Items<'h>| -> f64 {
        norm(sides.0.iter().map(|&side| Some(Real::of(side)?.0)))
    }
    "math.dist" |_, p: Items<'h>, q: Items<'h>| -> f64 {
        let sides = p.0.iter().zip(q.0).map(|(&p, &q)| Some(Real::of(p)?.0 - Real::of(q)?.0));
        norm(sides).filter(|_| p.0.len() == q.0.len())
    }
}

/// CPython has rules of its own for infinities and NaNs, and raises for many.
#[inline(always)]
fn ordinary(Real(x): Real, function: impl Fn(f64) -> f64) -> Option<f64> {
    Some(function(x)).filter(|result| result.is_finite() && x.is_finite())
}

/// `x * x` and its rounding error, by Dekker's method.
#[inline(always)]
fn square(x: f64) -> (f64, f64) {
    let spread = x * 134_217_729.0;
    let high = spread - (spread - x);
    let low = x - high;
    let rounded = x * x;
    (rounded, (high * high - rounded) + 2.0 * high * low + low * low)
}

/// The Euclidean norm, correctly rounded. Each Python has its own way to it, and they can be wrong
/// only when it is all but halfway between two floats. Such a norm is left to CPython.
fn norm(sides: impl ExactSizeIterator<Item = Option<f64>>) -> Option<f64> {
    let count = sides.len() as f64;
    let mut sum = 0.0;
    let mut error = 0.0;
    let mut are_zero = true;
    for side in sides {
        let side = side?;
        let (term, own_error) = square(side);
        let next = sum + term;
        let added = next - sum;
        error += (sum - (next - added)) + (term - added) + own_error;
        sum = next;
        are_zero &= side == 0.0;
    }
    if !(1e-250..1e250).contains(&sum) {
        return are_zero.then_some(0.0);
    }
    let root = sum.sqrt();
    let (again, again_error) = square(root);
    let correction = ((sum - again) - again_error + error) / (2.0 * root);
    let doubt = root * count * count * 1e-26;
    Some(root + (correction + doubt)).filter(|&norm| norm == root + (correction - doubt))
}
