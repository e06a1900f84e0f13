//! Where users' files are kept: on a disk, or in a bucket.
//!
//! All that differs between stores is behind [`FileSystem`]. A [`StoragePath`] carries its store
//! along, so a task can reach any file that the driver has named.

mod commit;
mod file;
mod glob;
mod listing;
mod local;
mod path;
mod s3;

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::Path;

pub(crate) use commit::{AttemptWriter, SaveMode, SaveOptions, Staging, TaskCommit, Written};
pub(crate) use file::FileVersion;
pub use file::{FileReader, InputFile};
pub(crate) use listing::{SubFolders, list_files};
pub(crate) use local::note_executor_start;
pub use path::{StoragePath, local_path};
pub(crate) use s3::S3_SETTINGS;

use self::commit::Committer;
pub(crate) use self::commit::Save;

/// A file system, and how it commits output: Hadoop's `FileSystem` and `OutputCommitter`.
pub(crate) trait FileSystem {
    /// Whether its paths are this machine's own, which other machines may not see.
    fn is_local(&self) -> bool;

    /// Whether a folder is more than a prefix. The marker of a prefix can outlast its files.
    fn has_folders(&self) -> bool;

    fn status(&self, path: &Path) -> io::Result<FileStatus>;

    /// What `folder` holds under the names that are `wanted`, in any order.
    fn list(
        &self,
        folder: &Path,
        wanted: &dyn Fn(&OsStr) -> bool,
    ) -> io::Result<Vec<(OsString, FileStatus)>>;

    /// The bytes in `range`, as far as the file goes. Reading fails if it is another `version` now.
    fn read(
        &self,
        path: &Path,
        version: &FileVersion,
        range: Range<u64>,
    ) -> io::Result<Box<dyn Read + Send>>;

    /// Makes a folder and those above it.
    fn create_folder(&self, path: &Path) -> io::Result<()>;

    /// A file that others can follow at `running` while it grows, and that ends at `finished`.
    fn create_log(&self, running: &Path, finished: &Path) -> io::Result<Box<dyn LogFile>>;

    /// Begins a save to the folder `target`, on the driver.
    fn begin_save(&self, target: &Path, options: SaveOptions) -> io::Result<Box<dyn Committer>>;

    /// Opens the file of one task's `attempt` at the part called `name`. Readers do not see it.
    fn begin_attempt(
        &self,
        staging: &Staging,
        attempt: u64,
        name: &str,
    ) -> io::Result<Box<dyn AttemptWriter>>;
}

/// What is at a path.
pub(crate) enum FileStatus {
    Missing,
    File(FileVersion),
    Folder,
    /// A pipe or a device.
    Special,
}

/// A growing log. `flush` shows readers what has been written, as often as its store can afford.
pub(crate) trait LogFile: Write + Send {
    /// Gives the log its final name.
    fn finish(self: Box<Self>) -> io::Result<()>;
}

/// What reading a file says once it is no longer the version that was listed.
fn changed() -> io::Error {
    io::Error::other("it has changed since it was listed")
}
