//! A path on this machine or in a bucket.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::InputFile;
use super::s3::{Bucket, Object};
use crate::error::{IoContext, shown};
use crate::{Conf, Error, Result};

const S3_SCHEMES: [&str; 3] = ["s3", "s3a", "s3n"];

/// Where a file or a folder is, with what it takes to reach it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Place {
    /// Absolute, or a URL. Unlike a `PathBuf`, this can be encoded even if it is not UTF-8.
    path: OsString,
    bucket: Option<Arc<Bucket>>,
}

/// What is at a place.
pub(super) enum Kind {
    Missing,
    /// An object's version is its entity tag.
    File {
        length: u64,
        version: Option<String>,
    },
    Folder,
    /// A pipe or a device.
    Special,
}

impl Place {
    /// As in Spark, nothing in a URL is unescaped.
    pub fn new(path: impl AsRef<Path>, conf: &Conf) -> Result<Self> {
        let url = path.as_ref().to_str().and_then(|text| text.split_once("://"));
        let Some((scheme, rest)) = url.filter(|(scheme, _)| S3_SCHEMES.contains(scheme)) else {
            return Ok(Self { path: local_path(path)?.into(), bucket: None });
        };
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || ".-_".contains(c);
        if bucket.is_empty() || !bucket.chars().all(is_allowed) {
            // The URL is not shown, as it may hold a key.
            return Err(Error::Invalid(format!(
                "{scheme}:// must be followed by the name of a bucket. Keys go in \
                 AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or in spark.hadoop.fs.s3a settings"
            )));
        }
        let root = format!("{scheme}://{bucket}");
        let names = key.split('/').filter(|name| !name.is_empty());
        let path = names.fold(root, |path, name| path + "/" + name).into();
        Ok(Self { path, bucket: Some(Arc::new(Bucket::new(bucket, conf)?)) })
    }

    /// Its absolute path, or its URL.
    pub fn path(&self) -> &Path {
        self.path.as_ref()
    }

    /// Whether it is on a file system.
    pub fn is_local(&self) -> bool {
        self.bucket.is_none()
    }

    pub(crate) fn uri(&self) -> String {
        format!("{}{}", if self.is_local() { "file:" } else { "" }, self.path.display())
    }

    /// The place of `name` inside it.
    pub fn join(&self, name: impl AsRef<Path>) -> Self {
        Self { path: self.path().join(name).into(), bucket: self.bucket.clone() }
    }

    /// It and the folders above it, up to the root or the bucket.
    pub(super) fn ancestors(&self) -> impl Iterator<Item = Self> {
        let paths = self.path().ancestors();
        let paths = paths.filter(|path| self.is_local() || path.components().count() > 1);
        paths.map(|path| Self { path: path.into(), bucket: self.bucket.clone() })
    }

    /// `None` if it is local.
    pub(crate) fn object(&self) -> Option<io::Result<Object>> {
        let url = self.path.to_string_lossy();
        Some(Object::new(self.bucket.as_ref()?, url.splitn(4, '/').nth(3).unwrap_or_default()))
    }

    pub(super) fn kind(&self) -> Result<Kind> {
        let kind = match self.object() {
            Some(object) => object.and_then(|object| object.kind()),
            None => match fs::metadata(self.path()) {
                Ok(found) if found.is_file() => {
                    Ok(Kind::File { length: found.len(), version: None })
                }
                Ok(found) => Ok(if found.is_dir() { Kind::Folder } else { Kind::Special }),
                Err(error) => match error.kind() {
                    ErrorKind::NotFound | ErrorKind::NotADirectory => Ok(Kind::Missing),
                    _ => Err(error),
                },
            },
        };
        kind.doing("read", self.path())
    }

    /// What this folder holds under the names that are `wanted`, by name.
    pub(super) fn children(&self, wanted: impl Fn(&OsStr) -> bool) -> Result<Vec<(Self, Kind)>> {
        let mut children = Vec::new();
        if let Some(object) = self.object() {
            let all = object.and_then(|object| object.children()).doing("list", self.path())?;
            let all = all.into_iter().filter(|(name, _)| wanted(name.as_ref()));
            children.extend(all.map(|(name, kind)| (self.join(name), kind)));
        } else {
            for entry in fs::read_dir(self.path()).doing("list", self.path())? {
                let name = entry.doing("list", self.path())?.file_name();
                if wanted(&name) {
                    let child = self.join(name);
                    let kind = child.kind()?;
                    children.push((child, kind));
                }
            }
        }
        children.sort_by(|(a, _), (b, _)| a.path.cmp(&b.path));
        Ok(children)
    }

    /// The names in this folder, in order.
    pub fn names(&self) -> Result<Vec<OsString>> {
        let children = self.children(|_| true)?.into_iter();
        Ok(children.filter_map(|(child, _)| Some(child.path().file_name()?.into())).collect())
    }

    /// Copies this file, or this folder and all in it, to the local path `copy`.
    pub fn copy_to(&self, copy: &Path) -> Result<()> {
        match self.kind()? {
            Kind::File { length, version } => {
                let mut source = InputFile { place: self.clone(), length, version }.open_raw()?;
                let mut file = fs::File::create_new(copy).doing("create", copy)?;
                io::copy(&mut source, &mut file).map(drop).doing("copy", self.path())
            }
            Kind::Folder => {
                fs::create_dir(copy).doing("create", copy)?;
                self.names()?.iter().try_for_each(|name| self.join(name).copy_to(&copy.join(name)))
            }
            Kind::Missing | Kind::Special => Err(Error::InputMissing(shown(self.path()))),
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
