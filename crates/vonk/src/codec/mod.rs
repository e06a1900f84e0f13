//! The binary format of shuffles, spills, caches and stored objects.
//!
//! It describes itself, so whatever `Serialize` emits comes back: skipped fields, untagged enums,
//! `flatten`, `Some(None)` and JSON values too. Values are written in blocks. A block may end
//! between any two elements, so a value larger than memory can pass through. Field and variant
//! names are spelled once in each block.

mod arena;
mod decode;
mod encode;
pub(crate) mod frames;
mod shared;
mod size;
mod tag;
#[cfg(test)]
mod tests;

use std::fmt::Display;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use arena::{ValueArena, ValueSlot};
pub(crate) use decode::{Blocks, Decoder};
pub(crate) use encode::Encoder;
pub use shared::{heading_of, serialize_shared};
pub use size::{footprint, is_sizer, report_footprint};

use crate::{Error, Result};

/// A type whose values can be shuffled, stored, and moved to or from the driver.
///
/// Deriving `Clone`, `Serialize` and `Deserialize` is enough.
pub trait Data: Serialize + DeserializeOwned + Clone + Send + Sync + 'static {}

impl<T: Serialize + DeserializeOwned + Clone + Send + Sync + 'static> Data for T {}

/// How deeply values may nest. Both directions recurse, so there has to be a limit.
const MAX_DEPTH: u32 = 500;

/// Encodes one value as one block.
pub fn to_bytes<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>> {
    let mut encoder = Encoder::unblocked();
    encoder.push(value)?;
    Ok(encoder.into_bytes())
}

/// Decodes what [`to_bytes`] gave.
pub fn from_bytes<T: DeserializeOwned>(bytes: impl Into<bytes::Bytes>) -> Result<T> {
    let mut decoder = Decoder::new(Box::new(std::iter::once(Ok(bytes.into()))));
    let value = decoder.read()?;
    if decoder.at_end()? {
        Ok(value)
    } else {
        Err(CodecError::damaged("bytes after the value").into())
    }
}

/// An [`Error`] in one word, which keeps the results of the hot paths in registers.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub(crate) struct CodecError(Box<Error>);

impl CodecError {
    #[cold]
    fn damaged(what: &str) -> Self {
        Error::Codec(format!("encoded data is damaged: {what}")).into()
    }

    #[cold]
    fn unread() -> Self {
        serde::de::Error::custom("it has more elements than its type reads")
    }

    #[cold]
    fn too_deep() -> Self {
        Error::Codec(format!("a value is nested more than {MAX_DEPTH} levels deep")).into()
    }
}

impl From<Error> for CodecError {
    fn from(error: Error) -> Self {
        Self(Box::new(error))
    }
}

impl From<CodecError> for Error {
    fn from(fault: CodecError) -> Self {
        *fault.0
    }
}

impl serde::ser::Error for CodecError {
    fn custom<T: Display>(message: T) -> Self {
        Error::Codec(format!("cannot encode a value: {message}")).into()
    }
}

impl serde::de::Error for CodecError {
    fn custom<T: Display>(message: T) -> Self {
        Error::Codec(format!("cannot decode a value: {message}")).into()
    }
}
