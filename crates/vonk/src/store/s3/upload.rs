//! A multipart upload. Its object does not exist until someone completes it.

use std::collections::VecDeque;
use std::io::{self, Write};

use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path as Key;
use object_store::{ObjectStoreExt, PutResult};

use super::S3Object;
use super::runtime::Pending;
use crate::store::{AttemptWriter, TaskCommit};

/// S3 wants parts of at least 5 MiB, and no more than 10,000. So they double after each 1,000.
const FIRST_PART: usize = 8 << 20;
const PARTS_UNDER_WAY: usize = 2;

/// Dropping it aborts the upload.
pub(super) struct Upload {
    object: S3Object,
    /// `None` once all parts are there.
    id: Option<String>,
    /// An object that tells others of the upload, so that they can abort it if this process dies.
    note: Option<S3Object>,
    buffer: Vec<u8>,
    under_way: VecDeque<Pending<PartId>>,
    parts: Vec<String>,
    bytes: u64,
}

impl Upload {
    pub fn begin(object: S3Object, note: Option<S3Object>) -> io::Result<Self> {
        let id = object.call(|store, key| async move { store.create_multipart(&key).await })?;
        let noted = format!("{}\n{id}", object.key);
        let upload = Self {
            object,
            id: Some(id),
            note,
            buffer: Vec::new(),
            under_way: VecDeque::new(),
            parts: Vec::new(),
            bytes: 0,
        };
        if let Some(note) = &upload.note {
            note.put(&noted)?;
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
}

impl AttemptWriter for Upload {
    /// The receipt has the upload's id, and then the tag of each part.
    fn finish(mut self: Box<Self>) -> io::Result<TaskCommit> {
        self.send(0)?;
        let details = self.id.take().into_iter().chain(self.parts.drain(..)).collect();
        Ok(TaskCommit { bytes: self.bytes, details })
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
        let Some(id) = self.id.take() else { return };
        let aborted =
            self.object.call(|store, key| async move { store.abort_multipart(&key, &id).await });
        match (aborted, &self.note) {
            (Ok(()), note) => drop(note.as_ref().map(S3Object::delete)),
            // The driver tries again.
            (Err(_), Some(note)) if note.head().is_ok() => {}
            (Err(error), _) if error.kind() == io::ErrorKind::NotFound => {}
            (Err(error), _) => eprintln!(
                "vonk: an unfinished upload to {} stays, and is billed until it is aborted: {error}",
                self.object.key
            ),
        }
    }
}

/// Makes `object` of the finished upload that `receipt` tells of.
pub(super) fn complete(object: &S3Object, receipt: &TaskCommit) -> Pending<PutResult> {
    let (id, tags) = receipt.details.split_first().expect("a receipt begins with its upload");
    let id = id.clone();
    let parts = tags.iter().map(|tag| PartId { content_id: tag.clone() }).collect();
    object.start(|store, key| async move { store.complete_multipart(&key, &id, parts).await })
}

/// Aborts the upload that `note` tells of. One that is already gone is no failure.
pub(super) fn abort_noted(note: &S3Object) -> Pending<()> {
    note.start(|store, key| async move {
        let abort = async {
            let text = store.get(&key).await?.bytes().await?;
            match String::from_utf8_lossy(&text).split_once('\n') {
                Some((key, id)) => store.abort_multipart(&Key::parse(key)?, &id.into()).await,
                None => Ok(()),
            }
        };
        match abort.await {
            Err(object_store::Error::NotFound { .. }) => Ok(()),
            aborted => aborted,
        }
    })
}
