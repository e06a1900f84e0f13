//! Folders and files that must not outlive their owner, even one that is killed.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use crate::Result;
use crate::error::IoContext;

const SCRATCH_PREFIX: &str = "vonk-scratch-";
const RANDOM_LENGTH: usize = 12;

/// A folder that is removed on drop. It is locked meanwhile, so an unlocked one is an orphan.
pub(crate) struct OwnedDir {
    path: PathBuf,
    _lock: File,
}

impl OwnedDir {
    pub fn create(parent: &Path, prefix: &str, mode: u32) -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder
            .prefix(prefix)
            .rand_bytes(RANDOM_LENGTH)
            .permissions(fs::Permissions::from_mode(mode));
        loop {
            let path = builder.tempdir_in(parent).doing("create a folder in", parent)?.keep();
            let lock = File::open(&path);
            if let Ok(lock) = &lock {
                // Where there are no locks, there is no sweeping either.
                let _ = lock.lock();
            }
            // Another process may have swept it before the lock was taken.
            if path.exists() {
                return Ok(Self { _lock: lock.doing("open", &path)?, path });
            }
        }
    }

    /// Removes this user's folders with `prefix` whose owners have died.
    pub fn sweep(parent: &Path, prefix: &str) {
        let user = rustix::process::geteuid().as_raw();
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let random = name.to_str().and_then(|name| name.strip_prefix(prefix));
            if random.is_some_and(|random| random.len() == RANDOM_LENGTH)
                && entry.metadata().is_ok_and(|folder| folder.is_dir() && folder.uid() == user)
            {
                Self::remove_if_orphaned(&entry.path());
            }
        }
    }

    /// Says whether it was an orphan.
    pub fn remove_if_orphaned(folder: &Path) -> bool {
        let lock = File::open(folder);
        let is_owned = lock.as_ref().is_ok_and(|lock| lock.try_lock().is_err());
        if !is_owned {
            tracing::debug!(?folder, "removing what a killed run left");
            remove_tree(folder);
        }
        !is_owned
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for OwnedDir {
    fn drop(&mut self) {
        remove_tree(&self.path);
    }
}

fn remove_tree(path: &Path) {
    // A task that has been cancelled but has not yet stopped may add a file meanwhile.
    let gained_a_file = |error: std::io::Error| error.kind() == ErrorKind::DirectoryNotEmpty;
    for _ in 0..8 {
        if !fs::remove_dir_all(path).is_err_and(gained_a_file) {
            return;
        }
    }
}

/// A private folder for spills and map outputs.
pub struct Scratch {
    root: Root,
    next_file: AtomicU64,
}

enum Root {
    /// The driver's or a node's. It is made when first needed, so a job that fits in memory touches no disk.
    Owned { parent: PathBuf, folder: Mutex<Option<OwnedDir>> },
    /// An executor's, inside that of its machine.
    Given(PathBuf),
}

impl Scratch {
    /// A new folder in `parent`, from which those of dead owners are removed.
    pub fn under(parent: PathBuf) -> Arc<Self> {
        OwnedDir::sweep(&parent, SCRATCH_PREFIX);
        Arc::new(Self {
            root: Root::Owned { parent, folder: Mutex::default() },
            next_file: 0.into(),
        })
    }

    pub(crate) fn at(path: PathBuf) -> Arc<Self> {
        Arc::new(Self { root: Root::Given(path), next_file: 0.into() })
    }

    /// Where it is.
    pub fn path(&self) -> Result<PathBuf> {
        match &self.root {
            Root::Given(path) => Ok(path.clone()),
            Root::Owned { parent, folder } => {
                let mut folder = folder.lock();
                let folder = match &mut *folder {
                    Some(folder) => folder,
                    None => {
                        fs::create_dir_all(parent).doing("create spark.local.dir", parent)?;
                        folder.insert(OwnedDir::create(parent, SCRATCH_PREFIX, 0o700)?)
                    }
                };
                Ok(folder.path().into())
            }
        }
    }

    /// The folder in it that every executor sees: this very one, or on Ray a copy.
    pub fn shared(&self) -> Result<PathBuf> {
        let shared = Self::shared_in(&self.path()?);
        fs::create_dir_all(&shared).doing("create", &shared)?;
        Ok(shared)
    }

    pub(crate) fn shared_in(root: &Path) -> PathBuf {
        root.join("shared")
    }

    pub(crate) fn create_file(self: &Arc<Self>) -> Result<(ScratchFile, File)> {
        let path = self.path()?.join(format!("run-{}", self.next_file.fetch_add(1, Relaxed)));
        let file = File::create_new(&path).doing("create the scratch file", &path)?;
        Ok((ScratchFile { path, _folder: self.clone() }, file))
    }
}

/// A file that is removed on drop. It is not held open, as there may be very many.
pub(crate) struct ScratchFile {
    pub path: PathBuf,
    _folder: Arc<Scratch>,
}

impl Drop for ScratchFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
