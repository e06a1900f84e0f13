//! An object that exists while a driver commits, so that two cannot mix their parts.
//!
//! It is a lease. The next driver takes over one that could not be deleted, or whose holder died.

use std::io;
use std::time::{Duration, Instant, SystemTime};

use object_store::Error::{AlreadyExists, NotFound, Precondition};
use object_store::{ObjectStore, ObjectStoreExt, PutMode, UpdateVersion};

use super::S3Object;

/// Longer than a request with all its retries takes, and than machines' clocks should differ.
const LEASE: Duration = Duration::from_mins(15);
const RENEW_EVERY: Duration = Duration::from_mins(1);
/// What a lock holds in place of its holder's name, if it could not be deleted.
const RELEASED: &str = "released";

/// Dropping it releases the lock.
pub(super) struct Lock {
    object: S3Object,
    holder: String,
    /// `None` unless the lock is held.
    renewed: Option<Instant>,
    /// False once the lock is known to be another's. A request that failed may still have made it.
    may_be_held: bool,
}

impl Lock {
    pub fn acquire(object: S3Object, holder: &str) -> io::Result<Self> {
        let mut lock = Self { object, holder: holder.into(), renewed: None, may_be_held: true };
        if !lock.create()? && !lock.take_over(true)? {
            lock.may_be_held = false;
            return Err(io::Error::other(format!(
                "another job is committing to it. If that has died, wait {} minutes or delete {}",
                LEASE.as_secs() / 60,
                lock.object.key
            )));
        }
        lock.renewed = Some(Instant::now());
        Ok(lock)
    }

    /// Extends the lease if that is due. It is an error if another job has taken the lock over.
    pub fn renew(&mut self) -> io::Result<()> {
        if self.renewed.is_some_and(|renewed| renewed.elapsed() >= RENEW_EVERY) {
            self.renewed = self.take_over(false)?.then(Instant::now);
        }
        self.renewed
            .map(drop)
            .ok_or_else(|| io::Error::other("another job has taken its commit over"))
    }

    fn create(&self) -> io::Result<bool> {
        let holder = self.holder.clone();
        self.object.call(|store, key| async move {
            match store.put_opts(&key, holder.into(), PutMode::Create.into()).await {
                Err(AlreadyExists { .. }) => Ok(false),
                created => created.map(|_| true),
            }
        })
    }

    /// Writes the lock anew if it is ours already, or with `if_free` also if it is nobody's.
    /// It can be ours after a request that had succeeded was repeated.
    fn take_over(&self, if_free: bool) -> io::Result<bool> {
        let holder = self.holder.clone();
        self.object.call(|store, key| async move {
            let attempt = async {
                let found = store.get(&key).await?;
                let age = SystemTime::from(found.meta.last_modified).elapsed().unwrap_or_default();
                let version = UpdateVersion { e_tag: found.meta.e_tag.clone(), version: None };
                let theirs = found.bytes().await?;
                if theirs != holder && !(if_free && (theirs == RELEASED || age > LEASE)) {
                    return Ok(false);
                }
                store
                    .put_opts(&key, holder.into(), PutMode::Update(version).into())
                    .await
                    .map(|_| true)
            };
            match attempt.await {
                Err(NotFound { .. } | Precondition { .. }) => Ok(false),
                taken => taken,
            }
        })
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let is_fresh = self.renewed.is_some_and(|renewed| renewed.elapsed() < RENEW_EVERY);
        // After a stall or an error, the lock may be another job's.
        let is_ours =
            if is_fresh || !self.may_be_held { Ok(is_fresh) } else { self.take_over(false) };
        if let Err(error) =
            is_ours.and_then(|is_ours| is_ours.then(|| self.object.delete()).transpose())
        {
            let later = match self
                .take_over(false)
                .and_then(|is_ours| is_ours.then(|| self.object.put(RELEASED)).transpose())
            {
                Ok(_) => "The next save there takes it over".into(),
                Err(_) => {
                    format!("A save there takes it over after {} minutes", LEASE.as_secs() / 60)
                }
            };
            eprintln!("vonk: cannot delete the lock {}: {error}. {later}", self.object.key);
        }
    }
}
