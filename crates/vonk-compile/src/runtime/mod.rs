//! What compiled code works on: Python's values in an arena, and the transaction that makes them.

mod compare;
mod container;
mod context;
mod copy;
mod datum;
mod output;
mod shape;
mod table;
mod transaction;

pub(crate) use compare::{compare, equal, equal_items, sort_order};
pub use container::{Access, Container};
pub use context::Context;
pub(crate) use context::LONG_TEXT;
pub use datum::{Datum, Tag, View};
pub(crate) use shape::Shape;
pub use transaction::{Arena, Runtime};

/// Values that are nested more deeply are left to CPython.
pub const DEEPEST: u32 = 48;
