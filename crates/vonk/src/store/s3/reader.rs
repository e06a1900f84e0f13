//! Reads a range of an object, with several requests under way at a time.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;

use bytes::{Buf, Bytes};
use object_store::{GetOptions, ObjectStore};

use super::S3Object;
use super::runtime::Pending;

/// Looking for the end of a line takes no more than this.
const FIRST_REQUEST: u64 = 64 << 10;
const REQUEST: u64 = 2 << 20;
const READ_AHEAD: usize = 4;

pub(super) struct S3Reader {
    object: S3Object,
    tag: Option<String>,
    /// What has not yet been asked for.
    rest: Range<u64>,
    under_way: VecDeque<Pending<Bytes>>,
    arrived: Bytes,
    has_begun: bool,
}

impl S3Reader {
    /// Reading is an error if the object no longer has the entity `tag`.
    pub fn open(object: S3Object, tag: Option<String>, range: Range<u64>) -> Self {
        let mut reader = Self {
            object,
            tag,
            rest: range,
            under_way: VecDeque::new(),
            arrived: Bytes::new(),
            has_begun: false,
        };
        reader.request(FIRST_REQUEST);
        reader
    }

    fn request(&mut self, most: u64) {
        let range = self.rest.start..self.rest.end.min(self.rest.start.saturating_add(most));
        if range.is_empty() {
            return;
        }
        self.rest.start = range.end;
        let options = GetOptions::new().with_range(Some(range)).with_if_match(self.tag.clone());
        self.under_way.push_back(
            self.object.start(|store, key| async move {
                store.get_opts(&key, options).await?.bytes().await
            }),
        );
    }
}

impl Read for S3Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.arrived.is_empty() {
            if std::mem::replace(&mut self.has_begun, true) {
                (self.under_way.len()..READ_AHEAD).for_each(|_| self.request(REQUEST));
            }
            if let Some(next) = self.under_way.pop_front() {
                self.arrived = next.wait()?;
            }
        }
        (&mut self.arrived).reader().read(buffer)
    }
}
