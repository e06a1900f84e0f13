//! What a front in another language builds on. vonk's own Python package and command do.
//!
//! **This module is outside vonk's promise of compatibility.** It may change in any release.
//!
//! A front brings four things:
//!
//! 1. **A type for its rows**, which is [`Data`](crate::Data). Its RDDs are ordinary [`Rdd`](crate::Rdd)s of that.
//! 2. **Its workers.** [`ContextExt::hosted`] starts them as a [`Frontend`] says, and each calls [`serve`].
//! 3. **Its functions**, as nodes that [`RddExt::derive`] adds. A node is given a [`PartitionContext`], and
//!    gives a [`Stream`]. With [`RddExt::derive_fusible`], nodes pass rows one at a time instead.
//! 4. **Its rules for keys**, as a [`Hashing`] and a [`Sorting`]. [`PairPrimitives`] and
//!    [`KeyPrimitives`] then combine, group, join and sort as they do for Rust.
//!
//! This front's keys are equal whatever their case:
//!
//! ```
//! use vonk::embed::{Hashing, Native, PairPrimitives, RddExt};
//! use vonk::{Conf, Context, Partitioner, Result};
//!
//! struct AnyCase;
//!
//! impl Hashing<String> for AnyCase {
//!     fn hash(key: &String) -> Result<u64> {
//!         Native::hash(&key.to_lowercase())
//!     }
//!
//!     fn equal(a: &String, b: &String) -> Result<bool> {
//!         Ok(a.to_lowercase() == b.to_lowercase())
//!     }
//! }
//!
//! let sc = Context::new(Conf::new())?;
//! let words = sc.parallelize(["to", "be", "TO"].map(String::from));
//! let by = Partitioner::try_custom(2, |key| Ok(AnyCase::hash(key)? as usize % 2));
//! let groups = sc.with_scope("group", || {
//!     let pairs = words.derive(|part| Ok(part.parent::<String>(0)?.map(|word| (word, 1))));
//!     pairs.group_with::<AnyCase>(&by)
//! });
//! assert_eq!(groups.count()?, 2);
//! # Ok::<(), vonk::Error>(())
//! ```

mod context;
mod errors;
mod rdd;

pub use vonk_events::{self as events, FunctionMetrics};

pub use context::ContextExt;
pub use errors::{encoded_error, foreign_error};
pub use rdd::RddExt;

// Workers, and the files that they share.
pub use crate::backend::{Build, Image, Launcher, serve};
pub use crate::conf::{OWN_PYTHON, SUBMITTED};
pub use crate::context::{Frontend, NativeMode, ScopeGuard};
pub use crate::shuffle::MapOutputFiles;
pub use crate::storage::Scratch;
pub use crate::store::{StoragePath, local_path};

// Nodes and their rows.
pub use crate::clock::{BatchTimer, coarse_nanos};
pub use crate::codec::{
    footprint, from_bytes, heading_of, is_sizer, report_footprint, serialize_shared, to_bytes,
};
pub use crate::format::{AsTable, TextFormat, WholeTextFormat};
pub use crate::stream::{BATCH, Cursor, Stream};
pub use crate::task::PartitionContext;

// Keys.
pub use crate::hasher::KeyHasher;
pub use crate::keyed::strategy::{Hashing, Native, Sorting};
pub use crate::keyed::{Combiner, Unmatched};
pub use crate::rdd::{KeyPrimitives, PairPrimitives};
pub use crate::task::HashProbe;

// Statistics and samples, on the front's own numbers and generator.
pub use crate::math::{Histogram, Moments, Number, Sampler, oversample};
