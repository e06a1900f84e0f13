//! Requests about one key.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt};
use object_store::aws::AmazonS3;
use object_store::path::Path as Key;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};

use super::Bucket;
use super::runtime::Pending;
use crate::store::{FileStatus, FileVersion};

/// A key in a bucket. It may name an object, the prefix of others, or nothing yet.
#[derive(Clone)]
pub(super) struct S3Object {
    bucket: Arc<Bucket>,
    store: AmazonS3,
    pub key: Key,
}

impl S3Object {
    pub fn new(bucket: &Arc<Bucket>, url: &Path) -> io::Result<Self> {
        let url = url.to_string_lossy();
        let key = url.splitn(4, '/').nth(3).unwrap_or_default();
        let key = Key::parse(key).map_err(io::Error::other)?;
        Ok(Self { store: bucket.connect()?, bucket: bucket.clone(), key })
    }

    pub fn at(&self, key: Key) -> Self {
        Self { key, ..self.clone() }
    }

    pub fn join(&self, name: &str) -> Self {
        self.at(self.key.clone().join(name))
    }

    /// Begins a request, or several. Its error will hold no secret.
    pub fn start<
        T: Send + 'static,
        F: Future<Output = object_store::Result<T>> + Send + 'static,
    >(
        &self,
        request: impl FnOnce(AmazonS3, Key) -> F,
    ) -> Pending<T> {
        let bucket = self.bucket.clone();
        let request = request(self.store.clone(), self.key.clone());
        Pending::start(async move { request.await.map_err(|error| bucket.explain(&error)) })
    }

    pub fn call<T: Send + 'static, F: Future<Output = object_store::Result<T>> + Send + 'static>(
        &self,
        request: impl FnOnce(AmazonS3, Key) -> F,
    ) -> io::Result<T> {
        self.start(request).wait()
    }

    pub fn head(&self) -> io::Result<ObjectMeta> {
        self.call(|store, key| async move { store.head(&key).await })
    }

    pub fn status(&self) -> io::Result<FileStatus> {
        if self.key.is_root() {
            return Ok(FileStatus::Folder);
        }
        let head = self.head();
        // Some tools mark a folder with an empty object, and some policies allow only listing it.
        if !head.as_ref().is_ok_and(|object| object.size > 0) {
            let first =
                self.call(|store, key| async move { store.list(Some(&key)).try_next().await });
            if first?.is_some() {
                return Ok(FileStatus::Folder);
            }
        }
        match head {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(FileStatus::Missing),
            head => head.map(file),
        }
    }

    /// The names one level below it.
    pub fn children(&self) -> io::Result<Vec<(OsString, FileStatus)>> {
        let listed =
            self.call(|store, key| async move { store.list_with_delimiter(Some(&key)).await })?;
        let is_marker = |ObjectMeta { location, .. }: &ObjectMeta| {
            location.as_ref().ends_with("_$folder$")
                || listed.common_prefixes.binary_search(location).is_ok()
        };
        let files = listed.objects.iter().filter(|object| object.size > 0 || !is_marker(object));
        let files = files.map(|object| (&object.location, file(object.clone())));
        let all = files.chain(listed.common_prefixes.iter().map(|key| (key, FileStatus::Folder)));
        let below = all.filter(|(key, _)| **key != self.key);
        Ok(below.filter_map(|(key, status)| Some((key.filename()?.into(), status))).collect())
    }

    /// The objects at any depth below it.
    pub fn descendants(&self) -> io::Result<Vec<ObjectMeta>> {
        let mut all: Vec<ObjectMeta> =
            self.call(|store, key| store.list(Some(&key)).try_collect())?;
        all.retain(|object| object.location != self.key);
        Ok(all)
    }

    pub fn delete(&self) -> io::Result<()> {
        self.delete_all(vec![self.key.clone()])
    }

    pub fn delete_all(&self, keys: Vec<Key>) -> io::Result<()> {
        let keys = futures_util::stream::iter(keys).map(Ok).boxed();
        self.call(|store, _| store.delete_stream(keys).try_for_each(async |_| Ok(())))
    }

    /// Makes it an object with these few bytes.
    pub fn put(&self, contents: &str) -> io::Result<()> {
        let contents = contents.to_owned().into();
        self.call(|store, key| async move { store.put(&key, contents).await }).map(drop)
    }
}

fn file(object: ObjectMeta) -> FileStatus {
    FileStatus::File(FileVersion { length: object.size, tag: object.e_tag, listed: None })
}
