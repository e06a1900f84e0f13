//! Checkpoints: an RDD is saved as object files, which take the place of its lineage.
//!
//! That happens just before the first job that needs the RDD. The job then reads the files, so
//! nothing is computed twice.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use vonk_events::{CallSite, RddId};

use super::Rdd;
use crate::context::NodeRef;
use crate::error::IoContext;
use crate::io::Place;
use crate::lineage::{Layout, Mapping, Node, compute};
use crate::{Context, Data, Error, Result, ScopeOptions, StorageLevel};

#[derive(Default)]
pub(crate) struct Checkpoints {
    folder: Option<PathBuf>,
    due: HashMap<RddId, Due>,
    /// With its folder, unless it is local.
    done: HashMap<RddId, Option<PathBuf>>,
}

#[derive(Clone)]
struct Due {
    folder: Option<PathBuf>,
    call_site: CallSite,
    write: fn(NodeRef, Option<&Path>) -> Result<()>,
}

impl Checkpoints {
    pub fn forget(&mut self, rdd: RddId) {
        self.due.remove(&rdd);
        self.done.remove(&rdd);
    }
}

impl Context {
    /// Makes a folder of this application's own under `path`, for [`Rdd::checkpoint`].
    pub fn set_checkpoint_dir(&self, path: impl AsRef<Path>) -> Result<()> {
        let place = Place::new(path, &self.file_settings())?.join(self.application_id());
        let folder = place.path();
        if place.is_local() {
            std::fs::create_dir_all(folder).doing("create the checkpoint folder", folder)?;
        }
        self.0.driver.require_shared([&place]).inspect_err(|_| _ = std::fs::remove_dir(folder))?;
        self.0.checkpoints.lock().folder = Some(folder.into());
        Ok(())
    }

    /// The folder that checkpoints go to.
    pub fn checkpoint_dir(&self) -> Option<PathBuf> {
        self.0.checkpoints.lock().folder.clone()
    }

    /// Writes the checkpoints that are due behind `action`, the oldest first.
    pub(crate) fn run_due_checkpoints(&self, action: RddId) -> Result<()> {
        if self.0.checkpoints.lock().due.is_empty() {
            return Ok(());
        }
        let mut lineage = self.0.lineage.lock();
        let mut marked = lineage.walk(action, Node::dependencies);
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

impl<T: Data> Rdd<T> {
    /// Has the first job that needs this RDD save it in the checkpoint folder, and forget how it
    /// was made. That frees the shuffles and caches behind it, which a long loop piles up.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// # let folder = tempfile::tempdir().unwrap();
    /// sc.set_checkpoint_dir(folder.path())?;
    /// let squares = sc.range(0..4).map(|n| n * n).checkpoint()?;
    /// assert_eq!(squares.sum()?, 14);
    /// assert!(squares.is_checkpointed());
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn checkpoint(&self) -> Result<Self> {
        self.checkpoint_from(CallSite::caller(), false)
    }

    /// Like [`checkpoint`](Self::checkpoint), in scratch files that go when the RDD does.
    ///
    /// On Ray a node's files may be lost, so the RDD is only persisted, and keeps its lineage.
    ///
    /// ```
    /// # let sc = vonk::Context::new(vonk::Conf::new())?;
    /// let squares = sc.range(0..4).map(|n| n * n).local_checkpoint();
    /// assert_eq!(squares.sum()?, 14);
    /// assert!(!squares.to_debug_string()?.contains("range"));
    /// # Ok::<(), vonk::Error>(())
    /// ```
    #[track_caller]
    pub fn local_checkpoint(&self) -> Self {
        self.checkpoint_at(None, CallSite::caller())
    }

    #[doc(hidden)]
    pub fn checkpoint_from(&self, call_site: CallSite, is_local: bool) -> Result<Self> {
        let folder = self.context().checkpoint_dir().filter(|_| !is_local);
        if folder.is_none() && !is_local {
            return Err(Error::invalid(
                "checkpoint needs a folder: call `sc.setCheckpointDir` (in Rust, `set_checkpoint_dir`) first",
            ));
        }
        Ok(self.checkpoint_at(
            folder.map(|folder| folder.join(format!("rdd-{}", self.id()))),
            call_site,
        ))
    }

    fn checkpoint_at(&self, folder: Option<PathBuf>, call_site: CallSite) -> Self {
        if folder.is_none() && self.context().0.settings.is_cluster() {
            return self.persist(self.storage_level().unwrap_or(StorageLevel::MemoryAndDisk));
        }
        let mut checkpoints = self.context().0.checkpoints.lock();
        if !checkpoints.done.contains_key(&self.id()) {
            let write = |node, folder: Option<&Path>| Self::of(node).write_checkpoint(folder);
            checkpoints.due.insert(self.id(), Due { folder, call_site, write });
        }
        self.clone()
    }

    fn write_checkpoint(&self, folder: Option<&Path>) -> Result<()> {
        let sc = self.context();
        let saved: Self = match folder {
            Some(folder) => {
                self.save_as_object_file(folder)?;
                sc.objects("ReliableCheckpointRDD", folder.into(), ())
            }
            None => {
                let scratch = sc.scratch()?.path()?;
                let owner = tempfile::tempdir_in(&scratch).doing("create a folder in", &scratch)?;
                let folder = owner.path().join("checkpoint");
                self.save_as_object_file(&folder)?;
                sc.objects("LocalCheckpointRDD", folder.into(), owner)
            }
        };
        saved.node.with(|node| node.name = None);
        saved.node.shape()?;

        let mut lineage = sc.0.lineage.lock();
        lineage.retain(saved.id());
        let node = &mut lineage[self.id()];
        let cut = node.dependencies().collect();
        (node.parents, node.shuffles, node.workspaces) = (vec![saved.id()], Vec::new(), 0);
        node.is_fusible = false;
        let replaced = (
            std::mem::replace(&mut node.layout, Layout::Same),
            std::mem::replace(&mut node.compute, compute(|part| part.parent::<T>(0))),
        );
        let shape = node.shape.as_mut().expect("a job has run on it");
        (shape.mapping, shape.slices) = (Mapping::OneToOne, Arc::default());
        drop((lineage, replaced));
        sc.0.release(cut);
        Ok(())
    }
}

impl<T: 'static> Rdd<T> {
    /// Whether a checkpoint, local or not, has taken the place of its lineage.
    pub fn is_checkpointed(&self) -> bool {
        self.context().0.checkpoints.lock().done.contains_key(&self.id())
    }

    /// The folder of its checkpoint, which [`Context::object_file`] can read. A local one has none.
    pub fn checkpoint_file(&self) -> Option<PathBuf> {
        self.context().0.checkpoints.lock().done.get(&self.id())?.clone()
    }
}
