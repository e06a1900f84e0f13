//! The user's functions at work: as native code where they can be, and else on CPython.

mod batch;
mod caller;
pub mod combiner;
mod fold;
mod host;
mod input;
mod partitions;
mod row_wise;
pub mod step;
mod tally;
mod tier;
