//! Files: finding them, splitting and decoding them, and committing output.

mod compression;
mod decoding;
mod lines;
mod listing;
pub(crate) mod objects;
mod output;
mod splits;

pub use compression::Compression;
pub(crate) use decoding::{Decoding, TextReader};
pub(crate) use lines::lines;
pub use listing::Input;
pub(crate) use listing::{InputFile, SubFolders, local_path};
pub use output::Output;
pub(crate) use output::{AttemptFile, Staging, write_attempt};
pub(crate) use splits::{Split, Splitter};
