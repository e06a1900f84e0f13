//! Writes the file of an attempt, and has the disk work on it meanwhile.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use crate::store::{AttemptWriter, SaveOptions, TaskCommit};

/// Write-back begins after each so many bytes, so that the commit has little left to wait for.
const WRITE_BACK_EVERY: u64 = 4 << 20;

pub(super) struct LocalWriter {
    file: File,
    options: SaveOptions,
    written: u64,
    written_back: u64,
}

impl LocalWriter {
    pub fn create(path: &Path, options: SaveOptions) -> io::Result<Self> {
        Ok(Self { file: File::create_new(path)?, options, written: 0, written_back: 0 })
    }

    /// Does not wait for the disk. It is only a hint, and the sync reports any failure.
    fn start_write_back(&mut self) {
        #[cfg(target_os = "linux")]
        if self.options.syncs {
            let descriptor = std::os::fd::AsRawFd::as_raw_fd(&self.file);
            let from = self.written_back.cast_signed();
            #[allow(unsafe_code)]
            // SAFETY: the descriptor is open, and the call touches no memory of ours.
            unsafe {
                libc::sync_file_range(descriptor, from, 0, libc::SYNC_FILE_RANGE_WRITE)
            };
        }
        self.written_back = self.written;
    }
}

impl Write for LocalWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file.write(bytes)?;
        self.written += count as u64;
        if self.written - self.written_back >= WRITE_BACK_EVERY {
            self.start_write_back();
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl AttemptWriter for LocalWriter {
    fn finish(mut self: Box<Self>) -> io::Result<TaskCommit> {
        self.start_write_back();
        // The driver's sync cannot reach the cache of another machine.
        if self.options.syncs && self.options.is_remote {
            self.file.sync_all()?;
        }
        Ok(TaskCommit { bytes: self.written, details: Vec::new() })
    }
}
