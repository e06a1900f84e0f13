//! Output in a store that cannot rename.
//!
//! Each attempt uploads straight to its partition's key, but does not complete the upload, so
//! nothing shows. The driver completes the attempts that won, checks them, and writes `_SUCCESS`.
//! Attempts leave notes under `_vonk-staging/`, by which a driver aborts those that lost.

use std::collections::{HashMap, HashSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use object_store::path::Path as Key;

use super::lock::Lock;
use super::runtime::wait_for_all;
use super::upload::{self, abort_noted};
use super::{Bucket, S3Object};
use crate::store::commit::{Committer, STAGING, SUCCESS, UNFINISHED, checksum_name};
use crate::store::{SaveMode, Written};

const LOCK: &str = "commit";
/// How many uploads are completed between two looks at the lock's lease.
const PARTS_AT_ONCE: usize = 1000;

pub(super) struct UploadCommitter {
    url: PathBuf,
    target: S3Object,
    /// Sets this save's notes apart from those of others.
    name: String,
    mode: SaveMode,
    /// Whether the notes have been seen to, so that dropping need not.
    is_tidy: bool,
}

fn notes_folder(target: &S3Object) -> S3Object {
    target.join(&format!("_{STAGING}"))
}

fn is_note(key: &Key) -> bool {
    let folder = key.as_ref().rsplit('/').nth(1).and_then(|name| name.strip_prefix('_'));
    folder == Some(STAGING) && key.filename() != Some(LOCK)
}

pub(super) fn note_of(target: &S3Object, save: &str, attempt: u64) -> S3Object {
    notes_folder(target).join(&format!("{save}-{attempt}"))
}

impl UploadCommitter {
    pub fn begin(bucket: &Arc<Bucket>, url: &Path, mode: SaveMode) -> io::Result<Self> {
        let target = S3Object::new(bucket, url)?;
        if target.key.is_root() {
            return Err(io::Error::other("it is a whole bucket; name a folder in it"));
        }
        // `object_store` takes any reply with these words for a failure, and replies quote the key.
        let is_in_key = |word: &&str| target.key.as_ref().contains(word);
        if let Some(word) = ["InternalError", "SlowDown"].into_iter().find(is_in_key) {
            return Err(io::Error::other(format!("an output's path cannot have {word} in it")));
        }
        if target.head().is_ok_and(|object| object.size > 0) {
            let is_new = mode == SaveMode::ErrorIfExists;
            let kind = if is_new { ErrorKind::AlreadyExists } else { ErrorKind::Other };
            return Err(io::Error::new(kind, "it is not a folder"));
        }
        old_keys(&target, mode)?;
        let name = format!("{:016x}", rand::random::<u64>());
        Ok(Self { url: url.into(), target, name, mode, is_tidy: false })
    }

    fn notes(&self) -> io::Result<Vec<Key>> {
        let notes = notes_folder(&self.target).descendants()?.into_iter().map(|note| note.location);
        Ok(notes.filter(|note| note.filename() != Some(LOCK)).collect())
    }

    /// The notes of the attempts that won. A job that has committed meanwhile has removed them.
    fn notes_of_winners(&self, parts: &[(String, &Written)]) -> io::Result<HashSet<Key>> {
        let note = |(_, part): &(_, &Written)| note_of(&self.target, &self.name, part.attempt).key;
        let won: HashSet<_> = parts.iter().map(note).collect();
        match won.is_subset(&self.notes()?.into_iter().collect()) {
            true => Ok(won),
            false => Err(io::Error::other("another job has saved to it meanwhile")),
        }
    }

    /// Replaces the `old` objects with `parts` one by one, under a marker that warns readers.
    fn publish(
        &self,
        parts: &[(String, &Written)],
        old: HashSet<Key>,
        lock: &mut Lock,
    ) -> io::Result<()> {
        let success = self.target.join(SUCCESS);
        let unfinished = self.target.join(UNFINISHED);
        let names = || parts.iter().map(|(name, _)| name.as_str());
        let new: HashSet<_> = names().map(|name| self.target.join(name).key).collect();
        unfinished.put("")?;
        if old.contains(&success.key) {
            success.delete()?;
        }
        if let Err(error) = self.complete(parts, lock) {
            // With no old part there, the folder can be made empty again.
            if old.iter().all(|key| *key == unfinished.key) && lock.renew().is_ok() {
                let _ =
                    self.target.delete_all(Vec::from_iter(new)).and_then(|()| unfinished.delete());
            }
            return Err(error);
        }
        let checksums: HashSet<_> =
            names().map(|name| self.target.join(&checksum_name(name)).key).collect();
        let is_stale = |key: &Key| match self.mode {
            SaveMode::Merge => checksums.contains(key),
            _ => !new.contains(key) && *key != success.key && *key != unfinished.key,
        };
        lock.renew()?;
        // A folder inside this one may have notes, which are the only record of their uploads.
        let (notes, stale) = old.into_iter().filter(is_stale).partition(is_note);
        self.abort(notes, &HashSet::new())?;
        self.target.delete_all(stale)?;
        success.put("")?;
        // Beside `_SUCCESS`, a marker that stays does no harm.
        let _ = unfinished.delete();
        Ok(())
    }

    /// Completes each upload, and sees that the store then lists it whole.
    fn complete(&self, parts: &[(String, &Written)], lock: &mut Lock) -> io::Result<()> {
        let complete = |(name, part): &(String, &Written)| {
            upload::complete(&self.target.join(name), &part.receipt)
        };
        for some in parts.chunks(PARTS_AT_ONCE) {
            lock.renew()?;
            wait_for_all(some.iter().map(complete))
                .into_iter()
                .try_for_each(|answer| answer.map(drop))?;
        }
        let listed = self.target.descendants()?.into_iter();
        let sizes: HashMap<_, _> = listed.map(|object| (object.location, object.size)).collect();
        parts.iter().try_for_each(|(name, part)| {
            part.verify(name, sizes.get(&self.target.join(name).key).copied())
        })
    }

    /// Aborts the uploads of `notes`. A note stays until its upload is gone, or has `won`.
    fn abort(&self, notes: Vec<Key>, won: &HashSet<Key>) -> io::Result<()> {
        let aborted =
            wait_for_all(notes.iter().map(|key| abort_noted(&self.target.at(key.clone()))));
        let gone = notes.into_iter().zip(&aborted).filter(|(_, answer)| answer.is_ok());
        let gone = gone.map(|(note, _)| note).chain(won.iter().cloned());
        let deleted = self.target.delete_all(gone.collect());
        aborted.into_iter().chain([deleted]).collect()
    }

    /// Aborts the uploads whose notes are `chosen`, but for those that have `won`.
    fn tidy(&mut self, chosen: impl Fn(&str) -> bool, won: &HashSet<Key>) {
        self.is_tidy = true;
        let tidied = self.notes().and_then(|mut notes| {
            notes.retain(|note| note.filename().is_some_and(&chosen) && !won.contains(note));
            self.abort(notes, won)
        });
        if let Err(error) = tidied {
            eprintln!(
                "vonk: cannot clear the unfinished uploads to {}, which are billed: {error}. The \
                 next save that commits there tries again",
                self.url.display()
            );
        }
    }
}

impl Committer for UploadCommitter {
    fn staging(&self) -> (PathBuf, String) {
        (self.url.clone(), self.name.clone())
    }

    fn commit(mut self: Box<Self>, parts: &[(String, &Written)]) -> io::Result<()> {
        let mut lock = Lock::acquire(notes_folder(&self.target).join(LOCK), &self.name)?;
        let old = old_keys(&self.target, self.mode)?;
        let won = self.notes_of_winners(parts)?;
        self.publish(parts, old, &mut lock)?;
        // What killed jobs have left goes too. A job that is alive has lost the race.
        self.tidy(|_| true, &won);
        Ok(())
    }
}

/// What the folder holds, apart from notes. For a new output, any part is an error.
fn old_keys(target: &S3Object, mode: SaveMode) -> io::Result<HashSet<Key>> {
    let notes = notes_folder(target).key;
    let keys = target.descendants()?.into_iter().map(|object| object.location);
    let old: HashSet<_> = keys.filter(|key| !key.prefix_matches(&notes)).collect();
    let is_taken = old.iter().any(|key| key.filename() != Some(UNFINISHED));
    if is_taken && mode == SaveMode::ErrorIfExists {
        Err(ErrorKind::AlreadyExists.into())
    } else {
        Ok(old)
    }
}

impl Drop for UploadCommitter {
    fn drop(&mut self) {
        if !self.is_tidy {
            let own = self.name.clone();
            self.tidy(|note| note.starts_with(&own), &HashSet::new());
        }
    }
}
