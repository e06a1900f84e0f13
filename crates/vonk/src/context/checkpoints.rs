//! Which RDDs are to be checkpointed, and where.
//!
//! That happens just before the first job that needs the RDD. The job then reads the files, so
//! nothing is computed twice.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use vonk_events::{CallSite, RddId};

use super::{Context, NodeRef, ScopeOptions};
use crate::Result;
use crate::error::IoContext;
use crate::store::StoragePath;

#[derive(Default)]
pub(crate) struct Checkpoints {
    folder: Option<PathBuf>,
    pub due: HashMap<RddId, PendingCheckpoint>,
    /// With its folder, unless it is local.
    pub done: HashMap<RddId, Option<PathBuf>>,
}

#[derive(Clone)]
pub(crate) struct PendingCheckpoint {
    pub folder: Option<PathBuf>,
    pub call_site: CallSite,
    pub write: fn(NodeRef, Option<&Path>) -> Result<()>,
}

impl Checkpoints {
    pub fn forget(&mut self, rdd: RddId) {
        self.due.remove(&rdd);
        self.done.remove(&rdd);
    }
}

impl Context {
    /// Makes a folder of this application's own under `path`, for [`Rdd::checkpoint`](crate::Rdd::checkpoint).
    pub fn set_checkpoint_dir(&self, path: impl AsRef<Path>) -> Result<()> {
        let location =
            StoragePath::of_data(path, &self.file_settings())?.join(self.application_id());
        let folder = location.path();
        location
            .file_system()
            .create_folder(folder)
            .doing("create the checkpoint folder", folder)?;
        self.0
            .driver
            .require_shared([&location])
            .inspect_err(|_| _ = std::fs::remove_dir(folder))?;
        self.0.checkpoints.lock().folder = Some(folder.into());
        Ok(())
    }

    /// The folder that checkpoints go to.
    pub fn checkpoint_dir(&self) -> Option<PathBuf> {
        self.0.checkpoints.lock().folder.clone()
    }

    /// Writes the checkpoints that are due behind `action`, the oldest first.
    pub(super) fn run_due_checkpoints(&self, action: RddId) -> Result<()> {
        if self.0.checkpoints.lock().due.is_empty() {
            return Ok(());
        }
        let mut lineage = self.0.lineage.lock();
        let mut marked = lineage.walk(action, |id| lineage[id].dependencies());
        marked.retain(|id| self.0.checkpoints.lock().due.contains_key(id));
        marked.iter().for_each(|&id| lineage.retain(id));
        drop(lineage);

        let marked: Vec<_> =
            marked.into_iter().map(|id| NodeRef { context: self.clone(), id }).collect();
        for node in marked {
            let id = node.id;
            let Some(due) = self.0.checkpoints.lock().due.remove(&id) else { continue };
            let options = ScopeOptions { allow_nesting: false, ignore_parent: true };
            let _scope = self.open_scope("checkpoint".into(), due.call_site.clone(), options);
            let written = (due.write)(node.clone(), due.folder.as_deref());
            let mut checkpoints = self.0.checkpoints.lock();
            written.inspect_err(|_| drop(checkpoints.due.insert(id, due.clone())))?;
            checkpoints.done.insert(id, due.folder);
        }
        Ok(())
    }
}
