//! The keyed primitives: partition, combine, group, join and sort.
//!
//! Each primitive is written once, over a [`strategy`] for keys, and stays within a [`Workspace`] by
//! spilling. What they give depends only on the order of their input and the size of the
//! workspace, never on how the input was cut into batches.

mod buckets;
mod combine;
mod group;
mod grouping;
mod join;
mod partitioner;
pub(crate) mod range_sort;
mod sort;
pub mod strategy;
mod table;
mod workspace;

pub use combine::Combiner;
pub(crate) use combine::{Closures, combine, precombine};
pub use group::{Group, GroupIter};
pub(crate) use grouping::group;
pub use join::Unmatched;
pub(crate) use join::join;
pub use partitioner::Partitioner;
pub(crate) use partitioner::Partitioning;
pub(crate) use sort::sort;
pub(crate) use workspace::Workspace;
