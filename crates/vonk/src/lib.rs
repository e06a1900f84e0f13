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
//! All but [`embed`] keeps working from one release to the next.

mod backend;
mod clock;
mod closure;
mod codec;
mod conf;
mod context;
mod driver;
pub mod embed;
mod error;
mod format;
mod hasher;
mod keyed;
mod lineage;
mod math;
mod memory;
mod observe;
mod rdd;
mod scheduler;
mod shuffle;
mod storage;
mod store;
mod stream;
mod task;
mod text;

pub use bytes::Bytes;
pub use ordered_float::OrderedFloat;
pub use vonk_events::{CallSite, Scope, StorageLevel};
#[cfg(feature = "ui")]
pub use vonk_ui::Report;

pub use backend::init;
pub use closure::{Captured, PerExecutor, Portable};
pub use codec::Data;
pub use conf::Conf;
pub use context::{Accumulate, Accumulator, Broadcast, Context, LocalProperties, ScopeOptions};
pub use error::{BoxError, Error, Result, TaskFailure, UserError};
pub use format::{
    Compression, FileSplit, Input, InputFiles, InputFormat, Output, OutputFormat, PartFile, Records,
};
pub use keyed::strategy::Key;
pub use keyed::{Group, GroupIter, Partitioner};
pub use observe::{JobInfo, JobStatus, StageProgress, StatusTracker};
pub use rdd::{LocalIterator, Rdd, Source, Stats};
pub use store::{FileReader, InputFile};
pub use task::{Rows, TaskContext};
pub use text::{Separator, Split, Text};
