//! Reads a range of a local file, and sees that the file stays as it was listed.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::OnceLock;
use std::time::SystemTime;

use crate::store::{FileVersion, changed};

static EXECUTOR_STARTED: OnceLock<SystemTime> = OnceLock::new();

/// A node that joins a cluster late has its copies compared before its executors start.
pub(crate) fn note_executor_start() {
    EXECUTOR_STARTED.get_or_init(SystemTime::now);
}

/// The tag has the time of the last write, the inode, and the time of the inode's last change.
pub(super) fn version_of(file: &Metadata) -> FileVersion {
    let written = format!("{}.{}", file.mtime(), file.mtime_nsec());
    let tag = format!("{written} {} {}.{}", file.ino(), file.ctime(), file.ctime_nsec());
    FileVersion { length: file.len(), tag: Some(tag), listed: None }
}

/// A file that was put in another's place has a new inode and a new time of change. Either alone
/// proves nothing: some mounts renumber their inodes, and `chmod` sets that time.
fn is_same_file(found: &FileVersion, listed: &FileVersion) -> bool {
    let [found, listed] = [found, listed].map(|own| own.tag.iter().flat_map(|tag| tag.split(' ')));
    let agrees = Vec::from_iter(found.zip(listed).map(|(a, b)| a == b));
    matches!(agrees[..], [true, true, _] | [true, _, true])
}

/// Whether `file` is a node's copy that was there when it was compared with the driver's.
fn is_known_copy(file: &Metadata, version: &FileVersion) -> bool {
    let compared = version
        .listed
        .map(|listed| EXECUTOR_STARTED.get().map_or(listed, |&started| started.max(listed)));
    compared.is_some_and(|compared| file.modified().is_ok_and(|written| written < compared))
}

pub(super) struct LocalReader {
    file: File,
    rest: Range<u64>,
    at_opening: Metadata,
}

impl LocalReader {
    pub fn open(path: &Path, version: &FileVersion, range: Range<u64>) -> io::Result<Self> {
        let file = File::open(path)?;
        let found = file.metadata()?;
        let is_same = is_same_file(&version_of(&found), version) || is_known_copy(&found, version);
        if found.len() != version.length || !is_same {
            return Err(changed());
        }
        Ok(Self { file, rest: range, at_opening: found })
    }
}

impl Read for LocalReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let most = self.rest.end.saturating_sub(self.rest.start).min(buffer.len() as u64);
        // A child that a task has forked would share the file's own offset.
        let count = self.file.read_at(&mut buffer[..most as usize], self.rest.start)?;
        self.rest.start += count as u64;
        // A write changes the file's time before its bytes, so no changed byte gets past this.
        let state = |file: &Metadata| (file.len(), file.mtime(), file.mtime_nsec());
        if state(&self.file.metadata()?) == state(&self.at_opening) {
            Ok(count)
        } else {
            Err(changed())
        }
    }
}
