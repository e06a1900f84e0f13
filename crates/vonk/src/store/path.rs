//! A path on this machine or in a bucket.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::local::LocalFileSystem;
use super::s3::{self, Bucket};
use super::{FileStatus, FileSystem, InputFile};
use crate::error::{IoContext, shown};
use crate::{Conf, Error, Result};

/// Where a file or a folder is, with what it takes to reach it.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoragePath {
    /// Absolute, or a URL. Unlike a `PathBuf`, this can be encoded even if it is not UTF-8.
    path: OsString,
    store: StoreKind,
}

/// Each [`FileSystem`], in a form that is shipped to executors.
#[derive(Clone, Serialize, Deserialize)]
enum StoreKind {
    Local,
    S3(Arc<Bucket>),
}

impl StoragePath {
    /// The file or folder that a path or a URL names. As in Spark, nothing in a URL is unescaped.
    pub fn new(path: impl AsRef<Path>, conf: &Conf) -> Result<Self> {
        let path = path.as_ref();
        match path.to_str().and_then(|text| text.split_once("://")) {
            Some((scheme @ ("s3" | "s3a" | "s3n"), rest)) => {
                let (url, bucket) = s3::parse_url(scheme, rest, conf)?;
                Ok(Self { path: url.into(), store: StoreKind::S3(Arc::new(bucket)) })
            }
            _ => Ok(Self { path: local_path(path)?.into(), store: StoreKind::Local }),
        }
    }

    /// Like [`Self::new`], for data. Spark would look for a bare path on Hadoop's default store.
    pub(crate) fn of_data(path: impl AsRef<Path>, conf: &Conf) -> Result<Self> {
        let new = Self::new(&path, conf)?;
        if new.is_local() && !path.as_ref().as_os_str().as_encoded_bytes().starts_with(b"file:") {
            conf.refuse(
                &["spark.hadoop.fs.defaultFS", "spark.hadoop.fs.default.name"],
                |store| store.starts_with("file:") || store == "local",
                "write the whole URL in each path, as file:///PATH or s3://BUCKET/PATH",
            )?;
        }
        Ok(new)
    }

    pub(crate) fn file_system(&self) -> &dyn FileSystem {
        match &self.store {
            StoreKind::Local => &LocalFileSystem,
            StoreKind::S3(bucket) => bucket,
        }
    }

    /// Its absolute path, or its URL.
    pub fn path(&self) -> &Path {
        self.path.as_ref()
    }

    /// Whether it is on this machine's file system.
    pub fn is_local(&self) -> bool {
        self.file_system().is_local()
    }

    pub(super) fn uri(&self) -> String {
        format!("{}{}", if self.is_local() { "file:" } else { "" }, self.path.display())
    }

    /// Another path in the same store.
    pub(super) fn with_path(&self, path: impl Into<OsString>) -> Self {
        Self { path: path.into(), store: self.store.clone() }
    }

    /// The path of `name` inside this folder.
    pub fn join(&self, name: impl AsRef<Path>) -> Self {
        self.with_path(self.path().join(name))
    }

    /// The folders above it, up to the root or the bucket.
    pub(super) fn parents(&self) -> impl Iterator<Item = Self> {
        let is_in_store = |path: &&Path| path.has_root() || path.components().count() > 1;
        self.path().ancestors().skip(1).filter(is_in_store).map(|path| self.with_path(path))
    }

    pub(super) fn status(&self) -> Result<FileStatus> {
        self.file_system().status(self.path()).doing("read", self.path())
    }

    /// What this folder holds under the names that are `wanted`, by name.
    pub(super) fn list(
        &self,
        wanted: impl Fn(&OsStr) -> bool,
    ) -> Result<Vec<(OsString, FileStatus)>> {
        let mut children =
            self.file_system().list(self.path(), &wanted).doing("list", self.path())?;
        children.sort_by(|(a, _), (b, _)| a.cmp(b));
        Ok(children)
    }

    /// The names in this folder, in order.
    pub fn names(&self) -> Result<Vec<OsString>> {
        Ok(self.list(|_| true)?.into_iter().map(|(name, _)| name).collect())
    }

    /// Copies this file, or this folder and all in it, to the local path `copy`.
    pub fn copy_to(&self, copy: &Path) -> Result<()> {
        match self.status()? {
            FileStatus::File(version) => {
                let mut source = InputFile::new(self.clone(), version).open();
                let mut file = fs::File::create_new(copy).doing("create", copy)?;
                io::copy(&mut source, &mut file).map(drop).doing("copy", self.path())
            }
            FileStatus::Folder => {
                fs::create_dir(copy).doing("create", copy)?;
                self.names()?.iter().try_for_each(|name| self.join(name).copy_to(&copy.join(name)))
            }
            FileStatus::Missing | FileStatus::Special => {
                Err(Error::InputMissing(shown(self.path())))
            }
        }
    }
}

/// The absolute path that a path or a `file:` URI names.
pub fn local_path(path: impl AsRef<Path>) -> Result<PathBuf> {
    let path = path.as_ref();
    let text = path.to_str().unwrap_or_default();
    let is_scheme = |text: &str| !text.is_empty() && text.chars().all(char::is_alphanumeric);
    let local = match text.split_once(':') {
        Some(("file", rest)) => match rest.strip_prefix("//localhost/").map(|_| &rest[11..]) {
            Some(rest) => Path::new(rest),
            None if rest.starts_with("//") && !rest.starts_with("///") => {
                return Err(Error::Invalid(format!("{text} names a host; write file:///PATH")));
            }
            None => Path::new(rest),
        },
        Some((scheme, rest)) if is_scheme(scheme) && rest.starts_with("//") => {
            return Err(Error::Invalid(format!(
                "{scheme}:// is not supported, only local files and s3://"
            )));
        }
        _ if path.as_os_str().is_empty() => return Err(Error::invalid("a path is empty")),
        _ => path,
    };
    Ok(std::path::absolute(local).doing("find", local)?.components().collect())
}
