//! Amazon S3 and its kin, through the `object_store` crate.

mod bucket;
mod reader;
mod runtime;
mod staging;
mod upload;

use std::io;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt};
use object_store::aws::AmazonS3;
use object_store::path::Path as Key;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};

pub(crate) use bucket::Bucket;
pub(super) use staging::{Staging, begin_attempt};
pub(super) use upload::{Upload, Uploaded};

use self::runtime::Pending;
use super::place::Kind;

/// A key in a bucket. It may name an object, the prefix of others, or nothing yet.
#[derive(Clone)]
pub(crate) struct Object {
    bucket: Arc<Bucket>,
    store: AmazonS3,
    key: Key,
}

impl Object {
    pub(super) fn new(bucket: &Arc<Bucket>, key: &str) -> io::Result<Self> {
        let key = Key::parse(key).map_err(io::Error::other)?;
        Ok(Self { store: bucket.connect()?, bucket: bucket.clone(), key })
    }

    fn at(&self, key: Key) -> Self {
        Self { key, ..self.clone() }
    }

    fn join(&self, name: &str) -> Self {
        self.at(self.key.clone().join(name))
    }

    /// Begins a request, or several. Its error will hold no secret.
    fn start<T: Send + 'static, F: Future<Output = object_store::Result<T>> + Send + 'static>(
        &self,
        request: impl FnOnce(AmazonS3, Key) -> F,
    ) -> Pending<T> {
        let (bucket, request) =
            (self.bucket.clone(), request(self.store.clone(), self.key.clone()));
        Pending::start(async move { request.await.map_err(|error| bucket.explain(&error)) })
    }

    fn call<T: Send + 'static, F: Future<Output = object_store::Result<T>> + Send + 'static>(
        &self,
        request: impl FnOnce(AmazonS3, Key) -> F,
    ) -> io::Result<T> {
        self.start(request).wait()
    }

    fn head(&self) -> io::Result<ObjectMeta> {
        self.call(|store, key| async move { store.head(&key).await })
    }

    pub(super) fn kind(&self) -> io::Result<Kind> {
        if self.key.is_root() {
            return Ok(Kind::Folder);
        }
        let head = self.head();
        // Some tools mark a folder with an empty object, and some policies allow only listing it.
        if !head.as_ref().is_ok_and(|object| object.size > 0) {
            let first =
                self.call(|store, key| async move { store.list(Some(&key)).try_next().await });
            if first?.is_some() {
                return Ok(Kind::Folder);
            }
        }
        match head {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Kind::Missing),
            head => head.map(file),
        }
    }

    /// The names one level below it.
    pub(super) fn children(&self) -> io::Result<Vec<(String, Kind)>> {
        let listed =
            self.call(|store, key| async move { store.list_with_delimiter(Some(&key)).await })?;
        let is_marker = |ObjectMeta { location, .. }: &ObjectMeta| {
            location.as_ref().ends_with("_$folder$")
                || listed.common_prefixes.binary_search(location).is_ok()
        };
        let files = listed.objects.iter().filter(|object| object.size > 0 || !is_marker(object));
        let files = files.map(|object| (&object.location, file(object.clone())));
        let all = files.chain(listed.common_prefixes.iter().map(|key| (key, Kind::Folder)));
        let below = all.filter(|(key, _)| **key != self.key);
        Ok(below.filter_map(|(key, kind)| Some((key.filename()?.into(), kind))).collect())
    }

    /// The objects at any depth below it.
    fn descendants(&self) -> io::Result<Vec<ObjectMeta>> {
        let mut all: Vec<ObjectMeta> =
            self.call(|store, key| store.list(Some(&key)).try_collect())?;
        all.retain(|object| object.location != self.key);
        Ok(all)
    }

    pub(crate) fn delete(&self) -> io::Result<()> {
        self.delete_all(vec![self.key.clone()])
    }

    fn delete_all(&self, keys: Vec<Key>) -> io::Result<()> {
        let keys = futures_util::stream::iter(keys).map(Ok).boxed();
        self.call(|store, _| store.delete_stream(keys).try_for_each(async |_| Ok(())))
    }

    /// Makes it an object with these contents.
    pub(crate) fn write(&self, mut contents: impl io::Read) -> io::Result<()> {
        let mut upload = Upload::begin(self.clone(), None)?;
        io::copy(&mut contents, &mut upload)?;
        upload.finish_parts()?.complete(self).wait().map(drop)
    }
}

fn file(object: ObjectMeta) -> Kind {
    Kind::File { length: object.size, version: object.e_tag }
}
