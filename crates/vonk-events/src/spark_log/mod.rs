//! Spark's event log: one JSON object to a line.
//!
//! What Spark has no field for goes in fields whose names begin with `Vonk`, which Spark ignores.

mod fields;
mod read;
mod write;

pub use read::Parser;
pub use write::Writer;

/// The version of the `Vonk` fields.
const FORMAT_VERSION: u32 = 1;
