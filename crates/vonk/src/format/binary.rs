//! Binary files: a row for each file, or for each record of one length.

use std::io::Read;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{FileSplit, InputFiles, InputFormat, LARGEST_ROW, Records, check_whole};
use crate::stream::Stream;
use crate::{BoxError, Conf, Error, Result, Text};

const CHUNK: usize = 64 << 10;

/// A row for each file: its URL and its bytes, as they are stored.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct BinaryFileFormat;

impl InputFormat for BinaryFileFormat {
    type Row = (Text, Bytes);
    const NAME: &str = "BinaryFileRDD";
    const SKIPS_SUB_FOLDERS: bool = true;

    fn partitions(&self, input: &InputFiles) -> Result<Vec<Vec<FileSplit>>, BoxError> {
        Ok(input.pack_with_open_cost()?)
    }

    fn read(&self, split: FileSplit) -> Result<Records<(Text, Bytes)>, BoxError> {
        let file = split.file();
        check_whole(file.path(), file.length())?;
        let mut bytes = Vec::with_capacity(file.length() as usize);
        file.open().read_to_end(&mut bytes)?;
        Ok(Records::one((file.uri().into(), bytes.into())))
    }
}

/// A row for each record of `length` bytes.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct FixedLengthFormat {
    pub length: usize,
}

impl InputFormat for FixedLengthFormat {
    type Row = Bytes;
    const NAME: &str = "BinaryRecordRDD";

    fn configure(&mut self, _: &Conf) -> Result<(), BoxError> {
        match self.length as u64 {
            1..=LARGEST_ROW => Ok(()),
            _ => Err(Error::invalid("binary records need a length from 1 byte to 2 GiB").into()),
        }
    }

    fn split_unit(&self) -> Option<u64> {
        Some(self.length as u64)
    }

    fn partitions(&self, input: &InputFiles) -> Result<Vec<Vec<FileSplit>>, BoxError> {
        Ok(input.cut_by_blocks(self.length as u64)?)
    }

    fn read(&self, split: FileSplit) -> Result<Records<Bytes>, BoxError> {
        let length = self.length;
        let mut source = split.open()?;
        let mut chunk = Vec::new();
        Ok(Records(Stream::new(move |batch, want| {
            chunk.clear();
            let most = want.min(CHUNK.div_ceil(length)) * length;
            source.by_ref().take(most as u64).read_to_end(&mut chunk).map_err(Error::user)?;
            if let short @ 1.. = chunk.len() % length {
                return Err(Error::user(format!("its last record has {short} of {length} bytes")));
            }
            // Each is a copy, so that a record that is kept does not keep its chunk.
            batch.extend(chunk.chunks(length).map(Bytes::copy_from_slice));
            Ok(())
        })))
    }
}
