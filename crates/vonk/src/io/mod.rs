//! Files, on disk or in a bucket: finding them, splitting and decoding them, and committing output.

mod compression;
mod decoding;
mod file;
mod lines;
mod listing;
pub(crate) mod objects;
mod output;
mod place;
mod records;
mod s3;
mod splits;
mod staging;

pub use compression::Compression;
pub(crate) use decoding::{Decoding, TextReader};
pub(crate) use file::InputFile;
pub(crate) use lines::lines;
pub use listing::Input;
pub(crate) use listing::SubFolders;
pub use output::Output;
pub(crate) use output::{AttemptFile, Save};
pub use place::Place;
pub use place::local_path;
pub(crate) use records::{LARGEST_RECORD, check_whole, records};
pub(crate) use s3::Object;
pub(crate) use splits::{Split, Splitter};
