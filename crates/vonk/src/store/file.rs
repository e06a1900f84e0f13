//! A file that has been listed, and its bytes.

use std::fmt;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::StoragePath;

/// A file as it was when it was listed. Reading it fails if it has changed since.
#[derive(Clone, Serialize, Deserialize)]
pub struct InputFile {
    pub(crate) location: StoragePath,
    pub(crate) version: FileVersion,
}

/// Tells one state of a file from a later one.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct FileVersion {
    pub length: u64,
    /// An object's entity tag, or a local file's times and inode.
    pub tag: Option<String>,
    /// On a cluster, when the file was listed. A node may have an older copy with another tag.
    pub listed: Option<std::time::SystemTime>,
}

impl InputFile {
    pub(super) fn new(location: StoragePath, version: FileVersion) -> Self {
        Self { location, version }
    }

    /// Its absolute path, or its URL in a bucket.
    pub fn path(&self) -> &Path {
        self.location.path()
    }

    /// Its URL, as in `file:/data/log`.
    pub fn uri(&self) -> String {
        self.location.uri()
    }

    /// How many bytes it has, as it is stored.
    pub fn length(&self) -> u64 {
        self.version.length
    }

    /// Its bytes, as they are stored.
    pub fn open(&self) -> FileReader {
        self.open_range(0..u64::MAX)
    }

    /// Like [`open`](Self::open), at the start of `range`. Nothing past its end is read or fetched.
    pub fn open_range(&self, range: Range<u64>) -> FileReader {
        FileReader { file: self.clone(), rest: range, source: None }
    }
}

impl fmt::Debug for InputFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("InputFile").field(&self.path()).finish()
    }
}

/// Reads an [`InputFile`], and seeks in it. Positions count from the start of the file.
pub struct FileReader {
    file: InputFile,
    rest: Range<u64>,
    /// Opened by the first read after each seek.
    source: Option<Box<dyn Read + Send>>,
}

impl Read for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let InputFile { location, version } = &self.file;
        let source = match &mut self.source {
            Some(open) => open,
            None => {
                let store = location.file_system();
                self.source.insert(store.read(location.path(), version, self.rest.clone())?)
            }
        };
        source.read(buffer).inspect(|&count| self.rest.start += count as u64)
    }
}

impl Seek for FileReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.file.length().checked_add_signed(offset),
            SeekFrom::Current(offset) => self.rest.start.checked_add_signed(offset),
        };
        let position = position.ok_or(ErrorKind::InvalidInput)?;
        if position != self.rest.start {
            self.rest.start = position;
            self.source = None;
        }
        Ok(position)
    }
}

impl fmt::Debug for FileReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FileReader").field(&self.file).field(&self.rest.start).finish()
    }
}
