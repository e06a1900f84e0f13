//! Amazon S3 and its kin, through the `object_store` crate.

mod bucket;
mod commit;
mod lock;
mod log;
mod object;
mod reader;
mod runtime;
mod upload;

use std::ffi::{OsStr, OsString};
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

pub(super) use bucket::Bucket;
pub(crate) use bucket::S3_SETTINGS;

use self::object::S3Object;
use super::commit::Committer;
use super::{AttemptWriter, FileStatus, FileSystem, FileVersion, LogFile, SaveOptions, Staging};
use crate::{Conf, Error, Result};

/// The URL in its one spelling, and its bucket. `rest` is what follows `://`.
pub(super) fn parse_url(scheme: &str, rest: &str, conf: &Conf) -> Result<(String, Bucket)> {
    let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || ".-_".contains(c);
    if bucket.is_empty() || !bucket.chars().all(is_allowed) {
        // The URL is not shown, as it may hold a key.
        return Err(Error::Invalid(format!(
            "{scheme}:// must be followed by the name of a bucket. Keys go in \
             AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or in spark.hadoop.fs.s3a settings"
        )));
    }
    let names = key.split('/').filter(|name| !name.is_empty());
    let url = names.fold(format!("{scheme}://{bucket}"), |url, name| url + "/" + name);
    Ok((url, Bucket::new(bucket, conf)?))
}

impl FileSystem for Arc<Bucket> {
    fn is_local(&self) -> bool {
        false
    }

    fn has_folders(&self) -> bool {
        false
    }

    fn status(&self, path: &Path) -> io::Result<FileStatus> {
        S3Object::new(self, path)?.status()
    }

    fn list(
        &self,
        folder: &Path,
        wanted: &dyn Fn(&OsStr) -> bool,
    ) -> io::Result<Vec<(OsString, FileStatus)>> {
        let mut children = S3Object::new(self, folder)?.children()?;
        children.retain(|(name, _)| wanted(name));
        Ok(children)
    }

    fn read(
        &self,
        path: &Path,
        version: &FileVersion,
        range: Range<u64>,
    ) -> io::Result<Box<dyn Read + Send>> {
        let range = range.start..range.end.min(version.length);
        Ok(Box::new(reader::S3Reader::open(S3Object::new(self, path)?, version.tag.clone(), range)))
    }

    fn create_folder(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn create_log(&self, running: &Path, finished: &Path) -> io::Result<Box<dyn LogFile>> {
        Ok(Box::new(log::S3Log::create(
            S3Object::new(self, running)?,
            S3Object::new(self, finished)?,
        )?))
    }

    fn begin_save(&self, target: &Path, options: SaveOptions) -> io::Result<Box<dyn Committer>> {
        self.check_writing()?;
        Ok(Box::new(commit::UploadCommitter::begin(self, target, options.mode)?))
    }

    fn begin_attempt(
        &self,
        staging: &Staging,
        attempt: u64,
        name: &str,
    ) -> io::Result<Box<dyn AttemptWriter>> {
        let target = S3Object::new(self, staging.folder.path())?;
        let note = commit::note_of(&target, &staging.save, attempt);
        Ok(Box::new(upload::Upload::begin(target.join(name), Some(note))?))
    }
}
