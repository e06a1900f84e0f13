//! A stretch of one file, which a task reads.

use std::io::Read;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Compression;
use crate::Result;
use crate::error::IoContext;
use crate::store::InputFile;

/// A range of the stored bytes of one file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileSplit {
    file: InputFile,
    range: Range<u64>,
}

impl FileSplit {
    /// The bytes `range` of `file`.
    pub fn new(file: InputFile, range: Range<u64>) -> Self {
        Self { file, range }
    }

    /// Its file, for a format that has to look outside the range.
    pub fn file(&self) -> &InputFile {
        &self.file
    }

    /// Where it lies in the file.
    pub fn range(&self) -> Range<u64> {
        self.range.clone()
    }

    /// Whether it is all of its file.
    pub fn is_whole(&self) -> bool {
        self.range == (0..self.file.length())
    }

    pub(crate) fn length(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// Its bytes. A whole file is decompressed if its name says so.
    pub fn open(&self) -> Result<Box<dyn Read>> {
        if !self.is_whole() {
            return Ok(Box::new(self.file.open_range(self.range())));
        }
        match Compression::of(self.file.path())? {
            Some(compression) => {
                compression.reader(self.file.open()).doing("open", self.file.path())
            }
            None => Ok(Box::new(self.file.open())),
        }
    }

    /// Cuts it after each `size` bytes, unless it is compressed. The last split may be larger by
    /// `slack` tenths of that, to spare a tiny one.
    pub(super) fn cut(self, size: u64, slack: u64) -> Result<Vec<Self>> {
        let can_cut = Compression::of(self.file.path())?.is_none();
        let Range { mut start, end } = self.range;
        let mut splits = Vec::new();
        while can_cut && u128::from(end - start) * 10 > u128::from(size) * u128::from(10 + slack) {
            splits.push(Self::new(self.file.clone(), start..start + size));
            start += size;
        }
        splits.push(Self::new(self.file, start..end));
        Ok(splits)
    }
}
