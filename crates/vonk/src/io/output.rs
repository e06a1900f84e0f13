//! Output folders, which hold each partition exactly once, and `_SUCCESS` only when they are whole.
//!
//! Attempts at partitions write where readers do not look, and the driver commits those that won.
//! This is the work of Hadoop's `OutputCommitter`.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Compression, Place, s3, staging};
use crate::error::{IoContext, shown};
use crate::{Conf, Error, Result};

pub(super) const SUCCESS: &str = "_SUCCESS";

/// Where to save, and how. A plain path converts to one.
///
/// ```
/// let output = vonk::Output::new("counts").compression(vonk::Compression::Zstd).overwrite();
/// ```
#[derive(Clone, Debug)]
pub struct Output {
    path: PathBuf,
    overwrites: bool,
    compression: Option<Compression>,
}

impl Output {
    /// Saves uncompressed files in the folder or under the `s3://` URL `path`, which must not exist.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self { path: path.as_ref().into(), overwrites: false, compression: None }
    }

    /// Replaces an existing folder, once the job has succeeded.
    #[must_use]
    pub fn overwrite(self) -> Self {
        Self { overwrites: true, ..self }
    }

    /// Compresses each file.
    #[must_use]
    pub fn compression(self, compression: Compression) -> Self {
        Self { compression: Some(compression), ..self }
    }
}

impl<P: AsRef<Path>> From<P> for Output {
    fn from(path: P) -> Self {
        Self::new(path)
    }
}

/// A save that has begun. Dropping it removes all that is not committed.
pub(crate) struct Save {
    staging: Staging,
    target: Place,
    pub destination: Destination,
}

enum Staging {
    Local(staging::Staging),
    S3(s3::Staging),
}

/// What a task needs in order to write its part.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Destination {
    /// The staging folder, or in a bucket the target itself.
    pub folder: Place,
    /// In a bucket, the name of the save.
    staging: String,
    compression: Option<Compression>,
}

impl Save {
    pub fn begin(Output { path, overwrites, compression }: Output, conf: &Conf) -> Result<Self> {
        let overwrites =
            overwrites || conf.flag("spark.hadoop.validateOutputSpecs")? == Some(false);
        let target = Place::new(path, conf)?;
        let (folder, name, staging) = match target.object() {
            Some(object) => {
                let begun = object.and_then(|object| s3::Staging::begin(object, overwrites));
                let begun = begun.map_err(|error| failure("write to", &target, error))?;
                (target.clone(), begun.name.clone(), Staging::S3(begun))
            }
            None => {
                let begun = staging::Staging::begin(target.path().into(), overwrites)?;
                (Place::new(begun.folder.path(), conf)?, String::new(), Staging::Local(begun))
            }
        };
        Ok(Self {
            staging,
            target,
            destination: Destination { folder, staging: name, compression },
        })
    }

    /// Publishes one file for each partition.
    pub fn commit(self, parts: &[Written]) -> Result<()> {
        let name = |partition| self.destination.name(partition, parts.len());
        let parts: Vec<_> = (0..).map(name).zip(parts).collect();
        let committed = match self.staging {
            Staging::Local(staging) => staging.commit(&parts),
            Staging::S3(staging) => staging.commit(&parts),
        };
        committed.map_err(|error| failure("commit", &self.target, error))
    }
}

fn failure(action: &str, target: &Place, error: io::Error) -> Error {
    match error.kind() {
        ErrorKind::AlreadyExists => Error::OutputExists(shown(target.path())),
        _ => Error::io(action, target.path(), error),
    }
}

impl Destination {
    /// All names have one width, so that their order is that of the partitions.
    fn name(&self, partition: usize, partitions: usize) -> String {
        let width = partitions.saturating_sub(1).to_string().len().max(5);
        format!("part-{partition:0width$}{}", self.compression.map_or("", Compression::ending))
    }

    /// Lets `fill` write the file of one `attempt` at `partition`.
    pub fn write(
        &self,
        attempt: u64,
        partition: usize,
        partitions: usize,
        fill: impl FnOnce(AttemptFile) -> Result<AttemptFile>,
    ) -> Result<Written> {
        let name = self.name(partition, partitions);
        let path = self.folder.path().join(&name);
        let file = self.create(attempt, &name).doing("create", &path)?;
        let writer = BufWriter::with_capacity(256 << 10, file);
        let AttemptFile { writer, path } = fill(AttemptFile { writer, path })?;
        let file = writer.into_inner().map_err(io::IntoInnerError::into_error);
        let (bytes, upload) = file.and_then(Finish::finish).doing("write", &path)?;
        Ok(Written { attempt, bytes, upload })
    }

    fn create(&self, attempt: u64, name: &str) -> io::Result<Box<dyn Finish>> {
        let file: Box<dyn Finish> = match self.folder.object() {
            Some(target) => Box::new(s3::begin_attempt(&target?, &self.staging, attempt, name)?),
            None => Box::new(staging::begin_attempt(self.folder.path(), attempt)?),
        };
        match self.compression {
            Some(compression) => compression.writer(file),
            None => Ok(file),
        }
    }
}

/// The file of one attempt.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Written {
    pub(super) attempt: u64,
    pub bytes: u64,
    pub(super) upload: Option<s3::Uploaded>,
}

impl Written {
    /// Compares it with the length that the driver has `found` under its `name`.
    pub(super) fn verify(&self, name: &str, found: Option<u64>) -> io::Result<()> {
        match found {
            Some(length) if length == self.bytes => Ok(()),
            Some(_) => Err(io::Error::other(format!("{name} is not as it was written"))),
            None => Err(io::Error::other(format!("{name} was written, but is not there"))),
        }
    }
}

/// An open file of an attempt.
pub(crate) struct AttemptFile {
    writer: BufWriter<Box<dyn Finish>>,
    path: PathBuf,
}

impl AttemptFile {
    #[inline]
    pub fn write_with(
        &mut self,
        write: impl FnOnce(&mut BufWriter<Box<dyn Finish>>) -> io::Result<()>,
    ) -> Result<()> {
        write(&mut self.writer).doing("write", &self.path)
    }
}

/// A file's length, and in a bucket its upload.
pub(super) type Stored = (u64, Option<s3::Uploaded>);

/// A writer whose end can fail, which a drop would hide.
pub(crate) trait Finish: Write {
    fn finish(self: Box<Self>) -> io::Result<Stored>;
}

impl Finish for File {
    fn finish(self: Box<Self>) -> io::Result<Stored> {
        Ok((self.metadata()?.len(), None))
    }
}

impl Finish for s3::Upload {
    fn finish(self: Box<Self>) -> io::Result<Stored> {
        Ok((self.bytes, Some(self.finish_parts()?)))
    }
}
