//! Who may use a folder, carried over to the folder that replaces it.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::Path;

use rustix::fs::{XattrFlags, getxattr, removexattr, setxattr};

/// With an ACL, a mode's bits for the group are its mask. Alone, they could open the folder wider.
const ACLS: [&str; 2] = ["system.posix_acl_access", "system.posix_acl_default"];
const LARGEST_ATTRIBUTE: usize = 64 << 10;

/// Gives `new` the owner, group, ACLs and mode of `old`, and beyond those the bits of `more`.
pub(super) fn copy_access(old: &Path, new: &Path, more: u32) -> io::Result<()> {
    let found = old.metadata()?;
    let group_matters = found.mode() >> 3 & 0o7 != found.mode() & 0o7;
    // Only root can give a folder away.
    let owned = chown(new, Some(found.uid()), Some(found.gid()))
        .or_else(|_| chown(new, None, Some(found.gid())));
    if let Err(error) = owned
        && group_matters
        && new.metadata()?.gid() != found.gid()
    {
        return Err(io::Error::other(format!("its group {} cannot be kept: {error}", found.gid())));
    }
    let mut acl = vec![0; LARGEST_ATTRIBUTE];
    for name in ACLS {
        match getxattr(old, name, &mut acl[..]) {
            Ok(length) => setxattr(new, name, &acl[..length], XattrFlags::empty())?,
            Err(_) => _ = removexattr(new, name),
        }
    }
    // Some file systems have one mode for all, and refuse to set it.
    if new.metadata()?.mode() != found.mode() | more {
        fs::set_permissions(new, Permissions::from_mode(found.mode() | more))?;
    }
    Ok(())
}
