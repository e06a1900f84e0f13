//! A multipart upload. Its object does not exist until someone completes it.

use std::collections::VecDeque;
use std::io::{self, Write};

use object_store::multipart::{MultipartStore, PartId};
use object_store::{ObjectStoreExt, PutResult};
use serde::{Deserialize, Serialize};

use super::{Object, Pending};

/// S3 wants parts of at least 5 MiB, and no more than 10,000. So they double after each 1,000.
const FIRST_PART: usize = 8 << 20;
const PARTS_UNDER_WAY: usize = 2;

/// Dropping it aborts the upload.
pub(in crate::io) struct Upload {
    object: Object,
    /// `None` once all parts are there.
    id: Option<String>,
    /// An object that tells others of the upload, so that they can abort it if this process dies.
    note: Option<Object>,
    buffer: Vec<u8>,
    under_way: VecDeque<Pending<PartId>>,
    parts: Vec<String>,
    pub bytes: u64,
}

/// An upload whose parts are all there.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Uploaded {
    id: String,
    parts: Vec<String>,
}

impl Upload {
    pub(super) fn begin(object: Object, note: Option<Object>) -> io::Result<Self> {
        let id = object.call(|store, key| async move { store.create_multipart(&key).await })?;
        let noted = format!("{}\n{id}", object.key);
        let (buffer, under_way, parts) = Default::default();
        let upload = Self { object, id: Some(id), note, buffer, under_way, parts, bytes: 0 };
        if let Some(note) = &upload.note {
            note.call(|store, key| async move { store.put(&key, noted.into()).await })?;
        }
        Ok(upload)
    }

    fn part_size(&self) -> usize {
        FIRST_PART << ((self.parts.len() + self.under_way.len()) / 1000)
    }

    /// Sends the buffer, and waits until no more than `under_way` parts are.
    fn send(&mut self, under_way: usize) -> io::Result<()> {
        if let Some(id) = self.id.clone().filter(|_| !self.buffer.is_empty()) {
            let number = self.parts.len() + self.under_way.len();
            let part = std::mem::take(&mut self.buffer).into();
            self.under_way.push_back(
                self.object.start(|store, key| async move {
                    store.put_part(&key, &id, number, part).await
                }),
            );
        }
        for part in self.under_way.drain(..self.under_way.len().saturating_sub(under_way)) {
            self.parts.push(part.wait()?.content_id);
        }
        Ok(())
    }

    pub fn finish_parts(mut self) -> io::Result<Uploaded> {
        self.send(0)?;
        let id = self.id.take().expect("an upload is finished once");
        Ok(Uploaded { id, parts: std::mem::take(&mut self.parts) })
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let taken = bytes.len().min(self.part_size() - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..taken]);
        self.bytes += taken as u64;
        if self.buffer.len() == self.part_size() {
            self.send(PARTS_UNDER_WAY)?;
        }
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.under_way.clear();
        if let Some(id) = self.id.take() {
            let abort =
                |store: super::AmazonS3, key| async move { store.abort_multipart(&key, &id).await };
            if self.object.call(abort).is_ok() {
                self.note.as_ref().map(Object::delete);
            }
        }
    }
}

impl Uploaded {
    pub(super) fn complete(&self, object: &Object) -> Pending<PutResult> {
        let Self { id, parts } = self.clone();
        let parts = parts.into_iter().map(|content_id| PartId { content_id }).collect();
        object.start(|store, key| async move { store.complete_multipart(&key, &id, parts).await })
    }
}

/// Aborts the upload that `note` tells of.
pub(super) fn abort_noted(note: &Object) -> Pending<()> {
    note.start(|store, key| async move {
        let text = store.get(&key).await?.bytes().await?;
        match String::from_utf8_lossy(&text).split_once('\n') {
            Some((key, id)) => store.abort_multipart(&super::Key::parse(key)?, &id.into()).await,
            None => Ok(()),
        }
    })
}
