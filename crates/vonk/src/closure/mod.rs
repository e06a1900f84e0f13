//! How closures and the values they capture reach executors: Spark's `sc.clean`.
//!
//! Executors run the same binary, so code is shipped as an offset into it. A closure can be shipped when
//! each of its bytes belongs to a [`Handle`]: a one-word pointer to a value that knows how to
//! [`Shippable`]. An executor receives each value once, and rebuilds the closure around its own
//! handles. On threads nothing is shipped, and any closure will do.

mod captured;
mod cleaned;
mod handle;
mod raw;

pub(crate) use captured::Encoded;
pub use captured::{Captured, PerExecutor};
pub use cleaned::{Cleaned, Portable};
pub(crate) use cleaned::{Closure, clean};
pub(crate) use handle::{AnyHandle, Destination, Handle, HandleId, Packed, Shippable};
pub(crate) use raw::{Code, report_context};
