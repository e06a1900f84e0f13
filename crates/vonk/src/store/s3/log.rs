//! A growing log in a store that cannot append: a local copy, uploaded now and then.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::time::{Duration, Instant};

use super::S3Object;
use super::upload::{self, Upload};
use crate::store::{AttemptWriter, LogFile};

/// The object is replaced this often at most, and only once the log has grown by a tenth, so that
/// all uploads together stay in proportion to it.
const UPLOAD_EVERY: Duration = Duration::from_secs(10);

pub(super) struct S3Log {
    copy: File,
    running: S3Object,
    finished: S3Object,
    last_upload: Instant,
    uploaded_bytes: u64,
}

impl S3Log {
    pub fn create(running: S3Object, finished: S3Object) -> io::Result<Self> {
        running.put("")?;
        let copy = tempfile::tempfile()?;
        Ok(Self { copy, running, finished, last_upload: Instant::now(), uploaded_bytes: 0 })
    }

    fn upload_to(&self, object: &S3Object) -> io::Result<()> {
        let mut copy = &self.copy;
        let mut upload = Box::new(Upload::begin(object.clone(), None)?);
        let copied = copy.rewind().and_then(|()| io::copy(&mut copy, &mut upload));
        copy.seek(io::SeekFrom::End(0)).and(copied)?;
        upload::complete(object, &upload.finish()?).wait().map(drop)
    }
}

impl Write for S3Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.copy.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        let length = self.copy.stream_position()?;
        if self.last_upload.elapsed() >= UPLOAD_EVERY && length > self.uploaded_bytes / 10 * 11 + 10
        {
            // If this upload fails, a later one may not.
            let _ = self.upload_to(&self.running);
            self.last_upload = Instant::now();
            self.uploaded_bytes = length;
        }
        Ok(())
    }
}

impl LogFile for S3Log {
    fn finish(self: Box<Self>) -> io::Result<()> {
        self.upload_to(&self.finished)?;
        self.running.delete()
    }
}
