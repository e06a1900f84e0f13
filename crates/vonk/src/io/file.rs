//! A file that has been listed, and its bytes.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Compression, Place};
use crate::Result;
use crate::error::IoContext;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct InputFile {
    pub place: Place,
    pub length: u64,
    pub(super) version: Option<String>,
}

impl InputFile {
    pub fn path(&self) -> &Path {
        self.place.path()
    }

    /// Its bytes, as they are stored.
    pub fn open_raw(&self) -> Result<Box<dyn Read>> {
        let opened = match self.place.is_local() {
            true => self.open_local().map(|file| Box::new(file) as _),
            false => self.section(0..self.length),
        };
        opened.doing("open", self.path())
    }

    /// Its contents, decompressed if its name says so.
    pub fn open(&self) -> Result<Box<dyn Read>> {
        match Compression::of(self.path())? {
            Some(compression) => compression.reader(self.open_raw()?).doing("open", self.path()),
            None => self.open_raw(),
        }
    }

    fn open_local(&self) -> io::Result<File> {
        let file = File::open(self.path())?;
        if file.metadata()?.len() < self.length {
            return Err(io::Error::other("it has become shorter since it was listed"));
        }
        Ok(file)
    }

    pub(super) fn section(&self, range: Range<u64>) -> io::Result<Box<dyn Read>> {
        if let Some(object) = self.place.object() {
            return Ok(Box::new(object?.read(range, self.version.clone())));
        }
        let mut file = self.open_local()?;
        file.seek(SeekFrom::Start(range.start))?;
        Ok(Box::new(file.take(range.end - range.start)))
    }
}
