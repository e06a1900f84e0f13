//! What statistics ask of a row. Python's may be an array or any other object, so each step can fail.

use std::convert::Infallible;

/// A float, or something that computes and compares like one.
#[allow(missing_docs)] // Each is the operator that it names.
pub trait Number: From<f64> + Clone {
    type Error;

    fn plus(&self, other: &Self) -> Result<Self, Self::Error>;
    fn minus(&self, other: &Self) -> Result<Self, Self::Error>;
    fn times(&self, other: &Self) -> Result<Self, Self::Error>;
    fn over(&self, other: &Self) -> Result<Self, Self::Error>;
    fn least(&self, other: &Self) -> Result<Self, Self::Error>;
    fn greatest(&self, other: &Self) -> Result<Self, Self::Error>;
    fn is_at_most(&self, other: &Self) -> Result<bool, Self::Error>;
}

macro_rules! operators {
    ($($name:ident($a:ident, $b:ident) -> $output:ty = $result:expr;)*) => {$(
        #[inline]
        fn $name(&self, &$b: &Self) -> Result<$output, Infallible> {
            let $a = *self;
            Ok($result)
        }
    )*};
}

impl Number for f64 {
    type Error = Infallible;

    operators! {
        plus(a, b) -> Self = a + b;
        minus(a, b) -> Self = a - b;
        times(a, b) -> Self = a * b;
        over(a, b) -> Self = a / b;
        least(a, b) -> Self = a.min(b);
        greatest(a, b) -> Self = a.max(b);
        is_at_most(a, b) -> bool = a <= b;
    }
}
