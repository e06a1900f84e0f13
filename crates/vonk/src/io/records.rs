//! Bytes to records of one length.

use std::io::Read;
use std::path::PathBuf;

use bytes::Bytes;

use crate::Error;
use crate::error::IoContext;
use crate::stream::Stream;

const CHUNK: usize = 64 << 10;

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
