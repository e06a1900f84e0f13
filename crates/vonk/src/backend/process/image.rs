//! The executable or library that vonk is linked into, which driver and executors must share.

use std::fs::File;
use std::hash::Hasher;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use crate::Result;
use crate::backend::Build;
use crate::error::IoContext;

/// The file that this process has loaded. It is held open, as an upgrade may replace it on disk.
#[derive(Clone, Debug)]
pub struct Image(Arc<LoadedImage>);

#[derive(Debug)]
struct LoadedImage {
    path: PathBuf,
    file: File,
    build: OnceLock<Result<Build>>,
}

impl Image {
    /// The library at `path`, which has been loaded just now.
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_as(path, path.into())
    }

    /// The running executable.
    pub(super) fn of_this_program() -> Result<Self> {
        let path = std::env::current_exe().doing("find", Path::new("this program"))?;
        let loaded = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { path.clone() };
        Self::open_as(&loaded, path)
    }

    fn open_as(loaded: &Path, path: PathBuf) -> Result<Self> {
        let file = File::open(loaded).doing("read", &path)?;
        Ok(Self(Arc::new(LoadedImage { path, file, build: OnceLock::new() })))
    }

    /// The file's path at the time that it was loaded.
    pub(in crate::backend) fn path(&self) -> &Path {
        &self.0.path
    }

    /// The file's length and hash.
    pub fn build(&self) -> Result<Build> {
        self.0.build.get_or_init(|| hash_file(&self.0.file).doing("read", self.path())).clone()
    }
}

fn hash_file(file: &File) -> io::Result<Build> {
    let mut chunk = vec![0; 1 << 16];
    let mut hasher = crc32fast::Hasher::new();
    let mut length = 0;
    while let count @ 1.. = file.read_at(&mut chunk, length)? {
        hasher.write(&chunk[..count]);
        length += count as u64;
    }
    Ok(Build(length, hasher.finish()))
}
