//! What every store's commit promises: each partition exactly once, and `_SUCCESS` only when the
//! folder is whole.
//!
//! Attempts at partitions write where readers do not look, and the driver commits those that won.

use std::ffi::OsStr;
use std::io::{self, ErrorKind, Write};

use serde::{Deserialize, Serialize};

use super::StoragePath;
use crate::error::shown;
use crate::{Error, Result};

pub(super) const SUCCESS: &str = "_SUCCESS";
/// Lies in a folder while its parts are replaced one by one. Without `_SUCCESS`, readers refuse it.
pub(super) const UNFINISHED: &str = "_vonk-unfinished";
/// The name of each staging folder begins with `.` or `_`, and then this.
pub(super) const STAGING: &str = "vonk-staging";

pub(super) fn is_staging(name: &OsStr) -> bool {
    matches!(name.as_encoded_bytes(), [b'.' | b'_', rest @ ..] if rest.starts_with(STAGING.as_bytes()))
}

/// Hadoop keeps a checksum beside each file, and fails to read a file that no longer matches it.
pub(super) fn checksum_name(name: &str) -> String {
    format!(".{name}.crc")
}

/// What a save does with a folder that exists.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum SaveMode {
    ErrorIfExists,
    /// Nothing of the old folder stays.
    Overwrite,
    /// Files with the names of the new parts are replaced, and all others stay.
    Merge,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct SaveOptions {
    pub mode: SaveMode,
    /// Whether the output must outlast a loss of power once it is committed.
    pub syncs: bool,
    /// Whether tasks may write from other machines than the driver's.
    pub is_remote: bool,
}

/// The driver's side of a save. Dropping it removes all that is not committed.
pub(crate) trait Committer {
    /// The folder that attempts go to, and a name that sets them apart from those of other saves.
    fn staging(&self) -> (std::path::PathBuf, String);

    /// Publishes `parts`, each under its name.
    fn commit(self: Box<Self>, parts: &[(String, &Written)]) -> io::Result<()>;
}

/// What a task needs in order to write its part.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Staging {
    pub folder: StoragePath,
    pub(super) save: String,
    pub(super) options: SaveOptions,
}

/// A writer whose end can fail, which a drop would hide.
pub(crate) trait AttemptWriter: Write + Send {
    fn finish(self: Box<Self>) -> io::Result<TaskCommit>;
}

/// What a store says of a file that an attempt has written.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct TaskCommit {
    pub bytes: u64,
    /// Whatever else the store's committer needs, such as the name and the tags of an upload.
    pub(super) details: Vec<String>,
}

/// The file of one attempt.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Written {
    pub attempt: u64,
    pub receipt: TaskCommit,
}

impl Written {
    /// Compares it with the length that the driver has `found` under its `name`.
    pub(super) fn verify(&self, name: &str, found: Option<u64>) -> io::Result<()> {
        match found {
            Some(length) if length == self.receipt.bytes => Ok(()),
            Some(_) => Err(io::Error::other(format!("{name} is not as it was written"))),
            None => Err(io::Error::other(format!("{name} was written, but is not there"))),
        }
    }
}

/// A save that has begun, on any store.
pub(crate) struct Save {
    committer: Box<dyn Committer>,
    target: StoragePath,
    pub staging: Staging,
}

impl Save {
    pub fn begin(target: StoragePath, options: SaveOptions) -> Result<Self> {
        let begun = target.file_system().begin_save(target.path(), options);
        let committer = begun.map_err(|error| failure("write to", &target, error))?;
        let (folder, save) = committer.staging();
        let staging = Staging { folder: target.with_path(folder), save, options };
        Ok(Self { committer, target, staging })
    }

    pub fn commit(self, parts: &[(String, &Written)]) -> Result<()> {
        self.committer.commit(parts).map_err(|error| failure("commit", &self.target, error))
    }
}

fn failure(action: &str, target: &StoragePath, error: io::Error) -> Error {
    match error.kind() {
        ErrorKind::AlreadyExists => Error::OutputExists(shown(target.path())),
        _ => Error::io(action, target.path(), error),
    }
}
