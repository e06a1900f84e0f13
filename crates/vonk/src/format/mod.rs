//! How rows lie in files: [`InputFormat`] reads a format, and [`OutputFormat`] writes one.
//!
//! A format only turns bytes into rows and back. Listing, settings, splits, compression, metrics and
//! the commit are done for it, on every store.

mod binary;
mod compression;
mod decoding;
mod input;
mod lines;
mod objects;
mod output;
mod partitioning;
mod pieces;
mod splits;
mod text;

pub(crate) use binary::{BinaryFileFormat, FixedLengthFormat};
pub use compression::Compression;
pub(crate) use decoding::{Decoding, TextReader};
pub use input::{Input, InputFormat, Records};
pub(crate) use input::{configure, read_split};
pub(crate) use lines::{LineEndings, lines};
pub(crate) use objects::ObjectFormat;
pub use output::{Output, OutputFormat, PartFile};
pub use partitioning::{AsTable, InputFiles};
pub use splits::FileSplit;
pub use text::{TextFormat, WholeTextFormat};

use std::path::Path;

use crate::{BoxError, Error, Result};

const LARGEST_ROW: u64 = 2 << 30;

/// Refuses a file that is too large to be one row.
fn check_whole(path: &Path, length: u64) -> Result<()> {
    let too_large = || Error::io("read", path, "it is larger than 2 GiB, the limit of one row");
    if length > LARGEST_ROW { Err(too_large()) } else { Ok(()) }
}

/// Names the file in an error of a format's. One of vonk's own says enough already.
fn in_file(action: &str, path: &Path, error: impl Into<BoxError>) -> Error {
    match Error::user(error) {
        Error::User(problem) => Error::io(action, path, problem),
        own => own,
    }
}
