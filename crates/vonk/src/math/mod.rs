//! The arithmetic of statistics and samples, for both languages. It knows nothing of RDDs.

mod histogram;
mod moments;
mod number;
mod sampler;

pub use histogram::Histogram;
pub use moments::Moments;
pub use number::Number;
pub use sampler::{Sampler, oversample};
