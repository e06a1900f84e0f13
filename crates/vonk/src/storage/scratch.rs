//! The private folder for spills and map outputs, and the files in it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;

use super::OwnedDir;
use crate::Result;
use crate::error::IoContext;

const SCRATCH_PREFIX: &str = "vonk-scratch-";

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
                        let created = OwnedDir::create(parent, SCRATCH_PREFIX);
                        folder.insert(created.doing("create a folder in", parent)?)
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
