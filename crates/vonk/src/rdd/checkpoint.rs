//! Checkpoints: an RDD is saved as object files, which take the place of its lineage.

use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use vonk_events::CallSite;

use super::Rdd;
use crate::context::PendingCheckpoint;
use crate::error::IoContext;
use crate::format::ObjectFormat;
use crate::lineage::Layout;
use crate::store::S3_SETTINGS;
use crate::task::{NarrowDependency, compute};
use crate::{Conf, Data, Error, Input, Output, Result, StorageLevel};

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

    pub(crate) fn checkpoint_from(&self, call_site: CallSite, is_local: bool) -> Result<Self> {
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
        if folder.is_none() && self.context().0.settings.deployment.is_cluster() {
            return self.persist(self.storage_level().unwrap_or(StorageLevel::MemoryAndDisk));
        }
        let mut checkpoints = self.context().0.checkpoints.lock();
        if !checkpoints.done.contains_key(&self.id()) {
            let write = |node, folder: Option<&Path>| Self::of(node).write_checkpoint(folder);
            checkpoints.due.insert(self.id(), PendingCheckpoint { folder, call_site, write });
        }
        self.clone()
    }

    fn write_checkpoint(&self, folder: Option<&Path>) -> Result<()> {
        let sc = self.context();
        let (kind, output, owner) = match folder {
            Some(folder) => ("ReliableCheckpointRDD", folder.into(), None),
            None => {
                let scratch = sc.scratch()?.path()?;
                let owner = tempfile::tempdir_in(&scratch).doing("create a folder in", &scratch)?;
                ("LocalCheckpointRDD", owner.path().join("checkpoint"), Some(owner))
            }
        };
        // Hadoop's settings are about the user's own files. Scratch files need not outlast a crash.
        let mut conf = Conf::clone(&sc.file_settings());
        conf.0.retain(|key, _| key.starts_with("vonk.") || key.starts_with(S3_SETTINGS));
        let conf = if owner.is_some() { conf.set("vonk.output.sync", false) } else { conf };
        self.save(ObjectFormat(PhantomData), Output::new(&output), &conf)?;
        // The lineage keeps this closure, and so a local checkpoint's folder.
        let settings = move || {
            let _ = &owner;
            conf.clone()
        };
        let saved: Self = sc.files(ObjectFormat(PhantomData), Input::new(output), settings);
        saved.node.with(|node| {
            node.kind = kind;
            node.name = None;
        });
        saved.node.shape()?;

        let mut lineage = sc.0.lineage.lock();
        lineage.retain(saved.id());
        let node = &mut lineage[self.id()];
        let cut = node.dependencies().collect();
        (node.parents, node.shuffles, node.workspaces) = (vec![saved.id()], Vec::new(), 0);
        node.is_fusible = false;
        node.is_row_wise = false;
        let replaced = (
            std::mem::replace(&mut node.layout, Layout::Same),
            std::mem::replace(&mut node.compute, compute(|part| part.parent::<T>(0))),
        );
        let shape = node.shape.as_mut().expect("a job has run on it");
        (shape.mapping, shape.slices) = (NarrowDependency::OneToOne, Arc::default());
        shape.pieces = Arc::default();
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

    /// The folder of its checkpoint, which [`object_file`](crate::Context::object_file) can read. A local one has none.
    pub fn checkpoint_file(&self) -> Option<PathBuf> {
        self.context().0.checkpoints.lock().done.get(&self.id())?.clone()
    }
}
