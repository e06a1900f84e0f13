//! Records that are not lines: those of one length, and whole files.

use std::io::Read;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use crate::error::IoContext;
use crate::stream::Stream;
use crate::{Error, Result};

const CHUNK: usize = 64 << 10;
pub(crate) const LARGEST_RECORD: usize = 2 << 30;

/// Refuses a file that is too large to be one row.
pub(crate) fn check_whole(path: &Path, length: u64) -> Result<()> {
    let too_large = || Error::io("read", path, "it is larger than 2 GiB, the limit of one row");
    if length > LARGEST_RECORD as u64 { Err(too_large()) } else { Ok(()) }
}

pub(crate) fn records(mut source: Box<dyn Read>, path: PathBuf, length: usize) -> Stream<Bytes> {
    let mut chunk = Vec::new();
    Stream::new(move |batch, want| {
        chunk.clear();
        let most = want.min(CHUNK.div_ceil(length)) * length;
        source.by_ref().take(most as u64).read_to_end(&mut chunk).doing("read", &path)?;
        if let short @ 1.. = chunk.len() % length {
            let problem = format!("its last record has {short} of {length} bytes");
            return Err(Error::io("read", &path, problem));
        }
        // Each is a copy, so that a record that is kept does not keep its chunk.
        batch.extend(chunk.chunks(length).map(Bytes::copy_from_slice));
        Ok(())
    })
}
