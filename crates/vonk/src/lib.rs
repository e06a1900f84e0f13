//! Apache Spark's RDD engine in Rust, with no JVM.
//!
//! Make a [`Context`], get an [`Rdd`] from it, transform that with plain closures, and run an action:
//!
//! ```
//! use vonk::{Conf, Context, Text};
//!
//! let sc = Context::new(Conf::new())?;
//! let lines = sc.parallelize([Text::from("to be or not to be")]);
//! let counts = lines.flat_map(|line| line.split(" ")).map(|word| (word, 1)).reduce_by_key(|a, b| a + b);
//! assert_eq!(counts.collect_as_map()?["be"], 2);
//! # Ok::<(), vonk::Error>(())
//! ```
//!
//! Every operation opens a [scope](Context::with_scope), and every scope is measured.
//!
//! What this documentation does not show is no part of the API, and may change in any release.

mod clock;
mod closure;
mod codec;
mod conf;
mod context;
mod error;
mod executor;
mod format;
mod hasher;
mod lineage;
mod math;
mod memory;
mod rdd;
mod scheduler;
mod shuffle;
mod storage;
mod store;
mod stream;
mod text;

pub use bytes::Bytes;
pub use ordered_float::OrderedFloat;
pub use vonk_events::{CallSite, Scope, StorageLevel};
#[cfg(feature = "ui")]
pub use vonk_ui::Report;

pub use closure::{Captured, PerExecutor, Portable};
pub use codec::Data;
pub use conf::Conf;
pub use context::{
    Accumulate, Accumulator, Broadcast, Context, JobInfo, JobStatus, LocalProperties, ScopeOptions,
    StageProgress, StatusTracker,
};
pub use error::{BoxError, Error, Result, TaskFailure, UserError};
pub use executor::process::init;
pub use executor::{Rows, TaskContext};
pub use format::{
    Compression, FileSplit, Input, InputFiles, InputFormat, Output, OutputFormat, PartFile, Records,
};
pub use rdd::{LocalIterator, Rdd, Source, Stats};
pub use shuffle::strategy::Key;
pub use shuffle::{Group, GroupIter, Partitioner};
pub use store::{FileReader, InputFile};
pub use text::{Separator, Split, Text};

/// What vonk's command and its Python front are built on. It is no part of the public API.
#[doc(hidden)]
pub mod engine {
    pub use vonk_events as events;

    pub use crate::clock::{BatchTimer, coarse_nanos};
    pub use crate::closure::Cleaned;
    pub use crate::codec::{
        footprint, from_bytes, heading_of, is_sizer, report_footprint, serialize_shared, to_bytes,
    };
    pub use crate::conf::{OWN_PYTHON, SUBMITTED};
    pub use crate::context::{Host, ScopeGuard};
    pub use crate::executor::process::{Image, Launcher, serve};
    pub use crate::executor::{Part, Published, Witness};
    pub use crate::format::{AsTable, TextFormat, WholeTextFormat};
    pub use crate::hasher::KeyHasher;
    pub use crate::math::{Chance, Histogram, Moments, Number, oversample};
    pub use crate::shuffle::strategy::{Hashing, Native, Sorting};
    pub use crate::shuffle::{Combiner, Unmatched};
    pub use crate::storage::Scratch;
    pub use crate::store::{StoragePath, local_path};
    pub use crate::stream::{BATCH, Cursor, Stream};
}
