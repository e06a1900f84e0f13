//! Folders that must not outlive their owner, even one that is killed.
//!
//! An owner keeps its folder locked, so an unlocked one is an orphan. On a network file system that
//! holds only within one machine and mount. So a folder's name has its lock domain: those who would
//! see its lock. Nobody sweeps a folder of another domain.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

const RANDOM_LENGTH: usize = 12;

/// A private folder that is removed on drop.
pub(crate) struct OwnedDir {
    path: PathBuf,
    _lock: File,
}

impl OwnedDir {
    pub fn create(parent: &Path, prefix: &str) -> io::Result<Self> {
        Self::create_named(parent, &format!("{prefix}{}-", lock_domain(parent)))
    }

    fn create_named(parent: &Path, prefix: &str) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder
            .prefix(prefix)
            .rand_bytes(RANDOM_LENGTH)
            .permissions(fs::Permissions::from_mode(0o700));
        loop {
            let path = builder.tempdir_in(parent)?.keep();
            let lock = File::open(&path);
            if let Ok(lock) = &lock {
                // Where there are no locks, there is no sweeping either.
                let _ = lock.lock();
            }
            // Another process may have swept it before the lock was taken.
            if path.exists() {
                return Ok(Self { _lock: lock?, path });
            }
        }
    }

    /// Removes this user's folders with `prefix` whose owners are known to have died.
    pub fn sweep(parent: &Path, prefix: &str) {
        let prefix = format!("{prefix}{}-", lock_domain(parent));
        let user = rustix::process::geteuid().as_raw();
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let random = name.to_str().and_then(|name| name.strip_prefix(&prefix));
            if random.is_some_and(|random| random.len() == RANDOM_LENGTH)
                && entry.metadata().is_ok_and(|folder| folder.is_dir() && folder.uid() == user)
            {
                Self::remove_if_orphaned(&entry.path());
            }
        }
    }

    /// Says whether `folder`, which is of this lock domain, is gone now.
    pub fn remove_if_orphaned(folder: &Path) -> bool {
        match File::open(folder) {
            Ok(lock) if lock.try_lock().is_ok() => {
                tracing::debug!(?folder, "removing what a killed run left");
                remove_tree(folder);
                true
            }
            Ok(_) => false,
            Err(error) => error.kind() == ErrorKind::NotFound,
        }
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

/// A name for all processes that see each other's locks in `folder`.
fn lock_domain(folder: &Path) -> String {
    if is_on_own_disk(folder) {
        return "disk".into();
    }
    let boot = fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let system = rustix::system::uname();
    let mount = folder.metadata().map_or(0, |folder| folder.dev());
    let identity = [&boot[..], system.nodename().to_bytes(), &mount.to_le_bytes()].concat();
    format!("{:08x}", crc32fast::hash(&identity))
}

/// Whether one kernel keeps all locks there. A machine that mounts it from afar gets another answer.
fn is_on_own_disk(folder: &Path) -> bool {
    // From statfs(2): ext2 to ext4, XFS, Btrfs, tmpfs, F2FS and overlayfs; and ZFS.
    const KINDS: [u32; 7] =
        [0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994, 0xf2f5_2010, 0x794c_7630, 0x2fc1_2fc1];
    let kind = rustix::fs::statfs(folder).map(|system| system.f_type as u32);
    cfg!(target_os = "linux") && kind.is_ok_and(|kind| KINDS.contains(&kind))
}

#[test]
fn a_folder_whose_lock_cannot_be_seen_from_here_is_never_swept() {
    let parent = tempfile::tempdir().unwrap();
    let unlocked = |folder: OwnedDir| {
        folder._lock.unlock().unwrap();
        folder
    };
    let own = unlocked(OwnedDir::create(parent.path(), "job-").unwrap());
    // Like NFS, /proc is not among the file systems whose locks all their users see.
    let afar = format!("job-{}-", lock_domain("/proc".as_ref()));
    let foreign = unlocked(OwnedDir::create_named(parent.path(), &afar).unwrap());
    OwnedDir::sweep(parent.path(), "job-");
    assert!(!own.path().exists() && foreign.path().exists());
}
