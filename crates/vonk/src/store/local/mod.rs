//! This machine's file system.

mod access;
mod commit;
mod reader;
mod writer;

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

pub(crate) use reader::note_executor_start;

use super::commit::Committer;
use super::{AttemptWriter, FileStatus, FileSystem, FileVersion, LogFile, SaveOptions, Staging};

/// A log has source lines, settings and error messages. As in Spark, the group may read it, which
/// a History Server needs.
const LOG_MODE: u32 = 0o660;

pub(super) struct LocalFileSystem;

impl FileSystem for LocalFileSystem {
    fn is_local(&self) -> bool {
        true
    }

    fn has_folders(&self) -> bool {
        true
    }

    fn status(&self, path: &Path) -> io::Result<FileStatus> {
        match fs::metadata(path) {
            Ok(found) if found.is_file() => Ok(FileStatus::File(reader::version_of(&found))),
            Ok(found) if found.is_dir() => Ok(FileStatus::Folder),
            Ok(_) => Ok(FileStatus::Special),
            Err(error) => match error.kind() {
                ErrorKind::NotFound | ErrorKind::NotADirectory => Ok(FileStatus::Missing),
                _ => Err(error),
            },
        }
    }

    fn list(
        &self,
        folder: &Path,
        wanted: &dyn Fn(&OsStr) -> bool,
    ) -> io::Result<Vec<(OsString, FileStatus)>> {
        let mut children = Vec::new();
        for entry in fs::read_dir(folder)? {
            let name = entry?.file_name();
            if wanted(&name) {
                let named = |error| io::Error::other(format!("{}: {error}", name.display()));
                let status = self.status(&folder.join(&name)).map_err(named)?;
                children.push((name, status));
            }
        }
        Ok(children)
    }

    fn read(
        &self,
        path: &Path,
        version: &FileVersion,
        range: Range<u64>,
    ) -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(reader::LocalReader::open(path, version, range)?))
    }

    fn create_folder(&self, path: &Path) -> io::Result<()> {
        fs::create_dir_all(path)
    }

    fn create_log(&self, running: &Path, finished: &Path) -> io::Result<Box<dyn LogFile>> {
        let file = File::options().write(true).create_new(true).mode(LOG_MODE).open(running)?;
        Ok(Box::new(LocalLog { file, running: running.into(), finished: finished.into() }))
    }

    fn begin_save(&self, target: &Path, options: SaveOptions) -> io::Result<Box<dyn Committer>> {
        Ok(Box::new(commit::RenameCommitter::begin(target.into(), options)?))
    }

    fn begin_attempt(
        &self,
        staging: &Staging,
        attempt: u64,
        _: &str,
    ) -> io::Result<Box<dyn AttemptWriter>> {
        let path = commit::attempt_path(staging.folder.path(), attempt);
        Ok(Box::new(writer::LocalWriter::create(&path, staging.options)?))
    }
}

struct LocalLog {
    file: File,
    running: PathBuf,
    finished: PathBuf,
}

impl Write for LocalLog {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl LogFile for LocalLog {
    fn finish(self: Box<Self>) -> io::Result<()> {
        fs::rename(self.running, self.finished)
    }
}
