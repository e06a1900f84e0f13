//! Output on a file system.
//!
//! Each attempt at a partition writes a file of its own in a hidden staging folder. The driver
//! gathers the attempts that won, syncs them, and gives the folder its name in one atomic step.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use super::access::copy_access;
use crate::storage::OwnedDir;
use crate::store::commit::{Committer, STAGING, SUCCESS, UNFINISHED, checksum_name};
use crate::store::{SaveMode, SaveOptions, Written};

/// Syncs that wait side by side share a commit of the file system's journal.
const SYNCING_THREADS: usize = 16;

pub(super) struct RenameCommitter {
    staging: OwnedDir,
    target: PathBuf,
    options: SaveOptions,
}

pub(super) fn attempt_path(attempts: &Path, attempt: u64) -> PathBuf {
    attempts.join(attempt.to_string())
}

impl RenameCommitter {
    pub fn begin(mut target: PathBuf, options: SaveOptions) -> io::Result<Self> {
        let exists = target.symlink_metadata().is_ok();
        if exists {
            if options.mode == SaveMode::ErrorIfExists {
                return Err(ErrorKind::AlreadyExists.into());
            }
            target = target.canonicalize()?;
            if !target.is_dir() {
                return Err(io::Error::other("it is not a folder"));
            }
            let is_in_use = std::env::current_dir().is_ok_and(|own| own.starts_with(&target));
            if is_in_use && options.mode == SaveMode::Overwrite {
                return Err(io::Error::other("it holds the working folder"));
            }
        }
        // A merge stages inside its target, which may be a mount point. Missing parents are made
        // at the commit, so that a failure leaves none.
        let mut around = target.ancestors().skip(usize::from(options.mode != SaveMode::Merge));
        let parent = around.find(|path| path.exists()).unwrap_or(&target);
        let prefix = format!(".{STAGING}-");
        OwnedDir::sweep(parent, &prefix);
        let committer = Self { staging: OwnedDir::create(parent, &prefix)?, target, options };
        fs::create_dir(committer.attempts())?;
        if exists && options.mode == SaveMode::Overwrite {
            // The parts then get the group and the ACL that files in the old folder would.
            copy_access(&committer.target, &committer.attempts(), 0o700)?;
        }
        Ok(committer)
    }

    fn attempts(&self) -> PathBuf {
        self.staging.path().join("attempts")
    }

    /// Moves the attempts that won to the new folder `ready`, and syncs them.
    fn gather(&self, parts: &[(String, &Written)], ready: &Path) -> io::Result<()> {
        fs::create_dir(ready)?;
        for (name, part) in parts {
            let path = ready.join(name);
            match fs::rename(attempt_path(&self.attempts(), part.attempt), &path) {
                Err(error) if error.kind() == ErrorKind::NotFound => part.verify(name, None)?,
                renamed => part.verify(name, Some(renamed.and(fs::metadata(&path))?.len()))?,
            }
        }
        File::create_new(self.attempts().join(SUCCESS))?;
        fs::rename(self.attempts().join(SUCCESS), ready.join(SUCCESS))?;
        if self.options.syncs {
            sync_files(&parts.iter().map(|(name, _)| ready.join(name)).collect::<Vec<_>>())?;
        }
        Ok(())
    }

    /// Gives `ready` the target's name. The old folder, if it is `replaced`, goes with the staging one.
    fn rename(&self, ready: &Path, replaces: bool) -> io::Result<()> {
        if replaces {
            copy_access(&self.target, ready, 0)?;
        }
        self.sync_folder(ready)?;
        self.target.parent().map_or(Ok(()), fs::create_dir_all)?;
        let flags = if replaces { RenameFlags::EXCHANGE } else { RenameFlags::NOREPLACE };
        match renameat_with(CWD, ready, CWD, &self.target, flags) {
            // NFS and WSL's Windows drives have neither flag.
            Err(Errno::INVAL | Errno::NOTSUP | Errno::NOSYS) => {
                self.rename_plainly(ready, replaces)
            }
            renamed => renamed.map_err(io::Error::from).and_then(|()| self.sync_parents()),
        }
    }

    /// Takes two steps, between which the old folder lies beside the staging one, and is not swept.
    fn rename_plainly(&self, ready: &Path, replaces: bool) -> io::Result<()> {
        let old = self.staging.path().with_extension("replaced");
        if replaces { fs::rename(&self.target, &old) } else { fs::create_dir(&self.target) }?;
        let undo =
            || if replaces { fs::rename(&old, &self.target) } else { fs::remove_dir(&self.target) };
        fs::rename(ready, &self.target).inspect_err(|_| _ = undo())?;
        self.sync_parents()?;
        if replaces { fs::remove_dir_all(old) } else { Ok(()) }
    }

    /// Moves the files of `ready` into the target one by one, under a marker that warns readers.
    fn merge(&self, parts: &[(String, &Written)], ready: &Path) -> io::Result<()> {
        // Two merges on one machine take turns.
        let folder = File::open(&self.target)?;
        let _ = folder.lock();
        let names = || parts.iter().map(|(name, _)| name.as_str());
        if let Some(name) = names().chain([SUCCESS]).find(|name| self.target.join(name).is_dir()) {
            return Err(io::Error::other(format!("{name} in it is a folder")));
        }
        File::create(self.target.join(UNFINISHED))?;
        remove_if_there(&self.target.join(SUCCESS))?;
        self.sync_folder(&self.target)?;
        for name in names() {
            remove_if_there(&self.target.join(checksum_name(name)))?;
            fs::rename(ready.join(name), self.target.join(name))?;
        }
        self.sync_folder(&self.target)?;
        fs::rename(ready.join(SUCCESS), self.target.join(SUCCESS))?;
        remove_if_there(&self.target.join(UNFINISHED))?;
        self.sync_folder(&self.target)
    }

    /// Syncs the folders above the target on its file system. Any of them may be new.
    fn sync_parents(&self) -> io::Result<()> {
        let device = |path: &Path| path.metadata().ok().map(|folder| folder.dev());
        let own = device(&self.target);
        let mut parents = self.target.ancestors().skip(1).take_while(|path| device(path) == own);
        parents.try_for_each(|parent| self.sync_folder(parent))
    }

    fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        use ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
        if !self.options.syncs {
            return Ok(());
        }
        match File::open(folder).and_then(|folder| folder.sync_all()) {
            // Not every file system syncs folders, and a drop box cannot be opened.
            Err(error) if matches!(error.kind(), InvalidInput | Unsupported | PermissionDenied) => {
                Ok(())
            }
            synced => synced,
        }
    }
}

impl Committer for RenameCommitter {
    fn staging(&self) -> (PathBuf, String) {
        (self.attempts(), String::new())
    }

    fn commit(self: Box<Self>, parts: &[(String, &Written)]) -> io::Result<()> {
        let ready = self.staging.path().join("ready");
        self.gather(parts, &ready)?;
        match (self.options.mode, self.target.exists()) {
            (SaveMode::Merge, true) => self.merge(parts, &ready),
            (mode, exists) => self.rename(&ready, exists && mode == SaveMode::Overwrite),
        }
    }
}

fn sync_files(paths: &[PathBuf]) -> io::Result<()> {
    let sync_each =
        |some: &[PathBuf]| some.iter().try_for_each(|path| File::open(path)?.sync_all());
    std::thread::scope(|scope| {
        let shares = paths.chunks(paths.len().div_ceil(SYNCING_THREADS).max(1));
        let threads: Vec<_> = shares.map(|share| scope.spawn(|| sync_each(share))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("a sync does not panic"))
    })
}

fn remove_if_there(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_rename_that_fails_puts_the_old_folder_back() {
        let root = tempfile::tempdir().unwrap();
        let target = root.path().join("out");
        let ready = root.path().join("ready");
        let options = SaveOptions { mode: SaveMode::Overwrite, syncs: true, is_remote: false };
        let staging = RenameCommitter::begin(target.clone(), options).unwrap();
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
