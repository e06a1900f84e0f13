//! The arithmetic of statistics and samples, for both languages. It knows nothing of RDDs.

mod chance;
mod histogram;
mod moments;
mod number;

pub use chance::{Chance, oversample};
pub use histogram::Histogram;
pub use moments::Moments;
pub use number::Number;
