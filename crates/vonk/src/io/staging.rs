//! Output on a file system.
//!
//! Each attempt at a partition writes a file of its own in a hidden staging folder. The driver
//! gathers the attempts that won, and gives the folder its name in one atomic step.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use super::output::{SUCCESS, Written};
use crate::error::{IoContext, shown};
use crate::storage::OwnedDir;
use crate::{Error, Result};

const STAGING_PREFIX: &str = ".vonk-staging-";

/// A save that has begun. Dropping it removes all that is not committed.
pub(super) struct Staging {
    pub folder: OwnedDir,
    target: PathBuf,
    overwrites: bool,
}

pub(super) fn begin_attempt(staging: &Path, attempt: u64) -> io::Result<File> {
    File::create_new(staging.join(attempt.to_string()))
}

impl Staging {
    pub fn begin(mut target: PathBuf, overwrites: bool) -> Result<Self> {
        if target.symlink_metadata().is_ok() {
            if !overwrites {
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
        Ok(Self { folder: OwnedDir::create(parent, STAGING_PREFIX, 0o700)?, target, overwrites })
    }

    /// Publishes `parts`, each under its name.
    pub fn commit(self, parts: &[(String, &Written)]) -> io::Result<()> {
        let ready = self.folder.path().join("ready");
        self.gather(parts, &ready)?;
        let replaces = self.overwrites && self.target.exists();
        let flags = if replaces { RenameFlags::EXCHANGE } else { RenameFlags::NOREPLACE };
        match renameat_with(CWD, &ready, CWD, &self.target, flags) {
            // NFS and WSL's Windows drives have neither flag.
            Err(Errno::INVAL | Errno::NOTSUP | Errno::NOSYS) => {
                self.rename_plainly(&ready, replaces)
            }
            renamed => Ok(renamed?),
        }
    }

    fn gather(&self, parts: &[(String, &Written)], ready: &Path) -> io::Result<()> {
        fs::create_dir(ready)?;
        for (name, part) in parts {
            let (own, path) = (self.folder.path().join(part.attempt.to_string()), ready.join(name));
            match fs::rename(own, &path) {
                Err(error) if error.kind() == ErrorKind::NotFound => part.verify(name, None)?,
                renamed => part.verify(name, Some(renamed.and(fs::metadata(&path))?.len()))?,
            }
        }
        File::create_new(ready.join(SUCCESS))?;
        self.target.parent().map_or(Ok(()), fs::create_dir_all)
    }

    /// Takes two steps, between which the old folder lies beside the staging one, and is not swept.
    fn rename_plainly(&self, ready: &Path, replaces: bool) -> io::Result<()> {
        let old = self.folder.path().with_extension("replaced");
        if replaces { fs::rename(&self.target, &old) } else { fs::create_dir(&self.target) }?;
        let undo =
            || if replaces { fs::rename(&old, &self.target) } else { fs::remove_dir(&self.target) };
        fs::rename(ready, &self.target).inspect_err(|_| _ = undo())?;
        if replaces { fs::remove_dir_all(old) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_rename_that_fails_puts_the_old_folder_back() {
        let root = tempfile::tempdir().unwrap();
        let (target, ready) = (root.path().join("out"), root.path().join("ready"));
        let staging = Staging::begin(target.clone(), true).unwrap();
        staging.rename_plainly(&ready, false).unwrap_err();
        assert!(!target.exists());

        fs::create_dir_all(target.join("old")).unwrap();
        staging.rename_plainly(&ready, true).unwrap_err();
        fs::create_dir_all(ready.join("new")).unwrap();
        staging.rename_plainly(&ready, false).unwrap_err();
        assert!(target.join("old").exists());

        staging.rename_plainly(&ready, true).unwrap();
        assert!(target.join("new").exists() && !target.join("old").exists());
        drop(staging);
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 1);
    }
}
