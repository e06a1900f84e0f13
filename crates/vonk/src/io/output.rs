//! Output folders, which appear whole or not at all.
//!
//! Each attempt at a partition writes a file of its own in a hidden staging folder. The driver
//! gathers the attempts that won, and gives the folder its name in one atomic step.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::compression::Finish;
use super::{Compression, local_path};
use crate::error::{IoContext, shown};
use crate::storage::OwnedDir;
use crate::{Error, Result};

const STAGING_PREFIX: &str = ".vonk-staging-";

/// Where to save, and how. A plain path converts to one.
///
/// ```
/// let output = vonk::Output::new("counts").compression(vonk::Compression::Zstd).overwrite();
/// ```
#[derive(Clone, Debug)]
pub struct Output {
    path: PathBuf,
    overwrites: bool,
    pub(crate) compression: Option<Compression>,
}

impl Output {
    /// Saves uncompressed files in the folder `path`, which must not exist.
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

/// The file of one attempt.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Written {
    attempt: u64,
    pub bytes: u64,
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

/// Lets `fill` write the file of task `attempt` in the folder `staging`.
pub(crate) fn write_attempt(
    (staging, compression): &(OsString, Option<Compression>),
    attempt: u64,
    fill: impl FnOnce(AttemptFile) -> Result<AttemptFile>,
) -> Result<Written> {
    let path = Path::new(staging).join(attempt.to_string());
    let file = File::create_new(&path).and_then(|file| match compression {
        Some(compression) => compression.writer(file),
        None => Ok(Box::new(file)),
    });
    let writer = BufWriter::with_capacity(256 << 10, file.doing("create", &path)?);
    let AttemptFile { writer, path } = fill(AttemptFile { writer, path })?;
    let file = writer.into_inner().map_err(io::IntoInnerError::into_error).and_then(Finish::finish);
    let bytes =
        file.and_then(|mut file| file.flush().and(file.metadata())).doing("write", &path)?.len();
    Ok(Written { attempt, bytes })
}

/// A save that has begun. Dropping it removes all that is not committed.
pub(crate) struct Staging {
    folder: OwnedDir,
    target: PathBuf,
    output: Output,
}

impl Staging {
    pub fn begin(output: Output) -> Result<Self> {
        let mut target = local_path(&output.path)?;
        if target.symlink_metadata().is_ok() {
            if !output.overwrites {
                return Err(Error::OutputExists(shown(&target)));
            }
            target = target.canonicalize().doing("overwrite", &target)?;
            if !target.is_dir() {
                return Err(Error::io("overwrite", &target, "it is not a folder"));
            }
            if std::env::current_dir().is_ok_and(|current| current.starts_with(&target)) {
                return Err(Error::io("overwrite", &target, "it holds the working folder"));
            }
        }
        // Missing parents are made at commit, so that a failure leaves none.
        let parent = target.ancestors().skip(1).find(|path| path.exists()).unwrap_or(&target);
        OwnedDir::sweep(parent, STAGING_PREFIX);
        Ok(Self { folder: OwnedDir::create(parent, STAGING_PREFIX, 0o700)?, target, output })
    }

    /// What [`write_attempt`] needs.
    pub fn destination(&self) -> (OsString, Option<Compression>) {
        (self.folder.path().into(), self.output.compression)
    }

    /// Publishes one file for each partition.
    pub fn commit(self, parts: &[Written]) -> Result<()> {
        let ready = self.folder.path().join("ready");
        self.gather(parts, &ready).doing("commit", &self.target)?;
        let replaces = self.output.overwrites && self.target.exists();
        let flags = if replaces { RenameFlags::EXCHANGE } else { RenameFlags::NOREPLACE };
        let renamed = match renameat_with(CWD, &ready, CWD, &self.target, flags) {
            // NFS and WSL's Windows drives have neither flag.
            Err(Errno::INVAL | Errno::NOTSUP | Errno::NOSYS) => {
                self.rename_plainly(&ready, replaces)
            }
            renamed => renamed.map_err(io::Error::from),
        };
        renamed.map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => Error::OutputExists(shown(&self.target)),
            _ => Error::io("commit", &self.target, error),
        })
    }

    fn gather(&self, parts: &[Written], ready: &Path) -> io::Result<()> {
        fs::create_dir(ready)?;
        // One width for all, so that the order of names is the order of partitions.
        let width = parts.len().saturating_sub(1).to_string().len().max(5);
        let ending = self.output.compression.map_or("", Compression::ending);
        for (partition, Written { attempt, bytes }) in parts.iter().enumerate() {
            let part = ready.join(format!("part-{partition:0width$}{ending}"));
            fs::rename(self.folder.path().join(attempt.to_string()), &part)?;
            if fs::metadata(&part)?.len() != *bytes {
                return Err(io::Error::other(format!(
                    "partition {partition} is not as it was written"
                )));
            }
        }
        File::create_new(ready.join("_SUCCESS"))?;
        self.target.parent().map_or(Ok(()), fs::create_dir_all)
    }

    /// Takes two steps, between which the old folder lies beside the staging one, and is not swept.
    fn rename_plainly(&self, ready: &Path, replaces: bool) -> io::Result<()> {
        let old = self.folder.path().with_extension("replaced");
        if replaces { fs::rename(&self.target, &old) } else { fs::create_dir(&self.target) }?;
        fs::rename(ready, &self.target)?;
        if replaces { fs::remove_dir_all(old) } else { Ok(()) }
    }
}
