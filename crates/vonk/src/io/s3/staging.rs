//! Output in a store that cannot rename.
//!
//! Each attempt uploads straight to its partition's key, but does not complete the upload, so
//! nothing shows. The driver completes the attempts that won, checks them, and writes `_SUCCESS`.
//! Attempts leave notes under `_vonk-staging/`, by which the driver aborts those that lost.

use std::collections::{HashMap, HashSet};
use std::io::{self, ErrorKind};

use object_store::Error::AlreadyExists;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, PutPayload};

use super::runtime::wait_for_all;
use super::upload::abort_noted;
use super::{Key, Object, Upload};
use crate::io::output::{SUCCESS, Written};

const STAGING: &str = "_vonk-staging";
/// It exists while a driver commits, so that two cannot mix their parts.
const LOCK: &str = "commit";

/// A save that has begun. Dropping it aborts the uploads that are not committed.
pub(in crate::io) struct Staging {
    target: Object,
    /// Sets its notes apart from those of other saves.
    pub name: String,
    overwrites: bool,
}

pub(in crate::io) fn begin_attempt(
    target: &Object,
    staging: &str,
    attempt: u64,
    part: &str,
) -> io::Result<Upload> {
    Upload::begin(target.join(part), Some(note_of(target, staging, attempt)))
}

fn note_of(target: &Object, staging: &str, attempt: u64) -> Object {
    target.join(STAGING).join(&format!("{staging}-{attempt}"))
}

impl Staging {
    pub fn begin(target: Object, overwrites: bool) -> io::Result<Self> {
        if target.key.is_root() {
            return Err(io::Error::other("it is a whole bucket; name a folder in it"));
        }
        // `object_store` takes any reply with these words for a failure, and replies quote the key.
        let is_in_key = |word: &&str| target.key.as_ref().contains(word);
        if let Some(word) = ["InternalError", "SlowDown"].into_iter().find(is_in_key) {
            return Err(io::Error::other(format!("an output's path cannot have {word} in it")));
        }
        if target.head().is_ok_and(|object| object.size > 0) {
            let kind = if overwrites { ErrorKind::Other } else { ErrorKind::AlreadyExists };
            return Err(io::Error::new(kind, "it is not a folder"));
        }
        may_replace(&target, overwrites)?;
        Ok(Self { target, name: format!("{:016x}", rand::random::<u64>()), overwrites })
    }

    /// Publishes `parts`, each under its name.
    pub fn commit(self, parts: &[(String, &Written)]) -> io::Result<()> {
        let lock = self.lock()?;
        let committed = self.publish(parts).map(|won| {
            // What killed jobs have left goes too. One that is alive has lost the race.
            let _ = self.target.delete_all(won);
            self.abort_notes(|name| name != LOCK);
        });
        let _ = lock.delete();
        committed
    }

    fn lock(&self) -> io::Result<Object> {
        let (lock, name) = (self.target.join(STAGING).join(LOCK), self.name.clone());
        let is_ours = lock.call(|store, key| async move {
            match store.put_opts(&key, name.clone().into(), PutMode::Create.into()).await {
                // The request may have been repeated after it had succeeded.
                Err(AlreadyExists { .. }) => Ok(store.get(&key).await?.bytes().await? == name),
                created => created.map(|_| true),
            }
        })?;
        let taken =
            format!("another job is committing to it. If that has died, delete {}", lock.key);
        if is_ours { Ok(lock) } else { Err(io::Error::other(taken)) }
    }

    /// Gives the notes of the attempts that won.
    fn publish(&self, parts: &[(String, &Written)]) -> io::Result<Vec<Key>> {
        let (target, success) = (&self.target, self.target.join(SUCCESS));
        let old = may_replace(target, self.overwrites)?;
        let notes = target.join(STAGING).descendants()?.into_iter();
        let notes: HashSet<_> = notes.map(|note| note.location).collect();
        let won = parts.iter().map(|(_, part)| note_of(target, &self.name, part.attempt).key);
        let won: Vec<_> = won.collect();
        if !won.iter().all(|note| notes.contains(note)) {
            return Err(io::Error::other("another job has saved to it meanwhile"));
        }
        if old.iter().any(|object| object.location == success.key) {
            success.delete()?;
        }
        let keys = || parts.iter().map(|(name, _)| target.join(name).key);
        self.complete(parts).inspect_err(|_| {
            if old.is_empty() {
                let _ = target.delete_all(keys().collect());
            }
        })?;
        let new: HashSet<_> = keys().chain([success.key.clone()]).collect();
        let stale = old.into_iter().map(|object| object.location).filter(|key| !new.contains(key));
        target.delete_all(stale.collect())?;
        success.call(|store, key| async move { store.put(&key, PutPayload::new()).await })?;
        Ok(won)
    }

    /// Completes each upload, and sees that the store then lists it whole.
    fn complete(&self, parts: &[(String, &Written)]) -> io::Result<()> {
        let complete = |(name, part): &(String, &Written)| {
            part.upload.as_ref().expect("it was uploaded").complete(&self.target.join(name))
        };
        let completed = wait_for_all(parts.iter().map(complete));
        completed.into_iter().try_for_each(|answer| answer.map(drop))?;
        let listed = self.target.descendants()?.into_iter();
        let sizes: HashMap<_, _> = listed.map(|object| (object.location, object.size)).collect();
        parts.iter().try_for_each(|(name, part)| {
            part.verify(name, sizes.get(&self.target.join(name).key).copied())
        })
    }

    /// What cannot be aborted now is left for the next save, or for the bucket's lifecycle rule.
    fn abort_notes(&self, chosen: impl Fn(&str) -> bool) {
        let notes = self.target.join(STAGING).descendants().unwrap_or_default().into_iter();
        let notes = notes.map(|note| note.location);
        let notes: Vec<Key> = notes.filter(|key| key.filename().is_some_and(&chosen)).collect();
        wait_for_all(notes.iter().map(|key| abort_noted(&self.target.at(key.clone()))));
        let _ = self.target.delete_all(notes);
    }
}

/// What the folder holds, apart from notes. Unless it may be overwritten, anything is an error.
fn may_replace(target: &Object, overwrites: bool) -> io::Result<Vec<ObjectMeta>> {
    let (mut old, notes) = (target.descendants()?, target.join(STAGING).key);
    old.retain(|object| !object.location.prefix_matches(&notes));
    if old.is_empty() || overwrites { Ok(old) } else { Err(ErrorKind::AlreadyExists.into()) }
}

impl Drop for Staging {
    fn drop(&mut self) {
        self.abort_notes(|name| name.starts_with(&self.name));
    }
}
